"""The checks that barriers and proxy fences order the accesses which need it."""

from __future__ import annotations

from bisect import bisect_left
from enum import Enum, auto

from verifier.ir.module import Module, Op
from verifier.ops.conduct import SIGNALLED, Agent, Cluster, Orders
from verifier.ops.leading_warps import is_copied_by_leaders
from verifier.ops.meanings.asynchronous import Queue
from verifier.ops.meanings.control_flow import Fork
from verifier.ops.spec import Effect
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
from verifier.rules.shared_memory.extents import Allocation, Memory, common_address
from verifier.rules.shared_memory.rule import WARP_GROUP
from verifier.rules.shared_memory.threads import race
from verifier.targets.target import target_of


class _State(Enum):
    PENDING = auto()
    HALF_ORDERED = auto()  # one barrier has passed, while half of the warps are one barrier behind
    RELEASED = auto()  # at a cluster's barrier, whose wait will order it
    SIGNALLED = auto()  # a copy whose end an mbarrier will report
    PAST_BARRIER = auto()  # other threads have gone on, though no wait has completed the access
    LATE = auto()  # then a wait has completed it, which other threads learn at the next barrier


HALF_ORDERED = _State.HALF_ORDERED
_UNFINISHED = IN_FLIGHT, _State.SIGNALLED


def _doubted(facts: Facts) -> Facts:
    return frozenset(fact._replace(is_sure=False) for fact in facts)


def _overwritten(facts: Facts, write: Access) -> Facts:
    """The facts after a write that may hide earlier accesses to its bytes from an engine."""
    return frozenset(
        fact._replace(is_sure=False)
        if fact.is_sure and common_address(fact.access.view, write.view) is not None
        else fact
        for fact in facts
    )


def _in_cluster_barrier(facts: Facts, part: Cluster) -> Facts:
    """The facts after a part of a cluster's barrier. Its wait orders only what was released.

    A relaxed arrival releases only the accesses to mbarriers, as Triton takes it to.
    """
    kept = []
    for fact in facts:
        is_over = Cluster.ARRIVES in part and fact.access.use.is_mbarrier
        is_released = is_over or Cluster.RELEASES in part
        if is_released and fact.state is not IN_FLIGHT:
            fact = fact._replace(state=_State.RELEASED)
        if Cluster.WAITS not in part or fact.state is IN_FLIGHT:
            kept.append(fact)
        elif fact.state is not _State.RELEASED:
            kept.append(fact._replace(is_sure=False))
    return frozenset(kept)


