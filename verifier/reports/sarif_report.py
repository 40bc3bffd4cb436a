"""The report as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from verifier.core.findings import Finding, PassRun, Report, Verdict
from verifier.driver.baseline.fingerprints import fingerprint
from verifier.reports.config_tables import each_with_configs
from verifier.reports.diagnostic import plain_diagnostic, severity
from verifier.reports.json_report import dumps
from verifier.reports.places import Checkout, FileLine
from verifier.reports.rule_pages import claim, pages
from verifier.reports.spans import printable
from verifier.reports.summary import outcome
from verifier.reports.uncovered import name_of, reason_of, uncovered_runs

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"refuted": "error", "error": "error", "unknown": "warning", "warning": "note"}


def render(report: Report) -> str:
    """Known findings are only counted: GitHub ignores `suppressions`, and would raise an alert."""
    checkout = Checkout()
    findings = *each_with_configs(report), *report.remarks
    notices = [f for f in findings if not _is_result(f)]
    results = [f for f in findings if _is_result(f)]
    rules = sorted({finding.rule for finding in (*notices, *results)})
    driver = {"name": "layoutcheck", "version": version("layoutcheck")}
    invocation = {
        "executionSuccessful": report.modules > 0 and not any(map(_stops_the_run, notices)),
        "toolExecutionNotifications": [
            *({"associatedRule": {"id": f.rule}, **_notice(f, checkout)} for f in notices),
            *(_not_covered(run, checkout) for run in uncovered_runs(report)),
        ],
    }
    run = {
        "tool": {"driver": {**driver, "rules": list(map(_rule, rules))}},
        "invocations": [invocation],
        "results": [_result(finding, checkout) for finding in results],
        "properties": {
            "verdict": report.verdict,
            "summary": outcome(report),
            "known": len(report.known),
        },
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _stops_the_run(finding: Finding) -> bool:
    """GitHub refuses all of an unsuccessful run, so that its lack of results closes no alert.

    That is wrong for a failed test or one bad input, after which the rest is still checked.
    """
    if finding.rule in ("internal-error", "unreadable-input"):
        return not finding.file  # such as a lack of memory
    return finding.verdict is Verdict.ERROR and finding.rule in ("interrupted", "invalid-settings")


def _not_covered(run: PassRun, checkout: Checkout) -> dict[str, Any]:
    return {
        "level": "warning",
        "message": _message(printable(f"not-covered: {name_of(run)}: {reason_of(run)}")),
        "locations": [_location(checkout.place(run.file, run.line))],
    }


def _is_result(finding: Finding) -> bool:
    """The others are about the run and not the IR. Code scanning needs a place for each result."""
    return finding.verdict is not Verdict.ERROR and bool(finding.file)


def _rule(name: str) -> dict[str, Any]:
    page = _doubled(pages().get(name, name))
    return {
        "id": name,
        "shortDescription": {"text": claim(page)},
        "fullDescription": {"text": claim(page)},
        "help": {"text": page, "markdown": page},
    }


def _notice(finding: Finding, checkout: Checkout) -> dict[str, Any]:
    place = checkout.anchor(finding)
    return {
        "level": _LEVELS[severity(finding)],
        "message": _message(f"{printable(finding.message)}\n\n{plain_diagnostic(finding)}"),
        "locations": [_location(place)] if place else [],
    }


def _result(finding: Finding, checkout: Checkout) -> dict[str, Any]:
    related = [
        {
            "id": number,
            **_location(checkout.place(excerpt.file, excerpt.line)),
            "message": _message(printable(excerpt.label or "in the IR")),
        }
        for number, excerpt in enumerate(finding.excerpts, 1)
    ]
    return {
        "ruleId": finding.rule,
        **_notice(finding, checkout),
        "relatedLocations": related,
        "partialFingerprints": {"layoutcheck/v1": fingerprint(finding)},
        "properties": {
            "verdict": finding.verdict,
            "pass": finding.pass_name,
            "function": finding.function,
            "test": finding.test,
        },
    }


def _location(place: FileLine) -> dict[str, Any]:
    path = place.path
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {"region": {"startLine": place.line}} if place.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}


def _message(text: str) -> dict[str, str]:
    # `[text](target)` would be an embedded link.
    return {"text": _doubled(text).replace("](", "] (")}


def _doubled(text: str) -> str:
    """Single braces are SARIF's placeholders."""
    return text.replace("{", "{{").replace("}", "}}")
