"""Ops that make one tensor of two, or two of one."""

from __future__ import annotations

from math import prod

from verifier.encodings import encoding_of, layout_of
from verifier.encodings.builders import blocked_with, doubled_encoding, linear_encoding, parent_of
from verifier.encodings.distributed import Blocked
from verifier.encodings.layout import LinearLayout
from verifier.encodings.obligations import OPERANDS, Obligation, concatenation, reorder_map
from verifier.encodings.views import Pairing, SameThread, Side
from verifier.ir.attributes import Attribute
from verifier.ir.types import Shape, TensorType
from verifier.ops import index_maps
from verifier.ops.families.view import with_size
from verifier.ops.meanings.on_tensors import Reorder, Stack, reindex
from verifier.ops.register_view import RegisterView
from verifier.ops.spec import op

_TWO_TO_ONE = ("lhs:T rhs:T -> R", "$lhs $rhs : T -> R")


class Split(RegisterView):
    """Each thread holds both elements of every pair that it splits, in the order of its results.

    One register basis of the source, and no other basis, must run along the last dimension. Without
    it the source's layout is the results'. Triton 3.8 and 3.9 overlook a warp basis of a
    `generic_linear` that touches the last dimension, and then exchange the two results.

    To fix it, convert the source to an encoding with `sizePerThread` 2 in its last dimension.
    """

    rule = "split-moves-element"

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return source[:-1] if source[-1:] == (2,) else "its last dimension must have size 2"

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        halves = _halves("result", ("first result", "second result"), result, source)
        return Obligation((SameThread(halves, Side("source", source)),))

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute | None:
        return _without_pairs(layout_of(source).distinct)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        old, last = encoding_of(result.encoding), len(result.shape)
        if isinstance(old, Blocked):
            levels = ((*sizes, new) for sizes, new in zip(old.levels, (2, 1, 1), strict=True))
            return blocked_with(levels, (last, *old.order), tuple((*basis, 0) for basis in old.cga))
        layout = layout_of(result)
        if parent := parent_of(result, last):
            half = _half_encoding(source.replace(encoding=parent))
            if half and layout_of(result.replace(encoding=half)).distinct is layout.distinct:
                return parent
        return doubled_encoding(layout, source.shape, index_bit=0, register_bit=0)


op("tt.split", "source:T -> R R", "$source : T -> R", meaning=reindex(index_maps.split), view=Split)


class Join(RegisterView):
    """A join pairs two elements that one thread holds, and the pair stays in that thread.

    The condition is that of `split-moves-element`, with source and result exchanged. To fix it,
    give the result the operands' layout with one more register basis, along the new dimension.
    """

    rule = "join-moves-element"
    refusal = "a join's pairs must lie in the registers of one thread"

    def result_shape(self, source: Shape, written: Shape) -> Shape:
        return (*source, 2)

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        halves = _halves("source", OPERANDS, source, result)
        return Obligation((SameThread(Side("result", result), halves),))

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute:
        return doubled_encoding(layout_of(source).distinct, shape, index_bit=0, register_bit=0)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        return _half_encoding(result)


op("tt.join", *_TWO_TO_ONE, meaning=Stack(axis=-1), view=Join)


class Cat(RegisterView):
    """A cat gives each element of its operands to the result exactly once.

    A thread's result registers are those of the first operand and then those of the second. The
    order of the elements is free, but two locations must share a source element exactly when they
    share a result element. No release of Triton checks more than the number of registers.

    To fix it, give the result twice the registers, and copies in the same lanes, warps and CTAs.
    """

    rule = "cat-moves-element"
    refusal = "a cat cannot give that encoding from its operands' own"

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return with_size(2 * prod(source), written)

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        return concatenation(source, result)

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute:
        half = layout_of(source).distinct
        return doubled_encoding(half, shape, half.element_bits, len(half.bases["register"]))

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        return None if reorder_map(source, result) is None else source.encoding


CAT = op("tt.cat", *_TWO_TO_ONE, meaning=Reorder(Stack(axis=0)), placed=True, view=Cat)


def _halves(name: str, names: tuple[str, str], half: LinearLayout, whole: LinearLayout) -> Side:
    """The lowering finds the register bit that runs along the last dimension, wherever it is."""
    registers = whole.bases["register"][: len(half.bases["register"]) + 1]
    return Side(name, half, pairing=Pairing(names, 0, registers.index(1) if 1 in registers else 0))


def _half_encoding(pairs: TensorType) -> Attribute | None:
    """The encoding that Triton infers for either half of a tensor of pairs."""
    old, last = encoding_of(pairs.encoding), len(pairs.shape) - 1
    if (
        isinstance(old, Blocked)
        and [sizes[last] for sizes in old.levels] == [2, 1, 1]
        and not any(basis[last] for basis in old.cga)
    ):
        order = tuple(dim for dim in old.order if dim != last)
        cga = tuple(basis[:last] for basis in old.cga)
        return blocked_with((sizes[:last] for sizes in old.levels), order, cga)
    return _without_pairs(layout_of(pairs))


def _without_pairs(pairs: LinearLayout) -> Attribute | None:
    """The layout less its last dimension, or None unless one register bit alone runs along that."""
    if [v for v in pairs.matrix if v & 1] != [1] or 1 not in pairs.bases["register"]:
        return None
    inputs = tuple((name, tuple(v >> 1 for v in vs if v != 1)) for name, vs in pairs.inputs)
    return linear_encoding(LinearLayout(pairs.shape[:-1], inputs))
