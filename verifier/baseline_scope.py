"""Which entries of a baseline a run has checked again. An update may drop only those."""

from __future__ import annotations

import hashlib
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from verifier.driver.options import Options
from verifier.findings import Finding, Report, Values
from verifier.logs.inputs import STANDARD_INPUT, display_name
from verifier.rules.comparison import VALUE_RULE

_STANDARD_INPUT = display_name(STANDARD_INPUT)
_COMMAND = "<command "


class Scope:
    """An input is named by its path from the baseline's folder, or by the `command` of `run`."""

    def __init__(
        self, report: Report, options: Options, baseline: str, command: Sequence[str] = ()
    ) -> None:
        self._options, self._folder = options, os.path.dirname(os.path.realpath(baseline))
        # Only a digest is kept, since a command may hold a secret and a baseline is committed.
        digest = hashlib.sha256(os.fsencode(shlex.join(command))).hexdigest()[:12]
        self._command = f"{_COMMAND}{digest}>" if command else None
        self._names = {file: self._name(file) for file in report.files}
        self._given = set(self._names.values())
        self._kernels = {run.kernel for run in report.passes}
        self._runs = {(run.kernel, run.name) for run in report.passes}
        self._uncovered = {
            (run.kernel, run.name) for run in report.passes if run.values is Values.NOT_COVERED
        }

    def input_of(self, finding: Finding) -> str:
        return self._names.get(finding.file) or self._name(finding.file)

    def unchecked_inputs(self, entry: Mapping[str, Any]) -> list[str] | None:
        """The entry's inputs of which this run says nothing, or None if it has checked all."""
        inputs: list[str] = entry.get("inputs", [])
        if not self._is_selected(entry):
            return inputs
        if not inputs:
            return None if self._has_run(entry) else inputs
        return [name for name in inputs if not self._has_checked(name, entry)] or None

    def _name(self, file: str) -> str:
        if self._command or file in ("", _STANDARD_INPUT):
            return self._command or _STANDARD_INPUT
        return os.path.relpath(os.path.realpath(file), self._folder)

    def _is_selected(self, entry: Mapping[str, Any]) -> bool:
        rule, name = entry.get("rule") or "", entry.get("pass")
        if rule not in self._options.rules or (name and name not in self._options.passes):
            return False
        # Such as an entry that was made with --strict.
        return rule != VALUE_RULE or (entry.get("function"), name) not in self._uncovered

    def _has_checked(self, name: str, entry: Mapping[str, Any]) -> bool:
        if name == _STANDARD_INPUT or name.startswith(_COMMAND):
            # It may have given other kernels this time: tests skip themselves.
            is_among = not self._kernels or entry.get("function") in self._kernels
            return name in self._given and is_among
        is_gone = not os.path.exists(os.path.join(self._folder, name))
        return name in self._given or (is_gone and self._has_run(entry))

    def _has_run(self, entry: Mapping[str, Any]) -> bool:
        """Whether the entry's pass has run on a kernel of its name, in whatever input."""
        return (entry.get("function"), entry.get("pass")) in self._runs