class Races(Check):
    """Two accesses to one address, of which one writes, by threads that no barrier orders.

    An access is pending until the next barrier. An asynchronous one becomes so at the wait that
    completes it, since each thread waits only for its own. With `ignores_fences`, the barriers
    that are ops of their own, or end a wait for products, count for nothing.
    """

    def __init__(self, module: Module, ignores_fences: bool = False) -> None:
        super().__init__()
        self._module, self._ignores_fences, target = module, ignores_fences, target_of(module)
        self._has_lockstep_lanes = bool(target and target.has_lockstep_lanes)
        self._races: dict[tuple[Access, Access], Conflict | None] = {}
        self._shifts: list[Op] = []

    def run(self, stages: list[Stage]) -> list[Conflict]:
        shifts = {event.op for event in events_of(stages) if event.conduct.shifts_warps}
        self._shifts = sorted(shifts, key=lambda op: op.line)
        return super().run(stages)

    def step(self, facts: Facts, event: Event) -> Facts:
        conduct, op = event.conduct, event.op
        is_plain_barrier = not (op.operands or op.results or op.regions)
        if self._ignores_fences and is_plain_barrier:
            pass
        elif conduct.cluster:
            facts = _in_cluster_barrier(facts, conduct.cluster)
        elif conduct.before:
            facts = self._ordered(facts, conduct.before, event)
        for access in event.accesses:
            for fact in facts:
                if fact.state is not IN_FLIGHT and (found := self._race(fact.access, access)):
                    self.conflicts.add(found._replace(is_sure=found.is_sure and fact.is_sure))
        if event.accesses:
            plain = (Fact(_State.PENDING, each) for each in event.accesses if not each.use.queue)
            counted = (fact for fact in issued(event) if fact.access.use.queue is not SIGNALLED)
            facts = facts.union(plain, counted)
        facts, completed = after_queues(facts, event)
        for fact in completed:
            # One warp's wait for a product ends the reads of its whole warp group.
            if fact.access.use.queue is not Queue.DOTS or fact.access.warps > WARP_GROUP:
                facts |= {Fact(_State.PENDING, fact.access, fact.is_sure)}
        if conduct.may_order or conduct.shifts_warps:
            facts = _doubted(facts)
        if conduct.after and not (self._ignores_fences and conduct.joins_groups):
            return self._ordered(facts, conduct.after, event)
        return facts

    def _ordered(self, facts: Facts, orders: Orders, event: Event) -> Facts:
        """The facts that outlast a barrier."""
        passed = bisect_left(self._shifts, event.op.line, key=lambda op: op.line)
        shift = self._shifts[passed - 1] if passed % 2 else None
        if self._shifts and not shift:  # a barrier in another function may be called between two
            owner = self._module.function_at
            shift = next((x for x in self._shifts if owner(x.line) != owner(event.op.line)), None)
        kept = []
        for fact in facts:
            is_global = fact.access.view.allocation.memory is Memory.GLOBAL
            if fact.state is IN_FLIGHT:
                kept.append(fact)
            elif (Orders.GLOBAL if is_global else Orders.LOCAL) not in orders:
                # The threads meet all the same, which on most chips orders every access.
                kept.append(fact._replace(is_sure=False))
            elif (
                shift
                and fact.state is _State.PENDING
                and not is_copied_by_leaders(fact.access.op, shift, self._module)
            ):
                kept.append(Fact(_State.HALF_ORDERED, fact.access, is_sure=False))
        return frozenset(kept)

    def _race(self, first: Access, second: Access) -> Conflict | None:
        one, other = first.use, second.use
        if not (one.writes or other.writes) or (one.is_atomic and other.is_atomic):
            return None
        if (first, second) not in self._races:
            address = common_address(first.view, second.view)
            self._races[first, second] = (
                None if address is None else race(first, second, address, self._has_lockstep_lanes)
            )
        return self._races[first, second]


