"""Asynchronous copies through pointers and to tensor memory, and the waits for a queue of work.

The copies of a descriptor's block are in `descriptors`, and asynchronous products in `dot`.
"""

from collections.abc import Callable
from dataclasses import replace

from verifier.ir.attributes import Named
from verifier.ir.module import Form
from verifier.ir.types import ShapedType, Type, shape_of
from verifier.ops.conduct import (
    SIGNALLED,
    Agent,
    Conduct,
    Use,
    given,
    signals,
)
from verifier.ops.families.local import local_buffer
from verifier.ops.families.memory import load, pointers
from verifier.ops.families.syntax import ARROW, BARE
from verifier.ops.meanings.asynchronous import (
    Arrive,
    Await,
    CommitGroup,
    CopyScales,
    Issue,
    Queue,
)
from verifier.ops.meanings.on_memory import LocalBuffer, Padding, Read, Write
from verifier.ops.signature import operand, optional
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, integer, keywords, op

_WAIT = ("tokens*:tok -> tok?", "$tokens*")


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


def _engine_fills(form: Form, buffer: int) -> Conduct:
    sources = [Use(n, True, False, Agent.ENGINE) for n in form.roles.get("source", ())]
    uses = (*sources, Use(buffer, False, True, Agent.ENGINE))
    return Conduct((*(use._replace(queue=SIGNALLED) for use in uses), *signals(form)))


_ENGINE_FILLS = given("buffer", _engine_fills)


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
    through_registers="tt.load",
)
op(
    "amdg.buffer_load_to_local",
    "buffer:M ptr:P offsets:O mask?:bool(O) other?:V stride?:i32 -> tok",
    "$ptr [ $offsets ] < mask = $mask > < other = $other > < stride = $stride > into $buffer"
    " : P [ O ] V? -> M",
    meaning=_copy_to_local(Padding.ZERO),
    alike="*",
    effect=Effect.READS_GLOBAL | Effect.WRITES_LOCAL,
    through_registers="amdg.buffer_load",
)
op(
    "amdg.async_copy_local_to_global",
    "buffer:M ptr:P mask?:bool(P) -> tok",
    "$buffer $ptr < mask $mask > : M -> P",
    meaning=_copy_to_global,
    effect=Effect.WRITES_GLOBAL | Effect.LOCAL,
    through_registers="tt.store",
)
op(
    "ttng.tmem_copy",
    "source:S buffer:M barrier?:B ->",
    "$source $buffer $barrier? : S M B?",
    "$source $buffer $barrier? : FUNCTION",
    meaning=_copy_to_tensor_memory,
    effect=Effect.LOCAL,
    placed=True,
    conduct=_ENGINE_FILLS,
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
    *BARE,
    meaning=_counted(Queue.STORES, "pendings"),
    reads="pendings read_only",
    effect=Effect.ANY,
)
op("amdg.memory_counter_wait", meaning=Await(queue=Queue.COPIES), **AS_IF_UNKNOWN)
op("amdgpu.memory_counter_wait", meaning=Await(queue=Queue.COPIES), **AS_IF_UNKNOWN)


# Asks for the work of a cluster that has yet to be launched
op(
    "ttng.clc_try_cancel",
    "buffer:M barrier:B ->",
    "$buffer $barrier : M B",
    effect=Effect.ANY,
    conduct=_ENGINE_FILLS,
)
op("ttng.clc_try_cancel_sync", "-> R", ": R", effect=Effect.ANY)
op(
    "ttng.clc_load_result",
    *ARROW,
    effect=Effect.READS_LOCAL,
    conduct=Conduct((Use(0, True, False, Agent.EVERY_THREAD),)),
)
op("ttng.clc_is_canceled", *ARROW)
op("ttng.clc_get_program_id", ARROW[0], "$source @dim : T -> R", enums={"dim": keywords("x y z")})
