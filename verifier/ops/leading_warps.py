"""Which warps lead in a ping-pong loop, where the others run one barrier behind."""

from __future__ import annotations

from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.on_tensors import Constant, ThreadId, scalar_of
from verifier.ops.scalars import SCALARS
from verifier.ops.spec import integer


def is_copied_by_leaders(copy: Op, shift: Op, module: Module) -> bool:
    """Whether the copy names its warps, and `shift`, a barrier for some warps, is for none of them.

    One barrier then orders the copy's end before all warps, where another access needs two.
    """
    warps, leaders = integer(copy.form, "warp_used_hint"), first_warps(shift, "ne", module)
    return bool(warps and leaders and 0 < warps < 1 << leaders)


def first_warps(shift: Op, test: str, module: Module) -> int | None:
    """`n`, if the barrier is for the threads with `warp / n == 0` ("eq") or for the rest ("ne")."""
    lanes = integer(module.root.form, "ttg.threads-per-warp")
    quotient = _with_constant(shift.operands[0], test, module) if shift.operands else None
    thread = _with_constant(quotient[0], "divsi", module) if quotient and quotient[1] == 0 else None
    source = module.definitions.get(thread[0]) if thread else None
    if not (thread and source and isinstance(source.form.meaning, ThreadId)):
        return None
    return thread[1] // lanes if lanes and thread[1] > 0 and not thread[1] % lanes else None


def _with_constant(value: Value, scalar: str, module: Module) -> tuple[Value, int] | None:
    """The operands of the op that gives `value`, if it is this one and the second is a constant."""
    op = module.definitions.get(value)
    if op is None or scalar_of(op.form) is not SCALARS[scalar]:
        return None
    right = module.definitions.get(op.operands[1])
    meaning = right.form.meaning if right else None
    number = meaning.value if isinstance(meaning, Constant) else None
    return (op.operands[0], number) if isinstance(number, int) else None
