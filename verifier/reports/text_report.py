"""The report as people read it: the diagnostics, then the summary."""

from __future__ import annotations

from verifier.core.findings import Report
from verifier.reports.config_tables import one_for_each_fault
from verifier.reports.diagnostic import diagnostic
from verifier.reports.spans import PIPE_WIDTH, VERDICT_STYLES, Line, plain, printable, wrapped
from verifier.reports.summary import outcome, sections


def render(report: Report) -> str:
    return plain(lines(report, PIPE_WIDTH))


def lines(report: Report, width: int) -> list[Line]:
    result: list[Line] = []
    for finding in (*report.remarks, *one_for_each_fault(report)):
        result += [*diagnostic(finding, width), []]
    return result + summary_lines(report, width)


def summary_lines(report: Report, width: int) -> list[Line]:
    result: list[Line] = []
    for title, items in sections(report).items():
        result.append([(title, "bold")])
        for item in items:
            result += wrapped(("  - ", "dim"), item, width)
    if result:
        result.append([])
    verdict = (f"{report.verdict}: ", VERDICT_STYLES[report.verdict])
    # Never wrapped, so that `tail -1` gives all of it.
    return [*result, [verdict, (printable(outcome(report)), "")]]
