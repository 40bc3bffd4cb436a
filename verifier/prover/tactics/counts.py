"""Spells out the iterations of a loop whose count the facts give, as peeling and unrolling do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, op_of
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.terms import (
    NONE,
    Term,
    are_constants,
    constant,
    unsigned_value,
    viewed,
)
from verifier.prover.kernel.theorems import Facts, Refines, facts_of
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.facts import in_order, uniform
from verifier.prover.tactics.loop_terms import MOST_STAGES, has_run, level_of, limit_of

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_MOST_UNROLLED = 64


class _Recount(NamedTuple):
    """What a fact says: a loop of `trips` has `ahead` more than `base`."""

    trips: Term
    base: Term
    ahead: int


class Counts:
    def __init__(self, search: Search) -> None:
        self._search, self._kernel, self._terms = search, search.kernel, search.terms
        self._recounts: dict[Term, _Recount] = {}

    def peeled(self, a: Term, b: Term, facts: Facts, old: Term, new: Term) -> Refines | None:
        """The after's loop has some trips less, and does the rest of its work outside."""
        search, terms = self._search, self._terms
        if are_constants(old, new):
            ahead = unsigned_value(old) - unsigned_value(new)
            return self._unrolled_by(a, b, facts, new, ahead) if 0 < ahead <= MOST_STAGES else None
        if isinstance(old.head, heads.Stops) or isinstance(new.head, heads.Stops):
            return None
        if any(self._recounts[fact].trips is old for fact in facts if fact in self._recounts):
            return None
        # Without the cases of a later loop's count, one theorem serves in all of them.
        general = frozenset(x for x in facts if not self._counts_another(x, old, new))
        if general != facts and (theorem := search.refines(a, b, general)):
            return theorem
        is_entered = facts_of(terms, has_run(terms, new), terms.is_defined(old))
        for ahead in range(1, MOST_STAGES):
            is_long = terms.scalar(EQUAL, old, terms.later(new, ahead))
            if search.queries.shown(is_long, uniform(facts) | is_entered):
                break
        else:
            return None
        is_empty = terms.scalar(EQUAL, new, NONE)
        self._recounts[is_long] = _Recount(old, new, ahead)
        return split(
            search,
            a,
            is_long,
            facts,
            lambda known: search.refines(a, b, known),
            lambda known: self.by_count(a, b, known, NONE, range(ahead), old, facts | {is_empty}),
        )

    def _counts_another(self, fact: Term, *own: Term) -> bool:
        others = self._search.queries.atoms(fact) - self._search.queries.atoms(*own)
        has_count = any(isinstance(atom.head, heads.Trips) for atom in others)
        return has_count and not any(isinstance(x.head, heads.Iteration) for x in others)

    def by_count(
        self,
        a: Term,
        b: Term,
        facts: Facts,
        base: Term,
        aheads: Sequence[int],
        trips: Term,
        implied: Facts | None = None,
    ) -> Refines | None:
        """By a case for each number by which the facts let `trips` be ahead of `base`.

        Each case is proved from its count and the `implied` facts, if they are given.
        """
        search = self._search
        if not aheads:
            contradiction = search.queries.contradiction(facts)
            return contradiction and self._kernel.absurd(contradiction, a, b)
        is_so = self._terms.scalar(EQUAL, trips, self._terms.later(base, aheads[0]))
        self._recounts[is_so] = _Recount(trips, base, aheads[0])

        def exactly(known: Facts) -> Refines | None:
            theorem = search.refines(a, b, known if implied is None else implied | {is_so})
            return theorem and search.conditions.discharged(theorem, known)

        def otherwise(known: Facts) -> Refines | None:
            return self.by_count(a, b, known, base, aheads[1:], trips, implied)

        return split(search, a, is_so, facts, exactly, otherwise)

    def recounted(self, term: Term, facts: Facts) -> Refines | None:
        """From the result of a loop to the same by the count that one of the facts gives it."""
        kernel, result = self._kernel, viewed(term)
        count, carried = result.args
        for fact in in_order(fact for fact in facts if fact in self._recounts):
            if (recount := self._recounts[fact]).trips is count:
                equation: Refines = kernel.equated(kernel.given(fact))
                if equation.before is not count:
                    equation = self._search.conditions.backwards(equation)
                theorem = kernel.congruence(result, [equation, kernel.itself(carried)])
                if recount.base is NONE:
                    unrolled = self._unrolled(carried, NONE, recount.ahead)
                    theorem = kernel.chain(theorem, unrolled)
                return theorem if result is term else kernel.congruence(term, [theorem])
        return self.at_the_start(term, facts)

    def at_the_start(self, term: Term, facts: Facts) -> Refines | None:
        """From a carried value or a result to its first value, if no iteration has run."""
        kernel, terms, whole = self._kernel, self._terms, viewed(term)
        level, is_result = level_of(whole), isinstance(whole.head, heads.At)
        count, carried = whole.args if is_result else (terms.iteration(level), whole)
        is_first = terms.scalar(EQUAL, count, NONE)
        if is_first in facts:
            known: Refines | None = kernel.given(is_first)
        elif self._search.moves_trips and self._may_be_first(count, level, facts):
            known = self._search.queries.shown(is_first, facts)
        else:
            return None
        if not known or op_of(is_first) is not EQUAL:
            return None
        template = terms.make(
            head_of(heads.At, carried.head.type, level), (constant(2, COUNT), carried), carried.bits
        )
        theorem = kernel.congruence(template, [kernel.equated(known), kernel.itself(carried)])
        return theorem if whole is term else kernel.congruence(term, [theorem])

    def _may_be_first(self, count: Term, level: int, facts: Facts) -> bool:
        """Whether the facts allow a count of 0. The solver sees only those that bound the count."""
        atoms = self._search.queries.atoms
        others = [fact for fact in facts if not fact.bits and not limit_of(fact, level)]
        return not atoms(count).isdisjoint(atoms(*others))

    def _unrolled(self, carried: Term, base: Term, ahead: int) -> Refines:
        """A carried value after a constant count is its `ahead` next values after `base`."""
        level, term = level_of(carried), carried
        steps = [self._kernel.itself(self._terms.at(term, level, self._terms.later(base, ahead)))]
        for left in reversed(range(ahead)):
            steps.append(
                induction.stepped(self._kernel, term, level, self._terms.later(base, left))
            )
            term = self._terms.following(term, level)
            self._search.spend(20)
        return self._kernel.chain(*steps)

    def _unrolled_by(
        self, a: Term, b: Term, facts: Facts, base: Term, ahead: int
    ) -> Refines | None:
        if not isinstance(viewed(a).head, heads.At):
            return None
        first = self._unrolled(viewed(a).args[1], base, ahead)
        first = first if viewed(a) is a else self._kernel.congruence(a, [first])
        rest = self._search.refines(first.after, b, facts)
        return rest and self._kernel.chain(first, rest)

    def unrolled_whole(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        """For a loop of the before that has a fixed count."""
        search, result = self._search, viewed(a)
        count = result.args[0]
        if search.moves_trips and not are_constants(count):
            # A pass sees that a loop from `x` to `x + 64` has a constant count.
            fixed = search.samples.constant_of(count)
            known = fixed and search.refines(count, fixed, uniform(facts))
            if not known or count in self._kernel.after.counts:
                return None
            first = self._kernel.congruence(result, [known, self._kernel.itself(result.args[1])])
            first = first if result is a else self._kernel.congruence(a, [first])
            rest = search.refines(first.after, b, facts)
            return rest and self._kernel.chain(first, rest)
        is_short = are_constants(count) and unsigned_value(count) <= _MOST_UNROLLED
        if not (self._search.moves_trips and is_short) or count in self._kernel.after.counts:
            return None
        if isinstance(b.head, heads.At) and b.args[0] is count and search.reschedules:
            last = search.conditions.backwards(
                self._unrolled(b.args[1], NONE, unsigned_value(count))
            )
            if rest := self._unrolled_by(a, last.before, facts, NONE, unsigned_value(count)):
                return self._kernel.chain(rest, last)
        return self._unrolled_by(a, b, facts, NONE, unsigned_value(count))
