"""The tactic for integers, addresses and masks: polynomials first, and then Z3."""

from __future__ import annotations

from verifier.core.assumptions import Assumption
from verifier.core.solver import Answer, Solver
from verifier.ir.types import I1, PointerType
from verifier.prover.equality import Equality
from verifier.prover.facts import Facts
from verifier.prover.interpreted import is_interpreted
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import (
    Term,
    is_integer,
    width_of,
)
from verifier.prover.tactics.polynomials import Difference, InconclusiveError, atoms_of
from verifier.prover.tactics.queries import Preconditions, Query

_FUEL_PER_DEAD_END = 15_000


class Arithmetic:
    """`hints` gathers the scalar arguments of each counterexample, for the replay to try."""

    def __init__(
        self,
        equality: Equality,
        solver: Solver,
        preconditions: Preconditions,
        offsets_are_exact: bool,
    ) -> None:
        self.equality, self.solver, self.preconditions = equality, solver, preconditions
        self.hints: list[dict[int, int]] = []
        self.gave_up = False
        self._offsets_are_exact = offsets_are_exact

    def tactic(self, a: Term, b: Term, facts: Facts) -> bool:
        type_ = a.head.type
        if type_ is not b.head.type or not is_integer(type_):
            return False
        is_address = isinstance(type_, PointerType)
        if not (is_interpreted(a) or is_interpreted(b) or (is_address and a.loops | b.loops)):
            return False
        if type_ is not I1:
            settled = self._by_polynomials(a, b, facts, is_address and self._offsets_are_exact)
            if settled is not None:
                return settled
        query = Query(self.equality, self.solver, self.preconditions, facts)
        answer = query.refines(a, b)
        if answer is Answer.GAVE_UP:
            self.gave_up = True
            self.equality.spend(_FUEL_PER_DEAD_END)
        if query.hint:
            self.hints.append(query.hint)
        return answer is Answer.HOLDS

    def _by_polynomials(self, a: Term, b: Term, facts: Facts, exact: bool) -> bool | None:
        """None if only the solver can tell."""
        difference = Difference(self.equality, facts, width_of(a.head.type), exact)
        try:
            left = difference.of(a, b)
            if difference.vanishes(left):
                if difference.relied_on_exactness:
                    self.equality.assumptions.add(Assumption.NO_INDEX_OVERFLOW)
                return True
        except InconclusiveError:
            return None
        atoms = atoms_of(left)
        is_open = (
            facts
            or self.preconditions.promises
            or any(is_interpreted(atom) or isinstance(atom.head, heads.Counter) for atom in atoms)
        )
        return None if is_open else False
