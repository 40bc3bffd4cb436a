"""A module's values as expressions, without names, layouts or control flow.

Nodes are interned, so a value that a pass only moved, cloned or laid out anew has the node that it
had. An element is named by its flat row-major index, whose bits are those of `index_maps`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.integers import signed
from verifier.ir.types import Shape
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import ScalarOp

ADDRESS_WIDTH = 64


@dataclass(frozen=True)
class Kind:
    """How a node's elements come from those of its operands."""


@dataclass(frozen=True)
class Literal(Kind):
    """One signed number for all elements, or one for each."""

    numbers: tuple[int, ...]


@dataclass(frozen=True)
class Consecutive(Kind):
    """Each element is its index plus `start`."""

    start: int


@dataclass(frozen=True)
class Undefined(Kind):
    """Poison, which may be taken for any value."""


@dataclass(frozen=True)
class Apply(Kind):
    """An integer op on each element. If it `cannot_wrap`, a signed overflow gives poison.

    If it `has_other_flags`, more operands do, which are not modelled.
    """

    op: ScalarOp
    cannot_wrap: bool = False
    has_other_flags: bool = False


@dataclass(frozen=True)
class Ways(Apply):
    """An AND or an OR of the tests on the ways to a block.

    A run makes only the tests on its own way. Any other may be poison, and then counts as false.
    """


@dataclass(frozen=True)
class Advance(Kind):
    """Pointers plus signed offsets, which count elements of `size` bytes."""

    size: int


@dataclass(frozen=True)
class Choice(Kind):
    """The second operand where the first is true, and the third elsewhere."""


@dataclass(frozen=True)
class Move(Kind):
    """The operand's elements at other indices."""

    wiring: IndexMap


@dataclass(frozen=True)
class Pair(Kind):
    """The first operand where this `bit` of the index is clear, and the second where it is set."""

    bit: int


class AxisHint(NamedTuple):
    """What is promised of the axis with these `bits`. `contiguity` is None if it is not given."""

    bits: range
    divisibility: int
    contiguity: int | None
    constancy: int


@dataclass(frozen=True)
class Hinted(Kind):
    """The operand, which is promised to keep the hints. Neighbours are `unit` apart.

    `rest` has the hints as written if they say more than `axes` can, such as a divisibility of 24.
    """

    axes: tuple[AxisHint, ...]
    unit: int
    rest: str = ""

    @property
    def shape(self) -> Shape:
        sizes = tuple(1 << len(axis.bits) for axis in self.axes)
        return () if sizes == (1,) else sizes


@dataclass(frozen=True)
class Pointwise(Kind):
    """Some function of the operands' elements, such as a float op. `name` tells it from others."""

    name: object


@dataclass(frozen=True)
class Loaded(Pointwise):
    """What global memory holds. The operands are the addresses, and any mask and fill.

    `name` counts the earlier loads of these operands, since memory may have changed in between.
    """

    is_integer: bool


@dataclass(frozen=True)
class Argument(Kind):
    """A parameter of a function that may be given anything."""

    function: str
    position: int
    is_integer: bool


@dataclass(frozen=True)
class GridValue(Kind):
    """The program's id along an axis of the grid, or the grid's size along it."""

    axis: int
    is_size: bool


@dataclass(frozen=True)
class Counter(Kind):
    """The counter of a loop. The operands are its two bounds and its step."""

    is_unsigned: bool
    ordinal: tuple[str, int]


@dataclass(frozen=True)
class Opaque(Kind):
    """A value of which nothing is known. The fields only tell it from the others of its module."""

    role: str
    sources: tuple[Node, ...]
    ordinal: tuple[str, int]


@dataclass(frozen=True)
class Merge(Opaque):
    """One of several values, such as a loop's first value or its next. `Graph` lists them."""


class Node:
    """A value of `1 << bits` elements, each `width` bits wide.

    It `varies` if one run of the kernel may give it several values.
    """

    __slots__ = ("bits", "depends_on_program", "kind", "operands", "varies", "width")

    def __init__(
        self, kind: Kind, operands: tuple[Node, ...], width: int, bits: int, is_repeated: bool
    ) -> None:
        self.kind, self.operands, self.width, self.bits = kind, operands, width, bits
        self.varies: bool = is_repeated or any(operand.varies for operand in operands)
        sources = kind.sources if isinstance(kind, Merge) else operands
        self.depends_on_program: bool = (
            not kind.is_size
            if isinstance(kind, GridValue)
            else any(source.depends_on_program for source in sources)
        )


_interned = remembered()(Node)


def node_of(
    kind: Kind, operands: tuple[Node, ...], width: int, bits: int = 0, is_repeated: bool = False
) -> Node:
    """The one node with these fields. A leaf `is_repeated` in a loop or a called function."""
    return _interned(kind, operands, width, bits, is_repeated)


def literal(number: int, width: int, bits: int = 0) -> Node:
    return node_of(Literal((signed(number, width),)), (), width, bits)


def moved(source: Node, wiring: IndexMap, bits: int) -> Node:
    """A view. Two in a row become one, so that the way in which a pass spells them is lost."""
    if isinstance(source.kind, Move):
        wiring = tuple(wire if wire < 0 else wiring[wire] for wire in source.kind.wiring)
        source = source.operands[0]
    if isinstance(source.kind, Literal) and len(source.kind.numbers) == 1:
        return node_of(source.kind, (), source.width, bits)
    if bits == source.bits and wiring == tuple(range(bits)):
        return source
    return node_of(Move(wiring), (source,), source.width, bits)


def unhinted(node: Node) -> Node:
    return node.operands[0] if isinstance(node.kind, Hinted) else node


def postorder(roots: Iterable[Node], below: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The roots and all `below` them. Each follows what is below it, unless that closes a cycle."""
    seen: set[Node] = set()
    found: list[Node] = []
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(below(node)))
                break
        else:
            pending.pop()
            if path:
                found.append(path.pop())
    return found
