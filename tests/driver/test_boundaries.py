"""Where one module of a log does not come from the one before it, and runs that go unchecked."""

import gzip
import os
import re
import subprocess
from pathlib import Path

import pytest
from project import TESTS
from tiny_logs import LLVM_STAGE, blamed, dump, located, module, reasons, runs, under

from verifier import api
from verifier.core import limits

STAGES = TESTS / "kernels" / "stages.py"
LOWERING = "convert-triton-gpu-to-llvm"
PARTITION_WARPS = "tritongpu-optimize-partition-warps"


@pytest.fixture
def stderr_of(tmp_path):
    def call(*command, dump="1"):
        variables = {"MLIR_ENABLE_DUMP": dump, "TRITON_ALWAYS_COMPILE": "1"}
        variables |= {"TRITON_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        environment = os.environ | variables
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stderr

    return call


def lowered(lines=1):
    body = "".join(
        f"    %{n} = llvm.mlir.constant(0 : i32) : i32 loc(#loc{n})\n" for n in range(lines)
    )
    locations = "".join(f'#loc{n} = loc("kernel.py":{n}:1)\n' for n in range(lines))
    return f"module {{\n  llvm.func @f() {{\n{body}    llvm.return\n  }}\n}}\n{locations}"


LOWERED_LOGS = {
    "before": dump("Before", "cse", 1)
    + dump("Before", LOWERING, 1)
    + "".join(under("Before", name, lowered()) for name in ("canonicalize", "cse", "symbol-dce")),
    "both": dump("Before", LOWERING, 1)
    + under("After", LOWERING, lowered())
    + under("Before", "cse", lowered(2))
    + under("After", "cse", lowered()),
    "after": "".join(under("After", name, lowered()) for name in (LOWERING, "cse", "symbol-dce")),
    "cut": dump("Before", "cse", 1) + dump("Before", LOWERING, 1),
}
WHY_NOT = {"after": "input is not in the log", "cut": "output is not in the log"}
UNCHECKED = {
    **{
        f"lowering-{name}": (log, LOWERING, WHY_NOT.get(name, "other arguments than its TTGIR"))
        for name, log in LOWERED_LOGS.items()
    },
    "no-input": (dump("After", "cse", 1), "cse", "input is not in the log"),
    "override": (
        located("canonicalize", 1) + "".join(located(name, 2, line=9) for name in LLVM_STAGE),
        "canonicalize",
        "an override replaced it",
    ),
}


@pytest.mark.parametrize(
    ("last", "is_blamed"),
    [(LOWERING, False), ("convert-index-to-llvm", False), ("convert-scf-to-cf", True)],
)
def test_a_gluon_compile_is_not_the_output_of_one_that_died(verify_text, last, is_blamed):
    report = verify_text(dump("Before", last, 1) + dump("Before", "gluon-inline", 2))
    assert blamed(report) == [("refuted", last)] * is_blamed
    assert runs(report) == [(last, "refuted" if is_blamed else "not-covered")]


@pytest.mark.parametrize("way", UNCHECKED)
def test_an_unchecked_run_says_why_and_is_unknown_under_strict(verify_text, way):
    log, name, reason = UNCHECKED[way]
    if way == "lowering-after":  # a log must hold some module that can be read
        log = module(1) + log
    report = verify_text(log)
    assert report["verdict"] == "partial"
    assert [run for run in runs(report) if run[1] != "unchanged"] == [(name, "not-covered")]
    assert reason in reasons(report)[name]
    strict = verify_text(log, "--strict")
    assert blamed(strict) == [("unknown", name)]
    assert (name, "unknown") in runs(strict)
    assert verify_text(log, "--strict", "--skip-rule", "value-changed")["verdict"] == "proved"
    if len(runs(report)) > 1:
        assert verify_text(log, "--strict", "--skip-pass", name)["verdict"] == "proved"


def test_both_runs_round_an_unreadable_snapshot_are_listed(verify_text):
    damaged = dump("Before", "sccp", 1).replace("tt.store %p", "tt.store %nowhere")
    report = verify_text(dump("Before", "cse", 1) + damaged + dump("Before", "symbol-dce", 1))
    assert runs(report) == [("cse", "not-covered"), ("sccp", "not-covered")]
    assert "output could not be read" in reasons(report)["cse"]
    assert "input could not be read" in reasons(report)["sccp"]


def test_a_failed_pass_is_not_compared(verify_text):
    log = dump("Before", "cse", 1) + dump("After", "cse", 2).replace("Pass (", "Pass Failed (")
    assert "it failed" in reasons(verify_text(log))["cse"]


@pytest.mark.parametrize("aliases", [0, 100_000])
def test_an_oversized_lowering_is_not_covered_however_it_is_read(verify_text, monkeypatch, aliases):
    monkeypatch.setattr(limits, "SNAPSHOT_CHARACTERS", 8 * 2**20)
    monkeypatch.setattr(limits, "LOWERED_CHARACTERS", 8 * 2**20)
    huge = '#loc = loc("k.py":1:1)\n' * aliases + lowered(300_000)
    log = dump("Before", LOWERING, 1) + under("Before", "cse", huge)
    assert runs(verify_text(log)) == [(LOWERING, "not-covered")]
    assert api.verify_text(log).verdict == "partial"
    crashed = verify_text(log + "LLVM ERROR: out of memory\n")
    assert [finding["rule"] for finding in crashed["findings"]] == ["compile-failed"]


def test_an_oversized_snapshot_counts_only_if_a_selected_pass_needs_it(verify_text, monkeypatch):
    monkeypatch.setattr(limits, "SNAPSHOT_CHARACTERS", 1000)
    huge = dump("Before", "sccp", 1).replace("tt.return", "tt.return" + " " * 1000)
    log = dump("Before", "inline", 1) + huge + dump("Before", "cse", 1) + dump("Before", "licm", 1)
    assert verify_text(log, "--pass", "cse")["verdict"] == "proved"
    assert verify_text(log, "--pass", "sccp")["verdict"] == "error"


def with_partitions(constant):
    """The module's only function has a partition."""
    partition = (
        "    ttg.warp_specialize()\n    default {\n      ttg.warp_yield\n    }\n"
        "    partition0() num_warps(1) {\n      ttg.warp_return\n    } : () -> ()\n    tt.return"
    )
    return module(constant).replace("    tt.return", partition)


@pytest.mark.parametrize("has_module_scope", [True, False])
@pytest.mark.parametrize("whens", [["Before"], ["After"], ["Before", "After"]], ids="+".join)
@pytest.mark.parametrize(("constant", "values"), [(1, "unchanged"), (2, "refuted")])
def test_dumps_of_a_partition_are_not_snapshots(
    verify_text, has_module_scope, whens, constant, values
):
    container = module(7).replace("public @f", "@container").replace("%p, %c", "%p, %lost")
    if has_module_scope:
        nested = "".join(f"  {line}" for line in container.splitlines(True))
        container = with_partitions(1).removesuffix("}\n") + nested + "}\n"
    inner = ("convert-triton-to-tritongpu", "tritongpu-coalesce")
    inside = [(when, name, container) for name in inner for when in ("Before", "After")]
    old, new = with_partitions(1), with_partitions(constant)
    dumps = [("Before", PARTITION_WARPS, old), *inside, ("After", PARTITION_WARPS, new)]
    whole = [("After", "cse", old), *dumps, ("Before", "sccp", new)]
    report = verify_text("".join(under(*each) for each in whole if each[0] in whens))
    assert [run for run in runs(report) if run[0] != "cse"] == [(PARTITION_WARPS, values)]
    alone = verify_text("".join(under(*each) for each in dumps if each[0] == "After"))
    assert (alone["verdict"], runs(alone)) == ("partial", [(PARTITION_WARPS, "not-covered")])


def test_a_kernel_may_be_called_container(verify_text):
    log = dump("Before", "cse", 1) + dump("Before", "sccp", 2)
    assert blamed(verify_text(log.replace("@f", "@container"))) == [("refuted", "cse")]


@pytest.mark.parametrize("release", ["triton_python", "triton380_python", "triton371_python"])
def test_a_real_warp_specialised_matmul_is_no_false_alarm(verify_text, stderr_of, request, release):
    log = stderr_of(request.getfixturevalue(release), STAGES, "warp_specialize")
    assert "container" in log
    report = verify_text(log)
    assert report["verdict"] == "partial"
    assert [name for name, _ in runs(report)].count("convert-triton-to-tritongpu") == 1


def test_a_change_at_a_stage_s_end_is_neither_hidden_nor_blamed(verify_text):
    log = located("canonicalize", 1) + "".join(located(name, 2) for name in LLVM_STAGE)
    (finding,) = verify_text(log)["findings"]
    assert (finding["verdict"], finding["pass"]) == ("unknown", "canonicalize")
    assert "overridden" in finding["message"]
    assert finding["counterexample"]
    recorded = '// layoutcheck run: {"kernel": "f"}\n' + log
    within_a_stage = log.replace(LLVM_STAGE[1], "cse")
    for certain in (recorded, within_a_stage):
        assert blamed(verify_text(certain)) == [("refuted", "canonicalize")]
    announced = log.replace("\n// -----//", "\nOverriding kernel with file f.ttgir\n// -----//", 1)
    assert verify_text(announced)["verdict"] == "partial"


@pytest.mark.parametrize("stage", ["ttir", "ttgir"])
@pytest.mark.parametrize(("locations", "verdict"), [("kept", "unknown"), ("dropped", "partial")])
def test_a_real_override_is_not_refuted(
    verify_text, stderr_of, triton_python, stage, locations, verdict
):
    stderr_of(triton_python, STAGES, "write_override", stage, locations)
    report = verify_text(stderr_of(triton_python, STAGES, "override", f"edited.{stage}"))
    assert report["verdict"] == verdict
    assert sum("overrid" in reason for reason in reasons(report).values()) == 1


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("passes", [["-cse"], ["-canonicalize", "-cse", "-canonicalize"]])
def test_the_parts_of_a_split_file_are_not_compared(
    verify_text, stderr_of, ascend_python, tmp_path, when, passes
):
    (tool,) = Path(ascend_python).parents[1].glob("lib/*/site-packages/triton/_C/triton-opt")
    (tmp_path / "parts.mlir").write_text("// -----\n".join(map(module, (1, 2, 3))))
    log = stderr_of(tool, "parts.mlir", "-split-input-file", *passes, f"-mlir-print-ir-{when}-all")
    assert verify_text(log)["verdict"] == "partial"


@pytest.mark.parametrize("when", ["Before", "After"])
def test_a_fault_within_one_part_is_still_refuted(verify_text, when):
    constants = (1, 1, 2, 3, 4, 4)
    log = "".join(map(dump, [when] * 6, ["cse", "sccp"] * 3, constants))
    assert blamed(verify_text(log)) == [("refuted", "cse" if when == "Before" else "sccp")]


def test_a_pass_that_runs_twice_on_one_kernel_is_compared(verify_text):
    assert blamed(verify_text(located("cse", 1) + located("cse", 2))) == [("refuted", "cse")]


@pytest.mark.parametrize("dumping", ["0", "1"])
@pytest.mark.parametrize(
    "op",
    [
        "%y = math.tan %x : T",  # a pass fails
        "%z = tt.fp_to_fp %x, rounding = rtne : T -> tensor<128xf8E4M3FN, #b>\n"  # a pass aborts
        "    %y = tt.fp_to_fp %z : tensor<128xf8E4M3FN, #b> -> T",
    ],
)
def test_a_real_crash_that_quotes_ir_is_a_failed_compile(
    verify_text, stderr_of, triton_python, tmp_path, op, dumping
):
    (tmp_path / "k.ttgir").write_text(
        "#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4],"
        ' order = [0]}>\nmodule attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32,'
        ' ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {\n'
        "  tt.func public @k(%s: f32, %p: !tt.ptr<f32>) {\n    %x = tt.splat %s : f32 -> T\n"
        f"    {op}\n    %q = tt.splat %p : !tt.ptr<f32> -> P\n    tt.store %q, %y : P\n"
        "    tt.return\n  }\n}\n".replace(" T", " tensor<128xf32, #b>").replace(
            " P", " tensor<128x!tt.ptr<f32>, #b>"
        )
    )
    text = stderr_of(triton_python, STAGES, "from_file", "k.ttgir", dump=dumping)
    assert re.search(r"\nmodule attributes .*\n\^\n", text)
    assert [finding["rule"] for finding in verify_text(text)["findings"]] == ["compile-failed"]


def test_a_real_error_in_the_front_end_is_not_blamed_on_a_pass(
    verify_text, stderr_of, triton_python, corpus
):
    traceback = stderr_of(triton_python, STAGES, "fail_in_front_end")
    log = gzip.decompress((corpus / "logs/row_sum.log.gz").read_bytes()).decode()
    for text in (traceback, log + traceback, traceback + log):
        assert blamed(verify_text(text)) == [("unknown", None)]


def test_a_caret_that_a_person_added_hides_no_op(verify_text):
    marked = module(1).replace("    tt.return", "    ^\n    tt.return")
    assert verify_text("k.py:3:9: error: see below\n" + marked)["verdict"] == "error"


@pytest.mark.parametrize("when", ["Before", "After"])
def test_snapshots_that_only_look_like_a_partition_s_leave_the_log_open(verify_text, when):
    def verdict(helper):
        left = f"  tt.func @{helper}() {{\n    tt.return\n  }}\n}}\n"
        last = with_partitions(2).removesuffix("}\n") + left
        first = under("Before", "cse", with_partitions(1))
        return verify_text(first + under(when, "sccp", last))["verdict"]

    assert verdict("container") == "partial"
    assert verdict("helper") == "refuted"


@pytest.mark.parametrize(("constant", "values"), [(1, "unchanged"), (2, "not-covered")])
def test_a_log_that_starts_inside_a_pass_does_not_hide_its_change(verify_text, constant, values):
    inside = (dump(when, "cse", each) for each in (1, constant) for when in ("Before", "After"))
    report = verify_text("".join(inside) + dump("After", "inline", constant))
    assert runs(report)[-1] == ("inline", values)


@pytest.mark.parametrize(("constant", "values"), [(1, "unchanged"), (2, "refuted")])
def test_an_llvm_helper_does_not_make_a_module_lowered(verify_text, constant, values):
    def helped(constant):
        text = module(constant).replace("tt.return", "return")
        return text.replace("  tt.func public", "  llvm.func @h()\n  func.func")

    report = verify_text(
        under("Before", "cse", helped(1)) + under("After", "cse", helped(constant))
    )
    assert runs(report) == [("cse", values)]


@pytest.mark.parametrize(("name", "values"), [("blob", "unchanged"), ("__elided__", "not-covered")])
def test_a_pass_may_have_changed_a_constant_that_is_elided(verify_text, name, values):
    text = module(f"dense_resource<{name}>").replace("> : i32", "> : tensor<2xi32>")
    text = text.replace("!tt.ptr<i32>", "tensor<2x!tt.ptr<i32>>")
    report = verify_text(under("Before", "cse", text) + under("After", "cse", text))
    assert runs(report) == [("cse", values)]
