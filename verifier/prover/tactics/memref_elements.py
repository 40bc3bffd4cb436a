"""The tactic for terms with coordinates: Z3 is asked about one element, if it is in bounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from verifier.core.solver import Answer, Formula, Outcome
from verifier.ir.types import MemRefType, TensorType
from verifier.prover.kernel import arrays, heads
from verifier.prover.kernel.arrays import EVENTS, Aspect, PartClaim
from verifier.prover.kernel.solving import Theory
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import FALSE, TRUE, Term
from verifier.prover.kernel.theorems import NO_FACTS, Facts, Refines, facts_of
from verifier.prover.symbolic.boxes import places_in
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.tiles import Memref
from verifier.prover.tactics.cases import by_cases
from verifier.prover.tactics.congruence import reachable
from verifier.prover.tactics.facts import in_order, uniform
from verifier.prover.tactics.memref_lemmas import Lemmas
from verifier.prover.tactics.search import Search

_FUEL_PER_QUERY = 20
_MOST_DOUBTS = 4
_DOUBTS = {
    (heads.Scatter, Aspect.ADDRESS): "may write elsewhere",
    (heads.Scatter, Aspect.VALUE): "may write other values",
    (heads.Event, Aspect.GUARD): "may run on other inputs",
    (heads.Event, Aspect.VALUE): "may see other values",
}


class Doubt(NamedTuple):
    """A query that failed. A model of its `formulas`, which speak of `terms`, may be a witness.

    `subject` is the event or hazard that it is about, if any; `reason` says what its op may do.
    """

    terms: Sequence[Term]
    formulas: list[Formula]
    outcome: Outcome
    subject: Term | None = None
    reason: str = ""


def is_whole(term: Term) -> bool:
    """Whether its arguments need agree only under conditions that this tactic works out."""
    head = term.head
    if head.is_pointwise:
        return head.type is not None
    return isinstance(head, (*EVENTS, heads.Array, heads.Window, heads.Contraction))


class Elements:
    """The search for a proof about one element.

    `doubts` are the claims that failed; `detours` those that a proof then found a way around.

    `reads` has the view that each `Risk.FAULT` of either side reads.
    """

    def __init__(self, search: Search, space: Space, reads: Mapping[Term, Memref]) -> None:
        self._reads = reads
        self.doubts: list[Doubt] = []
        self.detours: list[Doubt] = []
        self._search, self._kernel, self._space = search, search.kernel, space

    def refines(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        first = len(self.doubts)
        if theorem := self._compare(a, b, facts):
            self.detours += self.doubts[first:]
            del self.doubts[first:]
        return theorem

    def _compare(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        old, new = a.head.type, b.head.type
        if old is None or new is None:
            return self._memory(a, b, uniform(facts)) if old is new else None
        if isinstance(old, TensorType | MemRefType):
            theorems = self._parts(a, b, uniform(facts))
            return None if theorems is None else arrays.by_parts(self._space, a, b, theorems)
        return self._shown(PartClaim(TRUE, a, b), facts) if old is new else None

    def _memory(self, a: Term, b: Term, facts: Facts) -> Refines | None:
        search, space = self._search, self._space
        if a.head is b.head and isinstance(a.head, EVENTS):
            # From the oldest event on, so that a long chain needs no deep recursion.
            all(search.refines(x, y, facts) for x, y in _earlier(a, b))
            earlier = search.alike(a.args[0], b.args[0], facts)
            if not earlier and len(self.doubts) >= _MOST_DOUBTS:
                return None
            theorems = self._parts(a, b, facts)
            if not earlier or theorems is None:
                return None
            return arrays.by_parts(space, a, b, [*theorems, earlier])
        if heads.Select in (type(a.head), type(b.head)):
            return by_cases(search, a, b, facts)
        # An unknown op is the likelier to be the one that a side lacks.
        events = (x for kind in reversed(EVENTS) for x in (b, a) if isinstance(x.head, kind))
        if not (event := next(events, None)):
            return None
        reason = f"has no counterpart in the {'before' if event is b else 'after'}"
        claim = arrays.never_happens(space, event)
        if not (never := self._shown(claim, facts, event, reason)):
            return None
        idle = arrays.idle(space, event, never)
        if event is a:
            rest = search.refines(idle.after, b, facts)
            return rest and self._kernel.chain(idle, rest)
        rest = search.refines(a, idle.after, facts)
        return rest and self._kernel.chain(rest, search.conditions.backwards(idle))

    def _parts(self, a: Term, b: Term, facts: Facts) -> list[Refines] | None:
        theorems = []
        for claim in arrays.claims_on(self._space, a, b):
            reason = _DOUBTS.get((type(b.head), claim.aspect), "")
            if not (theorem := self._shown(claim, facts, b if reason else None, reason)):
                return None
            theorems.append(theorem)
        return theorems

    def _shown(
        self, claim: PartClaim, facts: Facts, subject: Term | None = None, reason: str = ""
    ) -> Refines | None:
        kernel, (premise, a, b, _) = self._kernel, claim
        known = facts | facts_of(self._space, premise)
        if same := kernel.same(a, b):
            return same
        if FALSE in known:
            return kernel.absurd(kernel.given(FALSE), a, b)
        if a is FALSE and self._space.negation(b) is premise:
            return self._search.conditions.negated(kernel.given(premise))
        if claim.aspect is Aspect.VALUE and (theorem := self._search.alike(a, b, uniform(facts))):
            return theorem
        return self._noted(self._asked(a, b, known, uniform(facts)), subject, reason)

    def _noted(self, found: Refines | Doubt, subject: Term | None, reason: str) -> Refines | None:
        if isinstance(found, Refines):
            return found
        self.doubts.append(found._replace(subject=subject, reason=reason))
        return None

    def harmless(self, new: Hazard) -> Refines | None:
        """That a hazard of the after is true, as one of the before is or by the solver."""
        search, kernel = self._search, self._kernel
        olds = [old for old in search.hazards if old.risk is new.risk]
        for old in olds:
            if kernel.same(old.condition, new.condition) and (
                same := search.alike(old.term, new.term)
            ):
                return kernel.chain(kernel.axiom(old.term), same)
        reads = [kernel.axiom(old.term) for old in olds if old.risk is Risk.FAULT]
        facts, first = uniform(facts_of(self._space, new.guard)), len(self.doubts)
        found = self._asked(TRUE, new.term, NO_FACTS, facts, reads)
        if isinstance(found, Doubt) and (moved := list(self._overlaps(reads, new.term))):
            again = self._asked(TRUE, new.term, NO_FACTS, facts, reads + moved)
            is_lost = isinstance(again, Doubt) and again.outcome.answer is Answer.GAVE_UP
            found = found if is_lost else again
        del self.doubts[first:]
        reason = new.risk.value.removeprefix("it ").removeprefix("one of its loops ")
        return self._noted(found, new.term, reason)

    def _overlaps(self, reads: Sequence[Refines], hazard: Term) -> Iterator[Refines]:
        """Each read of the before, at the element that may lie where the after reads."""
        for read in reads:
            old, new = self._reads[read.after], self._reads[hazard]
            if old.buffer is new.buffer and (old.origin, old.axes) != (new.origin, new.axes):
                for place in places_in(self._space, old, new):
                    axes = self._space.axes(len(place))
                    yield arrays.placed(self._space, read, dict(zip(axes, place, strict=True)))

    def any_input(self, *facts: Term) -> Refines | Doubt:
        """A doubt whose models are the inputs on which the before is defined, if there are any."""
        return self._asked(TRUE, FALSE, frozenset(facts), NO_FACTS)

    def _asked(
        self, a: Term, b: Term, facts: Facts, context: Facts, more: Iterable[Refines] = ()
    ) -> Refines | Doubt:
        """`context` has the facts under which to compare the values that the two are made of."""
        search, solving, known = self._search, self._search.solving, in_order(facts)
        search.spend(_FUEL_PER_QUERY)
        lemmas = Lemmas(search, self._space, self._partners, context)
        axioms = [hazard.term for hazard in search.hazards if hazard.risk is not Risk.FAULT]
        lemmas.add([*map(self._kernel.axiom, axioms), *more])
        lemmas.note(a, b, *known)
        lemmas.relate([a, *known, *axioms], [b])
        found = solving.solved(a, b, facts, tuple(lemmas.theorems), Theory.ELEMENTS)
        if isinstance(found, Outcome) and found.answer is Answer.FAILS:
            count = len(lemmas.theorems)
            lemmas.add(lemmas.spread_poison())
            lemmas.add(lemmas.frames())
            lemmas.add(lemmas.carried(b, self._space.all_of(x for x in known if x not in context)))
            if len(lemmas.theorems) > count:
                found = solving.solved(a, b, facts, lemmas.theorems, Theory.ELEMENTS)
        if isinstance(found, Refines):
            return found
        formulas, _ = solving.query(a, b, facts, lemmas.theorems, Theory.ELEMENTS)
        return Doubt(lemmas.terms, formulas, found)

    @cached_property
    def _partners(self) -> dict[Term, list[Term]]:
        """For each value that only the after has, those of the before that it may stand for.

        If both sides have as many of one kind, they are taken in turn.
        """
        old, new = reachable(self._kernel.before), reachable(self._kernel.after)
        by_head: dict[heads.Head, list[list[Term]]] = defaultdict(lambda: [[], [], []])
        for term in in_order(x for x in old | new if not x.head.is_pointwise):
            by_head[term.head][(term in new) + (term in new and term in old)].append(term)
        return {
            term: [olds[n]] if len(olds) == len(news) else olds + common
            for olds, news, common in by_head.values()
            for n, term in enumerate(news)
        }


def _earlier(a: Term, b: Term) -> Iterator[tuple[Term, Term]]:
    """The states of memory before two events, as far back as they go in step; the oldest first."""
    pairs = []
    while a is not b and a.head is b.head and isinstance(a.head, EVENTS):
        a, b = a.args[0], b.args[0]
        pairs.append((a, b))
    return reversed(pairs)
