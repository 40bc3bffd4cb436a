"""The rewrites of the passes on TTIR, each beside the nearest wrong one."""

import re

import pytest

TYPES = {
    "M": "tensor<16x16xf32>",
    "N": "tensor<16x16xi32>",
    "V": "tensor<256xf32>",
    "C": "tensor<16x16x16xf32>",
    "P": "tensor<16x16x!tt.ptr<f32>>",
    "B": "tensor<16x16xi1>",
}
ARGUMENTS = "%x: $M, %y: $M, %z: $M, %p: $P, %c: i1, %n: i32, %d: !tt.tensordesc<1x16x16xf32>"
ZERO = "%zero = arith.constant dense<0.0> : $M\n"
SPLAT = "\n%r = tt.splat %s : f32 -> $M"


def function(body):
    text = (
        f"module {{\ntt.func public @f({ARGUMENTS}) -> $M {{\n{body}\ntt.return %r : $M\n}}\n}}\n"
    )
    return re.sub(r"\$([A-Z])", lambda name: TYPES[name[1]], text)


def log(name, before, after):
    header = "// -----// IR Dump Before Pass ({}) //----- //\n"
    return header.format(name) + function(before) + header.format("symbol-dce") + function(after)


def total(result, source, axis, types, combiner="addf"):
    return (
        f'{result} = "tt.reduce"({source}) <{{axis = {axis} : i32}}> ({{ ^bb0(%u: f32, %v: f32):\n'
        f"%w = arith.{combiner} %u, %v : f32\ntt.reduce.return %w : f32 }}) : {types}"
    )


PRODUCTS = """
%a = tt.expand_dims %x {axis = 2 : i32} : $M -> tensor<16x16x1xf32>
%b = tt.expand_dims %y {axis = 0 : i32} : $M -> tensor<1x16x16xf32>
%as = tt.broadcast %a : tensor<16x16x1xf32> -> $C
%bs = tt.broadcast %b : tensor<1x16x16xf32> -> $C
%m = arith.mulf %as, %bs : $C
""" + total("%r", "%m", 1, "($C) -> $M")
DOT = ZERO + "%r = tt.dot %x, %y, %zero : $M * $M -> $M"
MASK = "%mask = tt.splat %c : i1 -> $B\n"

# The before, a right after, and an edit of that after which makes it wrong.
REWRITES = {
    "dot-takes-the-addend": (
        ZERO + "%t = tt.dot %x, %y, %zero : $M * $M -> $M\n%r = arith.addf %z, %t : $M",
        "%r = tt.dot %x, %y, %z : $M * $M -> $M",
        ("%y, %z", "%y, %x"),
    ),
    "sum-of-products": (PRODUCTS, DOT, ("%x, %y", "%y, %x")),
    "select-becomes-other": (
        MASK + "%t = tt.load %p, %mask, %y : $P\n%r = arith.select %c, %t, %x : $M",
        MASK + "%r = tt.load %p, %mask, %x : $P",
        ("%mask, %x", "%mask, %y"),
    ),
    "summed-reshape-may-reorder": (
        "%t = tt.reshape %x : $M -> $V\n" + total("%s", "%t", 0, "($V) -> f32") + SPLAT,
        "%t = tt.reshape %x allow_reorder : $M -> $V\n"
        + total("%s", "%t", 0, "($V) -> f32")
        + SPLAT,
        ("reshape %x", "reshape %y"),
    ),
    "descriptor-load-drops-an-axis": (
        "%t = tt.descriptor_load %d[%n, %n, %n] : !tt.tensordesc<1x16x16xf32> -> tensor<1x16x16xf32>\n"
        "%r = tt.reshape %t : tensor<1x16x16xf32> -> $M",
        "%k = arith.constant 0 : i32\n"
        "%r = tt.descriptor_load %d[%n, %n, %n] : !tt.tensordesc<1x16x16xf32> -> $M",
        ("%n, %n]", "%n, %k]"),
    ),
    "negated-addend": (
        "%t = arith.negf %y : $M\n%r = arith.addf %x, %t : $M",
        "%r = arith.subf %x, %y : $M",
        ("%x, %y", "%y, %x"),
    ),
    "two-negated-factors": (
        "%t = arith.negf %y : $M\n%s = arith.negf %x : $M\n%r = arith.divf %s, %t : $M",
        "%r = arith.divf %x, %y : $M",
        ("%x, %y", "%y, %x"),
    ),
    "branch-that-is-always-taken": (
        "%k = arith.constant 1 : i32\n%h = arith.andi %n, %k : i32\n%t = arith.cmpi sle, %h, %k : i32\n"
        "%r = scf.if %t -> ($M) { scf.yield %x : $M } else { scf.yield %y : $M }",
        "%r = arith.select %c, %x, %x : $M",
        ("%x, %x", "%x, %y"),
    ),
}


