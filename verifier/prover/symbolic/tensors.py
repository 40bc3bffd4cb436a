"""The terms of pure ops on scalars and tensors."""

from __future__ import annotations

from collections.abc import Hashable

from verifier.ir.module import Form, Op
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.ops.index_maps import axis_bits, index_width
from verifier.ops.meanings import Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import op_of
from verifier.prover.kernel.heads import Head, UnsetOrder, head_of
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    constant,
    poison,
    signed_value,
)
from verifier.prover.symbolic.attributes import significant
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.elements import bits_of, constant_of, element_of, scalar_head_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.opaque import confine_hazards, opaque_step, region_function
from verifier.prover.symbolic.state import Run, Step, meaning


def _giving(term: Term | None) -> Step | None:
    def step(run: Run, op: Op) -> None:
        assert term is not None
        run.values[op.results[0]] = term

    return step if term else None


@meaning(Meaning.CONSTANT)
def _constant(form: Form) -> Step | None:
    return None if significant(form.attributes, "value") else _giving(constant_of(form))


@meaning(Meaning.POISON)
def _poison(form: Form) -> Step | None:
    undefined = poison(element_of(form.result_types[0]))
    return None if significant(form.attributes) else _giving(undefined)


@meaning(Meaning.GRID)
def _grid(form: Form) -> Step | None:
    name, least = (form.name, significant(form.attributes)), int(form.name == "tt.get_num_programs")
    head = head_of(heads.Grid, form.result_types[0], name, least)
    return lambda run, op: run.define(op, [run.terms.make(head, ())])


@meaning(Meaning.RANGE)
def _range(form: Form) -> Step | None:
    type_, width = form.result_types[0].scalar, index_width(form.result_types[0])
    start = form.attributes.get("start")
    if (
        width is None
        or not isinstance(start, int)
        or significant(form.attributes, "start") != (("end", start + (1 << width)),)
    ):
        return None
    first, head = constant(start, type_), head_of(heads.Index, type_, width)

    def step(run: Run, op: Op) -> None:
        index = run.terms.make(head, (), (1 << width) - 1)
        run.values[op.results[0]] = run.terms.scalar(scalars.ADD, index, first) if start else index

    return step if width else _giving(first)


def _pointwise(head: Head | None, arity: int) -> Step | None:
    if head is None:
        return None

    def binary(run: Run, op: Op) -> None:
        values = run.values
        left, right = op.operands
        args = values[left], values[right]
        values[op.results[0]] = run.terms.known.get((head, args)) or run.terms.apply(head, args)

    def other(run: Run, op: Op) -> None:
        run.values[op.results[0]] = run.terms.apply(head, tuple(run.operands(op)))

    return binary if arity == 2 else other


@meaning(Meaning.ELEMENTWISE)
def _elementwise(form: Form) -> Step | None:
    head = scalar_head_of(form)
    step = _pointwise(head, len(form.operand_types))
    if head is None or step is None or head.op not in scalars.DIVISIONS:
        return step

    def divide(run: Run, op: Op) -> None:
        step(run, op)
        divisor = run.values[op.operands[1]]
        if not isinstance(divisor.head, heads.Constant) or signed_value(divisor) in (0, -1):
            run.risk(Risk.DIVISION, run.values[op.results[0]], run.terms.both(run.guard, run.alive))

    return divide


@meaning(Meaning.SELECT, Meaning.ADD_POINTER)
def _select_or_add(form: Form) -> Step | None:
    kind = heads.Select if form.spec.meaning is Meaning.SELECT else heads.AddPointer
    head = head_of(kind, element_of(form.result_types[0]))
    return None if significant(form.attributes) else _pointwise(head, len(form.operand_types))


def _copy(run: Run, op: Op) -> None:
    run.values[op.results[0]] = run.values[op.operands[0]]


