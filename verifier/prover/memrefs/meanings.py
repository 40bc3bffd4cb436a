"""What each primitive of `verifier.ops.memref_meanings` does in a symbolic run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from verifier.ir.module import Op
from verifier.ir.types import DYNAMIC, I64, contents_of
from verifier.ops.memref_meanings import (
    Alloc,
    Cast,
    Contraction,
    Copy,
    Empty,
    Fill,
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
from verifier.ops.outlines import outline
from verifier.prover.kernel.terms import Term, poison
from verifier.prover.memrefs import views
from verifier.prover.memrefs.space import Name, Tile, View, index, known
from verifier.prover.memrefs.state import State
from verifier.prover.memrefs.trace import Fold
from verifier.prover.memrefs.views import ZERO, Box

_Primitive = TypeVar("_Primitive", bound=MemrefMeaning)
Case: TypeAlias = Callable[[State, Op, list[Any], _Primitive], Sequence[Tile | View]]
CASES: dict[type, Case[Any]] = {}


def _case(*kinds: type[_Primitive]) -> Callable[[Case[_Primitive]], Case[_Primitive]]:
    def register(case: Case[_Primitive]) -> Case[_Primitive]:
        CASES.update(dict.fromkeys(kinds, case))
        return case

    return register


def _result_type(op: Op) -> Any:
    return op.form.result_types[0]


def _not_negative(state: State, op: Op, sizes: Sequence[Term]) -> None:
    state.require(op, *(state.space.compute("sle", ZERO, size) for size in sizes))


def _poison(state: State, op: Op, operands: list[Any]) -> Tile:
    type_, given = _result_type(op), iter(operands)
    shape = tuple(next(given).element if n == DYNAMIC else index(n) for n in type_.shape)
    _not_negative(state, op, shape)
    return Tile(shape, poison(type_.element))


@_case(Empty)
def _empty(state: State, op: Op, operands: list[Any], _: Empty) -> list[Tile]:
    return [_poison(state, op, operands)]


@_case(Alloc)
def _alloc(state: State, op: Op, operands: list[Any], _: Alloc) -> list[View]:
    contents, alloc, type_ = _poison(state, op, operands), op.results[0], _result_type(op)
    if alloc in state.private:
        state.contents[alloc] = contents
        return [views.whole(alloc, contents.shape, type_.element)]
    number = state.event(op, type_, [Tile((), size) for size in contents.shape])
    state.next_epoch()
    buffer = state.space.function(Name("alloc", number), I64, state.counters)
    strides = views.contiguous(state.space, contents.shape)
    return [views.flat(buffer, ZERO, strides, contents.shape, type_.element)]


@_case(Cast)
def _cast(state: State, op: Op, operands: list[Any], _: Cast) -> list[Any]:
    pairs = zip(_result_type(op).shape, operands[0].shape, strict=True)
    shape = tuple(size if claimed == DYNAMIC else index(claimed) for claimed, size in pairs)
    state.require_equal(op, shape, operands[0].shape)
    return [operands[0]._replace(shape=shape)]


@_case(Reinterpret)
def _reinterpret(state: State, op: Op, operands: list[Any], view: Reinterpret) -> list[View]:
    """It is address arithmetic only: the result may start below zero and overlap itself."""
    (offset,), sizes, strides, _ = _box(operands, view)
    _not_negative(state, op, sizes)
    state.require(op, *map(state.space.is_defined, (offset, *strides)))
    source = operands[0]
    return [views.flat(source.buffer, offset, strides, sizes, source.element_type)]


def _box(operands: list[Any], meaning: OnBox) -> Box:
    offsets, sizes, strides = meaning.box.numbers(index, lambda operand: operands[operand].element)
    return Box(offsets, sizes, strides, meaning.box.kept)


def _part(state: State, op: Op, box: Box, whole: Tile | View) -> View:
    are_forward = [state.space.compute("slt", ZERO, stride) for stride in box.strides]
    state.require(op, *are_forward, is_limit=True)
    state.require(op, views.fits(state.space, box, whole.shape))
    if isinstance(whole, Tile):
        whole = views.whole(whole.element, whole.shape, contents_of(op.form.operand_types[0]))
    return views.narrowed(state.space, whole, box)


@_case(Subview)
def _slice(state: State, op: Op, operands: list[Any], view: Subview) -> list[Tile | View]:
    source = operands[0]
    part = _part(state, op, _box(operands, view), source)
    return [views.read(state.space, source, part) if isinstance(source, Tile) else part]


@_case(Get)
def _get(state: State, op: Op, operands: list[Any], get: Get) -> list[Tile]:
    return [state.read(*_slice(state, op, operands, Subview(get.box)))]


@_case(Insert, Set)
def _put(state: State, op: Op, operands: list[Any], write: OnBox) -> list[Tile]:
    source, target = operands[:2]
    part = _part(state, op, _box(operands, write), target)
    state.require_equal(op, source.shape, part.shape)
    if isinstance(target, Tile):
        return [views.written(state.space, target, part, source.element)]
    state.write(op, part, source.element)
    return []


@_case(Copy)
def _copy(state: State, op: Op, operands: list[Any], _: Copy) -> list[Tile]:
    source, target = operands
    state.require_equal(op, source.shape, target.shape)
    state.trace.copied_sizes += [size for size in target.shape if known(size) is None]
    state.write(op, target, state.read(source).element)
    return []


@_case(Fill)
def _fill(state: State, op: Op, operands: list[Any], _: Fill) -> list[Tile]:
    padding, target = operands
    if isinstance(target, Tile):
        return [Tile(target.shape, padding.element)]
    state.write(op, target, padding.element)
    return []


@_case(Snapshot)
def _snapshot(state: State, op: Op, operands: list[Any], _: Snapshot) -> list[Tile | View]:
    (view,) = operands
    state.snapshots.add(state.alloc_of(view))
    return [view if state.setting.reading.is_alias else state.read(view)]


@_case(Reshape)
def _reshape(state: State, op: Op, operands: list[Any], reshape: Reshape) -> list[Tile]:
    source: Any = op.form.operand_types[0]
    shape = _result_type(op).shape
    if reshape.shape is not None:
        given = [
            state.space.at(operands[reshape.shape].element, [index(d)]) for d in range(len(shape))
        ]
        sizes = [state.space.compute("extsi", size, type_=ZERO.head.type) for size in given]
        state.require_equal(op, sizes, [*map(index, shape)])
    return [views.reshaped(state.space, operands[0], source.shape, shape)]


@_case(Position)
def _position(state: State, op: Op, operands: list[Any], position: Position) -> list[Tile]:
    return [Tile((), state.space.axis(position.loop))]


def over_loops(state: State, op: Op, operands: list[Any], nest: Nest) -> list[Term]:
    """Each operand's element, with the axes standing for the op's loops."""
    space = state.space
    for sizes in nest.sizes([operand.shape for operand in operands]):
        state.require_equal(op, sizes[1:], sizes[:-1])
    return [
        space.at(operand.element, [ZERO if loop is None else space.axis(loop) for loop in access])
        for operand, access in zip(operands, nest.accesses, strict=True)
    ]


@_case(Spread)
def _move(state: State, op: Op, operands: list[Any], spread: Spread) -> list[Tile]:
    return [Tile(operands[1].shape, over_loops(state, op, operands, spread.nest)[0])]


@_case(Contraction, Matmul)
def _fold(state: State, op: Op, operands: list[Any], meaning: OnNest) -> list[Tile]:
    """Uninterpreted; `lemmas` says which inputs an element depends on."""
    space, nest, (key, inputs) = state.space, meaning.nest, outline(op)
    captured = [state.read(state.value(op, value)).element for value in inputs[len(operands) :]]
    elements = (*over_loops(state, op, operands, nest), *captured)
    extents = [sizes[0] for sizes in nest.sizes([operand.shape for operand in operands])]
    fold = Fold(key, nest.rank, tuple(extents[nest.rank :]), elements, state.counters)
    number = state.setting.folds.setdefault(fold, len(state.setting.folds))
    state.trace.folds.append(number)
    place = [*state.counters, *space.axes(nest.rank)]
    types: Sequence[Any] = op.form.result_types
    return [
        Tile(operands[-1].shape, space.value_or_poison(Name("fold", (number, n)), t.element, place))
        for n, t in enumerate(types)
    ]
