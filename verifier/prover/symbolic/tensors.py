"""The terms of pure ops on scalars and tensors."""

from __future__ import annotations

from collections.abc import Hashable
from math import prod

from verifier.ir.module import Form, Op
from verifier.ir.types import I1, shape_of
from verifier.ops import scalars
from verifier.ops.attributes import unread
from verifier.ops.index_maps import axis_bits, index_width
from verifier.ops.meanings.control_flow import Assume, Identity
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Constant,
    Gather,
    Grid,
    Map,
    Poison,
    Range,
    Reduce,
    Reindex,
    Reorder,
    Select,
    Stack,
)
from verifier.ops.scalars import ScalarOp
from verifier.ops.spec import Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import EQUAL, Terms, op_of
from verifier.prover.kernel.folding import INEXACT, fold
from verifier.prover.kernel.heads import AnyOrder, Head, UnsetOrder, head_of
from verifier.prover.kernel.terms import (
    TRUE,
    Term,
    are_constants,
    constant,
    poison,
    signed_value,
    width_of,
)
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.elements import bits_of, constant_of, element_of, scalar_head_of
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.opaque import opaque_step, region_function
from verifier.prover.symbolic.state import Run, Step, plans


def _giving(term: Term | None) -> Step | None:
    def step(run: Run, op: Op) -> None:
        assert term is not None
        run.values[op.results[0]] = term

    return step if term else None


@plans(Constant)
def _constant(form: Form, meaning: Constant) -> Step | None:
    return None if unread(form) else _giving(constant_of(form, meaning))


@plans(Poison)
def _poison(form: Form, _: Poison) -> Step | None:
    undefined = poison(element_of(form.result_types[0]))
    return None if unread(form) else _giving(undefined)


@plans(Grid)
def _grid(form: Form, grid: Grid) -> Step | None:
    name, least = (grid.is_size, grid.axis, unread(form)), int(grid.is_size)
    head = head_of(heads.Grid, form.result_types[0], name, least)
    return lambda run, op: run.define(op, [run.terms.make(head, ())])


@plans(Range)
def _range(form: Form, meaning: Range) -> Step | None:
    type_, width = form.result_types[0].scalar, index_width(form.result_types[0])
    start = meaning.start
    if width is None or start is None or unread(form):
        return None
    first, head = constant(start, type_), head_of(heads.Index, type_, width)

    def step(run: Run, op: Op) -> None:
        index = run.terms.make(head, (), (1 << width) - 1)
        run.values[op.results[0]] = run.terms.scalar(scalars.ADD, index, first) if start else index

    return step if width else _giving(first)


def _pointwise(head: Head, arity: int) -> Step:
    def binary(run: Run, op: Op) -> None:
        values = run.values
        left, right = op.operands
        args = values[left], values[right]
        values[op.results[0]] = run.terms.known.get((head, args)) or run.terms.apply(head, args)

    def other(run: Run, op: Op) -> None:
        run.values[op.results[0]] = run.terms.apply(head, tuple(run.operands(op)))

    return binary if arity == 2 else other


@plans(Map)
def _elementwise(form: Form, meaning: Map) -> Step | None:
    head = scalar_head_of(form, meaning)
    step = _pointwise(head, len(form.operand_types))
    if head.op in INEXACT:
        return _maybe_folded(step)
    if head.op not in scalars.DIVISIONS:
        return step

    def divide(run: Run, op: Op) -> None:
        step(run, op)
        run.require(*can_divide(run.terms, head.op, *run.operands(op)), risk=Risk.DIVISION)

    return divide


def _maybe_folded(step: Step) -> Step:
    """The step of an op that the target may compute less exactly than the compiler folds it."""

    def folding(run: Run, op: Op) -> None:
        step(run, op)
        term = run.values[op.results[0]]
        if (scalar := op_of(term)) and scalar in INEXACT and are_constants(*term.args):
            run.inexact.add(term)
            if run.unfolded is not None and term not in run.unfolded:
                run.define(op, [fold(scalar, term.head.type, term.args) or term])

    return folding


def can_divide(terms: Terms, op: ScalarOp, dividend: Term, divisor: Term) -> list[Term]:
    """The conditions under which an integer division is defined."""
    type_ = divisor.head.type
    if are_constants(divisor) and signed_value(divisor) not in (0, -1):
        return []
    conditions = [terms.negation(terms.scalar(EQUAL, divisor, constant(0, type_)))]
    if op.signed:
        least = terms.scalar(EQUAL, dividend, constant(1 << width_of(type_) - 1, type_))
        negates = terms.scalar(EQUAL, divisor, constant(-1, type_))
        conditions.append(terms.select(negates, terms.negation(least), TRUE))
    return conditions


