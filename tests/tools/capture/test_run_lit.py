"""`layoutcheck run` round lit and the real `triton-opt`."""

import shutil

import pytest
from project import ROOT

EXAMPLES = ROOT / "examples" / "lit"
PASS = "-tritongpu-remove-layout-conversions"

FAULTY_INPUT = (ROOT / "corpus" / "views" / "reshape-surplus-ctas-bad.ttgir").read_text()


def body(name):
    return (EXAMPLES / name).read_text().partition("\n")[2]


def outcomes(report):
    return [(run["kernel"], run["values"]) for run in report["passes"]]


@pytest.mark.parametrize("is_external", [False, True])
def test_every_way_to_call_the_tool_is_captured(run, lit_tools, tmp_path, is_external):
    (suite := tmp_path / "suite").mkdir()
    config = (EXAMPLES / "lit.cfg.py").read_text()
    shell = "config.test_format.execute_external = True\n" * is_external
    (suite / "lit.cfg.py").write_text(config + shell)
    calls = [
        f"cat %s | env A=1 triton-opt {PASS} -o %t && triton-opt %t -cse | filecheck %s",
        f"triton-opt --pass-pipeline 'builtin.module({PASS[1:]})' < %s | filecheck %s",
        f"{'!' if is_external else 'not'} triton-opt %s -no-such-pass",
    ]
    right = body("conversions.mlir").partition("// -----")[0]
    (suite / "calls.mlir").write_text("".join(f"// RUN: {call}\n" for call in calls) + right)
    report = run("lit", "-v", suite, **lit_tools)
    assert report["findings"] == [], report["output"]
    assert sorted(values for _, values in outcomes(report)) == ["proved", "proved", "unchanged"]
    assert report["skipped"]["calls of triton-opt that are expected to fail"] == 1


@pytest.mark.parametrize("way", ["by path", "on PATH"])
def test_a_call_outside_lit_keeps_its_output(run, call, lit_tools, way):
    tool = shutil.which("triton-opt", path=lit_tools["PATH"])
    words = [EXAMPLES / "volatile.mlir", PASS]
    command = [tool] if way == "by path" else ["sh", "-c", 'triton-opt "$@"', "sh"]
    report = run(*command, *words, **lit_tools)
    assert report["output"] == call(tool, *words).stdout
    (finding,) = report["findings"]
    assert finding["python"]["file"] == str(EXAMPLES / "volatile.mlir")


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("// No expected-error is left.\n" + body("volatile.mlir"), "value-changed"),
        ("llvm.func @f() {\n  llvm.return\n}\n", "nothing-compiled"),
    ],
    ids=["a remark is no annotation", "no module is Triton's"],
)
def test_what_is_left_out_never_makes_a_proof(run, lit_tools, tmp_path, text, rule):
    (tmp_path / "k.mlir").write_text(text)
    report = run("triton-opt", "k.mlir", "-verify-diagnostics", PASS, **lit_tools)
    assert [finding["rule"] for finding in report["findings"]] == [rule]


def test_a_fault_of_the_input_is_no_finding(verify_text):
    header = "// -----// IR Dump {} CSE (cse) //----- //\n".format
    log = header("Before") + FAULTY_INPUT + header("After") + FAULTY_INPUT
    assert verify_text(log)["verdict"] == "refuted"
    report = verify_text('// layoutcheck run: {"kernel": "k", "call": ["triton-opt"]}\n' + log)
    assert report["findings"] == []
    assert report["skipped"]["faults that the input of triton-opt already has"] == 1
