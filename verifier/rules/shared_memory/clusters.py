"""The check that cluster barriers order the accesses between CTAs which need one.

All CTAs run the same code on the same offsets. So an access that reaches another CTA may meet any
other access to its addresses, until a cluster barrier stands between the two.
"""

from __future__ import annotations

from enum import Enum, auto

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, layout_of
from verifier.ir.module import Form
from verifier.ir.types import ShapedType
from verifier.ops.attributes import unread
from verifier.ops.conduct import SIGNALLED, Agent, Cluster, Use
from verifier.ops.meanings.asynchronous import Arrive, InitBarrier, Issue, Queue
from verifier.ops.meanings.control_flow import Fork, Identity
from verifier.ops.spec import Effect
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
    events_of,
)
from verifier.rules.shared_memory.extents import Memory, common_address

_ACROSS_CTAS = ("multicast", "two_ctas")


class _State(Enum):
    PENDING = auto()
    RELEASED = auto()  # the next arrival at the cluster's barrier publishes it
    PUBLISHED = auto()  # the next wait at that barrier orders it


class ClusterRaces(Check):
    """No conflict is sure. That of an access with itself says that its target may have ended.

    How the CTAs take turns on one buffer, through mbarriers, is not this check's concern. But a
    thread's access is followed by a wait on an mbarrier that another CTA signals, before the turn
    of that CTA's engine.
    """

    def run(self, stages: list[Stage]) -> list[Conflict]:
        accesses = (access for event in events_of(stages) for access in event.accesses)
        self._signalled = {x.view.allocation for x in accesses if x.use.is_mbarrier and _crosses(x)}
        return super().run(stages)

    def step(self, facts: Facts, event: Event) -> Facts:
        if part := event.conduct.cluster:
            facts = frozenset(kept for fact in facts if (kept := _after(part, fact)))
        if event.conduct.wait and any(x.view.allocation in self._signalled for x in event.accesses):
            facts = frozenset(fact._replace(is_sure=False) for fact in facts)
        for access in event.accesses:
            for earlier, has_waited in {(fact.access, not fact.is_sure) for fact in facts}:
                address = common_address(earlier.view, access.view)
                if address is not None and _needs_barrier(earlier, access, has_waited):
                    self.conflicts.add(Conflict(earlier, access, address, is_sure=False))
        new = (Fact(IN_FLIGHT if a.use.queue else _State.PENDING, a) for a in event.accesses)
        facts, ended = after_queues(facts.union(new), event)
        if isinstance(event.op.form.meaning, Fork):  # another partition may be the one that waits
            ended = [f for f in facts if f.state is IN_FLIGHT and f.access.use.queue is SIGNALLED]
            facts = facts.difference(ended)
        return facts.union(Fact(_State.PENDING, fact.access) for fact in ended)

    def end(self, facts: Facts) -> None:
        for access in (fact.access for fact in facts if fact.state is not IN_FLIGHT):
            if _crosses(access):
                self.conflicts.add(Conflict(access, access, access.view.start, is_sure=False))


def _after(part: Cluster, fact: Fact) -> Fact | None:
    state = fact.state
    is_released = Cluster.RELEASES in part or (
        Cluster.RELEASES_INITS in part and _sets_up(fact.access)
    )
    if state is _State.PENDING and is_released:
        state = _State.RELEASED
    if state is _State.RELEASED and Cluster.ARRIVES in part:
        state = _State.PUBLISHED
    is_ordered = state is _State.PUBLISHED and Cluster.WAITS in part
    return None if is_ordered else fact._replace(state=state)


def _sets_up(access: Access) -> bool:
    return isinstance(access.op.form.meaning, InitBarrier)


def _needs_barrier(first: Access, second: Access, has_waited: bool) -> bool:
    crossing = [access.use for access in (first, second) if _crosses(access)]
    if not crossing or not (first.use.writes or second.use.writes):
        return False
    if first.view.allocation is not second.view.allocation or _sets_up(first) or _sets_up(second):
        return True
    if first.view.allocation.is_scratch:  # the op has its own barrier before it reads
        return second.use.writes
    if not (has_waited or first.use.queue or first.use.is_mbarrier):
        return True
    return not all(use.is_mbarrier or use.queue is SIGNALLED for use in crossing)


def _crosses(access: Access) -> bool:
    allocation = access.view.allocation
    if allocation.memory is Memory.TENSOR and access.use.agent is Agent.OWNERS:
        return False  # a thread reaches only the tensor memory of its own CTA
    return _reaches_other_cta(access.op.form, access.use, allocation.is_scratch)


@remembered()
def _reaches_other_cta(form: Form, use: Use, is_scratch: bool) -> bool:
    meaning = form.meaning
    if isinstance(meaning, Fork) or (use.is_mbarrier and not (use.is_atomic and use.writes)):
        return False
    if any(form.attributes.get(key) for key in _ACROSS_CTAS) or use.agent is Agent.UNKNOWN:
        return True
    if use.is_mbarrier:
        # An mbarrier that several CTAs share has one element for all. A commit may go to a pair.
        may_spread = isinstance(meaning, Arrive) and bool(meaning.after or unread(form))
        type_ = form.operand_types[use.position]
        return may_spread or not isinstance(type_, ShapedType) or 0 in _blocks(type_)
    if use.tensor is None and use.queue:
        return isinstance(meaning, Issue) and meaning.queue is Queue.TENSOR_CORE  # for a pair
    shaped = [t for t in (*form.operand_types, *form.result_types) if isinstance(t, ShapedType)]
    blocks = {_blocks(type_) for type_ in shaped}
    is_atomic = form.spec.effect & Effect.WRITES_GLOBAL
    if is_scratch and not (is_atomic or isinstance(meaning, Identity)) and any(map(any, blocks)):
        return True  # a reduction, say, combines the shares of all CTAs
    # One CTA runs an atomic, and hands the result to those that hold copies.
    is_handed = is_scratch and is_atomic and bool(form.result_types)
    return len(blocks) > 1 or bool(is_handed and (not blocks or 0 in next(iter(blocks))))


def _blocks(type_: ShapedType) -> tuple[int, ...]:
    try:
        return layout_of(type_).bases.get("block", ())
    except NoLayoutError:
        return (0,)
