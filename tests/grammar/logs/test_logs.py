"""Logs as they are captured, saved, cut and mixed, through the command line."""

import gzip
import itertools
import os

import pytest
from tiny_logs import blamed, dump, module, runs

BAD_PASS = "tritongpu-optimize-thread-locality"


@pytest.fixture(scope="module")
def logs(corpus):
    return {
        name: gzip.decompress((corpus / f"logs/{name}.log.gz").read_bytes()).decode()
        for name in ("row_sum", "sum_of_peaks")
    }


def test_a_real_miscompile_is_blamed_on_its_pass(verify, corpus):
    assert blamed(verify(corpus / "logs/sum_of_peaks.log.gz")) == [("refuted", BAD_PASS)]


def test_every_pass_of_a_correct_compile_is_proved(verify, corpus):
    report = verify(corpus / "logs/row_sum.log.gz")
    assert report["verdict"] == "proved"
    assert {values for _, values in runs(report)} == {"proved", "unchanged"}
    assert (BAD_PASS, "proved") in runs(report)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: "\n".join(line.strip() for line in text.split("\n")),
        lambda text: "".join(
            f"2026-11-03T09:14:{n % 60:02}.{n}Z {line}"
            for n, line in enumerate(text.splitlines(True))
        ),
        lambda text: "".join(f"(Worker pid=81) {line}" for line in text.splitlines(True)),
        lambda text: "".join(f"{n:6}\t{line}" for n, line in enumerate(text.splitlines(True))),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("// -----// IR", "\x1b[32m.\x1b[0m// -----// IR"),
    ],
    ids=["crlf", "bom", "unindented", "timestamps", "worker", "numbered", "nbsp", "colour"],
)
def test_a_saved_log_gives_the_same_finding(verify_text, logs, save):
    text = logs["sum_of_peaks"]
    (clean,), (saved,) = (verify_text(t)["findings"] for t in (text, save(text)))
    assert (saved["pass"], saved["line"]) == (clean["pass"], clean["line"])


def test_interleaved_ranks_are_checked_apart(verify_text, logs):
    ranks = (
        [f"[rank{n}]: {line}" for line in logs[name].splitlines(True)]
        for n, name in enumerate(sorted(logs))
    )
    text = "".join(itertools.chain(*itertools.zip_longest(*ranks, fillvalue="")))
    (finding,) = verify_text(text)["findings"]
    assert finding["pass"] == BAD_PASS
    assert "0xFF800000" in text.split("\n")[finding["line"] - 1]


def test_compiles_in_a_row_are_not_compared_with_each_other(verify_text, logs):
    assert blamed(verify_text(logs["row_sum"] + logs["sum_of_peaks"] + logs["row_sum"])) == [
        ("refuted", BAD_PASS)
    ]


@pytest.mark.parametrize(
    "dumps",
    [
        [
            ("Before", "cse", 1),
            ("Before", "sccp", 1),
            ("Before", "canonicalize", 2),
            ("Before", "last", 2),
        ],
        [
            ("After", "first", 1),
            ("After", "cse", 1),
            ("After", "sccp", 2),
            ("After", "canonicalize", 2),
        ],
        [
            ("Before", "cse", 1),
            ("After", "cse", 1),
            ("Before", "sccp", 1),
            ("After", "sccp", 2),
            ("Before", "canonicalize", 2),
            ("After", "canonicalize", 2),
        ],
    ],
    ids=["before", "after", "both"],
)
def test_either_kind_of_header_gives_the_same_runs(verify_text, dumps):
    report = verify_text("".join(dump(*each) for each in dumps))
    assert [run for run in runs(report) if run != ("first", "not-covered")] == [
        ("cse", "unchanged"),
        ("sccp", "refuted"),
        ("canonicalize", "unchanged"),
    ]


