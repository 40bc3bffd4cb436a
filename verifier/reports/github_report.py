"""The report as GitHub Actions annotations, followed by the summary as text."""

from __future__ import annotations

from verifier.core.findings import Finding, Report, Verdict
from verifier.reports.config_tables import one_for_each_fault
from verifier.reports.diagnostic import plain_diagnostic, severity
from verifier.reports.places import Checkout
from verifier.reports.spans import PIPE_WIDTH, inert, plain
from verifier.reports.summary import outcome, sections
from verifier.reports.text_report import summary_lines

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    # GitHub shows only the first few annotations, so those that fail the run come first.
    checkout = Checkout()
    annotations = [_annotation(f, checkout) for f in (*one_for_each_fault(report), *report.remarks)]
    if report.verdict is Verdict.PARTIAL:
        # The job is green, and its log is folded away.
        rows = [outcome(report), *sections(report)["Not covered"]]
        text = "\n".join(map(inert, rows))
        annotations.append(_command("notice", {"title": "layoutcheck partial"}, text))
    return "".join(annotations) + plain(summary_lines(report, PIPE_WIDTH))


def _annotation(finding: Finding, checkout: Checkout) -> str:
    properties = {"title": f"layoutcheck {severity(finding)}[{finding.rule}]"}
    if place := checkout.anchor(finding):
        properties["file"] = place.path.as_posix()
        if place.line:
            properties["line"] = str(place.line)
    level = "warning" if finding.verdict is Verdict.PROVED else "error"
    return _command(level, properties, plain_diagnostic(finding).rstrip())


def _command(level: str, properties: dict[str, str], message: str) -> str:
    listed = ",".join(f"{k}={inert(v).translate(_IN_PROPERTY)}" for k, v in properties.items())
    return f"::{level} {listed}::{message.translate(_IN_MESSAGE)}\n"
