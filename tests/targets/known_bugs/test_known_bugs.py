"""Each known bug is recognised in its example, and in nothing that only resembles it."""

import gzip
import json
import shlex

import pytest
from project import ROOT

from verifier.targets.known_bugs.catalogue import KNOWN_BUGS

WITH_EXAMPLES = [bug for bug in KNOWN_BUGS if bug.example]


def log(name):
    return gzip.decompress((ROOT / "corpus" / "logs" / f"{name}.log.gz").read_bytes()).decode()


@pytest.mark.parametrize("bug", WITH_EXAMPLES, ids=lambda bug: bug.name)
def test_the_example_is_refuted_and_named(verify, verify_text, monkeypatch, bug):
    monkeypatch.chdir(ROOT)
    words = shlex.split(bug.example)
    if words[0] == "--before" and not bug.needs_no_pass:
        # A pair names no pass, so it is made a log of the bug's.
        sides = zip(("Before", "After"), words[1::2], strict=True)
        header = f"// -----// IR Dump {{}} Pass (tritongpu-{bug.pass_name}) //----- //\n"
        report = verify_text("".join(header.format(w) + (ROOT / f).read_text() for w, f in sides))
    else:
        report = verify(*words)
    assert report["verdict"] == ("refuted" if bug.sign or not bug.complaint else "unknown")
    named = [finding for finding in report["findings"] if finding["known_bug"]]
    assert {finding["known_bug"] for finding in named} == (
        {bug.name} if bug.sign or bug.complaint else set()
    )
    for finding in named:
        assert f"Triton {bug.releases}" in finding["notes"][-2]
        assert finding["notes"][-1] == f"workaround: {bug.advice}"


def test_every_bug_has_its_own_name_and_some_advice():
    assert len({bug.name for bug in KNOWN_BUGS}) == len(KNOWN_BUGS)
    assert [bug.name for bug in KNOWN_BUGS if bug.sign and not (bug.rules and bug.example)] == []


@pytest.mark.parametrize(("release", "name"), [("3.7.1", "sum-becomes-dot"), ("3.10.0", None)])
def test_a_release_with_the_fix_does_not_have_the_bug(verify_text, release, name):
    label = f"// layoutcheck run: {json.dumps({'kernel': 'outer_planes', 'triton': release})}\n"
    (finding,) = verify_text(label + log("outer_planes-3.7.1"))["findings"]
    assert finding["known_bug"] == name


@pytest.mark.parametrize("pair", ["sum-of-maxima", "two-orders", "volatile-twice"])
def test_another_fault_in_the_same_kernel_is_no_known_bug(verify_pair, pair):
    before = (ROOT / "corpus" / "bugs" / f"{pair}-bad.before.ttgir").read_text()
    after = "\n".join(line for line in before.split("\n") if "tt.store" not in line)
    report = verify_pair(before, after)
    assert [(f["verdict"], f["known_bug"]) for f in report["findings"]] == [("refuted", None)]
