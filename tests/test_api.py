"""The Python interface, as docs/reference/api.md describes it."""

import re

import pytest
from project import ROOT
from report_samples import BAD, BAD_LOG, GOOD, PASS, RULE

from verifier import api

PAGE = (ROOT / "docs" / "reference" / "api.md").read_text()


def test_the_documented_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert RULE in capsys.readouterr().out


def test_every_public_name_is_documented():
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", PAGE)] == []


def test_paths_may_be_one_or_many_and_bad_ones_are_findings(tmp_path):
    good, missing = tmp_path / "good.ttgir", tmp_path / "missing.ttgir"
    good.write_text(GOOD)
    assert api.verify(good).verdict is api.Verdict.PROVED
    report = api.verify(path for path in (missing, tmp_path, good))
    assert report.files == [str(missing), str(good)]
    assert [finding.verdict for finding in report.findings] == [api.Verdict.ERROR]


def test_text_and_pairs_are_checked(tmp_path):
    (finding,) = api.verify_text(BAD_LOG, name="k.log").findings
    assert (finding.file, finding.pass_name, finding.python.line) == ("k.log", PASS, 31)
    (tmp_path / "a").write_text(GOOD)
    (tmp_path / "b").write_text(BAD)
    assert api.verify_pair(tmp_path / "a", tmp_path / "b").verdict is api.Verdict.REFUTED


def test_mistakes_of_the_caller_raise():
    with pytest.raises(api.SettingsError, match="nothing to verify"):
        api.verify([])
    with pytest.raises(api.SettingsError, match="no rule is named"):
        api.verify_text(GOOD, api.Options(rules=api.Selection(only=("typo",))))
    with pytest.raises(ValueError, match="no format is named"):
        api.render(api.Report(), "pdf")
