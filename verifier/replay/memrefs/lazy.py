"""The tensors and buffers of a replay. Each gives its elements at flat positions, on demand.

A witness needs only what a few outputs depend on, so a large tile costs no more than a small one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from verifier.ir.module import Op
from verifier.ir.types import Shape
from verifier.ops.memref_meanings import row_major
from verifier.replay.formats import Array
from verifier.replay.stops import InconclusiveError
from verifier.replay.tensors import Tensor, combined, differs

SMALL = 2**12
_MOST_ELEMENTS = 2**23


class Window(NamedTuple):
    """Maps the row-major positions of a box of `sizes` to positions in something else."""

    offset: int
    sizes: Shape
    strides: Sequence[int]

    @staticmethod
    def whole(shape: Shape) -> Window:
        return Window(0, shape, row_major(shape, 1, int.__mul__))

    @property
    def size(self) -> int:
        return prod(self.sizes)

    def outer(self, positions: Array) -> Array:
        found = np.full(positions.shape, _wrapped(self.offset))
        for size, stride in zip(self.sizes[::-1], self.strides[::-1], strict=True):
            positions, coordinate = np.divmod(positions, max(size, 1))
            found += coordinate * _wrapped(stride)
        return found

    def inner(self, outer: Array) -> tuple[Array, Array]:
        """Which of these the window has, and where. Of two places, the later one counts."""
        if not self.size:
            return np.zeros(outer.shape, bool), outer
        steps = Window.whole(self.sizes).strides
        dims = sorted(
            dim for dim in zip(self.strides, self.sizes, steps, strict=True) if dim[1] > 1
        )
        reach = 0
        for stride, size, _ in dims:
            if not reach < stride < 2**62 // size:
                return self._searched(outer)
            reach += stride * (size - 1)
        rest, positions = outer - _wrapped(self.offset), np.zeros_like(outer)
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


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def every_position(count: int) -> Array:
    _afford(count)
    return np.arange(count)


def _afford(count: int) -> None:
    if count > _MOST_ELEMENTS:
        raise InconclusiveError("an output depends on too many elements")


class Lazy:
    """A buffer's contents have no `shape`, and may have negative positions."""

    shape: Shape = ()

    def at(self, positions: Array) -> Tensor:
        raise NotImplementedError


class Leaf(Lazy):
    """`op` made it; None for an argument."""

    def __init__(self, op: Op | None, shape: Shape, elements: Callable[[Array], Tensor]) -> None:
        self.op, self.shape, self._elements = op, shape, elements

    @staticmethod
    def uniform(op: Op, shape: Shape, scalar: Tensor) -> Leaf:
        return Leaf(op, shape, lambda positions: scalar.spread(positions.shape))

    def at(self, positions: Array) -> Tensor:
        return self._elements(positions)


class Storage:
    """An alloc, or the memory of the argument at `position`."""

    def __init__(self, contents: Lazy, alloc: Op | None = None, position: int = -1) -> None:
        self.contents, self.alloc, self.position = contents, alloc, position


class Memref(NamedTuple):
    storage: Storage
    window: Window

    @property
    def shape(self) -> Shape:
        return self.window.sizes

    def snapshot(self) -> Gathered:
        return Gathered(self.storage.contents, self.window, self.storage)


class Gathered(Lazy):
    """What a window shows of `source`, which are the contents of `storage` if there is one."""

    def __init__(self, source: Lazy, window: Window, storage: Storage | None = None) -> None:
        self.source, self.window, self.storage, self.shape = source, window, storage, window.sizes

    def at(self, positions: Array) -> Tensor:
        return self.source.at(self.window.outer(positions))


class Overlaid(Lazy):
    """`base` once `op` has put `top` into a window of it."""

    def __init__(self, op: Op, base: Lazy, window: Window, top: Lazy) -> None:
        self.op, self.base, self.window, self.top, self.shape = op, base, window, top, base.shape

    def at(self, positions: Array) -> Tensor:
        pieces = list(layers(self, positions))
        order = np.argsort(np.concatenate([chosen for _, chosen, _ in pieces]))
        parts = [(at.top if isinstance(at, Overlaid) else at).at(inner) for at, _, inner in pieces]
        return combined(lambda *planes: np.concatenate(planes)[order], *parts)


def layers(lazy: Lazy, positions: Array) -> Iterator[tuple[Lazy, Array, Array]]:
    """The last write to each of some positions, or else what lies under all writes.

    With each come the indices of its share of `positions`, and where in its own those lie.
    """
    left = np.arange(len(positions))
    while isinstance(lazy, Overlaid):
        is_hit, inner = lazy.window.inner(positions[left])
        if is_hit.any():
            yield lazy, left[is_hit], inner[is_hit]
            left = left[~is_hit]
            if not len(left):
                return
        lazy = lazy.base
    yield lazy, left, positions[left]


def writes(lazy: Lazy) -> Iterator[Overlaid]:
    """The last one first."""
    while isinstance(lazy, Overlaid):
        yield lazy
        lazy = lazy.base


class Computed(Lazy):
    """Each element comes from a run of `depth` elements of each input.

    `compute` is given the positions that are asked for, and a row of each input for each.
    """

    def __init__(
        self,
        op: Op,
        shape: Shape,
        inputs: Sequence[Lazy],
        compute: Callable[[Array, list[Tensor]], Tensor],
        depth: int = 1,
    ) -> None:
        self.op, self.shape, self.inputs, self.depth = op, shape, inputs, depth
        self._compute = compute
        self._known: tuple[Array, Tensor] | None = None
        if 0 < prod(shape) * depth <= 4 * SMALL:  # so that a long loop leaves no deep recursion
            self.at(np.arange(prod(shape)))

    def needs(self, positions: Array) -> Array:
        _afford(len(positions) * self.depth)
        return np.ravel(np.add.outer(positions * self.depth, np.arange(self.depth)))

    def at(self, positions: Array) -> Tensor:
        if self._known is None or not self._knows(positions):
            distinct = np.unique(positions)
            needed, rows = self.needs(distinct), (len(distinct), self.depth)
            values = self._compute(
                distinct, [each.at(needed).reshaped(rows) for each in self.inputs]
            )
            data = values.data
            if data.dtype == float:  # which NaN an op gives is not defined
                data = np.where(np.isnan(data), np.nan, data)
            self._known = distinct, Tensor(data, values.poison, values.doubt).reshaped(rows[:1])
        return self._known[1][np.searchsorted(self._known[0], positions)]

    def _knows(self, positions: Array) -> bool:
        known = self._known[0] if self._known else positions[:0]
        return len(known) == prod(self.shape) or bool(np.isin(positions, known).all())


def diverges(before: Tensor, after: Tensor) -> Array:
    """Where the before has a value, and the after surely has not its bits."""
    (old, was_poison, old_doubt), (new, is_poison, new_doubt) = before.planes(), after.planes()
    if old.dtype == float:
        old, new = (np.ascontiguousarray(data).view(np.int64) for data in (old, new))
    is_exact = (old_doubt == 0) & (new_doubt == 0)
    apart = np.where(is_exact, old != new, differs(before, after))
    return np.asarray(~was_poison & ~np.isinf(old_doubt) & (is_poison | apart))
