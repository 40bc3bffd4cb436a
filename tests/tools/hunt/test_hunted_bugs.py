"""Each bug that a hunt found is in the real Triton 3.9.0, and its workaround avoids it."""

import gzip
import json

import pytest
from hunted_kernels import HUNTED, NAMES, hunted_kernel

from verifier import api
from verifier.reports.hunt_report import write_up
from verifier.targets.known_bugs.hunted import HUNTED_BUGS
from verifier.tools.hunt.compiling import Triton, close_servers
from verifier.tools.hunt.kernels import Statement
from verifier.tools.hunt.session import Specimen
from verifier.tools.hunt.trials import Kind, try_kernel

CRASH = "gather-layout-ignores-ctas"


@pytest.fixture(scope="module")
def triton(triton_python):
    yield Triton(triton_python, 15)
    close_servers()


def test_each_bug_has_a_kernel():
    assert sorted(bug.name for bug in HUNTED_BUGS) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_kernel_has_the_bug_and_its_workaround_does_not(triton, name):
    for is_avoided in (False, True):
        trial = try_kernel(triton, hunted_kernel(name, is_avoided), api.Options())
        faults = [cause.known_bug for cause in trial.causes if cause.kind is not Kind.LEAD]
        assert faults == ([] if is_avoided else [name])
    assert trial.outcome in ("proved", "partial")


OPERAND_IN_TENSOR_MEMORY = """\
tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
for i in tl.range(n, warp_specialize=True):
    total = tl.dot(tl.load(y_fp16 + i * 4096 + tile) * 2, tiles.load([i * 64, 0]), total)
tl.store(out_fp32 + tile, total)"""
SCALAR_RESULT = """\
total = 0
for i in tl.range(n, warp_specialize=True):
    total += i * i
tl.store(out_fp32, total)"""
THIN_SQUARE = """\
r = tl.arange(0, 64)
x = tl.load(x_fp16 + r[:, None] * 16 + tl.arange(0, 16)[None, :])
tl.store(out_fp32 + r[:, None] * 64 + r[None, :], tl.dot(x, x.T))"""
OPERAND_OF_TWO_PRODUCTS = """\
tile = tl.arange(0, 128)[:, None] * 32 + tl.arange(0, 32)[None, :]
x_i8 = x_fp16.to(tl.pointer_type(tl.int8))
b = tl.load(x_i8 + tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :])
first = tl.dot(tl.load(x_i8 + 4096 + tile), b)
tl.store(out_fp32 + tile, tl.dot(tl.load(x_i8 + tile), b, first, out_dtype=tl.int32))"""
OPERAND_IN_SHARED_MEMORY = """\
r = tl.arange(0, 64)[:, None]
tile, tiles = r * 64 + r.T, tl.make_tensor_descriptor(x_bf16, [4096, 64], [64, 1], [64, 64])
last, total = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
for i in tl.range(n, warp_specialize=True):
    b = tl.load(y_u8 + tl.arange(0, 32)[:, None] * 64 + r.T)
    last = tl.dot_scaled(tl.load(x_bf16 + tile), None, "bf16", b, None, "e2m1")
    total = tl.dot(tiles.load([i * 64, 0]), tl.load(x_bf16 + 4096 + tile), total)
tl.store(out_fp32 + tile, last + total)"""
SHIFTED_QUOTIENT = """\
r = tl.arange(0, 1024)
tl.store(out_i32 + r, tl.load(x_i32 + r) + ((r - 512) // 32 + 4))"""

RESULT_STORED_IN_AN_ELSE = """\
tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
total, has_run = tl.zeros((32, 32), tl.float32), 0.0
for i in tl.range(n, num_stages=3):
    total, has_run = total + tl.load(x_fp32 + i * 1024 + tile), 1.0
    if i == 9:
        tl.store(out_fp32 + 1024 + tile, total)
if n > 4:
    tl.store(out_fp32 + 2048, 1.0)
else:
    tl.store(out_fp32 + tile, total + has_run)"""


@pytest.mark.parametrize(
    ("settings", "body", "name"),
    [
        ("specialised-operand-overwritten", OPERAND_IN_TENSOR_MEMORY, None),
        ("loop-without-partitions", SCALAR_RESULT, None),
        ("wgmma-operand-across-ctas", THIN_SQUARE, None),
        ("volatile-prefetched", SHIFTED_QUOTIENT, "negative-quotient"),
        ("tma-row-split", OPERAND_OF_TWO_PRODUCTS, "wgmma-operand-across-ctas"),
        ("tmem-operand-refilled", OPERAND_IN_SHARED_MEMORY, None),
        ("epilogue-forgets-result", RESULT_STORED_IN_AN_ELSE, None),
    ],
    ids=["operand", "scalar", "square", "quotient", "two products", "shared", "else"],
)
def test_another_symptom_of_a_bug_is_known(triton, settings, body, name):
    """The kernel has the target and the parameters of the hunted kernel `settings`."""
    kernel = hunted_kernel(settings)._replace(body=(Statement(body),))
    causes = try_kernel(triton, kernel, api.Options()).causes
    assert {cause.known_bug for cause in causes if cause.kind is not Kind.LEAD} == {
        name or settings
    }


