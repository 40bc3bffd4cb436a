"""Which arguments decide how often loops run, and which trip counts are worth trying."""

from __future__ import annotations

from fractions import Fraction
from math import ceil
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import ScalarType, shape_of
from verifier.ops import scalars
from verifier.ops.meanings.control_flow import Condition, For
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meanings.on_tensors import Constant, Select, scalar_of
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.replay.dataflow import outside

_DEEPEST_RING = 8
_MOST_TRIPS = 300
_MOST_LIMITS = 2
_QUOTIENTS = {SCALARS[name] for name in ("divsi", "divui", "ceildivsi", "ceildivui", "floordivsi")}
_SHIFTS = {SCALARS["shrsi"], SCALARS["shrui"]}
# With a constant, these treat a counter alike until it gets that far.
_PERIODIC = {SCALARS[name] for name in ("remsi", "remui", "andi", "eq", "ne")}
_LIMITING = {*_PERIODIC, *scalars.INTEGER_PREDICATES.values(), SCALARS["minsi"], SCALARS["minui"]}


class LoopArguments(NamedTuple):
    """The positions of the arguments that loops start from, step by and end at.

    `ends` gives for each how much more of it makes one more trip. The deepest loop's come first.
    """

    starts: set[int]
    steps: set[int]
    ends: dict[int, int]


def loop_arguments(module: Module, function: Op) -> LoopArguments:
    positions = {value: at for at, value in enumerate(function.regions[0][0].arguments)}
    found = LoopArguments(set(), set(), {})

    def rates(value: Value, rate: int) -> dict[int, int]:
        reached = _rates(module, value, Fraction(rate)).items()
        return {positions[x]: ceil(own) for x, own in reached if x in positions}

    for op in reversed(module.ops):
        ends = rates(op.operands[0], 1) if isinstance(op.form.meaning, Condition) else {}
        if isinstance(op.form.meaning, For):
            lower, upper, step = op.operands[:3]
            found.starts.update(rates(lower, 1))
            found.steps.update(rates(step, 1))
            ends = rates(upper, _integer(module, step) or 1)
        found.ends.update({at: min(rate, found.ends.get(at, rate)) for at, rate in ends.items()})
    found.starts.difference_update(found.ends)
    found.steps.difference_update(found.ends)
    return found


def _rates(module: Module, bound: Value, rate: Fraction) -> dict[Value, Fraction]:
    """How much more of each scalar behind `bound` makes it `rate` more. It is a guess."""
    found: dict[Value, Fraction] = {}
    pending = [(bound, rate)]
    while pending:
        value, rate = pending.pop()
        value = outside(module, value)
        if value in found or not isinstance(value.type, ScalarType):
            continue
        found[value], op = rate, module.definitions.get(value)
        scalar = scalar_of(op.form) if op else None
        if op is None or not (scalar or isinstance(op.form.meaning, Select)):
            continue
        first, *others = sorted(op.operands, key=lambda x: _integer(module, x) is not None)
        by = _integer(module, op.operands[-1])
        if scalar in _QUOTIENTS or scalar in _SHIFTS:
            factor = 1 << min(by or 0, 16) if scalar in _SHIFTS else by or 1
            pending.append((op.operands[0], rate * factor))
        elif scalar is scalars.MULTIPLY:
            pending += [
                (others[0], Fraction(1)),
                (first, rate / (_integer(module, others[0]) or 1)),
            ]
        else:
            pending += [(operand, rate) for operand in op.operands]
    return found


def _integer(module: Module, value: Value) -> int | None:
    """The magnitude of a constant."""
    meaning = op.form.meaning if (op := module.definitions.get(outside(module, value))) else None
    return (
        abs(meaning.value) if isinstance(meaning, Constant) and type(meaning.value) is int else None
    )


def reshapes_loops(before: Module, after: Module) -> bool:
    """Whether the after has other loops, carries other values, or compares with other constants."""
    old, new = (
        [len(op.results) for op in x.region_ops if isinstance(op.form.meaning, For)]
        for x in (before, after)
    )
    return old != new or _limits(before) != _limits(after)


def deepest_ring(module: Module) -> int:
    """The most slots that one of the module's buffers seems to have, or 0."""
    buffers = [form.result_types[0] for form in module.forms if isinstance(form.meaning, Allocate)]
    slots = [shape[0] for shape in map(shape_of, buffers) if len(shape) > 1]
    return max((count for count in slots if count <= _DEEPEST_RING), default=0)


def suggested_trips(before: Module, after: Module, rate: int) -> list[int]:
    """The trip counts at which a counter meets a constant that only one side limits it by."""
    old, new = _limits(before), _limits(after)
    counts = set()
    for scalar, limit in old ^ new:
        if limit % rate == 0:
            counts.add(limit // rate)
        if limit % rate or scalar in _PERIODIC:
            counts.add(limit)
    return sorted(count for count in counts if count <= _MOST_TRIPS)[-_MOST_LIMITS:]


def _limits(module: Module) -> set[tuple[ScalarOp, int]]:
    return {
        (scalar, limit)
        for op in module.ops
        if (scalar := scalar_of(op.form)) in _LIMITING and scalar
        for operand in op.operands
        if (limit := _integer(module, operand))
    }
