"""Gives the kept report of a file or a compile in place of checking it again."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace

from verifier.core.findings import Report, Verdict
from verifier.driver.options import Options
from verifier.driver.results import store
from verifier.driver.results.keys import key_of_compile, key_of_file
from verifier.driver.results.packing import packed, unpacked
from verifier.grammar.logs.compiles import Compile

# A compile's file and first line, and the places of its ops in Python files
_Place = tuple[str, int, list[str]]


class KeptFile:
    """The entry for a file as it is now. `report` is None until the file has been checked."""

    def __init__(self, path: str, options: Options) -> None:
        self._path, self._state = path, _state_of(path)
        self._key = key_of_file(path, options)
        found = _look_up(self._key)
        self.report = found[0] if found else None

    def keep(self, report: Report) -> None:
        # A log that grew meanwhile gave a report on other bytes than those of the key.
        if self.report is None and _state_of(self._path) == self._state:
            _keep(self._key, report, None)


def report_of_compile(compile_: Compile, options: Options, check: Callable[[], Report]) -> Report:
    key, in_python = key_of_compile(compile_, options)
    place = compile_.file, compile_.sections[0].source.first_line, in_python
    if found := _look_up(key):
        report, was = found
        if was == place:
            return report
        if _can_move(report):
            return _moved(report, compile_.file, place[1] - was[1])
    report = check()
    _keep(key, report, place)
    return report


def _can_move(report: Report) -> bool:
    """Whether it has no text that may spell out a line's number."""
    has_findings = report.findings or report.remarks or report.open_rules
    reasons = (run.reason or "" for run in report.passes)
    return not has_findings and not any(re.search(r"\b\d", reason) for reason in reasons)


def _moved(report: Report, file: str, lines: int) -> Report:
    passes = [replace(run, file=file, line=run.line and run.line + lines) for run in report.passes]
    functions = {(file, kernel, name) for _, kernel, name in report.functions}
    return replace(report, passes=passes, functions=functions)


def _look_up(key: bytes | None) -> tuple[Report, _Place] | None:
    return unpacked(key, entry) if key and (entry := store.get(key)) else None


def _keep(key: bytes | None, report: Report, place: _Place | None) -> None:
    # An error may be the machine's doing, such as a lack of memory or a worker that was killed.
    if key and not any(finding.verdict is Verdict.ERROR for finding in report.findings):
        store.put(key, packed(key, report, place))


def _state_of(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
