"""What counts as a witness, and what does not."""

import json
import subprocess
import sys

import pytest
from replay_samples import lanes, module, none, output, run_on, witness

from verifier.replay.arguments import KernelInput
from verifier.replay.differences import Observer
from verifier.replay.search import find_witness
from verifier.replay.support import unsupported
from verifier.replay.terms import ReplayTerms

POINTERS = "%x: *i32, %y: *i32"
LOAD, STORE = (
    "%a = tt.load %x : *i32\n",
    "%one = arith.constant 5 : i32\ntt.store %y, %one : *i32\n",
)
RETURN = "tt.return %a : i32"


def test_a_load_may_cross_a_store_only_if_buffers_are_disjoint():
    pair = POINTERS, LOAD + STORE + RETURN, STORE + LOAD + RETURN
    found = witness(*pair, may_overlap=True)
    assert output(found) == ("result 0", "1", "5")
    assert found.message == "the rewrite changes what is returned when %x and %y overlap"
    assert any("alias_of" in argument for argument in found.counterexample["arguments"])
    assert none(witness(*pair, may_overlap=False)).startswith("no difference shows on")


SCALED = f"""{lanes("p", "%x", 16, "f32")}
  %ns = tt.splat %n : i32 -> [16xi32]
  %live = arith.cmpi slt, %p_i, %ns : [16xi32]
  %v = tt.load %p : [16x*f32]
  %square = arith.mulf %v, %v : [16xf32]
  %root = math.exp %square : [16xf32]
  tt.store %p, %root, %live : [16x*f32]"""


def test_the_report_starts_where_the_sides_part():
    found = witness("%x: *f32, %n: i32", SCALED, SCALED.replace("mulf", "addf"))
    assert output(found) == ("%x[0]", "2.7182817", "7.389056")
    assert [(excerpt.underline, excerpt.label) for excerpt in found.excerpts] == [
        ("arith.addf", "after: first value that differs; element [0] is 2.0"),
        ("arith.mulf", "before: first value that differs; element [0] is 1.0"),
        ("tt.store", "after: %x[0] is 7.389056"),
        ("tt.store", "before: %x[0] is 2.7182817"),
    ]
    assert found.tables[0].rows == (("%x", "!tt.ptr<f32>", "all 1.0"), ("%n", "i32", "1"))


def test_the_first_value_that_differs_feeds_the_wrong_element():
    """`%early` differs first, but only in the lanes that the select does not take."""

    def body(padding, op):
        return f"""{lanes("p", "%x", 16, "f32")}{lanes("q", "%y", 16, "f32")}
          %half = arith.constant dense<8> : [16xi32]
          %low = arith.cmpi slt, %p_i, %half : [16xi32]
          %padding = arith.constant dense<{padding}> : [16xf32]
          %zero = arith.constant dense<0.0> : [16xf32]
          %early = tt.load %p, %low, %padding : [16x*f32]
          %late = arith.{op} %early, %early : [16xf32]
          %v = arith.select %low, %late, %zero : [16xi1], [16xf32]
          tt.store %q, %v : [16x*f32]"""

    found = witness("%x: *f32, %y: *f32", body(5.0, "mulf"), body(7.0, "addf"))
    assert [excerpt.underline for excerpt in found.excerpts[:2]] == ["arith.addf", "arith.mulf"]


def test_the_first_value_that_differs_is_followed_through_its_own_buffer():
    def body(unrelated, op):
        return f"""%v = tt.splat %a : f32 -> [4xf32]
          %other = math.{unrelated} %v : [4xf32]
          %spare = ttg.local_alloc %other : ([4xf32]) -> {{4xf32}}
          %w = arith.{op} %v, %v : [4xf32]
          %buffer = ttg.local_alloc : () -> {{2x2xf32}}
          %square = tt.reshape %w : [4xf32] -> [2x2xf32]
          ttg.local_store %square, %buffer : [2x2xf32] -> {{2x2xf32}}
          %turned = ttg.memdesc_trans %buffer {{order = array<i32: 1, 0>}} : {{2x2xf32}} -> {{2x2xf32}}
          %r = ttg.local_load %turned : {{2x2xf32}} -> [2x2xf32]
          tt.return %r : [2x2xf32]"""

    found = witness("%a: f32", body("exp", "mulf"), body("sin", "addf"))
    assert found.excerpts[0].underline == "arith.addf"


