"""Tensors that compute their elements only when asked for them, by flat position.

A witness needs only what a few outputs depend on, so a large tile costs no more than a small one.
A `LazyTensor` never changes, so it also serves as what an allocation holds at one moment.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from verifier.ir.module import Op
from verifier.ir.types import Shape
from verifier.replay.boxes import StridedBox, every_position
from verifier.replay.number_formats import Array
from verifier.replay.tensors import Tensor, combined

if TYPE_CHECKING:
    from verifier.replay.allocations import Allocation

# Yields each tensor and positions that it needs, is sent those elements, and returns its own.
Evaluation: TypeAlias = Generator[tuple["LazyTensor", Array], Tensor, Tensor]
# For some positions of a result: the positions of each input, and what to make of those elements.
Recipe: TypeAlias = tuple[list[Array], Callable[[list[Tensor]], Tensor]]
FIRST = np.zeros(1, np.int64)
# A small tensor that is read piece by piece is computed whole, or each read would walk its chain.
_MOST_PARTS, _CHEAP_SIZE = 8, 2**14


class LazyTensor:
    """A function from positions to elements. If `is_uniform`, all of its elements are equal."""

    shape: Shape
    is_uniform = False

    def at(self, positions: Array) -> Tensor:
        """The elements at a flat array of positions."""
        pending = [self._evaluate(positions)]  # chains of ops are too long for recursion
        answer: Tensor | None = None
        while True:
            try:
                source, wanted = next(pending[-1]) if answer is None else pending[-1].send(answer)
                pending.append(source._evaluate(wanted))
                answer = None
            except StopIteration as end:
                pending.pop()
                elements: Tensor = end.value
                if not pending:
                    return elements
                answer = elements

    def whole(self) -> Tensor:
        """All elements, in the tensor's shape."""
        if self.is_uniform:
            return self.at(FIRST).reshaped(()).spread(self.shape)
        return self.at(every_position(prod(self.shape))).reshaped(self.shape)

    def _evaluate(self, positions: Array) -> Evaluation:
        raise NotImplementedError


class Formula(LazyTensor):
    """Elements that depend on no other tensor."""

    def __init__(self, shape: Shape, elements: Callable[[Array], Tensor]) -> None:
        self.shape, self._elements = shape, elements

    def _evaluate(self, positions: Array) -> Evaluation:
        yield from ()
        return self._elements(positions)


class Known(LazyTensor):
    """A tensor that is computed already, or a scalar that fills `shape`."""

    def __init__(self, tensor: Tensor, shape: Shape | None = None) -> None:
        self.shape = tensor.shape if shape is None else shape
        self._tensor, self.is_uniform = tensor, tensor.is_splat

    def _evaluate(self, positions: Array) -> Evaluation:
        yield from ()
        wanted = FIRST if self.is_uniform else positions
        return self._tensor.rearranged(lambda plane: plane.flat[wanted]).spread(positions.shape)

    def whole(self) -> Tensor:
        return self._tensor.spread(self.shape)


class Gathered(LazyTensor):
    """The elements in a box of `source`, which is what `allocation` held, if there is one."""

    def __init__(
        self, source: LazyTensor, box: StridedBox, allocation: Allocation | None = None
    ) -> None:
        self.source, self.box, self.allocation, self.shape = source, box, allocation, box.sizes

    def _evaluate(self, positions: Array) -> Evaluation:
        return (yield self.source, self.box.outer(positions))


class Overlaid(LazyTensor):
    """A tensor with a box overwritten. `base` once `op` has written `top` into a box of it."""

    def __init__(self, op: Op, base: LazyTensor, box: StridedBox, top: LazyTensor) -> None:
        self.op, self.base, self.box, self.top, self.shape = op, base, box, top, base.shape

    def _evaluate(self, positions: Array) -> Evaluation:
        pieces, parts = list(layers(self, positions)), []
        for layer, _, inner in pieces:
            parts.append((yield layer.top if isinstance(layer, Overlaid) else layer, inner))
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([chosen for _, chosen, _ in pieces]), kind="stable")
        return combined(lambda *planes: np.concatenate(planes)[order], *parts)


def layers(lazy: LazyTensor, positions: Array) -> Iterator[tuple[LazyTensor, Array, Array]]:
    """The last write to each of some positions, or else the tensor under all writes.

    Each comes with the indices of its share of `positions`, and its own positions for those.
    """
    left = np.arange(len(positions))
    while isinstance(lazy, Overlaid):
        is_hit, inner = lazy.box.inner(positions[left])
        if is_hit.any():
            yield lazy, left[is_hit], inner[is_hit]
            left = left[~is_hit]
            if not len(left):
                return
        lazy = lazy.base
    yield lazy, left, positions[left]


def writes(lazy: LazyTensor) -> Iterator[Overlaid]:
    """The writes that made a tensor, the last one first."""
    while isinstance(lazy, Overlaid):
        yield lazy
        lazy = lazy.base


class Computed(LazyTensor):
    """A result of `op`. `recipe` is asked for ascending positions, and once for each set."""

    def __init__(
        self,
        op: Op,
        shape: Shape,
        inputs: Sequence[LazyTensor],
        recipe: Callable[[Array], Recipe],
        is_uniform: bool = False,
    ) -> None:
        self.op, self.shape, self.inputs, self.recipe = op, shape, inputs, recipe
        self.is_uniform = is_uniform and prod(shape) > 0
        self._parts: dict[bytes | None, Tensor] = {}  # by their positions; None for all

    def _evaluate(self, positions: Array) -> Evaluation:
        size = prod(self.shape)
        wanted, back = (FIRST, None) if self.is_uniform else distinct(positions, size)
        if len(self._parts) >= _MOST_PARTS and size <= _CHEAP_SIZE:
            wanted, back = np.arange(size), positions
        key = None if len(wanted) == size else wanted.tobytes()
        if key not in self._parts and None in self._parts:
            return self._parts[None][positions]
        if key not in self._parts:
            (needs, compute), parts = self.recipe(wanted), []
            for source, needed in zip(self.inputs, needs, strict=True):
                parts.append((yield source, needed))
            self._parts[key] = _with_one_nan(compute(parts))
        part = self._parts[key]
        return part.spread(positions.shape) if back is None else part[back]


def _with_one_nan(tensor: Tensor) -> Tensor:
    """Which NaN an op gives is not defined, so all give the same."""
    if tensor.data.dtype != float or not (is_nan := np.isnan(tensor.data)).any():
        return tensor
    return Tensor(np.where(is_nan, np.nan, tensor.data), tensor.poison, tensor.doubt)


def distinct(positions: Array, size: int) -> tuple[Array, Array | None]:
    """The sorted set of some positions below `size`, and the index that restores them, if any."""
    if (positions[1:] > positions[:-1]).all():
        return positions, None
    if size > 8 * len(positions):
        return np.unique(positions, return_inverse=True)
    is_wanted = np.zeros(size, bool)
    is_wanted[positions] = True
    return np.flatnonzero(is_wanted), np.cumsum(is_wanted)[positions] - 1
