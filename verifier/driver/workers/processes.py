"""Worker processes on this machine.

Each has a pipe of its own and one task at a time. With the shared queue of `ProcessPoolExecutor`,
one death fails every running task, and the workers outlive a parent that is killed.
"""

from __future__ import annotations

import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from verifier.core.findings import Report
from verifier.driver.workers.tasks import Task


class ProcessPool:
    """An `Executor` that starts up to `size` processes, as they are needed."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, tuple[int, Task]] = {}

    def has_room(self) -> bool:
        return len(self._running) < self._size

    def submit(self, key: int, task: Task) -> None:
        pipe = next((p for p in self._workers if p not in self._running), None) or self._start()
        with suppress(ConnectionError):  # `collect` finds the worker dead
            pipe.send(task)
        self._running[pipe] = key, task

    def collect(self, timeout: float) -> dict[int, Report]:
        ended = {}
        ready = wait(list(self._running), timeout)
        for pipe in [pipe for pipe in self._running if pipe in ready]:
            key, task = self._running.pop(pipe)
            try:
                ended[key] = pipe.recv()
            except (EOFError, OSError):
                ended[key] = task.lost(describe_exit(self._stop(pipe)))
        return ended

    def close(self) -> None:
        with _interrupts_held():
            for pipe in list(self._workers):
                self._stop(pipe)

    def _start(self) -> Connection:
        # A fork keeps the imports and the warm caches, but is safe only without other threads.
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        start = multiprocessing.get_context("fork" if can_fork else "spawn").Process  # type: ignore[attr-defined]
        ours, theirs = multiprocessing.Pipe()
        inherited = [ours, *self._workers] if can_fork else []
        with _interrupts_held(), theirs:
            worker = start(target=_serve, args=(theirs, inherited), daemon=True)
            worker.start()
            self._workers[ours] = worker
        return ours

    def _stop(self, pipe: Connection) -> int:
        worker = self._workers.pop(pipe)
        worker.kill()
        worker.join()
        pipe.close()
        return worker.exitcode or 0


def describe_exit(code: int) -> str:
    """How a process ended, in words. A negative `code` is a signal."""
    if code >= 0:
        return f"exited with status {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Block SIGINT. A worker started meanwhile keeps it blocked, even inside Z3."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in inherited:  # or the pipes would stay open when the parent dies
        end.close()
    gc.freeze()  # a collection would write to, and so copy, every page shared with the parent
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            pipe.send(pipe.recv().perform())
            gc.collect(1)  # the cycles of this task, without a walk through the caches
