"""Proposes the inductions that relate two loops, which need not run in step.

A pair that holds a carried value is its own invariant: it holds at first, and if it holds now, it
holds next. Where a pipeliner carries a tile that the before loads later, the claim for the next
iteration is about the tile after that, and so on until it meets the after's load.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from verifier.prover.kernel import heads, induction
from verifier.prover.kernel.algebra import EQUAL, LESS, CaptureError, op_of
from verifier.prover.kernel.heads import COUNT, head_of
from verifier.prover.kernel.terms import (
    FALSE,
    NONE,
    TRUE,
    Term,
    are_constants,
    constant,
    unsigned_value,
    viewed,
)
from verifier.prover.kernel.theorems import Facts, Refines, facts_of
from verifier.prover.tactics.cases import split
from verifier.prover.tactics.early_results import by_early_result
from verifier.prover.tactics.facts import in_order, outside, uniform

if TYPE_CHECKING:
    from verifier.prover.tactics.search import Search

_Prove = Callable[[Term, Term, Facts], Refines | None]
MOST_STAGES = 10
_MOST_UNROLLED = 64


class _Recount(NamedTuple):
    """What a fact says: a loop of `trips` has `ahead` more than `base`."""

    trips: Term
    base: Term
    ahead: int


class Loops:
    """`hypotheses` are those of the inductions that are under way, the innermost last.

    If the loops `are_in_step`, the result of one is compared only with the result of another.
    """

    def __init__(self, search: Search) -> None:
        self._search, self._kernel, self._terms = search, search.kernel, search.terms
        self.hypotheses: list[Refines] = []
        self._recounts: dict[Term, _Recount] = {}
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
        limits = {fact: count for fact in own - fixed if (count := _limit_of(fact, level))}
        has_run = self._has_run(self._terms.iteration(level))
        floor = facts & {has_run}
        reached = {induction.reached(self._kernel, level, count) for count in limits.values()}
        ahead = fixed | (frozenset(limits) if is_shift else reached)
        if not self._search.moves_trips or self._kernel.exact_offsets:
            yield fixed | floor
        yield ahead | floor
        if self._search.moves_trips:
            yield fixed | frozenset(limits) | floor
        if own - fixed - floor - limits.keys():
            if self._search.moves_trips and self._search.queries.shown(has_run, facts):
                yield ahead | {has_run}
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
            if old and new and _level_of(old) == _level_of(new):
                trips = old.args[0], new.args[0]
                if theorem := self._early(a, b, facts):
                    return theorem
                if search.refines(*trips, uniform(facts)):
                    if theorem := self._in_every_iteration(a, b, facts, old, new):
                        return theorem
                    if theorem := self._run_or_not(a, b, facts, old, new):
                        return theorem
                    are_results = (old, new) == (viewed(a), viewed(b))
                    if search.reschedules and are_results and not are_constants(*trips):
                        return None
                elif search.moves_trips and (theorem := self._peeled(a, b, facts, *trips)):
                    return theorem
            if self.are_in_step:
                return None
            if old is viewed(a) and (theorem := self._unrolled_whole(a, b, facts)):
                return theorem
            # What is the same in every iteration is that at the end.
            if old is viewed(a) and (theorem := self._in_every_iteration(a, b, facts, old, None)):
                return theorem
            return self._in_every_iteration(a, b, facts, None, new) if new is viewed(b) else None
        except CaptureError:
            return None

    def _early(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        search, are_results = self._search, all(isinstance(x.head, heads.At) for x in (a, b))
        if not (search.reschedules and are_results) or are_constants(a.args[0]):
            return None
        level = _level_of(a)
        ahead = search.samples.lead(a.args[1], b.args[1], level, MOST_STAGES)
        return by_early_result(search, a, b, facts, ahead) if ahead else None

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
        level, count = _level_of(result), result.args[0]
        if (a.loops | b.loops) >> level:
            return None
        # With no result of its own, the before's term may be a later iteration, spelt out.
        x = self._in_the_loop(a, level, count) if old or search.moves_trips else a
        y = self._in_the_loop(b, level, new.args[0]) if new else b
        inside = outside(level, facts) | {induction.reached(kernel, level, count)}
        tries = [inside]
        if search.conditions.resolved(self._has_run(count), facts, True).after is TRUE:
            # Once a loop has run, how its values started no longer matters.
            tries.append(inside | {self._has_run(self._terms.iteration(level))})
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

    def _has_run(self, count: Term) -> Term:
        return self._terms.scalar(LESS, NONE, count)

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

    def _peeled(self, a: Term, b: Term, facts: Facts, old: Term, new: Term) -> Refines | None:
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
        has_run = facts_of(terms, self._has_run(new), terms.is_defined(old))
        for ahead in range(1, MOST_STAGES):
            is_long = terms.scalar(EQUAL, old, terms.later(new, ahead))
            if search.queries.shown(is_long, uniform(facts) | has_run):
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
        level, is_result = _level_of(whole), isinstance(whole.head, heads.At)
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
        others = [fact for fact in facts if not fact.bits and not _limit_of(fact, level)]
        return not atoms(count).isdisjoint(atoms(*others))

    def _unrolled(self, carried: Term, base: Term, ahead: int) -> Refines:
        """A carried value after a constant count is its `ahead` next values after `base`."""
        level, term = _level_of(carried), carried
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

    def _unrolled_whole(self, a: Term, b: Term, facts: Facts) -> Refines | None:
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
        return self._unrolled_by(a, b, facts, NONE, unsigned_value(count))


def _level_of(term: Term) -> int:
    assert isinstance(term.head, heads.At | heads.Carried)
    return term.head.level


def _is_plain(term: Term, level: int) -> bool:
    """Whether the term is carried by the loop at `level`, or is the same in all its iterations."""
    return not term.loops >> level or isinstance(viewed(term).head, heads.Carried)


def _limit_of(fact: Term, level: int) -> Term | None:
    """The count of a fact that says how many iterations are still to come, at least."""
    is_denied = fact.args[1:] == (TRUE,)
    comparison = fact.args[0] if is_denied else fact
    if op_of(comparison) is not LESS or comparison.args[0].head.type is not COUNT:
        return None
    iteration, count = comparison.args[::-1] if is_denied else comparison.args
    is_limit = iteration.loops >> level and not count.loops >> level
    return count if is_limit else None


def last_result(root: Term) -> Term | None:
    """The newest result of a loop that the term is computed from, outside any loop."""
    if isinstance(viewed(root).head, heads.At):
        return viewed(root)
    results, seen, pending = [], set(), [root]
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            if isinstance(term.head, heads.At):
                results.append(term)
            elif not isinstance(term.head, heads.Carried):
                pending += term.args
    return max(results, key=lambda result: result.args[1].number, default=None)
