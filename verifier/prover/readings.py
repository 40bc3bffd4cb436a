"""The ways to run the two sides of a rewrite. Each is sound, and only one has to match."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from verifier.core.assumptions import LARGEST_OFFSET, NARROWEST_INDEX, Assumption
from verifier.ir.module import Module, Op, Value
from verifier.ops.attributes import unroll_factor
from verifier.ops.functions import parameters_of
from verifier.ops.meanings.control_flow import Branch, Call, For
from verifier.ops.scalars import DIVISIONS
from verifier.prover import orders
from verifier.prover.certificates.transcripts import Transcript
from verifier.prover.choices import choices
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import LESS, Terms, op_of
from verifier.prover.kernel.terms import TRUE, Term, are_constants, constant, signed_value, width_of
from verifier.prover.symbolic.functions import Execution, Privacy, Reading, execution_of
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.private_buffers import private_buffers
from verifier.prover.symbolic.stages import stages_of
from verifier.prover.symbolic.state import Grouping, NotModelledError
from verifier.prover.tactics.fences import added_fences
from verifier.prover.unset_orders import partners

Function: TypeAlias = tuple[Op, Module]
Assumed: TypeAlias = tuple[Assumption, str]  # with what it says here, or else nothing
_NO_OVERFLOW: Assumed = Assumption.NO_INDEX_OVERFLOW, ""
_MOST_TERMS = 300_000
_KEEP_THE_SIGN = ("addi", "muli", "divsi", "ceildivsi", "minsi", "maxsi", "extsi")


class Sides(NamedTuple):
    """Two executions, which stand for the two functions if all that is `assumed` holds."""

    old: Execution
    new: Execution
    assumed: tuple[Assumed, ...] = ()


class Readings:
    """Keeps the terms of the latest after, which in a log is the next before.

    If it `records`, each side is run through a transcript, from which a proof can be certified.
    """

    def __init__(self, records: bool = False) -> None:
        self.terms, self._records = Terms(), records
        self._executions: dict[tuple[Op, Privacy], tuple[Reading, Execution]] = {}

    def move_on_to(self, before: Module) -> None:
        if len(self.terms.known) > _MOST_TERMS:
            self.terms, self._executions = Terms(), {}
        kept = set(before.region_ops)
        self._executions = {key: found for key, found in self._executions.items() if key[0] in kept}

    def of(
        self,
        old: Function,
        new: Function,
        freedom: orders.Freedom,
        granted: frozenset[Assumption],
        fixed: Mapping[Value, orders.Order],
    ) -> Iterator[Sides]:
        """The likeliest to match come first. Ops whose results are `fixed` take those orders."""
        for sides in self._of(old, new, freedom, granted, fixed):
            if Assumption.HARMLESS_DIVISION in granted:
                sides = _with_early(Risk.DIVISION, Assumption.HARMLESS_DIVISION, sides)
            yield sides
            if Assumption.HARMLESS_GATHER in granted:
                early = _with_early(Risk.GATHER, Assumption.HARMLESS_GATHER, sides)
                if early is not sides:
                    yield early

    def _of(
        self,
        old: Function,
        new: Function,
        freedom: orders.Freedom,
        granted: frozenset[Assumption],
        fixed: Mapping[Value, orders.Order],
    ) -> Iterator[Sides]:
        before, after = old[1], new[1]
        real, added = _with_fixed(orders.real_orders(after), fixed), added_fences(before, after)
        freedom = {op: freedom[op] for op in orders.reorders(before) if op in freedom}
        may_regroup = Assumption.NO_INDEX_OVERFLOW in granted
        is_unrolled = may_regroup and _loops_to_unroll(before) > _loops_to_unroll(after)
        grouping = Grouping.UNROLLED if is_unrolled else Grouping.WRITTEN
        is_fused = may_regroup and _fused_loops(after) > _fused_loops(before)
        has_private_buffers, is_inlined = False, _calls(before) > _calls(after)
        # Only the after may be taken for undefined where a counter wraps: that adds a hazard.
        is_lowered = _has_branches(after) and _counted_loops(before) > _counted_loops(after)
        for privacy in Privacy:
            if privacy is Privacy.VIEWED and not any(map(_has_private_views, (before, after))):
                continue
            if privacy is Privacy.NONE and not has_private_buffers:
                continue
            plain = Reading(real, privacy, added, names_in_order=is_inlined, counts_all=is_lowered)
            for chosen in choices(freedom, before, after):
                reading = Reading(
                    _with_fixed(chosen, fixed),
                    privacy,
                    grouping=grouping,
                    names_in_order=is_inlined,
                )
                first = self._execution(old, reading)
                if is_fused:
                    with suppress(NotModelledError):
                        second = self._run(new, plain._replace(grouping=Grouping.NESTED))
                        yield (nested := Sides(first, second, (_NO_OVERFLOW,)))
                        if Assumption.NONNEGATIVE_ARGUMENTS in granted:
                            yield from self._with_nonnegative_ends(nested, old[0])
                        continue
                second = self._execution(new, plain)
                if paired := partners(first.permuted, second.permuted):
                    first = self._run(old, reading := reading._replace(partners=paired))
                # Only the before is folded: a constant may not turn back into a call.
                if Assumption.FOLDED_FUNCTIONS in granted and first.inexact - second.inexact:
                    folded = self._run(old, reading._replace(unfolded=second.inexact))
                    yield Sides(folded, second, ((Assumption.FOLDED_FUNCTIONS, ""),))
                yield Sides(first, second)
                if Assumption.HARMLESS_HINTS in granted and _hints(second) > _hints(first):
                    yield self._with_early_hints((old, reading), (new, plain))
            has_private_buffers = first.has_private_buffers or second.has_private_buffers

    def _execution(self, function: Function, reading: Reading) -> Execution:
        key = function[0], reading.privacy
        if key not in self._executions or self._executions[key][0] != reading:
            self._executions[key] = reading, self._run(function, reading)
        return self._executions[key][1]

    def _run(self, function: Function, reading: Reading) -> Execution:
        terms = Transcript(self.terms) if self._records else self.terms
        return execution_of(*function, terms, reading)

    def _with_early_hints(self, *sides: tuple[Function, Reading]) -> Sides:
        """A pipeliner copies an op with its hints into iterations that never come."""
        old, new = (self._run(side, how._replace(hints_spoil=True)) for side, how in sides)
        return Sides(old, new, ((Assumption.HARMLESS_HINTS, ""),))

    def _with_nonnegative_ends(self, sides: Sides, function: Op) -> Iterator[Sides]:
        """Up to Triton 3.8, fusion takes an inner loop for empty only if its count is exactly 0."""
        names, promises = [x.name for x in parameters_of(function)], []
        assumed: dict[str, None] = {}
        for count in sides.old.behaviour.counts:
            upper = count.args[1] if count.args else count
            if not are_constants(upper) and (positions := _sizes_in(upper)):
                is_negative = self.terms.scalar(LESS, upper, constant(0, upper.head.type))
                promise = self.terms.negation(is_negative)
                promises.append(Hazard(Risk.PROMISE, promise, TRUE, promise, function))
                assumed |= {f"{names[n]} is not negative": None for n in sorted(positions)}
        if promises:
            used = [(Assumption.NONNEGATIVE_ARGUMENTS, detail) for detail in assumed]
            old = sides.old.with_hazards([*sides.old.hazards, *promises])
            yield Sides(old, sides.new, (*used, _NO_OVERFLOW))


def _with_fixed(
    chosen: dict[Op, orders.Order], fixed: Mapping[Value, orders.Order]
) -> dict[Op, orders.Order]:
    return {op: fixed.get(op.results[0], order) for op, order in chosen.items()}


def _sizes_in(term: Term) -> set[int] | None:
    """The arguments of a term that is not negative if none of them is, and nothing overflows."""
    if isinstance(term.head, heads.Argument):
        return {term.head.position}
    if are_constants(term):
        return set() if 0 <= signed_value(term) <= LARGEST_OFFSET else None
    op, is_narrow = op_of(term), width_of(term.head.type) < NARROWEST_INDEX
    if not op or op.name not in _KEEP_THE_SIGN or is_narrow:
        return None
    # Under a guard a divisor may be zero, and the quotient is then any number.
    if op in DIVISIONS and not (are_constants(term.args[1]) and signed_value(term.args[1])):
        return None
    parts = [_sizes_in(arg) for arg in term.args]
    return None if None in parts else set().union(*filter(None, parts))


def _with_early(risk: Risk, assumption: Assumption, sides: Sides) -> Sides:
    """The sides without the after's new hazards of one kind.

    A pipeliner masks its loads, and computes their addresses for iterations that never come.
    Triton takes a gather for pure, so any pass may move one out of its guard.
    """
    known = set(sides.old.behaviour.conditions)
    kept = [x for x in sides.new.hazards if x.risk is not risk or x.term in known]
    if len(kept) == len(sides.new.hazards):
        return sides
    assumed = (*sides.assumed, (assumption, ""))
    return Sides(sides.old, sides.new.with_hazards(kept), assumed)


def _hints(execution: Execution) -> int:
    return sum(hazard.risk is Risk.HINT for hazard in execution.hazards)


def _calls(module: Module) -> int:
    """How many different calls the module has."""
    return sum(isinstance(form.meaning, Call) for form in module.forms)


def _has_branches(module: Module) -> bool:
    return any(isinstance(form.meaning, Branch) for form in module.forms)


def _counted_loops(module: Module) -> int:
    return sum(isinstance(op.form.meaning, For) for op in module.region_ops)


def _loops_to_unroll(module: Module) -> int:
    return sum(unroll_factor(op.form) > 1 for op in module.region_ops)


def _fused_loops(module: Module) -> int:
    return sum(stages_of(op) is not None for op in module.region_ops)


def _has_private_views(module: Module) -> bool:
    return any(view.wiring is not None for view in private_buffers(module, True).values())
