"""`memref`, `tensor`, `linalg` and `bufferization`, as triton-ascend's lowering prints them."""

from verifier.ops.families import memref_forms as read
from verifier.ops.families.syntax import CAST, TERMINATOR
from verifier.ops.meanings.control_flow import Yield
from verifier.ops.spec import Effect, op

_BOX = "offsets*:index sizes*:index strides*:index"
_PRINTED_BOX = "[ &offsets ] [ &sizes ] [ &strides ]"
_SLICE = (f"source:T {_BOX} -> R", f"$source {_PRINTED_BOX} : T to R")
_GET = ("source:T indices*:index -> elem(T)", "$source [ $indices* ] : T")
_READS = Effect.READS_GLOBAL | Effect.READS_LOCAL

op(
    "memref.alloc alloca",
    "sizes*:index symbols*:index -> R",
    "( $sizes* ) < [ $symbols* ] > : R",
    meaning=read.alloc,
    effect=Effect.LOCAL,
)
op("memref.cast", *CAST, meaning=read.cast)
op("memref.subview", *_SLICE, meaning=read.subview)
op(
    "memref.reinterpret_cast",
    _SLICE[0],
    "$source to offset : [ &offsets ] sizes : [ &sizes ] strides : [ &strides ] : T to R",
    meaning=read.reinterpret,
)
op(
    "memref.copy",
    "source:S target:T ->",
    "$source $target : S to T",
    meaning=read.copy,
    effect=Effect.ANY,
)
op("memref.load", *_GET, meaning=read.get, effect=_READS)
op(
    "memref.store",
    "source:elem(T) target:T indices*:index ->",
    "$source $target [ $indices* ] : T",
    meaning=read.set_,
    effect=Effect.ANY,
)

op("tensor.empty", "sizes*:index -> R", "( $sizes* ) : R", meaning=read.empty)
op("tensor.cast", *CAST, meaning=read.cast)
op("tensor.extract_slice", *_SLICE, meaning=read.subview)
op(
    "tensor.insert_slice",
    f"source:S target:T {_BOX} -> T",
    f"$source into $target {_PRINTED_BOX} : S into T",
    meaning=read.insert,
)
op("tensor.extract", *_GET, meaning=read.get)
op(
    "tensor.insert",
    "source:elem(T) target:T indices*:index -> T",
    "$source into $target [ $indices* ] : T",
    meaning=read.set_,
)
op("tensor.reshape", "source:_ shape:_ -> _", "$source ( $shape ) : FUNCTION", meaning=read.reshape)
_GROUPS = "[ < [ @reassociation* ] >* ]"
op("tensor.collapse_shape", CAST[0], f"$source {_GROUPS} : T into R", meaning=read.reshape)
op(
    "tensor.expand_shape",
    "source:T output_shape*:index -> R",
    f"$source {_GROUPS} output_shape [ &output_shape ] : T into R",
    meaning=read.reshape,
)

op(
    "bufferization.alloc_tensor",
    "sizes*:index copy?:R hint?:index -> R",
    "( $sizes* ) : R",
    meaning=read.empty,
)
op(
    "bufferization.to_tensor",
    "buffer:M -> tensor(M)",
    "$buffer : M < to R >",
    meaning=read.snapshot,
    effect=_READS,
)
op(
    "bufferization.materialize_in_destination",
    "source:_ target:_ -> _?",
    "$source in FLAGS $target : FUNCTION",
    meaning=read.copy,
    effect=Effect.ANY,
)

_INS_OUTS = "< ins ( $inputs* : T* ) > outs ( $outputs* : U* )"
_TYPED = ("inputs*:T outputs*:U -> R*", f"{_INS_OUTS} < -> (R*) >")
_LIKE_OUTS = "inputs*:T outputs*:U -> U*"
op("linalg.fill", *_TYPED, meaning=read.fill, effect=Effect.ANY)
op("linalg.matmul batch_matmul", *_TYPED, meaning=read.matmul, effect=Effect.ANY)
op("linalg.broadcast", _LIKE_OUTS, _INS_OUTS, meaning=read.broadcast, effect=Effect.ANY)
op("linalg.transpose", _LIKE_OUTS, _INS_OUTS, meaning=read.transpose, effect=Effect.ANY)
op(
    "linalg.reduce",
    _LIKE_OUTS,
    f"{_INS_OUTS} ( PARAMETERS ) {{}}",
    meaning=read.reduce,
    effect=Effect.ANY,
)
op(
    "linalg.generic",
    _TYPED[0],
    f"{_INS_OUTS} {{}} < -> (R*) >",
    meaning=read.generic,
    effect=Effect.ANY,
)
op("linalg.index", "-> index", "@dim : T", meaning=read.position)
op("linalg.yield", *TERMINATOR, meaning=Yield())
