"""The primitives of triton-ascend's buffer IR. Those that have a `Box` serve tensors too.

An op that writes has its source first and its target second. On a tensor it gives a new tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeAlias, TypeVar

from verifier.ir.attributes import Named, Phrase
from verifier.ir.types import DYNAMIC, MemRefType
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning

Number = TypeVar("Number")
# For each dimension of an operand, the loop that indexes it; None where the index is 0.
Access: TypeAlias = tuple[int | None, ...]


class Box(NamedTuple):
    """A strided part of a memref or tensor. Each entry is a number, or the `Operand` that holds it.

    `kept` are the dimensions that the part has: it may drop those of size 1.
    """

    offsets: tuple[int, ...]
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    kept: tuple[int, ...]

    def numbers(
        self, literal: Callable[[int], Number], read: Callable[[Operand], Number]
    ) -> list[list[Number]]:
        """The offsets, the sizes and the strides, as a machine's numbers."""
        return [
            [read(entry) if isinstance(entry, Operand) else literal(entry) for entry in entries]
            for entries in (self.offsets, self.sizes, self.strides)
        ]


class Nest(NamedTuple):
    """A linalg op as loops: the first `rank` index its results, and it folds over the others.

    The first `inputs` operands are read. Each of the others holds the initial values of a result.
    """

    rank: int
    loops: int
    accesses: tuple[Access, ...]
    inputs: int

    def sizes(self, shapes: Sequence[Sequence[Number]]) -> list[list[Number]]:
        """For each loop, the sizes of the dimensions that it indexes. They must all be equal."""
        sized = list(zip(chain(*self.accesses), chain(*shapes), strict=True))
        return [[size for by, size in sized if by == loop] for loop in range(self.loops)]


class MemrefMeaning(Meaning):
    """A primitive of this module."""

    regions = None  # generic text shows the implied region of a named linalg op


class Alloc(MemrefMeaning):
    """A new memref of poison. The operands are its dynamic sizes."""


class Empty(MemrefMeaning):
    """A tensor of poison. The operands are its dynamic sizes."""


class Cast(MemrefMeaning):
    """The operand, which must have each static size of the result."""


class Copy(MemrefMeaning):
    """Writes all of the source to a memref of the same shape."""


class Fill(MemrefMeaning):
    """Writes a scalar to every element of the target."""


@dataclass(eq=False)
class Snapshot(MemrefMeaning):
    """What a memref holds now, as a tensor.

    is_restrict: no other tensor is taken from the buffer. Bufferization refuses an op without it
    is_writable: bufferization may overwrite the buffer with what is computed from the tensor
    """

    is_restrict: bool
    is_writable: bool


@dataclass(eq=False)
class Reshape(MemrefMeaning):
    """The same elements in row-major order. The sizes in `shape` must be the result's."""

    shape: Operand | None


@dataclass(eq=False)
class Position(MemrefMeaning):
    """Within the region of a `Generic`, the index of one of its loops."""

    loop: int


@dataclass(eq=False)
class OnBox(MemrefMeaning):
    """A primitive that works on a part of its operand."""

    box: Box


class Reinterpret(OnBox):
    """A view of the operand's whole allocation. The box has one offset, and counts elements."""


class Subview(OnBox):
    """The box: a view of a memref, or a copy of a tensor's elements."""


class Insert(OnBox):
    """Writes a tensor into the box of another."""


class Get(OnBox):
    """Reads the one element in the box."""


class Set(OnBox):
    """Writes the one element in the box."""


@dataclass(eq=False)
class OnNest(MemrefMeaning):
    """A primitive that runs over a nest of loops."""

    nest: Nest


class Spread(OnNest):
    """Each element of the result is the input's: a broadcast or a transposition."""


@dataclass(eq=False)
class Generic(OnNest):
    """Each element of the results is what the op's region makes of the operands' elements.

    has_claim: an attribute says what the results hold, and later passes trust it
    """

    has_claim: bool


class Contraction(OnNest):
    """The inputs and the initial values combined by the op's region, in any grouping."""


class Matmul(OnNest):
    """The initial values plus the sums of the products of two inputs."""


class Strides(NamedTuple):
    """The layout of a memref type. None stands for a number that is known only at run time."""

    offset: int | None
    steps: tuple[int | None, ...]


def row_major(sizes: Sequence[Number], one: Number, times: Callable[..., Number]) -> list[Number]:
    """The strides of a contiguous array, in any kind of number."""
    strides = [one] if sizes else []
    for size in reversed(sizes[1:]):
        strides.insert(0, times(strides[0], size))
    return strides


def strides_of(type_: MemRefType) -> Strides | None:
    """The offset and strides of the type, or None for a layout that is not strided."""
    layout = type_.encoding
    if layout is None:
        sizes = [None if size == DYNAMIC else size for size in type_.shape]
        return Strides(0, tuple(row_major(sizes, 1, lambda a, b: a and b and a * b)))
    if not (isinstance(layout, Named) and layout.name == "strided" and layout.params):
        return None
    steps, *rest = layout.params
    if not isinstance(steps, tuple) or len(steps) != len(type_.shape):
        return None
    offset = rest[0].parts[-1] if rest and isinstance(rest[0], Phrase) else 0
    first, *others = [entry if isinstance(entry, int) else None for entry in (offset, *steps)]
    return Strides(first, tuple(others))
