"""`layoutcheck explain` on small modules and logs."""

import json
import random
import re

import pytest
from conversions import module
from remat_programs import random_program

from verifier.grammar import parse_attribute


def linear(register, lane, warp=(), block=()):
    inputs = {"register": register, "lane": lane, "warp": warp, "block": block}
    return (
        "#ttg.linear<{" + ", ".join(f"{k} = {[[b] for b in v]}" for k, v in inputs.items()) + "}>"
    )


def blocked(*sizes):
    return "#ttg.blocked<{{sizePerThread = {}, threadsPerWarp = {}, warpsPerCTA = {}, order = {}}}>".format(
        *sizes
    )


ALIASES = f"""\
#one = {blocked([1], [32], [1], [0])}
#two = {blocked([2], [32], [1], [0])}
#columns = {blocked([1, 1], [32, 1], [1, 1], [0, 1])}
!a = tensor<64xf32, #one>
!b = tensor<64xf32, #two>
"""
LOAD = """
%at = tt.splat %pointer : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #one>
%x = tt.load %at : tensor<64x!tt.ptr<f32>, #one> loc("kernel.py":7:4)
"""
CONSTANT = "%x = arith.constant dense<1.0> : !a\n"
EXP = '%y = math.exp %x : !a\n%z = ttg.convert_layout %y : !a -> !b loc("kernel.py":9:4)'


@pytest.fixture
def explain(layoutcheck):
    def run(text, code=0):
        result = layoutcheck("explain", "-f", "json", "-", stdin=text)
        assert result.exit_code == code, result.stdout
        return json.loads(result.stdout)

    return run


@pytest.fixture
def removal(explain):
    """What is said of the last conversion of a function's body."""
    return lambda body: explain(ALIASES + module(body))["modules"][0]["conversions"][-1][
        "rematerialisation"
    ]


def actions(removal):
    assert removal["status"] == "removable", removal["message"]
    return {row["value"]: row["action"] for row in removal["assignment"]}


L = (1, 2, 4, 8, 16)


@pytest.mark.parametrize(
    ("result", "flag", "cost"),
    [
        (([32, 0, 64], L, [128], [256]), "", "free"),
        (([64, 32], L, [128], [256]), "", "register-moves"),
        (([1, 64], [32, *L[1:]], [128], [256]), "", "warp-shuffles"),
        (([1, 2], [32, 64, *L[2:]], [128], [256]), "", "shared-memory"),
        (([1, 2], [32, 64, *L[2:]], [128], [256]), "{force_warp_shuffle}", "warp-shuffles"),
        (([32, 128], L, [64], [256]), "", "shared-memory"),
        (([32, 256], L, [128], [64]), "", "across-ctas"),
        (([32, 64, 256], L, [128], []), "", "unknown"),
    ],
)
def test_cost_classes(explain, result, flag, cost):
    source, target = (
        f"tensor<512xf32, {linear(*each)}>" for each in (([32, 64], L, [128], [256]), result)
    )
    body = f"%x = ub.poison : {source}\n%y = ttg.convert_layout %x {flag} : {source} -> {target}"
    assert explain(module(body, warps=2, ctas=2))["modules"][0]["conversions"][0]["cost"] == cost


def test_a_load_blocks_the_slice_and_both_python_lines_are_named(explain):
    (conversion,) = explain(ALIASES + module(LOAD + EXP))["modules"][0]["conversions"]
    removal = conversion["rematerialisation"]
    assert (conversion["python"]["line"], conversion["cost"]) == (9, "warp-shuffles")
    assert (removal["status"], removal["culprit"]["op"]) == ("blocked", "tt.load")
    assert "(kernel.py:7), may not be cloned" in removal["message"]
    assert [step["wants"] for step in removal["steps"]] == ["%y", "%x"]


