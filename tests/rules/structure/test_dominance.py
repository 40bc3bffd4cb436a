"""Dominators against their definition, and the rules that use them on real text."""

import pytest
from descriptor_samples import findings_of, module, rules_of
from hypothesis import given
from hypothesis import strategies as st

from verifier.grammar import parse_modules
from verifier.ir.cfg import Dominators, reverse_postorder

graphs = st.integers(2, 8).flatmap(
    lambda count: st.lists(
        st.lists(st.integers(1, count - 1), max_size=2), min_size=count, max_size=count
    )
)


def function(edges, bodies=()):
    lines = []
    for number, targets in enumerate(edges):
        labels = ", ".join(f"^b{target}" for target in targets)
        lines += [f"^b{number}:"] * bool(number) + [op for n, op in bodies if n == number]
        lines.append(["tt.return", f"cf.br {labels}", f"cf.cond_br %c, {labels}"][len(targets)])
    return "tt.func @f(%c: i1) {\n" + "\n".join(lines) + "\n}\n"


def reached(edges, without=None):
    seen = {0} - {without}
    for _ in edges:
        seen |= {target for block in seen for target in edges[block]} - {without}
    return seen


@given(graphs)
def test_a_block_dominates_what_cannot_be_reached_without_it(edges):
    region = parse_modules(function(edges))[0].functions["f"].regions[0]
    dominators = Dominators(region)
    for first, a in enumerate(region):
        for second, b in enumerate(region):
            assert dominators.dominates(a, b) == (second not in reached(edges, without=first))
    order = reverse_postorder(region)
    assert sorted(map(region.index, order)) == sorted(reached(edges))
    assert all(order.index(dominators.immediate[block]) <= n for n, block in enumerate(order))


@given(graphs, st.data())
def test_a_use_is_refuted_exactly_if_a_path_avoids_its_definition(edges, data):
    home, user = (data.draw(st.integers(0, len(edges) - 1)) for _ in range(2))
    nested = "scf.if %c {\n%y = arith.andi %x, %x : i1\n}"
    text = function(edges, [(home, "%x = arith.andi %c, %c : i1"), (user, nested)])
    is_avoided = user in reached(edges, without=home)
    assert rules_of(text) == ({"use-not-dominated"} if is_avoided else set())


def test_a_long_chain_of_blocks_needs_no_recursion():
    edges = [[number + 1, 3000] for number in range(3000)] + [[]]
    bodies = [(1, "%x = arith.andi %c, %c : i1"), (3000, "%y = arith.andi %x, %x : i1")]
    assert rules_of(function(edges, bodies)) == {"use-not-dominated"}


PARTITION = """ttg.warp_specialize()
    default {
      %a = arith.addi %i, %i : i32
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      %b = arith.addi %i, %i : i32
      ttg.warp_return
    } : () -> ()"""
OWN_RESULT = """%r = scf.if %c -> (i32) {
      scf.yield %r : i32
    } else {
      scf.yield %i : i32
    }"""


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("%x = arith.addi %x, %i : i32", "early"),
        (OWN_RESULT, "early"),
        (PARTITION, "isolated"),
        ('%x = "arith.addi"(<<UNKNOWN SSA VALUE>>, %i) : (i32, i32) -> i32', "lost"),
    ],
)
def test_each_way_of_missing_a_definition_is_told_apart(body, kind):
    (finding,) = findings_of(module("%i: i32, %c: i1", body))
    assert (finding.rule, finding.counterexample["kind"]) == ("use-not-dominated", kind)


def test_captures_that_generic_text_writes_within_the_op_are_not_early():
    body = """"ttg.warp_specialize"() <{partitionNumWarps = array<i32: 4>}> ({
      "ttg.warp_yield"() : () -> ()
    }, {
      "ttg.warp_specialize.partitions"(%i) ({
      ^bb0(%j: i32):
        "ttg.warp_return"() : () -> ()
      }) : (i32) -> ()
    }) : () -> ()"""
    assert rules_of(module("%i: i32", body)) == set()


def test_ops_in_an_unknown_op_may_have_no_order():
    body = (
        '"my.graph"() ({\n%x = arith.addi %y, %y : i32\n%y = arith.addi %i, %i : i32\n}) : () -> ()'
    )
    assert rules_of(module("%i: i32", body)) == set()


@pytest.mark.parametrize(
    "text",
    [
        "tt.func @f(%i: i32) {\n%x = arith.addi %i, %i : i32\n}",
        "tt.func @f() {\nscf.yield\n}",
        "tt.func @f(%c: i1) {\ncf.br ^empty\n^empty:\n}",
        module("%c: i1", "scf.if %c {\ntt.return\n}"),
        module("%c: i1", "scf.while : () -> () {\nscf.yield\n} do {\nscf.yield\n}"),
    ],
)
def test_a_block_needs_the_terminator_of_its_region(text):
    assert rules_of(text) == {"block-terminator"}
