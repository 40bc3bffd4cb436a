"""The carried values of one loop, whichever op or branches make it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from verifier.ir.module import Value
from verifier.ir.types import I1
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import Cell, Run, shape_of


class Loop:
    """Creating one opens a level, and makes each of `cells` a carried value."""

    def __init__(self, run: Run, cells: Iterable[Cell]) -> None:
        self._run, self.level = run, run.level
        self._outer_memory, self._outer_guard, self._alive = run.memory, run.guard, run.alive
        self._first_hazard, self._first_promise = len(run.hazards), len(run.promises)
        run.level += 1
        self._cells = {
            cell: self.carried(run.memory[cell], shape_of(cell))
            for cell in cells
            if cell in run.memory
        }
        run.memory = run.memory | self._cells

    def carried(self, initial: Term, of: Value | None) -> Term:
        type_, bits = self._run.typed(of.type) if of else (None, 0)
        head = head_of(heads.Carried, type_, self.level)
        return self._run.terms.fresh(head, (initial,), bits, (2 << self.level) - 1)

    def live(self) -> Term:
        """Whether the iteration is reached. It is closed like any other carried value."""
        head = head_of(heads.Live, I1, self.level)
        return self._run.terms.fresh(head, (TRUE,), 0, (2 << self.level) - 1)

    def counter(self, lower: Term, upper: Term, step: Term, is_unsigned: bool) -> Term:
        head = head_of(heads.Counter, lower.head.type, self.level, is_unsigned)
        return self._run.terms.make(head, (lower, upper, step), 0, 1 << self.level)

    def close(self, carried: Sequence[Term], following: Sequence[Term]) -> None:
        """`following` are the next values; the cells' are in the run's memory."""
        run = self._run
        pairs = [
            *zip(carried, following, strict=True),
            *((t, run.memory[c]) for c, t in self._cells.items()),
        ]
        for term, value in pairs:
            if (
                isinstance(term.head, heads.Carried)
                and len(term.args) == 1
                and term.head.level == self.level
            ):
                term.args += (value,)
                # A loop's condition is tested once more than its body runs.
                is_test = isinstance(term.head, heads.Live)
                guard = run.narrowed(self._outer_guard, term) if is_test else run.guard
                run.loop_guards[term] = self._outer_guard, guard
        run.level, run.guard = self.level, self._outer_guard

    def forget(self) -> None:
        """Undo the run of the body, which is to be run again with more known."""
        self._run.memory, self._run.alive = dict(self._outer_memory), self._alive
        del self._run.hazards[self._first_hazard :], self._run.promises[self._first_promise :]

    def repeat_while(self, control: Term) -> None:
        """`control` is the counter, or the condition to go on."""
        hazards, level = self._run.hazards, self.level
        for n in range(self._first_hazard, len(hazards)):
            if hazards[n].loops >> level & 1:
                hazards[n] = hazards[n].within(level, control)
        self._run.risk(Risk.HANG, control, self._outer_guard)

    def keeps_its_constant(self, carried: Term) -> bool:
        """Whether a value that starts as a constant folds to it again, as sccp would find."""
        if not isinstance(carried.head, heads.Carried) or carried.head.level != self.level:
            return False
        return self._run.terms.second_value(carried) is carried.args[0]

    def at_end(self, control: Term, term: Term) -> Term:
        """The value in the iteration that `control` stops."""
        if not term.loops >> self.level:
            return term
        if isinstance(term.head, heads.Carried) and term.args[1] in (term, term.args[0]):
            return term.args[0]
        return self._run.terms.make(
            head_of(heads.Exit, term.head.type, self.level), (control, term), term.bits
        )

    def memory_at_end(self, control: Term, memory: dict[Cell, Term]) -> dict[Cell, Term]:
        return self._outer_memory | {
            cell: self.at_end(control, memory[cell]) for cell in self._cells
        }
