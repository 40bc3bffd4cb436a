"""Shows that inequalities over the integers have no solution, by Fourier and Motzkin's elimination.

It derives only sums of inequalities with positive factors, products of two, and their roundings. A
product of variables counts as a variable of its own. So it may miss a contradiction, and never
finds a false one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import gcd
from typing import TypeAlias

from verifier.core.caches import remembered

Monomial: TypeAlias = tuple[int, ...]  # variables, in order; none for the constant
Polynomial: TypeAlias = dict[Monomial, int]
Case: TypeAlias = list[Polynomial]  # none of them is negative
Cases: TypeAlias = list[Case]  # one of them holds
_Frozen: TypeAlias = tuple[tuple[Monomial, int], ...]
_Row: TypeAlias = frozenset[tuple[Monomial, int]]

_MOST_ROWS, _MOST_ELIMINATIONS = 150, 100


class TooHardError(Exception):
    pass


def combined(*parts: tuple[int, Polynomial], plus: int = 0) -> Polynomial:
    """The sum of polynomials, each times its factor."""
    total: Polynomial = {(): plus}
    for factor, polynomial in parts:
        for monomial, multiple in polynomial.items():
            total[monomial] = total.get(monomial, 0) + factor * multiple
    return {monomial: multiple for monomial, multiple in total.items() if multiple}


def product(left: Polynomial, right: Polynomial) -> Polynomial:
    shifted = ((n, {tuple(sorted(x + y)): m for y, m in right.items()}) for x, n in left.items())
    return combined(*shifted)


def contradict(choices: Sequence[Cases], steps: Sequence[Polynomial], counts: set[int]) -> bool:
    """Whether no way to take one case from each of the `choices` has a solution.

    In a case that says that one of the `steps` is positive, it multiplies what is said of `counts`.
    """
    frozen = tuple([tuple([tuple(map(_frozen, case)) for case in cases]) for cases in choices])
    if (answer := _answer(frozen, tuple(map(_frozen, steps)), frozenset(counts))) is None:
        raise TooHardError
    return answer


def _frozen(polynomial: Polynomial) -> _Frozen:
    return tuple(polynomial.items())


@remembered(4096)
def _answer(
    choices: tuple[tuple[tuple[_Frozen, ...], ...], ...],
    steps: tuple[_Frozen, ...],
    counts: frozenset[int],
) -> bool | None:
    """Most questions recur, since variables are numbered anew for each. None if it is too hard."""
    thawed = [[list(map(dict, case)) for case in cases] for cases in choices]
    try:
        return _contradict(thawed, list(map(dict, steps)), counts)
    except TooHardError:
        return None


def _contradict(
    choices: Sequence[Cases], steps: Sequence[Polynomial], counts: frozenset[int]
) -> bool:
    left = _MOST_ELIMINATIONS

    def is_closed(known: Case, rest: list[Cases]) -> bool:
        nonlocal left
        if (left := left - 1) < 0:
            raise TooHardError
        positive = [step for step in steps if combined((1, step), plus=-1) in known]

        def scaled(case: Case) -> Case:
            of_counts = [x for x in case if positive and all(map(counts.issuperset, x))]
            return [*case, *(product(x, step) for x in of_counts for step in positive)]

        if (point := _solution(scaled(known))) is None:
            return True
        # Only a choice that the solution does not meet is worth a split. Rounding may spoil it.
        is_solved = _meets(point, known)
        for n, cases in enumerate(rest):
            if not (is_solved and any(_meets(point, scaled(case)) for case in cases)):
                return all(is_closed(known + case, rest[:n] + rest[n + 1 :]) for case in cases)
        if not is_solved:
            raise TooHardError
        return False

    certain = [each for cases in choices if len(cases) == 1 for each in cases[0]]
    return is_closed(certain, [cases for cases in choices if len(cases) != 1])


def _meets(point: Polynomial, case: Case) -> bool:
    return all(_value(each, point) >= 0 for each in case)


def _value(polynomial: Polynomial, point: Polynomial) -> int:
    return sum([multiple * point.get(monomial, 0) for monomial, multiple in polynomial.items()])


def _solution(new: Iterable[Polynomial]) -> Polynomial | None:
    """None if there is none. Otherwise a value for each monomial, which is only a good guess."""
    rows: dict[_Row, int] = {}  # each row's least constant, which says the most
    gone: list[tuple[Monomial, Case, Case]] = []
    while True:
        for polynomial in new:
            constant = polynomial.get((), 0)
            common = gcd(*[multiple for monomial, multiple in polynomial.items() if monomial])
            if common:
                row = frozenset([(x, n // common) for x, n in polynomial.items() if x])
                rows[row] = min(constant // common, rows.get(row, constant // common))
            elif constant < 0:
                return None
        if not rows:
            return _point(gone)
        gone.append(_bounds_on_one_variable(rows))
        x, lower, upper = gone[-1]
        if len(rows) + len(lower) * len(upper) > _MOST_ROWS:
            raise TooHardError
        new = [combined((-high[x], low), (low[x], high)) for low in lower for high in upper]


def _bounds_on_one_variable(rows: dict[_Row, int]) -> tuple[Monomial, Case, Case]:
    """Takes out the lower and upper bounds on the variable that has the fewest pairs of them.

    One whose multiples are all 1 on one side goes first, since that loses nothing to rounding.
    """
    rounded: set[tuple[Monomial, bool]] = set()
    uses: dict[Monomial, tuple[list[_Row], list[_Row]]] = {}
    for row in rows:
        for monomial, multiple in row:
            uses.setdefault(monomial, ([], []))[multiple < 0].append(row)
            if abs(multiple) > 1:
                rounded.add((monomial, multiple < 0))

    def cost(x: Monomial) -> tuple[bool, int, Monomial]:
        return (x, True) in rounded and (x, False) in rounded, len(uses[x][0]) * len(uses[x][1]), x

    variable = min(uses, key=cost)
    lower, upper = ([dict(row) | {(): rows.pop(row)} for row in side] for side in uses[variable])
    return variable, lower, upper


def _point(gone: Sequence[tuple[Monomial, Case, Case]]) -> Polynomial:
    point: Polynomial = {(): 1}
    for x, lower, upper in reversed(gone):
        lows = [-(_value(low, point) // low[x]) for low in lower]
        highs = [_value(high, point) // -high[x] for high in upper]
        point[x] = max([*lows, min([*highs, 0])])
    return point
