"""The checks that a buffer is neither freed nor overwritten while it is still needed."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from itertools import combinations, product

from verifier.ops.conduct import SIGNALLED
from verifier.ops.meanings.asynchronous import InvalidateBarrier
from verifier.ops.meanings.control_flow import Fork
from verifier.rules.shared_memory.events import (
    IN_FLIGHT,
    Access,
    Check,
    Conflict,
    Event,
    Fact,
    Facts,
    Partition,
    Stage,
    after_queues,
    are_side_by_side,
    events_of,
    issued,
)
from verifier.rules.shared_memory.extents import Allocation, BufferPart, common_address, covers


class _State(Enum):
    FREED = auto()
    HELD = auto()  # a write, whose data the buffer may still hold
    OVERWRITTEN = auto()  # the same, after the `other` allocation was written over it


class Lifetimes(Check):
    """An access to a buffer that was freed, and not allocated again."""

    def step(self, facts: Facts, event: Event) -> Facts:
        if facts and event.allocated:
            facts = frozenset(f for f in facts if f.access.view.allocation not in event.allocated)
        for fact in facts:
            for access in event.accesses:
                if access.view.allocation is fact.access.view.allocation:
                    is_sure = fact.is_sure and access.is_sure
                    self.conflicts.add(Conflict(fact.access, access, access.view.start, is_sure))
        return facts.union(Fact(_State.FREED, each, each.is_sure) for each in event.freed)


class Overlaps(Check):
    """A write to one allocation that destroys what another holds, or what an engine still uses.

    Work that an mbarrier reports is in flight until the next wait: for a copy, on the buffer of
    its mbarrier, and for an MMA on any. `LateWaits` follows it further.
    """

    def __init__(self) -> None:
        super().__init__()
        self._live: dict[int, frozenset[Allocation]] = {}

    def run(self, stages: list[Stage]) -> list[Conflict]:
        self._live = _live_after(stages)
        self._compare_partitions(stages)
        return super().run(stages)

    def _compare_partitions(self, stages: list[Stage]) -> None:
        """Partitions run side by side. So do an op's accesses, and those to a fork's scratch."""
        groups: dict[Partition, dict[BufferPart, dict[bool, Access]]] = {}
        for event in events_of(stages):
            if len(event.accesses) > 1:
                self._compare(filter(_are_made_together, combinations(event.accesses, 2)))
            for access in event.accesses if event.partition else ():
                uses = groups.setdefault(event.partition, {}).setdefault(access.view, {})
                uses.setdefault(access.use.writes, access)
        for (one, these), (other, those) in combinations(groups.items(), 2):
            if are_side_by_side(one, other):
                sides = (
                    [a for each in side.values() for a in each.values()] for side in (these, those)
                )
                self._compare(product(*sides))

    def _compare(self, pairs: Iterable[tuple[Access, ...]]) -> None:
        for one, other in pairs:
            if (address := clash(one, other)) is not None:
                self.conflicts.add(Conflict(one, other, address, one.is_sure and other.is_sure))

    def step(self, facts: Facts, event: Event) -> Facts:
        if renewed := (freed := freed_by(event)).union(event.allocated):
            facts = frozenset(
                fact
                for fact in facts
                if fact.access.view.allocation not in renewed
                or (fact.state is IN_FLIGHT and not (freed and fact.access.use.queue is SIGNALLED))
            )
        facts = facts.union(Fact(_State.HELD, each, each.is_sure) for each in event.outdated)
        for access in event.accesses:
            facts = self._accessed(facts, access)
        facts, _ = after_queues(facts | issued(event), event)
        if isinstance(event.op.form.meaning, Fork | InvalidateBarrier):
            # Another partition may be the one that waits, and no wait follows an invalidation.
            ended = [f for f in facts if f.state is IN_FLIGHT and f.access.use.queue is SIGNALLED]
            facts = facts.difference(ended)
        live = self._live[id(event)]
        return frozenset(
            fact for fact in facts if fact.access.view.allocation in live or fact.state is IN_FLIGHT
        )

    def _accessed(self, facts: Facts, access: Access) -> Facts:
        use, view = access.use, access.view
        added, dropped = [], []
        for fact in facts:
            earlier, is_sure = fact.access.view, fact.is_sure and access.is_sure
            if earlier.start >= view.end or view.start >= earlier.end:
                continue
            if (address := clash(fact.access, access)) is not None:
                if fact.state is IN_FLIGHT:
                    conflict = Conflict(fact.access, access, address, is_sure, is_in_flight=True)
                    self.conflicts.add(conflict)
                elif use.writes and fact.state is _State.HELD:
                    added.append(Fact(_State.OVERWRITTEN, fact.access, is_sure, other=access))
            elif earlier.allocation is not view.allocation or common_address(earlier, view) is None:
                continue
            elif _overwrites(access, earlier):
                dropped += [fact] * (fact.state in (_State.HELD, _State.OVERWRITTEN))
            elif (
                fact.state is _State.OVERWRITTEN
                and fact.other
                and clash(fact.other, access) is not None
            ):
                if use.reads:
                    self._report(fact, access, is_sure)
                elif access.is_exact:  # this write may or may not restore all that was lost
                    dropped.append(fact)
                    added.append(fact._replace(is_sure=False))
        if use.writes and not view.allocation.is_scratch:
            added.append(Fact(_State.HELD, access, access.is_sure))
        return facts.difference(dropped).union(added)

    def _report(self, fact: Fact, reader: Access, is_sure: bool) -> None:
        assert fact.other is not None
        address = max(clash(fact.other, each) or 0 for each in (fact.access, reader))
        self.conflicts.add(Conflict(fact.access, fact.other, address, is_sure, reader=reader))


def _are_made_together(pair: tuple[Access, ...]) -> bool:
    """The buffers that one operand may name are alternatives."""
    one, other = pair
    return one.use.position != other.use.position or one.view.allocation.is_scratch


def _overwrites(access: Access, view: BufferPart) -> bool:
    """Whether the access surely replaces all of the view. A masked copy may skip elements."""
    is_whole = access.is_exact and not access.op.form.roles.get("mask")
    return access.use.writes and not access.use.reads and is_whole and covers(access.view, view)


def freed_by(event: Event) -> set[Allocation]:
    return {each.view.allocation for each in event.freed if each.is_exact}


def clash(one: Access, other: Access) -> int | None:
    """An address that two allocations share in these accesses, of which one writes."""
    if one.view.allocation is other.view.allocation or not (one.use.writes or other.use.writes):
        return None
    return common_address(one.view, other.view)


def _live_after(stages: list[Stage]) -> dict[int, frozenset[Allocation]]:
    """By an event's `id`, the buffers that a later event may name before they are made anew."""
    after: dict[int, frozenset[Allocation]] = {}
    at_start: dict[Stage, frozenset[Allocation]] = dict.fromkeys(stages, frozenset())
    predecessors: dict[Stage, list[Stage]] = {stage: [] for stage in stages}
    for stage in stages:
        for successor in stage.successors:
            predecessors[successor].append(stage)
    waiting = dict.fromkeys(stages)
    while waiting:
        stage, _ = waiting.popitem()
        live = frozenset[Allocation]().union(*map(at_start.__getitem__, stage.successors))
        for event in reversed(stage.events):
            after[id(event)] = live
            named = (each.view.allocation for each in (*event.accesses, *event.kept, *event.freed))
            live = live.union(each for each in named if not each.is_scratch).difference(
                event.allocated
            )
        if live != at_start[stage]:
            at_start[stage] = live
            waiting.update(dict.fromkeys(predecessors[stage]))
    return after
