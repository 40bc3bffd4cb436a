"""Wrong rewrites that look right to a prover which forgets a scope, a promise or a fault."""

import pytest
from value_samples import KEPT, LOOP, TYPES, kernel, reduce

ZERO_TO_FOUR = "scf.for %k = %c0 to %c4 step %c1"
SPIN = "scf.while : () -> () { scf.condition(%c) } do { scf.yield }"
OTHER = "%d = arith.cmpi eq, %n, %c4 : i32 "
FROZEN = TYPES["S"].replace(", mutable", "")
HINT = "{tt.divisibility = dense<%d> : tensor<1xi32>}"


def scan(result, source, body):
    return (
        f'{result} = "tt.scan"({source}) <{{axis = 0 : i32, reverse = false}}> ({{ '
        f"^bb0(%u: i32, %v: i32): {body}  tt.scan.return %w : i32 }}) : ($I) -> $I\n"
    )


def walk(bound):
    """A loop whose loads nothing uses."""
    return (
        f"%c9 = arith.constant 9 : i32  %e = scf.for %k = %c0 to {bound} step %c1 iter_args(%a = %ps) -> ($P) : i32 {{"
        f" %y = tt.load %a : $P  %b = tt.addptr %a, %ones : $P, $I  scf.yield %b : $P }}  {KEPT}"
    )


def assuming(bound):
    return (
        f"%c9 = arith.constant 9 : i32  %e = scf.for %k = %c0 to {bound} step %c1 iter_args(%a = %n) -> (i32) : i32 {{"
        " %g = arith.cmpi slt, %a, %m : i32  llvm.intr.assume %g : i1"
        f"  %b = arith.addi %a, %c1 : i32  scf.yield %b : i32 }}  {KEPT}"
    )


def two_scans(first):
    """The second combiner takes the result of the first where its own parameter is small."""
    small = "%g = arith.cmpi slt, %u, %c4 : i32 "
    return (
        scan("%s", "%x", f"{small} %w = {first}")
        + reduce("%t", "%s", "addi", 0, "($I) -> i32")
        + scan("%r", "%i", f"{small} %w = arith.select %g, %t, %v : i32")
    )


def two_sums(addend):
    """A sum over one loop is added up in a nest, where the nest's own counter is small."""
    small = "%g = arith.cmpi slt, %k, %c1 : i32 "
    return (
        f"%s = {ZERO_TO_FOUR} iter_args(%a = %c0) -> (i32) : i32 {{ {small} %y = {addend}"
        "  %b = arith.addi %a, %y : i32  scf.yield %b : i32 }\n"
        f"{ZERO_TO_FOUR} : i32 {{ {small}"
        " %t = scf.for %j = %c0 to %c4 step %c1 iter_args(%a = %c0) -> (i32) : i32 {"
        " %b = arith.addi %a, %s : i32  scf.yield %b : i32 }\n"
        + reduce("%z", "%x", "addi", 0, "($I) -> i32")
        + "%h = arith.addi %t, %z : i32  %o = arith.select %g, %h, %c0 : i32"
        f"  %at = tt.addptr %p, %k : !tt.ptr<i32>, i32  tt.store %at, %o : !tt.ptr<i32> }}  {KEPT}"
    )


def nested_sums(rest):
    """The outer sum takes the inner one in the lanes in which the inner one takes `%x`."""
    return (
        f"%a = arith.select %mask, %x, {rest} : $B, $I\n"
        + reduce("%s", "%a", "addi", 0, "($I) -> i32")
        + "%t = tt.splat %s : i32 -> $I  %b = arith.select %mask, %t, %zeros : $B, $I\n"
        + reduce("%z", "%b", "addi", 0, "($I) -> i32")
        + "%r = tt.splat %z : i32 -> $I"
    )


def scaled_dot(lhs, fast_math):
    ints, bytes_, fp8, floats = (f"tensor<32x32x{t}>" for t in ("i32", "i8", "f8E5M2", "f32"))
    return (
        f"%a = tt.splat %m : i32 -> {ints}  %b = arith.trunci %a : {ints} to {bytes_}"
        f"  %f = tt.bitcast %b : {bytes_} -> {fp8}  %z = arith.constant dense<0.0> : {floats}"
        f"  %d = tt.dot_scaled %f, %f, %z lhs = {lhs} rhs = e5m2 {{fastMath = {fast_math}}} : {fp8} * {fp8} -> {floats}"
        f'  tt.print "d" {{hex = false, isSigned = array<i32: 0>}} : %d : {floats}  {KEPT}'
    )


def in_both_orders(start, first, second, end=""):
    return f"{start}  {first}  {second}  {end}", f"{start}  {second}  {first}  {end}"


