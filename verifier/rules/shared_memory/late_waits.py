"""The check that work which an mbarrier reports is over when another buffer takes its bytes.

Phases are not followed, so a wait is not known to end such work. But some wait must cover it
before the kernel ends. So it is over once no wait that could do so may follow.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.ir.module import Module
from verifier.ops.conduct import SIGNALLED, Agent
from verifier.ops.meanings.asynchronous import AwaitPhase, InitBarrier
from verifier.rules.shared_memory import numbers
from verifier.rules.shared_memory.clusters import is_by_tensor_core, is_remote_signal
from verifier.rules.shared_memory.events import (
    Access,
    Check,
    Conflict,
    Event,
    Fact,
    Facts,
    Stage,
    are_side_by_side,
    events_of,
)
from verifier.rules.shared_memory.extents import Allocation, common_address
from verifier.rules.shared_memory.liveness import clash, freed_by
from verifier.rules.shared_memory.rule import is_cluster


class _Work(NamedTuple):
    """The buffers that an op surely uses, and those of the mbarriers that may report its end."""

    buffers: frozenset[Allocation]
    reporters: frozenset[Allocation]

    def may_end_at(self, barrier: Access) -> bool:
        allocation = barrier.view.allocation
        are_known = allocation.is_sized and all(each.is_sized for each in self.reporters)
        return _may_wait(barrier) and (
            allocation in self.reporters or not (self.reporters and are_known)
        )


class LateWaits(Check):
    """An access to another buffer at the bytes of such work, above a wait that may be the work's.

    A fact's state is its `_Work`, and its `other` is that access. No conflict is sure.
    """

    def __init__(self, module: Module) -> None:
        super().__init__()
        self._module = module

    def run(self, stages: list[Stage]) -> list[Conflict]:
        accesses = {access for event in events_of(stages) for access in event.accesses}
        barriers = (access for access in accesses if access.use.is_mbarrier)
        self._commits = frozenset(x.view.allocation for x in barriers if is_by_tensor_core(x))
        self._in_partitions = [each for each in accesses if each.partition and _may_wait(each)]
        self._finished = dict(each for stage in stages for each in self._first_phases(stage))
        return super().run(stages)

    def step(self, facts: Facts, event: Event) -> Facts:
        if facts and (freed := freed_by(event)):  # no work may be pending on these
            facts = frozenset(
                fact
                for fact in facts
                if freed.isdisjoint((fact.access.view.allocation, *_work_of(fact).buffers))
            )
        for access in event.accesses if facts else ():
            facts = facts.union(self._overlapped(facts, access))
        if finished := self._finished.get(id(event)):
            facts = frozenset(fact for fact in facts if fact.access not in finished)
        if not (started := [x for x in event.accesses if x.use.queue is SIGNALLED]):
            return facts
        own = frozenset(x.view.allocation for x in event.accesses if x.use.is_mbarrier)
        reporters = self._commits if is_by_tensor_core(started[0]) else own
        work = _Work(_surely_used(started), reporters)
        return facts.union(Fact(work, access) for access in started)

    def _overlapped(self, facts: Facts, access: Access) -> Iterator[Fact]:
        for fact in facts:
            work, first = _work_of(fact), fact.access
            if fact.other:
                if work.may_end_at(access):
                    self._report(first, fact.other)
            elif clash(first, access) is not None and not _are_in_order(first, access):
                yield fact._replace(other=access)
                here, barriers = access.partition, self._in_partitions
                beside = (each for each in barriers if are_side_by_side(each.partition, here))
                if any(map(work.may_end_at, beside)):
                    self._report(first, access)

    def _report(self, first: Access, second: Access) -> None:
        self.conflicts.add(Conflict(first, second, clash(first, second) or 0, is_sure=False))

    def _first_phases(self, stage: Stage) -> Iterator[tuple[int, set[Access]]]:
        """By a wait's `id`, the work of the tensor core that it surely ends.

        That is the work above the first commit to a new mbarrier, if the wait is for its phase 0.
        """
        is_alone = not is_cluster(self._module)
        issued: set[Access] = set()
        committed: dict[Access, set[Access] | None] = {}  # by the access that set it up
        for event in (each for each in stage.events if each.partition is None):
            started = {x for x in event.accesses if x.use.queue and is_by_tensor_core(x)}
            issued |= started
            committed = {init: work and work - started for init, work in committed.items()}
            for access in event.accesses:
                met = [x for x in committed if common_address(x.view, access.view) is not None]
                for init in met:
                    work = committed.pop(init)
                    if access.view != init.view or not access.use.is_mbarrier:
                        continue
                    if is_by_tensor_core(access) and (is_alone or not is_remote_signal(access)):
                        committed[init] = set(issued) if work is None else work
                    elif work and access.is_exact and self._waits_for_phase_0(access):
                        yield id(event), work
                if isinstance(event.op.form.meaning, InitBarrier) and access.is_exact:
                    committed[access] = None

    def _waits_for_phase_0(self, access: Access) -> bool:
        if not isinstance(wait := access.op.form.meaning, AwaitPhase):
            return False
        phase = self._module.definitions.get(access.op.operands[wait.phase])
        is_constant = phase and not phase.operands and numbers.is_computed(phase.form)
        return bool(phase and is_constant and numbers.compute(phase.form, ()) == 0)


def _may_wait(access: Access) -> bool:
    return access.use.agent is Agent.UNKNOWN or (access.use.is_mbarrier and not access.use.writes)


def _work_of(fact: Fact) -> _Work:
    assert isinstance(fact.state, _Work)
    return fact.state


def _surely_used(started: list[Access]) -> frozenset[Allocation]:
    """The buffers of those operands that can name only one."""
    pairs = {(each.use.position, each.view.allocation) for each in started}
    positions = [position for position, _ in pairs]
    return frozenset(buffer for position, buffer in pairs if positions.count(position) == 1)


def _are_in_order(first: Access, second: Access) -> bool:
    """The tensor core runs the ops of one partition in order."""
    is_one_queue = is_by_tensor_core(first) and is_by_tensor_core(second) and second.use.queue
    return bool(is_one_queue) and first.partition == second.partition
