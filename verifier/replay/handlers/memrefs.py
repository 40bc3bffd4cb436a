"""The primitives of triton-ascend's buffer IR. All of their tensors are lazy."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

import numpy as np

from verifier.ir.module import Op
from verifier.ir.types import DYNAMIC, Shape, TensorType, contents_of
from verifier.ops.meanings.on_memrefs import (
    Alloc,
    Box,
    Cast,
    Contraction,
    Copy,
    Empty,
    Fill,
    Generic,
    Get,
    Insert,
    Matmul,
    MemrefMeaning,
    Nest,
    OnBox,
    OnNest,
    Position,
    Reinterpret,
    Reshape,
    Set,
    Snapshot,
    Spread,
    Subview,
)
from verifier.ops.outlines import modelled_as, outline
from verifier.replay.allocations import BufferView, as_lazy
from verifier.replay.boxes import StridedBox, every_position
from verifier.replay.handlers.collectives import fold
from verifier.replay.handlers.dots import multiply
from verifier.replay.interpreter import ConcreteRun, runs
from verifier.replay.lazy import Computed, Gathered, Known, LazyTensor, Overlaid, Recipe
from verifier.replay.number_formats import Array, float_format
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.stops import NotModelledError, UndefinedError
from verifier.replay.tensors import Tensor

# A linalg op with no more iterations runs at once, so that what is undefined in it is seen.
_FEW_ITERATIONS = 2**14


def _sized(step: ConcreteStep, sizes: list[int]) -> Shape:
    if min(sizes, default=0) < 0:
        raise UndefinedError(f"{step.op.name} has the size {min(sizes)}")
    return tuple(sizes)


@runs(Empty, Alloc)
def _new(step: ConcreteStep, _: MemrefMeaning) -> list[Any]:
    type_, given = step.result_type, map(step.run.number, step.operands)
    shape = _sized(step, [next(given) if size == DYNAMIC else size for size in type_.shape])
    contents = Known(step.run.poison((), type_.element), shape)
    return [contents if isinstance(type_, TensorType) else BufferView.holding(contents, step.op)]


@runs(Cast)
def _cast(step: ConcreteStep, _: Cast) -> list[Any]:
    had = step.operands[0].shape
    pairs = zip(step.result_type.shape, had, strict=True)
    step.common_shape(had, tuple(size if said == DYNAMIC else said for said, size in pairs))
    return step.operands


def _numbers(step: ConcreteStep, box: Box) -> list[list[int]]:
    return box.numbers(int, lambda operand: step.run.number(step[operand]))


@runs(Reinterpret)
def _reinterpret(step: ConcreteStep, view: Reinterpret) -> list[Any]:
    (offset,), sizes, strides = _numbers(step, view.box)
    return [step.operands[0]._replace(box=StridedBox(offset, _sized(step, sizes), tuple(strides)))]


def _part(step: ConcreteStep, box: Box, value: Any) -> StridedBox:
    """Where the op's box lies in a memref's allocation, or in a tensor."""
    whole = value.box if isinstance(value, BufferView) else StridedBox.whole(value.shape)
    offsets, sizes, strides = _numbers(step, box)
    for offset, size, stride, extent in zip(offsets, sizes, strides, whole.sizes, strict=True):
        if stride < 1:
            raise NotModelledError("a stride below 1 is not modelled")
        if min(offset, size) < 0 or offset + max((size - 1) * stride + 1, 0) > extent:
            part = f"{size} elements from {offset} on" + f", {stride} apart," * (stride > 1)
            raise UndefinedError(f"{step.op.name} takes {part} of a dimension of {extent}")
    return whole.part(offsets, tuple(sizes), strides).keeping(box.kept)


@runs(Subview)
def _subview(step: ConcreteStep, view: Subview) -> list[Any]:
    source = step.operands[0]
    part = _part(step, view.box, source)
    is_memref = isinstance(source, BufferView)
    return [source._replace(box=part) if is_memref else Gathered(as_lazy(source), part)]


def _check_range(step: ConcreteStep, view: BufferView, read: range) -> None:
    """The run goes on, since a wrong output says more than a stray read."""
    extant, argument = view.allocation.extant, view.allocation.argument
    if extant is not None and (read.start < extant.start or read.stop > extant.stop):
        stray = read.start if read.start < extant.start else read.stop - 1
        place = f"element {stray} of argument {argument}"
        reason = f"{step.op.name} reads {place}, beyond all that the before touches"
        step.run.fault = step.run.fault or UndefinedStep(step, reason)


@runs(Get)
def _get(step: ConcreteStep, get: Get) -> list[Any]:
    """In a generic op's region the indices are whole tensors."""
    source = as_lazy(step.operands[0])
    place = np.broadcast_arrays(*(step.run.certain(step.operands[at]) for at in get.box.offsets))
    if any(((at < 0) | (at >= size)).any() for at, size in zip(place, source.shape, strict=True)):
        raise UndefinedError(f"{step.op.name} reads outside its operand")
    positions = np.asarray(sum(map(np.multiply, place, StridedBox.whole(source.shape).strides)))
    if isinstance(view := step.operands[0], BufferView) and positions.size:
        read = view.box.outer(positions.ravel())
        _check_range(step, view, range(read.min(), read.max() + 1))
    return [source.at(positions.ravel()).reshaped(positions.shape)]


