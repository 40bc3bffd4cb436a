"""Proves that each function of a module refines the same function of an earlier one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.solver import Solver
from verifier.ir.module import Module, Op
from verifier.ops.attributes import unroll_factor
from verifier.prover import orders
from verifier.prover.certificates.transcripts import Transcript
from verifier.prover.choices import choices
from verifier.prover.coverage import Gap, goals
from verifier.prover.erasure import assumed_by_erasure
from verifier.prover.interfaces import entry_points, paired_modules
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.logic import Kernel
from verifier.prover.kernel.terms import Term
from verifier.prover.kernel.theorems import Proof
from verifier.prover.same_code import SameCode, is_same_code
from verifier.prover.stopping import Sites, Stop, stop_between
from verifier.prover.symbolic.functions import Execution, Privacy, Reading, execution_of
from verifier.prover.symbolic.private_buffers import private_buffers
from verifier.prover.symbolic.state import Grouping, NotModelledError
from verifier.prover.tactics.cases import by_cases
from verifier.prover.tactics.fences import added_fences
from verifier.prover.tactics.polynomials import by_polynomials
from verifier.prover.tactics.queries import by_solver
from verifier.prover.tactics.regrouping import by_regrouping
from verifier.prover.tactics.rewriting import Cancelling, by_approximation, by_folding, by_frames
from verifier.prover.tactics.search import Search, deep_walks

_QUICK_ATTEMPTS = 6
_MOST_TERMS = 300_000

_Side = tuple[Execution, Module]


class Rules(NamedTuple):
    """What a pass is allowed to assume, and whether it is worth a long search.

    `settled_hints` are the ops of the after whose hints another rule has proved.
    """

    solver: Solver
    granted: frozenset[Assumption]
    exact_offsets: bool
    thorough: bool
    settled_hints: Collection[Op] = ()


class Attempt(NamedTuple):
    """With no `doubt`, a proof. Otherwise `function` and `stop` are where it failed.

    `modules` are the two that hold the function. `proofs` has one for each function, or just one
    for modules that are the same op by op.
    """

    assumptions: tuple[Assumption, ...] = ()
    doubt: str | None = None
    function: Op | None = None
    hints: tuple[dict[int, int], ...] = ()
    stop: Stop = Stop()
    modules: tuple[Module, Module] | None = None
    proofs: tuple[Proof | SameCode, ...] = ()


class Prover:
    """Keeps the terms of the latest after, which in a log is the next before.

    If it `records`, each side is run through a transcript, from which a proof can be certified.
    """

    def __init__(self, records: bool = False) -> None:
        self._terms, self._table_for_a_run = Terms(), Transcript if records else lambda table: table
        self._executions: dict[tuple[Op, Privacy], tuple[Reading, Execution]] = {}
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
            return Attempt(proofs=(SameCode(before, after),))
        return attempt

    def _prove(
        self, before: Module, after: Module, freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        if len(self._terms.known) > _MOST_TERMS:
            self._terms, self._executions = Terms(), {}
        kept = set(before.region_ops)
        self._executions = {key: found for key, found in self._executions.items() if key[0] in kept}
        used: set[Assumption] = set()
        pairs, proofs = [], list[Proof | SameCode]()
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
            proofs += attempt.proofs
        used.update(*[proof.assumed for proof in proofs if isinstance(proof, Proof)])
        return Attempt(tuple(sorted(used)), proofs=tuple(proofs))

    def _prove_function(
        self, old: tuple[Op, Module], new: tuple[Op, Module], freedom: orders.Freedom, rules: Rules
    ) -> Attempt:
        failures = []
        for first, second in self._readings(old, new, freedom, rules):
            attempt = self._compare(old[0], (first, old[1]), (second, new[1]), rules)
            if not attempt.doubt:
                return attempt
            failures.append(attempt)
            if not rules.thorough and len(failures) == _QUICK_ATTEMPTS:
                break
        return failures[0]

    def _readings(
        self, old: tuple[Op, Module], new: tuple[Op, Module], freedom: orders.Freedom, rules: Rules
    ) -> Iterator[tuple[Execution, Execution]]:
        """The ways to run the two sides, the likeliest to match first."""
        before, after = old[1], new[1]
        real, added = orders.real_orders(after), added_fences(before, after)
        freedom = {op: freedom[op] for op in orders.reorders(before) if op in freedom}
        may_regroup = Assumption.NO_INDEX_OVERFLOW in rules.granted
        is_unrolled = may_regroup and _loops_to_unroll(before) > _loops_to_unroll(after)
        grouping = Grouping.UNROLLED if is_unrolled else Grouping.WRITTEN
        has_private_buffers = False
        for privacy in Privacy:
            if privacy is Privacy.VIEWED and not any(map(_has_private_views, (before, after))):
                continue
            if privacy is Privacy.NONE and not has_private_buffers:
                continue
            second = self._execution(*new, Reading(real, privacy, added))
            for chosen in choices(freedom, before, after):
                first = self._execution(*old, Reading(chosen, privacy, grouping=grouping))
                if may_regroup and second.fused_loops and not first.fused_loops:
                    nested = Reading(real, privacy, added, Grouping.NESTED)
                    with suppress(NotModelledError):
                        yield first, execution_of(*new, self._table_for_a_run(self._terms), nested)
                yield first, second
            has_private_buffers = first.has_private_buffers or second.has_private_buffers

    def _execution(self, function: Op, module: Module, reading: Reading) -> Execution:
        found = self._executions.get((function, reading.privacy))
        if found is None or found[0] != reading:
            execution = execution_of(function, module, self._table_for_a_run(self._terms), reading)
            found = self._executions[function, reading.privacy] = reading, execution
        return found[1]

    def _compare(self, function: Op, first: _Side, second: _Side, rules: Rules) -> Attempt:
        (old, before), (new, after) = first, second
        new = new.without_hints(rules.settled_hints)
        size = len(before.ops) + len(after.ops)
        fuel = 40_000 + 100 * size if rules.thorough else 20_000 + 40 * size
        kernel = Kernel(
            self._terms, old.behaviour, new.behaviour, rules.granted, rules.exact_offsets
        )
        tactics = (
            Cancelling(),
            by_frames,
            by_regrouping,
            by_approximation,
            by_polynomials,
            by_cases,
            by_folding,
            by_solver,
        )
        search = Search(kernel, rules.solver, old.hazards, tactics, fuel)
        if (promises := tuple(search.queries.promises)) not in self._consistent:
            if search.queries.promises_contradict():
                vacuous = "its assumptions cannot all hold, so a proof would be vacuous"
                return Attempt(doubt=vacuous, stop=Stop(None, function))
            self._consistent.add(promises)
        theorems = []
        for goal in goals(search, new):
            if isinstance(goal, Gap):
                return _failure(search, goal, Sites(old, before), Sites(new, after))
            theorems.append(goal)
        return Attempt(proofs=(kernel.conclude(theorems),))


def _loops_to_unroll(module: Module) -> int:
    return sum(unroll_factor(op.form) > 1 for op in module.region_ops)


def _has_private_views(module: Module) -> bool:
    return any(view.wiring is not None for view in private_buffers(module, True).values())


def _failure(search: Search, gap: Gap, olds: Sites, news: Sites) -> Attempt:
    doubt = gap.doubt + (", and the solver reached its limit" if search.queries.gave_up else "")
    if gap.old and gap.new:
        stop = stop_between(search, olds, news, gap.old, gap.new)
    else:
        stop = Stop(news.nearest(gap.new) if gap.new else None)
    return Attempt((), doubt, None, tuple(search.hints), stop)


def _stop_at(op: Op | None, after: Module) -> Stop:
    return Stop(op) if op in after.ops else Stop(None, op)