@plans(Select, AddPointer)
def _select_or_add(form: Form, meaning: Meaning) -> Step | None:
    kind = heads.Select if isinstance(meaning, Select) else heads.AddPointer
    head = head_of(kind, element_of(form.result_types[0]))
    return None if unread(form) else _pointwise(head, len(form.operand_types))


def _copy(run: Run, op: Op) -> None:
    run.values[op.results[0]] = run.values[op.operands[0]]


@plans(Identity)
def _identity(form: Form, _: Identity) -> Step | None:
    is_same = form.operand_types[0].erased is form.result_types[0].erased
    return _copy if is_same and not unread(form) else None


@plans(Reindex)
def _reindex(form: Form, reindex: Reindex) -> Step | None:
    wirings = reindex.maps
    if wirings is None or unread(form):
        return None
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
    if isinstance(order, AnyOrder) and source.bits:
        bits = bits_of(op.results[0].type)
        head = head_of(heads.Permuted, source.head.type, order, bits)  # one for each size
        return run.terms.make(head, (source,), bits)
    if isinstance(order, UnsetOrder) and source.bits:
        own = len(run.permuted)
        number = run.partners[own] if own < len(run.partners) else own
        head = head_of(heads.Permuted, source.head.type, order, number)
        run.permuted.append(run.terms.make(head, (source,), bits_of(op.results[0].type)))
        return run.permuted[-1]
    return run.opaque(order, [source], op.results[0]) if source.bits else source


def _stacked(run: Run, op: Op, stack: Stack, width: int) -> Term:
    """A choice between the operands, of `width` index bits each, by the new axis's bit."""
    terms, (first, second) = run.terms, run.operands(op)
    lowest_bit = terms.make(head_of(heads.Index, I1, 1), (), 1)
    if stack.axis == 0:
        return terms.select(terms.view(lowest_bit, (width,)), second, first)
    raised = tuple(range(1, width + 1))
    return terms.select(lowest_bit, terms.view(second, raised), terms.view(first, raised))


def _operand_width(form: Form) -> int | None:
    """The index bits of each of one or two operands, if together they just fill the result."""
    width = index_width(form.operand_types[0])
    if width is None or unread(form):
        return None
    return (
        width if index_width(form.result_types[0]) == width + len(form.operand_types) - 1 else None
    )


@plans(Stack)
def _stack(form: Form, stack: Stack) -> Step | None:
    if (width := _operand_width(form)) is None:
        return None
    return lambda run, op: run.define(op, [_stacked(run, op, stack, width)])


@plans(Reorder)
def _reorder(form: Form, reorder: Reorder) -> Step | None:
    if (width := _operand_width(form)) is None:
        return None

    def step(run: Run, op: Op) -> None:
        source = reorder.source
        term = (
            _stacked(run, op, source, width) if isinstance(source, Stack) else run.term(op, source)
        )
        run.define(op, [_reordered(run, op, term)])

    return step


@plans(Reduce)
def _reduce(form: Form, meaning: Reduce) -> Step | None:
    """A reduction by one associative op is a `Fold`, which may be regrouped."""
    axes = axis_bits(form.operand_types[0]) if len(form.operand_types) == 1 else None
    axis = meaning.axis
    if not axes or axis not in range(len(axes)) or unread(form):
        return None
    width, summed = sum(map(len, axes)), axes[axis]
    kept = iter(range(len(summed), width))
    axis_first = tuple(n - summed.start if n in summed else next(kept) for n in range(width))

    def step(run: Run, op: Op) -> None:
        if not written_by(run, op):
            parameters, (combined, *_), hazards = region_function(run, op.regions[0], ())
            combiner = op_of(combined)
            is_plain = set(combined.args) == set(parameters) and not hazards
            if combiner and combiner.identity and is_plain:
                elements = run.terms.view(run.values[op.operands[0]], axis_first)
                run.define(op, [run.terms.fold(combiner, len(summed), elements)])
                return
        otherwise(run, op)

    otherwise = opaque_step(form)
    return step


@plans(Gather)
def _gather(form: Form, gather: Gather) -> Step | None:
    """A gather through shared memory does not check its indices, so one out of range may fault."""
    source, indices = form.operand_types
    size, opaque = prod(shape_of(source)[gather.axis :][:1]), opaque_step(form)
    key = "gathers", shape_of(source), shape_of(indices), gather.axis

    def step(run: Run, op: Op) -> None:
        opaque(run, op)
        terms, index = run.terms, run.values[op.operands[1]]
        last = constant(min(size, 1 << width_of(index.head.type)) - 1, index.head.type)
        is_inside = terms.scalar(scalars.SCALARS["ule"], index, last)
        run.require(terms.select(run.permitted(key, index), TRUE, is_inside), risk=Risk.GATHER)

    return step


@plans(Assume)
def _assume(form: Form, _: Assume) -> Step | None:
    def step(run: Run, op: Op) -> None:
        run.require(run.values[op.operands[0]], risk=Risk.PROMISE)

    return None if unread(form) else step