def test_a_small_load_is_cloned_but_a_volatile_one_is_never_duplicated(removal):
    def small(body):
        return (
            body.replace("!a", "tensor<64xf32, #one>")
            .replace("!b", "tensor<64xf32, #two>")
            .replace("64x", "16x")
        )

    volatile = LOAD.replace("load %at", "load %at {isVolatile = true}")
    other_user = "\n%w = math.sqrt %x : !a"
    assert actions(removal(small(LOAD + EXP + other_user)))["%x"] == "duplicate"
    assert actions(removal(small(volatile + EXP)))["%x"] == "re-encode"
    assert "would run twice" in removal(small(volatile + EXP + other_user))["message"]


def test_an_earlier_conversion_is_reused_only_where_it_dominates(removal):
    copy = "%c = ttg.convert_layout %x : !a -> !b\n"
    assert actions(removal(LOAD + copy + EXP)) == {"%y": "re-encode", "%x": "reuse"}
    assert removal(LOAD + f"scf.if %flag {{\n{copy}}}\n" + EXP)["status"] == "blocked"
    assert (
        removal(
            LOAD
            + "%e = math.exp %x : !a\n"
            + copy
            + "%y = arith.addf %e, %x : !a\n%z = ttg.convert_layout %y : !a -> !b"
        )["status"]
        == "blocked"
    )
    assert actions(removal(LOAD + copy + "cf.br ^next\n^next:\n" + EXP))["%x"] == "reuse"


def test_a_conflict_names_two_users_and_no_bystander(removal):
    pairs = f"tensor<64x2xf32, {blocked([1, 2], [32, 1], [1, 1], [1, 0])}>"
    found = removal(f"""{CONSTANT}
    %idle = arith.constant dense<2.0> : !a
    %j = tt.join %x, %x : !a -> {pairs}
    %left, %right = tt.split %j : {pairs} -> !a
    %s = math.fma %idle, %x, %left : !a
    %z = ttg.convert_layout %s : !a -> tensor<64xf32, #ttg.slice<{{dim = 1, parent = #columns}}>>""")
    assert re.fullmatch(
        r"%x is wanted in E2 by the math.fma on line \d+, and in E. by the tt.join on line \d+",
        found["message"],
    )
    assert [step["wants"] for step in found["steps"]] == ["%s", "%x", "%left", "%j", "%x"]


def test_a_loop_argument_leads_to_its_init_and_its_yield(removal):
    loop = """%end = scf.for %i = %n to %n step %n iter_args(%acc = %x) -> (!a) : i32 {
      %z = ttg.convert_layout %acc : !a -> !b
      %next = math.exp %acc : !a
      scf.yield %next : !a
    }\n"""
    assert actions(removal(CONSTANT + loop)) == dict.fromkeys(["%acc", "%x", "%next"], "re-encode")
    assert set(actions(removal(CONSTANT + loop + "%w = math.exp %end : !a")).values()) == {
        "duplicate"
    }
    assert removal(LOAD + loop)["culprit"]["op"] == "tt.load"
    assert (
        removal(CONSTANT + loop + "%w = ttg.convert_layout %end : !a -> !b")["culprit"]["op"]
        == "scf.for"
    )


def test_an_unknown_op_is_undecided_and_not_removable(removal):
    assert removal('%x = "new.op"() : () -> !a\n' + EXP)["status"] == "unknown"


@pytest.mark.parametrize(
    "definition",
    [
        "%x = tt.trans %c {order = array<i32: 5, 5>} : !a -> !a",
        "%x = tt.expand_dims %c : !a -> !a",
        "%x = tt.broadcast %n : i32 -> !a",
        "%x = tt.histogram %n, %flag : i32 -> !a",
        "%x = scf.if %flag -> (!a) {\nscf.yield\n}",
        '%x = "tt.reduce"(%c) ({}) : (!a) -> !a',
        "%x = ttg.convert_layout %n : i32 -> !a",
        "%x = tt.cat %c, %c : !a -> !a",
        "%x = ttg.convert_layout %c : !a -> f32",
        "%x = ttg.convert_layout %c : !a -> tensor<64xf32>",
        "%x = ttg.convert_layout %c : !a -> tensor<63xf32, #other.encoding<1>>",
    ],
)
def test_ill_formed_ir_is_explained_without_a_fault(explain, definition):
    found = explain(ALIASES + module(f"%c = ub.poison : !a\n{definition}\n{EXP}"))
    assert found["modules"][0]["conversions"][-1]["value"] == "%z"