@runs(Insert, Set, Copy)
def _copy(step: ConcreteStep, write: MemrefMeaning) -> list[Any]:
    source, target = as_lazy(step.operands[0]), step.operands[1]
    box = _part(step, write.box, target) if isinstance(write, OnBox) else target.box
    step.common_shape(source.shape, box.sizes)
    if isinstance(view := step.operands[0], BufferView) and view.box.size:
        _check_range(step, view, view.box.span)
    if not isinstance(target, BufferView):
        return [Overlaid(step.op, as_lazy(target), box, source)]
    target._replace(box=box).write(step.op, source)
    return []


def _check_region(op: Op) -> None:
    if not modelled_as(op):
        raise NotModelledError(f"{op.name} is not modelled")


@runs(Fill)
def _fill(step: ConcreteStep, _: Fill) -> list[Any]:
    _check_region(step.op)
    padding, target = step.operands
    if not isinstance(target, BufferView):
        return [Known(padding, target.shape)]
    target.write(step.op, Known(padding, target.shape))
    return []


@runs(Snapshot)
def _snapshot(step: ConcreteStep, _: Snapshot) -> list[Any]:
    return [step.operands[0].contents]


@runs(Reshape)
def _reshape(step: ConcreteStep, reshape: Reshape) -> list[Any]:
    shape = step.result_type.shape
    if reshape.shape is not None:
        given = step.run.certain(as_lazy(step[reshape.shape]).whole())
        step.common_shape(tuple(given.tolist()), shape)
    return [Gathered(as_lazy(step.operands[0]), StridedBox.whole(shape))]


@runs(Position)
def _position(step: ConcreteStep, position: Position) -> list[Any]:
    return [Tensor(step.run.values[Position][position.loop])]


def _over_loops(step: ConcreteStep, nest: Nest) -> list[LazyTensor]:
    """Each operand of a linalg op, with the op's loops for its dimensions."""
    _check_region(step.op)
    loops = nest.sizes([operand.shape for operand in step.operands])
    extents = tuple(step.common_shape(*((size,) for size in sizes))[0] for sizes in loops)
    spread: list[LazyTensor] = []
    for operand, access in zip(step.operands, nest.accesses, strict=True):
        steps = list(zip(access, StridedBox.whole(operand.shape).strides, strict=True))
        strides = tuple(sum(s for by, s in steps if by == loop) for loop in range(len(extents)))
        spread.append(Gathered(as_lazy(operand), StridedBox(0, extents, strides)))
    return spread


@runs(Spread)
def _spread(step: ConcreteStep, spread: Spread) -> list[Any]:
    return _over_loops(step, spread.nest)[:1]


@runs(Generic, Contraction, Matmul)
def _compute(step: ConcreteStep, meaning: OnNest) -> list[Any]:
    """Each element of a result comes from a run of `depth` elements of each operand."""
    run, op, nest = step.run, step.op, meaning.nest
    inputs = _over_loops(step, nest)
    shape, depth = inputs[0].shape[: nest.rank], prod(inputs[0].shape[nest.rank :])
    if not depth:
        return step.operands[nest.inputs :]
    # The region may run long after the op, so it keeps the outer values as they are now.
    outer = {value: run.values[value] for value in outline(op).inputs if value in run.values}
    captured: dict[Any, Any] = {
        key: x.contents if isinstance(x, BufferView) else x for key, x in outer.items()
    }

    def recipe(number: int, positions: Array) -> Recipe:
        row, within = np.divmod(every_position(len(positions) * depth), depth)

        def compute(parts: list[Tensor]) -> Tensor:
            indices = np.unravel_index(positions, shape) if shape else ()
            current, run.values = run.values, {**captured, Position: indices}
            try:
                rows = [part.reshaped((len(positions), depth)) for part in parts]
                return _results(run, op, meaning, rows)[number]
            finally:
                run.values = current

        return [positions[row] * depth + within] * len(inputs), compute

    results = [Computed(op, shape, inputs, partial(recipe, n)) for n in range(len(op.results))]
    for result in results if 0 < prod(shape) * depth <= _FEW_ITERATIONS else ():
        result.whole()
    return results


def _results(run: ConcreteRun, op: Op, meaning: OnNest, rows: list[Tensor]) -> list[Tensor]:
    """One element of each of a linalg op's results for each row of its operands."""
    count = meaning.nest.inputs
    if isinstance(meaning, Generic):
        return run.lanewise(op.regions[0], [row[:, 0] for row in rows])
    inits, elements = [row[:, 0] for row in rows[count:]], map(contents_of, op.form.result_types)
    if isinstance(meaning, Matmul):
        factors = rows[0][:, None, :], rows[1][:, :, None], inits[0][:, None, None]
        results = [multiply(run, *factors, contents_of(op.form.result_types[0]))[:, 0, 0]]
    else:
        results = run.lanewise(op.regions[0], fold(run, op.regions[0], rows[:count], 1) + inits)
    is_poison = np.logical_or.reduce([row.planes()[1].any(axis=1) for row in rows])
    # The order of a fold is not defined, so a difference in its last bits is no witness.
    roundings = [
        floats and 4 * floats.epsilon * np.nan_to_num(abs(result.data), posinf=0.0)
        for result, floats in zip(results, map(float_format, elements), strict=True)
    ]
    return [each.marked(is_poison, doubt) for each, doubt in zip(results, roundings, strict=True)]
