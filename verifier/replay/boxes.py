"""Strided boxes: the maps by which a view finds its elements in what it is a view of.

A *position* is a flat row-major index. Column 1 of a 4x8 tensor is `StridedBox(1, (4,), (8,))`:
its positions 0, 1, 2 and 3 are the tensor's positions 1, 9, 17 and 25.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from verifier.core.caches import remembered
from verifier.core.integers import signed
from verifier.ir.types import Shape
from verifier.ops.index_maps import ONE, IndexMap
from verifier.ops.meanings.on_memrefs import row_major
from verifier.replay.number_formats import Array
from verifier.replay.stops import InconclusiveError

_MOST_POSITIONS = 2**23


class StridedBox(NamedTuple):
    """Element `[i, j, ...]` lies at `offset + i * strides[0] + j * strides[1] + ...`."""

    offset: int
    sizes: Shape
    strides: tuple[int, ...]

    @staticmethod
    @remembered(512)
    def whole(shape: Shape) -> StridedBox:
        return StridedBox(0, shape, tuple(row_major(shape, 1, int.__mul__)))

    @property
    def size(self) -> int:
        return prod(self.sizes)

    @property
    def span(self) -> range:
        """The source's positions from the box's lowest to its highest. It must not be empty."""
        reaches = [(size - 1) * step for size, step in zip(self.sizes, self.strides, strict=True)]
        down, up = (sum(bound(reach, 0) for reach in reaches) for bound in (min, max))
        return range(self.offset + down, self.offset + up + 1)

    def part(self, starts: Sequence[int], sizes: Shape, steps: Sequence[int]) -> StridedBox:
        """The box that takes `sizes` elements of each axis, `steps` apart, from `starts` on."""
        offset = self.offset + sum(map(int.__mul__, starts, self.strides))
        return StridedBox(offset, sizes, tuple(map(int.__mul__, steps, self.strides)))

    def keeping(self, axes: Sequence[int]) -> StridedBox:
        """The box with only these axes. The others must have one element."""
        sizes, strides = (tuple(each[at] for at in axes) for each in (self.sizes, self.strides))
        return StridedBox(self.offset, sizes, strides)

    def of(self, source: Array) -> Array:
        """The box's elements of an array, which it must lie within. They are not copied."""
        flat = np.ascontiguousarray(source)
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(self.sizes, flat.dtype, flat.data, self.offset * flat.itemsize, strides)

    def outer(self, positions: Array) -> Array:
        """Where the box's own `positions` lie in its source."""
        found = np.full(positions.shape, signed(self.offset, 64))
        for size, stride in zip(self.sizes[::-1], self.strides[::-1], strict=True):
            positions, coordinate = np.divmod(positions, max(size, 1))
            found += coordinate * signed(stride, 64)
        return found

    def inner(self, outer: Array) -> tuple[Array, Array]:
        """Which of the source's positions the box has, and their positions in the box.

        Where the box has one of them twice, the later position counts.
        """
        if not self.size:
            return np.zeros(outer.shape, bool), outer
        steps = StridedBox.whole(self.sizes).strides
        dims = sorted(
            dim for dim in zip(self.strides, self.sizes, steps, strict=True) if dim[1] > 1
        )
        reach = 0
        for stride, size, _ in dims:
            if not reach < stride < 2**62 // size:
                return self._searched(outer)
            reach += stride * (size - 1)
        rest, positions = outer - signed(self.offset, 64), np.zeros_like(outer)
        is_hit = rest >= 0
        for stride, size, step in reversed(dims):
            coordinate, rest = np.divmod(rest, stride)
            is_hit &= coordinate < size
            positions += coordinate * step
        return is_hit & (rest == 0), positions

    def _searched(self, outer: Array) -> tuple[Array, Array]:
        every = self.outer(every_position(self.size))
        order = np.argsort(every, kind="stable")
        positions = order[np.searchsorted(every[order], outer, side="right") - 1]
        return every[positions] == outer, positions

    def lies_beside(self, other: StridedBox) -> bool:
        """Whether one box ends before the other starts."""
        own, its = self.span, other.span
        return own.stop <= its.start or its.stop <= own.start


@remembered(512)
def box_of(index_map: IndexMap, size: int) -> StridedBox:
    """A view op's map as a box of `size` elements, with an axis for each run of index bits."""
    if not index_map:
        return StridedBox(0, (size,), (0,))
    sizes: list[int] = []
    strides: list[int] = []
    for bit in range(size.bit_length() - 1):
        stride = sum(1 << source for source, wire in enumerate(index_map) if wire == bit)
        if sizes and stride == sizes[0] * strides[0]:
            sizes[0] *= 2
        else:
            sizes, strides = [2, *sizes], [stride, *strides]
    offset = sum(1 << source for source, wire in enumerate(index_map) if wire == ONE)
    return StridedBox(offset, tuple(sizes), tuple(strides))


def every_position(count: int) -> Array:
    """The positions below `count`, unless they would not fit in memory."""
    if count > _MOST_POSITIONS:
        raise InconclusiveError("an output depends on too many elements")
    return np.arange(count)
