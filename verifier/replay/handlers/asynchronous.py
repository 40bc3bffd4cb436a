"""Asynchronous work, and the waits and barriers that complete it. See `verifier.replay.pending`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from verifier.ir.types import contents_of
from verifier.ops.meanings.asynchronous import (
    Arrive,
    Await,
    AwaitPhase,
    CommitGroup,
    CopyScales,
    Fence,
    InitBarrier,
    InvalidateBarrier,
    Issue,
    Queue,
    Signal,
)
from verifier.ops.spec import Meaning
from verifier.prover.protocol.footprints import Footprint, footprint
from verifier.prover.protocol.machine import Token
from verifier.prover.protocol.violations import Extent
from verifier.replay.handlers.local import read_buffer, usable, write_buffer
from verifier.replay.handlers.partitions import wait_until
from verifier.replay.interpreter import handler_of, runs
from verifier.replay.number_formats import size_of
from verifier.replay.pending import InFlight, pending_in
from verifier.replay.steps import ConcreteStep
from verifier.replay.tensors import Tensor
from verifier.targets.target import waits_obey_tokens


@runs(Issue)
def _issue(step: ConcreteStep, issue: Issue) -> Sequence[Any]:
    pending, places = pending_in(step.run), footprint(step.op.form) or Footprint()
    is_enabled = _is_enabled(step, issue, places)
    machine, actor, token = pending.machine, pending.actor(step), None
    reads, writes = _extents(step, places) if is_enabled else ([], [])
    if issue.queue:  # work that is turned off still takes its place in the queue
        token = machine.issue(actor, reads, writes, issue.queue)
    elif issue.barrier is None:
        machine.access(actor, reads, writes)
    elif is_enabled and places.write is not None:
        size = prod(step[places.write].shape) * size_of(contents_of(step.type_of(places.write)))
        machine.copy_in(actor, reads, writes, step[issue.barrier].extent, size * pending.is_exact)
    pending.settle(step)
    if not is_enabled:
        return [token] * len(step.op.results)
    pending.issued = token
    results = handler_of(issue.work)(step, issue.work)
    for arrival in issue.arrivals:
        _arrive(step, arrival)
    if token and issue.queue is Queue.DOTS and pending.is_exact:
        pending.in_flight.append(InFlight(results[0], token, step))
        return pending.in_flight[-1:]
    return [token if result is None else result for result in results]


def _is_enabled(step: ConcreteStep, issue: Issue, places: Footprint) -> bool:
    is_on = places.descriptor is None or step[places.descriptor].is_enabled
    return is_on and step.is_enabled(issue.predicate)


def _extents(step: ConcreteStep, places: Footprint) -> tuple[list[Extent], list[Extent]]:
    """What the work reads, and what it writes."""
    writes = [] if places.write is None else [step[places.write].extent]
    is_updated = places.use is not None and step.is_enabled(places.use)
    return [step[at].extent for at in places.reads] + writes * is_updated, writes


@runs(CopyScales)
def _copy_scales(step: ConcreteStep, copy: CopyScales) -> list[None]:
    target = step[copy.buffer]
    scale = read_buffer(step, step[copy.source]).data.flat[0]
    write_buffer(step, target, Tensor(scale, doubt=np.inf).spread(target.shape))
    return step.tokens()


@runs(CommitGroup)
def _commit(step: ConcreteStep, _: CommitGroup) -> list[Token]:
    pending = pending_in(step.run)
    return [pending.machine.commit(pending.agent)] * len(step.op.results)


@runs(Await)
def _await(step: ConcreteStep, wait: Await) -> list[Any]:
    pending = pending_in(step.run)
    machine, agent = pending.machine, pending.agent
    obeys_tokens = wait.obeys_tokens or waits_obey_tokens(step.run.module)
    if wait.queue and wait.pending is None:
        machine.finish_queue(agent, wait.queue)
    elif wait.queue and obeys_tokens and step.operands and not wait.gives_operands:
        machine.wait_for(agent, wait.queue, [x for x in step.operands if isinstance(x, Token)])
    elif wait.queue and wait.pending is not None:
        machine.wait(agent, wait.queue, wait.pending, wait.only_reads)
    pending.land_results()
    return step.operands if wait.gives_operands else step.tokens()


@runs(Fence, Signal)
def _nothing(step: ConcreteStep, _: Meaning) -> list[None]:
    return step.tokens()


@runs(InitBarrier)
def _initialise(step: ConcreteStep, init: InitBarrier) -> list[None]:
    pending = pending_in(step.run)
    pending.machine.init_barrier(pending.actor(step), step.operands[0].extent, init.count)
    return []


@runs(InvalidateBarrier)
def _invalidate(step: ConcreteStep, _: InvalidateBarrier) -> list[None]:
    pending = pending_in(step.run)
    pending.machine.invalidate_barrier(pending.actor(step), step.operands[0].extent)
    return []


@runs(Arrive)
def _arrive(step: ConcreteStep, arrive: Arrive) -> list[None]:
    if step.is_enabled(arrive.predicate):
        pending, after = pending_in(step.run), [arrive.after] if arrive.after else []
        size = arrive.expected_bytes * pending.is_exact
        barrier = usable(step, step[arrive.barrier]).extent
        pending.machine.arrive(pending.actor(step), barrier, arrive.count, size, after)
    return []


@runs(AwaitPhase)
def _await_phase(step: ConcreteStep, wait: AwaitPhase) -> list[None]:
    if step.is_enabled(wait.predicate):
        pending, barrier = pending_in(step.run), usable(step, step[wait.barrier]).extent
        parity = step.run.number(step[wait.phase])
        wait_until(step, lambda: pending.machine.can_pass(barrier, parity))
        pending.machine.pass_barrier(pending.actor(step), barrier)
    return []