def test_the_counterexample_replays():
    arguments, after = "%x: *f32, %n: i32 {tt.divisibility = 4 : i32}", SCALED.replace("slt", "sle")
    found = witness(arguments, SCALED, after)
    example = json.loads(json.dumps(found.counterexample, allow_nan=False))
    assert example["arguments"][1]["value"] % 4 == 0
    numbers = tuple(tuple(x.get("pattern") or [x["value"]]) for x in example["arguments"])
    given = KernelInput(numbers, {}, example["program_id"], example["num_programs"])
    runs = [run_on(module(arguments, body), given) for body in (SCALED, after)]
    seen = Observer(*runs, ["%x", "%n"]).first_difference()
    assert (seen.place, seen.before.text, seen.after.text) == output(found)


def test_inputs_are_steered_to_the_edge_of_a_comparison():
    before = """
      %a = tt.load %x : *i32
      %c = arith.constant 37 : i32
      %b = arith.muli %a, %c : i32
      %d = arith.addi %b, %c : i32
      %e = arith.muli %c, %c : i32
      %f = arith.subi %n, %e : i32
      %r = arith.cmpi slt, %d, %f : i32
      tt.return %r : i1"""
    output(witness("%x: *i32, %n: i32", before, before.replace("slt", "sle")))


def test_a_hint_finds_what_the_search_cannot():
    before = "%a = arith.muli %n, %n : i32\n%c = arith.constant 1522756 : i32\n%r = arith.cmpi eq, %a, %c : i32\ntt.return %r : i1"
    pair = "%n: i32", before, "%r = arith.constant false\ntt.return %r : i1"
    none(witness(*pair))
    assert output(witness(*pair, hints=[{0: 1234}])) == ("result 0", "true", "false")


@pytest.mark.parametrize(
    ("argument", "promise"),
    [
        ("%n: i32 {tt.divisibility = 2 : i32}", ""),
        ("%n: i32", "%even = arith.cmpi eq, %a, %zero : i32\nllvm.intr.assume %even : i1"),
    ],
)
def test_preconditions_bind_a_witness(argument, promise):
    start = "%zero = arith.constant 0 : i32\n%one = arith.constant 1 : i32\n%a = arith.andi %n, %one : i32\n"
    after = start + "tt.return %zero : i32"
    none(witness(argument, f"{start}{promise}\n{RETURN}", after, hints=[{0: 1}]))
    output(witness("%n: i32", start + RETURN, after))


def test_poison_may_be_refined_but_not_brought_in():
    padded = "%zero = arith.constant 0 : i32\n%a = tt.load %x, %m, %zero : *i32\n" + RETURN
    bare = padded.replace(", %zero :", " :")
    none(witness("%x: *i32, %m: i1", bare, padded))
    assert output(witness("%x: *i32, %m: i1", padded, bare)) == ("result 0", "0", "poison")


def test_racing_stores_prove_nothing():
    racing = "%p = tt.splat %x : *i32 -> [2x*i32]\n%v = arith.constant dense<[1, 2]> : [2xi32]\ntt.store %p, %v : [2x*i32]"
    none(witness(POINTERS, racing, racing.replace("1, 2", "2, 1")))
    assert output(
        witness(POINTERS, racing.replace("1, 2", "1, 1"), racing.replace("1, 2", "2, 2"))
    )[1:] == ("1", "2")


