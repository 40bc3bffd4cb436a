"""Looks for an input on which a module meets an assumption about its data or its addresses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from verifier.core.assumptions import Assumption
from verifier.core.integers import signed_limits
from verifier.encodings import NoLayoutError, gf2, layout_of
from verifier.ir.module import Module, Op
from verifier.ops.functions import entry_functions
from verifier.ops.meanings.asynchronous import Await, Issue, Queue, pointers_of
from verifier.ops.meanings.control_flow import Assume
from verifier.ops.meanings.on_memory import Update
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.prover.protocol.machine import Token
from verifier.replay.arguments import KernelInput
from verifier.replay.candidates import CandidateInputs
from verifier.replay.handlers.collectives import SKIP_NANS
from verifier.replay.interpreter import ILL_FORMED, ConcreteRun
from verifier.replay.number_formats import Array, float_format, width_of
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import StopError, TooLongError, UndefinedError
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials

_DRAWN_INPUTS = 12
_TERMS = ReplayTerms(may_overlap=False)


def is_met(assumption: Assumption, module: Module) -> bool:
    """Whether each entry function has an input that it runs through without breaking it.

    An input on which the assumption says nothing, as with no trips, outweighs none that breaks it.
    """
    try:
        with np.errstate(all="ignore"):
            return all(_is_met_in(module, name, assumption) for name in entry_functions(module))
    except (StopError, NoLayoutError, *ILL_FORMED):
        return False


def _is_met_in(module: Module, name: str, assumption: Assumption) -> bool:
    trials, has_ended, is_broken = Trials(module, module, name, _TERMS), False, False
    for given in _inputs(module, module.functions[name], trials):
        seen: list[bool] = []
        try:
            trials.watch(given, _WatchedRun, check=_CHECKS[assumption], seen=seen)
            if seen:
                return True
            has_ended = True
        except _OnlyZerosError:
            return True
        except TooLongError:
            # The first trips of a long loop stand for the rest, unless a sum grows with them.
            if seen and assumption is not Assumption.NO_DOT_OVERFLOW:
                return True
        except StopError:
            is_broken |= not all(seen)
    return has_ended and not is_broken


def _inputs(module: Module, function: Op, trials: Trials) -> Iterator[KernelInput]:
    candidates = CandidateInputs((module,), function, trials.parameters, _TERMS)
    usual = candidates.usual()
    pairs = zip(trials.parameters, usual[0].numbers, strict=True)
    zeros = [numbers if each.is_scalar else (type(numbers[0])(0),) for each, numbers in pairs]
    yield usual[0]._replace(numbers=tuple(zeros))
    yield from usual
    yield from islice(candidates.drawn(), _DRAWN_INPUTS)


class _OnlyZerosError(StopError):
    """Each saturating dot has given zeros alone. Later trips would take long to show the same."""


class _WatchedRun(ConcreteRun):
    """`check` says whether a step met the assumption, or None if that says nothing of the step."""

    def __init__(self, *arguments: Any, check: _Check, seen: list[bool], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._check, self._seen = check, seen
        self.stores: list[tuple[Token, Array]] = []  # those in flight, with their addresses
        self.earlier_writes = 0
        self.dots_to_come = {op for op in self.module.ops if _saturates(op)}

    def execute(self, step: ConcreteStep) -> Sequence[Any]:
        self.earlier_writes = len(self.memory.writes)
        # A false assume would end the run before it is seen.
        is_assume = isinstance(step.op.form.meaning, Assume)
        step.results = () if is_assume else super().execute(step)
        if (holds := self._check(self, step)) is not None:
            self._seen.append(holds)
            if not holds:
                raise UndefinedError("the input breaks an assumption")
        return super().execute(step) if is_assume else step.results


def _keeps_assume(run: _WatchedRun, step: ConcreteStep) -> bool | None:
    """Each pointer argument of the run has a buffer of its own."""
    return bool(step.operands[0].data.all()) if isinstance(step.op.form.meaning, Assume) else None


def _saturates(op: Op) -> bool:
    is_saturating = getattr(op.form.meaning, "overflow", None) == "saturates"
    return is_saturating and not float_format(op.form.result_types[0].scalar)


def _stays_in_range(run: _WatchedRun, step: ConcreteStep) -> bool | None:
    if not _saturates(step.op):
        return None
    element, total = step.result_type.scalar, step.results[0]
    if not total.data.any():
        run.dots_to_come.discard(step.op)
        if not run.dots_to_come:
            raise _OnlyZerosError
    # The replay gives a limit for a sum that saturates, and doubts one whose parts may.
    is_open = total.doubt is not None and all(each.doubt is None for each in step.operands)
    return not (is_open or np.isin(total.data, signed_limits(width_of(element))).any())


def _gives_a_number(run: _WatchedRun, step: ConcreteStep) -> bool | None:
    is_extreme = scalar_of(step.op.form) in SKIP_NANS
    return not np.isnan(step.results[0].data).any() if is_extreme else None


def _stores_apart(run: _WatchedRun, step: ConcreteStep) -> bool | None:
    meaning, pending = step.op.form.meaning, run.pending
    if isinstance(meaning, Await) and not meaning.only_reads and pending:
        run.stores = [each for each in run.stores if pending.machine.age(each[0]) is not None]
    writes, others = run.memory.writes[run.earlier_writes :], run.stores
    if not (isinstance(meaning, Issue) and writes and pending and pending.issued):
        return None
    if isinstance(meaning.work, Update):  # atomic updates may overlap
        return None
    addresses = np.concatenate([write.addresses for write in writes])
    run.stores = [*others, (pending.issued, addresses)]
    return not any(np.isin(addresses, each).any() for _, each in others) if others else None


def _has_a_lane_on(run: _WatchedRun, step: ConcreteStep) -> bool | None:
    meaning, place = step.op.form.meaning, pointers_of(step.op.form)
    if not (isinstance(meaning, Issue) and meaning.queue is Queue.COPIES and place):
        return None
    if place.mask is None or place.offsets is not None:
        return None
    bases = dict(layout_of(step.type_of(place.base)).bases)
    lanes = _spanned(bases.pop("lane", ()))
    instructions = _spanned([basis for each in bases.values() for basis in each])
    return bool(step[place.mask].data.ravel()[instructions[:, None] ^ lanes].any(axis=1).all())


def _spanned(bases: Sequence[int]) -> Array:
    return np.atleast_1d(gf2.apply_wordwise(bases, np.arange(1 << len(bases))))


_Check = Callable[[_WatchedRun, ConcreteStep], bool | None]
_CHECKS: dict[Assumption, _Check] = {
    Assumption.DISTINCT_POINTERS: _keeps_assume,
    Assumption.DISJOINT_STORES: _stores_apart,
    Assumption.NO_SKIPPED_COPIES: _has_a_lane_on,
    Assumption.NO_DOT_OVERFLOW: _stays_in_range,
    Assumption.SOME_NUMBER: _gives_a_number,
}
