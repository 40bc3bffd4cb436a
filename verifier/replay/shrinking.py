"""A simpler input that still shows a difference."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import cast

from verifier.ops.functions import FunctionParameter
from verifier.replay.arguments import KernelInput, Number
from verifier.replay.differences import OutputDifference
from verifier.replay.stops import StopError
from verifier.replay.trial import Trials, Witness

SHRINKING_WORK = 100_000_000
# Zeros make most values alike, and would hide where the sides part.
_SIMPLE_PATTERNS = ((1,), (1, 2, 3))
Numbers = tuple[Number, ...]


def shrink(trials: Trials, witness: Witness) -> Witness:
    """The witness on a simpler input. Scalars go first, as small ones make later runs cheap."""
    limit = trials.work + SHRINKING_WORK
    witness.release()  # there is room for one witness's runs at a time

    def take_first(
        candidates: Iterable[KernelInput],
        accepts: Callable[[OutputDifference, OutputDifference], bool] = _as_plain,
    ) -> None:
        nonlocal witness
        for candidate in candidates:
            if candidate == witness.input or trials.work >= limit:
                return
            with suppress(StopError):
                found = trials.attempt(candidate)
                if found:
                    found.release()
                if found and accepts(witness.difference, found.difference):
                    witness = found
                    return

    scalars = {at: x for at, x in enumerate(trials.parameters) if x.is_scalar}
    buffers = [at for at in range(len(trials.parameters)) if at not in scalars]
    take_first(_fewer_aliases(witness.input))
    take_first([witness.input._replace(program_id=(0, 0, 0), num_programs=(1, 1, 1))])
    for at, parameter in scalars.items():
        take_first(_with(witness.input, [at], _smaller(witness.input.numbers[at][0], parameter)))
    take_first(_with(witness.input, buffers, _SIMPLE_PATTERNS))
    for at in buffers:
        take_first(_with(witness.input, [at], [(0,)]), _same_values)
        take_first(_with(witness.input, [at], _shorter(witness.input.numbers[at])))
    return cast(Witness, trials.attempt(witness.input))


def _as_plain(old: OutputDifference, new: OutputDifference) -> bool:
    return new.kind in (old.kind, "memory")


def _same_values(old: OutputDifference, new: OutputDifference) -> bool:
    return (old.place, old.before.text, old.after.text) == (
        new.place,
        new.before.text,
        new.after.text,
    )


def _with(
    given: KernelInput, positions: list[int], choices: Iterable[Numbers]
) -> Iterator[KernelInput]:
    for new in choices:
        numbers = (new if at in positions else old for at, old in enumerate(given.numbers))
        yield given._replace(numbers=tuple(numbers))


def _fewer_aliases(given: KernelInput) -> Iterator[KernelInput]:
    yield given._replace(aliases={})
    # The witness may only need the pointers to see equal data.
    owners = (given.aliases.get(at, (at, 0))[0] for at in range(len(given.numbers)))
    shared = tuple(
        theirs if type(theirs[0]) is type(own[0]) else own
        for own, theirs in zip(given.numbers, map(given.numbers.__getitem__, owners), strict=True)
    )
    yield given._replace(numbers=shared, aliases={})
    for position, (owner, _) in given.aliases.items():
        yield given._replace(aliases={position: (owner, 0)})


def _smaller(value: Number, parameter: FunctionParameter) -> list[Numbers]:
    if isinstance(value, float):
        return [(1.0,)]
    multiples = [factor * parameter.divisor for factor in (1, 0, 2, 3, 4, -1, 8, 16)]
    return [(multiple,) for multiple in multiples if abs(multiple) <= abs(value)]


def _shorter(pattern: Numbers) -> list[Numbers]:
    choices = [*_SIMPLE_PATTERNS, *(pattern[:length] for length in (1, 3, 7, 31))]
    return [choice for choice in choices if len(choice) < len(pattern)]
