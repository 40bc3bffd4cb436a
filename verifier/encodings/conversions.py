"""What a conversion between two distributed layouts has to move, and whether shuffles can."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from verifier.encodings.gf2 import Matrix, Span

Bases: TypeAlias = Mapping[str, Matrix]
INPUTS = ("register", "lane", "warp", "block")


def stays_within(held: Bases, wanted: Bases, unit: str) -> bool:
    """Whether each lane, warp or block already holds all that it is to hold."""
    inner, outer = INPUTS[: INPUTS.index(unit)], INPUTS[INPUTS.index(unit) :]
    own = Span(basis for name in inner for basis in held[name])
    needed = [basis for name in inner for basis in wanted[name]]
    needed += [a ^ b for name in outer for a, b in zip(held[name], wanted[name], strict=False)]
    return all(own.solve(basis) is not None for basis in needed)


def shuffle_obstacle(held: Bases, wanted: Bases, forced: bool) -> str | None:
    """Why Triton does not shuffle elements that stay in their warp, if the registers are why.

    With `forced`, it uses shuffles however many it needs.
    """
    if {*held["register"]} & {*wanted["warp"], *wanted["block"]} - {0}:
        return "the register to read would depend on the warp or the CTA"
    sides = (held, wanted), (wanted, held)
    swaps = max(len({*a["register"]} & {*b["lane"]} - {0}) for a, b in sides)
    if swaps > 1 and not forced:
        return f"{swaps} register bits trade with lane bits, and Triton shuffles for one at most"
    return None
