"""The steps that allocate, view and access buffers, and those that access global memory."""

from __future__ import annotations

from itertools import filterfalse

from verifier.core.caches import remembered
from verifier.encodings.errors import NoLayoutError
from verifier.encodings.gf2 import Span
from verifier.encodings.lookup import layout_of
from verifier.ir.module import Form, Op
from verifier.ir.types import contents_of
from verifier.ops.meanings import asynchronous, on_memory, on_tensors
from verifier.ops.meanings.asynchronous import Issue, Queue, work_of
from verifier.ops.meanings.on_tensors import MatrixProduct
from verifier.ops.spec import Effect
from verifier.prover.protocol.footprints import (
    Footprint,
    footprint,
    gist,
    is_in_protocol,
    leaves_lanes,
    mask_of_poison,
)
from verifier.prover.protocol.program import Step, UndecidedError
from verifier.prover.protocol.rings import UNDER, Row, Site, View, bits_of
from verifier.prover.protocol.stepper import (
    Product,
    State,
    Stepper,
    forget_results,
    runs,
)
from verifier.prover.protocol.violations import Extent, Fault, Violation

_WIDEST_COPY, _MOST_INSTRUCTIONS = 128, 64


def any_other(run: Stepper, state: State, step: Step, meaning: object) -> None:
    op = step.op
    if effects := footprint(op.form):
        mask = mask_of_poison(op.form) if op in run.skeleton.kept and not run.is_concrete else None
        is_masked = not run.is_on(state, op, mask)
        _access(run, state, step, effects)
        if is_masked:
            state.values |= dict.fromkeys(op.results, run.poison)
    elif not is_in_protocol(op.form):
        forget_results(run, state, op)
    elif op.form.spec.effect is Effect.PURE and len(op.operands) == len(op.results) == 1:
        _view(run, state, step, meaning)
    else:
        raise UndecidedError(op, "is not modelled")


@runs(on_memory.Allocate)
def _allocate(run: Stepper, state: State, step: Step, allocate: on_memory.Allocate) -> None:
    """An allocation that runs again has the same memory, which others may have used since."""
    buffer = step.op.results[0]
    state.machine.drop_barriers(run.actor(step), buffer)
    view = state.values[buffer] = run.made(buffer, lambda: View.of(buffer))
    state.rows[buffer] = Row.empty(run.skeleton.slots(buffer))
    if allocate.value is not None:
        run.touched = [(view, True)]
        state.machine.access(run.actor(step), (), (view.extent,))
        run.awaits_pipeliner |= any(map(is_provisional, state.machine.violations))
        state.machine.violations[:] = filterfalse(is_provisional, state.machine.violations)
        state.rows[buffer] = state.rows[buffer].written(0)


def is_provisional(violation: Violation) -> bool:
    """Whether the earlier op is an MMA whose wait the pipeliner is still to add."""
    meaning = violation.earlier.op.form.meaning if violation.earlier else None
    return isinstance(meaning, Issue) and meaning.awaits_pipeliner


@runs(on_memory.Free)
def _free(run: Stepper, state: State, step: Step, _: object) -> None:
    """Triton frees a buffer that two TMA stores share twice."""
    if not isinstance(view := state.values.get(step.op.operands[0]), View):
        raise UndecidedError(step.op, "frees a buffer that is not known")
    allocation = view.allocation
    state.machine.drop_barriers(run.actor(step), allocation)
    state.machine.free(run.actor(step), allocation)
    state.rows.pop(allocation, None)


@runs(on_memory.Slice, on_tensors.Reindex)
def _view(run: Stepper, state: State, step: Step, meaning: object) -> None:
    op = step.op
    source = state.values.get(op.operands[0])
    if not isinstance(source, View):
        return forget_results(run, state, op)
    operands = meaning.indices if isinstance(meaning, on_memory.Slice) else ()
    indices = tuple([run.known(state, op, index) for index in operands])
    view = run.made((source, gist(op.form), indices), lambda: source.through(op, indices))
    state.values[op.results[0]] = view
    return None


