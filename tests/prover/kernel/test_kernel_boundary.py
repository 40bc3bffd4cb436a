"""Only the kernel makes theorems, and it depends on nothing that searches."""

import ast

import pytest
from project import ROOT

KERNEL = ROOT / "verifier/prover/kernel"
SEALED = {"Refines", "Equals", "Proof", "Hypothesis"}
FIELDS = {"proof", "hypotheses", "premises", "axioms", "granted", "exact_offsets", "may_be_poison"}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def forgeries(text):
    """The lines that make a theorem, hand on a way to make one, or alter what the kernel holds."""
    tree = ast.parse(text)
    names = {name.rpartition(".")[2] for name in imported(tree) if ".kernel." in name}
    sealed = names & {*SEALED, "kind_of"}
    for node in ast.walk(tree) if names else ():
        match node:
            case ast.Call(func=ast.Name(id=name)) | ast.ClassDef(bases=[ast.Name(id=name)]):
                is_forged = name in sealed
            case ast.Call(func=ast.Attribute(attr=name)):
                is_forged = name in SEALED or name == "__new__"
            case ast.Call(func=ast.Call(func=ast.Name(id="type"))):
                is_forged = bool(sealed)
            case ast.Assign(value=ast.Name(id=name)):
                is_forged = name in sealed
            case ast.alias(name=name, asname=str()):
                is_forged = name in sealed
            case ast.Attribute(value=owner, attr=name) if ast.unparse(owner) != "self":
                is_private = name.startswith("_") and ast.unparse(owner).endswith("kernel")
                is_forged = is_private or (name in FIELDS and isinstance(node.ctx, ast.Store))
            case _:
                is_forged = False
        if is_forged:
            yield node.lineno


def test_no_other_module_makes_a_theorem():
    others = [path for path in (ROOT / "verifier").rglob("*.py") if KERNEL not in path.parents]
    texts = {path: text for path in others if "prover.kernel" in (text := path.read_text())}
    assert any(path.parent.name == "tactics" for path in texts)
    assert [f"{path}:{n}" for path, text in texts.items() for n in forgeries(text)] == []


@pytest.mark.parametrize(
    "line",
    [
        "Refines(step, a, b)",
        "theorems.Equals(step, a, b)",
        "type(theorem)(step, a, b)",
        "make = Refines",
        "class Mine(Refines): pass",
        "hypothesis.proof = theorem",
        "search.kernel._leaders.update(more)",
    ],
)
def test_a_forgery_is_noticed(line):
    assert list(forgeries(f"from verifier.prover.kernel.theorems import Refines\n{line}")) == [2]


def test_the_kernel_imports_nothing_else_of_the_prover():
    names = {name for path in KERNEL.glob("*.py") for name in imported(ast.parse(path.read_text()))}
    own = {name for name in names if name.startswith("verifier.prover")}
    assert own
    assert [name for name in own if not name.startswith("verifier.prover.kernel")] == []