class ProxyFences(Check):
    """An engine's access to shared memory, after a thread's access that no proxy fence follows.

    A partition that signals an mbarrier hands the unfenced accesses that it knows of to those
    that wait on it. Any other way to signal, and an mbarrier that is not known, reaches them all.
    Unless `demands_for_copies`, an asynchronous copy through pointers gives no sure conflict.
    """

    def __init__(self, demands_for_copies: bool, ignores_fences: bool = False) -> None:
        super().__init__()
        self._demands_for_copies, self._ignores_fences = demands_for_copies, ignores_fences
        self._handed: dict[Allocation | None, set[Fact]] = {}
        self._fenced: set[Partition] = set()

    def run(self, stages: list[Stage]) -> list[Conflict]:
        self._fenced = {e.partition for e in events_of(stages) if e.conduct.fences_proxy}
        if all(use.agent is not Agent.ENGINE for e in events_of(stages) for use in e.conduct.uses):
            return []
        while True:
            handed = sum(map(len, self._handed.values()))
            conflicts = super().run(stages)
            if handed == sum(map(len, self._handed.values())):
                return conflicts

    def _is_fence(self, event: Event) -> bool:
        return event.conduct.fences_proxy and not self._ignores_fences

    def step(self, facts: Facts, event: Event) -> Facts:
        if self._is_fence(event):
            return frozenset(fact for fact in facts if fact.state in _UNFINISHED)
        conduct = event.conduct
        is_signal = conduct.cluster or (conduct.may_order and not conduct.hands_over)
        is_atomic = event.op.form.spec.effect & Effect.WRITES_GLOBAL and event.op.results
        if event.partition and (is_signal or (is_atomic and (conduct.before or conduct.after))):
            self._hand_over(facts, None)
            facts = self._received(facts, None, event.partition)
        if conduct.signals_copies:  # they end at a later wait, so no fence until then orders them
            copies = [fact.access for fact in facts if fact.state is IN_FLIGHT]
            facts = facts.union(Fact(_State.SIGNALLED, access, False) for access in copies)
        facts, completed = after_queues(facts, event)
        if conduct.wait and conduct.wait.queue is SIGNALLED:
            completed += (fact for fact in facts if fact.state is _State.SIGNALLED)
        facts = facts.union(Fact(_State.PENDING, fact.access, False) for fact in completed)
        for access in event.accesses:
            use = access.use
            if access.view.allocation.memory is not Memory.SHARED:
                continue
            if use.is_mbarrier:
                facts = self._exchanged(facts, access) if event.partition else facts
            elif use.agent is not Agent.ENGINE:
                is_sure = access.is_sure and (self._demands_for_copies or not use.queue)
                if use.writes and not is_sure:
                    facts = _overwritten(facts, access)
                facts |= {Fact(_State.PENDING, access, is_sure)}
                if use.queue is Queue.COPIES:  # a fence does not order it before its wait
                    facts |= {Fact(IN_FLIGHT, access, is_sure=False)}
            else:
                self._check(facts, access)
        return _doubted(facts) if event.conduct.may_order else facts

    def _check(self, facts: Facts, access: Access) -> None:
        for fact in facts:
            first = fact.access
            if fact.state not in _UNFINISHED and (access.use.writes or first.use.writes):
                address = common_address(first.view, access.view)
                if address is not None:
                    self.conflicts.add(
                        Conflict(first, access, address, fact.is_sure and access.is_sure)
                    )

    def _exchanged(self, facts: Facts, barrier: Access) -> Facts:
        allocation = barrier.view.allocation
        channel = allocation if allocation.is_sized else None
        if not barrier.use.writes:
            return self._received(facts, channel, barrier.partition)
        self._hand_over(facts, channel)
        return facts

    def _hand_over(self, facts: Facts, channel: Allocation | None) -> None:
        self._handed.setdefault(channel, set()).update(
            # Kernels in wide use hand a buffer that they have read back to TMA with no fence.
            fact._replace(is_sure=fact.is_sure and fact.access.use.writes)
            if fact.state is not _State.SIGNALLED
            else Fact(_State.PENDING, fact.access, is_sure=False)
            for fact in facts
            if fact.access.partition and fact.state is not IN_FLIGHT
        )

    def _received(self, facts: Facts, channel: Allocation | None, partition: Partition) -> Facts:
        """Which wait takes which signal is not followed, so any fence on the way leaves a doubt."""
        found = set(facts)
        for source, handed in self._handed.items():
            is_known = source is not None and source is channel
            for fact in handed if is_known or None in (source, channel) else ():
                if are_side_by_side(*(partitions := (fact.access.partition, partition))):
                    is_sure = fact.is_sure and is_known and self._fenced.isdisjoint(partitions)
                    found.add(fact._replace(is_sure=is_sure))
        return frozenset(found)


class TensorMemoryWaits(Check):
    """A thread's access to tensor memory that no wait has completed when its cells are used again.

    No conflict is sure. That of an access with itself says that it is pending at a signal to other
    partitions or CTAs.
    """

    def step(self, facts: Facts, event: Event) -> Facts:
        conduct = event.conduct
        if conduct.completes is not None:
            done = {fact for fact in facts if conduct.completes == _direction(fact.access)}
            late = (Fact(_State.LATE, f.access) for f in done if f.state is not _State.PENDING)
            return facts.difference(done).union(late)
        facts = _met(facts) if conduct.before else facts
        for first in (fact.access for fact in facts):
            if _signals(event):
                self.conflicts.add(Conflict(first, first, first.view.start, is_sure=False))
            for access in event.accesses:
                address = common_address(first.view, access.view)
                if address is not None and (first.use.writes or access.use.writes):
                    self.conflicts.add(Conflict(first, access, address, is_sure=False))
        return (_met(facts) if conduct.after else facts).union(
            Fact(_State.PENDING, access)
            for access in event.accesses
            if access.view.allocation.memory is Memory.TENSOR and access.use.agent is Agent.OWNERS
        )


def _met(facts: Facts) -> Facts:
    """The accesses to tensor memory that outlast a barrier."""
    pending = (fact.access for fact in facts if fact.state is not _State.LATE)
    return frozenset(Fact(_State.PAST_BARRIER, access) for access in pending)


def _signals(event: Event) -> bool:
    """Whether threads outside the partition may take the event for the end of its accesses."""
    arrives = any(use.is_mbarrier and use.writes for use in event.conduct.uses)
    is_fork = isinstance(event.op.form.meaning, Fork)
    return arrives or is_fork or Cluster.RELEASES in event.conduct.cluster


def _direction(access: Access) -> str:
    return "store" if access.use.writes else "load"
