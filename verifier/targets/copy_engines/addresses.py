"""Where the elements of a tile lie in shared memory, as a function that Z3 can compare."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from verifier.core.caches import remembered
from verifier.core.findings import Table
from verifier.core.solver import Answer, Solver
from verifier.encodings import (
    IllegalEncodingError,
    LinearLayout,
    Shared,
    encoding_of,
    gf2,
    layout_of,
)
from verifier.encodings.gf2 import Matrix, log2
from verifier.encodings.layout import Coordinates, unflatten
from verifier.ir.types import MemDescType, Shape

Padding: TypeAlias = tuple[tuple[int, int], ...]


class SharedAddress(NamedTuple):
    """Where one element lies in shared memory.

    `offset` counts elements from the start of the buffer.
    """

    block: Any
    partition: Any
    offset: Any


class Placement(NamedTuple):
    """Where each element of a tile lies in shared memory.

    `steps` has the place, before padding, of each bit of an element's row-major index.

    This is a shared-memory layout read backwards: XOR the steps of the index, and then pad.
    """

    shape: Shape
    steps: tuple[SharedAddress, ...]
    padding: Padding = ()

    @staticmethod
    def of(layout: LinearLayout, padding: Padding = ()) -> Placement:
        steps = []
        for index in gf2.identity(layout.element_bits):
            slot = layout.span.solve(index)
            if slot is None:
                element = list(unflatten(index, layout.shape))
                raise IllegalEncodingError(f"the encoding has no place for element {element}")
            location = layout.location(slot)
            steps.append(
                SharedAddress(location["block"], location.get("partition", 0), location["offset"])
            )
        return Placement(layout.shape, tuple(steps), padding)

    def along(self, dim: int) -> tuple[SharedAddress, ...]:
        """The steps of one dimension."""
        first = sum(map(log2, self.shape[dim + 1 :]))
        return self.steps[first : first + log2(self.shape[dim])]

    def corner(self, shape: Shape) -> Placement:
        """The part of `shape` that starts at the first element."""
        dims = reversed(range(len(shape)))
        steps = tuple(step for dim in dims for step in self.along(dim)[: log2(shape[dim])])
        return Placement(shape, steps, self.padding)

    def transposed(self, order: Shape) -> Placement:
        steps = tuple(step for dim in reversed(order) for step in self.along(dim))
        return Placement(tuple(self.shape[dim] for dim in order), steps, self.padding)

    def repeated(self, count: int, size: int) -> Placement:
        """`count` such buffers of `size` offsets, in a row. `count` is rounded up."""
        bits = (count - 1).bit_length()
        steps = tuple(SharedAddress(0, 0, size << bit) for bit in range(bits))
        return Placement((1 << bits, *self.shape), self.steps + steps, self.padding)

    def place(self, index: Any) -> SharedAddress:
        """`index` is an integer, or a bit-vector of at least `width` bits."""
        block, partition, offset = (gf2.apply_wordwise(m, index) for m in self._matrices())
        padded = sum(((offset >> log2(interval)) * pad for interval, pad in self.padding), offset)
        return SharedAddress(block, partition, padded)

    @property
    def width(self) -> int:
        largest = max((number for step in self.steps for number in step), default=0)
        growth = 1 + sum(pad for _, pad in self.padding)
        return 2 + max(len(self.steps), (2 * largest * growth).bit_length())

    def _matrices(self) -> list[Matrix]:
        return [
            tuple(step[part] for step in self.steps) for part in range(len(SharedAddress._fields))
        ]


@remembered()
def allocation_of(buffer: MemDescType) -> Placement:
    """The placement of all that `buffer` views, with its rank. Raises as `layout_of` does."""
    encoding, layout = encoding_of(buffer.encoding), layout_of(buffer)
    if not isinstance(encoding, Shared):
        raise IllegalEncodingError(f"{encoding.name} is not an encoding of shared memory")
    placement = Placement.of(layout, encoding.padding)
    if len(buffer.shape) > encoding.rank:
        return placement.repeated(buffer.shape[0], layout.count("offset"))
    return placement


def placement_of(buffer: MemDescType) -> Placement:
    """The placement of the elements of `buffer`, counted from its first."""
    whole = allocation_of(buffer)
    shape = tuple(1 << (size - 1).bit_length() for size in buffer.shape)
    if any(size > room for size, room in zip(shape, whole.shape, strict=True)):
        raise IllegalEncodingError("the buffer is larger than its allocation")
    return whole.corner(shape)


class GaveUpError(Exception):
    pass


@remembered()
def displaced_index(rule: str, first: Placement, second: Placement, solver: Solver) -> int | None:
    """The row-major index of an element that the two put in different places, if there is one.

    They have equally many elements.
    """
    import z3

    index = z3.BitVec("element", max(first.width, second.width))
    differences = [a != b for a, b in zip(first.place(index), second.place(index), strict=True)]
    is_displaced = z3.And(z3.ULT(index, 1 << len(first.steps)), z3.Or(differences))
    if solver.settle(rule, is_displaced) is Answer.HOLDS:
        return None
    if (outcome := solver.refute(rule, is_displaced)).answer is not Answer.FAILS:
        raise GaveUpError("Z3 reached its work limit")
    # The witness is replayed on integers. An index with one bit is the easiest to follow.
    candidates = (*gf2.identity(len(first.steps)), outcome.value(index))
    return next(n for n in candidates if first.place(n) != second.place(n))


class Sighting(NamedTuple):
    """Where one side has an element. `offset` is in bytes."""

    side: str
    element: Coordinates
    block: int
    partition: int
    offset: int

    @staticmethod
    def of(side: str, placement: Placement, index: int, bits: int) -> Sighting:
        block, partition, offset = placement.place(index)
        element = unflatten(index, placement.shape)
        return Sighting(side, element, block, partition, offset * max(bits, 8) // 8)

    def __str__(self) -> str:
        owners = [f" of partition {self.partition}"] * bool(self.partition)
        return f"byte {self.offset}" + "".join(owners) + f" in CTA {self.block}" * bool(self.block)


def sightings_table(*sightings: Sighting) -> Table:
    columns = [name for name in ("block", "partition") if any(getattr(s, name) for s in sightings)]
    rows = tuple(
        (s.side, str(list(s.element)), *(str(getattr(s, name)) for name in [*columns, "offset"]))
        for s in sightings
    )
    return Table(("", "element", *columns, "byte offset"), rows)


def sightings_json(*sightings: Sighting) -> dict[str, Any]:
    return {
        "places": [
            {
                "side": s.side,
                "element": list(s.element),
                "block": s.block,
                "partition": s.partition,
                "byte_offset": s.offset,
            }
            for s in sightings
        ]
    }
