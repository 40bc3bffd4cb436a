"""Whether a conflict of a rewrite's output may be one that an arrival orders in its input.

All threads meet before an arrival at an mbarrier. Most pipelines have arrivals between many of
their accesses, so the pairs are told apart more finely here than for other barriers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from verifier.ir.module import Op
from verifier.ops.conduct import SIGNALLED, conduct_of
from verifier.ops.meetings import run_by
from verifier.prover.axes.graph_reader import graph_of
from verifier.prover.axes.nodes import Loaded, Node, Opaque
from verifier.prover.symbolic.private_buffers import private_buffers
from verifier.rules.shared_memory.analysis import Entry
from verifier.rules.shared_memory.events import Conflict, Event, Stage, events_of
from verifier.rules.shared_memory.ordering import Races
from verifier.rules.shared_memory.orders import is_arrival
from verifier.rules.shared_memory.separation import Separations, Sort, sort_of
from verifier.rules.shared_memory.slices import Depth


def keeps_arrivals(old: Entry, stages: list[Stage], new: Entry, found: list[Conflict]) -> bool:
    """Whether no arrival, on any path of the before, orders a pair like one of these conflicts.

    A conflict on an mbarrier is also excused where the before surely races on one.
    """
    module = old.analysis.module
    if not any(is_arrival(form, conduct_of(form)) for form in module.forms):
        return True
    fenced = Separations(is_arrival).run(stages)
    # The comparison of values lets a rewrite put anything in the place of a private buffer.
    private = {module.definitions[view.alloc] for view in private_buffers(module, True).values()}
    if Sort.DATA in map(sort_of, found) and any(
        each.first.view.allocation.op in private for each in fenced
    ):
        return False
    ordered = set(map(_hazard_of, filter(_needs_barrier, fenced)))
    lost = [each for each in found if _hazard_of(each) in ordered]
    if not lost or Sort.DATA in map(sort_of, lost):
        return not lost
    races, guards = _guards_of_races(old), graph_of(new.analysis.module).guards
    reached = ({*guards.get(x.first.op, ()), *guards.get(x.second.op, ())} for x in lost)
    return all(any(map(holding.issuperset, races)) for holding in reached)


def _needs_barrier(pair: Conflict) -> bool:
    """Work that an mbarrier reports is ordered by the wait on that, for every thread."""
    first, second = pair.first.use, pair.second.use
    return first.queue is not SIGNALLED and (first.writes or second.writes)


def _hazard_of(pair: Conflict) -> Hashable:
    """A pair on data is known by its memory, and by whether a write or a read comes first."""
    if sort_of(pair) is Sort.MBARRIER:
        return Sort.MBARRIER
    return pair.first.view.allocation.memory, pair.first.use.writes


def _guards_of_races(entry: Entry) -> list[set[Node]]:
    """Sets of guards, under each of which the entry surely comes to a race on an mbarrier."""
    (analysis, function), spared = entry, set[Op]()
    if any(op.form.spec.may_stop for op in run_by([function], analysis.module)):
        return []  # the run may end above the race
    graph, name = graph_of(analysis.module), function.form.attributes["sym_name"]
    guards = defaultdict[Op, set[Node]](set)
    for stage in analysis.stages(function, Depth.INDICES) or ():
        ops = {event.op for event in stage.events if graph.functions.get(event.op) == name}
        races = Races(analysis.module).run([Stage(0, _sure_to_follow(stage))]) if ops else []
        race = next(filter(_is_sure_on_mbarrier, races), None)
        if race is None or graph.functions.get(race.second.op) != name:
            spared |= ops
            continue
        for op in ops:
            guards[op].update(graph.guards[op], graph.guards[race.second.op])
    found = (each for op, each in guards.items() if op not in spared)
    return [each for each in found if _rest_on_inputs(each)]


def _rest_on_inputs(guards: set[Node]) -> bool:
    """A loaded or unknown value is only numbered, so its node may mean another in the after."""
    waiting, seen = list(guards), set(guards)
    for node in waiting:
        if node.varies or isinstance(node.kind, Loaded | Opaque):
            return False
        waiting += set(node.operands) - seen
        seen.update(node.operands)
    return True


def _sure_to_follow(stage: Stage) -> list[Event]:
    """The events from the stage on, up to the next branch."""
    stages = [stage]
    while len(successors := stages[-1].successors) == 1 and successors[0] not in stages:
        stages += successors
    return list(events_of(stages))


def _is_sure_on_mbarrier(race: Conflict) -> bool:
    is_exact = race.first.is_exact and race.second.is_exact
    return race.is_sure and is_exact and sort_of(race) is Sort.MBARRIER
