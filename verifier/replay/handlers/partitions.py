"""Warp specialisation.

Partitions take turns: each runs until it must wait. A thread holds the place of each, but only one
runs at a time, so the run stays deterministic.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from threading import Semaphore, Thread
from typing import Any

from verifier.ir.module import Region
from verifier.ops.families.arefs import is_in_program_order
from verifier.ops.meanings.control_flow import Fork, ForkInScope, Forwarding
from verifier.replay.interpreter import runs
from verifier.replay.pending import pending_in
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import InconclusiveError, UndefinedError


class Turns:
    """Runs tasks one at a time, each until it waits. The first failure ends them all."""

    def __init__(self) -> None:
        self._queue: deque[Semaphore] = deque()
        self._failure: BaseException | None = None
        self._stalled = 0

    def run_all(self, tasks: list[Callable[[], list[Any]]]) -> list[list[Any]]:
        results: list[list[Any]] = [[] for _ in tasks]

        def work(number: int, turn: Semaphore) -> None:
            turn.acquire()
            try:
                results[number] = tasks[number]()
            except Exception as failure:
                self._failure = self._failure or failure
            self._stalled = 0
            self._hand_over()

        self._queue.extend(Semaphore(0) for _ in tasks)
        threads = [
            Thread(target=copy_context().run, args=(work, number, turn), daemon=True)
            for number, turn in enumerate(self._queue)
        ]
        for thread in threads:
            thread.start()
        self._hand_over()
        for thread in threads:
            thread.join()
        if self._failure:
            raise self._failure
        return results

    def wait_until(self, is_ready: Callable[[], bool]) -> bool:
        """Let the others run meanwhile. Returns false if all of them wait too."""
        self._stalled = 0
        while not is_ready():
            self._stalled += 1
            if self._failure:
                raise self._failure
            if self._stalled > len(self._queue) + 1:
                return False
            turn = Semaphore(0)
            self._queue.append(turn)
            self._hand_over()
            turn.acquire()
        return True

    def _hand_over(self) -> None:
        if self._queue:
            self._queue.popleft().release()


def wait_until(step: ConcreteStep, is_ready: Callable[[], bool]) -> None:
    """Hold up `step` while other partitions run. A wait that cannot pass is a hang."""
    run, pending = step.run, pending_in(step.run)
    agent, turns = pending.agent, run.turns
    has_passed = turns.wait_until(is_ready) if turns else is_ready()
    run.step, pending.agent = step, agent
    if has_passed:
        return
    # Ops that are only marked for partitions run in the order of the text, and need not be able to.
    if not pending.is_exact or (turns is None and is_in_program_order(run.module)):
        raise InconclusiveError(f"the replay cannot get past {step.op.name}")
    run.undefined(reason := f"{step.op.name} never returns")
    raise UndefinedError(reason)


@runs(Fork, ForkInScope)
def _fork(step: ConcreteStep, _: Forwarding) -> list[Any]:
    """The first region goes on in the warp group that reached the op."""
    run, pending = step.run, pending_in(step.run)
    parent, first = pending.agent, pending.agents + 1
    pending.agents += len(step.op.regions) - 1
    children = range(first, pending.agents + 1)

    def perform(agent: int, region: Region) -> list[Any]:
        pending.agent = agent
        return run.region(region, step.operands if region[0].arguments else [])

    agents = zip((parent, *children), step.op.regions, strict=True)
    turns = run.turns = Turns()
    run.is_concurrent = True
    pending.machine.fork(parent, children)
    try:
        results = turns.run_all([partial(perform, *each) for each in agents])[0]
    finally:
        run.turns = None
    pending.agent = parent
    pending.machine.join(parent, children)
    return results
