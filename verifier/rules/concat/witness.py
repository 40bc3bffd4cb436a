"""Replays both sides on one input, without the solver, and looks for an output that differs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Module, Op
from verifier.ir.types import DYNAMIC, MemRefType, Shape, TensorType, Type, contents_of, shape_of
from verifier.ops.functions import parameters_of
from verifier.replay import handlers  # noqa: F401  (registers them)
from verifier.replay.allocations import Allocation, BufferView, as_lazy
from verifier.replay.boxes import StridedBox
from verifier.replay.budget import Budget
from verifier.replay.global_memory import Memory
from verifier.replay.interpreter import ILL_FORMED, ConcreteRun
from verifier.replay.lazy import Formula, LazyTensor, writes
from verifier.replay.number_formats import Array, float_format, from_bits, width_of, wrap
from verifier.replay.sampling import Sampler
from verifier.replay.steps import UndefinedStep
from verifier.replay.stops import InconclusiveError, NotModelledError, UndefinedError
from verifier.replay.tensors import Tensor, differs, has_same_bits
from verifier.rules.concat.inputs import ReplayInput

SMALL = 2**12  # a box with no more elements is compared whole
_STORES_SAMPLED = 64
_MOST_ELEMENTS, _MOST_OPS = 100_000_000, 400_000


class Filling(NamedTuple):
    """What the arguments' memory holds: `period` distinct values, `step` apart and of one `sign`.

    If `follows_model`, the elements that the solver's model names have the model's values.
    """

    period: int
    step: int
    sign: int
    follows_model: bool = False


# A maximum or a minimum hides a shifted copy, unless the values rise or fall along it.
FILLINGS = (
    *(Filling(61, 7, 1), Filling(53, 7, -1), Filling(59, 7, 1, follows_model=True)),
    *(Filling(101, step, sign) for step in (1, -1) for sign in (1, -1)),
)


class ChangedOutput(NamedTuple):
    """An element of the argument's memory, or of the result, with that `number`.

    `position` is None for a result whose shape has changed.
    """

    kind: str
    number: int
    position: int | None
    element: Type
    before: LazyTensor
    after: LazyTensor


class BufferWitness(NamedTuple):
    """Arguments on which an output differs, or on which only the after is undefined."""

    arguments: Sequence[Any]
    fault: ChangedOutput | UndefinedStep


def replay(
    before: Module, after: Module, name: str, given: ReplayInput, filling: Filling
) -> BufferWitness | None:
    """A witness, if this input is one.

    Raises `StopError` where the before is undefined, or either side cannot be run.
    """
    old, new = _new_run(before), _new_run(after)
    _finish(old, name, given, filling)
    try:
        _finish(new, name, given, filling, old.arguments)
    except UndefinedError as error:
        return BufferWitness(old.arguments, UndefinedStep(new.step, str(error)))
    try:
        output = next(_differences(before.functions[name], old, new, given.element), None)
    except RecursionError:
        raise InconclusiveError("an output depends on too long a chain of ops") from None
    except ILL_FORMED as error:
        raise NotModelledError(f"@{name} is ill-formed") from error
    if output is None and new.fault and filling == FILLINGS[-1]:  # others may show a wrong output
        return BufferWitness(old.arguments, new.fault)
    return output and BufferWitness(old.arguments, output)


def _new_run(module: Module) -> ConcreteRun:
    grid, budget = ((0, 0, 0), (1, 1, 1)), Budget(_MOST_ELEMENTS, _MOST_OPS)
    return ConcreteRun(module, Memory({}, 1), grid, budget=budget, sampler=Sampler())


def _finish(
    run: ConcreteRun, name: str, given: ReplayInput, filling: Filling, before: Sequence[Any] = ()
) -> None:
    """`before` has the arguments as the before left them. Its accesses say how far they reach."""
    function = run.module.functions[name]
    arguments = _arguments(function, given, filling)
    for parameter, now, was in zip(parameters_of(function), arguments, before, strict=False):
        if isinstance(now, BufferView) and DYNAMIC in shape_of(parameter.type):
            now.allocation.extant = was.allocation.touched
    run.start(function, arguments)
    if run.trapped:
        raise InconclusiveError("an assertion fails")


def _arguments(function: Op, given: ReplayInput, filling: Filling) -> list[Any]:
    arguments: list[Any] = []
    for position, parameter in enumerate(function.regions[0][0].arguments):
        type_, numbers, rank = (
            parameter.type,
            given.arguments[position],
            len(shape_of(parameter.type)),
        )
        fixed = given.memory.get(position, {}) if filling.follows_model else {}
        shape, element = tuple(numbers[:rank]), contents_of(type_)
        contents = Formula(shape, partial(_initial, position, element, filling, fixed))
        if isinstance(type_, MemRefType):
            box = StridedBox(numbers[rank + 1], shape, tuple(numbers[rank + 2 :]))
            arguments.append(BufferView(Allocation(contents, argument=position), box))
        elif isinstance(type_, TensorType):
            arguments.append(contents)
        else:
            arguments.append(Tensor(from_bits(np.array(numbers[0]), element)))
    return arguments


def _initial(
    argument: int, element: Type, filling: Filling, fixed: Mapping[int, int], positions: Array
) -> Tensor:
    """An argument's elements. Neighbours differ, none is a likely padding, and sums are exact."""
    turn = (positions % filling.period * filling.step + argument * 13) % filling.period
    if floats := float_format(element):
        data = floats.round(filling.sign * (2 * turn + 1) / 16)
    else:
        data = wrap(filling.sign * (turn + 20), width_of(element))
    for position, bits in fixed.items():
        data = np.where(positions == position, from_bits(np.array(bits), element), data)
    return Tensor(data)


