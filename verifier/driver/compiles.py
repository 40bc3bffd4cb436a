"""Checks one compile of a log, or one part of a lit file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from verifier import limits
from verifier.driver.history import History
from verifier.driver.options import Options
from verifier.errors import InputError, LimitError
from verifier.findings import Finding, Report, Values, Verdict
from verifier.grammar.modules import essence, read_modules
from verifier.ir.module import Module
from verifier.logs.compiles import Compile, has_layouts
from verifier.logs.runs import MERGE_CONCAT, Step, is_layout_pass, snapshots, steps
from verifier.logs.sections import Section
from verifier.rules.comparison import Comparison
from verifier.rules.inputs import compile_failed, internal_error, output_missing, unreadable

_UNCHANGED = Comparison(Values.UNCHANGED)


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
    source = section.source
    with reporting_faults(report, source.file, source.first_line):
        if not (in_log and section.is_oversized):
            for module in modules_of(section, in_log):
                for finding in History(options, report).start(module, standalone=True):
                    report.add(finding)
    if failure := section.failure():
        _add(report, options, compile_failed(source.file, failure[0], None, failure[1]))


def _add(report: Report, options: Options, finding: Finding) -> None:
    if finding.rule in options.rules:
        report.add(finding)


class _LogChecker:
    def __init__(self, compile_: Compile, options: Options, report: Report) -> None:
        self._compile, self._options, self._report = compile_, options, report
        self._history = History(options, report)
        self._text = self._essence = ""

    def check(self) -> None:
        self._report.pass_names.update(s.name for s in self._compile.sections if s.name)
        for step in _worth_reading(list(steps(self._compile.sections)), self._report):
            with reporting_faults(self._report, self._compile.file, step.output.header_line):
                self._take(step)
        if not self._compile.continues:
            self._check_ending()

    def _take(self, step: Step) -> None:
        output, header, history = step.output, step.made_by, self._history
        if output.is_lowered:
            self._report.skipped["compiles from their lowering to LLVM on"] += 1
            return
        text = output.source.text
        is_listed = header is not None and (header.name == MERGE_CONCAT or has_layouts(text))
        if not output.failed and self._is_unchanged(text) and history.module is not None:
            comparison = _UNCHANGED
            if (
                header is not None
                and header.name.endswith("optimize-descriptor-encoding")
                and "tensordesc" in text
            ):
                history.advance(history.module, header.name, compare=False)
        elif header is None or history.module is None:
            findings = history.start(self._read(output))
            if not (self._compile.resumed and output is self._compile.sections[0]):
                for finding in findings:
                    self._report.add(finding)
            comparison = Comparison(Values.NOT_COVERED)
        else:
            comparison = history.advance(
                self._read(output), header.name, is_listed and not output.failed
            )
            if not is_listed:
                self._report.skipped["values in passes that run before layouts are assigned"] += 1
        if header is not None and is_listed:
            history.record(self._compile.file, header.name, header.header_line, comparison)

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
            if isinstance(fault, InputError):
                raise
            message = "no module follows this header: the log is cut off or damaged"
            raise InputError(message, section.header_line) from None

    def _add(self, finding: Finding) -> None:
        kernel = next(filter(None, (section.kernel for section in self._compile.sections)), None)
        _add(self._report, self._options, replace(finding, function=kernel))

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
            if not is_explained:
                self._add(compile_failed(file, line, name, evidence))
        elif last.is_lowered and not _is_whole(last.source.text):
            line = last.source.first_line + last.source.text.rstrip().count("\n")
            report.add(
                unreadable(file, InputError("the text ends inside a module: it is cut off", line))
            )
        elif last.kind == "before" and is_layout_pass(last.name):
            if last.name in self._options.passes:
                self._add(output_missing(file, last.header_line, last.name))
        elif last.kind == "before":
            report.skipped["the output of a compile's last pass, which Triton does not print"] += 1


def _is_whole(module: str) -> bool:
    return "\n}" in module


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