def test_optimize_dot_operands_answers_for_its_nested_pass(verify_text):
    name = "tritongpu-optimize-dot-operands"
    report = verify_text(
        dump("Before", name, 1) + dump("Before", "canonicalize", 1) + dump("Before", "cse", 2)
    )
    assert runs(report) == [(name, "refuted")]


def test_a_log_that_stops_at_a_layout_pass_is_unknown(verify_text):
    assert blamed(verify_text(dump("Before", "tritongpu-coalesce", 1))) == [
        ("unknown", "tritongpu-coalesce")
    ]
    assert verify_text(dump("Before", "cse", 1))["verdict"] == "proved"


def test_an_aborted_compile_is_unknown(verify_text):
    report = verify_text(dump("Before", "cse", 1) + "python: a.cpp:1: f(): Assertion `x' failed.\n")
    assert blamed(report) == [("unknown", "cse")]


def test_a_cut_names_its_place_and_keeps_earlier_findings(verify_text, logs):
    text = logs["sum_of_peaks"]
    cut = text[: text.index("scf.for", len(text) * 3 // 4)]
    first, last = verify_text(cut)["findings"]
    assert (first["pass"], last["verdict"]) == (BAD_PASS, "error")
    assert "cut off" in last["message"]
    assert last["line"] == cut.count("\n") + 1


def test_a_cut_archive_keeps_earlier_findings(verify, logs, tmp_path):
    whole = gzip.compress((logs["sum_of_peaks"] + logs["row_sum"]).encode())
    (tmp_path / "cut.log.gz").write_bytes(whole[:-200])
    assert blamed(verify(tmp_path / "cut.log.gz")) == [("refuted", BAD_PASS), ("error", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "TRITON_ALWAYS_COMPILE=1"),
        (b"3 passed\n", "TRITON_ALWAYS_COMPILE=1"),
        (module(1).encode("utf-16"), "UTF-16"),
    ],
)
def test_input_without_ir_is_an_error_that_names_the_cause(layoutcheck, tmp_path, content, cause):
    (tmp_path / "k.log").write_bytes(content)
    result = layoutcheck("verify", tmp_path / "k.log")
    assert result.exit_code == 2
    assert cause in result.stdout


def test_a_bad_part_of_a_lit_file_loses_no_other(verify_text):
    report = verify_text(f"// RUN: x\n{module('?')}// -----\n{module(1)}// -----\n{ILL_TYPED}")
    assert [finding["verdict"] for finding in report["findings"]] == ["error", "refuted"]


def test_a_folder_is_searched_and_a_missing_file_stops_nothing(verify, logs, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/a.log").write_text(logs["sum_of_peaks"])
    (tmp_path / "kernel.cubin").write_bytes(b"\0")
    assert blamed(verify(tmp_path / "gone.log", tmp_path)) == [
        ("error", None),
        ("refuted", BAD_PASS),
    ]


ILL_TYPED = module(1).replace("1 : i32\n    tt", "1 : i64\n    tt")
LAYOUT_PASS = "tritongpu-remove-layout-conversions"


def rules(report):
    return [finding["rule"] for finding in report["findings"]]


@pytest.mark.parametrize(
    ("old", "new"),
    [("IR Dump", "IR Dmp"), ("// -----// ", "// ---"), ("// -----// IR", "http://x // -----// IR")],
)
@pytest.mark.parametrize(
    "above", ["", "// -----// WarpSpec internal IR Dump After: x\nmodule {\n}\n"]
)
def test_a_damaged_header_loses_no_pass_in_silence(verify_text, old, new, above):
    second = above + dump("Before", "sccp", 2).replace(old, new, 1)
    text = dump("Before", "cse", 1) + second + dump("Before", "last", 1)
    (finding,) = verify_text(text)["findings"]
    assert "lost its header" in finding["message"]
    assert text.split("\n")[finding["line"] + 1].endswith("constant 2 : i32")


@pytest.mark.parametrize("victim", [0, 1])
def test_the_first_or_last_header_is_not_damaged_in_silence(verify_text, victim):
    dumps = [dump("Before", "cse", 1), dump("Before", "last", 2)]
    dumps[victim] = dumps[victim].replace("Before", "Bef")
    (finding,) = verify_text("".join(dumps))["findings"]
    assert (finding["message"], finding["line"]) == (
        "this header is damaged or cut off",
        1 + 9 * victim,
    )


def test_a_module_that_a_debug_message_quotes_is_no_snapshot(verify_text):
    text = dump("Before", "cse", 1) + f"Module after propagating:\n{module(2)}"
    assert verify_text(text + dump("Before", "last", 1))["verdict"] == "proved"


@pytest.mark.parametrize(
    "text",
    [
        module(1) + ILL_TYPED + dump("Before", "cse", 1),
        dump("Before", "cse", 1) + "the result:\n" + ILL_TYPED,
        dump("Before", "cse", 1) + dump("Before", "x", 1).replace("tt.", "llvm.") + ILL_TYPED,
    ],
    ids=["above", "below", "below-llvm"],
)
def test_modules_that_stand_around_a_log_are_checked(verify_text, text):
    (finding,) = verify_text(text)["findings"]
    assert finding["verdict"] == "refuted"
    assert "i64" in text.split("\n")[finding["line"] - 2]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("module attr", "modle attr"),
        ("module attr", "1 passed module attr"),
        ("    tt.st", "}\n tt.st"),
    ],
)
def test_a_snapshot_is_not_read_in_part(verify_text, old, new):
    text = dump("Before", "cse", 1) + dump("Before", "last", 1).replace(old, new)
    assert rules(verify_text(text)) == ["unreadable-input"]


