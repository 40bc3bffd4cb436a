"""The primitives that move elements and compute nothing."""

from __future__ import annotations

from math import prod

import numpy as np

from verifier.core.caches import remembered
from verifier.encodings.gf2 import Matrix, apply_wordwise
from verifier.ir.types import Shape, shape_of
from verifier.ops.index_maps import IndexMap
from verifier.ops.meanings.on_tensors import Reindex, Reorder, Stack
from verifier.replay.allocations import BufferView
from verifier.replay.boxes import box_of
from verifier.replay.interpreter import runs
from verifier.replay.number_formats import Array
from verifier.replay.reorderings import real_order
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor, combined


@runs(Reindex)
def _reindex(step: ConcreteStep, reindex: Reindex) -> list[Tensor | BufferView]:
    (source,) = step.operands
    if reindex.maps is None:
        raise NotModelledError(f"{step.op.name} has shapes that do not fit")
    move = BufferView.reindexed if isinstance(source, BufferView) else reindexed
    return [move(source, index_map, shape_of(step.result_type)) for index_map in reindex.maps]


def reindexed(source: Tensor, index_map: IndexMap, shape: Shape) -> Tensor:
    """The tensor of this shape that a view op's map makes of `source`."""
    box = box_of(index_map, prod(shape))
    return source.rearranged(lambda plane: box.of(plane).reshape(shape))


@remembered(32)
def _indices(matrix: Matrix, shape: Shape) -> Array:
    return np.asarray(apply_wordwise(matrix, np.arange(prod(shape)))).reshape(shape)


@runs(Stack)
def _stack(step: ConcreteStep, stack: Stack) -> list[Tensor]:
    return [combined(lambda *halves: np.stack(halves, stack.axis), *step.operands)]


@runs(Reorder)
def _reorder(step: ConcreteStep, reorder: Reorder) -> list[Tensor]:
    """An op whose order is not known runs in row-major order; see `verifier.replay.any_order`."""
    source, shape = reorder.source, step.result_type.shape
    (elements,) = _stack(step, source) if isinstance(source, Stack) else [step[source]]
    order = step.run.orders.get(step.op) or real_order(step.op.form)
    if order is None:
        return [elements.reshaped(shape)]
    return [elements.reshaped((-1,))[_indices(order, shape)]]
