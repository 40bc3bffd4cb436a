"""Ops that view a buffer in shared or tensor memory anew, and copy nothing."""

from math import prod

from verifier.ir.module import Form
from verifier.ir.types import Shape, shape_of
from verifier.ops import index_maps
from verifier.ops.families.syntax import ARROW
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import reindex
from verifier.ops.signature import operands
from verifier.ops.spec import BufferViewRule, op


def _slice(form: Form) -> Slice | None:
    offsets = form.attributes.get("offsets", ())
    if not isinstance(offsets, tuple) or not all(isinstance(offset, int) for offset in offsets):
        return None
    return Slice(offsets, operands(form, "indices"))


def _tensor_memory_slice(form: Form) -> Slice | None:
    """A cut along `dim`, or along the last axis. Older releases name the offset `N`."""
    offset, offsets = (
        form.attributes.get("offset", form.attributes.get("N")),
        [0] * len(shape_of(form.operand_types[0])),
    )
    axis = form.attributes.get("dim", len(offsets) - 1)
    if not isinstance(offset, int) or axis not in range(len(offsets)):
        return None
    offsets[axis] = offset
    return Slice(tuple(offsets), ())


def _is_transposed(source: Shape, result: Shape, order: Shape) -> bool:
    is_order = sorted(order) == list(range(len(source)))
    return is_order and result == tuple(source[dim] for dim in order)


def _is_inside(source: Shape, result: Shape, offsets: Shape) -> bool:
    return len(offsets) == len(source) == len(result) and all(
        0 <= start <= whole - size
        for start, size, whole in zip(offsets, result, source, strict=True)
    )


_INDEXED = ("source:T indices*:i32 -> R", "$source [ $indices* ] : T -> R")
op(
    "ttg.memdesc_trans",
    *ARROW,
    meaning=reindex(index_maps.transpose),
    reads="order",
    buffer_view=BufferViewRule("trans", _is_transposed),
)
op(
    "ttg.memdesc_reshape",
    *ARROW,
    meaning=reindex(index_maps.same_order),
    buffer_view=BufferViewRule("reshape", lambda source, result, _: prod(source) == prod(result)),
)
op(
    "ttg.memdesc_index",
    *_INDEXED,
    meaning=_slice,
    # Up to 3.5, one of a row of barriers keeps rank 1.
    buffer_view=BufferViewRule("index", lambda source, result, _: result == (source[1:] or (1,))),
)
op(
    "ttg.memdesc_subview",
    *_INDEXED,
    meaning=_slice,
    buffer_view=BufferViewRule("subview", lambda source, result, _: len(result) <= len(source)),
)
op(
    "ttg.memdesc_subslice",
    ARROW[0],
    "$source [ @offsets* ] : T -> R",
    meaning=_slice,
    reads="offsets",
    buffer_view=BufferViewRule("subslice", _is_inside),
)
op("ttg.memdesc_reinterpret", *ARROW, placed=True)
op(
    "ttng.tmem_subslice",
    *ARROW,
    meaning=_tensor_memory_slice,
    reads="offset N dim",
    defaults={"dim": 1},
)
