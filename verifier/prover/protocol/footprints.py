"""What an op does to buffers and to global memory, read off its meaning."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module
from verifier.ir.types import MemDescType
from verifier.ops.attributes import is_relaxed, is_volatile, significant
from verifier.ops.conduct import Cluster, Orders, conduct_of
from verifier.ops.families.descriptors import TENSORMAP_ACQUIRE
from verifier.ops.meanings.asynchronous import (
    Arrive,
    Await,
    AwaitPhase,
    CommitGroup,
    CopyScales,
    CreateAref,
    EnterAref,
    ExitAref,
    Fence,
    InitBarrier,
    InvalidateBarrier,
    Issue,
    Queue,
    Signal,
    ViewAref,
    work_of,
)
from verifier.ops.meanings.control_flow import Assert, Call, Fork, ForkInScope, Forwarding, Print
from verifier.ops.meanings.on_memory import (
    Allocate,
    AllocateScratch,
    DescriptorBlock,
    Exchange,
    Free,
    LocalBuffer,
    Padding,
    Pointers,
    Read,
    Slice,
    Update,
    Write,
    WriteTensorMap,
)
from verifier.ops.meanings.on_tensors import MatrixProduct, ThreadId
from verifier.ops.signature import Operand
from verifier.ops.spec import Effect, Meaning
from verifier.prover.protocol.origins import is_address
from verifier.targets import target_of

BARRIER_MEANINGS = Arrive | AwaitPhase | InitBarrier | InvalidateBarrier
AREF_MEANINGS = CreateAref | EnterAref | ExitAref | ViewAref
_NO_ACCESS = (
    Await
    | CommitGroup
    | Fence
    | Signal
    | Print
    | Assert
    | AllocateScratch
    | WriteTensorMap
    | ThreadId
)


class Footprint(NamedTuple):
    """The operands that name the buffers which an op reads, and the one that it writes.

    use:        false if the old contents of the written buffer do not count; None if they never do
    address:    the operand that names the global memory in `on_global`; None for all of it
    descriptor: the operand that may turn the op off, besides `predicate`
    """

    reads: tuple[Operand, ...] = ()
    write: Operand | None = None
    predicate: Operand | None = None
    use: Operand | None = None
    on_global: Effect = Effect.PURE
    address: Operand | None = None
    descriptor: Operand | None = None


def buffers_of(form: Form) -> tuple[Operand, ...]:
    types = enumerate(form.operand_types)
    return tuple(Operand(n) for n, type_ in types if isinstance(type_, MemDescType))


@remembered(50_000)
def footprint(form: Form) -> Footprint | None:
    """None for an op that accesses nothing, or accesses a buffer in a way that is not modelled."""
    meaning, work = form.meaning, work_of(form)
    predicate = meaning.predicate if isinstance(meaning, Issue | Write) else None
    match work:
        case MatrixProduct():
            sides = (work.a, work.b)
            used = [side.operand for side in sides] + [s.scale.operand for s in sides if s.scale]
            reads = tuple(operand for operand in used if operand in buffers_of(form))
            write = work.c if work.c in buffers_of(form) else None
            is_local = reads or write is not None or work is not meaning
            return Footprint(reads, write, work.predicate, work.use_c) if is_local else None
        case CopyScales(source, buffer) | Write(LocalBuffer(buffer), Read(LocalBuffer(source))):
            return Footprint((source,), buffer)
        case Write(LocalBuffer(buffer), Read(Pointers() | DescriptorBlock() as place)):
            return _global(Footprint((), buffer, predicate), Effect.READS_GLOBAL, place, form)
        case Write(LocalBuffer(buffer)):
            return Footprint((), buffer, predicate)
        case Read(LocalBuffer(buffer)):
            return Footprint((buffer,))
        case Read(Pointers() | DescriptorBlock() as place):
            effect = Effect.WRITES_GLOBAL if is_volatile(form) else Effect.READS_GLOBAL
            return _global(Footprint(), effect, place, form)
        case Write(Pointers() | DescriptorBlock() as place) | Update(place) | Exchange(place):
            local = Footprint(buffers_of(form)[:1], None, predicate)
            return _global(local, Effect.WRITES_GLOBAL, place, form)
    effect = form.effect
    if buffers_of(form):
        return Footprint(buffers_of(form)) if effect is Effect.READS_LOCAL and not work else None
    is_inert = isinstance(work, _NO_ACCESS | AREF_MEANINGS | Forwarding) and not isinstance(
        work, Call
    )
    if is_inert or not effect & Effect.GLOBAL:
        return None
    addresses = [Operand(n) for n, type_ in enumerate(form.operand_types) if is_address(type_)]
    kind = Effect.WRITES_GLOBAL if effect & Effect.WRITES_GLOBAL else Effect.READS_GLOBAL
    is_code = isinstance(work, Call) or form.spec.may_be_pure or not form.spec.known
    is_one = len(addresses) == 1 and not is_code
    return Footprint(on_global=kind, address=addresses[0] if is_one else None)


def _global(
    local: Footprint, effect: Effect, place: Pointers | DescriptorBlock, form: Form
) -> Footprint:
    may_be_off = isinstance(form.meaning, Issue) and isinstance(place, DescriptorBlock)
    descriptor = place[0] if may_be_off else None
    return local._replace(on_global=effect, address=place[0], descriptor=descriptor)


@remembered(50_000)
def only_orders(form: Form) -> bool:
    """Whether the op is a wait, a commit or an op on barriers or arefs."""
    meaning = form.meaning
    is_wait = isinstance(meaning, Await) and meaning.queue is not None
    is_signal = isinstance(meaning, CommitGroup | BARRIER_MEANINGS | AREF_MEANINGS)
    return is_wait or is_signal or shifts_warps(form)


@remembered(50_000)
def mask_of_poison(form: Form) -> Operand | None:
    """The mask of a load of one integer, if the result is poison where that is false."""
    match form.meaning:
        case Read(Pointers(mask=mask), Padding.POISON) if form.result_types[0].is_integer:
            return mask
    return None


def leaves_lanes(form: Form, module: Module) -> bool:
    """Whether the op is a copy that writes nothing in the lanes that its mask turns off."""
    target = target_of(module) if _is_padded_by_target(form) else None
    return target is not None and not target.copies_pad_with_zero


@remembered(50_000)
def _is_padded_by_target(form: Form) -> bool:
    match work_of(form):
        case Write(value=Read(Pointers(mask=int()), Padding(), is_padded_by_target=True)):
            return True
    return False


@remembered(50_000)
def shifts_warps(form: Form) -> bool:
    return isinstance(form.meaning, Await) and conduct_of(form).shifts_warps


@remembered(50_000)
def orders_all_memory(form: Form) -> bool:
    """Whether the op lets other programs see this one's accesses, or makes it see theirs."""
    waits = isinstance(form.meaning, Await) and form.meaning.queue is None
    return (
        (waits and not shifts_warps(form) and form.spec is not TENSORMAP_ACQUIRE)
        or bool(conduct_of(form).cluster & (Cluster.ARRIVES | Cluster.WAITS))
        or is_volatile(form)
        or ("sem" in form.attributes and not is_relaxed(form))
    )


