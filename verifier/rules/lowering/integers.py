"""LLVM's integer instructions, on Python's integers and on arrays of `uint64` alike."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from verifier.core.integers import truncated_quotient
from verifier.rules.lowering.values import Content, Symbol, UncheckedError

_WRAPPING: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "shl": operator.lshift,
}
_FITTING: dict[str, Callable[[Any, Any], Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "lshr": operator.rshift,
    "udiv": operator.floordiv,
    "urem": operator.mod,
}
# Where these are undefined, so is the whole run, even if nothing reads the result.
DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_SHIFTS = ("shl", "lshr", "ashr")
_ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def _choose(condition: Any, a: Any, b: Any) -> Any:
    return (a if condition else b) if type(condition) is bool else np.where(condition, a, b)


_SIGNED: dict[str, Callable[[Any, Any], Any]] = {
    "ashr": operator.rshift,
    "sdiv": truncated_quotient,
    "srem": lambda a, b: a - truncated_quotient(a, b) * b,
    "smax": lambda a, b: _choose(a > b, a, b),
    "smin": lambda a, b: _choose(a < b, a, b),
}


def signed(value: Content, bits: int) -> Content:
    if type(value) is int:
        return value - (value >> bits - 1 << bits)
    return (value << 64 - bits).astype(np.int64) >> 64 - bits


def wrapped(value: Content, bits: int) -> Content:
    """The low bits, unsigned."""
    if isinstance(value, int):
        return value & (1 << bits) - 1
    return value.astype(np.uint64, copy=False) & np.uint64((1 << bits) - 1)


def resized(value: Content, source_bits: int, bits: int, is_signed: bool) -> Content:
    return wrapped(signed(value, source_bits) if is_signed else value, bits)


def may_be_poison(name: str, bits: int, is_disjoint: bool, b: Content) -> bool:
    """Whether the instruction is undefined for some first operand, and `b` may depend on data."""
    if isinstance(b, Symbol):
        return is_disjoint or name in _SHIFTS or name in DIVISIONS
    return is_disjoint or is_poison(name, bits, False, 1 << bits - 1, b)


def is_poison(name: str, bits: int, is_disjoint: bool, a: Content, b: Content = 0) -> bool:
    """Whether the instruction is undefined on these operands in any thread."""
    if is_disjoint:
        found = a & b
    elif name in _SHIFTS:
        found = b >= bits
    elif name in DIVISIONS:
        found = b == 0
        if name[0] == "s":
            found = found | (a == 1 << bits - 1) & (b == (1 << bits) - 1)
    else:
        return False
    return bool(found if isinstance(found, int) else found.any())


def evaluate(name: str, bits: int, a: Content, b: Content = 0) -> Content:
    """Where the instruction `is_poison`, the result is some number."""
    if name in _SHIFTS:
        b = b % bits
    elif name in DIVISIONS:
        b = b + (b == 0)
    if name in _FITTING:
        return _FITTING[name](a, b)
    if name in _WRAPPING:
        return wrapped(_WRAPPING[name](a, b), bits)
    if name in _SIGNED:
        return wrapped(_SIGNED[name](signed(a, bits), signed(b, bits)), bits)
    if name in ("umax", "umin"):
        return wrapped(_choose((a > b) == (name == "umax"), a, b), bits)
    if name == "ctpop":
        return sum(a >> bit & 1 for bit in range(bits))
    if len(name) > 3 or name[-2:] not in _ORDERS:
        raise UncheckedError(f"{name} is not an integer instruction")
    if name[0] == "s":
        a, b = signed(a, bits), signed(b, bits)
    return wrapped(_ORDERS[name[-2:]](a, b), 1)
