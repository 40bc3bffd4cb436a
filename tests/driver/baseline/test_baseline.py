"""A baseline accepts the faults that it knows, however they are printed, and no others."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from report_samples import (
    BAD,
    BAD_LOG,
    BAD_RESHAPE,
    GOOD,
    GOOD_RESHAPE,
    PASS,
    RULE,
    log,
    module,
    run_process,
)

from verifier import api
from verifier.driver.baseline.scope import Scope
from verifier.driver.problems.inputs import pass_or_override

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


def test_an_update_drops_what_was_fixed(against, verify, verify_text):
    against(BAD, GOOD)
    Path("old.log").write_text(GOOD)
    verify("old.log", "--baseline", "known.json", "--update-baseline")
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


def update(verify, *arguments):
    verify(*arguments, "--baseline", "known.json", "--update-baseline")
    return json.loads(Path("known.json").read_text())["findings"]


@pytest.mark.parametrize(
    "options",
    [
        ("--pass", "symbol-dce"),
        ("--skip-pass", PASS),
        ("--rule", "encoding-conflict"),
        ("--skip-rule", RULE),
    ],
    ids=lambda options: options[0],
)
def test_an_update_keeps_what_its_options_leave_out(verify, options):
    Path("k.log").write_text(BAD_LOG)
    saved = update(verify, "k.log")
    assert update(verify, "k.log", *options) == saved
    Path("k.log").write_text(log(GOOD, GOOD))
    assert update(verify, "k.log", *options) == saved
    assert update(verify, "k.log", "--pass", PASS, "--rule", RULE) == []


def test_an_update_keeps_what_other_inputs_have(verify, monkeypatch):
    """All three hold a kernel of one name, as the specialisations of a real kernel do."""
    other = log(GOOD, module(BAD_RESHAPE.replace("%x", "%y")))
    for name, text in (("a.log", BAD_LOG), ("b.log", BAD_LOG), ("c.log", other)):
        Path(name).write_text(text)
        entries = update(verify, name)
    assert sorted(entry["inputs"] for entry in entries) == [["a.log", "b.log"], ["c.log"]]
    Path("a.log").write_text(log(GOOD, GOOD))
    assert sorted(entry["inputs"] for entry in update(verify, "a.log")) == [["b.log"], ["c.log"]]
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    Path("../b.log").write_text(log(GOOD, GOOD))
    verify("../b.log", "--baseline", "../known.json", "--update-baseline")
    assert [e["inputs"] for e in json.loads(Path("../known.json").read_text())["findings"]] == [
        ["c.log"]
    ]


def test_the_entry_of_a_deleted_log_goes_once_its_kernel_is_seen_right(verify):
    Path("old.log").write_text(BAD_LOG)
    saved = update(verify, "old.log")
    Path("old.log").unlink()
    Path("new.log").write_text(log(GOOD, GOOD).replace("@kernel", "@other"))
    assert update(verify, "new.log") == saved
    Path("new.log").write_text(log(GOOD, GOOD))
    assert update(verify, "new.log") == []


def test_an_update_without_strict_keeps_what_strict_found(verify):
    Path("k.log").write_text(
        log(module('"my.a"() : () -> ()'), module('"my.b"() : () -> ()'), "cse")
    )
    saved = update(verify, "k.log", "--strict")
    assert saved
    assert update(verify, "k.log") == saved


def test_an_update_under_run_keeps_what_another_command_compiled():
    report = api.verify_text(BAD_LOG, name="layoutcheck-logs/kernel-1.log")
    fixed = api.verify_text(log(GOOD, GOOD), name="layoutcheck-logs/kernel-2.log")
    skipped = api.verify_text(log(GOOD, GOOD).replace("@kernel", "@other"))

    def updated(baseline, report, *command):
        return baseline.updated(report, Scope(report, api.Options(), "known.json", command))[0]

    known = updated(api.Baseline(), report, "env", "TOKEN=secret", "pytest")
    assert "secret" not in json.dumps(known.entries)
    assert updated(known, fixed, "pytest", "test_one.py") == known
    assert updated(known, skipped, "env", "TOKEN=secret", "pytest") == known
    assert updated(known, fixed, "env", "TOKEN=secret", "pytest").entries == ()


def test_a_known_fault_does_not_hide_the_one_that_replaces_it(against):
    swapped = module(GOOD_RESHAPE, TWIN.replace("%x", "%y"))
    report = against(BAD_LOG, BAD_LOG + log(swapped, swapped, "cse").split("\n\n")[0])
    assert [finding["pass"] for finding in report["findings"]] == ["symbol-dce"]


def test_a_report_never_takes_the_name_of_a_baseline_yet_to_be_made(verify_text):
    Path("pyproject.toml").write_text('[tool.layoutcheck]\nbaseline = "known.json"\n')
    assert verify_text(BAD, "--update-baseline", "-o", "known.json")["verdict"] == "error"
    assert not Path("known.json").exists()


@pytest.mark.parametrize(
    "text",
    [
        log(GOOD, GOOD).replace("@kernel", "@other"),
        log(GOOD, GOOD, "cse"),
        log(GOOD, GOOD).split("\n\n// -----//")[0] + "\n",
        GOOD,
    ],
    ids=["another kernel", "another pass", "no output", "no log"],
)
def test_an_update_keeps_what_its_input_no_longer_shows(verify, text):
    Path("k.log").write_text(BAD_LOG)
    (saved,) = update(verify, "k.log")
    Path("k.log").write_text(text)
    assert saved in update(verify, "k.log")


def test_an_update_keeps_the_entry_of_a_function_that_it_did_not_see(verify):
    Path("k.ttgir").write_text(BAD)
    saved = update(verify, "k.ttgir")
    Path("k.ttgir").write_text(GOOD.replace("@kernel", "@other"))
    assert update(verify, "k.ttgir") == saved != []


def test_an_accepted_unknown_pass_is_partial(verify, layoutcheck):
    Path("k.log").write_text(log(module('"my.a"() : () -> ()'), module('"my.b"() : () -> ()')))
    update(verify, "k.log")
    assert verify("k.log", "--baseline", "known.json")["verdict"] == "partial"
    notice = layoutcheck("verify", "k.log", "--baseline", "known.json", "-f", "github").stdout
    assert notice.startswith("::notice title=layoutcheck partial::")


def test_the_last_line_names_an_accepted_refutation(against):
    summary = against(BAD_LOG, BAD_LOG)["summary"]
    assert f"; refuted, but accepted by the baseline: {PASS};" in summary


def test_a_ttir_beside_a_module_does_not_make_its_fault_new(verify):
    Path("k.ttgir").write_text(BAD)
    update(verify, "k.ttgir")
    Path("k.ttir").write_text(module())
    report = verify("k.ttir", "k.ttgir", "--baseline", "known.json")
    assert [run["name"] for run in report["passes"]] == ["ttir-to-ttgir"]
    assert (report["findings"], len(report["known"])) == ([], 1)


@pytest.mark.parametrize("text", [BAD_LOG, log(module(*STORE), module(*WRONG_STORE))])
def test_an_accepted_refutation_is_accepted_as_unknown_but_not_the_reverse(text):
    refuted = api.verify_text(text)
    unknown = replace(refuted, findings=list(map(pass_or_override, refuted.findings)))
    baseline = api.Baseline.of(refuted)
    assert baseline.apply(unknown).findings == []
    assert api.Baseline.of(unknown).apply(refuted).findings == refuted.findings != []
    updated, _ = baseline.updated(unknown, Scope(unknown, api.Options(), "known.json"))
    assert updated.apply(refuted).findings == []
