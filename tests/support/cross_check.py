"""Holds the prover to the replay: nothing may be both proved and shown to differ.

LAYOUTCHECK_FUZZ=FIRST:LAST tries those seeds in place of the usual few; `-s` prints the counts.
With LAYOUTCHECK_FUZZ_CASES=FOLDER, each pair that needs a look is saved there.
"""

import os
from collections import Counter
from pathlib import Path
from random import Random

from value_mutations import mutant

from verifier.core.findings import Finding, Values
from verifier.grammar import parse_modules
from verifier.prover.orders import all_free
from verifier.replay import search, shrinking
from verifier.replay.terms import ReplayTerms
from verifier.rules.registry import Context
from verifier.rules.values.allowances import allowance_of
from verifier.rules.values.judge import Judge

MUTANTS = 4
# What a pass that rebuilds loops may assume, stated apart from the product's own table.
_OF_A_PIPELINER = ReplayTerms(may_overlap=False, may_overflow=False, may_speculate=True)


def seeds(usual):
    chosen = os.environ.get("LAYOUTCHECK_FUZZ")
    return range(*map(int, chosen.split(":"))) if chosen else usual


def read(text):
    return parse_modules(text)[0]


def outcome_of(before, after, pipeliner=None):
    """The product's verdict on the values, or "false proof" if the replay contradicts it."""
    values = Judge().compare(before, after, Context(), allowance_of(pipeliner)).values
    if values is Values.PROVED:
        terms = _OF_A_PIPELINER if pipeliner else ReplayTerms()
        witness = search.find_witness(before, after, terms._replace(free_orders=all_free(before)))
        if isinstance(witness, Finding):
            return "false proof"
    return values.value


class Tally(Counter):
    """Counts outcomes by the kind of pair."""

    def __init__(self, monkeypatch):
        monkeypatch.setattr(search, "MOST_INPUTS", 24)
        monkeypatch.setattr(shrinking, "SHRINKING_WORK", 0)

    def judge(self, kind, name, before, after, expected=("proved",), pipeliner=None):
        outcome = "crash"
        try:
            outcome = outcome_of(before, after, pipeliner)
        finally:
            if outcome not in expected and (folder := os.environ.get("LAYOUTCHECK_FUZZ_CASES")):
                for side, module in (("before", before), ("after", after)):
                    path = Path(folder, outcome.replace(" ", "-"), f"{name}.{side}.ttgir")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(module.source.text)
        self[kind, outcome] += 1
        return outcome

    def judge_mutants(self, name, before, after, mutations, pipeliner=None):
        rng, expected = Random(name), ("proved", "refuted", "unknown")
        for number in range(MUTANTS):
            kind, changed = mutant(rng, after, mutations)
            label = f"{name}-{number}-{kind.replace(' ', '-')}"
            outcome = self.judge("mutant", label, before, changed, expected, pipeliner)
            self[f"mutant ({kind})", outcome] += 1

    def check(self):
        print(*(f"\n{kind}: {count} {outcome}" for (kind, outcome), count in sorted(self.items())))
        assert not [key for key in self if key[1] == "false proof"]
        assert self["mutant", "proved"]
        assert self["mutant", "refuted"] > self["mutant", "unknown"]
