"""Asynchronous work, and the waits and barriers that complete it. See `verifier.replay.pending`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from verifier.ir.types import contents_of
from verifier.ops.meanings import (
    Arrive,
    Await,
    AwaitPhase,
    CommitGroup,
    CopyScales,
    DescriptorBlock,
    Fence,
    InitBarrier,
    InvalidateBarrier,
    Issue,
    LocalBuffer,
    MatrixProduct,
    Queue,
    Read,
    Signal,
    Update,
    Write,
)
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning
from verifier.prover.protocol.machine import Token
from verifier.replay.allocations import BufferView
from verifier.replay.handlers.local import read_buffer, write_buffer
from verifier.replay.handlers.partitions import wait_until
from verifier.replay.interpreter import ConcreteStep, handler_of, runs
from verifier.replay.number_formats import size_of
from verifier.replay.pending import InFlight, pending_in
from verifier.replay.tensors import Tensor
from verifier.targets.target import waits_obey_tokens


@runs(Issue)
def _issue(step: ConcreteStep, issue: Issue) -> Sequence[Any]:
    pending, is_enabled = pending_in(step.run), _is_enabled(step, issue)
    machine, actor, token = pending.machine, pending.actor(step), None
    sources, targets = _buffers(step, issue.work) if is_enabled else ([], [])
    reads, writes = ([step[at].extent for at in each] for each in (sources, targets))
    if issue.queue:  # work that is turned off still takes its place in the queue
        token = machine.issue(actor, reads, writes, issue.queue)
    elif issue.barrier is None:
        machine.access(actor, reads, writes)
    elif is_enabled:
        size = sum(prod(step[at].shape) * size_of(contents_of(step.type_of(at))) for at in targets)
        machine.copy_in(actor, reads, writes, step[issue.barrier].extent, size * pending.is_exact)
    pending.settle(step)
    if not is_enabled:
        return [token] * len(step.op.results)
    results = handler_of(issue.work)(step, issue.work)
    for arrival in issue.arrivals:
        _arrive(step, arrival)
    if token and issue.queue is Queue.DOTS and pending.is_exact:
        pending.in_flight.append(InFlight(results[0], token, step))
        return pending.in_flight[-1:]
    return [token if result is None else result for result in results]


def _is_enabled(step: ConcreteStep, issue: Issue) -> bool:
    match issue.work:
        case (
            Write(DescriptorBlock(descriptor))
            | Write(value=Read(DescriptorBlock(descriptor)))
            | Update(DescriptorBlock(descriptor))
        ) if not step[descriptor].is_enabled:
            return False
    return step.is_enabled(issue.predicate)


def _buffers(step: ConcreteStep, work: Meaning) -> tuple[list[Operand], list[Operand]]:
    """The operands that are buffers which the work reads, and those which it writes."""
    reads: list[Operand] = []
    writes: list[Operand] = []
    match work:
        case CopyScales(source, buffer):
            reads, writes = [source], [buffer]
        case MatrixProduct(a, b, c, use_c):
            reads = [a.operand, b.operand, *(x.scale.operand for x in (a, b) if x.scale)]
            reads, writes = reads + [c] * step.is_enabled(use_c), [c]
        case Write(place, value) | Update(place, value):
            is_local = isinstance(value, Read) and isinstance(value.place, LocalBuffer)
            reads = list(value.place[:1]) if isinstance(value, Read) and is_local else []
            writes = [place.buffer] if isinstance(place, LocalBuffer) else []
    first, second = ([at for at in x if isinstance(step[at], BufferView)] for x in (reads, writes))
    return first, second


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
    pending_in(step.run).machine.invalidate_barrier(step.operands[0].extent)
    return []


@runs(Arrive)
def _arrive(step: ConcreteStep, arrive: Arrive) -> list[None]:
    if step.is_enabled(arrive.predicate):
        pending, after = pending_in(step.run), [arrive.after] if arrive.after else []
        size = arrive.expected_bytes * pending.is_exact
        barrier = step[arrive.barrier].extent
        pending.machine.arrive(pending.actor(step), barrier, arrive.count, size, after)
    return []


@runs(AwaitPhase)
def _await_phase(step: ConcreteStep, wait: AwaitPhase) -> list[None]:
    if step.is_enabled(wait.predicate):
        pending, barrier = pending_in(step.run), step[wait.barrier].extent
        parity = step.run.number(step[wait.phase])
        wait_until(step, lambda: pending.machine.can_pass(barrier, parity))
        pending.machine.pass_barrier(pending.actor(step), barrier)
    return []
