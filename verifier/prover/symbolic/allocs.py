"""Which allocs of a function on memrefs are private, and which memref an op writes."""

from __future__ import annotations

from verifier.ir.module import Op, Value
from verifier.ir.types import MemRefType
from verifier.ops.meanings.on_memrefs import Alloc, Cast, Copy, Fill, Get, Set, Snapshot, Subview
from verifier.ops.outlines import is_structured, modelled_as

_VIEWS = (Subview, Cast)
_WRITES = (Copy, Fill, Set)
_ACCESSES = (*_VIEWS, *_WRITES, Get, Snapshot)


def private_views(function: Op) -> dict[Value, Value]:
    """Each view of an alloc that only modelled ops touch, with that alloc's result."""
    allocs: dict[Value, Value] = {}
    shared: set[Value] = set()
    pending = [
        (op, True) for op in reversed([op for block in function.regions[0] for op in block.ops])
    ]
    while pending:
        op, is_run = pending.pop()
        meaning = modelled_as(op) if is_run else None
        if isinstance(meaning, Alloc):
            allocs[op.results[0]] = op.results[0]
        elif isinstance(meaning, _VIEWS) and op.operands[0] in allocs:
            allocs[op.results[0]] = allocs[op.operands[0]]
        elif not isinstance(meaning, _ACCESSES):
            shared.update(allocs[value] for value in op.operands if value in allocs)
        enters = is_run and is_structured(op)  # all that another op's regions use is shared
        inner = [each for block in op.blocks for each in block.ops]
        pending += [(each, enters) for each in reversed(inner)]
    return {view: alloc for view, alloc in allocs.items() if alloc not in shared}


def written_view(op: Op) -> Value | None:
    """The memref that the op writes to, if there is one."""
    if not isinstance(op.form.meaning, _WRITES):
        return None
    target = op.operands[1]
    return target if isinstance(target.type, MemRefType) else None
