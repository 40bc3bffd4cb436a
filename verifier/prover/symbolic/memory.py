"""The terms of accesses to global memory, whether through pointers or AMD's buffer ops."""

from __future__ import annotations

from verifier.ir.module import Form, Op
from verifier.ir.types import PointerType, ShapedType
from verifier.ops.meanings import Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import (
    FALSE,
    TRUE,
    Term,
    constant,
    poison,
)
from verifier.prover.symbolic.attributes import significant
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Hazard, Risk
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, meaning


def _is_block_pointer(form: Form) -> bool:
    pointer = form.type_of("ptr")
    return isinstance(pointer, PointerType) and isinstance(pointer.pointee, ShapedType)


def _key(form: Form) -> tuple[object, ...]:
    """What the access is, apart from its operands: the same for a buffer op and its `tt` twin."""
    addressed = form.type_of("offsets" if "offsets" in form.roles else "ptr")
    return form.spec.meaning, significant(form.attributes), getattr(addressed, "size", 1)


def _address(run: Run, op: Op) -> Term:
    pointer = run.role(op, "ptr")
    if "offsets" not in op.form.roles:
        return pointer
    head = head_of(heads.AddPointer, pointer.head.type)
    return run.terms.apply(head, (pointer, run.role(op, "offsets")))


def _source(run: Run, op: Op) -> tuple[Term, Term, Term]:
    """Where a load reads, in which lanes, and what the others get. A buffer op gives them zero."""
    address, mask = _address(run, op), run.role(op, "mask")
    type_ = getattr(address.head.type, "pointee", None)
    unset = constant(0, type_) if "offsets" in op.form.roles else poison(type_)
    return address, mask, poison(type_) if mask is TRUE else run.role(op, "other", unset)


@meaning(Meaning.LOAD)
def _load(form: Form) -> Step | None:
    head = head_of(heads.Load, element_of(form.result_types[0]), significant(form.attributes))

    def plain(run: Run, op: Op) -> None:
        address, mask, other = _source(run, op)
        args = address, mask, other, run.memory[GLOBAL], run.guard
        if mask is FALSE:
            run.values[op.results[0]] = other
            return
        loaded = run.values[op.results[0]] = run.terms.make(head, args)
        loops = address.loops | mask.loops | run.guard.loops
        run.hazards.append(Hazard(Risk.FAULT, loaded, run.guard, loops))

    def volatile(run: Run, op: Op) -> None:
        event = run.memory[GLOBAL] = run.opaque(key, [run.memory[GLOBAL], *_source(run, op)])
        run.define(op, [run.opaque(0, [event], op.results[0])])

    key = _key(form)
    return (
        None
        if _is_block_pointer(form)
        else volatile
        if form.attributes.get("isVolatile")
        else plain
    )


@meaning(Meaning.STORE)
def _store(form: Form) -> Step | None:
    head = head_of(
        heads.Store, None, (significant(form.attributes), bits_of(form.type_of("value")))
    )

    def step(run: Run, op: Op) -> None:
        args = run.memory[GLOBAL], _address(run, op), run.role(op, "value"), run.role(op, "mask")
        if args[3] is not FALSE:
            run.memory[GLOBAL] = run.terms.make(head, args, 0)

    return None if _is_block_pointer(form) else step


@meaning(Meaning.ATOMIC_RMW, Meaning.ATOMIC_CAS)
def _atomic(form: Form) -> Step | None:
    key = _key(form)

    def step(run: Run, op: Op) -> None:
        operands = [run.role(op, role) for role in ("expected", "value", "mask")]
        event = run.memory[GLOBAL] = run.opaque(
            key, [run.memory[GLOBAL], _address(run, op), *operands]
        )
        run.define(op, [run.opaque(0, [event], op.results[0])])

    return step


@meaning(Meaning.COPY_TO_LOCAL)
def _copy_to_local(form: Form) -> Step | None:
    key = _key(form), form.type_of("buffer").erased

    def step(run: Run, op: Op) -> None:
        args = [run.memory[LOCAL], run.memory[GLOBAL], run.role(op, "buffer"), *_source(run, op)]
        event = run.memory[LOCAL] = run.opaque(key, args)
        run.define(op, [run.opaque(0, [event], op.results[0])])

    return None if form.attributes.get("isVolatile") else step
