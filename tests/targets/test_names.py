"""Only targets, ops and encodings name a vendor or a pass."""

import ast
import re
import subprocess
import sys

import pytest
from project import ROOT

from verifier.targets import TARGETS, Role, roles_of, stage_openings

MAY_NAME_THEM = ("targets", "ops", "encodings")
# `amd.` starts the name of an attribute, which is an op's business.
VENDORS = (
    r"nvidia|amd(?!\.\w)|ascend(?:\d\w*)?|hacc|cuda|hip|gfx\d+\w*|amdgcn|hsaco|ptx|ptxas\w*|cubin"
)
# These are plain words too, so they count only as a whole string.
WORDS = {"inline", "canonicalize", "pipeline", "prefetch", "cse", "licm"}
# Strings that hold a sample of IR, whose target is part of the sample.
SAMPLES = {("tools/theorems/remat/programs.py", "cuda")}


def pass_names():
    patterns = [pattern for target in TARGETS for pattern in target.passes]
    openings = [name for opening in stage_openings() for name in opening]
    return {name.lstrip("*") for name in patterns + openings if not name.endswith("*")}


NAMED = re.compile(
    rf"\b(?:(?i:{VENDORS})\b|triton(?:gpu|amdgpu|instrument)-[\w-]+|convert-\w+-to-\w+)|"
    + "|".join(map(re.escape, sorted(pass_names() - WORDS)))
)


def names_in(code):
    """Those in its string literals, but for docstrings and help texts."""
    nodes = list(ast.walk(ast.parse(code)))
    prose = [
        node.value
        for node in nodes
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ]
    prose += [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "help"]
    exempt = {inner for node in prose for inner in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in exempt:
            yield from [node.value] if node.value in WORDS else NAMED.findall(node.value)


def test_no_other_package_names_a_vendor_or_a_pass():
    package = ROOT / "verifier"
    found = {
        (path.relative_to(package).as_posix(), name)
        for path in package.rglob("*.py")
        if path.relative_to(package).parts[0] not in MAY_NAME_THEM
        for name in names_in(path.read_text("utf-8"))
    }
    assert found - SAMPLES == set()


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('name.endswith("optimize-epilogue")', ["optimize-epilogue"]),
        ('name == "tritongpu-new-pass"', ["tritongpu-new-pass"]),
        ('name in ("inline", "an inline function")', ["inline"]),
        ('f"hip:{chip}"', ["hip"]),
        ('"""On AMD."""\nFinding(help="run tritongpu-coalesce")', []),
    ],
)
def test_what_counts_as_a_name(code, names):
    assert list(names_in(code)) == names


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("tritonamdgpu-stream-pipeline", Role.SCHEDULER | Role.PIPELINES),
        ("tritonintelgpu-remove-layout-conversions", Role.LAYOUT),
        ("tritongpu-optimize-dot-operands", Role.LAYOUT | Role.NESTS_CLEANUP),
        ("tritonamdgpu-optimize-dot-operands", Role.LAYOUT),
        ("convert-triton-amdgpu-to-llvm", Role.CONVERSION | Role.LOWERING),
        ("tritonamdgpu-canonicalize-pointers", Role.SPLITS_POINTERS),
        ("gluon-canonicalize", Role(0)),
        ("", Role(0)),
    ],
)
def test_a_pass_has_the_roles_of_every_pattern_that_it_matches(name, roles):
    assert roles_of(name) == roles


def test_the_targets_import_no_copy_engine():
    code = "import sys, verifier.targets; print([m for m in sys.modules if 'copy_engines' in m])"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "[]\n"
