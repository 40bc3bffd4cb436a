"""Descriptors that become tensor maps or pointers. Each run is the compiler's own."""

import pytest
from edited_runs import edited_run, outcome

TENSOR_MAPS = ["lowered", "ring", "ring-on-condition", "ring-of-stores", "one-for-each-group"]
POINTERS = ["arguments", "arguments-3.4.0", "rows", "block-pointers-3.6.0"]
WRITE, ACQUIRE = r" *ttng.tensormap_create .*\n", r" *ttng.tensormap_fenceproxy_acquire .*\n"

WRONG = {
    "the sizes change places": ("lowered", (r"\[%c64_i32, %m\]", "[%m, %c64_i32]")),
    "a stride counts elements": ("ring", (r"constant 128 : i64", "constant 64 : i64")),
    "a map pads with NaN": ("lowered", ("fill_mode = 0", "fill_mode = 1")),
    "a map of another tensor": ("lowered", (r"(tensormap_create %\w+), %A", r"\1, %B")),
    "a mask lets the end through": ("rows", ("cmpi slt", "cmpi sle")),
    "a mask drops the first column": ("rows", (r"sge(, .* : tensor<1x1x64xi64>)", r"sgt\1")),
    "a gather pads with zero": ("rows", ("0x7FC00000", "0.0")),
    "a block moves backwards": ("block-pointers-3.6.0", (r"addi (%151#1)", r"subi \1")),
    "a block pads with NaN": ("block-pointers-3.6.0", ("0.000000e.00 : f16", "0x7E00 : f16")),
}  # fmt: skip
# The replay knows nothing of these.
SUBTLE = {
    "no acquire": ("lowered", (ACQUIRE, "")),
    "an early acquire": ("lowered", (f"({WRITE})({ACQUIRE})", r"\2\1")),
    "no acquire in the loop": ("ring-of-stores", (ACQUIRE, "")),
    "another map is acquired": ("ring", (r"acquire %37", "acquire %12")),
    "an acquire on another condition": ("ring", (r"scf.if %acc_23( {\s*ttng.tensormap_fence)", r"scf.if %acc_25\1")),
    "a write on another condition": ("ring", (r"scf.if %acc_23( {\s*ttng.tensormap_create)", r"scf.if %acc_25\1")),
    "a map rounds to tf32": ("ring-of-stores", ("elem_type = 7", "elem_type = 11")),
    "a map is interleaved": ("lowered", ("interleave_layout = 0", "interleave_layout = 1")),
    "a map skips elements": ("lowered", (r"\[%c1_i32, %c1_i32\]", "[%c1_i32, %c2_i32]")),
    "the scratch is too small": ("ring", ("nbytes = 384", "nbytes = 256")),
    "the scratch is misaligned": ("lowered", ("alignment = 128", "alignment = 64")),
    "the scratch is another's": ("lowered", ("nbytes = 128 : i32", "nbytes = 128 : i32, third_party_allocation")),
    "a box is not constant": ("lowered", (r"\[%c64_i32, %c64_i32\], \[%c64", "[%m, %c64_i32], [%c64")),
    "the slots overlap": ("ring", (r"muli %arg10, %c128_i32", "muli %arg10, %c64_i32")),
    "a ring too short for its loads": ("ring", (r"sge, %39, %c3_i32", "sge, %39, %c1_i32")),
    "a ring starts at a slot in use": ("ring", (r"%arg10 = %c2_i32", "%arg10 = %c1_i32")),
    "a ring too short for its stores": ("ring-of-stores", (r"sge, %39, %c2_i32", "sge, %39, %c1_i32")),
    "another rounding to tf32": ("arguments", ("dense<4095>", "dense<4094>")),
    "a reduction is relaxed": ("arguments", ("release", "relaxed")),
}  # fmt: skip


@pytest.fixture
def checked(verify_text, corpus):
    def check(name, *edits):
        # The acquire in its loop holds a barrier, and its log lacks the pass that places barriers.
        options = ["--skip-rule", "ordering-lost"] * (name == "lowered")
        log = edited_run(corpus / "descriptors" / "runs" / name, *edits)
        return outcome(verify_text(log, *options))

    return check


@pytest.mark.parametrize("name", TENSOR_MAPS + POINTERS)
def test_the_compilers_output_is_proved(checked, name):
    assert checked(name) == "proved"


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_twin_is_refuted(checked, name):
    assert checked(*WRONG[name]) == "refuted"


@pytest.mark.parametrize("name", SUBTLE)
def test_a_subtle_twin_is_not_proved(checked, name):
    assert checked(*SUBTLE[name]) != "proved"


def test_a_release_that_passes_flags_must_keep_them(checked):
    dropped = [(r", %d\.roundF32ToTF32(_6)?: i1", "")] * 2
    constants = (
        "%d.roundF32ToTF32 = arith.constant false\n%d.roundF32ToTF32_6 = arith.constant false"
    )
    assert checked("arguments", *dropped, (r"(@host.*\n)", rf"\1{constants}\n")) != "proved"


def test_fields_without_flags_need_a_named_assumption(verify_text, corpus):
    log = edited_run(corpus / "descriptors" / "runs" / "arguments-3.4.0")
    (run,) = verify_text(log)["passes"]
    assert any(each.startswith("plain-descriptors:") for each in run["assumptions"])
    assert outcome(verify_text(log, "--no-assume", "plain-descriptors")) != "proved"
