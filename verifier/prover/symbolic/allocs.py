"""Which allocs of a function on memrefs are private, and which memref an op writes."""

from __future__ import annotations

from collections.abc import Mapping

from verifier.ir.module import Op, Value
from verifier.ir.types import UNPRINTED, MemRefType, TensorType
from verifier.ops.meanings.control_flow import For, While
from verifier.ops.meanings.on_memrefs import Alloc, Cast, Copy, Fill, Get, Set, Snapshot, Subview
from verifier.ops.outlines import is_structured, modelled_as

_VIEWS = (Subview, Cast)
_WRITES = (Copy, Fill, Set)
_ACCESSES = (*_VIEWS, *_WRITES, Get, Snapshot)


def private_views(function: Op) -> dict[Value, Value]:
    """Each view of an alloc that only modelled ops touch, with that alloc's result."""
    allocs: dict[Value, Value] = {}
    shared: set[Value] = set()
    accesses = (*_VIEWS, *_WRITES, Get) if _gives_buffer_of_tensor(function) else _ACCESSES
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
        elif not isinstance(meaning, accesses):
            shared.update(allocs[value] for value in op.operands if value in allocs)
        enters = is_run and is_structured(op)  # all that another op's regions use is shared
        inner = [each for block in op.blocks for each in block.ops]
        pending += [(each, enters) for each in reversed(inner)]
    return {view: alloc for view, alloc in allocs.items() if alloc not in shared}


def _gives_buffer_of_tensor(function: Op) -> bool:
    """Whether an op that is not modelled may turn a tensor back into the memref that it is from."""
    ops = list(function.walk())
    uses = (each for op in ops for each in zip(op.operands, op.form.operand_types, strict=False))
    no_memrefs = {
        x for x, printed in uses if not isinstance(printed, MemRefType) and printed is not UNPRINTED
    }
    return any(
        any(
            isinstance(x.type, MemRefType) or (x.type is UNPRINTED and x not in no_memrefs)
            for x in op.results
        )
        and not (is_structured(op) or modelled_as(op))
        and any(
            isinstance(x.type, TensorType) or x.type is UNPRINTED
            for inner in op.walk()
            for x in inner.operands
        )
        for op in ops
    )


def written_view(op: Op) -> Value | None:
    """The memref that the op writes to, if there is one."""
    if not isinstance(op.form.meaning, _WRITES):
        return None
    target = op.operands[1]
    return target if isinstance(op.form.operand_types[1], MemRefType) else None


def other_readers(function: Op, reader: Op, allocs: Mapping[Value, Value]) -> tuple[int, int]:
    """How many other ops take a tensor of the reader's alloc, and how many read it otherwise.

    Its own next run takes one, in a loop that neither allocates nor writes the buffer.
    """
    alloc, ops = allocs[reader.operands[0]], list(function.walk())
    reads = (op for op in ops if isinstance(op.form.meaning, Copy | Get | Snapshot))
    writes = {op for op in ops if (view := written_view(op)) and allocs.get(view) is alloc}
    writes.update(op for op in ops if alloc in op.results)
    loops = (set(op.walk()) for op in ops if isinstance(op.form.meaning, For | While))
    repeats = any(reader in loop and writes.isdisjoint(loop) for loop in loops)
    others = [op for op in reads if op is not reader and allocs.get(op.operands[0]) is alloc]
    tensors = sum(isinstance(op.form.meaning, Snapshot) for op in others)
    return repeats + tensors, len(others) - tensors
