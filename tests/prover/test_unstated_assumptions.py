"""Rewrites that change how floats round, or what an op does in each thread, beside right twins."""

import pytest
from value_samples import KEPT, LOOP, kernel

MATRIX, CUBE = "tensor<16x16xf32>", "tensor<16x16x16xf32>"
DOT = f": {MATRIX} * {MATRIX} -> {MATRIX}"
SUM = "^bb0(%u: f32, %v: f32): %w = arith.addf %u, %v : f32  tt.reduce.return %w : f32"


def floats(body, **constants):
    made = [f"%{name} = arith.constant dense<{value}> : $F" for name, value in constants.items()]
    return kernel(
        f"%f = tt.bitcast %x : $I -> $F  {'  '.join(made)}  {body}  %r = tt.bitcast %h : $F -> $I"
    )


def on_matrices(body, result=MATRIX):
    return (
        f"module {{ tt.func @f(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) -> {result} {{\n"
        f"{body}\ntt.return %r : {result} }} }}"
    )


def assumed(report):
    (run,) = report["passes"]
    assert run["values"] == "proved"
    return {each.partition(":")[0] for each in run["assumptions"]}


FOLDS = {
    "exp": (floats("%h = math.exp %a : $F", a=1.0), floats("", h=2.71828175)),
    "divf": (floats("%h = arith.divf %a, %b : $F", a=1.0, b=3.0), floats("", h=0.333333343)),
    "remf": (floats("%h = arith.remf %a, %b : $F", a="1.0e20", b=3.0), floats("", h=2.0)),
    "nested": (
        floats("%s = math.sqrt %a : $F  %h = arith.divf %b, %s : $F", a=64.0, b=1.0),
        floats("", h=0.125),
    ),
}


@pytest.mark.parametrize("name", FOLDS)
def test_an_inexact_op_may_become_a_constant_but_not_come_back(verify_pair, name):
    op, constant = FOLDS[name]
    assert assumed(verify_pair(op, constant, "--certify")) == {"folded-functions"}
    assert verify_pair(constant, op)["verdict"] == "unknown"


def test_a_precise_division_of_constants_stays_precise(verify_pair):
    precise = floats("%h = tt.precise_divf %a, %b : $F", a=1.0, b=3.0)
    assert assumed(verify_pair(precise, FOLDS["divf"][1])) == set()
    assert verify_pair(precise, FOLDS["divf"][0])["verdict"] == "unknown"


def test_one_function_may_be_folded_while_another_stays(verify_pair):
    rest = "%l = math.log %b : $F  %h = arith.addf %e, %l : $F"
    before = floats(f"%e = math.exp %a : $F  {rest}", a=0.0, b=3.0)
    assert assumed(verify_pair(before, floats(rest, e=1.0, b=3.0))) == {"folded-functions"}


FUSED = (
    "%d = arith.addf %f, %f fastmath<contract> : $F  %e = arith.mulf %d, %f fastmath<contract> : $F"
    "  %y = arith.mulf %f, %f FLAG : $F  %h = arith.addf %y, %e FLAG : $F"
)
BOTH_SUMS = f"""%a1 = tt.expand_dims %a {{axis = 2 : i32}} : {MATRIX} -> tensor<16x16x1xf32>
%a2 = tt.broadcast %a1 : tensor<16x16x1xf32> -> {CUBE}
%b1 = tt.expand_dims %b {{axis = 0 : i32}} : {MATRIX} -> tensor<1x16x16xf32>
%b2 = tt.broadcast %b1 : tensor<1x16x16xf32> -> {CUBE}  %m = arith.mulf %a2, %b2 : {CUBE}
%s = "tt.reduce"(%m) <{{axis = 1 : i32}}> ({{ {SUM} }}) : ({CUBE}) -> {MATRIX}
%e = arith.addf %c, %s : {MATRIX}  %d = tt.dot %a, %b, %c {DOT}
%r = arith.subf WHICH, %d : {MATRIX}"""
ROW = "tensor<16xf32>"
BOTH_AXES = f"""%t = tt.trans %a {{order = array<i32: 1, 0>}} : {MATRIX} -> {MATRIX}
%d = "tt.reduce"(%a) <{{axis = 0 : i32}}> ({{ {SUM} }}) : ({MATRIX}) -> {ROW}
%e = "tt.reduce"(%t) <{{axis = 1 : i32}}> ({{ {SUM} }}) : ({MATRIX}) -> {ROW}
%r = arith.subf WHICH, %d : {ROW}"""
REGROUPED = {
    "a flag that other ops had": [
        floats(FUSED.replace("FLAG", flag)) for flag in ("", "fastmath<contract>")
    ],
    "a dot into minus zero": [
        on_matrices(
            f"%z = arith.constant dense<-0.0> : {MATRIX}  %d = tt.dot %a, %b, %z {DOT}"
            f"  %r = arith.addf %d, %c : {MATRIX}"
        ),
        on_matrices(f"%r = tt.dot %a, %b, %c {DOT}"),
    ],
    "a dot into a computed minus zero": [
        on_matrices(
            f"%o = arith.constant dense<0.0> : {MATRIX}  %z = arith.negf %o : {MATRIX}"
            f"  %d = tt.dot %a, %b, %z {DOT}  %r = arith.addf %d, %c : {MATRIX}"
        ),
        on_matrices(f"%r = tt.dot %a, %b, %c {DOT}"),
    ],
    "a dot for a sum": [on_matrices(BOTH_SUMS.replace("WHICH", x)) for x in ("%e", "%d")],
    "another axis": [on_matrices(BOTH_AXES.replace("WHICH", x), ROW) for x in ("%e", "%d")],
}


