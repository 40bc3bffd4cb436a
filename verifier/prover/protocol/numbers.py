"""The integers of a control skeleton: known numbers, sums of unknowns, and bounds on those sums."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from math import gcd, inf
from typing import NamedTuple, TypeAlias

from verifier.core.caches import remembered


@dataclass(eq=False, slots=True)
class Unknown:
    """An integer that is not known. `loops` has a bit for each loop whose trip it belongs to.

    `parts` are the unknowns that it is computed from, or None if it cannot be computed again.
    """

    number: int
    loops: int
    parts: tuple[Unknown, ...] | None


Terms: TypeAlias = tuple[tuple[Unknown, int], ...]


class Sum(NamedTuple):
    """Multiples of unknowns, in the order of their numbers, plus a constant."""

    terms: Terms
    constant: int


Number: TypeAlias = int | Sum


class Bounds(NamedTuple):
    """What is known of the range of a sum."""

    low: float = -inf
    high: float = inf
    holes: frozenset[int] = frozenset()


class OpenQuestionError(Exception):
    """The facts allow both `number >= 0` and its opposite, or `number == 0` if `is_equality`."""

    def __init__(self, number: Sum, is_equality: bool) -> None:
        self.number, self.is_equality = number, is_equality


class Unknowns:
    """Makes one unknown for each name."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Sum] = {}

    def named(self, name: Hashable, loops: int = 0, of: tuple[Number, ...] | None = None) -> Sum:
        """`of` are the operands, if it is the result of the pure op `name`."""
        key = name, loops, of
        if key not in self._made:
            parts = None if of is None else tuple(u for number in of for u, _ in terms_of(number))
            for part in parts or ():
                loops |= part.loops
            self._made[key] = Sum(((Unknown(len(self._made), loops, parts), 1),), 0)
        return self._made[key]


def terms_of(number: Number) -> Terms:
    return () if isinstance(number, int) else number.terms


def constant_of(number: Number) -> int:
    return number if isinstance(number, int) else number.constant


def plus(left: Number, right: Number, factor: int = 1) -> Number:
    """`left + factor * right`, without overflow."""
    terms, constant = ((), left) if isinstance(left, int) else left
    if isinstance(right, int):
        constant += factor * right
    else:
        terms, constant = _added(terms, right.terms, factor), constant + factor * right.constant
    return Sum(terms, constant) if terms else constant


@remembered(5000)
def _added(left: Terms, right: Terms, factor: int) -> Terms:
    merged = dict(left)
    for unknown, multiple in right:
        merged[unknown] = merged.get(unknown, 0) + factor * multiple
    return _ordered(merged)


def _ordered(multiples: Mapping[Unknown, int]) -> Terms:
    return tuple(sorted([term for term in multiples.items() if term[1]], key=lambda t: t[0].number))


