"""How Triton 3.9 lowers a `ttg.convert_layout`."""

from __future__ import annotations

from enum import StrEnum

from verifier.core.caches import remembered
from verifier.encodings import LinearLayout, NoLayoutError, layout_of
from verifier.encodings.conversions import INPUTS, Bases, shuffle_obstacle, stays_within
from verifier.ir.module import Form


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
    if any(source.count(name) != result.count(name) for name in INPUTS[1:]):
        return Cost.UNKNOWN, "the two layouts have different numbers of lanes, warps or CTAs"
    held, wanted = source.distinct.bases, result.distinct.bases
    if held == wanted:
        return Cost.FREE, "both encodings are one layout"
    if all(held[name] == wanted[name] for name in INPUTS[1:]) and stays_within(
        held, wanted, "lane"
    ):
        return Cost.REGISTER_MOVES, "each thread holds its elements, in another order"
    if not stays_within(held, wanted, "block"):
        return Cost.ACROSS_CTAS, "a CTA needs elements that only another holds"
    if not stays_within(held, wanted, "warp"):
        return Cost.SHARED_MEMORY, "a warp needs elements that only another holds"
    if obstacle := _mixed_bases(held, wanted) or shuffle_obstacle(held, wanted, forced):
        return Cost.SHARED_MEMORY, f"elements stay in their warp, but {obstacle}"
    return Cost.WARP_SHUFFLES, "elements change lane within their warp"


def _mixed_bases(held: Bases, wanted: Bases) -> str | None:
    for bases in (held, wanted):
        used = [basis for vectors in bases.values() for basis in vectors if basis]
        if len(set(used)) < len(used) or any(basis.bit_count() > 1 for basis in used):
            return "Triton shuffles only between layouts whose bases are distinct single bits"
    return None
