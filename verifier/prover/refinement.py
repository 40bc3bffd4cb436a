"""Proves that each function of a module refines the same function of an earlier one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver
from verifier.ir.module import Module, Op
from verifier.prover import orders
from verifier.prover.choices import choices
from verifier.prover.congruence import Congruence
from verifier.prover.coverage import Gap, gaps
from verifier.prover.equality import Equality, OutOfFuelError, deep_walks
from verifier.prover.erasure import assumed_by_erasure
from verifier.prover.facts import NO_FACTS
from verifier.prover.interfaces import argument_attributes, entry_points, paired_modules
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.terms import Term
from verifier.prover.same_code import is_same_code
from verifier.prover.stopping import Sites, Stop, stop_between
from verifier.prover.symbolic.buffers import viewed_buffers
from verifier.prover.symbolic.functions import Behaviour, Privacy, behaviour_of
from verifier.prover.symbolic.state import NotModelledError
from verifier.prover.tactics.accesses import Accesses
from verifier.prover.tactics.arithmetic import Arithmetic
from verifier.prover.tactics.cases import by_cases
from verifier.prover.tactics.division import by_approximate_division
from verifier.prover.tactics.poison import by_cancelling_poison
from verifier.prover.tactics.products import by_accumulation, by_sum_of_products
from verifier.prover.tactics.queries import Preconditions, Query
from verifier.prover.tactics.regrouping import Regrouping

_QUICK_ATTEMPTS = 6
_MOST_TERMS = 300_000

_Side = tuple[Behaviour, Module]


class Rules(NamedTuple):
    """What a pass is allowed to assume, and whether it is worth a long search."""

    solver: Solver
    may_overlap: bool
    offsets_are_exact: bool
    thorough: bool


class Attempt(NamedTuple):
    """With no `doubt`, a proof. Otherwise `function` and `stop` are where it failed.

    `modules` are the two that hold the function.
    """

    assumptions: tuple[Assumption, ...] = ()
    doubt: str | None = None
    function: Op | None = None
    hints: tuple[dict[int, int], ...] = ()
    stop: Stop = Stop()
    modules: tuple[Module, Module] | None = None


class Prover:
    """Keeps the terms of the latest after, which in a log is the next before."""

    def __init__(self) -> None:
        self._terms = Terms()
        self._behaviours: dict[tuple[Op, Privacy], tuple[Mapping[Op, Hashable], Behaviour]] = {}
        self._consistent: set[tuple[Term, ...]] = {()}

    def prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        try:
            with deep_walks():
                attempt = self._prove(before, after, freedom, rules)
        except RecursionError:
            attempt = Attempt(doubt="its chains of ops are too long to follow")
        if attempt.doubt and is_same_code(before, after):
            return Attempt()
        return attempt

    def _prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        if len(self._terms.known) > _MOST_TERMS:
            self._terms, self._behaviours = Terms(), {}
        kept = set(before.region_ops)
        self._behaviours = {key: found for key, found in self._behaviours.items() if key[0] in kept}
        used: set[Assumption] = set()
        pairs = []
        try:
            for first, second in paired_modules(before, after):
                pairs += [((old, first), (new, second)) for old, new in entry_points(first, second)]
                used |= assumed_by_erasure(first, second)
        except NotModelledError as reason:
            return Attempt(doubt=str(reason), stop=_stop_at(reason.op, after))
        for old, new in pairs:
            try:
                attempt = self._prove_function(old, new, freedom, rules)
            except NotModelledError as reason:
                doubt = f"@{old[0].form.attributes['sym_name']} is not modelled: {reason}"
                attempt = Attempt(doubt=doubt, stop=_stop_at(reason.op, after))
            if attempt.doubt:
                return attempt._replace(function=new[0], modules=(old[1], new[1]))
            used.update(attempt.assumptions)
        return Attempt(tuple(sorted(used)))

    def _prove_function(
        self, old: tuple[Op, Module], new: tuple[Op, Module], freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        real, failures = orders.real_orders(new[1]), []
        freedom = {op: freedom[op] for op in orders.reorders(old[1]) if op in freedom}
        has_private_buffers = False
        for privacy in Privacy:
            if privacy is Privacy.VIEWED and not (viewed_buffers(old[1]) or viewed_buffers(new[1])):
                continue
            if privacy is Privacy.NONE and not has_private_buffers:
                continue
            second = self._behaviour(*new, real, privacy)
            for chosen in choices(freedom, old[1], new[1]):
                first = self._behaviour(*old, chosen, privacy)
                attempt = self._compare(old[0], (first, old[1]), (second, new[1]), rules)
                if not attempt.doubt:
                    return attempt
                failures.append(attempt)
                if not rules.thorough and len(failures) == _QUICK_ATTEMPTS:
                    return failures[0]
            has_private_buffers = first.has_private_buffers or second.has_private_buffers
        return failures[0]

    def _behaviour(
        self, function: Op, module: Module, chosen: Mapping[Op, Hashable], privacy: Privacy
    ) -> Behaviour:
        found = self._behaviours.get((function, privacy))
        if found is None or found[0] != chosen:
            behaviour = behaviour_of(function, module, self._terms, chosen, privacy)
            found = self._behaviours[function, privacy] = chosen, behaviour
        return found[1]

    def _compare(self, function: Op, first: _Side, second: _Side, rules: Rules) -> Attempt:
        (old, before), (new, after) = first, second
        size = len(before.ops) + len(after.ops)
        fuel = 40_000 + 100 * size if rules.thorough else 10_000 + 20 * size
        code = Congruence(old, new, in_order=True)
        is_congruent = code.proves_all()
        if code.has_buffers and not is_congruent:
            code = Congruence(old, new, in_order=False)
        equality = Equality(self._terms, fuel, new.fences > old.fences, code)
        arithmetic = Arithmetic(
            equality, rules.solver, _preconditions(function, old, new), rules.offsets_are_exact
        )
        equality.tactics = (
            partial(by_cancelling_poison, equality),
            Accesses(equality, rules.may_overlap).tactic,
            Regrouping(equality).tactic,
            partial(by_accumulation, equality),
            partial(by_sum_of_products, equality),
            partial(by_approximate_division, equality),
            arithmetic.tactic,
            partial(by_cases, equality),
        )
        gap = None
        try:
            if contradiction := self._contradiction(arithmetic):
                return Attempt(doubt=contradiction, stop=Stop(None, function))
            gap = None if is_congruent else next(gaps(equality, old, new), None)
        except OutOfFuelError:
            gap = Gap()
        finally:
            equality.tactics = ()  # they refer back to it: the cycle would wait for the collector
        if gap is None:
            return Attempt(tuple(equality.assumptions))
        doubt = gap.doubt + (", and the solver reached its limit" if arithmetic.gave_up else "")
        olds, news = Sites(old, before), Sites(new, after)
        if gap.old and gap.new:
            stop = stop_between(equality, olds, news, gap.old, gap.new)
        else:
            stop = Stop(news.nearest(gap.new) if gap.new else None)
        return Attempt((), doubt, None, tuple(arithmetic.hints), stop)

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


def _stop_at(op: Op | None, after: Module) -> Stop:
    return Stop(op) if op in after.ops else Stop(None, op)
