"""Faults that a run of a skeleton could lose: in what it forgets, excuses or takes for granted."""

import pytest
from protocol_programs import BARRIER, POINTERS, SLOT, TILE, log
from scheduled_rewrites import (
    COMMIT,
    READ,
    WAIT,
    WORDS,
    copy,
    forked,
    looping_mma,
    module,
    when,
)
from unfollowed_rewrites import counting_a_masked_copy

from verifier import api

LAST_WAIT = WAIT.replace("%done", "%all")
NEW = f"%bar = ttg.local_alloc : () -> {BARRIER}"
INIT, ARRIVE = (f"ttng.{name}_barrier %bar, 1 : {BARRIER}" for name in ("init", "arrive"))
TAKE, FREE = f"ttng.wait_barrier %bar, %c0 : {BARRIER}", f"ttg.local_dealloc %bar : {BARRIER}"


def checked(text, **options):
    rules = api.Selection(only=("async-protocol",))
    return api.verify_text(text, api.Options(rules=rules, **options))


def assumed(text):
    return [each.partition(":")[0] for each in checked(text).module_assumptions]


# A loop's head forgets the loaded word, so only the view itself tells the two paths apart.

PENDING = f"""%pending = ttg.local_alloc : () -> {SLOT}
%ready = ttg.local_alloc %zero : ({TILE}) -> {SLOT}
%copy = ttg.async_copy_global_to_local %at, %pending : {POINTERS} -> {SLOT}\n{COMMIT}"""
NUMBERS = "%first = arith.constant 0 : i32\n%one = arith.constant 1 : i32"


def choosing(views, suffix=""):
    return f"""{NUMBERS}\n%word = tt.load %flag{suffix} : !tt.ptr<i32>
%is = arith.cmpi eq, %word, %first : i32
%view = arith.select %is, {views[0]}{suffix}, {views[1]}{suffix} : {SLOT}"""


def idling(counter, suffix=""):
    wait = f"ttng.wait_barrier %bar{suffix}, %one : {BARRIER}"
    return f"scf.for {counter} = %first to %n{suffix} step %one : i32 {{\n{wait}\n}}"


def through_a_wait(views):
    wait = f"%slot = ttng.warp_group_dot_wait %view {{pendings = 0 : i32}} : {SLOT}"
    return module(PENDING, NEW, INIT, choosing(views), idling("%i"), wait, READ, LAST_WAIT)


def through_an_else_of_one_partition(views):
    default = f"{NUMBERS}\n{idling('%i')}\n{when('%c', idling('%j'))}"
    partition = f"""{choosing(views, ".p")}\n{idling("%i", ".p")}
%slot = scf.if %c.p -> ({SLOT}) {{\n{idling("%j", ".p")}\nscf.yield %ready.p : {SLOT}
}} else {{\nscf.yield %view : {SLOT}\n}}
%tile = ttg.local_load %slot : {SLOT} -> {TILE}\ntt.store %out.p, %tile : {POINTERS}"""
    captures = [("%pending", SLOT), ("%ready", SLOT), ("%bar", BARRIER), ("%out", POINTERS)]
    captures += [("%n", "i32"), ("%c", "i1"), ("%flag", "!tt.ptr<i32>")]
    return module(PENDING, NEW, INIT, forked(default, partition, captures), LAST_WAIT)


@pytest.mark.parametrize("write", [through_a_wait, through_an_else_of_one_partition])
def test_a_view_that_is_only_handed_on_lives_through_a_loop(write):
    assert checked(write(("%ready", "%ready"))).verdict == "proved"
    assert checked(write(("%ready", "%pending"))).verdict == "partial"
    assert checked(write(("%pending", "%ready"))).verdict == "partial"


def named_twice(second):
    row = "!ttg.memdesc<2x1xi64, #flat, #smem, mutable>"
    views = {
        "whole": f"ttg.memdesc_reinterpret %row : {row} -> {BARRIER}",
        "next": f"ttg.memdesc_index %row[%c1] : {row} -> {BARRIER}",
    }
    start = f"""%row = ttg.local_alloc : () -> {row}\n%other = {views[second]}
%bar = ttg.memdesc_index %row[%c0] : {row} -> {BARRIER}"""
    twice = (f"{line}\n{line.replace('%bar', '%other')}" for line in (INIT, ARRIVE))
    return module(start, *twice, TAKE)


def allocated_in_each_trip(init):
    first = "%is = arith.cmpi eq, %k, %c0 : i32"
    loop = "scf.for %k = %c0 to %n step %c1 : i32 {"
    return module(loop, NEW, first, init, TAKE.replace("%c0", "%c1"), "}")


