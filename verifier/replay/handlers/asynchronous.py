"""Asynchronous work, and the barriers by which partitions wait for each other.

Work is complete as soon as it is issued. That is one of the schedules that the hardware may take,
so what it shows is real, but a missing wait does not show. A barrier does not count the bytes that
it expects, because their copies follow within the same turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from verifier.ops.meanings import (
    Arrive,
    Await,
    AwaitPhase,
    CommitGroup,
    DescriptorBlock,
    Fence,
    InitBarrier,
    InvalidateBarrier,
    Issue,
    Read,
    Signal,
    Update,
    Write,
)
from verifier.ops.spec import Meaning
from verifier.replay.handlers.partitions import Turns
from verifier.replay.interpreter import ConcreteStep, handler_of, runs


class Barrier:
    """An mbarrier, whose phase flips at every `count` arrivals."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.arrivals = 0

    @property
    def phase(self) -> int:
        return self.arrivals // self.count % 2


@runs(Issue)
def _issue(step: ConcreteStep, issue: Issue) -> Sequence[Any]:
    if not step.is_enabled(issue.predicate) or _has_disabled_descriptor(step, issue.work):
        return step.tokens()
    results = handler_of(issue.work)(step, issue.work)
    for arrival in issue.arrivals:
        _arrive(step, arrival)
    return results


def _has_disabled_descriptor(step: ConcreteStep, work: Meaning) -> bool:
    match work:
        case (
            Write(DescriptorBlock(descriptor))
            | Write(value=Read(DescriptorBlock(descriptor)))
            | Update(DescriptorBlock(descriptor))
        ):
            return not step[descriptor].is_enabled
    return False


@runs(Await)
def _await(step: ConcreteStep, wait: Await) -> list[Any]:
    return step.operands if wait.gives_operands else step.tokens()


@runs(CommitGroup, Fence, InvalidateBarrier, Signal)
def _nothing(step: ConcreteStep, _: Meaning) -> list[None]:
    return step.tokens()


@runs(InitBarrier)
def _initialise(step: ConcreteStep, init: InitBarrier) -> list[None]:
    step.run.state[step.operands[0].start] = Barrier(init.count)
    return []


@runs(Arrive)
def _arrive(step: ConcreteStep, arrive: Arrive) -> list[None]:
    if step.is_enabled(arrive.predicate) and (
        barrier := step.run.state.get(step[arrive.barrier].start)
    ):
        barrier.arrivals += arrive.count
    return []


@runs(AwaitPhase)
def _await_phase(step: ConcreteStep, wait: AwaitPhase) -> list[None]:
    """Outside a partition, all that was issued is complete already."""
    run = step.run
    if Turns in run.state and step.is_enabled(wait.predicate):
        barrier, phase = run.state[step[wait.barrier].start], run.number(step[wait.phase]) % 2
        run.state[Turns].wait_until(lambda: barrier.phase != phase)
    return []
