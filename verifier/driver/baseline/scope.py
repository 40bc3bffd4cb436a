"""Which entries of a baseline a run has checked again. An update may drop only those."""

from __future__ import annotations

import hashlib
import os
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from verifier.core.findings import Finding, PassRun, Report, Values
from verifier.driver.check import PAIR
from verifier.driver.options import Options
from verifier.grammar.logs.inputs import display_name
from verifier.grammar.logs.stored import STANDARD_INPUT
from verifier.rules.comparison import VALUE_RULE

_STANDARD_INPUT = display_name(STANDARD_INPUT)
_COMMAND = "<command "
_BROKEN_COMPILE = ("compile-failed", "input-missing", "output-missing")


class Scope:
    """What one run has checked: which rules, passes and functions, in which inputs.

    An input is named by its path from the baseline's folder, or by the `command` of `run`.
    """

    def __init__(
        self, report: Report, options: Options, baseline: str, command: Sequence[str] = ()
    ) -> None:
        self._options, self._folder = options, os.path.dirname(os.path.realpath(baseline))
        # Only a digest is kept, since a command may hold a secret and a baseline is committed.
        digest = hashlib.sha256(os.fsencode(shlex.join(command))).hexdigest()[:12]
        self._command = f"{_COMMAND}{digest}>" if command else None
        self._names = {file: self._name(file) for file in report.files}
        self._given = set(self._names.values())
        self._pass_names = report.pass_names
        self._seen: dict[str | None, set[str]] = defaultdict(set)  # the inputs of each function
        self._seen[None] = self._given
        functions: dict[tuple[str, str | None], set[str]] = defaultdict(set)
        for file, kernel, function in report.functions:
            self._seen[function].add(self._input(file))
            functions[self._input(file), kernel].add(function)
        self._runs: dict[tuple[str | None, str | None], list[PassRun]] = defaultdict(list)
        for run in report.passes:
            name = None if run.name == PAIR or run.earlier_file else run.name
            for each in {None, run.kernel, *functions[self._input(run.file), run.kernel]}:
                self._runs[each, name].append(run)
        self._broken = {
            (self.input_of(finding), finding.function, finding.pass_name)
            for finding in (*report.findings, *report.known)
            if finding.rule in _BROKEN_COMPILE
        }

    def input_of(self, finding: Finding) -> str:
        return self._input(finding.file)

    def unchecked_inputs(self, entry: Mapping[str, Any]) -> list[str] | None:
        """The entry's inputs of which this run says nothing, or None if it has checked all."""
        inputs: list[str] = entry.get("inputs", [])
        if not self._is_selected(entry):
            return inputs
        checked = self._inputs_checked(entry)
        # A function's name alone is too little to know a module by, in another input.
        is_found_elsewhere = bool(checked and entry.get("function") and entry.get("pass"))
        if not inputs:
            return None if is_found_elsewhere else inputs
        left = (name for name in inputs if name not in checked)
        return [name for name in left if not (is_found_elsewhere and self._is_gone(name))] or None

    def _input(self, file: str) -> str:
        return self._names.get(file) or self._name(file)

    def _name(self, file: str) -> str:
        if self._command or file in ("", _STANDARD_INPUT):
            return self._command or _STANDARD_INPUT
        return os.path.relpath(os.path.realpath(file), self._folder)

    def _is_gone(self, name: str) -> bool:
        is_file = name != _STANDARD_INPUT and not name.startswith(_COMMAND)
        return is_file and not os.path.exists(os.path.join(self._folder, name))

    def _is_selected(self, entry: Mapping[str, Any]) -> bool:
        rule, name = entry.get("rule") or "", entry.get("pass")
        return rule in self._options.rules and (not name or name in self._options.passes)

    def _inputs_checked(self, entry: Mapping[str, Any]) -> set[str]:
        """The inputs in which the entry's rule has looked at its function, after its pass."""
        rule, function, name = entry.get("rule"), entry.get("function"), entry.get("pass")
        seen, runs = self._seen[function], self._runs[function, name]
        if rule in _BROKEN_COMPILE:  # its pass may lie past the lowering, and so have no run
            return seen if not name or name in self._pass_names else set()
        # A pass that is not covered says nothing of an entry that --strict made.
        if rule == VALUE_RULE and (not runs or any(r.values is Values.NOT_COVERED for r in runs)):
            return set()
        if not name:
            return seen
        ran = {self._input(run.file) for run in runs}
        return {each for each in ran if (each, function, name) not in self._broken}
