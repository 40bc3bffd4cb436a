"""Logic on values that are either plain or Z3 terms, for rules that serve commands and proofs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

Number: TypeAlias = Any
Truth: TypeAlias = Any


def choose(condition: Truth, then: Number, otherwise: Number) -> Number:
    if isinstance(condition, bool):
        return then if condition else otherwise
    import z3

    return z3.If(condition, then, otherwise)


def all_of(conditions: Iterable[Truth]) -> Truth:
    undecided = [condition for condition in conditions if condition is not True]
    if not undecided or any(condition is False for condition in undecided):
        return not undecided
    import z3

    return z3.And(undecided)


def negation(condition: Truth) -> Truth:
    return not condition if isinstance(condition, bool) else ~condition


def any_of(conditions: Iterable[Truth]) -> Truth:
    return negation(all_of(map(negation, conditions)))


def implies(premise: Truth, conclusion: Truth) -> Truth:
    return any_of([negation(premise), conclusion])


def least(a: Number, b: Number) -> Number:
    return choose(a < b, a, b)
