"""The workers of a Dask scheduler. They need layoutcheck, but none of the input files."""

from __future__ import annotations

import logging
import threading
import time
import warnings
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from verifier.core.findings import Report
from verifier.driver.problems.invocation import SettingsError
from verifier.driver.workers.tasks import Task

_REPLY_SECONDS = 10
SECONDS_WITHOUT_WORKERS = 60
_RECOUNT_SECONDS = 1
_TASKS_PER_WORKER = 2
_one_at_a_time = threading.Lock()


class Cluster:
    """An `Executor` on Dask, whose scheduler retries a dead worker's task a few times."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise SettingsError(
                "--scheduler needs Dask", help="pip install 'layoutcheck[dask]'"
            ) from None
        # Dask logs a traceback for each lost connection; what that cost is in the report.
        loggers = map(logging.getLogger, ("distributed", "distributed.client"))
        self._log_levels = {logger: logger.level for logger in loggers}
        for logger in self._log_levels:
            logger.setLevel(logging.CRITICAL + 1)
        self._dask: Any = distributed
        try:
            self._client = self._dask.Client(address, set_as_default=False)
        except Exception as fault:
            self._restore_logging()
            raise SettingsError(f"cannot reach the Dask scheduler at {address}: {fault}") from None
        self._release = version("layoutcheck")
        self._running: dict[Any, tuple[int, Task]] = {}
        self._ended: dict[int, Report] = {}
        self._workers, self._counted_at, self._had_workers_at = 0, 0.0, time.monotonic()
        self._outage: str | None = None

    def has_room(self) -> bool:
        return len(self._running) < _TASKS_PER_WORKER * max(self._workers, 1)

    def submit(self, key: int, task: Task) -> None:
        self._count_workers()
        try:
            if self._outage is None:
                with warnings.catch_warnings(action="ignore"):  # of a large task
                    future = self._client.submit(_perform, _Parcel(task, self._release), pure=False)
                self._running[future] = key, task
                return
        except Exception as fault:
            self._outage = _failure(fault)
        self._ended[key] = task.lost(self._outage)

    def collect(self, timeout: float) -> dict[int, Report]:
        if self._running and timeout:
            with suppress(Exception):  # a time-out, or a fault that each future tells of below
                self._dask.wait(list(self._running), timeout, return_when="FIRST_COMPLETED")
        self._count_workers()
        for future, (key, task) in list(self._running.items()):
            if (report := self._outcome(future, task)) is not None:
                self._ended[key] = report
                del self._running[future]
        ended, self._ended = self._ended, {}
        return ended

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._client.close(_REPLY_SECONDS)
        if not self._outage:  # or Dask has yet to complain of its attempt to reconnect
            self._restore_logging()

    def _restore_logging(self) -> None:
        for logger, level in self._log_levels.items():
            logger.setLevel(level)

    def _outcome(self, future: Any, task: Task) -> Report | None:
        if self._outage:
            return task.lost(self._outage)
        try:
            return future.result(_REPLY_SECONDS) if future.done() else None
        except TimeoutError:  # the worker died holding the result, which is being made again
            return None
        except Exception as fault:
            return task.lost(_failure(fault))

    def _count_workers(self) -> None:
        """Count the workers, and give up after long without any: Dask would wait for ever."""
        client, now = self._client, time.monotonic()
        if client.status != "running":
            self._outage = "was lost with the connection to the scheduler"
        if self._outage or now - self._counted_at < _RECOUNT_SECONDS:
            return
        self._counted_at, self._workers = now, 0
        with suppress(Exception):  # a scheduler that does not answer counts as having none
            self._workers = len(client.nthreads(callback_timeout=_REPLY_SECONDS))
        if self._workers or not self._running:
            self._had_workers_at = now
        elif now - self._had_workers_at > SECONDS_WITHOUT_WORKERS:
            self._outage = f"never came: the scheduler had none for {SECONDS_WITHOUT_WORKERS} s"


class _Parcel:
    """A task and its sender's release. Not a tuple, in which Dask would look for its own tasks."""

    def __init__(self, task: Task, release: str) -> None:
        self.task, self.release = task, release


def _perform(parcel: _Parcel) -> Report:
    if (release := version("layoutcheck")) != parcel.release:
        return parcel.task.lost(f"has layoutcheck {release}, and not {parcel.release}")
    with _one_at_a_time:  # threads would share Z3's context
        return parcel.task.perform()


def _failure(fault: BaseException) -> str:
    return f"failed ({type(fault).__name__}: {fault})"[:400]
