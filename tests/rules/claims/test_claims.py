"""Hints, contiguity, loops that must run and buffer offsets, through the command line."""

import pytest
from claim_programs import (
    ALIGNED,
    GROUPED_TILE,
    SMALL,
    TILE,
    WIDE,
    WRAPPED,
    buffer_load,
    kernel,
    log,
    outcome,
    pointer_load,
)


@pytest.mark.parametrize(
    ("offsets", "mask", "verdict"),
    [
        (TILE + WRAPPED, "", "proved"),
        (GROUPED_TILE + WRAPPED, "", "proved"),
        (TILE + WRAPPED.replace("%ms", "%ns"), "", "refuted"),
        ("%row = arith.subi %i, %ms : INTS\n" + WRAPPED, "", "refuted"),
        ("%row = arith.subi %i, %ms : INTS\n" + WRAPPED.replace("remsi", "remui"), "", "proved"),
        ("%at = arith.xori %i, %ms : INTS", "", "proved"),
        ("%at = arith.xori %i, %ns : INTS", "", "refuted"),
        ("%at = arith.minsi %i, %ms : INTS", "", "refuted"),
        (
            "%at = arith.minsi %i, %ms : INTS\n%on = arith.cmpi slt, %i, %ms : INTS",
            ", %on",
            "proved",
        ),
        (
            "%at = arith.addi %i, %ms : INTS\n%on = arith.cmpi sle, %i, %ms : INTS",
            ", %on",
            "refuted",
        ),
    ],
)
def test_contiguity_is_checked_against_the_addresses_and_the_mask(
    verify_text, offsets, mask, verdict
):
    report = verify_text(kernel(buffer_load(offsets, mask, WIDE)))
    assert outcome(report) == (verdict, *["contiguity-untrue"] * (verdict == "refuted"))


def test_a_signed_remainder_names_the_argument_and_is_refuted_without_the_assumption(verify_pair):
    offsets = "%row = arith.addi %i, %ms : INTS\n" + WRAPPED
    sides = kernel(buffer_load(offsets)), kernel(buffer_load(offsets, "", WIDE))
    report = verify_pair(*sides)
    assert report["verdict"] == "proved"
    assert "nonnegative-arguments: %m is not negative" in report["passes"][0]["assumptions"]
    (finding,) = verify_pair(*sides, "--no-assume", "nonnegative-arguments")["findings"]
    assert finding["counterexample"]["inputs"]["%m"] < 0


def test_a_claim_that_needs_no_assumption_uses_none(verify_pair):
    offsets = TILE + "%at = arith.addi %row, %ms : INTS"
    report = verify_pair(kernel(buffer_load(offsets)), kernel(buffer_load(offsets, "", WIDE)))
    assert (report["verdict"], report["passes"][0]["assumptions"]) == ("proved", [])


def test_an_index_that_always_overflows_is_not_excused(verify_text):
    offsets = """%far = arith.constant dense<2147483632> : INTS
        %row = arith.addi %i, %far : INTS
        %by = arith.constant dense<16> : INTS
        %at = arith.remsi %row, %by : INTS"""
    assert verify_text(kernel(buffer_load(offsets, "", WIDE)))["verdict"] == "refuted"


def carrying(step):
    return f"""%step = arith.constant dense<{step}> : INTS
        %buffer = ttg.local_alloc : () -> BUFFER
        %start = tt.addptr %xs, %i : PTRS, INTS
        %end = scf.for %k = %c0 to %n step %c1 iter_args(%from = %start) -> (PTRS) : i32 {{
          %token = ttg.async_copy_global_to_local %from, %buffer {WIDE} : PTRS -> BUFFER
          %group = ttg.async_commit_group tokens %token
          %done = ttg.async_wait %group {{num = 0 : i32}}
          %next = tt.addptr %from, %step : PTRS, INTS
          scf.yield %next : PTRS
        }}""".replace(
        "BUFFER",
        "!ttg.memdesc<256xf32, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable>",
    )


def test_carried_pointers_must_stay_aligned(verify_text):
    assert verify_text(kernel(carrying(256)))["verdict"] == "proved"
    (finding,) = verify_text(kernel(carrying(258)))["findings"]
    assert "not aligned" in finding["message"]
    assert finding["counterexample"]["inputs"]["iteration of the loop on line 18"] == 1


def test_an_undecided_claim_keeps_a_run_from_proved_once(verify_pair, verify_text):
    offsets = """%floats = tt.load %out : PTRS
        %at = arith.fptosi %floats : DATA to INTS"""
    before, after = kernel(buffer_load(offsets)), kernel(buffer_load(offsets, "", WIDE))
    assert outcome(verify_pair(before, after)) == ("unknown", "contiguity-untrue")
    assert outcome(verify_text(after)) == ("unknown", "contiguity-untrue")
    assert verify_text(log("canonicalize", before, after))["passes"][0]["values"] == "not-covered"
    later = after.replace("%c1 = arith.constant 1 : i32", "")
    assert verify_pair(after, later)["verdict"] == "proved"