def test_another_message_of_the_same_pass_is_no_known_bug(verify_text):
    log = gzip.decompress((HUNTED / f"{CRASH}.log.gz").read_bytes()).decode()
    (finding,) = verify_text(log.replace("isWarpLocal", "isOther"))["findings"]
    assert (finding["rule"], finding["known_bug"]) == ("compile-failed", None)
    assert "isOther" in finding["counterexample"]["complaint"]


def test_a_pass_whose_own_pipeline_failed_is_not_refuted_for_what_it_left(verify):
    """The pass had moved a partition's body out of the module, and never put it back."""
    (finding,) = verify(HUNTED / "fp4-in-narrowed-partition.log.gz")["findings"]
    assert finding["rule"] == "compile-failed"
    assert finding["counterexample"]["complaint"].startswith("source and result must both")


def test_reduce_writes_the_input_of_a_pass_that_crashed(layoutcheck, verify, tmp_path):
    assert layoutcheck("reduce", HUNTED / f"{CRASH}.log.gz", "-o", tmp_path).exit_code == 0
    report = (tmp_path / "report.md").read_text()
    assert "isWarpLocal" in report
    assert "triton-opt before.ttgir --tritongpu-optimize-thread-locality" in report
    assert verify(tmp_path / "before.ttgir")["verdict"] == "proved"


def test_reduce_shrinks_a_crash_with_the_real_pass(layoutcheck, triton_python, call, tmp_path):
    reduce = ["reduce", HUNTED / f"{CRASH}.log.gz", "-o", tmp_path, "--force"]
    assert layoutcheck(*reduce, "--triton", triton_python).exit_code == 0
    small = (tmp_path / "before.ttgir").read_text()
    assert "tt.gather" in small
    assert "tt.load" not in small
    assert "FileCheck" in (tmp_path / "test.mlir").read_text()
    again = call(
        triton_python, "run_pass.py", "before.ttgir", "--tritongpu-optimize-thread-locality"
    )
    assert "isWarpLocal" in again.stderr
    assert layoutcheck(*reduce).exit_code == 0
    assert not (tmp_path / "test.mlir").exists()


def test_a_refuted_kernel_that_does_not_compile_is_not_launched(triton):
    kernel = hunted_kernel("descriptor-reduce-not-lowered", False)
    trial = try_kernel(triton, kernel, api.Options())
    files = write_up(Specimen(kernel, trial.causes[0], trial.log), api.Options())
    assert "WITNESS" not in files["kernel.py"]
    assert "needs no GPU, and does not compile" in files["report.md"]
    assert "Known to layoutcheck as: `descriptor-reduce-not-lowered`" in files["report.md"]


def test_an_op_whose_lowering_is_never_checked_is_no_lead(triton):
    trial = try_kernel(triton, hunted_kernel("chained-dots-unscheduled", True), api.Options())
    assert trial.outcome == "partial"
    assert not [cause for cause in trial.causes if cause.wording.endswith("tt.dot")]


def test_a_failure_shows_its_cause_as_well_as_its_last_line(verify_text):
    log = gzip.decompress((HUNTED / "descriptor-reduce-not-lowered.log.gz").read_bytes()).decode()
    (failure,) = [f for f in verify_text(log)["findings"] if f["rule"] == "compile-failed"]
    assert failure["help"].endswith(failure["counterexample"]["complaint"])


def witness_in(script):
    text = script.read_text()
    compile(text, script.name, "exec")
    return json.loads(text.split("'''")[1], strict=False)


def test_the_script_of_a_changed_value_has_the_witness(layoutcheck, verify, corpus, tmp_path):
    log = corpus / "logs" / "sum_of_peaks.log.gz"
    assert layoutcheck("reduce", log, "-o", tmp_path).exit_code == 0
    witness, facts = (
        witness_in(tmp_path / "witness.py"),
        verify(log)["findings"][0]["counterexample"],
    )
    assert witness["arguments"] == facts["arguments"]
    assert facts["output"] == {"element": "%O[0]", "before": "1.0", "after": "-inf"}
    assert witness["stores"] == [{"argument": 1, "first": 0, "values": ["1.0"]}]
    assert "efficient_layout" in (tmp_path / "witness.py").read_text()


def test_the_script_of_a_lowering_expects_what_the_kernel_means(layoutcheck, tmp_path):
    assert (
        layoutcheck("reduce", HUNTED / "gather-across-ctas.log.gz", "-o", tmp_path).exit_code == 0
    )
    witness = witness_in(tmp_path / "witness.py")
    table, keys = (each["pattern"] for each in witness["arguments"][:2])
    values = [table[keys[i % len(keys)] * 5 & 31] for i in range(256)]
    assert witness["stores"] == [{"argument": 2, "first": 0, "values": values}]
