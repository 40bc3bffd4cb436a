"""Gives the kept report of a file, a compile or its first passes, in place of checking it again."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Any

from verifier.core.findings import Report, Verdict
from verifier.driver.options import Options
from verifier.driver.results import store
from verifier.driver.results.keys import CompileKeys, key_of_file
from verifier.driver.results.packing import packed, unpacked
from verifier.grammar.logs.compiles import Compile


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


class KeptCompile:
    """The entries for a compile. Each is for its sections up to some `last`.

    `facts` is all else that the report depends on. `state` is plain data that is kept with it.
    """

    def __init__(self, compile_: Compile, options: Options) -> None:
        self._keys = CompileKeys(compile_, options)
        self._file, self._line = compile_.file, compile_.sections[0].source.first_line

    def find(self, last: int, facts: object) -> tuple[Report, Any] | None:
        key, in_python = self._keys.up_to(last, facts)
        if found := _look_up(key):
            report, (file, line, was_in_python, state) = found
            if (file, line, was_in_python) == (self._file, self._line, in_python):
                return report, state
            if _can_move(report):
                return _moved(report, self._file, self._line - line), state
        return None

    def keep(self, last: int, facts: object, report: Report, state: object = None) -> None:
        key, in_python = self._keys.up_to(last, facts)
        _keep(key, report, (self._file, self._line, in_python, state))


def _can_move(report: Report) -> bool:
    """Whether it has no text that may spell out a line's number."""
    has_findings = report.findings or report.remarks or report.open_rules
    reasons = (run.reason or "" for run in report.passes)
    return not has_findings and not any(re.search(r"\b\d", reason) for reason in reasons)


def _moved(report: Report, file: str, lines: int) -> Report:
    passes = [replace(run, file=file, line=run.line and run.line + lines) for run in report.passes]
    functions = {(file, kernel, name) for _, kernel, name in report.functions}
    return replace(report, passes=passes, functions=functions)


def _look_up(key: bytes | None) -> tuple[Report, Any] | None:
    return unpacked(key, entry) if key and (entry := store.get(key)) else None


def _keep(key: bytes | None, report: Report, context: object) -> None:
    # An error may be the machine's doing, such as a lack of memory or a worker that was killed.
    if key and not any(finding.verdict is Verdict.ERROR for finding in report.findings):
        store.put(key, packed(key, report, context))


def _state_of(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
