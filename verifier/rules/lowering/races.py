"""Follows the accesses to shared memory along every path, through branches, loops and calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from verifier.ir.module import Op
from verifier.ops.instructions import Barrier
from verifier.rules.lowering.buffers import OFFSET, SIZE
from verifier.rules.lowering.faults import ADDRESS_RULE, Fault
from verifier.rules.lowering.phases import Phase, conflict, race_between
from verifier.rules.lowering.threads import Threads
from verifier.rules.lowering.values import UncheckedError

_MOST_NODES = 100_000
_MOST_VISITS = 2_000_000


class Unseen(Enum):
    """What an unchecked op may do, so that no fault is claimed across it."""

    ORDERS_THREADS = auto()
    WRITES_BUFFERS = auto()


class LifeStart(NamedTuple):
    """A buffer's life starts."""

    op: Op


class CallSite(NamedTuple):
    """The call `op` on `line` gives its callee the shared memory from byte `shift` on."""

    op: Op
    callee: str
    shift: int
    line: int


Event: TypeAlias = Phase | Barrier | Unseen | LifeStart | CallSite


@dataclass
class Flow:
    """The events of each block of a region, and the blocks that may follow it. The first is 0."""

    events: list[list[Event]] = field(default_factory=list)
    successors: list[list[int]] = field(default_factory=list)


class Hazard(NamedTuple):
    """A fault of `op`, which is only possible unless it is `certain`."""

    op: Op
    fault: Fault
    certain: bool
    is_within_op: bool = False


@dataclass(eq=False)
class _Node:
    event: Event | None
    following: list[_Node] = field(default_factory=list)


