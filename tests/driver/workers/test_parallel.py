"""`--jobs`: the same report as one process gives, whatever becomes of the workers."""

import contextlib
import gzip
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import eventually, members, report_of, rules_of, started
from sample_logs import compile_log, long_log

from verifier.core.findings import Report, Verdict
from verifier.driver.workers import batch, files
from verifier.driver.workers.batch import Batch
from verifier.driver.workers.processes import ProcessPool
from verifier.driver.workers.tasks import Task

POOL_AT_ONCE = (
    "from verifier.driver.workers import batch; batch.SECONDS_BEFORE_POOL = 0;"
    " from verifier.commands.main import main; main()"
)
PIPED = [sys.executable, "-c", POOL_AT_ONCE, "verify", "--format", "json", "--jobs", "2", "-"]
reads_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def submitted(monkeypatch):
    tasks, submit = [], ProcessPool.submit
    monkeypatch.setattr(
        ProcessPool, "submit", lambda pool, key, task: (tasks.append(task), submit(pool, key, task))
    )
    yield tasks
    assert not multiprocessing.active_children()


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "a.log").write_text(long_log(range(12)))
    (tmp_path / "b.log").write_text("no IR here\n")
    (tmp_path / "c.log.gz").write_bytes(gzip.compress(long_log(range(20, 26)).encode()))
    (tmp_path / "d.log.gz").write_bytes(gzip.compress(long_log(range(5)).encode())[:-20])
    (tmp_path / "e.log").write_text(long_log([1, 2]))
    return [tmp_path, tmp_path / "missing.log", "-"]


def answer(name, seconds=0):
    time.sleep(seconds)
    if name == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "raise":
        raise ValueError(name)
    return Report(files=[name])


def task(name, seconds=0):
    return Task(name, None, partial(answer, name, seconds))


def test_a_small_input_starts_no_pool(verify, inputs, submitted):
    assert verify("--jobs", 4, *inputs, stdin=long_log(range(4)))["verdict"] == "refuted"
    assert not submitted


@pytest.mark.parametrize("by", ["file", "compile"])
def test_a_pool_gives_the_same_report(verify, inputs, submitted, monkeypatch, by):
    monkeypatch.setattr(batch, "SECONDS_BEFORE_POOL", 0)
    if by == "compile":
        monkeypatch.setattr(files, "SMALL_FILE_BYTES", 0)
    alone = verify("--jobs", 1, *inputs, stdin=long_log(range(4)))
    assert not submitted
    assert verify("--jobs", 3, *inputs, stdin=long_log(range(4))) == alone
    assert {"layout-thread-count", "unreadable-input"} <= set(rules_of(alone))
    assert sum(t.file.endswith("a.log") for t in submitted) in ([1] if by == "file" else [12, 13])


def test_a_pool_that_starts_midway_gives_the_same_report(verify, submitted, monkeypatch):
    log = long_log(range(30))
    alone = verify("--jobs", 1, "-", stdin=log)
    clock = iter(range(1000))
    monkeypatch.setattr(time, "process_time", lambda: next(clock) / 5)
    assert verify("--jobs", 2, "-", stdin=log) == alone
    assert 0 < len(submitted) < 30


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["ok", "die", "raise"]), st.integers(0, 9)), max_size=9))
def test_every_task_is_answered_once_and_in_order(plan):
    reports = []
    with Batch(3, None, is_large=True) as work:
        for name, delay in plan:
            work.add(task(name, delay / 1000), reports.append)
    outcomes = {"ok": ["ok"], "die": ["worker-died"], "raise": ["internal-error"]}
    found = [report.files + [f.rule for f in report.findings] for report in reports]
    assert found == [outcomes[name] for name, _ in plan]
    assert all(report.files or report.verdict is Verdict.ERROR for report in reports)
    assert not multiprocessing.active_children()


def test_workers_are_spawned_when_there_are_other_threads(verify, inputs, submitted, monkeypatch):
    monkeypatch.setattr(batch, "SECONDS_BEFORE_POOL", 0)
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    assert verify("--jobs", 2, inputs[0]) == verify("--jobs", 1, inputs[0])
    assert submitted


def test_an_interrupt_keeps_results_that_wait_behind_a_slow_task():
    report = Report()
    with contextlib.suppress(KeyboardInterrupt), Batch(2, None, is_large=True) as work:
        for name, seconds in (("slow", 600), ("first", 0), ("second", 0), ("last", 600)):
            work.add(task(name, seconds), report.extend)
        raise KeyboardInterrupt
    assert report.files == ["first", "second"]
    assert not multiprocessing.active_children()


def feed(process, numbers):
    """Returns once most of it is checked: far more is written than the pipe can hold."""
    process.stdin.write(long_log(numbers, length=200))
    process.stdin.flush()


def workers_of(process):
    return eventually(lambda: set(members(process)) - {process.pid})


@reads_proc
def test_a_killed_worker_is_an_error_and_the_rest_is_checked():
    with started(*PIPED, stdin=subprocess.PIPE) as process:
        feed(process, [1, 2] * 5)
        for worker in workers_of(process):
            os.kill(worker, signal.SIGKILL)
        feed(process, [1, 2] * 5)
        process.stdin.write(compile_log(4))
        report = report_of(process)
    assert (process.returncode, set(rules_of(report))) == (2, {"worker-died"})
    kernels = [run["kernel"] for run in report["passes"] if run["name"] == "cse"]
    assert (len(kernels) + len(report["findings"]), kernels[-1]) == (21, "kernel4")


@reads_proc
def test_ctrl_c_keeps_what_was_finished():
    with started(*PIPED, stdin=subprocess.PIPE) as process:
        feed(process, [3, *[1, 2] * 10])
        workers_of(process)
        os.killpg(process.pid, signal.SIGINT)
        report = report_of(process)
    assert (process.returncode, rules_of(report)[-1]) == (130, "interrupted")
    assert report["passes"]


@reads_proc
def test_workers_do_not_outlive_a_killed_parent():
    with started(*PIPED, stdin=subprocess.PIPE) as process:
        feed(process, [1, 2] * 5)
        workers_of(process)
        process.kill()
        assert process.communicate(timeout=60) == ("", "")
