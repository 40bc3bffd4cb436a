"""The kinds of term. A term is a head applied to arguments, and the head holds all else it needs.

Each docstring says what the term stands for, and then names its arguments. Heads are interned by
`head_of`, so two heads with equal fields are one object and are compared with `is`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import ClassVar, ParamSpec, TypeAlias, TypeVar, cast

from verifier.ir.types import ScalarType, Type
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import ScalarOp

Attributes: TypeAlias = tuple[tuple[str, Hashable], ...]
# The type of a number of iterations. It is wider than any loop's bounds, so a count never wraps.
COUNT = ScalarType("i72")


@dataclass(eq=False, repr=False, slots=True)
class Head:
    """What a term applies to its arguments.

    `type` is the type of one element, and None for a state of memory.

    An element of a pointwise term depends only on the same element of each argument.
    """

    type: Type | None
    is_pointwise: ClassVar[bool] = False


_Fields = ParamSpec("_Fields")
_Kind = TypeVar("_Kind", bound=Head)

# A table of record, not a cache: a head equals only itself, so no entry may ever be dropped.
_HEADS: dict[tuple[object, ...], Head] = {}


def head_of(kind: Callable[_Fields, _Kind], *fields: _Fields.args, **_: _Fields.kwargs) -> _Kind:
    """The one head of that kind with these fields, which are given by position."""
    head = _HEADS.get((kind, fields))
    if head is None:
        head = _HEADS[kind, fields] = kind(*fields, **_)
    return cast(_Kind, head)


@dataclass(eq=False, repr=False, slots=True)
class Constant(Head):
    bits: int


class Poison(Head):
    """An undefined value, which any value refines."""


@dataclass(eq=False, repr=False, slots=True)
class Input(Head):
    """An unknown that both sides share, such as initial memory.

    `index_bits` masks the bits of the flat index that it depends on.
    """

    name: Hashable
    index_bits: int


class Parameter(Input):
    """A parameter of a region, which its op may fill with poison."""


@dataclass(eq=False, repr=False, slots=True)
class Argument(Head):
    """An argument of the function. `index_bits` is as for an `Input`."""

    position: int
    index_bits: int


@dataclass(eq=False, repr=False, slots=True)
class Grid(Head):
    """A program id or a size of the launch grid, which is never below `least`."""

    name: Hashable
    least: int


@dataclass(eq=False, repr=False, slots=True)
class Index(Head):
    """The `width` low bits of the flat index, as a number."""

    width: int


@dataclass(eq=False, repr=False, slots=True)
class View(Head):
    """A tensor with its elements rearranged or repeated by `wiring`. Argument: the source."""

    wiring: IndexMap


@dataclass(eq=False, repr=False, slots=True)
class Scalar(Head):
    """An elementwise op, with the attributes that can change its value. Arguments: its operands."""

    op: ScalarOp
    attributes: Attributes
    is_pointwise = True

    @property
    def overflow_flags(self) -> tuple[str, ...]:
        """Those of `nsw` and `nuw` that the op has."""
        return cast("tuple[str, ...]", dict(self.attributes).get("overflow", ()))


class Select(Head):
    """One of two values. Arguments: the condition, the value if it holds, the value if not."""

    is_pointwise = True


class AddPointer(Head):
    """A pointer moved by an offset. Arguments: the pointer, the offset."""

    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class Load(Head):
    """What global memory holds at an address. Arguments: the pointer, memory.

    A masked load is a select of this. Whether the address may be read is a `Permitted` condition.
    """

    attributes: Attributes
    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class BlockLoad(Head):
    """A block of a descriptor's tensor. Arguments: the descriptor, memory, the coordinates."""

    key: Hashable


@dataclass(eq=False, repr=False, slots=True)
class Descriptor(Head):
    """A tensor descriptor. Arguments: its base, its sizes and its strides."""

    key: Hashable


class Read(Head):
    """The contents of a buffer in shared or tensor memory. Arguments: the buffer, memory."""

    is_pointwise = True


class Frozen(Head):
    """An immutable buffer. Argument: its contents."""

    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class Buffer(Head):
    """One allocation. The two sides may name theirs in any way, if no side uses a name twice."""

    name: Hashable


@dataclass(eq=False, repr=False, slots=True)
class Fold(Head):
    """A reduction by an associative and commutative op. Argument: the elements.

    It runs over the `width` lowest bits of their index. The bits above are the result's index.
    """

    op: ScalarOp
    width: int


@dataclass(eq=False, repr=False, slots=True)
class Scaled(Head):
    """A float times a scale. Arguments: the float, the scale.

    A byte stands for 2 to the power of itself minus 127, and 255 for NaN. If `is_fast`, a scale
    that is NaN gives any value. A target that cannot scale in its dots computes in `narrow`.
    """

    narrow: Type
    is_fast: bool
    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class ScaledProduct(Head):
    """A matrix product that is not taken apart. Arguments: the factors, and their scales."""

    key: Hashable


@dataclass(frozen=True)
class UnsetOrder:
    """The order of a reordering op that has no encodings yet: any permutation."""

    source: Type
    result: Type