def test_every_assignment_is_a_rewrite_that_verify_accepts(explain, verify_text):
    rng = random.Random(4)
    programs = [random_program(rng) for _ in range(150)]
    rewritten = []
    for program, found in zip(
        programs, explain("// -----\n".join(p.text() for p in programs))["modules"], strict=True
    ):
        rows = found["conversions"][-1]["rematerialisation"]["assignment"]
        if rows and all(row["action"] != "reuse" for row in rows):
            layouts = {
                row["value"]: parse_attribute(found["encodings"][row["encoding"]]["text"])
                for row in rows
                if row["action"] != "keep"
            }
            rewritten.append(program.rematerialised(layouts).text())
    assert len(rewritten) > 20
    assert verify_text("// -----\n".join(rewritten))["findings"] == []


def log(*dumps):
    header = "// -----// IR Dump Before Pass: {} ('builtin.module' operation) //----- //\n"
    return "".join(header.format(name) + ALIASES + module(body) for name, body in dumps)


LOG = log(
    ("tritongpu-coalesce", LOAD),
    ("cse", LOAD + EXP + "\n%w = ttg.convert_layout %y : !a -> !a"),
    ("tritongpu-remove-layout-conversions", LOAD + EXP + "\n%w = ttg.convert_layout %y : !a -> !a"),
    ("convert-scf-to-cf", LOAD + EXP),
    ("canonicalize", LOAD),
)


def test_a_log_is_counted_after_each_pass_and_explained_before_its_loops_are_flattened(explain):
    (found,) = explain(LOG)["modules"]
    counts = [
        (c["pass"], c["counts"]["free"], c["counts"]["warp-shuffles"]) for c in found["passes"]
    ]
    assert counts == [
        (None, 0, 0),
        ("tritongpu-coalesce", 1, 1),
        ("cse", 1, 1),
        ("tritongpu-remove-layout-conversions", 0, 1),
    ]
    (conversion,) = found["conversions"]
    assert "%z = ttg.convert_layout" in LOG.splitlines()[conversion["line"] - 1]


def test_text_shows_the_passes_that_changed_a_count(layoutcheck):
    text = layoutcheck("explain", "-", stdin=LOG).stdout
    assert "warp shuffles: %z converts %y, a tensor<64xf32>, from E1 to E2" in text
    assert "(kernel.py:9)" in text
    assert "E2 = blocked<[2], [32], [1], order=[0]>" in text
    assert "\ncse " not in text
    assert "\ncse " in layoutcheck("explain", "--all", "-", stdin=LOG).stdout


def test_a_long_reason_is_cut_short_unless_all_is_asked_for(layoutcheck):
    chain = "".join(f"%x{n + 1} = math.exp %x{n or ''} : !a\n" for n in range(100))
    text = ALIASES + module(LOAD + chain + "%z = ttg.convert_layout %x100 : !a -> !b")
    assert "and 90 more rows" in layoutcheck("explain", "-", stdin=text).stdout
    assert layoutcheck("explain", "--all", "-", stdin=text).stdout.count("math.exp") == 100


def test_one_bad_input_loses_no_other(layoutcheck, explain, tmp_path):
    (tmp_path / "good.ttgir").write_text(ALIASES + module(LOAD + EXP))
    (tmp_path / "empty.log").write_text("no kernel ran\n")
    result = layoutcheck("explain", tmp_path / "missing.ttgir", tmp_path)
    assert result.exit_code == 2
    assert "1 conversion" in " ".join(result.stdout.split())
    assert result.stderr.count("error[unreadable-input]") == 2
    damaged = explain(LOG.replace("%w = ttg.convert_layout %y", "%w = = ttg", 1), code=2)
    assert damaged["errors"][0]["line"] > 1
    assert len(damaged["modules"][0]["conversions"]) == 1
