"""The text report: diagnostics, the summary, and what a terminal and a pipe get."""

import gzip
import os
import pty
import re
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from processes import LAYOUTCHECK
from report_samples import BAD, BAD_LOG, GOOD, PASS, RULE, log

from verifier.core.findings import (
    Cell,
    Excerpt,
    Finding,
    Grid,
    PassRun,
    Report,
    Table,
    Values,
    Verdict,
)
from verifier.reports import progress
from verifier.reports.diagnostic import diagnostic, without_locations
from verifier.reports.drawing import grid_lines, table_lines
from verifier.reports.formats import render
from verifier.reports.spans import plain


def drawn(width=80, **fields):
    return plain(diagnostic(Finding("a-rule", Verdict.REFUTED, "wrong", **fields), width))


def test_a_diagnostic_gives_the_place_the_pass_an_element_and_a_fix(layoutcheck):
    result = layoutcheck("verify", "-", stdin=BAD_LOG, env={"COLUMNS": "80"})
    lines = result.stdout.splitlines()
    assert result.exit_code == 1
    assert lines[0].startswith(f"refuted[{RULE}]: ")
    for part in ("--> <stdin>:18", f"pass: {PASS}", "source: kernel.py:31", "help:", "[T"):
        assert part in result.stdout
    assert re.search(r"element +block +warp +lane +register", result.stdout)
    assert max(map(len, lines[:-1])) <= 80
    assert lines[-1] == (
        f"refuted: 1 refuted; 0 of 1 changing pass proved; refuted: {PASS};"
        " the input ends before the lowering to LLVM"
    )


def test_carets_mark_the_whole_name_and_not_a_longer_one():
    excerpt = Excerpt("k.ttgir", 7, "  %12 = arith.addi %1, %1 : i32 loc(#loc4)", "here", "%1")
    assert drawn(file="k.ttgir", line=7, excerpts=(excerpt,)).splitlines()[-2:] == [
        "7 | %12 = arith.addi %1, %1 : i32",
        "  |                  ^^ here",
    ]


@given(
    st.lists(st.text("abc<>,:", min_size=1, max_size=120), min_size=1, max_size=40),
    st.integers(0, 40),
    st.integers(40, 120),
)
def test_any_line_of_ir_fits_and_keeps_its_mark(words, position, width):
    words.insert(position, "%mark")
    excerpt = Excerpt("", 12345, " ".join(words), "a remark of some length", "%mark")
    lines = drawn(width, excerpts=(excerpt,)).splitlines()
    assert max(map(len, lines)) <= width
    assert len(lines) <= 12
    (at,) = (at for at, line in enumerate(lines) if "%mark" in line)
    assert lines[at + 1].index("^^^^^") == lines[at].index("%mark")


@pytest.mark.parametrize(
    "location",
    ["loc(#loc3)", 'loc("a) b.py":1:2)', 'loc("x"(#loc))', 'loc(callsite("f"("a.py":1:2) at #b))'],
)
def test_locations_are_left_out(location):
    assert without_locations(f"tt.func @f(%x: i32 {location}) {{") == "tt.func @f(%x: i32) {"


def test_a_large_grid_is_cropped_round_its_mark():
    rows = tuple(tuple(Cell(f"{y}.{x}", 0) for x in range(128)) for y in range(128))
    text = plain(grid_lines(Grid("tile", rows, "legend", (128, 0), (70, 99)), 80, 4))
    assert re.search(r"^198 .*\[70\.99\]", text, re.MULTILINE)
    assert max(map(len, text.splitlines())) <= 80
    assert text.endswith("legend; cropped\n")


def test_a_table_that_is_too_wide_loses_nothing():
    table = Table(("side", "value"), (("before", "word " * 30), ("after", "7")))
    text = plain(table_lines(table, 40))
    assert max(map(len, text.splitlines())) <= 40
    assert text.count("word") == 30
    assert "side after\n  value: 7\n" in text


