"""Logs of several processes, and logs whose lines carry clocks and counters."""

import random
import re

import pytest
from sample_logs import compile_log

LOGS = [compile_log(number) for number in (1, 3, 2)]
HOSTS = ["alpha", "beta-long", "gamma"]
LAUNCHERS = {
    "torchrun": "[rank{rank}]: ",
    "torchrun --tee": "[default{rank}]:[rank{rank}]: ",
    "Open MPI 4": "[1,{rank}]<stderr>:",
    "Open MPI 5": "[prterun-node-4411@1,{rank}]<stderr>: ",
    "Open MPI, timed": "Sat Jan  2 13:26:{second:02} 2027[1,{rank}]<stderr>:",
    "MPICH": "[{rank}] ",
    "srun": "{rank:2}: ",
    "Compose": "train-{rank}  | ",
    "Compose, services": "{host:10}| ",
    "Compose, timed": "train-{rank}  | 2027-01-02T13:26:{second:02}.{line:09}Z ",
    "kubectl": "[pod/train-{host}/main] ",
    "ray": "\x1b[36m(Worker pid=81{rank}, ip=10.0.0.7)\x1b[0m ",
    "pdsh": "{host}: ",
    "pdsh, addresses": "10.0.0.{rank}: ",
    "BuildKit": "#1{rank} {second}.{line:03} ",
    "journal": "Jan 02 13:26:{second:02} node python[70{rank}]: ",
    "CI round srun": "2027-01-02T13:26:{second:02}.{line}Z {rank}: ",
    "CI round mpirun": "2027-01-02T13:26:{second:02}.{line}Z [1,{rank}]<stderr>:",
}
READINGS = [
    "{line:6}\t",
    "{line}:",
    "{line}: ",
    "[{line}] ",
    "k.log:{line}:",
    "[{second:5}.{line:06}] ",
    "[+{second}s] ",
    "[{second}ms] ",
    "17988963{second:02} ",
    "[13:{second:02}:07] ",
    "[2027-01-02 13:26:{second:02},{line:03}] [INFO] ",
    "I0102 13:26:{second:02}.{line:06} 77 log.py:12] ",
    "2027-01-02T13:{second:02}:07+01:00 stderr F ",
    "2027-01-02T13:26:{second:02}Z ",
    "20270102-1326{second:02} ",
    "01/02/2027 1:26:{second:02} PM ",
    "build\tRun tests\t2027-01-02T13:26:{second:02}.{line}Z ",
]


def mixed(pieces, seed):
    """Each rank's pieces in their order, the ranks in turns of random length."""
    rng = random.Random(seed)
    turns = [rank for rank, own in enumerate(pieces) for _ in own]
    rng.shuffle(turns)
    left = [iter(own) for own in pieces]
    return [(rank, next(left[rank])) for rank in turns]


def assert_only_the_wrong_kernel_is_refuted(report, text):
    (finding,) = report["findings"]
    assert (finding["verdict"], finding["pass"]) == ("refuted", "cse")
    assert len(report["passes"]) == 2 * len(re.findall("inline", text))
    assert finding["function"] == "kernel3"
    assert "tt.make_range" in text.split("\n")[finding["line"] - 1]


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("seed", range(3))
def test_interleaved_processes_are_checked_apart(verify_text, launcher, seed):
    lines = mixed([log.splitlines(True) for log in LOGS], seed)
    text = "".join(
        LAUNCHERS[launcher].format(rank=rank, host=HOSTS[rank], line=n, second=n // 7) + line
        for n, (rank, line) in enumerate(lines)
    )
    assert_only_the_wrong_kernel_is_refuted(verify_text(text), text)


@pytest.mark.parametrize("prefix", READINGS)
def test_a_clock_or_a_counter_names_no_process(verify_text, prefix):
    lines = "".join(LOGS).splitlines(True)
    text = "".join(prefix.format(line=n, second=n // 7) + line for n, line in enumerate(lines))
    assert_only_the_wrong_kernel_is_refuted(verify_text(text), text)


@pytest.mark.parametrize("tag", ["[1,{}]<stderr>:", "[{}] "])
@pytest.mark.parametrize("seed", range(5))
def test_lines_that_a_launcher_cut_up_are_joined(verify_text, tag, seed):
    rng = random.Random(seed)
    writes = [re.findall(rf"(?=[\s\S]).{{0,{rng.randint(9, 60)}}}\n?", log) for log in LOGS]
    text = "".join(tag.format(rank) + piece for rank, piece in mixed(writes, seed))
    report = verify_text(text)
    assert [(f["verdict"], f["function"]) for f in report["findings"]] == [("refuted", "kernel3")]
    assert len(report["passes"]) == 6


def test_an_offset_is_not_taken_for_a_rank(verify_text):
    op = "    %s = tensor.extract_slice %v0[0] [64] [1] : tensor<128xi32, #a> to tensor<64xi32, #a>\n"
    log = LOGS[0].replace("    tt.return", op + "    tt.return")
    text = "".join(f"[{rank}] {line}" for rank in (0, 1) for line in log.splitlines(True))
    assert verify_text(text)["findings"] == verify_text(log)["findings"] == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_appended_utf16_is_an_error_at_its_line_and_loses_nothing(verify_text, encoding):
    text = LOGS[1].encode() + LOGS[0].encode(encoding) + b"\n" + compile_log(6).encode()
    *found, error = verify_text(text)["findings"]
    assert [finding["function"] for finding in found] == ["kernel3", "kernel6"]
    assert (error["verdict"], error["line"]) == ("error", LOGS[1].count("\n") + 1)
    assert "UTF-16" in error["message"]
