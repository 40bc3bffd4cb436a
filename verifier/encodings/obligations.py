"""What a view op requires of two layouts, checked by elimination or stated for Z3.

The layouts are those of a source and a result whose shapes fit the op, without their duplicate
registers. Each op's own obligation is in its definition, in `verifier.ops`.
"""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.core.solver import Formula
from verifier.encodings import gf2
from verifier.encodings.errors import NoLayoutError
from verifier.encodings.gf2 import Matrix
from verifier.encodings.layout import LinearLayout, flatten
from verifier.encodings.lookup import layout_of
from verifier.encodings.views import (
    Fault,
    Pairing,
    SameThread,
    Side,
    misplacement,
    relabelling,
    replication_fault,
)
from verifier.ir.types import Type

OPERANDS = ("first operand", "second operand")


class Obligation(NamedTuple):
    """Claims that must all hold. With `reorders`, the op may also renumber the elements."""

    claims: tuple[SameThread, ...]
    reorders: bool = False

    def fault(self) -> Fault | None:
        if self.reorders:
            return replication_fault(self.claims[0].holds, self.claims[0].needs)
        return next(filter(None, map(misplacement, self.claims)), None)

    def violation(self) -> Formula:
        """True of a register, lane, warp and block at which a claim fails."""
        import z3

        layouts = [side.whole for claim in self.claims for side in (claim.needs, claim.holds)]
        width = 1 + max(max(layout.element_bits, len(layout.matrix)) for layout in layouts)
        location = {name: z3.BitVec(name, width) for name in layouts[0].bases}
        failures = []
        for claim in self.claims:
            read = location
            if claim.searches:
                register = gf2.apply_wordwise(claim.register_choice(), location["register"])
                read = location | {"register": register}
            failures.append(_point(claim.needs, location) != _point(claim.holds, read))
        return z3.Or(failures) if len(failures) > 1 else failures[0]


def _point(side: Side, location: dict[str, Formula]) -> Formula:
    layout = side.whole
    if len(layout.shape) > 1:
        coordinates = [layout.component(dim).formula(location) for dim in range(len(layout.shape))]
        index = flatten(coordinates, layout.shape)
    else:
        index = layout.formula(location)
    return index if side.to_common is None else gf2.apply_wordwise(side.to_common, index)


def same_order(source: LinearLayout, result: LinearLayout) -> Obligation:
    return Obligation((SameThread(Side("result", result), Side("source", source)),))


def any_order(source: LinearLayout, result: LinearLayout) -> Obligation:
    return _relabelled(Side("source", source), Side("result", result))


def concatenation(source: LinearLayout, result: LinearLayout) -> Obligation:
    pairing = Pairing(OPERANDS, source.element_bits, len(source.bases["register"]))
    return _relabelled(Side("source", source, pairing=pairing), Side("result", result))


def _relabelled(source: Side, result: Side) -> Obligation:
    """Each side's element is a function of the other's, so the result is a permutation."""
    claims = (
        SameThread(needs._replace(to_common=relabelling(needs.whole, holds.whole)), holds)
        for needs, holds in ((result, source), (source, result))
    )
    return Obligation(tuple(claims), reorders=True)


@remembered()
def reorder_map(source: Type, result: Type) -> Matrix | None:
    """The order that an `allow_reorder` reshape or a `tt.cat` really gives.

    For each bit of the result's row-major index, it has the source index that the bit XORs in. A
    cat's second operand lies above its first. None if a layout is not known or the op is invalid.
    """
    try:
        held, wanted = layout_of(source).distinct, layout_of(result).distinct
    except NoLayoutError:
        return None
    state = {0: any_order, 1: concatenation}.get(wanted.element_bits - held.element_bits)
    if state is None or not all("lane" in x.bases and x.is_surjective for x in (held, wanted)):
        return None
    obligation = state(held, wanted)
    return None if obligation.fault() else obligation.claims[0].needs.to_common
