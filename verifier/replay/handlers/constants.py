"""The primitives that take no operand."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.attributes import Real
from verifier.ir.types import I64, PointerType, ScalarType, Type, shape_of
from verifier.ops.meanings.on_tensors import Constant, Grid, Poison, Range, ThreadId
from verifier.replay.interpreter import runs
from verifier.replay.number_formats import Array, float_format, from_bits, from_numbers, size_of
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor


@runs(Constant)
def _constant(step: ConcreteStep, constant: Constant) -> list[Tensor]:
    return [Tensor(_constant_data(constant, step.result_type))]


@remembered(1024)
def _constant_data(constant: Constant, type_: Type) -> Array:
    value, shape, element = constant.value, shape_of(type_), type_.scalar
    if value is None:
        raise ValueError("the constant has no value")
    if isinstance(value, str):
        if element is ScalarType("i1"):
            raise NotModelledError("a constant of packed bits is not modelled")
        raw = np.frombuffer(bytes.fromhex(value.removeprefix("0x")), f"<i{size_of(element)}")
        data = from_bits(raw.astype(np.int64), element)
    else:
        data = np.array(_literals(value, element))
    return data.reshape(shape) if data.size == prod(shape) else np.broadcast_to(data, shape)


def _literals(value: Any, element: Type) -> Any:
    if isinstance(value, tuple):
        return [_literals(item, element) for item in value]
    if isinstance(value, Real):
        return from_numbers(float(value.text), element)
    is_bits = float_format(element) is not None
    return from_bits(from_numbers(value, I64), element) if is_bits else from_numbers(value, element)


@runs(Poison)
def _poison(step: ConcreteStep, _: Poison) -> list[Tensor | None]:
    type_ = step.result_type
    is_numeric = isinstance(type_.scalar, ScalarType | PointerType)
    return [step.run.poison(shape_of(type_), type_.scalar) if is_numeric else None]


@runs(Range)
def _range(step: ConcreteStep, range_: Range) -> list[Tensor]:
    if range_.start is None:
        raise ValueError("the bounds do not fit the result")
    return [Tensor(np.arange(step.result_type.size) + range_.start)]


@runs(ThreadId)
def _thread(step: ConcreteStep, _: ThreadId) -> list[Tensor]:
    return [Tensor(np.int64(0), doubt=np.inf)]


@runs(Grid)
def _grid(step: ConcreteStep, grid: Grid) -> list[Tensor]:
    return [Tensor(np.int64(step.run.grid[grid.is_size][grid.axis]))]
