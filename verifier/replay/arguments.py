"""An input, and the arguments and memory that it stands for."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Module
from verifier.ir.types import DescriptorType, MemDescType, ShapedType, TensorType
from verifier.ops.functions import FunctionParameter
from verifier.ops.signature import TOKEN
from verifier.replay.allocations import BufferView
from verifier.replay.global_memory import ArgumentRegion, Memory, base_address
from verifier.replay.lazy import Known
from verifier.replay.number_formats import Array, from_numbers, size_of
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Descriptor, Tensor

_MOST_ELEMENTS = 2**20
_MOST_DESCRIBED = 2**27
Number = int | float
Triple = tuple[int, int, int]


class KernelInput(NamedTuple):
    """One input of a function: its arguments, what memory holds, and its place in the grid.

    numbers: for each argument, a scalar's value, or the pattern that repeats through its elements
    aliases: pointers into the buffer of another argument: its position, and an offset in bytes
    sample:  a seed that chooses the lanes to compute, where tensors are too large to compute whole
    trips:   how many a loop is meant to make. Descriptors and the budget of ops allow for them
    """

    numbers: tuple[tuple[Number, ...], ...]
    aliases: Mapping[int, tuple[int, int]]
    program_id: Triple
    num_programs: Triple
    sample: int | None = None
    trips: int = 0

    def is_ordinary(self, may_be_negative: bool) -> bool:
        """Whether no integer is huge, nor negative unless it may be."""
        least = -_MOST_ELEMENTS * may_be_negative
        patterns = [x for x in self.numbers if isinstance(x[0], int)]
        return all(min(x) >= least and max(x) <= _MOST_ELEMENTS for x in patterns)

    @property
    def grid(self) -> tuple[Triple, Triple]:
        return self.program_id, self.num_programs


def smallest_access(*modules: Module) -> int:
    """The size in bytes of the smallest thing that a pointer or a descriptor points to."""
    forms = [form for module in modules for form in module.forms]
    types = {type_.scalar for form in forms for type_ in form.operand_types + form.result_types}
    types |= {
        argument.type.scalar
        for module in modules
        for function in module.functions.values()
        for block in function.regions[0][:1]
        for argument in block.arguments
    }
    pointers = [FunctionParameter("", type_, {}) for type_ in types]
    return min((size_of(x.element) for x in pointers if x.has_buffer), default=8)


def descriptor_shape(type_: DescriptorType, trips: int) -> tuple[int, ...]:
    """The row-major tensor behind a descriptor argument: a few blocks, and part of one more."""
    most = int((_MOST_DESCRIBED / max(type_.size, 1)) ** (1 / max(len(type_.shape), 1)))
    return tuple(max(2, min(trips, most)) * size + 16 for size in type_.shape)


def prepare(
    parameters: list[FunctionParameter], given: KernelInput, unit: int, is_unbounded: bool
) -> tuple[list[Any], Memory]:
    """Fresh arguments and memory for one run. Unless `is_unbounded`, each buffer is under 2 GiB."""
    arguments: list[Any] = []
    regions = {}
    small = {
        given.aliases.get(position, (position, 0))[0]
        for position, parameter in enumerate(parameters)
        if not is_unbounded or parameter.has_small_buffer
    }
    for position, parameter in enumerate(parameters):
        if parameter.type is TOKEN:
            arguments.append(None)
            continue
        pattern = from_numbers(given.numbers[position], parameter.element)
        owner, offset = given.aliases.get(position, (position, 0))
        if parameter.has_buffer and owner == position:
            regions[position] = ArgumentRegion(
                parameter.name, parameter.element, pattern, position in small
            )
        arguments.append(_argument(parameter, pattern, base_address(owner) + offset, given.trips))
    return arguments, Memory(regions, unit)


def _argument(parameter: FunctionParameter, pattern: Array, address: int, trips: int) -> Any:
    type_, size = parameter.type, size_of(parameter.element)
    if isinstance(type_, DescriptorType):
        shape = descriptor_shape(type_, trips)
        strides = tuple(size * prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return Descriptor(address, shape, strides)
    if not isinstance(type_, ShapedType):
        return Tensor(np.int64(address) if parameter.has_buffer else pattern[0])
    if not isinstance(type_, TensorType | MemDescType) or not 0 < type_.size <= _MOST_ELEMENTS:
        raise NotModelledError(f"an argument of type {type_.erased} is not modelled")
    if parameter.has_buffer:
        return Tensor(address + size * np.arange(type_.size).reshape(type_.shape))
    contents = Tensor(np.resize(pattern, type_.shape))
    return contents if isinstance(type_, TensorType) else BufferView.holding(Known(contents))
