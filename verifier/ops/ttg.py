"""TritonGPU: conversions, shared memory and warp specialisation."""

from verifier.ops import index_maps
from verifier.ops.control import TERMINATOR
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, op
from verifier.ops.tt import ARROW, RMW_KINDS

WAIT = ("tokens*:tok -> tok?", "$tokens*")

op("ttg.convert_layout", *ARROW, meaning=Meaning.IDENTITY)
op("ttg.fp4_to_fp", *ARROW, meaning=Meaning.UNPACK_FP4)
op("ttg.warp_id", "-> i32", "", placed=True)
op(
    "ttg.predicate_stage",
    "i:T upper:T step:T -> R",
    "$i $upper $step maxStage @maxStage stage @stage : T -> R",
)
op("ttg.global_scratch_alloc", "-> P", ": P", effect=Effect.GLOBAL)

op(
    "ttg.local_alloc",
    "value?:_ -> _",
    "$value? : FUNCTION",
    effect=Effect.LOCAL,
    meaning=Meaning.LOCAL_ALLOC,
)
op(
    "ttg.local_dealloc",
    "buffer:M ->",
    "$buffer : M",
    effect=Effect.LOCAL,
    meaning=Meaning.LOCAL_DEALLOC,
)
op(
    "ttg.local_load",
    "buffer:M token?:tok -> R",
    "$buffer < token $token > : M -> R",
    effect=Effect.READS_LOCAL,
    meaning=Meaning.LOCAL_LOAD,
)
op(
    "ttg.local_store",
    "value:T buffer:M ->",
    "$value $buffer : T -> M",
    effect=Effect.WRITES_LOCAL,
    meaning=Meaning.LOCAL_STORE,
)
op(
    "ttg.local_gather",
    "buffer:M indices:I token?:tok -> R",
    "$buffer [ $indices ] < token $token > : M I -> R",
    alike="indices result",
    effect=Effect.READS_LOCAL,
)
op(
    "ttg.local_scatter",
    "buffer:M value:T indices:I token?:tok ->",
    "$buffer [ $indices ] $value < token $token > : M I T",
    alike="*",
    effect=Effect.WRITES_LOCAL,
)
op(
    "ttg.local_atomic_scatter_rmw",
    "buffer:M value:T indices:I mask?:K -> R",
    "@atomic_rmw_op $buffer [ $indices ] $value $mask? : ( M T I K? ) -> R",
    alike="*",
    effect=Effect.LOCAL,
    enums={"atomic_rmw_op": RMW_KINDS},
)

op("ttg.memdesc_trans", *ARROW, meaning=Meaning.BUFFER_VIEW, detail=index_maps.transpose)
op("ttg.memdesc_reshape", *ARROW, meaning=Meaning.BUFFER_VIEW, detail=index_maps.same_order)
op("ttg.memdesc_reinterpret", *ARROW, placed=True)
op(
    "ttg.memdesc_index memdesc_subview",
    "source:T indices*:i32 -> R",
    "$source [ $indices* ] : T -> R",
    meaning=Meaning.BUFFER_SLICE,
)
op("ttg.memdesc_subslice", ARROW[0], "$source [ @offsets* ] : T -> R", meaning=Meaning.BUFFER_SLICE)

op(
    "ttg.async_copy_global_to_local",
    "ptr:P buffer:M mask?:bool(P) other?:val(P) -> tok",
    "$ptr $buffer < mask $mask > < other $other > : P -> M",
    effect=Effect.READS_GLOBAL | Effect.WRITES_LOCAL,
    meaning=Meaning.COPY_TO_LOCAL,
    defaults={"isVolatile": False},
)
op("ttg.async_commit_group", WAIT[0], "< tokens > $tokens*", effect=Effect.ANY)
op("ttg.async_wait", *WAIT, effect=Effect.ANY)
op("ttg.barrier local_barrier", effect=Effect.ANY, meaning=Meaning.FENCE)

op(
    "ttg.warp_specialize",
    "captures*:T -> R*",
    "( $captures* ) default {} < partition ( PARAMETERS ) num_warps ( @partitionNumWarps* ) {} >*"
    " : ( T* ) -> (R*)",
    isolated=1,
    effect=Effect.ANY,
    meaning=Meaning.WARP_SPECIALIZE,
)
op("ttg.warp_specialize.partitions", "captures*:_ ->", isolated=0)
op("ttg.warp_yield warp_return mask.return", *TERMINATOR, meaning=Meaning.YIELD)
