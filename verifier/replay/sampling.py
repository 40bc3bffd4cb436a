"""Runs on large tensors, which compute only what feeds a sample of each store's lanes.

A pure op on large or lazy tensors gives a `LazyTensor`. Every other op gets its operands whole, so
addresses, masks and conditions are exact and the course of the run is the real one. A store asks
for a few lanes and leaves the others unknown. An unknown element never makes a witness, so a fault
in those lanes goes unseen.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from random import Random
from typing import Any

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.module import Form, Op
from verifier.ir.types import Shape, TensorType, shape_of
from verifier.ops.attributes import has_axis_claims
from verifier.ops.meanings.asynchronous import work_of
from verifier.ops.meanings.control_flow import Forwarding
from verifier.ops.meanings.on_memory import Pointers, Write
from verifier.ops.meanings.on_memrefs import MemrefMeaning
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Constant,
    Map,
    MatrixProduct,
    Poison,
    Reduce,
    Reindex,
    Scan,
    Select,
    scalar_of,
)
from verifier.ops.scalars import DIVISIONS
from verifier.ops.signature import Operand
from verifier.replay.allocations import as_lazy
from verifier.replay.boxes import box_of, every_position
from verifier.replay.budget import LARGEST_TILE, SAMPLED_ALLOWANCE
from verifier.replay.interpreter import ConcreteRun, handler_of, opaque
from verifier.replay.lazy import FIRST, Computed, Known, LazyTensor, Recipe, distinct
from verifier.replay.number_formats import Array, float_format
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor, scattered

SAMPLE_ELEMENTS = 64
_POINTWISE = (Map, Select, AddPointer)


class Sampler:
    """Decides which ops of a run wait, and which lanes of a store are computed.

    Both sides take the same lanes: the ends, those among `landmarks`, and others drawn by `seed`.
    """

    def __init__(self, seed: int = 0, landmarks: Sequence[int] = ()) -> None:
        self._seed, self._landmarks = seed, landmarks

    def perform(self, step: ConcreteStep) -> Sequence[Any]:
        """The results of an op, in place of `ConcreteRun.execute`."""
        run, meaning, given = step.run, step.op.form.meaning, step.operands
        if isinstance(meaning, Forwarding | MemrefMeaning) or run.lane_count:
            step.size = 1
            return run.execute(step)
        if isinstance(meaning, Constant | Poison) or handler_of(meaning) is opaque:
            step.size = 1  # these give splats, and read no element
            return [_compact(result) for result in run.execute(step)]
        if _may_wait(step):
            run.budget.spend(ops=1)
            return [_deferred(step, number) for number in range(len(step.op.results))]
        stored = mask = None
        match meaning:
            case Write(Pointers() as pointers, Operand() as position):
                stored, mask = position, pointers.mask
        step.operands = [x if n == stored else _whole(x) for n, x in enumerate(given)]
        asked: dict[int, Array] = {}
        if stored is not None and isinstance(given[stored], LazyTensor):
            active = True if mask is None else step[mask].data
            asked[stored], step.operands[stored] = self._sampled(run, given[stored], active)
        results = run.execute(step)
        # The report follows these very tensors back to the first difference.
        step.operands = [_part(x, asked.get(n)) for n, x in enumerate(given)]
        return [_compact(result) for result in results]

    def sample_returned(self, run: ConcreteRun) -> None:
        """Compute a sample of each lazy tensor that a finished run has returned."""
        end = run.step
        run.returned = [
            self._sampled(run, x, True)[1] if isinstance(x, LazyTensor) else x for x in run.returned
        ]
        run.step = end

    def _sampled(self, run: ConcreteRun, value: LazyTensor, mask: Any) -> tuple[Array, Tensor]:
        """Some positions that `mask` lets through, and the value with all others unknown."""
        size = prod(value.shape)
        run.budget.afford(size)
        if size <= SAMPLE_ELEMENTS:
            return np.arange(size), value.whole()
        positions = _block(self._lanes(np.broadcast_to(mask, value.shape)), value.shape)
        part = value.at(positions)
        blank = Tensor(np.zeros(size, part.data.dtype), doubt=np.inf)
        return positions, scattered(blank, positions, part).reshaped(value.shape)

    def _lanes(self, active: Array) -> list[Array]:
        """For each axis, a few of the indices at which some lane is active."""
        random, chosen = Random(self._seed), []
        count = max(round(SAMPLE_ELEMENTS ** (1 / sum(n > 1 for n in active.shape))), 2)
        for axis in range(active.ndim):
            others = tuple(other for other in range(active.ndim) if other != axis)
            lanes = np.flatnonzero(active.any(axis=others))
            drawn = random.sample(range(len(lanes)), min(count, len(lanes)))
            drawn += np.flatnonzero(np.isin(lanes, self._landmarks)).tolist()
            chosen.append(np.unique(lanes[[0, -1, *drawn]]) if len(lanes) else FIRST)
        return chosen


def _whole(value: Any) -> Any:
    return value.whole() if isinstance(value, LazyTensor) else value


def _part(value: Any, positions: Array | None) -> Any:
    """The flat tensor that a `Computed` value keeps for these positions, or for all."""
    if not isinstance(value, Computed):
        return value
    if value.is_uniform:
        return value.at(FIRST)
    return value.at(every_position(prod(value.shape)) if positions is None else positions)


def _block(indices: Sequence[Array], shape: Shape) -> Array:
    """The positions of the elements that have one of these indices on each axis."""
    return np.ravel(np.ravel_multi_index(np.ix_(*indices), shape)) if shape else FIRST


def _compact(value: Any) -> Any:
    """A tensor of equal elements as a splat, so that what follows from it costs nothing."""
    if type(value) is not Tensor or value.data.size <= SAMPLE_ELEMENTS:
        return value
    if value.data.size > LARGEST_TILE:
        return Known(value)
    bits = value.data.view(f"u{value.data.itemsize}")
    if value.is_splat or not value.is_plain or (bits != bits.flat[0]).any():
        return value
    return Tensor(value.data.flat[0]).spread(value.shape)


def _may_wait(step: ConcreteStep) -> bool:
    form, operands = step.op.form, step.operands
    # A subclass of Tensor carries more than its elements.
    are_plain = all(type(x) is Tensor or isinstance(x, LazyTensor) for x in operands)
    if not (are_plain and _is_deferrable(form)) or _captures(step.op, step.run):
        return False
    is_checked = scalar_of(form) in DIVISIONS and prod(operands[1].shape) <= LARGEST_TILE
    if is_checked and not _whole(operands[1]).data.all():
        return False  # the run may be undefined
    is_large = step.result_type.size > SAMPLE_ELEMENTS
    return is_large or any(
        isinstance(x, LazyTensor) or x.data.size > SAMPLE_ELEMENTS for x in operands
    )


@remembered(4096)
def _is_deferrable(form: Form) -> bool:
    result, meaning = next(iter(form.result_types), None), form.meaning
    if not isinstance(result, TensorType) or has_axis_claims(form.attributes):
        return False
    if isinstance(meaning, Reindex):
        return meaning.maps is not None
    if isinstance(product := work_of(form), MatrixProduct):
        return len(form.operand_types) == 3 and product.a.format is None
    return isinstance(meaning, (*_POINTWISE, Reduce, Scan))


def _captures(op: Op, run: ConcreteRun) -> bool:
    """Whether the op's region has an effect, or uses an outer value that may change meanwhile."""
    inner = list(op.walk())[1:] if op.regions else []
    own = {value for part in inner for value in part.results}
    own.update(v for part in (op, *inner) for b in part.blocks for v in b.arguments)
    outer = [run.module.definitions[v] for part in inner for v in part.operands if v not in own]
    is_pure = not any(part.form.spec.effect for part in inner)
    return not is_pure or not all(isinstance(part.form.meaning, Constant) for part in outer)


