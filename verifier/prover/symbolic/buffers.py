"""The terms of shared and tensor memory.

A buffer's term is the address of each element, so its views are wired like a tensor's. Tokens on
loads, stores and dots only mark dependences for the scheduler, and are left out.
"""

from __future__ import annotations

from verifier.ir.module import Form, Op, Value
from verifier.ir.types import MemDescType
from verifier.ops.attributes import unread
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.on_memory import Allocate, Free, LocalBuffer, Slice
from verifier.ops.scalars import OR, SCALARS
from verifier.ops.signature import TOKEN, Operand
from verifier.ops.spec import Effect
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term, are_constants, constant, poison, viewed
from verifier.prover.symbolic.buffer_views import LocalView, read, view_made_by, written
from verifier.prover.symbolic.elements import bits_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.opaque import opaque_step
from verifier.prover.symbolic.private_buffers import is_plain
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, plans


def _slot(run: Run, view: LocalView, is_store: bool, predicate: Term = TRUE) -> Term | None:
    """The term of the view's slot, which an access needs to be one of the allocation's."""
    if view.slot is None:
        return None
    terms, slot = run.terms, run.values[view.slot]
    is_inside = terms.scalar(SCALARS["ult"], slot, constant(view.slots, slot.head.type))
    # A store past the last slot harms another buffer, so a load of the before does not excuse it.
    is_safe = terms.scalar(OR, is_inside, FALSE if is_store else run.permitted("reads", slot))
    run.require(terms.select(predicate, is_safe, TRUE), risk=Risk.OVERRUN)
    return slot


def contents_in(run: Run, value: Value) -> Term:
    """What a buffer holds now, or the value itself if it is a tensor."""
    if not isinstance(value.type, MemDescType):
        return run.values[value]
    if view := run.private.get(value):
        return read(run.terms, run.memory[view.alloc], view, _slot(run, view, is_store=False))
    head, buffer = head_of(heads.Read, value.type.element.erased), run.values[value]
    for slot in _computed_slots(buffer):
        run.require(run.permitted("is in its buffer", slot), risk=Risk.OVERRUN)
    return run.terms.apply(head, (buffer, run.memory[LOCAL]))


def _computed_slots(buffer: Term) -> list[Term]:
    """The view that `buffer` is a fixed part of, unless that is sure to lie in its allocation."""
    whole = viewed(buffer)
    if isinstance(whole.head, heads.Buffer | heads.Argument | heads.Frozen):
        return []
    event = whole.args[0] if isinstance(whole.head, heads.Opaque) and whole.args else whole
    is_fixed = isinstance(event.head, heads.Slicing) and are_constants(*event.args[1:])
    return _computed_slots(event.args[0]) if is_fixed else [whole]


def write_to(run: Run, buffer: Value, contents: Term, predicate: Term = TRUE) -> None:
    if view := run.private.get(buffer):
        old = run.memory[view.alloc]
        new = written(run.terms, old, view, _slot(run, view, True, predicate), contents)
        run.memory[view.alloc] = run.terms.select(predicate, new, old)
    else:
        args = run.values[buffer], run.memory[LOCAL], contents, predicate
        run.memory[LOCAL] = run.terms.apply(head_of(heads.Store, None, buffer.type.erased), args, 0)


def define_with_tokens(run: Run, op: Op, result: Term) -> None:
    run.define(op, [poison(TOKEN) if value.type is TOKEN else result for value in op.results])


@plans(Allocate)
def _alloc(form: Form, allocate: Allocate) -> Step | None:
    type_ = form.result_types[0]
    if not isinstance(type_, MemDescType) or unread(form):
        return None

    def step(run: Run, op: Op) -> None:
        buffer, undefined = op.results[0], poison(type_.element.erased)
        contents = run.term(op, allocate.value, undefined)
        if buffer in run.immutable:
            define_with_tokens(run, op, run.terms.make(head_of(heads.Frozen, None), (contents,)))
            return
        # A function that is called twice allocates twice.
        name = run.turns.get(buffer, -op.line), run.allocations.count(op)
        if run.names_in_order and buffer not in run.private:
            others = (x.results[0] for x in run.allocations if x.results[0] not in run.private)
            name = 0, sum(other.type.erased is type_.erased for other in others)
        run.allocations.append(op)
        # In a loop, or in the region of an opaque op, the buffer is new each time.
        head = head_of(heads.Buffer, type_.erased, (name, run.level, run.nesting))
        define_with_tokens(run, op, run.terms.make(head, (), bits_of(type_), (1 << run.level) - 1))
        if buffer in run.private:
            run.memory[buffer] = contents
        elif op.operands:
            write_to(run, buffer, contents)

    return step


def load_step(form: Form, place: LocalBuffer) -> Step | None:
    def step(run: Run, op: Op) -> None:
        define_with_tokens(run, op, contents_in(run, op.operands[place.buffer]))

    return step if is_plain(form) else None


def store_step(
    form: Form, place: LocalBuffer, value: Operand, predicate: Operand | None
) -> Step | None:
    def step(run: Run, op: Op) -> None:
        write_to(run, op.operands[place.buffer], run.term(op, value), run.term(op, predicate))
        define_with_tokens(run, op, TRUE)

    return step if is_plain(form) else None


@plans(Slice)
def _slice(form: Form, _: Slice) -> Step | None:
    unknown = opaque_step(form)

    def step(run: Run, op: Op) -> None:
        whole = run.values[op.operands[0]]
        is_frozen = isinstance(whole.head, heads.Frozen)
        part = view_made_by(op, LocalView(op.operands[0])) if is_frozen else None
        if part and part.wiring is not None and part.slot is None:
            run.define(op, [run.terms.view(whole, part.wiring)])
        else:
            unknown(run, op)

    return step


@plans(Free)
def _dealloc(form: Form, _: Free) -> Step | None:
    shared = opaque_step(form)
    return lambda run, op: None if op.operands[0] in run.private else shared(run, op)


@plans(Fence)
def _fence(form: Form, _: Fence) -> Step | None:
    head = head_of(heads.Fence, None, form.name, unread(form))
    is_global = bool(form.spec.effect & Effect.GLOBAL)

    def step(run: Run, op: Op) -> None:
        # The region of an opaque op may run for each element, and so in some threads only.
        if op in run.left_out and not run.nesting:
            run.meet(op)
        else:
            cells = (GLOBAL,) * is_global + (LOCAL,) * run.uses_local
            run.memory |= {cell: run.terms.make(head, (run.memory[cell],), 0) for cell in cells}

    return None if form.operand_types or form.result_types else step
