"""Elements and indices as a report prints them."""

from __future__ import annotations

import numpy as np

from verifier.ir.types import PointerType, Type
from verifier.replay.global_memory import base_address, region_of
from verifier.replay.number_formats import Array, float_format, size_of
from verifier.replay.tensors import Tensor


def spell_element(tensor: Tensor, index: int, element: Type | None = None) -> str:
    """The element at a flat index, or "poison"."""
    if tensor.poison is not None and tensor.poison.flat[index]:
        return "poison"
    return spell_number(np.asarray(tensor.data.flat[index]), element)


def spell_number(number: Array, element: Type | None) -> str:
    """A number or a pointer. A float gets the fewest digits that read back as the same."""
    value = number.item()
    if isinstance(element, PointerType) and region_of(number) >= 0:
        argument = int(region_of(number))
        offset = (value - base_address(argument)) // size_of(element.pointee)
        return f"element {offset} of argument {argument}"
    if element and (floats := float_format(element)):
        shorter = (float(f"{value:.{digits}g}") for digits in range(4, 18))
        value = next((short for short in shorter if floats.round(np.array(short)) == value), value)
    return str(value).lower()


def spell_index(index: int, shape: tuple[int, ...]) -> str:
    return str([int(coordinate) for coordinate in np.unravel_index(index, shape)])
