"""A search that must fail ends early, and a solver that gives up proves nothing."""

from value_samples import kernel, log

from verifier.prover.tactics.search import Search

# No guessed input keeps this.
RARE = """
%sum = arith.addi %n, %m : i32  %wanted = arith.constant 123456789 : i32
%is = arith.cmpi eq, %sum, %wanted : i32  llvm.intr.assume %is : i1
"""
SUMS = "%r = arith.addi %x, %x : $I", "%two = arith.constant dense<2> : $I  %r = arith.muli %x, %two : $I"  # fmt: skip
EFFECT = '"new.op"(%n) : (i32) -> ()\n'


def test_assumes_count_only_once_an_input_is_found_that_keeps_them(verify_pair):
    sides = [kernel(RARE + each) for each in SUMS]
    assert verify_pair(*sides)["verdict"] == "proved"
    (finding,) = verify_pair(*sides, "--rlimit", "10")["findings"]
    assert finding["verdict"] == "unknown"
    assert "an input that keeps its assumes" in finding["message"]


def test_a_new_opaque_effect_gets_a_short_search(verify_text, monkeypatch):
    budgets, start = [], Search.__init__
    monkeypatch.setattr(Search, "__init__", lambda *x: budgets.append(x[-1]) or start(*x))
    never = f"%below = arith.cmpi slt, %n, %n : i32  scf.if %below {{ {EFFECT} }}\n"
    for added, values in (("", "proved"), (never, "proved"), (EFFECT, "not-covered")):
        report = verify_text(log("canonicalize", SUMS[0], added + SUMS[1]))
        assert report["passes"][0]["values"] == values
    assert budgets[-1] * 5 < budgets[0]