STRIDED = "%at = arith.muli %i, %ns : INTS"
POSITIVE = "%some = arith.cmpi sgt, %n, %c0 : i32\nllvm.intr.assume %some : i1\n"
BOUNDED = POSITIVE + "%few = arith.cmpi slt, %n, %c256 : i32\nllvm.intr.assume %few : i1\n"
SHIFTED = "%one = arith.constant dense<1> : INTS\n%at = arith.subi %i, %one : INTS\n"
FAR = "%far = arith.constant dense<4194304> : INTS\n%at = arith.muli %i, %far : INTS"


@pytest.mark.parametrize(
    ("offsets", "mask", "pointer", "in_a_pair", "in_the_pass"),
    [
        (STRIDED, "", ALIGNED, "refuted", "refuted"),
        (STRIDED, "", SMALL, "proved", "proved"),
        (POSITIVE + STRIDED, "", ALIGNED, "refuted", "proved"),
        (BOUNDED + STRIDED, "", ALIGNED, "proved", "proved"),
        (SHIFTED, "", SMALL, "refuted", "refuted"),
        (SHIFTED + "%on = arith.cmpi sge, %i, %one : INTS", ", %on", ALIGNED, "proved", "proved"),
        (SHIFTED + "%on = arith.cmpi sge, %i, %one : INTS", ", %on", SMALL, "proved", "proved"),
        (FAR, "", ALIGNED, "refuted", "refuted"),
    ],
)
def test_buffer_offsets_are_in_range(
    verify_pair, verify_text, offsets, mask, pointer, in_a_pair, in_the_pass
):
    sides = (
        kernel(pointer_load(offsets, mask), pointer),
        kernel(buffer_load(offsets, mask), pointer),
    )
    reports = verify_pair(*sides), verify_text(log("tritonamdgpu-convert-buffer-ops", *sides))
    for report, verdict in zip(reports, (in_a_pair, in_the_pass), strict=True):
        assert outcome(report) == (verdict, *["offset-out-of-range"] * (verdict == "refuted"))


def test_the_offsets_of_a_buffer_op_that_the_user_wrote_are_a_promise(verify_pair):
    swapped = STRIDED.replace("%i, %ns", "%ns, %i")
    assert (
        verify_pair(kernel(buffer_load(STRIDED)), kernel(buffer_load(swapped)))["verdict"]
        == "proved"
    )


STORE = "amdg.buffer_store %v, {}[{}] : !tt.ptr<f32> -> DATA"
SOME = f"{STRIDED}\n%v = tt.load %out : PTRS\n%c = arith.cmpi sgt, %m, %c0 : i32\n"
EITHER_STORE = (
    f"scf.if %c {{\n{STORE.format('%x', '%at')}\n}} else {{\n{STORE.format('%y', '%at')}\n}}"
)
ONE_STORE = f"%base = arith.select %c, %x, %y : !tt.ptr<f32>\n{STORE.format('%base', '%at')}"
MOVED_BASE = f"""%base = tt.addptr %x, %c4 : !tt.ptr<f32>, i32
    %four = arith.constant dense<4> : INTS
    %less = arith.subi %at, %four : INTS
    {STORE.format("%base", "%less")}"""


def with_two_outputs(body):
    return kernel(SOME + body).replace("%n: i32", "%n: i32, %y: !tt.ptr<f32>")


def test_two_buffer_ops_may_become_one_that_chooses_its_base(verify_pair):
    report = verify_pair(with_two_outputs(EITHER_STORE), with_two_outputs(ONE_STORE))
    assert outcome(report) == ("proved",)


def test_an_input_on_which_the_befores_offsets_are_out_of_range_is_no_witness(verify_pair):
    report = verify_pair(with_two_outputs(ONE_STORE), with_two_outputs(EITHER_STORE))
    assert report["verdict"] != "refuted"
    before = with_two_outputs(STORE.format("%x", "%at"))
    assert verify_pair(before, with_two_outputs(MOVED_BASE))["verdict"] == "refuted"


HINT = "{tt.divisibility = dense<16> : tensor<1xi32>}"
HINTED = f"%p = tt.addptr %x, %n {HINT} : !tt.ptr<f32>, i32"
USE = """%ps = tt.splat %p : !tt.ptr<f32> -> PTRS
        %from = tt.addptr %ps, %i : PTRS, INTS
        %v = tt.load %from : PTRS
        tt.store %out, %v : PTRS"""


def test_a_gained_hint_is_refuted_if_it_is_false(verify_pair):
    before = kernel(HINTED.replace(HINT, "") + "\n" + USE)
    (finding,) = verify_pair(before, kernel(HINTED + "\n" + USE))["findings"]
    assert finding["rule"] == "hint-untrue"
    assert finding["counterexample"]["inputs"]["%n"] % 4


