"""Choosing rules and passes, on the command line and under [tool.layoutcheck]."""

import os
from pathlib import Path

import pytest
from report_samples import BAD, BAD_LOG, GOOD, PASS, RULE, log, module

from verifier.driver.configuration import KEYS, Configuration

OPAQUE_CHANGE = log(module('"a.op"() : () -> ()'), module('"b.op"() : () -> ()'), "my-pass")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configure(table):
    Path("pyproject.toml").write_text(f'[project]\nname = "x"\n\n[tool.layoutcheck]\n{table}\n')


def test_every_key_has_a_field_and_an_option(layoutcheck):
    assert {key.replace("-", "_") for key in KEYS} == set(Configuration._fields)
    usage = layoutcheck("verify", "--help").stdout
    assert all(
        f"--{key.replace('rules', 'rule').replace('passes', 'pass')}" in usage for key in KEYS
    )


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        (("--rule", "reshape-*"), "refuted"),
        (("--rule", f"trans-moves-element, {RULE}"), "refuted"),
        (("--rule", "trans-moves-element"), "proved"),
        (("--skip-rule", "reshape-*", "--skip-rule", "value-*"), "proved"),
        (("--pass", "*-layout-conversions"), "refuted"),
        (("--pass", "symbol-dce"), "proved"),
        (("--skip-pass", PASS), "proved"),
    ],
)
def test_a_choice_decides_what_is_checked_and_is_reported(verify_text, options, verdict):
    report = verify_text(BAD_LOG, *options)
    assert report["verdict"] == verdict
    assert verdict == "refuted" or any("not selected" in why for why in report["skipped"])


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (("--rule", "reshape-move-element"), RULE),
        (("--rule", RULE, "--skip-rule", "reshap"), RULE),
        (("--rule", ""), "layoutcheck rules"),
        (("--skip-rule", "*"), ""),
        (("--pass", "remove-layout-conversions"), PASS),
        (("--pass", "symbol-dce,tritongpu-remov-layout-conversions"), PASS),
        (("--skip-pass", "*"), ""),
        (("--config", "missing.toml"), ""),
        (("--baseline", "missing.json"), "--update-baseline"),
        (("--update-baseline",), "--baseline"),
    ],
)
def test_a_mistake_never_passes(verify_text, options, hint):
    (finding,) = verify_text(BAD_LOG, *options)["findings"]
    assert (finding["rule"], finding["verdict"]) == ("invalid-settings", "error")
    assert hint in (finding["help"] or "")


def test_a_misspelt_pass_to_skip_is_a_warning(verify_text):
    report = verify_text(BAD_LOG, "--skip-pass", "typo")
    assert report["verdict"] == "refuted"
    assert "'typo'" in report["remarks"][0]["message"]


@pytest.mark.parametrize(
    "arguments",
    [(), ("--before", "a"), ("a", "--before", "a", "--after", "a"), ("--before=-", "--after=-")],
)
def test_wrong_inputs_are_reported_as_json(verify, arguments):
    assert [f["rule"] for f in verify(*arguments)["findings"]] == ["invalid-settings"]


def test_the_table_is_found_from_a_subfolder_and_options_win(verify_text):
    configure(f'skip-rules = ["{RULE}"]')
    os.mkdir("tests")
    Path("tests/pyproject.toml").write_text("[tool.ruff]\n")
    os.chdir("tests")
    assert verify_text(BAD)["verdict"] == "proved"
    assert verify_text(BAD, "--skip-rule", "trans-*")["verdict"] == "refuted"
    assert verify_text(BAD, "--no-config")["verdict"] == "refuted"
    os.mkdir(".git")
    assert verify_text(BAD)["verdict"] == "refuted"


def test_the_baseline_is_relative_to_the_table(verify_text, tmp_path):
    configure('baseline = "known.json"')
    os.mkdir("tests")
    os.chdir("tests")
    verify_text(BAD, "--update-baseline")
    assert (tmp_path / "known.json").exists()
    assert verify_text(BAD)["verdict"] == "proved"
    assert verify_text(BAD, "--no-baseline")["verdict"] == "refuted"


def test_strict_fails_on_a_pass_that_is_not_covered(verify_text):
    assert [run["values"] for run in verify_text(OPAQUE_CHANGE)["passes"]] == ["not-covered"]
    configure("strict = true")
    assert verify_text(OPAQUE_CHANGE)["verdict"] == "unknown"
    assert verify_text(OPAQUE_CHANGE, "--no-strict")["verdict"] == "partial"


def test_a_solver_that_runs_out_proves_nothing(verify_text):
    assert verify_text(GOOD, "--rlimit", "1")["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("table", "cause", "line"),
    [
        ("strict = true\nskip_rules = []", "did you mean skip-rules?", 6),
        ('strict = "false"', "true or false", 5),
        (f'rules = "{RULE}"', "a list of names", 5),
        ("rlimit = true", "whole number", 5),
        ('rules = ["reshape"]', "no rule is named 'reshape'", None),
        ("strict = True", "line 5", None),
    ],
)
def test_a_wrong_table_is_an_error_at_its_line(verify_text, table, cause, line):
    configure(table)
    (finding,) = verify_text(GOOD)["findings"]
    assert (finding["verdict"], finding["file"], finding["line"]) == (
        "error",
        "pyproject.toml",
        line,
    )
    assert cause in f"{finding['message']} {finding['help']}"


def test_a_table_as_windows_saves_it(verify_text):
    text = f'[tool.layoutcheck]\nskip-rules = ["{RULE}"]\n'
    Path("other.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert verify_text(BAD, "--config", "other.toml")["verdict"] == "proved"
