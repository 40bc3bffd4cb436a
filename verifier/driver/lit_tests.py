"""Leaves out the findings that are the point of a lit test, or a fault of its input."""

from __future__ import annotations

from verifier.core.findings import Finding, Report, Verdict
from verifier.ir.module import Module

_EXPECT_ERRORS = "tests of invalid IR, which have an expected-error"
_UNREAD = "modules in a call of triton-opt that are no TTIR or TTGIR, or could not be read"
# An input that is skipped for one of these is no error, though none of its modules was checked.
LEFT_TO_THE_TEST = {_EXPECT_ERRORS, _UNREAD}
_INTERNAL = "internal-error"


def drop_expected(report: Report, modules: list[Module], lines: list[int]) -> None:
    """Drop the findings that one part of a lit file expects, by its errors at `lines`.

    Triton stops at a function's first error, so the test says nothing of the rest of it. An error
    outside any function, such as in an alias, may be met anywhere.
    """
    functions = [function for module in modules for function in module.functions.values()]
    # A function's text ends where its last op's does, but for closing braces.
    spans = [range(f.line, max(op.line for op in f.walk()) + 1) for f in functions]
    invalid = [next((span for span in spans if line in span), None) for line in lines]

    def is_expected(finding: Finding) -> bool:
        if finding.after is None or finding.line is None:
            return finding.rule != _INTERNAL
        line = finding.line - finding.after.first_line
        return any(span is None or line in span for span in invalid)

    report.findings[:] = [finding for finding in report.findings if not is_expected(finding)]
    report.skipped[_EXPECT_ERRORS] += 1


def keep_what_passes_bring_in(report: Report) -> None:
    """Drop the faults of `triton-opt`'s input, which need not be a whole, legal kernel."""
    kept = []
    for finding in report.findings:
        if finding.rule == _INTERNAL or (
            finding.pass_name and finding.verdict is not Verdict.ERROR
        ):
            kept.append(finding)
        elif finding.verdict is Verdict.ERROR:
            report.skipped[_UNREAD] += 1
        else:
            report.skipped["faults that the input of triton-opt already has"] += 1
    report.findings[:] = kept
    if not report.modules and _UNREAD not in report.skipped:
        report.skipped[_UNREAD] += 1
    report.open_rules.clear()
    report.remarks[:] = [remark for remark in report.remarks if remark.pass_name]