@pytest.mark.parametrize(
    "rest",
    [
        "{-#\n" + ILL_TYPED,
        "#b = #ttg.blocked<{order = [0\n" + ILL_TYPED,
        "see " + ILL_TYPED.replace("\n", " "),
    ],
)
def test_other_text_hides_no_module(verify_text, rest):
    (finding,) = verify_text(module(1) + rest)["findings"]
    assert (finding["verdict"], finding["line"]) == ("error", 8)


def test_a_prefix_may_change_within_a_log(verify_text, logs):
    steps = {"test\tBuild\t": logs["row_sum"], "test\tRun pytest\t": logs["sum_of_peaks"]}
    lines = [step + line for step, log in steps.items() for line in log.splitlines(True)]
    assert blamed(verify_text(logs["row_sum"] + "".join(lines))) == [("refuted", BAD_PASS)]


def test_pytest_sections_are_passed_over(verify_text, logs):
    failure = '    ir = f"""\n>       assert ok\nE       AssertionError: {\nE       }\n'
    sections = [
        f"____ test_{name} ____\n{failure}---- Captured stderr call ----\n{log}"
        for name, log in sorted(logs.items())
    ]
    text = "==== FAILURES ====\n" + "".join(sections) + "==== 2 failed ====\n"
    assert blamed(verify_text(text)) == [("refuted", BAD_PASS)]


def test_interleaving_does_not_part_optimize_dot_operands_from_its_nested_pass(verify_text):
    name = "tritongpu-optimize-dot-operands"
    log = dump("Before", name, 1) + dump("Before", "canonicalize", 1) + dump("Before", "cse", 2)
    lines = [f"[rank0]: {line}" for line in log.splitlines(True)]
    lines.insert(3, "[rank1]: loading\n")
    assert runs(verify_text("".join(lines))) == [(name, "refuted")]


def test_two_processes_on_one_stream_are_an_error_that_says_so(layoutcheck, logs):
    lines = zip(*(log.splitlines(True) for log in logs.values()), strict=False)
    result = layoutcheck("verify", "-", stdin="".join(itertools.chain(*lines)))
    assert result.exit_code == 2
    assert "several processes" in result.stdout


