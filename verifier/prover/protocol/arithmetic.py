"""Scalar ops on the integers of a control skeleton. A boolean is always a known 0 or 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from verifier.core.assumptions import LARGEST_OFFSET, NARROWEST_INDEX
from verifier.core.caches import remembered
from verifier.core.integers import signed
from verifier.ir.types import ScalarType
from verifier.ops import scalars
from verifier.ops.meanings.on_tensors import Map
from verifier.ops.scalars import SCALARS, ScalarOp
from verifier.prover.protocol.numbers import Facts, Number, Sum, constant_of, plus, terms_of

# Each order as `sign * (left - right) + offset >= 0`
_ORDERS = {"sge": (1, 0), "sgt": (1, -1), "sle": (-1, 0), "slt": (-1, -1)}
CASTS = frozenset((scalars.SIGN_EXTEND, scalars.ZERO_EXTEND, scalars.TRUNCATE))
# What holds of their exact results also holds of the wrapped ones, as long as no size is read.
MODULAR = frozenset((scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY))
EQUALITIES = SCALARS["eq"], SCALARS["ne"]
_QUOTIENTS = frozenset(SCALARS[name] for name in ("divsi", "divui", "floordivsi"))
_REMAINDERS = frozenset(SCALARS[name] for name in ("remsi", "remui"))
_SHIFTS = frozenset(SCALARS[name] for name in ("shrsi", "shrui"))


def wrapped(number: int, width: int) -> int:
    """The number as a skeleton keeps it: signed, but for a boolean."""
    return number & 1 if width == 1 else signed(number, width)


@remembered(2000)
def folder(op: ScalarOp, source: ScalarType, result: ScalarType) -> Callable[..., int | None]:
    """The op on known numbers. It gives None for poison."""
    machine, mask, width = (
        scalars.PythonIntegers(source.width),
        (1 << source.width) - 1,
        result.width,
    )

    @remembered(1000)
    def fold(*operands: int) -> int | None:
        read = [(-n if mask == 1 else n) if op.signed else n & mask for n in operands]
        if op.defined and not op.defined(machine, *read):
            return None
        return wrapped(int(op.define(machine, *read)), width)

    return fold


def is_poison(meaning: Map, type_: ScalarType, operands: Sequence[int], folded: object) -> bool:
    """Whether an op on known numbers is undefined, or breaks one of its overflow flags."""
    if folded is None:
        return meaning.op not in scalars.DIVISIONS  # a pipeliner may divide by zero
    flags, machine = meaning.flags, scalars.PythonIntegers(type_.width)
    readings = [operands] * flags.no_signed_wrap
    readings += [[n % (1 << type_.width) for n in operands]] * flags.no_unsigned_wrap
    halves = [1 << type_.width - 1] * flags.no_signed_wrap + [0] * flags.no_unsigned_wrap
    exact = (meaning.op.define(machine, *each) for each in readings)
    return any((n + half) >> type_.width for n, half in zip(exact, halves, strict=True))


def division(op: ScalarOp, right: int) -> tuple[int, bool] | None:
    """What the op divides by if `right` is its second operand, and whether it is the remainder."""
    if op in _SHIFTS and 0 <= right < 16:
        return 1 << right, False
    if right > 0 and (op in _QUOTIENTS or op in _REMAINDERS):
        return right, op in _REMAINDERS
    return (right + 1, True) if op is scalars.AND and right > 0 and not right & right + 1 else None


def compared(op: ScalarOp, left: Number, right: Number, facts: Facts) -> bool | None:
    """The outcome of a signed comparison or an equality, and None for any other op."""
    if op in EQUALITIES:
        return facts.is_zero(plus(left, right, -1)) == (op.name == "eq")
    if op.name not in _ORDERS:
        return None
    sign, offset = _ORDERS[op.name]
    return facts.is_nonnegative(plus(offset, plus(left, right, -1), sign))


def as_sum(op: ScalarOp, width: int, operands: Sequence[Number], facts: Facts) -> Number | None:
    """The op's result of this width if it is a sum of the same unknowns, as nothing overflows."""
    total = _exact(op, width, operands, facts)
    if total is None or op in CASTS:
        return total
    sizes = constant_of(total), *(multiple for _, multiple in terms_of(total))
    return total if width >= NARROWEST_INDEX and max(map(abs, sizes)) <= LARGEST_OFFSET else None


def _exact(op: ScalarOp, width: int, operands: Sequence[Number], facts: Facts) -> Number | None:
    left, right = operands[0], operands[-1]
    if op is scalars.ADD or op is scalars.SUBTRACT:
        return plus(left, right, 1 if op is scalars.ADD else -1)
    if op.commutative and isinstance(left, int):
        left, right = right, left
    if op is scalars.TRUNCATE:
        return (
            facts.remainder(left, 2) if width == 1 else left if width >= NARROWEST_INDEX else None
        )
    if op is scalars.SIGN_EXTEND or (op is scalars.ZERO_EXTEND and facts.range_of(left)[0] >= 0):
        return left
    if not isinstance(right, int) or not isinstance(left, Sum):
        return None
    if op is scalars.MULTIPLY:
        return plus(0, left, right)
    if (divided := division(op, right)) is None or facts.range_of(left)[0] < 0:
        return None
    divisor, is_remainder = divided
    if is_remainder:
        return facts.remainder(left, divisor)
    if any(multiple % divisor for _, multiple in left.terms):
        return None
    return Sum(tuple([(u, m // divisor) for u, m in left.terms]), left.constant // divisor)
