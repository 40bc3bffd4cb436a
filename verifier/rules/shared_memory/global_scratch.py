"""Where a function's scratch in global memory lies, which holds its tensor maps."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ops.functions import is_private
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meanings.on_memory import AllocateScratch
from verifier.ops.spec import integer
from verifier.rules.shared_memory.rule import GLOBAL_BYTES, PLACEMENT

_OFFSET, _ALIGNMENT = "ttg.global_scratch_memory_offset", "ttg.global_scratch_memory_alignment"


class _Piece(NamedTuple):
    """The scratch of an allocation, or of all that a call runs."""

    op: Op
    start: int | None
    size: int
    alignment: int


def global_scratch_findings(module: Module) -> Iterator[Finding]:
    """A refutation or a doubt for each function that has one. Triton never reuses this memory."""
    for function in module.functions.values():
        pieces = [piece for op in function.walk() if (piece := _piece(op, module)) and piece.size]
        owners = [function.form] + [module.root.form] * (not is_private(function))
        size = min(integer(owner, GLOBAL_BYTES) or 0 for owner in owners)
        alignment = min(integer(owner, _ALIGNMENT) or 1 for owner in owners)
        if fault := _fault(pieces, size, alignment, function):
            op, verdict, reason = fault
            excerpt = module.excerpt(op)
            yield Finding(PLACEMENT, verdict, f"this op's global scratch {reason}", (excerpt,))


def _piece(op: Op, module: Module) -> _Piece | None:
    form, meaning = op.form, op.form.meaning
    if isinstance(meaning, AllocateScratch) and "third_party_allocation" not in form.attributes:
        sizes = integer(form, "nbytes"), integer(form, "alignment")
    elif isinstance(meaning, Call) and (callee := module.functions.get(meaning.callee)):
        sizes = integer(callee.form, GLOBAL_BYTES), integer(callee.form, _ALIGNMENT)
    else:
        return None
    return _Piece(op, integer(form, _OFFSET), sizes[0] or 0, sizes[1] or 1)


def _fault(
    pieces: list[_Piece], size: int, alignment: int, function: Op
) -> tuple[Op, Verdict, str] | None:
    for op, start, length, need in pieces:
        if start is None:
            return op, Verdict.REFUTED, "has no offset"
        if start < 0 or start + length > size:
            return op, Verdict.REFUTED, f"takes bytes {start} to {start + length - 1}, of {size}"
        if start % need or alignment % need:
            return op, Verdict.REFUTED, f"is not aligned to the {need} bytes that it asks for"
    for one, other in pairwise(sorted(pieces, key=lambda piece: piece.start or 0)):
        if (other.start or 0) < (one.start or 0) + one.size:
            first, second = sorted((one.op, other.op), key=lambda op: op.line)
            verdict = (
                Verdict.REFUTED if _is_used_after(first, second, function) else Verdict.UNKNOWN
            )
            return second, verdict, f"shares byte {other.start} with that of an earlier op"
    return None


def _is_used_after(first: Op, second: Op, function: Op) -> bool:
    """Whether an op below `second` takes the pointer that `first` gives, or a value made of it."""
    made = set(first.results)
    for op in function.walk():
        if not made.isdisjoint(op.operands):
            if op.line > second.line:
                return True
            made.update(op.results)
    return False
