"""The rules of this package. Each leaves at once, and imports nothing, where it has no work."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from verifier.core.caches import remembered
from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Block, Module, Op, Value
from verifier.ir.types import MemDescType
from verifier.ops.meanings.asynchronous import Await, Fence
from verifier.ops.meanings.control_flow import Fork
from verifier.ops.meanings.on_memory import Allocate, AllocateScratch, Free
from verifier.rules.registry import Context, module_rule
from verifier.targets import Role, roles_of, target_of

OVERLAP, PLACEMENT, DEALLOC = "buffers-overlap", "buffer-misplaced", "use-after-dealloc"
RACE, PROXY, LOST_ORDER = "shared-memory-race", "proxy-fence-missing", "ordering-lost"
CLUSTER, TENSOR_WAIT = "cluster barrier", "wait for tensor memory"
CLUSTER_PROXY = "proxy fence for the cluster"
SHARED_BYTES, TENSOR_COLUMNS = "ttg.shared", "ttg.tensor_memory_size"
GLOBAL_BYTES = "ttg.global_scratch_memory_size"
WARP_OFFSET = "ttg.warp-id-offset"
WARP_GROUP = 4
OFFSETS = ("allocation.offset", "tensor_memory_col_offset")
_PLACES = Role.PLACES_SHARED_MEMORY | Role.PLACES_TENSOR_MEMORY


@remembered(2)
def _has_offsets(module: Module) -> bool:
    return any(key in form.attributes for form in module.forms for key in OFFSETS)


def _has_buffers(module: Module) -> bool:
    types = (type_ for form in module.forms for type_ in form.result_types + form.operand_types)
    return _has_offsets(module) or any(isinstance(type_, MemDescType) for type_ in types)


def _has_tensor_memory(module: Module) -> bool:
    from verifier.rules.shared_memory.extents import Memory, memory_of

    types = (type_ for form in module.forms for type_ in form.operand_types)
    return any(isinstance(x, MemDescType) and memory_of(x) is Memory.TENSOR for x in types)


def is_cluster(module: Module) -> bool:
    return bool(module.attributes.get("ttg.num-ctas", 1) != 1)


def _trusts_tokens(module: Module) -> bool:
    """Whether the target's membar analysis may leave out the barriers of a read with a token."""
    target = target_of(module)
    return target is None or target.trusts_read_tokens


def _is_run_of(context: Context, role: Role) -> bool:
    return bool(roles_of(context.pass_name or "") & role)


@module_rule(OVERLAP, established_by=_PLACES)
def overlap(module: Module, context: Context) -> Iterator[Finding]:
    """Buffers and scratch that are live together lie apart, in shared and in tensor memory.

    Once a module has offsets, no op writes over what another buffer holds and later gives back, or
    over a buffer that an asynchronous op still uses. Partitions run side by side, so no address is
    in different allocations of two of them. A callee's buffers start at the offset of its call.

    Triton picks the offsets once, from the live ranges of that moment, and never checks them again.
    So a later pass that moves an access can break them silently. Tests of the lowering make their
    offsets up, so a module on its own is refuted only where a load gets another buffer's store.

    To fix it, place the two apart, or finish with one before the other is written.
    """
    if _has_offsets(module) and (module.attributes.get(SHARED_BYTES) or not context.standalone):
        from verifier.rules.shared_memory.obligations import decide, late_waits

        yield from decide(OVERLAP, module, context, is_due=False)
        context.undecided += late_waits(module, context)


