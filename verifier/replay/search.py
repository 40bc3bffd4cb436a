"""The search for an input on which the after of a rewrite does what the before cannot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from verifier.core.findings import Finding
from verifier.ir.module import Module
from verifier.ops.functions import entry_functions
from verifier.replay.arguments import KernelInput
from verifier.replay.candidates import CandidateInputs
from verifier.replay.global_memory import OUTSIDE_ITS_BUFFER
from verifier.replay.interpreter import ILL_FORMED
from verifier.replay.report import finding_of
from verifier.replay.shrinking import shrink
from verifier.replay.steering import Steering
from verifier.replay.stops import InconclusiveError, NotModelledError, TooLongError, UndefinedError
from verifier.replay.support import unsupported
from verifier.replay.terms import ReplayTerms
from verifier.replay.trial import Trials, Witness

MOST_INPUTS = 400
PLANNED_WORK = 150_000_000
DRAWN_WORK = 20_000_000
_LEAST_INPUTS = 4  # the fourth input has uniform data, which is cheap at any size


def find_witness(before: Module, after: Module, terms: ReplayTerms) -> Finding | str:
    """A refutation, or a clause that says why none was found."""
    if name := unsupported(before) or unsupported(after):
        return f"{name} is not modelled"
    reasons = []
    for function in _entry_points(before, after, terms.function):
        try:
            with np.errstate(all="ignore"):
                found = _search(before, after, function, terms)
        except NotModelledError as error:
            found = str(error)
        except ILL_FORMED:
            found = f"@{function} is ill-formed"
        if isinstance(found, Finding):
            return found
        reasons.append(found)
    return reasons[0] if reasons else "no function has a body on both sides"


def _entry_points(before: Module, after: Module, wanted: str | None) -> list[str]:
    kept = {name for name, function in after.functions.items() if function.regions[0]}
    entries = [name for name in entry_functions(before) if name in kept]
    return [wanted] if wanted in entries else entries


def _search(before: Module, after: Module, name: str, terms: ReplayTerms) -> Finding | str:
    trials = Trials(before, after, name, terms)
    agreeing, failures = 0, Counter[str]()
    attempts = _Attempts(trials)
    for number, given in enumerate(islice(_candidates(before, after, trials, terms), MOST_INPUTS)):
        try:
            witness = attempts.whole_or_sampled(given, number)
        except (UndefinedError, InconclusiveError) as error:
            failures[str(error)] += 1
        else:
            if witness:
                witness = shrink(trials, witness)
                finding = finding_of(trials, witness)
                witness.release()
                return finding
            agreeing += 1
    if not (agreeing or terms.may_overflow) and set(failures) == {OUTSIDE_ITS_BUFFER}:
        # No input meets the assumption that offsets are modest, so it excuses nothing.
        return _search(before, after, name, terms._replace(may_overflow=True))
    return _why_not(agreeing, failures, list(trials.opaque))


class _Attempts:
    """Tries inputs on whole tensors, and on samples once an input has proved too large."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._is_sampling = trials, False

    def whole_or_sampled(self, given: KernelInput, seed: int) -> Witness | None:
        if not self._is_sampling:
            try:
                return self._trials.attempt(given)
            except TooLongError as error:
                if not error.by_size:
                    raise
        # If this raises too, it was the input that was large and not the tiles.
        witness = self._trials.attempt(given._replace(sample=seed))
        self._is_sampling = True
        return witness


def _candidates(
    before: Module, after: Module, trials: Trials, terms: ReplayTerms
) -> Iterator[KernelInput]:
    """The inputs to try, while the work lasts. A copy that `Steering` moved follows each drawn."""
    function = before.functions[trials.name]
    inputs = CandidateInputs((before, after), function, trials.parameters, terms)
    for number, given in enumerate(inputs.planned(terms.hints)):
        if trials.work > PLANNED_WORK and number >= _LEAST_INPUTS:
            break
        yield given
    steering = Steering(before, function, trials.parameters)
    trials.limit = trials.work + DRAWN_WORK
    for given in inputs.drawn():
        trials.comparisons = []
        yield given
        if trials.work < trials.limit and (steered := steering.steered(given, trials.comparisons)):
            yield steered
        if trials.work >= trials.limit:
            return


def _why_not(agreeing: int, failures: Counter[str], opaque: list[str]) -> str:
    parts = [f"{opaque[0]} is not modelled"] if opaque else []
    if agreeing:
        parts.append(f"no difference shows on {_inputs(agreeing)}")
    parts += [f"on {_inputs(count)}, {reason}" for reason, count in failures.most_common(1)]
    return "; ".join(parts)


def _inputs(count: int) -> str:
    return f"{count} input{'s' * (count != 1)}"
