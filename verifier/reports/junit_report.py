"""The report as JUnit XML.

Each finding is a test case, and so is each pass run that is not covered. A file with none passes.
"""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from verifier.core.findings import Finding, Report, Verdict
from verifier.reports.config_tables import each_with_configs
from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.spans import PIPE_WIDTH, inert, plain
from verifier.reports.summary import label
from verifier.reports.text_report import summary_lines
from verifier.reports.uncovered import name_of, reason_of, uncovered_runs


def render(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="layoutcheck")
    for finding in each_with_configs(report):
        _add_finding(suite, finding, "error" if finding.verdict is Verdict.ERROR else "failure")
    for finding in report.known:
        _add_finding(suite, finding, "skipped")
    for run in uncovered_runs(report):
        case = _add_case(suite, run.file, f"not-covered: {name_of(run)}", run.line)
        SubElement(case, "skipped", type=run.values.value, message=inert(reason_of(run)))
    unproved = _unproved_files(report)
    for file in report.files:
        if file not in unproved:
            SubElement(suite, "testcase", classname=inert(file), name="proved")
    suite.set("tests", str(len(suite)))
    for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    remarks = "".join(plain_diagnostic(finding) + "\n" for finding in report.remarks)
    SubElement(suite, "system-out").text = remarks + plain(summary_lines(report, PIPE_WIDTH))
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root).decode() + "\n"


def _unproved_files(report: Report) -> set[str]:
    """The files that have a finding or an open run, with both sides of a comparison."""
    findings, runs = (*report.findings, *report.known), uncovered_runs(report)
    sides = (side for finding in findings for side in (finding.before, finding.after) if side)
    files = {f.file for f in findings} | {r.file for r in runs} | {side.file for side in sides}
    return files | {run.earlier_file for run in runs if run.earlier_file}


def _add_case(suite: Element, owner: str, name: str, line: int | None) -> Element:
    # XML cannot hold control characters even escaped, so they are spelt out.
    name += f", line {line}" if line else ""
    return SubElement(suite, "testcase", classname=inert(owner), name=inert(name))


def _add_finding(suite: Element, finding: Finding, tag: str) -> None:
    owner = finding.test or finding.file or "layoutcheck"
    config = f" ({finding.config})" if finding.config else ""
    case = _add_case(suite, owner, label(finding) + config, finding.line)
    result = SubElement(case, tag, type=finding.verdict.value, message=inert(finding.message))
    result.text = plain_diagnostic(finding)
