"""A witness keeps to what a pass may assume, and lost precision has one. Each case has its twin."""

import pytest
from replay_samples import none, output, reason, witness

ROW = "[8xf32]"


def reduced(element, combiner, shuffled=False):
    """Reduces `%a`, in its own order or in another."""
    row = f"[8x{element}]"
    return f"""%order = arith.constant dense<[ {"5, 0, 3, 6, 1, 4, 7, 2" if shuffled else "0, 1, 2, 3, 4, 5, 6, 7"}]> : [8xi32]
      %b = tt.gather %a[%order] {{axis = 0 : i32}} : ({row}, [8xi32]) -> {row}
      %r = "tt.reduce"(%b) <{{axis = 0 : i32}}> ({{
      ^bb0(%u: {element}, %v: {element}):
        {combiner}
        tt.reduce.return %t : {element}
      }}) : ({row}) -> {element}
      tt.return %r : {element}"""


def test_a_combiner_that_is_not_associative_has_no_one_result():
    capped = (
        "%k = arith.constant 100 : i32\n%s = arith.addi %u, %v : i32\n%t = arith.minsi %s, %k : i32"
    )
    none(witness("%a: [8xi32]", reduced("i32", capped), reduced("i32", capped, shuffled=True)))
    larger = "%k = arith.cmpi {}, %u, %v : i32\n%t = arith.select %k, %u, %v : i32".format
    assert output(witness("%a: [8xi32]", *(reduced("i32", larger(x)) for x in ("sgt", "ugt"))))


def seeded(seed):
    ending = f"%k = arith.constant {seed} : f32\n%m = arith.maxnumf %r, %k : f32\ntt.return %m"
    maximum = reduced("f32", "%t = arith.maxnumf %u, %v : f32")
    return f"%a: {ROW}", maximum, maximum.replace("tt.return %r", ending)


def test_a_maximum_of_nans_alone_counts_only_if_it_is_allowed():
    none(witness(*seeded("0xFF800000"), may_be_all_nan=False))
    assert output(witness(*seeded("0xFF800000"), may_be_all_nan=True))[1:] == ("nan", "-inf")
    assert output(witness(*seeded("0.0"), may_be_all_nan=False))[2] == "0.0"


def test_a_clamp_may_give_either_bound_where_they_cross():
    arguments, ending = f"%a: {ROW}, %low: {ROW}, %high: {ROW}", f" : {ROW}\ntt.return %r : {ROW}"
    clamp = ("%r = tt.clampf %a, {}, {}, propagateNan = none" + ending).format
    by_hand = f"%m = arith.minnumf %a, %high : {ROW}\n%r = arith.maxnumf %m, %low{ending}"
    none(witness(arguments, clamp("%low", "%high"), by_hand))
    assert output(witness(arguments, clamp("%low", "%high"), clamp("%high", "%low")))


def test_a_loaded_bound_does_not_overflow_where_that_is_assumed():
    """The after tests the second trip ahead of the loop, as a pipeline's prologue does."""

    def body(early):
        return f"""%first = tt.load %bounds : *i32
          %c64 = arith.constant 64 : i32
          %next = arith.addi %first, %c64 : i32
          %is_due = arith.cmpi slt, %next, %first : i32
          {"%ahead = tt.load %x, %is_due : *i32" * early}
          scf.for %i = %first to %first step %c64 : i32 {{
          }}
          %again = arith.sitofp %first : i32 to {"f32" if early else "f64"}"""

    pair = "%bounds: *i32, %x: *i32", body(early=False), body(early=True)
    none(witness(*pair, may_overflow=False))
    assert reason(witness(*pair, may_overflow=True)).endswith("all that the before touches")


def through(wide, narrow, value):
    return f"""%short = arith.truncf {value} : [8x{wide}] to [8x{narrow}]
      %r = arith.extf %short : [8x{narrow}] to [8x{wide}]
      tt.return %r : [8x{wide}]"""


@pytest.mark.parametrize(("wide", "narrow"), [("f32", "f16"), ("f32", "bf16"), ("f64", "f32")])
def test_a_detour_through_a_narrower_float_has_a_witness(wide, narrow):
    arguments, square = f"%a: [8x{wide}]", f"%s = arith.mulf %a, %a : [8x{wide}]\n"
    direct, detour = f"{square}tt.return %s : [8x{wide}]", square + through(wide, narrow, "%s")
    assert "%short = " in witness(arguments, direct, detour).excerpts[0].text
    assert output(witness(arguments, detour, direct))


def test_a_regrouped_sum_may_round_to_the_next_narrow_float():
    def body(shuffled):
        total = reduced("f32", "%t = arith.addf %u, %v : f32", shuffled)
        return total.replace(
            "tt.return %r : f32", "%h = arith.truncf %r : f32 to bf16\ntt.return %h : bf16"
        )

    none(witness(f"%a: {ROW}", body(shuffled=False), body(shuffled=True)))


def test_another_rounding_mode_has_a_witness():
    cast = f"%r = tt.fp_to_fp %a, rounding = {{}} : {ROW} -> [8xf16]\ntt.return %r : [8xf16]".format
    assert output(witness(f"%a: {ROW}", cast("rtne"), cast("rtz")))


def test_a_new_op_is_blamed_and_not_its_constant():
    def body(op, by):
        return f"%k = arith.constant {by} : i32\n%r = arith.{op} %a, %k : i32\ntt.return %r : i32"

    def blamed(after):
        return witness("%a: i32", body("divsi", 8), after).excerpts[0].text.strip()

    assert blamed(body("shrsi", 3)).startswith("%r = arith.shrsi")
    assert blamed(body("divsi", 4)).startswith("%k = arith.constant 4")


def test_a_later_wait_does_not_mend_a_dot_that_was_stored_too_early():
    wait = "%w = ttng.warp_group_dot_wait %d {pendings = 0 : i32} : [8x8xf32]\n"

    def body(steps):
        return f"""%zero = arith.constant dense<0.0> : [8x8xf32]
          %out = ttg.local_alloc : () -> {{8x8xf32}}
          %d = ttng.warp_group_dot %a, %a, %zero {{isAsync = true}} : {{8x8xf16}} * {{8x8xf16}} -> [8x8xf32]
          {steps}
          %r = ttg.local_load %out : {{8x8xf32}} -> [8x8xf32]
          tt.return %r : [8x8xf32]"""

    def store(value):
        return f"ttg.local_store {value}, %out : [8x8xf32] -> {{8x8xf32}}\n"

    found = witness("%a: {8x8xf16}", body(wait + store("%w")), body(store("%d") + wait))
    assert reason(found) == "ttg.local_store uses the result of ttng.warp_group_dot before its wait"


def test_a_divisor_that_was_poison_may_become_zero():
    def body(other):
        return f"""%zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %by = tt.load %x, %is_on{other} : *i32
          %quotient = arith.divsi %one, %by : i32
          tt.store %x, %quotient, %is_on : *i32"""

    arguments = "%x: *i32, %is_on: i1"
    none(witness(arguments, body(""), body(", %zero")))
    assert reason(witness(arguments, body(", %one"), body(", %zero"))) == "a division by zero"
