"""For tests that start the real `layoutcheck` process, and signal it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

LAYOUTCHECK = [sys.executable, "-m", "verifier"]
SECONDS = 300


def _hear_ctrl_c():
    """If the tests run as a shell's background job, a child inherits that SIGINT is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def started(*command, **keywords):
    """In a session of its own, which must be empty once the block is left."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    words = list(map(str, command))
    keywords = {"start_new_session": True, "text": True, "preexec_fn": _hear_ctrl_c} | keywords
    with subprocess.Popen(words, **streams | keywords) as leader:
        try:
            yield leader
            leader.wait(SECONDS)
            eventually(lambda: not members(leader), seconds=20)
        finally:
            for stray in members(leader):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(stray, signal.SIGKILL)


def members(leader):
    """The running processes of the leader's session."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat") as file:
            state, _, _, session = file.read().rpartition(")")[2].split()[:4]
            if int(session) == leader.pid and state != "Z":
                found.append(int(name))
    return found


def is_running(leader, program):
    for member in members(leader):
        with contextlib.suppress(OSError), open(f"/proc/{member}/comm") as file:
            if file.read().strip() == program:
                return True
    return False


def eventually(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def report_of(process):
    stdout, stderr = process.communicate(timeout=SECONDS)
    assert not stderr, stderr
    return json.loads(stdout)


def rules_of(report):
    return [finding["rule"] for finding in report["findings"]]