def sum_of(first, second, third, end):
    """The terms are scaled so that every grouping rounds. `%u` is the result of a reduction."""
    return f"""
      %k = arith.constant 1.234567e+00 : f32
      %half = arith.mulf %a, %k : f32
      %halves = tt.splat %half : f32 -> [2xf32]
      %u = "tt.reduce"(%halves) <{{axis = 0 : i32}}> ({{ ^bb0(%l: f32, %m: f32):
        %sum = arith.addf %l, %m : f32
        tt.reduce.return %sum : f32 }}) : ([2xf32]) -> f32
      %v = arith.divf %b, %k : f32
      %t = arith.addf {first}, {second} : f32
      %s = arith.addf %t, {third} : f32
      {end}"""


@pytest.mark.parametrize(
    "end",
    [
        "tt.return %s : f32",
        "%r = tt.bitcast %s : f32 -> i32\ntt.return %r : i32",
        "%w = arith.subf %s, %u : f32\n%d = arith.subf %w, %v : f32\n%r = arith.cmpf ogt, %d, %c : f32\ntt.return %r : i1",
        "%w = arith.subf %s, %u : f32\n%d = arith.subf %w, %v : f32\n%e = arith.subf %d, %c : f32\n%r = arith.divf %k, %e : f32\ntt.return %r : f32",
    ],
)
def test_regrouping_is_no_witness(end):
    arguments, before = "%a: f32, %b: f32, %c: f32", sum_of("%u", "%v", "%c", end)
    assert "rounding" in none(witness(arguments, before, sum_of("%c", "%v", "%u", end)))


def test_additions_outside_any_sum_may_not_regroup():
    def body(first, second, third):
        return f"""%t = arith.addf {first}, {second} : f32
          %s = arith.addf %t, {third} : f32
          tt.return %s : f32"""

    arguments, before = "%x: f32, %up: f32, %down: f32", body("%x", "%up", "%down")
    none(witness(arguments, before, body("%up", "%x", "%down")))
    output(witness(arguments, before, body("%up", "%down", "%x")))


def test_an_integer_product_may_not_round_its_accumulator():
    product = """%fa = arith.sitofp %a : [2x2xi8] to [2x2xf32]
      %fc = arith.sitofp %c : [2x2xi32] to [2x2xf32]
      %zero = arith.constant dense<0.0> : [2x2xf32]
      %f = tt.dot %fa, %fa, {} : [2x2xf32] * [2x2xf32] -> [2x2xf32]
      %d = arith.fptosi %f : [2x2xf32] to [2x2xi32]
      %sum = arith.addi %d, %c : [2x2xi32]
      tt.return {} : [2x2xi32]"""
    before = "%d = tt.dot %a, %a, %c : [2x2xi8] * [2x2xi8] -> [2x2xi32]\ntt.return %d : [2x2xi32]"
    none(witness("%a: [2x2xi8], %c: [2x2xi32]", before, product.format("%zero", "%sum")))
    rounding = product.format("%fc", "%d")
    found = witness("%a: [2x2xi8], %c: [2x2xi32]", before, rounding)
    # The factor's cast is new too, but exact.
    assert "%fc = " in found.excerpts[0].text
    assert found.excerpts[0].label.startswith("after: first value that differs")


def test_an_overlap_that_only_supplies_large_numbers_is_not_reported():
    load = "%a = tt.load %x : *i8\n%c = tt.load %y : *i32\n"
    limited = """%most = arith.constant 16000000 : i32
      %small = arith.minsi %c, %most : i32
      tt.return %small : i32"""
    found = witness("%x: *i8, %y: *i32", load + "tt.return %c : i32", load + limited)
    assert found.message == "the rewrite changes what is returned"


@pytest.mark.parametrize(
    ("flag", "is_right"), [("contract", True), ("nnan", False), ("fast", False)]
)
def test_only_some_fastmath_flags_make_poison(flag, is_right):
    body = "%r = arith.mulf %x, %x {} : f32\ntt.return %r : f32"
    found = witness("%x: f32", body.format(""), body.format(f"fastmath<{flag}>"))
    assert none(found) if is_right else output(found)[2] == "poison"


