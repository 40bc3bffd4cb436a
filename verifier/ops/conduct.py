"""How an op behaves among the threads of a program: who touches which memory, and what it orders.

A `Meaning` says what an op computes, as if one thread ran it. Its `Conduct` adds what Triton's
lowering makes of it: which threads or engines access each buffer, and which barriers it holds.
Most follow from the meaning. The definition of any other op states its `conduct`.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, Flag, auto
from typing import NamedTuple, TypeAlias

from verifier.core.caches import remembered
from verifier.ir.module import Form
from verifier.ir.types import MemDescType, TensorType, Type
from verifier.ops.meanings import asynchronous, control_flow, on_memory, on_tensors
from verifier.ops.meanings.asynchronous import Queue
from verifier.ops.signature import optional
from verifier.ops.spec import Effect, integer, spec_of

RESULT = -1  # in place of an operand's position: the buffer that the op allocates


class Agent(Enum):
    """Who makes an access."""

    OWNERS = auto()  # the threads that hold each element of the use's `tensor`
    LEADER = auto()  # one thread of the first warp
    EVERY_THREAD = auto()
    SOME_THREADS = auto()  # those that the lowering picks
    ENGINE = auto()  # TMA or a tensor core, which reach memory through the asynchronous proxy
    UNKNOWN = auto()  # nor is it known which elements are touched


class Mbarrier(Enum):
    """Stands in place of a queue for work whose end an mbarrier reports."""

    SIGNALLED = auto()


SIGNALLED = Mbarrier.SIGNALLED
Completion: TypeAlias = Queue | Mbarrier


class Orders(Flag):
    """The accesses that a barrier orders between the threads of a program."""

    NOTHING = 0
    LOCAL = auto()
    GLOBAL = auto()
    ALL = LOCAL | GLOBAL


class Use(NamedTuple):
    """One access to the memory that the operand at `position` names.

    Two accesses that are each `is_atomic` do not race. An mbarrier's waits and signals are atomic.
    """

    position: int
    reads: bool
    writes: bool
    agent: Agent
    tensor: Type | None = None
    queue: Completion | None = None
    is_atomic: bool = False
    is_mbarrier: bool = False
    predicate: int | None = None


class Wait(NamedTuple):
    """Completes all but the newest `spared` entries of a queue; None if the op does not say."""

    queue: Completion
    spared: int | None
    ends_open_group: bool = False  # as one does that leaves no machine instruction pending


class Cluster(Flag):
    """An op's part in a barrier between the CTAs of a cluster."""

    NOTHING = 0
    RELEASES_INITS = auto()  # the next arrival publishes the mbarriers that were set up
    RELEASES = auto()  # it publishes all accesses
    ARRIVES = auto()
    WAITS = auto()


class Conduct(NamedTuple):
    """Which threads access an op's buffers, and what the op orders.

    uses:         the accesses to shared and tensor memory
    kept:         the buffers that the op only keeps alive
    before/after: the barriers that stand before and after the accesses
    may_order:    the op is not known, and may hold any barrier or fence
    shifts_warps: some warps skip this barrier, so that each later one pairs with its neighbour
    advances:     the queue that gets a new entry
    signals_copies:   an mbarrier will report the end of the copies that are in flight
    fences_other_ctas: the proxy fence also covers the shared memory of the other CTAs
    has_warp_scratch: one warp alone uses the op's scratch
    joins_groups:     a barrier follows if the op runs on more than one warp group
    completes:        the thread waits for its own accesses to tensor memory: "load" or "store"
    hands_over:       the op passes buffers between partitions, and a later pass gives it its fences
    """

    uses: tuple[Use, ...] = ()
    kept: tuple[int, ...] = ()
    before: Orders = Orders.NOTHING
    after: Orders = Orders.NOTHING
    fences_proxy: bool = False
    fences_other_ctas: bool = False
    may_order: bool = False
    shifts_warps: bool = False
    advances: Completion | None = None
    wait: Wait | None = None
    signals_copies: bool = False
    has_warp_scratch: bool = False
    joins_groups: bool = False
    cluster: Cluster = Cluster.NOTHING
    completes: str | None = None
    hands_over: bool = False


INERT = Conduct()
BARRIER = Conduct(before=Orders.ALL)
# AMD's waits count machine instructions in the end, and keep the number of groups beside that.
_GROUPS_SPARED = ("ttg.num_commit_groups", "ttg.num_tdm_ops")


@remembered()
def conduct_of(form: Form) -> Conduct:
    """`INERT` for an op that neither touches shared or tensor memory nor orders anything."""
    buffers = [n for n, type_ in enumerate(form.operand_types) if isinstance(type_, MemDescType)]
    if isinstance(form.meaning, control_flow.Forwarding | on_memory.Free):
        return INERT
    if form.name.startswith("nvws."):  # these are gone before any buffer is placed
        return Conduct(kept=tuple(buffers), may_order=True, hands_over=True)
    stated = spec_of(form.name).conduct
    stated = stated(form) if callable(stated) else stated
    if conduct := stated or _of_queue(form, buffers) or _of_access(form):
        return conduct
    if form.spec.effect is Effect.PURE:
        return INERT
    uses = tuple(Use(position, True, True, Agent.UNKNOWN) for position in buffers)
    may_order = not form.spec.known or (form.spec.effect is Effect.ANY and form.meaning is None)
    return Conduct(uses, may_order=may_order) if uses or may_order else INERT


