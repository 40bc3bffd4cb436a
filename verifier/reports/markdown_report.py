"""The report as Markdown, for a job summary or a comment."""

from __future__ import annotations

import re

from verifier.core.findings import Finding, Report
from verifier.core.wording import counted
from verifier.reports.config_tables import one_for_each_fault
from verifier.reports.diagnostic import plain_diagnostic, severity
from verifier.reports.spans import inert
from verifier.reports.summary import outcome, sections

_BUDGET_BYTES = 900_000  # GitHub drops a job summary of more than 1 MiB


def render(report: Report) -> str:
    parts = [f"## layoutcheck: {report.verdict}\n", f"{_prose(outcome(report))}\n"]
    summary = [
        f"### {title}\n\n" + "".join(f"- {_prose(item)}\n" for item in items)
        for title, items in sections(report).items()
    ]
    room = _BUDGET_BYTES - sum(len(part.encode()) for part in summary)
    findings = (*one_for_each_fault(report), *report.remarks)
    for number, finding in enumerate(findings):
        part = _finding(finding)
        if (room := room - len(part.encode())) < 0:
            rest = counted(len(findings) - number, "more finding")
            parts.append(f"{rest} would not fit here: see the text or HTML report.\n")
            break
        parts.append(part)
    return "\n".join(parts + summary)


def _finding(finding: Finding) -> str:
    function = f" in {code_span(finding.function)}" if finding.function else ""
    after = f" after {code_span(finding.pass_name)}" if finding.pass_name else ""
    heading = f"### {severity(finding)}: {code_span(finding.rule)}{function}{after}"
    return f"{heading}\n\n{code_block(plain_diagnostic(finding))}"


def code_span(text: str) -> str:
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " * ("`" in text)
    return f"{ticks}{padding}{inert(text)}{padding}{ticks}"


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}\n"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _prose(text: str) -> str:
    """Any word that could be markup, a link or a mention becomes code."""
    is_plain = re.compile(r"[(\w][A-Za-z0-9(),'-]*[:;]?", re.ASCII).fullmatch
    words = text.split(" ")
    return " ".join(w if not w or (is_plain(w) and w[0] != "_") else code_span(w) for w in words)
