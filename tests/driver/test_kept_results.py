"""The cache spares work, and changes no report."""

import gzip
import json
import os
import pickle
import random
import re
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest
from project import ROOT
from tiny_logs import dump

from verifier.driver import check, options
from verifier.driver.results import keys, store
from verifier.grammar.logs.marks import OVERRIDE
from verifier.rules.values.judge import Judge

RIGHT, WRONG, PARTIAL = (
    gzip.decompress((ROOT / "corpus" / name).read_bytes()).decode()
    for name in (
        "logs/row_sum.log.gz",
        "logs/sum_of_peaks.log.gz",
        "logs/thin_int_product-3.7.1.log.gz",
    )
)


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYOUTCHECK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache" / "results.sqlite"


@pytest.fixture
def checked(monkeypatch):
    """The compiles that were really checked."""
    compiles, real = [], check.LogChecker

    def counting(compile_, *rest):
        compiles.append(compile_)
        return real(compile_, *rest)

    monkeypatch.setattr(check, "LogChecker", counting)
    return compiles


def saved(name, text):
    with open(name, "w") as file:
        file.write(text)
    return name


@pytest.mark.parametrize("format_", ["json", "text", "html", "sarif"])
def test_the_second_report_is_the_first_and_takes_no_check(layoutcheck, checked, format_):
    command = "verify", "-f", format_, saved("a.log", RIGHT + WRONG), saved("b.log", PARTIAL)
    first = layoutcheck(*command).stdout
    checked.clear()
    assert (layoutcheck(*command).stdout, checked) == (first, [])
    assert layoutcheck(*command, "--no-cache").stdout == first
    assert len(checked) == 3


def test_a_compile_is_checked_once_wherever_it_stands(verify, checked):
    dumps = RIGHT[RIGHT.index("// -----//") :]
    logs = saved("a.log", dumps * 3), saved("b.log", RIGHT)
    report = verify(*logs)
    assert len(checked) == 1
    assert report == verify("--no-cache", *logs)


def test_a_finding_keeps_its_own_lines_in_another_log(verify, verify_text):
    verify(saved("a.log", WRONG))
    text = "a line\n" + RIGHT + WRONG + PARTIAL * 2
    assert verify_text(text) == verify_text(text, "--no-cache")


def moved_in_python(text):
    lower = re.sub(r'\.py":(\d+)', lambda place: f'.py":{int(place[1]) + 95}', text)
    return lower.replace('loc("kernels/', 'loc("another/checkout/kernels/')


def test_a_kernel_that_moved_in_python_is_not_checked_again(verify, checked):
    verify(saved("a.log", RIGHT))
    report = verify(saved("a.log", moved_in_python(RIGHT)))
    assert len(checked) == 1
    assert report == verify("--no-cache", "a.log")


def test_a_finding_follows_its_kernel_in_python(verify):
    first = verify(saved("a.log", WRONG))
    report = verify(saved("a.log", moved_in_python(WRONG)))
    assert first != report == verify("--no-cache", "a.log")


def test_a_kernel_that_moves_into_tritons_library_is_checked_again(verify, checked):
    verify(saved("a.log", RIGHT))
    verify(saved("a.log", RIGHT.replace('loc("kernels/', 'loc("triton/language/')))
    assert len(checked) == 2


def test_ops_that_come_to_share_a_place_are_checked_again(verify, checked):
    verify(saved("a.log", RIGHT))
    verify(saved("a.log", re.sub(r'\.py":\d+:\d+', '.py":1:1', RIGHT)))
    assert len(checked) == 2


def test_code_between_a_string_and_a_comment_is_no_place_in_python(verify, monkeypatch):
    def printing(value, line):
        op = f'tt.print "c" {{hex = false, isSigned = array<i32: 1>}} : {value} : i32'
        text = dump("Before", "cse", 1).replace("(%p:", "(%d: i32, %p:")
        return text.replace("tt.return", f'{op} // k.py":{line}:1\n    tt.return')

    def log(last):
        return saved("k.log", printing("%c", 1) + printing(last, 2))

    monkeypatch.setattr(options, "LEAST_KEPT", 0)
    assert verify(log("%c"))["verdict"] == "proved"
    assert verify(log("%d"))["verdict"] != "proved"


def edited_from(text, pass_name, old, new):
    start = text.index(f": {pass_name}")
    return text[:start] + text[start:].replace(old, new)


@pytest.fixture
def compared(monkeypatch):
    """The passes whose values were really compared."""
    names, real = [], Judge.compare

    def counting(judge, before, after, context, allowance):
        names.append(context.pass_name)
        return real(judge, before, after, context, allowance)

    monkeypatch.setattr(Judge, "compare", counting)
    return names


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [(("arith.addf", "arith.subf"), "refuted"), (("%c128_i32", "%size"), "proved")],
)
def test_a_change_to_a_later_pass_spares_the_ttir(verify, compared, edit, verdict):
    verify(saved("a.log", RIGHT))
    assert compared[0] == "canonicalize"
    compared.clear()
    text = edited_from(RIGHT, "tritongpu-remove-layout-conversions", *edit)
    report = verify(saved("b.log", "a line\n" + text))
    assert compared[0] == "convert-triton-to-tritongpu"
    assert report["verdict"] == verdict
    assert report == verify("--no-cache", "b.log")


