"""The commands of docs/guide/first-run.md, run as they stand against the real tools."""

import re
import shlex
import shutil
import sys

import pytest
from project import ROOT, TESTS

PAGE = (ROOT / "docs" / "guide" / "first-run.md").read_text()


def block(heading, language, number=0):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)[number]


@pytest.fixture
def follow(call, tmp_path):
    """Runs a script, in which the given programs stand for their names."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def follow(script, programs, **variables):
        for name, words in ({"layoutcheck": [sys.executable, "-m", "verifier"]} | programs).items():
            line = shlex.join(map(str, words))
            script = re.sub(
                rf"(?<![\w./-]){re.escape(name)}(?=\s)", lambda _, line=line: line, script
            )
        return call("sh", "-ec", script, **variables)

    return follow


def test_check_a_library_with_no_gpu(follow, torch_python, tmp_path, needs):
    needs(torch_python, "pytest", "liger_kernel", "fla", "einops")
    (tmp_path / "tests").mkdir()
    shutil.copy(TESTS / "kernels" / "library_suite.py", tmp_path / "tests" / "test_library.py")
    script = block("Check a library with no GPU", "sh")
    done = follow(script, {"pytest": [torch_python, "-m", "pytest"]})
    assert done.returncode == 0, done.stdout
    assert re.search(r"\d{3} changing passes proved.*; 4 tests stopped early\n$", done.stdout)


def test_find_the_config_that_is_miscompiled(follow, triton_python, tmp_path):
    heading = "Find the config that is miscompiled"
    done = follow(block(heading, "sh"), {"python": [triton_python]})
    shown = [line.strip() for line in block(heading, "text").splitlines()]
    printed = iter(line.strip() for line in done.stdout.splitlines())
    assert [line for line in shown if line not in ("...", "") and line not in printed] == []
    assert (done.returncode, done.stdout.count("refuted[")) == (1, 1)
    assert list(tmp_path.glob("layoutcheck-logs/peaks-cuda90-num_warps=4-num_stages=3-BLOCK=64-*"))


def test_compare_two_releases(follow, triton371_python, triton_python):
    kernels = [TESTS / "kernels" / "kernels.py", "add", "softmax"]
    programs = {"old/bin/python": [triton371_python], "new/bin/python": [triton_python]}
    done = follow(block("Compare two releases of Triton", "sh"), programs | {"train.py": kernels})
    assert "proved: 2 of 2 changing passes proved" in done.stdout, done.stdout + done.stderr


def test_read_a_trace_of_tritonparse(follow, call, torch_python, needs):
    needs(torch_python, "tritonparse")
    heading = "Compare two releases of Triton"
    setup = block(heading, "python")
    made = call(torch_python, "-c", f"{setup}import kernels; kernels.build('sum_of_peaks')")
    assert made.returncode == 0, made.stderr
    done = follow(block(heading, "sh", 1), {})
    assert "config: cuda:80, num_warps=4, num_stages=3, A=16, B=256" in done.stdout
    assert "known bug sum-of-maxima" in done.stdout


def test_check_a_pass_by_its_lit_tests(follow, lit_tools):
    done = follow(block("Check a pass that you are writing", "sh"), {}, **lit_tools)
    assert "Passed: 2" in done.stdout
    assert "test: passes :: volatile.mlir" in done.stdout
    assert "refuted: 1 refuted in 2 files; 1 of 2 changing passes proved" in done.stdout


def test_check_one_call_of_a_pass(follow, lit_tools):
    done = follow(block("Check a pass that you are writing", "sh", 1), {}, **lit_tools)
    assert (done.returncode, done.stdout.count("refuted[value-changed]")) == (1, 1)


def test_check_the_ir_of_lit_tests(follow):
    done = follow(block("Check a pass that you are writing", "sh", 2), {})
    assert "tests of invalid IR, which have an expected-error (1)" in done.stdout
    assert done.returncode == 0