class Paths:
    """All events of a kernel, with a copy of each callee at each call."""

    def __init__(
        self, flow: Flow, callees: Mapping[str, Flow], threads: Threads, in_step: bool
    ) -> None:
        self._callees, self._threads, self._in_step = callees, threads, in_step
        self._nodes: list[_Node] = []
        self._visits = 0
        self._call_faults: list[Hazard] = []
        self._link(flow, 0, ())

    def _add(self, event: Event | None, previous: list[_Node]) -> _Node:
        if len(self._nodes) > _MOST_NODES:
            raise UncheckedError("it has too many accesses to shared memory to order")
        self._nodes.append(_Node(event))
        for node in previous:
            node.following.append(self._nodes[-1])
        return self._nodes[-1]

    def _link(self, flow: Flow, shift: int, callers: tuple[str, ...]) -> tuple[_Node, list[_Node]]:
        """Add a region's nodes, and return its first and its last ones."""
        starts, exits = [self._add(None, []) for _ in flow.events], []
        for start, events, successors in zip(starts, flow.events, flow.successors, strict=True):
            ends = [start]
            for event in events:
                if isinstance(event, CallSite):
                    ends = self._call(event, shift, callers, ends)
                else:
                    moved = replace(event, shift=shift) if isinstance(event, Phase) else event
                    ends = [self._add(moved, ends)]
            for end in ends:
                end.following += [starts[successor] for successor in successors]
            exits += [] if successors else ends
        return starts[0], exits

    def _call(
        self, call: CallSite, shift: int, callers: tuple[str, ...], ends: list[_Node]
    ) -> list[_Node]:
        if call.callee in callers or call.callee not in self._callees or len(callers) > 50:
            raise UncheckedError(
                f"it calls {call.callee}, which is recursive, has no body or is a kernel"
            )
        known = len(self._nodes)
        entry, exits = self._link(
            self._callees[call.callee], shift + call.shift, (*callers, call.callee)
        )
        for end in ends:
            end.following.append(entry)
        phases = [node.event for node in self._nodes[known:] if isinstance(node.event, Phase)]
        start, size = call.op.form.attributes.get(OFFSET, 0), call.op.form.attributes.get(SIZE)
        for phase in phases:
            offsets = phase.addresses - shift - start
            is_outside = (offsets < 0) | (offsets >= (size if isinstance(size, int) else np.inf))
            is_outside |= phase.addresses >= self._threads.shared_size
            if call.shift != start:
                why = f"is placed at byte {start} of shared memory and gets byte {call.shift}"
            elif is_outside.any():
                why = "uses more shared memory than its call has"
            elif any(phase.shift % touch.alignment for touch in phase.touches):
                why = f"gets byte {phase.shift} of shared memory, which misaligns its accesses"
            else:
                continue
            self._call_faults.append(_misplaced_call(call, why, phase, int(is_outside.argmax())))
            break
        return exits

    def hazards(self) -> Iterator[Hazard]:
        yield from self._call_faults
        loads = [
            n.event for n in self._nodes if isinstance(n.event, Phase) and n.event.kind == "load"
        ]
        buffers = [load for load in loads if load.allocation]
        for node in self._nodes:
            if isinstance(phase := node.event, Phase) and phase.op:
                yield from self._races(node, phase)
                is_unsized = not phase.allocation and SIZE not in phase.op.form.attributes
                if is_unsized and phase.kind != "load" and not self._call_faults:
                    for allocation in dict.fromkeys(
                        b.allocation for b in buffers if b.overlaps(phase)
                    ):
                        yield from self._overwrites(node, phase, allocation)

    def _visit(self) -> None:
        self._visits += 1
        if self._visits > _MOST_VISITS:
            raise UncheckedError("it has too many accesses to shared memory to order")

    def _races(self, start: _Node, first: Phase) -> Iterator[Hazard]:
        """The accesses that can follow `first` with no barrier between, and conflict with it."""
        pending = [(node, self._in_step) for node in start.following]
        seen = set(pending)
        for node, in_step in pending:
            self._visit()
            event = node.event
            if event is Unseen.ORDERS_THREADS or (
                isinstance(event, Barrier) and not event.is_warp_only
            ):
                continue
            unit = self._threads.warp_size if in_step else 1
            if isinstance(event, Phase) and event.op and (found := conflict(first, event, unit)):
                fault, certain = race_between(first, event, found), first.certain and event.certain
                yield Hazard(event.op, fault, certain, event.op is first.op and event is not first)
                return
            onward = [(after, in_step or isinstance(event, Barrier)) for after in node.following]
            pending += [state for state in onward if state not in seen]
            seen.update(onward)

    def _overwrites(self, start: _Node, scratch: Phase, allocation: Op | None) -> Iterator[Hazard]:
        """A load of the buffer that can get what `scratch` wrote. Up to 3.8 scratch has no size."""
        assert scratch.op is not None
        assert allocation is not None
        pending = [(node, np.unique(scratch.addresses), True) for node in start.following]
        seen: set[tuple[_Node, bytes]] = set()
        for node, spoilt, certain in pending:
            self._visit()
            event = node.event
            if (node, spoilt.tobytes()) in seen or event is Unseen.WRITES_BUFFERS:
                continue
            seen.add((node, spoilt.tobytes()))
            if isinstance(event, LifeStart) and event.op is allocation:
                continue
            if isinstance(event, Phase) and event.allocation is allocation:
                is_hit = np.isin(spoilt, event.addresses)
                if event.kind == "load" and is_hit.any():
                    at = int((scratch.addresses == spoilt[is_hit][0]).argmax())
                    yield Hazard(
                        scratch.op, _overwritten(scratch, at, event), certain and event.certain
                    )
                    return
                if event.kind == "store":
                    spoilt, certain = (
                        spoilt[~is_hit] if event.certain else spoilt,
                        certain and event.certain,
                    )
            pending += [(after, spoilt, certain) for after in node.following if len(spoilt)]


def _misplaced_call(call: CallSite, why: str, phase: Phase, at: int) -> Hazard:
    thread, byte = int(phase.threads[at]), int(phase.addresses[at])
    lines = (
        (call.line, "this call"),
        (phase.line_of(at), f"thread {thread} accesses byte {byte} here"),
    )
    fault = Fault(ADDRESS_RULE, f"the callee {why}", lines, {"thread": thread, "byte": byte})
    return Hazard(call.op, fault, True, True)


def _overwritten(scratch: Phase, at: int, load: Phase) -> Fault:
    assert load.allocation is not None
    thread, byte = int(scratch.threads[at]), int(scratch.addresses[at])
    message = (
        f"thread {thread} writes scratch to byte {byte} of shared memory,"
        f" which {load.allocation.results[0].name} still holds"
    )
    read = load.line_of(int((load.addresses == byte).argmax()))
    lines = ((scratch.line_of(at), "written here"), (read, "read here"))
    return Fault(ADDRESS_RULE, message, lines, {"thread": thread, "byte": byte}, other=load.op)
