"""The op table's scalar ops, applied to whole tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from verifier.ir.types import Type
from verifier.ops import scalars
from verifier.ops.array_integers import ArrayIntegers
from verifier.ops.meanings.on_tensors import Flags, Rounding
from verifier.ops.scalars import ScalarOp
from verifier.replay import rounding
from verifier.replay.interpreter import ConcreteRun, junk
from verifier.replay.number_formats import (
    Array,
    as_number,
    float_format,
    from_bits,
    to_bits,
    width_of,
    wrap,
)
from verifier.replay.tensors import Tensor, either, unknown

TO_INTEGER: dict[Rounding, Callable[[Array], Array]] = {
    "nearest even": np.rint,
    "toward zero": np.trunc,
    "down": np.floor,
    "up": np.ceil,
    "nearest away": lambda x: np.trunc(x + np.copysign(0.5, x)),
}
_BITWISE = (scalars.AND, scalars.OR, scalars.XOR)
# Triton's own library masks with `mask & (loaded > 0)`, though masked lanes are undefined.
_DECIDED_BY = {scalars.AND: False, scalars.OR: True}


def apply(
    run: ConcreteRun,
    op: ScalarOp,
    operands: Sequence[Tensor],
    source: Type,
    target: Type,
    flags: Flags,
    is_fixed: bool = False,
) -> Tensor:
    """A scalar op on each element. `source` and `target` are its operand's and result's types.

    An addition that `is_fixed` is one of `sums.fixed_additions`.
    """
    arrays = [operand.data for operand in operands]
    invalid = doubt = None
    if op in scalars.DIVISIONS:
        run.may_divide_by_zero |= not operands[1].is_plain
        if _is_surely(operands[1], False).any():
            run.undefined("a division by zero")
    if op.domain == "int":
        data, invalid = _integer(op, arrays, width_of(source), width_of(target), flags)
    elif op.domain == "float":
        data = np.asarray(op.define(np, *arrays))
        if floats := float_format(target):
            round_ = partial(floats.round, to_integer=TO_INTEGER[flags.rounding])
            exact, data = data, round_(data)
            if is_fixed:
                doubt = rounding.of_fixed_addition(op, operands, data, floats)
            else:
                doubt = rounding.of_arithmetic(run, op, operands, exact, data, floats, round_)
        tests = [np.isnan] * flags.no_nans + [np.isinf] * flags.no_infinities
        invalid = either(*(test(array) for test in tests for array in (*arrays, data)))
    else:
        data, invalid, doubt = _convert(op, arrays[0], source, target)
    if op.domain != "float" or not float_format(target):
        doubt = either(doubt, rounding.of_decision(run, op, operands))
    if invalid is not None and invalid.any():
        data = np.where(invalid, junk(target), data)
    poison = either(invalid, *(operand.poison for operand in operands))
    if poison is not None and op in _DECIDED_BY and data.dtype == bool:
        poison = poison & ~either(*(_is_surely(x, _DECIDED_BY[op]) for x in operands))
    return Tensor(data, poison, doubt)


def _is_surely(flags: Tensor, value: bool) -> Array:
    data, poison, doubt = flags.planes()
    return np.asarray((data == value) & ~poison & (doubt == 0))


def _integer(
    op: ScalarOp, arrays: list[Array], width: int, result_width: int, flags: Flags
) -> tuple[Array, Array | None]:
    machine = ArrayIntegers(width)
    if width == 1 and op in _BITWISE:
        return op.define(machine, *arrays), None
    numbers = [as_number(array, width, op.signed) for array in arrays]
    if op.wide:
        numbers = [number.astype(object) for number in numbers]
    result = np.asarray(op.define(machine, *numbers))
    invalid = [~np.asarray(op.defined(machine, *numbers))] if op.defined else []
    if flags.no_signed_wrap:
        invalid.append(_overflows(op, arrays, width, result_width, signed=True))
    if flags.no_unsigned_wrap:
        invalid.append(_overflows(op, arrays, width, result_width, signed=False))
    if flags.is_exact:
        restored = result << numbers[1] if op.name.startswith("sh") else result * numbers[1]
        invalid.append(restored != numbers[0])
    if flags.is_nonnegative:
        invalid.append(as_number(arrays[0], width, signed=True) < 0)
    return wrap(result.astype(np.uint64) if op.wide else result, result_width), either(*invalid)


def _overflows(
    op: ScalarOp, arrays: list[Array], width: int, result_width: int, signed: bool
) -> Array:
    numbers = [as_number(array, width, signed) for array in arrays]
    if op is scalars.SHIFT_LEFT:
        numbers[1] = np.asarray(arrays[1] % width)
    exact = op.define(ArrayIntegers(width), *(number.astype(object) for number in numbers))
    least = -(1 << result_width - 1) if signed else 0
    return np.asarray((exact < least) | (exact >= least + (1 << result_width)))


def _convert(op: ScalarOp, data: Array, source: Type, target: Type) -> tuple[Array, Any, Any]:
    """The result, where it is poison, and its doubt."""
    if op.domain == "bits":
        # Hardware need not keep a NaN's payload, and float64 does not.
        payloads = unknown(np.isnan(data)) if float_format(source) else None
        return from_bits(to_bits(data, source), target), None, payloads
    if floats := float_format(target):
        exact = as_number(data, width_of(source), op.signed).astype(np.float64)
        rounded_twice = np.where(abs(exact) > 2**53, abs(exact) * floats.epsilon, 0.0)
        return floats.round(exact), None, rounded_twice
    width, whole = width_of(target), np.trunc(data)
    least = -(2.0 ** (width - 1)) if op.signed else 0.0
    is_valid = (whole >= least) & (whole < least + 2.0**width)
    numbers = np.where(is_valid, whole, 0).astype(np.int64 if op.signed else np.uint64)
    return wrap(numbers, width), np.asarray(~is_valid), None
