"""`memref`, `tensor`, `linalg` and `bufferization`, as triton-ascend's lowering prints them."""

from verifier.ops.control import TERMINATOR
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, op

_BOX = "offsets*:index sizes*:index strides*:index"
_PRINTED_BOX = "[ &offsets ] [ &sizes ] [ &strides ]"

op(
    "memref.alloc alloca",
    "sizes*:index symbols*:index -> R",
    "( $sizes* ) < [ $symbols* ] > : R",
    effect=Effect.LOCAL,
)
op("memref.cast", "source:T -> R", "$source : T to R")
op("memref.subview", f"source:T {_BOX} -> R", f"$source {_PRINTED_BOX} : T to R")
op(
    "memref.reinterpret_cast",
    f"source:T {_BOX} -> R",
    "$source to offset : [ &offsets ] sizes : [ &sizes ] strides : [ &strides ] : T to R",
)
op("memref.copy", "source:S target:T ->", "$source $target : S to T", effect=Effect.ANY)

op("tensor.empty", "sizes*:index -> R", "( $sizes* ) : R")
op("tensor.extract_slice", f"source:T {_BOX} -> R", f"$source {_PRINTED_BOX} : T to R")
op(
    "tensor.insert_slice",
    f"source:S target:T {_BOX} -> T",
    f"$source into $target {_PRINTED_BOX} : S into T",
)

op(
    "bufferization.to_tensor",
    "buffer:M -> tensor(M)",
    "$buffer : M < to R >",
    effect=Effect.READS_GLOBAL | Effect.READS_LOCAL,
)
op(
    "bufferization.materialize_in_destination",
    "source:_ target:_ -> _?",
    "$source in FLAGS $target : FUNCTION",
    effect=Effect.ANY,
)

_INS_OUTS = "< ins ( $inputs* : T* ) > outs ( $outputs* : U* )"
op(
    "linalg.fill matmul",
    "inputs*:T outputs*:U -> R*",
    f"{_INS_OUTS} < -> (R*) >",
    effect=Effect.ANY,
)
op(
    "linalg.reduce",
    "inputs*:T outputs*:U -> U*",
    f"{_INS_OUTS} ( PARAMETERS ) {{}}",
    effect=Effect.ANY,
)
op("linalg.yield", *TERMINATOR, meaning=Meaning.YIELD)
