"""What can be told of a function on memrefs without running it: its promises and its allocs."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.core.findings import Excerpt
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemRefType
from verifier.ops.meanings import Assume, Yield
from verifier.ops.memref_meanings import Alloc, Cast, Copy, Fill, Get, Set, Snapshot, Subview
from verifier.ops.outlines import is_pointwise, is_structured, modelled_as
from verifier.prover.interfaces import argument_attributes
from verifier.prover.kernel.terms import is_integer, width_of

_VIEWS = (Subview, Cast)
_WRITES = (Copy, Fill, Set)
_ACCESSES = (*_VIEWS, *_WRITES, Get, Snapshot)


def excerpt_of(module: Module, op: Op, label: str = "") -> Excerpt:
    return Excerpt.of(module.source, op.line, label, op.name)


def divisors_of(function: Op) -> dict[int, int]:
    """What `tt.divisibility` promises of the integer arguments, by position."""
    divisors = {}
    for position, argument in enumerate(function.regions[0][0].arguments):
        divisor = argument_attributes(function, position).get("tt.divisibility")
        is_number = is_integer(argument.type) and isinstance(divisor, int)
        if is_number and divisor and 1 < divisor < 2 ** (width_of(argument.type) - 1):
            divisors[position] = divisor
    return divisors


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
        inner = [each for region in op.regions for block in region for each in block.ops]
        pending += [(each, enters) for each in reversed(inner)]
    return {view: alloc for view, alloc in allocs.items() if alloc not in shared}


def written_view(op: Op) -> Value | None:
    if not isinstance(op.form.meaning, _WRITES):
        return None
    target = op.operands[1]
    return target if isinstance(target.type, MemRefType) else None


def may_write_outside(op: Op, views: dict[Value, Value]) -> bool:
    """Whether it, or an op within it, may change memory other than that of private allocs."""
    for inner in op.walk():
        meaning, target = modelled_as(inner), written_view(inner)
        is_inert = isinstance(inner.form.meaning, Yield | Assume)
        if not (meaning or is_inert or is_pointwise(inner.form) or is_structured(inner)):
            return True
        touched = inner.results[0] if isinstance(meaning, Alloc) else target
        if touched and touched not in views:
            return True
    return False


def written_allocs(ops: Iterable[Op], views: dict[Value, Value]) -> list[Value]:
    """In the order of their first writes."""
    targets = filter(None, map(written_view, ops))
    return list(dict.fromkeys(views[target] for target in targets if target in views))