def freed_by_a_partition(inside, outside):
    wait = TAKE.replace("%c0", "%c1")
    return module(NEW, INIT, forked(wait, inside, [("%bar", BARRIER)]), outside)


def calling(*lines):
    start = f"%at = tt.splat %source : !tt.ptr<f32> -> {POINTERS}"
    body = "\n".join((start, "%c0 = arith.constant 0 : i32", *lines, "tt.return"))
    callee = f"tt.func private @f(%source: !tt.ptr<f32>) attributes {{noinline = true}} {{\n{body}\n}}"  # fmt: skip
    return module("tt.call @f(%source) : (!tt.ptr<f32>) -> ()", target="cuda:100", callee=callee)


def steered_by(source):
    return module(copy(), f"%p = {source}", when("%p", WAIT), LAST_WAIT, READ)


SIGNAL = f"ttng.tc_gen5_commit %bar : {BARRIER}"
CLEAR = f"%words = arith.constant dense<0> : {WORDS}\nttg.local_store %words, %bar : {WORDS} -> {BARRIER}"  # fmt: skip
TWINS = {
    "a barrier has two views": (named_twice("whole"), named_twice("next")),
    "a barrier is allocated anew": tuple(map(allocated_in_each_trip, (when("%is", INIT), INIT))),
    "a barrier is freed under a wait": (
        freed_by_a_partition(FREE.replace("%bar", "%bar.p"), ""),
        freed_by_a_partition("", FREE),
    ),
    "a barrier is freed under a commit": (
        module(NEW, INIT, SIGNAL, FREE, target="cuda:100"),
        module(NEW, INIT, SIGNAL, TAKE, FREE, target="cuda:100"),
    ),
    "a barrier is overwritten": (
        module(NEW, INIT, ARRIVE, CLEAR, TAKE),
        module(NEW, INIT, ARRIVE, TAKE),
    ),
    "a parity is 3": tuple(module(NEW, INIT, TAKE.replace("%c0", n)) for n in ("%c3", "%c1")),
    "poison steers a wait": (steered_by("ub.poison : i1"), steered_by("arith.constant true")),
    "a callee leaves a copy pending": (calling(copy()), calling(copy(), WAIT)),
    "a callee leaves a commit pending": (
        calling(NEW, INIT, SIGNAL),
        calling(NEW, INIT, SIGNAL, TAKE),
    ),
}


@pytest.mark.parametrize(("wrong", "right"), TWINS.values(), ids=TWINS)
def test_only_the_right_module_is_proved(wrong, right):
    assert (checked(wrong).verdict, checked(right).verdict) == ("partial", "proved")


def test_a_module_is_not_proved_on_the_strength_of_a_later_pipeliner():
    (open_rule,) = checked(looping_mma("is_async, ")).open_rules
    assert "pipeliner" in open_rule.reason


@pytest.mark.parametrize("count", [0, 1])
def test_a_module_names_the_assumption_of_a_wait_that_counts_a_masked_copy(count):
    assert assumed(counting_a_masked_copy(count)[-1]) == ["no-skipped-copies"] * count


@pytest.mark.parametrize("is_widened", [True, False])
def test_a_difference_of_widened_sums_is_known_only_if_nothing_overflows(is_widened):
    sums = "%up = arith.addi %n, %c1 : i32"
    if is_widened:
        sums += """\n%high = arith.extsi %up : i32 to i64\n%low = arith.extsi %n : i32 to i64
%gap = arith.subi %high, %low : i64\n%none = arith.constant 0 : i64
%wraps = arith.cmpi slt, %gap, %none : i64"""
    else:
        sums += "\n%gap = arith.subi %up, %n : i32\n%wraps = arith.cmpi slt, %gap, %c0 : i32"
    text = module(copy(), sums, "scf.if %wraps {\n} else {", WAIT, "}", READ, LAST_WAIT)
    assert checked(text).verdict == "proved"
    assert assumed(text) == ["no-index-overflow"] * is_widened
    withdrawn = checked(text, no_assume=frozenset([api.Assumption.NO_INDEX_OVERFLOW]))
    assert withdrawn.verdict == ("partial" if is_widened else "proved")


@pytest.mark.parametrize(("shift", "values"), [("%c1", "proved"), ("%n", "refuted")])
def test_poison_may_not_decide_whether_a_synchronous_mma_runs(verify_text, shift, values):
    before = looping_mma("")
    predicate = f"%o = arith.shli %c1, {shift} : i32\n%p = arith.cmpi ne, %o, %c0 : i32\nscf.for"
    after = before.replace("scf.for", predicate).replace("%true, %true", "%true, %p")
    assert verify_text(log("canonicalize", before, after))["passes"][0]["values"] == values
