"""Which check each op gets, and what its code may do besides computing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from verifier.ir.module import Op
from verifier.ir.types import MemDescType, TensorType
from verifier.ops.conduct import conduct_of
from verifier.ops.meanings import asynchronous, control_flow, on_memory, on_tensors
from verifier.rules.lowering.buffers import is_shared_buffer
from verifier.rules.lowering.checks import constants, control, local_memory
from verifier.rules.lowering.checks.elementwise import check_elementwise, is_elementwise
from verifier.rules.lowering.checks.folds import check_fold
from verifier.rules.lowering.checks.gathers import check_gather
from verifier.rules.lowering.checks.global_memory import check_global_access
from verifier.rules.lowering.checks.histograms import check_histogram
from verifier.rules.lowering.checks.moves import check_move
from verifier.rules.lowering.checks.regions import check_mapped_region
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.segments import Segment


class Check(NamedTuple):
    """How the code of one kind of op is checked.

    shared:       the part of shared memory that the code may access
    may_request:  it may access global memory, and run atomics
    may_call:     it may have calls, assumes or unknown instructions, which `run` accounts for
    may_be_empty: the op may have no code, and its results are then its first operands
    """

    run: Callable[[Segment], Fault | None]
    shared: Literal["none", "scratch", "buffer"] = "none"
    may_request: bool = False
    may_call: bool = False
    may_be_empty: bool = False


def _nothing(segment: Segment) -> None:
    """For an op that has no code, or whose code only shows in the accesses that follow."""


MOVE = Check(check_move, "scratch", may_be_empty=True)
ELEMENTWISE = Check(check_elementwise, may_call=True)
GATHER = Check(check_gather, "scratch")
BUFFER_VIEW = Check(_nothing, may_be_empty=True)
TERMINATOR = Check(control.check_terminator)
CALL = Check(control.check_call, may_call=True)
BARRIER = Check(control.check_barrier)
CONSTANT = Check(constants.check_constant)
NO_CODE = Check(_nothing)
_FOLD = Check(check_fold, "scratch", may_be_empty=True)
_GLOBAL = Check(check_global_access, may_request=True)
_ATOMIC = _GLOBAL._replace(shared="scratch")

_BY_MEANING: dict[type, Check] = {
    **dict.fromkeys(
        (control_flow.Identity, on_tensors.Reindex, on_tensors.Reorder, on_tensors.Stack), MOVE
    ),
    **dict.fromkeys((on_tensors.Map, on_tensors.Select, on_tensors.AddPointer), ELEMENTWISE),
    on_tensors.ExternalMap: ELEMENTWISE,
    on_tensors.MapRegion: Check(check_mapped_region),
    **dict.fromkeys((control_flow.Branch, control_flow.Yield), TERMINATOR),
    on_tensors.Constant: CONSTANT,
    on_tensors.Poison: NO_CODE,
    on_tensors.Range: Check(constants.check_range),
    on_tensors.Grid: Check(constants.check_grid),
    on_tensors.Gather: GATHER,
    on_tensors.Reduce: _FOLD,
    on_tensors.Scan: _FOLD,
    on_tensors.Histogram: Check(check_histogram, "scratch", may_request=True),
    control_flow.Call: CALL,
    control_flow.Assert: Check(control.check_assert, may_call=True),
    control_flow.Assume: Check(control.check_assume, may_call=True),
}


def check_for(op: Op) -> Check | None:
    """None for an op that is not checked."""
    meaning, conduct = op.form.meaning, conduct_of(op.form)
    buffers = [v.type for v in (*op.operands, *op.results) if isinstance(v.type, MemDescType)]
    if buffers and not isinstance(
        meaning, control_flow.Forwarding | on_tensors.Select | on_tensors.Poison
    ):
        return _check_on_buffer(op) if all(map(is_shared_buffer, buffers)) else None
    if isinstance(getattr(meaning, "place", None), on_memory.Pointers):
        return _GLOBAL if isinstance(meaning, on_memory.Read | on_memory.Write) else _ATOMIC
    if isinstance(meaning, asynchronous.Fence):
        return BARRIER if conduct.before | conduct.after else None
    if meaning is None:
        return ELEMENTWISE if is_elementwise(op) else None
    return _BY_MEANING.get(type(meaning))


def _check_on_buffer(op: Op) -> Check | None:
    meaning, spec = op.form.meaning, op.form.spec
    is_view = len(op.results) == 1 and isinstance(op.results[0].type, MemDescType)
    if isinstance(meaning, on_memory.Allocate):
        return Check(local_memory.check_allocation, "buffer")
    if isinstance(meaning, on_memory.Free):
        return NO_CODE
    if is_view and spec.known and not spec.effect and is_shared_buffer(op.operands[0].type):
        return BUFFER_VIEW
    if not isinstance(getattr(meaning, "place", None), on_memory.LocalBuffer):
        return None
    if isinstance(meaning, on_memory.Read):
        return Check(local_memory.check_local_load, "buffer")
    is_store = isinstance(meaning, on_memory.Write) and meaning.predicate is None
    is_store = is_store and isinstance(op.operands[0].type, TensorType)
    return Check(local_memory.check_local_store, "buffer") if is_store else None
