"""Shows that each hazard of the after is harmless, or is one that the before has too."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from verifier.ir.types import I1
from verifier.ops.index_maps import ZERO, IndexMap
from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, CaptureError, op_of
from verifier.prover.kernel.terms import (
    FALSE,
    NONE,
    TRUE,
    Term,
    are_constants,
    unsigned_value,
)
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines
from verifier.prover.symbolic.hazards import Hazard
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.facts import in_order
from verifier.prover.tactics.hazard_candidates import Candidates, Instance
from verifier.prover.tactics.hazard_parts import (
    UNINTERPRETED,
    core_of,
    guard_of,
    is_overflow_test,
    is_poison_test,
)

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_MOST_CANDIDATES = 8


class Cover:
    def __init__(self, search: Search, leaders: dict[Term, Term]) -> None:
        self._search, self._kernel, self._leaders = search, search.kernel, leaders
        self._by_leader = {leaders.get(x.term, x.term): x.term for x in search.hazards}
        self._candidates = Candidates(search)

    def theorem(self, new: Hazard) -> Refines | None:
        """That the hazard's term is true."""
        search, kernel = self._search, self._kernel
        old = self._by_leader.get(self._leaders.get(new.term, new.term))
        if old and (same := kernel.same(old, new.term)):
            return kernel.chain(kernel.axiom(old), same)
        if search.conditions.resolved(new.condition, NO_FACTS, True).after is not TRUE:
            for instance in islice(self._candidates.of(new), _MOST_CANDIDATES):
                axiom = self._axiom(instance, new)
                if not axiom:
                    continue
                if instance.done is None and (alike := search.alike(axiom.after, new.term)):
                    return kernel.chain(axiom, alike)
                if theorem := self._implied(new.term, NO_FACTS, axiom):
                    return theorem
        return self._implied(new.term, NO_FACTS, None)

    def _implied(self, term: Term, facts: Facts, axiom: Refines | None) -> Refines | None:
        """That a term is true, from the facts and from a hazard of the before."""
        search, kernel, conditions = self._search, self._kernel, self._search.conditions
        last = conditions.backwards(conditions.resolved(term, facts, exact=True))
        if (goal := last.before) is TRUE:
            return last
        axiom = axiom and self._unguarded(axiom, facts, is_thorough=False)
        if (guard := guard_of(search.terms, goal)) is not None:

            def case(known: Facts) -> Refines | None:
                return self._implied(goal, known, axiom)

            lemmas = [axiom] if axiom else []
            # An inner guard may be poison where an outer one is false, so those are split first.
            while _is_nested(guard) and conditions.defining(TRUE, guard, facts, lemmas) is None:
                guard = guard.args[0]
            if facts >= conditions.with_fact(NO_FACTS, guard):
                return None
            theorem = split(search, TRUE, guard, facts, case, case, lemmas)
        elif is_poison_test(goal) and (theorem := self._defined(goal, facts, axiom)):
            pass
        elif axiom:
            axiom = self._unguarded(axiom, facts, is_thorough=True)
            theorem = None if is_overflow_test(goal) else search.refines(axiom.after, goal, facts)
            theorem = theorem or self._by_operands(axiom.after, goal, facts)
            theorem = theorem and kernel.chain(axiom, theorem)
        elif isinstance(goal.head, UNINTERPRETED):
            theorem = induction.never_wraps(kernel, goal)
            theorem = theorem and conditions.discharged(theorem, facts)
            if not theorem and (contradiction := search.queries.contradiction(facts)):
                theorem = kernel.absurd(contradiction, TRUE, goal)
        else:
            theorem = self._equation(goal, facts) or search.refines(TRUE, goal, facts)
        return theorem and kernel.chain(theorem, last)

    def _defined(self, goal: Term, facts: Facts, axiom: Refines | None) -> Refines | None:
        lemmas = [self._unguarded(axiom, facts, is_thorough=True)] if axiom else []
        return self._search.conditions.unless_poison(self._kernel.given(goal), goal, facts, lemmas)

    def _equation(self, goal: Term, facts: Facts) -> Refines | None:
        """That `a == b` is true, since one refines the other. The solver cannot follow loops."""
        kernel, search = self._kernel, self._search
        if op_of(goal) is not EQUAL or not goal.loops:
            return None
        old, new = in_order(goal.args)
        if kernel.poison.reaches(old) or not (same := search.refines(old, new, facts)):
            return None
        sides = kernel.congruence(goal, [kernel.itself(old), same])
        trivial = search.conditions.resolved(sides.before, NO_FACTS, exact=True)
        if trivial.after is not TRUE:
            return None
        return kernel.chain(search.conditions.backwards(trivial), sides)

    def _by_operands(self, old: Term, new: Term, facts: Facts) -> Refines | None:
        """For a comparison that the facts decide in the before alone, which hides its operands."""
        is_open = isinstance(old.head, heads.Scalar | heads.Select)
        if old.head is not new.head or not is_open or old is new:
            return self._kernel.same(old, new)
        prove = self._by_operands if old.args[0].head.type is I1 else self._search.refines
        found = list(filter(None, (prove(*x, facts) for x in zip(old.args, new.args, strict=True))))
        theorem = self._kernel.congruence(old, found) if len(found) == len(old.args) else None
        return theorem if theorem and (theorem.before, theorem.after) == (old, new) else None

    def _unguarded(self, axiom: Refines, facts: Facts, is_thorough: bool) -> Refines:
        """The axiom without the guards and masks that the facts show to be true."""
        search, kernel = self._search, self._kernel
        while True:
            axiom = kernel.chain(axiom, kernel.unfolded(axiom.after))
            if (guard := guard_of(search.terms, old := axiom.after)) is None:
                return axiom
            holds: Refines | None = search.conditions.resolved(guard, facts, exact=False)
            if holds and holds.after is not TRUE:
                holds = search.refines(guard, TRUE, facts) if is_thorough else None
            if not holds:
                return axiom
            holds = holds if guard is old.args[0] else search.conditions.negated(holds)
            rest = map(kernel.itself, old.args[1:])
            axiom = kernel.chain(axiom, kernel.congruence(old, [holds, *rest]))

    def _axiom(self, instance: Instance, new: Hazard) -> Refines | None:
        theorem: Refines = self._kernel.axiom(instance.hazard.term)
        try:
            for count in self._counts(instance):
                theorem = induction.instantiated(self._kernel, theorem, instance.level, count)
        except CaptureError:
            return None
        wiring = self._wiring(core_of(theorem.after), new)
        theorem = self._kernel.viewed(theorem, wiring) if wiring else theorem
        return self._search.conditions.discharged(theorem, NO_FACTS)

    def _counts(self, instance: Instance) -> list[Term]:
        """To go ahead and then to the start spells out the first iterations, as a prologue does."""
        terms, done = self._search.terms, instance.done
        if done is None or done is NONE or not are_constants(done):
            return [done] if done else []
        return [terms.later(terms.iteration(instance.level), unsigned_value(done)), NONE]

    def _wiring(self, old: Term, new: Hazard) -> IndexMap | None:
        """The view of the before's addresses that gives the after's, if it is not plain."""
        core, sample = core_of(new.condition), self._candidates.samples_for(new)[0]
        if not isinstance(old.head, heads.Readable) or not isinstance(core.head, heads.Readable):
            return None
        first, second, iterations = old.args[0], core.args[0], sample.iterations
        if sample.of(first) == sample.of(second) or None in map(sample.of, (first, second)):
            return None
        bits = [n for n in range(second.bits.bit_length()) if second.bits >> n & 1]
        steps = {sample.value(second, 1 << n, iterations): n for n in bits}
        moves = (sample.value(first, 1 << n, iterations) for n in range(old.bits.bit_length()))
        return tuple(steps.get(address, ZERO) for address in moves)


def _is_nested(guard: Term) -> bool:
    return isinstance(guard.head, heads.Select) and guard.args[2] is FALSE
