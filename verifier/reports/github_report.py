"""The report as GitHub Actions annotations, followed by the summary as text."""

from __future__ import annotations

from verifier.findings import Finding, Report, Verdict
from verifier.reports.diagnostic import plain_diagnostic, severity
from verifier.reports.places import anchor
from verifier.reports.spans import PIPE_WIDTH, inert, plain
from verifier.reports.text_report import summary_lines

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    # GitHub shows only the first few annotations, so those that fail the run come first.
    annotations = map(_annotation, (*report.findings, *report.remarks))
    return "".join(annotations) + plain(summary_lines(report, PIPE_WIDTH))


def _annotation(finding: Finding) -> str:
    properties = {"title": f"layoutcheck {severity(finding)}[{finding.rule}]"}
    if place := anchor(finding):
        properties["file"] = place.path.as_posix()
        if place.line:
            properties["line"] = str(place.line)
    listed = ",".join(f"{k}={inert(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
    level = "warning" if finding.verdict is Verdict.PROVED else "error"
    return f"::{level} {listed}::{plain_diagnostic(finding).rstrip().translate(_IN_MESSAGE)}\n"
