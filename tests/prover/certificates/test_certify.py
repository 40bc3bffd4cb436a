"""`--certify` confirms right proofs, and catches those that a planted fault lets through."""

import json

import pytest
from value_samples import KEPT, LOOP, REWRITES, kernel, log

from verifier import api
from verifier.ops import scalars
from verifier.prover import coverage, refinement
from verifier.prover.kernel import algebra, induction, logic, patterns, poison, ring, terms
from verifier.prover.kernel.rewrites import Rewrite
from verifier.prover.kernel.terms import TRUE, constant, is_integer
from verifier.prover.kernel.theorems import Equals, Refines, Step
from verifier.prover.tactics import congruence

METHODS = {
    "views": ("rewriting", []),
    "loop-arguments": ("induction", []),
    "reassociation": ("polynomials", []),
    "masks": ("solver", ["the prover's own queries"]),
    "reduction-across-a-loop": ("regrouping", ["regrouping of reductions"]),
}


@pytest.mark.parametrize("name", REWRITES)
def test_each_kind_of_proof_is_certified(verify_pair, name):
    (run,) = verify_pair(*map(kernel, REWRITES[name][:2]), "--certify")["passes"]
    assert (run["values"], run["certified"], run["reason"]) == ("proved", True, None)
    assert name not in METHODS or (run["method"], run["trusted"]) == METHODS[name]


def test_only_a_proved_run_under_the_option_says_whether_it_is_certified(verify_pair):
    before, after, edit = REWRITES["if-to-select"]
    (plain,) = verify_pair(kernel(before), kernel(after))["passes"]
    (wrong,) = verify_pair(kernel(before), kernel(after.replace(*edit)), "--certify")["passes"]
    assert (plain["method"], wrong["method"], wrong["values"]) == ("rewriting", None, "refuted")
    assert not {"certified", "trusted"} & {*plain, *wrong}


def test_a_real_log_is_certified_and_the_report_says_how(layoutcheck, corpus):
    report = api.verify(corpus / "logs/row_sum.log.gz", api.Options(certify=True))
    proved = [run for run in report.passes if run.values is api.Values.PROVED]
    assert len(proved) > 5
    assert all(run.certified and run.method for run in proved)
    text = " ".join(api.render(report).split())
    assert f"{len(proved)} runs certified by Z3" in text
    assert f"changing passes proved, {len(proved)} certified" in text
    assert "by induction x" in text


def test_a_barrier_pass_says_that_its_ordering_is_not_certified(verify_text):
    text = log("triton-nvidia-gpu-membar", KEPT, f"ttg.barrier local\n{KEPT}")
    (run,) = verify_text(text, "--certify")["passes"]
    assert (run["certified"], run["trusted"]) == (True, ["placement and ordering"])


def test_the_configuration_turns_it_on_and_the_option_off(verify_text, tmp_path):
    (config := tmp_path / "pyproject.toml").write_text("[tool.layoutcheck]\ncertify = true\n")
    text = log("canonicalize", *REWRITES["if-to-select"][:2])
    assert verify_text(text, "--config", config)["passes"][0]["certified"] is True
    assert "certified" not in verify_text(text, "--config", config, "--no-certify")["passes"][0]


def test_a_proof_that_z3_does_not_finish_stands_and_is_not_certified(layoutcheck):
    text = log("canonicalize", *REWRITES["loop-arguments"][:2])
    result = layoutcheck("verify", "--certify", "--rlimit", 1, "-f", "json", "-", stdin=text)
    run = json.loads(result.stdout)["passes"][0]
    assert (result.exit_code, run["values"], run["certified"]) == (0, "proved", False)
    assert run["reason"].startswith("Z3 did not confirm ")
    assert (
        "Not certified" in layoutcheck("verify", "--certify", "--rlimit", 1, "-", stdin=text).stdout
    )


def edited(name):
    before, after, edit = REWRITES[name]
    return before, after.replace(*edit)


def with_rule(text):
    def plant(patch):
        rule = patterns.read_rule(Rewrite("planted", text))
        patch.setitem(patterns.RULES, rule.left.name, [rule, *patterns.RULES[rule.left.name]])
        patch.setattr(patterns, "_candidates", patterns._candidates.__wrapped__)

    return plant


def folds_a_difference_as_a_sum(patch):
    fold = algebra.fold
    patch.setattr(
        algebra,
        "fold",
        lambda op, *rest: fold(scalars.ADD if op is scalars.SUBTRACT else op, *rest),
    )


def counts_one_trip_less(patch):
    count = algebra.trip_count

    def short(*bounds):
        trips = count(*bounds)
        return trips and constant(trips.head.bits - 1, trips.head.type)

    patch.setattr(algebra, "trip_count", short)