def _deferred(step: ConcreteStep, number: int) -> Computed:
    """One result of an op that has not run."""
    op, inputs = step.op, [as_lazy(operand) for operand in step.operands]
    shape, is_uniform = shape_of(op.form.result_types[number]), all(x.is_uniform for x in inputs)
    if isinstance(op.form.meaning, _POINTWISE):
        shape = step.common_shape(*(x.shape for x in inputs if x.shape)) if shape else ()
        return Computed(op, shape, inputs, partial(_pointwise, step, inputs), is_uniform)
    if isinstance(op.form.meaning, Reindex):
        return Computed(op, shape, inputs, partial(_reindexed, step, number), is_uniform)
    return Computed(op, shape, inputs, partial(_folded, step, number))


def _pointwise(step: ConcreteStep, inputs: list[LazyTensor], positions: Array) -> Recipe:
    def compute(parts: list[Tensor]) -> Tensor:
        own = _on_parts(step, positions, parts, len(positions))
        result: Tensor = step.run.execute(own)[0].spread(positions.shape)
        own.results = [result]
        return result

    return [
        FIRST[: len(positions)] if source.is_uniform else positions for source in inputs
    ], compute


def _reindexed(step: ConcreteStep, number: int, positions: Array) -> Recipe:
    meaning: Any = step.op.form.meaning
    sources = box_of(meaning.maps[number], step.result_type.size).outer(positions)
    needed, back = distinct(sources, prod(step.operands[0].shape))

    def compute(parts: list[Tensor]) -> Tensor:
        step.run.budget.spend(len(positions), ops=1)
        own = _on_parts(step, positions, parts, len(positions))
        own.results = [result := parts[0] if back is None else parts[0][back]]
        step.run.note(own)
        return result

    return [needed], compute


