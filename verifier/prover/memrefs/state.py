"""The state of a symbolic run: its values, its buffers and the condition under which it is here.

A private alloc holds a `Tile`, so its writes are followed exactly. All other memory is one
uninterpreted function for each epoch, and every event that may write starts a new epoch. Both sides
share these functions, which is sound as long as their events are shown to agree.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from verifier.ir.module import Op, Value
from verifier.ir.types import UNPRINTED, TensorType, Type
from verifier.prover.kernel.terms import TRUE, Term
from verifier.prover.memrefs import views
from verifier.prover.memrefs.outline import private_views
from verifier.prover.memrefs.space import Name, Space, Tile, View
from verifier.prover.memrefs.trace import (
    Epoch,
    Event,
    Fold,
    Requirement,
    Trace,
    UndecidedError,
    from_parts,
)

# The result of an op that is not known has no type until a use gives it one.
Untyped: TypeAlias = Callable[[Type], Tile | View]
INITIAL_MEMORY = Name("memory", "initial")


def load(space: Space, epoch: Name, type_: Type, place: Sequence[Term]) -> Term:
    """Only a store can bring poison into memory."""
    return (space.function if epoch == INITIAL_MEMORY else space.value_or_poison)(
        epoch, type_, place
    )


class Reading(NamedTuple):
    """
    is_alias: read a `to_tensor` where it is used, and not as a snapshot
    is_exact: tell Z3 what products and quotients of integer tensors are, which it is slow to use
    """

    is_alias: bool = False
    is_exact: bool = False


class Setting(NamedTuple):
    """
    folds:     each distinct one of both sides, with its number
    apart:     the carried parts, by loop and slot, that are not taken to equal the before's
    """

    space: Space
    folds: dict[Fold, int]
    apart: Collection[tuple[int, int]]
    is_after: bool
    reading: Reading


class State:
    def __init__(self, function: Op, setting: Setting) -> None:
        self.setting = setting
        self.space = setting.space
        self.trace = Trace(function)
        self.private = private_views(function)
        self.values: dict[Value, Tile | View | Untyped] = {}
        self.contents: dict[Value, Tile] = {}
        self.guard = TRUE
        self.counters: tuple[Term, ...] = ()
        self.snapshots: set[Value | None] = set()
        self._epoch = Epoch(INITIAL_MEMORY, ())

    def refuse(self, reason: str, op: Op) -> UndecidedError:
        return UndecidedError(reason, op, self.setting.is_after)

    def operands(self, op: Op) -> list[Any]:
        printed = op.form.operand_types
        return [self.value(op, *typed) for typed in zip(op.operands, printed, strict=True)]

    def value(self, user: Op, value: Value, printed: Type = UNPRINTED) -> Tile | View:
        type_ = printed if value.type is UNPRINTED else value.type
        found = self.values.get(value)
        if found is None or printed not in (type_, UNPRINTED):
            raise self.refuse(f"an operand of {user.name} is not defined with its type", user)
        if callable(found):
            return found(type_)
        is_alias = isinstance(found, View) and isinstance(type_, TensorType)
        return self.read(found) if is_alias else found

    def unknown(self, kind: str, place: Hashable) -> Untyped:
        """A value of which nothing is known but that it is the same on both sides."""
        space, counters = self.space, self.counters

        def part(position: int, type_: Type, rank: int) -> Term:
            name = Name(kind, (place, position))
            return space.value_or_poison(name, type_, [*counters, *space.axes(rank)])

        return lambda type_: from_parts(type_, part)

    @contextmanager
    def under(self, condition: Term, *counter: Term) -> Iterator[None]:
        outer = self.guard, self.counters
        self.guard = self.space.within(self.guard, condition)
        self.counters += counter
        yield
        self.guard, self.counters = outer

    def require(self, op: Op, *conditions: Term, is_limit: bool = False) -> None:
        condition = self.space.select(self.guard, self.space.all_of(conditions), TRUE)
        if condition is not TRUE:
            self.trace.requirements.append(Requirement(op, condition, is_limit))

    def require_equal(self, op: Op, shape: Sequence[Term], other: Sequence[Term]) -> None:
        pairs = zip(shape, other, strict=True)
        self.require(op, *(self.space.compute("eq", a, b) for a, b in pairs if a is not b))

    def event(
        self, op: Op, key: Hashable, parts: Sequence[Tile] = (), target: View | None = None
    ) -> int:
        """Its number."""
        types = tuple((len(part.shape), part.element.head.type) for part in parts)
        self.trace.events.append(Event(op, (key, types), self.guard, parts, target))
        return len(self.trace.events) - 1

    def next_epoch(self) -> None:
        """It is named for the last event."""
        self._epoch = Epoch(Name("memory", len(self.trace.events) - 1), self.counters)

    def read(self, source: Tile | View) -> Tile:
        if isinstance(source, Tile):
            return source
        if isinstance(source.buffer, Value):
            return views.read(self.space, self.contents[source.buffer], source)
        name, counters = self._epoch
        place = [*counters, source.buffer, *views.place_in_buffer(self.space, source)]
        return Tile(source.shape, load(self.space, name, source.element_type, place))

    def write(self, op: Op, target: View, element: Term) -> None:
        alloc = self.alloc_of(target)
        self.trace.reads_stale |= alloc in self.snapshots
        if alloc is not None:
            old = self.contents[alloc]
            self.contents[alloc] = views.written(self.space, old, target, element, self.guard)
        elif views.ZERO not in target.shape:
            self.event(op, "store", [Tile(target.shape, element)], target)
            previous = self._epoch
            self.next_epoch()
            self.trace.epochs[self._epoch.name] = previous, self._epoch

    @staticmethod
    def alloc_of(view: View) -> Value | None:
        return view.buffer if isinstance(view.buffer, Value) else None