def signals(form: Form, agent: Agent = Agent.LEADER) -> tuple[Use, ...]:
    """The arrivals of `agent` at each mbarrier among the op's operands."""
    positions = (*form.roles.get("barrier", ()), *form.roles.get("barriers", ()))
    return tuple(Use(n, True, True, agent, is_atomic=True, is_mbarrier=True) for n in positions)


def given(role: str, conduct: Callable[[Form, int], Conduct]) -> Callable[[Form], Conduct | None]:
    """A conduct that takes one operand's position. An op in an unknown syntax gets none."""
    return lambda form: None if (at := optional(form, role)) is None else conduct(form, at)


def _of_queue(form: Form, buffers: list[int]) -> Conduct | None:
    if isinstance(meaning := form.meaning, asynchronous.Await) and meaning.queue:
        counts = [meaning.pending, *(integer(form, key) for key in _GROUPS_SPARED)]
        spared = next((count for count in counts if count is not None), None)
        wait = Wait(meaning.queue, *((0, True) if meaning.instructions == 0 else (spared, False)))
        joins = meaning.queue is Queue.DOTS and "warpGroupLocal" not in form.attributes
        return Conduct(kept=tuple(buffers), wait=wait, joins_groups=joins)
    return Conduct(advances=Queue.COPIES) if isinstance(meaning, asynchronous.CommitGroup) else None


def _of_access(form: Form) -> Conduct | None:
    work, buffer = asynchronous.work_of(form), optional(form, "buffer")
    if isinstance(work, on_memory.Allocate):
        values = form.operand_types[: work.value is not None]
        return Conduct(tuple(Use(RESULT, False, True, Agent.OWNERS, each) for each in values))
    if isinstance(work, on_tensors.MatrixProduct):
        return _of_product(form)
    if form.spec.descriptor_use and (buffer is not None or form.roles.get("buffers")):
        return _of_block_copy(form)
    if buffer is None:
        return None
    predicate = optional(form, "predicate")
    if form.roles.get("ptr"):
        tensor = form.type_of("offsets" if form.roles.get("offsets") else "ptr")
        writes = bool(form.spec.effect & Effect.READS_GLOBAL)
        return Conduct((Use(buffer, not writes, writes, Agent.OWNERS, tensor, Queue.COPIES),))
    if isinstance(work, on_memory.Write):
        use = Use(buffer, False, True, Agent.OWNERS, form.type_of("value"), predicate=predicate)
        return Conduct((use,))
    if isinstance(work, on_memory.Read):
        return Conduct((Use(buffer, True, False, Agent.OWNERS, form.result_types[0]),))
    if form.spec.effect is Effect.READS_LOCAL:
        return Conduct((Use(buffer, True, False, Agent.SOME_THREADS),))
    return None


def _of_product(form: Form) -> Conduct | None:
    accumulators = form.roles["c"]
    queue: Completion = Queue.DOTS if isinstance(form.type_of("c"), TensorType) else SIGNALLED
    # An MMA that signals a barrier does so for all threads, like a commit.
    before = Orders.LOCAL if signals(form) else Orders.NOTHING
    uses = tuple(
        Use(n, True, n in accumulators, Agent.ENGINE, None, queue)._replace(
            predicate=optional(form, "predicate")
        )
        for role in ("a", "b", "c", "a_scale", "b_scale")
        for n in form.roles.get(role, ())
        if isinstance(form.operand_types[n], MemDescType)
    )
    if not uses:
        return None
    if queue is SIGNALLED:
        return Conduct(uses + signals(form), before=before)
    is_issued = isinstance(form.meaning, asynchronous.Issue)
    return Conduct(uses, advances=queue, wait=None if is_issued else Wait(queue, 0))


def _of_block_copy(form: Form) -> Conduct:
    writes = form.spec.descriptor_use in ("load", "gather")
    is_tdm, arrivals = form.name.startswith("amdg."), signals(form)
    queue: Completion = Queue.TRANSFERS if is_tdm else Queue.STORES
    if arrivals or (writes and not is_tdm):
        queue = SIGNALLED
    agent = Agent.SOME_THREADS if is_tdm else Agent.ENGINE
    # From Triton 3.8, TDM takes its predicate from the descriptor.
    predicates = form.roles.get("predicate") or (form.roles.get("descriptor") if is_tdm else None)
    uses = tuple(
        Use(n, not writes, writes, agent, None, queue, predicate=next(iter(predicates or ()), None))
        for n in (*form.roles.get("buffer", ()), *form.roles.get("buffers", ()))
    )
    return Conduct(uses + arrivals, advances=None if queue is SIGNALLED else queue)
