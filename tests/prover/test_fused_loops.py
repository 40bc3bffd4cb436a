"""Nests that tritongpu-fuse-nested-loops flattens: the compiler's own runs, and small nests."""

import pytest
from edited_runs import edited_run, outcome
from fused_rewrites import REWRITES
from protocol_programs import log

TILES, LAGGING = "grouped_tiles-3.9.0", "grouped_tiles-3.4.0"
UNEVEN, FIXED = "uneven_rounds-3.9.0", "fixed_lengths-3.9.0"
WRONG = {
    "a round is missing": (TILES, (r"arith.ceildivsi %15", "arith.divsi %15")),
    "the rounds are not whole": (TILES, (r"muli %16, %21", "addi %16, %21")),
    "the phase starts late": (TILES, (r"%arg7 = %c0_i32_6", "%arg7 = %c1_i32")),
    "the phase skips": (TILES, (r"addi %arg7, %c1_i32_16", "addi %arg7, %c8_i32")),
    "the phase wraps to 1": (TILES, (r"select %39, %c0_i32_18", "select %39, %c1_i32")),
    "the phase wraps late": (TILES, (r"eq, %arg7, %38", "eq, %arg7, %28#5")),
    "the loop skips": (TILES, (r"step %c1_i32_12", "step %c8_i32")),
    "the prologue runs second": (TILES, (r"eq, %arg7, %26", "eq, %arg7, %c1_i32")),
    "the epilogue runs first": (TILES, (r"eq, %arg7, %34", "eq, %arg7, %26")),
    "the epilogue never runs": (TILES, (r"eq, %arg7, %34", "eq, %arg7, %28#5")),
    "the epilogue runs once in all": (TILES, (r"eq, %arg7, %34", "eq, %arg6, %34")),
    "the body takes the last round's row": (TILES, (r"addi %28#2, %28#0", "addi %arg15, %28#0")),
    "the body counts all iterations": (TILES, (r"addi %28#2, %28#0", "addi %28#2, %arg6")),
    "an else drops the product": (TILES, (r"yield %arg9, %33#1", "yield %arg9, %arg13")),
    "an else forgets the row": (TILES, (r"%arg14, %arg15, %arg8", "%arg14, %c0_i32, %arg8")),
    "the slots are crossed": (TILES, (r"%28#1, %28#2 :", "%28#2, %28#1 :")),
    "the counter is not passed on": (TILES, (r"%28#5, %33#0,", "%28#5, %28#0,")),
    "the length is halved after a round": (TILES, (r"%arg10, %21 :", "%arg10, %c1_i32 :")),
    "a lagging phase starts at 0": (LAGGING, (r"%arg7 = %c-1_i32", "%arg7 = %c0_i32")),
    "a stage tests the lagging phase": (LAGGING, (r"eq, %30, %39", "eq, %arg7, %39")),
    "a summed length is not the round's": (UNEVEN, (r"maxsi %15, %c1_i32", "maxsi %arg6, %c1_i32")),
    "the sum starts at 1": (UNEVEN, (r"%arg7 = %11", "%arg7 = %c1_i32")),
    "the body misses the first phase": (TILES, ("scf.if %true", "scf.if %32"), ("sge, %arg7, %26", "sge, %arg7, %c1_i32")),
    "the body outlasts the epilogue": (TILES, ("scf.if %true", "scf.if %32"), (r"eq, %arg7, %34", "eq, %arg7, %c1_i32")),
    "the total of fixed rounds is short": (FIXED, (r"muli %6, %11", "muli %11, %11")),
}  # fmt: skip


@pytest.fixture
def checked(verify_text, corpus):
    runs = corpus / "async" / "fused"
    return lambda name, *edits: outcome(verify_text(edited_run(runs / name, *edits)))


@pytest.mark.parametrize("name", [TILES, LAGGING, UNEVEN, FIXED])
def test_the_compilers_output_is_proved(checked, name):
    assert checked(name) == "proved"


def test_a_body_that_runs_for_a_range_of_phases_is_proved(checked):
    assert checked(TILES, ("scf.if %true", "scf.if %32")) == "proved"


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_twin_is_refuted(checked, name):
    assert checked(*WRONG[name]) == "refuted"


@pytest.mark.parametrize("name", REWRITES)
def test_only_the_right_twin_of_a_small_nest_is_proved(verify_text, name):
    pass_name, before, wrong, right = REWRITES[name]
    assert outcome(verify_text(log(pass_name, before, right))) == "proved"
    assert outcome(verify_text(log(pass_name, before, wrong))) in ("refuted", "not-covered")
