"""Runs triton-ascend's buffer IR. Scalars and control flow are as in any run; tensors are lazy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

import verifier.replay.handlers  # noqa: F401  (registers them)
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import DYNAMIC, Shape, TensorType, contents_of
from verifier.ops.meanings import Assume, Branch, Call, For, If, Inline, While, Yield
from verifier.ops.memref_meanings import (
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
from verifier.ops.outlines import is_pointwise, modelled_as, outline
from verifier.replay.budget import OP_WORK, Budget
from verifier.replay.formats import Array, float_format
from verifier.replay.handlers.collectives import fold
from verifier.replay.handlers.dots import multiply
from verifier.replay.interpreter import Primitive, Run, Step, handler_of
from verifier.replay.memory import Memory
from verifier.replay.memrefs.lazy import (
    Computed,
    Gathered,
    Lazy,
    Leaf,
    Memref,
    Overlaid,
    Storage,
    Window,
)
from verifier.replay.stops import NotModelledError, UndefinedError
from verifier.replay.tensors import Tensor

_MOST_OPS = 200_000
_CONTROL = (For, While, If, Yield, Call, Branch, Inline, Assume)


class BufferRun(Run):
    """`positions` are the coordinates at which a generic op's region is running."""

    def __init__(self, module: Module) -> None:
        super().__init__(module, Memory({}, 1), (), budget=Budget(_MOST_OPS * OP_WORK, _MOST_OPS))
        self.positions: Sequence[Array] = ()

    def execute(self, step: Step) -> Sequence[Any]:
        form = step.op.form
        self.budget.spend(ops=1)
        if meaning := modelled_as(step.op):
            return _CASES[type(meaning)](self, step, meaning)
        if not (is_pointwise(form) or isinstance(form.meaning, _CONTROL)):
            raise NotModelledError(f"{form.name} is not modelled")
        handler = handler_of(form.meaning)
        if not (is_pointwise(form) and isinstance(step.result_type, TensorType)):
            return handler(step, form.meaning)
        shapes = {operand.shape for operand in step.operands if isinstance(operand, Lazy)}
        if not shapes:
            (whole,) = handler(step, form.meaning)
            return [Leaf(step.op, whole.shape, partial(_picked, whole))]
        _check_equal(step, *shapes)
        inputs = [as_lazy(step.op, operand) for operand in step.operands]
        compute = lambda _, rows: handler(Step(self, step.op, rows), form.meaning)[0]  # noqa: E731
        return [Computed(step.op, shapes.pop(), inputs, compute)]


Case: TypeAlias = Callable[[BufferRun, Step, Primitive], Sequence[Any]]
_CASES: dict[type, Case[Any]] = {}


def _case(*kinds: type[Primitive]) -> Callable[[Case[Primitive]], Case[Primitive]]:
    def register(case: Case[Primitive]) -> Case[Primitive]:
        _CASES.update(dict.fromkeys(kinds, case))
        return case

    return register


def _picked(whole: Tensor, positions: Array) -> Tensor:
    return whole.rearranged(lambda plane: plane.flat[positions])


def as_lazy(op: Op, value: Lazy | Memref | Tensor) -> Lazy:
    if isinstance(value, Tensor):
        return Leaf.uniform(op, (), value)
    return value.snapshot() if isinstance(value, Memref) else value


def _check_equal(step: Step, *shapes: Shape) -> None:
    if len(set(shapes)) > 1:
        spelt = " and ".join("x".join(map(str, shape)) for shape in shapes)
        raise UndefinedError(f"{step.op.name} has the shapes {spelt}")


def _sized(step: Step, sizes: Sequence[int]) -> Shape:
    if min(sizes, default=0) < 0:
        raise UndefinedError(f"{step.op.name} has the size {min(sizes)}")
    return tuple(sizes)


@_case(Empty, Alloc)
def _new(run: BufferRun, step: Step, _: MemrefMeaning) -> list[Any]:
    type_, given = step.result_type, map(run.number, step.operands)
    shape = _sized(step, [next(given) if size == DYNAMIC else size for size in type_.shape])
    contents = Leaf.uniform(step.op, shape, run.poison((), type_.element))
    if isinstance(type_, TensorType):
        return [contents]
    return [Memref(Storage(contents, alloc=step.op), Window.whole(shape))]


@_case(Cast)
def _cast(run: BufferRun, step: Step, _: Cast) -> list[Any]:
    had = step.operands[0].shape
    pairs = zip(step.result_type.shape, had, strict=True)
    _check_equal(
        step, had, tuple(size if claimed == DYNAMIC else claimed for claimed, size in pairs)
    )
    return step.operands


@_case(Reinterpret)
def _reinterpret(run: BufferRun, step: Step, view: Reinterpret) -> list[Any]:
    (offset,), sizes, strides = _numbers(step, view.box)
    return [Memref(step.operands[0].storage, Window(offset, _sized(step, sizes), strides))]


def _window(value: Lazy | Memref) -> Window:
    return value.window if isinstance(value, Memref) else Window.whole(value.shape)


def _numbers(step: Step, box: Box) -> list[list[int]]:
    return box.numbers(int, lambda operand: step.run.number(step[operand]))


