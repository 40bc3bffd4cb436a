"""What the rules and `explain` need to know of an op that only renames a thread's registers.

Triton lowers a reshape, a transpose or a join without moving data between threads. That is right
only if the encodings of the source and the result fit each other, and the op's *obligation* says
how they must.
"""

from __future__ import annotations

from typing import ClassVar

from verifier.encodings import gf2, layout_of
from verifier.encodings.builders import linear_encoding
from verifier.encodings.layout import LinearLayout
from verifier.encodings.obligations import Obligation
from verifier.encodings.spelling import full_spelling
from verifier.encodings.views import SameThread, Side
from verifier.ir.attributes import Attribute
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType, Type, shape_of
from verifier.ops.index_maps import IndexMap
from verifier.ops.meanings.on_tensors import Reindex


class RegisterView:
    """A subclass stands for one op. It names the op's layout rule, whose page is its docstring.

    Every method has a default that follows from the op's index map, if that permutes the bits of
    the index. All methods but `shape_fault` and `result_shape` may assume that the shapes fit.
    """

    rule: ClassVar[str]
    # Whether Z3 confirms what elimination finds even when the user has not asked for that.
    is_always_solved: ClassVar[bool] = False
    keeps_element_type: ClassVar[bool] = True
    # What `explain` says where `source_encoding` finds none.
    refusal: ClassVar[str] = ""

    def __init__(self, form: Form) -> None:
        self.form = form

    # Shapes

    def pairs(self) -> list[tuple[Type, Type]]:
        """Each distinct operand type, with a result type that is made from it."""
        form = self.form
        return list(dict.fromkeys((a, b) for a in form.operand_types for b in form.result_types))

    def shape_fault(self) -> str | None:
        """Why the op's types do not fit it, whatever their encodings are."""
        return next(filter(None, (self._pair_fault(*pair) for pair in self.pairs())), None)

    def _pair_fault(self, source: Type, result: Type) -> str | None:
        if not isinstance(source, TensorType):
            return f"its operand is {source.erased}, which is not a tensor"
        if self.keeps_element_type and source.element != result.scalar:
            return f"it cannot turn {source.element} elements into {result.scalar}"
        gives_scalar = self.gives_scalar(source.shape)
        if isinstance(result, TensorType) == gives_scalar:
            kind = "a scalar" if gives_scalar else "a tensor"
            return f"its result must be {kind}, not {result.erased}"
        written = shape_of(result)
        wanted = self.result_shape(source.shape, written)
        if isinstance(wanted, str):
            return wanted
        return None if written == wanted else f"it gives shape {list(wanted)}, not {list(written)}"

    def gives_scalar(self, source: Shape) -> bool:
        return False

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        """The shape that the op gives, or why it gives none. `written` is the shape in the text."""
        assert isinstance(self.form.meaning, Reindex)
        if self.form.meaning.maps is None:
            return f"it cannot turn shape {list(source)} into {list(written)}"
        return written

    # Layouts. Those that are passed in have no duplicate registers.

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        """What the two layouts must satisfy for the op to move no element."""
        return Obligation(
            (SameThread(Side("result", result, self.reads(result)), Side("source", source)),)
        )

    def objection(self, source: TensorType, result: TensorType) -> str | None:
        """Why every release of Triton rejects the op, although it meets its obligation."""
        return None

    def advice(self, source: TensorType, result: TensorType) -> str:
        """How to mend an op that its rule refutes."""
        fitting = self.result_encoding(source, result.shape)
        if fitting is None:
            return "convert the source first, to a layout in which each thread holds whole pairs"
        return f"add a ttg.convert_layout, or give the result the encoding {full_spelling(fitting)}"

    # Inference. Both methods may raise a `NoLayoutError`.

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute | None:
        """An encoding for the result that meets the obligation, or None if there is none."""
        moves = tuple(1 << bit for bit in self._index_map)
        return _renumbered(layout_of(source).distinct, moves, shape)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute | None:
        """The encoding that Triton infers for the operands if the op is to give `result`.

        `source` is the first operand's present type. The spelling matters, since Triton compares
        encodings as attributes. None if Triton infers nothing.
        """
        return _renumbered(layout_of(result), self.reads(layout_of(result)), source.shape)

    # For subclasses

    @property
    def axis(self) -> int:
        return int(self.form.attributes["axis"])

    def axis_fault(self, axes: int) -> str | None:
        axis = self.form.attributes.get("axis")
        is_valid = isinstance(axis, int) and 0 <= axis < axes
        return None if is_valid else f"it needs an axis from 0 to {axes - 1}"

    def reads(self, result: LinearLayout) -> gf2.Matrix:
        """The index map as a matrix, from an index of the result to an index of the source."""
        columns = [0] * result.element_bits
        for source_bit, result_bit in enumerate(self._index_map):
            columns[result_bit] |= 1 << source_bit
        return tuple(columns)

    @property
    def _index_map(self) -> IndexMap:
        assert isinstance(self.form.meaning, Reindex)
        assert self.form.meaning.maps
        (index_map,) = self.form.meaning.maps
        assert min(index_map, default=0) >= 0, "the defaults do not cover constant bits"
        return index_map


def _renumbered(layout: LinearLayout, indices: gf2.Matrix, shape: Shape) -> Attribute:
    inputs = tuple((name, gf2.compose(indices, bases)) for name, bases in layout.inputs)
    return linear_encoding(LinearLayout(shape, inputs))
