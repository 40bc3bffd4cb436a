"""Proves that each function of a module refines the same function of an earlier one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import closing
from types import MappingProxyType
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.findings import Trusted
from verifier.core.solver import Answer, Solver
from verifier.ir.module import Module, Op, Value
from verifier.prover import orders
from verifier.prover.coverage import TOO_MANY_WAYS, Gap, goals
from verifier.prover.erasure import assumed_by_erasure
from verifier.prover.interfaces import entry_points, paired_modules
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Proof
from verifier.prover.overflows import no_overflow
from verifier.prover.readings import Assumed, Function, Readings, Sides
from verifier.prover.same_code import SameCode, is_same_code
from verifier.prover.stopping import Sites, Stop, stop_between
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import NotModelledError
from verifier.prover.tactics.cases import by_cases
from verifier.prover.tactics.divisions import ZeroQuotients
from verifier.prover.tactics.polynomials import by_polynomials
from verifier.prover.tactics.queries import by_solver
from verifier.prover.tactics.regrouping import by_regrouping
from verifier.prover.tactics.rewriting import (
    Cancelling,
    by_approximation,
    by_emulation,
    by_folding,
    by_frames,
    by_idle_store,
    by_staying,
)
from verifier.prover.tactics.search import Search, deep_walks

_QUICK_ATTEMPTS = 6
_FUEL_FOR_DEAD_CODE = 3_000
_NO_LIKE = "no op of the before has the same effect"
_VACUOUS = {
    Answer.HOLDS: "its assumptions cannot all hold, so a proof would be vacuous",
    Answer.GAVE_UP: "the solver reached its limit before it found an input that keeps its assumes",
}


class Rules(NamedTuple):
    """What a pass is allowed to assume, and whether it is worth a long search.

    `settled_hints` are the ops of the after whose hints another rule has proved. `fixed_orders`
    are given to the reordering ops with those results, on either side.
    """

    solver: Solver
    granted: frozenset[Assumption]
    exact_offsets: bool
    thorough: bool
    settled_hints: Collection[Op] = ()
    fixed_orders: Mapping[Value, orders.Order] = MappingProxyType({})


class Attempt(NamedTuple):
    """With no `doubt`, a proof. Otherwise `function` and `stop` are where it failed.

    `modules` are the two that hold the function. `proofs` has one for each function, or just one
    for modules that are the same op by op. `trusted` says how the modules were changed beforehand.
    """

    assumptions: tuple[Assumed, ...] = ()
    doubt: str | None = None
    function: Op | None = None
    hints: tuple[dict[int, int], ...] = ()
    stop: Stop = Stop()
    modules: tuple[Module, Module] | None = None
    proofs: tuple[Proof | SameCode, ...] = ()
    trusted: tuple[Trusted, ...] = ()


class Prover:
    """Proves the rewrites of one compile, in order. If it `records`, they can be certified."""

    def __init__(self, records: bool = False) -> None:
        self._readings = Readings(records)
        self._consistent: set[tuple[Term, ...]] = {()}

    def prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        try:
            with deep_walks():
                attempt = self._prove(before, after, freedom, rules)
        except RecursionError:
            attempt = Attempt(doubt="its chains of ops are too long to follow")
        if attempt.doubt and not rules.fixed_orders and is_same_code(before, after):
            return Attempt(proofs=(SameCode(before, after),))
        return attempt

    def _prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        self._readings.move_on_to(before)
        used: set[Assumed] = set()
        pairs, proofs = [], list[Proof | SameCode]()
        try:
            for first, second in paired_modules(before, after):
                pairs += [((old, first), (new, second)) for old, new in entry_points(first, second)]
                used.update((each, "") for each in assumed_by_erasure(first, second))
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
            proofs += attempt.proofs
            used.update(attempt.assumptions)
        return Attempt(tuple(sorted(used)), proofs=tuple(proofs))

    def _prove_function(
        self, old: Function, new: Function, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        failures = []
        for sides in self._readings.of(old, new, freedom, rules.granted, rules.fixed_orders):
            attempt = self._compare(sides, old, new[1], rules)
            if not attempt.doubt:
                return attempt
            failures.append(attempt)
            if not rules.thorough and len(failures) == _QUICK_ATTEMPTS:
                break
        return failures[0]

    def _compare(self, sides: Sides, first: Function, after: Module, rules: Rules) -> Attempt:
        (old, new, assumed), (function, before) = sides, first
        if settled := rules.settled_hints:
            new = new.with_hazards(
                [x for x in new.hazards if x.risk is not Risk.HINT or x.op not in settled]
            )
        size = len(before.ops) + len(after.ops)
        fuel = 40_000 + 100 * size if rules.thorough else 30_000 + 60 * size
        # An opaque op matches only its like, so a new one is right only if it never runs.
        unlike = (op for head, op in new.unmodelled.items() if head not in old.unmodelled)
        if stranger := None if rules.thorough else next(unlike, None):
            fuel = _FUEL_FOR_DEAD_CODE
        kernel = Kernel(
            self._readings.terms, old.behaviour, new.behaviour, rules.granted, rules.exact_offsets
        )
        tactics = (
            by_staying,
            Cancelling(),
            ZeroQuotients(),
            by_frames,
            by_regrouping,
            by_approximation,
            by_emulation,
            by_polynomials,
            by_cases,
            by_folding,
            by_idle_store,
            by_solver,
        )
        theorems = []
        with closing(Search(kernel, rules.solver, old.hazards, tactics, fuel)) as search:
            if (promises := tuple(search.queries.promises)) not in self._consistent:
                if vacuous := _VACUOUS.get(search.queries.promises_contradict()):
                    return Attempt(doubt=vacuous, stop=Stop(None, function))
                self._consistent.add(promises)
            for goal in goals(search, new):
                if isinstance(goal, Gap):
                    failure = _failure(search, goal, Sites(old, before), Sites(new, after))
                    if stranger and goal.doubt == TOO_MANY_WAYS:
                        return failure._replace(doubt=_NO_LIKE, stop=Stop(stranger))
                    return failure
                theorems.append(goal)
            exact = search.solving.exact
        proof = kernel.conclude(theorems)
        if fitting := no_overflow(proof, exact, dict(assumed), function):
            with closing(Search(kernel, rules.solver, old.hazards + fitting, (), fuel)) as check:
                if vacuous := _VACUOUS.get(check.queries.promises_contradict()):
                    return Attempt(doubt=vacuous, stop=Stop(None, function))
        return Attempt((*assumed, *[(each, "") for each in proof.assumed]), proofs=(proof,))


def _failure(search: Search, gap: Gap, olds: Sites, news: Sites) -> Attempt:
    doubt = gap.doubt + (", and the solver reached its limit" if search.queries.gave_up else "")
    if gap.old and gap.new:
        stop = stop_between(search, olds, news, gap.old, gap.new)
    else:
        stop = Stop(news.nearest(gap.new) if gap.new else None)
    return Attempt((), doubt, None, tuple(search.hints), stop)


def _stop_at(op: Op | None, after: Module) -> Stop:
    return Stop(op) if op in after.ops else Stop(None, op)
