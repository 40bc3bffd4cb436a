"""Folders as they really are: compressed and renamed logs, links, repositories and caches."""

import gzip
import itertools
import os
import random
import re
import subprocess
import sys

import pytest
from sample_logs import compile_log, long_log
from xopen import xopen

from verifier.driver.workers import batch

STAGE = "ttir-to-ttgir"
RIGHT, WRONG = compile_log(1), compile_log(3)
ARCHIVES = ["gz", "xz", "zst", "bz2"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb", threads=0) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


def faults(report):
    return [(f["verdict"], os.path.basename(f["file"])) for f in report["findings"]]


def passed_over(report):
    return sum(n for why, n in report["skipped"].items() if re.search("files|pipes|folders", why))


@pytest.mark.parametrize(
    "name",
    [*(f"b.log.{a}" for a in ARCHIVES), "b.log.1", "b.log.2.gz", "b.txt", "slurm-7.out", "stderr", "b.json"],
)  # fmt: skip
def test_a_log_is_read_whatever_its_name(verify, tmp_path, name):
    write(tmp_path / "a.log", RIGHT)
    write(tmp_path / name, WRONG)
    assert faults(verify(tmp_path)) == [("refuted", name)]


@pytest.mark.parametrize("archive", ARCHIVES)
def test_compression_is_told_by_content_and_damage_is_an_error(verify, tmp_path, archive):
    packed = write(tmp_path / f"k.{archive}", long_log(range(3, 400))).read_bytes()
    assert verify("-", stdin=packed)["verdict"] == "refuted"
    for damaged in (packed[:-9], packed[:30] + bytes(20) + packed[50:], b"not an archive"):
        (tmp_path / f"k.{archive}").write_bytes(damaged)
        assert "damaged or cut off" in verify(tmp_path)["findings"][-1]["message"]


@pytest.mark.parametrize("lines", [0, 1021, 1023, 300_000])
def test_ir_is_found_however_late_it_starts(verify, tmp_path, lines):
    module = WRONG.rpartition("//----- //\n")[2]
    write(tmp_path / "a.out", "step 12\n" * lines + WRONG)
    for shift in range(-260, -200, 6):
        write(tmp_path / f"b{shift}.txt", "\n" * (2**13 + shift) + module)
    assert [verdict for verdict, _ in faults(verify(tmp_path))] == ["refuted"] * 11


def test_a_repository_gives_no_finding_and_the_rest_is_counted(verify, layoutcheck, tmp_path):
    wrong = write(tmp_path / "wrong.log", WRONG + WRONG.partition("module")[0])
    folder = tmp_path / "repository"
    write(folder / "a.log", RIGHT)
    others = {
        "test_ir.py": f'IR = f"""\n{WRONG}"""\n',
        "README.md": f"# Dumps\n```\n{WRONG}\n...\n```\n",
        ".git/COMMIT_EDITMSG": WRONG,
        "notes.txt": "Each `tt.func @name(` follows a `// -----// IR Dump Before ` header.\n",
        "empty": "",
        "weights.bin": random.Random(0).randbytes(50_000) + WRONG.encode(),
        "libtriton.so": b"\x7fELF" + bytes(500) + WRONG.encode(),
    }
    for form in ("text", "json", "sarif", "junit", "markdown", "github", "html"):
        others[f"report-{form}.txt"] = layoutcheck("verify", "--format", form, wrong).stdout
    for name, content in others.items():
        write(folder / name, content)
    report = verify(folder)
    assert (report["findings"], passed_over(report)) == ([], len(others))
    assert "binary files: .bin, .so" in layoutcheck("verify", folder).stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.log", ""), ("b.ttgir", b"\0\1"), ("b.log.xz", ""), ("b.txt", WRONG.encode("utf-16"))],
    ids=["empty", "binary", "empty archive", "utf-16"],
)
def test_what_should_be_ir_and_cannot_be_read_is_an_error(verify, tmp_path, name, content):
    write(tmp_path / "a.log", RIGHT)
    write(tmp_path / name, content)
    assert faults(verify(tmp_path)) == [("error", name)]


def test_a_folder_without_ir_is_an_error(verify, tmp_path):
    write(tmp_path / "notes.txt", "nothing\n")
    assert faults(verify(tmp_path)) == [("error", tmp_path.name)]


def test_links_are_followed_and_each_file_is_read_once(verify, tmp_path):
    write(tmp_path / "top/real/a.log", WRONG)
    write(tmp_path / "elsewhere/b.log", WRONG)
    write(tmp_path / "unrelated.log", WRONG)
    links = {"a": "real", "far": "../elsewhere", "real/up": "../..", "far/back": "../top", "0.log": "real/a.log", "loop": "loop"}  # fmt: skip
    for link, target in links.items():
        (tmp_path / "top" / link).symlink_to(target)
    report = verify(tmp_path / "top", f"{tmp_path}/top/./real/a.log")
    files = [os.path.relpath(finding["file"], tmp_path) for finding in report["findings"]]
    assert files == ["top/far/b.log", "top/real/a.log"]


