"""Shows that inequalities over the integers have no solution, by Fourier and Motzkin's elimination.

It derives only sums of inequalities with positive factors, products of two, and their roundings. A
product of variables counts as a variable of its own. So it may miss a contradiction, and never
finds a false one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import gcd
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # variables, in order; none for the constant
Polynomial: TypeAlias = dict[Monomial, int]
Case: TypeAlias = list[Polynomial]  # none of them is negative
Cases: TypeAlias = list[Case]  # one of them holds
_Row: TypeAlias = frozenset[tuple[Monomial, int]]

_MOST_ROWS, _MOST_ELIMINATIONS = 200, 300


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
    left = _MOST_ELIMINATIONS

    def is_closed(known: Case, rest: Sequence[Cases]) -> bool:
        nonlocal left
        if (left := left - 1) < 0:
            raise TooHardError
        positive = [step for step in steps if combined((1, step), plus=-1) in known]
        of_counts = [x for x in known if positive and all(map(counts.issuperset, x))]
        if _is_infeasible([*known, *(product(x, step) for x in of_counts for step in positive)]):
            return True
        return bool(rest) and all(is_closed(known + case, rest[1:]) for case in rest[0])

    certain = [each for cases in choices if len(cases) == 1 for each in cases[0]]
    return is_closed(certain, [cases for cases in choices if len(cases) != 1])


def _is_infeasible(new: Iterable[Polynomial]) -> bool:
    rows: dict[_Row, int] = {}  # each row's least constant, which says the most
    while True:
        for polynomial in new:
            constant = polynomial.get((), 0)
            common = gcd(*[multiple for monomial, multiple in polynomial.items() if monomial])
            if common:
                row = frozenset([(x, n // common) for x, n in polynomial.items() if x])
                rows[row] = min(constant // common, rows.get(row, constant // common))
            elif constant < 0:
                return True
        if not rows:
            return False
        if len(rows) > _MOST_ROWS:
            raise TooHardError
        lower, upper = _bounds_on_one_variable(rows)
        new = [combined((m, low), (n, high)) for n, low in lower for m, high in upper]


def _bounds_on_one_variable(rows: dict[_Row, int]) -> list[list[tuple[int, Polynomial]]]:
    """Takes out the lower and the upper bounds on the variable that has the fewest pairs of them."""
    uses: dict[Monomial, tuple[list[_Row], list[_Row]]] = {}
    for row in rows:
        for monomial, multiple in row:
            uses.setdefault(monomial, ([], []))[multiple < 0].append(row)
    variable = min(uses, key=lambda x: (len(uses[x][0]) * len(uses[x][1]), x))
    sides = [[dict(row) | {(): rows.pop(row)} for row in side] for side in uses[variable]]
    return [[(abs(bound[variable]), bound) for bound in side] for side in sides]
