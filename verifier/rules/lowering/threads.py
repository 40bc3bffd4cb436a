"""The threads that run a function, and the elements that their registers must hold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verifier.core.caches import remembered
from verifier.encodings import LinearLayout, NoLayoutError, encoding_of, gf2, layout_of
from verifier.encodings.distributed import Blocked
from verifier.encodings.layout import unflatten
from verifier.encodings.lookup import layout_in_37
from verifier.ir.types import PointerType, ScalarType, TensorType, Type
from verifier.rules.lowering.values import Array, UncheckedError


@dataclass(frozen=True)
class Threads:
    """The threads of one function or partition.

    `warps` warps of `warp_size` lanes from `first_warp` on, in the first of `ctas` CTAs, on
    the `target` that the module names.

    The function may use `shared_size` bytes of shared memory from the address `shared_base` on.
    With `as_in_37`, encodings mean what they did up to Triton 3.7.
    """

    warps: int
    warp_size: int
    first_warp: int = 0
    shared_base: int = 0
    shared_size: int = 0
    as_in_37: bool = False
    ctas: int = 1
    target: str = ""

    @cached_property
    def count(self) -> int:
        return self.warps * self.warp_size

    @cached_property
    def ids(self) -> Array:
        return np.arange(self.count)

    @cached_property
    def lanes(self) -> Array:
        return self.ids % self.warp_size

    @cached_property
    def warp_starts(self) -> Array:
        return self.ids - self.lanes

    @cached_property
    def all(self) -> Array:
        return np.ones(self.count, bool)

    def holding(self, type_: Type, registers: int) -> Holdings:
        """Raises `UncheckedError` unless a value of this type can have so many registers."""
        found = _holdings(type_, registers, self.warps, self.warp_size, self.as_in_37)
        if isinstance(found, str):
            raise UncheckedError(found)
        return found

    def can_hold(self, type_: Type, registers: int) -> bool:
        found = _holdings(type_, registers, self.warps, self.warp_size, self.as_in_37)
        return not isinstance(found, str)


@dataclass(eq=False)
class Holdings:
    """A layout with the registers that a value's struct has. A scalar has one, in every thread."""

    layout: LinearLayout

    @cached_property
    def own(self) -> list[int]:
        """The row-major index of the element in each register of thread 0."""
        return [int(index) for index in table_of(self.layout.bases["register"])]

    @cached_property
    def elements(self) -> Array:
        """The row-major index of the element in each register (a row) of each thread."""
        threads = table_of(self.layout.bases["lane"] + self.layout.bases["warp"])
        return np.asarray(np.array(self.own)[:, None] ^ threads)

    def coordinates(self, index: int) -> list[int]:
        return list(unflatten(int(index), self.layout.shape))


def table_of(matrix: gf2.Matrix) -> Array:
    """The image of each vector under a linear map."""
    table = np.zeros(1, np.int64)
    for column in matrix:
        table = np.concatenate((table, table ^ column))
    return table


@remembered(256)
def _holdings(
    type_: Type, registers: int, warps: int, lanes: int, as_in_37: bool
) -> Holdings | str:
    if not isinstance(type_, TensorType):
        inputs = (
            ("register", ()),
            ("lane", (0,) * gf2.log2(lanes)),
            ("warp", (0,) * gf2.log2(warps)),
        )
        return Holdings(LinearLayout((), inputs)) if registers == 1 else "a scalar is a struct"
    try:
        layout = layout_of(type_)
    except NoLayoutError as error:
        return str(error)
    layout = layout_in_37(type_) if as_in_37 else layout
    if (layout.count("warp"), layout.count("lane")) != (warps, lanes):
        return "an encoding has other warps or lanes than its function"
    # Triton 3.9 drops the registers that only repeat others. Earlier releases keep them.
    forms = [layout.distinct, layout]
    if isinstance(encoding := encoding_of(type_.encoding), Blocked):
        forms.append(encoding.with_repeated_registers(type_.shape))
    fitting = (Holdings(form) for form in forms if form.count("register") == registers)
    return next(fitting, "a struct does not have the registers of its layout")


def bits_of(type_: Type) -> int:
    """The width of a scalar, or of a tensor's element; 0 for any other type."""
    element = type_.scalar
    if isinstance(element, PointerType):
        return 64
    return element.width if isinstance(element, ScalarType) else 0


def size_of(type_: Type) -> int:
    return (bits_of(type_) + 7) // 8
