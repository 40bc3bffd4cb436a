"""Checks how a compile's log ends: in a failure, cut off, or with more modules."""

from __future__ import annotations

from verifier.core.errors import InputError
from verifier.core.findings import Verdict
from verifier.driver.problems.inputs import (
    compile_failed,
    output_missing,
    unreadable,
)
from verifier.driver.reading import (
    add_if_selected,
    check_for_damaged_header,
    reporting_faults,
)
from verifier.driver.recorder import PassRecorder
from verifier.grammar.logs.sections import Section, complaint_in, errors_outside_passes
from verifier.grammar.logs.snapshots import snapshots
from verifier.grammar.modules import read_modules
from verifier.targets import Role, roles_of


def check_ending(recorder: PassRecorder) -> None:
    file, sections, report = recorder.compile.file, recorder.compile.sections, recorder.report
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
        if not last.failed and any(error in evidence for error in errors_outside_passes()):
            add_if_selected(report, recorder.options, compile_failed(file, line, None, evidence))
        elif not is_explained:
            # The error of a pass is printed before the first dump that says that it failed.
            first = next((section for section in sections if section.failed), last)
            complaint = complaint_in(
                s.source.text for s in sections[max(sections.index(first) - last.failed, 0) :]
            )
            recorder.add(compile_failed(file, line, name, evidence, complaint))
    elif sections[-1].kind == "internal" and sections[-1].name:
        # No pass is seen to hold these dumps, so they may be snapshots that were not read.
        recorder.record(sections[-1], "its dump seems to be from inside a pass that never ends")
    elif last.is_lowered and not last.is_whole:
        line = last.source.first_line + last.source.text.removesuffix("\n").count("\n")
        report.add(
            unreadable(file, InputError("the text ends inside a module: it is cut off", line))
        )
    elif last.kind == "before" and Role.LAYOUT in roles_of(last.name):
        recorder.lacks(output_missing, last)
    elif last.kind == "before" and roles_of(last.name) & (Role.LOWERING | Role.CONVERSION):
        recorder.record(last, "its output is not in the log")
    elif last.is_lowered:
        report.skipped["what follows a compile's lowering to LLVM"] += 1
    elif last.kind == "before":
        report.skipped["the output of a compile's last pass, which Triton does not print"] += 1
    if not (last.failed or failure):
        _check_what_follows(recorder, sections[-1])


def _check_what_follows(recorder: PassRecorder, last: Section) -> None:
    """Check modules below the last dump, such as the result of `triton-opt`."""
    check_for_damaged_header(last, recorder.report)
    for stray in last.headerless_modules():
        with reporting_faults(recorder.report, recorder.compile.file, stray.line):
            for module in read_modules(stray.source, in_log=True):
                recorder.history.start(module)
