"""Holds the prover to the replay on random kernels: nothing is both proved and shown to differ."""

import json
import subprocess
from itertools import pairwise
from random import Random

import pytest
from cross_check import Tally, read, seeds
from project import TESTS
from value_mutations import MUTATIONS

from verifier.tools.hunt.generators.ttgir.modules import kernel

SEEDS = seeds(range(12))
LAYOUT_PASSES = [
    "ttgpuir.coalesce",
    "ttgpuir.optimize_thread_locality",
    "ttgpuir.remove_layout_conversions",
]
OTHER_PASSES = [
    "common.canonicalizer",
    "common.cse",
    "common.sccp",
    "ttir.triton_licm",
    "ttir.loop_aware_cse",
    "ttgpuir.combine_tensor_select_and_if",
]


@pytest.fixture
def tally(monkeypatch):
    return Tally(monkeypatch)


def test_restyled_kernels_and_their_mutants(tally):
    for seed in SEEDS:
        before, after = read(kernel(seed, style=0)), read(kernel(seed, style=1))
        tally.judge("restyled", f"{seed}-restyled", before, after)
        tally.judge_mutants(f"{seed}-restyled", before, after, MUTATIONS)
    tally.check()
    assert not tally["restyled", "refuted"]
    assert tally["restyled", "proved"] >= 0.9 * len(SEEDS)


def test_real_passes_and_their_mutants(tally, triton_python):
    plans = {
        seed: [
            *Random(seed).sample(LAYOUT_PASSES[:2], seed % 3),
            LAYOUT_PASSES[2],
            Random(seed).choice(OTHER_PASSES),
        ]
        for seed in SEEDS
    }
    child = subprocess.run(
        [triton_python, TESTS / "oracles" / "triton_passes.py"],
        input="".join(json.dumps([kernel(seed), plan]) + "\n" for seed, plan in plans.items()),
        capture_output=True,
        text=True,
        check=True,
        timeout=60 + 4 * len(plans),
    )
    for (seed, plan), line in zip(plans.items(), child.stdout.splitlines(), strict=True):
        texts = json.loads(line)
        tally["kernel", "accepted" if texts else "refused by Triton"] += 1
        tally["pass", "failed or hung"] += 0 < len(texts) <= len(plan)
        for name, (old, new) in zip(plan, pairwise(texts), strict=False):
            if old != new:
                before, after, label = read(old), read(new), f"{seed}-{name.partition('.')[2]}"
                tally.judge("pass", label, before, after)
                if name == LAYOUT_PASSES[2]:
                    tally.judge_mutants(label, before, after, MUTATIONS)
    tally.check()
    assert tally["kernel", "accepted"] >= 0.9 * len(SEEDS)
    # The passes have known faults, so a few of their outputs are rightly refuted.
    assert tally["pass", "proved"] >= 10 * (tally["pass", "unknown"] + tally["pass", "refuted"])
