"""The finding for a run in which a protocol goes wrong."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from verifier.core.findings import Finding, Table, Verdict
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.asynchronous import Await, AwaitPhase, EnterAref, Issue, Queue
from verifier.prover.protocol.violations import Fault
from verifier.rules.protocol.runs import ProtocolEvent
from verifier.rules.protocol.search import ProtocolWitness

RULE = "async-protocol"
_COLUMNS = 6
_HELP = {
    Fault.HANGS: "check the wait's parity, and the arrivals and bytes that its barrier expects",
    Fault.USES_RELEASED_SLOT: "leave the slot after its last use",
    Fault.OVERWRITES_SOURCE: "wait for the read before the write, or give the ring another slot",
}
_HELP_AFTER_A_REFILL = (
    "if it should read what the slot held before, refill the slot later or give the ring another"
    " one; if not, add a wait"
)


class _Access(NamedTuple):
    event: ProtocolEvent
    slot: int
    writes: bool
    is_fault: bool

    @property
    def when(self) -> tuple[int, Op | None, int]:
        return self.event.agent, self.event.loop, self.event.trip

    @property
    def word(self) -> str:
        word = "write" if self.writes else "read"
        return f"{word.upper()} (fault)" if self.is_fault else word


def finding_of(module: Module, witness: ProtocolWitness) -> Finding:
    run, (fault, actor, earlier, extent) = witness
    assert isinstance(actor.tag, int)
    now = run.events[actor.tag]

    def named(op: Op) -> str:
        return f"the {op.name} on line {module.source.first_line + op.line}"

    excerpts, notes, wait, is_early = [module.excerpt(now.op, _when(now))], [], None, False
    if earlier and isinstance(earlier.tag, int):
        excerpts.append(module.excerpt(earlier.op, _when(run.events[earlier.tag])))
        if fault is not Fault.USES_RELEASED_SLOT:
            wait, is_early = _nearest_wait(run.events, earlier.tag, actor.tag)
            why = "runs before it is issued" if is_early else "does not cover it"
            notes.append(f"{named(wait)} {why}" if wait else "no wait covers it")
            excerpts += [module.excerpt(wait, "this wait is not enough")] if wait else []
    buffer = extent.allocation if extent and isinstance(extent.allocation, Value) else None
    slots = (view.slot for view, _ in now.touched if view.allocation is buffer)
    slot = next(slots, extent.box[0][0] if extent and _is_ring(run.events, buffer) else None)
    place = f", in slot {slot} of {buffer.name}" if buffer and slot is not None else ""
    trips = {named(loop): count for loop, count in run.trips.items()}
    arguments = {value.name: n for value, n in run.arguments.items() if value in run.needed}
    given = ", ".join(f"{name} = {number}" for name, number in arguments.items())
    counted = "; ".join(f"{loop} has {n} trip{'s' * (n != 1)}" for loop, n in trips.items())
    notes.append(f"with {given or 'any arguments'}{', ' if counted else ''}{counted}")
    ring = _ring(run.events, buffer, actor.tag) if buffer and slot is not None else []
    hint = _HELP.get(fault, "add a wait, or let the wait leave less pending")
    if (
        fault is Fault.READS_PENDING
        and is_early
        and sum(x.writes for x in ring if x.slot == slot) > 1
    ):
        hint = _HELP_AFTER_A_REFILL
    return Finding(
        RULE,
        Verdict.REFUTED,
        f"this {now.op.name} {fault.value.format(named(earlier.op) if earlier else '')}{place}",
        tuple(excerpts),
        tables=(_table(buffer, ring),) if buffer and ring else (),
        notes=tuple(notes),
        help=hint,
        counterexample={
            "fault": fault.name.lower().replace("_", "-"),
            "arguments": {value.name: number for value, number in run.arguments.items()},
            "trips": list(trips.values()),
            "trip": now.trip if now.loop else None,
            "buffer": buffer and buffer.name,
            "slot": slot,
            "ring": [
                {
                    "warp_group": access.event.agent,
                    "trip": access.event.trip if access.event.loop else None,
                    "slot": access.slot,
                    "access": "write" if access.writes else "read",
                    "line": module.source.first_line + access.event.op.line,
                }
                for access in ring
            ],
            "pending_line": earlier and module.source.first_line + earlier.op.line,
            "wait_line": wait and module.source.first_line + wait.line,
        },
    )


def _when(event: ProtocolEvent) -> str:
    return f"in trip {event.trip}" if event.loop else "outside any loop"


def _is_ring(events: Sequence[ProtocolEvent], buffer: Value | None) -> bool:
    views = (view for event in events for view, _ in event.touched)
    return any(view.allocation is buffer and view.slot is not None for view in views)


def _nearest_wait(
    events: Sequence[ProtocolEvent], earlier: int, later: int
) -> tuple[Op | None, bool]:
    """The last wait of the later event's warp group that is of the kind to cover the earlier.

    With it comes whether that warp group ran the wait first, and then the earlier event.
    """
    first, last = events[earlier], events[later]
    issue = first.op.form.meaning
    queue = issue.queue if isinstance(issue, Issue) and first.agent == last.agent else None
    for tag, event in reversed(list(enumerate(events[:later]))):
        meaning = event.op.form.meaning
        if queue in (None, Queue.TENSOR_CORE):
            is_of_the_kind = isinstance(meaning, AwaitPhase | EnterAref)
        else:
            is_of_the_kind = isinstance(meaning, Await) and meaning.queue is queue
        if is_of_the_kind and event.agent == last.agent:
            return event.op, tag < earlier and first.agent == last.agent
    return None, False


def _ring(events: Sequence[ProtocolEvent], buffer: Value, fault: int) -> list[_Access]:
    """The accesses to a ring in the last trips, up to the fault."""
    accesses = (
        _Access(event, view.slot or 0, writes, tag == fault)
        for tag, event in enumerate(events[: fault + 1])
        for view, writes in event.touched
        if view.allocation is buffer
    )
    turns = [list(turn) for _, turn in groupby(accesses, lambda access: access.when)]
    return [access for turn in turns[-_COLUMNS:] for access in turn]


def _table(buffer: Value, ring: Sequence[_Access]) -> Table:
    """A row for each slot, and a column for each trip of each warp group."""
    turns = [list(turn) for _, turn in groupby(ring, lambda access: access.when)]
    has_groups = len({access.event.agent for access in ring}) > 1
    header = [
        f"group {agent}, " * has_groups + (f"trip {trip}" if loop else "outside loops")
        for agent, loop, trip in (turn[0].when for turn in turns)
    ]
    rows = [
        (f"slot {slot}", *(_words(turn, slot) for turn in turns))
        for slot in sorted({access.slot for access in ring})
    ]
    return Table((buffer.name, *header), tuple(rows))


def _words(turn: Sequence[_Access], slot: int) -> str:
    return ", ".join(dict.fromkeys(access.word for access in turn if access.slot == slot))
