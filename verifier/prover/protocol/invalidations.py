"""The waits that may still cover an arrival at a barrier which is already invalidated.

PTX leaves such an arrival undefined. Triton 3.8's warp specialisation has one: it invalidates the
operands' barriers, and only then waits for the last MMA. The arrival changes only the barrier's
bytes, so it is taken to do no harm if it is awaited before any op can give them another use.
"""

from __future__ import annotations

from collections.abc import Iterable

from verifier.core.caches import remembered
from verifier.ir.module import Form, Op
from verifier.ops.meanings.asynchronous import AwaitPhase, Fence, InvalidateBarrier
from verifier.ops.meanings.on_memory import Free, Pointers, Read, Slice
from verifier.ops.meanings.on_tensors import AddPointer, Constant, Grid, Map, Range, Reindex, Select

_IN_REGISTERS = AddPointer | Constant | Grid | Map | Range | Reindex | Select | Slice


def timely_waits(owners: Iterable[Op]) -> dict[Op, list[Op]]:
    """For each invalidation in the blocks of these ops, the waits that follow it soon enough."""
    found: dict[Op, list[Op]] = {}
    for block in (block for owner in owners for block in owner.blocks):
        waits: list[Op] = []
        for op in reversed(block.ops):
            if isinstance(op.form.meaning, InvalidateBarrier):
                found[op] = waits
            elif isinstance(op.form.meaning, AwaitPhase):
                waits = [op, *waits]
            elif waits and not leaves_shared_memory(op.form):
                waits = []
    return found


@remembered(50_000)
def leaves_shared_memory(form: Form) -> bool:
    """Whether the op writes no shared memory, not even scratch, and signals no other partition."""
    meaning = form.meaning
    is_load = isinstance(meaning, Read) and isinstance(meaning.place, Pointers)
    return is_load or isinstance(meaning, _IN_REGISTERS | Fence | Free)
