"""`layoutcheck reduce`: the result is small, is valid, and has the fault that the input had."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import LAYOUTCHECK, SECONDS
from project import TESTS

from verifier import api
from verifier.core.findings import Finding, Verdict
from verifier.driver.check import check_rewrite
from verifier.driver.options import Options
from verifier.grammar import parse_modules
from verifier.replay import search
from verifier.tools.reduce.cases import Reducer
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.editing import edited
from verifier.tools.reduce.launches import launch_of

KERNELS = TESTS / "kernels" / "kernels.py"
BUGS = {
    "count_keys": "encoding-conflict",
    "flatten_iota": "value-changed",
    "patch_rows": "use-not-dominated",
    "poll": "value-changed",
    "sum_of_peaks": "value-changed",
}
T, P = "tensor<128xi32, #a>", "tensor<128x!tt.ptr<i32>, #a>"
MODULE = f"""\
#a = #ttg.blocked<{{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>
#unused = #ttg.blocked<{{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>
#loc1 = loc("/home/secret/kernel.py":7:3)
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @other(%p: !tt.ptr<i32>, %v: i32) {{
    tt.store %p, %v : !tt.ptr<i32>
    tt.return
  }}
  tt.func public @kernel(%X: !tt.ptr<i32>, %A: !tt.ptr<i32>, %B: !tt.ptr<i32>, %n: i32, %flag: i1) {{
    %c0 = arith.constant 0 : i32 // a comment
    %c1 = arith.constant 1 : i32 loc(#loc1)
    %r = tt.make_range {{end = 128 : i32, start = 0 : i32}} : {T}
    %xs = tt.splat %X : !tt.ptr<i32> -> {P}
    %xp = tt.addptr %xs, %r : {P}, {T}
    %x = tt.load %xp : {P}
    %loop:2 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %r, %t = %r) -> ({T}, {T}) : i32 {{
      %sum = arith.addi %s, %x : {T} loc(#loc1)
      %product = arith.muli %t, %x : {T}
      scf.yield %sum, %product : {T}, {T}
    }}
    %first, %second = scf.if %flag -> ({T}, {T}) {{
      scf.yield %loop#0, %loop#1 : {T}, {T}
    }} else {{
      scf.yield %r, %x : {T}, {T}
    }}
    %as = tt.splat %A : !tt.ptr<i32> -> {P}
    %ap = tt.addptr %as, %r : {P}, {T}
    tt.store %ap, %first : {P}
    %bs = tt.splat %B : !tt.ptr<i32> -> {P}
    %bp = tt.addptr %bs, %r : {P}, {T}
    tt.store %bp, %second : {P}
    tt.return
  }}
}}
"""
WRONG_SUM = MODULE.replace("arith.addi", "arith.subi")
WRONG_PRODUCT = MODULE.replace("arith.muli", "arith.ori")


def log(*snapshots):
    header = (
        "// -----// IR Dump Before P: {}{{fast=true}} ('builtin.module' operation) //----- //\n"
    )
    names = ("inline", "tritongpu-coalesce", "cse")
    return "".join(map(str.__add__, map(header.format, names), (snapshots[0], *snapshots)))


@pytest.fixture
def reduce(layoutcheck, tmp_path):
    """The files of the report."""

    def run(*arguments, stdin=None):
        result = layoutcheck("reduce", *arguments, "-o", tmp_path / "out", stdin=stdin)
        assert result.exit_code == 0, result.output
        return {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}

    return run


@pytest.mark.parametrize(
    ("after", "right", "wrong", "unrelated", "output"),
    [
        (WRONG_SUM, "arith.addi", "arith.subi", "arith.muli", "%A"),
        (WRONG_PRODUCT, "arith.muli", "arith.ori", "arith.addi", "%B"),
    ],
    ids=["first result", "second result"],
)
def test_both_sides_keep_only_what_the_fault_needs(
    reduce, verify_pair, after, right, wrong, unrelated, output
):
    files = reduce("-", stdin=log(MODULE, after))
    assert files["before.ttgir"].replace(right, wrong) == files["after.ttgir"]
    for gone in (unrelated, "@other", "#unused", "loc(", "//", "%X", "tt.load"):
        assert gone not in files["before.ttgir"]
    (finding,) = verify_pair(files["before.ttgir"], files["after.ttgir"])["findings"]
    (witness,) = json.loads(files["witness.json"])["findings"]
    assert witness["counterexample"] == finding["counterexample"]
    assert f"{output}[" in files["report.md"]
    assert "triton-opt input.ttgir --tritongpu-coalesce=fast=true" in files["report.md"]
    assert "secret" not in "".join(files.values())
    assert verify_pair(MODULE, files["input.ttgir"])["verdict"] == "proved"


def test_a_step_that_keeps_the_fault_searches_for_no_witness(reduce, monkeypatch):
    searched, find_witness = [], search.find_witness

    def counting(before, *rest):
        searched.append(len(before.ops))
        return find_witness(before, *rest)

    monkeypatch.setattr(search, "find_witness", counting)
    files = reduce("-", stdin=log(MODULE, WRONG_SUM))
    ends = (parse_modules(text)[0] for text in (MODULE, files["before.ttgir"]))
    assert set(searched) == {len(module.ops) for module in ends}


def test_a_case_that_verify_would_not_refute_is_not_written(reduce, monkeypatch):
    find_witness = search.find_witness

    def only_with_the_load(before, *rest):
        return find_witness(before, *rest) if "tt.load" in before.source.text else "none"

    monkeypatch.setattr(search, "find_witness", only_with_the_load)
    before = reduce("-", stdin=log(MODULE, WRONG_SUM))["before.ttgir"]
    assert ("tt.load" in before, "arith.muli" in before) == (True, False)


STORE_A, STORE_B = f"    tt.store %ap, %first : {P}\n", f"    tt.store %bp, %second : {P}\n"
SWAPPED_STORES = MODULE.replace(STORE_A, "").replace(STORE_B, STORE_B + STORE_A)


@pytest.mark.parametrize("after", [WRONG_SUM, SWAPPED_STORES], ids=["apart", "overlapping"])
def test_a_counterexample_refutes_its_own_pair_again_and_not_a_right_one(after, monkeypatch):
    before, wrong, right = (parse_modules(text)[0] for text in (MODULE, after, MODULE))
    (finding,) = check_rewrite(before, wrong, Options()).findings
    assert not check_rewrite(before, right, Options(), finding.counterexample).findings
    monkeypatch.delattr(search, "find_witness")
    assert check_rewrite(before, wrong, Options(), finding.counterexample).findings == [finding]


def test_a_report_leaves_out_the_ir_that_an_issue_cannot_hold(reduce):
    name = "%" + "s" * 20_000
    files = reduce("-", stdin=log(MODULE.replace("%sum", name), WRONG_SUM.replace("%sum", name)))
    assert len(files["report.md"]) < 65_536
    assert files["after.ttgir"] not in files["report.md"]
    assert "It is too long for an issue" in files["report.md"]


def test_a_gpu_script_expects_each_row_of_a_tile_and_not_what_lies_between():
    rows = f"""%c5 = arith.constant dense<5> : {T}
    %far = arith.constant dense<5000> : {T}
    %row = arith.shrsi %r, %c5 : {T}
    %skip = arith.muli %row, %far : {T}
    %at = arith.addi %skip, %r : {T}
    %ap = tt.addptr %as, %at"""
    (module,) = parse_modules(MODULE.replace("%ap = tt.addptr %as, %r", rows))
    finding = Finding("value-changed", Verdict.REFUTED, "", function="kernel")
    stores = launch_of(finding, module)["stores"]
    assert [(s["argument"], s["first"], len(s["values"])) for s in stores] == [
        *((1, 5032 * row, 32) for row in range(4)),
        (2, 0, 128),
    ]


def test_a_fault_in_an_address_keeps_its_load(reduce):
    after = MODULE.replace("%xs = tt.splat %X", "%xs = tt.splat %B")
    files = reduce("-", stdin=log(MODULE, after))
    assert "%xs = tt.splat %B" in files["after.ttgir"]
    assert "%xs = tt.splat %X" in files["before.ttgir"]


def test_a_lost_store_is_not_made_up_for_by_dropping_another(reduce):
    after = MODULE.replace(f"    tt.store %ap, %first : {P}\n", "")
    files = reduce("-", stdin=log(MODULE, after))
    assert "tt.store %ap" in files["before.ttgir"]
    assert ("tt.store %bp" in files["before.ttgir"]) == ("tt.store %bp" in files["after.ttgir"])


def test_any_finding_can_be_chosen(reduce):
    files = reduce("-", "--finding", 2, stdin=log(MODULE, WRONG_SUM) + log(MODULE, WRONG_PRODUCT))
    assert "arith.ori" in files["after.ttgir"]


def test_one_module_is_cut_down_to_the_faulty_op(reduce, verify_text):
    use = "%bad = arith.xori %product, %r : " + T
    files = reduce(
        "-",
        stdin=MODULE.replace("    %as =", f"    {use}\n    tt.store %xp, %bad : {P}\n    %as ="),
    )
    assert set(files) == {"module.ttgir", "witness.json", "report.md"}
    assert [f["rule"] for f in verify_text(files["module.ttgir"])["findings"]] == [
        "use-not-dominated"
    ]
    assert len(files["module.ttgir"].splitlines()) <= 15


@settings(max_examples=25)
@given(st.randoms(use_true_random=False))
def test_the_way_that_text_is_wrapped_does_not_matter(random):
    alias, body = MODULE.split("module ")
    body = body.replace(" // a comment", "")
    words = [word + random.choice([" ", " ", "\n\t"]) for word in body.split()]
    wrapped = f"{alias.replace(', ', ',' + chr(10))}module attributes {''.join(words[1:])}"
    drafts = [Draft.of(parse_modules(text)[0], "k") for text in (MODULE, wrapped)]
    assert drafts[0].text == drafts[1].text


def test_taking_out_dead_code_keeps_every_correct_module_of_the_corpus_correct(corpus):
    modules = [
        (file, module)
        for file in sorted(corpus.rglob("*-ok*.ttgir"))
        for module in parse_modules(file.read_text())[:1]
    ]
    assert modules
    for file, module in modules:
        draft = Draft.of(module, file.name)
        assert [op.form.name for op in draft.module.ops] == [op.name for op in module.ops]
        (tidy,) = edited((draft,), [])
        verdicts = {api.verify_text(text).verdict for text in (draft.text, tidy.text)}
        assert verdicts <= {"proved", "unknown"}, file


def test_ctrl_c_leaves_the_smallest_case_so_far(layoutcheck, verify_pair, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Reducer, "attempt_drops", interrupt)
    result = layoutcheck("reduce", "-", "-o", tmp_path, stdin=log(MODULE, WRONG_SUM))
    assert result.exit_code == 130
    sides = [(tmp_path / name).read_text() for name in ("before.ttgir", "after.ttgir")]
    assert verify_pair(*sides)["verdict"] == "refuted"


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["-"], MODULE, "nothing to reduce"),
        (["-"], "no IR", "no TTIR or TTGIR"),
        (["missing.log"], "", "missing.log: cannot read"),
        (["-", "--finding", "2"], log(MODULE, WRONG_SUM), "only 1 refuted finding"),
        (["-", "--triton", "./missing"], log(MODULE, WRONG_SUM), "not a Python with Triton"),
        ([], "", "either INPUT"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_reduced_is_an_error(layoutcheck, tmp_path, arguments, stdin, words):
    result = layoutcheck("reduce", *arguments, "-o", tmp_path / "out", stdin=stdin)
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "out").exists()


def test_no_file_is_replaced_unasked_and_no_input_ever(layoutcheck, reduce, tmp_path):
    out = tmp_path / "out"
    first = reduce("-", stdin=log(MODULE, WRONG_SUM))
    pair = ["--before", out / "before.ttgir", "--after", out / "after.ttgir"]
    assert layoutcheck("reduce", "-", "-o", out, stdin=log(MODULE, WRONG_PRODUCT)).exit_code == 2
    assert layoutcheck("reduce", *pair, "-o", out, "--force").exit_code == 2
    assert {file.name: file.read_text() for file in out.iterdir()} == first
    (out / "notes.txt").write_text("mine")
    second = reduce("-", "--force", stdin=MODULE.replace("warpsPerCTA = [4]", "warpsPerCTA = [8]"))
    assert set(second) == {"module.ttgir", "witness.json", "report.md", "notes.txt"}


@pytest.mark.parametrize("name", ["input.mlir", "module.ttgir", "test.mlir", "run_pass.py"])
def test_force_deletes_no_file_of_the_user(reduce, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    for options in ((), ("--force",)):
        assert reduce("-", *options, stdin=log(MODULE, WRONG_SUM))[name] == "mine"


@pytest.mark.parametrize("name", ["input.ttgir", "before.ttgir", "report.md", "witness.json"])
def test_force_overwrites_no_file_of_the_user(layoutcheck, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = layoutcheck("reduce", "-", "-o", tmp_path, "--force", stdin=log(MODULE, WRONG_SUM))
    assert (result.exit_code, name in result.stderr) == (2, True)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


@pytest.fixture(scope="module")
def bug_log(triton_python, tmp_path_factory):
    def capture(name):
        folder = tmp_path_factory.mktemp(name)
        command = [*LAYOUTCHECK, "run", "--logs", folder, triton_python, KERNELS, name]
        subprocess.run(command, capture_output=True, timeout=SECONDS)
        (file,) = folder.iterdir()
        return file

    return capture


def run_pass(python, folder, file, flag):
    script = Path(api.__file__).parent / "tools" / "reduce" / "run_pass.py"
    command = [python, script, file, flag]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=SECONDS)


@pytest.mark.parametrize("way", ["sliced", "shrunk"])
@pytest.mark.parametrize("name", BUGS)
def test_real_bugs_come_out_at_forty_lines(
    reduce, verify_pair, bug_log, triton_python, tmp_path, name, way
):
    files = reduce(bug_log(name), *["--triton", triton_python] * (way == "shrunk"))
    before, after = files["before.ttgir"], files["after.ttgir"]
    assert max(before.count("\n"), after.count("\n")) <= 40
    assert [f["rule"] for f in verify_pair(before, after)["findings"]] == [BUGS[name]]
    assert "Triton 3.9.0" in files["report.md"]
    assert run_pass(triton_python, tmp_path / "out", "before.ttgir", "--cse").returncode == 0
    if way == "shrunk":
        flag = files["test.mlir"].split()[4]
        real = run_pass(triton_python, tmp_path / "out", "test.mlir", flag)
        assert [f["rule"] for f in verify_pair(before, real.stdout)["findings"]] == [BUGS[name]]
        assert ("FileCheck" in files["test.mlir"]) == bool(real.returncode)


def test_a_compiler_without_the_fault_leaves_slices_and_says_so(reduce, triton_python):
    files = reduce("-", "--triton", triton_python, stdin=log(MODULE, WRONG_SUM))
    assert "does not show this fault" in files["report.md"]
    assert "test.mlir" not in files


@pytest.mark.parametrize("name", ["count_keys", "sum_of_peaks"])
def test_a_real_triton_opt_shrinks_too(reduce, ascend_python, tmp_path, name):
    (program,) = Path(ascend_python).parents[1].glob("lib/*/site-packages/triton/_C/triton-opt")
    command = [*LAYOUTCHECK, "run", "--logs", tmp_path / "logs", ascend_python, KERNELS, name]
    subprocess.run(command, capture_output=True, timeout=SECONDS)
    (file,) = (tmp_path / "logs").glob("*.log")
    files = reduce(file, "--triton-opt", os.fspath(program))
    assert "RUN: triton-opt %s --tritongpu-" in files["test.mlir"]
    assert files["before.ttgir"].count("\n") <= 25
