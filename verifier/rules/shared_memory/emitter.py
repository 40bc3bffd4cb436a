"""Turns one op of a walk into its events, given the views that its operands name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Form, Op, Value
from verifier.ir.types import MemDescType, PointerType
from verifier.ops.conduct import INERT, RESULT, Agent, Conduct, Orders, Use, conduct_of
from verifier.ops.meanings import on_memory
from verifier.ops.meanings.asynchronous import Await
from verifier.ops.signature import TOKEN
from verifier.ops.spec import integer
from verifier.rules.shared_memory import numbers
from verifier.rules.shared_memory.allocations import (
    OFFSET,
    buffer_views,
    has_barrier_inside,
    has_scratch,
    may_have_barrier_inside,
    scratch_views,
)
from verifier.rules.shared_memory.events import Access, Event, Partition
from verifier.rules.shared_memory.extents import (
    UNBOUNDED,
    Allocation,
    BufferPart,
    Memory,
    memory_of,
)
from verifier.rules.shared_memory.numbers import Pointers
from verifier.rules.shared_memory.rule import WARP_GROUP

_WRITE, _READ = (Use(RESULT, reads, not reads, Agent.SOME_THREADS) for reads in (False, True))
_FILLED = Use(RESULT, False, True, Agent.OWNERS)
_MENTION = Use(RESULT, False, False, Agent.UNKNOWN)
_MEETING = Conduct(before=Orders.ALL)


class Frame(NamedTuple):
    """Where an op runs: its function, whose shared memory starts at `base`, and its warps."""

    function: Op
    warps: int
    base: int = 0
    partition: Partition = None
    calls: int = 0

    def called(self, call: Op, callee: Op) -> Frame:
        base = self.base + (integer(call.form, OFFSET) or 0)
        return self._replace(function=callee, base=base, calls=self.calls + 1)

    def partitioned(self, fork: Op, index: int) -> Frame:
        counts = getattr(fork.form.meaning, "warps", None)
        is_stated = isinstance(counts, tuple) and 0 < index <= len(counts)
        warps = counts[index - 1] if is_stated else None  # type: ignore[index]
        return self._replace(
            warps=warps if isinstance(warps, int) else self.warps, partition=(fork, index)
        )


@remembered()
def pointers_of(form: Form) -> on_memory.Pointers | None:
    """The pointers of a load, a store or an atomic that is over when its op is."""
    place = getattr(form.meaning, "place", None)
    return place if isinstance(place, on_memory.Pointers) else None


class Emitter:
    """Gives one object for each distinct allocation and access, so that facts can be merged."""

    def __init__(self, with_global: bool, is_run: bool, obeys_tokens: bool) -> None:
        self._obeys_tokens = obeys_tokens
        self._with_global, self._is_run = with_global, is_run
        self._views: dict[tuple[Op | Value, int], tuple[BufferPart, ...]] = {}
        self._accesses: dict[tuple[Any, ...], Access] = {}
        self._earlier: dict[Allocation, Allocation] = {}

    def argument(self, function: Op, value: Value, position: int) -> Any:
        if isinstance(value.type, MemDescType):
            return buffer_views(function, value, 0)
        allocation = Allocation(function, value.name, Memory.GLOBAL, position, UNBOUNDED, False)
        return Pointers(allocation, 0 if self._is_run else None)

    def emit(self, op: Op, operands: list[Any], frame: Frame, events: list[Event]) -> list[Any]:
        """Add the op's events, and return its results."""
        meaning, conduct = op.form.meaning, conduct_of(op.form)
        results: list[Any] = [None] * len(op.results)
        if conduct.joins_groups and frame.warps > WARP_GROUP:
            conduct = conduct._replace(after=Orders.LOCAL)
        if (wait := conduct.wait) and isinstance(meaning, Await) and not wait.ends_open_group:
            has_tokens = TOKEN in op.form.operand_types
            if has_tokens and (meaning.obeys_tokens or self._obeys_tokens):  # they are not followed
                conduct = conduct._replace(wait=wait._replace(spared=None))
        event = Event(op, conduct, partition=frame.partition)
        if isinstance(meaning, on_memory.Allocate) and isinstance(op.results[0].type, MemDescType):
            results[0] = self._buffer(op, op.results[0], frame)
            event = event._replace(allocated=tuple(view.allocation for view in results[0]))
        elif isinstance(meaning, on_memory.Free):
            event = event._replace(freed=self._used(op, _MENTION, operands[0], frame))
        elif getattr(meaning, "gives_operands", False):
            results[:] = [each if type(each) is tuple else None for each in operands]
        accesses, kept = list(self._global(op, operands, frame)), list[Access]()
        for use in conduct.uses:
            predicate = -1 if use.predicate is None else operands[use.predicate]
            if predicate != 0:
                views = results[0] if use.position == RESULT else operands[use.position]
                accesses += self._used(op, use, views, frame, isinstance(predicate, int))
        for position in conduct.kept:
            kept += self._used(op, _MENTION, operands[position], frame)
        is_global = self._with_global and pointers_of(op.form)
        if conduct is not INERT or is_global or accesses or event.freed:
            events.append(event._replace(accesses=tuple(accesses), kept=tuple(kept)))
        if has_scratch(op.form):
            self._emit_scratch(op, op, frame, events)
        return results

    def outdate(self, op: Op, values: dict[Value, Any], frame: Frame, events: list[Event]) -> None:
        """Tell the buffers of an allocation's last run from those that it is about to make.

        They are other buffers at the same addresses. One that is older still is not followed.
        """
        outdated: list[Access] = []
        for value, views in values.items():
            if type(views) is not tuple or all(view.allocation.op is not op for view in views):
                continue
            if any(view.allocation in self._earlier.values() for view in views):
                values[value] = None
            elif all(view.allocation.is_placed for view in views):
                values[value] = tuple(self._as_earlier(op, view) for view in views)
                own = tuple(view for view in values[value] if view.allocation.op is op)
                outdated += self._used(op, _FILLED, own, frame, len(views) == 1)
        if outdated:
            renewed = tuple(access.view.allocation for access in outdated)
            events.append(
                Event(op, allocated=renewed, partition=frame.partition, outdated=tuple(outdated))
            )

    def _as_earlier(self, op: Op, view: BufferPart) -> BufferPart:
        if (allocation := view.allocation).op is not op:
            return view
        if allocation not in self._earlier:
            self._earlier[allocation] = replace(allocation, name=f"the last {allocation.name}")
        return view._replace(allocation=self._earlier[allocation])

    def emit_unknown(
        self, op: Op, operands: list[Any], frame: Frame, events: list[Event]
    ) -> list[Any]:
        """Add a call of a function that has no body here."""
        accesses = [
            access
            for n, value in enumerate(op.operands)
            if isinstance(value.type, MemDescType)
            for access in self._used(op, Use(n, True, True, Agent.UNKNOWN), operands[n], frame)
        ]
        events.append(
            Event(op, Conduct(may_order=True), tuple(accesses), partition=frame.partition)
        )
        return []

    def emit_fork(self, fork: Op, frame: Frame, events: list[Event]) -> None:
        """Add a fork: its captures and the warps' partition numbers pass through scratch."""
        owners = [owner for owner in (fork, frame.function) if has_scratch(owner.form)]
        for use, conduct in ((_WRITE, INERT), (_READ, _MEETING)):
            accesses = tuple(a for owner in owners for a in self._scratch(fork, owner, use, frame))
            events.append(Event(fork, conduct, accesses, partition=frame.partition))
        events.append(Event(fork, _MEETING, partition=frame.partition))

    def emit_join(self, fork: Op, frame: Frame, events: list[Event]) -> None:
        is_first = frame.partition == (fork, 0)
        events.append(Event(fork, _MEETING, partition=frame.partition, leaves=not is_first))

    def emit_end(self, frame: Frame, events: list[Event]) -> None:
        """Add the end of a kernel, which tells the warps of its partitions to stop."""
        if has_scratch((function := frame.function).form):
            events.append(Event(function, INERT, self._scratch(function, function, _WRITE, frame)))

    def _emit_scratch(self, op: Op, owner: Op, frame: Frame, events: list[Event]) -> None:
        write, read = (self._scratch(op, owner, use, frame) for use in (_WRITE, _READ))
        if has_barrier_inside(op.form):
            events.append(Event(op, INERT, write, partition=frame.partition))
            events.append(Event(op, _MEETING, read, partition=frame.partition))
        else:
            conduct = Conduct(may_order=may_have_barrier_inside(op.form))
            events.append(Event(op, conduct, write + read, partition=frame.partition))

    def _scratch(self, op: Op, owner: Op, use: Use, frame: Frame) -> tuple[Access, ...]:
        if (owner, frame.base) not in self._views:
            self._views[owner, frame.base] = scratch_views(owner, frame.base, frame.warps)
        views = self._views[owner, frame.base]
        return tuple(access for view in views for access in self._used(op, use, (view,), frame))

    def _buffer(self, op: Op, value: Value, frame: Frame) -> tuple[BufferPart, ...]:
        if (value, frame.base) not in self._views:
            self._views[value, frame.base] = buffer_views(op, value, frame.base)
        return self._views[value, frame.base]

    def _used(
        self, op: Op, use: Use, views: Any, frame: Frame, happens: bool = True
    ) -> tuple[Access, ...]:
        found, views = [], views if type(views) is tuple else None
        for view in views or [self._anywhere(op, use)]:
            is_known = bool(views) and (use.agent is not Agent.UNKNOWN or use is _MENTION)
            is_exact = is_known and happens and len(views or ()) == 1 and view.base is not None
            is_sure = is_exact if self._is_run or view.allocation.is_scratch else is_known
            key = op, use, view, frame.warps, frame.partition, is_exact, is_sure
            if (key, happens) not in self._accesses:
                self._accesses[key, happens] = Access(*key, happens=happens)
            found.append(self._accesses[key, happens])
        return tuple(found)

    def _anywhere(self, op: Op, use: Use) -> BufferPart:
        """The view of a buffer that comes from an op that is not modelled."""
        value = op.operands[use.position] if use.position >= 0 else (op.operands or op.results)[0]
        if (value, -1) not in self._views:
            memory = memory_of(value.type) if isinstance(value.type, MemDescType) else Memory.SHARED
            allocation = Allocation(op, value.name, memory, 0, UNBOUNDED, True, is_sized=False)
            self._views[value, -1] = (BufferPart(allocation, 0, UNBOUNDED),)
        return self._views[value, -1][0]

    def _global(self, op: Op, operands: list[Any], frame: Frame) -> Sequence[Access]:
        place = pointers_of(op.form) if self._with_global else None
        if place is None or not isinstance(pointers := operands[place.base], Pointers):
            return ()
        meaning, types = op.form.meaning, op.form.operand_types
        reads, writes = (
            not isinstance(meaning, on_memory.Write),
            not isinstance(meaning, on_memory.Read),
        )
        tensor = types[place.base if place.offsets is None else place.offsets]
        use = Use(place.base, reads, writes, Agent.OWNERS, tensor, is_atomic=reads and writes)
        view, offsets = BufferPart(pointers.allocation, 0, UNBOUNDED), pointers.offsets
        if offsets is None:
            return self._used(op, use, (view,), frame)
        if place.offsets is not None and isinstance(base := types[place.base], PointerType):
            offsets = numbers.advanced(offsets, operands[place.offsets], base)
        mask = -1 if place.mask is None else operands[place.mask]
        return [Access(op, use, view, frame.warps, frame.partition, True, True, offsets, mask)]
