"""The check that cluster barriers order the accesses between CTAs which need one.

All CTAs run the same code on the same offsets. So an access that reaches another CTA may meet any
other access to its addresses, until a cluster barrier stands between the two.
"""

from __future__ import annotations

from enum import Enum, auto

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, layout_of
from verifier.ir.module import Form, Op
from verifier.ir.types import MemDescType, ShapedType
from verifier.ops.attributes import unread
from verifier.ops.conduct import SIGNALLED, Agent, Cluster, Use, conduct_of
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
from verifier.rules.shared_memory.ordering import ProxyFences

_MULTICAST = "multicast"
_ACROSS_CTAS = (_MULTICAST, "two_ctas")


class _State(Enum):
    PENDING = auto()
    RELEASED = auto()  # the next arrival at the cluster's barrier publishes it
    PUBLISHED = auto()  # the next wait at that barrier orders it


class ClusterRaces(Check):
    """No conflict is sure. That of an access with itself says that its target may have ended.

    The phases and counts of mbarriers are not followed, so a wait never stands in for a cluster
    barrier after a thread's access. It answers an MMA or a signal whose `other` is that mbarrier,
    and a multicast if CTAs hand buffers back on it. A fact that is answered is no longer `is_sure`.
    """

    def run(self, stages: list[Stage]) -> list[Conflict]:
        accesses = (access for event in events_of(stages) for access in event.accesses)
        self._handing_back = {x.view.allocation for x in accesses if _hands_back(x)}
        return super().run(stages)

    def step(self, facts: Facts, event: Event) -> Facts:
        if part := event.conduct.cluster:
            facts = frozenset(kept for fact in facts if (kept := _after(part, fact)))
        for access in event.accesses:
            for fact in facts:
                address = common_address(fact.access.view, access.view)
                if address is not None and _needs_barrier(fact, access):
                    self.conflicts.add(Conflict(fact.access, access, address, is_sure=False))
        facts = _with_commit(facts.union(_started(x, event) for x in event.accesses), event)
        if event.conduct.wait and event.conduct.wait.queue is SIGNALLED:
            if not all(access.happens for access in event.accesses):
                return facts
            return frozenset(self._after_wait(fact, event) for fact in facts)
        facts, ended = after_queues(facts, event)
        if isinstance(event.op.form.meaning, Fork):  # another partition may be the one that waits
            facts = frozenset(map(_after_fork, facts))
        return facts.union(Fact(_State.PENDING, fact.access) for fact in ended)

    def _after_wait(self, fact: Fact, wait: Event) -> Fact:
        access, signal = fact.access, fact.other
        is_own = any(
            signal is None or common_address(signal.view, each.view) is not None
            for each in wait.accesses
        )
        if is_own and fact.state is IN_FLIGHT and access.use.queue is SIGNALLED:
            fact = fact._replace(state=_State.PENDING)
        if _is_multicast(access):
            is_answered = any(x.view.allocation in self._handing_back for x in wait.accesses)
        else:
            is_answered = is_own and signal is not None and _crosses(signal)
        return fact._replace(is_sure=False) if is_answered else fact

    def end(self, facts: Facts) -> None:
        for access in (fact.access for fact in facts if fact.state is not IN_FLIGHT):
            if _crosses(access):
                self.conflicts.add(Conflict(access, access, access.view.start, is_sure=False))


class ClusterProxyFences(ProxyFences):
    """The conflicts in which an access reaches another CTA, so that a CTA's fence is too narrow.

    With `is_stated`, an engine does so only if its op says it: a multicast, or an MMA on two CTAs.
    """

    def __init__(self, is_stated: bool = False) -> None:
        super().__init__(demands_for_copies=False)
        self._is_stated = is_stated

    def run(self, stages: list[Stage]) -> list[Conflict]:
        found = super().run(stages)
        return [each for each in found if _crosses(each.first) or self._reaches(each.second)]

    def _reaches(self, engine: Access) -> bool:
        return _says_it_crosses(engine.op.form) if self._is_stated else _crosses(engine)

    def _is_fence(self, event: Event) -> bool:
        return event.conduct.fences_other_ctas


