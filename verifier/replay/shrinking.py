"""A simpler input that still shows a difference."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from verifier.replay.arguments import Input, Number, Parameter
from verifier.replay.stops import StopError
from verifier.replay.trial import Trials, Witness

SHRINKING_WORK = 100_000_000
_SIMPLE_PATTERNS = ((0,), (1,), (1, 2, 3))
Simplifier = Callable[[Input], Iterator[Input]]


def shrink(trials: Trials, witness: Witness) -> Witness:
    """Scalars come first: fewer trips and smaller tiles make all later attempts cheaper."""
    limit = trials.work + SHRINKING_WORK
    scalars = [entry for entry in enumerate(trials.parameters) if entry[1].is_scalar]
    others = [entry for entry in enumerate(trials.parameters) if entry not in scalars]
    simplifiers: list[Simplifier] = [_without_aliases, _first_program]
    simplifiers += [partial(_simpler_argument, *entry) for entry in scalars]
    simplifiers.append(partial(_simpler_patterns, trials.parameters))
    simplifiers += [partial(_simpler_argument, *entry) for entry in others]
    for simplifier in simplifiers:
        for candidate in simplifier(witness.input):
            if candidate == witness.input:
                break
            if trials.work > limit:
                return witness
            with suppress(StopError):
                found = trials.attempt(candidate)
                if found and found.difference.kind in (witness.difference.kind, "memory"):
                    witness = found
                    break
    return witness


def _without_aliases(given: Input) -> Iterator[Input]:
    yield given._replace(aliases={})
    for position, (owner, _) in given.aliases.items():
        yield given._replace(aliases={position: (owner, 0)})


def _first_program(given: Input) -> Iterator[Input]:
    yield given._replace(program_id=(0, 0, 0), num_programs=(1, 1, 1))


def _simpler_patterns(parameters: list[Parameter], given: Input) -> Iterator[Input]:
    """All at once, which saves a kernel with many buffers many attempts."""
    for simple in _SIMPLE_PATTERNS:
        pairs = zip(parameters, given.numbers, strict=True)
        yield given._replace(numbers=tuple(old if x.is_scalar else simple for x, old in pairs))


def _simpler_argument(position: int, parameter: Parameter, given: Input) -> Iterator[Input]:
    numbers = given.numbers[position]
    simpler = _smaller(numbers[0], parameter.divisor) if parameter.is_scalar else _shorter(numbers)
    for new in simpler if position not in given.aliases else ():
        yield given._replace(
            numbers=(*given.numbers[:position], new, *given.numbers[position + 1 :])
        )


def _smaller(value: Number, divisor: int) -> Iterator[tuple[Number, ...]]:
    if isinstance(value, float):
        yield (1.0,)
        return
    for factor in (1, 0, 2, 3, 4, -1, 8, 16):
        if abs(factor * divisor) <= abs(value):
            yield (factor * divisor,)


def _shorter(pattern: tuple[Number, ...]) -> Iterator[tuple[Number, ...]]:
    for simple in (*_SIMPLE_PATTERNS, pattern[:1], pattern[:3], pattern[:7], pattern[:31]):
        if len(simple) <= len(pattern):
            yield simple