def test_the_summary_names_assumptions_and_what_was_not_looked_at():
    passes = [
        PassRun("k.log", "coalesce", Values.PROVED, assumptions=("float sums may regroup",)),
        PassRun("k.log", "cse", Values.UNCHANGED),
        *[PassRun("k.log", "pipeline", Values.NOT_COVERED, reason="no match")] * 2,
    ]
    report = Report(passes=passes, files=["k.log"], modules=4)
    report.proved = Counter({RULE: 3})
    report.skipped = Counter({"opaque ops: a.b": 1, "opaque ops: c.d": 3, "views": 2})
    assert render(report).splitlines() == [
        "Proved",
        "  - values kept by 2 of 4 pass runs (1 proved, 1 unchanged)",
        f"  - 3 obligations: {RULE} x3",
        "Assuming",
        "  - float sums may regroup (1 pass run)",
        "Not covered",
        "  - pipeline (2 runs; the first): no match",
        "Not looked at",
        "  - opaque ops: c.d x3, a.b",
        "  - views (2)",
        "",
        "partial: 1 of 3 changing passes proved, under 1 assumption; not proved: pipeline x2",
    ]


def at_a_terminal(command, **variables):
    environment = {k: v for k, v in os.environ.items() if "COLOR" not in k}
    ours, theirs = pty.openpty()
    environment |= {"TERM": "xterm-256color", **variables}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_unless_no_color_is_set(tmp_path):
    path = tmp_path / "[red]\x1b]0;title\x07.ttgir"
    path.write_text(BAD)
    coloured = at_a_terminal([*LAYOUTCHECK, "verify", path])
    assert "\x1b[1;31mrefuted" in coloured
    assert r"[red]\x1b]0;title\x07.ttgir" in coloured
    styles = re.findall(
        r"\x1b\[([\d;]*)m", at_a_terminal([*LAYOUTCHECK, "verify", path], NO_COLOR="1")
    )
    assert set(styles) <= {"0", "1", "2"}


@pytest.mark.parametrize("terminal", ["xterm", "xterm-256color"])
def test_neighbouring_threads_differ_in_colour(terminal, tmp_path):
    path = tmp_path / "k.ttgir"
    path.write_text(BAD)
    shown = at_a_terminal([*LAYOUTCHECK, "verify", path], TERM=terminal)
    row = next(line for line in shown.splitlines() if "T8:0" in line)
    assert len(set(re.findall(r"\x1b\[([\d;]+)m +T", row))) == 8


def test_a_long_run_shows_a_bar_at_a_terminal_only(tmp_path):
    path = tmp_path / "k.ttgir"
    path.write_text(GOOD)
    script = f"import {progress.__name__} as p; p._FIRST_DRAW_SECONDS = 0; import verifier.commands.main as m; m.main()"
    command = [sys.executable, "-c", script, "verify", path]
    assert "verifying" in at_a_terminal(command)
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["verify", "-"], {"rich", "tomllib", "verifier.reports.html_report"}),
        (["--help"], {"rich", "lark", "z3", "verifier.core.findings"}),
        (["verify", "--help"], {"rich", "lark", "z3", "verifier.core.findings"}),
    ],
)
def test_start_up_imports_only_what_it_needs(arguments, unwanted, tmp_path):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import verifier.commands.main as m; m.main()"
    command = [sys.executable, "-c", script, *arguments]
    result = subprocess.run(
        command, input=GOOD, capture_output=True, text=True, check=True, cwd=tmp_path
    )
    assert "click" in result.stderr.split()
    assert not unwanted & set(result.stderr.split())
    assert "\x1b" not in result.stdout


def test_the_last_line_says_what_went_wrong_outside_a_pass(layoutcheck):
    crashed = log(GOOD, GOOD) + "python: Ops.cpp:9: Assertion `rank' failed.\n"
    last = layoutcheck("verify", "-", "missing.log", stdin=crashed).stdout.splitlines()[-1]
    assert last.startswith("error: 1 error (unreadable-input), 1 unknown (compile-failed)")


def test_the_last_line_counts_the_compiles_that_end_early_among_whole_ones(layoutcheck, corpus):
    whole = corpus / "logs" / "transpose.log.gz"
    assert "before the lowering" not in layoutcheck("verify", whole).stdout
    mixed = layoutcheck("verify", whole, "-", stdin=log(GOOD, GOOD)).stdout
    assert mixed.endswith("; 1 of 2 compiles ends before the lowering to LLVM\n")


def test_a_compile_ends_at_its_lowering_whatever_the_next_one_starts_with(verify_text, corpus):
    whole = gzip.decompress(
        (corpus / "logs" / "centred_buckets-3.9.0.log.gz").read_bytes()
    ).decode()
    header = "// -----// IR Dump "
    dumps = whole.split(header)
    shorter = header.join([*dumps[:2], *dumps[5:]])
    assert "before the lowering" not in verify_text(whole + shorter)["summary"]