def test_either_index_of_a_tie_is_right():
    def argmax(test):
        return f"""%i = tt.make_range {{start = 0 : i32, end = 8 : i32}} : [8xi32]
          %best:2 = "tt.reduce"(%v, %i) <{{axis = 0 : i32}}> ({{ ^bb0(%a: i32, %j: i32, %b: i32, %k: i32):
            %first = arith.cmpi {test}, %a, %b : i32
            %top = arith.select %first, %a, %b : i32
            %at = arith.select %first, %j, %k : i32
            tt.reduce.return %top, %at : i32, i32 }}) : ([8xi32], [8xi32]) -> (i32, i32)
          tt.return %best#1 : i32"""

    none(witness("%v: [8xi32]", argmax("sgt"), argmax("sge")))
    output(witness("%v: [8xi32]", argmax("sgt"), argmax("slt")))


def test_a_fault_shows_through_a_bit_cast_of_a_rounded_value():
    end = "%r = tt.bitcast %s : f32 -> i32\ntt.return %r : i32"
    output(
        witness(
            "%a: f32, %b: f32, %c: f32",
            sum_of("%u", "%v", "%c", end),
            sum_of("%u", "%u", "%c", end),
        )
    )


def test_an_overflow_that_no_rounding_explains_is_seen():
    softmax = """
      %top = arith.maxnumf %a, %b : f32
      %u = arith.subf %a, %top : f32
      %e = math.exp %u : f32
      %r = arith.divf %e, %e : f32
      tt.return %r : f32"""
    after = softmax.replace("maxnumf", "minnumf")
    hundred = 0x42C80000
    assert output(witness("%a: f32, %b: f32", softmax, after, hints=[{0: hundred}]))[2] == "nan"


def test_approximate_division_is_no_witness():
    start = "%k = arith.constant 4.900000e+01 : f32\n%one = arith.constant 1.000000e+00 : f32\n"
    before = start + "%r = arith.divf %x, %k : f32\ntt.return %r : f32"
    after = (
        start
        + "%i = tt.approx_divf %one, %k : f32\n%r = arith.mulf %x, %i : f32\ntt.return %r : f32"
    )
    assert "rounding" in none(witness("%x: f32", before, after))


def stored_twice(first, second):
    """Stores 0 to 63 twice, each time after a reshape from the given encoding."""
    text = lanes("p", "%x", 64, "i32", ", #one") + lanes("q", "%y", 64, "i32", ", #one")
    for name in dict.fromkeys((first, second)):
        text += f"""
          %i{name} = tt.make_range {{start = 0 : i32, end = 64 : i32}} : [64xi32, #{name}]
          %{name} = tt.reshape %i{name} allow_reorder : [64xi32, #{name}] -> [64xi32, #one]"""
    return (
        f"{text}\ntt.store %p, %{first} : [64x*i32, #one]\ntt.store %q, %{second} : [64x*i32, #one]"
    )


def test_a_free_order_is_one_order():
    before = stored_twice("one", "one")
    none(witness(POINTERS, before, stored_twice("two", "two")))
    found = witness(POINTERS, before, stored_twice("one", "two"))
    assert found.notes[0].endswith("none of them gives %y[1] = 2 together with %x[1] = 1")


def test_clones_that_already_differ_are_not_blamed_again():
    before, after = (module(POINTERS, stored_twice("one", "two")) for _ in range(2))
    clones = {op: 0 for op in before.ops if op.name == "tt.reshape"}
    none(find_witness(before, after, ReplayTerms(free_orders=clones, is_thorough=False)))


def test_a_pinned_order_is_its_real_order():
    found = witness(POINTERS, stored_twice("one", "one"), stored_twice("two", "two"), free=False)
    assert output(found) == ("%x[1]", "1", "2")


