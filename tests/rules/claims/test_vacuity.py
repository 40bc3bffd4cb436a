"""A proof under an assumption that the kernel itself rules out is left open."""

import protocol_programs
import pytest
import scheduled_rewrites as scheduled
import unfollowed_rewrites
from value_samples import KEPT, log

MMA = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [16, 8]}>"
A, B = (
    f"tensor<{shape}xi8, #ttg.dot_op<{{opIdx = {n}, parent = {MMA}, kWidth = 4}}>>"
    for n, shape in enumerate(("16x32", "32x8"))
)
C = f"tensor<16x8xi32, {MMA}>"
MARK = "{loop.stage = 0 : i32}"


def assuming(predicate, left, right, type_):
    return f"%so = arith.cmpi {predicate}, {left}, {right} : {type_}\nllvm.intr.assume %so : i1\n"


def load_past_store(predicate):
    start = "".join(f"%{x}.at = tt.ptr_to_int %{x} : !tt.ptr<i32> -> i64  " for x in "pq")
    start += assuming(predicate, "%p.at", "%q.at", "i64") + "tt.store %qs, %i : $P  "
    return log("tritongpu-reorder-instructions", start + KEPT, start + "%r = tt.load %ps : $P")


def stores(row, predicate=None):
    promises = [assuming(predicate, row, "%c1", "i32")] if predicate else []
    return protocol_programs.log(*scheduled.storing_twice(row, *promises))


def stores_in_a_loop(row):
    return protocol_programs.log(*scheduled.storing_in_a_loop(row))


def stores_in_each_row(bound):
    text = stores_in_a_loop("%k").replace("to %n step %c32", "to %end step %c1")
    return text.replace("scf.for", f"%end = {bound} : i32\nscf.for")


def copy_of_rows(count):
    """Each warp has two rows in each instruction."""
    rows = [[int(row < count)] * 32 for row in range(32)]
    mask = f"arith.constant dense<{rows}> : ".replace("0", "false").replace("1", "true")
    text = protocol_programs.log(*unfollowed_rewrites.counting_a_masked_copy(1))
    return text.replace("tt.splat %c : i1 -> ", mask)


def dot_into(start, factor="%ones"):
    text = f"""module attributes {{"ttg.num-warps" = 1 : i32}} {{
        tt.func @f(%a: {A}) -> {C} {{
        %ones = arith.constant dense<1> : {A}
        %b = arith.constant dense<1> : {B}
        %c = arith.constant dense<{start}> : {C}
        %d = tt.dot {factor}, %b, %c {MARK} : {A} * {B} -> {C}
        tt.return %d : {C}
        }}
        }}\n"""
    return protocol_programs.log("cse", text, text.replace(MARK, ""))


def dots_in_a_long_loop(start, factor):
    """No replay gets to its end."""
    bounds = "  ".join(f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 50_000))
    loop = f"%all = scf.for %k = %c0 to %c50000 step %c1 iter_args(%sum = %c) -> ({C}) : i32 {{"
    text = dot_into(start, factor).replace("%d = ", f"{bounds}\n{loop}\n%d = ")
    end = f"scf.yield %d : {C}\n}}\ntt.return %all"
    return text.replace("%b, %c ", "%b, %sum ").replace("tt.return %d", end)


def folded(op, element, combiner, source, result):
    kind = {"i32": "$I", "f32": "$F"}[element]
    return (
        f'%s = "tt.{op}"({source}) <{{axis = 0 : i32{", reverse = false" * (op == "scan")}}}> ({{'
        f" ^bb0(%u: {element}, %v: {element}): {combiner}  tt.{op}.return %w : {element} }})"
        f" {MARK} : ({kind}) -> {result}\n"
    )


def seeded_maximum(set_bits):
    start = f"""%bits = arith.constant dense<{set_bits}> : $I  %y = arith.ori %x, %bits : $I
        %f = tt.bitcast %y : $I -> $F\n"""
    start += folded("reduce", "f32", "%w = arith.maxnumf %u, %v : f32", "%f", "f32")
    seed = "%least = arith.constant 0xFF800000 : f32  %most = arith.maxnumf %s, %least : f32"
    end = "  %t = tt.bitcast {} : f32 -> i32  %r = tt.splat %t : i32 -> $I".format
    return log("sccp", start + end("%s"), start + seed + end("%most"))


def scan(combiner):
    body = "%two = arith.constant 2 : i32\n" + folded("scan", "i32", combiner, "%x", "$I")
    body += "%r = arith.addi %s, %s : $I"
    return log("sccp", body, body.replace(MARK, ""))


SCALED_SUM = "%t = arith.muli %u, {} : i32  %w = arith.addi %t, %v : i32".format
# An assumption, a rewrite that no input meets it in, and a twin
CASES = {
    "pointers are assumed equal": ("distinct-pointers", *map(load_past_store, ("eq", "ne"))),
    "stores to one block": ("disjoint-stores", stores("%c0"), stores("%c32")),
    "stores a row apart": ("disjoint-stores", stores("%c1"), stores("%n")),
    "stores that are assumed near": ("disjoint-stores", stores("%n", "ule"), stores("%n", "sge")),
    "a store that stays in place": ("disjoint-stores", *map(stores_in_a_loop, ("%c0", "%k"))),
    "a loop that no input ends early": (
        "disjoint-stores",
        *map(stores_in_each_row, ("arith.maxsi %n, %c4", "arith.minsi %n, %c4")),
    ),
    "a warp's last rows are off": ("no-skipped-copies", copy_of_rows(30), copy_of_rows(31)),
    "a sum of constants": ("no-dot-overflow", dot_into(2**31 - 8), dot_into(2**30)),
    "no factor is free": ("no-dot-overflow", dot_into(2**31 - 8), dot_into(2**31 - 8, "%a")),
    "a long sum": ("no-dot-overflow", *map(dots_in_a_long_loop, (2**31 - 99, 0), ("%ones", "%a"))),
    "all are NaN": ("some-number", seeded_maximum(0x7FC00000), seeded_maximum(0x3FC00000)),
    "a scan of differences": (
        "associative-combiners",
        scan("%w = arith.subi %u, %v : i32"),
        scan("%t = arith.subi %u, %u : i32  %w = arith.addi %t, %v : i32"),
    ),
    "an outer constant": ("associative-combiners", *map(scan, map(SCALED_SUM, ("%two", "%c1")))),
}


@pytest.mark.parametrize("case", CASES)
def test_a_proof_needs_an_input_that_meets_its_assumption(verify_text, case):
    name, vacuous, twin = CASES[case]
    (run,) = verify_text(twin)["passes"]
    assert run["values"] == "proved"
    assert name in [each.partition(":")[0] for each in run["assumptions"]]
    (run,) = verify_text(vacuous)["passes"]
    assert run["values"] == "not-covered"
    assert run["reason"] == f"the proof needs {name}, and no input was found that meets it"
