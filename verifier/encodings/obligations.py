"""One obligation for each kind of view op, and its statement for Z3.

Each function takes the layouts of a source and a result whose shapes fit the op, without their
duplicate registers.
"""

from __future__ import annotations

from functools import cache
from math import prod
from typing import NamedTuple

from verifier.core.solver import Formula
from verifier.encodings import gf2
from verifier.encodings.errors import NoLayoutError
from verifier.encodings.gf2 import Matrix, log2
from verifier.encodings.layout import LinearLayout, flatten
from verifier.encodings.lookup import layout_of
from verifier.encodings.views import (
    Claim,
    Fault,
    Pairing,
    Side,
    misplacement,
    relabelling,
    replication_fault,
)
from verifier.ir.types import Type

_OPERANDS = ("first operand", "second operand")


class Obligation(NamedTuple):
    """With `reorders`, the claims rest on a relabelling of the elements that elimination chose."""

    claims: tuple[Claim, ...]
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
    return Obligation((Claim(Side("result", result), Side("source", source)),))


def any_order(source: LinearLayout, result: LinearLayout) -> Obligation:
    return _relabelled(Side("source", source), Side("result", result))


def concatenation(source: LinearLayout, result: LinearLayout) -> Obligation:
    pairing = Pairing(_OPERANDS, source.element_bits, len(source.bases["register"]))
    return _relabelled(Side("source", source, pairing=pairing), Side("result", result))


def _relabelled(source: Side, result: Side) -> Obligation:
    """Each side's element is a function of the other's, so the result is a permutation."""
    claims = (
        Claim(needs._replace(to_common=relabelling(needs.whole, holds.whole)), holds)
        for needs, holds in ((result, source), (source, result))
    )
    return Obligation(tuple(claims), reorders=True)


def transposition(source: LinearLayout, result: LinearLayout, reads: Matrix) -> Obligation:
    """`reads` gives the index in the source of each index of the result."""
    return Obligation((Claim(Side("result", result, reads), Side("source", source)),))


def split(source: LinearLayout, result: LinearLayout) -> Obligation:
    halves = _halves("result", ("first result", "second result"), result, source)
    return Obligation((Claim(halves, Side("source", source)),))


def join(source: LinearLayout, result: LinearLayout) -> Obligation:
    return Obligation(
        (Claim(Side("result", result), _halves("source", _OPERANDS, source, result)),)
    )


def _halves(name: str, names: tuple[str, str], half: LinearLayout, whole: LinearLayout) -> Side:
    """The lowering finds the register bit that runs along the last dimension, wherever it is."""
    registers = whole.bases["register"][: len(half.bases["register"]) + 1]
    return Side(name, half, pairing=Pairing(names, 0, registers.index(1) if 1 in registers else 0))


def unpacking(source: LinearLayout, result: LinearLayout, axis: int) -> Obligation:
    pairing = Pairing(
        ("low nibble of source", "high nibble of source"), _first_bit(source, axis), 0
    )
    return Obligation((Claim(Side("result", result), Side("source", source, pairing=pairing)),))


def broadcast(source: LinearLayout, result: LinearLayout, reads: Matrix) -> Obligation:
    claim = Claim(Side("result", result, reads), Side("source", source), searches=True)
    return Obligation((claim,))


def reduction(source: LinearLayout, result: LinearLayout, axis: int) -> Obligation:
    """A thread holds a result element exactly if it holds one of those that are reduced into it."""
    kept, first = gf2.identity(result.element_bits), _first_bit(source, axis)
    parts = Side("source", source, kept[:first] + (0,) * log2(source.shape[axis]) + kept[first:])
    totals = Side("result", result)
    return Obligation((Claim(totals, parts, searches=True), Claim(parts, totals, searches=True)))


def _first_bit(layout: LinearLayout, axis: int) -> int:
    return log2(prod(layout.shape[axis + 1 :]))


@cache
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
