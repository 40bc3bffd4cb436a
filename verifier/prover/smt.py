"""Terms as Z3 bit-vectors, at one symbolic element. Importing this imports Z3."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import z3

from verifier.core.solver import Formula
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.ops.scalars import ScalarOp
from verifier.prover.interpreted import is_interpreted, is_nonlinear
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.terms import (
    Term,
    stride_of,
    width_of,
)


class Bits(NamedTuple):
    """`poison` is the condition under which there is no value, or None if there always is one."""

    value: Formula
    poison: Formula | None = None


class _BitVectors:
    def __init__(self, width: int) -> None:
        self.width = width

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return z3.If(condition, then, otherwise)

    def quotient(self, dividend: Any, divisor: Any) -> Any:
        return dividend / divisor


def resized(value: Formula, width: int, signed: bool) -> Formula:
    if z3.is_bool(value):
        return z3.If(value, z3.BitVecVal(1, width), z3.BitVecVal(0, width))
    extra = width - value.size()
    if extra <= 0:
        return z3.Extract(width - 1, 0, value) if extra else value
    return (z3.SignExt if signed else z3.ZeroExt)(extra, value)


def any_of(*conditions: Formula | None) -> Formula | None:
    present = [condition for condition in conditions if condition is not None]
    return z3.Or(present) if len(present) > 1 else next(iter(present), None)


def integer_op(
    op: ScalarOp, operands: list[Formula], width: int, flags: tuple[str, ...] = ()
) -> Bits:
    """Z3's operators are signed: a spare bit keeps unsigned operands and the width positive."""
    machine = _BitVectors(operands[0].size())

    def widened(to: int, signed: bool) -> list[Formula]:
        return [resized(operand, to, signed) for operand in operands]

    room = max(machine.width * (1 + op.wide) + 1, width)
    numbers = widened(room, op.signed)
    value = resized(op.define(machine, *numbers), width, op.signed)
    faults = [z3.Not(op.defined(machine, *numbers))] if op.defined else []
    for flag in flags:
        exact = op.define(machine, *widened(2 * machine.width + 1, flag == "nsw"))
        faults.append(exact != resized(value, exact.size(), flag == "nsw"))
    return Bits(value, any_of(*faults))


class Translator:
    """Integer and pointer arithmetic is exact. Any other term is given to `opaque`.

    By default that applies an uninterpreted function of the term's head to its arguments, which
    is right for scalars and for terms that are pointwise all the way down. With `is_linear`, a
    division or a product of two unknowns is such a function too. That proves less, much faster.
    """

    def __init__(
        self, terms: Terms, opaque: Callable[[Term], Bits] | None = None, is_linear: bool = False
    ) -> None:
        self._terms, self._is_linear = terms, is_linear
        self._opaque = opaque or self._uninterpreted
        self._done: dict[Term, Bits] = {}
        self._functions: dict[Head, str] = {}

    def __call__(self, term: Term) -> Bits:
        found = self._done.get(term)
        if found is None:
            found = self._done[term] = self._translate(self._terms.unfold(term))
        return found

    def holds(self, condition: Term) -> Formula:
        return self(condition).value == 1

    def _translate(self, term: Term) -> Bits:
        head, width = term.head, width_of(term.head.type)
        if isinstance(head, heads.Constant):
            return Bits(z3.BitVecVal(head.bits, width))
        if isinstance(head, heads.Poison):
            return Bits(z3.BitVecVal(0, width), z3.BoolVal(True))
        if not (isinstance(head, heads.Select) or is_interpreted(term)):
            return self._opaque(term)
        if isinstance(head, (heads.Index, heads.View)):
            wires = range(head.width) if isinstance(head, heads.Index) else head.wiring
            bits = [
                z3.BitVec(f"index{w}", 1) if w >= 0 else z3.BitVecVal(w == ONE, 1) for w in wires
            ]
            return Bits(resized(z3.Concat(z3.BitVecVal(0, 1), *reversed(bits)), width, False))
        args = [self.__call__(arg) for arg in term.args]
        if isinstance(head, heads.Select):
            condition, then, otherwise = args
            taken = condition.value == 1
            faults = [
                z3.And(side, arm.poison)
                for side, arm in ((taken, then), (z3.Not(taken), otherwise))
                if arm.poison is not None
            ]
            return Bits(
                z3.If(taken, then.value, otherwise.value), any_of(condition.poison, *faults)
            )
        values = [arg.value for arg in args]
        if not isinstance(head, heads.Scalar):  # an offset added to a pointer
            result = Bits(values[0] + resized(values[1], 64, True) * stride_of(head.type))
        elif head.op is scalars.BITCAST:
            result = Bits(resized(values[0], width, False))
        elif self._is_linear and is_nonlinear(term):
            result = self._unknown_function(head, values)
        else:
            result = integer_op(head.op, values, width, head.overflow_flags)
        return Bits(result.value, any_of(result.poison, *[arg.poison for arg in args]))

    def _name(self, head: Head) -> str:
        return self._functions.setdefault(
            head, f"{type(head).__name__.lower()}{len(self._functions)}"
        )

    def _unknown_function(self, head: heads.Scalar, values: list[Formula]) -> Bits:
        name, sorts = self._name(head), [value.sort() for value in values]
        value = z3.Function(name, *sorts, z3.BitVecSort(width_of(head.type)))(*values)
        if not (head.op.defined or head.attributes):
            return Bits(value)
        return Bits(value, z3.Function(f"{name}_poison", *sorts, z3.BoolSort())(*values))

    def _uninterpreted(self, term: Term) -> Bits:
        args = [self.__call__(arg) for arg in term.args]
        name = self._name(term.head)
        sorts = [*(arg.value.sort() for arg in args), z3.BitVecSort(width_of(term.head.type))]
        value = z3.Function(name, *sorts)(*[arg.value for arg in args])
        return Bits(value, any_of(*[arg.poison for arg in args]))