def test_a_layout_pass_without_its_input_is_unknown(verify_text):
    report = verify_text(dump("After", LAYOUT_PASS, 1) + dump("After", "cse", 1))
    assert rules(report) == ["input-missing"]
    assert runs(report) == [(LAYOUT_PASS, "unknown"), ("cse", "unchanged")]


def test_a_function_is_not_compared_with_its_module(verify_text):
    """As triton-opt prints a function pass without -mlir-print-ir-module-scope."""
    caller = "tt.func @f() {\n  tt.call @g() : () -> ()\n  tt.return\n}\n"
    whole = f"module {{\ntt.func private @g() {{\n  tt.return\n}}\n{caller}}}\n"
    dumps = {
        (when, name): f"// -----// IR Dump {when} Pass ({name}) //----- //\n{text}"
        for name, text in [("cse", whole), ("sccp", caller), (LAYOUT_PASS, whole)]
        for when in ("Before", "After")
    }
    assert verify_text("".join(dumps.values()))["verdict"] == "proved"
    afters = "".join(text for (when, _), text in dumps.items() if when == "After")
    assert rules(verify_text(afters)) == ["input-missing"]


@pytest.mark.parametrize("visibility", ["public ", ""])
def test_a_kernel_whose_name_extends_the_last_is_a_new_compile(verify_text, visibility):
    text = dump("After", "cse", 1) + dump("After", "cse", 2).replace("@f", "@f2")
    assert verify_text(text.replace("public ", visibility))["findings"] == []


def test_an_op_that_cannot_be_read_is_reported_once(verify_text):
    assert rules(verify_text(dump("Before", "cse", "?") * 5)) == ["unreadable-input"]


def test_an_op_with_a_rule_is_not_opaque_in_silence(verify_text):
    text = module(1).replace("tt.return", "ttng.async_tma_copy_local_to_global %p\ntt.return")
    assert rules(verify_text(text)) == ["unknown-op-syntax"]


def test_a_nul_among_other_output_loses_nothing(verify_text, logs):
    text = logs["row_sum"] + "a test prints \0\0\n" + logs["sum_of_peaks"]
    assert blamed(verify_text(text)) == [("refuted", BAD_PASS)]


def test_a_folder_that_cannot_be_listed_is_an_error(verify, tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    (tmp_path / "a.mlir").write_text(module(1))
    scandir = os.scandir

    def refusing(path):  # root can list any folder, whatever its mode
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    (finding,) = verify(tmp_path)["findings"]
    assert finding["file"].endswith("locked")
    assert "Permission denied" in finding["message"]


def test_an_llvm_function_beside_a_kernel_does_not_hide_it(verify_text):
    text = dump("Before", "cse", 1) + dump("Before", "last", 2)
    text = text.replace("  tt.func", "llvm.func @g() {\nllvm.return\n}\ntt.func")
    assert blamed(verify_text(text)) == [("refuted", "cse")]


def test_a_sanitizer_may_change_values(verify_text):
    name = "tritoninstrument-fp-sanitizer"
    report = verify_text(dump("Before", name, 1) + dump("Before", "cse", 2))
    assert (report["verdict"], runs(report)) == ("partial", [(name, "not-covered")])


@pytest.mark.parametrize(
    ("ending", "verdict"), [("}\nLLVM ERROR: out of memory\n", "unknown"), ("", "error")]
)
def test_the_end_of_a_huge_lowered_module_is_still_read(verify, tmp_path, ending, verdict):
    header = "// -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //\n"
    text = (
        header
        + "module {\n  llvm.func @f() {\n"
        + "    nvvm.barrier0\n" * 300_000
        + "  }\n"
        + ending
    )
    (tmp_path / "k.log").write_text(log := dump("Before", "convert-to-llvm", 1) + text)
    (finding,) = verify(tmp_path / "k.log")["findings"]
    assert (finding["verdict"], finding["line"]) == (verdict, log.count("\n"))
