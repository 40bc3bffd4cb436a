"""Equal code is proved without a search, a proof that fails says where, and neither needs luck."""

import gzip
import re
from bisect import bisect_left

import pytest
import z3
from value_samples import log

from verifier.core.solver import Answer, Solver
from verifier.grammar import parse_modules
from verifier.prover.orders import all_free
from verifier.prover.refinement import Prover, Rules
from verifier.prover.tactics.search import Search
from verifier.tools.hunt.generators.ttgir.modules import kernel

TWO_ENTRIES = """
module {
  tt.func public @f(%c: i1, %n: i32, %p: !tt.ptr<i32>) {
    cf.cond_br %c, ^left(%n : i32), ^right(%n : i32)
  ^left(%a: i32):
    tt.store %p, %a : !tt.ptr<i32>
    cf.br ^right(%a : i32)
  ^right(%b: i32):
    %next = arith.addi %b, %n : i32
    %again = arith.cmpi slt, %next, %n : i32
    cf.cond_br %again, ^left(%next : i32), ^end
  ^end:
    tt.return
  }
}
"""


def with_dead_constant(text):
    return re.sub(r"(tt\.func .*\{\n)", r"\1%unused = arith.constant 77 : i32\n", text)


def assert_proved_without_search(text, monkeypatch):
    monkeypatch.setattr(Search, "spend", lambda *_: pytest.fail("equal code needed a search"))
    (before,), (after,) = parse_modules(text), parse_modules(with_dead_constant(text))
    assert len(after.ops) > len(before.ops)
    rules = Rules(Solver(), frozenset(), False, True)
    assert Prover().prove(before, after, all_free(before), rules).doubt is None


def test_every_snapshot_of_a_pipelined_kernel_equals_itself(corpus, monkeypatch):
    log = gzip.decompress((corpus / "logs/scaled_fp4-3.4.0.log.gz").read_bytes()).decode()
    snapshots = set(re.split(r"// -----// .*\n", log)[1:])
    assert len(snapshots) > 20
    for snapshot in snapshots:
        assert_proved_without_search(snapshot, monkeypatch)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_kernel_equals_itself(seed, monkeypatch):
    assert_proved_without_search(kernel(seed, 0), monkeypatch)


def test_code_that_has_no_terms_equals_itself_and_nothing_else(verify_pair):
    assert verify_pair(TWO_ENTRIES, with_dead_constant(TWO_ENTRIES))["verdict"] == "proved"
    for old, new in (("addi %b, %n", "addi %b, %b"), ("%c, ^left(%n : i32), ^right", "%c, ^right(%n : i32), ^left")):  # fmt: skip
        assert verify_pair(TWO_ENTRIES, TWO_ENTRIES.replace(old, new))["verdict"] != "proved"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("%no = arith.constant false\nllvm.intr.assume %no : i1",) * 2,
        ('"new.op"() {cache = 1 : i32} : () -> ()', '"new.op"() {cache = 2 : i32} : () -> ()'),
        ('"new.op"() {k = 1 : i32} : () -> ()', '"new.op"() {k = true} : () -> ()'),
        ("scf.for %i = %n to %n step %n : i32 { }", 'scf.for %i = %n to %n step %n : i32 { } {"ttg.must-execute"}'),
    ],
    ids=["contradiction", "unknown op's hint", "integer for flag", "new promise"],
)  # fmt: skip
def test_code_that_has_no_terms_is_not_proved_on_trust(verify_pair, before, after):
    sides = (TWO_ENTRIES.replace("cf.cond_br %c", f"{x}\ncf.cond_br %c") for x in (before, after))
    assert verify_pair(*map(with_dead_constant, sides))["verdict"] in ("unknown", "refuted")


def shifting(length, last):
    """A loop that hands a value down `length` carried values, which all start alike."""
    carried = ", ".join(f"%v{n} = %zero" for n in range(length))
    following = ", ".join([*(f"%v{n}" for n in range(1, length)), last])
    types = ", ".join(["i32"] * length)
    return f"""module {{
      tt.func public @f(%n: i32, %one: i32) -> i32 {{
        %zero = arith.constant 0 : i32
        %step = arith.constant 1 : i32
        %r:{length} = scf.for %i = %zero to %n step %step iter_args({carried}) -> ({types}) : i32 {{
          scf.yield {following} : {types}
        }}
        tt.return %r#0 : i32
      }}
    }}"""


@pytest.mark.parametrize("length", [2, 5, 100])
def test_carried_values_that_differ_only_after_many_trips_are_told_apart(verify_pair, length):
    before = shifting(length, "%one")
    assert verify_pair(before, with_dead_constant(before))["verdict"] == "proved"
    assert verify_pair(before, shifting(length, "%n"))["verdict"] != "proved"


def test_modules_side_by_side_are_paired_with_those_of_an_enclosing_module(verify_pair, corpus):
    before, after, bad = (
        (corpus / f"values/sibling-modules{name}.ttgir").read_text().replace("@second", "@first")
        for name in (".before", ".after", "-bad.after")
    )
    side_by_side = before.replace("module {\n", "").removesuffix("}\n")
    assert verify_pair(side_by_side, after)["verdict"] == "proved"
    assert verify_pair(side_by_side, bad)["verdict"] == "refuted"


def test_a_run_that_is_not_covered_names_an_op_and_its_line(verify_text):
    text = log("canonicalize", *(f'%r = "new.{name}"(%x) : ($I) -> $I' for name in ("a", "b")))
    (run,) = verify_text(text)["passes"]
    op, line = re.match(r"the proof stopped at (\S+) on line (\d+): ", run["reason"]).groups()
    assert (run["values"], op) == ("not-covered", "new.b")
    assert op in text.split("\n")[int(line) - 1]


def least_limit():
    """The work that Z3 needs for one fixed query."""
    x, y, z = z3.BitVecs("x y z", 12)
    facts = (x * y + z == 1234, z3.UDiv(x, y) == z & 5, x > y, (x ^ y) * z == 78)

    def is_decided(limit):
        return Solver(limit).refute("query", *facts, logic="QF_BV").answer is not Answer.GAVE_UP

    return bisect_left(range(1, 2**20), True, key=is_decided)


def test_the_work_of_a_query_does_not_depend_on_earlier_ones():
    limits, kept = set(), []
    for names in ("a b c", "z y x", "y q z"):
        kept.append([(v * 3 + n) ^ v for v in z3.BitVecs(names, 12) for n in (1234, 78, 5)])
        Solver().refute("other", *(term != 0 for term in kept[-1]))
        limits.add(least_limit())
    assert len(limits) == 1
    assert limits.pop() < 2**20 - 1
