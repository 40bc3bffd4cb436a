"""A piece of work that can be done anywhere, and the interface of what does it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from verifier.core.findings import Report
from verifier.driver.problems.running import worker_died
from verifier.driver.reading import reporting_faults


class Task(NamedTuple):
    """One check, which must pickle, and the file and line at which its input starts."""

    file: str
    line: int | None
    check: Callable[[], Report]

    def perform(self) -> Report:
        failed = Report()
        with reporting_faults(failed, self.file, self.line):
            return self.check()
        return failed

    def lost(self, why: str) -> Report:
        return Report([worker_died(self.file, self.line, why)])


class Executor(Protocol):
    """Runs tasks. Each is collected once, as its report or as `Task.lost`."""

    def has_room(self) -> bool:
        """Whether to submit more. Tasks hold their input, so this is what bounds memory."""

    def submit(self, key: int, task: Task) -> None: ...

    def collect(self, timeout: float) -> dict[int, Report]:
        """The tasks that have ended, after waiting at most `timeout` seconds for the first."""

    def close(self) -> None:
        """Abandon what is still running."""
