"""The report as one JSON object."""

from __future__ import annotations

import json
from typing import Any

from verifier.core.configs import Config
from verifier.core.findings import Excerpt, Finding, PassRun, Report
from verifier.core.source import PythonLine
from verifier.driver.faults_by_config import FaultInConfigs, Presence, faults
from verifier.reports.summary import outcome

SCHEMA = 2


def render(report: Report) -> str:
    findings = {id(finding): n for n, finding in enumerate(report.findings)}
    met = [*(check.config for check in report.configs), *(f.config for f in report.findings)]
    met += [finding.config for finding in report.known]
    configs = {config: n for n, config in enumerate(dict.fromkeys(filter(None, met)))}
    document = {
        "schema": SCHEMA,
        "verdict": report.verdict,
        "summary": outcome(report),
        "findings": list(map(_finding, report.findings)),
        "remarks": list(map(_finding, report.remarks)),
        "known": list(map(_finding, report.known)),
        "passes": list(map(_pass_run, report.passes)),
        "open_rules": list(map(_open_rule, report.open_rules)),
        "configs": [config.to_json() for config in configs],
        "faults": [_fault(fault, findings, configs) for fault in faults(report) if fault.configs],
        "files": report.files,
        "modules": report.modules,
        "module_assumptions": dict(sorted(report.module_assumptions.items())),
        "proved": dict(sorted(report.proved.items())),
        "skipped": dict(sorted(report.skipped.items())),
    }
    return dumps(document)


def dumps(document: object) -> str:
    """JSON in ASCII, on one line that a CI log cannot take for a `##[command]`."""
    return json.dumps(document).replace("##[", r"##\u005b") + "\n"


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "verdict": finding.verdict,
        "file": finding.file,
        "line": finding.line,
        "pass": finding.pass_name,
        "message": finding.message,
        "counterexample": dict(finding.counterexample),
        "function": finding.function,
        "test": finding.test,
        "config": finding.config.to_json() if finding.config else None,
        "known_bug": finding.known_bug,
        "python": _python(finding.python),
        "excerpts": list(map(_excerpt, finding.excerpts)),
        "tables": [{"header": table.header, "rows": table.rows} for table in finding.tables],
        "notes": finding.notes,
        "help": finding.help,
    }


def _open_rule(run: PassRun) -> dict[str, Any]:
    place = {"file": run.file, "line": run.line, "function": run.kernel}
    return {"rule": run.name, **place, "reason": run.reason}


def _fault(
    fault: FaultInConfigs, findings: dict[int, int], configs: dict[Config, int]
) -> dict[str, Any]:
    """Findings and configs are given by their positions in the report's lists."""
    return {"findings": [findings[id(finding)] for finding in fault.findings]} | {
        presence.value: [
            configs[config] for config, its in fault.configs.items() if its is presence
        ]
        for presence in Presence
    }


def _excerpt(excerpt: Excerpt) -> dict[str, Any]:
    return {
        "file": excerpt.file,
        "line": excerpt.line,
        "text": excerpt.text.strip(),
        "label": excerpt.label,
        "python": _python(excerpt.python),
    }


def _python(place: PythonLine | None) -> dict[str, Any] | None:
    return {"file": place.file, "line": place.line, "column": place.column} if place else None


def _pass_run(run: PassRun) -> dict[str, Any]:
    return {
        "file": run.file,
        "name": run.name,
        "values": run.values,
        "line": run.line,
        "kernel": run.kernel,
        "assumptions": run.assumptions,
        "reason": run.reason,
        "selected": run.selected,
        "method": run.method,
    } | ({} if run.certified is None else {"certified": run.certified, "trusted": run.trusted})
