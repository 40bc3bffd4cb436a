"""Buffers: shared memory, tensor memory and memrefs, addressed by logical index.

An allocation's contents are a function from a position to a value or poison. A write puts a new
function over the old one, so a read may be computed long after it ran.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.module import Op
from verifier.ir.types import Shape
from verifier.ops.index_maps import IndexMap
from verifier.prover.protocol.violations import Box, Extent
from verifier.replay.boxes import StridedBox, box_of
from verifier.replay.lazy import Gathered, Known, LazyTensor, Overlaid
from verifier.replay.tensors import Tensor

if TYPE_CHECKING:
    from verifier.replay.steps import ConcreteStep


class Allocation:
    """The memory that the op `alloc` made, or else that of the function's `argument`."""

    def __init__(self, contents: LazyTensor, alloc: Op | None = None, argument: int = -1) -> None:
        self.contents, self.alloc, self.argument = contents, alloc, argument
        # Of an argument: the positions accessed so far, and those that are known to exist.
        self.touched = range(0)
        self.extant: range | None = None
        self.ended_by: ConcreteStep | None = None  # a free, or a slice outside its buffer
        self.overwritten_by: ConcreteStep | None = None  # a write to another at the same address
        self.writes: list[tuple[Extent, ConcreteStep]] = []  # only in a run that keeps a trace

    def writers_of(self, extent: Extent) -> Iterator[ConcreteStep]:
        """The steps whose writes may still lie in this box, the latest first."""
        for written, step in reversed(self.writes):
            if written.overlaps(extent):
                yield step
            if written.covers(extent):
                return


class BufferView(NamedTuple):
    """A memref or a memdesc: a box of an allocation, or of another view's row-major elements."""

    base: Allocation | BufferView
    box: StridedBox

    @staticmethod
    def holding(contents: LazyTensor, alloc: Op | None = None) -> BufferView:
        """A view of the whole of a new allocation."""
        return BufferView(Allocation(contents, alloc), StridedBox.whole(contents.shape))

    @property
    def shape(self) -> Shape:
        return self.box.sizes

    @property
    def contents(self) -> Gathered:
        """What the view holds now. Later writes leave this tensor as it is."""
        allocation = self.base if isinstance(self.base, Allocation) else None
        self._touch()
        return Gathered(self.base.contents, self.box, allocation)

    @property
    def allocation(self) -> Allocation:
        return self.base if isinstance(self.base, Allocation) else self.base.allocation

    @property
    def extent(self) -> Extent:
        """The least box of the allocation that holds the view."""
        view, boxes = self.base, [self.box]
        while isinstance(view, BufferView):
            boxes.append(view.box)
            view = view.base
        return Extent(view, _bounds(tuple(boxes), view.contents.shape))

    def sliced(self, starts: Sequence[int], shape: Shape) -> BufferView:
        """The box with `shape` on the last axes. It starts at 0 on the axes after `starts`."""
        return BufferView(self.base, _sliced(self.box, tuple(starts), shape))

    def _touch(self) -> None:
        if isinstance(self.base, Allocation) and self.base.argument >= 0 and self.box.size:
            own, known = self.box.span, self.base.touched
            self.base.touched = range(min(own.start, known.start), max(own.stop, known.stop))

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
        self._touch()
        written = Overlaid(op, self.base.contents, self.box, as_lazy(elements))
        if isinstance(self.base, BufferView):
            self.base.write(op, written)
        else:
            self.base.contents = written


@remembered(1024)
def _sliced(box: StridedBox, starts: tuple[int, ...], shape: Shape) -> StridedBox:
    rank = len(box.sizes)
    part = box.part(starts, (1,) * (rank - len(shape)) + shape, (1,) * rank)
    return part.keeping(range(rank - len(shape), rank))


@remembered(1024)
def _bounds(boxes: tuple[StridedBox, ...], shape: Shape) -> Box:
    """The start and stop on each axis of `shape` of what a chain of views leaves."""
    positions = np.arange(boxes[0].size) if len(boxes) > 1 else np.array([0, boxes[0].size - 1])
    for box in boxes:
        positions = box.outer(positions)
    return tuple((int(x.min()), int(x.max()) + 1) for x in np.unravel_index(positions, shape))


def as_lazy(value: LazyTensor | Tensor | BufferView) -> LazyTensor:
    """A tensor, a scalar or the present contents of a buffer, as a function of positions."""
    if isinstance(value, Tensor):
        return Known(value)
    return value.contents if isinstance(value, BufferView) else value
