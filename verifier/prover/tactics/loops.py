"""Proposes the inductions that relate two loops, which need not run in step.

A pair that holds a carried value is its own invariant: it holds at first, and if it holds now, it
holds next. Where a pipeliner carries a tile that the before loads later, the claim for the next
iteration is about the tile after that, and so on until it meets the after's load.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, CaptureError
from verifier.prover.kernel.terms import (
    FALSE,
    NONE,
    TRUE,
    Term,
    are_constants,
    viewed,
)
from verifier.prover.kernel.theorems import Facts, Refines
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.early_results import by_early_result
from verifier.prover.tactics.facts import outside, uniform
from verifier.prover.tactics.loop_terms import MOST_STAGES, has_run, last_result, level_of, limit_of

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_Prove = Callable[[Term, Term, Facts], Refines | None]


class Loops:
    """The search for inductions.

    `hypotheses` are those of the inductions that are under way, the innermost last.

    If the loops `are_in_step`, the result of one is compared only with the result of another.
    """

    def __init__(self, search: Search) -> None:
        self._search, self._kernel, self._terms = search, search.kernel, search.terms
        self.hypotheses: list[Refines] = []
        self._shifts, self.are_in_step = 0, False

    def by_induction(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        search, level = self._search, (a.loops | b.loops).bit_length() - 1
        is_shift = not all(_is_plain(term, level) for term in (a, b))
        if self._shifts + is_shift > (MOST_STAGES if search.moves_trips else 2):
            return None
        if any((each.before, each.after) == (a, b) for each in self.hypotheses):
            return None
        if search.samples.tell_apart(a, b, facts, search.hints):
            return None
        self._shifts += is_shift
        try:
            for kept in dict.fromkeys(self._guards(level, facts, is_shift)):
                theorem = self.induction(
                    a, b, kept, level, self._unless_absurd, self._unless_absurd
                )
                if theorem := theorem and search.conditions.discharged(theorem, facts):
                    return theorem
        except CaptureError:
            pass
        finally:
            self._shifts -= is_shift
        return None

    def _guards(self, level: int, facts: Facts, is_shift: bool) -> Iterator[Facts]:
        """The facts under which to try an induction. Its step can use only those that stay true."""
        fixed, own = outside(level, facts), outside(level + 1, facts)
        limits = {fact: count for fact in own - fixed if (count := limit_of(fact, level))}
        is_later = has_run(self._terms, self._terms.iteration(level))
        floor = facts & {is_later}
        reached = {induction.reached(self._kernel, level, count) for count in limits.values()}
        ahead = fixed | (frozenset(limits) if is_shift else reached)
        if not self._search.moves_trips or self._kernel.exact_offsets:
            yield fixed | floor
        yield ahead | floor
        if self._search.moves_trips:
            yield fixed | frozenset(limits) | floor
        if own - fixed - floor - limits.keys():
            if self._search.moves_trips and self._search.queries.shown(is_later, facts):
                yield ahead | {is_later}
            yield own

    def induction(
        self, a: Term, b: Term, facts: Facts, level: int, first: _Prove, following: _Prove
    ) -> Refines | None:
        """`first` proves the claim for the first iteration, and `following` for the next one."""
        search, kernel = self._search, self._kernel
        claim = induction.assumed(a, b, facts, level)
        (hypothesis,) = claim.hypotheses
        if not (base := first(*induction.claim_at(kernel, claim, level, NONE))):
            return None
        later = self._terms.later(self._terms.iteration(level))
        self.hypotheses.append(search.remember(claim))
        try:
            with search.trying_again():
                step = following(*induction.claim_at(kernel, claim, level, later))
            return step and search.remember(induction.induction(kernel, hypothesis, base, step))
        finally:
            self.hypotheses.pop()
            if hypothesis.proof is None:
                search.abandoned.add(hypothesis)

    def _unless_absurd(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        if FALSE in facts:
            return self._kernel.absurd(self._kernel.given(FALSE), a, b)
        self._search.spend(10)
        if theorem := self._search.refines(a, b, facts):
            return theorem
        contradiction = (
            self._search.queries.contradiction(facts) if self._search.moves_trips else None
        )
        return contradiction and self._kernel.absurd(contradiction, a, b)

    def stop_together(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        assert isinstance(a.head, heads.Stops)
        level = a.head.level
        facts = uniform(outside(level, facts)) | {induction.reached(self._kernel, level, a)}
        conditions = self.afresh(a.args[0], b.args[0], facts, level)
        return conditions and induction.same_stop(self._kernel, a, b, conditions)

    def afresh(self, a: Term, b: Term, facts: Facts, level: int) -> Refines | None:
        with self.without_hypotheses(level):
            return self._search.refines(a, b, facts)

    @contextmanager
    def without_hypotheses(self, level: int) -> Iterator[None]:
        """A theorem for all iterations at `level` may have no hypothesis on the current one."""
        claims = self.hypotheses
        inner = {each for claim in claims for each in claim.hypotheses if each.level >= level}
        self.hypotheses = [claim for claim in claims if inner.isdisjoint(claim.hypotheses)]
        try:
            with self._search.hiding(inner) if inner else nullcontext():
                yield
        finally:
            self.hypotheses = claims

    def at_the_end(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        """For two terms of which one at least holds the result of a loop."""
        search = self._search
        old, new = (last_result(term) for term in (a, b))
        if old is a and new is b and a.args[1] is b.args[1]:
            counts = search.refines(a.args[0], b.args[0], uniform(facts))
            if counts:
                return self._kernel.congruence(a, [counts, self._kernel.itself(a.args[1])])
        if search.samples.tell_apart(a, b, facts, search.hints):
            return None
        try:
            if old and new and level_of(old) == level_of(new):
                trips = old.args[0], new.args[0]
                if theorem := by_early_result(search, a, b, facts):
                    return theorem
                if search.refines(*trips, uniform(facts)):
                    if theorem := self._in_every_iteration(a, b, facts, old, new):
                        return theorem
                    if theorem := self._run_or_not(a, b, facts, old, new):
                        return theorem
                    are_results = (old, new) == (viewed(a), viewed(b))
                    if search.reschedules and are_results and not are_constants(*trips):
                        return None
                elif search.moves_trips and (theorem := search.counts.peeled(a, b, facts, *trips)):
                    return theorem
            if self.are_in_step:
                return None
            if old is viewed(a) and (theorem := search.counts.unrolled_whole(a, b, facts)):
                return theorem
            # What is the same in every iteration is that at the end.
            if old is viewed(a) and (theorem := self._in_every_iteration(a, b, facts, old, None)):
                return theorem
            return self._in_every_iteration(a, b, facts, None, new) if new is viewed(b) else None
        except CaptureError:
            return None

    def _run_or_not(self, a: Term, b: Term, facts: Facts, old: Term, new: Term) -> Refines | None:
        """For loops that start from other values, which the first iteration overwrites."""
        search, count = self._search, old.args[0]
        is_empty = self._terms.scalar(EQUAL, count, NONE)
        if (old, new) != (viewed(a), viewed(b)) or new.args[0] is not count or are_constants(count):
            return None
        is_split = not facts.isdisjoint((is_empty, self._terms.negation(is_empty)))
        if is_split or search.refines(old.args[1].args[0], new.args[1].args[0], facts):
            return None

        def case(known: Facts) -> Refines | None:
            return search.refines(a, b, known)

        return split(search, a, self._terms.negation(is_empty), facts, case, case)

    def _in_every_iteration(
        self, a: Term, b: Term, facts: Facts, old: Term | None, new: Term | None
    ) -> Refines | None:
        """From the same pair, with the iteration in place of the count of the results given."""
        search, kernel, result = self._search, self._kernel, old or new
        assert result is not None
        level, count = level_of(result), result.args[0]
        if (a.loops | b.loops) >> level:
            return None
        # With no result of its own, the before's term may be a later iteration, spelt out.
        x = self._in_the_loop(a, level, count) if old or search.moves_trips else a
        y = self._in_the_loop(b, level, new.args[0]) if new else b
        inside = outside(level, facts) | {induction.reached(kernel, level, count)}
        tries = [inside]
        if search.conditions.resolved(has_run(self._terms, count), facts, True).after is TRUE:
            # Once a loop has run, how its values started no longer matters.
            tries.append(inside | {has_run(self._terms, self._terms.iteration(level))})
        theorem = next(filter(None, (self.afresh(x, y, each, level) for each in tries)), None)
        if not theorem:
            return None
        middle = induction.instantiated(kernel, theorem, level, count)
        # The instance is simplified anew, and has the before's count on both sides.
        if middle.before is b or middle.after is a:
            return None
        first = search.alike(a, middle.before, facts)
        last = first and search.alike(middle.after, b, facts)
        return (
            first
            and last
            and search.conditions.discharged(kernel.chain(first, middle, last), facts)
        )

    def _in_the_loop(self, root: Term, level: int, count: Term) -> Term:
        """A term that is `root` after `count` iterations."""
        terms = self._terms
        # A constant count is folded into the term, and only the table knows what it came from.
        sources = terms.substituted.get((level, count), {}) if are_constants(count) else {}
        done = {instance: source for source, instance in sources.items() if instance.args}
        if not are_constants(count):
            done[count] = terms.iteration(level)

        def of(term: Term) -> Term:
            if term not in done:
                head, done[term] = term.head, term
                if isinstance(head, heads.At) and head.level == level and term.args[0] is count:
                    done[term] = term.args[1]
                elif not isinstance(head, heads.Carried | heads.At | heads.Stops | heads.Trips):
                    args = tuple([of(arg) for arg in term.args])
                    done[term] = term if args == term.args else terms.rebuilt(term, args)
            return done[term]

        return of(root)


def _is_plain(term: Term, level: int) -> bool:
    """Whether the term is carried by the loop at `level`, or is the same in all its iterations."""
    return not term.loops >> level or isinstance(viewed(term).head, heads.Carried)