@module_rule(PLACEMENT, established_by=_PLACES)
def placement(module: Module, context: Context) -> Iterator[Finding]:
    """Each buffer has an offset, lies within the memory that the module asks for, and is aligned.

    The bounds are `ttg.shared` and `ttg.tensor_memory_size`. A buffer starts at a multiple of its
    `alignment`, of the vectors in which threads access it, of 8 bytes for an mbarrier, of 128 for
    TMA, and of the swizzle's period for TMA and MMAs. Only the output of an allocation pass, and
    what follows it, must have offsets. A module on its own is not checked: tests of the lowering
    make theirs up.

    Scratch in global memory likewise lies within `ttg.global_scratch_memory_size`, aligned, and
    apart from all other scratch of its function.

    To fix it, move the buffer, or make the module ask for more memory.
    """
    if context.standalone:
        return
    findings: list[Finding] = []
    if _has_offsets(module) or context.established & _PLACES:
        from verifier.rules.shared_memory.bounds import placement_findings

        findings += placement_findings(module, context)
    meanings = (type(form.meaning) for form in module.forms)
    if GLOBAL_BYTES in module.attributes and AllocateScratch in meanings:
        from verifier.rules.shared_memory.global_scratch import global_scratch_findings

        findings += global_scratch_findings(module)
    context.undecided += (each for each in findings if each.verdict is Verdict.UNKNOWN)
    yield from (each for each in findings if each.verdict is Verdict.REFUTED)


@module_rule("partition-warps-overlap")
def partition_warps(module: Module, context: Context) -> Iterator[Finding]:
    """The partitions of a `warp_specialize` run on warps of their own.

    A partition has `num_warps` warps from its entry of `warpGroupStartIds`. These lie above the
    `ttg.num-warps` of the default region, below `ttg.total-num-warps`, and in no other partition.
    A warp that two partitions claim runs only one of them, and the other hangs at its barriers.
    With buffers, one of four warps or more must start a warp group, or the run is left open.
    A function that is called numbers its warps from its `ttg.warp-id-offset`, which must fit the
    first warp of each caller. A module on its own is not checked.

    To fix it, number the partitions one after another, from `ttg.num-warps` on.
    """
    for op in () if context.standalone else module.region_ops:
        if isinstance(op.form.meaning, Fork) and "warpGroupStartIds" in op.form.attributes:
            if fault := _warp_fault(op, op.form.meaning, module):
                excerpt = module.excerpt(op)
                yield Finding(
                    "partition-warps-overlap",
                    Verdict.REFUTED,
                    f"warp {fault[0]} {fault[1]}",
                    (excerpt,),
                    counterexample={"warp": fault[0]},
                )
            elif (start := _split_group(op, op.form.meaning, module)) is not None:
                doubt = f"a partition starts at warp {start}, within a warp group"
                context.undecided.append(
                    Finding(
                        "partition-warps-overlap", Verdict.UNKNOWN, doubt, (module.excerpt(op),)
                    )
                )
            else:
                context.proved["partition-warps-overlap"] += 1
    if not context.standalone and any(
        WARP_OFFSET in f.form.attributes for f in module.functions.values()
    ):
        from verifier.rules.shared_memory.called_warps import misnumbered_calls

        context.undecided += misnumbered_calls(module)


def _split_group(op: Op, fork: Fork, module: Module) -> int | None:
    """The first warp of a partition whose groups of four are not those of the hardware."""
    if not _has_buffers(module):  # no product or tensor memory needs whole groups
        return None
    starts, counts = op.form.attributes["warpGroupStartIds"], fork.warps
    if isinstance(starts, tuple) and isinstance(counts, tuple):
        for start, count in zip(starts, counts, strict=False):
            has_groups = isinstance(count, int) and count >= WARP_GROUP
            if has_groups and isinstance(start, int) and start % WARP_GROUP:
                return start
    return None


