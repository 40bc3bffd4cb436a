"""Scalar ops on constants, as the compiler folds them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from verifier.ir.types import Type
from verifier.ops import scalars
from verifier.ops.scalars import ScalarOp
from verifier.prover.kernel import floats
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.terms import (
    NONE,
    Term,
    are_constants,
    constant,
    signed_value,
    unsigned_value,
    width_of,
)

_LIBRARY = frozenset(("powf", "rsqrt", "divf", "remf", *scalars.NUMPY_FUNCTIONS.split()))
# Their accuracy is the target's to choose, and the compiler folds them with the host's library.
# So the folded constant need not equal the op, and the simplifier leaves them alone.
INEXACT = frozenset(scalars.SCALARS[name] for name in _LIBRARY - {"ceil", "floor", "trunc"})
_SIGN_OPS = frozenset(("negf", "absf", "copysign"))
_NUMPY_NAMES = {"power": "pow"}


def number(value: float, type_: Type | None) -> Term | None:
    """The constant of a Python number, or None for a float type that is not understood."""
    if isinstance(value, int):
        return constant(value, type_)
    return constant(floats.to_bits(value, type_), type_) if floats.is_understood(type_) else None


def identity_of(op: ScalarOp, type_: Type | None) -> Term | None:
    return number(op.identity(width_of(type_)), type_) if op.identity else None


class _Machine(scalars.PythonIntegers):
    """Python's numbers, with the functions that the definitions ask numpy for."""

    def signbit(self, value: float) -> bool:
        return math.copysign(1, value) < 0

    def exp2(self, value: float) -> float:
        return math.pow(2, value)

    def __getattr__(self, name: str) -> Any:
        function = getattr(math, _NUMPY_NAMES.get(name, name))
        if name in ("ceil", "floor", "trunc"):  # Python's give an integer, which has no -0
            return lambda value: math.copysign(function(value), value)
        return function


def fold(op: ScalarOp, type_: Type | None, args: tuple[Term, ...]) -> Term | None:
    """None where the value is undefined, or is not one that Python can compute."""
    source = args[0].head.type
    if op.domain == "bits":
        return constant(unsigned_value(args[0]), type_)
    if op is scalars.CONVERT_FLOAT:
        has_zero = "E8M0" not in f"{source} {type_}"  # that type is a bare exponent
        return constant(0, type_) if has_zero and not unsigned_value(args[0]) else None
    if op.domain == "float":
        return _fold_floats(op, type_, args)
    if op.name in ("fptosi", "fptoui"):
        return _truncated(args[0], type_, op.signed)
    values = [signed_value(arg) if op.signed else unsigned_value(arg) for arg in args]
    if op.domain == "convert":
        return number(float(values[0]), type_) if abs(values[0]) < 2**53 else None
    value = on_integers(op, width_of(source), values)
    return None if value is None else constant(value, type_)


def on_integers(op: ScalarOp, width: int, values: Sequence[int]) -> int | None:
    """The result, before it wraps, of operands of that width that are read as the op reads them."""
    machine = _Machine(width)
    if op.defined and not op.defined(machine, *values):
        return None
    return int(op.define(machine, *values))


def _fold_floats(op: ScalarOp, type_: Type | None, args: tuple[Term, ...]) -> Term | None:
    source = args[0].head.type
    if not (op.exact or op.name in _LIBRARY) or not floats.is_understood(source):
        return None
    values = [floats.from_bits(unsigned_value(arg), source) for arg in args]
    try:
        value = op.define(_Machine(0), *values)
    except ZeroDivisionError:
        is_division = op is scalars.DIVIDE_FLOAT
        value = values[0] * math.copysign(math.inf, values[-1]) if is_division else None
    except (ValueError, OverflowError):
        value = None
    if value == value:
        return None if value is None else number(value, type_)
    # The compiler makes the plain quiet NaN, but passes on the sign and payload of an operand.
    quiet = number(math.nan, source)
    is_plain = all(v == v or arg is quiet for v, arg in zip(values, args, strict=True))
    return number(math.nan, type_) if is_plain and op.name not in _SIGN_OPS else None


def trip_count(lower: Term, upper: Term, step: Term, is_unsigned: bool) -> Term | None:
    """None unless the bounds are the same term, or all are constants and the step is positive."""
    if lower is upper:
        return NONE
    if not are_constants(lower, upper, step) or signed_value(step) <= 0:
        return None
    start, stop = map(unsigned_value if is_unsigned else signed_value, (lower, upper))
    return constant(max(-((start - stop) // signed_value(step)), 0), COUNT)


def _truncated(term: Term, type_: Type | None, signed: bool) -> Term | None:
    if not floats.is_understood(term.head.type):
        return None
    value, size = floats.from_bits(unsigned_value(term), term.head.type), 1 << width_of(type_)
    least = -size // 2 if signed else 0
    fits = math.isfinite(value) and least <= int(value) < least + size
    return constant(int(value), type_) if fits else None
