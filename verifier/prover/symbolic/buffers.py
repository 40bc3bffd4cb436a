"""The terms of shared and tensor memory, and of the dots that read it.

A buffer's term is the address of each element, so its views are wired like a tensor's. Tokens on
loads, stores and dots only mark dependences for the scheduler, and are left out.
"""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import I1, MemDescType, ScalarType, ShapedType, Type, shape_of
from verifier.ops import scalars
from verifier.ops.attributes import unread
from verifier.ops.meanings import (
    Allocate,
    Fence,
    Free,
    LocalBuffer,
    MatrixProduct,
    Read,
    Scale,
    Write,
)
from verifier.ops.signature import TOKEN, Operand
from verifier.ops.spec import Effect
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    constant,
    poison,
    width_of,
)
from verifier.prover.symbolic.buffer_views import LocalView, read, view_made_by, written
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.opaque import opaque_step
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, plans

_F32 = ScalarType("f32")
# A store past the last slot harms another buffer, so a load of the before does not excuse it.
_OF_A_LOAD, _OF_A_STORE = (Risk.UNDEFINED,), (Risk.OVERRUN, Risk.UNDEFINED)


def _is_plain(form: Form) -> bool:
    """Whether the op accesses whole buffers, and is complete when it ends."""
    match form.meaning:
        case MatrixProduct():
            return True
        case Read(LocalBuffer(), also_reduces=False) | Write(LocalBuffer(), Operand()) | Free():
            return not unread(form)
    return False


def _mutability(type_: Type) -> bool | None:
    return type_.mutable if isinstance(type_, MemDescType) else None


@remembered(50_000)
def _thaws(form: Form) -> bool:
    """Whether it may give a mutable view of an immutable buffer."""
    is_view = len(form.operand_types) == len(form.result_types) == 1
    return is_view and [*map(_mutability, form.operand_types + form.result_types)] == [False, True]


def simple_buffers(module: Module) -> tuple[set[Value], set[Value]]:
    """The allocations that are immutable, and the others that only plain accesses name."""
    forms = {
        form for form in module.forms if isinstance(form.meaning, Allocate) and not unread(form)
    }
    buffers = {op.results[0] for op in module.ops if op.form in forms} if forms else set()
    users = [op for op in module.ops if not buffers.isdisjoint(op.operands)] if buffers else []
    freed = {op.operands[0] for op in users if isinstance(op.form.meaning, Free)}
    immutable = {buffer for buffer in buffers - freed if _mutability(buffer.type) is False}
    if immutable and any(map(_thaws, module.forms)):
        immutable = set()
    escaping = {operand for op in users if not _is_plain(op.form) for operand in op.operands}
    return immutable, buffers - immutable - escaping


@remembered(2)
def viewed_buffers(module: Module) -> dict[Value, LocalView]:
    """The mutable allocations that only plain accesses name, some through views; and those views.

    Fences, addresses and lifetimes are not followed in them. So there must be no fence and no
    placement, and an allocation must be freed in its own block, after its last use.
    """
    if any(isinstance(form.meaning, Fence) for form in module.forms):
        return {}
    views: dict[Value, LocalView] = {}
    for op in module.ops:
        if isinstance(op.form.meaning, Allocate):
            if _mutability(op.results[0].type) and not op.form.attributes:
                views[op.results[0]] = LocalView(op.results[0])
        elif op.operands and op.operands[0] in views:
            made = view_made_by(op, views[op.operands[0]])
            views |= {op.results[0]: made} if made else {}
    kept = {view.alloc for view in views.values() if view.wiring is not None}
    freed: set[Value] = set()
    for op in module.ops if kept else ():
        for view in [views[operand] for operand in op.operands if operand in views]:
            is_followed = _is_plain(op.form) or any(result in views for result in op.results)
            if isinstance(op.form.meaning, Free):
                is_followed &= view.wiring is None and _share_a_block(module, view.alloc, op)
            if view.alloc in freed or not is_followed:
                kept.discard(view.alloc)
            if isinstance(op.form.meaning, Free):
                freed.add(view.alloc)
    return {value: view for value, view in views.items() if view.alloc in kept}


def _share_a_block(module: Module, alloc: Value, op: Op) -> bool:
    regions = (region for owner in module.region_ops for region in owner.regions)
    blocks = (region[0].ops for region in regions if len(region) == 1)
    return any(op in ops and module.definitions[alloc] in ops for ops in blocks)


def _slot(
    run: Run, view: LocalView, risks: tuple[Risk, ...], predicate: Term = TRUE
) -> Term | None:
    """The term of the view's slot, which an access needs to be one of the allocation's."""
    if view.slot is None:
        return None
    terms, slot = run.terms, run.values[view.slot]
    count = constant(view.slots, slot.head.type)
    is_inside = terms.scalar(scalars.SCALARS["ult"], slot, count, type_=I1)
    condition = terms.select(terms.both(run.guard, predicate), is_inside, TRUE)
    if condition is not TRUE:
        for risk in risks:
            run.risk(risk, condition)
    return slot


