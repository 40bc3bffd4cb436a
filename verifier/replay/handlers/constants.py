"""Ops without operands."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from verifier.ir.attributes import Named, Real
from verifier.ir.module import Form
from verifier.ir.types import I64, PointerType, ScalarType, Type, shape_of
from verifier.ops.meanings import Meaning
from verifier.replay.formats import Array, float_format, from_bits, from_numbers, size_of
from verifier.replay.interpreter import Step, runs
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor


@runs(Meaning.CONSTANT)
def _constant(step: Step) -> list[Tensor]:
    return [Tensor(_constant_data(step.op.form))]


@lru_cache(maxsize=1024)
def _constant_data(form: Form) -> Array:
    value, type_ = form.attributes["value"], form.result_types[0]
    shape, element = shape_of(type_), type_.scalar
    if isinstance(value, Named) and value.name == "dense":
        value = value.params[0]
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


@runs(Meaning.POISON)
def _poison(step: Step) -> list[Tensor | None]:
    type_ = step.result_type
    is_numeric = isinstance(type_.scalar, ScalarType | PointerType)
    return [step.run.poison(shape_of(type_), type_.scalar) if is_numeric else None]


@runs(Meaning.RANGE)
def _range(step: Step) -> list[Tensor]:
    return [Tensor(np.arange(step.result_type.size) + step.attributes["start"])]


@runs(Meaning.GRID)
def _grid(step: Step) -> list[Tensor]:
    return [Tensor(np.int64(step.run.grid[step.op.name, step.attributes["axis"]]))]
