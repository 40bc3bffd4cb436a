"""Each compile's passes as a strip of coloured cells, for the HTML report."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import defaultdict
from itertools import takewhile
from typing import NamedTuple

from verifier.core.findings import Finding, PassRun, Report, Values, Verdict
from verifier.core.wording import counted, place
from verifier.reports.diagnostic import severity
from verifier.reports.html_markup import escaped, facets
from verifier.reports.pass_runs import by_compile
from verifier.reports.uncovered import reason_of, uncovered_runs

_MOST_COMPILES = 1000
_LEFT_OUT = "left-out"
_OPEN = (Values.REFUTED, Values.UNKNOWN)
_WORST_FIRST = (Verdict.REFUTED, Verdict.ERROR, Verdict.UNKNOWN, Values.NOT_COVERED)


class StripCell(NamedTuple):
    """A pass run, or a finding that has none, such as a crash. It links to the id `target`."""

    line: int
    name: str | None
    state: str
    remark: str
    target: str | None


class Strip(NamedTuple):
    """The cells of one compile."""

    file: str
    kernel: str | None
    cells: list[StripCell]

    @property
    def rank(self) -> int:
        states = {cell.state for cell in self.cells}
        return next(
            (n for n, state in enumerate(_WORST_FIRST) if state in states), len(_WORST_FIRST)
        )


class Timeline:
    """The strips of all compiles, the worst first.

    `findings` are in the order of their numbers on the page: the report's own come first.
    """

    def __init__(self, report: Report, findings: list[Finding]) -> None:
        self._kernels: dict[int, str | None] = {}
        self._open: dict[tuple[str, str | None], list[PassRun]] = defaultdict(list)
        for each in report.passes:
            if each.values in _OPEN and each.line:
                self._open[each.file, each.name].append(each)
        blamed = [self._run_of(finding) for finding in findings]
        targets = {run: f"uncovered-{n}" for n, run in enumerate(uncovered_runs(report))}
        targets |= {run: f"finding-{n}" for n, run in reversed(list(enumerate(blamed))) if run}
        self.strips = [
            Strip(runs[0].file, runs[0].kernel, [_cell(run, targets.get(run)) for run in runs])
            for runs in by_compile(report.passes)
        ]
        by_file: dict[str, list[Strip]] = defaultdict(list)
        for strip in self.strips:
            by_file[strip.file].append(strip)
        for number, (finding, run) in enumerate(zip(findings, blamed, strict=True)):
            self._kernels[number] = run.kernel if run else finding.function
            is_of_a_compile = finding.pass_name or finding.file in by_file
            if run is None and number < len(report.findings) and is_of_a_compile:
                self._add(finding, number, by_file[finding.file])
        self.strips.sort(key=lambda strip: strip.rank)

    def kernel_of(self, number: int) -> str | None:
        """The kernel in whose compile a finding lies. Its own function may be a callee."""
        return self._kernels[number]

    def _run_of(self, finding: Finding) -> PassRun | None:
        output = finding.lowered or finding.after
        if output is None and finding.rule == "compile-failed":
            return None
        runs = self._open[output.file if output else finding.file, finding.pass_name]
        line = output.first_line if output else finding.line or 0
        above = bisect_right(runs, line, key=lambda run: run.line or 0)
        return runs[above - 1] if above else None

    def _add(self, finding: Finding, number: int, strips: list[Strip]) -> None:
        """Give a finding its own cell, in the compile that starts last above it."""
        line = finding.line or 0
        cell = StripCell(
            line, finding.pass_name, severity(finding), finding.message, f"finding-{number}"
        )
        strip = next((s for s in reversed(strips) if s.cells[0].line <= line), None)
        # A compile that fails in its first pass has no run.
        is_another = finding.after is None and finding.function not in (
            None,
            strip and strip.kernel,
        )
        if strip is None or is_another:
            strip = Strip(finding.file, finding.function, [])
            self.strips.append(strip)
        insort(strip.cells, cell, key=lambda cell: cell.line)
        self._kernels[number] = strip.kernel

    def render(self) -> str:
        if not self.strips:
            return ""
        shown = self.strips[:_MOST_COMPILES]
        folder = _common_folder([strip.file for strip in shown])
        strips = "".join(_strip(strip, folder) for strip in shown)
        hidden = len(self.strips) - len(shown)
        rest = f"<p>{counted(hidden, 'more compile')} not drawn.</p>" if hidden else ""
        used = {cell.state for strip in shown for cell in strip.cells}
        states = [*Values, *(state for state in (Verdict.ERROR, _LEFT_OUT) if state in used)]
        legend = "".join(f'<span><i class="run {state}"></i>{state}</span>' for state in states)
        return (
            f'<section id="timeline"><h2>Passes</h2><p class="legend">{legend}</p>'
            f"{folder and f'<small>in {escaped(folder)}</small>'}"
            f'<div class="strips">{strips}</div>{rest}<p class="readout" aria-live="polite">'
            "Point at a pass, or reach it with Tab and the arrow keys.</p></section>"
        )


def _common_folder(files: list[str]) -> str:
    levels = zip(*(file.split("/")[:-1] for file in files), strict=False)
    return "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def _cell(run: PassRun, target: str | None) -> StripCell:
    remark = run.reason or (run.assumptions and f"assuming: {'; '.join(run.assumptions)}") or ""
    state = run.values if run.selected else _LEFT_OUT
    return StripCell(
        run.line or 0, run.name, state, reason_of(run) if run.is_uncovered else remark, target
    )


def _strip(strip: Strip, folder: str) -> str:
    def drawn(cell: StripCell) -> str:
        title = f"{cell.name or 'no pass'}: {cell.state}" + (
            f" ({cell.remark})" * bool(cell.remark)
        )
        link = f' href="#{cell.target}"' if cell.target else ' role="img"'
        known_by = facets(**{"pass": cell.name}, verdict=cell.state)
        return f'<a class="run {cell.state}" title="{escaped(title)}"{link}{known_by}></a>'

    where = place(strip.file.removeprefix(folder and f"{folder}/"), strip.cells[0].line or None)
    name = f"<b>{escaped(strip.kernel or 'module')}</b><small>{escaped(where)}</small>"
    return (
        f'<div class="strip"{facets(kernel=strip.kernel, file=strip.file)}><div>{name}</div>'
        f"<div>{''.join(map(drawn, strip.cells))}</div></div>"
    )
