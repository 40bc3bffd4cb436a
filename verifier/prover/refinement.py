"""Proves that each function of a module refines the same function of an earlier one."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from functools import partial
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.prover import orders
from verifier.prover.accesses import Accesses
from verifier.prover.arithmetic import Arithmetic
from verifier.prover.cases import by_cases
from verifier.prover.choices import choices
from verifier.prover.coverage import uncovered
from verifier.prover.division import by_approximate_division
from verifier.prover.equality import Equality, OutOfFuelError
from verifier.prover.erasure import assumed_by_erasure
from verifier.prover.facts import NO_FACTS
from verifier.prover.interfaces import argument_attributes, entry_points
from verifier.prover.queries import Preconditions, Query
from verifier.prover.regrouping import Regrouping
from verifier.semantics.algebra import Terms
from verifier.semantics.functions import Behaviour, behaviour_of
from verifier.semantics.state import NotModelledError
from verifier.semantics.terms import Term
from verifier.solver import Solver

# The walk follows def-use chains, in Python frames alone, which take no C stack.
_DEEPEST_WALK = 1_000_000
_QUICK_ATTEMPTS = 6
_MOST_TERMS = 300_000


class Rules(NamedTuple):
    """What a pass is allowed to assume, and whether it is worth a long search."""

    solver: Solver
    may_overlap: bool
    offsets_are_exact: bool
    thorough: bool


class Attempt(NamedTuple):
    """With no `doubt`, a proof. Otherwise `function` is where it failed, if it got to one."""

    assumptions: tuple[str, ...] = ()
    doubt: str | None = None
    function: Op | None = None
    hints: tuple[dict[int, int], ...] = ()
    unmatched: tuple[Value, Value] | None = None


class Prover:
    """Keeps the terms of the latest after, which in a log is the next before."""

    def __init__(self) -> None:
        self._terms = Terms()
        self._behaviours: dict[tuple[Op, bool], tuple[Mapping[Op, Hashable], Behaviour]] = {}
        self._consistent: set[tuple[Term, ...]] = {()}

    def prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        usual_limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(usual_limit, _DEEPEST_WALK))
        try:
            return self._prove(before, after, freedom, rules)
        except RecursionError:
            return Attempt(doubt="its chains of ops are too long to follow")
        finally:
            sys.setrecursionlimit(usual_limit)

    def _prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        if len(self._terms.known) > _MOST_TERMS:
            self._terms, self._behaviours = Terms(), {}
        kept = set(before.functions.values())
        self._behaviours = {key: found for key, found in self._behaviours.items() if key[0] in kept}
        try:
            pairs = entry_points(before, after)
        except NotModelledError as reason:
            return Attempt(doubt=str(reason))
        used = assumed_by_erasure(before, after)
        for old, new in pairs:
            try:
                attempt = self._prove_function((old, before), (new, after), freedom, rules)
            except NotModelledError as reason:
                attempt = Attempt(
                    doubt=f"@{old.form.attributes['sym_name']} is not modelled: {reason}"
                )
            if attempt.doubt:
                return attempt._replace(function=new)
            used.update(attempt.assumptions)
        return Attempt(tuple(sorted(used)))

    def _prove_function(
        self, old: tuple[Op, Module], new: tuple[Op, Module], freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        real, failures = orders.real_orders(new[1]), []
        size = len(old[1].ops) + len(new[1].ops)
        for privatize in (True, False):
            second = self._behaviour(*new, real, privatize)
            for chosen in choices(freedom, old[1], new[1]):
                first = self._behaviour(*old, chosen, privatize)
                attempt = self._compare(old[0], first, second, rules, size)
                if not attempt.doubt:
                    return attempt
                failures.append(attempt)
                if not rules.thorough and len(failures) == _QUICK_ATTEMPTS:
                    return failures[0]
            # A buffer may be private on one side alone, and then the sides do not look alike.
            if not (rules.thorough and (first.has_private_buffers or second.has_private_buffers)):
                break
        return failures[0]

    def _behaviour(
        self, function: Op, module: Module, chosen: Mapping[Op, Hashable], privatize: bool
    ) -> Behaviour:
        found = self._behaviours.get((function, privatize))
        if found is None or found[0] != chosen:
            behaviour = behaviour_of(function, module, self._terms, chosen, privatize)
            found = self._behaviours[function, privatize] = chosen, behaviour
        return found[1]

    def _compare(
        self, function: Op, old: Behaviour, new: Behaviour, rules: Rules, size: int
    ) -> Attempt:
        fuel = 40_000 + 100 * size if rules.thorough else 2_000 + 10 * size
        equality = Equality(self._terms, fuel, adds_fences=new.fences > old.fences)
        arithmetic = Arithmetic(
            equality, rules.solver, _preconditions(function, old, new), rules.offsets_are_exact
        )
        equality.tactics = (
            Accesses(equality, rules.may_overlap).tactic,
            Regrouping(equality).tactic,
            partial(by_approximate_division, equality),
            arithmetic.tactic,
            partial(by_cases, equality),
        )
        try:
            doubt = self._contradiction(arithmetic) or _difference(equality, old, new)
        except OutOfFuelError:
            doubt = "the two sides differ in too many ways to search"
        equality.tactics = ()  # they refer back to it, and the cycle would wait for the collector
        if doubt is None:
            return Attempt(tuple(equality.assumptions))
        if arithmetic.gave_up:
            doubt += ", and the solver reached its limit"
        return Attempt((), doubt, None, tuple(arithmetic.hints), _unmatched(equality, old, new))

    def _contradiction(self, arithmetic: Arithmetic) -> str | None:
        promises = tuple(arithmetic.preconditions.promises)
        if promises not in self._consistent:
            query = Query(
                arithmetic.equality, arithmetic.solver, arithmetic.preconditions, NO_FACTS
            )
            if query.premises_contradict():
                return "its assumptions cannot all hold, so a proof would be vacuous"
            self._consistent.add(promises)
        return None


def _preconditions(function: Op, behaviour: Behaviour, after: Behaviour) -> Preconditions:
    arguments = {}
    for position, term in enumerate(behaviour.arguments):
        divisor = argument_attributes(function, position).get("tt.divisibility")
        if not term.bits:
            arguments[term] = position, max(divisor, 1) if isinstance(divisor, int) else 1
    may_wrap = behaviour.counters_may_wrap or after.counters_may_wrap
    return Preconditions(arguments, behaviour.promises, not may_wrap)


def _difference(equality: Equality, old: Behaviour, new: Behaviour) -> str | None:
    names = ["global memory", "shared or tensor memory", *["a returned value"] * len(old.observed)]
    for name, first, second in zip(names, old.observed, new.observed, strict=False):
        if not equality.equal(first, second):
            return f"{name} could not be shown to end up the same"
    return next((risk.value for risk in uncovered(equality, old, new)), None)


def _unmatched(equality: Equality, old: Behaviour, new: Behaviour) -> tuple[Value, Value] | None:
    """The innermost two values that would have had to be equal."""
    olds, news = ({term: v for v, term in reversed(side.values.items())} for side in (old, new))
    return next(
        ((olds[a], news[b]) for a, b in equality.mismatches if a in olds and b in news), None
    )
