"""`layoutcheck prove`, and the ways in which a theorem can fail to come out as expected."""

import json
import random

import pytest
import z3
from remat_programs import random_program

from verifier.core.solver import Solver
from verifier.tools.theorems import remat
from verifier.tools.theorems.proving import exit_code, try_theorem
from verifier.tools.theorems.remat import real_ops
from verifier.tools.theorems.remat.graphs import Graph
from verifier.tools.theorems.theorem import Example, Proposition, Theorem, Variant

X = z3.Int("x")
TRUE = Proposition("positives", [X > 0], X >= 0, {"a large one": X > 100})
EMPTY = "module {\n}\n"
ILL_TYPED = (
    "module {\n  tt.func @f(%x: i32) {\n    %y = arith.addi %x, %x : i64\n    tt.return\n  }\n}\n"
)


def false_claim(after, before=None, niceties=()):
    return Proposition(
        "all",
        [],
        X > 0,
        example=lambda found: Example(str(found.value(-X)), after, before),
        niceties=niceties,
    )


def tried(claims, variant_claims=None, rlimit=10**6):
    variants = [Variant("v", "a fault", lambda bounds: variant_claims)] if variant_claims else []
    return try_theorem(
        Theorem("t", "", "", [], lambda bounds: claims, variants), {}, Solver(rlimit)
    )


def test_a_true_theorem_with_a_caught_variant_is_as_expected():
    trial = tried([TRUE], [TRUE, false_claim(ILL_TYPED, niceties=[X < -5, X > 0, X == -7])])
    assert exit_code([trial]) == 0
    assert trial.results[1].example.summary == "7"
    assert trial.results[1].files == {"t-v.ttgir": ILL_TYPED}


@pytest.mark.parametrize(
    ("claims", "variant", "code", "problem"),
    [
        ([TRUE, false_claim(ILL_TYPED)], None, 1, "false for all"),
        ([Proposition("nothing", [X > 0, X < 0], X == 1)], None, 3, "vacuous"),
        (
            [Proposition("some", [X > 0], X >= 0, {"a negative": X < 0})],
            None,
            3,
            "nothing meets a negative",
        ),
        ([], None, 3, "vacuous"),
        ([TRUE], [TRUE], 1, "no counterexample"),
        ([TRUE], [Proposition("all", [], X > 0)], 1, "cannot be written"),
        ([TRUE], [false_claim(EMPTY)], 1, "verify calls the counterexample proved"),
        ([TRUE], [false_claim(ILL_TYPED, before=ILL_TYPED)], 1, "in its before"),
    ],
)
def test_anything_else_is_a_problem(claims, variant, code, problem):
    trial = tried(claims, variant)
    assert exit_code([trial]) == code
    assert problem in trial.results[-1].problem


def test_the_remat_theorem_holds_and_its_counterexamples_are_refuted(layoutcheck, verify, tmp_path):
    result = layoutcheck("prove", "remat", "-b", "values=5", "--emit", tmp_path, "-f", "json")
    (theorem,) = json.loads(result.stdout)["theorems"]
    assert (result.exit_code, theorem["verdict"], theorem["bounds"]) == (0, "proved", {"values": 5})
    assert [v["name"] for v in theorem["variants"]] == [
        "remat-before-pr-9953",
        "remat-masked-histogram",
    ]
    for variant in theorem["variants"]:
        before, after = variant["files"]
        assert verify(before)["verdict"] == "proved"
        assert verify("--before", before, "--after", after)["verdict"] == "refuted"


def test_a_wrong_backward_rule_makes_the_remat_theorem_false(monkeypatch):
    def needs(template, source, own, new):
        right = real_needs(template, source, own, new)
        return right._replace(inputs=(new,)) if template.kind == "trans" else right

    real_needs = real_ops.needs
    monkeypatch.setattr(real_ops, "needs", needs)
    monkeypatch.setattr(real_ops, "_clone_table", real_ops._clone_table.__wrapped__)
    (result,) = tried([remat._for_real_ops(Graph(2, real_ops.BITS))], rlimit=10**8).results
    assert (result.verdict, result.refuted_by) == ("refuted", ("trans-moves-element",))


def test_programs_of_the_catalogue_are_valid(verify_text):
    rng = random.Random(0)
    text = "// -----\n".join(random_program(rng).text() for _ in range(60))
    assert verify_text(text)["findings"] == []


def test_text_names_the_bound_and_each_variant(layoutcheck):
    result = layoutcheck("prove", "concat")
    assert result.exit_code == 0
    assert result.stdout.startswith("proved concat: ")
    assert "  bound: " in result.stdout
    assert "1 of 1 theorem proved, 5 of 5 faulty variants caught" in result.stdout
    assert "within the bounds concat.rank=3, concat.copies=3" in result.stdout


def test_the_help_and_the_list_give_the_default_bounds(layoutcheck):
    help_lines = layoutcheck("prove", "--help").stdout.splitlines()
    listing = layoutcheck("prove", "--list").stdout
    assert "up to 2^12 elements" in listing
    assert "{" not in listing
    for theorem in json.loads(layoutcheck("prove", "--list", "-f", "json").stdout)["theorems"]:
        (line,) = (line for line in help_lines if line.startswith(f"  {theorem['name']}  "))
        defaults = ", ".join(f"{bound['name']}={bound['default']}" for bound in theorem["bounds"])
        assert line.endswith(f"({defaults})")


def test_giving_up_is_no_proof(layoutcheck):
    result = layoutcheck("prove", "remat", "--rlimit", "100")
    assert result.exit_code == 3
    assert "raise --rlimit" in result.stdout


def test_the_list_has_each_variant_and_each_bound(layoutcheck):
    theorems = json.loads(layoutcheck("prove", "--list", "-f", "json").stdout)["theorems"]
    assert sum(len(theorem["variants"]) for theorem in theorems) == 19
    assert "remat.values" in layoutcheck("prove", "--list").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rematerialise"], "'remat'"),
        (["remat", "-b", "rank=4"], "choose from remat.values"),
        (["remat", "-b", "values"], "write remat.values=N"),
        (["remat", "-b", "remat.values=2"], "from 5 to"),
        (["--emit", __file__], "is a file"),
    ],
)
def test_bad_usage_is_named(layoutcheck, arguments, message):
    result = layoutcheck("prove", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
