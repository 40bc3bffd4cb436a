"""The linear layout, which every encoding becomes.

A layout says which element each location holds. A location is a value for each input, such as
register 1 of lane 3. Each bit of each input has a basis, and the element is the XOR of the bases of
the bits that are set. With `register = [[0, 1]]` and `lane = [[0, 2], [1, 0]]`, on a 2x4 tensor:

                 lane 0   lane 1   lane 2   lane 3
    register 0   [0, 0]   [0, 2]   [1, 0]   [1, 2]
    register 1   [0, 1]   [0, 3]   [1, 1]   [1, 3]

Sizes are powers of two, so an element's row-major index is its coordinates' bits side by side.
Bases are kept as such indices: above, `register = (1,)` and `lane = (2, 4)`. A location is packed
likewise into a *slot*, with the first input in the lowest bits.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from math import prod
from operator import xor
from typing import Any, TypeAlias

from verifier.encodings import gf2
from verifier.encodings.gf2 import Matrix, Span, log2
from verifier.ir.interned import Interned
from verifier.ir.types import Shape

Coordinates: TypeAlias = tuple[int, ...]
Location: TypeAlias = dict[str, int]


def flatten(coordinates: Sequence[int], shape: Shape) -> int:
    index = 0
    for coordinate, size in zip(coordinates, shape, strict=True):
        index = index * size + coordinate
    return index


def unflatten(index: int, shape: Shape) -> Coordinates:
    coordinates = []
    for size in reversed(shape):
        index, coordinate = divmod(index, size)
        coordinates.append(coordinate)
    return tuple(reversed(coordinates))


class LinearLayout(Interned):
    """A linear map from locations, such as a register of a lane, to a tensor's elements.

    `inputs` pairs each input's name with its bases. Equal layouts are the same object.
    """

    __match_args__ = ("shape", "inputs")
    shape: Shape
    inputs: tuple[tuple[str, Matrix], ...]

    @cached_property
    def bases(self) -> dict[str, Matrix]:
        return dict(self.inputs)

    @cached_property
    def matrix(self) -> Matrix:
        """From a slot to a row-major index."""
        return tuple(basis for _, bases in self.inputs for basis in bases)

    @cached_property
    def span(self) -> Span:
        return Span(self.matrix)

    @cached_property
    def element_bits(self) -> int:
        return log2(prod(self.shape))

    @property
    def is_surjective(self) -> bool:
        return self.span.rank == self.element_bits

    @property
    def copies(self) -> int:
        """How many locations hold each element that is held at all."""
        return 1 << len(self.span.kernel)

    @cached_property
    def distinct(self) -> LinearLayout:
        """Without duplicate registers, on which releases disagree. Compare layouts in this form."""
        registers = self.bases.get("register", ())
        return (
            self.with_bases("register", tuple(filter(None, registers))) if 0 in registers else self
        )

    def with_bases(self, name: str, bases: Matrix) -> LinearLayout:
        return LinearLayout(self.shape, tuple((self.bases | {name: bases}).items()))

    def reshaped(self, shape: Shape) -> LinearLayout:
        return LinearLayout(shape, self.inputs)

    def component(self, dim: int) -> LinearLayout:
        """The layout of one coordinate."""
        size, stride = self.shape[dim], prod(self.shape[dim + 1 :])
        inputs = ((name, tuple(v // stride % size for v in bases)) for name, bases in self.inputs)
        return LinearLayout((size,), tuple(inputs))

    def first_bit(self, dim: int) -> int:
        """The lowest bit of the row-major index that belongs to `dim`."""
        return sum(map(gf2.log2, self.shape[dim + 1 :]))

    def count(self, name: str) -> int:
        """How many values the input takes: `count("warp")` is the number of warps."""
        return 1 << len(self.bases.get(name, ()))

    def coordinate_bases(self) -> dict[str, tuple[Coordinates, ...]]:
        """The bases as Triton writes them."""
        return {
            name: tuple(unflatten(basis, self.shape) for basis in bases)
            for name, bases in self.inputs
        }

    def location(self, slot: int) -> Location:
        location = {}
        for name, bases in self.inputs:
            slot, location[name] = divmod(slot, 1 << len(bases))
        return location

    def element_at(self, location: Mapping[str, int]) -> Coordinates:
        """An input that `location` leaves out is 0."""
        index = 0
        for name, value in location.items():
            index ^= gf2.apply(self.bases[name], value)
        return unflatten(index, self.shape)

    def slot_of(self, element: Sequence[int]) -> int | None:
        return self.span.solve(flatten(element, self.shape))

    def holder(self, element: Sequence[int]) -> Location | None:
        """The first location that holds `element`."""
        slot = self.slot_of(element)
        return None if slot is None else self.location(slot)

    def formula(self, location: Mapping[str, Any]) -> Any:
        """The row-major index at a location of Z3 bit-vectors, or of numpy arrays.

        They have one width, of at least `element_bits`. Bits beyond an input's range are ignored.
        """
        used = [name for name in location if any(self.bases[name])] or list(location)[:1]
        return reduce(xor, (gf2.apply_wordwise(self.bases[name], location[name]) for name in used))

    def __str__(self) -> str:
        bases = self.coordinate_bases().items()
        return ", ".join(f"{name} = {[list(v) for v in vectors]}" for name, vectors in bases)
