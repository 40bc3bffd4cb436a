"""Functions: their parameters and what those promise, and which functions are entry points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from verifier.ir.module import Module, Op
from verifier.ir.types import DescriptorType, PointerType, ShapedType, Type
from verifier.ops.declared_attributes import ARGUMENT_PROMISES
from verifier.ops.meanings.control_flow import Call

SIGNATURE = ("function_type", "arg_attrs", "sym_visibility", "sym_name")


class FunctionParameter(NamedTuple):
    """A parameter of a function. Its `attributes` are promises that each caller must keep."""

    name: str
    type: Type
    attributes: Mapping[str, Any]

    @property
    def has_buffer(self) -> bool:
        """Whether it points into global memory."""
        return isinstance(self.type.scalar, PointerType | DescriptorType)

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.type, ShapedType | PointerType)

    @property
    def element(self) -> Type:
        """The type of the numbers that it holds or points to."""
        scalar = self.type.element if isinstance(self.type, ShapedType) else self.type
        return scalar.pointee if isinstance(scalar, PointerType) else scalar

    @property
    def divisor(self) -> int:
        """What the value, or a pointer's address, is promised to be a multiple of."""
        promise = self.attributes.get("tt.divisibility")
        return promise if isinstance(promise, int) and promise > 0 else 1

    @property
    def has_small_buffer(self) -> bool:
        """Whether the buffer that it points to is promised to be under 2 GiB."""
        bits = self.attributes.get("tt.pointer_range")
        return isinstance(bits, int) and bits <= 32


def argument_attributes(function: Op, position: int) -> dict[str, Any]:
    """The attributes of one parameter, even of a function that is only declared."""
    entries = function.form.attributes.get("arg_attrs", ())
    return getattr(entries[position], "fields", {}) if position < len(entries) else {}


def argument_conventions(function: Op) -> frozenset[tuple[int, str, Any]]:
    """The attributes of the parameters that are not promises, each with its position."""
    return frozenset(
        (position, key, value)
        for position in range(len(function.form.attributes.get("arg_attrs", ())))
        for key, value in argument_attributes(function, position).items()
        if key not in ARGUMENT_PROMISES
    )


def parameters_of(function: Op) -> list[FunctionParameter]:
    """The parameters of a function that has a body."""
    return [
        FunctionParameter(argument.name, argument.type, argument_attributes(function, position))
        for position, argument in enumerate(function.regions[0][0].arguments)
    ]


def is_private(function: Op) -> bool:
    """Whether only its own module can call the function."""
    return function.form.attributes.get("sym_visibility") == "private"


def called_functions(module: Module) -> set[str]:
    """The names of the functions that some op of the module calls."""
    return {form.meaning.callee for form in module.forms if isinstance(form.meaning, Call)}


def entry_functions(module: Module) -> list[str]:
    """The names of the functions with a body that may get any arguments.

    A private function with callers is not among them, since a pass may rely on what those pass.
    """
    called = called_functions(module)
    return [
        name
        for name, function in module.functions.items()
        if function.regions[0] and not (is_private(function) and name in called)
    ]
