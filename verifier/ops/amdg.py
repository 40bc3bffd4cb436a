"""AMD's dialect. Where releases print an op differently, each form is listed."""

from collections.abc import Callable, Sequence

from verifier.ir.types import MemDescType, Type
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, op
from verifier.ops.tt import ARROW, ATOMIC_ENUMS
from verifier.ops.ttg import WAIT

_STRIDE = "< stride = $stride >"
_TYPES = ": < P -> > T"
op(
    "amdg.buffer_load",
    "ptr:P offsets:i32(T) stride?:i32 mask?:bool(T) other?:T -> T",
    f"$ptr [ $offsets ] $mask? $other? {_STRIDE} {_TYPES}",
    effect=Effect.READS_GLOBAL,
    meaning=Meaning.LOAD,
)
op(
    "amdg.buffer_store",
    "value:T ptr:P offsets:i32(T) stride?:i32 mask?:bool(T) ->",
    f"$value $ptr [ $offsets ] $mask? {_STRIDE} {_TYPES}",
    effect=Effect.WRITES_GLOBAL,
    meaning=Meaning.STORE,
)
op(
    "amdg.buffer_atomic_rmw",
    "ptr:P offsets:i32(T) value:T stride?:i32 mask?:bool(T) -> T",
    f"@atomic_rmw_op @sem @scope $value $ptr [ $offsets ] $mask? {_STRIDE} {_TYPES}",
    effect=Effect.GLOBAL,
    meaning=Meaning.ATOMIC_RMW,
    enums=ATOMIC_ENUMS,
)
op(
    "amdg.buffer_atomic_cas",
    "ptr:P offsets:i32(T) expected:T value:T stride?:i32 -> T",
    f"@sem @scope $expected $value $ptr [ $offsets ] {_STRIDE} {_TYPES}",
    effect=Effect.GLOBAL,
    meaning=Meaning.ATOMIC_CAS,
    enums=ATOMIC_ENUMS,
)
op(
    "amdg.buffer_load_to_local",
    "buffer:M ptr:P offsets:O mask?:bool(O) other?:V stride?:i32 -> tok",
    f"$ptr [ $offsets ] < mask = $mask > < other = $other > {_STRIDE} into $buffer"
    " : P [ O ] V? -> M",
    alike="*",
    effect=Effect.READS_GLOBAL | Effect.WRITES_LOCAL,
    meaning=Meaning.COPY_TO_LOCAL,
)
op(
    "amdg.async_copy_local_to_global",
    "buffer:M ptr:P mask?:bool(P) -> tok",
    "$buffer $ptr < mask $mask > : M -> P",
    effect=Effect.WRITES_GLOBAL | Effect.LOCAL,
)

op("amdg.in_thread_transpose", *ARROW, meaning=Meaning.IDENTITY)
op("amdg.extract_slice", ARROW[0], "$source [ @static_offsets* ] : T to R")
op("amdg.concat", "sources*:T -> R", "$sources* : T* -> R")
op("amdg.scaled_upcast_fp4", "source:T scale:S -> R", "$source scale $scale : T S -> R")
op("amdg.scaled_upcast_fp8", "source:T scale:S -> R", "$source scale $scale : T S -> R")
op(
    "amdg.local_load_packed_transposed local_load_packed_tranposed",
    "buffer:M token?:tok -> R",
    "$buffer < token $token > : M -> R",
    effect=Effect.READS_LOCAL,
    placed=True,
)
op("amdg.async_wait async_tdm_wait async_tdm_intrinsic_wait", *WAIT, effect=Effect.ANY)
op("amdg.init_barrier", "barrier:M ->", "$barrier @count : M", effect=Effect.LOCAL)
op("amdg.wait_barrier", "barrier:M phase:i32 ->", "$barrier $phase : M", effect=Effect.ANY)
op("amdg.arrive_barrier", "barrier:M -> R", "$barrier @count : M -> R", effect=Effect.ANY)
op("amdg.async_copy_mbarrier_arrive", "barrier:M ->", "$barrier : M", effect=Effect.ANY)
op(
    "amdg.tdm_prefetch",
    "descriptor:D indices*:i32 predicate:i1 -> R?",
    "$descriptor [ $indices* ] $predicate : D < -> R >",
    effect=Effect.READS_GLOBAL,
    placed=True,
)


def _around_buffer(leading: int, has_predicate: bool) -> Callable[[Sequence[Type]], list[int]]:
    """Offsets and predicates moved to `update_tensor_descriptor` in 3.8, and generic text stopped
    counting the operands. The types still tell: offsets stand before the buffer, a barrier last.
    """

    def segments(types: Sequence[Type]) -> list[int]:
        buffer, *barriers = [n for n, t in enumerate(types) if isinstance(t, MemDescType)] or [0]
        predicates = [len(types) - buffer - 1 - len(barriers)] * has_predicate
        return [*[1] * leading, buffer - leading, 1, *predicates, len(barriers)]

    return segments


_BARRIER = "< barrier = $barrier >"
_PREDICATE = "< < pred = > $predicate >"
op(
    "amdg.async_tdm_copy_global_to_local",
    "descriptor:D indices*:i32 buffer:M predicate?:_ barrier?:B -> tok?",
    f"$descriptor < [ $indices* ] > into $buffer {_PREDICATE} {_BARRIER} : D B? -> M",
    effect=Effect.READS_GLOBAL | Effect.LOCAL,
    segments=_around_buffer(1, has_predicate=True),
)
op(
    "amdg.async_tdm_copy_local_to_global",
    "descriptor:D indices*:i32 buffer:M barrier?:B -> tok?",
    f"$descriptor < [ $indices* ] > from $buffer {_BARRIER} : M B? -> D",
    effect=Effect.ANY,
    segments=_around_buffer(1, has_predicate=False),
)
op(
    "amdg.async_tdm_gather async_tdm_scatter",
    "descriptor:D rows:X column?:i32 buffer:M predicate?:_ barrier?:B -> tok?",
    f"$descriptor [ $rows $column? ] to $buffer {_PREDICATE} {_BARRIER} : X M B? -> D",
    f"$descriptor [ $rows $column? ] from $buffer {_PREDICATE} {_BARRIER} : X M B? -> D",
    effect=Effect.ANY,
    segments=_around_buffer(2, has_predicate=True),
)
op(
    "amdg.async_tdm_fused_copy_global_to_local",
    "descriptors*:D buffers*:M -> tok?",
    "$descriptors* into $buffers* : D* -> M*",
    effect=Effect.READS_GLOBAL | Effect.LOCAL,
    segments=lambda types: [len(types) // 2] * 2,
)
op(
    "amdg.update_tensor_descriptor",
    "descriptor:D offsets*:i32 bounds*:i32 predicate?:i32 -> D",
    "$descriptor < add_offsets = [ $offsets* ] > < set_bounds = [ $bounds* ] >"
    " < pred = $predicate > : D",
)
op("amdg.upcast_mxfp", "source:T scale:S -> R", "$source $scale : T S -> R", placed=True)
op("rocdl.sched.barrier s.setprio", effect=Effect.LOCAL, meaning=Meaning.FENCE)
