"""Turns Z3's model of a failed query into inputs for the replay, with small sizes and loops."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import z3

from verifier.core.solver import Answer, Formula, Narrowing, Outcome
from verifier.ir.types import I1, shape_of
from verifier.ops.functions import parameters_of
from verifier.prover.kernel import floats, heads
from verifier.prover.kernel.bitvectors import Translator
from verifier.prover.kernel.solving import Theory
from verifier.prover.kernel.terms import Term, constant, is_integer, width_of
from verifier.prover.memref_refinement import MemrefAttempt
from verifier.prover.symbolic.tiles import Memref, Tile, known, unpacked
from verifier.prover.tactics.memref_elements import Doubt

# Ever narrower ranges for an integer argument. A zero may hide a difference, as a factor does.
_SMALLEST = ((0, 2**14), (0, 16), (0, 1), (0, 0))
_NOT_ZERO = ((1, 2**14), (1, 16), (2, 4))
_GUESSES, _LIKELY = 12, (0, 0, 1, 2, 3, 5, 9, 17, 33)


class ReplayInput(NamedTuple):
    """What a replay is run on.

    arguments: for a scalar its bits; for a memref its sizes, identity, offset and strides
    memory:    by argument and offset, the bits of the elements that the model speaks of
    element:   the index at which the model sees the difference
    """

    arguments: Sequence[Sequence[int]]
    memory: Mapping[int, Mapping[int, int]]
    element: Sequence[int]


def inputs_for(attempt: MemrefAttempt, doubt: Doubt) -> Iterator[ReplayInput]:
    if doubt.outcome.answer is not Answer.FAILS:
        return
    compute, holds = attempt.space.compute, _bits(attempt).holds
    firsts, loops = list(map(holds, attempt.in_first_iterations())), attempt.before.loops
    lasts = [holds(compute("ule", compute("subi", x.upper, x.counter), x.step)) for x in loops]
    copy_something = [_bits(attempt)(size).value != 0 for size in attempt.before.copied_sizes]
    # A later iteration may overwrite the difference, and an earlier one may be needed to cause it.
    plans = [([*firsts, *lasts], _SMALLEST), ([*lasts, *firsts], _NOT_ZERO)]
    if firsts:
        seconds = [holds(compute("eq", x.counter, compute("addi", x.lower, x.step))) for x in loops]
        seconds += [holds(compute("slt", x.counter, x.upper)) for x in loops]
        plans.append(([*map(z3.Not, firsts), *seconds, *lasts], _SMALLEST))
        plans.append(([], _SMALLEST))  # another loop may have to be skipped
    # A loop that only the after has should be short too.
    if trips := [compute("subi", x.upper, x.lower) for x in attempt.after.loops if x not in loops]:
        plans.append(
            ([holds(compute("ule", n, constant(16, n.head.type))) for n in trips], _SMALLEST)
        )
    for on_loops, ranges in plans:
        wishes = [*_apartness(attempt), *on_loops]
        for position, (low, high) in enumerate(ranges):
            wishes += _on_arguments(attempt, low, high)
            wishes += copy_something if position == 1 else ()
        models = Narrowing(attempt.solver, doubt.formulas, doubt.outcome)
        _grant(models, wishes)
        yield _input(attempt, doubt, models.best)
    # A model of one iteration need not say how to get there.
    if firsts and doubt is attempt.failures[0].doubt:
        yield from _guesses(attempt, _input(attempt, doubt, doubt.outcome))


def _guesses(attempt: MemrefAttempt, base: ReplayInput) -> Iterator[ReplayInput]:
    generator = random.Random(0)
    parameters = parameters_of(attempt.before.function)
    for _ in range(_GUESSES):
        numbers = list(base.arguments)
        for position, each in enumerate(_arguments(attempt)):
            if isinstance(each, Tile) and not each.shape and is_integer(each.element.head.type):
                numbers[position] = [generator.choice(_LIKELY) * parameters[position].divisor]
        yield base._replace(arguments=numbers)


def _grant(models: Narrowing, wishes: list[Formula]) -> None:
    """Meet each wish in turn, if the earlier ones allow it."""
    if not models.grants(wishes) and len(wishes) > 1:
        _grant(models, wishes[: len(wishes) // 2])
        _grant(models, wishes[len(wishes) // 2 :])


def _apartness(attempt: MemrefAttempt) -> Iterator[Formula]:
    """The arguments are distinct, and no store writes one address twice."""
    bits, arguments = _bits(attempt), _arguments(attempt)
    buffers = [view.identity for view in arguments if isinstance(view, Memref)]
    yield z3.And([bits(buffer).value == number for number, buffer in enumerate(buffers)])
    for view in attempt.before.stores:
        if any(known(axis.stride) is None for axis in view.axes):
            strides = [bits(axis.stride).value for axis in view.axes]
            sizes = [bits(size).value for size in view.shape]
            nested = zip(pairwise(strides), sizes[1:], strict=True)
            are_small = [z3.And(stride >= 1, stride <= 2**26) for stride in strides]
            yield z3.And(*are_small, *(outer >= inner * size for (outer, inner), size in nested))


def _on_arguments(attempt: MemrefAttempt, low: int, high: int) -> Iterator[Formula]:
    used = {value for op in attempt.before.function.walk() for value in op.operands}
    parameters = attempt.before.function.regions[0][0].arguments
    for position, (parameter, argument) in enumerate(
        zip(parameters, _arguments(attempt), strict=True)
    ):
        if parameter not in used or argument.shape or not isinstance(argument, Tile):
            continue
        type_, value = argument.element.head.type, _bits(attempt)(argument.element).value
        if floats.is_understood(type_):
            yield value == floats.to_bits(2.5 + position, type_)
        elif is_integer(type_) and type_ is not I1:
            most = 2 ** (width_of(type_) - 1) - 1
            yield z3.And(value >= low, value <= min(high, most))


def _input(attempt: MemrefAttempt, doubt: Doubt, outcome: Outcome) -> ReplayInput:
    def number(term: Term) -> int:
        bits = known(term)
        bits = outcome.value(_bits(attempt)(term).value) if bits is None else bits
        return bits - (bits >> 63 << 64)

    arguments = _arguments(attempt)
    owners = {view.identity: n for n, view in enumerate(arguments) if isinstance(view, Memref)}
    memory: dict[int, dict[int, int]] = {}
    for term in doubt.terms:
        is_load = isinstance(term.head, heads.Stored) and isinstance(term.args[0].head, heads.Input)
        if is_load and term.args[1] in owners:
            memory.setdefault(owners[term.args[1]], {})[number(term.args[2])] = number(term)
    numbers = [list(map(number, _parts(argument))) for argument in arguments]
    types = [value.type for op in attempt.before.function.walk() for value in op.results]
    axes = attempt.space.axes(max((len(shape_of(type_)) for type_ in types), default=0))
    return ReplayInput(numbers, memory, [*map(number, axes)])


def _bits(attempt: MemrefAttempt) -> Translator:
    return attempt.search.solving.translator(Theory.ELEMENTS)


def _arguments(attempt: MemrefAttempt) -> list[Tile | Memref]:
    return [unpacked(attempt.space, argument) for argument in attempt.old.arguments]


def _parts(value: Tile | Memref) -> list[Term]:
    if isinstance(value, Tile):
        return [*value.shape, value.element]
    return [*value.shape, value.identity, *value.origin, *(axis.stride for axis in value.axes)]
