"""What a shell or a CI runner does to the process: shared files, closed streams and little memory."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from processes import LAYOUTCHECK
from project import ROOT
from report_samples import BAD, BAD_LOG, GOOD, RULE

from verifier.reports.formats import FORMATS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and ulimit -v")
EARLIER = "an earlier step\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'first'}:{ROOT}")
    for name, text in (("good.ttgir", GOOD), ("bad.ttgir", BAD), ("job.txt", EARLIER)):
        Path(name).write_text(text)


def shell(script):
    function = f'layoutcheck() {{ {shlex.join(LAYOUTCHECK)} "$@"; }}\n'
    return subprocess.run(["sh", "-c", function + script], capture_output=True, text=True)


def rules_in(text):
    return [finding["rule"] for finding in json.loads(text)["findings"]]


def shadow(package, code):
    Path("first").mkdir()
    Path(f"first/{package}.py").write_text(code)


@pytest.mark.parametrize(
    "output",
    [
        "/dev/stdout >> job.txt",
        "/dev/stderr 2>> job.txt",
        "/dev/fd/3 3>> job.txt",
        "/proc/self/fd/3 3>> job.txt",
        "/proc/thread-self/fd/3 3>> job.txt",
        "link 3>> job.txt",
        "job.txt >> job.txt",
        "/proc/$$/fd/4",
    ],
)
def test_a_report_is_appended_to_an_open_file_once(output):
    os.symlink("/dev/fd/3", "link")
    shell(f"exec 4>> job.txt; layoutcheck verify bad.ttgir -o /proc/r.xml -o json={output}")
    earlier, report, *rest = Path("job.txt").read_text().splitlines(keepends=True)
    assert (earlier, rules_in(report)) == (EARLIER, [RULE, "output-failed"])
    assert '"schema"' not in "".join(rest)


def test_a_report_shares_its_position_with_the_shell():
    shell("{ echo one; layoutcheck verify good.ttgir -o json=/dev/stdout; echo two; } > job.txt")
    first, report, *_, verdict, last = Path("job.txt").read_text().splitlines()
    assert (first, rules_in(report), verdict[:7], last) == ("one", [], "proved:", "two")


def test_a_job_summary_is_appended_to(layoutcheck):
    for name in ("good.ttgir", "bad.ttgir"):
        layoutcheck(
            "verify", name, "-o", "markdown=./job.txt", env={"GITHUB_STEP_SUMMARY": "job.txt"}
        )
    text = Path("job.txt").read_text()
    assert text.startswith(f"{EARLIER}\n\n## layoutcheck: proved\n")
    assert "\n\n## layoutcheck: refuted\n" in text


@pytest.mark.parametrize(
    "words", [". -o dump.txt", "-o dump.txt good.ttgir", "- -o job.txt < job.txt"]
)
def test_a_report_replaces_no_input_and_no_log_of_another_name(words):
    Path("dump.txt").write_text(BAD_LOG)
    assert shell(f"layoutcheck verify {words}").returncode == 2
    assert (Path("dump.txt").read_text(), Path("job.txt").read_text()) == (BAD_LOG, EARLIER)


@pytest.mark.parametrize("name", FORMATS)
def test_a_report_replaces_an_earlier_one(verify_text, name):
    text = BAD_LOG.replace('"ttg.num-warps" = 1', '"ttg.num-warps" = 2')
    for _ in range(2):
        report = verify_text(text, "-o", f"{name}=report")
        assert {finding["verdict"] for finding in report["findings"]} == {"refuted"}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("verify good.ttgir >&-", 2),
        ("verify good.ttgir 2>&-", 0),
        ("verify good.ttgir <&-", 0),
        ("verify bad.ttgir <&- 2>&-", 1),
        ("verify - <&-", 2),
        ("verify --no-such-option 2>&-", 2),
        ("verify --no-such-option 2>/dev/full", 2),
        ("layout - <&- >&- 2>&-", 2),
        ("explain good.ttgir >&-", 2),
        ("reduce bad.ttgir -o bug >&-", 2),
        ("prove --list >&-", 2),
        ("run -- true >&-", 2),
        ("rules >&-", 2),
        ("--version >&-", 2),
    ],
)
def test_a_closed_stream_is_no_refutation(words, status):
    result = shell(f"layoutcheck {words}")
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)


def test_closed_streams_lose_no_file():
    shell("layoutcheck verify bad.ttgir -o r.json <&- >&- 2>&-")
    assert rules_in(Path("r.json").read_text()) == [RULE]


@pytest.mark.parametrize("package", ["click", "lark", "z3"])
@pytest.mark.parametrize("fault", ["ImportError", "MemoryError"])
def test_a_package_that_does_not_load_is_an_error(package, fault):
    shadow(package, f"raise {fault}")
    result = shell("layoutcheck verify good.ttgir")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)


@pytest.mark.parametrize("call", ["exit(1)", "abort()"])
def test_a_library_that_ends_the_process_leaves_a_report(corpus, call):
    shadow("numpy", f"import ctypes; ctypes.PyDLL(None).{call}")
    needs_numpy = corpus / "logs/sum_of_peaks.log.gz"
    result = shell(f"layoutcheck verify -f json {needs_numpy}")
    assert (result.returncode, rules_in(result.stdout)) == (2, ["internal-error"])
    assert shell(f"layoutcheck reduce {needs_numpy} -o bug").returncode == 2


def test_an_interrupt_that_lands_in_a_finalizer_still_ends_the_run(corpus):
    finalizer = "class Term:\n  def __del__(self): raise KeyboardInterrupt\n"
    shadow("numpy", f"{finalizer}Term()\nimport time\ntime.sleep(60)")
    result = shell(f"layoutcheck verify -f json {corpus}/logs/sum_of_peaks.log.gz")
    assert (result.returncode, rules_in(result.stdout), result.stderr) == (130, ["interrupted"], "")


@pytest.mark.parametrize("megabytes", range(40, 200, 30))
def test_too_little_memory_is_no_refutation(corpus, megabytes):
    sides = (f"--{s} {corpus}/bugs/sum-of-maxima-bad.{s}.ttgir" for s in ("before", "after"))
    result = shell(f"ulimit -v {megabytes}000; layoutcheck verify {' '.join(sides)}")
    assert (result.returncode == 1) == ("refuted[value-changed]" in result.stdout)


def test_the_command_of_run_gets_no_setting_of_ours(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    shell("layoutcheck run -- sh -c 'env > env.txt'")
    assert "OPENBLAS_NUM_THREADS" not in Path("env.txt").read_text()
