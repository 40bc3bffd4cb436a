"""Holds the prover to the replay on the output of Triton's pipeliners, and on its mutants."""

import gzip
import json
import subprocess

import pytest
from cross_check import Tally, read, seeds
from pipeline_mutations import PIPELINE_MUTATIONS
from project import ROOT, TESTS

# What `pipelined_kernels.py 2 3 7 11 12 22 24` prints with Triton 3.9.0: each target once or more.
RECORDED = ROOT / "corpus/replay/pipelines.jsonl.gz"


@pytest.fixture
def tally(monkeypatch):
    return Tally(monkeypatch)


def judge_runs(tally, lines):
    for name, pipeliner, *texts in (json.loads(line).values() for line in lines):
        before, after = map(read, texts)
        kind = "known bug" if "either_load" in name else "pass"
        if tally.judge(kind, name, before, after, pipeliner=pipeliner) == "proved":
            tally.judge_mutants(name, before, after, PIPELINE_MUTATIONS, pipeliner)
    tally.check()
    assert not tally["pass", "refuted"]


def test_recorded_pipelines_and_their_mutants(tally):
    lines = gzip.decompress(RECORDED.read_bytes()).splitlines()
    judge_runs(tally, lines)
    assert tally["pass", "proved"] == len(lines)


def test_fresh_pipelines_and_their_mutants(tally, triton_python):
    chosen = [str(seed) for seed in seeds([1, 4, 8, 15, 29, 105])]
    script = TESTS / "kernels" / "pipelined_kernels.py"
    output = subprocess.check_output([triton_python, script, *chosen], timeout=60 * len(chosen))
    judge_runs(tally, output.splitlines())
    assert tally["pass", "proved"] >= 4 * tally["pass", "unknown"]


def test_an_else_that_runs_in_a_missing_iteration_is_refuted(verify_pair, corpus):
    sides = (corpus / f"bugs/unguarded-else-bad.{side}.ttgir" for side in ("before", "after"))
    (finding,) = verify_pair(*(side.read_text() for side in sides))["findings"]
    assert finding["counterexample"]["undefined"].endswith("beyond all that the before touches")
