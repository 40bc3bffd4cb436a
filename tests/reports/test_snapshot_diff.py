"""Which lines of two snapshots the HTML report shows as changed."""

import random

import pytest
from report_samples import GOOD, GOOD_RESHAPE, module

from verifier.core.source import Source
from verifier.reports.line_pairs import paired
from verifier.reports.snapshot_diff import Change, rows_between

LOADS = ["%a = tt.load %p : !tt.ptr<i32>", "%b = tt.load %p : !tt.ptr<i32>"]
SUBTRACT = "%d = arith.subi %a, %b : i32"


def changes(before, after, kinds=(Change.PLACEMENT, Change.COMPUTATION)):
    """The two texts and the remark of each changed row."""
    sources = Source("k", before), Source("k", after)
    return [
        (*(n and s.lines[n].strip() for s, n in zip(sources, row, strict=False)), row.remark)
        for row in rows_between(*sources)
        if row.change in kinds
    ]


def test_renamed_values_and_aliases_are_no_change():
    renamed = GOOD.replace("#flat", "#t").replace("#pairs", "#flat").replace("#t ", "#pairs ")
    renamed = renamed.replace("#t>", "#pairs>").replace("%x", "%other").replace("%a", "%7")
    assert changes(GOOD, renamed) == []


def test_swapped_operands_are_a_change_even_if_the_line_reads_the_same():
    swapped = SUBTRACT.replace("%a, %b", "%b, %a")
    assert changes(module(*LOADS, SUBTRACT), module(*LOADS, swapped)) == [
        (SUBTRACT, swapped, "%b and %a are swapped")
    ]
    assert changes(module(*LOADS, SUBTRACT), module(*LOADS[::-1], SUBTRACT)) == [
        (SUBTRACT, SUBTRACT, "%a and %b are swapped")
    ]


@pytest.mark.parametrize("other", ["arith.addi %n, %n", "arith.muli %n, %n overflow<nsw>"])
def test_a_changed_op_does_not_change_its_users(other):
    first, user = "%m = arith.muli %n, %n : i32", "%u = arith.xori %m, %n : i32"
    second = f"%m = {other} : i32"
    assert changes(module(first, user), module(second, user)) == [(first, second, "")]


def test_a_moved_op_does_not_change_its_users():
    constant, user = "%c = arith.constant 3 : i32", "%u = arith.xori %c, %n : i32"
    assert changes(module(constant, *LOADS, user), module(*LOADS, constant, user)) == [
        (constant, None, ""),
        (None, constant, ""),
    ]


ROWS, COLUMNS = "tensor<64xi32, #flat>", "tensor<64xi32, #pairs>"
SPLAT = f"%s = tt.splat %n : i32 -> {ROWS}"


def test_among_new_encodings_only_the_op_that_computes_something_else_stands_out():
    product = f'%m = arith.muli %c, %c : {COLUMNS} loc("k.py":2:0)'
    before = module(
        SPLAT,
        f'%c = ttg.convert_layout %s : {ROWS} -> {COLUMNS} loc("k.py":2:0)',
        product,
        f"%u = arith.xori %m, %c : {COLUMNS}",
    )
    right = f'%m = arith.muli %s, %s : {ROWS} loc("k.py":2:0)'
    after = module(SPLAT, right, SPLAT.replace("%s", "%t"), f"%u = arith.xori %m, %t : {ROWS}")
    assert len(changes(before, after)) == 4
    assert changes(before, after, [Change.COMPUTATION]) == []
    wrong = after.replace("muli", "addi")
    assert changes(before, wrong, [Change.COMPUTATION]) == [
        (product, right.replace("muli", "addi"), "")
    ]


def test_a_cloned_load_computes_something_else():
    assert changes(module(LOADS[0]), module(*LOADS), [Change.COMPUTATION]) == [(None, LOADS[1], "")]


def test_a_loop_that_carries_one_more_value_keeps_its_encodings_and_its_body():
    def loop(results, carried, types, yielded):
        return module(
            SPLAT,
            f"{results} = scf.for %i = %n to %n step %n iter_args({carried}) -> ({types}) : i32 {{",
            f"%z = arith.addi %t, %t : {ROWS}",
            f"scf.yield {yielded} : {types}",
            "}",
        )

    before = loop("%r", "%t = %s", ROWS, "%z")
    after = loop("%r:2", "%k = %n, %t = %s", f"i32, {ROWS}", "%k, %z")
    assert [(new.split()[0], remark) for _, new, remark in changes(before, after)] == [
        ("%r:2", ""),
        ("scf.yield", ""),
    ]


def test_a_failed_pass_prints_generic_form_and_messages_which_are_no_change():
    generic = '%0 = "tt.reshape"(%x) : (tensor<8x8xi32, #rows>) -> tensor<64xi32, #flat>'
    failed = GOOD.replace(GOOD_RESHAPE, generic) + (
        "k.py:3:0: error: Failures have been detected while processing an MLIR pass pipeline\n"
        'Traceback (most recent call last):\n  File "k.py", line 3\nRuntimeError: {failed}\n'
    )
    rows = rows_between(Source("k", GOOD), Source("k", failed))
    assert [(row.before, row.after, row.change) for row in rows] == [
        (line, line, Change.NONE) for line in range(GOOD.count("\n"))
    ]


@pytest.mark.parametrize(("length", "kinds"), [(30, 5), (3000, 4), (3000, 40)])
def test_pairs_rise_and_have_equal_keys(length, kinds):
    rng = random.Random(length + kinds)
    first = [(rng.randrange(kinds),) for _ in range(length)]
    at = rng.randrange(length - 5)
    second = [*first[:at], ("new",), *first[at + 2 : -1], ("new",)]
    pairs = paired(first, second)
    assert all(first[a] == second[b] for a, b in pairs)
    assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))
    assert len(pairs) > length * 0.8
