"""Scalar ops, each written once for the prover's constant folding, for Z3 and for the replay.

A definition takes a `Machine` and its operands. An integer op sees each operand as the number that
it is when read as `signed` or not, and the caller wraps the result to its width. A float op's
machine is numpy; the caller rounds the result to its type.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from verifier.core.integers import truncated_quotient


class Machine(Protocol):
    """What integer definitions need beyond Python's operators. `width` is the first operand's."""

    width: int

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any: ...

    def quotient(self, dividend: Any, divisor: Any) -> Any:
        """Rounded towards zero."""


class PythonIntegers:
    """The `Machine` whose numbers are Python's."""

    def __init__(self, width: int) -> None:
        self.width = width

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return then if condition else otherwise

    def quotient(self, dividend: Any, divisor: Any) -> Any:
        return truncated_quotient(dividend, divisor)


@dataclass(frozen=True, eq=False, repr=False)
class ScalarOp:
    """An op on numbers, with what the prover may use of it.

    domain:    "int" or "float" by its operands; "convert" between the two; "bits" keeps the bits
    defined:   the condition outside of which the result is poison
    wide:      the definition needs twice the width on the way
    identity:  given the width, the neutral operand; only associative, commutative ops have one
    exact:     a float op that IEEE 754 defines and Python's floats can compute to the last bit
    """

    name: str
    define: Callable[..., Any]
    domain: str = "int"
    signed: bool = True
    defined: Callable[..., Any] | None = None
    wide: bool = False
    commutative: bool = False
    idempotent: bool = False
    identity: Callable[[int], int | float] | None = None
    exact: bool = False

    def __repr__(self) -> str:
        return self.name


SCALARS: dict[str, ScalarOp] = {}


def scalar(name: str, define: Callable[..., Any], **facts: Any) -> ScalarOp:
    facts.setdefault("commutative", "identity" in facts)
    SCALARS[name] = ScalarOp(name, define, **facts)
    return SCALARS[name]


def _remainder(m: Machine, a: Any, b: Any) -> Any:
    return a - m.quotient(a, b) * b


def _rounded_quotient(step: int) -> Callable[..., Any]:
    def define(m: Machine, a: Any, b: Any) -> Any:
        quotient = m.quotient(a, b)
        is_on_that_side = ((a < 0) == (b < 0)) if step > 0 else ((a < 0) != (b < 0))
        return m.where((_remainder(m, a, b) != 0) & is_on_that_side, quotient + step, quotient)

    return define


def _divisible(m: Machine, a: Any, b: Any) -> Any:
    return (b != 0) & ((b != -1) | (a != -(1 << m.width - 1)))


def _nonzero_divisor(m: Machine, a: Any, b: Any) -> Any:
    return b != 0


def _shiftable(m: Machine, a: Any, b: Any) -> Any:
    return (b >= 0) & (b < m.width)


def _larger(m: Machine, a: Any, b: Any) -> Any:
    return m.where(a > b, a, b)


def _smaller(m: Machine, a: Any, b: Any) -> Any:
    return m.where(a < b, a, b)


def _same(m: Any, a: Any) -> Any:
    return a


ADD = scalar("addi", lambda m, a, b: a + b, identity=lambda width: 0)
SUBTRACT = scalar("subi", lambda m, a, b: a - b)
MULTIPLY = scalar("muli", lambda m, a, b: a * b, identity=lambda width: 1)
AND = scalar("andi", lambda m, a, b: a & b, identity=lambda width: -1, idempotent=True)
OR = scalar("ori", lambda m, a, b: a | b, identity=lambda width: 0, idempotent=True)
XOR = scalar("xori", lambda m, a, b: a ^ b, identity=lambda width: 0)
scalar("maxsi", _larger, identity=lambda width: -(1 << width - 1), idempotent=True)
scalar("minsi", _smaller, identity=lambda width: (1 << width - 1) - 1, idempotent=True)
scalar("maxui", _larger, signed=False, identity=lambda width: 0, idempotent=True)
scalar("minui", _smaller, signed=False, identity=lambda width: -1, idempotent=True)
scalar("divsi", lambda m, a, b: m.quotient(a, b), defined=_divisible)
scalar("divui", lambda m, a, b: m.quotient(a, b), signed=False, defined=_nonzero_divisor)
scalar("remsi", _remainder, defined=_divisible)
scalar("remui", _remainder, signed=False, defined=_nonzero_divisor)
scalar("ceildivsi", _rounded_quotient(1), defined=_divisible)
scalar("ceildivui", _rounded_quotient(1), signed=False, defined=_nonzero_divisor)
scalar("floordivsi", _rounded_quotient(-1), defined=_divisible)
# Where these are not defined the whole program is not, even if nothing uses the result.
DIVISIONS = frozenset(op for op in SCALARS.values() if op.defined)
SHIFT_LEFT = scalar("shli", lambda m, a, b: a << b, signed=False, defined=_shiftable)
scalar("shrsi", lambda m, a, b: a >> b, defined=_shiftable)
scalar("shrui", lambda m, a, b: a >> b, signed=False, defined=_shiftable)
scalar("mulhiui", lambda m, a, b: (a * b) >> m.width, signed=False, wide=True, commutative=True)
scalar("absi", lambda m, a: m.where(a < 0, -a, a))
SIGN_EXTEND = scalar("extsi", _same)
ZERO_EXTEND = scalar("extui", _same, signed=False)
TRUNCATE = scalar("trunci", _same)
BITCAST = scalar("bitcast", _same, domain="bits")

