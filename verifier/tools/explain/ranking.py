"""Which conversions and shared accesses of a module cost most."""

from __future__ import annotations

from typing import NamedTuple

from verifier.ir.module import Op
from verifier.ir.types import TensorType
from verifier.rules.lowering.threads import size_of
from verifier.tools.explain.costs import Cost, cost_of
from verifier.tools.explain.removal import Removal
from verifier.tools.explain.traffic import Basis, BufferAccess, Traffic

_BYTES_A_ROUND = 128
_CHEAPEST_FIRST = (Cost.UNKNOWN, *(cost for cost in Cost if cost is not Cost.UNKNOWN))


class Conversion(NamedTuple):
    """A layout conversion, with its cost and whether it can be removed.

    `depth` counts the loops round it. It has `traffic` if data changes thread.
    """

    op: Op
    cost: Cost
    why: str
    removal: Removal
    depth: int
    traffic: Traffic | None

    @property
    def tensor_bytes(self) -> int:
        type_ = self.op.form.result_types[0]
        return type_.size * size_of(type_) if isinstance(type_, TensorType) else 0

    @property
    def weight(self) -> tuple[int, ...]:
        """Greater for a dearer conversion. No depth makes up for data that stays in its thread."""
        if self.traffic and self.traffic.rounds:
            work = self.traffic.rounds
        else:
            work = self.tensor_bytes * 2 // _BYTES_A_ROUND  # a store and a load
        shuffles = self.traffic.shuffles if self.traffic else 0
        moves = (self.cost is not Cost.FREE) + (not self.cost.stays_in_thread)
        return moves, self.depth, _CHEAPEST_FIRST.index(self.cost), shuffles, work


class SharedAccess(NamedTuple):
    """A load or a store of a buffer. It has no `traffic` if its layouts are not known."""

    op: Op
    access: BufferAccess
    depth: int
    traffic: Traffic | None

    @property
    def weight(self) -> tuple[int, ...]:
        """Greater for a dearer access. One with a conflict comes before any without."""
        if self.traffic is None:
            return False, self.depth, 0
        return self.traffic.ways > 1, self.depth, self.traffic.rounds


def cost_given(conversion: Op, traffic: Traffic | None) -> tuple[Cost, str]:
    """As `cost_of`, unless the lowered code shows that its release took another way."""
    expected, why = cost_of(conversion.form)
    if traffic is None or traffic.basis is Basis.ESTIMATE or expected is Cost.ACROSS_CTAS:
        return expected, why
    if traffic.rounds or traffic.shuffles:
        found = Cost.SHARED_MEMORY if traffic.rounds else Cost.WARP_SHUFFLES
    else:
        found = expected if expected.stays_in_thread else Cost.REGISTER_MOVES
    if found is expected:
        return expected, why
    return found, f"as lowered in this log; by the layouts alone it would be {expected}: {why}"