@meaning(Meaning.IDENTITY)
def _identity(form: Form) -> Step | None:
    is_same = form.operand_types[0].erased is form.result_types[0].erased
    return _copy if is_same and not significant(form.attributes) else None


@meaning(Meaning.VIEW, Meaning.BUFFER_VIEW)
def _view(form: Form) -> Step | None:
    wirings = form.spec.detail(form)
    if wirings is None or significant(form.attributes, "order", "axis", "allow_reorder"):
        return None
    if "allow_reorder" in form.attributes:
        return lambda run, op: run.define(op, [_reordered(run, op, run.values[op.operands[0]])])
    if len(wirings) == 1 and wirings[0] == tuple(range(len(wirings[0]))):
        return _copy

    def step(run: Run, op: Op) -> None:
        source = run.values[op.operands[0]]
        for result, wiring in zip(op.results, wirings, strict=True):
            run.values[result] = run.terms.view(source, wiring)

    return step


def _reordered(run: Run, op: Op, source: Term) -> Term:
    order: Hashable = run.orders[op]
    if isinstance(order, tuple):
        return run.terms.view(source, order)
    if isinstance(order, UnsetOrder) and source.bits:
        head = head_of(heads.Permuted, source.head.type, order)
        return run.terms.make(head, (source,), bits_of(op.results[0].type))
    return run.opaque(order, [source], op.results[0]) if source.bits else source


@meaning(Meaning.JOIN, Meaning.CAT)
def _join(form: Form) -> Step | None:
    width = index_width(form.operand_types[0])
    if (
        width is None
        or index_width(form.result_types[0]) != width + 1
        or significant(form.attributes)
    ):
        return None

    def step(run: Run, op: Op) -> None:
        terms, (first, second) = run.terms, run.operands(op)
        lowest_bit = terms.make(head_of(heads.Index, I1, 1), (), 1)
        if form.spec.meaning is Meaning.CAT:
            joined = _reordered(
                run, op, terms.select(terms.view(lowest_bit, (width,)), second, first)
            )
        else:
            raised = tuple(range(1, width + 1))
            joined = terms.select(lowest_bit, terms.view(second, raised), terms.view(first, raised))
        run.define(op, [joined])

    return step


@meaning(Meaning.REDUCE)
def _reduce(form: Form) -> Step | None:
    """A reduction by one associative op is a FOLD, which may be regrouped."""
    axes = axis_bits(form.operand_types[0]) if len(form.operand_types) == 1 else None
    axis = form.attributes.get("axis", -1)
    if not axes or axis not in range(len(axes)) or significant(form.attributes, "axis"):
        return None
    width, result = sum(map(len, axes)), form.result_types[0]

    def step(run: Run, op: Op) -> None:
        first_hazard = len(run.hazards)
        if not written_by(run, op):
            parameters, (combined, *_) = region_function(run, op.regions[0], ())
            combiner = op_of(combined)
            if combiner and combiner.identity and set(combined.args) == set(parameters):
                head = head_of(heads.Fold, element_of(result), combiner, width, axes[axis])
                source = run.values[op.operands[0]]
                total = run.terms.make(head, (source,), bits_of(result)) if axes[axis] else source
                confine_hazards(run, first_hazard, total)
                run.define(op, [total])
                return
        del run.hazards[first_hazard:]
        otherwise(run, op)

    otherwise = opaque_step(form)
    return step


@meaning(Meaning.ASSUME)
def _assume(form: Form) -> Step | None:
    def step(run: Run, op: Op) -> None:
        # An assert that fails is defined, whatever is assumed after it.
        is_reached = run.terms.both(run.guard, run.alive)
        promise = run.terms.either(run.terms.negation(is_reached), run.values[op.operands[0]])
        if promise is not TRUE:
            run.risk(Risk.PROMISE, promise)
            # One that is made in an iteration or of a region's parameters says nothing outside.
            if not promise.loops and not run.nesting:
                run.promises.append(promise)

    return None if significant(form.attributes) else step
