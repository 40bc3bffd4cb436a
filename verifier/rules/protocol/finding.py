"""The finding for a run in which a protocol goes wrong."""

from __future__ import annotations

from collections.abc import Sequence

from verifier.core.findings import Excerpt, Finding, Table, Verdict
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.asynchronous import Await, AwaitPhase, EnterAref, Issue, Queue
from verifier.prover.protocol.violations import Fault
from verifier.rules.protocol.runs import Event
from verifier.rules.protocol.search import Witness

RULE = "async-protocol"
_COLUMNS = 6
_HELP = {
    Fault.HANGS: "check the wait's parity, and the arrivals and bytes that its barrier expects",
    Fault.USES_RELEASED_SLOT: "leave the slot after its last use",
    Fault.OVERWRITES_SOURCE: "wait for the read before the write, or give the ring another slot",
}


def finding_of(module: Module, witness: Witness) -> Finding:
    run, (fault, actor, earlier, extent) = witness
    assert isinstance(actor.tag, int)
    now = run.events[actor.tag]

    def named(op: Op) -> str:
        return f"the {op.name} on line {module.source.first_line + op.line}"

    def excerpt(op: Op, label: str) -> Excerpt:
        return Excerpt.of(module.source, op.line, label, op.name)

    excerpts, notes, wait = [excerpt(now.op, _when(now))], [], None
    if earlier and isinstance(earlier.tag, int):
        excerpts.append(excerpt(earlier.op, _when(run.events[earlier.tag])))
        if fault is not Fault.USES_RELEASED_SLOT:
            wait = _nearest_wait(run.events, earlier.tag, actor.tag)
            notes.append(f"{named(wait)} does not cover it" if wait else "no wait covers it")
            excerpts += [excerpt(wait, "this wait is not enough")] if wait else []
    buffer = extent.allocation if extent and isinstance(extent.allocation, Value) else None
    slots = (view.slot for view, _ in now.touched if view.allocation is buffer)
    slot = next(slots, extent.box[0][0] if extent and _is_ring(run.events, buffer) else None)
    place = f", in slot {slot} of {buffer.name}" if buffer and slot is not None else ""
    trips = {named(loop): count for loop, count in run.trips.items()}
    arguments = {value.name: n for value, n in run.arguments.items() if value in run.needed}
    given = ", ".join(f"{name} = {number}" for name, number in arguments.items())
    counted = "; ".join(f"{loop} has {n} trip{'s' * (n != 1)}" for loop, n in trips.items())
    notes.append(f"with {given or 'any arguments'}{', ' if counted else ''}{counted}")
    return Finding(
        RULE,
        Verdict.REFUTED,
        f"this {now.op.name} {fault.value.format(named(earlier.op) if earlier else '')}{place}",
        tuple(excerpts),
        tables=(_ring(run.events, buffer, actor.tag),) if buffer and slot is not None else (),
        notes=tuple(notes),
        help=_HELP.get(fault, "add a wait, or let the wait leave less pending"),
        counterexample={
            "fault": fault.name.lower().replace("_", "-"),
            "arguments": {value.name: number for value, number in run.arguments.items()},
            "trips": list(trips.values()),
            "trip": now.trip if now.loop else None,
            "slot": slot,
            "pending_line": earlier and module.source.first_line + earlier.op.line,
            "wait_line": wait and module.source.first_line + wait.line,
        },
    )


def _when(event: Event) -> str:
    return f"in trip {event.trip}" if event.loop else "outside any loop"


def _is_ring(events: Sequence[Event], buffer: Value | None) -> bool:
    views = (view for event in events for view, _ in event.touched)
    return any(view.allocation is buffer and view.slot is not None for view in views)


def _nearest_wait(events: Sequence[Event], earlier: int, later: int) -> Op | None:
    """The last wait of the later event's warp group that is of the kind to cover the earlier."""
    first, last = events[earlier], events[later]
    issue = first.op.form.meaning
    queue = issue.queue if isinstance(issue, Issue) and first.agent == last.agent else None
    for event in reversed(events[earlier if first.agent == last.agent else 0 : later]):
        meaning = event.op.form.meaning
        if queue in (None, Queue.TENSOR_CORE):
            is_of_the_kind = isinstance(meaning, AwaitPhase | EnterAref)
        else:
            is_of_the_kind = isinstance(meaning, Await) and meaning.queue is queue
        if is_of_the_kind and event.agent == last.agent:
            return event.op
    return None


def _ring(events: Sequence[Event], buffer: Value, fault: int) -> Table:
    """What happened to each slot in the last trips, up to the fault."""
    columns: list[tuple[tuple[int, Op | None, int], dict[int, list[str]]]] = []
    agents = {e.agent for e in events for view, _ in e.touched if view.allocation is buffer}
    for tag, event in enumerate(events[: fault + 1]):
        for view, writes in event.touched:
            if view.allocation is buffer:
                when = event.agent, event.loop, event.trip
                if not columns or columns[-1][0] != when:
                    columns.append((when, {}))
                word = "write" if writes else "read"
                words = columns[-1][1].setdefault(view.slot or 0, [])
                words += [f"{word.upper()} (fault)" if tag == fault else word] * (
                    word not in words or tag == fault
                )
    header = [
        (f"group {agent}, " if len(agents) > 1 else "") + (f"trip {trip}" if loop else "no loop")
        for (agent, loop, trip), _ in columns[-_COLUMNS:]
    ]
    slots = sorted({slot for _, words in columns for slot in words})
    rows = [
        (f"slot {slot}", *(", ".join(words.get(slot, ())) for _, words in columns[-_COLUMNS:]))
        for slot in slots
    ]
    return Table((buffer.name, *header), tuple(rows))