def _folded(step: ConcreteStep, number: int, positions: Array) -> Recipe:
    """A product, reduction or scan, run on the rows and columns in which `positions` lie."""
    meaning, shape = work_of(step.op.form), shape_of(step.result_type)
    coordinates = np.unravel_index(positions, shape)
    axes = [np.unique(indices) for indices in coordinates]
    first, count = step.operands[0].shape, len(step.operands)
    if isinstance(meaning, Reduce):
        blocks = [[*axes[: meaning.axis], np.arange(first[meaning.axis]), *axes[meaning.axis :]]]
    elif isinstance(meaning, Scan):
        axes[meaning.axis] = np.arange(first[meaning.axis])
        blocks = [axes]
    else:
        depth = np.arange(first[-1])
        blocks = [[*axes[:-1], depth], [*axes[:-2], depth, axes[-1]], axes]
    blocks *= count // len(blocks)
    shapes = [tuple(map(len, block)) for block in blocks]
    size = max(prod(map(len, axes)), *map(prod, shapes))
    step.run.budget.afford(size)

    def compute(parts: list[Tensor]) -> Tensor:
        own = _on_parts(step, positions, list(map(Tensor.reshaped, parts, shapes)), size)
        place = tuple(map(np.searchsorted, axes, coordinates))
        results: list[Tensor] = [result[place] for result in step.run.execute(own)]
        own.operands, own.results = parts, results
        return results[number]

    return [_block(block, x.shape) for block, x in zip(blocks, step.operands, strict=True)], compute


def _on_parts(step: ConcreteStep, positions: Array, parts: list[Tensor], size: int) -> ConcreteStep:
    """An execution of the same op for `positions` alone, which computes `size` elements."""
    own = ConcreteStep(step.run, step.op, parts)
    # A sampled run's budget is for addresses. A float with its doubt takes more memory.
    is_float = float_format(step.result_type.scalar) is not None
    own.positions, own.size = positions, size * (SAMPLED_ALLOWANCE if is_float else 1)
    return own
