"""The claims that the real compiler derives for right kernels are all proved."""

import os
import subprocess

import pytest
from project import ROOT

RULES = "contiguity-untrue,hint-untrue,loop-may-not-run,offset-out-of-range,launch-mismatch"


@pytest.mark.parametrize(
    ("target", "names", "rule"),
    [
        ("gfx950", ("halo", "ragged", "backwards", "calling"), "contiguity-untrue"),
        ("gfx942-large", ("assumed_positive", "guarded_hint"), "offset-out-of-range"),
        ("80", ("wrapped_matmul", "invariant_hint"), "contiguity-untrue"),
    ],
)
def test_derived_claims_are_proved(triton_python, verify_text, tmp_path, target, names, rule):
    variables = {"MLIR_ENABLE_DUMP": "1", "TRITON_CACHE_DIR": str(tmp_path)}
    command = [triton_python, ROOT / "tests" / "kernels" / "claim_kernels.py", target, *names]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=True
    )
    # With `--strict`, a claim that stays undecided is a finding.
    report = verify_text(done.stderr, "--strict", "--skip-pass", "*-to-llvm")
    assert [each for each in report["findings"] if each["rule"] in RULES.split(",")] == []
    assert report["proved"][rule] > 0
