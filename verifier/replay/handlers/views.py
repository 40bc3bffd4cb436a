"""Ops that move elements and compute nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from verifier.encodings.gf2 import Matrix, apply_wordwise
from verifier.ir.module import Form
from verifier.ir.types import shape_of
from verifier.ops.index_maps import ONE, IndexMap, may_reorder
from verifier.ops.meanings import Meaning
from verifier.replay.formats import Array
from verifier.replay.interpreter import Step, runs
from verifier.replay.orders import real_order
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor, combined

Move = Callable[[Array], Array]


@runs(Meaning.IDENTITY, "ttng.warp_group_dot_wait")
def _identity(step: Step) -> list[Any]:
    return step.operands


@runs(Meaning.VIEW)
def _view(step: Step) -> list[Tensor]:
    (source,) = step.operands
    if may_reorder(step.op.form):
        return [_reordered(step, source)]
    return [source.rearranged(move) for move in moves(step.op.form)]


@lru_cache(maxsize=512)
def moves(form: Form) -> list[Move]:
    """For each result of a view op, the function from its source's array to its own."""
    maps = form.spec.detail(form)
    if maps is None:
        raise NotModelledError(f"{form.name} has shapes that do not fit")
    return [move_by(index_map, shape_of(form.result_types[0])) for index_map in maps]


def move_by(index_map: IndexMap, shape: tuple[int, ...]) -> Move:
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


def _reordered(step: Step, source: Tensor) -> Tensor:
    """An op whose order is not known runs in row-major order; see `verifier.replay.any_order`."""
    shape = step.result_type.shape
    order = step.run.orders.get(step.op) or real_order(step.op.form)
    if order is None:
        return source.reshaped(shape)
    return source.reshaped((-1,))[_indices(order, shape)]


@runs(Meaning.CAT)
def _cat(step: Step) -> list[Tensor]:
    return [_reordered(step, combined(lambda *halves: np.stack(halves), *step.operands))]


@runs(Meaning.JOIN)
def _join(step: Step) -> list[Tensor]:
    return [combined(lambda *halves: np.stack(halves, axis=-1), *step.operands)]
