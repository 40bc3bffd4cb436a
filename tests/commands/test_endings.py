"""A closed pipe, a full disk, a signal or a bug gives no proof and no traceback, and loses nothing."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from processes import LAYOUTCHECK
from report_samples import BAD, GOOD, RULE, run_process

from verifier import api
from verifier.reports import html_report, rule_pages

TYPE = "tensor<32xf32, #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>>"
COMMANDS = [("verify", "good.ttgir"), ("layout", TYPE), ("rules",), ("--help",), ("verify", "-h")]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("good.ttgir").write_text(GOOD)
    Path("bad.ttgir").write_text(BAD)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def rules_in(text):
    return [finding["rule"] for finding in json.loads(text)["findings"]]


def fail(*_, **__):
    raise ZeroDivisionError("a bug")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_a_closed_pipe_ends_quietly(command, closed_pipe):
    result = run_process(*command, stdout=closed_pipe)
    assert (result.returncode, result.stderr) == (2, "")


def test_a_closed_pipe_loses_no_file(closed_pipe):
    run_process("verify", "bad.ttgir", "-o", "r.json", stdout=closed_pipe, stderr=closed_pipe)
    assert rules_in(Path("r.json").read_text()) == [RULE]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
@pytest.mark.parametrize("command", COMMANDS[::3], ids=lambda words: words[0])
def test_full_standard_output_is_an_error(command):
    with open("/dev/full", "w") as full:
        result = run_process(*command, stdout=full)
    assert (result.returncode, result.stderr) == (2, "error: No space left on device\n")


def test_a_file_that_does_not_fit_is_left_as_it_was():
    Path("r.html").write_text("the old report")
    result = run_process(
        *("verify", "good.ttgir", "-o", "r.json", "-o", "r.html"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 2
    assert "output-failed" in result.stdout
    assert rules_in(Path("r.json").read_text()) == ["output-failed"]
    assert Path("r.html").read_text() == "the old report"
    assert sorted(os.listdir()) == ["bad.ttgir", "good.ttgir", "r.html", "r.json"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_finished_results(number):
    os.mkfifo("slow.log")
    command = [*LAYOUTCHECK, "verify", "-j1", "-f", "json", "bad.ttgir", "slow.log"]
    with (
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        open("slow.log", "w"),  # returns once the first file is done
    ):
        process.send_signal(number)
        stdout, stderr = process.communicate(timeout=30)
    assert (process.returncode, stderr) == (130, b"")
    assert rules_in(stdout) == [RULE, "interrupted"]


def test_ctrl_c_while_a_file_is_drawn_loses_nothing(layoutcheck, monkeypatch):
    render = Mock(side_effect=[KeyboardInterrupt, "the page"])
    monkeypatch.setattr(html_report, "render", render)
    result = layoutcheck("verify", "bad.ttgir", "-f", "json", "-o", "r.html")
    assert (result.exit_code, rules_in(result.stdout)) == (130, [RULE, "interrupted"])
    assert Path("r.html").read_text() == "the page"


def test_a_bug_in_the_run_keeps_the_findings(verify, monkeypatch):
    monkeypatch.setattr(api, "account_for_selection", fail)
    assert [f["rule"] for f in verify("bad.ttgir")["findings"]] == [RULE, "internal-error"]
    assert verify("good.ttgir")["verdict"] == "error"


def test_a_bug_in_one_format_keeps_the_others(verify, monkeypatch):
    monkeypatch.setattr(html_report, "render", fail)
    assert verify("good.ttgir", "-o", "r.html")["verdict"] == "error"
    assert not Path("r.html").exists()


def test_a_bug_in_any_command_is_one_message(layoutcheck, monkeypatch):
    monkeypatch.setattr(rule_pages, "pages", fail)
    result = layoutcheck("rules")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: internal error: ZeroDivisionError: a bug\n")


def test_a_name_that_the_locale_cannot_spell_is_escaped():
    Path("é.ttgir").write_text(BAD)
    result = run_process("verify", "é.ttgir", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 1
    assert r"\xe9.ttgir" in result.stdout
