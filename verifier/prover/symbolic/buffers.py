"""The terms of shared and tensor memory, and of the dots that read it.

A buffer's term is the address of each element, so its views are wired like a tensor's. Tokens on
loads, stores and dots only mark dependences for the scheduler, and are left out.
"""

from __future__ import annotations

from functools import lru_cache

from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import MemDescType, ScalarType, ShapedType, Type, shape_of
from verifier.ops import scalars
from verifier.ops.index_maps import chunked_scales
from verifier.ops.meanings import Meaning
from verifier.ops.signature import TOKEN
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
from verifier.prover.symbolic.attributes import significant
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.opaque import opaque_step
from verifier.prover.symbolic.state import GLOBAL, LOCAL, Run, Step, meaning

_ACCESSES = (Meaning.LOCAL_LOAD, Meaning.LOCAL_STORE, Meaning.LOCAL_DEALLOC, Meaning.DOT)
_DOT_ATTRIBUTES = ("inputPrecision", "maxNumImpreciseAcc", "two_ctas", "fastMath")
_FORMATS = {"e4m3": "f8E4M3FN", "e5m2": "f8E5M2", "bf16": "bf16", "fp16": "f16"}
_F32 = ScalarType("f32")


def _is_plain(form: Form) -> bool:
    """An access of the whole buffer that is over when the op is."""
    if form.spec.meaning is Meaning.DOT:
        is_async = {"is_async", "isAsync"} & form.attributes.keys() or form.roles.get("barriers")
        return not is_async
    results = [type_ for type_ in form.result_types if type_ is not TOKEN]
    return form.spec.meaning in _ACCESSES and len(results) < 2 and not significant(form.attributes)


def _mutability(type_: Type) -> bool | None:
    return type_.mutable if isinstance(type_, MemDescType) else None


@lru_cache(maxsize=50_000)
def _thaws(form: Form) -> bool:
    """Whether it may give a mutable view of an immutable buffer."""
    is_view = len(form.operand_types) == len(form.result_types) == 1
    return is_view and [*map(_mutability, form.operand_types + form.result_types)] == [False, True]


def _repeats_its_type(form: Form, role: str, key: str) -> bool:
    """Whether the operand's format, which only a scaled dot names, is that of its element."""
    element = str(getattr(form.type_of(role), "element", None))
    return key not in form.attributes or _FORMATS.get(form.attributes[key]) == element


def simple_buffers(module: Module) -> tuple[set[Value], set[Value]]:
    """The allocations that are immutable, and the others that only plain accesses name."""
    forms = {
        form
        for form in module.forms
        if form.spec.meaning is Meaning.LOCAL_ALLOC
        and not significant(form.attributes, "alignment")
    }
    buffers = {op.results[0] for op in module.ops if op.form in forms} if forms else set()
    users = [op for op in module.ops if not buffers.isdisjoint(op.operands)] if buffers else []
    freed = {op.operands[0] for op in users if op.form.spec.meaning is Meaning.LOCAL_DEALLOC}
    immutable = {buffer for buffer in buffers - freed if _mutability(buffer.type) is False}
    if immutable and any(map(_thaws, module.forms)):
        immutable = set()
    escaping = {operand for op in users if not _is_plain(op.form) for operand in op.operands}
    return immutable, buffers - immutable - escaping


def _contents(run: Run, value: Value) -> Term:
    if not isinstance(value.type, MemDescType):
        return run.values[value]
    if value in run.private:
        return run.memory[value]
    head = head_of(heads.Read, value.type.element.erased)
    return run.terms.apply(head, (run.values[value], run.memory[LOCAL]))


def _write(run: Run, buffer: Value, contents: Term, predicate: Term = TRUE) -> None:
    if buffer in run.private:
        run.memory[buffer] = run.terms.select(predicate, contents, run.memory[buffer])
    else:
        args = run.memory[LOCAL], run.values[buffer], contents, predicate
        run.memory[LOCAL] = run.terms.make(head_of(heads.Store, None, buffer.type.erased), args, 0)


def _define(run: Run, op: Op, result: Term) -> None:
    run.define(op, [poison(TOKEN) if value.type is TOKEN else result for value in op.results])


@meaning(Meaning.LOCAL_ALLOC)
def _alloc(form: Form) -> Step | None:
    type_ = form.result_types[0]
    if not isinstance(type_, MemDescType) or significant(form.attributes, "alignment"):
        return None

    def step(run: Run, op: Op) -> None:
        buffer, undefined = op.results[0], poison(type_.element.erased)
        contents = run.role(op, "value", undefined)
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


@meaning(Meaning.LOCAL_LOAD)
def _load(form: Form) -> Step | None:
    def step(run: Run, op: Op) -> None:
        _define(run, op, _contents(run, op.operands[0]))

    return step if _is_plain(form) else None


@meaning(Meaning.LOCAL_STORE)
def _store(form: Form) -> Step | None:
    def step(run: Run, op: Op) -> None:
        buffer = op.operands_in("buffer")[0]
        _write(run, buffer, run.role(op, "value"), run.role(op, "predicate"))
        _define(run, op, TRUE)

    return step if _is_plain(form) else None


@meaning(Meaning.LOCAL_DEALLOC)
def _dealloc(form: Form) -> Step | None:
    shared = opaque_step(form)

    def step(run: Run, op: Op) -> None:
        if (buffer := op.operands[0]) in run.private:
            run.memory[buffer] = poison(run.memory[buffer].head.type)
        else:
            shared(run, op)

    return step


@meaning(Meaning.FENCE)
def _fence(form: Form) -> Step | None:
    head = head_of(heads.Fence, None, form.name, significant(form.attributes))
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


@meaning(Meaning.DOT)
def _dot(form: Form) -> Step | None:
    roles = [role for role in ("a", "b", "a_scale", "b_scale") if form.roles.get(role)]
    chunked = {role: chunked_scales(form, role) for role in roles[2:]}
    shapes = tuple(
        found[1] if (found := chunked.get(role)) else shape_of(form.type_of(role)) for role in roles
    )
    accumulator = form.type_of("c")
    if not _is_plain(form) or not isinstance(accumulator, ShapedType):
        return None
    in_place = isinstance(accumulator, MemDescType)
    precision = form.attributes.get("inputPrecision", "tf32" if in_place else "ieee")
    # Without scales, the formats of a scaled dot only repeat the types of float operands.
    is_plain = len(roles) == 2 and all(map(_repeats_its_type, (form, form), roles, ("lhs", "rhs")))
    attributes = significant(form.attributes, *_DOT_ATTRIBUTES, *("lhs", "rhs") * is_plain)
    type_ = accumulator.element

    def step(run: Run, op: Op) -> None:
        a, b, *scales = [_contents(run, op.operands_in(role)[0]) for role in roles]
        for position, found in enumerate(chunked.values()):
            if found:
                scales[position] = run.terms.view(scales[position], found[0])
        if not scales:
            a, b = _narrowest(run, a), _narrowest(run, b)
        (c,) = op.operands_in("c")
        start = run.terms.select(run.role(op, "use_c"), _contents(run, c), constant(0, type_))
        rounding = precision if _F32 in (a.head.type, b.head.type) else None
        head = head_of(heads.Dot, element_of(type_), tuple(roles), shapes, attributes, rounding)
        product = run.terms.make(head, (a, b, start, *scales), bits_of(accumulator))
        if in_place:
            _write(run, c, product, run.role(op, "predicate"))
        _define(run, op, product)

    return step
