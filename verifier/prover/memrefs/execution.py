"""Runs a function on symbols: both arms of a branch under their guards, a loop's body once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from verifier.ir.module import Op, Region
from verifier.ir.types import (
    DYNAMIC,
    I64,
    INDEX,
    UNPRINTED,
    MemRefType,
    Type,
    contents_of,
    shape_of,
)
from verifier.ops.attributes import significant
from verifier.ops.meanings import Assume, Constant, For, If, Map, Poison, Select, Yield
from verifier.ops.memref_meanings import Generic, strides_of
from verifier.ops.outlines import is_pointwise, is_structured, modelled_as, outline
from verifier.ops.scalars import ScalarOp
from verifier.prover.kernel.terms import (
    FALSE,
    Term,
    constant,
    poison,
)
from verifier.prover.memrefs import views
from verifier.prover.memrefs.loops import run_for, run_while
from verifier.prover.memrefs.meanings import CASES, over_loops
from verifier.prover.memrefs.outline import divisors_of
from verifier.prover.memrefs.space import Name, Tile, View, index
from verifier.prover.memrefs.state import Setting, State
from verifier.prover.memrefs.trace import Trace, all_parts, from_parts, parts_of
from verifier.prover.symbolic.elements import constant_of, scalar_head_of


def trace_of(function: Op, setting: Setting) -> Trace:
    state = State(function, setting)
    if len(function.regions[0]) != 1 or not function.regions[0][0].ops:
        raise state.refuse("only a function of one block is modelled", function)
    (body,), trace = function.regions[0], state.trace
    trace.arguments = [_argument(state, n, value.type) for n, value in enumerate(body.arguments)]
    for position, divisor in divisors_of(function).items():
        value = state.read(trace.arguments[position]).element
        rest = state.space.compute("remsi", value, constant(divisor, value.head.type))
        state.require(function, state.space.compute("eq", rest, constant(0, value.head.type)))
    returned = run_region(state, function.regions[0], trace.arguments)
    state.event(body.ops[-1], "return", all_parts(returned))
    return trace


def _argument(state: State, position: int, type_: Type) -> Tile | View:
    space, function = state.space, state.trace.function

    def part(number: object, part_type: Type = INDEX, rank: int = 0) -> Term:
        return space.function(Name("argument", (position, number)), part_type, space.axes(rank))

    shape = [part(d) if n == DYNAMIC else index(n) for d, n in enumerate(shape_of(type_))]
    state.require(function, *(space.compute("sle", views.ZERO, size) for size in shape))
    if not isinstance(type_, MemRefType):
        return from_parts(type_, part)
    layout = strides_of(type_)
    if layout is None:
        raise state.refuse(f"the layout of {type_} is not modelled", function)
    offset, *strides = [
        part(("step", n)) if step is None else index(step)
        for n, step in enumerate((layout.offset, *layout.steps))
    ]
    strides = strides if type_.encoding else views.contiguous(space, shape)
    return views.flat(part("buffer", I64), offset, strides, shape, type_.element)


def run_region(state: State, region: Region, arguments: Sequence[Tile | View]) -> list[Any]:
    """What its terminator passes on."""
    if not region:
        return []
    (block,) = region
    state.values.update(zip(block.arguments, arguments, strict=True))
    *ops, terminator = block.ops
    for op in ops:
        try:
            state.values.update(zip(op.results, _run(state, op), strict=True))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise state.refuse(f"this {op.name} is ill-formed", op) from error
    if not isinstance(terminator.form.meaning, Yield):
        raise state.refuse(f"{terminator.name} is not modelled", terminator)
    return state.operands(terminator)


def _run(state: State, op: Op) -> Sequence[Any]:
    meaning = op.form.meaning
    if is_pointwise(op.form):
        return [_pointwise(state, op)]
    if isinstance(meaning, Assume):
        state.require(op, state.operands(op)[0].element)
        return []
    if is_structured(op):
        if isinstance(meaning, If):
            return _branch(state, op)
        loop = run_for if isinstance(meaning, For) else run_while
        return loop(state, op, partial(run_region, state))
    modelled = modelled_as(op)
    for inner in op.walk() if op.regions else ():
        if isinstance(inner.form.meaning, Constant):
            state.values[inner.results[0]] = _pointwise(state, inner)
    if modelled is None:
        return _opaque(state, op)
    if isinstance(modelled, Generic):
        return _generic(state, op, state.operands(op), modelled)
    return CASES[type(modelled)](state, op, state.operands(op), modelled)


def _pointwise(state: State, op: Op) -> Tile | View:
    space, form, operands = state.space, op.form, state.operands(op)
    (result,), meaning = form.result_types, form.meaning
    if isinstance(meaning, Select) and not operands[0].shape:
        return _chosen(state, result, operands[0].element, *operands[1:])
    shape = operands[0].shape if operands else tuple(map(index, shape_of(result)))
    for operand in operands:
        state.require_equal(op, operand.shape, shape)
    elements = [operand.element for operand in operands]
    if isinstance(meaning, Select):
        return Tile(shape, space.select(*elements))
    if isinstance(meaning, Poison):
        return Tile(shape, poison(contents_of(result)))
    if isinstance(meaning, Constant) and (term := constant_of(form, meaning)):
        return Tile(shape, term)
    if isinstance(meaning, Map):
        head = scalar_head_of(form, meaning)
        is_costly = bool(shape) and _is_nonlinear(head.op)
        state.trace.is_approximate |= is_costly
        if state.setting.reading.is_exact or not is_costly:
            return Tile(shape, space.apply(head, elements))
    name = Name(form.name, (significant(form.attributes), form.operand_types, result))
    return Tile(
        shape, space.function(name, contents_of(result), elements or space.axes(len(shape)))
    )


def _is_nonlinear(op: ScalarOp) -> bool:
    return op.domain == "int" and any(word in op.name for word in ("mul", "div", "rem"))


def _chosen(state: State, type_: Type, condition: Term, then: Any, otherwise: Any) -> Tile | View:
    pairs = list(zip(parts_of(then), parts_of(otherwise), strict=True))
    return from_parts(
        type_, lambda n, *_: state.space.select(condition, *(part.element for part in pairs[n]))
    )


def _branch(state: State, op: Op) -> list[Tile | View]:
    space, condition = state.space, state.operands(op)[0].element
    state.require(op, space.is_defined(condition))
    arms = []
    for region, taken in zip(op.regions, (condition, space.negation(condition)), strict=True):
        if taken is not FALSE:
            with state.under(taken):
                arms.append(run_region(state, region, []))
    results = zip(op.form.result_types, arms[0], arms[-1], strict=True)
    return [_chosen(state, type_, condition, then, otherwise) for type_, then, otherwise in results]


def _generic(state: State, op: Op, operands: list[Any], generic: Generic) -> list[Tile]:
    shape = operands[-1].shape
    elements = [Tile((), element) for element in over_loops(state, op, operands, generic.nest)]
    with state.under(state.space.inside(shape)):
        return [Tile(shape, each.element) for each in run_region(state, op.regions[0], elements)]


def _opaque(state: State, op: Op) -> list[Any]:
    key, inputs = outline(op)
    captured = (state.value(op, value, UNPRINTED) for value in inputs[len(op.operands) :])
    number = state.event(op, key, all_parts([*state.operands(op), *captured]))
    state.next_epoch()
    return [state.unknown("result", (number, n)) for n in range(len(op.results))]
