"""Only `ops/` and `targets/` spell an op's name. All other code asks the op's definition."""

import ast
import re

import pytest
from project import ROOT

from verifier.ops.spec import SPECS

SOURCE = ROOT / "verifier"
HOMES = ("ops", "targets")
WRITES_PROGRAMS = "it writes sample programs as IR text, which the reader then parses"
EXEMPT = {
    "tools/hunt/generators/ttgir/modules.py": WRITES_PROGRAMS,
    "tools/hunt/generators/ttgir/single_ops.py": WRITES_PROGRAMS,
    "tools/hunt/generators/ttgir/writer.py": WRITES_PROGRAMS,
    "tools/theorems/concat_ir.py": WRITES_PROGRAMS,
    "tools/theorems/remat/catalogue.py": WRITES_PROGRAMS,
    "tools/theorems/remat/programs.py": WRITES_PROGRAMS,
    "tools/theorems/reshape_examples.py": WRITES_PROGRAMS,
    "tools/theorems/simplifier_ir.py": WRITES_PROGRAMS,
}
# `#ttg.x` and `!tt.x` are attributes and types, whose names may be those of ops.
DOTTED = re.compile(r"(?<![\w#!.])\w+(?:\.\w+)+")
CHOICE = re.compile(r"(\w*\.?)\((?:\?:)?([\w.|]+)\)(\.?\w*)")


DIALECTS = {name.partition(".")[0] + "." for name in SPECS}


def names_in(code):
    """The op names and dialect prefixes in the code's strings and patterns, other than docstrings."""
    nodes = list(ast.walk(ast.parse(code)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    found = set()
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
        if is_text and node not in docstrings:
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            text = re.sub(r"\\[a-z]", " ", text).replace("\\.", ".")
            choices = [a + b + c for a, bs, c in CHOICE.findall(text) for b in bs.split("|")]
            found.update(DOTTED.findall(" ".join([text, *choices])), [text])
    return found & (SPECS.keys() | DIALECTS)


def test_no_other_file_spells_an_op():
    files = {path.relative_to(SOURCE): path for path in SOURCE.rglob("*.py")}
    spelt = {
        name.as_posix(): names
        for name, path in files.items()
        if name.parts[0] not in HOMES and (names := names_in(path.read_text("utf-8")))
    }
    assert {file: names for file, names in spelt.items() if file not in EXEMPT} == {}


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('if op.name == "tt.join": pass', {"tt.join"}),
        ('x = f"{a} = tt.reduce.return {b}"', {"tt.reduce.return"}),
        (r'x = rb"\btt\.func "', {"tt.func"}),
        (r'x = r"scf\.(?:for|if) "', {"scf.for", "scf.if"}),
        (r'x = r"(?:tt|func)\.func "', {"tt.func", "func.func"}),
        ('name.startswith(("arith.", "a word."))', {"arith."}),
        ('def f(): "Checks a tt.join."', set()),
        ('x = "#ttg.slice", "ttg.num-warps", "tt.divisibility"', set()),
    ],
)
def test_the_search_finds_each_spelling(code, names):
    assert names_in(code) == names
