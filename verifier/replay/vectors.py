"""The vectors in which a thread accesses global memory, and whether the addresses allow them.

The lowering trusts an op's `contiguity` and the hints on its addresses. Where they are false, one
wide access is misaligned, or fills a thread's registers with the wrong elements.
"""

from __future__ import annotations

import numpy as np

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, layout_of
from verifier.encodings.gf2 import apply_wordwise, log2
from verifier.encodings.layout import LinearLayout
from verifier.ir.types import Type
from verifier.replay.element_text import spell_index
from verifier.replay.number_formats import Array

WIDEST_BYTES = 16


def register_layout(type_: Type) -> LinearLayout | None:
    """The layout of a tensor, without duplicate registers, if it has one."""
    try:
        return layout_of(type_).distinct
    except NoLayoutError:
        return None


def neighbours_in_a_thread(layout: LinearLayout) -> int:
    """How many of a thread's first registers hold neighbours along one axis."""
    registers = layout.bases["register"]
    longest = 1
    for axis, size in enumerate(layout.shape):
        steps = [basis == 1 << layout.first_bit(axis) + bit for bit, basis in enumerate(registers)]
        longest = max(longest, min(1 << [*steps, False].index(False), size))
    return longest


@remembered(64)
def _vectors(layout: LinearLayout, width: int) -> Array:
    """A row for each vector, with the positions of its elements."""
    bases = tuple(filter(None, layout.matrix))
    return np.asarray(apply_wordwise(bases, np.arange(1 << len(bases)))).reshape(-1, width)


def vector_fault(
    layout: LinearLayout, width: int, addresses: Array, active: Array, size: int, must_align: bool
) -> str | None:
    """Why the active elements, of `size` bytes each, cannot be accessed `width` at a time."""
    width = min(1 << log2(width), layout.count("register"), max(WIDEST_BYTES // size, 1))
    if width == 1:
        return None
    vectors = _vectors(layout, width)
    vectors = vectors[active.ravel()[vectors].all(axis=1)]
    own = addresses.ravel()[vectors]
    if len(apart := np.argwhere(own != own[:, :1] + size * np.arange(width))):
        row, column = apart[0]
        first, other = (spell_index(vectors[row, at], layout.shape) for at in (0, column))
        gap = (own[row, column] - own[row, 0]) // size
        return f"elements {first} and {other} share a vector, and are {gap} apart, not {column}"
    if must_align and len(odd := np.flatnonzero(own[:, 0] % (size * width))):
        first = spell_index(vectors[odd[0], 0], layout.shape)
        return f"the {size * width}-byte vector at element {first} is misaligned"
    return None
