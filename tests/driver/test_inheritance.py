"""A fault is blamed on the pass that brought it in, and on no later pass that carries it along."""

import random
import re

import pytest
from report_samples import module

HEADER = "// -----// IR Dump Before Pass: {} ('builtin.module' operation) //----- //\n"
FIRST, SECOND = "tritongpu-coalesce", "tritongpu-remove-layout-conversions"
ROWS = "tensor<8x8xi32, #rows>"
WIDE = "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [2], order = [0]}>"
QUADS = "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"


def reshape(name, source, encoding, line):
    return f'%{name} = tt.reshape %{source} : {ROWS} -> tensor<64xi32, {encoding}> loc("k.py":{line}:1)'


def iota(name, start, encoding, line):
    range_ = f"{{end = {start + 64} : i32, start = {start} : i32}}"
    return f'%{name} = tt.make_range {range_} : tensor<64xi32, {encoding}> loc("k.py":{line}:1)'


def conflict(name, source, encoding, line):
    written = ROWS if encoding == "#flat" else "tensor<8x8xi32>"
    return f'%{name} = arith.addi %{source}, %{source} : {written} loc("k.py":{line}:1)'


def good(name, source, line):
    return reshape(name, source, "#flat", line)


def bad(name, source, line):
    return reshape(name, source, "#pairs", line)


def loop(*ops):
    head = f"%l = scf.for %i = %n to %n step %n iter_args(%t = %x) -> ({ROWS}) : i32 {{"
    return [head, *ops, f"scf.yield %t : {ROWS}", "}"]


@pytest.fixture(params=["located", "no locations"])
def blamed(request, verify_text):
    """The pass of each finding, in a log whose two passes give the second and third snapshot."""

    def run(*snapshots):
        texts = [ops if isinstance(ops, str) else module(*ops) for ops in snapshots]
        names = (FIRST, SECOND, "cse")
        text = "".join(HEADER.format(n) + t for n, t in zip(names, texts, strict=True))
        if request.param != "located":
            text = re.sub(r" loc\(.*\)", "", text)
        return [f["pass"] for f in verify_text(text, "--skip-rule", "value-changed")["findings"]]

    return run


@pytest.mark.parametrize(
    "last",
    [
        [bad("renamed", "x", 1), good("b", "y", 2)],
        [good("b", "y", 2), bad("a", "x", 1)],
        [reshape("a", "x", QUADS, 1), good("b", "y", 2)],
        [bad("a", "x", 1), good("b", "y", 2), bad("clone", "x", 1)],
        [bad("a", "x", 1), reshape("clone", "x", QUADS, 1), good("b", "y", 2)],
        [*loop(bad("a", "t", 1)), good("b", "y", 2)],
        [bad("a", "x", 1), *loop(bad("peeled", "t", 1)), good("b", "y", 2)],
        [bad("a", "x", 1).replace(" : ", " {loop.stage = 1 : i32} : "), good("b", "y", 2)],
        [f"%c = ttg.convert_layout %x : {ROWS} -> {ROWS}", bad("a", "c", 1), good("b", "y", 2)],
    ],
    ids=["rename", "move", "re-encode", "clone", "both", "sink", "peel", "annotate", "convert"],
)
def test_an_inherited_fault_is_not_reported_again(blamed, last):
    start = [good("a", "x", 1), good("b", "y", 2)]
    assert blamed(start, [bad("a", "x", 1), good("b", "y", 2)], last) == [FIRST]


@pytest.mark.parametrize(
    "last",
    [
        [good("a", "x", 1), bad("b", "y", 2)],
        [bad("a", "y", 2), good("b", "x", 1)],
        [bad("b", "y", 2)],
        [bad("a", "x", 1), bad("b", "y", 2)],
        [bad("a", "x", 1), bad("clone", "x", 1), bad("b", "y", 2)],
    ],
    ids=["swap", "swap and rename", "drop", "second", "second and clone"],
)
def test_a_fault_in_another_op_is_new(blamed, last):
    start = [good("a", "x", 1), good("b", "y", 2)]
    assert blamed(start, [bad("a", "x", 1), good("b", "y", 2)], last) == [FIRST, SECOND]


