"""Each attribute is significant, inert, or a claim whose rule refutes a wrong value."""

import buffer_programs as buffers
import pytest
from claim_programs import ALIGNED, buffer_load, kernel, outcome, pointer_load

from verifier.ops.declared_attributes import CLAIMS, INERT, SYNCED
from verifier.reports.rule_pages import pages

RULES = {name: claim.rules.split() for claim in CLAIMS for name in claim.names.split()}


# An op on `%i` and a constant, whose result keeps each hint with the value 4 and not with 8.
HINTED = {"divisibility": ("muli", 4), "contiguity": ("remui", 4), "constancy": ("divui", 4)}


def hinted(name):
    op, number = HINTED[name]
    return f"%four = arith.constant dense<{number}> : INTS\n%at = arith.{op} %i, %four"


def on_an_op(name):
    text = kernel(pointer_load(f"{hinted(name)} ATTRIBUTE : INTS"))
    return gained(text, f"{{tt.{name} = dense<%> : tensor<1xi32>}}", 4, 8)


def on_a_loop(name):
    loop = (
        f"{hinted(name)} : INTS\n%r = scf.for %k = %c0 to %n step %c1 iter_args(%a = %at) -> (INTS) : i32 {{\n"
        + pointer_load("").replace("%at", "%a")
        + "\nscf.yield %a : INTS\n} ATTRIBUTE"
    )
    return gained(kernel(loop), f"{{tt.{name}_arg1 = dense<%> : tensor<1xi32>}}", 4, 8)


def gained(text, attribute, right, wrong):
    """The text without the attribute, and with each of two values."""
    spelt = ("", *(attribute.replace("%", str(value)) for value in (right, wrong)))
    return tuple(text.replace("ATTRIBUTE", each) for each in spelt)


def changed(text, name, right, wrong):
    assert f"{name} = {right}" in text
    return text, text, text.replace(f"{name} = {right}", f"{name} = {wrong}", 1)


SHARED = buffers.kernel(
    "\n".join(
        [
            buffers.allocate("%a", 2048),
            buffers.store("one", "%a"),
            "%y = ttg.convert_layout %one {allocation.offset = 0 : i32, allocation.size = 2048 : i32} : ONE -> FOUR",
            buffers.load("%x", "%a", "one"),
        ]
    ),
    shared=4096,
)
TENSOR = buffers.kernel(
    "%a = ttng.tmem_alloc %sums {tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32} : (SUMS) -> TMEM\n"
    "%x = ttng.tmem_load %a : TMEM -> SUMS",
    target="cuda:100",
    attributes=", ttg.tensor_memory_size = 64 : i32",
)
SIZES = (
    "ttg.global_scratch_memory_alignment = 128 : i32, ttg.global_scratch_memory_size = 128 : i32"
)
SCRATCH = buffers.kernel(
    "%p = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 128 : i32, ttg.global_scratch_memory_offset = 0 : i32} : !tt.ptr<i8>",
    attributes=f", {SIZES}",
).replace("@kernel() {", f"@kernel() attributes {{{SIZES}}} {{")
FORK = buffers.kernel(
    "ttg.warp_specialize() attributes {actualRegisters = array<i32: 232, 24>, warpGroupStartIds = array<i32: 4>}\n"
    "default {\nttg.warp_yield\n}\npartition0() num_warps(4) {\nttg.warp_return\n} : () -> ()",
    attributes=', ttg.maxnreg = 128 : i32, "ttg.total-num-warps" = 8 : i32',
)
MMA = (
    buffers.kernel(
        "%a = ttg.local_alloc : () -> STAGE\n%c = ttng.tmem_alloc : () -> TMEM\n"
        "ttng.tc_gen5_mma %a, %a, %c, %true, %true : STAGE, STAGE, TMEM",
        target="cuda:100",
        attributes=', "ttng.two-ctas" = false',
    )
    .replace("128x64xf32", "64x64xf32")
    .replace("blockM = 128", "blockM = 64")
)
LOOP = (
    "scf.for %k = %c0 to %c4 step %c1 : i32 {\n"
    + pointer_load("%at = arith.addi %i, %ns : INTS")
    + "\n}"
)
MARKED = LOOP + ' {"ttg.must-execute"}'
HALVED = "%two = arith.constant dense<2> : INTS\n%at = arith.xori %i, %two : INTS"

# A before, a right after and a wrong one.
SAMPLES = {
    **{f"tt.{name}": on_an_op(name) for name in HINTED},
    **{f"tt.{name}_argN": on_a_loop(name) for name in HINTED},
    "contiguity": gained(
        kernel(buffer_load(HALVED, "", "ATTRIBUTE")), "{contiguity = % : i32}", 2, 4
    ),
    "ttg.must-execute": (kernel(LOOP), kernel(MARKED), kernel(MARKED.replace("%c4", "%n"))),
    "allocation.offset": changed(SHARED, "allocation.offset", 2048, 1024),
    "allocation.size": changed(SHARED, "allocation.size", 2048, 8192),
    "ttg.shared": changed(SHARED, "ttg.shared", 4096, 2048),
    "tensor_memory_col_offset": changed(TENSOR, "col_offset", 0, 32),
    "tensor_memory_row_offset": changed(TENSOR, "row_offset", 0, 16),
    "ttg.tensor_memory_size": changed(TENSOR, "memory_size", 64, 32),
    "ttg.global_scratch_memory_size": changed(SCRATCH, "memory_size", 128, 64),
    "ttg.global_scratch_memory_alignment": changed(SCRATCH, "memory_alignment", 128, 64),
    "ttg.global_scratch_memory_offset": changed(SCRATCH, "memory_offset", 0, 128),
    "warpGroupLocal": (
        buffers.dot_and_refill(8),
        buffers.dot_and_refill(8, ", warpGroupLocal", "ttg.barrier local"),
        buffers.dot_and_refill(8, ", warpGroupLocal"),
    ),
    "warpGroupStartIds": changed(FORK, "warpGroupStartIds", "array<i32: 4>", "array<i32: 0>"),
    "ttg.total-num-warps": changed(FORK, 'total-num-warps"', 8, 2),
    "actualRegisters": changed(FORK, "actualRegisters", "array<i32: 232", "array<i32: 240"),
    "ttg.maxnreg": changed(FORK, "ttg.maxnreg", 128, 120),
    "ttng.two-ctas": changed(MMA, 'two-ctas"', "false", "true"),
}


