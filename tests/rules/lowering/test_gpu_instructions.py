"""Holds the meaning of NVIDIA's instructions to what an H200 did.

tests/kernels/measured_instructions.py made the records. Each is decoded and run as in a segment.
"""

import gzip
import json
from functools import reduce

import numpy as np
import pytest
from lowered_samples import CORPUS

from verifier.grammar.lowered.code import LoweredFunction, LoweredStatement
from verifier.ops.instructions import Access
from verifier.rules.lowering import integers
from verifier.rules.lowering.machine import FixedValues, Machine
from verifier.rules.lowering.threads import Threads
from verifier.rules.lowering.values import WarpWide
from verifier.targets.instructions.llvm import decode

RECORDS = json.loads(gzip.decompress((CORPUS / "h200.json.gz").read_bytes()))
THREADS = Threads(warps=1, warp_size=32, shared_size=512)
RESULT = -2


def run(record):
    operands = [v if isinstance(v, int) else np.array(v, np.uint64) for v in record["operands"]]
    machine = Machine(FixedValues(LoweredFunction("probe"), THREADS), dict(enumerate(operands)))
    if "before" in record:
        fill = Access(None, "store", True, 0, size=16, alignment=16)
        contents = np.array(list(bytes.fromhex(record["before"]))).reshape(32, 16)
        machine.shared.store(fill, THREADS.ids * 16, contents, THREADS.all, 0)
    machine.run(
        LoweredStatement(decode(record["spelling"]), tuple(range(len(operands))), RESULT, 1, "")
    )
    return machine


def in_each_lane(machine, value):
    """A label below 256 is that byte."""
    if not isinstance(value, WarpWide):
        return (machine.labels.of(value, 4) << np.arange(0, 32, 8)).sum(axis=-1).tolist()
    given = value.argument.tolist()
    if value.name == "ballot":
        return [sum(vote << lane for lane, vote in enumerate(given))] * 32
    groups = ([x for n, x in enumerate(given) if mask >> n & 1] for mask in value.members.tolist())
    return [reduce(lambda a, b: integers.evaluate(value.name, 32, a, b), g) for g in groups]


def named(*words):
    return [record for record in RECORDS if any(word in record["ptx"] for word in words)]


@pytest.mark.parametrize(
    "name",
    ["shfl", "redux", "vote", "prmt", "ldmatrix", "stmatrix", "ld.shared", "st.shared"],
)
def test_an_instruction_does_what_the_gpu_did(name):
    records = named(name)
    assert records
    for record in records:
        machine = run(record)
        if "error" in record:
            assert "misaligned" in record["error"]
            assert "not aligned" in machine.shared.fault.message
            continue
        result = machine.seen(RESULT)
        words = () if result is None else result if isinstance(result, tuple) else (result,)
        assert [in_each_lane(machine, word) for word in words] == record["results"], record["ptx"]
        if "after" in record:
            assert machine.shared.fault is None
            assert bytes(machine.shared.contents(np.arange(512)).tolist()).hex() == record["after"]


def test_the_gpu_stopped_at_each_misaligned_access():
    assert sum("error" in record for record in RECORDS) == 4