def values(report):
    return [run["values"] for run in report["passes"]]


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_wrong_twin_refuted(verify_text, name):
    before, after, (old, new) = REWRITES[name]
    assert values(verify_text(log("triton-combine", before, after))) == ["proved"]
    assert old in after
    wrong = after.replace(old, new)
    assert values(verify_text(log("triton-combine", before, wrong))) == ["refuted"]


def test_a_dot_that_rounds_its_factors_is_not_a_sum_of_products(verify_text):
    rounding = DOT.replace("%zero :", "%zero, inputPrecision = tf32 :")
    assert values(verify_text(log("triton-combine", PRODUCTS, rounding))) == ["not-covered"]


def test_a_reshape_that_feeds_row_sums_may_not_reorder(verify_text):
    before = (
        "%t = tt.reshape %x : $M -> tensor<2x128xf32>\n"
        + total("%h", "%t", 1, "(tensor<2x128xf32>) -> tensor<2xf32>")
        + "\n"
        + total("%s", "%h", 0, "(tensor<2xf32>) -> f32", "mulf")
        + SPLAT
    )
    after = before.replace("reshape %x", "reshape %x allow_reorder")
    assert values(verify_text(log("triton-combine", before, after))) != ["proved"]


@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("outer_planes-3.7.1", ["triton-combine"]),
        ("window_totals-3.8.0", ["tritongpu-fuse-nested-loops"]),
        ("scaled_fp4-3.4.0", []),
    ],
)
def test_real_logs_blame_the_right_pass(verify, corpus, name, blamed):
    report = verify(corpus / f"logs/{name}.log.gz")
    assert [(f["verdict"], f["pass"]) for f in report["findings"]] == [
        ("refuted", pass_name) for pass_name in blamed
    ]


@pytest.mark.parametrize("name", ["cse", "triton-licm", "canonicalize"])
def test_only_a_scheduler_may_take_pointers_to_be_distinct(verify_text, name):
    def moved(*lines):
        return log(name, *lines).replace("%c: i1", "%c: i1, %q: $P".replace("$P", TYPES["P"]))

    load, store = "%r = tt.load %p : $P\n", "tt.store %q, %x : $P\n"
    assert values(verify_text(moved(load + store, store + load))) == ["refuted"]


def test_a_load_in_a_branch_does_not_take_another_value_for_the_other_branch(verify_text):
    before = MASK + (
        "%r = scf.if %c -> ($M) { %t = tt.load %p, %mask : $P\nscf.yield %t : $M }"
        " else { scf.yield %x : $M }"
    )
    after = MASK + "%r = tt.load %p, %mask, %y : $P"
    assert values(verify_text(log("canonicalize", before, after))) == ["refuted"]


def test_a_subtraction_beside_a_sum_is_not_regrouped(verify_text):
    start = total("%s", "%x", 0, "($M) -> tensor<16xf32>") + (
        "\n%e = tt.expand_dims %s {axis = 0 : i32} : tensor<16xf32> -> tensor<1x16xf32>"
        "\n%b = tt.broadcast %e : tensor<1x16xf32> -> $M\n"
    )
    before = start + "%t = arith.addf %y, %b : $M\n%r = arith.subf %t, %y : $M"
    after = start + "%t = arith.subf %y, %y : $M\n%r = arith.addf %t, %b : $M"
    assert values(verify_text(log("canonicalize", before, after))) == ["not-covered"]


def test_a_pass_may_rely_on_a_divisor_not_being_zero(verify_text):
    start = "%k = arith.constant 0 : i32\n%q = arith.divsi %n, %n : i32\n"
    before = start + "%t = arith.cmpi eq, %n, %k : i32\n%r = arith.select %t, %y, %x : $M"
    after = start + "%r = arith.select %c, %x, %x : $M"
    assert values(verify_text(log("canonicalize", before, after))) != ["refuted"]
