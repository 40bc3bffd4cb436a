"""Z3 proves each rule of the simplifier, and finds what is wrong with a faulty one."""

import json
from dataclasses import replace
from functools import partial

import pytest

from verifier.core.solver import Solver
from verifier.prover.kernel.rewrites import REWRITES, Rewrite
from verifier.tools.theorems import simplifier
from verifier.tools.theorems.proving import try_theorem

SMALL = {"width": 2, "product": 16}


def test_each_rule_is_proved_and_each_family_has_a_variant_that_is_caught(layoutcheck, tmp_path):
    bounds = [word for bound in SMALL.items() for word in ("-b", "{}={}".format(*bound))]
    result = layoutcheck("prove", "simplifier", *bounds, "--emit", tmp_path, "-f", "json")
    (theorem,) = json.loads(result.stdout)["theorems"]
    assert (result.exit_code, theorem["verdict"], theorem["bounds"]) == (0, "proved", SMALL)
    assert theorem["claims"] > len(REWRITES)
    caught = {variant["name"] for variant in theorem["variants"] if variant["files"]}
    assert caught >= {f"simplifier-{rewrite.family}" for rewrite in REWRITES}
    assert "ub.poison" in (tmp_path / "simplifier-cancellation.after.ttir").read_text()


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("subi(x, x) => 0", "proved"),
        ("subi(x, x) = 0", "refuted"),
        ("select(b, x, x) = x", "refuted"),
        ("select(b, true, x) => ori(b, x)", "refuted"),
        ("shli(x, 1) = addi(x, x)", "refuted"),  # in one bit, that shift is poison
        ("mulf(x, 0.0) => 0.0", "refuted"),
        ("addf(addi(x, y), y) = x", "unknown"),  # no type fits, so there is nothing to prove
    ],
)
def test_a_rule_that_is_added_is_held_to_poison_and_to_each_type(text, verdict):
    claims = partial(simplifier.rule_claims, Rewrite("new", text))
    theorem = replace(simplifier.theorem, claims=claims, variants=[])
    assert try_theorem(theorem, SMALL, Solver()).proof.verdict == verdict
