"""Warp specialisation, and the barriers by which its partitions wait for each other.

Partitions take turns: each runs until it must wait. A thread holds the place of each, but only one
runs at a time, so the run stays deterministic.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from contextvars import copy_context
from functools import partial
from threading import Semaphore, Thread
from typing import Any

from verifier.ops.meanings import Meaning
from verifier.replay.interpreter import Run, Step, runs
from verifier.replay.stops import InconclusiveError
from verifier.replay.tensors import Buffer


class Barrier:
    def __init__(self, count: int) -> None:
        self.count = count
        self.arrivals = 0

    @property
    def phase(self) -> int:
        return self.arrivals // self.count % 2


class Turns:
    """The first failure ends every task, and is raised again by `run_all`."""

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

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        self._stalled = 0
        while not is_ready():
            self._stalled += 1
            if self._failure or self._stalled > len(self._queue) + 1:
                raise InconclusiveError("every partition waits for another")
            turn = Semaphore(0)
            self._queue.append(turn)
            self._hand_over()
            turn.acquire()

    def _hand_over(self) -> None:
        if self._queue:
            self._queue.popleft().release()


@runs(Meaning.WARP_SPECIALIZE)
def _specialize(step: Step) -> list[Any]:
    run, (default, *partitions) = step.run, step.op.regions
    tasks = [partial(run.region, default, [])]
    tasks += [partial(run.region, partition, step.operands) for partition in partitions]
    turns = run.state[Turns] = Turns()
    run.is_concurrent = True
    try:
        return turns.run_all(list(tasks))[0]
    finally:
        run.state.pop(Turns, None)


def _key(barrier: Buffer) -> Hashable:
    return id(barrier.storage), int(barrier.index.flat[0])


def arrive(run: Run, barrier: Buffer, count: int = 1) -> None:
    if state := run.state.get(_key(barrier)):
        state.arrivals += count


@runs("ttng.init_barrier")
def _initialise(step: Step) -> list[Any]:
    step.run.state[_key(step["barrier"])] = Barrier(step.attributes["count"])
    return []


@runs("ttng.arrive_barrier", "ttng.barrier_expect", "ttng.tc_gen5_commit")
def _arrive(step: Step) -> list[Any]:
    """Expected bytes are not counted: the copies follow within the same turn."""
    if step.is_enabled():
        arrive(step.run, step["barrier"], step.attributes.get("count", 1))
    return []


@runs("ttng.wait_barrier")
def _wait(step: Step) -> list[Any]:
    """Outside a partition, all that was started is complete already."""
    run = step.run
    if Turns in run.state and step.is_enabled():
        barrier, phase = run.state[_key(step["barrier"])], run.number(step["phase"]) % 2
        run.state[Turns].wait_until(lambda: barrier.phase != phase)
    return []
