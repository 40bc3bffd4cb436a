"""The pass runs that make a report `partial`, as the formats for CI list them."""

from __future__ import annotations

from verifier.findings import PassRun, Report


def uncovered_runs(report: Report) -> list[PassRun]:
    return [run for run in report.passes if run.is_uncovered]


def name_of(run: PassRun) -> str:
    """Such as `tritongpu-pipeline in matmul`."""
    return run.name + (f" in {run.kernel}" if run.kernel else "")


def reason_of(run: PassRun) -> str:
    return run.reason or "its values were not compared"
