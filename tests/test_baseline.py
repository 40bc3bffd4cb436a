"""A baseline accepts the faults that it knows, however they are printed, and no others."""

import json
import re
from pathlib import Path

import pytest
from report_samples import (
    BAD,
    BAD_LOG,
    BAD_RESHAPE,
    GOOD,
    GOOD_RESHAPE,
    RULE,
    log,
    module,
    run_process,
)

STORE = ("%m = arith.addi %n, %n : i32", "tt.store %p, %m : !tt.ptr<i32>")
WRONG_STORE = ("%m = arith.muli %n, %n : i32", STORE[1])
POLL = "%v = tt.load %p {isVolatile = true} : !tt.ptr<i32>"
TWIN = BAD_RESHAPE.replace("%a", "%b")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def against(verify):
    """The report on `text` under a baseline made from `known`, which had another file name."""

    def run(known, text):
        Path("old.log").write_text(known)
        Path("new.log").write_text(text)
        made = verify("old.log", "--baseline", "known.json", "--update-baseline")
        assert (made["verdict"], bool(made["known"])) == ("proved", True)
        return verify("new.log", "--baseline", "known.json")

    return run


def renamed(text):
    return re.sub(r"%(\w+)", r"%v_\g<1>7", text).replace("#pairs", "#blocked3")


@pytest.mark.parametrize(
    "change",
    [
        renamed,
        lambda text: "collecting tests\n\n" + text.replace("    tt.return", "\n    tt.return"),
        lambda text: text.replace('"kernel.py":31', '"/elsewhere/kernel.py":97'),
        lambda text: text.replace("    %a", "    %c = arith.constant 1 : i32\n    %a"),
        lambda text: text.replace("    %a", "    " + "\n    ".join(STORE) + "\n    %a"),
        lambda text: text * 3,
    ],
    ids=["names", "lines", "python lines", "a new op", "a new store", "compiled again"],
)
def test_a_known_fault_stays_known(against, change):
    assert change(BAD_LOG) != BAD_LOG
    report = against(BAD_LOG, change(BAD_LOG))
    assert report["findings"] == []
    assert {finding["rule"] for finding in report["known"]} == {RULE}


@pytest.mark.parametrize(
    ("known", "text"),
    [
        (BAD, module(BAD_RESHAPE, TWIN)),
        (BAD, module(BAD_RESHAPE.replace("%x", "%y"))),
        (BAD, BAD.replace("sizePerThread = [2]", "sizePerThread = [4]")),
        (BAD, BAD.replace("@kernel", "@other")),
        (BAD_LOG, log(GOOD, BAD, "tritongpu-coalesce")),
        (
            log(module(GOOD_RESHAPE, *STORE), module(BAD_RESHAPE, *STORE)),
            log(module(GOOD_RESHAPE, *STORE), module(BAD_RESHAPE, *WRONG_STORE)),
        ),
    ],
    ids=["a twin", "operand", "encoding", "kernel", "pass", "a wrong value behind it"],
)
def test_a_new_fault_is_not_hidden(against, known, text):
    report = against(known, text)
    assert (report["verdict"], len(report["findings"])) == ("refuted", 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("arith.muli", "arith.subi"),
        ("%q, %n", "%q, %m"),
        ("    tt.return", f"    {POLL.replace('%v', '%w')}\n    tt.return"),
    ],
    ids=["the same store", "a later store", "a volatile load"],
)
def test_a_known_wrong_value_hides_no_other(against, old, new):
    rest = ("%q = tt.addptr %p, %n : !tt.ptr<i32>, i32", "tt.store %q, %n : !tt.ptr<i32>", POLL)
    before, after = module(*STORE, *rest), module(*WRONG_STORE, *rest)
    known = log(before, after)
    assert against(known, renamed(known))["verdict"] == "proved"
    assert against(known, log(before, after.replace(old, new)))["verdict"] == "refuted"


def test_one_more_failed_compile_is_new(against, verify):
    failed = log(GOOD, GOOD) + "RuntimeError: PassManager::run failed\n"
    assert against(failed, "\n" + failed)["verdict"] == "proved"
    assert verify("old.log", "new.log", "--baseline", "known.json")["verdict"] == "unknown"


def test_errors_are_never_accepted_and_leave_the_baseline_alone(against, verify):
    against(BAD, BAD)
    saved = Path("known.json").read_text()
    report = verify("missing.log", "--baseline", "known.json", "--update-baseline")
    assert report["verdict"] == "error"
    assert Path("known.json").read_text() == saved


def test_an_update_drops_what_was_fixed(against, verify_text):
    against(BAD, GOOD)
    verify_text(GOOD, "--baseline", "known.json", "--update-baseline")
    assert verify_text(BAD, "--baseline", "known.json")["verdict"] == "refuted"


def test_a_baseline_of_format_1_keeps_its_meaning(verify_text):
    entries = [{"fingerprint": "5e16db9dfccdf13b5674aecc5a1221a2", "count": 1}]
    text = json.dumps({"layoutcheck-baseline": 1, "findings": entries}, indent=1)
    Path("known.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert verify_text(BAD_LOG, "--baseline", "known.json")["verdict"] == "proved"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"layoutcheck-baseline": 2, "findings": []}', "format 2"),
        (b'{"schema": 1, "findings": []}', "not a baseline"),
        (b'{"layoutcheck-baseline": 1, "findings": [{"count": 1}]}', "entry 1"),
        (b"{\n<<<<<<< HEAD\n", "not valid JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=["newer", "a report", "entry", "conflict", "utf-16"],
)
@pytest.mark.parametrize("update", [(), ("--update-baseline",)])
def test_another_kind_of_file_is_refused_and_kept(verify_text, content, cause, update):
    Path("known.json").write_bytes(content)
    (finding,) = verify_text(GOOD, "--baseline", "known.json", *update)["findings"]
    assert (finding["verdict"], finding["file"]) == ("error", "known.json")
    assert cause in finding["message"]
    assert Path("known.json").read_bytes() == content


def test_endless_nesting_is_refused():
    Path("known.json").write_text("[" * 100_000)
    result = run_process("verify", "-", "--baseline", "known.json", input=GOOD)
    assert result.returncode == 2
    assert "not a baseline" in result.stdout


def test_a_report_never_replaces_the_baseline(against, verify):
    against(BAD, BAD)
    assert verify("new.log", "-o", "known.json")["verdict"] == "error"
    assert verify("new.log", "--baseline", "known.json")["verdict"] == "proved"
