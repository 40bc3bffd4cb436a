"""Loops whose pipelines need more than a shift. Each run is the compiler's own."""

import pytest
from edited_runs import edited_run, outcome

WRONG = {
    "a dynamic step is taken off once": ("strided", (r"subi %arg4, %20", "subi %arg4, %1")),
    "the count rounds down": ("strided", (r"divsi %27, %1", "divsi %25, %1")),
    "the count is one too many": ("strided", (r"divsi %27, %1", "divsi %26, %1")),
    "the pointer stops early": ("with_tail", (r"select %53, %62", "select %51, %62")),
    "the pointer never stops": ("with_tail", (r"yield %61, %70", "yield %61, %62")),
    "the pointer moves with no trip": ("with_tail", (r"select %29, %35, %26", "select %29, %35, %35")),
    "a hinted value is another": ("hinted", (r"select %66, %68", "select %55, %68")),
    "an atomic runs with no trip": ("scattered", (r"%70, %71, %73", "%70, %71, %cst_0")),
    "a quotient is another": ("in_groups", (r"divsi %c1_i32, %arg5", "divsi %arg5, %arg5")),
    "a fixed count is one short": ("diagonal", (r"%61 = scf.if %true", "%no = arith.constant false  %61 = scf.if %no")),
    "a loaded count is one short": ("listed", (r"subi %33, %c2_i32", "subi %33, %c1_i32")),
    "an epilogue is skipped": ("listed", (r"sge, %62, %c2_i32", "sgt, %62, %c2_i32")),
    "a share's last step is dropped": ("stream_k", (r"subi %31, %c1_i32", "subi %31, %c2_i32")),
    "a copy runs with no trip": ("jagged", (r"sgt, %arg4, %c1_i32", "sge, %arg4, %c1_i32")),
    "a head starts its sum anew": ("over_heads", (r"%arg9 = %arg7", "%arg9 = %cst_2")),
    "an older state is narrowed": ("recurrent", (r"truncf %73", "truncf %47#0")),
    "a tile ends by a later stage's count": ("persistent", (r"eq, %arg17, %31", "eq, %arg18, %31")),
    "a slot keeps its parity": ("persistent", (r"select %190, %188, %arg12", "select %190, %arg12, %arg12")),
}  # fmt: skip

BARRIER = "!ttg.memdesc<1xi64, #flat, #smem, mutable>"
SLOT = "!ttg.memdesc<32x32xf32, #shared, #smem, mutable>"
RING = SLOT.replace("<32x", "<2x32x")
BARRIER_OPS = [
    f"ttng.barrier_expect %full0, 4096, %on : {BARRIER}",
    f"ttng.arrive_barrier %full0, 1, %on : {BARRIER}",
    f"ttng.wait_barrier %full0, %c0, %on : {BARRIER}",
    "ttng.async_tma_copy_global_to_local %source[%c0, %c0] %first, %full0, %on"
    f" : !tt.tensordesc<32x32xf32, #shared>, {BARRIER} -> {SLOT}",
]


@pytest.fixture
def run_of(corpus):
    runs = corpus / "async" / "pipelined"
    return lambda name, *edits: edited_run(runs / f"{name}-3.9.0", *edits)


@pytest.mark.parametrize("name", sorted({name for name, *_ in WRONG.values()}))
def test_the_compilers_output_is_proved(verify_text, run_of, name):
    assert outcome(verify_text(run_of(name))) == "proved"


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_twin_is_refuted(verify_text, run_of, name):
    assert outcome(verify_text(run_of(*WRONG[name]))) == "refuted"


def test_a_hint_in_an_iteration_that_never_comes_needs_an_assumption(verify_text, run_of):
    (run,) = verify_text(run_of("hinted"))["passes"]
    assert any(each.startswith("harmless-hints: ") for each in run["assumptions"])
    assert outcome(verify_text(run_of("hinted"), "--no-assume", "harmless-hints")) != "proved"


def test_a_stronger_hint_on_a_value_that_is_used_is_not_proved(verify_text, run_of):
    stronger = r"(select %66, %68.*?)dense<16>", r"\1dense<4096>"
    assert outcome(verify_text(run_of("hinted", stronger))) != "proved"


@pytest.mark.parametrize("order", ["acquire", "acq_rel"])
def test_a_load_does_not_pass_an_atomic_that_acquires(verify_text, run_of, order):
    assert outcome(verify_text(run_of("scattered").replace("relaxed", order))) == "not-covered"


def test_a_load_does_not_pass_an_atomic_that_may_overlap_it(verify_text, run_of):
    report = verify_text(run_of("scattered"), "--no-assume", "distinct-pointers")
    assert outcome(report) != "proved"


@pytest.mark.parametrize("is_on", [False, True])
@pytest.mark.parametrize("op", BARRIER_OPS, ids=lambda op: op.split()[0])
def test_an_op_on_a_barrier_may_go_only_if_it_is_turned_off(verify_pair, corpus, op, is_on):
    """An unknown op on the ring leaves the two sides no synchronous form."""
    fork = "%total = ttg.warp_specialize"
    text = (corpus / "async" / "partitions-ok.ttgir").read_text()
    after = text.replace(fork, f'"x.look"(%ring) : ({RING}) -> ()\n{fork}')
    extra = f"""%on = arith.constant {str(is_on).lower()}
    %first = ttg.memdesc_index %ring[%c0] : {RING} -> {SLOT}\n{op}\n"""
    before = after.replace(fork, extra + fork)
    assert ("value-changed" in verify_pair(before, after)["proved"]) != is_on
