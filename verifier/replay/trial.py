"""Runs the before and the after on one input, and compares their outputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from verifier.ir.module import Module
from verifier.ops.functions import parameters_of
from verifier.replay import handlers  # noqa: F401
from verifier.replay.any_order import AnyOrderRun
from verifier.replay.arguments import KernelInput, prepare, smallest_access
from verifier.replay.budget import OP_WORK, Budget
from verifier.replay.candidates import changed_integers
from verifier.replay.decisions import Decisions
from verifier.replay.differences import Observer, OutputDifference
from verifier.replay.global_memory import Memory
from verifier.replay.interpreter import ConcreteRun, Strictness
from verifier.replay.promises import BROKEN_PROMISE, keeps_promises
from verifier.replay.reorderings import orders_like
from verifier.replay.sampling import Sampler
from verifier.replay.steps import ConcreteStep, UndefinedStep
from verifier.replay.stops import InconclusiveError, NotModelledError, StopError, UndefinedError
from verifier.replay.terms import ReplayTerms
from verifier.replay.trip_counts import loop_arguments

AnyRun = TypeVar("AnyRun", bound=ConcreteRun)


class Witness(NamedTuple):
    """An input on which the sides differ, with the output that shows it and both runs."""

    input: KernelInput
    difference: OutputDifference
    before: AnyOrderRun
    after: AnyOrderRun

    def release(self) -> None:
        """Free the runs' arrays. Only `input` and the texts of `difference` remain usable."""
        _release((self.before, self.after))


