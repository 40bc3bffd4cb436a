"""Runs tasks here or on workers, and hands their reports back in the order of the tasks."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Self

from verifier.core.findings import Report
from verifier.driver.workers.tasks import Executor, Task

# Workers each fill caches of their own, which costs more than they save on a short job.
SECONDS_BEFORE_POOL = 2.0


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Batch:
    """A context manager that runs tasks. Leaving it waits for them all, unless by an exception.

    Work stays in this process until it proves long, unless the caller knows that it `is_large`.
    """

    def __init__(self, jobs: int | None, scheduler: str | None, is_large: bool = False) -> None:
        self.jobs = jobs or core_count()
        self._pool_from = 0.0 if is_large else time.process_time() + SECONDS_BEFORE_POOL
        self._is_remote = bool(scheduler)
        self._executor: Executor | None = None
        self._keys = count()
        self._waiting: deque[tuple[int, Callable[[Report], None]]] = deque()
        self._ended: dict[int, Report] = {}
        if scheduler:
            from verifier.driver.workers.cluster import Cluster

            self._executor = Cluster(scheduler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            while kind is None and self._waiting:
                self.poll(1)
        finally:
            self._close()

    def has_local_workers(self) -> bool:
        """Whether a task may open a file for itself, on another core."""
        self._start_pool_if_due()
        return self._executor is not None and not self._is_remote

    def add(self, task: Task, then: Callable[[Report], None]) -> None:
        """Run `task` and give its report to `then`. Blocks while the workers are full."""
        self._start_pool_if_due()
        if self._executor is None:
            then(task.perform())
            return
        self.poll(0)
        while not self._executor.has_room():
            self.poll(1)
        key = next(self._keys)
        self._waiting.append((key, then))
        self._executor.submit(key, task)

    def poll(self, timeout: float) -> None:
        if self._executor is not None:
            self._ended |= self._executor.collect(timeout)
        while self._waiting and self._waiting[0][0] in self._ended:
            key, then = self._waiting.popleft()
            then(self._ended.pop(key))

    def _start_pool_if_due(self) -> None:
        if self._executor is None and self.jobs > 1 and time.process_time() >= self._pool_from:
            from verifier.driver.workers.processes import ProcessPool

            self._executor = ProcessPool(self.jobs)

    def _close(self) -> None:
        """Stop the workers, and hand over the reports of the tasks that have ended."""
        if self._executor is None:
            return
        try:
            self._ended |= self._executor.collect(0)
        finally:
            self._executor.close()
            for key, then in self._waiting:
                if key in self._ended:
                    then(self._ended[key])
