"""Checks one compile of a log, or one part of a lit file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise, zip_longest

from verifier import limits
from verifier.capture.injected.recorder import OVERRIDE
from verifier.driver.history import History
from verifier.driver.options import Options
from verifier.errors import InputError, LimitError
from verifier.findings import Finding, Report, Values, Verdict
from verifier.grammar.modules import essence, read_modules
from verifier.ir.module import Module
from verifier.logs.compiles import Compile
from verifier.logs.runs import LOWERINGS, MERGE_CONCAT, Step, is_layout_pass, snapshots, steps
from verifier.logs.seams import restarts, shows_override, stage_starts
from verifier.logs.sections import OUTSIDE_PASSES, Section
from verifier.rules.comparison import Comparison
from verifier.rules.inputs import (
    LOWERINGS_ARE_NOT_CHECKED,
    compile_failed,
    input_missing,
    internal_error,
    not_compared,
    output_missing,
    pass_or_override,
    unreadable,
)

_UNCHANGED = Comparison(Values.UNCHANGED)
_PASS_FAILED = "it failed, and left unfinished IR"
_MIXED_OUTPUT = (
    "if several processes or threads wrote to one stream, give each its own file,"
    " or use `layoutcheck run`"
)


def check_compile(compile_: Compile, options: Options) -> Report:
    """Never raises for bad input. The report lists no file: `check.finish` does that."""
    report = Report()
    if compile_.fault is not None:
        report.add(unreadable(compile_.file, compile_.fault))
    elif compile_.sections[0].kind == "plain":
        _check_plain(compile_.sections[0], compile_.in_log, options, report)
    else:
        _LogChecker(compile_, options, report).check()
    return report


@contextmanager
def reporting_faults(report: Report, file: str, line: int | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as fault:
        report.add(unreadable(file, fault))
    except Exception as fault:
        report.add(internal_error(file, line, fault))


def modules_of(section: Section, in_log: bool) -> Iterator[Module]:
    if section.is_oversized:
        message = f"a snapshot is past the limit of {limits.SNAPSHOT_CHARACTERS:,} characters"
        raise LimitError(message, section.source.first_line)
    return read_modules(section.source, in_log)


def _check_plain(section: Section, in_log: bool, options: Options, report: Report) -> None:
    source, failure = section.source, section.failure()
    # A crash prints its reproducer, perhaps twice, among other output.
    in_log |= failure is not None and "mlir_reproducer" in source.text
    with reporting_faults(report, source.file, source.first_line):
        strays = (read_modules(s.source, in_log=True) for s in section.strays() if in_log)
        for module in chain(modules_of(section, in_log), chain.from_iterable(strays)):
            for finding in History(options, report).start(module, standalone=True):
                report.add(finding)
    if in_log:
        _check_for_damaged_header(section, report)
    if failure:
        _add(report, options, compile_failed(source.file, failure[0], None, failure[1]))


def _check_for_damaged_header(section: Section, report: Report) -> None:
    """At either end of a compile, a module with no header is not in itself a sign of damage."""
    if line := section.damaged_header():
        fault = InputError("this header is damaged or cut off", line, _MIXED_OUTPUT)
        report.add(unreadable(section.source.file, fault))


def _add(report: Report, options: Options, finding: Finding) -> None:
    if finding.rule in options.rules:
        report.add(finding)


class _LogChecker:
    def __init__(self, compile_: Compile, options: Options, report: Report) -> None:
        self._compile, self._options, self._report = compile_, options, report
        self._history = History(options, report)
        dumps = snapshots(compile_.sections)
        self._first = next(iter(dumps), None)
        self._restarts = restarts(dumps)
        self._stage_starts = set() if compile_.marks_overrides else stage_starts(dumps)
        self._text = self._essence = ""

    def check(self) -> None:
        self._report.pass_names.update(s.name for s in self._compile.sections if s.name)
        in_scope = _worth_reading(_up_to_llvm(steps(self._compile.sections)), self._report)
        for step, following in zip_longest(in_scope, in_scope[1:]):
            if step.output.is_oversized and not self._is_needed(step, following):
                self._history.module = None
                self._record(step.made_by, "it was not selected")
                continue
            with reporting_faults(self._report, self._compile.file, step.output.header_line):
                self._take(step)
        self._check_headers()
        if not self._compile.continues:
            self._check_ending()
        self._report.findings = _in_order_and_once(self._report.findings, self._compile.sections)

    def _is_needed(self, step: Step, following: Step | None) -> bool:
        """Whether a selected pass made the snapshot or was given it."""
        headers = [s.made_by for s in (step, following) if s and s.made_by]
        return not headers or any(header.name in self._options.passes for header in headers)

    def _check_headers(self) -> None:
        """A module between two dumps has lost its header, and with it the name of a pass."""
        for section, following in pairwise(self._compile.sections):
            for stray in () if section.source.text == following.source.text else section.strays():
                if stray.is_introduced:
                    self._report.skipped["modules that a diagnostic or debug message quotes"] += 1
                else:
                    fault = InputError("this module has lost its header", stray.line, _MIXED_OUTPUT)
                    self._report.add(unreadable(self._compile.file, fault))

    def _take(self, step: Step) -> None:
        output, header = step.output, step.made_by
        if header is not None and header.name == OVERRIDE:
            self._report.skipped["overrides of a module between two stages"] += 1
            header = None
        elif output is self._first and self._compile.resumed:
            self._is_unchanged(output.source.text)
            self._history.start(self._read(output))
            return
        try:
            comparison = self._compare(output, header)
        except InputError:
            self._record(header, "its output could not be read")
            raise
        self._record(header, comparison)

    def _compare(self, output: Section, header: Section | None) -> Comparison | str:
        """What the pass under `header` did to the values, or the reason why that is not checked."""
        history, text = self._history, output.source.text
        if output.is_lowered:
            return _PASS_FAILED if output.failed else LOWERINGS_ARE_NOT_CHECKED
        if not output.failed and self._is_unchanged(text) and history.module is not None:
            if (
                header is not None
                and header.name.endswith("optimize-descriptor-encoding")
                and "tensordesc" in text
            ):
                history.advance(history.module, header.name, compare=False)
            return _UNCHANGED
        before, module = history.module, self._read(output)
        if header is None:
            return self._start(module, _UNCHANGED)
        if before is None and output is not self._first:
            return self._start(module, "its input could not be read")
        if output.failed and (before is None or _scope(before) != _scope(module)):
            return self._start(module, _PASS_FAILED)
        if before is None or _scope(before) != _scope(module) or output in self._restarts:
            missing = input_missing if header is output else output_missing
            return self._start(module, self._lacks(missing, header))
        if output.failed:
            comparison = history.advance(module, header.name, compare=False)
            return comparison if comparison.values is Values.REFUTED else _PASS_FAILED
        if output not in self._stage_starts or header.kind != "before":
            return history.advance(module, header.name)
        if shows_override(header, output):
            return self._start(module, "its output is not in the log: an override replaced it")
        return self._advance_or_override(module, header.name)

    def _start(self, module: Module, outcome: Comparison | str) -> Comparison | str:
        """Check a module that no pass is to blame for."""
        for finding in self._history.start(module):
            self._report.add(finding)
        return outcome

    def _advance_or_override(self, module: Module, pass_name: str) -> Comparison:
        """Compare across a stage's end, where other values need not be the pass's doing."""
        findings, known = self._report.findings, len(self._report.findings)
        comparison = self._history.advance(module, pass_name)
        if comparison.values is not Values.REFUTED or not comparison.findings:
            return comparison
        findings[known:] = [
            pass_or_override(finding) if finding.verdict is Verdict.REFUTED else finding
            for finding in findings[known:]
        ]
        return Comparison(Values.UNKNOWN, tuple(findings[known:]))

    def _record(self, header: Section | None, outcome: Comparison | str) -> None:
        if header is not None:
            comparison = self._uncovered(header, outcome) if isinstance(outcome, str) else outcome
            self._history.record(self._compile.file, header.name, header.header_line, comparison)

    def _uncovered(self, header: Section, reason: str) -> Comparison:
        finding = not_compared(self._compile.file, header.header_line, header.name, reason)
        return self._history.not_compared(replace(finding, function=self._kernel))

    def _is_unchanged(self, text: str) -> bool:
        if text == self._text:
            return True
        previous, self._text, self._essence = self._essence, text, essence(text)
        return self._essence == previous

    def _read(self, section: Section) -> Module:
        try:
            return next(modules_of(section, in_log=True))
        except (InputError, StopIteration) as fault:
            self._history.module = None
            if isinstance(fault, StopIteration):
                message = "no module follows this header: the log is cut off or damaged"
                fault = InputError(message, section.header_line)
            if type(fault) is InputError and section is not self._compile.sections[-1]:
                fault.help = fault.help or _MIXED_OUTPUT
            raise fault from None

    def _lacks(
        self, missing: Callable[[str, int, str], Finding], header: Section
    ) -> Comparison | str:
        """One side of a pass is not in the log."""
        finding = missing(self._compile.file, header.header_line, header.name)
        selected = header.name in self._options.passes and finding.rule in self._options.rules
        if not (selected and is_layout_pass(header.name)):
            return f"its {'input' if missing is input_missing else 'output'} is not in the log"
        self._add(finding)
        return Comparison(Values.UNKNOWN, (finding,))

    def _add(self, finding: Finding) -> None:
        _add(self._report, self._options, replace(finding, function=self._kernel))

    @cached_property
    def _kernel(self) -> str | None:
        return next(filter(None, (section.kernel for section in self._compile.sections)), None)

    def _check_ending(self) -> None:
        file, sections, report = self._compile.file, self._compile.sections, self._report
        dumps = snapshots(sections)
        if not dumps:
            return
        last = next((section for section in dumps if section.failed), dumps[-1])
        failures = [section.failure() for section in sections[sections.index(last) :]]
        failure = next(filter(None, failures), None)
        if last.failed or failure:
            is_explained = any(
                f.verdict is Verdict.REFUTED and f.pass_name == last.name for f in report.findings
            )
            line, evidence = failure or (last.header_line, "")
            name = last.name if last.failed or last.kind == "before" else None
            if not last.failed and any(error in evidence for error in OUTSIDE_PASSES):
                _add(report, self._options, compile_failed(file, line, None, evidence))
            elif not is_explained:
                self._add(compile_failed(file, line, name, evidence))
        elif last.is_lowered and not _is_whole(last.source.text):
            line = last.source.first_line + last.source.text.removesuffix("\n").count("\n")
            report.add(
                unreadable(file, InputError("the text ends inside a module: it is cut off", line))
            )
        elif last.kind == "before" and is_layout_pass(last.name):
            self._lacks(output_missing, last)
        elif last.kind == "before" and last.name in LOWERINGS:
            self._record(last, LOWERINGS_ARE_NOT_CHECKED)
        elif last.is_lowered:
            report.skipped["what follows a compile's lowering to LLVM"] += 1
        elif last.kind == "before":
            report.skipped["the output of a compile's last pass, which Triton does not print"] += 1
        if not (last.failed or failure):
            self._check_what_follows(sections[-1])

    def _check_what_follows(self, last: Section) -> None:
        """Such as the result of `triton-opt`, or a module that a script prints."""
        _check_for_damaged_header(last, self._report)
        for stray in last.strays():
            with reporting_faults(self._report, self._compile.file, stray.line):
                for module in read_modules(stray.source, in_log=True):
                    for finding in self._history.start(module):
                        self._report.add(finding)


def _in_order_and_once(findings: list[Finding], sections: list[Section]) -> list[Finding]:
    """An op that cannot be read stands in many snapshots."""

    def position(finding: Finding) -> int:
        line = finding.after.first_line if finding.after else finding.line or 0
        return bisect_right(sections, line, key=lambda section: section.header_line)

    distinct: dict[object, Finding] = {}
    for finding in sorted(findings, key=position):
        is_error = finding.verdict is Verdict.ERROR
        distinct.setdefault(finding.message if is_error else id(finding), finding)
    return list(distinct.values())


def _scope(snapshot: Module) -> list[str] | None:
    """Without `-mlir-print-ir-module-scope`, a function pass prints only its function."""
    return list(snapshot.functions) if snapshot.is_implied else None


def _is_whole(module: str) -> bool:
    return "\n}" in module


def _up_to_llvm(all_steps: Iterable[Step]) -> list[Step]:
    """The steps in scope. The last may be the lowering."""
    in_scope: list[Step] = []
    for step in all_steps:
        if step.output.is_lowered:
            is_lowering = in_scope or (step.made_by and step.made_by.name in LOWERINGS)
            return [*in_scope, step] if is_lowering else []
        in_scope.append(step)
    return in_scope


def _worth_reading(all_steps: list[Step], report: Report) -> list[Step]:
    """Of triton-ascend's pipeline, only one pass is understood, and only its two sides are read."""
    merges = {
        n for n, step in enumerate(all_steps) if step.made_by and step.made_by.name == MERGE_CONCAT
    }
    if not merges:
        return all_steps
    report.skipped[f"passes of triton-ascend other than {MERGE_CONCAT}"] += len(all_steps) - len(
        merges
    )
    return [
        step if n in merges else Step(step.output, None)
        for n, step in enumerate(all_steps)
        if n in merges or n + 1 in merges
    ]
