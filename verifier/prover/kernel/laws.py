"""Conditions that are true by the meaning of a contraction, a store or a loop.

Where a law speaks of "some element", it names that by a `Choice`. So no query has a quantifier,
and none grows with the size of a tensor. Each law's `detail` has the terms that it was given.
"""

from __future__ import annotations

from collections.abc import Sequence

from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import is_count
from verifier.prover.kernel.arrays import happens
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import NONE, TRUE, Term, constant, poison
from verifier.prover.kernel.theorems import Equals, Step, require


def folded_sizes(space: Space, element: Term) -> tuple[Term, ...]:
    """The sizes of the loops that are folded into an element of a contraction."""
    contraction, *place = element.args
    require(isinstance(element.head, heads.Element))
    require(isinstance(contraction.head, heads.Contraction))
    return space.sizes(contraction.args[0])[len(place) :]


def inputs_at(space: Space, element: Term, inner: Sequence[Term]) -> list[tuple[Term, Term]]:
    """What goes into an element of a contraction at one step of its fold, each with when it does.

    An initial value goes in even if the fold is empty.
    """
    contraction, *place = element.args
    is_within = space.placed(space.inside(folded_sizes(space, element)), inner)
    return [
        (
            space.placed(space.element(array), [*place, *inner]),
            is_within if len(space.sizes(array)) > len(place) else TRUE,
        )
        for array in contraction.args
    ]


def differing_step(space: Space, old: Term, new: Term) -> list[Term]:
    """A step of the fold at which the inputs of two elements do not agree, if there is one."""
    return [space.choice(n, old, new) for n in range(len(folded_sizes(space, old)))]


def contracted(space: Space, old: Term, new: Term) -> Equals:
    """Two elements of contractions agree if all that goes into them does."""
    require(old.head is new.head and old.args[0].head is new.args[0].head)
    inner, frames = differing_step(space, old, new), []
    for element in (old, new):
        contraction, *place = element.args
        is_inside = space.inside(space.sizes(contraction.args[0])[: len(place)])
        frames.append([space.placed(is_inside, place), *folded_sizes(space, element)])
    premises = [space.agrees(a, b) for a, b in zip(*frames, strict=True)]
    inputs = zip(inputs_at(space, old, inner), inputs_at(space, new, inner), strict=True)
    premises += [space.implies([when], space.agrees(a, b)) for (a, when), (b, _) in inputs]
    law = space.implies(premises, space.agrees(old, new))
    return Equals(Step.CONTRACTED, TRUE, law, detail=(old, new))


def poisoned(space: Space, element: Term, inner: Sequence[Term]) -> Equals:
    """An element of a strict contraction is poison if one that goes in at step `inner` is."""
    contraction, sizes = element.args[0].head, folded_sizes(space, element)
    require(isinstance(contraction, heads.Contraction) and contraction.is_strict)
    require(len(inner) == len(sizes))

    def is_poison(term: Term) -> Term:
        return space.agrees(term, poison(term.head.type))

    inputs = [term for term, _ in inputs_at(space, element, inner) if term.may_be_poison]
    are_defined = space.all_of(space.negation(is_poison(term)) for term in inputs)
    premises = [space.placed(space.inside(sizes), inner), space.negation(are_defined)]
    law = space.implies(premises, is_poison(element))
    return Equals(Step.POISONED, TRUE, law, detail=(element, inner))


def missed(space: Space, stored: Term) -> Equals:
    """A store changes an element of its own buffer only if some index of it has that offset."""
    store, buffer, offset = stored.args
    require(isinstance(stored.head, heads.Stored))
    require(isinstance(store.head, heads.Scatter) and store.head.element is stored.head.type)
    previous, _, own, offsets, _ = store.args
    place = [space.choice(n, stored) for n in range(len(space.sizes(offsets)))]
    is_there = space.compute("eq", space.placed(space.element(offsets), place), offset)
    hits = space.within(space.placed(happens(space, store), place), is_there)
    earlier = space.apply(stored.head, (previous, buffer, offset))
    is_same = space.all_of([space.agrees(earlier, stored), space.agrees(stored, earlier)])
    law = space.implies([space.compute("eq", buffer, own), space.negation(hits)], is_same)
    return Equals(Step.MISSED, TRUE, law, detail=(stored,))


def counted(space: Space, trips: Term, count: Term) -> Equals:
    """A loop runs if its bounds are in order, and until it ends its counter lies between them."""
    assert isinstance(trips.head, heads.Trips)
    require(count.head.type is heads.COUNT)
    require(is_count(count) or isinstance(count.head, heads.Coordinate))
    (lower, upper, step), compute = trips.args, space.compute
    less, zero = "ult" if trips.head.is_unsigned else "slt", constant(0, step.head.type)
    done = space.scalar(scalars.TRUNCATE, count, type_=step.head.type)
    distance = compute("muli", done, step)
    counter = compute("addi", lower, distance)
    in_range = [
        space.negation(compute(less, counter, lower)),
        compute(less, counter, upper),
        compute("eq", compute("remui", distance, step), zero),
    ]
    law = space.all_of(
        [
            compute("eq", compute(less, lower, upper), compute("slt", NONE, trips)),
            space.implies([compute("slt", count, trips)], space.all_of(in_range)),
        ]
    )
    is_counted = [compute("slt", zero, step), space.is_defined(trips)]
    return Equals(Step.COUNTED, TRUE, space.implies(is_counted, law), detail=(trips, count))