def _part(step: Step, box: Box, whole: Lazy | Memref) -> Window:
    window, (offsets, sizes, strides) = _window(whole), _numbers(step, box)
    for offset, size, stride, extent in zip(offsets, sizes, strides, window.sizes, strict=True):
        if stride < 1:
            raise NotModelledError("a stride below 1 is not modelled")
        if min(offset, size) < 0 or offset + max((size - 1) * stride + 1, 0) > extent:
            part = f"{size} elements from {offset} on" + f", {stride} apart," * (stride > 1)
            raise UndefinedError(f"{step.op.name} takes {part} of a dimension of {extent}")
    start = window.offset + sum(map(int.__mul__, offsets, window.strides))
    steps = [strides[dim] * window.strides[dim] for dim in box.kept]
    return Window(start, tuple(sizes[dim] for dim in box.kept), steps)


@_case(Subview)
def _slice(run: BufferRun, step: Step, view: Subview) -> list[Any]:
    source = step.operands[0]
    part = _part(step, view.box, source)
    return [source._replace(window=part) if isinstance(source, Memref) else Gathered(source, part)]


@_case(Get)
def _get(run: BufferRun, step: Step, get: Get) -> list[Any]:
    """In a generic op's region the indices are whole tensors."""
    source = as_lazy(step.op, step.operands[0])
    place = np.broadcast_arrays(*(run.certain(step.operands[at]) for at in get.box.offsets))
    if any(((at < 0) | (at >= size)).any() for at, size in zip(place, source.shape, strict=True)):
        raise UndefinedError(f"{step.op.name} reads outside its operand")
    positions = np.asarray(sum(map(np.multiply, place, _window(source).strides)))
    return [source.at(positions.ravel()).reshaped(positions.shape)]


def _put(step: Step, target: Lazy | Memref, window: Window, top: Lazy) -> list[Any]:
    if isinstance(target, Lazy):
        return [Overlaid(step.op, target, window, top)]
    target.storage.contents = Overlaid(step.op, target.storage.contents, window, top)
    return []


@_case(Insert, Set, Copy)
def _copy(run: BufferRun, step: Step, write: MemrefMeaning) -> list[Any]:
    source, target = as_lazy(step.op, step.operands[0]), step.operands[1]
    window = _part(step, write.box, target) if isinstance(write, OnBox) else target.window
    _check_equal(step, source.shape, window.sizes)
    return _put(step, target, window, source)


@_case(Fill)
def _fill(run: BufferRun, step: Step, _: Fill) -> list[Any]:
    padding, target = step.operands
    filled = Leaf.uniform(step.op, target.shape, padding)
    return _put(step, target, target.window, filled) if isinstance(target, Memref) else [filled]


@_case(Snapshot)
def _snapshot(run: BufferRun, step: Step, _: Snapshot) -> list[Any]:
    return [step.operands[0].snapshot()]


@_case(Reshape)
def _reshape(run: BufferRun, step: Step, reshape: Reshape) -> list[Any]:
    shape = step.result_type.shape
    if reshape.shape is not None:
        given = step[reshape.shape]
        _check_equal(step, tuple(run.certain(given.at(np.arange(len(shape)))).tolist()), shape)
    return [Gathered(step.operands[0], Window.whole(shape))]


@_case(Position)
def _position(run: BufferRun, step: Step, position: Position) -> list[Any]:
    return [Tensor(run.positions[position.loop])]


def _extents(step: Step, nest: Nest) -> Shape:
    loops = nest.sizes([operand.shape for operand in step.operands])
    for sizes in loops:
        _check_equal(step, *((size,) for size in sizes))
    return tuple(sizes[0] for sizes in loops)


def _over_loops(step: Step, nest: Nest) -> list[Lazy]:
    """Each operand, with the op's loops for its dimensions."""
    extents, spread = _extents(step, nest), list[Lazy]()
    for operand, access in zip(step.operands, nest.accesses, strict=True):
        source = as_lazy(step.op, operand)
        steps = list(zip(access, _window(source).strides, strict=True))
        strides = [sum(s for by, s in steps if by == loop) for loop in range(len(extents))]
        spread.append(Gathered(source, Window(0, extents, strides)))
    return spread


@_case(Spread)
def _move(run: BufferRun, step: Step, spread: Spread) -> list[Any]:
    return _over_loops(step, spread.nest)[:1]


@_case(Generic, Contraction, Matmul)
def _compute(run: BufferRun, step: Step, meaning: OnNest) -> list[Any]:
    op, nest = step.op, meaning.nest
    extents, inputs = _extents(step, nest), _over_loops(step, nest)
    shape, depth = extents[: nest.rank], prod(extents[nest.rank :])
    if not depth:
        return step.operands[nest.inputs :]
    captured: dict[Value, Any] = {
        value: _frozen(run.values[value]) for value in outline(op).inputs if value in run.values
    }

    def compute(result: int, positions: Array, rows: list[Tensor]) -> Tensor:
        """This may run long after the op, so it has values of its own."""
        outer = run.values, run.positions
        run.values = dict(captured)
        run.positions = np.unravel_index(positions, shape) if shape else ()
        try:
            return _results(run, op, meaning, rows)[result]
        finally:
            run.values, run.positions = outer

    results = range(len(op.results))
    return [Computed(op, shape, inputs, partial(compute, n), depth) for n in results]


def _frozen(value: Any) -> Any:
    return value.snapshot() if isinstance(value, Memref) else value


def _results(run: BufferRun, op: Op, meaning: OnNest, rows: list[Tensor]) -> list[Tensor]:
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
