"""The values of a run. A scalar is a tensor of rank 0."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from verifier.replay.number_formats import Array


class Tensor:
    """An immutable tensor, in up to three *planes*: arrays of one shape.

    data:   the numbers. A poison element holds junk, which is one of the values that it may have
    poison: which elements are poison, or None for none
    doubt:  how far each element may be from what exact arithmetic gives, or None for not at all.
            It is infinite for an *unknown* element, on which no witness may rest
    """

    __slots__ = ("data", "doubt", "poison")

    def __init__(self, data: Any, poison: Any = None, doubt: Any = None) -> None:
        self.data: Array = np.asarray(data)
        self.poison: Array | None = None if poison is None else self._plane(poison)
        self.doubt: Array | None = None if doubt is None else self._plane(doubt)

    def _plane(self, marks: Any) -> Array | None:
        plane = np.asarray(marks)
        if not plane.any():
            return None
        return plane if plane.shape == self.shape else np.broadcast_to(plane, self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.data.shape
        return shape

    @property
    def is_plain(self) -> bool:
        return self.poison is None and self.doubt is None

    @property
    def is_splat(self) -> bool:
        """Whether the tensor is stored as one element, which stands for all."""
        planes = [plane for plane in (self.data, self.poison, self.doubt) if plane is not None]
        return self.data.size == 1 or (
            self.data.size > 0 and not any(any(x.strides) for x in planes)
        )

    def planes(self) -> tuple[Array, Array, Array]:
        return (
            self.data,
            np.zeros(self.shape, bool) if self.poison is None else self.poison,
            np.zeros(self.shape) if self.doubt is None else self.doubt,
        )

    def rearranged(self, move: Callable[[Array], Any]) -> Tensor:
        """`move` applied to each plane. It may copy, drop and reorder elements, but not compute."""
        return Tensor(
            move(self.data),
            None if self.poison is None else move(self.poison),
            None if self.doubt is None else move(self.doubt),
        )

    def __getitem__(self, index: Any) -> Tensor:
        return self.rearranged(lambda plane: plane[index])

    def reshaped(self, shape: tuple[int, ...]) -> Tensor:
        return self if shape == self.shape else self.rearranged(lambda plane: plane.reshape(shape))

    def spread(self, shape: tuple[int, ...]) -> Tensor:
        """The tensor broadcast to `shape`."""
        if shape == self.shape:
            return self
        return self.rearranged(lambda plane: np.broadcast_to(plane, shape))

    def marked(self, poison: Any = None, doubt: Any = None) -> Tensor:
        """The tensor with more poison and more doubt."""
        if poison is None and doubt is None:
            return self
        return Tensor(self.data, either(self.poison, poison), either(self.doubt, doubt))


def either(*planes: Any) -> Any:
    """The union of masks or the sum of doubts, of which any may be None."""
    found = None
    for plane in planes:
        if plane is not None:
            found = plane if found is None else found + plane
    return found


def unknown(where: Any) -> Any:
    """Infinite doubt where a mask is set or a doubt is not zero."""
    return None if where is None else np.where(where, np.inf, 0.0)


def combined(move: Callable[..., Any], *tensors: Tensor) -> Tensor:
    """`Tensor.rearranged` for a function of several arrays."""
    data = move(*(tensor.data for tensor in tensors))
    if all(tensor.is_plain for tensor in tensors):
        return Tensor(data)
    _, poisons, doubts = zip(*(tensor.planes() for tensor in tensors), strict=True)
    return Tensor(data, move(*poisons), move(*doubts))


def chosen(condition: Array, then: Tensor, otherwise: Tensor) -> Tensor:
    return combined(lambda first, second: np.where(condition, first, second), then, otherwise)


def scattered(base: Tensor, index: Array, values: Tensor) -> Tensor:
    """`base` with `values` in place of the elements that `index` selects."""

    def put(old: Array, new: Array) -> Array:
        plane = old.copy()
        plane[index] = new
        return plane

    return combined(put, base, values)


def distance(first: Array, second: Array) -> Array:
    """The gap between floats: 0 between equal infinities or NaNs, infinite beside one NaN."""
    gap = abs(first - second)
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(same, 0.0, np.where(np.isnan(gap), np.inf, gap))


def has_same_bits(first: Tensor, second: Tensor) -> Array:
    """Where the data agree in every bit, as two zeros of opposite sign do not."""
    own, its = (x.data.view(np.int64) if x.data.dtype == float else x.data for x in (first, second))
    return np.asarray(own == its)


def differs(before: Tensor, after: Tensor) -> Array:
    """Where `after` surely has poison or a value that `before` does not allow."""
    doubt = either(before.doubt, after.doubt, 0.0)
    if before.data.dtype == np.float64:
        # Doubt is itself computed in floats, and to first order; the factor covers that.
        apart = distance(before.data, after.data) > 2 * doubt
    else:
        apart = (before.data != after.data) & (doubt == 0)
    if after.poison is not None:
        apart = apart | (after.poison & ~np.isinf(doubt))
    return np.asarray(apart if before.poison is None else apart & ~before.poison)


class Descriptor(NamedTuple):
    """A tensor descriptor. Strides count bytes. `MoveDescriptor` sets `origin` and `is_enabled`."""

    base: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    pads_with_nan: bool = False
    origin: tuple[int, ...] = ()
    is_enabled: bool = True
