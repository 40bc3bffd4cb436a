"""Which barriers not all of their threads may come to. Such a barrier hangs."""

from __future__ import annotations

from collections.abc import Iterable

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, layout_of
from verifier.ir.module import Block, Form, Module, Op
from verifier.ir.types import ShapedType
from verifier.ops.conduct import Agent, Cluster, conduct_of
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope, Identity
from verifier.ops.meanings.on_memory import Exchange, Update
from verifier.ops.meanings.on_tensors import ExternalMap, Gather, Histogram, Reduce, Scan
from verifier.ops.signature import TOKEN


@remembered(50_000)
def may_name_thread(form: Form) -> bool:
    """Whether the op gives a scalar that may differ between threads, such as a warp's number."""
    is_open = form.spec.placed or form.spec.may_be_pure
    has_scalar = any(t is not TOKEN and not isinstance(t, ShapedType) for t in form.result_types)
    return is_open and has_scalar and not isinstance(form.meaning, ExternalMap)


@remembered(50_000)
def counts_threads(form: Form) -> bool:
    """Whether each thread that runs the op has its effect, so that their number shows."""
    if form.spec.may_be_pure:
        has_tensor = any(isinstance(t, ShapedType) for t in form.operand_types + form.result_types)
        return bool(form.effect) and not has_tensor
    return any(use.agent is Agent.EVERY_THREAD and use.writes for use in conduct_of(form).uses)


def is_thread_number(form: Form) -> bool:
    """Assembly and unknown ops are left out: a kernel that branches on one holds it uniform."""
    return form.spec.known and form.spec.placed and may_name_thread(form)


@remembered(50_000)
def exchanges_between_warps(form: Form) -> bool:
    """Whether the op may pass elements through scratch, with one barrier that all warps share."""
    meaning = form.meaning
    if not isinstance(meaning, Identity | Reduce | Scan):
        return isinstance(meaning, Gather | Histogram | Call) or (
            isinstance(meaning, Update | Exchange) and bool(form.result_types)
        )
    try:
        source = layout_of(form.operand_types[0])
        if isinstance(meaning, Identity):
            return source.bases.get("warp") != layout_of(form.result_types[0]).bases.get("warp")
        return any(source.component(meaning.axis).bases.get("warp", ()))
    except (NoLayoutError, IndexError):
        return True


def _waits_for_all_warps(form: Form) -> bool:
    """Any other barrier in a partition is lowered to one for that partition's warps."""
    return isinstance(form.meaning, Fence) and (
        form.meaning.joins_threads or Cluster.WAITS in conduct_of(form).cluster
    )


@remembered(4)
def stranded_barriers(module: Module) -> frozenset[Op]:
    """The barriers for all warps in a partition, or between a cluster's arrival and its wait."""
    forms = set(filter(_waits_for_all_warps, module.forms))
    if not forms:
        return frozenset()
    forks = [op for op in module.region_ops if isinstance(op.form.meaning, Fork | ForkInScope)]
    blocks = (block for op in module.region_ops for block in op.blocks)
    spans = [_after_arrivals(block) for block in blocks]
    if None in spans:
        return frozenset(op for op in module.ops if op.form in forms)
    inside = run_by([*forks, *(op for span in spans for op in span or ())], module)
    return frozenset(op for op in inside if op.form in forms)


def _after_arrivals(block: Block) -> list[Op] | None:
    """The ops between an arrival and its wait. None if the block ends before the wait."""
    found, has_arrived = [], False
    for op in block.ops:
        part = conduct_of(op.form).cluster & (Cluster.ARRIVES | Cluster.WAITS)
        if part in (Cluster.ARRIVES, Cluster.WAITS):
            has_arrived = part is Cluster.ARRIVES
        elif has_arrived:
            found.append(op)
    return None if has_arrived else found


def run_by(ops: Iterable[Op], module: Module) -> set[Op]:
    """The ops, with those in their regions and in the functions that they call."""
    found: set[Op] = set()
    pending = list(ops)
    while pending:
        for op in set(pending.pop().walk()) - found:
            found.add(op)
            if isinstance(op.form.meaning, Call) and op.form.meaning.callee in module.functions:
                pending.append(module.functions[op.form.meaning.callee])
    return found
