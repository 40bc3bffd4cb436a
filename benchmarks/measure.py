"""Times whole processes. CPU time includes a process's workers."""

import os
import statistics
import subprocess
import time
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    exit_code: int


def once(command, stdin=None, cache=os.devnull) -> Cost:
    """With no folder as its `cache`, layoutcheck checks everything anew, repeats included."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    words, environment = list(map(str, command)), os.environ | {"LAYOUTCHECK_CACHE_DIR": cache}
    child = subprocess.Popen(words, stdin=stdin, stdout=quiet, stderr=quiet, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(cpu, time.perf_counter() - start, usage.ru_maxrss / 1024, child.returncode)


def median(command, repeats, expect=0) -> Cost:
    """A run that ends otherwise than `expect` did other work than the one to be timed."""
    costs = [once(command) for _ in range(repeats)]
    if wrong := {cost.exit_code for cost in costs} - {expect}:
        raise SystemExit(f"{' '.join(map(str, command))[:200]} exited with {min(wrong)}")
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
