"""The terms of reads, writes and atomics. Those of a descriptor's block are opaque."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from verifier.ir.module import Form, Op
from verifier.ir.types import PointerType, ShapedType
from verifier.ops.attributes import unread
from verifier.ops.meanings import (
    DescriptorBlock,
    Exchange,
    Issue,
    LocalBuffer,
    Padding,
    Pointers,
    Read,
    Update,
    Write,
)
from verifier.ops.signature import Operand
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term, constant, poison
from verifier.prover.symbolic import buffers
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, plans


def _is_block_pointer(form: Form, pointers: Pointers) -> bool:
    pointer = form.operand_types[pointers.base]
    return isinstance(pointer, PointerType) and isinstance(pointer.pointee, ShapedType)


def _key(form: Form, pointers: Pointers) -> Hashable:
    """What an access is, apart from its operands: the same for a buffer op and its `tt` twin."""
    addressed = form.operand_types[pointers.base if pointers.offsets is None else pointers.offsets]
    return type(form.meaning).__name__, unread(form), getattr(addressed, "size", 1)


def _address(run: Run, op: Op, pointers: Pointers) -> Term:
    base = run.term(op, pointers.base)
    if pointers.offsets is None:
        return base
    head = head_of(heads.AddPointer, base.head.type)
    return run.terms.apply(head, (base, run.term(op, pointers.offsets)))


def _source(run: Run, op: Op, pointers: Pointers, other: Operand | Padding) -> tuple[Term, ...]:
    """Where a load reads, in which lanes, and what the other lanes get."""
    address, mask = _address(run, op, pointers), run.term(op, pointers.mask)
    type_ = getattr(address.head.type, "pointee", None)
    if mask is TRUE or other is Padding.POISON or other is Padding.USUALLY_ZERO:
        return address, mask, poison(type_)
    return address, mask, constant(0, type_) if other is Padding.ZERO else run.term(op, other)


def _event(run: Run, op: Op, cell: str, key: Hashable, args: Sequence[Term]) -> None:
    """Make a memory and the op's result unknown functions of that memory and of `args`."""
    event = run.memory[cell] = run.opaque(key, [run.memory[cell], *args])
    run.define(op, [run.opaque(0, [event], op.results[0])])


@plans(Read)
def _read(form: Form, read: Read) -> Step | None:
    place = read.place
    if isinstance(place, LocalBuffer):
        return buffers.load_step(form, place)
    if not isinstance(place, Pointers) or _is_block_pointer(form, place):
        return None
    if read.is_volatile:
        key = _key(form, place)
        return lambda run, op: _event(run, op, GLOBAL, key, _source(run, op, place, read.other))
    head = head_of(heads.Load, element_of(form.result_types[0]), unread(form))

    def step(run: Run, op: Op) -> None:
        address, mask, other = _source(run, op, place, read.other)
        args = address, mask, other, run.memory[GLOBAL], run.guard
        if mask is FALSE:
            run.values[op.results[0]] = other
            return
        loaded = run.values[op.results[0]] = run.terms.make(head, args)
        loops = address.loops | mask.loops | run.guard.loops
        run.hazards.append(Hazard(Risk.FAULT, loaded, run.guard, loops))

    return step


@plans(Write)
def _write(form: Form, write: Write) -> Step | None:
    place, value = write.place, write.value
    if isinstance(value, Read) or isinstance(place, DescriptorBlock):
        return None
    if isinstance(place, LocalBuffer):
        return buffers.store_step(form, place, value, write.predicate)
    if _is_block_pointer(form, place) or write.predicate is not None:
        return None
    head = head_of(heads.Store, None, (unread(form), bits_of(form.operand_types[value])))

    def step(run: Run, op: Op) -> None:
        address, mask = _address(run, op, place), run.term(op, place.mask)
        if mask is not FALSE:
            args = run.memory[GLOBAL], address, run.term(op, value), mask
            run.memory[GLOBAL] = run.terms.make(head, args, 0)

    return step


def _atomic(form: Form, pointers: Pointers, *operands: Operand | None) -> Step:
    key = _key(form, pointers)

    def step(run: Run, op: Op) -> None:
        args = [run.term(op, operand) for operand in (*operands, pointers.mask)]
        _event(run, op, GLOBAL, key, [_address(run, op, pointers), *args])

    return step


@plans(Update)
def _update(form: Form, update: Update) -> Step | None:
    if isinstance(update.place, Pointers) and isinstance(update.value, Operand):
        return _atomic(form, update.place, update.value)
    return None


@plans(Exchange)
def _exchange(form: Form, exchange: Exchange) -> Step | None:
    return _atomic(form, exchange.place, exchange.expected, exchange.value)


@plans(Issue)
def _issue(form: Form, issue: Issue) -> Step | None:
    """Asynchronous work is opaque, but a copy through pointers equals its twin on AMD's buffers."""
    match issue:
        case Issue(
            Write(LocalBuffer(buffer), Read(Pointers() as pointers, other, False), None), None, ()
        ):
            key = _key(form, pointers), form.operand_types[buffer].erased
        case _:
            return None

    def step(run: Run, op: Op) -> None:
        args = [run.memory[GLOBAL], run.term(op, buffer), *_source(run, op, pointers, other)]
        _event(run, op, LOCAL, key, args)

    return step
