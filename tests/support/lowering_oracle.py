"""What a real Triton lowers modules to."""

import json
import subprocess

from project import TESTS

ORACLE = TESTS / "oracles" / "triton_llvm.py"


def lower(python, modules):
    """For each module, the input and the output of the lowering, or None if Triton rejects it."""
    done = subprocess.run(
        [python, ORACLE], input=json.dumps(modules), capture_output=True, text=True, timeout=900
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(modules), done.stderr[-2000:]
    return answers


def as_log(before, after):
    name = "convert-triton-amdgpu-to-llvm" if '"hip:' in before else "convert-triton-gpu-to-llvm"
    header = "// -----// IR Dump Before P ({}) ('builtin.module' operation) //----- //\n"
    return f"{header.format(name)}{before}\n{header.format('cse')}{after}\n"