def test_an_order_that_no_op_of_the_after_has_is_still_allowed():
    reversing = "%one = tt.reshape %ione allow_reorder : [64xi32, #one] -> [64xi32, #one]"
    backwards = "%last = arith.constant dense<63> : [64xi32, #one]\n%one = arith.subi %last, %ione : [64xi32, #one]"
    before = stored_twice("one", "one")
    assert "free order" in none(witness(POINTERS, before, before.replace(reversing, backwards)))
    output(witness(POINTERS, before, before.replace(reversing, backwards.replace("63", "64"))))


def test_a_whole_reduction_does_not_depend_on_the_order():
    body = """
      %i = tt.make_range {start = 0 : i32, end = 64 : i32} : [64xi32, #two]
      %r = tt.reshape %i allow_reorder : [64xi32, #two] -> [64xi32, #one]
      %s = arith.muli %r, %r : [64xi32, #one]
      %a = "tt.reduce"(%s) <{axis = 0 : i32}> ({
      ^bb0(%l: i32, %m: i32):
        %t = arith.maxsi %l, %m : i32
        tt.reduce.return %t : i32
      }) : ([64xi32, #one]) -> i32
      tt.return %a : i32"""
    assert output(witness("", body, body.replace("muli", "addi"))) == ("result 0", "3969", "126")


@pytest.mark.parametrize(
    ("effect", "event"),
    [
        ("%NAME = tt.load %x {isVolatile = true} : *i32", "a volatile load of %x[0]"),
        (
            "%NAME = tt.atomic_rmw max, relaxed, gpu, %x, %n : (*i32, i32) -> i32",
            "an atomic max of %x[0]",
        ),
        ('tt.print "n" {hex = false, isSigned = array<i32: 1>} : %n : i32', "a print of 'n'"),
    ],
)
def test_a_repeated_event_is_seen(effect, event):
    once = effect.replace("NAME", "a")
    found = witness("%x: *i32, %n: i32", once, once + "\n" + effect.replace("NAME", "b"))
    assert output(found) == ("event 2", "nothing", event)


def test_a_dropped_assertion_is_seen():
    assert output(witness("%c: i1", 'tt.assert %c, "live" : i1', "")) == (
        "event 1",
        "a failure of the assertion 'live'",
        "nothing",
    )


def test_no_witness_rests_on_an_op_that_is_not_modelled():
    pure = "%a = math.cbrt %x : f32\n%b = math.cbrt %y : f32\ntt.return %a, %x : f32, f32"
    assert none(
        witness("%x: f32, %y: f32", pure, pure.replace("return %a", "return %b"))
    ).startswith("math.cbrt is not modelled")
    assert (
        output(witness("%x: f32, %y: f32", pure, pure.replace("%a, %x", "%a, %y")))[0] == "result 1"
    )
    effectful = '"my.op"(%x) : (*i32) -> ()\n'
    assert unsupported(module(POINTERS, effectful)) == "my.op"
    assert witness(POINTERS, effectful + STORE, effectful) == "my.op is not modelled"


def test_a_search_ends_early_if_an_op_that_is_not_modelled_stops_each_input():
    body = """%at = tt.extern_elementwise %n {libname = "", libpath = "", pure = true, symbol = "hash"} : (i32) -> i32
      %p = tt.addptr %x, %at : *i32, i32
      tt.store %p, %n : *i32"""
    assert "on 3 inputs, tt.store depends" in none(witness("%x: *i32, %n: i32", body, body))


def test_a_private_function_is_judged_by_its_callers():
    body = "%zero = arith.constant 0 : i32\n%a = tt.call @g(%zero) : (i32) -> i32\n" + RETURN
    callee = "tt.func private @g(%n: i32) -> i32 {{\n%c = arith.constant {} : i32\ntt.return {} : i32\n}}"
    before = module("", body, callee.format(0, "%n"))
    terms = ReplayTerms(function="g")
    none(find_witness(before, module("", body, callee.format(0, "%c")), terms))
    output(find_witness(before, module("", body, callee.format(1, "%c")), terms))


def test_the_driver_can_ask_without_importing_numpy():
    code = "import sys, verifier.replay.support, verifier.replay.terms; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