def _contents(run: Run, value: Value) -> Term:
    if not isinstance(value.type, MemDescType):
        return run.values[value]
    if view := run.private.get(value):
        return read(run.terms, run.memory[view.alloc], view, _slot(run, view, _OF_A_LOAD))
    head = head_of(heads.Read, value.type.element.erased)
    return run.terms.apply(head, (run.values[value], run.memory[LOCAL]))


def _write(run: Run, buffer: Value, contents: Term, predicate: Term = TRUE) -> None:
    if view := run.private.get(buffer):
        old = run.memory[view.alloc]
        new = written(run.terms, old, view, _slot(run, view, _OF_A_STORE, predicate), contents)
        run.memory[view.alloc] = run.terms.select(predicate, new, old)
    else:
        args = run.memory[LOCAL], run.values[buffer], contents, predicate
        run.memory[LOCAL] = run.terms.make(head_of(heads.Store, None, buffer.type.erased), args, 0)


def _define(run: Run, op: Op, result: Term) -> None:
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
            _define(run, op, run.terms.make(head_of(heads.Frozen, None), (contents,)))
            return
        head = head_of(heads.Buffer, type_.erased, run.level)
        _define(run, op, run.terms.fresh(head, (), bits_of(type_), (1 << run.level) - 1))
        if buffer in run.private:
            run.memory[buffer] = contents
        elif op.operands:
            _write(run, buffer, contents)

    return step


def load_step(form: Form, place: LocalBuffer) -> Step | None:
    def step(run: Run, op: Op) -> None:
        _define(run, op, _contents(run, op.operands[place.buffer]))

    return step if _is_plain(form) else None


def store_step(
    form: Form, place: LocalBuffer, value: Operand, predicate: Operand | None
) -> Step | None:
    def step(run: Run, op: Op) -> None:
        _write(run, op.operands[place.buffer], run.term(op, value), run.term(op, predicate))
        _define(run, op, TRUE)

    return step if _is_plain(form) else None


@plans(Free)
def _dealloc(form: Form, _: Free) -> Step | None:
    shared = opaque_step(form)

    def step(run: Run, op: Op) -> None:
        if (buffer := op.operands[0]) in run.private:
            run.memory[buffer] = poison(run.memory[buffer].head.type)
        else:
            shared(run, op)

    return step


@plans(Fence)
def _fence(form: Form, _: Fence) -> Step | None:
    head = head_of(heads.Fence, None, form.name, unread(form))
    cells = (GLOBAL, LOCAL) if form.spec.effect & Effect.GLOBAL else (LOCAL,)

    def step(run: Run, op: Op) -> None:
        run.fences.add(op)
        run.memory |= {cell: run.terms.make(head, (run.memory[cell],), 0) for cell in cells}

    return None if form.operand_types or form.result_types else step


def _narrowest(run: Run, operand: Term) -> Term:
    """A dot widens its operands exactly, so a widening before it changes nothing."""
    while op_of(cast := run.terms.unfold(operand)) in (
        scalars.EXTEND_FLOAT,
        scalars.CONVERT_FLOAT,
    ):
        if width_of(cast.args[0].head.type) >= width_of(cast.head.type):
            break
        operand = cast.args[0]
    return operand


@plans(MatrixProduct)
def _product(form: Form, product: MatrixProduct) -> Step | None:
    types, sides = form.operand_types, (product.a, product.b)
    accumulator = types[product.c]
    if not isinstance(accumulator, ShapedType):
        return None
    type_, scales = accumulator.element, [side.scale for side in sides if side.scale]
    is_scaled = product.a.scale is not None, product.b.scale is not None
    shapes = (
        *(shape_of(types[side.operand]) for side in sides),
        *(view[1] if view else shape_of(types[operand]) for operand, view in scales),
    )

    def matrix(run: Run, op: Op, scale: Scale) -> Term:
        contents = _contents(run, op.operands[scale.operand])
        return run.terms.view(contents, scale.as_matrix[0]) if scale.as_matrix else contents

    def step(run: Run, op: Op) -> None:
        a, b = (_contents(run, op.operands[side.operand]) for side in sides)
        matrices = [matrix(run, op, scale) for scale in scales]
        if not scales:
            a, b = _narrowest(run, a), _narrowest(run, b)
        c = op.operands[product.c]
        start = run.terms.select(run.term(op, product.use_c), _contents(run, c), constant(0, type_))
        rounding = product.precision if _F32 in (a.head.type, b.head.type) else None
        head = head_of(heads.Dot, element_of(type_), is_scaled, shapes, product.variant, rounding)
        result = run.terms.make(head, (a, b, start, *matrices), bits_of(accumulator))
        if isinstance(accumulator, MemDescType):
            _write(run, c, result, run.term(op, product.predicate))
        _define(run, op, result)

    return step