@remembered(50_000)
def may_stop(form: Form) -> bool:
    """Whether the op may end the program, by itself or in code that it calls."""
    is_code = isinstance(form.meaning, Call) or (form.spec.may_be_pure and bool(form.effect))
    return form.spec.may_stop or is_code


def is_thread_barrier(form: Form) -> bool:
    return isinstance(form.meaning, Fence) and (
        form.meaning.joins_threads or Orders.LOCAL in conduct_of(form).before
    )


@remembered(50_000)
def is_asynchronous(form: Form) -> bool:
    return only_orders(form) or isinstance(form.meaning, Issue | Fork | ForkInScope)


@remembered(50_000)
def is_in_protocol(form: Form) -> bool:
    """Whether the op issues or orders work, or has to do with a buffer."""
    has_buffer = any(isinstance(t, MemDescType) for t in (*form.operand_types, *form.result_types))
    return has_buffer or is_asynchronous(form) or isinstance(form.meaning, Allocate | Free)


@remembered(50_000)
def picks_slot(form: Form) -> bool:
    return isinstance(form.meaning, Slice) and bool(form.meaning.indices)


@remembered(50_000)
def gist(form: Form) -> Hashable:
    """What a run of a skeleton can tell of an op, so that ops with one gist act alike there.

    That leaves out the layouts of tensors, but for a copy whose instructions may be counted. The
    meaning of an asynchronous op may rest on attributes that change no value, as an aref's does.
    """
    meaning, types = form.meaning, form.operand_types + form.result_types
    if not (isinstance(meaning, Issue) and meaning.queue is Queue.COPIES):
        types = tuple([each if isinstance(each, MemDescType) else each.erased for each in types])
    fields = _fields(meaning) if is_asynchronous(form) else None
    roles, acts = tuple(form.roles.items()), (footprint(form), orders_all_memory(form))
    return form.name, significant(form), types, len(form.result_types), roles, fields, acts


def _fields(part: object) -> Hashable:
    if isinstance(part, Meaning):
        return type(part).__name__, _fields(tuple(vars(part).values()))
    return tuple(map(_fields, part)) if isinstance(part, tuple) else part


def is_rearranged(before: Module, after: Module) -> bool:
    """Whether the after has a kind of asynchronous op that the before lacks, or the first ring."""
    return not _protocol_ops(after) <= _protocol_ops(before)


@remembered(2)
def _protocol_ops(module: Module) -> set[str]:
    forms = chain(filter(is_asynchronous, module.forms), filter(picks_slot, module.forms))
    return {form.name for form in forms}


def has_protocol(module: Module) -> bool:
    """Whether the module has an asynchronous op or a ring."""
    return bool(_protocol_ops(module))