def _warp_fault(op: Op, fork: Fork, module: Module) -> tuple[int, str] | None:
    starts, counts = op.form.attributes["warpGroupStartIds"], fork.warps
    if not isinstance(starts, tuple) or not isinstance(counts, tuple):
        return None
    default, total = (
        module.attributes.get(key) for key in ("ttg.num-warps", "ttg.total-num-warps")
    )
    groups = [(0, default, "the default region")] if isinstance(default, int) else []
    groups += [
        (start, start + count, f"partition {index}")
        for index, (start, count) in enumerate(zip(starts, counts, strict=False))
        if isinstance(start, int) and isinstance(count, int)
    ]
    groups.sort()
    for (_, end, one), (start, _, other) in pairwise(groups):
        if start < end:
            return start, f"is in both {one} and {other}"
    for start, end, name in groups:
        if start < 0 or (isinstance(total, int) and end > total):
            return (
                start if start < 0 else end - 1,
                f"of {name} is not among those that are launched",
            )
    return None


@module_rule(DEALLOC)
def use_after_dealloc(module: Module, context: Context) -> Iterator[Finding]:
    """No op reads or writes a buffer after its `local_dealloc`.

    Triton defines such an access as undefined, and may give the space to another buffer. The rule
    follows views, loops, branches, calls and partitions.

    To fix it, free the buffer after its last access.
    """
    if not any(isinstance(form.meaning, Free) for form in module.forms):
        return
    blocks = (block for op in module.region_ops for block in op.blocks)
    if all(map(_frees_last, blocks)):
        context.proved[DEALLOC] += 1
        return
    from verifier.rules.shared_memory.obligations import decide

    yield from decide(DEALLOC, module, context, is_due=False)


def _frees_last(block: Block) -> bool:
    """Whether the block frees only buffers that it made, and plainly names none of them later."""
    ops = block.ops
    first = next((n for n, op in enumerate(ops) if type(op.form.meaning) is Free), None)
    if first is None:
        return True
    if ops[-1].successors:  # a later block may name the buffer
        return False
    roots = {op.results[0]: op.results[0] for op in ops if type(op.form.meaning) is Allocate}
    for op in ops:
        if op.form.spec.buffer_view and op.operands[0] in roots:
            roots[op.results[0]] = roots[op.operands[0]]
    lives: dict[Value, range] = {}  # a value that is defined on other lines cannot name the buffer
    for outer in ops[first:]:
        for op in outer.walk() if outer.regions else (outer,):
            for value in (each for each in op.operands if type(each.type) is MemDescType):
                if (
                    roots[value] in lives
                    if value in roots
                    else any(value.line in life for life in lives.values())
                ):
                    return False
        if type(outer.form.meaning) is Free:
            if (root := roots.get(outer.operands[0])) is None:
                return False
            lives[root] = range(root.line, outer.line + 1)
    return True


@module_rule(RACE, established_by=Role.INSERTS_BARRIERS | Role.INSERTS_TENSOR_WAITS)
def race(module: Module, context: Context) -> Iterator[Finding]:
    """A barrier stands between two accesses to one byte by different threads, if either writes.

    This holds from the output of Triton 3.9's membar passes on, across ops, loops and calls, in
    shared and in tensor memory. It covers scratch, mbarriers, and the start and the end of each
    asynchronous op. The layouts say which threads have a byte. In scratch the lowering picks them,
    so any two threads may. Between CTAs, a cluster barrier follows the set-up of an mbarrier that
    another CTA signals, and stands between an access by another CTA and a reuse of its bytes. From
    `tmem-wait-insertion` on, a `ttng.tmem_wait` ends each load or store in tensor memory before its
    cells are used again, and before a signal to other warps.

    The finding gives both threads and the byte. To fix it, put `ttg.barrier local` between the two.
    """
    established = context.established & (Role.INSERTS_BARRIERS | Role.INSERTS_TENSOR_WAITS)
    if not (established and _has_buffers(module)):
        return
    from verifier.rules.shared_memory import obligations

    if Role.INSERTS_BARRIERS in established:
        is_due = _is_run_of(context, Role.INSERTS_BARRIERS)
        if not _has_offsets(module):
            context.undecided += obligations.without_offsets(module, context, is_due)
        else:
            yield from obligations.decide(RACE, module, context, is_due)
        if _has_offsets(module) and is_cluster(module):
            context.undecided += obligations.missing_fences(CLUSTER, module, context, is_due)
            context.undecided += obligations.assume_phases(module, context) if is_due else ()
    if Role.INSERTS_TENSOR_WAITS in established and _has_tensor_memory(module):
        is_due = _is_run_of(context, Role.INSERTS_TENSOR_WAITS)
        context.undecided += obligations.missing_fences(TENSOR_WAIT, module, context, is_due)


