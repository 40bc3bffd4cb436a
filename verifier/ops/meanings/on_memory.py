"""The primitives of global, shared and tensor memory, and of the descriptors that point into it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from verifier.ops.scalars import ScalarOp
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning

# Three kinds of place, and what can be done to each


class Pointers(NamedTuple):
    """Global memory at `base` plus `offsets` elements, in the lanes that `mask` lets through."""

    base: Operand
    offsets: Operand | None
    mask: Operand | None


class DescriptorBlock(NamedTuple):
    """The part of a descriptor's block that lies within its tensor.

    The block starts at `indices`. With `rows` it has those rows, and `indices` is the column. If
    `has_unknown_unit`, the IR does not say whether the column counts bytes or half-bytes.
    """

    descriptor: Operand
    indices: tuple[Operand, ...]
    rows: Operand | None
    has_unknown_unit: bool = False


class LocalBuffer(NamedTuple):
    """All of a view of shared or tensor memory."""

    buffer: Operand


Place: TypeAlias = Pointers | DescriptorBlock | LocalBuffer


class Padding(Enum):
    """What a read gives in the lanes that its mask turns off."""

    POISON = auto()
    ZERO = auto()
    USUALLY_ZERO = auto()  # passes rely on it, but not every target gives it, so no proof may


@dataclass(eq=False)
class Read(Meaning):
    """The contents of a place. `other` fills masked lanes; a descriptor has its own padding.

    If `also_reduces`, the op has one more result, of which nothing is known. If
    `is_padded_by_target`, masked lanes get what `Target.copies_pad_with_zero` says.
    """

    place: Place
    other: Operand | Padding = Padding.POISON
    is_volatile: bool = False
    also_reduces: bool = False
    is_padded_by_target: bool = False


@dataclass(eq=False)
class Write(Meaning):
    """Puts `value` in a place, unless `predicate` is false."""

    place: Place
    value: Operand | Read
    predicate: Operand | None = None


@dataclass(eq=False)
class Update(Meaning):
    """Atomically combines a place with `value`, and gives its old contents.

    `kind` is the IR's name for the `combiner`, which is None if it is not modelled.
    """

    place: Pointers | DescriptorBlock
    value: Operand | Read
    kind: str
    combiner: ScalarOp | None


@dataclass(eq=False)
class Exchange(Meaning):
    """Atomically writes `value`, and gives the old contents.

    With `expected`, it writes only where the old contents equal that.
    """

    place: Pointers
    value: Operand
    expected: Operand | None


@dataclass(eq=False)
class Allocate(Meaning):
    """A new local buffer, which holds `value` or else poison."""

    value: Operand | None


class Free(Meaning):
    """Ends the lifetime of a local buffer."""


@dataclass(eq=False)
class Slice(Meaning):
    """A box of a local buffer, with the result's shape on the trailing axes.

    It starts at the constant `offsets` or at `indices`, and at 0 on each axis after those.
    """

    offsets: tuple[int, ...]
    indices: tuple[Operand, ...]


# Descriptors


@dataclass(eq=False)
class MakeDescriptor(Meaning):
    """A descriptor of the tensor at `base`. `strides` count elements."""

    base: Operand
    shape: tuple[Operand, ...]
    strides: tuple[Operand, ...]
    pads_with_nan: bool


@dataclass(eq=False)
class MoveDescriptor(Meaning):
    """The descriptor with `offsets` added to every later block, and turned off by `predicate`."""

    descriptor: Operand
    offsets: tuple[Operand, ...]
    predicate: Operand | None


@dataclass(eq=False)
class AllocateScratch(Meaning):
    """The address of global memory, in which tensor maps can be kept. An op has one address."""

    size: int
    alignment: int


@dataclass(eq=False)
class WriteTensorMap(Meaning):
    """Keeps a descriptor at `address`. `strides` count bytes, and leave out the last axis."""

    address: Operand
    base: Operand
    shape: tuple[Operand, ...]
    strides: tuple[Operand, ...]
    element_strides: tuple[Operand, ...]
    pads_with_nan: bool


@dataclass(eq=False)
class ReadTensorMap(Meaning):
    """The descriptor kept at the operand's address. A map of fp4 counts half-bytes in a row."""

    counts_half_bytes: bool