def test_a_new_faulty_op_in_place_of_the_old_one_is_new(blamed):
    assert blamed([good("a", "x", 1)], [bad("a", "x", 1)], [bad("a", "y", 2)]) == [FIRST, SECOND]


def test_a_sound_twin_that_is_broken_is_no_clone(blamed):
    snapshots = (
        [a("a", "x", 1), b("b", "x", 2)] for a, b in [(good, good), (bad, good), (bad, bad)]
    )
    assert blamed(*snapshots) == [FIRST, SECOND]


def test_a_conflict_that_replaces_another_is_new(blamed):
    def ops(first, second):
        return [conflict("a", "x", first, 1), conflict("b", "y", second, 2)]

    assert blamed(ops("#flat", "#flat"), ops("", "#flat"), ops("#flat", "")) == [FIRST, SECOND]


def test_a_wrong_encoding_is_followed_through_its_values(blamed):
    def ops(first, second):
        return [iota("a", 0, first, 1), iota("b", 64, second, 2)]

    right = ops("#flat", "#flat")
    assert blamed(right, ops(WIDE, WIDE), ops(WIDE, WIDE)[1:]) == [FIRST]
    assert blamed(right, ops("#flat", WIDE), ops(WIDE, WIDE)) == [FIRST]
    assert blamed(right, ops(WIDE, "#flat"), ops("#flat", WIDE)) == [FIRST, SECOND]


def test_an_inlined_fault_is_not_reported_again(blamed):
    def calling(op):
        callee = f"tt.func private @f(%z: {ROWS}) {{\n{op}\ntt.return\n}}\n  tt.func @kernel"
        calls = (f"tt.call @f(%{value}) : ({ROWS}) -> ()" for value in "xy")
        return module(*calls).replace("tt.func @kernel", callee)

    inlined = [bad("a", "x", 7), bad("b", "y", 8)]
    assert blamed(calling(good("a", "z", 1)), calling(bad("a", "z", 1)), inlined) == [FIRST]


@pytest.mark.parametrize("seed", range(20))
def test_a_pass_is_blamed_for_exactly_the_ops_that_it_breaks(blamed, seed):
    rng = random.Random(seed)
    sums = [f"%s{n + 1} = arith.addi %{f's{n}' if n else 'x'}, %y : {ROWS}" for n in range(6)]
    was_bad, is_bad = ({n for n in range(1, 7) if rng.random() < 0.5} for _ in range(2))

    def ops(faulty, clones=()):
        made = [(n, bad if n in faulty else good) for n in (*range(1, 7), *clones)]
        rng.shuffle(made)
        return sums + [make(f"r{at}", f"s{n}", n) for at, (n, make) in enumerate(made)]

    found = blamed(ops(()), ops(was_bad), ops(is_bad, was_bad & is_bad))
    assert found == [FIRST] * len(was_bad) + [SECOND] * len(is_bad - was_bad)


@pytest.mark.parametrize(("fault", "other"), [("#pairs", QUADS), ("#made.up<1>", "#made.up<2>")])
def test_a_pass_that_changes_a_faulty_op_is_not_proved(verify_text, fault, other):
    def outcome(last):
        given = [reshape("a", "x", fault, 1)]
        made = [reshape("a", "x", last, 1), good("b", "y", 2)]
        text = HEADER.format(FIRST) + module(good("a", "x", 1))
        text += HEADER.format(SECOND) + module(*given) + HEADER.format("cse") + module(*made)
        report = verify_text(text, "--pass", SECOND)
        return report["verdict"], report["passes"][-1]["values"]

    assert outcome(fault) == ("proved", "proved")
    assert outcome(other) == ("partial", "not-covered")
