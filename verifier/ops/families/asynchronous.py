"""Asynchronous copies through pointers, and the waits, barriers and fences that order all work.

The copies of a descriptor's block are in `descriptors`, and asynchronous products in `dot`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from verifier.ir.attributes import Named
from verifier.ir.module import Form, Module
from verifier.ir.types import ShapedType, Type, shape_of
from verifier.ops.families.local import local_buffer
from verifier.ops.families.memory import load, pointers
from verifier.ops.families.syntax import ARROW
from verifier.ops.meanings.asynchronous import (
    Arrive,
    Await,
    AwaitPhase,
    CommitGroup,
    CopyScales,
    CreateAref,
    EnterAref,
    ExitAref,
    Fence,
    InitBarrier,
    InvalidateBarrier,
    Issue,
    Queue,
    Signal,
    ViewAref,
)
from verifier.ops.meanings.control_flow import Fork, ForkInScope
from verifier.ops.meanings.on_memory import LocalBuffer, Padding, Read, Write
from verifier.ops.signature import operand, optional
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, by_integer, integer, keywords, op

_WAIT = ("tokens*:tok -> tok?", "$tokens*")
_BARE = ("->", "")


def _copy_to_local(padding: Padding) -> Callable[[Form], Issue]:
    def meaning(form: Form) -> Issue:
        read = replace(load(padding)(form), is_padded_by_target=padding is Padding.USUALLY_ZERO)
        return Issue(Write(local_buffer(form), read), queue=Queue.COPIES)

    return meaning


def _copy_to_global(form: Form) -> Issue:
    return Issue(Write(pointers(form), Read(local_buffer(form))), queue=Queue.COPIES)


def _encoding_name(type_: Type) -> str | None:
    encoding = type_.encoding if isinstance(type_, ShapedType) else None
    return encoding.name if isinstance(encoding, Named) else None


def holds_scales(buffer: Type) -> bool:
    """Whether it is a buffer of scales in tensor memory, which has no axis for slots."""
    return _encoding_name(buffer) == "#ttng.tensor_memory_scales_encoding"


def _copy_to_tensor_memory(form: Form) -> Issue:
    source, buffer, barrier = operand(form, "source"), local_buffer(form), optional(form, "barrier")
    types = form.type_of("source"), form.type_of("buffer")
    # Scales in a linear layout have their chunks written out as views, so they are a matrix too.
    is_plain = not holds_scales(types[1]) or _encoding_name(types[0]) == "#ttg.shared_linear"
    work: Write | CopyScales = CopyScales(source, buffer.buffer)
    if is_plain and shape_of(types[0]) == shape_of(types[1]):
        work = Write(buffer, Read(LocalBuffer(source)))
    arrivals = () if barrier is None else (Arrive(barrier, 1, None, after=Queue.TENSOR_CORE),)
    return Issue(work, None, arrivals, Queue.TENSOR_CORE)


def _counted(queue: Queue, key: str, **how: bool) -> Callable[[Form], Await]:
    """The meaning of a wait whose attribute `key` says how many groups may stay pending."""
    return lambda form: Await(
        queue=queue,
        pending=integer(form, key),
        only_reads=bool(form.attributes.get("read_only")),
        **how,
    )


op(
    "ttg.async_copy_global_to_local",
    "ptr:P buffer:M mask?:bool(P) other?:val(P) -> tok",
    "$ptr $buffer < mask $mask > < other $other > : P -> M",
    meaning=_copy_to_local(Padding.USUALLY_ZERO),
    effect=Effect.READS_GLOBAL | Effect.WRITES_LOCAL,
    defaults={"isVolatile": False},
)
op(
    "amdg.buffer_load_to_local",
    "buffer:M ptr:P offsets:O mask?:bool(O) other?:V stride?:i32 -> tok",
    "$ptr [ $offsets ] < mask = $mask > < other = $other > < stride = $stride > into $buffer"
    " : P [ O ] V? -> M",
    meaning=_copy_to_local(Padding.ZERO),
    alike="*",
    effect=Effect.READS_GLOBAL | Effect.WRITES_LOCAL,
)
op(
    "amdg.async_copy_local_to_global",
    "buffer:M ptr:P mask?:bool(P) -> tok",
    "$buffer $ptr < mask $mask > : M -> P",
    meaning=_copy_to_global,
    effect=Effect.WRITES_GLOBAL | Effect.LOCAL,
)
op(
    "ttng.tmem_copy",
    "source:S buffer:M barrier?:B ->",
    "$source $buffer $barrier? : S M B?",
    "$source $buffer $barrier? : FUNCTION",
    meaning=_copy_to_tensor_memory,
    effect=Effect.LOCAL,
    placed=True,
)
op(
    "ttng.async_shared_store",
    "value:T buffer:M barrier:B ->",
    "$value $buffer $barrier : T -> M B",
    effect=Effect.LOCAL,
)

op(
    "ttg.async_commit_group",
    _WAIT[0],
    "< tokens > $tokens*",
    meaning=CommitGroup(),
    effect=Effect.ANY,
)
op("ttg.async_wait", *_WAIT, meaning=_counted(Queue.COPIES, "num"), reads="num", effect=Effect.ANY)
op(
    "amdg.async_wait",
    *_WAIT,
    meaning=lambda form: Await(queue=Queue.COPIES, instructions=integer(form, "num_inst")),
    reads="num_inst ttg.num_commit_groups",
    effect=Effect.ANY,
)
op(
    "amdg.async_tdm_wait",
    *_WAIT,
    meaning=_counted(Queue.TRANSFERS, "num", obeys_tokens=True),
    reads="num",
    effect=Effect.ANY,
)
op(
    "amdg.async_tdm_intrinsic_wait",
    *_WAIT,
    meaning=lambda form: Await(queue=Queue.TRANSFERS, instructions=integer(form, "count")),
    reads="count ttg.num_tdm_ops",
    effect=Effect.ANY,
)
op(
    "ttng.warp_group_dot_wait",
    "values*:T -> T*",
    "$values* : T*",
    meaning=_counted(Queue.DOTS, "pendings", gives_operands=True),
    reads="pendings",
    effect=Effect.ANY,
)
op(
    "ttng.async_tma_store_wait",
    *_BARE,
    meaning=_counted(Queue.STORES, "pendings"),
    reads="pendings read_only",
    effect=Effect.ANY,
)
op("amdg.memory_counter_wait", meaning=Await(queue=Queue.COPIES), **AS_IF_UNKNOWN)
op("amdgpu.memory_counter_wait", meaning=Await(queue=Queue.COPIES), **AS_IF_UNKNOWN)

op("gpu.barrier", meaning=Fence(), effect=Effect.ANY)
op("ttg.barrier local_barrier", meaning=Fence(), effect=Effect.ANY)
op("ttng.fence_async_shared", *_BARE, meaning=Fence(), effect=Effect.LOCAL)
op("ttng.tmem_wait", "->", "@kind", meaning=Fence(), effect=Effect.LOCAL)
op("rocdl.sched.barrier s.setprio", meaning=Fence(), effect=Effect.LOCAL)
op("rocdl.s.barrier", meaning=Fence(joins_threads=True), **AS_IF_UNKNOWN)
op("rocdl.sched.group.barrier", meaning=Fence(), **AS_IF_UNKNOWN)
op("amdg.cond_barrier", meaning=Await(), reads="syntax", **AS_IF_UNKNOWN)
op("amdgpu.cond_barrier", meaning=Await(), reads="syntax", **AS_IF_UNKNOWN)

# Between the programs of a cluster, and between kernels
_CLUSTER: dict[str, Any] = {"effect": Effect.ANY, "defaults": {"relaxed": False}}
op("ttng.cluster_arrive", *_BARE, meaning=Signal(), **_CLUSTER)
op("ttng.cluster_wait", *_BARE, meaning=Await(), **_CLUSTER)
# The CTAs of a cluster have one program id, so all of them come to a barrier or none does.
op("ttng.cluster_barrier", *_BARE, meaning=Fence(), **_CLUSTER)
op("ttng.fence_mbarrier_init_release_cluster", *_BARE, meaning=Fence(), effect=Effect.ANY)
op("amdg.cluster_barrier_arrive", meaning=Signal(), **AS_IF_UNKNOWN)
op("amdg.cluster_barrier_wait", meaning=Await(), **AS_IF_UNKNOWN)
op("tt.grid_dependency_launch_dependents", meaning=Signal(), **AS_IF_UNKNOWN)
op("tt.grid_dependency_wait", meaning=Await(), effect=Effect.GLOBAL)
op("ttng.clc_try_cancel", "buffer:M barrier:B ->", "$buffer $barrier : M B", effect=Effect.ANY)
op("ttng.clc_try_cancel_sync", "-> R", ": R", effect=Effect.ANY)
op("ttng.clc_load_result", *ARROW, effect=Effect.READS_LOCAL)
op("ttng.clc_is_canceled", *ARROW)
op("ttng.clc_get_program_id", ARROW[0], "$source @dim : T -> R", enums={"dim": keywords("x y z")})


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


op(
    "ttng.init_barrier",
    "barrier:M ->",
    "$barrier @count : M",
    meaning=by_integer("count", InitBarrier),
    reads="count",
    effect=Effect.LOCAL,
)
op(
    "ttng.inval_barrier",
    "barrier:M ->",
    "$barrier : M",
    meaning=InvalidateBarrier(),
    effect=Effect.LOCAL,
)
op(
    "ttng.barrier_expect",
    "barrier:M predicate:i1 ->",
    "$barrier @size $predicate : M",
    meaning=_arrive,
    reads="count size",
    effect=Effect.LOCAL,
)
op(
    "ttng.arrive_barrier",
    "barrier:M predicate?:i1 ->",
    "$barrier @count $predicate? : M",
    meaning=_arrive,
    reads="count size",
    effect=Effect.ANY,
)
op(
    "ttng.tc_gen5_commit",
    "barrier:M predicate?:i1 buffers*:B ->",
    "$barrier $predicate? < descs $buffers* > : M B*",
    meaning=_commit,
    effect=Effect.ANY,
)
op(
    "ttng.wait_barrier",
    "barrier:M phase:i32 predicate?:i1 buffers*:B ->",
    "$barrier $phase $predicate? < deps $buffers* > : M B*",
    meaning=_wait,
    effect=Effect.ANY,
)
op("ttng.async_copy_mbarrier_arrive", "barrier:M ->", "$barrier : M", effect=Effect.ANY)
op("amdg.init_barrier", "barrier:M ->", "$barrier @count : M", effect=Effect.LOCAL)
op("amdg.wait_barrier", "barrier:M phase:i32 ->", "$barrier $phase : M", effect=Effect.ANY)
op("amdg.arrive_barrier", "barrier:M -> R", "$barrier @count : M -> R", effect=Effect.ANY)
op("amdg.async_copy_mbarrier_arrive", "barrier:M ->", "$barrier : M", effect=Effect.ANY)

# The channels between partitions, before they are lowered to barriers. Their stages and phases are
# placeholders, until the pass that assigns them replaces the arefs.
_AWAITED = {
    "tc5mma": Queue.TENSOR_CORE,
    "tmem_copy": Queue.TENSOR_CORE,
    "cp_async": Queue.COPIES,
    "wgmma": Queue.DOTS,
}


def _partition(form: Form) -> int | None:
    """The partition that an op is marked for, while all of them still share one loop."""
    marked = form.attributes.get("ttg.partition")
    first = marked[0] if isinstance(marked, tuple) and marked else marked
    return first if isinstance(first, int) else None


def is_in_program_order(module: Module) -> bool:
    """Whether ops are only marked for partitions, so that the order of the text is one of many."""
    is_split = any(isinstance(form.meaning, Fork | ForkInScope) for form in module.forms)
    return not is_split and any(_partition(form) is not None for form in module.forms)


def _enter(is_put: bool) -> Callable[[Form], EnterAref]:
    return lambda form: EnterAref(is_put, _partition(form))


def _exit(is_put: bool) -> Callable[[Form], ExitAref]:
    def meaning(form: Form) -> ExitAref:
        listed = form.attributes.get("async_ops")
        kinds = [k for k in listed if isinstance(k, Named)] if isinstance(listed, tuple) else []
        after = tuple(_AWAITED[p] for k in kinds for p in map(str, k.params) if p in _AWAITED)
        return ExitAref(is_put, _partition(form), operand(form, "slot"), after)

    return meaning


# An aref's type is printed with and without its name, so it is left out of the signatures.
_ENTER = ("aref:_ stage?:i32 phase?:i32 -> R*", "$aref < [ $stage $phase ] > : A -> R*")
_EXIT = ("aref:_ slot:tok stage?:i32 ->", "$aref < [ $stage ] > $slot [ @async_ops* ] : A K")
op("nvws.aref.put.enter", *_ENTER, meaning=_enter(is_put=True), effect=Effect.ANY)
op("nvws.aref.get.enter", *_ENTER, meaning=_enter(is_put=False), effect=Effect.ANY)
op("nvws.aref.put.exit", *_EXIT, meaning=_exit(is_put=True), reads="async_ops", effect=Effect.ANY)
op("nvws.aref.get.exit", *_EXIT, meaning=_exit(is_put=False), reads="async_ops", effect=Effect.ANY)
op(
    "nvws.aref.buffer",
    "aref:_ slot:tok stage?:i32 -> R*",
    "$aref < [ $stage ] > $slot : A K -> R*",
    meaning=lambda form: ViewAref(operand(form, "slot")),
    effect=Effect.ANY,
)
op("nvws.aref.create", "buffers*:_ -> _", "$buffers* : A", meaning=CreateAref(), effect=Effect.ANY)
op("nvws.aref.phi", "local:T remote:T -> T", "$local $remote : T")
op(
    "nvws.create_token producer_acquire producer_commit consumer_wait consumer_release",
    **AS_IF_UNKNOWN,
)
