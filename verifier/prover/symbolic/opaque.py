"""Opaque ops: each is an unknown function of its operands, its regions and what it reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import dropwhile
from types import NoneType

from verifier.ir.module import Form, Op, Region
from verifier.ir.types import I1, TensorType
from verifier.ops.attributes import significant, unread
from verifier.ops.dialects import BUFFER_IR
from verifier.ops.meanings.asynchronous import Arrive, AwaitPhase, Issue
from verifier.ops.meanings.control_flow import Assume, For, If, While
from verifier.ops.meanings.on_memory import DescriptorBlock, Read, Slice, Update, Write
from verifier.ops.meanings.on_tensors import may_reorder
from verifier.ops.meetings import may_name_thread
from verifier.ops.signature import TOKEN, Operand, scheduling_tokens
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import FALSE, TRUE, Term
from verifier.prover.symbolic.branches import run_region
from verifier.prover.symbolic.buffer_views import may_move_elements
from verifier.prover.symbolic.effects import memories_touched, written_by
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import (
    ALIVE,
    GLOBAL,
    LOCAL,
    PLANNERS,
    Cell,
    NotModelledError,
    Run,
    Step,
    shape_of,
)

# With an unknown attribute these are opaque, and can still hang or break a promise.
_MAY_BE_UNDEFINED = (Assume, For, If, While)


def region_function(
    run: Run, region: Region, cells: Sequence[Cell]
) -> tuple[list[Term], list[Term], list[Term]]:
    """A region's parameters; what it yields and leaves in `cells`, as terms; its hazards."""
    if not region:
        return [], [], []
    outer = run.memory, run.guard, run.hazards
    run.nesting += 1
    inner = {cell: run.parameter(("cell", n), shape_of(cell)) for n, cell in enumerate(cells)}
    run.memory, run.guard, run.hazards = run.memory | inner | {ALIVE: TRUE}, TRUE, []
    parameters = [run.parameter(n, argument) for n, argument in enumerate(region[0].arguments)]
    results = run_region(run, region, parameters) + [run.memory[cell] for cell in cells]
    conditions = list(dict.fromkeys([hazard.term for hazard in run.hazards]))
    run.nesting -= 1
    run.memory, run.guard, run.hazards = outer
    return parameters, results, conditions


def _without_leading_ones(type_: object) -> object:
    """A descriptor's block may be read or written as a tensor of lower rank."""
    if not isinstance(type_, TensorType):
        return type_
    return tuple(dropwhile(lambda size: size == 1, type_.shape)), type_.element, type_.encoding


def _accesses_one_block(form: Form) -> bool:
    meaning = form.meaning
    place = meaning.place if isinstance(meaning, Read | Write | Update) else None
    return isinstance(place, DescriptorBlock) and place.rows is None


def key_of(form: Form) -> Hashable:
    """All that two ops must share, besides their operands, to give the same results."""
    types = [t for t in (*form.operand_types, *form.result_types) if t is not TOKEN]
    # What the table knows, it knows not to depend on encodings, unless it says `placed`.
    is_placed = form.spec.placed or may_reorder(form) or may_move_elements(form)
    ignored = scheduling_tokens(form)
    roles = tuple((role, len(at)) for role, at in form.roles.items() if at and at is not ignored)
    typing: tuple[object, ...] = tuple(type_ if is_placed else type_.erased for type_ in types)
    if _accesses_one_block(form):
        typing = tuple(map(_without_leading_ones, typing))
    return form.name, significant(form), roles, typing


def _off_switch(form: Form) -> Operand | None:
    """The predicate of an op on an mbarrier, which does nothing at all if that is false.

    Work that joins a queue has none: turned off, it still counts for the waits on that queue.
    """
    if form.result_types or unread(form):
        return None
    match form.meaning:
        case Arrive() | AwaitPhase() | Issue(queue=None, barrier=int(), arrivals=()):
            return form.meaning.predicate
    return None


def opaque_step(form: Form) -> Step:
    key, ignored = key_of(form), scheduling_tokens(form)
    kind = heads.Slicing if isinstance(form.meaning, Slice) else heads.Opaque
    head, read = head_of(kind, None, key), memories_touched(form)
    may_be_undefined = isinstance(form.meaning, _MAY_BE_UNDEFINED) or form.name.startswith(
        BUFFER_IR
    )
    names_thread, switch = may_name_thread(form), _off_switch(form)

    def step(run: Run, op: Op) -> None:
        if op.successors:
            raise NotModelledError(f"it branches with {form.name}")
        if run.term(op, switch) is FALSE:
            return
        args = run.operands(op)
        if ignored:
            del args[ignored[0]]
        cells = written_by(run, op) if op.regions or read or form.spec.may_stop else {}
        written = [cell for cell in cells if cell in run.memory and cell != ALIVE]
        args += [run.memory[cell] for cell in (*read, *written)]
        if names_thread and run.partition:
            args.append(run.opaque(("partition", run.partition), []))
        # An op that may read may also fault, so it must not run where it did not. One that
        # writes a whole memory shows in that, but nothing need read a private buffer.
        is_seen = GLOBAL in written or LOCAL in written
        may_fault = bool(read and not is_seen) or may_be_undefined
        for number, region in enumerate(op.regions):
            first, alive = len(run.meetings), run.memory[ALIVE]
            _, yielded, conditions = region_function(run, region, written)
            # Which threads enter the region is up to the op and its operands.
            run.meetings[first:] = [
                (inner, run.permitted((key, number), run.guard, guard, *run.operands(op)), alive)
                for inner, guard, _ in run.meetings[first:]
            ]
            region_head = head_of(heads.Region, None, run.nesting + 1)
            args.append(run.terms.make(region_head, (*yielded, *conditions), 0))
            may_fault |= bool(conditions)
        # An unprinted type is that of the operand's definition. No form has a block's types.
        if "syntax" in form.attributes or (op.regions and not form.spec.known):
            typed = op.operands + [value for block in op.blocks for value in block.arguments]
            event = run.opaque((key, tuple([value.type for value in typed])), args)
        else:
            event = run.terms.make(head, tuple(args), 0)
        if may_fault or written:
            run.unmodelled.setdefault(event.head, op)
        if may_fault:
            run.require(run.permitted("runs", event), risk=Risk.FAULT)
        if ALIVE in cells:
            goes_on = run.terms.make(head_of(heads.Passed, I1), (event,))
            run.memory[ALIVE] = run.terms.within(run.memory[ALIVE], goes_on)
        for number, cell in enumerate(written):
            buffer = shape_of(cell)
            run.memory[cell] = run.opaque(("leaves", number), [event], buffer) if buffer else event
        run.define(op, [run.opaque(n, [event], result) for n, result in enumerate(op.results)])
        if names_thread:
            run.per_thread |= {run.values[result]: form for result in op.results}

    return step


PLANNERS[NoneType] = lambda form, _: opaque_step(form)
