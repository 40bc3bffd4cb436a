"""For each ring, the row of values that stands for it, and the age that each op reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from verifier.ir.module import Op, Value
from verifier.ir.types import TensorType, contents_of, shape_of
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Reindex
from verifier.prover.protocol.program import UndecidedError
from verifier.prover.protocol.rings import Site, View


class Ring(NamedTuple):
    """A row of `length` values of one `type`.

    If it `keeps`, a write that is turned off shifts in the slot's old contents, and else poison.
    """

    allocation: Op
    type: TensorType
    length: int
    keeps: bool

    def age(self, site: Site) -> int | None:
        """None for an op that never needs the contents."""
        fitting = site.keeping if self.keeps else site.dropping
        return None if fitting < 0 else (fitting & -fitting).bit_length() - 1


def rings_of(
    sites: Mapping[tuple[Op, int], Site], definitions: Mapping[Value, Op]
) -> dict[Value, Ring]:
    """By allocation. A buffer that nothing accesses has no ring."""
    by_buffer: dict[Value, list[tuple[Op, Site]]] = {}
    for (op, _), site in sites.items():
        by_buffer.setdefault(site.view.allocation, []).append((op, site))
    return {buffer: _ring(definitions[buffer], uses) for buffer, uses in by_buffer.items()}


def _layout(view: View) -> object:
    return getattr(view.slot_type, "encoding", None)


def _ring(allocation: Op, uses: list[tuple[Op, Site]]) -> Ring:
    first = uses[0][1].view
    is_whole = first.slot is None or bool(allocation.operands)
    keeps = not all(site.dropping for _, site in uses)
    for op, site in uses:
        if _layout(site.view) is not _layout(first):
            raise UndecidedError(op, "sees its slot in another encoding than other ops do")
        if site.varies or (site.view.slot is None) != is_whole:
            raise UndecidedError(op, "does not always see its buffer through the same views")
        if not all(isinstance(by.form.meaning, Slice | Reindex) for by, _ in site.view.chain):
            raise UndecidedError(op, "sees its buffer as another type")
        if keeps and not site.keeping:
            raise UndecidedError(op, "does not always read a write of the same age")
    type_ = TensorType(shape_of(first.slot_type), contents_of(first.slot_type), None)
    ring = Ring(allocation, type_, 1, keeps)
    return ring._replace(length=1 + max(ring.age(site) or 0 for _, site in uses))
