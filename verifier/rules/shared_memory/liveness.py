"""The checks that a buffer is neither freed nor overwritten while it is still needed."""

from __future__ import annotations

from enum import Enum, auto

from verifier.ops.conduct import SIGNALLED
from verifier.ops.meanings import Fork, InvalidateBarrier
from verifier.rules.shared_memory.events import (
    IN_FLIGHT,
    Access,
    Check,
    Conflict,
    Event,
    Fact,
    Facts,
    Stage,
    after_queues,
    are_side_by_side,
    events_of,
    issued,
)
from verifier.rules.shared_memory.extents import common_address, covers


class _State(Enum):
    FREED = auto()
    HELD = auto()  # a write, whose data the buffer may still hold
    OVERWRITTEN = auto()  # the same, after the `other` allocation was written over it
    LINGERING = auto()  # work that an mbarrier reports, after a wait that may not have been for it
    DISTURBED = auto()  # the same, after the `other` allocation was written over it


_SPOILT = {_State.HELD: _State.OVERWRITTEN, _State.LINGERING: _State.DISTURBED}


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

    Work that an mbarrier reports is in flight until the next wait on any mbarrier. It may still be
    pending after that, for as long as later ops keep its buffer alive.
    """

    def __init__(self) -> None:
        super().__init__()
        self._rivals: dict[Access, dict[Access, int]] = {}

    def run(self, stages: list[Stage]) -> list[Conflict]:
        self._rivals = {access: {} for event in events_of(stages) for access in event.accesses}
        placed = [access for access in self._rivals if access.view.allocation.is_placed]
        placed.sort(key=lambda access: access.view.start)
        for index, one in enumerate(placed):
            for other in placed[index + 1 :]:
                if other.view.start >= one.view.end:
                    break
                if one.view.allocation is not other.view.allocation:
                    self._compare(one, other)
        return super().run(stages if any(self._rivals.values()) else [Stage(0)])

    def _compare(self, one: Access, other: Access) -> None:
        are_scratch = one.view.allocation.is_scratch and other.view.allocation.is_scratch
        are_together = are_side_by_side(one.partition, other.partition)
        are_together |= (
            are_scratch
            and one.op is other.op
            and one.partition == other.partition
            and isinstance(one.op.form.meaning, Fork)
        )
        if (are_scratch and not are_together) or not (one.use.writes or other.use.writes):
            return
        address = common_address(one.view, other.view)
        if address is None:
            return
        self._rivals[one][other] = self._rivals[other][one] = address
        if are_together:
            first, second = sorted((one, other), key=lambda access: access.op.line)
            self.conflicts.add(Conflict(first, second, address, one.is_sure and other.is_sure))

    def step(self, facts: Facts, event: Event) -> Facts:
        for access in (*event.kept, *event.freed):
            for fact in facts:
                is_its = fact.access.view.allocation is access.view.allocation
                if is_its and fact.state is _State.DISTURBED:
                    self._report(fact, access, is_sure=False)
        if renewed := {*event.allocated, *(a.view.allocation for a in event.freed if a.is_exact)}:
            facts = frozenset(
                fact
                for fact in facts
                if fact.access.view.allocation not in renewed
                or (fact.state is IN_FLIGHT and fact.access.use.queue is not SIGNALLED)
            )
        for access in event.accesses:
            if self._rivals[access]:
                facts = self._accessed(facts, access)
        started = (fact for fact in issued(event) if self._rivals[fact.access])
        facts, ended = after_queues(facts.union(started), event)
        if isinstance(event.op.form.meaning, Fork | InvalidateBarrier):
            # Another partition may be the one that waits, and no wait follows an invalidation.
            ended = [f for f in facts if f.state is IN_FLIGHT and f.access.use.queue is SIGNALLED]
            facts = facts.difference(ended)
        signalled = (fact.access for fact in ended if fact.access.use.queue is SIGNALLED)
        return facts.union(Fact(_State.LINGERING, access, False) for access in signalled)

    def _accessed(self, facts: Facts, access: Access) -> Facts:
        rivals, use, view = self._rivals[access], access.use, access.view
        added, dropped = [], []
        for fact in facts:
            is_sure = fact.is_sure and access.is_sure
            if fact.access in rivals:
                if fact.state is IN_FLIGHT:
                    conflict = Conflict(fact.access, access, rivals[fact.access], is_sure)
                    self.conflicts.add(conflict._replace(is_in_flight=True))
                elif use.writes and fact.state in _SPOILT:
                    added.append(Fact(_SPOILT[fact.state], fact.access, is_sure, other=access))
            elif (
                fact.state is _State.OVERWRITTEN
                and fact.other in rivals
                and fact.access.view.allocation is view.allocation
                and common_address(fact.access.view, view) is not None
            ):
                if use.reads:
                    self._report(fact, access, is_sure)
                elif access.is_exact and covers(view, fact.access.view):
                    dropped.append(fact)
                elif access.is_exact:  # this write may or may not restore all that was lost
                    dropped.append(fact)
                    added.append(fact._replace(is_sure=False))
        if use.writes and not view.allocation.is_scratch:
            added.append(Fact(_State.HELD, access, access.is_sure))
        return facts.difference(dropped).union(added)

    def _report(self, fact: Fact, reader: Access, is_sure: bool) -> None:
        assert fact.other is not None
        rivals = self._rivals[fact.other]
        address = max(rivals[fact.access], rivals.get(reader, 0))
        self.conflicts.add(Conflict(fact.access, fact.other, address, is_sure, reader=reader))