class Trials:
    """Runs one function of both modules. `work` is all that its runs have cost so far."""

    def __init__(self, before: Module, after: Module, name: str, terms: ReplayTerms) -> None:
        self.name = name
        self.parameters = parameters_of(before.functions[name])
        self.work = 0
        self.opaque: dict[str, None] = {}
        self.comparisons: list[ConcreteStep] = []  # of the before, on the latest input
        self._modules = before, after
        self._terms = terms
        self._unit = smallest_access(before, after)
        self._landmarks = changed_integers(before, after)
        self._orders = orders_like(after, terms.free_orders)
        is_assumed = not (terms.may_overflow or terms.may_be_negative)
        self._counts = loop_arguments(before, before.functions[name]).ends if is_assumed else {}
        signatures = [
            [parameter.type.erased for parameter in parameters_of(module.functions[name])]
            for module in self._modules
        ]
        if signatures[0] != signatures[1]:
            raise NotModelledError(f"the arguments of @{name} change")

    def attempt(self, given: KernelInput, most_work: int | None = None) -> Witness | None:
        """A witness, or None if the sides agree. Raises `StopError` if the input cannot tell.

        Plain runs settle most inputs. Only if they differ do both sides run again, now counting
        rounding errors and leaving free orders open. A plain run gives up on a loop that would take
        it past `most_work`.
        """
        if any(given.numbers[position][0] < 0 for position in self._counts):
            raise UndefinedError("an argument that ends a loop is negative")
        runs: list[ConcreteRun] = []
        try:
            with np.errstate(all="ignore"):
                rivals = self._plainly(given, most_work)
                return self._with_doubts(given, *rivals, runs) if rivals else None
        except StopError:
            _release(runs)
            raise

    def memory_after(self, given: KernelInput) -> Memory:
        """What a plain run of the before leaves. Raises `StopError` if it has no defined end."""
        with np.errstate(all="ignore"):
            return self._run(ConcreteRun, 0, given, []).memory

    def watch(self, given: KernelInput, kind: type[ConcreteRun], **options: Any) -> None:
        """Run the before in a kind of run that takes its own notes. Raises `StopError`."""
        runs: list[ConcreteRun] = []
        try:
            self._run(kind, 0, given, runs, **options)
        finally:
            _release(runs)

    def _plainly(
        self, given: KernelInput, most_work: int | None
    ) -> tuple[Decisions, Decisions] | None:
        """The decisions of the two sides, or None if their outputs agree."""
        runs: list[ConcreteRun] = []
        try:
            before, after = (
                self._run(ConcreteRun, side, given, runs, most_work) for side in (0, 1)
            )
            self.comparisons = before.comparisons
            if self._observer(before, after).first_difference() is None:
                return None
            are_whole = given.sample is None
            old, new = (Decisions(x.decisions, are_whole, x.converts_floats) for x in runs)
            return old, new
        finally:
            _release(runs)

    def _with_doubts(
        self, given: KernelInput, old: Decisions, new: Decisions, runs: list[ConcreteRun]
    ) -> Witness:
        before = self._run(AnyOrderRun, 0, given, runs, rival=new, free=self._terms.free_orders)
        after = self._run(AnyOrderRun, 1, given, runs, rival=old, free={})
        observer = self._observer(before, after)
        difference = observer.first_difference() or _in_any_order(before, after, observer)
        if difference is None:
            raise InconclusiveError("they differ, but rounding or a free order may explain that")
        return Witness(given, difference, before, after)

    def _observer(self, before: ConcreteRun, after: ConcreteRun) -> Observer:
        self.work += 8 * sum(len(write.addresses) for write in before.memory.writes)
        return Observer(before, after, [parameter.name for parameter in self.parameters])

    def _run(
        self,
        kind: type[AnyRun],
        side: int,
        given: KernelInput,
        runs: list[ConcreteRun],
        most_work: int | None = None,
        **options: Any,
    ) -> AnyRun:
        """A finished run of one side. The after has twice the budget, since passes clone ops."""
        module, is_before, terms = self._modules[side], side == 0, self._terms
        self.work += 10 * OP_WORK * len(self.parameters)
        arguments, memory = prepare(self.parameters, given, self._unit, terms.may_overflow)
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            if not keeps_promises(parameter.attributes, argument, parameter.type.scalar):
                raise UndefinedError(BROKEN_PROMISE)
        memory.is_bounded = is_before
        budget = Budget.of(module, given.sample is not None, times=1 if is_before else 2)
        budget.grant(given.trips * len(module.ops))
        budget.most_work = most_work and most_work * (1 if is_before else 2)
        before = None if is_before else runs[-1]
        # A before that stopped at an assertion says little of how large its buffers are.
        has_ends = before and not (before.trapped and terms.may_speculate)
        may_speculate = terms.may_speculate and not (before and before.trapped)
        run = kind(
            module,
            memory,
            given.grid,
            strictness=Strictness(
                stops=is_before,
                may_speculate=may_speculate or bool(before and before.may_divide_by_zero),
                is_ordinary=given.is_ordinary(terms.may_be_negative),
                is_modest=not terms.may_overflow,
                may_be_all_nan=terms.may_be_all_nan,
            ),
            buffer_ends=dict(before.memory.ends) if before and has_ends else None,
            orders=self._orders,
            budget=budget,
            sampler=None if given.sample is None else Sampler(given.sample, self._landmarks),
            **options,
        )
        runs.append(run)
        try:
            run.start(module.functions[self.name], arguments)
            if run.sampler:
                run.sampler.sample_returned(run)
        except UndefinedError as error:
            if is_before:
                raise
            run.fault = run.fault or UndefinedStep(run.step, str(error))
        except InconclusiveError:
            if not run.fault:
                raise
        finally:
            self.work += run.budget.work * (3 if options else 1)
            self.opaque |= dict.fromkeys(run.opaque)
            run.values.clear()
            memory.is_bounded = False
        return run


def _release(runs: Iterable[ConcreteRun]) -> None:
    for run in runs:
        run.release()


def _in_any_order(
    before: AnyOrderRun, after: AnyOrderRun, observer: Observer
) -> OutputDifference | None:
    """Stored elements of the after that no order of the before's free ops gives together."""
    elements = None if before.trapped or after.trapped else before.unmatched(after.memory)
    if elements is None:
        return None
    found = [observer.at(*element) for element in elements]
    together = " together with ".join(f"{x.place} = {x.after.text}" for x in found[:4])
    note = f"the before may put its elements in any order, but none of them gives {together}"
    return found[0]._replace(note=note)
