"""Records the pass runs of one compile, with the reason for each that is not decided."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from verifier.core.findings import Finding, Report, Values
from verifier.driver.history import History
from verifier.driver.options import Options
from verifier.driver.problems.inputs import input_missing, not_compared
from verifier.driver.reading import add_if_selected
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.sections import Section
from verifier.rules.comparison import Comparison
from verifier.targets import Role, roles_of


class PassRecorder:
    """The report of one compile, and the `history` of its module."""

    def __init__(self, compile_: Compile, options: Options, report: Report) -> None:
        self.compile, self.options, self.report = compile_, options, report
        self.history = History(options, report)

    def record(self, header: Section | None, outcome: Comparison | str) -> None:
        """Add the run of the pass under `header`. A string says why the run was not checked."""
        if header is None:
            return
        if isinstance(outcome, str):
            finding = not_compared(self.compile.file, header.header_line, header.name, outcome)
            outcome = self._uncovered(finding)
        self.history.record(self.compile.file, header.name, header.header_line, outcome)

    def lacks(
        self, missing: Callable[[str, int, str], Finding], header: Section
    ) -> Comparison | str:
        """The outcome of a run whose input or output is not in the log, as `missing` says."""
        finding = missing(self.compile.file, header.header_line, header.name)
        if self._must_be_decided(finding):
            return self.undecided(finding)
        return f"its {'input' if missing is input_missing else 'output'} is not in the log"

    def undecided(self, finding: Finding) -> Comparison:
        """The outcome of an undecided run: `unknown` for a layout pass, else `not-covered`."""
        if not self._must_be_decided(finding):
            return self._uncovered(finding)
        self.add(finding)
        return Comparison(Values.UNKNOWN, (finding,))

    def add(self, finding: Finding) -> None:
        add_if_selected(self.report, self.options, replace(finding, function=self.kernel))

    def _must_be_decided(self, finding: Finding) -> bool:
        name, options = finding.pass_name or "", self.options
        is_selected = name in options.passes and finding.rule in options.rules
        return is_selected and Role.LAYOUT in roles_of(name)

    def _uncovered(self, finding: Finding) -> Comparison:
        return self.history.not_compared(replace(finding, function=self.kernel))

    @cached_property
    def kernel(self) -> str | None:
        return next(filter(None, (section.kernel for section in self.compile.sections)), None)