def _says_it_crosses(form: Form) -> bool:
    return any(form.attributes.get(key) for key in _ACROSS_CTAS)


def left_to_mbarriers(stages: list[Stage]) -> Op | None:
    """An op that reaches another CTA, and that only some mbarrier's phase keeps from other work.

    The comparison of values keeps the order of the accesses to one mutable buffer. It does not see
    another buffer at the same address, or when an immutable buffer is filled.
    """
    accesses = list({x: None for event in events_of(stages) for x in event.accesses})
    for access in filter(_crosses, accesses):
        use, view = access.use, access.view
        if not (use.queue is SIGNALLED or use.is_mbarrier or access.partition):
            continue
        types = view.allocation.op.form.result_types
        if any(isinstance(each, MemDescType) and not each.mutable for each in types) or any(
            other.view.allocation is not view.allocation
            and common_address(other.view, view) is not None
            for other in accesses
        ):
            return access.op
    return None


def _started(access: Access, event: Event) -> Fact:
    if not access.use.queue:
        return Fact(_State.PENDING, access, other=access if is_remote_signal(access) else None)
    signals = [each for each in event.accesses if each.use.is_mbarrier]
    is_copy = len(signals) == 1 and not is_by_tensor_core(access)
    return Fact(IN_FLIGHT, access, other=signals[0] if is_copy else None)


def _with_commit(facts: Facts, event: Event) -> Facts:
    """The facts once the tensor core is told to report its work to other CTAs, if it is."""
    signal = next((x for x in event.accesses if _hands_back(x) and is_by_tensor_core(x)), None)
    if signal is None:
        return facts
    return frozenset(
        fact._replace(other=signal) if is_by_tensor_core(fact.access) and not fact.other else fact
        for fact in facts
    )


def _after_fork(fact: Fact) -> Fact:
    if fact.state is IN_FLIGHT and fact.access.use.queue is SIGNALLED:
        return fact._replace(state=_State.PENDING)
    return fact._replace(is_sure=False) if is_remote_signal(fact.access) else fact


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


def _needs_barrier(fact: Fact, second: Access) -> bool:
    first, is_answered = fact.access, not fact.is_sure
    crossing = [access.use for access in (first, second) if _crosses(access)]
    if not crossing or not (first.use.writes or second.use.writes):
        return False
    if first.view.allocation is not second.view.allocation or _sets_up(first) or _sets_up(second):
        return True
    if first.view.allocation.is_scratch:  # the op has its own barrier before it reads
        return second.use.writes
    if first.use.is_mbarrier and second.use.is_mbarrier:
        return not (is_answered or (first.use.is_atomic and second.use.is_atomic))
    if first.use.queue is not SIGNALLED or any(use.queue is not SIGNALLED for use in crossing):
        return True
    return _is_multicast(second) and not is_answered  # it may land in a CTA that is not done


def _is_multicast(access: Access) -> bool:
    is_copy = access.use.queue is SIGNALLED and not is_by_tensor_core(access)
    return is_copy and access.use.writes and _crosses(access)


def _hands_back(access: Access) -> bool:
    """Whether it surely signals the CTAs that share a multicast, and announces no copy."""
    form = access.op.form
    is_arrival = getattr(form.meaning, "expected_bytes", None) == 0
    if not (is_remote_signal(access) and (is_arrival or is_by_tensor_core(access))):
        return False
    type_ = form.operand_types[access.use.position]
    is_shared = isinstance(type_, ShapedType) and 0 in _blocks(type_)
    names_buffers = is_by_tensor_core(access) and bool(conduct_of(form).kept)
    return is_shared or names_buffers or bool(form.attributes.get(_MULTICAST))


def is_remote_signal(access: Access) -> bool:
    return access.use.is_mbarrier and _crosses(access)


def is_by_tensor_core(access: Access) -> bool:
    meaning = access.op.form.meaning
    queue = meaning.queue if isinstance(meaning, Issue) else getattr(meaning, "after", None)
    return queue is Queue.TENSOR_CORE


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
    if _says_it_crosses(form) or use.agent is Agent.UNKNOWN:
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
