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

from verifier.ops.meanings import Fork
from verifier.replay.interpreter import ConcreteStep, runs
from verifier.replay.stops import InconclusiveError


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


@runs(Fork)
def _fork(step: ConcreteStep, _: Fork) -> list[Any]:
    run, (default, *partitions) = step.run, step.op.regions
    tasks = [partial(run.region, default, [])]
    tasks += [partial(run.region, partition, step.operands) for partition in partitions]
    turns = run.state[Turns] = Turns()
    run.is_concurrent = True
    try:
        return turns.run_all(list(tasks))[0]
    finally:
        run.state.pop(Turns, None)