def ignores_permutations(patch):
    view = terms.TermTable._view
    patch.setattr(
        terms.TermTable,
        "_view",
        lambda self, source, wiring: view(self, source, tuple(sorted(wiring))),
    )


def forges(theorem):
    """A tactic that makes its own theorem of any two integer terms."""

    def tactic(search, a, b, facts):
        return theorem(search.kernel, a, b) if is_integer(a.head.type) else None

    return lambda patch: patch.setattr(refinement, "by_frames", tactic)


def in_a_circle(kernel, a, b):
    claim = induction.assumed(a, b, frozenset(), 0)
    (hypothesis,) = claim.hypotheses
    hypothesis.proof = Refines(Step.CHAIN, a, b, [claim])
    return claim


def unchecked(plant):
    """The kernel accepts whatever it is given."""

    def both(patch):
        plant(patch)
        for module in (logic, induction):
            patch.setattr(module, "require", lambda _: None)

    return both


def merges_all_that_start_alike(patch):
    def classes(old, new):
        terms = sorted(congruence.reachable(old, new), key=lambda term: term.number)
        return congruence._numbered([t for t in terms if t.args], dict.fromkeys(terms))

    patch.setattr(coverage, "classes", classes)


# The real tactic tries some inputs first, and so would never ask the kernel.
asks_the_ring_rule = forges(lambda kernel, a, b: ring.Difference(kernel, a, b).conclude([]))


def takes_a_difference_for_a_sum(patch):
    asks_the_ring_rule(patch)
    expanded = ring.Difference._expanded

    def wrong(self, term):
        if algebra.op_of(term) is not scalars.SUBTRACT:
            return expanded(self, term)
        return self._sum(*map(self.of, term.args), 1)

    patch.setattr(ring.Difference, "_expanded", wrong)


def lets_poison_cancel(patch):
    asks_the_ring_rule(patch)
    patch.setattr(poison.Defined, "missing", lambda self, root: [])


MASKED = "%y = tt.load %ps, %mask : $P  "
SUM, DIFFERENCE = (f"%r = arith.{op} %x, %ms : $I" for op in ("addi", "subi"))
POWERS = "%r = scf.for %k = %c0 to {} step %c1 iter_args(%a = %x) -> ($I) : i32 {{ %s = arith.muli %a, %a : $I  scf.yield %s : $I }}"
STEPS = f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{{{ %s = arith.{{}} %a, %i : $I  scf.yield %s : $I }}}}"
CANCELLED = MASKED + "%a = arith.addi %x, %y : $I  %r = arith.subi %a, %y : $I"
FAULTS = {
    "simplifier: a wrong rule": (with_rule("subi(x, y) = addi(x, y)"), SUM, DIFFERENCE),
    "simplifier: a rule that hides poison": (with_rule("subi(addi(x, y), y) = x"), KEPT, CANCELLED),
    "simplifier: a wrong fold": (
        folds_a_difference_as_a_sum,
        *[
            f"%k = arith.{op} %c4, %c1 : i32  %r = tt.splat %k : i32 -> $I"
            for op in ("addi", "subi")
        ],
    ),
    "simplifier: a wrong count": (counts_one_trip_less, KEPT, POWERS.format("%c1")),
    "simplifier: a wrong view": (ignores_permutations, *edited("views")),
    "tactic: a forged chain": (forges(lambda _, a, b: Refines(Step.CHAIN, a, b)), SUM, DIFFERENCE),
    "tactic: a forged axiom": (forges(lambda _, a, b: Equals(Step.AXIOM, a, b)), SUM, DIFFERENCE),
    "tactic: a circle": (forges(in_a_circle), SUM, DIFFERENCE),
    "kernel: any theorem is absurd": (
        unchecked(forges(lambda kernel, a, b: kernel.absurd(kernel.itself(TRUE), a, b))),
        SUM,
        DIFFERENCE,
    ),
    "kernel: any classes": (
        unchecked(merges_all_that_start_alike),
        STEPS.format("addi"),
        STEPS.format("muli"),
    ),
    "kernel: a wrong polynomial": (takes_a_difference_for_a_sum, SUM, DIFFERENCE),
    "kernel: poison cancels": (lets_poison_cancel, KEPT, CANCELLED),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_an_internal_error(verify_pair, monkeypatch, name):
    plant, *sides = FAULTS[name]
    plant(monkeypatch)
    assert verify_pair(*map(kernel, sides))["verdict"] == "proved"
    report = verify_pair(*map(kernel, sides), "--certify")
    assert [run["values"] for run in report["passes"]] == ["unknown"], report["passes"]
    (finding,) = report["findings"]
    assert (report["verdict"], finding["rule"]) == ("error", "internal-error")
    assert "the proof that this rewrite keeps its values is wrong" in finding["message"]
