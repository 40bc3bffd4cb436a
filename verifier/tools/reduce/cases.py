"""A module or a pair with its fault, and the test of whether another has the same one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from verifier.core.errors import InputError
from verifier.core.findings import Finding, Report, Verdict
from verifier.driver.baseline.fingerprints import INCIDENTAL
from verifier.driver.check import check_rewrite, check_text
from verifier.driver.options import Options
from verifier.driver.reading import reporting_faults
from verifier.ir.module import Op
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.spec import Effect
from verifier.rules.comparison import VALUE_RULE
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.editing import Sides, edited
from verifier.tools.reduce.liveness import Action, Change

Group = tuple[tuple[Draft, Op], ...]  # ops that stand for one another


class Case(NamedTuple):
    """A module or a pair, with its report and the finding that is being reduced."""

    sides: Sides
    report: Report
    finding: Finding

    @property
    def marked(self) -> list[tuple[Draft, int]]:
        """The lines that tell the fault: those of the after, and the last one of the before.

        Which other value of the before is shown beside them is a guess, which varies.
        """
        places = [
            [(side, e.line - 1) for e in self.finding.excerpts if e.file == side.file]
            for side in self.sides
        ]
        return places[-1] + (places[0][-1:] if len(places) == 2 else [])


def check(sides: Sides, options: Options, suspect: Mapping[str, Any] | None = None) -> Report:
    if len(sides) == 1:
        return check_text(sides[0].text, sides[0].file, options)
    report = Report(files=[side.file for side in sides])
    with reporting_faults(report, sides[1].file):  # such as one name twice, after an unwrapping
        report.extend(check_rewrite(sides[0].module, sides[1].module, options, suspect))
    return report


def kind_of(finding: Finding) -> tuple[object, ...]:
    return finding.rule, finding.verdict, finding.function, INCIDENTAL.sub("", finding.message)


def cases_like(
    finding: Finding, sides: Sides, options: Options, reuses_witness: bool = False
) -> list[Case]:
    report = check(sides, options, finding.counterexample if reuses_witness else None)
    return [Case(sides, report, f) for f in report.findings if kind_of(f) == kind_of(finding)]


def needs_its_log() -> InputError:
    """The error for a fault that its own two snapshots do not show."""
    message = "this fault shows only with the earlier passes of its log, so it cannot be cut out"
    return InputError(message, help="attach the log to the report")


class Reducer:
    """Holds the smallest case so far. Any two different programs are refuted, so a smaller one is
    taken only if it `is_same` and brings no other kind of finding.

    `complete` makes the sides of a case from those that are edited, or gives None.
    """

    def __init__(
        self,
        case: Case,
        options: Options,
        is_same: Callable[[Case], bool],
        complete: Callable[[Sides], Sides | None] | None = None,
    ) -> None:
        self.case = case
        self._options, self._is_same, self._complete = options, is_same, complete
        self._allowed = _other_findings(case)
        self._refused: set[tuple[str, ...]] = set()
        self._reuses_witness = False

    def run(self, steps: Callable[[], None]) -> None:
        """Make the attempts of `steps`. At their end, `case` is as `verify` reports it.

        To fail a proof and to shrink a witness take long, so attempts first replay the witness at
        hand. If `verify` does not find the fault in what that leaves, they are all made again.
        """
        first = self.case
        if _is_replayed(first.finding):
            self._reuses_witness = True
            steps()
            if self._confirm(first):
                return
        steps()

    def _confirm(self, first: Case) -> bool:
        """Check the smallest case with no witness at hand, or else go back to the `first`."""
        self._reuses_witness = False
        if self.case is first or self._take(
            cases_like(first.finding, self.case.sides, self._options)
        ):
            return True
        self.case = first
        return False

    def attempt(self, changes: Sequence[Change]) -> bool:
        """Apply the changes if the fault stays the same, and say whether the case got smaller."""
        sides = self.case.sides[:1] if self._complete else self.case.sides
        smaller = edited(sides, changes)
        texts = tuple(side.text for side in smaller)
        if texts == tuple(side.text for side in sides) or texts in self._refused or not all(texts):
            return False
        if self._take(self.cases_of(smaller)):
            return True
        self._refused.add(texts)
        return False

    def _take(self, cases: list[Case]) -> bool:
        kept = next(filter(self._keeps_fault, cases), None)
        self.case = kept or self.case
        return kept is not None

    def _keeps_fault(self, case: Case) -> bool:
        return self._is_same(case) and _other_findings(case) <= self._allowed

    def attempt_drops(self, groups: Sequence[Group]) -> None:
        """Effects on local memory go all together: without one barrier, the rest would race."""
        local = [group for group in groups if _is_local(group[0][1])]
        self._attempt_most([changes_to(g, Action.DROP) for g in groups if not _is_local(g[0][1])])
        self.attempt([change for group in local for change in changes_to(group, Action.DROP)])

    def _attempt_most(self, steps: Sequence[Sequence[Change]]) -> None:
        if steps and not self.attempt([c for step in steps for c in step]) and len(steps) > 1:
            self._attempt_most(steps[len(steps) // 2 :])
            self._attempt_most(steps[: len(steps) // 2])

    def cases_of(self, sides: Sides) -> list[Case]:
        try:
            whole = self._complete(sides) if self._complete else sides
            if not whole:
                return []
            cases = cases_like(self.case.finding, whole, self._options, self._reuses_witness)
            if self._reuses_witness and cases and not any(map(self._keeps_fault, cases)):
                # Which ops a finding points at depends on its witness.
                return cases_like(self.case.finding, whole, self._options)
            return cases
        except InputError:  # what a pass leaves when it crashes need not parse
            return []


def _is_replayed(finding: Finding) -> bool:
    return finding.rule == VALUE_RULE and "program_id" in finding.counterexample


def _other_findings(case: Case) -> set[tuple[str, str, Verdict]]:
    return {(finding.file, finding.rule, finding.verdict) for finding in case.report.findings}


def changes_to(group: Group, action: Action, detail: int = 0) -> list[Change]:
    return [Change(side.file, side.origin(op), action, detail) for side, op in group]


def _is_local(op: Op) -> bool:
    spec = op.form.spec
    is_fence = isinstance(op.form.meaning, Fence)
    return is_fence or bool(spec.effect & Effect.LOCAL and not spec.effect & Effect.WRITES_GLOBAL)
