"""Inputs that could be taken for something else: a split file, an override, or no IR at all."""

import json

import pytest
from tiny_logs import LLVM_STAGE, blamed, dump, located, module, reasons, runs

WRONG = dump("Before", "cse", 1) + dump("Before", "sccp", 2)


def prefixed(prefix):
    return "".join(prefix + line for line in WRONG.splitlines(True))


@pytest.mark.parametrize(
    ("name", "values"), [("cse", "not-covered"), ("tritongpu-coalesce", "unknown")]
)
def test_a_run_at_a_possible_cut_is_compared(verify_text, name, values):
    first = dump("After", name, 1)
    report = verify_text(first + dump("After", name, 2))
    assert runs(report)[1] == (name, values)
    assert "values differ, but the log may start another part" in reasons(report)[name]
    padded = first.replace("    tt.return", "    %d = arith.constant 5 : i32\n    tt.return")
    assert runs(verify_text(padded + first))[1] == (name, "proved")


def test_a_failed_pass_that_breaks_the_repetition_shows_one_compile(verify_text):
    log = "".join(map(dump, ["After"] * 4, ["cse", "sccp", "licm", "cse"], [1, 1, 1, 2]))
    for name, is_refuted in (("symbol-dce", True), ("sccp", False)):
        failed = dump("After", name, 2).replace("Pass (", "Pass Failed (")
        assert (("refuted", "cse") in blamed(verify_text(log + failed))) == is_refuted


LOGS = {
    "compose.txt": prefixed("worker 1 | "),
    "actions.txt": prefixed("build\tRun `pytest`\t2027-01-02T10:00:00.1234567Z "),
    "quote.txt": prefixed('step "a | '),
    "stderr.run.sh": "starting\n" + WRONG,
    "slurm-train.py": "starting\n" + prefixed("[rank0]: "),
    "rotated.log.1": "\0" * 20_000 + WRONG,
    "terminal.out": "\x0f\x0e." * 200 + "\n" + WRONG,
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_is_read_in_a_folder_and_never_overwritten(verify, layoutcheck, tmp_path, name):
    (tmp_path / "ok.ttgir").write_text(module(1))
    (tmp_path / name).write_text(LOGS[name])
    assert blamed(verify(tmp_path / name)) == blamed(verify(tmp_path)) == [("refuted", "cse")]
    layoutcheck("verify", tmp_path, "-o", tmp_path / name)
    assert (tmp_path / name).read_text() == LOGS[name]


def test_source_code_that_quotes_a_log_is_passed_over(verify, tmp_path):
    files = {
        "ok.ttgir": module(1),
        "a.sh": f"cat <<'EOF'\n{WRONG}EOF\n",
        "a.cpp": f'auto log = R"(\n{WRONG})";\n',
        "a.rst": "A log::\n\n" + prefixed("   "),
        "a.patch": "--- a\n" + prefixed("+"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert verify(tmp_path)["verdict"] == "proved"


def test_other_output_shows_no_override_and_the_witness_is_reduced(verify, layoutcheck, tmp_path):
    note = 'note: see\n  at loc("other.py":3:4)\n'
    log = tmp_path / "k.log"
    log.write_text(located("canonicalize", 1) + "".join(located(n, 2) + note for n in LLVM_STAGE))
    assert blamed(verify(log)) == [("unknown", "canonicalize")]
    assert "ir_override" in layoutcheck("reduce", log, "-o", tmp_path / "bug").stdout
    assert (tmp_path / "bug/report.md").exists()


def test_a_broken_rule_at_a_stage_s_end_mentions_overrides(verify_text):
    layout = "sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [8], order = [0]"
    op = f"%s = tt.splat %c : i32 -> tensor<256xi32, #ttg.blocked<{{{layout}}}>>\n    tt.return"
    broken = "".join(located(name, 1) for name in LLVM_STAGE).replace("tt.return", op)
    (finding,) = verify_text(located("canonicalize", 1) + broken)["findings"]
    assert finding["verdict"] == "refuted"
    assert "TRITON_KERNEL_OVERRIDE" in finding["help"]


def write_cache(folder, line=1, **constants):
    for stage, constant in constants.items():
        text = located("cse", constant, line if stage == "ttgir" else 1)
        (folder / f"f.{stage}").write_text(text.partition("\n")[2])


@pytest.mark.parametrize(
    ("constants", "expected"),
    [
        ({"ttir": 2, "ttgir": 2}, ["source-to-ttir"]),
        ({"ttir": 2}, ["source-to-ttir"]),
        ({"ttir": 1, "ttgir": 2}, ["ttir-to-ttgir"]),
        ({"ttgir": 2}, ["source-to-ttgir"]),
    ],
)
def test_each_stage_of_a_cache_is_compared(verify, layoutcheck, tmp_path, constants, expected):
    write_cache(tmp_path, source=1, **constants)
    report = verify(tmp_path)
    assert [name for name, values in runs(report) if values == "refuted"] == expected
    assert len(report["files"]) == len(constants) + 1
    assert "TRITON_KERNEL_OVERRIDE" in report["findings"][0]["help"]
    layoutcheck("reduce", tmp_path, "-o", tmp_path / "bug")
    assert (tmp_path / "bug/report.md").exists()


@pytest.mark.parametrize(
    ("override", "line", "values"),
    [("e.ttgir", 1, "not-covered"), (None, 9, "not-covered"), ("e.ptx", 1, "refuted"), (7, 1, "refuted")],
)  # fmt: skip
def test_a_cache_that_shows_an_override_is_not_covered(verify, tmp_path, override, line, values):
    write_cache(tmp_path, line, ttir=1, ttgir=2)
    (tmp_path / "f.json").write_text(json.dumps({"ir_override": override}))
    assert runs(verify(tmp_path)) == [("ttir-to-ttgir", values)]
