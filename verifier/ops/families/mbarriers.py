"""Mbarriers: counters in shared memory, at which threads and engines arrive and threads wait."""

from collections.abc import Callable
from functools import partial

from verifier.ir.module import Form
from verifier.ops.conduct import (
    SIGNALLED,
    Agent,
    Conduct,
    Orders,
    Use,
    Wait,
    given,
    signals,
)
from verifier.ops.meanings.asynchronous import (
    Arrive,
    AwaitPhase,
    InitBarrier,
    InvalidateBarrier,
    Queue,
)
from verifier.ops.signature import operand, operands, optional
from verifier.ops.spec import Effect, by_integer, integer, op


def _arrive(form: Form) -> Arrive | None:
    count = integer(form, "count") if "count" in form.attributes else 1
    size = integer(form, "size") if "size" in form.attributes else 0
    if count is None or size is None:
        return None
    return Arrive(operand(form, "barrier"), count, optional(form, "predicate"), size)


def _commit(form: Form) -> Arrive:
    return Arrive(operand(form, "barrier"), 1, optional(form, "predicate"), 0, Queue.TENSOR_CORE)


def _wait(form: Form) -> AwaitPhase:
    return AwaitPhase(operand(form, "barrier"), operand(form, "phase"), optional(form, "predicate"))


def _set_by_leader(reads: bool) -> Callable[[Form], Conduct | None]:
    def conduct(_: Form, barrier: int) -> Conduct:
        return Conduct((Use(barrier, reads, True, Agent.LEADER, is_mbarrier=True),))

    return given("barrier", conduct)


def _all_wait(form: Form, barrier: int) -> Conduct:
    use = Use(barrier, True, False, Agent.EVERY_THREAD, is_atomic=True, is_mbarrier=True)
    use = use._replace(predicate=optional(form, "predicate"))
    return Conduct((use,), operands(form, "buffers"), wait=Wait(SIGNALLED, 0, ends_open_group=True))


def _leader_arrives(form: Form, _: int) -> Conduct:
    """One thread arrives for all, so the lowering puts a barrier first."""
    return Conduct(signals(form), operands(form, "buffers"), before=Orders.LOCAL)


def _all_arrive(form: Form, _: int, signals_copies: bool = False) -> Conduct:
    return Conduct(signals(form, Agent.EVERY_THREAD), signals_copies=signals_copies)


_ALL_WAIT, _LEADER_ARRIVES = given("barrier", _all_wait), given("barrier", _leader_arrives)
_ALL_ARRIVE = given("barrier", _all_arrive)
_COPIES_ARRIVE = given("barrier", partial(_all_arrive, signals_copies=True))

op(
    "ttng.init_barrier",
    "barrier:M ->",
    "$barrier @count : M",
    meaning=by_integer("count", InitBarrier),
    reads="count",
    effect=Effect.LOCAL,
    conduct=_set_by_leader(reads=False),
)
op(
    "ttng.inval_barrier",
    "barrier:M ->",
    "$barrier : M",
    meaning=InvalidateBarrier(),
    effect=Effect.LOCAL,
    conduct=_set_by_leader(reads=True),
)
op(
    "ttng.barrier_expect",
    "barrier:M predicate:i1 ->",
    "$barrier @size $predicate : M",
    meaning=_arrive,
    reads="count size",
    effect=Effect.LOCAL,
    conduct=_LEADER_ARRIVES,
)
op(
    "ttng.arrive_barrier",
    "barrier:M predicate?:i1 ->",
    "$barrier @count $predicate? : M",
    meaning=_arrive,
    reads="count size",
    effect=Effect.ANY,
    conduct=_LEADER_ARRIVES,
)
op(
    "ttng.tc_gen5_commit",
    "barrier:M predicate?:i1 buffers*:B ->",
    "$barrier $predicate? < descs $buffers* > : M B*",
    meaning=_commit,
    effect=Effect.ANY,
    conduct=_LEADER_ARRIVES,
)
op(
    "ttng.wait_barrier",
    "barrier:M phase:i32 predicate?:i1 buffers*:B ->",
    "$barrier $phase $predicate? < deps $buffers* > : M B*",
    meaning=_wait,
    effect=Effect.ANY,
    conduct=_ALL_WAIT,
)
op(
    "ttng.async_copy_mbarrier_arrive",
    "barrier:M ->",
    "$barrier : M",
    effect=Effect.ANY,
    conduct=_COPIES_ARRIVE,
)
op(
    "amdg.init_barrier",
    "barrier:M ->",
    "$barrier @count : M",
    effect=Effect.LOCAL,
    conduct=_set_by_leader(reads=False),
)
op(
    "amdg.wait_barrier",
    "barrier:M phase:i32 ->",
    "$barrier $phase : M",
    effect=Effect.ANY,
    conduct=_ALL_WAIT,
)
op(
    "amdg.arrive_barrier",
    "barrier:M -> R",
    "$barrier @count : M -> R",
    effect=Effect.ANY,
    conduct=_ALL_ARRIVE,
)
op(
    "amdg.async_copy_mbarrier_arrive",
    "barrier:M ->",
    "$barrier : M",
    effect=Effect.ANY,
    conduct=_COPIES_ARRIVE,
)
