"""Follows one compile of a log from snapshot to snapshot."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from verifier.core.errors import InputError
from verifier.core.findings import Finding, Report, Values, Verdict
from verifier.driver.across_boundaries import across_restart, across_stage_end
from verifier.driver.checkpoints import Checkpoints
from verifier.driver.endings import check_ending
from verifier.driver.log_scope import steps_in_scope, upcoming_roles
from verifier.driver.options import Options
from verifier.driver.problems.inputs import (
    input_missing,
    output_missing,
    unreadable,
)
from verifier.driver.reading import (
    MIXED_OUTPUT,
    modules_of,
    reporting_faults,
)
from verifier.driver.recorder import PassRecorder
from verifier.grammar.logs.boundaries import restarts, stage_starts
from verifier.grammar.logs.compiles import Compile
from verifier.grammar.logs.marks import OVERRIDE
from verifier.grammar.logs.sections import Section
from verifier.grammar.logs.snapshots import LogStep, snapshots, unannounced_holders
from verifier.grammar.modules import essence
from verifier.grammar.resources import may_hide_data
from verifier.ir.module import Module
from verifier.rules.comparison import Comparison
from verifier.targets import Role, roles_of

if TYPE_CHECKING:
    from verifier.driver.callees import Callees
    from verifier.driver.results.reuse import KeptCompile

_UNCHANGED = Comparison(Values.UNCHANGED)
_HOLDING = Values.PROVED, Values.UNCHANGED
_PASS_FAILED = "it failed, and left unfinished IR"


class LogChecker:
    """Checks each snapshot in scope, and compares it with the one before."""

    def __init__(
        self, compile_: Compile, options: Options, report: Report, gaps: Iterable[Section] = ()
    ) -> None:
        """`gaps` are snapshots that an earlier check could not follow from the one before."""
        self.gaps = set(gaps)
        self._compile, self._options, self._report = compile_, options, report
        self._recorder = PassRecorder(compile_, options, report)
        self._history = self._recorder.history
        dumps = snapshots(compile_.sections)
        self._first = next(iter(dumps), None)
        self._has_inner_failure = any(s.failed and s.kind == "internal" for s in compile_.sections)
        self._restarts = set() if compile_.marks_overrides else restarts(dumps)
        self._restarts.update(dump for dump in dumps if dump.may_start_compile)
        self._stage_starts = set() if compile_.marks_overrides else stage_starts(dumps)
        self._holders = unannounced_holders(compile_.sections)
        self._text = self._essence = ""
        self._callees: Callees | None = None
        self._unread: Section | None = None
        self._upcoming: dict[Section, Role] = {}

    def check(self, kept: KeptCompile | None) -> bool:
        """False if a later pass was counted on in vain. The check must then start again."""
        unread = Report(pass_names={s.name for s in self._compile.sections if s.name})
        in_scope = steps_in_scope(self._compile.sections, unread)
        self._upcoming = upcoming_roles(in_scope, self._restarts | self.gaps, self._options)
        checkpoints = Checkpoints(self._recorder, in_scope, self._facts_of, kept)
        if first := checkpoints.restore():
            self._is_unchanged(in_scope[first - 1].output.source.text)
        for number, (step, following) in enumerate(pairwise([*in_scope[first:], None]), first):
            assert step is not None
            if self._is_proved_from_callees(step):
                continue
            self._catch_up()
            if number > first:
                checkpoints.reach(number, has_gap=bool(self.gaps - {self._first}))
            if step.output.is_oversized and not self._is_needed(step, following):
                self._history.module = None
                self._recorder.record(step.made_by, "it was not selected")
                self.gaps.add(step.output)
                continue
            self._history.upcoming = self._upcoming[step.output]
            self._history.is_lowered_next = following is not None and following.output.is_lowered
            self.gaps.add(step.output)
            with reporting_faults(self._report, self._compile.file, step.output.header_line):
                if self._check_step(step):
                    self.gaps.remove(step.output)
        self._report.extend(unread)
        self._check_headers()
        if not self._compile.continues:
            check_ending(self._recorder)
        self._report.findings = _in_order_and_once(self._report.findings, self._compile.sections)
        cuts = self._restarts | self.gaps
        return self._upcoming == upcoming_roles(in_scope, cuts, self._options)

    def _facts_of(self, step: LogStep) -> object:
        """What the check of a step takes from the sections below it."""
        output = step.output
        cuts = output in self._restarts, output in self._stage_starts, output in self._holders
        return *cuts, self._has_inner_failure, self._upcoming[output].value

    def _is_proved_from_callees(self, step: LogStep) -> bool:
        """Record the step, if it is a clean-up that needs no reading of the whole module."""
        (output, header), whole = step, self._history.module
        is_usual = not (output.failed or output.is_oversized or output.is_lowered)
        is_usual &= output not in self._restarts and output not in self._stage_starts
        if not (is_usual and header and roles_of(header.name) == Role.CLEANUP):
            return False
        if not whole or len(whole.functions) < 2 or not self._history.past():
            return False
        if self._repeats(text := output.source.text):
            self._recorder.record(header, _UNCHANGED)
            return True
        from verifier.driver.callees import Callees

        self._callees = self._callees or Callees(whole, self._options, self._report)
        if comparison := self._callees.advance(text, header.name):
            self._text, self._essence, self._unread = text, essence(text), output
            self._recorder.record(header, comparison)
        return comparison is not None

    def _catch_up(self) -> None:
        """Read the latest snapshot whole, if only some of its functions have been."""
        unread, self._unread, self._callees = self._unread, None, None
        if unread and (past := self._history.past()):
            with reporting_faults(self._report, self._compile.file, unread.header_line):
                self._history.go_on_from(self._read(unread), past)

    def _is_needed(self, step: LogStep, following: LogStep | None) -> bool:
        """Whether a selected pass made the snapshot or was given it."""
        headers = [s.made_by for s in (step, following) if s and s.made_by]
        return not headers or any(header.name in self._options.passes for header in headers)

    def _check_headers(self) -> None:
        """Report modules between two dumps: each has lost the header that named its pass."""
        for section, following in pairwise(self._compile.sections):
            for stray in (
                () if section.source.text == following.source.text else section.headerless_modules()
            ):
                if stray.is_introduced:
                    self._report.skipped["modules that a diagnostic or debug message quotes"] += 1
                else:
                    fault = InputError("this module has lost its header", stray.line, MIXED_OUTPUT)
                    self._report.add(unreadable(self._compile.file, fault))

    def _check_step(self, step: LogStep) -> bool:
        """Whether the snapshot was checked as the output of its pass."""
        output, header = step.output, step.made_by
        if header is not None and header.name == OVERRIDE:
            self._report.skipped["overrides of a module between two stages"] += 1
            header = None
        elif output is self._first and self._compile.resumed:
            self._is_unchanged(output.source.text)
            # The previous part reported its faults.
            self._history.resume(self._read(output), self._compile.earlier)
            return False
        try:
            comparison = self._compare(output, header)
        except InputError:
            self._recorder.record(header, "its output could not be read")
            raise
        holds = isinstance(comparison, Comparison) and comparison.values in _HOLDING
        if holds and output in self._holders:
            comparison = self._recorder.lacks(input_missing, output)
        self._recorder.record(header, comparison)
        return header is not None and not isinstance(comparison, str)

    def _compare(self, output: Section, header: Section | None) -> Comparison | str:
        """What the pass under `header` did to the values, or the reason why that is not checked."""
        history, text = self._history, output.source.text
        if output.is_lowered:
            return self._lower(output, header)
        if output.failed and self._has_inner_failure:
            history.module = None  # it stopped halfway, when a pipeline of its own failed
            return _PASS_FAILED
        if not output.failed and self._is_unchanged(text) and history.module is not None:
            return history.keep(history.module, header.name) if header else _UNCHANGED
        before, module = history.module, self._read(output)
        if header is None:
            return self._start(module, _UNCHANGED)
        if before is None and output is not self._first:
            return self._start(module, "its input could not be read")
        if output.failed and (before is None or _scope(before) != _scope(module)):
            return self._start(module, _PASS_FAILED)
        if before is None or _scope(before) != _scope(module):
            missing = input_missing if header is output else output_missing
            return self._start(module, self._recorder.lacks(missing, header))
        if output in self._restarts and not output.failed:
            return across_restart(self._recorder, module, header)
        if output in self._restarts:
            return self._start(module, _PASS_FAILED)
        if output.failed:
            comparison = history.advance(module, header.name, compare=False)
            return comparison if comparison.values is Values.REFUTED else _PASS_FAILED
        if output not in self._stage_starts or header.kind != "before":
            return history.advance(module, header.name)
        return across_stage_end(self._recorder, module, header)

    def _lower(self, output: Section, header: Section | None) -> Comparison | str:
        if output.failed:
            return _PASS_FAILED
        if header is None or header is output is self._first:
            return "its input is not in the log"
        if self._history.module is None:
            return "its input could not be read"
        if output.is_abridged:
            return "its output is too large"
        if not output.is_whole:
            return "its output is cut off"
        if Role.LOWERING not in roles_of(header.name):
            return "it is no lowering that is known, or passes are missing from the log"
        return self._history.lower(output.source, header.name)

    def _start(self, module: Module, outcome: Comparison | str) -> Comparison | str:
        self._history.start(module)
        return outcome

    def _is_unchanged(self, text: str) -> bool:
        """Whether `text` has the same IR as the text of the previous call."""
        repeats = self._repeats(text)
        if text != self._text:
            self._text, self._essence = text, essence(text)
        return repeats

    def _repeats(self, text: str) -> bool:
        is_alike = text == self._text or essence(text) == self._essence
        return is_alike and not may_hide_data(self._essence, in_log=True)

    def _read(self, section: Section) -> Module:
        try:
            return next(modules_of(section, in_log=True))
        except (InputError, StopIteration) as fault:
            self._history.module = None
            if isinstance(fault, StopIteration):
                message = "no module follows this header: the log is cut off or damaged"
                fault = InputError(message, section.header_line)
            if type(fault) is InputError and section is not self._compile.sections[-1]:
                fault.help = fault.help or MIXED_OUTPUT
            raise fault from None


def _in_order_and_once(findings: list[Finding], sections: list[Section]) -> list[Finding]:
    """The findings in log order. An error that recurs in many snapshots is kept once."""

    def position(finding: Finding) -> int:
        line = finding.after.first_line if finding.after else finding.line or 0
        return bisect_right(sections, line, key=lambda section: section.header_line)

    distinct: dict[object, Finding] = {}
    for finding in sorted(findings, key=position):
        is_error = finding.verdict is Verdict.ERROR
        distinct.setdefault(finding.message if is_error else id(finding), finding)
    return list(distinct.values())


def _scope(snapshot: Module) -> list[str] | None:
    """The functions of a dump that has no module round them, or None for a whole module.

    Without `-mlir-print-ir-module-scope`, a function pass prints only its function.
    """
    return list(snapshot.functions) if snapshot.is_implied else None
