"""A part of a tensor: some of the indices of each axis."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import TypeAlias

import numpy as np

from verifier.ops.index_maps import ONE, IndexMap
from verifier.replay.formats import Array
from verifier.replay.tensors import Tensor

Shape: TypeAlias = tuple[int, ...]
Axis: TypeAlias = tuple[int, ...] | None  # ascending indices, or None for all
Window: TypeAlias = tuple[Axis, ...]
FIRST: Axis = (0,)
SAMPLE_ELEMENTS = 64


def indices_of(window: Window, shape: Shape) -> list[Array]:
    return [
        np.arange(n) if axis is None else np.array(axis)
        for axis, n in zip(window, shape, strict=True)
    ]


def shape_at(window: Window, shape: Shape) -> Shape:
    return tuple(n if axis is None else len(axis) for axis, n in zip(window, shape, strict=True))


def axis_of(indices: Array, size: int) -> Axis:
    is_wanted = np.zeros(size, bool)
    is_wanted[indices] = True
    return None if is_wanted.all() else tuple(np.flatnonzero(is_wanted).tolist())


def cut(tensor: Tensor, window: Window) -> Tensor:
    for position, axis in enumerate(window):
        if axis is not None and tensor.shape[position] > 1:
            tensor = tensor[(slice(None),) * position + (list(axis),)]
    return tensor


def sample(active: Array, seed: int, landmarks: Sequence[int]) -> Window:
    """A few of the lanes that a mask lets through: the ends, `landmarks` and others."""
    random, window = Random(seed), []
    count = max(round(SAMPLE_ELEMENTS ** (1 / max(sum(n > 1 for n in active.shape), 1))), 2)
    for position, size in enumerate(active.shape):
        others = tuple(axis for axis in range(active.ndim) if axis != position)
        lanes = np.flatnonzero(active.any(axis=others))
        drawn = random.sample(range(len(lanes)), min(count, len(lanes)))
        drawn += np.flatnonzero(np.isin(lanes, landmarks)).tolist()
        window.append(axis_of(lanes[[0, -1, *drawn]], size) if len(lanes) else FIRST)
    return tuple(window)


def sources_of(window: Window, shape: Shape, wiring: IndexMap, source: Shape) -> tuple[Array, ...]:
    """For each axis of a view's source, the index that each element of the window is taken from."""
    flat = np.ravel_multi_index(np.ix_(*indices_of(window, shape)), shape)
    origin = np.zeros_like(flat)
    for bit, wire in enumerate(wiring):
        origin |= (flat >> wire & 1 if wire >= 0 else int(wire == ONE)) << bit
    return np.unravel_index(origin, source)
