"""The fact of an op's result, from the facts of its operands. A test has Z3 prove each of these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.integers import signed_limits
from verifier.encodings.gf2 import is_power_of_two, log2
from verifier.ops import scalars
from verifier.ops.index_maps import ONE, IndexMap
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.prover.axes.facts import (
    Fact,
    constant_fact,
    either,
    fact_of,
    low_part,
    shared_zeros,
    steady_bits,
    trailing_zeros,
)
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Hinted
from verifier.prover.axes.requirements import first_bits

# The ops whose exact result may not fit, and of which `no-index-overflow` speaks.
WRAPPING = (scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY, scalars.SHIFT_LEFT, scalars.TRUNCATE)
SIGNED_DIVISIONS = frozenset(op for op in scalars.DIVISIONS if op.signed)


class IntegerOp(NamedTuple):
    """An op, with the width of its result.

    If it `cannot_wrap`, the exact result is known to fit. If it `ignores_sign`, a dividend is
    taken not to be negative: that is unsound, and only tells what Triton's own analysis may find.
    """

    op: ScalarOp
    width: int
    cannot_wrap: bool = False
    ignores_sign: bool = False


@remembered(20_000)
def applied(step: IntegerOp, *operands: Fact) -> Fact:
    transfer = _TRANSFERS.get(step.op)
    return transfer(step, *operands) if transfer else fact_of(step.width, shared_zeros(*operands))


def exact_bounds(op: ScalarOp, x: Fact, y: Fact) -> tuple[int, int]:
    """The bounds of a `WRAPPING` op's result before it wraps. A truncation ignores `y`."""
    if op is scalars.TRUNCATE:
        return x.low, x.high
    if op is scalars.SHIFT_LEFT:
        shifts = [min(max(bound, 0), x.width - 1) for bound in (y.low, y.high)]
        corners = [a << shift for a in (x.low, x.high) for shift in shifts]
    else:
        corners = [op.define(None, a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    return min(corners), max(corners)


def _bounds(step: IntegerOp, x: Fact, y: Fact) -> tuple[int, int]:
    (low, high), (least, most) = exact_bounds(step.op, x, y), signed_limits(step.width)
    return (max(low, least), min(high, most)) if step.cannot_wrap else (low, high)


def _sum(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    sign, bounds = 1 if step.op is scalars.ADD else -1, _bounds(step, x, y)
    pairs = list(zip(x.steps, y.steps, strict=True))
    x = x.with_only(None if b is None else a for a, b in pairs)
    y = y.with_only(None if a is None else b for a, b in pairs)
    steps = [None if a is None or b is None else a + sign * b for a, b in pairs]
    zeros, residue = min(x.zeros, y.zeros), x.residue + sign * y.residue
    return fact_of(step.width, steps, zeros, residue, *bounds, x.is_exact and y.is_exact)


def _scaled(x: Fact, factor: int, bounds: tuple[int, int]) -> Fact:
    steps = [each and each * factor for each in x.steps]
    zeros = x.zeros + trailing_zeros(factor, x.width)
    return fact_of(x.width, steps, zeros, x.residue * factor, *bounds, x.is_exact)


def _product(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    bounds = _bounds(step, x, y)
    for scaled, factor in ((x, y.constant), (y, x.constant)):
        if factor is not None:
            return _scaled(scaled, factor, bounds)
    steps, x, y = shared_zeros(x, y), x.with_steps_on(()), y.with_steps_on(())
    zeros = min(x.zeros + y.common_zeros, y.zeros + x.common_zeros)
    return fact_of(step.width, steps, zeros, x.residue * y.residue, *bounds)


def _shifted_left(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    if y.constant is not None and 0 <= y.constant < x.width:
        return _scaled(x, 1 << y.constant, _bounds(step, x, y))
    zeros = x.common_zeros + max(y.low, 0)
    return fact_of(step.width, shared_zeros(x, y), zeros, 0, *_bounds(step, x, y))


def _truncated(step: IntegerOp, x: Fact) -> Fact:
    return fact_of(step.width, x.steps, x.zeros, x.residue, *_bounds(step, x, x), x.is_exact)


def _extended(step: IntegerOp, x: Fact) -> Fact:
    if step.width <= x.width:  # a cast from `index` may narrow
        return _truncated(IntegerOp(scalars.TRUNCATE, step.width), x)
    keeps_number = step.op.signed or x.low >= 0
    if not (keeps_number and x.is_exact):
        x = x.with_steps_on(steady_bits(x, x.width))
    bounds = (x.low, x.high) if keeps_number else (0, (1 << x.width) - 1)
    return fact_of(step.width, x.steps, x.zeros, x.residue, *bounds, True)


def _floored(x: Fact, shift: int, is_signed: bool) -> Fact:
    """The elements divided by `1 << shift`, rounded down."""
    if shift == 0:
        return x
    keeps_number, steady = is_signed or x.low >= 0, steady_bits(x, shift)
    bounds = (x.low >> shift, x.high >> shift) if keeps_number else (0, (1 << x.width - shift) - 1)
    if not low_part(x, shift):
        steps = [0 if bit in steady else None for bit in range(len(x.steps))]
        return fact_of(x.width, steps, 0, 0, *bounds)
    if not (keeps_number and x.is_exact):
        x = x.with_steps_on(steady)
    steps = [0 if bit in steady else each and each >> shift for bit, each in enumerate(x.steps)]
    return fact_of(x.width, steps, x.zeros - shift, x.residue >> shift, *bounds, True)


def _shifted_right(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    if y.constant is not None and 0 <= y.constant < x.width:
        return _floored(x, y.constant, step.op.signed)
    bounds = (min(x.low, 0), max(x.high, 0)) if step.op.signed or x.low >= 0 else (None, None)
    return fact_of(step.width, shared_zeros(x, y), 0, 0, *bounds)


def _same_quotient(step: IntegerOp, x: Fact, y: Fact) -> set[int]:
    """The bits of the index along which the dividend passes no multiple of the divisor.

    A signed quotient is rounded towards zero, so below zero it changes after a multiple, not at it.
    """
    is_floored = x.low >= 0 or not step.op.signed or step.ignores_sign
    steady = steady_bits(x, y.common_zeros if is_floored else 0)
    return {bit for bit in steady if y.steps[bit] == 0}


def _quotient(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    if y.constant and is_power_of_two(y.constant):
        shift = log2(y.constant)
        if x.low >= 0 or not step.op.signed or x.common_zeros >= shift:
            return _floored(x, shift, step.op.signed)
    same = _same_quotient(step, x, y)
    steps = [0 if bit in same else None for bit in range(len(x.steps))]
    if y.low >= 0 and (step.op.signed or x.low >= 0):
        divisors = max(y.low, 1), max(y.high, 1)
        corners = [abs(a) // b * (-1 if a < 0 else 1) for a in (x.low, x.high) for b in divisors]
        return fact_of(step.width, steps, 0, 0, min(corners), max(corners))
    size = max(-x.low, x.high)
    return (
        fact_of(step.width, steps, 0, 0, -size, size) if step.op.signed else fact_of(x.width, steps)
    )


def _rounded_quotient(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    bounds: tuple[int | None, int | None] = (None, None)
    if x.low >= 0 and y.low >= 0:
        bounds = x.low // max(y.high, 1), -(-x.high // max(y.low, 1))
    return fact_of(step.width, shared_zeros(x, y), 0, 0, *bounds)


def _remainder(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    if x.low >= 0 and x.high < y.low:
        return x
    if x.low >= 0 and x.constant is not None and y.low > 0 and y.constant:
        return constant_fact(x.constant % y.constant, x.width, len(x.steps))
    same = _same_quotient(step, x, y)
    kept = x.with_only(each if bit in same else None for bit, each in enumerate(x.steps))
    size, bounds = max(-y.low, y.high) - 1, signed_limits(x.width)
    if step.op.signed:
        bounds = max(min(x.low, 0), -size), min(max(x.high, 0), size)
    elif y.low >= 0 or x.low >= 0:
        bounds = 0, min(size if y.low >= 0 else bounds[1], x.high if x.low >= 0 else bounds[1])
    return fact_of(x.width, kept.steps, min(kept.zeros, y.common_zeros), kept.residue, *bounds)


def _bitwise(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    op, is_and = step.op, step.op is scalars.AND
    for other, mask in ((x, y.constant), (y, x.constant)):
        if mask == (-1 if is_and else 0):
            return other
        if op is not scalars.XOR and mask in (0, -1):
            return constant_fact(mask or 0, x.width, len(x.steps))
        if is_and and mask and is_power_of_two(mask + 1):
            divisor = constant_fact(mask + 1, x.width, len(x.steps))
            return _remainder(IntegerOp(SCALARS["remui"], x.width), other, divisor)
    steps, x, y = shared_zeros(x, y), x.with_steps_on(()), y.with_steps_on(())
    zeros, residue = min(x.zeros, y.zeros), op.define(None, x.residue, y.residue)
    if is_and and max(x.common_zeros, y.common_zeros) > zeros:
        zeros, residue = max(x.common_zeros, y.common_zeros), 0
    highs = [fact.high for fact in (x, y) if fact.low >= 0]
    high = min(highs) if is_and and highs else None
    if not is_and and len(highs) == 2:
        high = (1 << max(highs).bit_length()) - 1
    return fact_of(step.width, steps, zeros, residue, 0, high)


def _compared(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    op, bits = step.op, len(x.steps)
    keeps_numbers = op.signed or min(x.low, y.low) >= 0
    if keeps_numbers and (truth := _decided(op, (x.low, x.high), (y.low, y.high))) is not None:
        return constant_fact(truth, 1, bits)
    moves_alike = keeps_numbers and x.is_exact and y.is_exact
    pairs = enumerate(zip(x.steps, y.steps, strict=True))
    same = {bit for bit, (a, b) in pairs if a == b and (a == 0 or (moves_alike and a is not None))}
    largest = min(x.zeros, y.zeros, x.width - 1) if any(x.steps) or any(y.steps) else 0
    for size in range(1, largest + 1):
        # If the low parts always compare alike, only the high parts can change the result.
        first, second = low_part(x, size), low_part(y, size)
        if first and second and _decided(op, first[1:], second[1:]) is not None:
            same |= first.bits & second.bits
    return fact_of(1, [0 if bit in same else None for bit in range(bits)])


def _decided(op: ScalarOp, x: tuple[int, int], y: tuple[int, int]) -> bool | None:
    """The result of a comparison, if it is the same for all numbers within these bounds."""
    differences = {x[0] - y[1], x[1] - y[0], *([0] if x[0] <= y[1] and y[0] <= x[1] else [])}
    results = {bool(op.define(None, difference, 0)) for difference in differences}
    return results.pop() if len(results) == 1 else None


def _extreme(step: IntegerOp, x: Fact, y: Fact) -> Fact:
    is_larger, prefix = step.op.name.startswith("max"), "s" if step.op.signed else "u"
    tests = [_compared(IntegerOp(SCALARS[prefix + order], 1), x, y) for order in ("lt", "le")]
    # Where the two are equal either may be taken, so take the test that changes least.
    test = min(tests, key=lambda each: (each.constant is None, each.steps.count(None)))
    result = chosen(test, y, x) if is_larger else chosen(test, x, y)
    if not step.op.signed and min(x.low, y.low) < 0:
        return result
    pick = max if is_larger else min
    return result.within(pick(x.low, y.low), pick(x.high, y.high))


def _absolute(step: IntegerOp, x: Fact) -> Fact:
    if x.low >= 0:
        return x
    return fact_of(x.width, shared_zeros(x), x.common_zeros, 0, 0, max(-x.low, x.high))


def chosen(condition: Fact, then: Fact, otherwise: Fact) -> Fact:
    if condition.constant is not None:
        return then if condition.constant else otherwise
    return either(then, otherwise, {bit for bit, step in enumerate(condition.steps) if step != 0})


@remembered(20_000)
def advanced(pointers: Fact, offsets: Fact, size: int) -> Fact:
    wide = applied(IntegerOp(scalars.SIGN_EXTEND, ADDRESS_WIDTH), offsets)
    factor = constant_fact(size, ADDRESS_WIDTH, len(offsets.steps))
    distance = applied(IntegerOp(scalars.MULTIPLY, ADDRESS_WIDTH), wide, factor)
    return applied(IntegerOp(scalars.ADD, ADDRESS_WIDTH), pointers, distance)


@remembered(20_000)
def rewired(source: Fact, wiring: IndexMap, bits: int) -> Fact:
    steps: list[int | None] = [0] * bits
    residue = source.residue
    for wire, step in zip(wiring, source.steps, strict=True):
        if wire >= 0:
            steps[wire] = step
        elif wire == ONE and step:
            residue += step
    return fact_of(*source._replace(steps=tuple(steps), residue=residue))


def paired(first: Fact, second: Fact, bit: int) -> Fact:
    both = either(first, second)
    return fact_of(*both._replace(steps=(*both.steps[:bit], None, *both.steps[bit:])))


def counted(lower: Fact, upper: Fact, step: Fact, is_unsigned: bool) -> Fact:
    """The fact of a loop's counter. MLIR promises that the step is positive, and does not wrap."""
    fact = fact_of(lower.width, (), min(lower.zeros, step.common_zeros), lower.residue)
    is_signed = not is_unsigned or min(lower.low, upper.low) >= 0
    return fact.within(lower.low, upper.high - 1) if is_signed else fact


def hinted(x: Fact, hint: Hinted, groups: Sequence[range], cannot_wrap: bool) -> Fact:
    """The fact of a value that keeps a hint. As in Triton, a hint overrides what is inferred."""
    promised: dict[int, int] = {}
    for axis in hint.axes:
        promised |= dict.fromkeys(first_bits(axis.bits, axis.constancy), 0)
        consecutive = first_bits(axis.bits, axis.contiguity or 1)
        promised |= {bit: hint.unit << n for n, bit in enumerate(consecutive)}
    if news := {bit: step for bit, step in promised.items() if step != x.steps[bit]}:
        x = x.with_only(None if bit in news else step for bit, step in enumerate(x.steps))
        zeros = min(x.zeros, *(trailing_zeros(step, x.width) for step in news.values()))
        steps = tuple(news.get(bit, step) for bit, step in enumerate(x.steps))
        x = fact_of(x.width, steps, zeros, x.residue, x.low, x.high, x.is_exact and cannot_wrap)
    zeros = max(trailing_zeros(axis.divisibility, x.width) for axis in hint.axes)
    inner = {bit for group in groups for bit in group}
    if any(x.steps[bit] is None for bit in inner):
        return x
    aligned = {bit for bit, step in enumerate(x.steps) if step and step % (1 << zeros) == 0}
    kept = x.with_steps_on(inner | aligned)
    return x if kept.zeros >= zeros else fact_of(*kept._replace(zeros=zeros, residue=0))


_BY_NAMES: dict[str, Callable[..., Fact]] = {
    "addi subi": _sum,
    "muli": _product,
    "shli": _shifted_left,
    "shrsi shrui": _shifted_right,
    "trunci": _truncated,
    "extsi extui": _extended,
    "divsi divui": _quotient,
    "ceildivsi ceildivui floordivsi": _rounded_quotient,
    "remsi remui": _remainder,
    "andi ori xori": _bitwise,
    "maxsi minsi maxui minui": _extreme,
    "absi": _absolute,
    " ".join(scalars.INTEGER_PREDICATES): _compared,
}
_TRANSFERS = {SCALARS[name]: each for names, each in _BY_NAMES.items() for name in names.split()}
