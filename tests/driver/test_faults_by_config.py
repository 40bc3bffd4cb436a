"""One fault in many configs is one diagnostic, whose table says which configs have it."""

import json

import pytest

COALESCE = "tritongpu-coalesce"


def module(block, op):
    return f"""module {{
  tt.func @shift(%x: tensor<{block}xi32>, %y: tensor<{block}xi32>) -> tensor<{block}xi32> {{
    %z = {op} : tensor<{block}xi32>
    tt.return %z : tensor<{block}xi32>
  }}
}}
"""


def log(block, after, kernel="shift", **label):
    fields = {"kernel": kernel, "target": "cuda:90", "options": {"num_warps": 4}}
    fields |= {"constexprs": {"BLOCK": block, "EVEN": True}} | label
    header = f"// -----// IR Dump {{}} Coalesce ({COALESCE}) //----- //\n".format
    text = header("Before") + module(block, "arith.addi %x, %y") + header("After")
    return f"// layoutcheck run: {json.dumps(fields)}\n{text}{module(block, after)}"


RIGHT, WRONG = "arith.addi %y, %x", "arith.subi %x, %y"
OPAQUE = '"made.up"(%x) : (tensor<16xi32>) -> tensor<16xi32> //'


@pytest.fixture
def folder(tmp_path):
    logs = [log(128, WRONG), log(32, WRONG), log(64, RIGHT), log(16, OPAQUE)]
    logs += [log(8, WRONG, defined_in="elsewhere"), log(256, RIGHT, kernel="other")]
    for number, text in enumerate(logs):
        (tmp_path / f"{number}.log").write_text(text)
    return tmp_path


@pytest.mark.parametrize("format", ["text", "markdown", "github"])
def test_a_fault_is_shown_once_with_the_columns_that_vary(layoutcheck, folder, format):
    shown = layoutcheck("verify", "-f", format, folder).stdout.replace("%0A", "\n")
    assert shown.count("refuted[value-changed]: ") == 2  # the second is of another kernel
    assert "config: cuda:90, num_warps=4, BLOCK=128, EVEN=True" in shown
    table = "has it BLOCK yes 32 yes 128 no 64 undecided 16 = note: 2 of 4 configs"
    assert table in " ".join(shown.split())


def test_json_keeps_every_finding_and_says_which_are_one_fault(verify, folder):
    report = verify(folder)
    fault = report["faults"][0]

    def blocks(presence):
        return [report["configs"][n]["constexprs"]["BLOCK"] for n in fault[presence]]

    assert [blocks(p) for p in ("yes", "no", "undecided")] == [["128", "32"], ["64"], ["16"]]
    files = [report["findings"][n]["file"] for n in fault["findings"]]
    assert files == [str(folder / "0.log"), str(folder / "1.log")]
    assert "(3 distinct findings)" in report["summary"]


def test_a_config_that_the_baseline_accepts_still_has_the_fault(
    layoutcheck, folder, tmp_path_factory
):
    baseline = ["--baseline", tmp_path_factory.mktemp("baseline") / "known.json"]
    layoutcheck("verify", *baseline, "--update-baseline", folder / "1.log")
    shown = " ".join(layoutcheck("verify", *baseline, folder).stdout.split())
    assert "yes 32 yes 128 no 64" in shown


@pytest.mark.parametrize("label", ["{", "[]", '{"kernel": 3, "options": [1], "test": {}}'])
def test_a_damaged_label_loses_no_finding(verify_text, label):
    text = f"// layoutcheck run: {label}\n" + log(32, WRONG).partition("\n")[2]
    assert [finding["rule"] for finding in verify_text(text)["findings"]] == ["value-changed"]


def test_a_constexpr_named_target_has_a_column_beside_the_target(layoutcheck, tmp_path):
    (tmp_path / "a.log").write_text(log(32, WRONG, constexprs={"target": 1}))
    (tmp_path / "b.log").write_text(log(32, RIGHT, constexprs={"target": 2}, target="cuda:80"))
    shown = " ".join(layoutcheck("verify", tmp_path).stdout.split())
    assert "has it target target (parameter) yes cuda:90 1 no cuda:80 2" in shown
