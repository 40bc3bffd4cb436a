"""The prover against the interpreter, which tries every small input of random merges."""

import random
from collections import Counter
from itertools import product

import pytest
from concat_kernels import random_pair
from concat_samples import random_concat

from verifier.core.findings import Values
from verifier.core.solver import Solver
from verifier.grammar import parse_modules
from verifier.replay.stops import UndefinedError
from verifier.rules.concat.comparing import compare_modules
from verifier.rules.concat.inputs import ReplayInput
from verifier.rules.concat.witness import FILLINGS, replay
from verifier.tools.theorems import concat_ir
from verifier.tools.theorems.concat_rule import decide


def compared(before, after):
    modules = [*parse_modules(before), *parse_modules(after)]
    return modules, compare_modules(*modules, Solver())


def differs_somewhere(before, after):
    buffer = [1000, 0, 0, 1]
    for rows, columns in product(range(-1, 8), range(-1, 5)):
        given = ReplayInput([buffer, buffer, buffer, [rows], [columns]], {}, ())
        try:
            if any(replay(before, after, "kernel", given, filling) for filling in FILLINGS[:2]):
                return True
        except UndefinedError:
            continue
    return False


def check_random_pair(seed):
    before, after = random_pair(random.Random(seed))
    modules, comparison = compared(before, after)
    story = f"seed {seed}\n{before}\n{after}\n{comparison.findings}"
    assert comparison.values is not Values.UNKNOWN, story
    assert (comparison.values is Values.REFUTED) == differs_somewhere(*modules), story
    return comparison.values


def test_the_verdict_on_a_random_merge_is_the_interpreters():
    seen = Counter(map(check_random_pair, range(30)))
    assert min(seen[Values.PROVED], seen[Values.REFUTED]) >= 6


@pytest.mark.parametrize("keeps_fill", [False, True])
def test_the_prover_accepts_each_merge_that_the_theorem_allows(keeps_fill):
    generator = random.Random(6)
    concats = (random_concat(generator) for _ in range(150))
    allowed = [concat for concat in concats if decide(concat)[keeps_fill]]
    assert len(allowed) > 10
    for concat in allowed:
        _, comparison = compared(concat_ir.unmerged(concat), concat_ir.merged(concat, keeps_fill))
        assert comparison.values is Values.PROVED
