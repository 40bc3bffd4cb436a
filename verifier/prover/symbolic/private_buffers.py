"""Which allocations in shared and tensor memory can be followed element by element.

That takes every access to be complete when its op ends. The rules in `rules/shared_memory` check
the rest: that barriers order the threads, and that live buffers are placed apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import MemDescType, Type
from verifier.ops.attributes import unread
from verifier.ops.conduct import RESULT, conduct_of
from verifier.ops.meanings.asynchronous import Fence, work_of
from verifier.ops.meanings.control_flow import Call, ForkInScope, Forwarding
from verifier.ops.meanings.on_memory import Allocate, Free, LocalBuffer, Read, Slice, Write
from verifier.ops.meanings.on_tensors import MatrixProduct, Reindex
from verifier.ops.signature import Operand
from verifier.ops.spec import Effect
from verifier.prover.symbolic.buffer_views import LocalView, view_made_by


def is_plain(form: Form) -> bool:
    """Whether the op accesses whole buffers, and is complete when it ends."""
    match form.meaning:
        case MatrixProduct():
            return True
        case Read(LocalBuffer(), also_reduces=False) | Write(LocalBuffer(), Operand()) | Free():
            return not unread(form)
    return False


def _mutability(type_: Type) -> bool | None:
    return type_.mutable if isinstance(type_, MemDescType) else None


def _thaws(op: Op) -> bool:
    """Whether the op may write an immutable buffer, or give a mutable view of one."""
    given = [_mutability(operand.type) for operand in op.operands]
    match work_of(op.form):
        case Write(LocalBuffer(target)) | MatrixProduct(c=target):
            return given[target] is False
    if not op.form.spec.known:
        return False in given
    # What a region or a callee does to a buffer shows in its own ops.
    uses = () if op.regions or isinstance(op.form.meaning, Call) else conduct_of(op.form).uses
    if any(use.writes and use.position != RESULT and given[use.position] is False for use in uses):
        return True
    return given == [False] and [_mutability(result.type) for result in op.results] == [True]


@remembered(4)
def _buffer_ops(module: Module) -> list[Op]:
    """The ops that give or take a buffer."""
    forms = {form for form in module.forms if _names_a_buffer(form)}
    if not any(isinstance(form.meaning, Allocate) for form in forms):
        return []
    buffers = {value for op in module.ops if op.form in forms for value in op.results}
    return [op for op in module.ops if op.form in forms or not buffers.isdisjoint(op.operands)]


@remembered(50_000)
def _names_a_buffer(form: Form) -> bool:
    return any(isinstance(type_, MemDescType) for type_ in form.result_types)


def _allocations(module: Module) -> list[Value]:
    ops = _buffer_ops(module)
    return [
        op.results[0] for op in ops if isinstance(op.form.meaning, Allocate) and not unread(op.form)
    ]


@remembered(4)
def immutable_buffers(module: Module) -> set[Value]:
    """The allocations that hold their first value for ever."""
    ops = _buffer_ops(module)
    if any(map(_thaws, ops)):
        return set()
    freed = {op.operands[0] for op in ops if isinstance(op.form.meaning, Free)}
    return {x for x in _allocations(module) if _mutability(x.type) is False and x not in freed}


@remembered(8)
def private_buffers(module: Module, with_views: bool) -> dict[Value, LocalView]:
    """The other allocations that only plain accesses name, and the views that they use.

    A free must stand in the allocation's own block, after its last use, so that it changes nothing.
    """
    immutable, ops = immutable_buffers(module), _buffer_ops(module)
    views = {x: LocalView(x) for x in _allocations(module) if x not in immutable}
    kept, freed, used = set(views), set(), set[Value]()
    for op in ops if views else ():
        is_free = isinstance(op.form.meaning, Free)
        for view in [views[operand] for operand in op.operands if operand in views]:
            if with_views and op.operands[0] in views and (made := view_made_by(op, view)):
                views[op.results[0]] = made
            elif not is_plain(op.form):
                kept.discard(view.alloc)
            if view.alloc in freed or (is_free and not _ends_its_block(module, view, op)):
                kept.discard(view.alloc)
            if is_free:
                freed.add(view.alloc)
        # Blocks may be printed in another order than they run in, which hides such a use.
        kept -= {views[result].alloc for result in op.results if result in used and result in views}
        used.update(op.operands)
    kept -= {views[value].alloc for value in _captured(module) if value in views} if kept else set()
    return {value: view for value, view in views.items() if view.alloc in kept}


def _captured(module: Module) -> set[Value]:
    """The outer values in regions that may run side by side, where each access keeps its place."""
    found: set[Value] = set()
    for owner in module.region_ops:
        if isinstance(owner.form.meaning, ForkInScope | None):
            ops = list(owner.walk())
            own = {result for op in ops for result in op.results}
            found.update(value for op in ops for value in op.operands if value not in own)
    return found


def _ends_its_block(module: Module, view: LocalView, free: Op) -> bool:
    blocks = (block for owner in module.region_ops for block in owner.blocks)
    alloc = module.definitions[view.alloc]
    return view.wiring is None and any(free in b.ops and alloc in b.ops for b in blocks)


def turns(module: Module, followed: Collection[Value]) -> dict[Value, int]:
    """A number for each other allocation: its place among those of its type, by first use.

    Any numbering would be sound. This one is the same on both sides of most passes.
    """
    owners: dict[Value, Value] = {}
    found: dict[Value, int] = {}
    counts: Counter[Type] = Counter()
    uses: list[Value] = []
    for op in _buffer_ops(module):
        used = [owners[operand] for operand in op.operands if operand in owners]
        if isinstance(op.form.meaning, Allocate) and op.results[0] not in followed:
            owners[op.results[0]] = op.results[0]
            used = op.results[:1] if op.operands else []
        elif used and isinstance(op.form.meaning, Slice | Reindex):
            owners[op.results[0]] = used.pop()
        uses += used
    # The others come last. Their uses may be printed above them, in a block that runs later.
    for buffer in dict.fromkeys((*uses, *owners.values())):
        found[buffer] = counts[buffer.type.erased]
        counts[buffer.type.erased] += 1
    return found


def has_other_local_effects(module: Module) -> bool:
    """Whether an op may touch shared or tensor memory but for plain accesses to an allocation."""
    parameters = (
        x for f in module.functions.values() for b in f.regions[0][:1] for x in b.arguments
    )
    return any(map(_touches_local, module.forms)) or any(
        isinstance(parameter.type, MemDescType) for parameter in parameters
    )


@remembered(50_000)
def _touches_local(form: Form) -> bool:
    is_followed = is_plain(form) or isinstance(form.meaning, Fence | Forwarding)
    is_followed |= isinstance(form.meaning, Allocate) and not unread(form)
    return bool(form.spec.effect & Effect.LOCAL) and not is_followed
