"""Terms as Z3 integers, in which questions about loop bounds are linear. Importing this imports Z3.

A term is its signed value, so true is -1. Arithmetic wraps as it does on bit-vectors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import z3

from verifier.core.solver import Formula
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.bitvectors import Bits, Translator
from verifier.prover.kernel.heads import COUNT, Head
from verifier.prover.kernel.interpreted import is_nonlinear
from verifier.prover.kernel.terms import Term, are_constants, signed_value, stride_of, width_of

_BITWISE = {
    "andi": lambda a, b: z3.And(a, b),
    "ori": lambda a, b: z3.Or(a, b),
    "xori": lambda a, b: a != b,
}
_STAY_IN_RANGE = ("maxsi", "minsi", "extsi", "divsi", "remsi", "ceildivsi", "floordivsi")
# Any other op works on bits, which these integers do not have.
_ARITHMETIC = {
    *_STAY_IN_RANGE,
    *("addi", "subi", "muli", "absi", "maxui", "minui", "divui", "remui", "ceildivui"),
    *("extui", "trunci", "bitcast", *scalars.INTEGER_PREDICATES),
}


class _Integers:
    def __init__(self, width: int) -> None:
        self.width = width

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return z3.If(condition, then, otherwise)

    def quotient(self, dividend: Any, divisor: Any) -> Any:
        """Z3's own quotient leaves a remainder that is never negative."""
        return z3.If(dividend >= 0, dividend / divisor, -(-dividend / divisor))


class IntegerTranslator(Translator):
    """Turns terms into Z3 integers.

    `is_bound` tells the arithmetic on loop bounds. `never_wraps` tells what is taken as exact.

    `known` gathers what holds of each term by its definition; `exact` the terms taken not to wrap.
    """

    def __init__(
        self,
        terms: Terms,
        may_be_poison: Callable[[Term], bool],
        is_bound: Callable[[Term], bool],
        never_wraps: Callable[[Term], bool],
    ) -> None:
        super().__init__(terms, may_be_poison)
        self._is_bound, self._never_wraps = is_bound, never_wraps
        self.exact: set[Term] = set()

    def number(self, value: int, width: int) -> Formula:
        return z3.IntVal(value - (value >> width - 1 << width))

    def variable(self, term: Term, name: str) -> Formula:
        value = self._in_range(term, z3.Int(name))
        if isinstance(term.head, heads.Trips):
            lower, upper, step = (self(arg).value for arg in term.args)
            if term.head.is_unsigned:
                lower, upper = (
                    _unsigned(x, width_of(term.args[0].head.type)) for x in (lower, upper)
                )
            is_first_past = z3.And(
                lower + value * step >= upper,
                z3.Or(value == 0, lower + (value - 1) * step < upper),
            )
            self.known[term].append(z3.Implies(step > 0, is_first_past))
        return value

    def _in_range(self, term: Term, value: Formula) -> Formula:
        half = 1 << width_of(term.head.type) - 1
        self.known[term] += [] if term.head.type is COUNT else [-half <= value, value < half]
        return value

    def index(self, wires: tuple[int, ...], width: int) -> Formula:
        bits = [z3.Bool(f"index{w}") if w >= 0 else w == ONE for w in wires]
        parts = [z3.If(bit, 1 << n, 0) for n, bit in enumerate(bits)]
        total = z3.Sum(parts) if parts else z3.IntVal(0)
        return total if len(wires) < width else _wrapped(total, width)

    def computed(self, term: Term, values: list[Formula]) -> Bits:
        head, width = term.head, width_of(term.head.type)
        if not isinstance(head, heads.Scalar):
            return Bits(_wrapped(values[0] + values[1] * stride_of(head.type), width))
        op, source = head.op, width_of(term.args[0].head.type)
        if op.name in _BITWISE and width == 1:
            return Bits(z3.If(_BITWISE[op.name](*[value != 0 for value in values]), -1, 0))
        if op is scalars.AND and are_constants(term.args[1]):
            size = signed_value(term.args[1]) + 1
            if size > 0 and not size & size - 1:
                return Bits(values[0] % size)
        is_bound = head.type is COUNT or self._is_bound(term)
        is_hard = is_nonlinear(term) and not (is_bound or are_constants(term.args[1]))
        if is_hard or op.name not in _ARITHMETIC or head.attributes:
            unknown = self.unknown_function(head, values)
            return unknown._replace(value=self._in_range(term, unknown.value))
        machine = _Integers(source)
        numbers = values if op.signed else [_unsigned(value, source) for value in values]
        value = op.define(machine, *numbers)
        if z3.is_bool(value):
            return Bits(z3.If(value, -1, 0))
        if head.type is COUNT or op.name in _STAY_IN_RANGE:
            pass
        elif op.signed and self._never_wraps(term):
            self.exact.add(term)
        elif op in (scalars.ADD, scalars.SUBTRACT):
            half = 1 << width - 1
            value = z3.If(
                value >= half, value - 2 * half, z3.If(value < -half, value + 2 * half, value)
            )
        else:
            value = _wrapped(value, width)
        if op.defined:
            otherwise = self._in_range(term, self.unknown_function(head, values).value)
            value = z3.If(op.defined(machine, *numbers), value, otherwise)
        return Bits(value)

    def sort_of(self, head: Head) -> Any:
        return z3.IntSort()


def _unsigned(value: Formula, width: int) -> Formula:
    return z3.If(value < 0, value + (1 << width), value)


def _wrapped(value: Formula, width: int) -> Formula:
    half = 1 << width - 1
    return (value + half) % (2 * half) - half
