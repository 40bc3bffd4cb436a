"""The order that an `allow_reorder` reshape or a `tt.cat` really gives its result."""

from __future__ import annotations

from functools import cache

from verifier.encodings import gf2
from verifier.encodings.errors import NoLayoutError
from verifier.encodings.gf2 import Matrix
from verifier.encodings.layout import LinearLayout
from verifier.encodings.lookup import layout_of
from verifier.ir.types import Type


@cache
def reorder_map(source: Type, result: Type) -> Matrix | None:
    """For each bit of the result's row-major index, the source index that it XORs in.

    A result of twice the size is that of a `tt.cat`, whose second operand lies above the first.
    None if a layout is not known, or if the op is invalid.
    """
    try:
        held, wanted = layout_of(source).distinct, layout_of(result).distinct
    except NoLayoutError:
        return None
    if wanted.element_bits == held.element_bits + 1:
        held = stacked(held)
    alike = [len(bases) for _, bases in held.inputs] == [len(bases) for _, bases in wanted.inputs]
    if not (alike and held.element_bits == wanted.element_bits and held.is_surjective):
        return None
    order = relabelling(wanted, held)
    return order if tuple(gf2.apply(order, v) for v in wanted.matrix) == held.matrix else None


def stacked(layout: LinearLayout) -> LinearLayout:
    """Two tensors of one layout as one, with the second's registers after the first's."""
    registers = (*layout.bases["register"], 1 << layout.element_bits)
    return layout.with_bases("register", registers).reshaped((2, *layout.shape))


def relabelling(first: LinearLayout, second: LinearLayout) -> Matrix:
    """From an element of `first` to the element that `second` has in its first holder's slot."""
    slots = (first.span.divide(element)[1] for element in gf2.identity(first.element_bits))
    return tuple(gf2.apply(second.matrix, slot) for slot in slots)
