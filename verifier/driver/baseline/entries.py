"""Known findings, kept in a file, so that only new ones fail a run."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from verifier.core.files import write_whole
from verifier.core.findings import Finding, Report, Verdict
from verifier.driver.baseline.fingerprints import fingerprint, fingerprint_as_shown
from verifier.driver.baseline.scope import Scope
from verifier.driver.baseline.witness_guesses import stored_fingerprint
from verifier.driver.configuration import read_settings_file
from verifier.driver.problems.invocation import SettingsError
from verifier.rules.comparison import VALUE_RULE

VERSION = 1
_MARKER = "layoutcheck-baseline"


@dataclass(frozen=True)
class Baseline:
    """The accepted findings. An entry's `count` is how often it may occur in one snapshot.

    So a kernel that is compiled again brings nothing new, while a second fault like it does. A
    finding that has no snapshot, such as a failed compile, is counted over the whole run.
    `inputs` say where the fault was seen. They limit what an update drops, not what is accepted.
    """

    entries: tuple[dict[str, Any], ...] = ()

    @staticmethod
    def of(report: Report) -> Baseline:
        """Accepts every finding of `report` but its errors."""
        return _sorted(_entries_for(report, None).values())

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
        found = list(_occurrences(report.findings))
        stored_as = self._stored_as(found)
        for finding, key, count in found:
            most = allowed.get(stored_as.get(key, key), 0)
            is_known = finding.verdict is not Verdict.ERROR and count <= most
            (known if is_known else new).append(finding)
        return replace(report, findings=new, known=known)

    def updated(self, report: Report, scope: Scope) -> tuple[Baseline, int]:
        """The baseline of `report` plus the entries that it did not check, and their number."""
        entries = _entries_for(report, scope)
        stored_as = self._stored_as(_occurrences([*report.known, *report.findings]))
        renamed = {old: key for key, old in stored_as.items()}
        unchecked = 0
        for old in self.entries:
            key = old["fingerprint"]
            if key in renamed and old.get("verdict") != entries[renamed[key]]["verdict"]:
                entries.setdefault(key, old)  # the refutation is not shown to be fixed
                continue
            inputs = scope.unchecked_inputs(old)
            if inputs is None:
                continue
            if entry := entries.get(renamed.get(key, key)):
                entry["count"] = max(entry["count"], old["count"])
                entry["inputs"] = sorted({*entry["inputs"], *inputs})
            else:
                entries[key] = old | {"inputs": inputs} if inputs else old
                unchecked += 1
        return _sorted(entries.values()), unchecked

    def _stored_as(self, found: Iterable[tuple[Finding, str, int]]) -> dict[str, str]:
        """Maps a finding's fingerprint to that of its entry, where the two differ.

        An entry for a refutation also stands for the same finding as `unknown`, which is what a
        log gives that cannot tell a stage's last pass from an override.
        """
        keys = {entry["fingerprint"] for entry in self.entries}
        findings = {key: finding for finding, key, _ in found}
        readings = [
            (key, replace(finding, verdict=verdict))
            for key, finding in findings.items()
            if keys and key not in keys and finding.after and finding.verdict is not Verdict.ERROR
            for verdict in dict.fromkeys((finding.verdict, Verdict.REFUTED))
        ]
        stored: dict[str, str] = {}
        for key, finding in readings:
            if known := keys.intersection((fingerprint(finding), fingerprint_as_shown(finding))):
                stored.setdefault(key, min(known))
        unmatched: dict[object, set[str]] = defaultdict(set)
        for entry in self.entries:
            if "inputs" not in entry and entry["fingerprint"] not in findings:
                about = tuple(map(entry.get, ("rule", "verdict", "pass", "function")))
                unmatched[about].add(entry["fingerprint"])
        for key, finding in readings:
            if finding.rule == VALUE_RULE and key not in stored:
                about = finding.rule, finding.verdict, finding.pass_name, finding.function
                candidates = unmatched[about].difference(stored.values())
                if candidates and (guess := stored_fingerprint(finding, candidates)):
                    stored[key] = guess
        return stored


def is_absent(file: str) -> bool:
    return not os.path.exists(file) or os.path.getsize(file) == 0


def _occurrences(findings: Iterable[Finding]) -> Iterator[tuple[Finding, str, int]]:
    """Each finding with its fingerprint, and how many with that one its snapshot has so far."""
    seen: Counter[tuple[object, str]] = Counter()
    for finding in findings:
        key = fingerprint(finding)
        seen[finding.after, key] += 1
        yield finding, key, seen[finding.after, key]


def _entries_for(report: Report, scope: Scope | None) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    inputs: dict[str, set[str]] = defaultdict(set)
    for finding, key, count in _occurrences([*report.known, *report.findings]):
        if finding.verdict is not Verdict.ERROR:
            entry = entries.setdefault(key, _entry(finding, key))
            entry["count"] = max(entry["count"], count)
            if scope:
                inputs[key].add(scope.input_of(finding))
    for key, names in inputs.items():
        entries[key]["inputs"] = sorted(names)
    return entries


def _sorted(entries: Iterable[dict[str, Any]]) -> Baseline:
    return Baseline(tuple(sorted(entries, key=json.dumps)))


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
        inputs = fields.get("inputs", [])
        names = [fields.get(name) or "" for name in ("rule", "verdict", "pass", "function")]
        if type(inputs) is not list or any(type(name) is not str for name in names + inputs):
            raise SettingsError(f"entry {number} has a name that is not a string", file)
    return tuple(entries)
