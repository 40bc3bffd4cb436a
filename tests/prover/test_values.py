"""Each rewrite that the prover sees through, beside the nearest one that it must not prove."""

import pytest
from value_samples import KEPT, LOOP, REWRITES, kernel, log

# The before, a right after, and an edit of that after which makes it wrong.


@pytest.mark.parametrize("name", REWRITES)
def test_a_right_rewrite_is_proved_and_its_twin_refuted(verify_pair, name):
    before, after, (old, new) = REWRITES[name]
    assert verify_pair(kernel(before), kernel(after))["findings"] == []
    report = verify_pair(kernel(before), kernel(after.replace(old, new)))
    assert [(f["rule"], f["verdict"]) for f in report["findings"]] == [("value-changed", "refuted")]


UNSAFE = {
    "new-overflow-flag": (
        "%r = arith.addi %x, %ns : $I",
        "%r = arith.addi %x, %ns overflow<nsw> : $I",
    ),
    "new-assume": (KEPT, f"llvm.intr.assume %c : i1  {KEPT}"),
    "contradictory-assumes": (
        "%no = arith.cmpi slt, %m, %m : i32  llvm.intr.assume %no : i1  " + KEPT,
    )
    * 2,
    "dropped-other": ("%r = tt.load %ps, %mask, %ones : $P", "%r = tt.load %ps, %mask : $P"),
    "unmasked-but-selected-away": (
        "%y = tt.load %qs, %mask : $P  %r = arith.select %mask, %y, %x : $B, $I",
        "%y = tt.load %qs : $P  %r = arith.select %mask, %y, %x : $B, $I",
    ),
    "speculated-load": (
        "%r = scf.if %c -> ($I) { %y = tt.load %qs : $P  scf.yield %y : $I } else { scf.yield %x : $I }",
        "%y = tt.load %qs : $P  %r = arith.select %c, %y, %x : $I",
    ),
    "endless-loop": (
        KEPT,
        f"scf.while : () -> () {{ scf.condition(%c) }} do {{ scf.yield }}  {KEPT}",
    ),
    "unknown-attribute": ("%r = arith.addi %x, %i : $I", "%r = arith.addi %x, %i {saturate} : $I"),
    "unknown-op-dropped": (f'"new.op"(%x) : ($I) -> ()  {KEPT}', KEPT),
    "load-past-unknown-op": (
        '"new.op"() : () -> ()  ' + KEPT,
        '"new.op"() : () -> ()  %r = tt.load %ps : $P',
    ),
    "barrier-dropped": (f"ttg.barrier all  {KEPT}", KEPT),
    "float-reassociation": tuple(
        "%a = arith.sitofp %x : $I to $F  %b = arith.sitofp %ns : $I to $F  %d = arith.sitofp %ms : $I to $F"
        f"  %s = arith.addf {inner} : $F  %t = arith.addf %s, {outer} : $F  %r = arith.fptosi %t : $F to $I"
        for inner, outer in (("%a, %b", "%d"), ("%b, %d", "%a"))
    ),
    "wrapping-offsets": (
        "%a = arith.addi %ns, %ms : $I  %t = tt.addptr %ps, %a : $P, $I  %r = tt.load %t : $P",
        "%s = tt.addptr %ps, %ns : $P, $I  %t = tt.addptr %s, %ms : $P, $I  %r = tt.load %t : $P",
    ),
}


@pytest.mark.parametrize("name", UNSAFE)
def test_an_unsafe_rewrite_is_never_proved(verify_pair, name):
    before, after = UNSAFE[name]
    assert verify_pair(kernel(before), kernel(after))["verdict"] in ("refuted", "unknown")


@pytest.mark.parametrize(
    ("name", "rewrite", "assumption"),
    [
        (
            "tritonamdgpu-canonicalize-pointers",
            UNSAFE["wrapping-offsets"],
            "no-index-overflow: offsets, conditions of waits and arithmetic on loop counters and bounds do not overflow",
        ),
        (
            "tritongpu-reorder-instructions",
            ("tt.store %qs, %i : $P  " + KEPT, "tt.store %qs, %i : $P  %r = tt.load %ps : $P"),
            "distinct-pointers: distinct pointer arguments do not overlap",
        ),
    ],
)
def test_an_assumption_is_for_its_passes_alone_and_is_named(verify_text, name, rewrite, assumption):
    (run,) = verify_text(log(name, *rewrite))["passes"]
    assert (run["values"], run["assumptions"]) == ("proved", [assumption])
    assert verify_text(log("tritongpu-coalesce", *rewrite))["verdict"] != "proved"


def test_only_layout_passes_must_be_decided(verify_text):
    rewrite = UNSAFE["unknown-attribute"]
    assert verify_text(log("tritongpu-coalesce", *rewrite))["verdict"] == "unknown"
    report = verify_text(log("canonicalize", *rewrite))
    assert (report["verdict"], report["passes"][0]["values"]) == ("partial", "not-covered")


def test_a_long_chain_in_a_loop_is_proved(verify_pair):
    chain = "".join(
        f"%v{n + 1} = arith.{('muli', 'xori')[n % 2]} %v{n}, %x : $I\n" for n in range(5000)
    )
    body = f"%r = {LOOP} iter_args(%v0 = %i) -> ($I) : i32 {{\n{chain}scf.yield %v5000 : $I\n}}"
    assert verify_pair(kernel(body), kernel(body))["verdict"] == "proved"