def test_a_hint_may_leave_a_loop_if_its_uses_stay_in_it(verify_pair):
    loop = "scf.for %k = %c0 to %m step %c1 : i32 {\n"
    before, after = f"{loop}{HINTED}\n{USE}\n}}", f"{HINTED}\n{loop}{USE}\n}}"
    assert verify_pair(kernel(before), kernel(after))["verdict"] == "proved"
    plain = HINTED.replace(HINT, "")
    before, after = f"{before}\n{plain}\n{USE}", f"{HINTED}\n{loop}{USE}\n}}\n{USE}"
    assert outcome(verify_pair(kernel(before), kernel(after))) == ("refuted", "hint-untrue")


@pytest.mark.parametrize(("step", "verdict"), [("%c4", "proved"), ("%c1", "refuted")])
def test_a_hint_on_a_loop_argument_holds_in_every_iteration(verify_pair, step, verdict):
    loop = f"""%end = scf.for %k = %c0 to %m step %c1 iter_args(%p = %x) -> (!tt.ptr<f32>) : i32 {{
          {USE}
          %next = tt.addptr %p, {step} : !tt.ptr<f32>, i32
          scf.yield %next : !tt.ptr<f32>
        }}"""
    hinted = loop + HINT.replace("divisibility", "divisibility_arg1")
    report = verify_pair(kernel(loop), kernel(hinted))
    assert ("hint-untrue" in outcome(report)) == (verdict == "refuted")


def test_a_hint_on_a_loop_argument_stays_with_its_value(verify_pair):
    def loop(first, second):
        return kernel(f"""%p0 = tt.addptr %x, %n : !tt.ptr<f32>, i32
        %q0 = tt.addptr %o, %n : !tt.ptr<f32>, i32
        %end:2 = scf.for %k = %c0 to %m step %c1 iter_args({first} = {first}0, {second} = {second}0) -> (!tt.ptr<f32>, !tt.ptr<f32>) : i32 {{
          %v = tt.load %p : !tt.ptr<f32>
          tt.store %q, %v : !tt.ptr<f32>
          %p1 = tt.addptr %p, %m : !tt.ptr<f32>, i32
          %q1 = tt.addptr %q, %c1 : !tt.ptr<f32>, i32
          scf.yield {first}1, {second}1 : !tt.ptr<f32>, !tt.ptr<f32>
        }} {HINT.replace("divisibility", "divisibility_arg1")}""")

    assert outcome(verify_pair(loop("%p", "%q"), loop("%q", "%p"))) == ("unknown", "hint-untrue")


@pytest.mark.parametrize(("second", "verdict"), [("%m", "proved"), ("%n", "refuted")])
def test_a_hint_on_a_parameter_holds_at_every_call(verify_pair, second, verdict):
    def module(hint):
        callee = f"""tt.func private @put(%to: !tt.ptr<f32>, %by: i32 {hint}) {{
          %p = tt.addptr %to, %by : !tt.ptr<f32>, i32
          %zero = arith.constant 0.0 : f32
          tt.store %p, %zero : !tt.ptr<f32>
          tt.return
        }}"""
        calls = (
            f"tt.call @put(%o, {each}) : (!tt.ptr<f32>, i32) -> ()" for each in ("%c256", second)
        )
        return kernel("\n".join(calls), callee=callee)

    assert verify_pair(module(""), module(ALIGNED))["verdict"] == verdict


@pytest.mark.parametrize(("test", "verdict"), [("sgt", "proved"), ("ne", "refuted")])
def test_a_loop_must_execute_only_under_a_guard_that_says_so(verify_pair, test, verdict):
    def module(mark):
        return kernel(f"""%some = arith.cmpi {test}, %n, %c0 : i32
        scf.if %some {{
          scf.for %k = %c0 to %n step %c1 : i32 {{
            %p = tt.addptr %x, %k : !tt.ptr<f32>, i32
            {USE}
          }} {mark}
        }}""")

    assert verify_pair(module(""), module('{"ttg.must-execute"}'))["verdict"] == verdict


def test_a_hint_keeps_its_guard_when_its_loop_becomes_branches(verify_pair, tmp_path):
    body = f"%p = tt.addptr %x, %n {ALIGNED} : !tt.ptr<f32>, i32\n%v = tt.load %p : !tt.ptr<f32>\ntt.store %o, %v : !tt.ptr<f32>\n"
    loop = kernel(f"scf.for %k = %c0 to %m step %c1 : i32 {{\n{body}}}")
    branches = f"""cf.br ^head(%c0 : i32)
        ^head(%k: i32):
        %more = arith.cmpi slt, %k, %m : i32
        cf.cond_br %more, ^body, ^end
        ^body:
        {body}
        %next = arith.addi %k, %c1 : i32
        cf.br ^head(%next : i32)
        ^end:"""
    assert verify_pair(loop, kernel(branches), "--emit-smt", tmp_path)["verdict"] == "proved"
    assert list(tmp_path.rglob("*axis-claim*")) == []
    once_more = kernel(branches.replace("slt", "sle"))
    assert "hint-untrue" in outcome(verify_pair(loop, once_more))
