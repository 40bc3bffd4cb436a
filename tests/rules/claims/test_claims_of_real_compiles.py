"""The claims that the real compiler derives are proved, or blamed on the pass that made them."""

import os
import subprocess

import pytest
from project import ROOT

RULES = "contiguity-untrue,hint-untrue,loop-may-not-run,offset-out-of-range,launch-mismatch"


@pytest.fixture
def log_of(triton_python, tmp_path):
    def compiled(*arguments):
        variables = {"MLIR_ENABLE_DUMP": "1", "TRITON_CACHE_DIR": str(tmp_path)}
        command = [triton_python, ROOT / "tests" / "kernels" / "claim_kernels.py", *arguments]
        return subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, check=True
        ).stderr

    return compiled


@pytest.mark.parametrize(
    ("target", "names", "rule"),
    [
        ("gfx950", ("halo", "ragged", "backwards", "calling"), "contiguity-untrue"),
        ("gfx942-large", ("assumed_positive", "guarded_hint"), "offset-out-of-range"),
        ("80", ("wrapped_matmul", "invariant_hint"), "contiguity-untrue"),
    ],
)
def test_derived_claims_are_proved(log_of, verify_text, target, names, rule):
    # With `--strict`, a claim that stays undecided is a finding.
    report = verify_text(log_of(target, *names), "--strict", "--skip-pass", "*-to-llvm")
    assert [each for each in report["findings"] if each["rule"] in RULES.split(",")] == []
    assert report["proved"][rule] > 0


def test_a_claim_that_fails_in_a_late_trip_is_blamed_on_the_pass_that_made_it(log_of, verify_text):
    findings = verify_text(log_of("gfx942", "late_remainder"))["findings"]
    blamed = [each["pass"] for each in findings if each["rule"] == "contiguity-untrue"]
    assert blamed == ["tritonamdgpu-convert-buffer-ops"]