@pytest.mark.parametrize(
    "log", sorted((ROOT / "corpus/logs").glob("*.log.gz"))[1::4], ids=lambda x: x.stem
)
def test_a_report_is_the_same_from_each_checkpoint(verify, log, database, monkeypatch):
    monkeypatch.setattr(options, "LEAST_KEPT", 0)
    whole = verify("--no-cache", log)
    verify(log)
    with closing(sqlite3.connect(database)) as connection:
        made = [key for (key,) in connection.execute("SELECT key FROM results ORDER BY rowid")]
    # The last two are those of the whole compile and of the file.
    for kept in reversed(range(1, len(made) - 1)):
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.executemany("DELETE FROM results WHERE key = ?", zip(made[kept:]))
        assert verify(log) == whole


def test_an_edit_is_seen_though_the_size_and_the_time_stay(verify):
    assert verify(saved("k.log", RIGHT))["findings"] == []
    status, middle = os.stat("k.log"), len(RIGHT) // 2
    saved("k.log", RIGHT[:middle] + RIGHT[middle:].replace("arith.addf", "arith.subf"))
    os.utime("k.log", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert verify("k.log")["verdict"] == "refuted"


def test_a_file_that_changes_during_its_check_is_not_kept(verify, monkeypatch):
    real = keys.key_of_file

    def then_replaced(path, options):
        key = real(path, options)
        saved(path, RIGHT)
        return key

    with monkeypatch.context() as patch:
        patch.setattr("verifier.driver.results.reuse.key_of_file", then_replaced)
        assert verify(saved("k.log", WRONG))["findings"] == []
    assert verify(saved("k.log", WRONG))["verdict"] == "refuted"


@pytest.mark.parametrize(
    "option",
    [
        "--strict",
        "--certify",
        "--solve-all-views",
        "--rlimit=7",
        "--skip-pass=cse",
        "--skip-rule=value-changed",
        "--assume=distinct-pointers",
        "--no-assume=regrouped-floats",
        "--emit-smt=queries",
    ],
)
def test_another_option_is_another_check(verify, checked, option):
    verify(saved("k.log", RIGHT))
    verify("k.log", option)
    assert len(checked) == 2


def test_another_release_of_the_checker_is_another_check(verify, checked, monkeypatch, tmp_path):
    package = tmp_path / "package"
    (package / "rules").mkdir(parents=True)
    monkeypatch.setattr(keys.verifier, "__file__", str(package / "__init__.py"))
    saved("k.log", RIGHT)
    for code, z3 in (("a", "1"), ("a", "1"), ("b", "1"), ("b", "2")):
        (package / "rules" / "rule.py").write_text(code)
        monkeypatch.setattr(keys, "version", lambda name, z3=z3: z3 if "z3" in name else "1")
        keys._checker.cache_clear()
        verify("k.log")
    keys._checker.cache_clear()
    assert len(checked) == 3


def test_an_internal_error_is_not_kept(verify, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("verifier.rules.values.judge.Judge.compare", out_of_memory)
        assert verify(saved("k.log", RIGHT))["verdict"] == "error"
    assert verify("k.log")["findings"] == []


def test_a_damaged_cache_changes_no_report(verify, database):
    report, rng = verify(saved("k.log", RIGHT), saved("w.log", WRONG)), random.Random(0)
    whole = database.read_bytes()
    for _ in range(6):
        start = rng.randrange(len(whole))
        database.write_bytes(whole[:start] + rng.randbytes(40) + whole[start + 40 :])
        assert verify("k.log", "w.log") == report


def test_a_file_that_is_no_database_is_replaced(verify, database, checked):
    database.parent.mkdir()
    database.write_text("no database\n" * 100)
    assert verify(saved("k.log", RIGHT)) == verify("k.log")
    assert len(checked) == 1
    assert database.stat().st_mode & 0o077 == 0


def test_an_entry_answers_only_for_its_own_key_and_runs_no_code(verify, database):
    class Makes:
        def __reduce__(self):
            return os.mkdir, ("made",)

    verify(saved("k.log", RIGHT))
    with closing(sqlite3.connect(database)) as connection:
        (proof,) = connection.execute("SELECT value FROM results").fetchall()[-1]
    verify(saved("w.log", WRONG))
    for entry in (proof, zlib.compress(pickle.dumps(Makes()))):
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE results SET value = ?", [entry])
        assert verify("w.log")["verdict"] == "refuted"
    assert not os.path.exists("made")


def test_the_store_drops_what_was_used_longest_ago(database, monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 2**20)
    for number in range(100):
        store.put(b"%d" % number, bytes(50_000))
        assert store.get(b"0")
    assert store.get(b"1") is None
    assert store.get(b"99")
    assert database.stat().st_size < 1.1 * 2**20


def test_processes_share_one_cache(verify):
    logs = [saved(f"{n}.log", text) for n, text in enumerate((RIGHT, WRONG, RIGHT + "\n"))]
    command = [sys.executable, "-m", "verifier", "verify", "-f", "json", *logs]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(3)]
    reports = [json.loads(run.communicate()[0]) for run in runs]
    assert reports == [verify("--no-cache", *logs)] * 3


def test_no_checkpoint_is_kept_below_a_snapshot_that_no_pass_made(verify, compared):
    """Runs above it may have counted on a later pass, and a resumed check would not see the gap."""
    text = RIGHT.replace(": triton-combine", f": {OVERRIDE}")
    verify(saved("a.log", text))
    compared.clear()
    verify(saved("a.log", text + "more output\n"))
    assert compared[0] == "canonicalize"
