"""Reductions, scans and histograms."""

from __future__ import annotations

from verifier.encodings import encoding_of, gf2
from verifier.encodings.builders import parent_of, slice_of
from verifier.encodings.distributed import Slice
from verifier.encodings.layout import LinearLayout
from verifier.encodings.obligations import Obligation
from verifier.encodings.views import SameThread, Side
from verifier.ir.attributes import Attribute
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType, Type
from verifier.ops.meanings.on_tensors import Histogram, Reduce, Scan
from verifier.ops.register_view import RegisterView
from verifier.ops.signature import operand, optional
from verifier.ops.spec import integer, op

# Stands for a missing axis. The op keeps its meaning, so that its region is still checked.
_NO_AXIS = 2**30


def _axis(form: Form) -> int:
    axis = integer(form, "axis")
    return _NO_AXIS if axis is None else axis


class Reduction(RegisterView):
    """The result of a reduction lies in the threads that held the elements it was made from.

    The result's encoding must be written as `slice<{dim = axis, parent = P}>`, where `P` is the
    source's; every release rejects any other spelling. A source of rank 1 gives a scalar, which has
    no layout. To fix it, give the result that slice and convert it afterwards.
    """

    rule = "reduce-moves-element"
    refusal = "a reduction gives only a slice along its axis"

    def pairs(self) -> list[tuple[Type, Type]]:
        return list(
            dict.fromkeys(zip(self.form.operand_types, self.form.result_types, strict=True))
        )

    def shape_fault(self) -> str | None:
        operands, results = len(self.form.operand_types), len(self.form.result_types)
        if operands == results > 0:
            return super().shape_fault()
        wanted = operands or 1
        return (
            f"it needs {wanted} operand(s) and {wanted} result(s), and has {operands} and {results}"
        )

    def gives_scalar(self, source: Shape) -> bool:
        return len(source) == 1

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return self.axis_fault(len(source)) or source[: self.axis] + source[self.axis + 1 :]

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        """A thread holds a result element exactly if it holds an element that goes into it."""
        kept, first = gf2.identity(result.element_bits), source.first_bit(self.axis)
        dropped = (0,) * gf2.log2(source.shape[self.axis])
        parts = Side("source", source, kept[:first] + dropped + kept[first:])
        totals = Side("result", result)
        claims = SameThread(totals, parts, searches=True), SameThread(parts, totals, searches=True)
        return Obligation(claims)

    def objection(self, source: TensorType, result: TensorType) -> str | None:
        sliced = encoding_of(result.encoding)
        if sliced is Slice(sliced.rank, self.axis, encoding_of(source.encoding)):
            return None
        return "the result of this reduce is not written as the slice of its source"

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute:
        return slice_of(source, self.axis)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        return parent_of(result, self.axis)


op(
    "tt.reduce",
    "inputs*:_ -> _*",
    meaning=lambda form: Reduce(_axis(form)),
    reads="axis",
    alike="inputs",
    ends_in=("tt.reduce.return",),
    view=Reduction,
)
op(
    "tt.scan",
    "inputs*:T -> T*",
    meaning=lambda form: Scan(_axis(form), is_reversed=bool(form.attributes.get("reverse"))),
    alike="*",
    defaults={"reverse": False},
    ends_in=("tt.scan.return",),
)
op(
    "tt.histogram",
    "source:T mask?:bool(T) -> R",
    "$source $mask? : T -> R",
    meaning=lambda form: Histogram(operand(form, "source"), optional(form, "mask")),
)
