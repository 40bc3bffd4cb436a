"""Kernels with random layouts go through the real Triton 3.9.0. Its output and mutants are checked."""

import random

import pytest
from lowered_samples import with_registers_swapped
from lowering_oracle import as_log, lower

from verifier.tools.hunt.generators.ttgir import single_ops

KERNELS_OF_A_KIND = 6


@pytest.fixture(scope="module")
def logs(triton_python):
    rng = random.Random(0)
    kinds = [kind for kind in single_ops.KINDS for _ in range(KERNELS_OF_A_KIND)]
    modules = [single_ops.random_kernel(rng, kind) for kind in kinds]
    answers = zip(kinds, lower(triton_python, modules), strict=True)
    return [(kind, as_log(*answer)) for kind, answer in answers if answer]


@pytest.mark.parametrize("kind", single_ops.KINDS, ids=lambda kind: kind.__name__)
def test_the_output_is_proved_and_its_mutant_is_refuted(verify_text, logs, kind):
    own = [log for its_kind, log in logs if its_kind is kind]
    assert len(own) > KERNELS_OF_A_KIND // 2
    for log in own:
        assert verify_text(log)["verdict"] == "proved", log
    # In 3.9 no two registers of a thread hold the same element, so every swap is wrong.
    mutants = list(filter(None, map(with_registers_swapped, own)))
    assert mutants
    for mutant in mutants:
        assert verify_text(mutant)["verdict"] == "refuted", mutant
