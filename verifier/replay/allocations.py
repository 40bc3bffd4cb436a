"""Buffers: shared memory, tensor memory and memrefs, addressed by logical index.

An allocation's contents are a function from a position to a value or poison. A write puts a new
function over the old one, so a read may be computed long after it ran. Lifetimes are not followed.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from verifier.ir.module import Op
from verifier.ir.types import Shape
from verifier.ops.index_maps import IndexMap
from verifier.replay.boxes import StridedBox, box_of
from verifier.replay.lazy import FIRST, Gathered, Known, LazyTensor, Overlaid
from verifier.replay.tensors import Tensor


class Allocation:
    """The memory that the op `alloc` made, or else that of the function's `argument`."""

    def __init__(self, contents: LazyTensor, alloc: Op | None = None, argument: int = -1) -> None:
        self.contents, self.alloc, self.argument = contents, alloc, argument


class BufferView(NamedTuple):
    """A memref or a memdesc: a box of an allocation, or of another view's row-major elements."""

    base: Allocation | BufferView
    box: StridedBox

    @staticmethod
    def holding(contents: LazyTensor, alloc: Op | None = None) -> BufferView:
        """All of a new allocation."""
        return BufferView(Allocation(contents, alloc), StridedBox.whole(contents.shape))

    @property
    def shape(self) -> Shape:
        return self.box.sizes

    @property
    def contents(self) -> Gathered:
        """What the view holds now. Later writes leave this tensor as it is."""
        allocation = self.base if isinstance(self.base, Allocation) else None
        return Gathered(self.base.contents, self.box, allocation)

    @property
    def start(self) -> tuple[Allocation, int]:
        """The allocation, and the position in it of the view's first element."""
        view, position = self.base, self.box.outer(FIRST)
        while isinstance(view, BufferView):
            position = view.box.outer(position)
            view = view.base
        return view, int(position[0])

    def reindexed(self, index_map: IndexMap, shape: Shape) -> BufferView:
        """The view that a transposition, a reshape or the like makes of this one."""
        return BufferView(BufferView(self, box_of(index_map, prod(shape))), StridedBox.whole(shape))

    def read(self) -> Tensor:
        """All that a view of shared or tensor memory holds now."""
        if isinstance(self.base, BufferView):
            return self.base.read().rearranged(self.box.of)
        # Most reads take exactly what one write put there, and need no positions.
        held = self.base.contents
        while isinstance(held, Overlaid) and held.box.lies_beside(self.box):
            held = held.base
        if not isinstance(held, Overlaid):
            return held.whole().rearranged(self.box.of)
        if held.box == self.box:
            return held.top.whole().reshaped(self.shape)
        elements = self.contents.whole()
        self.write(held.op, elements)  # so that the next read need not search the same writes
        return elements

    def write(self, op: Op, elements: LazyTensor | Tensor) -> None:
        """Replace all of the view's elements, on behalf of `op`."""
        written = Overlaid(op, self.base.contents, self.box, as_lazy(elements))
        if isinstance(self.base, BufferView):
            self.base.write(op, written)
        else:
            self.base.contents = written


def as_lazy(value: LazyTensor | Tensor | BufferView) -> LazyTensor:
    """A tensor, a scalar or the present contents of a buffer, as a function of positions."""
    if isinstance(value, Tensor):
        return Known(value)
    return value.contents if isinstance(value, BufferView) else value
