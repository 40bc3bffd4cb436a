"""A new op, encoding or rule is one definition. `made_up.py` has one of each.

It runs in a process of its own, so that its definitions reach no other test.
"""

import json
import re
import subprocess
import sys
from textwrap import indent

import pytest
from project import ROOT, TESTS

IN_ORDER = (
    "#ttg.linear<{register = [[32]], lane = [[1], [2], [4], [8], [16]], warp = [], block = []}>"
)
REVERSED = (
    "#ttg.linear<{register = [[1]], lane = [[32], [16], [8], [4], [2]], warp = [], block = []}>"
)
STRIPED = "#acme.striped<{lanes = 32}>"


def made_up(*arguments, stdin=None):
    command = [sys.executable, TESTS / "support" / "made_up.py", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert not done.stderr
    return done.stdout


def report(text, command="verify"):
    return json.loads(made_up(command, "--format", "json", "-", stdin=text))


def faults(found):
    return [(finding["verdict"], finding["rule"]) for finding in found["findings"]]


def vector(encoding=None, size=64):
    return f"tensor<{size}xi32, {encoding}>" if encoding else f"tensor<{size}xi32>"


def kernel(*lines, arguments=""):
    body = indent("\n".join([*lines, "tt.return"]), "    ")
    return f"module {{\n  tt.func public @f({arguments}) {{\n{body}\n  }}\n}}\n"


def one_view(source, result, name="acme.bit_reverse"):
    return kernel(f"%y = {name} %x : {source} -> {result}", arguments=f"%x: {source}")


def test_the_op_has_a_shape_rule():
    found = report(one_view(vector(), vector(size=32)))
    assert faults(found) == [("refuted", "view-shape")]
    assert "it cannot turn shape [64] into [32]" in found["findings"][0]["message"]


def test_the_op_has_a_layout_rule_with_a_page_and_a_repair():
    found = report(one_view(vector(IN_ORDER), vector(IN_ORDER)))
    assert faults(found) == [("refuted", "bit-reverse-moves-element")]
    assert found["findings"][0]["help"].endswith(REVERSED)
    assert report(one_view(vector(IN_ORDER), vector(REVERSED)))["verdict"] == "proved"
    assert "Reversing the bits" in made_up("rules", "bit-reverse-moves-element")


def copying(reversals):
    pointers = "tensor<64x!tt.ptr<i32>>"
    return kernel(
        f"%i = tt.make_range {{start = 0 : i32, end = 64 : i32}} : {vector()}",
        f"%base = tt.splat %p : !tt.ptr<i32> -> {pointers}",
        f"%at = tt.addptr %base, %i : {pointers}, {vector()}",
        f"%x0 = tt.load %at : {pointers}",
        *(
            f"%x{n + 1} = acme.bit_reverse %x{n} : {vector()} -> {vector()}"
            for n in range(reversals)
        ),
        f"tt.store %at, %x{reversals} : {pointers}",
        arguments="%p: !tt.ptr<i32>",
    )


@pytest.mark.parametrize(("reversals", "verdict"), [(2, "proved"), (1, "refuted")])
def test_the_op_is_proved_and_replayed(tmp_path, reversals, verdict):
    before, after = tmp_path / "before.ttir", tmp_path / "after.ttir"
    before.write_text(copying(reversals))
    after.write_text(copying(0))
    found = json.loads(made_up("verify", "--format", "json", "--before", before, "--after", after))
    assert found["verdict"] == verdict
    assert [bool(finding["counterexample"]) for finding in found["findings"]] == [True] * (
        2 - reversals
    )


@pytest.mark.parametrize(("operands", "verdict"), [("%a, %b", "proved"), ("%b, %a", "refuted")])
def test_a_scalar_op_is_proved_and_replayed(tmp_path, operands, verdict):
    def storing(*lines):
        arguments = "%p: !tt.ptr<i32>, %a: i32, %b: i32"
        return kernel(*lines, "tt.store %p, %r : !tt.ptr<i32>", arguments=arguments)

    before, after = tmp_path / "before.ttir", tmp_path / "after.ttir"
    before.write_text(storing(f"%r = acme.and_not {operands} : i32"))
    after.write_text(storing("%both = arith.andi %a, %b : i32", "%r = arith.xori %a, %both : i32"))
    found = json.loads(made_up("verify", "--format", "json", "--before", before, "--after", after))
    assert found["verdict"] == verdict


def test_the_op_is_explained():
    text = kernel(
        f"%x = tt.make_range {{start = 0 : i32, end = 64 : i32}} : {vector(IN_ORDER)}",
        f"%y = acme.bit_reverse %x : {vector(IN_ORDER)} -> {vector(REVERSED)}",
        f"%z = ttg.convert_layout %y : {vector(REVERSED)} -> {vector(IN_ORDER)}",
    )
    (module,) = report(text, "explain")["modules"]
    removal = module["conversions"][0]["rematerialisation"]
    wanted = {e["value"]: module["encodings"][e["encoding"]]["text"] for e in removal["assignment"]}
    assert (removal["status"], wanted) == ("removable", {"%y": IN_ORDER, "%x": REVERSED})


@pytest.mark.parametrize(("result", "verdict"), [(IN_ORDER, "proved"), (REVERSED, "refuted")])
def test_the_encoding_is_checked(verify_text, result, verdict):
    text = one_view(vector(STRIPED), vector(result), "tt.reshape")
    assert verify_text(text)["verdict"] == "unknown"
    assert report(text)["verdict"] == verdict


@pytest.mark.parametrize(("start", "expected"), [(0, []), (64, [("refuted", "range-starts-late")])])
def test_the_rule_runs(start, expected):
    bounds = f"start = {start} : i32, end = {start + 64} : i32"
    assert faults(report(kernel(f"%x = tt.make_range {{{bounds}}} : {vector()}"))) == expected


def test_the_rule_has_a_page():
    assert "A range starts at 0." in made_up("rules", "range-starts-late")


def test_every_file_that_defines_a_rule_or_an_encoding_is_loaded():
    code = "import sys, verifier.rules as r; r.load_rules(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    defining = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in (ROOT / "verifier").rglob("*.py")
        if re.search(r"(?m)^@(encoding|rule|form_rule|module_rule)\(", path.read_text("utf-8"))
    }
    assert len(defining) > 15
    assert defining - set(loaded) == set()


def test_the_architecture_page_quotes_the_source():
    page = (ROOT / "docs" / "internals" / "architecture.md").read_text("utf-8")
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") >= 4
    for file, example in examples:
        # The page leaves lines out, but keeps their order and changes none.
        lines = iter((ROOT / file).read_text("utf-8").splitlines())
        shown = [line for line in example.splitlines() if line.strip() not in ("", "...")]
        assert [line for line in shown if line not in lines] == []
