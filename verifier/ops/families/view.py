"""Ops that move the elements of one tensor, and compute nothing."""

from __future__ import annotations

from math import prod

from verifier.encodings import encoding_of, gf2, layout_of
from verifier.encodings.builders import blocked_with, slice_of
from verifier.encodings.distributed import Blocked, Slice
from verifier.encodings.layout import LinearLayout
from verifier.encodings.obligations import Obligation, any_order, same_order
from verifier.encodings.spelling import full_spelling
from verifier.encodings.views import SameThread, Side
from verifier.ir.attributes import Attribute, spell
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType
from verifier.ops import index_maps
from verifier.ops.families.syntax import ARROW
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_tensors import Gather, Reindex, Reorder, reindex
from verifier.ops.register_view import RegisterView
from verifier.ops.signature import operand
from verifier.ops.spec import by_integer, op

ALLOW_REORDER = "allow_reorder"
_SAME_ORDER = reindex(index_maps.same_order)

CONVERT_LAYOUT = op("ttg.convert_layout", *ARROW, meaning=Identity())
op("gluon.set_auto_layout", *ARROW, meaning=Identity())
op("amdg.in_thread_transpose", *ARROW, meaning=Identity())

op("tt.splat", "scalar:T -> R", "$scalar : T -> R", meaning=reindex(index_maps.splat))
op("tt.unsplat", "source:T -> elem(T)", "$source : T", meaning=_SAME_ORDER)
op(
    "tt.gather",
    "source:_ indices:_ -> _",
    "$source [ $indices ] : FUNCTION",
    meaning=by_integer("axis", Gather),
    alike="indices result",
)
op(
    "amdg.extract_slice",
    ARROW[0],
    "$source [ @static_offsets* ] : T to R",
    picks_registers="slice",
    any_thread_count=True,
)
op(
    "amdg.concat",
    "sources*:T -> R",
    "$sources* : T* -> R",
    picks_registers="tiles",
    any_thread_count=True,
)


class Reshape(RegisterView):
    """A reshape leaves every element in the thread and the register that it is in.

    `tt.reshape` emits no code: each register of the result is the same register of the source. So
    both layouts must give every location the same row-major index. Layouts that differ only in the
    order of their registers are refuted too, since the compiled code would compute wrong values.

    With `allow_reorder` the elements may be renumbered, but none may be doubled or lost: a thread
    has equally many registers on both sides, and two locations share a source element exactly when
    they share a result element. Triton 3.8 and 3.9 check only which bits are redundant, and not
    what they duplicate, which is too weak for `generic_linear`.

    To fix it, put a `ttg.convert_layout` before the op, or give the result the encoding that
    `layoutcheck layout TYPE --reshape SHAPE` infers.

    Z3 discharges each distinct reshape. Duplicate registers are left out of this and every other
    view rule, because releases disagree on them.
    """

    rule = "reshape-moves-element"
    is_always_solved = True

    @property
    def _reorders(self) -> bool:
        return bool(self.form.attributes.get(ALLOW_REORDER))

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return with_size(prod(source), written)

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        return (any_order if self._reorders else same_order)(source, result)

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute:
        from verifier.encodings.inference import infer_reshape

        return infer_reshape(source, shape)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute:
        from verifier.encodings.inference import infer_reshape

        return infer_reshape(result, source.shape, source.encoding, self._reorders)


def with_size(size: int, written: Shape) -> Shape | str:
    """The shape rule of an op that may give any shape of `size` elements."""
    return (
        written if size == prod(written) else f"it cannot turn {size} elements into {prod(written)}"
    )


def _reshape(form: Form) -> Reindex | Reorder:
    is_free = ALLOW_REORDER in form.attributes
    return Reorder(operand(form, "source")) if is_free else _SAME_ORDER(form)


RESHAPE = op("tt.reshape", *ARROW, meaning=_reshape, reads=ALLOW_REORDER, view=Reshape)