_ORDERS: dict[str, Callable[..., Any]] = {
    "lt": lambda m, a, b: a < b,
    "le": lambda m, a, b: a <= b,
    "gt": lambda m, a, b: a > b,
    "ge": lambda m, a, b: a >= b,
}
_EQUALITIES: dict[str, Callable[..., Any]] = {
    "eq": lambda m, a, b: a == b,
    "ne": lambda m, a, b: a != b,
}
INTEGER_PREDICATES = {
    **{name: scalar(name, define, commutative=True) for name, define in _EQUALITIES.items()},
    **{f"s{name}": scalar(f"s{name}", define) for name, define in _ORDERS.items()},
    **{f"u{name}": scalar(f"u{name}", define, signed=False) for name, define in _ORDERS.items()},
}


def _float(name: str, define: Callable[..., Any], **facts: Any) -> ScalarOp:
    return scalar(name, define, domain="float", **facts)


def _float_predicate(name: str, ordered: Callable[..., Any]) -> ScalarOp:
    def define(np: Any, a: Any, b: Any) -> Any:
        has_nan = (a != a) | (b != b)
        return np.where(has_nan, name[0] in "ut", ordered(np, a, b))

    return _float(f"cmpf.{name}", define, exact=True)


_FLOAT_RELATIONS = {
    **{kind + name: define for kind in "ou" for name, define in (_EQUALITIES | _ORDERS).items()},
    **dict.fromkeys(("ord", "true"), lambda np, a, b: True),
    **dict.fromkeys(("uno", "false"), lambda np, a, b: False),
}
FLOAT_PREDICATES = {
    name: _float_predicate(name, define) for name, define in _FLOAT_RELATIONS.items()
}


COMPARISONS = frozenset((*INTEGER_PREDICATES.values(), *FLOAT_PREDICATES.values()))


def _extreme(sign: int, keeps_nan: bool) -> Callable[..., Any]:
    """Of two zeros, the maximum is the positive one."""

    def define(np: Any, a: Any, b: Any) -> Any:
        takes_a = (a * sign > b * sign) | ((a == b) & (np.signbit(a) == (sign < 0)))
        return np.where(takes_a | (a != a if keeps_nan else b != b), a, b)

    return define


def _approximate_quotient(np: Any, a: Any, b: Any) -> Any:
    """`div.approx.f32` multiplies by a reciprocal, which is flushed to zero beyond 2^126."""
    return np.where(abs(b) > 2.0**126, a * np.copysign(0.0, b), a / b)


def _erf(np: Any, a: Any) -> Any:
    from math import erf

    return np.vectorize(erf, otypes=[float])(a)


_INFINITY, _NAN = float("inf"), float("nan")
ADD_FLOAT = _float("addf", lambda np, a, b: a + b, exact=True, identity=lambda width: -0.0)
MULTIPLY_FLOAT = _float("mulf", lambda np, a, b: a * b, exact=True, identity=lambda width: 1.0)
_float("subf", lambda np, a, b: a - b, exact=True)
DIVIDE_FLOAT = _float("divf", lambda np, a, b: a / b, exact=True)
APPROXIMATE_DIVIDE = _float("approx_divf", _approximate_quotient)
_float("negf", lambda np, a: -a, exact=True)
_float("precise_divf", lambda np, a, b: a / b, exact=True)
_float("remf", lambda np, a, b: np.fmod(a, b), exact=True)
_float(
    "maximumf", _extreme(1, True), identity=lambda width: -_INFINITY, idempotent=True, exact=True
)
_float(
    "minimumf", _extreme(-1, True), identity=lambda width: _INFINITY, idempotent=True, exact=True
)
_float("maxnumf", _extreme(1, False), identity=lambda width: _NAN, idempotent=True, exact=True)
_float("minnumf", _extreme(-1, False), identity=lambda width: _NAN, idempotent=True, exact=True)
_float("absf", lambda np, a: abs(a), exact=True)
_float("fma", lambda np, a, b, c: a * b + c)
_float("powf", lambda np, a, b: np.power(a, b))
_float("copysign", lambda np, a, b: np.copysign(a, b), exact=True)
_float("rsqrt", lambda np, a: 1 / np.sqrt(a))
_float("precise_sqrt", lambda np, a: np.sqrt(a), exact=True)
_float("erf", _erf)
NUMPY_FUNCTIONS = "ceil cos exp exp2 expm1 floor log log10 log1p log2 sin sqrt tan tanh trunc"
for _name in NUMPY_FUNCTIONS.split():
    _float(_name, lambda np, a, name=_name: getattr(np, name)(a))
CLAMPS = {
    "none": _float("clampf", lambda np, x, low, high: np.fmin(np.fmax(x, low), high)),
    "all": _float("clampf.nan", lambda np, x, low, high: np.minimum(np.maximum(x, low), high)),
}
EXTEND_FLOAT = _float("extf", _same, exact=True)
TRUNCATE_FLOAT = _float("truncf", _same, exact=True)
CONVERT_FLOAT = _float("fp_to_fp", _same)
TO_FLOAT = (
    scalar("sitofp", _same, domain="convert", exact=True),
    scalar("uitofp", _same, domain="convert", signed=False, exact=True),
)
scalar("fptosi", _same, domain="convert")
scalar("fptoui", _same, domain="convert", signed=False)
