"""Runs the user's command, and leaves none of it behind when the run is interrupted."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from verifier.driver.problems.invocation import SettingsError

GRACE_SECONDS = 2


@contextmanager
def running(
    command: Sequence[str], environment: dict[str, str], stdout: int | None
) -> Iterator[subprocess.Popen[bytes]]:
    """The command stays in our process group, so it keeps the terminal and gets its Ctrl-C."""
    try:
        child = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
    except OSError as fault:
        raise SettingsError(
            f"cannot run '{command[0]}': {fault.strerror}",
            help="give the program and its arguments as separate words; for a pipeline or a"
            " variable, use `sh -c '...'`",
        ) from None
    try:
        yield child
    finally:
        if child.poll() is None:
            _stop(child)


def _stop(child: subprocess.Popen[bytes]) -> None:
    """First waits, in case the command has had the same Ctrl-C and is cleaning up."""
    family = {child.pid}
    for next_signal in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + GRACE_SECONDS
        with suppress(KeyboardInterrupt):
            while (family := _living(child, family)) and time.monotonic() < deadline:
                time.sleep(0.05)
        for process in family:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process, next_signal)
    child.wait()


def _living(child: subprocess.Popen[bytes], family: set[int]) -> set[int]:
    """The processes of `family` that still run, with their descendants if /proc lists them."""
    parents = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (entry / "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(entry.name)] = int(parent)
    living = family & parents.keys() | ({child.pid} if child.poll() is None else set())
    while offspring := {p for p, parent in parents.items() if parent in living} - living:
        living |= offspring
    return living
