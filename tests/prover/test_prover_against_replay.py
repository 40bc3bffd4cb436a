"""Holds the prover to the interpreter: nothing is both proved and shown to differ.

LAYOUTCHECK_FUZZ=FIRST:LAST tries those seeds in place of the usual few; `-s` prints the counts.
With LAYOUTCHECK_FUZZ_CASES=FOLDER, each pair that needs a look is saved there.
"""

import json
import os
import subprocess
from collections import Counter
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from project import TESTS
from random_kernels import kernel
from value_mutations import mutant

from verifier.core.findings import Finding
from verifier.core.solver import Solver
from verifier.grammar import parse_modules
from verifier.prover.orders import all_free
from verifier.prover.refinement import Prover, Rules
from verifier.replay import search, shrinking
from verifier.replay.terms import ReplayTerms

SEEDS = range(*map(int, os.environ.get("LAYOUTCHECK_FUZZ", "0:12").split(":")))
MUTANTS = 3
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


class Tally(Counter):
    """Counts outcomes by the kind of pair."""

    def judge(self, kind, name, before, after, expected=("proved",)):
        freedom = all_free(before)
        attempt = Prover().prove(before, after, freedom, Rules(Solver(), True, False, True))
        witness = search.find_witness(before, after, ReplayTerms(True, freedom, attempt.hints))
        is_proved, is_refuted = attempt.doubt is None, isinstance(witness, Finding)
        outcome = [["unknown", "refuted"], ["proved", "false proof"]][is_proved][is_refuted]
        self[kind, outcome] += 1
        if outcome not in expected and (folder := os.environ.get("LAYOUTCHECK_FUZZ_CASES")):
            for side, module in (("before", before), ("after", after)):
                path = Path(folder, outcome.replace(" ", "-"), f"{name}.{side}.ttgir")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(module.source.text)

    def judge_mutants(self, name, before, after):
        rng = Random(name)
        for number in range(MUTANTS):
            self.judge(
                "mutant",
                f"{name}-mutant{number}",
                before,
                mutant(rng, after),
                ("proved", "refuted", "unknown"),
            )

    def check(self):
        print(*(f"\n{kind}: {count} {outcome}" for (kind, outcome), count in sorted(self.items())))
        assert not [key for key in self if key[1] == "false proof"]
        assert self["mutant", "proved"]
        assert self["mutant", "refuted"] > self["mutant", "unknown"]


@pytest.fixture
def tally(monkeypatch):
    monkeypatch.setattr(search, "MOST_INPUTS", 24)
    monkeypatch.setattr(shrinking, "SHRINKING_WORK", 0)
    return Tally()


def read(text):
    return parse_modules(text)[0]


def test_restyled_kernels_and_their_mutants(tally):
    for seed in SEEDS:
        before, after = read(kernel(seed, style=0)), read(kernel(seed, style=1))
        tally.judge("restyled", f"{seed}-restyled", before, after)
        tally.judge_mutants(f"{seed}-restyled", before, after)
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
                    tally.judge_mutants(label, before, after)
    tally.check()
    assert tally["kernel", "accepted"] >= 0.9 * len(SEEDS)
    # The passes have known faults, so a few of their outputs are rightly refuted.
    assert tally["pass", "proved"] >= 10 * (tally["pass", "unknown"] + tally["pass", "refuted"])