@pytest.mark.parametrize("name", REGROUPED)
def test_floats_are_regrouped_even_if_no_op_is_new(verify_pair, name):
    assert assumed(verify_pair(*REGROUPED[name])) == {"regrouped-floats"}
    report = verify_pair(*REGROUPED[name], "--no-assume", "regrouped-floats")
    assert report["verdict"] != "proved"


def reencoded(body):
    """The body on `%y` of type `$T`, in two layouts."""
    blocked = (
        "tensor<64xi32, #ttg.blocked<{sizePerThread = [N], threadsPerWarp = [32],"
        " warpsPerCTA = [1], order = [0]}>>"
    )
    own = blocked.replace("N", "1")
    text = (
        f'module attributes {{"ttg.num-warps" = 1 : i32}} {{ tt.func @f(%x: {own}, %n: i32) -> i32 {{\n'
        f"%y = ttg.convert_layout %x : {own} -> $T\n{body}\ntt.return %r : i32 }} }}"
    )
    return [text.replace("$T", blocked.replace("N", size)) for size in "14"]


def reduced(combiner, result="%w"):
    return reencoded(
        '%r = "tt.reduce"(%y) <{axis = 0 : i32}> ({ ^bb0(%u: i32, %v: i32):'
        f" %w = arith.addi {combiner} : i32  tt.reduce.return {result} : i32 }}) : ($T) -> i32"
    )


FIRST_OF_TWO = (
    '%s, %r = "tt.reduce"(%y, %y) <{axis = 0 : i32}> ({ ^bb0(%u: i32, %a: i32, %v: i32, %b: i32):'
    " %w = arith.addi %u, %v : i32  tt.reduce.return %w, %b : i32, i32 }) : ($T, $T) -> (i32, i32)"
)
LAWLESS = {
    "one operand twice": reduced("%u, %u"),
    "an outer value": reduced("%u, %n"),
    "an unused sum": reduced("%u, %v", "%v"),
    "a second result": reencoded(FIRST_OF_TWO),
}


@pytest.mark.parametrize("name", LAWLESS)
def test_a_combiner_with_one_associative_op_need_not_be_associative(verify_pair, name):
    report = verify_pair(*LAWLESS[name])
    assert report["verdict"] == "unknown"
    assert "needs associative-combiners" in report["findings"][0]["message"]


def test_only_a_plain_combiner_needs_no_assumption(verify_pair):
    assert assumed(verify_pair(*reduced("%v, %u"))) == set()
    assert assumed(verify_pair(*reduced("%u, %v overflow<nsw>"))) == {"associative-combiners"}


@pytest.mark.parametrize(("pure", "needed"), [("true", set()), ("false", {"elementwise-code"})])
def test_a_call_with_effects_runs_once_for_each_copy_of_an_element(verify_pair, pure, needed):
    call = (
        '%z = tt.extern_elementwise %y {libname = "", libpath = "", symbol = "count",'
        f" pure = {pure}}} : ($T) -> $T  %r = arith.addi %n, %n : i32"
    )
    assert assumed(verify_pair(*reencoded(call))) == needed