class Transpose(RegisterView):
    """A transpose leaves every element in the thread and the register that it is in.

    `tt.trans` emits no code, so the result's bases must be the source's, with their components
    permuted by `order`. To fix it, give the result that layout and convert it afterwards.
    """

    rule = "trans-moves-element"

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        order = self.form.attributes.get("order", ())
        is_list = isinstance(order, tuple) and all(isinstance(dim, int) for dim in order)
        if not is_list or sorted(order) != list(range(len(source))):
            return f"order {spell(order)[:60]} is no permutation of {len(source)} dimensions"
        return tuple(source[dim] for dim in order)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        order = self.form.attributes["order"]
        if order == tuple(range(len(order))):
            return result.encoding
        if not isinstance(old := encoding_of(result.encoding), Blocked):
            return super().source_encoding(source, result)

        def undone(sizes: Shape) -> Shape:
            return tuple(sizes[order.index(dim)] for dim in range(len(order)))

        fastest = tuple(order[dim] for dim in old.order)
        return blocked_with(map(undone, old.levels), fastest, tuple(map(undone, old.cga)))


op("tt.trans", *ARROW, meaning=reindex(index_maps.transpose), reads="order", view=Transpose)


class ExpandDims(RegisterView):
    """Adding a dimension of size 1 leaves every element where it is.

    Triton wants more than equal layouts here: the source's encoding must be written as
    `slice<{dim = axis, parent = P}>`, where `P` is the result's. Any other spelling is refuted,
    since every release rejects it. To fix it, convert the source to that slice.
    """

    rule = "expand-dims-moves-element"

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return self.axis_fault(len(source) + 1) or (*source[: self.axis], 1, *source[self.axis :])

    def objection(self, source: TensorType, result: TensorType) -> str | None:
        sliced = encoding_of(source.encoding)
        if sliced is Slice(sliced.rank, self.axis, encoding_of(result.encoding)):
            return None
        return "the source of this expand_dims is not written as the slice of its result"

    def advice(self, source: TensorType, result: TensorType) -> str:
        return f"convert the source to {full_spelling(self.source_encoding(source, result))}"

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute:
        return slice_of(result, self.axis)


op("tt.expand_dims", *ARROW, meaning=_SAME_ORDER, reads="axis", view=ExpandDims)


class Broadcast(RegisterView):
    """Each thread already holds the source elements that it repeats.

    `tt.broadcast` copies registers within a thread, choosing them alike in all threads. Apart from
    the broadcast dimensions, both sides must have the same lane, warp and block bases, and the
    source must have every register that the result needs.

    To fix it, convert the source to the result's encoding. Releases up to 3.8 accept only that one
    spelling; this rule, like 3.9, accepts any other that keeps the order of the registers.
    """

    rule = "broadcast-moves-element"

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        if len(source) != len(written):
            return f"it cannot turn rank {len(source)} into rank {len(written)}"
        return tuple(new if old == 1 else old for old, new in zip(source, written, strict=True))

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        repeats = Side("result", result, self.reads(result))
        return Obligation((SameThread(repeats, Side("source", source), searches=True),))

    def objection(self, source: TensorType, result: TensorType) -> str | None:
        if encoding_of(source.encoding) is encoding_of(result.encoding):
            return None
        held, wanted = layout_of(source).distinct, layout_of(result).distinct
        read = gf2.compose(self.reads(wanted), wanted.bases["register"])
        if tuple(filter(None, read)) == held.bases["register"]:
            return None
        return "the two sides of this broadcast order their registers differently"

    def advice(self, source: TensorType, result: TensorType) -> str:
        assert result.encoding is not None
        return f"convert the source to the result's {full_spelling(result.encoding)}"

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        wanted = source.replace(encoding=result.encoding)
        fits = layout_of(wanted).distinct is layout_of(source).distinct
        return source.encoding if fits else result.encoding


op("tt.broadcast", *ARROW, meaning=reindex(index_maps.broadcast), view=Broadcast)
