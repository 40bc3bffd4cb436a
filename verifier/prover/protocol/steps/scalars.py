"""The steps on integers, booleans and descriptors."""

from __future__ import annotations

from typing import Any

from verifier.ir.types import I1, ScalarType, TensorType
from verifier.ops import scalars
from verifier.ops.meanings import on_memory, on_tensors
from verifier.prover.protocol import arithmetic
from verifier.prover.protocol.numbers import Number, Sum
from verifier.prover.protocol.program import Step
from verifier.prover.protocol.stepper import (
    State,
    Stepper,
    forget_results,
    runs,
)


@runs(on_tensors.Constant)
def _constant(run: Stepper, state: State, step: Step, _: object) -> None:
    """Those that are integers are in the first state."""


@runs(on_tensors.Poison)
def _poison(run: Stepper, state: State, step: Step, _: object) -> None:
    forget_results(run, state, step.op)
    if step.op.results[0].type.is_integer and not run.is_concrete:
        state.values[step.op.results[0]] = run.poison


@runs(on_tensors.Grid)
def _grid(run: Stepper, state: State, step: Step, grid: on_tensors.Grid) -> None:
    name = grid.axis, grid.is_size
    state.values[step.op.results[0]] = state.values.get(name, run.unknowns.named(name, of=()))


@runs(on_tensors.Map)
def _map(run: Stepper, state: State, step: Step, meaning: on_tensors.Map) -> None:
    op, scalar = step.op, meaning.op
    result, source, target = op.results[0], op.form.operand_types[0], op.form.result_types[0]
    if not (isinstance(source, ScalarType) and isinstance(target, ScalarType)):
        return forget_results(run, state, op)
    if source.is_float or target.is_float:
        return forget_results(run, state, op)
    if any(state.values.get(value) is run.poison for value in op.operands):
        state.values[result] = run.poison
        return None
    if source is I1:
        operands: list[Any] = [int(run.is_true(state, value)) for value in op.operands]
    else:
        operands = [run.number(state, value) for value in op.operands]
    may_grow = result in run.skeleton.counts and scalar not in arithmetic.CASTS
    number: Number | None = None
    if Sum not in map(type, operands):
        number = arithmetic.folder(scalar, source, target)(*operands)
        if not run.is_concrete and arithmetic.is_poison(meaning, source, operands, number):
            number = run.poison
        elif may_grow and number is not None and abs(number) > run.exact_up_to:
            number = None
    elif scalar in scalars.COMPARISONS:
        run.has_read_size = True
        outcome = arithmetic.compared(scalar, operands[0], operands[1], state.facts)
        number = None if outcome is None else int(outcome)
    elif not may_grow:
        number = arithmetic.as_sum(scalar, target.width, operands, state.facts)
        run.has_read_size |= not (number is None or target is I1 or scalar in arithmetic.MODULAR)
        if number is not None and scalar not in (scalars.SIGN_EXTEND, scalars.ZERO_EXTEND):
            run.sums.add(number)
    if number is None:
        number = run.unknowns.named((scalar, source, target), run.loop * may_grow, tuple(operands))
    if meaning.flags.no_signed_wrap and isinstance(number, Sum):
        run.sums.add(number)
        run.has_read_size = True  # an overflow is poison, which shows in any use
    state.values[result] = number
    return None


@runs(on_tensors.Select)
def _select(run: Stepper, state: State, step: Step, _: object) -> None:
    (condition, *choices), result = step.op.operands, step.op.results[0]
    if condition.type is I1 and (
        result in run.skeleton.products or not isinstance(result.type, TensorType)
    ):
        if state.values.get(condition) is run.poison:
            state.values[result] = run.poison if result.type.is_integer else None
            run.note_poison(state, step.op, () if result.type.is_integer else [condition])
            return
        chosen = choices[not run.is_true(state, condition)]
        is_number = result.type.is_integer
        state.values[result] = run.number(state, chosen) if is_number else state.values.get(chosen)
        is_count = result in run.skeleton.counts and state.values[result] is not run.poison
        if is_count and not run.exact_up_to:
            state.values[result] = run.unknowns.named("count", run.loop, (state.values[result],))


@runs(on_memory.MoveDescriptor)
def _move(run: Stepper, state: State, step: Step, move: on_memory.MoveDescriptor) -> None:
    """A descriptor's value says whether it is turned on. A new predicate replaces the old."""
    op = step.op
    was_on = state.values.get(op.operands[move.descriptor])
    is_on = was_on if move.predicate is None else run.is_on(state, op, move.predicate)
    state.values[op.results[0]] = is_on
