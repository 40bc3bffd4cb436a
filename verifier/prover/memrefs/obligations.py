"""What must hold for the after's trace to refine the before's."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from verifier.ir.module import Op
from verifier.prover.kernel.terms import FALSE, TRUE, Term, poison
from verifier.prover.memrefs import views
from verifier.prover.memrefs.space import Space, Tile
from verifier.prover.memrefs.trace import Event, Loop, Trace, identity_of


class Obligation(NamedTuple):
    """Where `premise` holds, `after` has the bits of `before`, unless that is poison.

    `doubt` says what it means for `op` if not. The op is the after's unless `is_after` is false.
    """

    op: Op
    doubt: str
    premise: Term
    before: Term
    after: Term
    is_after: bool = True

    @property
    def is_trivial(self) -> bool:
        is_premise = self.before is TRUE and self.after is self.premise
        return self.before is self.after or self.premise is FALSE or is_premise


def unmatched(space: Space, before: Trace, after: Trace) -> Obligation | None:
    """For the first event that has no counterpart, the claim that it never happens."""
    for old, new in zip_longest(before.events, after.events):
        if old is None or new is None or old.key != new.key:
            is_new = old is None or (new is not None and len(after.events) >= len(before.events))
            event = new if is_new else old
            if event.op.form.spec.known and old and new and not old.op.form.spec.known:
                event, is_new = old, False
            side = "before" if is_new else "after"
            doubt = f"this {event.op.name} has no counterpart in the {side}"
            happens = _stores(space, event) if event.target else event.guard
            return Obligation(event.op, doubt, happens, TRUE, FALSE, is_new)
    return None


def of_traces(space: Space, before: Trace, after: Trace) -> Iterator[Obligation]:
    """Of two traces whose events match."""
    granted = {each.condition for each in before.requirements if not each.is_limit}
    for trace in (before, after):
        for op, condition, is_limit in trace.requirements:
            if condition not in granted:
                fault = (
                    "have a stride below 1, which is not modelled" if is_limit else "be undefined"
                )
                doubt = f"this {op.name} may {fault}"
                yield Obligation(op, doubt, TRUE, TRUE, condition, trace is after)
    for old, new in zip(before.events, after.events, strict=True):
        yield from _of_stores(space, old, new) if old.target else _of_events(space, old, new)


def of_carried(space: Space, before: Loop, after: Loop, slot: int) -> Iterator[Obligation]:
    """The base and the step of an induction."""
    guards = before.entered, before.running
    for guard, old, new in zip(guards, before.carried[slot], after.carried[slot], strict=True):
        yield _of_parts(space, after.op, "a carried value may differ", guard, old, new)


def carry_alike(before: Loop, after: Loop, slot: int) -> bool:
    if slot not in before.carried:
        return False
    old, new = before.carried[slot].initial, after.carried[slot].initial
    return len(old.shape) == len(new.shape) and old.element.head.type is new.element.head.type


def _of_parts(space: Space, op: Op, doubt: str, guard: Term, old: Tile, new: Tile) -> Obligation:
    premise = space.within(guard, space.inside(old.shape))
    return Obligation(op, doubt, premise, old.element, new.element)


def _of_events(space: Space, old: Event, new: Event) -> Iterator[Obligation]:
    name = new.op.name
    yield Obligation(new.op, f"this {name} may run on other inputs", TRUE, old.guard, new.guard)
    for was, now in zip(old.parts, new.parts, strict=True):
        yield _of_parts(space, new.op, f"this {name} may see other values", old.guard, was, now)


def _stores(space: Space, store: Event) -> Term:
    return space.within(store.guard, space.inside(store.parts[0].shape))


def _of_stores(space: Space, old: Event, new: Event) -> Iterator[Obligation]:
    """The after may leave out an element that is poison in the before, but may not add one."""
    did, does = _stores(space, old), _stores(space, new)
    doubt = f"this {new.op.name} may write elsewhere"
    yield Obligation(new.op, doubt, does, TRUE, did)
    targets = filter(None, (old.target, new.target))
    places = [[identity_of(view), *views.place_in_buffer(space, view)] for view in targets]
    yield from (Obligation(new.op, doubt, does, *pair) for pair in zip(*places, strict=True))
    was, now = old.parts[0].element, new.parts[0].element
    now = now if does is did else space.select(does, now, poison(now.head.type))
    yield Obligation(new.op, f"this {new.op.name} may write other values", did, was, now)
