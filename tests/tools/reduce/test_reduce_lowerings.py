"""`run` captures a wrong lowering, and `reduce` cuts it down to the op at fault."""

import json
import subprocess
import sys

import pytest
from lowered_samples import CORPUS, log_of
from project import TESTS

from verifier.grammar import parse_modules


@pytest.fixture
def reduced(layoutcheck, verify, tmp_path):
    """The ops of the kernel that is written. Its pair must show the fault of the log."""

    def run(log, *options):
        result = layoutcheck("reduce", log, "--output", tmp_path / "bug", "--force", *options)
        assert result.exit_code == 0, result.output
        before, after = tmp_path / "bug/before.ttgir", tmp_path / "bug/after.mlir"
        found = verify("--before", before, "--after", after)["findings"][0]
        assert found["rule"] == verify(log)["findings"][0]["rule"]
        (module,) = parse_modules(before.read_text())
        kernel = next(iter(module.functions.values()))
        return [op.name for op in kernel.regions[0][0].ops[:-1]]

    return run


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("short_prefix-3.6.0", ["tt.scan"]),
        ("padded_rows-3.9.0", ["ttg.local_alloc"]),
        ("keep_over_call-3.8.0", ["tt.call"]),
        ("repeated_atomic-3.6.0", ["arith.constant", "tt.atomic_rmw"]),
    ],
)
def test_a_real_bug_becomes_a_kernel_of_one_op(reduced, name, ops):
    assert reduced(CORPUS / f"{name}.log.gz") == ops


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("convert-54ec83", ["ttg.convert_layout"]),
        ("barrier-3b3ecb", ["ttg.convert_layout"] * 2),
        (
            "local-dcad03",
            ["arith.constant", "ttg.local_alloc", "ttg.memdesc_index", "ttg.local_load"],
        ),
    ],
)
def test_a_race_keeps_both_ops_and_a_load_its_buffer(reduced, tmp_path, name, ops):
    (tmp_path / "k.log").write_text(log_of(name))
    assert reduced(tmp_path / "k.log") == ops


def test_a_fault_that_rests_on_values_keeps_what_computes_them(reduced):
    assert reduced(CORPUS / "centred_buckets-3.9.0.log.gz")[-3:] == [
        "tt.make_range",
        "arith.subi",
        "arith.divsi",
    ]


def test_the_real_pass_lowers_the_kernel_of_one_op(reduced, tmp_path, triton_python):
    ops = reduced(CORPUS / "padded_rows-3.9.0.log.gz", "--triton", triton_python)
    assert ops == ["ttg.local_alloc"]
    assert "--convert-triton-gpu-to-llvm" in (tmp_path / "bug/test.mlir").read_text()


def test_a_compiler_without_the_bug_is_said_to_lack_it(reduced, tmp_path, triton_python):
    assert reduced(CORPUS / "short_prefix-3.6.0.log.gz", "--triton", triton_python) == ["tt.scan"]
    assert "does not show this fault" in (tmp_path / "bug/report.md").read_text()


@pytest.mark.parametrize(("twin", "verdict"), [("bad", "refuted"), ("ok", "proved")])
def test_run_captures_the_first_lowered_snapshot(triton_python, tmp_path, twin, verdict):
    kernel = [TESTS / "kernels/wrongly_lowered.py", "compile", "centred_buckets", twin]
    command = [sys.executable, "-m", "verifier", "run", "--format", "json", "--", triton_python]
    done = subprocess.run([*command, *kernel], cwd=tmp_path, capture_output=True, timeout=300)
    last = json.loads(done.stdout)["passes"][-1]
    assert (last["name"], last["values"]) == ("convert-triton-gpu-to-llvm", verdict)
