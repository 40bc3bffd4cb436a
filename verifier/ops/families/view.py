"""Ops that move the elements of a tensor, or view a buffer anew, and compute nothing."""

from collections.abc import Callable

from verifier.ir.module import Form
from verifier.ir.types import shape_of
from verifier.ops import index_maps
from verifier.ops.families.syntax import ARROW
from verifier.ops.index_maps import IndexMap
from verifier.ops.meanings import Gather, Identity, Reindex, Reorder, Slice, Stack
from verifier.ops.signature import operand, operands
from verifier.ops.spec import by_integer, op


def _reindex(maps: Callable[[Form], list[IndexMap] | None]) -> Callable[[Form], Reindex]:
    return lambda form: Reindex(maps(form))


_SAME_ORDER = _reindex(index_maps.same_order)
_TRANSPOSE = _reindex(index_maps.transpose)


def _reshape(form: Form) -> Reindex | Reorder:
    is_free = "allow_reorder" in form.attributes
    return Reorder(operand(form, "source")) if is_free else _SAME_ORDER(form)


op("ttg.convert_layout", *ARROW, meaning=Identity())
op("gluon.set_auto_layout", *ARROW, meaning=Identity())
op("amdg.in_thread_transpose", *ARROW, meaning=Identity())

op("tt.splat", *ARROW, meaning=_reindex(index_maps.splat))
op("tt.unsplat", "source:T -> elem(T)", "$source : T", meaning=_SAME_ORDER)
op("tt.reshape", *ARROW, meaning=_reshape, reads="allow_reorder")
op("tt.expand_dims", *ARROW, meaning=_SAME_ORDER, reads="axis")
op("tt.broadcast", *ARROW, meaning=_reindex(index_maps.broadcast))
op("tt.trans", *ARROW, meaning=_TRANSPOSE, reads="order")
op("tt.split", "source:T -> R R", ARROW[1], meaning=_reindex(index_maps.split))
op("tt.join", "lhs:T rhs:T -> R", "$lhs $rhs : T -> R", meaning=Stack(axis=-1))
op("tt.cat", "lhs:T rhs:T -> R", "$lhs $rhs : T -> R", meaning=Reorder(Stack(axis=0)), placed=True)
op(
    "tt.gather",
    "source:_ indices:_ -> _",
    "$source [ $indices ] : FUNCTION",
    meaning=by_integer("axis", Gather),
    alike="indices result",
)
op("amdg.extract_slice", ARROW[0], "$source [ @static_offsets* ] : T to R")
op("amdg.concat", "sources*:T -> R", "$sources* : T* -> R")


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


op("ttg.memdesc_trans", *ARROW, meaning=_TRANSPOSE, reads="order")
op("ttg.memdesc_reshape", *ARROW, meaning=_SAME_ORDER)
op("ttg.memdesc_reinterpret", *ARROW, placed=True)
op(
    "ttg.memdesc_index memdesc_subview",
    "source:T indices*:i32 -> R",
    "$source [ $indices* ] : T -> R",
    meaning=_slice,
)
op("ttg.memdesc_subslice", ARROW[0], "$source [ @offsets* ] : T -> R", meaning=_slice)
op("ttng.tmem_subslice", *ARROW, meaning=_tensor_memory_slice, defaults={"dim": 1})
