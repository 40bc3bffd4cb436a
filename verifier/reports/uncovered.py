"""The pass runs and open rules that make a report `partial`, as the formats for CI list them."""

from __future__ import annotations

from verifier.core.findings import PassRun, Report, Verdict


def uncovered_runs(report: Report) -> list[PassRun]:
    """An `unknown` run is among them once a baseline has left no finding to stand for it."""
    if report.verdict is Verdict.PARTIAL:
        return [run for run in report.passes if run.is_undecided] + report.open_rules
    return [run for run in report.passes if run.is_uncovered] + report.open_rules


def name_of(run: PassRun) -> str:
    """Such as `tritongpu-pipeline in matmul`."""
    return run.name + (f" in {run.kernel}" if run.kernel else "")


def reason_of(run: PassRun) -> str:
    return run.reason or "its values were not compared"
