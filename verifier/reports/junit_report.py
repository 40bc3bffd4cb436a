"""The report as JUnit XML: a test case for each finding, and one for each file that has none."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from verifier.findings import Finding, Report, Verdict
from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.spans import PIPE_WIDTH, inert, plain
from verifier.reports.summary import label
from verifier.reports.text_report import summary_lines


def render(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="layoutcheck")
    for finding in report.findings:
        _add_finding(suite, finding, "error" if finding.verdict is Verdict.ERROR else "failure")
    for finding in report.known:
        _add_finding(suite, finding, "skipped")
    faulty = {finding.file for finding in (*report.findings, *report.known)}
    for file in report.files:
        if file not in faulty:
            SubElement(suite, "testcase", classname=inert(file), name="proved")
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    remarks = "".join(plain_diagnostic(finding) + "\n" for finding in report.remarks)
    SubElement(suite, "system-out").text = remarks + plain(summary_lines(report, PIPE_WIDTH))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root).decode() + "\n"


def _add_finding(suite: Element, finding: Finding, tag: str) -> None:
    # XML cannot hold control characters even escaped, so they are spelt out.
    name = label(finding) + (f", line {finding.line}" if finding.line else "")
    owner = finding.test or finding.file or "layoutcheck"
    case = SubElement(suite, "testcase", classname=inert(owner), name=inert(name))
    result = SubElement(case, tag, type=finding.verdict.value, message=inert(finding.message))
    result.text = plain_diagnostic(finding)
