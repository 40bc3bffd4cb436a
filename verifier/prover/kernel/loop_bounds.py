"""Terms on loop bounds as inequalities, which settles most questions on them without Z3.

A number is its signed value. Any term that is not understood is a variable, which is always sound.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, LESS, Terms, op_of
from verifier.prover.kernel.heads import COUNT
from verifier.prover.kernel.inequalities import (
    Cases,
    Polynomial,
    TooHardError,
    combined,
    contradict,
    product,
)
from verifier.prover.kernel.interpreted import is_interpreted
from verifier.prover.kernel.terms import FALSE, TRUE, Term, are_constants, signed_value, width_of

_MOST_CASES = 32
_ARITHMETIC = scalars.ADD, scalars.SUBTRACT, scalars.MULTIPLY, scalars.TRUNCATE


def _at_most(low: Polynomial, high: Polynomial, gap: int = 0) -> Polynomial:
    """What is not negative just if `low + gap <= high`."""
    return combined((1, high), (-1, low), plus=-gap)


def _equal(left: Polynomial, right: Polynomial) -> Cases:
    return [[_at_most(left, right), _at_most(right, left)]]


def _both(left: Cases, right: Cases) -> Cases:
    if len(left) * len(right) > _MOST_CASES:
        raise TooHardError
    return [first + second for first in left for second in right]


class Inequalities:
    """One question. `never_wraps` tells the arithmetic that may be taken as exact.

    exact:   the terms that were taken so
    unread:  the arithmetic that became a variable
    """

    def __init__(self, terms: Terms, never_wraps: Callable[[Term], bool]) -> None:
        self._terms, self._never_wraps = terms, never_wraps
        self.exact: list[Term] = []
        self.unread: list[Term] = []
        self._numbers: dict[Term, Polynomial] = {}
        self._variables: dict[object, int] = {}
        self._definitions: list[Cases] = []
        self._steps: list[Polynomial] = []
        self._counts: set[int] = set()

    def imply(self, given: Sequence[tuple[Term, Term]], a: Term, b: Term) -> bool:
        """Whether `a` equals `b` if each pair does. None of them may be poison."""
        choices = [self._agree(a, b, False), *(self._agree(*pair, True) for pair in given)]
        return contradict([*choices, *self._definitions], self._steps, self._counts)

    def _agree(self, a: Term, b: Term, do: bool) -> Cases:
        if a is TRUE or b is TRUE:
            return self._holds(b if a is TRUE else a, do)
        if a.head.type is I1:
            ways = (_both(self._holds(a, x), self._holds(b, x == do)) for x in (True, False))
            return [case for cases in ways for case in cases]
        left, right = self._number(a), self._number(b)
        return (
            _equal(left, right) if do else [[_at_most(left, right, 1)], [_at_most(right, left, 1)]]
        )

    def _holds(self, condition: Term, is_true: bool) -> Cases:
        condition = self._terms.unfold(condition)
        op, args = op_of(condition), condition.args
        if condition in (TRUE, FALSE):
            return [[]] if (condition is TRUE) == is_true else []
        if op is scalars.XOR or op is EQUAL:
            return self._agree(args[0], args[1], is_true == (op is EQUAL))
        if op is scalars.AND or op is scalars.OR:
            left, right = (self._holds(arg, is_true) for arg in args)
            return _both(left, right) if is_true == (op is scalars.AND) else left + right
        if isinstance(condition.head, heads.Select):
            return self._chosen(args[0], *(self._holds(arm, is_true) for arm in args[1:]))
        if op is LESS and args[0].head.type is not I1:
            low, high = map(self._number, args)
            return [[_at_most(low, high, 1) if is_true else _at_most(high, low)]]
        flag = self._unknown(condition)
        return [[_at_most({}, flag, 1) if is_true else _at_most(flag, {})]]

    def _chosen(self, condition: Term, then: Cases, otherwise: Cases) -> Cases:
        first = _both(self._holds(condition, True), then)
        return first + _both(self._holds(condition, False), otherwise)

    def _number(self, term: Term) -> Polynomial:
        term = self._terms.unfold(term)
        if term not in self._numbers:
            self._numbers[term] = self._translated(term)
        return self._numbers[term]

    def _translated(self, term: Term) -> Polynomial:
        head, op, args = term.head, op_of(term), term.args
        if are_constants(term):
            return combined(plus=signed_value(term))
        if isinstance(head, heads.Select):
            own = self._variable(term)
            arms = (_equal(own, self._number(arm)) for arm in args[1:])
            return self._defined(own, self._chosen(args[0], *arms))
        if isinstance(head, heads.Trips) and not head.is_unsigned:
            return self._trips(self._unknown(term), *map(self._number, args))
        if op is scalars.ZERO_EXTEND and args[0].head.type is I1 and width_of(head.type) > 1:
            own = self._variable(term)
            return self._defined(own, self._chosen(args[0], _equal(own, {(): 1}), _equal(own, {})))
        if op is None or not is_interpreted(term) or args[0].head.type is I1:
            return self._unknown(term)
        if op is scalars.SIGN_EXTEND and width_of(head.type) >= width_of(args[0].head.type):
            return self._number(args[0])
        if op.name in ("maxsi", "minsi"):
            own, (x, y) = self._variable(term), map(self._number, args)
            order = _at_most(x, y), _at_most(y, x, 1)
            first, second = (y, x) if op.name == "maxsi" else (x, y)
            cases = _both([[order[0]]], _equal(own, first)) + _both(
                [[order[1]]], _equal(own, second)
            )
            return self._defined(own, cases)
        size = signed_value(args[-1]) if len(args) == 2 and are_constants(args[1]) else 0
        if op.name in ("divsi", "remsi") and size > 0:
            return self._divided(args[0], size)[op.name == "remsi"]
        if op.name == "ceildivsi" and size > 0:
            return self._floored(combined((1, self._number(args[0])), plus=size - 1), size, term)[0]
        if op is scalars.AND and size > 0 and not size & size + 1:
            return self._floored(self._number(args[0]), size + 1, term)[1]
        if op not in _ARITHMETIC or not (head.type is COUNT or self._never_wraps(term)):
            return self._unknown(term)
        self.exact += [term] * (head.type is not COUNT)
        x, y = self._number(args[0]), self._number(args[-1])
        if op is scalars.ADD or op is scalars.SUBTRACT:
            return combined((1, x), (1 if op is scalars.ADD else -1, y))
        return product(x, y) if op is scalars.MULTIPLY else x

    def _trips(
        self, count: Polynomial, lower: Polynomial, upper: Polynomial, step: Polynomial
    ) -> Polynomial:
        """With a positive step, the least count with which the counter is not below the bound."""
        self._steps += [step] * (any(step) and step not in self._steps)
        end = combined((1, lower), (1, product(count, step)))
        last, is_forward = combined((1, end), (-1, step)), _at_most({}, step, 1)
        some = [is_forward, _at_most({}, count, 1), _at_most(upper, end), _at_most(last, upper, 1)]
        none = [is_forward, _at_most(count, {}), _at_most(upper, lower)]
        return self._defined(count, [some, none, [_at_most(step, {})]])

    def _divided(self, dividend: Term, divisor: int) -> tuple[Polynomial, Polynomial]:
        """The quotient, rounded towards zero, and the remainder."""
        whole, quotient = self._number(dividend), self._variable((dividend, divisor))
        rest = combined((1, whole), (-divisor, quotient))
        most: Polynomial = {(): divisor - 1}
        above = [_at_most({}, whole), _at_most({}, rest), _at_most(rest, most)]
        below = [_at_most(whole, {}, 1), _at_most(rest, {}), combined((1, rest), (1, most))]
        return self._defined(quotient, [above, below]), rest

    def _floored(
        self, whole: Polynomial, divisor: int, name: Term
    ) -> tuple[Polynomial, Polynomial]:
        """The quotient, rounded down, and the remainder."""
        quotient = self._variable(name)
        rest = combined((1, whole), (-divisor, quotient))
        return self._defined(quotient, [[rest, _at_most(rest, {(): divisor}, 1)]]), rest

    def _unknown(self, term: Term) -> Polynomial:
        variable = self._variable(term)
        if is_interpreted(term) or getattr(term.head, "is_unsigned", False):
            self.unread.append(term)
        if isinstance(term.head, heads.Iteration | heads.Trips | heads.Stops):
            self._counts.add(self._variables[term])
            return self._defined(variable, [[variable]])
        if isinstance(term.head, heads.Grid):
            return self._defined(variable, [[_at_most({}, variable, term.head.least)]])
        return variable

    def _variable(self, name: object) -> Polynomial:
        return {(self._variables.setdefault(name, len(self._variables)),): 1}

    def _defined(self, variable: Polynomial, cases: Cases) -> Polynomial:
        self._definitions.append(cases)
        return variable
