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
    warps, lanes = (
        integer(copy.form, "warp_used_hint"),
        module.attributes.get("ttg.threads-per-warp"),
    )
    # The barrier is for the threads with `id / leaders != 0`.
    quotient = _with_constant(shift.operands[0], "ne", module) if shift.operands else None
    thread = _with_constant(quotient[0], "divsi", module) if quotient and quotient[1] == 0 else None
    source = module.definitions.get(thread[0]) if thread else None
    if not (thread and source and isinstance(source.form.meaning, ThreadId)):
        return False
    return bool(
        warps and warps > 0 and isinstance(lanes, int) and warps.bit_length() * lanes <= thread[1]
    )


def _with_constant(value: Value, scalar: str, module: Module) -> tuple[Value, int] | None:
    """The operands of the op that gives `value`, if it is this one and the second is a constant."""
    op = module.definitions.get(value)
    if op is None or scalar_of(op.form) is not SCALARS[scalar]:
        return None
    right = module.definitions.get(op.operands[1])
    meaning = right.form.meaning if right else None
    number = meaning.value if isinstance(meaning, Constant) else None
    return (op.operands[0], number) if isinstance(number, int) else None
