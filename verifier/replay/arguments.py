"""An input, and the arguments and memory that it stands for."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from verifier.ir.module import Module, Op
from verifier.ir.types import DescriptorType, MemDescType, PointerType, ShapedType, TensorType, Type
from verifier.ops.signature import TOKEN
from verifier.replay.allocations import BufferView
from verifier.replay.formats import Array, from_numbers, size_of
from verifier.replay.lazy import Known
from verifier.replay.memory import Memory, Region, base_address
from verifier.replay.promises import check_value
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Descriptor, Tensor

_MOST_ELEMENTS = 2**20
Number = int | float
Triple = tuple[int, int, int]


class Input(NamedTuple):
    """
    numbers: for each argument, a scalar's value, or the pattern that repeats through its elements
    aliases: pointers into the buffer of another argument: its position, and an offset in bytes
    sample:  a seed that chooses the lanes to compute, where tensors are too large to compute whole
    """

    numbers: tuple[tuple[Number, ...], ...]
    aliases: Mapping[int, tuple[int, int]]
    program_id: Triple
    num_programs: Triple
    sample: int | None = None

    @property
    def grid(self) -> tuple[Triple, Triple]:
        return self.program_id, self.num_programs


class Parameter(NamedTuple):
    name: str
    type: Type
    attributes: Mapping[str, Any]

    @property
    def has_buffer(self) -> bool:
        return isinstance(self.type.scalar, PointerType | DescriptorType)

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.type, ShapedType | PointerType)

    @property
    def element(self) -> Type:
        """The type of the argument's numbers."""
        scalar = self.type.element if isinstance(self.type, ShapedType) else self.type
        return scalar.pointee if isinstance(scalar, PointerType) else scalar

    @property
    def divisor(self) -> int:
        promise = self.attributes.get("tt.divisibility")
        return promise if isinstance(promise, int) and promise > 0 else 1


def parameters_of(function: Op) -> list[Parameter]:
    arguments = function.regions[0][0].arguments
    given = [
        getattr(entry, "fields", {}) for entry in function.form.attributes.get("arg_attrs", ())
    ]
    attributes = given + [{}] * len(arguments)
    return [Parameter(x.name, x.type, its) for x, its in zip(arguments, attributes, strict=False)]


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
    pointers = [Parameter("", type_, {}) for type_ in types]
    return min((size_of(x.element) for x in pointers if x.has_buffer), default=8)


def descriptor_shape(type_: DescriptorType) -> tuple[int, ...]:
    """The row-major tensor behind a descriptor argument: a few blocks, and part of one more."""
    return tuple(2 * size + 16 for size in type_.shape)


def prepare(
    parameters: list[Parameter], given: Input, unit: int, is_unbounded: bool
) -> tuple[list[Any], Memory]:
    """Fresh arguments and memory for one run. Unless `is_unbounded`, each buffer is under 2 GiB."""
    arguments: list[Any] = []
    regions = {}
    small = {
        given.aliases.get(position, (position, 0))[0]
        for position, parameter in enumerate(parameters)
        if not is_unbounded or "tt.pointer_range" in parameter.attributes
    }
    for position, parameter in enumerate(parameters):
        if parameter.type is TOKEN:
            arguments.append(None)
            continue
        pattern = from_numbers(given.numbers[position], parameter.element)
        owner, offset = given.aliases.get(position, (position, 0))
        if parameter.has_buffer and owner == position:
            regions[position] = Region(parameter.element, pattern, position in small)
        argument = _argument(parameter, pattern, base_address(owner) + offset)
        if isinstance(argument, Tensor):
            check_value(parameter.attributes, argument.data, parameter.type.scalar)
        arguments.append(argument)
    return arguments, Memory(regions, unit)


def _argument(parameter: Parameter, pattern: Array, address: int) -> Any:
    type_, size = parameter.type, size_of(parameter.element)
    if isinstance(type_, DescriptorType):
        shape = descriptor_shape(type_)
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
