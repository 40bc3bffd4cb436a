"""Where a pass has placed an allocation in shared or tensor memory."""

from __future__ import annotations

from typing import NamedTuple

from verifier.ir.module import Module, Op
from verifier.ir.types import MemDescType
from verifier.replay.number_formats import size_of

_COLUMN_BYTES = 128 * 4  # of tensor memory


class PlacedRange(NamedTuple):
    """Bytes of shared memory, or columns of tensor memory, that an allocation surely covers.

    Offsets count from the start of a `space`: a function's frame, and a row of tensor memory.
    """

    space: tuple[str | None, int | None]
    start: int
    end: int

    def overlaps(self, other: PlacedRange) -> bool:
        return self.space == other.space and self.start < other.end and other.start < self.end


def placement_of(module: Module, alloc: Op) -> PlacedRange | None:
    """The range of a placed allocation, without padding and copies of elements, or None."""
    attributes, type_ = alloc.form.attributes, alloc.form.result_types[0]
    row = attributes.get("tensor_memory_row_offset")
    start = attributes.get("allocation.offset" if row is None else "tensor_memory_col_offset")
    if not isinstance(start, int) or not isinstance(type_, MemDescType):
        return None
    size = type_.size * size_of(type_.element) // module.attributes.get("ttg.num-ctas", 1)
    size //= 1 if row is None else _COLUMN_BYTES
    return PlacedRange((module.function_at(alloc.line), row), start, start + max(size, 1))
