"""The primitives that compute tensors: constants, maps, views, folds and matrix products."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from verifier.ir.attributes import Attribute
from verifier.ir.module import Form
from verifier.ir.types import Shape
from verifier.ops.attributes import Attributes
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import ScalarOp
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning

# Values that depend on no operand


@dataclass(eq=False)
class Constant(Meaning):
    """One literal for all elements, nested tuples of literals, or their bytes in hexadecimal."""

    value: Attribute | None


class Poison(Meaning):
    """Every element is undefined."""


@dataclass(eq=False)
class Range(Meaning):
    """Consecutive integers. `start` is None if the op's bounds do not fit its result."""

    start: int | None


@dataclass(eq=False)
class Grid(Meaning):
    """The program's id along one axis of the launch grid, or the grid's size along it."""

    axis: int
    is_size: bool


class ThreadId(Meaning):
    """The number of the thread. It differs between the threads that run one op."""


# Maps: each element comes from the same element of each operand


Rounding: TypeAlias = Literal["nearest even", "nearest away", "toward zero", "down", "up"]


class Flags(NamedTuple):
    """How a scalar op rounds, and what it promises. A broken promise makes the result poison."""

    rounding: Rounding = "nearest even"
    no_nans: bool = False
    no_infinities: bool = False
    no_signed_wrap: bool = False
    no_unsigned_wrap: bool = False
    is_exact: bool = False
    is_nonnegative: bool = False


@dataclass(eq=False)
class Map(Meaning):
    """A scalar op on each element."""

    op: ScalarOp
    flags: Flags


class Select(Meaning):
    """The second operand where the first is true, and the third elsewhere."""


class AddPointer(Meaning):
    """Pointers plus signed offsets, which count elements."""


@dataclass(eq=False)
class MapRegion(Meaning):
    """The op's region on each element. If `is_packed`, it takes several, and which is not said."""

    regions = 1
    is_packed: bool


@dataclass(eq=False)
class ExternalMap(Meaning):
    """Code outside the IR, whose name tells what it computes.

    No proof may rest on that, but for "round to tf32", which is one instruction of PTX.
    """

    computes: ScalarOp | Literal["isnan", "isinf", "isfinite", "round to tf32"]


@dataclass(eq=False)
class UnpackFp4(Meaning):
    """Each byte becomes two neighbours along `axis`: first the fp4 number in its low half."""

    axis: int


@dataclass(eq=False)
class ScaledUpcast(Meaning):
    """The first operand times the power of two whose exponent the second holds, in 16 bits.

    With a `packed_axis`, it is unpacked first, as by `UnpackFp4`. One scale may serve a group of
    neighbours. A scale that is NaN gives any value.
    """

    packed_axis: int | None


# Reindexing: elements move, and nothing is computed


@dataclass(eq=False)
class Reindex(Meaning):
    """A view of a tensor or buffer, with a map for each result; None if the shapes do not fit."""

    maps: list[IndexMap] | None


@dataclass(eq=False)
class Stack(Meaning):
    """Two tensors along a new axis of size 2, which is the first (0) or the last (-1)."""

    axis: Literal[0, -1]


@dataclass(eq=False)
class Reorder(Meaning):
    """The elements of `source`, in the order that the op's encodings give."""

    source: Operand | Stack


@dataclass(eq=False)
class Gather(Meaning):
    """The elements of the first operand, at the indices along `axis` that the second holds."""

    axis: int


# Folds: each element comes from many


@dataclass(eq=False)
class Reduce(Meaning):
    """The operands combined along `axis` by the op's region, in any grouping."""

    regions = 1
    axis: int


@dataclass(eq=False)
class Scan(Meaning):
    """As `Reduce`, for each prefix of `axis`, or each suffix if `is_reversed`."""

    regions = 1
    axis: int
    is_reversed: bool


@dataclass(eq=False)
class Histogram(Meaning):
    """How often each index of the result occurs among the `keys` that `mask` lets through."""

    keys: Operand
    mask: Operand | None


Overflow: TypeAlias = Literal["wraps", "saturates", "open"]


class Scale(NamedTuple):
    """A factor's scales. If they are not stored as a matrix, `as_matrix` is the view that is."""

    operand: Operand
    as_matrix: tuple[IndexMap, Shape] | None


class Factor(NamedTuple):
    """One side of a matrix product, in a tensor or a buffer.

    format:      the float type that its bits are read as, which only a scaled product names
    packed_axis: the axis along which each byte holds two fp4 numbers
    """

    operand: Operand
    format: str | None
    packed_axis: int | None
    is_unsigned: bool
    scale: Scale | None


@dataclass(eq=False)
class MatrixProduct(Meaning):
    """`a @ b + c`, without `c` if `use_c` is false. A `c` in a buffer is updated in place.

    precision: how f32 factors are rounded, such as "ieee" or "tf32", or split, such as "tf32x3"
    variant:   the other attributes in which two equal products must agree
    overflow:  what becomes of an integer sum that does not fit. It is "open" until the result's
               encoding has chosen the instruction
    is_fast:   a scale that is NaN need not make its products NaN
    """

    a: Factor
    b: Factor
    c: Operand
    use_c: Operand | None
    predicate: Operand | None
    precision: str
    variant: Attributes
    overflow: Overflow
    is_fast: bool


def reindex(maps: Callable[[Form], list[IndexMap] | None]) -> Callable[[Form], Reindex]:
    """The meaning of a view op, from a function like those of `index_maps`."""
    return lambda form: Reindex(maps(form))


def scalar_of(form: Form) -> ScalarOp | None:
    """The scalar op that the op maps over its operands, if it is a `Map`."""
    return form.meaning.op if isinstance(form.meaning, Map) else None


def may_reorder(form: Form) -> bool:
    """Whether the order of the result's elements depends on the op's encodings."""
    return isinstance(form.meaning, Reorder)
