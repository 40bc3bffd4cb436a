"""What a view op claims of its two layouts, stated as an equality of linear maps.

A view op is lowered to a choice of source register for each result register, the same in every
thread. Both sides map their elements into one common space, and the claim is that the chosen
register holds the right point of it. Elimination finds the choice, or a slot at which none works.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.encodings import gf2
from verifier.encodings.gf2 import Matrix, Span, log2
from verifier.encodings.layout import Coordinates, LinearLayout, Location


class Pairing(NamedTuple):
    """Two tensors of one layout taken as one, such as the results of a split.

    The bit that tells them apart is put in at these positions of the index and the register.
    """

    names: tuple[str, str]
    index_bit: int
    register_bit: int


class Place(NamedTuple):
    """An element of one of an op's tensors, and where it is held."""

    side: str
    tensor: str
    element: Coordinates
    location: Location


class Side(NamedTuple):
    """The source or the result. `to_common` maps its row-major indices; None is the identity."""

    name: str
    layout: LinearLayout
    to_common: Matrix | None = None
    pairing: Pairing | None = None

    @property
    def whole(self) -> LinearLayout:
        """The layout, or that of both paired tensors as one flat tensor."""
        if self.pairing is None:
            return self.layout
        return doubled(self.layout, self.pairing.index_bit, self.pairing.register_bit)

    @property
    def common(self) -> dict[str, Matrix]:
        if self.to_common is None:
            return self.whole.bases
        return {name: gf2.compose(self.to_common, bases) for name, bases in self.whole.inputs}

    def place(self, location: Location) -> Place:
        """What a location of `whole` is in terms of the op's own tensors."""
        name, register = self.name, location["register"]
        if self.pairing:
            bit = self.pairing.register_bit
            name = self.pairing.names[register >> bit & 1]
            location = location | {"register": register >> bit + 1 << bit | register % (1 << bit)}
        return Place(self.name, name, self.layout.element_at(location), location)


class SameThread(NamedTuple):
    """Each location of `needs` finds its element in `holds`, in the same thread.

    It finds it in the same register too, unless the lowering `searches` for the register.
    """

    needs: Side
    holds: Side
    searches: bool = False

    def register_choice(self) -> Matrix:
        wanted = self.needs.common["register"]
        if not self.searches:
            return gf2.identity(len(wanted))
        held = Span(self.holds.common["register"])
        return tuple(held.divide(basis)[1] for basis in wanted)


class Misplaced(NamedTuple):
    """The lowering pairs `wanted` with `found`; the element that belongs there is at `actual`."""

    wanted: Place
    found: Place | None
    actual: Place | None
    across_threads: bool


class Unmatched(NamedTuple):
    """The fault that the two sides of a view have different counts of one input.

    `extra` is in a register, lane, warp or block that the `other` side does not have.
    """

    extra: Place
    other: str
    input: str
    counts: tuple[int, int]


class Replicated(NamedTuple):
    """Two locations hold one element on one side, and two elements on the other."""

    same: tuple[Place, Place]
    different: tuple[Place, Place]


Fault = Misplaced | Unmatched | Replicated
_THREAD = ("lane", "warp", "block")


def doubled(layout: LinearLayout, index_bit: int, register_bit: int) -> LinearLayout:
    """A flat layout of twice the elements, with a new index bit that is a new register bit."""
    low = (1 << index_bit) - 1
    bases = {name: [(v & ~low) << 1 | v & low for v in vs] for name, vs in layout.inputs}
    bases["register"].insert(register_bit, 1 << index_bit)
    inputs = tuple((name, tuple(vectors)) for name, vectors in bases.items())
    return LinearLayout((2 << layout.element_bits,), inputs)


def unmatched(first: Side, second: Side, inputs: tuple[str, ...] = _THREAD) -> Unmatched | None:
    for name in inputs:
        fewer, more = sorted((first, second), key=lambda side: side.whole.count(name))
        counts = more.whole.count(name), fewer.whole.count(name)
        if counts[0] != counts[1]:
            extra = more.place(more.whole.location(0) | {name: counts[1]})
            return Unmatched(extra, fewer.name, name, counts)
    return None


def misplacement(claim: SameThread) -> Misplaced | Unmatched | None:
    """Both sides are linear, so a claim that holds for each basis holds everywhere."""
    needs, holds = claim.needs, claim.holds
    wanted, held = needs.common, holds.common
    if claim.searches:
        held = held | {"register": gf2.compose(held["register"], claim.register_choice())}
    if wanted == held:
        return None
    if fault := unmatched(needs, holds):
        return fault
    faults = list(_misplaced_bases(claim))
    if across := next((fault for fault in faults if fault.across_threads), None):
        return across
    surplus = None if claim.searches else unmatched(needs, holds, ("register",))
    return surplus or next(iter(faults), None)


def _misplaced_bases(claim: SameThread) -> Iterator[Misplaced]:
    wanted, held = claim.needs.common, claim.holds.common
    chosen = claim.register_choice()
    layout, registers = claim.holds.whole, Span(held["register"])
    everywhere = Span(basis for bases in held.values() for basis in bases)
    for slot in gf2.identity(len(claim.needs.whole.matrix)):
        at = claim.needs.whole.location(slot)
        read = at | {"register": gf2.apply(chosen, at["register"])}
        point = _point(wanted, at)
        if point == _point(held, read):
            continue
        nearby = registers.solve(point ^ _point(held, at | {"register": 0}))
        if nearby is not None:
            actual = claim.holds.place(at | {"register": nearby})
        elif (holder := everywhere.solve(point)) is not None:
            actual = claim.holds.place(layout.location(holder))
        else:
            actual = None
        found = claim.holds.place(read) if read["register"] < layout.count("register") else None
        yield Misplaced(claim.needs.place(at), found, actual, nearby is None)


def _point(bases: dict[str, Matrix], location: Location) -> int:
    point = 0
    for name, value in location.items():
        point ^= gf2.apply(bases[name], value)
    return point


def replication_fault(source: Side, result: Side) -> Replicated | Unmatched | None:
    """Whether the two sides have different kernels, which no relabelling of elements mends."""
    if fault := unmatched(source, result, (*_THREAD, "register")):
        return fault
    for copied, other in ((source, result), (result, source)):
        for slot in copied.whole.span.kernel:
            if gf2.apply(other.whole.matrix, slot):
                # Any two slots that differ by `slot` will do; these have the fewest bits set.
                top = 1 << log2(slot)
                a, b = map(copied.whole.location, (slot ^ top, top))
                return Replicated(
                    (copied.place(a), copied.place(b)), (other.place(a), other.place(b))
                )
    return None


def relabelling(first: LinearLayout, second: LinearLayout) -> Matrix:
    """From an element of `first` to the element that `second` has in its first holder's slot."""
    slots = (first.span.divide(element)[1] for element in gf2.identity(first.element_bits))
    return gf2.compose(second.matrix, slots)
