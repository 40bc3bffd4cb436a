"""Holds the replay to Triton's own interpreter, and to values that were recorded on a GPU.

The prover and the replay share the ops' meanings, so neither can find a mistake in those.
"""

import gzip
import json
import os
import re
import subprocess

import numpy as np
import pytest
from project import ROOT, TESTS
from replay_samples import run_on

from verifier.grammar import parse_modules
from verifier.ops.functions import parameters_of
from verifier.replay.arguments import KernelInput
from verifier.replay.global_memory import base_address
from verifier.replay.number_formats import size_of

ON_A_GPU = json.loads(gzip.decompress((ROOT / "corpus/replay/h100.json.gz").read_bytes()))


def replayed(text, record):
    """The first elements of the kernel's third argument after a run."""
    (program,) = parse_modules(text)
    (function,) = program.functions.values()
    given = KernelInput(tuple(map(tuple, record["numbers"])), {}, (0, 0, 0), (1, 1, 1))
    element = parameters_of(function)[2].element
    addresses = base_address(2) + size_of(element) * np.arange(len(record["stored"]))
    return run_on(program, given).memory.load(addresses, element)


def check(name, text, record):
    data, poison, doubt = replayed(text, record).planes()
    assert not poison.any(), name
    assert not np.isinf(doubt).any(), name
    tolerance = 1e-5 if data.dtype == float else 0
    np.testing.assert_allclose(data, record["stored"], tolerance, tolerance, err_msg=name)


def test_the_replay_stores_what_tritons_interpreter_does(triton_python, tmp_path):
    def measured(mode, **variables):
        script = TESTS / "kernels" / "measured_kernels.py"
        variables = os.environ | variables | {"TRITON_CACHE_DIR": str(tmp_path)}
        return json.loads(subprocess.check_output([triton_python, script, mode], env=variables))

    records, compiles = measured("interpreter", TRITON_INTERPRET="1"), measured("ir")
    assert len(records) >= 10
    for name, record in records.items():
        for text in compiles[name]["ir"]:
            check(name, text, record)


@pytest.mark.parametrize("name", sorted(set(ON_A_GPU) - {"div.approx", "cp.async with other"}))
def test_the_replay_stores_what_a_gpu_did(name):
    check(name, ON_A_GPU[name]["ir"][0], ON_A_GPU[name])


def test_only_one_of_nvidias_integer_products_saturates():
    assert max(ON_A_GPU["mma.sync overflows"]["stored"]) == 2**31 - 1
    assert min(ON_A_GPU["wgmma overflows"]["stored"]) < -(2**30)


def test_approximate_division_gives_zero_beyond_its_range():
    """The recording's release has no op for the instruction, so the kernel spells it out."""
    record = ON_A_GPU["div.approx"]
    assembly = r"tt.elementwise_inline_asm .*\} (%\w+, %\w+) : .* -> "
    check("div.approx", re.sub(assembly, r"tt.approx_divf \1 : ", record["ir"][0]), record)
    assert [quotient == 0 for quotient in record["stored"][:4]] == [False, False, True, True]


def test_a_masked_copy_does_not_give_its_other():
    record = ON_A_GPU["cp.async with other"]
    assert set(record["stored"][37:128]) == {0.0}
    assert np.flatnonzero(replayed(record["ir"][0], record).poison).tolist() == [*range(37, 128)]
