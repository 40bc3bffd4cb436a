"""The steps of commits, waits, barriers and arefs."""

from __future__ import annotations

from verifier.ir.module import Op, Value
from verifier.ir.types import shape_of
from verifier.ops.meanings import asynchronous
from verifier.ops.meanings.asynchronous import Queue
from verifier.prover.protocol.arefs import Aref
from verifier.prover.protocol.footprints import shifts_warps
from verifier.prover.protocol.machine import Token
from verifier.prover.protocol.program import Step, UndecidedError
from verifier.prover.protocol.rings import View
from verifier.prover.protocol.skeleton import constant_of_form
from verifier.prover.protocol.stepper import (
    BlockedError,
    Held,
    State,
    Stepper,
    Waiter,
    forget_results,
    runs,
)
from verifier.prover.protocol.steps.skew import shift_warps


@runs(asynchronous.CommitGroup)
def _commit(run: Stepper, state: State, step: Step, _: object) -> None:
    """Where a wait counts instructions, each of those is a group."""
    counts_groups = Queue.COPIES not in run.skeleton.counted_in_instructions
    token = state.machine.commit(step.agent) if counts_groups else None
    state.values |= dict.fromkeys(step.op.results, token)


@runs(asynchronous.Await)
def _await(run: Stepper, state: State, step: Step, wait: asynchronous.Await) -> None:
    op, machine = step.op, state.machine
    given = [state.values.get(value) for value in op.operands]
    if shifts_warps(op.form):
        return shift_warps(run, state, step)
    if wait.queue is None:
        return forget_results(run, state, op)
    if min(wait.instructions or 0, wait.pending or 0) < 0:
        run.misread = op, "has a negative count"
    if wait.instructions == 0 or (wait.instructions is not None and run.is_concrete):
        machine.finish_queue(step.agent, wait.queue)  # a witness may not rest on a bound
    elif wait.instructions is not None:
        machine.wait(step.agent, wait.queue, max(wait.instructions, 0))
    elif wait.pending is None or wait.queue in run.skeleton.counted_in_instructions:
        raise UndecidedError(op, "counts in a way that is not modelled")
    elif given and not wait.gives_operands and (wait.obeys_tokens or run.skeleton.obeys_tokens):
        machine.wait_for(step.agent, wait.queue, [t for t in given if isinstance(t, Token)])
    else:
        machine.wait(step.agent, wait.queue, max(wait.pending, 0), wait.only_reads)
    # Triton puts a thread barrier after each wait for copies, unless one follows anyway.
    machine.owes_barrier |= run.follows_skew
    results = given if wait.gives_operands else [None] * len(op.results)
    state.values |= dict(zip(op.results, results, strict=True))
    return None


@runs(asynchronous.InitBarrier)
def _init(run: Stepper, state: State, step: Step, init: asynchronous.InitBarrier) -> None:
    state.machine.init_barrier(run.actor(step), run.barrier(state, step.op, 0), init.count)


@runs(asynchronous.InvalidateBarrier)
def _invalidate(run: Stepper, state: State, step: Step, _: object) -> None:
    state.machine.invalidate_barrier(run.actor(step), run.barrier(state, step.op, 0))


@runs(asynchronous.Arrive)
def _arrive(run: Stepper, state: State, step: Step, arrive: asynchronous.Arrive) -> None:
    if run.is_on(state, step.op, arrive.predicate):
        barrier = run.barrier(state, step.op, arrive.barrier)
        after = (arrive.after,) if arrive.after else ()
        state.machine.arrive(run.actor(step), barrier, arrive.count, arrive.expected_bytes, after)


@runs(asynchronous.AwaitPhase)
def _await_phase(run: Stepper, state: State, step: Step, wait: asynchronous.AwaitPhase) -> None:
    if run.is_on(state, step.op, wait.predicate):
        barrier = run.barrier(state, step.op, wait.barrier)
        if (parity := run.known(state, step.op, wait.phase)) not in (0, 1):
            run.misread = step.op, "has a parity that may be neither 0 nor 1"
        waiter = Waiter(run.actor(step), barrier, parity & 1)
        if run.is_concrete and not state.machine.can_pass(barrier, waiter.parity):
            raise BlockedError
        state.waiters += (waiter,)
        state.release_waiters()


@runs(asynchronous.CreateAref)
def _create(run: Stepper, state: State, step: Step, _: object) -> None:
    op = step.op
    aref = run.made(("aref", op), lambda: Aref.made_by(op, run.module))
    buffers = tuple(run.view(state, op, n) for n in range(len(op.operands)))
    aref.create(state.machine, run.actor(step))
    state.values[op.results[0]] = Held(aref, buffers)


def _held(run: Stepper, state: State, op: Op, operand: int) -> Held:
    for value in (*op.operands_in("stage"), *op.operands_in("phase")):
        definition = run.skeleton.program.definitions.get(value)
        if definition is None or constant_of_form(definition.form) != 0:
            raise UndecidedError(op, "has a stage or a phase of its own, which is not modelled")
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


@runs(asynchronous.EnterAref)
def _enter(run: Stepper, state: State, step: Step, enter: asynchronous.EnterAref) -> None:
    op, held = step.op, _held(run, state, step.op, 0)
    if not held.aref.can_enter(state.machine, enter):
        raise BlockedError
    held = held._replace(slot=held.aref.enter(state.machine, run.actor(step), enter))
    state.values |= dict(zip(op.results, (*_slot_views(run, op, held), held), strict=False))
    for buffer in held.buffers:
        slot = buffer.allocation, held.slot
        state.holders[slot] = state.holders.get(slot, 0) + 1


@runs(asynchronous.ViewAref)
def _buffers(run: Stepper, state: State, step: Step, meaning: asynchronous.ViewAref) -> None:
    views = _slot_views(run, step.op, _held(run, state, step.op, meaning.token))
    state.values |= dict(zip(step.op.results, views, strict=False))


@runs(asynchronous.ExitAref)
def _exit(run: Stepper, state: State, step: Step, exit_: asynchronous.ExitAref) -> None:
    held = _held(run, state, step.op, exit_.token)
    slots = [(buffer.allocation, held.slot) for buffer in held.buffers]
    is_own = held.aref == _held(run, state, step.op, 0).aref
    if held.slot is None or not is_own or not all(map(state.holders.get, slots)):
        raise UndecidedError(step.op, "leaves a slot that was not entered")
    held.aref.exit(state.machine, run.actor(step), exit_, held.slot)
    for slot in slots:
        state.holders[slot] -= 1
        run.exits[slot] = run.actor(step)
