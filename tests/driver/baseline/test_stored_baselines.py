"""The baselines in tests/baselines were written by commit c64362b. Never write them again.

If a test here fails, a change has made users' known findings new: see verifier/driver/baseline/fingerprints.py.
"""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from project import TESTS
from report_samples import GOOD, log

from verifier import api
from verifier.core.findings import Excerpt
from verifier.driver.problems.inputs import pass_or_override
from verifier.grammar import read_modules

STORED = TESTS / "baselines"
INPUTS = (STORED / "inputs.txt").read_text().split()
WRONG_VALUES = ("sum-of-maxima", "mixed-rows", "two-orders", "volatile-twice")


def pair(corpus, before):
    return corpus / before, corpus / before.replace(".before.", ".after.")


@pytest.mark.parametrize("name", INPUTS)
def test_a_stored_baseline_accepts_its_findings(verify, corpus, name):
    if ".before." in name:
        before, after = pair(corpus, name)
        report = verify("--before", before, "--after", after, "--baseline", STORED / "pairs.json")
    else:
        report = verify(corpus / name, "--baseline", STORED / "modules-and-logs.json")
    assert report["findings"] == []
    assert report["known"] or "-bad" not in name


@pytest.mark.parametrize(
    "text",
    [
        log(GOOD, GOOD) + "RuntimeError: PassManager::run failed\n",
        log(GOOD, GOOD).replace("symbol-dce", "tritongpu-coalesce"),
        log(GOOD, GOOD).replace("Dump Before", "Dump After"),
    ],
    ids=["failed", "no output", "no input"],
)
def test_a_stored_baseline_accepts_a_broken_compile(verify_text, text):
    report = verify_text(text, "--baseline", STORED / "broken-compiles.json")
    assert (report["findings"], len(report["known"])) == ([], 1)


@pytest.mark.parametrize("name", WRONG_VALUES)
def test_a_wrong_value_stays_known_wherever_its_witness_points(corpus, name):
    report = api.verify_pair(*pair(corpus, f"bugs/{name}-bad.before.ttgir"))
    (finding,) = report.findings
    ops = next(read_modules(finding.after, False)).ops
    for baseline in (api.Baseline.load(STORED / "pairs.json"), api.Baseline.of(report)):
        for count in range(4):
            shown = random.Random(count).sample(ops, count)
            excerpts = tuple(Excerpt.of(finding.after, op.line) for op in shown)
            moved = replace(report, findings=[replace(finding, excerpts=excerpts)])
            assert baseline.apply(moved).findings == []


def test_a_stored_wrong_value_hides_no_other(verify, corpus, tmp_path):
    before, after = pair(corpus, "bugs/sum-of-maxima-bad.before.ttgir")
    (tmp_path / "after.ttgir").write_text(after.read_text().replace("arith.addf", "arith.subf"))
    sides = ("--before", before, "--after", tmp_path / "after.ttgir")
    assert verify(*sides, "--baseline", STORED / "pairs.json")["verdict"] == "refuted"


def test_an_update_keeps_the_stored_entries_of_other_inputs(verify, corpus, tmp_path):
    baseline = Path(shutil.copy(STORED / "modules-and-logs.json", tmp_path))
    old = json.loads(baseline.read_text())["findings"]
    peaks = corpus / "logs/sum_of_peaks.log.gz"
    verify(peaks, "--baseline", baseline, "--update-baseline")
    new = json.loads(baseline.read_text())["findings"]
    assert len(new) == len(old)
    assert [entry["function"] for entry in old if entry not in new] == ["sum_of_peaks"]
    assert verify(peaks, "--baseline", baseline)["findings"] == []


def test_a_stored_refutation_is_accepted_as_unknown(corpus):
    report = api.verify_pair(*pair(corpus, "bugs/sum-of-maxima-bad.before.ttgir"))
    report.findings = [replace(pass_or_override(*report.findings), excerpts=())]
    assert api.Baseline.load(STORED / "pairs.json").apply(report).findings == []


def test_no_witness_is_guessed_for_an_entry_that_is_matched(corpus, monkeypatch):
    report = api.verify_pair(*pair(corpus, "bugs/sum-of-maxima-bad.before.ttgir"))
    baseline, (known,) = api.Baseline.of(report), report.findings
    new = replace(known, before=None)
    monkeypatch.delattr("verifier.driver.baseline.entries.stored_fingerprint")
    assert baseline.apply(replace(report, findings=[new, known])).findings == [new]
