"""Terms as Z3 bit-vectors, at one symbolic element. Importing this imports Z3."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import z3

from verifier.core.solver import Formula
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.ops.scalars import ScalarOp
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import Head
from verifier.prover.kernel.interpreted import is_interpreted, is_nonlinear
from verifier.prover.kernel.terms import (
    Term,
    stride_of,
    width_of,
)


class Bits(NamedTuple):
    """One element as a bit-vector.

    `poison` is the condition under which there is no value, or None if there always is one.
    """

    value: Formula
    poison: Formula | None = None


class BitVectors:
    """The `Machine` whose numbers are Z3's."""

    def __init__(self, width: int) -> None:
        self.width = width

    def where(self, condition: Any, then: Any, otherwise: Any) -> Any:
        return z3.If(condition, then, otherwise)

    def quotient(self, dividend: Any, divisor: Any) -> Any:
        """A division by zero gives zero, so `0 / x` is zero. It is a hazard to run one."""
        return z3.If(divisor == 0, 0, dividend / divisor)


def resized(value: Formula, width: int, signed: bool = True) -> Formula:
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
    machine = BitVectors(operands[0].size())

    def widened(to: int, signed: bool) -> list[Formula]:
        return [resized(operand, to, signed) for operand in operands]

    room = max(machine.width * (1 + op.wide) + 1, width)
    numbers = widened(room, op.signed)
    value = resized(op.define(machine, *numbers), width, op.signed)
    faults = (
        [z3.Not(op.defined(machine, *numbers))]
        if op.defined and op not in scalars.DIVISIONS
        else []
    )
    for flag in flags:
        exact = op.define(machine, *widened(2 * machine.width + 1, flag == "nsw"))
        faults.append(exact != resized(value, exact.size(), flag == "nsw"))
    return Bits(value, any_of(*faults))


class Translator:
    """Integer and pointer arithmetic is exact, and any other term is a variable.

    With `is_linear`, a division or a product of two unknowns is an uninterpreted function. That
    proves less, much faster. `known` has what holds of each variable by its definition.

    If the after `speculates`, it may run a division by zero, which then gives any value.
    """

    def __init__(
        self,
        terms: Terms,
        may_be_poison: Callable[[Term], bool],
        is_linear: bool = False,
        speculates: bool = False,
    ) -> None:
        self._terms, self._may_be_poison, self._is_linear = terms, may_be_poison, is_linear
        self._speculates = speculates
        self.known: dict[Term, list[Formula]] = defaultdict(list)
        self._done: dict[Term, Bits] = {}
        self._functions: dict[Head, str] = {}

    def __call__(self, term: Term) -> Bits:
        term = self._terms.unfold(term)
        if term not in self._done:
            self._done[term] = self._translate(term)
        return self._done[term]

    def holds(self, condition: Term) -> Formula:
        """The condition is true, and so not poison."""
        value, poison = self(condition)
        return value != 0 if poison is None else z3.And(value != 0, z3.Not(poison))

    def diverges(self, before: Term, after: Term) -> Formula:
        """The before has a value, and the after has not the same."""
        old, new = self(before), self(after)
        differs = any_of(old.value != new.value, new.poison)
        return differs if old.poison is None else z3.And(differs, z3.Not(old.poison))

    def _translate(self, term: Term) -> Bits:
        head, width = term.head, width_of(term.head.type)
        if isinstance(head, heads.Constant):
            return Bits(self.number(head.bits, width))
        if isinstance(head, heads.Poison):
            return Bits(self.number(0, width), z3.BoolVal(True))
        if not (isinstance(head, heads.Select) or is_interpreted(term)):
            return self.atom(term)
        if isinstance(head, heads.Index | heads.View):
            wires = tuple(range(head.width)) if isinstance(head, heads.Index) else head.wiring
            return Bits(self.index(wires, width))
        args = [self.__call__(arg) for arg in term.args]
        if isinstance(head, heads.Select):
            condition, then, otherwise = args
            taken = condition.value != 0
            arms = (taken, then), (z3.Not(taken), otherwise)
            faults = [z3.And(side, arm.poison) for side, arm in arms if arm.poison is not None]
            value = z3.If(taken, then.value, otherwise.value)
            return Bits(value, any_of(condition.poison, *faults))
        result = self.computed(term, [arg.value for arg in args])
        return Bits(result.value, any_of(result.poison, *[arg.poison for arg in args]))

    def atom(self, term: Term) -> Bits:
        name = f"{type(term.head).__name__.lower()}{term.number}"
        value = self.variable(term, name)
        if isinstance(term.head, heads.Grid) or term.head.type is heads.COUNT:
            self.known[term].append(value >= getattr(term.head, "least", 0))
        if isinstance(term.head, heads.Trips):
            return Bits(value, any_of(*[self.__call__(arg).poison for arg in term.args]))
        return Bits(value, z3.Bool(f"{name}_poison") if self._may_be_poison(term) else None)

    def number(self, value: int, width: int) -> Formula:
        return z3.BitVecVal(value, width)

    def variable(self, term: Term, name: str) -> Formula:
        return z3.BitVec(name, width_of(term.head.type))

    def sort_of(self, head: Head) -> Any:
        return z3.BitVecSort(width_of(head.type))

    def index(self, wires: tuple[int, ...], width: int) -> Formula:
        bits = [z3.BitVec(f"index{w}", 1) if w >= 0 else z3.BitVecVal(w == ONE, 1) for w in wires]
        return resized(z3.Concat(z3.BitVecVal(0, 1), *reversed(bits)), width, False)

    def computed(self, term: Term, values: list[Formula]) -> Bits:
        head, width = term.head, width_of(term.head.type)
        if not isinstance(head, heads.Scalar):  # an offset added to a pointer
            return Bits(values[0] + resized(values[1], 64, True) * stride_of(head.type))
        if head.op is scalars.BITCAST:
            return Bits(resized(values[0], width, False))
        if self._is_linear and is_nonlinear(term):
            return self.unknown_function(head, values)
        result = integer_op(head.op, values, width, head.overflow_flags)
        if self._speculates and head.op in scalars.DIVISIONS:
            junk = self.variable(term, f"quotient{term.number}")
            return result._replace(value=z3.If(values[1] == 0, junk, result.value))
        return result

    def unknown_function(self, head: heads.Scalar, values: list[Formula]) -> Bits:
        sorts = [value.sort() for value in values]
        name = self._functions.setdefault(head, f"{head.op.name}{len(self._functions)}")
        value = z3.Function(name, *sorts, self.sort_of(head))(*values)
        if not (head.attributes or (head.op.defined and head.op not in scalars.DIVISIONS)):
            return Bits(value)
        return Bits(value, z3.Function(f"{name}_poison", *sorts, z3.BoolSort())(*values))
