"""NVIDIA's dialects: `ttng` and `nvws`."""

from verifier.ops.arith import CAST
from verifier.ops.control import TERMINATOR
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, keywords, op
from verifier.ops.tt import ARROW, DOT_DEFAULTS, PRECISIONS, REDUCE_KINDS, SCALED_ENUMS

op(
    "ttng.warp_group_dot",
    "a:A b:B c:R use_c?:i1 -> R",
    "$a $b $c $use_c? : A * B -> R",
    effect=Effect.READS_LOCAL,
    meaning=Meaning.DOT,
    enums=PRECISIONS,
    defaults={**DOT_DEFAULTS, "isAsync": False},
)
op("ttng.warp_group_dot_wait", "values*:T -> T*", "$values* : T*", effect=Effect.ANY)
_BARRIERS = "< $barriers [ $barrier_predicates ] >*"
op(
    "ttng.tc_gen5_mma",
    "a:A b:B c:C token?:tok use_c:i1 predicate:i1 barriers*:M barrier_predicates*:i1 -> tok?",
    f"$a $b $c < [ $token? ] > $use_c $predicate {_BARRIERS} : A B C M*",
    effect=Effect.LOCAL,
    meaning=Meaning.DOT,
)
op(
    "ttng.tc_gen5_mma_scaled",
    "a:A b:B c:C token?:tok a_scale:S b_scale:U use_c:i1 predicate:i1 barriers*:M"
    " barrier_predicates*:i1 -> tok?",
    f"$a $b $c < [ $token? ] > $a_scale $b_scale $use_c $predicate {_BARRIERS} : A B C S U M*",
    effect=Effect.LOCAL,
    meaning=Meaning.DOT,
    enums=SCALED_ENUMS,
    renamed={"a_type": "lhs", "b_type": "rhs"},
)
op(
    "ttng.tc_gen5_commit",
    "barrier:M predicate?:i1 buffers*:B ->",
    "$barrier $predicate? < descs $buffers* > : M B*",
    effect=Effect.ANY,
)

op(
    "ttng.tmem_alloc",
    "value?:_ -> _ tok?",
    "$value? : FUNCTION",
    effect=Effect.LOCAL,
    meaning=Meaning.LOCAL_ALLOC,
)
op(
    "ttng.tmem_load",
    "buffer:M token?:tok -> R tok? S?",
    "$buffer < [ $token? ] > : M -> R S?",
    effect=Effect.READS_LOCAL,
    meaning=Meaning.LOCAL_LOAD,
)
op(
    "ttng.tmem_store",
    "buffer:M token?:tok value:T predicate:i1 -> tok?",
    "$value $buffer < [ $token? ] > $predicate : T -> M",
    effect=Effect.WRITES_LOCAL,
    meaning=Meaning.LOCAL_STORE,
)
op("ttng.tmem_subslice", *ARROW, meaning=Meaning.BUFFER_SLICE, defaults={"dim": 1})
op(
    "ttng.tmem_copy",
    "source:S buffer:M barrier?:B ->",
    "$source $buffer $barrier? : S M B?",
    "$source $buffer $barrier? : FUNCTION",
    effect=Effect.LOCAL,
    placed=True,
)
op(
    "ttng.async_shared_store",
    "value:T buffer:M barrier:B ->",
    "$value $buffer $barrier : T -> M B",
    effect=Effect.LOCAL,
)

op("ttng.init_barrier", "barrier:M ->", "$barrier @count : M", effect=Effect.LOCAL)
op("ttng.inval_barrier", "barrier:M ->", "$barrier : M", effect=Effect.LOCAL)
op(
    "ttng.barrier_expect",
    "barrier:M predicate:i1 ->",
    "$barrier @size $predicate : M",
    effect=Effect.LOCAL,
)
op(
    "ttng.arrive_barrier",
    "barrier:M predicate?:i1 ->",
    "$barrier @count $predicate? : M",
    effect=Effect.ANY,
)
op(
    "ttng.wait_barrier",
    "barrier:M phase:i32 predicate?:i1 buffers*:B ->",
    "$barrier $phase $predicate? < deps $buffers* > : M B*",
    effect=Effect.ANY,
)
op("ttng.fence_async_shared", "->", "", effect=Effect.LOCAL, meaning=Meaning.FENCE)
op("ttng.tmem_wait", "->", "@kind", effect=Effect.LOCAL, meaning=Meaning.FENCE)
op("ttng.async_tma_store_wait fence_mbarrier_init_release_cluster", "->", "", effect=Effect.ANY)
op(
    "ttng.cluster_barrier cluster_arrive cluster_wait",
    "->",
    "",
    effect=Effect.ANY,
    defaults={"relaxed": False},
)
op("ttng.async_copy_mbarrier_arrive", "barrier:M ->", "$barrier : M", effect=Effect.ANY)