@pytest.mark.parametrize(
    ("scalar", "needed"),
    [
        ('tt.elementwise_inline_asm "mov.u32 $0, %tid.x;" {constraints = "=r", packed_element = 1 : i32, pure = true} -> i32', {"elementwise-code"}),
        ('"nvvm.read.ptx.sreg.tid.x"() : () -> i32', {"elementwise-code"}),
        ("tt.get_program_id x : i32", set()),
    ],
)  # fmt: skip
def test_a_scalar_that_may_name_a_thread_shows_the_layout_of_its_splat(verify_pair, scalar, needed):
    body = f"%r = {scalar}\n%z = tt.splat %r : i32 -> $T"
    assert assumed(verify_pair(*reencoded(body))) == needed


def gathered(indices):
    gather = f"%g = tt.gather %x[{indices}] {{axis = 0 : i32}} : ($I, $I) -> $I"
    guarded = (
        f"%r = scf.if %c -> ($I) {{ {gather}  scf.yield %g : $I }} else {{ scf.yield %x : $I }}"
    )
    hoisted = f"{gather}  %r = arith.select %c, %g, %x : $I"
    return kernel(guarded), kernel(hoisted)


def test_a_gather_that_leaves_its_branch_may_fault_unless_it_is_in_range(verify_pair):
    assert assumed(verify_pair(*gathered("%x"))) == {"harmless-gather"}
    assert verify_pair(*gathered("%x"), "--no-assume", "harmless-gather")["verdict"] == "unknown"
    assert assumed(verify_pair(*reversed(gathered("%x")))) == set()
    assert assumed(verify_pair(*gathered("%i"))) == set()


@pytest.mark.parametrize(
    ("field", "verdict"),
    [
        ("unroll = <count = 4 : i32>", "proved"),
        ("vectorize = <disable = false, width = 4 : i32>", "unknown"),
    ],
)
def test_a_loop_may_not_gain_leave_to_vectorize(verify_pair, field, verdict):
    loop = (
        f"%t = {LOOP} iter_args(%a = %z) -> (f32) : i32 {{ %v = arith.sitofp %k : i32 to f32"
        "  %s = arith.addf %a, %v : f32  scf.yield %s : f32 } NOTE  %h = tt.splat %t : f32 -> $F"
    )
    notes = "", f"{{llvm.loop_annotation = #llvm.loop_annotation<{field}>}}"
    sides = (floats(f"%z = arith.constant 0.0 : f32  {loop.replace('NOTE', x)}") for x in notes)
    assert verify_pair(*sides)["verdict"] == verdict


@pytest.mark.parametrize(
    ("modifier", "verdict"),
    [
        ("cacheModifier = cs", "proved"),
        ("cacheModifier = wt", "unknown"),
        ("{cache = 6 : i32}", "unknown"),
        (
            "{cachePolicy = #tt.cache_policy<cache_modifier = wt, eviction_policy = evict_normal>}",
            "unknown",
        ),
    ],
)
def test_a_store_that_writes_through_stays_so(verify_pair, modifier, verdict):
    sides = (kernel(f"tt.store %ps, %i {words} : $P  {KEPT}") for words in (modifier, ""))
    assert verify_pair(*sides)["verdict"] == verdict


def profiled(offset=4, size=8, rest=KEPT):
    allocs = [
        f"%{name} = ttg.global_scratch_alloc {{alignment = 4 : i32, nbytes = 4 : i32,"
        f" third_party_allocation, ttg.global_scratch_memory_offset = {at} : i32}} : !tt.ptr<i32>"
        f"  tt.store %{name}, %n : !tt.ptr<i32>"
        for name, at in (("a", 0), ("b", offset))
    ]
    sized = f'ttg.profile_scratch_memory_size = {size} : i32, "ttg.num-warps"'
    return kernel("  ".join([*allocs, rest])).replace('"ttg.num-warps"', sized)


def test_the_scratch_of_a_profiler_keeps_its_place(verify_pair):
    dead = f"%unused = arith.addi %n, %m : i32  {KEPT}"
    assert verify_pair(profiled(rest=dead), profiled())["verdict"] == "proved"
    assert verify_pair(profiled(), profiled(offset=0))["verdict"] == "unknown"
    assert verify_pair(profiled(), profiled(size=0))["verdict"] == "unknown"
