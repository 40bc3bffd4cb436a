"""`memref`, `tensor`, `linalg` and `bufferization`, as triton-ascend's lowering prints them."""

from enum import Enum, auto
from typing import Any

from verifier.ops.control import TERMINATOR
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, op


class BufferMeaning(Enum):
    """The `detail` of an op that `verifier.buffers` models. Memrefs and tensors share some."""

    ALLOC = auto()
    EMPTY = auto()
    CAST = auto()
    REINTERPRET = auto()
    SLICE = auto()
    INSERT_SLICE = auto()
    GET = auto()  # the element at `indices`
    SET = auto()
    COPY = auto()
    FILL = auto()
    SNAPSHOT = auto()
    RESHAPE = auto()
    BROADCAST = auto()
    TRANSPOSE = auto()
    GENERIC = auto()
    POSITION = auto()  # within a generic op's region
    REDUCE = auto()
    MATMUL = auto()


def modelled(meaning: BufferMeaning, names: str, typing: str, *printed: str, **facts: Any) -> None:
    op(names, typing, *printed, detail=meaning, **facts)


_M = BufferMeaning
_BOX = "offsets*:index sizes*:index strides*:index"
_PRINTED_BOX = "[ &offsets ] [ &sizes ] [ &strides ]"
_CAST = ("source:T -> R", "$source : T to R")
_SLICE = (f"source:T {_BOX} -> R", f"$source {_PRINTED_BOX} : T to R")
_GET = ("source:T indices*:index -> elem(T)", "$source [ $indices* ] : T")
_READS = Effect.READS_GLOBAL | Effect.READS_LOCAL

modelled(
    _M.ALLOC,
    "memref.alloc alloca",
    "sizes*:index symbols*:index -> R",
    "( $sizes* ) < [ $symbols* ] > : R",
    effect=Effect.LOCAL,
)
modelled(_M.CAST, "memref.cast", *_CAST)
modelled(_M.SLICE, "memref.subview", *_SLICE)
modelled(
    _M.REINTERPRET,
    "memref.reinterpret_cast",
    _SLICE[0],
    "$source to offset : [ &offsets ] sizes : [ &sizes ] strides : [ &strides ] : T to R",
)
modelled(
    _M.COPY, "memref.copy", "source:S target:T ->", "$source $target : S to T", effect=Effect.ANY
)
modelled(_M.GET, "memref.load", *_GET, effect=_READS)
modelled(
    _M.SET,
    "memref.store",
    "source:elem(T) target:T indices*:index ->",
    "$source $target [ $indices* ] : T",
    effect=Effect.ANY,
)

modelled(_M.EMPTY, "tensor.empty", "sizes*:index -> R", "( $sizes* ) : R")
modelled(_M.CAST, "tensor.cast", *_CAST)
modelled(_M.SLICE, "tensor.extract_slice", *_SLICE)
modelled(
    _M.INSERT_SLICE,
    "tensor.insert_slice",
    f"source:S target:T {_BOX} -> T",
    f"$source into $target {_PRINTED_BOX} : S into T",
)
modelled(_M.GET, "tensor.extract", *_GET)
modelled(
    _M.SET,
    "tensor.insert",
    "source:elem(T) target:T indices*:index -> T",
    "$source into $target [ $indices* ] : T",
)
modelled(_M.RESHAPE, "tensor.reshape", "source:_ shape:_ -> _", "$source ( $shape ) : FUNCTION")
_GROUPS = "[ < [ @reassociation* ] >* ]"
modelled(_M.RESHAPE, "tensor.collapse_shape", _CAST[0], f"$source {_GROUPS} : T into R")
modelled(
    _M.RESHAPE,
    "tensor.expand_shape",
    "source:T output_shape*:index -> R",
    f"$source {_GROUPS} output_shape [ &output_shape ] : T into R",
)

modelled(
    _M.EMPTY,
    "bufferization.alloc_tensor",
    "sizes*:index copy?:R hint?:index -> R",
    "( $sizes* ) : R",
)
modelled(
    _M.SNAPSHOT,
    "bufferization.to_tensor",
    "buffer:M -> tensor(M)",
    "$buffer : M < to R >",
    effect=_READS,
)
modelled(
    _M.COPY,
    "bufferization.materialize_in_destination",
    "source:_ target:_ -> _?",
    "$source in FLAGS $target : FUNCTION",
    effect=Effect.ANY,
)

_INS_OUTS = "< ins ( $inputs* : T* ) > outs ( $outputs* : U* )"
_TYPED = ("inputs*:T outputs*:U -> R*", f"{_INS_OUTS} < -> (R*) >")
_LIKE_OUTS = "inputs*:T outputs*:U -> U*"
modelled(_M.FILL, "linalg.fill", *_TYPED, effect=Effect.ANY)
modelled(_M.MATMUL, "linalg.matmul batch_matmul", *_TYPED, effect=Effect.ANY)
modelled(_M.BROADCAST, "linalg.broadcast", _LIKE_OUTS, _INS_OUTS, effect=Effect.ANY)
modelled(_M.TRANSPOSE, "linalg.transpose", _LIKE_OUTS, _INS_OUTS, effect=Effect.ANY)
modelled(
    _M.REDUCE, "linalg.reduce", _LIKE_OUTS, f"{_INS_OUTS} ( PARAMETERS ) {{}}", effect=Effect.ANY
)
modelled(
    _M.GENERIC, "linalg.generic", _TYPED[0], f"{_INS_OUTS} {{}} < -> (R*) >", effect=Effect.ANY
)
modelled(_M.POSITION, "linalg.index", "-> index", "@dim : T")
op("linalg.yield", *TERMINATOR, meaning=Meaning.YIELD)