def test_each_claim_names_rules_that_exist():
    assert {rule for rules in RULES.values() for rule in rules} <= pages().keys()


def test_no_attribute_is_declared_twice():
    names = [name for entry in (*INERT, *CLAIMS) for name in entry.names.split()]
    assert len(names) == len(set(names))


# These are never proved, but have no witness: see test_buffer_placement.py and unfollowed_rewrites.py.
NO_WITNESS = "ttg.warp-id-offset", *SYNCED


@pytest.mark.parametrize("name", [name for name in RULES if name not in NO_WITNESS])
def test_a_wrong_claim_is_refuted_by_its_rule_and_not_proved_without_it(verify_pair, name):
    before, right, wrong = SAMPLES[name]
    assert outcome(verify_pair(before, right)) == ("proved",)
    verdict, *rules = outcome(verify_pair(before, wrong))
    assert verdict == "refuted"
    assert set(rules) <= set(RULES[name])
    report = verify_pair(before, wrong, "--skip-rule", ",".join(RULES[name]))
    assert report["passes"][0]["values"] != "proved"
    assert RULES[name][0] in report["summary"] or RULES[name][-1] in report["summary"]


def test_leaving_out_a_rule_that_has_no_claim_to_check_costs_no_proof(verify_pair):
    before, right, _ = SAMPLES["contiguity"]
    (run,) = verify_pair(before, right, "--skip-rule", "loop-may-not-run")["passes"]
    assert run["values"] == "proved"


def test_values_are_still_refuted_beside_a_claim_that_is_not_checked(verify_pair):
    before, right, _ = SAMPLES["contiguity"]
    report = verify_pair(before, right.replace("xori", "ori"), "--rule", "value-changed")
    assert outcome(report) == ("refuted", "value-changed")


@pytest.mark.parametrize("name", ["cache", "contiguity", "loop.stage", "allocation.offset"])
def test_an_unknown_op_keeps_every_attribute(verify_pair, name):
    text = kernel(f'"some.op"(%x) {{{name} = 1 : i32}} : (!tt.ptr<f32>) -> ()')
    assert verify_pair(text, text)["verdict"] == "proved"
    assert verify_pair(text, text.replace(f"{name} = 1", f"{name} = 2"))["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("attribute", "verdict"),
    [("loop.stage = 1 : i32", "proved"), ("evict = 2 : i32", "unknown"), ("novel", "unknown")],
)
def test_an_attribute_is_inert_only_on_its_ops(verify_pair, attribute, verdict):
    text = kernel(pointer_load("%at = arith.addi %i, %ns ATTRIBUTE : INTS"))
    before, after, _ = gained(text, "{%}", attribute, "")
    assert verify_pair(before, after)["verdict"] == verdict


@pytest.mark.parametrize(
    ("field", "verdict"),
    [("licm = <disable = true>", "proved"), ("mustProgress = true", "unknown")],
)
def test_a_loop_annotation_may_steer_but_not_promise(verify_pair, field, verdict):
    after = f"{LOOP} {{llvm.loop_annotation = #llvm.loop_annotation<{field}>}}"
    assert verify_pair(kernel(LOOP), kernel(after))["verdict"] == verdict


def test_the_module_may_not_lose_a_claim(verify_pair):
    report = verify_pair(SHARED, SHARED.replace(", ttg.shared = 4096 : i32", ""))
    assert "the module lost ttg.shared" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    "attribute", ['"ttg.total-num-warps" = 8 : i32', '"ttng.two-ctas" = true', "ttg.novel"]
)
def test_a_launch_that_nothing_in_the_kernel_asks_for_is_not_proved(verify_pair, attribute):
    after = buffers.kernel("", attributes=f", {attribute}")
    assert verify_pair(buffers.kernel(""), after)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("attribute", "if_dropped", "if_gained"),
    [
        ("{tt.nv_tma_desc = 1 : i32}", "refuted", "refuted"),
        ("{tt.pointer_range = 32 : i32}", "proved", "unknown"),
        ("{llvm.byval = i64}", "unknown", "unknown"),
    ],
)
def test_only_a_promise_may_leave_an_argument(verify_pair, attribute, if_dropped, if_gained):
    plain, marked = (kernel(LOOP, each) for each in ("", attribute))
    assert verify_pair(marked, plain)["verdict"] == if_dropped
    assert verify_pair(plain, marked)["verdict"] == if_gained


@pytest.mark.parametrize(
    "change",
    [
        (ALIGNED, "{tt.pointer_range = 32 : i32}"),
        (ALIGNED, "{llvm.noalias}"),
        ("private", "public"),
    ],
)
def test_a_called_function_may_not_gain_what_no_rule_checks(verify_pair, change):
    callee = f"tt.func private @g(%p: !tt.ptr<f32> {ALIGNED}) {{\n%v = tt.load %p : !tt.ptr<f32>\ntt.return\n}}"
    call = "tt.call @g(%x) : (!tt.ptr<f32>) -> ()"
    before, after = (kernel(call, callee=each) for each in (callee, callee.replace(*change)))
    assert verify_pair(before, after)["verdict"] == "unknown"