WRONG = {
    "raised-hint-on-a-loop-argument": tuple(
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %b = arith.addi %a, %i : $I  scf.yield %b : $I }} "
        + (HINT % n).replace(" =", "_arg1 =")
        for n in (4, 16)
    ),
    "other-format": (scaled_dot("e5m2", "false"), scaled_dot("e4m3", "false")),
    "fast-math": (scaled_dot("e5m2", "false"), scaled_dot("e5m2", "true")),
    "load-sinks-past-a-barrier": in_both_orders(
        "", "%r = tt.load %qs : $P", "ttg.barrier all", "tt.store %ps, %i : $P"
    ),
    "division-ahead-of-its-assert": in_both_orders(
        "", 'tt.assert %c, "no" : i1', "%r = arith.divsi %x, %ms : $I"
    ),
    "immutable-buffer-written-through-a-view": in_both_orders(
        f"%s = ttg.local_alloc %x : ($I) -> {FROZEN}  %w = ttg.memdesc_reinterpret %s : {FROZEN} -> $S",
        f"%r = ttg.local_load %s : {FROZEN} -> $I",
        "ttg.local_store %i, %w : $I -> $S",
    ),
    "attribute-on-a-yield": tuple(
        f"%r = scf.if %c -> ($I) {{ scf.yield {odd} %x : $I }} else {{ scf.yield %i : $I }}"
        for odd in ("", "{odd}")
    ),
    "fact-enters-an-inner-sum": (nested_sums("%i"), nested_sums("%ones")),
    "dead-load": (KEPT, f"%far = tt.addptr %qs, %ms : $P, $I  %y = tt.load %far : $P  {KEPT}"),
    "load-that-cancels": (
        KEPT,
        "%far = tt.addptr %qs, %ms : $P, $I  %y = tt.load %far : $P  %s = arith.addi %x, %y : $I  %r = arith.subi %s, %y : $I",
    ),
    "dead-load-loses-its-mask": (
        f"%y = tt.load %qs, %mask : $P  {KEPT}",
        f"%y = tt.load %qs : $P  {KEPT}",
    ),
    "dead-loads-run-longer": (walk("%c4"), walk("%c9")),
    "load-hoisted-from-a-loop-that-may-not-run": (
        f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %g = arith.cmpi sge, %k, %c0 : i32"
        "  %y = scf.if %g -> ($I) { %l = tt.load %qs : $P  scf.yield %l : $I } else { scf.yield %x : $I }"
        "  %s = arith.muli %a, %y : $I  scf.yield %s : $I }",
        f"%l = tt.load %qs : $P  %r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ %g = arith.cmpi sge, %k, %c0 : i32"
        "  %y = arith.select %g, %l, %x : $I  %s = arith.muli %a, %y : $I  scf.yield %s : $I }",
    ),
    "speculated-division": (
        "%r = scf.if %c -> ($I) { %y = arith.divsi %x, %ms : $I  scf.yield %y : $I } else { scf.yield %x : $I }",
        "%y = arith.divsi %x, %ms : $I  %r = arith.select %c, %y, %x : $I",
    ),
    "speculated-endless-loop": (f"{OTHER} scf.if %d {{ {SPIN} }}  {KEPT}", f"{SPIN}  {KEPT}"),
    "assume-in-more-iterations": (assuming("%c4"), assuming("%c9")),
    "assert-dropped-for-a-later-assume": tuple(
        f'%e = arith.cmpi slt, %n, %m : i32  %yes = arith.constant true  tt.assert {checked}, "no" : i1  llvm.intr.assume %c : i1  {KEPT}'
        for checked in ("%e", "%yes")
    ),
    "new-hint": ("%r = arith.addi %x, %i : $I", f"%r = arith.addi %x, %i {HINT % 16} : $I"),
    "raised-hint": tuple(f"%r = arith.addi %x, %i {HINT % n} : $I" for n in (4, 16)),
    "moved-hint": (
        f"%a = arith.addi %x, %i {HINT % 16} : $I  %r = arith.addi %a, %ms : $I",
        f"%a = arith.addi %x, %i : $I  %r = arith.addi %a, %ms {HINT % 16} : $I",
    ),
    "fact-enters-another-region": (
        two_scans("arith.select %g, %u, %v : i32"),
        two_scans("arith.select %g, %u, %c1 : i32"),
    ),
    "fact-enters-an-earlier-loop": (
        two_sums("arith.select %g, %n, %m : i32"),
        two_sums("arith.select %g, %n, %c4 : i32"),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rewrite_is_not_proved(verify_pair, name):
    before, after = map(kernel, WRONG[name])
    rules = [finding["rule"] for finding in verify_pair(before, after)["findings"]]
    assert rules == [
        "hint-untrue" if name in ("new-hint", "raised-hint-on-a-loop-argument") else "value-changed"
    ]
    for side in (before, after):
        assert (
            verify_pair(side, side.replace("%c0 =", "%idle = arith.constant 7 : i32 %c0 =", 1))[
                "findings"
            ]
            == []
        )


CALL = "%r = tt.call @twice(%x) : ($I) -> $I"


def test_a_function_behind_an_opaque_call_is_compared(verify_pair):
    before = kernel(CALL.replace(" :", " {odd} :"))
    report = verify_pair(before, before.replace("arith.addi %a, %a", "arith.muli %a, %a"))
    assert [f["rule"] for f in report["findings"]] == ["value-changed"]


def test_a_kernel_must_stay_public(verify_pair):
    report = verify_pair(kernel(KEPT), kernel(KEPT).replace("public @f", "private @f"))
    assert [f["rule"] for f in report["findings"]] == ["value-changed"]


ASM = '%r = tt.elementwise_inline_asm "mov.u32 $0, %laneid;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : $I -> $I'
UNCHECKED = {
    "inline assembly": (ASM, "pure = true", "pure = true, loop.stage = 0 : i32"),
    "is associative": (
        scan("%r", "%x", "%w = arith.addi %u, %v overflow<nsw> : i32"),
        "}) :",
        "}) {loop.stage = 0 : i32} :",
    ),
}


@pytest.mark.parametrize("words", UNCHECKED)
def test_what_is_not_checked_is_named(verify_text, words):
    body, old, new = UNCHECKED[words]
    header = "// -----// IR Dump Before Pass ({}) //----- //"
    after = kernel(body).replace(old, new)
    text = header.format("tritongpu-coalesce") + kernel(body) + header.format("cse") + after
    (run,) = verify_text(text)["passes"]
    (assumption,) = run["assumptions"]
    assert run["values"] == "proved"
    assert words in assumption
