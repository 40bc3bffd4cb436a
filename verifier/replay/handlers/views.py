"""The primitives that move elements and compute nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from verifier.encodings.gf2 import Matrix, apply_wordwise
from verifier.ir.types import shape_of
from verifier.ops.index_maps import ONE, IndexMap
from verifier.ops.meanings import Reindex, Reorder, Stack
from verifier.replay.formats import Array
from verifier.replay.interpreter import Step, runs
from verifier.replay.orders import real_order
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Buffer, Tensor, combined

Move = Callable[[Array], Array]


@runs(Reindex)
def _reindex(step: Step, reindex: Reindex) -> list[Tensor | Buffer]:
    (source,) = step.operands
    if reindex.maps is None:
        raise NotModelledError(f"{step.op.name} has shapes that do not fit")
    rearrange = source.view if isinstance(source, Buffer) else source.rearranged
    shape = shape_of(step.result_type)
    return [rearrange(move_by(index_map, shape)) for index_map in reindex.maps]


@lru_cache(maxsize=512)
def move_by(index_map: IndexMap, shape: tuple[int, ...]) -> Move:
    """The function from the array of a view's source to that of its result, of this shape."""
    if not index_map:
        return lambda source: np.broadcast_to(source.reshape(()), shape)
    if index_map == tuple(range(len(index_map))) and 1 << len(index_map) == prod(shape):
        return lambda source: source.reshape(shape)
    columns = [0] * prod(shape).bit_length()
    for source_bit, result_bit in enumerate(index_map):
        if result_bit >= 0:
            columns[result_bit] |= 1 << source_bit
    fixed = sum(1 << bit for bit, origin in enumerate(index_map) if origin == ONE)
    return lambda source: source.ravel()[_indices(tuple(columns), shape, fixed)]


@lru_cache(maxsize=32)
def _indices(matrix: Matrix, shape: tuple[int, ...], fixed: int = 0) -> Array:
    return np.asarray(apply_wordwise(matrix, np.arange(prod(shape))) | fixed).reshape(shape)


@runs(Stack)
def _stack(step: Step, stack: Stack) -> list[Tensor]:
    return [combined(lambda *halves: np.stack(halves, stack.axis), *step.operands)]


@runs(Reorder)
def _reorder(step: Step, reorder: Reorder) -> list[Tensor]:
    """An op whose order is not known runs in row-major order; see `verifier.replay.any_order`."""
    source, shape = reorder.source, step.result_type.shape
    (elements,) = _stack(step, source) if isinstance(source, Stack) else [step[source]]
    order = step.run.orders.get(step.op) or real_order(step.op.form)
    if order is None:
        return [elements.reshaped(shape)]
    return [elements.reshaped((-1,))[_indices(order, shape)]]
