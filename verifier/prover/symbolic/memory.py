"""The terms of reads, writes and atomics."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from verifier.ir.module import Form, Op
from verifier.ir.types import I1, PointerType, ShapedType
from verifier.ops.attributes import is_relaxed, unread
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.on_memory import (
    DescriptorBlock,
    Exchange,
    LocalBuffer,
    MakeDescriptor,
    Padding,
    Pointers,
    Read,
    Update,
    Write,
)
from verifier.ops.signature import Operand
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import TRUE, Term, constant, poison
from verifier.prover.symbolic import buffers
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.opaque import key_of
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, plans
from verifier.targets import target_of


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
    if other is Padding.USUALLY_ZERO:
        target = target_of(run.module)
        other = Padding.ZERO if target and target.copies_pad_with_zero else Padding.POISON
    if mask is TRUE or other is Padding.POISON:
        return address, mask, poison(type_)
    return address, mask, constant(0, type_) if isinstance(other, Padding) else run.term(op, other)


def _event(run: Run, op: Op, cell: str, key: Hashable, args: Sequence[Term]) -> None:
    """Make a memory and the op's result unknown functions of that memory and of `args`."""
    event = run.memory[cell] = run.opaque(key, [run.memory[cell], *args])
    run.define(op, [run.opaque(0, [event], op.results[0])])


@plans(Read)
def _read(form: Form, read: Read) -> Step | None:
    place = read.place
    if isinstance(place, LocalBuffer):
        return buffers.load_step(form, place)
    if isinstance(place, DescriptorBlock):
        return _block_load(form, place)
    if _is_block_pointer(form, place):
        return None
    if read.is_volatile:
        key = _key(form, place)
        return lambda run, op: _event(run, op, GLOBAL, key, _source(run, op, place, read.other))
    head = head_of(heads.Load, element_of(form.result_types[0]), unread(form))
    readable = head_of(heads.Readable, I1)

    def step(run: Run, op: Op) -> None:
        terms, (address, mask, other) = run.terms, _source(run, op, place, read.other)
        loaded = terms.make(head, (address, run.memory[GLOBAL]))
        run.values[op.results[0]] = terms.select(mask, loaded, other)
        run.require(terms.select(mask, terms.make(readable, (address,)), TRUE), risk=Risk.FAULT)

    return step


def _coordinates(run: Run, op: Op, block: DescriptorBlock) -> list[Term]:
    return [run.term(op, at) for at in (*block.indices, block.rows) if at is not None]


def _block_load(form: Form, block: DescriptorBlock) -> Step:
    result, key = form.result_types[0], key_of(form)
    head = head_of(heads.BlockLoad, element_of(result), key)

    def step(run: Run, op: Op) -> None:
        descriptor, place = run.term(op, block.descriptor), _coordinates(run, op, block)
        args = descriptor, run.memory[GLOBAL], *place
        run.values[op.results[0]] = run.terms.make(head, args, bits_of(result))
        run.require(run.permitted(key, descriptor, *place), risk=Risk.FAULT)

    return step


@plans(MakeDescriptor)
def _descriptor(form: Form, _: MakeDescriptor) -> Step | None:
    head = head_of(heads.Descriptor, element_of(form.result_types[0]), key_of(form))
    return lambda run, op: run.define(op, [run.terms.make(head, tuple(run.operands(op)), 0)])


@plans(Write)
def _write(form: Form, write: Write) -> Step | None:
    place, value = write.place, write.value
    if isinstance(value, Read):
        return None
    if isinstance(place, LocalBuffer):
        return buffers.store_step(form, place, value, write.predicate)
    if write.predicate is not None:
        return None
    if isinstance(place, DescriptorBlock):
        return _block_store(form, place, value)
    if _is_block_pointer(form, place):
        return None
    head = head_of(heads.Store, None, (unread(form), bits_of(form.operand_types[value])))

    def step(run: Run, op: Op) -> None:
        mask = run.term(op, place.mask)
        # What a lane that is off would have stored does not matter.
        address, stored = (
            run.terms.select(mask, term, poison(term.head.type))
            for term in (_address(run, op, place), run.term(op, value))
        )
        run.memory[GLOBAL] = run.terms.apply(head, (address, run.memory[GLOBAL], stored, mask), 0)

    return step


def _block_store(form: Form, block: DescriptorBlock, value: Operand) -> Step:
    head = head_of(heads.Store, None, key_of(form))

    def step(run: Run, op: Op) -> None:
        args = run.term(op, block.descriptor), run.memory[GLOBAL], run.term(op, value), TRUE
        run.memory[GLOBAL] = run.terms.make(head, (*args, *_coordinates(run, op, block)), 0)

    return step


def _atomic(form: Form, pointers: Pointers, *operands: Operand | None) -> Step:
    key = _key(form, pointers)

    def step(run: Run, op: Op) -> None:
        args = [run.term(op, operand) for operand in (*operands, pointers.mask)]
        address, memory = _address(run, op, pointers), run.memory[GLOBAL]
        _event(run, op, GLOBAL, key, [address, *args])
        if is_relaxed(form) and len(operands) == 1:
            # Like a store, it leaves other addresses alone, so a load of those may pass it.
            head = head_of(heads.Store, None, key)
            run.memory[GLOBAL] = run.terms.apply(head, (address, memory, *args), 0)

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
