"""Runs one op of a control skeleton on the protocol's machine.

The explorer runs it on unknowns, and the search for a witness on numbers. A step asks all of its
questions before it changes anything, so that it can be run again with an answer.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import I1, MemDescType, ScalarType, TensorType, contents_of, shape_of
from verifier.ops import meanings, scalars
from verifier.ops.meanings import Issue, MatrixProduct, Queue, work_of
from verifier.ops.spec import Effect
from verifier.prover.protocol import arithmetic
from verifier.prover.protocol.arefs import Aref
from verifier.prover.protocol.footprints import Footprint, footprint, is_in_protocol
from verifier.prover.protocol.machine import Protocol, Token
from verifier.prover.protocol.numbers import Facts, Number, Sum, Unknowns
from verifier.prover.protocol.program import Step, UndecidedError
from verifier.prover.protocol.rings import Row, Site, View
from verifier.prover.protocol.skeleton import Skeleton, constant_of_form, is_integer
from verifier.prover.protocol.violations import Actor, Extent, Fault, Violation

GLOBAL = "global memory, by argument"
ANY_ARGUMENT = "global memory, if arguments overlap"


class BlockedError(Exception):
    """The step is a wait that cannot return yet."""


class Held(NamedTuple):
    """An aref with its buffers, or with `slot` the token of one of its slots."""

    aref: Aref
    buffers: tuple[View, ...]
    slot: int | None = None


@dataclass(eq=False, slots=True)
class State:
    """One path. `holders` counts who has entered each slot of an aref's buffer, and not left."""

    values: dict[Any, Any]
    facts: Facts = field(default_factory=Facts)
    machine: Protocol = field(default_factory=Protocol)
    rows: dict[Value, Row] = field(default_factory=dict)
    holders: dict[tuple[Value, int | None], int] = field(default_factory=dict)

    def copy(self) -> State:
        values, facts = self.values.copy(), Facts(self.facts)
        return State(values, facts, self.machine.copy(), self.rows.copy(), self.holders.copy())


