"""Compares two snapshots where the second may be an override, or another part of a file."""

from __future__ import annotations

from dataclasses import replace

from verifier.core.findings import Values, Verdict
from verifier.driver.problems.inputs import (
    mentioning_overrides,
    pass_or_next_part,
    pass_or_override,
)
from verifier.driver.recorder import PassRecorder
from verifier.grammar.logs.boundaries import shows_override
from verifier.grammar.logs.sections import Section
from verifier.ir.module import Module
from verifier.rules.comparison import Comparison


def across_stage_end(recorder: PassRecorder, module: Module, header: Section) -> Comparison | str:
    """The run of a stage's last pass, where other values need not be the pass's doing."""
    if shows_override(header.source, module.source):
        recorder.start(module)
        return "its output is not in the log: an override replaced it"
    findings, known = recorder.report.findings, len(recorder.report.findings)
    comparison = recorder.history.advance(module, header.name)
    if comparison.values is not Values.REFUTED:
        return comparison
    # A module that breaks a rule is wrong whoever made it.
    reword = pass_or_override if comparison.findings else mentioning_overrides
    findings[known:] = [reword(f) if f.verdict is Verdict.REFUTED else f for f in findings[known:]]
    return (
        Comparison(Values.UNKNOWN, tuple(findings[known:])) if comparison.findings else comparison
    )


def across_restart(recorder: PassRecorder, module: Module, header: Section) -> Comparison | str:
    """The run at which the list of passes starts again. It can be proved, but not refuted."""
    if header.name not in recorder.options.passes:
        recorder.start(module)
        return "it was not selected"
    findings, known = recorder.report.findings, len(recorder.report.findings)
    comparison = recorder.history.advance(module, header.name)
    of_values = {finding.rule for finding in comparison.findings}
    findings[known:] = [
        replace(f, pass_name=None, before=None) for f in findings[known:] if f.rule not in of_values
    ]
    if comparison.values in (Values.PROVED, Values.UNCHANGED) or not comparison.selected:
        return comparison
    differ = comparison.values is Values.REFUTED and bool(of_values)
    return recorder.undecided(
        pass_or_next_part(recorder.compile.file, header.header_line, header.name, differ)
    )
