"""The search for an input on which the after of a rewrite does what the before cannot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

import numpy as np

from verifier.core.findings import Finding
from verifier.core.wording import counted
from verifier.ir.module import Module
from verifier.ops.functions import entry_functions
from verifier.replay.arguments import KernelInput
from verifier.replay.candidates import CandidateInputs
from verifier.replay.global_memory import OUTSIDE_ITS_BUFFER
from verifier.replay.interpreter import ILL_FORMED
from verifier.replay.report import finding_of, input_like
from verifier.replay.shrinking import shrink
from verifier.replay.steering import Steering
from verifier.replay.stops import (
    InconclusiveError,
    NotModelledError,
    StopError,
    TooLongError,
    UndefinedError,
    UnknownValueError,
)
from verifier.replay.support import unsupported
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials, Witness

MOST_INPUTS = 400
_FIRST_INPUTS = 2  # full and ragged tiles, which show nine faults in ten
_MOST_BLOCKED = 3  # inputs that an op which is not modelled may stop before any runs through
_SWEPT_WORK = 50_000_000
_DRAWN_WORK, _THOROUGH_WORK = 15_000_000, 150_000_000
_SHORT_RUN_WORK = 10_000_000


def find_witness(before: Module, after: Module, terms: ReplayTerms) -> Finding | str:
    """A refutation, or a clause that says why none was found."""
    if name := unsupported(before) or unsupported(after):
        return f"{name} is not modelled"
    reasons, work = [], _THOROUGH_WORK if terms.is_thorough else _DRAWN_WORK
    for function in _entry_points(before, after, terms.function):
        try:
            with np.errstate(all="ignore"):
                found = _search(before, after, function, terms, work)
        except NotModelledError as error:
            found = str(error)
        except ILL_FORMED:
            found = f"@{function} is ill-formed"
        if isinstance(found, Finding):
            return found
        reasons.append(found)
    return reasons[0] if reasons else "no function has a body on both sides"


def repeat_witness(
    before: Module, after: Module, terms: ReplayTerms, counterexample: Mapping[str, Any]
) -> Finding | None:
    """A refutation by the counterexample of a similar pair. Nothing is searched for or shrunk."""
    name = counterexample["function"]
    if name not in _entry_points(before, after, name) or unsupported(before) or unsupported(after):
        return None
    with suppress(StopError, *ILL_FORMED), np.errstate(all="ignore"):
        trials = Trials(before, after, name, terms)
        inputs = CandidateInputs((before, after), before.functions[name], trials.parameters, terms)
        given = input_like(counterexample, trials.parameters, inputs.usual()[0])
        if witness := _Attempts(trials).whole_or_sampled(given, 0):
            finding = finding_of(trials, witness)
            witness.release()
            return finding
    return None


def _entry_points(before: Module, after: Module, wanted: str | None) -> list[str]:
    kept = {name for name, function in after.functions.items() if function.regions[0]}
    entries = [name for name in entry_functions(before) if name in kept]
    return [wanted] if wanted in entries else entries


def _search(
    before: Module, after: Module, name: str, terms: ReplayTerms, drawn_work: int
) -> Finding | str:
    trials = Trials(before, after, name, terms)
    agreeing, blocked, failures = 0, 0, Counter[str]()
    attempts, candidates = _Attempts(trials), _candidates(before, after, trials, terms, drawn_work)
    for number, given in enumerate(islice(candidates, MOST_INPUTS)):
        try:
            witness = attempts.whole_or_sampled(given, number)
        except (UndefinedError, InconclusiveError) as error:
            failures[str(error)] += 1
            blocked += isinstance(error, UnknownValueError) and bool(trials.opaque)
            if blocked == _MOST_BLOCKED and not (agreeing or terms.is_thorough):
                break
        else:
            if witness:
                witness = shrink(trials, witness)
                finding = finding_of(trials, witness)
                witness.release()
                if not witness.input.aliases:
                    return finding
                # The overlap may only have supplied unusual numbers.
                apart = _search(before, after, name, terms._replace(may_overlap=False), drawn_work)
                return apart if isinstance(apart, Finding) else finding
            agreeing += 1
    if not (agreeing or terms.may_overflow) and set(failures) == {OUTSIDE_ITS_BUFFER}:
        # No input keeps within 2 GiB, so the usual ones are tried on buffers of any size.
        return _search(before, after, name, terms._replace(may_overflow=True, hints=()), 0)
    return _why_not(agreeing, failures, list(trials.opaque))


class _Attempts:
    """Tries inputs on whole tensors, and on samples once an input has proved too large."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._is_sampling = trials, False
        self._usual_work = 0  # of the first inputs, on both sides

    def whole_or_sampled(self, given: KernelInput, number: int) -> Witness | None:
        """An input whose loops are long by chance is dropped as soon as that shows."""
        if number <= _FIRST_INPUTS:
            self._usual_work = self._trials.work
        is_meant = number < _FIRST_INPUTS or given.trips
        most_work = None if is_meant else max(self._usual_work, _SHORT_RUN_WORK)
        if not self._is_sampling:
            try:
                return self._trials.attempt(given, most_work)
            except TooLongError as error:
                if not error.by_size:
                    raise
        # If this raises too, it was the input that was large and not the tiles.
        witness = self._trials.attempt(given._replace(sample=number), most_work)
        self._is_sampling = True
        return witness


def _candidates(
    before: Module, after: Module, trials: Trials, terms: ReplayTerms, drawn_work: int
) -> Iterator[KernelInput]:
    """The inputs to try, the likeliest to show a fault first. Each kind has its work."""
    function = before.functions[trials.name]
    inputs = CandidateInputs((before, after), function, trials.parameters, terms)
    usual = inputs.usual()
    yield from usual[:_FIRST_INPUTS]
    yield from _within(drawn_work, trials, inputs.hinted(terms.hints))
    yield from usual[_FIRST_INPUTS:]
    yield from inputs.extreme()
    yield from _within(_SWEPT_WORK, trials, inputs.swept())
    steering = Steering(before, function, trials.parameters)
    yield from _within(drawn_work, trials, _steered(inputs.drawn(), steering, trials))


def _within(work: int, trials: Trials, inputs: Iterable[KernelInput]) -> Iterator[KernelInput]:
    limit = trials.work + work
    return takewhile(lambda _: trials.work < limit, inputs)


def _steered(
    inputs: Iterable[KernelInput], steering: Steering, trials: Trials
) -> Iterator[KernelInput]:
    """Each input, and then a copy on the edge of one of the comparisons that its run made."""
    for given in inputs:
        trials.comparisons = []
        yield given
        if steered := steering.steered(given, trials.comparisons):
            yield steered


def _why_not(agreeing: int, failures: Counter[str], opaque: list[str]) -> str:
    parts = [f"{opaque[0]} is not modelled"] if opaque else []
    if agreeing:
        parts.append(f"no difference shows on {counted(agreeing, 'input')}")
    parts += [
        f"on {counted(count, 'input')}, {reason}" for reason, count in failures.most_common(1)
    ]
    return "; ".join(parts)