_TO_LOCAL = Effect.READS_GLOBAL | Effect.LOCAL
_TO_GLOBAL = Effect.GLOBAL | Effect.LOCAL
op(
    "ttng.async_tma_copy_global_to_local",
    "descriptor:D indices*:i32 offsets*:i16 barrier:B buffer:M predicate:i1 ->",
    "$descriptor [ $indices* ] < offsets = [ $offsets* ] > $buffer $barrier $predicate : D B -> M",
    effect=_TO_LOCAL,
    defaults={"isVolatile": False},
)
op(
    "ttng.async_tma_copy_local_to_global async_tma_reduce",
    "descriptor:D indices*:i32 buffer:M ->",
    "@kind? $descriptor [ $indices* ] $buffer : D M",
    effect=_TO_GLOBAL,
    enums=REDUCE_KINDS,
)
op(
    "ttng.async_tma_gather",
    "descriptor:D rows:X column:i32 barrier:B buffer:M predicate:i1 ->",
    "$descriptor [ $rows $column ] $buffer $barrier $predicate : D X I B M K",
    effect=_TO_LOCAL,
)
op(
    "ttng.async_tma_scatter",
    "descriptor:D rows:X column:i32 buffer:M ->",
    "$descriptor [ $rows $column ] $buffer : D X I M",
    effect=_TO_GLOBAL,
)
op(
    "ttng.tensormap_create",
    "tensormap:_ base:_ box*:i32 shape*:i32 strides*:i64 element_strides*:i32 ->",
    "$tensormap $base [ $box* ] [ $shape* ] [ $strides* ] [ $element_strides* ] : FUNCTION",
    effect=Effect.GLOBAL,
)
op("ttng.tensormap_fenceproxy_acquire", "tensormap:P ->", "$tensormap : P", effect=Effect.GLOBAL)
op("ttng.reinterpret_tensor_descriptor", *CAST)
op(
    "ttng.packed_arith",
    "inputs*:_ -> _",
    "@op_kind $inputs* : FUNCTION",
    placed=True,
    enums={"op_kind": keywords("add sub mul fma min max")},
)
op("ttng.clc_try_cancel", "buffer:M barrier:B ->", "$buffer $barrier : M B", effect=Effect.ANY)
op("ttng.clc_try_cancel_sync", "-> R", ": R", effect=Effect.ANY)
op("ttng.clc_load_result", *ARROW, effect=Effect.READS_LOCAL)
op("ttng.clc_is_canceled", *ARROW)
op("ttng.clc_get_program_id", ARROW[0], "$source @dim : T -> R", enums={"dim": keywords("x y z")})

op(
    "nvws.warp_group",
    "-> _*",  # 3.5 does not print their types
    "< partition num_warps ( @numWarps* ) {} >* < -> (OUTPUTS*) >",
    effect=Effect.ANY,
)
op("nvws.warp_group.yield warp_group.return", *TERMINATOR, meaning=Meaning.YIELD)
# An aref's type is printed with and without its name, so it is left out of the signatures.
op(
    "nvws.aref.put.enter aref.get.enter",
    "aref:_ stage?:i32 phase?:i32 -> R*",
    "$aref < [ $stage $phase ] > : A -> R*",
    effect=Effect.ANY,
)
op(
    "nvws.aref.buffer",
    "aref:_ token:tok stage?:i32 -> R*",
    "$aref < [ $stage ] > $token : A K -> R*",
    effect=Effect.ANY,
)
op(
    "nvws.aref.put.exit aref.get.exit",
    "aref:_ token:tok stage?:i32 ->",
    "$aref < [ $stage ] > $token [ @async_ops* ] : A K",
    effect=Effect.ANY,
)
op("nvws.aref.create", "buffers*:_ -> _", "$buffers* : A", effect=Effect.ANY)
op("nvws.aref.phi", "local:T remote:T -> T", "$local $remote : T")
op(
    "nvws.descriptor_load",
    "descriptor:D indices*:I buffer:M ->",
    "$descriptor [ $indices* ] @txCount $buffer : D I* M",
    effect=_TO_LOCAL,
)
op(
    "nvws.descriptor_gather",
    "descriptor:D rows:X column:i32 buffer:M ->",
    "$descriptor [ $rows $column ] @txCount $buffer : D X I M",
    effect=_TO_LOCAL,
)
