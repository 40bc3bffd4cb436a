"""Known findings, kept in a file, so that only new ones fail a run."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from verifier.configuration import read_settings_file
from verifier.findings import Finding, Report, Verdict
from verifier.fingerprints import fingerprint
from verifier.reports.files import write_whole
from verifier.rules.invocation import SettingsError

VERSION = 1
_MARKER = "layoutcheck-baseline"


@dataclass(frozen=True)
class Baseline:
    """An entry's `count` is how often its fault may occur in one snapshot.

    So a kernel that is compiled again brings nothing new, while a second fault like it does. A
    finding that has no snapshot, such as a failed compile, is counted over the whole run.
    """

    entries: tuple[dict[str, Any], ...] = ()

    @staticmethod
    def of(report: Report) -> Baseline:
        """Accepts every finding of `report` but its errors."""
        entries: dict[str, dict[str, Any]] = {}
        for finding, key, count in _occurrences([*report.known, *report.findings]):
            if finding.verdict is not Verdict.ERROR:
                entry = entries.setdefault(key, _entry(finding, key))
                entry["count"] = max(entry["count"], count)
        return Baseline(tuple(sorted(entries.values(), key=json.dumps)))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Baseline:
        file = os.fspath(path)
        if is_absent(file):
            hint = "--update-baseline makes it"
            raise SettingsError("the baseline is missing or empty", file, help=hint)
        try:
            document = json.loads(read_settings_file(file))
        except json.JSONDecodeError as fault:
            message = f"the baseline is not valid JSON: {fault.msg}"
            raise SettingsError(message, file, fault.lineno) from None
        except (ValueError, RecursionError):
            document = None
        return Baseline(_entries(document, file))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(path, json.dumps({_MARKER: VERSION, "findings": self.entries}, indent=2) + "\n")

    def apply(self, report: Report) -> Report:
        """`report` with the findings that this accepts moved to `known`."""
        allowed = {entry["fingerprint"]: entry["count"] for entry in self.entries}
        new: list[Finding] = []
        known = list(report.known)
        for finding, key, count in _occurrences(report.findings):
            is_known = finding.verdict is not Verdict.ERROR and count <= allowed.get(key, 0)
            (known if is_known else new).append(finding)
        return replace(report, findings=new, known=known)


def is_absent(file: str) -> bool:
    return not os.path.exists(file) or os.path.getsize(file) == 0


def _occurrences(findings: Iterable[Finding]) -> Iterator[tuple[Finding, str, int]]:
    """Each finding with its fingerprint, and how many with that one its snapshot has so far."""
    seen: Counter[tuple[object, str]] = Counter()
    for finding in findings:
        key = fingerprint(finding)
        seen[finding.after, key] += 1
        yield finding, key, seen[finding.after, key]


def _entry(finding: Finding, key: str) -> dict[str, Any]:
    return {
        "function": finding.function,
        "pass": finding.pass_name,
        "rule": finding.rule,
        "verdict": finding.verdict,
        "fingerprint": key,
        "count": 1,
        "message": finding.message,
    }


def _entries(document: Any, file: str) -> tuple[dict[str, Any], ...]:
    if not isinstance(document, dict) or type(document.get(_MARKER)) is not int:
        hint = "make one with --baseline NEW_FILE --update-baseline"
        raise SettingsError(
            f'this is not a baseline: it has no "{_MARKER}" number', file, help=hint
        )
    if document[_MARKER] != VERSION:
        version = document[_MARKER]
        message = f"this baseline is in format {version}, and this release reads format {VERSION}"
        raise SettingsError(message, file, help="upgrade layoutcheck")
    entries = document.get("findings")
    if not isinstance(entries, list):
        raise SettingsError('the baseline has no list of "findings"', file)
    for number, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {}
        if type(fields.get("fingerprint")) is not str or type(fields.get("count")) is not int:
            message = f'entry {number} needs a "fingerprint" string and a whole "count"'
            raise SettingsError(message, file)
    return tuple(entries)
