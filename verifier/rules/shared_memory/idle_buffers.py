"""Shows that a buffer's asynchronous work is over at the ops that take its bytes.

The check of `async-protocol` follows phases, and knows nothing of offsets. So it gets a copy of the
function that writes all of the buffer just before each such op. If that copy has no race, no work
is pending there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from verifier.core.assumptions import Assumption
from verifier.ir.module import Block, Module, Op, Value
from verifier.ir.types import TensorType, contents_of, shape_of
from verifier.ops.builder import Builder, operands_by_role
from verifier.ops.conduct import SIGNALLED, conduct_of
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.on_memory import Allocate, Free
from verifier.prover.protocol.analysis import Doubt, analyse
from verifier.rules.shared_memory.events import Conflict
from verifier.rules.shared_memory.restructuring import UnstructuredError, restructured

_OF_GLOBAL_MEMORY = frozenset((Assumption.DISTINCT_POINTERS, Assumption.DISJOINT_STORES))


def prove_idle(
    module: Module, function: Op, conflicts: Sequence[Conflict]
) -> frozenset[Assumption] | None:
    """What it takes for each conflict's first access to be over at its second, if that is shown."""
    inner = set(function.walk()) - {function}
    probes: dict[Op, dict[Op, None]] = {}
    for first, second in (conflict[:2] for conflict in conflicts):
        allocation = first.view.allocation.op
        if (
            first.partition
            or second.partition
            or first.op is second.op
            or not inner.issuperset((first.op, second.op, allocation))
            or not isinstance(allocation.form.meaning, Allocate)
        ):
            return None
        probes.setdefault(second.op, {})[allocation] = None
    try:
        probed = restructured(_with_probes(function, probes), {})
    except UnstructuredError:
        return None
    if any(map(_is_taken_for_synchronous, probed.walk())):
        return None
    outcome = analyse(module, probed)
    if isinstance(outcome, Doubt) or outcome.awaits_pipeliner:
        return None
    return outcome.assumptions - _OF_GLOBAL_MEMORY


def _is_taken_for_synchronous(op: Op) -> bool:
    """Whether an mbarrier reports the op's end, though its meaning is complete at once."""
    is_signalled = any(use.queue is SIGNALLED for use in conduct_of(op.form).uses)
    return is_signalled and not isinstance(op.form.meaning, Issue)


def _with_probes(function: Op, probes: dict[Op, dict[Op, None]]) -> Op:
    """Writes each op's buffers before it. They are allocated once, at the start, and never freed.

    So the work on one life of a buffer is still pending in the next, and between the two.
    """
    buffers: dict[Value, Op] = {op.results[0]: op for ops in probes.values() for op in ops}

    def within(op: Op) -> Op:
        return replace(op, regions=tuple([*map(probed, region)] for region in op.regions))

    def probed(block: Block) -> Block:
        out = Builder()
        for allocation in buffers.values() if block is function.regions[0][0] else ():
            out.add(allocation.name, {}, allocation.results)
        for op in block.ops:
            out.line = op.line
            for allocation in probes.get(op, ()):
                buffer = allocation.results[0]
                contents = TensorType(shape_of(buffer.type), contents_of(buffer.type), None)
                out.store(allocation, buffer, out.poison(contents))
            is_freed = isinstance(op.form.meaning, Free) and op.operands[0] in buffers
            if _is_taken_for_synchronous(op):
                attributes = {**op.form.attributes, "is_async": True}
                out.add(op.name, operands_by_role(op), op.results, attributes)
            elif not is_freed and op not in buffers.values():
                out.ops.append(within(op))
        return replace(block, ops=out.ops)

    return within(function)