def _differences(
    function: Op, old: ConcreteRun, new: ConcreteRun, hint: Sequence[int]
) -> Iterator[ChangedOutput]:
    signature = function.form.attributes["function_type"]
    for number, (was, now) in enumerate(zip(old.arguments, new.arguments, strict=True)):
        if isinstance(was, BufferView):
            contents = was.base.contents, now.base.contents
            boxes = [write.box for each in contents for write in _some(list(writes(each)))]
            positions = [box.outer(_sample(box.sizes, hint)) for box in boxes]
            output = ChangedOutput(
                "argument", number, None, contents_of(signature.inputs[number]), *contents
            )
            yield from _first(output, np.unique(np.concatenate(positions))) if boxes else ()
    for number, values in enumerate(zip(old.returned, new.returned, strict=True)):
        was, now = map(as_lazy, values)
        output = ChangedOutput(
            "result", number, None, contents_of(signature.results[number]), was, now
        )
        yield from _first(output, _sample(was.shape, hint)) if was.shape == now.shape else [output]


def _some(stores: list[Any]) -> list[Any]:
    return stores[:_STORES_SAMPLED] + stores[_STORES_SAMPLED:][-_STORES_SAMPLED:]


def _sample(shape: Shape, hint: Sequence[int]) -> Array:
    """Every position of a small box; of a large one, the model's and the two ends."""
    size = prod(shape)
    if size <= SMALL:
        return np.arange(size)
    if size >= 2**63:
        raise InconclusiveError("a box has too many elements")
    place = (
        min(max(at, 0), extent - 1) for at, extent in zip([*hint, *shape], shape, strict=False)
    )
    return np.array([0, sum(map(int.__mul__, place, StridedBox.whole(shape).strides)), size - 1])


def diverges(before: Tensor, after: Tensor) -> Array:
    """Where the before has a value, and the after surely has poison or other bits."""
    (_, was_poison, old_doubt), (_, _, new_doubt) = before.planes(), after.planes()
    is_exact = ~was_poison & (old_doubt + new_doubt == 0)
    return np.asarray(differs(before, after) | (is_exact & ~has_same_bits(before, after)))


def _first(output: ChangedOutput, positions: Array) -> Iterator[ChangedOutput]:
    with np.errstate(all="ignore"):
        wrong = positions[diverges(output.before.at(positions), output.after.at(positions))]
    if len(wrong):
        yield output._replace(position=int(wrong[0]))