@remembered(5000)
def _primitive(terms: Terms) -> tuple[Terms, int]:
    """The terms without their common factor and with a positive first multiple, and that factor."""
    factor = gcd(*[multiple for _, multiple in terms]) * (1 if terms[0][1] > 0 else -1)
    return terms if factor == 1 else tuple([(u, m // factor) for u, m in terms]), factor


def _scaled(bounds: Bounds, factor: int, constant: int) -> tuple[float, float]:
    low, high = bounds.low * factor + constant, bounds.high * factor + constant
    return (low, high) if factor > 0 else (high, low)


@remembered(5000)
def _beside(terms: Terms, known: Terms) -> tuple[int, Terms, int] | None:
    """`terms` as a sign times `known`, plus one unknown times a multiple."""
    for sign in (1, -1):
        if len(rest := terms_of(plus(Sum(terms, 0), Sum(known, 0), -sign))) == 1:
            return sign, ((rest[0][0], 1),), rest[0][1]
    return None


_FREE = Bounds()


class Facts(dict[Terms, Bounds]):
    """What one path has learnt of the unknowns. To drop a fact is always sound."""

    def range_of(self, number: Number) -> tuple[float, float]:
        if isinstance(number, int):
            return number, number
        terms, factor = _primitive(number.terms)
        low, high = _scaled(self.get(terms, _FREE), factor, number.constant)
        # One more unknown beside a known sum: `n - 2 * step > 0` gives `n - step > 0`.
        for known, bounds in self.items() if len(terms) > 1 else ():
            if (split := _beside(number.terms, known)) and (single := self.get(split[1])):
                first = _scaled(bounds, split[0], number.constant)
                second = _scaled(single, split[2], 0)
                low, high = max(low, first[0] + second[0]), min(high, first[1] + second[1])
        return low, high

    def is_nonnegative(self, number: Number) -> bool:
        low, high = self.range_of(number)
        if low < 0 <= high:
            assert isinstance(number, Sum)
            raise OpenQuestionError(number, is_equality=False)
        return low >= 0

    def is_zero(self, number: Number) -> bool:
        low, high = self.range_of(number)
        if isinstance(number, int) or not low <= 0 <= high or low == high:
            return low == high == 0
        terms, factor = _primitive(number.terms)
        root, remainder = divmod(-number.constant, factor)
        if remainder or root in self.get(terms, _FREE).holes:
            return False
        raise OpenQuestionError(number, is_equality=True)

    def assume(self, number: Number, low: float, high: float) -> bool:
        """Adds `low <= number <= high`, and says whether that can hold."""
        if isinstance(number, int):
            return low <= number <= high
        terms, factor = _primitive(number.terms)
        low, high = low - number.constant, high - number.constant
        if factor < 0:
            low, high, factor = -high, -low, -factor
        low, high = (
            low if low == -inf else -(-low // factor),
            high if high == inf else high // factor,
        )
        old = self.get(terms, _FREE)
        return self._put(terms, max(low, old.low), min(high, old.high), old.holes)

    def answer(self, question: OpenQuestionError, is_true: bool) -> bool:
        """Adds an answer to the question, and says whether that can hold."""
        number = question.number
        if not question.is_equality:
            return self.assume(number, *((0, inf) if is_true else (-inf, -1)))
        if is_true:
            return self.assume(number, 0, 0)
        terms, factor = _primitive(number.terms)
        low, high, holes = self.get(terms, _FREE)
        return self._put(terms, low, high, holes | {-number.constant // factor})

    def _put(self, terms: Terms, low: float, high: float, holes: frozenset[int]) -> bool:
        while low in holes:
            low += 1
        while high in holes:
            high -= 1
        holes = frozenset(hole for hole in holes if low < hole < high) if holes else holes
        if (bounds := Bounds(low, high, holes)) != _FREE:
            self[terms] = bounds
        return low <= high

    def remainder(self, number: Number, divisor: int) -> int | None:
        """`number` modulo a positive divisor, if that is known."""
        known: list[Number] = [
            Sum(terms, -int(b.low)) for terms, b in self.items() if b.low == b.high
        ]
        for zero in [0, *known]:
            for sign in (1, -1):
                equal = plus(number, zero, sign)
                if not any(multiple % divisor for _, multiple in terms_of(equal)):
                    return constant_of(equal) % divisor
        return None

    def renamed(self, rename: Callable[[Unknown], Unknown | None]) -> Facts:
        """The facts on the unknowns that `rename` keeps, under their new names."""
        kept = Facts()
        for terms, bounds in self.items():
            named = {new: multiple for old, multiple in terms if (new := rename(old))}
            if len(named) == len(terms):
                if tuple(named.items()) == terms:
                    kept[terms] = bounds
                    continue
                ordered, sign = _primitive(_ordered(named))
                holes = frozenset(sign * hole for hole in bounds.holes)
                kept[ordered] = Bounds(*_scaled(bounds, sign, 0), holes)
        return kept
