"""How Triton 3.9 lowers a `ttg.convert_layout`."""

from __future__ import annotations

from enum import StrEnum

from verifier.core.caches import remembered
from verifier.encodings import LinearLayout, NoLayoutError, layout_of
from verifier.encodings.gf2 import Matrix, Span
from verifier.ir.module import Form

Bases = dict[str, Matrix]
_INPUTS = ("register", "lane", "warp", "block")


class Cost(StrEnum):
    """How a conversion moves data, cheapest first. `unknown` is for a type without a layout."""

    FREE = "free"
    REGISTER_MOVES = "register-moves"
    WARP_SHUFFLES = "warp-shuffles"
    SHARED_MEMORY = "shared-memory"
    ACROSS_CTAS = "across-ctas"
    UNKNOWN = "unknown"

    @property
    def stays_in_thread(self) -> bool:
        return self in (Cost.FREE, Cost.REGISTER_MOVES)


@remembered()
def cost_of(conversion: Form) -> tuple[Cost, str]:
    """The class of a conversion, and why it is no cheaper."""
    try:
        source, result = map(layout_of, (*conversion.operand_types, *conversion.result_types))
    except NoLayoutError as error:
        return Cost.UNKNOWN, str(error)
    return cost_between(source, result, "force_warp_shuffle" in conversion.attributes)


def cost_between(
    source: LinearLayout, result: LinearLayout, forced: bool = False
) -> tuple[Cost, str]:
    """As `cost_of`, for two layouts. With `forced`, Triton uses shuffles however many it needs."""
    if source.shape != result.shape or source.bases.keys() != result.bases.keys():
        return Cost.UNKNOWN, "the two types are not tensors of one shape"
    if any(source.count(name) != result.count(name) for name in _INPUTS[1:]):
        return Cost.UNKNOWN, "the two layouts have different numbers of lanes, warps or CTAs"
    held, wanted = source.distinct.bases, result.distinct.bases
    if held == wanted:
        return Cost.FREE, "both encodings are one layout"
    if all(held[name] == wanted[name] for name in _INPUTS[1:]) and _stays(held, wanted, "lane"):
        return Cost.REGISTER_MOVES, "each thread holds its elements, in another order"
    if not _stays(held, wanted, "block"):
        return Cost.ACROSS_CTAS, "a CTA needs elements that only another holds"
    if not _stays(held, wanted, "warp"):
        return Cost.SHARED_MEMORY, "a warp needs elements that only another holds"
    if obstacle := _shuffle_obstacle(held, wanted, forced):
        return Cost.SHARED_MEMORY, f"elements stay in their warp, but {obstacle}"
    return Cost.WARP_SHUFFLES, "elements change lane within their warp"


def _stays(held: Bases, wanted: Bases, unit: str) -> bool:
    """Whether each lane, warp or block already holds all that it is to hold."""
    inner, outer = _INPUTS[: _INPUTS.index(unit)], _INPUTS[_INPUTS.index(unit) :]
    own = Span(basis for name in inner for basis in held[name])
    needed = [basis for name in inner for basis in wanted[name]]
    needed += [a ^ b for name in outer for a, b in zip(held[name], wanted[name], strict=True)]
    return all(own.solve(basis) is not None for basis in needed)


def _shuffle_obstacle(held: Bases, wanted: Bases, forced: bool) -> str | None:
    for bases in (held, wanted):
        used = [basis for vectors in bases.values() for basis in vectors if basis]
        if len(set(used)) < len(used) or any(basis.bit_count() > 1 for basis in used):
            return "Triton shuffles only between layouts whose bases are distinct single bits"
    if {*held["register"]} & {*wanted["warp"], *wanted["block"]}:
        return "the register to read would depend on the warp or the CTA"
    swaps = max(len({*a["register"]} & {*b["lane"]}) for a, b in ((held, wanted), (wanted, held)))
    if swaps > 1 and not forced:
        return f"{swaps} register bits trade with lane bits, and Triton shuffles for one at most"
    return None