@dataclass(frozen=True)
class AnyOrder:
    """One unknown order, which all the reordering ops of a `group` share."""

    group: int


@dataclass(eq=False, repr=False, slots=True)
class Permuted(Head):
    """The elements of a tensor in an order that is not yet decided. Argument: the source.

    Orders of one kind may differ unless they have the same `number`.
    """

    order: UnsetOrder | AnyOrder
    number: int


@dataclass(eq=False, repr=False, slots=True)
class Iteration(Head):
    """How many iterations the loop at `level` of nesting has finished. All such loops share it."""

    level: int


@dataclass(eq=False, repr=False, slots=True)
class Carried(Head):
    """A value that the loop at `level` carries. Arguments: its first value, its next value."""

    level: int


@dataclass(eq=False, repr=False, slots=True)
class Trips(Head):
    """How often a counted loop with a positive step runs. Arguments: lower, upper, step."""

    is_unsigned: bool


@dataclass(eq=False, repr=False, slots=True)
class Stops(Head):
    """The first iteration at `level` in which a condition fails. Argument: the condition."""

    level: int


@dataclass(eq=False, repr=False, slots=True)
class At(Head):
    """A carried value after some iterations. Arguments: their count, the `Carried`."""

    level: int


@dataclass(eq=False, repr=False, slots=True)
class Store(Head):
    """Memory after a store. `form` tells apart stores of other attributes or shapes.

    Arguments: pointer, descriptor or buffer; memory; value; mask; a descriptor's coordinates.
    """

    form: Hashable


@dataclass(eq=False, repr=False, slots=True)
class Permitted(Head):
    """A condition of which nothing is known but what the before shows by relying on it.

    `what` names it: that an address can be read, that a loop ends, that a hint is right.
    """

    what: Hashable


class Passed(Head):
    """Whether the program goes on after an op that may end it. Argument: that op's effect."""


class Readable(Head):
    """Whether global memory may be read there. Arguments: a pointer, or allocation and offset."""

    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class NeverWraps(Head):
    """Whether a loop's counter gets past its bound without overflow. Arguments: as for `Trips`."""

    is_unsigned: bool


@dataclass(eq=False, repr=False, slots=True)
class Fence(Head):
    """Memory after a barrier or a fence. Argument: memory."""

    name: str
    attributes: Attributes


@dataclass(eq=False, repr=False, slots=True)
class Region(Head):
    """A region of an opaque op. Arguments: what it yields, as terms of its parameters.

    It binds the parameters at its own `nesting`. Any others are those of a region around it.
    """

    nesting: int


@dataclass(eq=False, repr=False, slots=True)
class Opaque(Head):
    """An uninterpreted function: it equals only the same `key` on equal arguments."""

    key: Hashable


class Slicing(Opaque):
    """An opaque op whose result is a part of the buffer that is its first argument."""


# The terms below index a tensor by one coordinate for each axis, and not by the bits of a flat
# index. So they serve for memrefs, whose shapes and boxes may be known only at run time.


@dataclass(eq=False, repr=False, slots=True)
class Coordinate(Head):
    """The coordinate on axis `dim` of the element that a theorem speaks of. It is never poison."""

    dim: int


class Array(Head):
    """A whole tensor. Arguments: its element as a term of the axes, and then its sizes."""


class Window(Head):
    """A memref of shared allocations. Arguments: the allocation, offset, strides and sizes."""


@dataclass(eq=False, repr=False, slots=True)
class Part(Head):
    """Argument `number` of an `Array` or a `Window` that is not known. Argument: that value."""

    number: int
    is_pointwise = True


class Element(Head):
    """An element of a tensor, and poison outside its shape. Arguments: the tensor, coordinates."""

    is_pointwise = True


class Stored(Head):
    """An element of memory. Arguments: memory, an allocation, an offset."""

    is_pointwise = True


class Agrees(Head):
    """Whether its second argument refines its first. It is never poison, and so not monotone."""

    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class Choice(Head):
    """Coordinate `number` of an element that breaks the premise of a law, if any does.

    Arguments: the terms that the law is about. It is never poison, and so not monotone.
    """

    number: int


@dataclass(eq=False, repr=False, slots=True)
class Function(Head):
    """An unknown function of scalars, which is poison only if one of its arguments is."""

    key: Hashable
    is_pointwise = True


@dataclass(eq=False, repr=False, slots=True)
class Contraction(Head):
    """A result of a linalg reduction or matmul, which has the first `rank` axes of its loops.

    Arguments: each input as an `Array` over all of the loops, then each other value that it uses
    as one over the first `rank`. If it `is_strict`, it passes on the poison of each.
    """

    key: Hashable
    rank: int
    is_strict: bool


@dataclass(eq=False, repr=False, slots=True)
class Event(Head):
    """Memory after an op that may do anything. Arguments: memory, whether it runs, its operands."""

    key: Hashable


@dataclass(eq=False, repr=False, slots=True)
class Scatter(Head):
    """Memory after a store to a memref.

    Arguments: memory, whether it runs, the allocation, an `Array` of offsets and one of values.
    """

    rank: int
    element: Type