@module_rule(PROXY, established_by=Role.INSERTS_PROXY_FENCES)
def proxy_fence(module: Module, context: Context) -> Iterator[Finding]:
    """A proxy fence stands between a thread's access to shared memory and one by TMA or an MMA.

    TMA and the tensor cores reach shared memory through the asynchronous proxy, which a barrier
    does not order against plain loads and stores. So they may read stale bytes, or write too early.
    This holds from the output of `proxy-fence-insertion` on, wherever one of the two writes.
    If either reaches another CTA, the fence needs `bCluster = true`, or else the run is left open.

    To fix it, put `ttng.fence_async_shared` between the two. See triton#9610.
    """
    if Role.INSERTS_PROXY_FENCES in context.established and _has_buffers(module):
        from verifier.rules.shared_memory.obligations import decide, narrow_fences

        is_due = _is_run_of(context, Role.INSERTS_PROXY_FENCES)
        yield from decide(PROXY, module, context, is_due)
        context.undecided += narrow_fences(module, context, is_due) if is_cluster(module) else ()


@module_rule(LOST_ORDER)
def ordering_lost(module: Module, context: Context) -> Iterator[Finding]:
    """Two accesses that a barrier or a proxy fence orders before a rewrite are ordered after it.

    The accesses have a byte in common, and one of them writes. They are by different threads, in
    shared, tensor or global memory; or one is by TMA or an MMA. A fence that orders no such pair
    may move or go. A scheduler is refuted only for global memory, since later passes add barriers
    and fences for buffers; otherwise its run is left open. So is a pass's run that loses an
    order in tensor memory, and any in which an access may have lost its cluster barrier or its
    `ttng.tmem_wait`. If no run shows a loss, and the log goes on to the pass that must add that
    kind of fence, the check of that pass answers for this one.

    On AMD, a read with a wait's token gets no barrier against copies. The run is left open if a
    copy may refill its bytes before the next wait or barrier.

    To fix it, keep the barrier or the fence between the two accesses.
    """
    if (before := context.before) is None:
        return
    if _has_buffers(module):
        from verifier.rules.shared_memory.correspondence import may_trade_work
        from verifier.rules.shared_memory.orders import (
            are_barriers_checked,
            is_added_later,
            orders_at_stake,
        )
        from verifier.rules.shared_memory.sameness import walk_alike

        orders = orders_at_stake(before, context)
        if orders and walk_alike(before, module):  # two accesses may still have traded their work
            orders = [order for order in orders if not is_added_later(order, context)]
            orders = orders if orders and may_trade_work(before, module) else []
        if orders:
            from verifier.rules.shared_memory.lost_order import lost_order

            for order in orders:
                yield from lost_order(order, before, module, context)
        if _trusts_tokens(module) and not are_barriers_checked(context):
            from verifier.rules.shared_memory.synced_reads import early_refills

            context.undecided += early_refills(before, module, context)
    if fences := [form for form in before.forms if type(form.meaning) in (Fence, Await)]:
        from verifier.ops.conduct import Orders, conduct_of
        from verifier.rules.shared_memory.sameness import walk_alike

        orders_global = any(Orders.GLOBAL in conduct_of(form).before for form in fences)
        if orders_global and not walk_alike(before, module):
            from verifier.rules.shared_memory.global_copies import late_copies
            from verifier.rules.shared_memory.lost_witness import lost_in_global_memory

            context.undecided += late_copies(before, module, context)
            yield from lost_in_global_memory(before, module, context)
