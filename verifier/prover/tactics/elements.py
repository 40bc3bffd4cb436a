"""The tactic for tensors with coordinates: Z3 is asked about one element, wherever it is in bounds.

A value of the after that is proved to refine one of the before, such as a carried tensor or a state
of memory, is first replaced by that value. This can only make the after less defined, so what is
proved of the result holds of the after. Importing this imports Z3.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import z3

from verifier.core.solver import Answer, Formula, Outcome, Solver
from verifier.ir.types import MemRefType, TensorType, contents_of, shape_of
from verifier.prover.equality import Equality
from verifier.prover.facts import NO_FACTS, Facts, given, outside, uniform
from verifier.prover.kernel import heads
from verifier.prover.kernel.boxes import place_in_buffer
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.space import (
    PROJECTIONS,
    Space,
    scalar_arguments,
    source_of,
    subterms,
)
from verifier.prover.kernel.terms import FALSE, TRUE, Term, poison
from verifier.prover.tactics.cases import by_cases
from verifier.prover.tactics.lemmas import ElementTranslator, Lemmas

EVENTS = (heads.Scatter, heads.Event)
_LOOPED = (heads.Carried, heads.Exit)
_FUEL_PER_QUERY = 20
_MOST_DOUBTS = 4
# An induction on one element may need another element, and that one a third, without end.
_MOST_OPEN_INDUCTIONS = 2


class Claim(NamedTuple):
    """Where `premise` holds, `after` has the bits of `before`, unless that is poison.

    `doubt` says what the op of `event` may do if not.
    """

    premise: Term
    before: Term
    after: Term
    event: Term | None = None
    doubt: str = "may give other values"


class Doubt(NamedTuple):
    """A claim that is not proved. A model of `facts` may lead to a witness."""

    claim: Claim
    lemmas: Lemmas
    facts: list[Formula]
    outcome: Outcome


def is_whole(term: Term) -> bool:
    """Whether its arguments need be equal only under conditions that this tactic works out."""
    is_memory = isinstance(term.head, heads.Select) and term.head.type is None
    return not (is_memory or isinstance(term.head, heads.Opaque))


class Elements:
    """`assumed` holds wherever the before is defined.

    `doubts` are the claims that failed; `detours` those that a proof then found a way around.
    """

    def __init__(self, equality: Equality, solver: Solver, assumed: Sequence[Term]) -> None:
        self.doubts: list[Doubt] = []
        self.detours: list[Doubt] = []
        self.space = Space(equality.terms)
        self.bits = ElementTranslator(equality.terms).bits
        self._equality, self._solver, self._assumed = equality, solver, assumed
        self._partners = _partners(equality.code.old_terms, equality.code.new_terms)
        self._open: Counter[Term] = Counter()

    def tactic(self, a: Term, b: Term, facts: Facts) -> bool:
        first = len(self.doubts)
        holds = self._compare(a, b, facts)
        if holds:
            self.detours += self.doubts[first:]
            del self.doubts[first:]
        return holds

    def _compare(self, a: Term, b: Term, facts: Facts) -> bool:
        old, new = a.head.type, b.head.type
        if old is None or new is None:
            return old is new and self._same_memory(a, b, uniform(facts))
        if a.head is b.head and isinstance(a.head, heads.Counter):
            bounds = zip(a.args, b.args, strict=True)
            return self._all_hold(
                (Claim(TRUE, *x, b, "may have other bounds") for x in bounds), facts
            )
        if isinstance(old, TensorType):
            facts = uniform(facts)  # those on the axes speak of an element of another tensor
        kinds = {(type(t), len(shape_of(t)), contents_of(t)) for t in (old, new)}
        return len(kinds) == 1 and self._all_hold(self._on_values(TRUE, a, b), facts)

    def _on_values(self, guard: Term, a: Term, b: Term) -> Iterator[Claim]:
        space = self.space
        if isinstance(a.head.type, MemRefType):
            pairs = zip(space.memref(a).numbers, space.memref(b).numbers, strict=True)
            yield from (Claim(guard, *pair) for pair in pairs)
        elif isinstance(a.head.type, TensorType):
            old, new = space.tile(a), space.tile(b)
            yield from (Claim(guard, *pair) for pair in zip(old.shape, new.shape, strict=True))
            yield Claim(space.within(guard, space.inside(old.shape)), old.element, new.element)
        else:
            yield Claim(guard, a, b)

    def _same_memory(self, a: Term, b: Term, facts: Facts) -> bool:
        equal = self._equality.equal
        if a.head is b.head and isinstance(a.head, EVENTS):
            # From the oldest event on, so that a long chain needs no deep recursion.
            starts_alike = all(equal(x, y, facts) for x, y in _earlier(a, b))
            if not starts_alike and len(self.doubts) >= _MOST_DOUBTS:
                return False
            is_store = isinstance(a.head, heads.Scatter)
            claims = self._on_stores(a, b, facts) if is_store else self._on_events(a, b)
            return self._all_hold(claims, facts) and starts_alike
        if heads.Select in (type(a.head), type(b.head)):
            return by_cases(self._equality, a, b, facts)
        # An unknown op is the likelier to be the one that a side lacks.
        for kind in reversed(EVENTS):
            for event, rest in ((b, (a, *b.args[:1])), (a, (*a.args[:1], b))):
                if isinstance(event.head, kind):
                    doubt = f"has no counterpart in the {'before' if event is b else 'after'}"
                    never = self.space.terms.negation(self._happens(event))
                    claim = Claim(TRUE, TRUE, never, event, doubt)
                    return self._holds(claim, facts) and equal(rest[0], rest[1], facts)
        return False

    def _happens(self, event: Term) -> Term:
        """Whether the op runs, and for a store whether it writes the element."""
        if not isinstance(event.head, heads.Scatter):
            return event.args[1]
        inside = self.space.inside(self.space.memref(event.args[2]).shape)
        return self.space.within(event.args[1], inside)

    def _on_events(self, a: Term, b: Term) -> Iterator[Claim]:
        (_, guard, *olds), (_, new_guard, *news) = a.args, b.args
        yield Claim(TRUE, guard, new_guard, b, "may run on other inputs")
        for old, new in zip(olds, news, strict=True):
            # The op's key holds only the types that are printed.
            is_alike = old.head.type is new.head.type
            for claim in (
                self._on_values(guard, old, new) if is_alike else [Claim(guard, TRUE, FALSE)]
            ):
                yield claim._replace(event=b, doubt="may see other values")

    def _on_stores(self, a: Term, b: Term, facts: Facts) -> Iterator[Claim]:
        """The after may leave out an element that is poison in the before, but may not add one."""
        space, elsewhere = self.space, "may write elsewhere"
        did, does = self._happens(a), self._shared(self._happens(b), facts)

        def if_written(then: Term, otherwise: Term) -> Term:
            return then if does is did else space.select(does, then, otherwise)

        if does is not did:
            yield Claim(TRUE, TRUE, if_written(did, TRUE), b, elsewhere)
        targets = (space.memref(store.args[2]) for store in (a, b))
        places = [[view.identity, *place_in_buffer(space, view)] for view in targets]
        for old, new in zip(*places, strict=True):
            if old is not new:
                yield Claim(did, old, if_written(new, old), b, elsewhere)
        was, now = a.args[3].args[0], b.args[3].args[0]
        yield Claim(did, was, if_written(now, poison(now.head.type)), b, "may write other values")

    def _all_hold(self, claims: Iterator[Claim], facts: Facts) -> bool:
        return all(self._holds(claim, facts) for claim in claims)

    def _shared(self, term: Term, facts: Facts) -> Term:
        """The after's term, with the before's values in place of those that refine them."""
        found = {}
        for source in dict.fromkeys(filter(None, map(source_of, subterms(term)))):
            is_same = (
                self._equality.equal
                if isinstance(source.head, (*EVENTS, heads.Counter))
                else self._equality.alike
            )
            for known in dict.fromkeys((NO_FACTS, uniform(facts))):
                partners = (old for old in self._partners[source] if is_same(old, source, known))
                if partner := next(partners, None):
                    found[source] = partner
                    break
        return self.space.substituted(term, found)

    def lemmas(self, facts: Facts = NO_FACTS) -> Lemmas:
        """The start of a query: the before is defined."""
        shared = partial(self._shared, facts=facts)
        lemmas = Lemmas(self.space, self.bits, self._partners.__getitem__, shared)
        lemmas.facts += map(lemmas.holds, self._assumed)
        return lemmas

    def check(self, *facts: Formula) -> Outcome:
        return self._solver.refute("concat", *facts)

    def _holds(self, claim: Claim, facts: Facts) -> bool:
        if claim.before is claim.after or claim.premise is FALSE:
            return True
        after = self._shared(claim.after, facts)
        if claim.before is after or (claim.before is TRUE and after in self._assumed):
            return True
        self._equality.spend(_FUEL_PER_QUERY)
        doubt = self._tried(claim._replace(after=after), facts)
        if doubt.outcome.answer is not Answer.HOLDS:
            self.doubts.append(doubt._replace(claim=claim))
        return doubt.outcome.answer is Answer.HOLDS

    def any_input(self) -> Doubt:
        """A doubt whose models are all the inputs on which the before is defined."""
        return self._tried(Claim(TRUE, TRUE, FALSE), NO_FACTS)

    def _tried(self, claim: Claim, facts: Facts) -> Doubt:
        negation, lemmas = self.space.terms.negation, self.lemmas(facts)
        known = sorted(facts, key=lambda fact: (fact[0].number, fact[1]))
        premises = [*(fact if holds else negation(fact) for fact, holds in known), claim.premise]
        lemmas.relate([*premises, claim.before, *self._assumed], [claim.after])
        formulas = [*lemmas.facts, *map(lemmas.holds, premises)]
        formulas += [lemmas.diverges(claim.before, claim.after), *lemmas.commutations()]
        outcome = self.check(*formulas)
        if outcome.answer is Answer.FAILS:
            more = [*lemmas.spread_poison(), *lemmas.frames(), *self._carried(claim, lemmas, facts)]
            formulas += more
            outcome = self.check(*formulas) if more else outcome
        return Doubt(claim, lemmas, formulas, outcome)

    def _carried(self, claim: Claim, lemmas: Lemmas, facts: Facts) -> Iterator[Formula]:
        """Lemmas on carried tensors that are not equal whole, but are in the elements used."""
        needed: dict[Term, Term] = {}
        self._note_needs(claim.after, claim.premise, needed)
        for of, is_within, elements in lemmas.inputs:
            for element in elements:
                self._note_needs(element, self.space.within(needed[of], is_within), needed)
        for new, condition in needed.items():
            if not (isinstance(new.head, PROJECTIONS) and isinstance(new.args[0].head, _LOOPED)):
                continue
            source, *place = new.args
            for partner in self._partners[source] if source.head.type else ():
                old = self.space.projected(new.head, partner, *place)
                if self._is_carried_alike(old, new, facts | given(self.space.terms, condition)):
                    yield z3.Implies(lemmas.holds(condition), z3.Not(lemmas.diverges(old, new)))
                    break

    def _note_needs(self, root: Term, condition: Term, needed: dict[Term, Term]) -> None:
        """Add the condition under which `root` depends on each of its subterms."""
        space, terms, here = self.space, self.space.terms, {root: condition}

        def add(to: dict[Term, Term], term: Term, when: Term) -> None:
            to[term] = (
                space.select(to[term], TRUE, when) if to.get(term, when) is not when else when
            )

        for term in reversed(list(subterms(root))):
            whens = [here[term]] * len(scalar_arguments(term))
            if isinstance(term.head, heads.Select):
                arms = term.args[0], terms.negation(term.args[0])
                whens[1:] = [space.within(here[term], arm) for arm in arms]
            for arg, when in zip(scalar_arguments(term), whens, strict=True):
                add(here, arg, when)
            add(needed, term, here[term])

    def _is_carried_alike(self, old: Term, new: Term, facts: Facts) -> bool:
        """For one element of two tensors that loops carry, or leave at their end."""
        (was, *place), now = old.args, new.args[0]
        assert isinstance(was.head, _LOOPED)
        level = was.head.level
        if self._open[now] >= _MOST_OPEN_INDUCTIONS:
            return False
        self._open[now] += 1
        if isinstance(was.head, heads.Carried):
            holds = self._equality.by_induction(old, new, level, facts)
        elif holds := self._equality.equal(was.args[0], now.args[0], uniform(facts)):
            # A later loop at this level may choose the element, and its iteration is another's.
            fixed = partial(self._fixed, level)
            facts = frozenset((fixed(fact), is_true) for fact, is_true in facts)
            old, new = (
                self.space.projected(old.head, each.args[1], *map(fixed, place))
                for each in (was, now)
            )
            holds = self._equality.equal(old, new, outside(level, facts))
        self._open[now] -= 1
        return holds

    def _fixed(self, level: int, term: Term) -> Term:
        """The term with an unknown in place of each value that the loop at `level` changes."""
        varying = (each for each in subterms(term) if (s := source_of(each)) and s.loops >> level)
        unknown = self.space.terms.input
        return self.space.substituted(
            term, {each: unknown(("fixed", each.number), each.head.type) for each in varying}
        )


def _earlier(a: Term, b: Term) -> list[tuple[Term, Term]]:
    """The states of memory before two events, as far back as they go in step; the oldest first."""
    pairs = []
    while a is not b and a.head is b.head and isinstance(a.head, EVENTS):
        a, b = a.args[0], b.args[0]
        pairs.append((a, b))
    return pairs[::-1]


def _partners(old: set[Term], new: set[Term]) -> defaultdict[Term, list[Term]]:
    """For each value that only the after has, those of the before that it may stand for.

    If both sides have as many of one kind, they are taken in turn.
    """
    by_head: dict[Head, tuple[list[Term], list[Term], list[Term]]] = defaultdict(
        lambda: ([], [], [])
    )
    for term in sorted(old | new, key=attrgetter("number")):
        by_head[term.head][(term in new) + (term in new and term in old)].append(term)
    found: defaultdict[Term, list[Term]] = defaultdict(list)
    for olds, news, common in by_head.values():
        is_in_turn = len(olds) == len(news)
        others = olds + common
        found |= {term: [olds[n]] if is_in_turn else others for n, term in enumerate(news)}
    return found
