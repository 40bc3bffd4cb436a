"""The rules that compare tensors, memrefs and states of memory by their scalars."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from verifier.ir.types import MemRefType, TensorType, contents_of, shape_of
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import is_count
from verifier.prover.kernel.space import Space, source_of, subterms
from verifier.prover.kernel.terms import FALSE, TRUE, Term, poison
from verifier.prover.kernel.theorems import (
    NO_FACTS,
    Equals,
    Facts,
    Refines,
    RejectedError,
    Step,
    facts_of,
    require,
)

EVENTS = (heads.Scatter, heads.Event)


class Aspect(Enum):
    """What a claim is about."""

    GUARD = auto()
    ADDRESS = auto()
    VALUE = auto()


class PartClaim(NamedTuple):
    """The scalar `after` refines `before` at all coordinates at which `premise` is true."""

    premise: Term
    before: Term
    after: Term
    aspect: Aspect = Aspect.VALUE


def claims_on(space: Space, a: Term, b: Term) -> Iterator[PartClaim]:
    """What it takes for `b` to refine `a`. Of two events, the earlier states must too."""
    if a.head is b.head and isinstance(a.head, heads.Scatter):
        # The after may leave out an element that is poison in the before, but may not add one.
        did, does = happens(space, a), happens(space, b)
        yield PartClaim(space.negation(did), FALSE, does, Aspect.ADDRESS)

        def if_written(then: Term, otherwise: Term) -> Term:
            return then if does is did else space.select(does, then, otherwise)

        olds, news = ([x.args[2], *map(space.element, x.args[3:])] for x in (a, b))
        for old, new in zip(olds[:2], news[:2], strict=True):
            if old is not new:
                yield PartClaim(did, old, if_written(new, old), Aspect.ADDRESS)
        yield PartClaim(did, olds[2], if_written(news[2], poison(news[2].head.type)))
    elif a.head is b.head and isinstance(a.head, heads.Event):
        yield PartClaim(TRUE, a.args[1], b.args[1], Aspect.GUARD)
        for old, new in zip(a.args[2:], b.args[2:], strict=True):
            # The op's key holds only the types that are printed.
            is_alike = old.head.type is new.head.type
            yield from _on_values(space, a.args[1], *((old, new) if is_alike else (TRUE, FALSE)))
    else:
        yield from _on_values(space, TRUE, a, b)


def _on_values(space: Space, guard: Term, a: Term, b: Term) -> Iterator[PartClaim]:
    old, new = a.head.type, b.head.type
    if old is None or new is None:
        raise RejectedError
    if len({(type(t), len(shape_of(t)), contents_of(t)) for t in (old, new)}) > 1:
        yield PartClaim(guard, TRUE, FALSE)
    elif isinstance(old, TensorType | MemRefType):
        yield from (PartClaim(guard, *x) for x in zip(space.sizes(a), space.sizes(b), strict=True))
        if isinstance(old, TensorType):
            inside = space.within(guard, space.inside(space.sizes(a)))
            yield PartClaim(inside, space.element(a), space.element(b))
        else:
            pairs = zip(space.layout(a), space.layout(b), strict=True)
            yield from (PartClaim(guard, *pair) for pair in pairs)
    else:
        yield PartClaim(guard, a, b)


def happens(space: Space, event: Term) -> Term:
    """Whether the op runs, and for a store whether it writes the element."""
    if not isinstance(event.head, heads.Scatter):
        return event.args[1]
    return space.within(event.args[1], space.inside(space.sizes(event.args[3])))


def never_happens(space: Space, event: Term) -> PartClaim:
    return PartClaim(TRUE, FALSE, happens(space, event))


def all_claims_on(space: Space, a: Term, b: Term) -> list[PartClaim]:
    """Those of `claims_on`, and then for two events the one on their earlier states."""
    earlier = [PartClaim(TRUE, a.args[0], b.args[0])] if isinstance(a.head, EVENTS) else []
    return [*claims_on(space, a, b), *earlier]


def by_parts(space: Space, a: Term, b: Term, theorems: Sequence[Refines]) -> Refines:
    """From a theorem for each of `all_claims_on`."""
    claims = all_claims_on(space, a, b)
    require(len(claims) == len(theorems) and not (a.bits or b.bits))
    facts = NO_FACTS.union(*[_rest(space, *pair) for pair in zip(claims, theorems, strict=True)])
    return Refines(Step.BY_PARTS, a, b, theorems, facts)


def idle(space: Space, event: Term, never: Refines) -> Equals:
    """An op that does not happen leaves memory as it is."""
    require(isinstance(event.head, EVENTS))
    facts = _rest(space, never_happens(space, event), never)
    return Equals(Step.IDLE, event, event.args[0], (never,), facts)


def _rest(space: Space, claim: PartClaim, theorem: Refines) -> Facts:
    """The facts that the theorem needs besides the claim's premise."""
    facts = theorem.facts - facts_of(space, claim.premise)
    require(theorem.before is claim.before and theorem.after is claim.after)
    require(not any(fact.bits for fact in facts))
    return facts


def placed(space: Space, theorem: Refines, place: Mapping[Term, Term]) -> Refines:
    """What holds at all coordinates holds where those of `place` have the values given."""
    for axis, value in place.items():
        require(isinstance(axis.head, heads.Coordinate) and axis.head.type is value.head.type)
        require(axis.head.type is not heads.COUNT or is_count(value))
    terms = [theorem.before, theorem.after, *sorted(theorem.facts, key=lambda fact: fact.number)]
    require(not any(source.bits for source in filter(None, map(source_of, subterms(*terms)))))
    a, b, *facts = [space.replaced(term, place) for term in terms]
    facts += [space.is_defined(value) for value in place.values() if value.may_be_poison]
    return type(theorem)(Step.PLACED, a, b, (theorem,), facts_of(space, *facts), dict(place))


def as_condition(space: Space, theorem: Refines) -> Equals:
    """The condition that a theorem's sides agree where its facts are true. It needs no facts."""
    facts = sorted(theorem.facts, key=lambda fact: fact.number)
    condition = space.implies(facts, space.agrees(theorem.before, theorem.after))
    return Equals(Step.AS_CONDITION, TRUE, condition, (theorem,), NO_FACTS)
