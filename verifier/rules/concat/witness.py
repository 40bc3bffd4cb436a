"""Replays both sides on one input, without the solver, and looks for an output that differs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Module, Op
from verifier.ir.types import MemRefType, Shape, TensorType, Type, contents_of, shape_of
from verifier.replay.formats import Array, float_format, from_bits, width_of, wrap
from verifier.replay.memrefs.lazy import (
    SMALL,
    Lazy,
    Leaf,
    Memref,
    Storage,
    Window,
    diverges,
    writes,
)
from verifier.replay.memrefs.run import BufferRun, as_lazy
from verifier.replay.stops import InconclusiveError, UndefinedError
from verifier.replay.tensors import Tensor
from verifier.rules.concat.inputs import Input

_STORES_SAMPLED = 64


class Filling(NamedTuple):
    """Memory holds `period` distinct values, `step` apart and with `sign`; or else the model's."""

    period: int
    step: int
    sign: int
    follows_model: bool = False


# A maximum or a minimum hides a shifted copy, unless the values rise or fall along it.
FILLINGS = (
    *(Filling(61, 7, 1), Filling(53, 7, -1), Filling(59, 7, 1, follows_model=True)),
    *(Filling(101, step, sign) for step in (1, -1) for sign in (1, -1)),
)


class Output(NamedTuple):
    """An element of the argument's memory, or of the result, with that `number`.

    `position` is None for a result whose shape has changed.
    """

    kind: str
    number: int
    position: int | None
    element: Type
    before: Lazy
    after: Lazy


class Undefined(NamedTuple):
    op: Op
    reason: str


class Witness(NamedTuple):
    """`fault` is an output that differs, or the op at which only the after stops."""

    arguments: Sequence[Any]
    fault: Output | Undefined


def replay(
    before: Module, after: Module, name: str, given: Input, filling: Filling
) -> Witness | None:
    """Raises `StopError` where the before is undefined, or either side cannot be run."""
    old, new = BufferRun(before), BufferRun(after)
    old.start(before.functions[name], _arguments(before.functions[name], given, filling))
    try:
        new.start(after.functions[name], _arguments(after.functions[name], given, filling))
    except UndefinedError as error:
        return Witness(old.arguments, Undefined(new.step.op, str(error)))
    try:
        output = next(_differences(before.functions[name], old, new, given.element), None)
    except RecursionError:
        raise InconclusiveError("an output depends on too long a chain of ops") from None
    return output and Witness(old.arguments, output)


def _arguments(function: Op, given: Input, filling: Filling) -> list[Any]:
    arguments: list[Any] = []
    for position, parameter in enumerate(function.regions[0][0].arguments):
        type_, numbers, rank = (
            parameter.type,
            given.arguments[position],
            len(shape_of(parameter.type)),
        )
        fixed = given.memory.get(position, {}) if filling.follows_model else {}
        shape, element = tuple(numbers[:rank]), contents_of(type_)
        contents = Leaf(None, shape, partial(_initial, position, element, filling, fixed))
        if isinstance(type_, MemRefType):
            window = Window(numbers[rank + 1], shape, numbers[rank + 2 :])
            arguments.append(Memref(Storage(contents, position=position), window))
        elif isinstance(type_, TensorType):
            arguments.append(contents)
        else:
            arguments.append(Tensor(from_bits(np.array(numbers[0]), element)))
    return arguments


def _initial(
    argument: int, element: Type, filling: Filling, fixed: Mapping[int, int], positions: Array
) -> Tensor:
    """Neighbours differ, no value is a likely padding, and sums of floats are exact."""
    turn = (positions % filling.period * filling.step + argument * 13) % filling.period
    if floats := float_format(element):
        data = floats.round(filling.sign * (2 * turn + 1) / 16)
    else:
        data = wrap(filling.sign * (turn + 20), width_of(element))
    for position, bits in fixed.items():
        data = np.where(positions == position, from_bits(np.array(bits), element), data)
    return Tensor(data)


def _differences(
    function: Op, old: BufferRun, new: BufferRun, hint: Sequence[int]
) -> Iterator[Output]:
    signature = function.form.attributes["function_type"]
    for number, (was, now) in enumerate(zip(old.arguments, new.arguments, strict=True)):
        if isinstance(was, Memref):
            contents = was.storage.contents, now.storage.contents
            windows = [write.window for each in contents for write in _some(list(writes(each)))]
            positions = [window.outer(_sample(window.sizes, hint)) for window in windows]
            output = Output(
                "argument", number, None, contents_of(signature.inputs[number]), *contents
            )
            yield from _first(output, np.unique(np.concatenate(positions))) if windows else ()
    for number, values in enumerate(zip(old.returned, new.returned, strict=True)):
        was, now = (as_lazy(function, value) for value in values)
        output = Output("result", number, None, contents_of(signature.results[number]), was, now)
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
    return np.array([0, sum(map(int.__mul__, place, Window.whole(shape).strides)), size - 1])


def _first(output: Output, positions: Array) -> Iterator[Output]:
    with np.errstate(all="ignore"):
        wrong = positions[diverges(output.before.at(positions), output.after.at(positions))]
    if len(wrong):
        yield output._replace(position=int(wrong[0]))
