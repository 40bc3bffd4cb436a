"""Compares two snapshots where the pass between them may not have made the second.

`grammar/logs/boundaries.py` finds these places. A difference there is `unknown`, not `refuted`.
"""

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
from verifier.rules.registry import ESTABLISHED_BY
from verifier.rules.shared_memory.rule import LOST_ORDER
from verifier.targets import roles_of


def across_stage_end(recorder: PassRecorder, module: Module, header: Section) -> Comparison | str:
    """The outcome of a stage's last pass, whose output an override may have replaced."""
    if shows_override(header.source, module.source):
        recorder.history.start(module)
        return "its output is not in the log: an override replaced it"
    findings, first_new = recorder.report.findings, len(recorder.report.findings)
    comparison = recorder.history.advance(module, header.name)
    if comparison.values is not Values.REFUTED:
        return comparison
    # A module that breaks a rule is wrong whoever made it.
    reword = pass_or_override if comparison.findings else mentioning_overrides
    findings[first_new:] = [
        reword(f) if f.verdict is Verdict.REFUTED else f for f in findings[first_new:]
    ]
    return (
        Comparison(Values.UNKNOWN, tuple(findings[first_new:]))
        if comparison.findings
        else comparison
    )


def across_restart(recorder: PassRecorder, module: Module, header: Section) -> Comparison | str:
    """The outcome of a run whose output may be the next compile, or part of a split file."""
    if header.name not in recorder.options.passes:
        recorder.history.start(module)
        return "it was not selected"
    findings, first_new = recorder.report.findings, len(recorder.report.findings)
    comparison = recorder.history.advance(module, header.name, may_restart=True)
    value_rules = {finding.rule for finding in comparison.findings}
    findings[first_new:] = [
        replace(f, pass_name=None, before=None)
        for f in findings[first_new:]
        if f.rule not in (*value_rules, LOST_ORDER)
    ]
    if not comparison.selected:
        return comparison
    if comparison.values in (Values.PROVED, Values.UNCHANGED):
        if any(role & roles_of(header.name) for role in ESTABLISHED_BY.values()):
            return "the next snapshot may not be its output, so what it must add is not checked"
        return comparison
    differ = comparison.values is Values.REFUTED and bool(value_rules)
    return recorder.undecided(
        pass_or_next_part(recorder.compile.file, header.header_line, header.name, differ)
    )
