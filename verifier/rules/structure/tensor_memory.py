"""Loads and stores of Blackwell's tensor memory."""

from __future__ import annotations

from collections.abc import Iterator

from verifier.core.findings import Finding, Verdict
from verifier.encodings import (
    LinearLayout,
    NoLayoutError,
    TensorMemory,
    describe_location,
    encoding_of,
    layout_of,
    short_spelling,
)
from verifier.encodings.gf2 import Span, apply
from verifier.encodings.layout import Coordinates, Location, flatten
from verifier.ir.module import Form
from verifier.ir.types import MemDescType, TensorType
from verifier.rules.registry import Context, form_rule

_ROW_BITS_OF_A_WARP = 5
_WARPS_OF_A_GROUP = 4


@form_rule("tensor-memory-out-of-reach", lambda spec: spec.memory is TensorMemory)
def tensor_memory_access(form: Form, context: Context) -> Finding | None:
    """Each warp holds only elements that lie in its own rows of tensor memory.

    Tensor memory has 128 rows in each CTA, and warp `w` can reach only the 32 from `32 * (w % 4)`
    on. So the register layout of a load, a store or an initialised allocation must give warps and
    CTAs the rows that the buffer's encoding has there.

    To fix it, access the buffer in the layout that Triton picks for it, and convert afterwards.

    This is necessary and not sufficient: within a warp, the lanes must also match the shape of one
    of the `tcgen05` instructions, which is left to Triton's verifier. Buffers that CTAs share in
    the spelling of releases up to 3.7 are not checked.
    """
    types = form.operand_types + form.result_types
    tensor = next((type_ for type_ in types if isinstance(type_, TensorType)), None)
    buffer = next((type_ for type_ in types if isinstance(type_, MemDescType)), None)
    if tensor is None or buffer is None or tensor.shape != buffer.shape:
        return None
    try:
        registers, memory = layout_of(tensor), layout_of(buffer)
        ctas = encoding_of(buffer.encoding).ctas
    except NoLayoutError:
        context.skipped["tensor-memory accesses without a known layout"] += 1
        return None
    is_part = len(tensor.shape) == 2 and all(map(int.__le__, tensor.shape, memory.shape))
    if not ("row" in memory.bases and is_part and ctas == registers.count("block")):
        context.skipped["tensor-memory accesses whose buffer is of another kind"] += 1
        return None
    if ctas != memory.count("block"):
        context.skipped["tensor-memory accesses of several CTAs, up to Triton 3.7"] += 1
        return None
    for location, element in _out_of_reach(registers, memory):
        first = location["warp"] % _WARPS_OF_A_GROUP << _ROW_BITS_OF_A_WARP
        cell = memory.holder(element) or {}
        where = f"lies at {describe_location(cell)}" if cell else "is not in the buffer"
        return Finding(
            "tensor-memory-out-of-reach",
            Verdict.REFUTED,
            f"this {form.name} gives a warp an element outside its rows of tensor memory",
            notes=(
                f"Element {list(element)} is held at {describe_location(location)}, and {where}."
                f" That warp reaches rows {first} to {first + 31} of its own CTA.",
                f"registers: {short_spelling(tensor.encoding)}",
                f"buffer: {short_spelling(buffer.encoding)}",
            ),
            help="access the buffer in a layout that gives each warp its 32 rows, and then convert",
            counterexample={"element": list(element), "held_at": location, "stored_at": cell},
        )
    return None


def _out_of_reach(
    registers: LinearLayout, memory: LinearLayout
) -> Iterator[tuple[Location, Coordinates]]:
    """Each location whose element lies outside its warp's rows, with that element.

    Both layouts are linear, so it is enough to try the locations that have one bit set.
    """
    rows = memory.bases["row"]
    reachable = Span(rows[:_ROW_BITS_OF_A_WARP] + memory.bases["col"])
    for bit in range(len(registers.matrix)):
        location = registers.location(1 << bit)
        element = registers.element_at(location)
        corner = apply(rows[_ROW_BITS_OF_A_WARP:], location["warp"] % _WARPS_OF_A_GROUP)
        corner ^= apply(memory.bases["block"], location["block"])
        if reachable.solve(flatten(element, memory.shape) ^ corner) is None:
            yield location, element
