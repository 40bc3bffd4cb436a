"""The model of merge-concat-load-buffer: its theorem, and its agreement with the real pass."""

import random
from collections import Counter

from concat_samples import random_concat, triton_opt

from verifier.core.solver import Solver
from verifier.tools.theorems import concat_ir
from verifier.tools.theorems.concat import claims
from verifier.tools.theorems.concat_rule import Safeguard, decide


def test_the_rule_decides_as_the_real_pass_does(ascend_python):
    generator = random.Random(4)
    concats = [random_concat(generator) for _ in range(1500)]
    outputs = triton_opt(
        ascend_python, map(concat_ir.unmerged, concats), "--merge-concat-load-buffer"
    )
    seen = Counter()
    for concat, output in zip(concats, outputs, strict=True):
        may_drop, may_keep = decide(concat, without=[Safeguard.SOURCE_SNAPSHOT])
        expected = "drop" if may_drop else "keep" if may_keep else "leave"
        is_merged = output.count("memref.alloc") == 1
        found = ("keep" if "linalg.fill" in output else "drop") if is_merged else "leave"
        assert found == expected, concat_ir.unmerged(concat)
        seen[found] += 1
    assert min(seen[outcome] for outcome in ("drop", "keep", "leave")) > 50


def test_the_released_conditions_alone_do_not_keep_the_values(verify_pair):
    claim = next(claims({"rank": 1, "copies": 1}, without=[Safeguard.SOURCE_SNAPSHOT]))
    outcome = Solver().refute(claim.name, *claim.premises, ~claim.conclusion)
    example = claim.example(outcome)
    (finding,) = verify_pair(example.before, example.after)["findings"]
    assert finding["verdict"] == "refuted"
    assert "snapshot" in str(finding["notes"])
