"""Each compile's passes as a strip of coloured cells, for the HTML report."""

from __future__ import annotations

import html
from bisect import bisect_right
from collections import defaultdict
from itertools import groupby, pairwise

from verifier.core.findings import Finding, PassRun, Report, Values
from verifier.core.wording import counted, place
from verifier.reports.spans import printable
from verifier.targets import Role, roles_of

_MOST_COMPILES = 300
_LEFT_OUT = "left-out"
_OPEN = (Values.REFUTED, Values.UNKNOWN)


def escaped(text: object) -> str:
    return html.escape(printable(str(text)))


def timeline(report: Report, findings: list[Finding]) -> str:
    """A cell links to the first of `findings` that is blamed on its pass run."""
    if not report.passes:
        return ""
    links = _links(report.passes, findings)
    compiles = _compiles(report.passes)
    compiles.sort(key=lambda runs: not any(run.is_uncovered for run in runs))
    compiles.sort(key=lambda runs: not any(run.values in _OPEN or run in links for run in runs))
    strips = "".join(_strip(runs, links) for runs in compiles[:_MOST_COMPILES])
    hidden = len(compiles) - _MOST_COMPILES
    rest = f"<p>{counted(hidden, 'more compile')} not drawn.</p>" if hidden > 0 else ""
    states = [*Values, *[_LEFT_OUT] * any(not run.selected for run in report.passes)]
    legend = "".join(f'<span><i class="run {state}"></i>{state}</span>' for state in states)
    return (
        f'<section id="timeline"><h2>Passes</h2><p class="legend">{legend}</p>'
        f'<div class="strips">{strips}</div>{rest}'
        '<p class="readout">Point at a pass to see its name.</p></section>'
    )


def _compiles(runs: list[PassRun]) -> list[list[PassRun]]:
    """A kernel is compiled again where the passes up to the one that assigns layouts start over."""
    compiles: list[list[PassRun]] = []
    for _, group in groupby(runs, lambda run: (run.file, run.kernel)):
        of_kernel = list(group)
        marks = [
            at for at, run in enumerate(of_kernel) if Role.ASSIGNS_LAYOUTS in roles_of(run.name)
        ]
        starts = [0, *(max(at - marks[0], earlier + 1) for earlier, at in pairwise(marks))]
        compiles += [of_kernel[start:end] for start, end in pairwise([*starts, len(of_kernel)])]
    return compiles


def _links(runs: list[PassRun], findings: list[Finding]) -> dict[PassRun, int]:
    by_name: dict[tuple[str, str | None], list[PassRun]] = defaultdict(list)
    for run in runs:
        if run.values in _OPEN:
            by_name[run.file, run.name if run.line else None].append(run)
    links: dict[PassRun, int] = {}
    for number, finding in enumerate(findings):
        if finding.before and finding.after:
            named = by_name[finding.after.file, finding.pass_name]
            if above := bisect_right(named, finding.after.first_line, key=lambda r: r.line or 0):
                links.setdefault(named[above - 1], number)
    return links


def _strip(runs: list[PassRun], links: dict[PassRun, int]) -> str:
    cells = "".join(_cell(run, links.get(run)) for run in runs)
    where = escaped(place(runs[0].file, runs[0].line))
    name = f'<b>{escaped(runs[0].kernel or "module")}</b><small title="{where}">{where}</small>'
    return f'<div class="strip"><div>{name}</div><div>{cells}</div></div>'


def _cell(run: PassRun, link: int | None) -> str:
    remark = run.reason or (run.assumptions and f"assuming: {'; '.join(run.assumptions)}")
    state = run.values if run.selected else _LEFT_OUT
    title = f"{run.name}: {state}" + (f" ({remark})" if remark else "")
    href = "" if link is None else f' href="#finding-{link}"'
    return f'<a class="run {state}" title="{escaped(title)}"{href}></a>'