def _access(run: Stepper, state: State, step: Step, effects: Footprint) -> None:
    op, machine, actor = step.op, state.machine, run.actor(step)
    issue = op.form.meaning if isinstance(op.form.meaning, Issue) else None
    if issue and issue.queue is None and issue.barrier is None:
        raise UndecidedError(op, "completes in a way that is not modelled")
    is_on = run.is_on(state, op, effects.predicate)
    if effects.descriptor is not None:
        is_on = is_on and state.values.get(op.operands[effects.descriptor]) is not False
    is_product = isinstance(work_of(op.form), MatrixProduct)
    accumulates = is_on and is_product and run.is_on(state, op, effects.use)
    arrivals = [a for a in issue.arrivals if run.is_on(state, op, a.predicate)] if issue else []
    reads, writes = _touched(run, state, step, effects, is_on, accumulates)
    if effects.on_global and is_on:
        extents = run.made(op, lambda: run.global_extents(op, effects))
        (writes if effects.on_global is Effect.WRITES_GLOBAL else reads).extend(extents)
    forget_results(run, state, op)
    if issue is None:
        if is_product and is_on:
            machine.finish_queue(
                step.agent, Queue.DOTS if effects.write is None else Queue.TENSOR_CORE
            )
        machine.access(actor, reads, writes)
    elif issue.barrier is not None and effects.write is not None and is_on:
        size = bits_of(op.form.operand_types[effects.write]) // 8
        machine.copy_in(actor, reads, writes, run.barrier(state, op, issue.barrier), size)
    elif issue.queue is not None:
        is_counted = (
            issue.queue is Queue.COPIES and issue.queue in run.skeleton.counted_in_instructions
        )
        instructions = _fewest_instructions(op.form, effects) if is_counted else 0
        run.counts_masked_copy |= bool(instructions) and _branches_on_mask(op)
        # Each instruction is a group, and the copy is complete with its last.
        for _ in range(instructions - 1):
            machine.commit(step.agent)
        token = machine.issue(actor, reads, writes, issue.queue)
        if instructions:
            machine.commit(step.agent)
        result = Product(token, actor) if issue.queue is Queue.DOTS else token
        state.values |= {value: result for value in op.results if value in run.skeleton.needed}
        for arrival in arrivals if is_on else ():
            machine.arrive(actor, run.barrier(state, op, arrival.barrier), after=(issue.queue,))


def _branches_on_mask(op: Op) -> bool:
    """A warp whose lanes are all off skips such a copy. A buffer op turns a lane off by address."""
    place = asynchronous.pointers_of(op.form)
    return place is not None and place.mask is not None and place.offsets is None


@remembered(5000)
def _fewest_instructions(form: Form, effects: Footprint) -> int:
    """How many instructions each warp needs at least for a copy through pointers.

    A warp whose addresses are all copies of another warp's skips the op.
    """
    if (place := asynchronous.pointers_of(form)) is None:
        return 0
    addresses = form.operand_types[place.base if place.offsets is None else place.offsets]
    try:
        layout = layout_of(addresses)
    except NoLayoutError:
        return 0
    registers = layout.bases.get("register", ())
    within = Span(registers + layout.bases.get("lane", ()))
    across = layout.bases.get("warp", ()) + layout.bases.get("block", ())
    if layout.span.rank != within.rank + len(across):
        return 0
    buffer = form.operand_types[effects.reads[0] if effects.write is None else effects.write]
    bits: int = getattr(contents_of(buffer), "width", 8) << Span(registers).rank
    return max(min(bits // _WIDEST_COPY, _MOST_INSTRUCTIONS), 1)


def _touched(
    run: Stepper, state: State, step: Step, effects: Footprint, is_on: bool, accumulates: bool
) -> tuple[list[Extent], list[Extent]]:
    """The extents that the step reads and writes. It notes their ages, and shifts the row."""
    touched = run.touched = []
    if not effects.reads and effects.write is None:
        return [], []
    for operand in effects.reads if is_on else ():
        view, site = run.visit(state, step, operand)
        dropping, keeping = state.rows[view.allocation].ages(view.slot or 0)
        site.dropping &= dropping
        site.keeping &= keeping
        touched.append((view, False))
    if effects.write is not None:
        view, site = run.visit(state, step, effects.write)
        row, slot = state.rows[view.allocation], view.slot or 0
        if leaves_lanes(step.op.form, run.module):
            under = run.sites.setdefault((step.op, UNDER), Site(view))
            dropping, keeping = row.ages(slot)
            under.dropping &= dropping
            under.keeping &= keeping
        if accumulates or view.is_part or not is_on:
            dropping, keeping = row.ages(slot)
            site.dropping &= dropping if is_on else -1
            site.keeping &= keeping
        state.rows[view.allocation] = row.written(slot) if is_on else row.skipped(slot)
        touched += [(view, False)] * accumulates + [(view, True)] * is_on
    for view, _ in touched if state.holders else ():
        if state.holders.get(name := (view.allocation, view.slot)) == 0:
            fault = Fault.USES_RELEASED_SLOT
            state.machine.violations.append(
                Violation(fault, run.actor(step), run.exits[name], view.extent)
            )
    reads = [view.extent for view, writes in touched if not writes]
    return reads, [view.extent for view, writes in touched if writes]