def test_a_pipe_is_read_only_if_it_is_named(tmp_path):
    write(tmp_path / "a.log", RIGHT)
    os.mkfifo(tmp_path / "b.log")
    (tmp_path / "c.log").symlink_to("/dev/zero")
    command = [sys.executable, "-m", "verifier", "verify", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "broken links (2)" in done.stdout) == (0, True)
    done = subprocess.run([*command, "/dev/stdin"], input=WRONG.encode(), timeout=120)
    assert done.returncode == 1
    with subprocess.Popen([*command, tmp_path / "b.log"]) as process:
        (tmp_path / "b.log").write_text(WRONG)
    assert process.returncode == 1


@pytest.fixture
def cache(corpus, tmp_path):
    """A right kernel and a miscompiled one, each with its first TTIR and its last TTGIR."""
    for name in ("row_sum", "sum_of_peaks"):
        log = gzip.decompress((corpus / f"logs/{name}.log.gz").read_bytes()).decode()
        dumps = [d for d in re.split(r"// -----// .*\n", log) if "tt.func" in d]
        ttir = list(itertools.takewhile(lambda dump: "ttg." not in dump, dumps))[-1]
        ttgir = [dump for dump in dumps if "ttg.shared = " not in dump and "cf.br" not in dump][-1]
        files = {"k.ttir": ttir, "k.ttgir": ttgir, "k.llir": "define void @k() {}\n", "k.cubin": b"\x7fELF\0\0", "k.json": "{}", "__grp__k.json": "{}"}  # fmt: skip
        for file, content in files.items():
            write(tmp_path / name / file, content)
    write(tmp_path / "launcher/__triton_launcher.so", b"\x7fELF\0\0")
    return tmp_path


def stage_runs(report):
    return [run["values"] for run in report["passes"] if run["name"] == STAGE]


def test_each_kernel_of_a_cache_is_compared_with_its_ttir(verify, cache, monkeypatch):
    report = verify("--jobs", 1, cache)
    assert stage_runs(report) == ["proved", "refuted"]
    assert [f["file"] for f in report["findings"]] == [str(cache / "sum_of_peaks/k.ttgir")]
    lowerings = [run["values"] for run in report["passes"] if run["name"] == "ttgir-to-llir"]
    assert (lowerings, len(report["files"])) == (["not-covered"] * 2, 4)
    assert verify(cache / "row_sum")["verdict"] == "partial"
    assert verify("--strict", cache / "row_sum")["verdict"] == "unknown"
    assert verify("--skip-pass", "ttgir-to-llir", cache / "row_sum")["verdict"] == "proved"
    assert verify(*sorted(cache.glob("*/*"))) == report
    monkeypatch.setattr(batch, "SECONDS_BEFORE_POOL", 0)
    assert verify("--jobs", 2, cache) == report


def test_stages_are_paired_when_both_are_given(verify, cache):
    ttir, ttgir = cache / "sum_of_peaks/k.ttir", cache / "sum_of_peaks/k.ttgir"
    assert stage_runs(verify(ttgir, ttir, ttir)) == ["refuted"]
    assert stage_runs(verify(ttgir)) == []
    assert stage_runs(verify(cache / "row_sum/k.ttir", ttgir)) == []


def test_kernels_that_share_a_linked_ttir_are_each_compared(verify, cache):
    write(cache / "again/k.ttgir", (cache / "sum_of_peaks/k.ttgir").read_text())
    (cache / "again/k.ttir").hardlink_to(cache / "sum_of_peaks/k.ttir")
    assert stage_runs(verify(cache)) == ["refuted", "proved", "refuted"]


def test_the_stage_is_selected_as_a_pass_is(verify, cache):
    assert verify("--pass", STAGE, cache)["verdict"] == "refuted"
    skipping = verify("--pass", "cse", cache, write(cache / "a.log", RIGHT))
    assert (skipping["verdict"], stage_runs(skipping)) == ("proved", ["not-covered"] * 2)


@pytest.mark.parametrize("name", ["k.ttir", "k.ttgir"])
@pytest.mark.parametrize("kept", [0, 1500])
def test_a_damaged_stage_is_one_error_and_the_other_is_still_checked(verify, cache, name, kept):
    file = cache / "row_sum" / name
    file.write_text(file.read_text()[:kept])
    report = verify(cache / "row_sum")
    assert (faults(report), report["modules"]) == ([("error", name)], 1)


def test_two_kernels_of_one_file_name_are_not_compared(verify, cache):
    ttir = cache / "sum_of_peaks/k.ttir"
    ttir.write_text(ttir.read_text().replace("public @", "public @other_"))
    report = verify(cache / "sum_of_peaks")
    assert (report["findings"], stage_runs(report)) == ([], [])
