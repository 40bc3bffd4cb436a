"""`--scheduler`, against a real Dask scheduler and workers on the loopback address."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from loopback import LOOPBACK
from processes import SECONDS, eventually, report_of, rules_of, started
from project import TESTS
from sample_logs import long_log

from verifier.driver.workers import cluster

GUARDED = [sys.executable, TESTS / "support" / "loopback.py"]
PRIVATE = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
FIRST, SECOND = long_log(range(12), length=200), long_log(range(12, 20), length=200)
needs_dask = pytest.mark.skipif(
    not find_spec("distributed") or sys.platform != "linux", reason="needs the dask extra and /proc"
)


@contextlib.contextmanager
def daemon(module, *arguments, cwd):
    command = [*GUARDED, f"distributed.cli.{module}", *PRIVATE, *arguments]
    with (
        (cwd / f"{module}.out").open("a") as log,
        started(*command, stdout=log, stderr=log, cwd=cwd) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def scheduler(tmp_path):
    """The process, with its `address`."""
    file = tmp_path / "scheduler.json"
    with daemon("dask_scheduler", "--port", 0, "--scheduler-file", file, cwd=tmp_path) as process:
        eventually(lambda: file.exists() and file.read_text().endswith("}"), seconds=60)
        process.address = json.loads(file.read_text())["address"]
        yield process


def worker(scheduler, folder):
    options = ["--no-nanny", "--nthreads", 1, "--local-directory", folder]
    return daemon("dask_worker", *options, scheduler.address, cwd=folder)


def client(address, *paths, **keywords):
    command = ["verifier", "verify", "--format", "json", "--scheduler", address, *paths]
    return started(*GUARDED, *command, stdin=subprocess.PIPE, **keywords)


def send(process, text):
    """Returns once some of it is checked: far more is written than the pipe can hold."""
    process.stdin.write(text)
    process.stdin.flush()


@needs_dask
def test_a_worker_killed_midway_changes_nothing(verify, scheduler, tmp_path, monkeypatch):
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")  # the workers cannot see this file
    Path("k.log").write_text(long_log(range(4)))
    with worker(scheduler, tmp_path) as doomed, client(scheduler.address, "-", "k.log") as process:
        send(process, FIRST)
        with worker(scheduler, tmp_path):
            doomed.kill()
            send(process, SECOND)
            report = report_of(process)
    assert report == verify("--jobs", 1, "-", "k.log", stdin=FIRST + SECOND)
    assert rules_of(report).count("layout-thread-count") >= 9


@needs_dask
def test_a_scheduler_that_dies_is_an_error_and_loses_no_result(scheduler, tmp_path):
    with worker(scheduler, tmp_path), client(scheduler.address, "-") as process:
        send(process, FIRST)
        scheduler.kill()
        send(process, SECOND)
        report = report_of(process)
    assert report["findings"][0]["function"] == "kernel0"
    assert rules_of(report)[-8:] == ["worker-died"] * 8


@needs_dask
def test_ctrl_c_keeps_what_was_finished(scheduler, tmp_path):
    with worker(scheduler, tmp_path), client(scheduler.address, "-") as process:
        send(process, FIRST)
        process.send_signal(signal.SIGINT)
        rules = rules_of(report_of(process))
    assert (process.returncode, rules[0], rules[-1]) == (130, "layout-thread-count", "interrupted")


@needs_dask
def test_a_cluster_without_workers_is_given_up(verify, scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_WITHOUT_WORKERS", 0)
    report = verify("--scheduler", scheduler.address, "-", stdin=long_log([1, 2]))
    assert (set(rules_of(report)), report["passes"]) == ({"worker-died"}, [])


@needs_dask
def test_a_scheduler_that_cannot_be_reached_is_an_error(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "0.5s")
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        with client(f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}", "-") as process:
            (finding,) = report_of(process)["findings"]
    assert finding["verdict"] == "error"
    assert "cannot reach the Dask scheduler" in finding["message"]


def test_without_dask_the_error_names_the_extra(verify, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    (finding,) = verify("--scheduler", "unused", "-", stdin=FIRST)["findings"]
    assert "layoutcheck[dask]" in finding["help"]


@needs_dask
def test_workers_compare_stages_that_they_cannot_open(verify, scheduler, tmp_path, monkeypatch):
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")
    kernel = "tt.func @k(%p: !tt.ptr<i32>) {\n%c = arith.constant 1 : i32\ntt.store %p, %c : !tt.ptr<i32>\ntt.return\n}\n"
    Path("k.ttir").write_text(kernel)
    Path("k.ttgir").write_text(kernel.replace("constant 1", "constant 2"))
    with worker(scheduler, tmp_path), client(scheduler.address, ".") as process:
        report = report_of(process)
    assert (report, report["verdict"]) == (verify("."), "refuted")


@needs_dask
def test_a_hunt_on_a_cluster_gives_what_one_process_gives(
    layoutcheck, triton_python, scheduler, tmp_path
):
    kernels = "--target", "hip:gfx942", "--seed", 108, "--kernels", 5
    hunt = ["hunt", "--python", triton_python, *kernels]
    here = layoutcheck(*hunt, "--jobs", 1, "--output", tmp_path / "here")
    remote = [*hunt, "--scheduler", scheduler.address, "--output", tmp_path / "there"]
    with worker(scheduler, tmp_path), started(*GUARDED, "verifier", *remote) as process:
        assert process.wait(SECONDS) == here.exit_code == 1
    ours, theirs = (json.loads((tmp_path / n / "hunt.json").read_text()) for n in ("here", "there"))
    assert (ours["groups"], ours["streams"]) == (theirs["groups"], theirs["streams"])