class Stepper:
    """What the paths of one run share.

    exact_up_to: an integer that is only compared is forgotten when it grows beyond this
    loop:        the bit of the loop that is running
    touched:     the views that the last access read or wrote, each with whether it wrote
    """

    def __init__(self, module: Module, skeleton: Skeleton, exact_up_to: float) -> None:
        self.module, self.skeleton, self.exact_up_to = module, skeleton, exact_up_to
        self.unknowns = Unknowns()
        self.sites: dict[tuple[Op, int], Site] = {}
        self.exits: dict[tuple[Value, int | None], Actor] = {}
        self.loop = 0
        self.tag: object = None
        self.touched: list[tuple[View, bool]] = []
        self.has_summed = self.has_compared = False
        self._made: dict[Hashable, Any] = {}

    def start(self) -> State:
        definitions = self.skeleton.program.definitions.items()
        known = {value: constant_of_form(op.form) for value, op in definitions}
        state = State({value: number for value, number in known.items() if number is not None})
        for value in self.skeleton.program.function.regions[0][0].arguments:
            if isinstance(value.type, MemDescType):
                state.values[value], state.rows[value] = View.of(value), Row.empty(1)
        return state

    def run(self, state: State, step: Step) -> None:
        op = step.op
        if self.skeleton.products:
            self._use_products(state, step)
        _STEPS.get(type(op.form.meaning), _other)(self, state, step, op.form.meaning)

    def made(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def actor(self, step: Step) -> Actor:
        return Actor(step.agent, step.op, self.tag)

    def number(self, state: State, value: Value) -> Number:
        number: Number | None = state.values.get(value)
        return self.unknowns.named(value, of=()) if number is None else number

    def is_true(self, state: State, value: Value) -> bool:
        number = self.number(state, value)
        return bool(number) if isinstance(number, int) else not state.facts.is_zero(number)

    def is_on(self, state: State, op: Op, predicate: int | None) -> bool:
        return predicate is None or self.is_true(state, op.operands[predicate])

    def known(self, state: State, op: Op, operand: int) -> int:
        low, high = state.facts.range_of(self.number(state, op.operands[operand]))
        if low != high:
            raise UndecidedError(op, "takes a slot or a parity that is not known")
        return int(low)

    def view(self, state: State, op: Op, operand: int) -> View:
        view = state.values.get(op.operands[operand])
        if not isinstance(view, View) or view.allocation not in state.rows:
            raise UndecidedError(op, "takes a buffer that is not known, or was freed")
        return view

    def barrier(self, state: State, op: Op, operand: int) -> Extent:
        if self.module.attributes.get("ttg.num-ctas", 1) != 1:
            raise UndecidedError(op, "uses a barrier in a cluster, which is not modelled")
        return self.view(state, op, operand).extent

    def visit(self, state: State, step: Step, operand: int) -> tuple[View, Site]:
        view = self.view(state, step.op, operand)
        site = self.sites.get((step.op, operand)) or Site(view)
        self.sites[step.op, operand] = site
        site.visit(view)
        return view, site

    def _use_products(self, state: State, step: Step) -> None:
        op, work = step.op, work_of(step.op.form)
        if isinstance(work, meanings.Await):
            return
        # The next dot of the same warp group may accumulate into a pending result.
        is_chained = isinstance(work, MatrixProduct) and footprint(op.form)
        for position, value in enumerate(op.operands):
            result = state.values.get(value) if value in self.skeleton.products else None
            if result and not (
                is_chained and isinstance(work, MatrixProduct) and position == work.c
            ):
                token, issuer = result
                if state.machine.age(token) is not None:
                    fault = Violation(Fault.USES_PENDING_RESULT, self.actor(step), issuer)
                    state.machine.violations.append(fault)

    def global_extents(self, op: Op, effects: Footprint) -> list[Extent]:
        origins = self.skeleton.origins
        if effects.address is None or not origins.is_known(op.operands[effects.address]):
            return [Extent(GLOBAL), Extent(ANY_ARGUMENT)]
        root = origins.root(op.operands[effects.address])
        number = self.made(root, lambda: len(self._made))
        return [Extent(GLOBAL, ((number, number + 1),)), Extent(ANY_ARGUMENT)]


class Product(NamedTuple):
    """The result of an asynchronous dot."""

    token: Token
    issuer: Actor


_Handler = Callable[[Stepper, State, Step, Any], None]
_STEPS: dict[type, _Handler] = {}


def _runs(*kinds: type) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        _STEPS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def forget_results(run: Stepper, state: State, op: Op) -> None:
    for value in op.results:
        is_number = is_integer(value.type)
        state.values[value] = run.unknowns.named(value, run.loop) if is_number else None


def _other(run: Stepper, state: State, step: Step, meaning: object) -> None:
    op = step.op
    if effects := footprint(op.form):
        _access(run, state, step, effects)
    elif not is_in_protocol(op.form) or isinstance(meaning, meanings.Poison):
        forget_results(run, state, op)
    elif op.form.spec.effect is Effect.PURE and len(op.operands) == len(op.results) == 1:
        _view(run, state, step, meaning)
    else:
        raise UndecidedError(op, "is not modelled")


# Scalars


@_runs(meanings.Grid)
def _grid(run: Stepper, state: State, step: Step, grid: meanings.Grid) -> None:
    name = grid.axis, grid.is_size
    state.values[step.op.results[0]] = state.values.get(name, run.unknowns.named(name, of=()))


@_runs(meanings.Map)
def _map(run: Stepper, state: State, step: Step, meaning: meanings.Map) -> None:
    op, scalar = step.op, meaning.op
    result, source, target = op.results[0], op.form.operand_types[0], op.form.result_types[0]
    if not (isinstance(source, ScalarType) and isinstance(target, ScalarType)):
        return None
    if source.is_float or target.is_float:
        return forget_results(run, state, op)
    if source is I1:
        operands: list[Any] = [int(run.is_true(state, value)) for value in op.operands]
    else:
        operands = [run.number(state, value) for value in op.operands]
    may_grow = result in run.skeleton.counts and scalar not in arithmetic.CASTS
    number: Number | None = None
    if Sum not in map(type, operands):
        number = arithmetic.folder(scalar, source, target)(*operands)
        if may_grow and number is not None and abs(number) > run.exact_up_to:
            number = None
    elif scalar in scalars.COMPARISONS:
        run.has_compared = True
        outcome = arithmetic.compared(scalar, operands[0], operands[1], state.facts)
        number = None if outcome is None else int(outcome)
    elif not may_grow:
        number = arithmetic.as_sum(scalar, target.width, operands, state.facts)
        run.has_summed |= number is not None
    if number is None:
        number = run.unknowns.named((scalar, source, target), run.loop * may_grow, tuple(operands))
    state.values[result] = number
    return None


@_runs(meanings.Select)
def _select(run: Stepper, state: State, step: Step, _: object) -> None:
    (condition, *choices), result = step.op.operands, step.op.results[0]
    if condition.type is I1 and not isinstance(result.type, TensorType):
        chosen = choices[not run.is_true(state, condition)]
        is_number = is_integer(result.type)
        state.values[result] = run.number(state, chosen) if is_number else state.values.get(chosen)
        if result in run.skeleton.counts and not run.exact_up_to:
            state.values[result] = run.unknowns.named("count", run.loop, (state.values[result],))


@_runs(meanings.MoveDescriptor)
def _move(run: Stepper, state: State, step: Step, move: meanings.MoveDescriptor) -> None:
    """A descriptor's value says whether it is turned on. A new predicate replaces the old."""
    op = step.op
    was_on = state.values.get(op.operands[move.descriptor])
    is_on = was_on if move.predicate is None else run.is_on(state, op, move.predicate)
    state.values[op.results[0]] = is_on


# Buffers


@_runs(meanings.Allocate)
def _allocate(run: Stepper, state: State, step: Step, allocate: meanings.Allocate) -> None:
    """An allocation that runs again has the same memory."""
    buffer = step.op.results[0]
    view = state.values[buffer] = run.made(buffer, lambda: View.of(buffer))
    state.machine.free(run.actor(step), buffer, Fault.OVERWRITES_SOURCE)
    state.rows[buffer] = Row.empty(run.made(("slots", buffer), lambda: _slots(run, buffer)))
    if allocate.value is not None:
        run.touched = [(view, True)]
        state.machine.access(run.actor(step), (), (view.extent,))
        state.rows[buffer] = state.rows[buffer].written(0)


def _slots(run: Stepper, buffer: Value) -> int:
    origins = run.skeleton.origins
    is_ring = any(
        isinstance(op.form.meaning, meanings.CreateAref)
        or (isinstance(op.form.meaning, meanings.Slice) and op.form.meaning.indices)
        for op in run.skeleton.kept
        if op.operands and origins.root(op.operands[0]) is origins.root(buffer)
    )
    return (*shape_of(buffer.type), 1)[0] if is_ring else 1


@_runs(meanings.Free)
def _free(run: Stepper, state: State, step: Step, _: object) -> None:
    allocation = run.view(state, step.op, 0).allocation
    state.machine.free(run.actor(step), allocation)
    del state.rows[allocation]


@_runs(meanings.Slice, meanings.Reindex)
def _view(run: Stepper, state: State, step: Step, meaning: object) -> None:
    op = step.op
    source = state.values.get(op.operands[0])
    if not isinstance(source, View):
        return forget_results(run, state, op)
    operands = meaning.indices if isinstance(meaning, meanings.Slice) else ()
    indices = tuple([run.known(state, op, index) for index in operands])
    view = run.made((source, op.form, indices), lambda: source.through(op, indices))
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
        buffer = op.form.operand_types[effects.write]
        width = getattr(contents_of(buffer), "width", 64)
        barrier = run.barrier(state, op, issue.barrier)
        machine.copy_in(actor, reads, writes, barrier, prod(shape_of(buffer)) * width // 8)
    elif issue.queue is not None:
        token = machine.issue(actor, reads, writes, issue.queue)
        result = Product(token, actor) if issue.queue is Queue.DOTS else token
        state.values |= {value: result for value in op.results if value in run.skeleton.needed}
        for arrival in arrivals if is_on else ():
            machine.arrive(actor, run.barrier(state, op, arrival.barrier), after=(issue.queue,))


def _touched(
    run: Stepper, state: State, step: Step, effects: Footprint, is_on: bool, accumulates: bool
) -> tuple[list[Extent], list[Extent]]:
    """The extents that the step reads and writes. It notes their ages, and shifts the row."""
    touched = run.touched = []
    for operand in effects.reads if is_on else ():
        view, site = run.visit(state, step, operand)
        dropping, keeping = state.rows[view.allocation].ages(view.slot or 0)
        site.dropping &= dropping
        site.keeping &= keeping
        touched.append((view, False))
    if effects.write is not None:
        view, site = run.visit(state, step, effects.write)
        row, slot = state.rows[view.allocation], view.slot or 0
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


# Waits, barriers and arefs


@_runs(meanings.CommitGroup)
def _commit(run: Stepper, state: State, step: Step, _: object) -> None:
    state.values |= dict.fromkeys(step.op.results, state.machine.commit(step.agent))


@_runs(meanings.Await)
def _await(run: Stepper, state: State, step: Step, wait: meanings.Await) -> None:
    op, machine = step.op, state.machine
    given = [state.values.get(value) for value in op.operands]
    if wait.queue is None:
        return forget_results(run, state, op)
    if wait.pending is None:
        raise UndecidedError(op, "counts machine instructions, which are not modelled")
    if given and not wait.gives_operands and (wait.obeys_tokens or run.skeleton.obeys_tokens):
        machine.wait_for(step.agent, wait.queue, [t for t in given if isinstance(t, Token)])
    else:
        machine.wait(step.agent, wait.queue, max(wait.pending, 0), wait.only_reads)
    results = given if wait.gives_operands else [None] * len(op.results)
    state.values |= dict(zip(op.results, results, strict=True))
    return None


@_runs(meanings.InitBarrier)
def _init(run: Stepper, state: State, step: Step, init: meanings.InitBarrier) -> None:
    state.machine.init_barrier(run.actor(step), run.barrier(state, step.op, 0), init.count)


@_runs(meanings.InvalidateBarrier)
def _invalidate(run: Stepper, state: State, step: Step, _: object) -> None:
    state.machine.invalidate_barrier(run.barrier(state, step.op, 0))


@_runs(meanings.Arrive)
def _arrive(run: Stepper, state: State, step: Step, arrive: meanings.Arrive) -> None:
    if run.is_on(state, step.op, arrive.predicate):
        barrier = run.barrier(state, step.op, arrive.barrier)
        after = (arrive.after,) if arrive.after else ()
        state.machine.arrive(run.actor(step), barrier, arrive.count, arrive.expected_bytes, after)


@_runs(meanings.AwaitPhase)
def _await_phase(run: Stepper, state: State, step: Step, wait: meanings.AwaitPhase) -> None:
    if run.is_on(state, step.op, wait.predicate):
        barrier = run.barrier(state, step.op, wait.barrier)
        if not state.machine.can_pass(barrier, run.known(state, step.op, wait.phase)):
            raise BlockedError
        state.machine.pass_barrier(run.actor(step), barrier)


@_runs(meanings.CreateAref)
def _create(run: Stepper, state: State, step: Step, _: object) -> None:
    op = step.op
    aref = run.made(("aref", op), lambda: Aref.made_by(op, run.module))
    buffers = tuple(run.view(state, op, n) for n in range(len(op.operands)))
    aref.create(state.machine, run.actor(step))
    state.values[op.results[0]] = Held(aref, buffers)


def _held(state: State, op: Op, operand: int) -> Held:
    if not isinstance(held := state.values.get(op.operands[operand]), Held):
        raise UndecidedError(op, "takes an aref or a token that is not known")
    return held


def _slot_views(run: Stepper, op: Op, held: Held) -> list[View]:
    def view(buffer: View, result: Value) -> View:
        is_ring = len(shape_of(buffer.allocation.type)) > len(shape_of(result.type))
        return buffer.at(op, held.slot or 0, result.type) if is_ring else buffer

    pairs = list(zip(held.buffers, op.results, strict=False))
    views: list[View] = run.made((op, held), lambda: [view(*pair) for pair in pairs])
    return views


@_runs(meanings.EnterAref)
def _enter(run: Stepper, state: State, step: Step, enter: meanings.EnterAref) -> None:
    op, held = step.op, _held(state, step.op, 0)
    if not held.aref.can_enter(state.machine, enter):
        raise BlockedError
    held = held._replace(slot=held.aref.enter(state.machine, run.actor(step), enter))
    state.values |= dict(zip(op.results, (*_slot_views(run, op, held), held), strict=False))
    for buffer in held.buffers:
        slot = buffer.allocation, held.slot
        state.holders[slot] = state.holders.get(slot, 0) + 1


@_runs(meanings.ViewAref)
def _buffers(run: Stepper, state: State, step: Step, meaning: meanings.ViewAref) -> None:
    views = _slot_views(run, step.op, _held(state, step.op, meaning.token))
    state.values |= dict(zip(step.op.results, views, strict=False))


@_runs(meanings.ExitAref)
def _exit(run: Stepper, state: State, step: Step, exit_: meanings.ExitAref) -> None:
    held = _held(state, step.op, exit_.token)
    slots = [(buffer.allocation, held.slot) for buffer in held.buffers]
    is_own = held.aref == _held(state, step.op, 0).aref
    if held.slot is None or not is_own or not all(map(state.holders.get, slots)):
        raise UndecidedError(step.op, "leaves a slot that was not entered")
    held.aref.exit(state.machine, run.actor(step), exit_, held.slot)
    for slot in slots:
        state.holders[slot] -= 1
        run.exits[slot] = run.actor(step)
