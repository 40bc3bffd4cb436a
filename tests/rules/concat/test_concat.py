"""Merges of concat buffers through the command line: verdicts, witnesses, advice and warnings."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from concat_kernels import Kernel, Load
from concat_samples import triton_opt
from project import TESTS

from verifier.tools.theorems import concat_ir
from verifier.tools.theorems.concat_rule import Buffer, Concat, Copy, Entry, Fill, Interval

BOTH = "%both"
STORES_ALL = Kernel(stored_rows="%all")


def filled_first(kernel):
    return kernel.merged(kernel.source.fill(BOTH), kernel.source.copy(BOTH), kernel.dest.copy(BOTH))


def only_finding(report):
    (finding,) = report["findings"]
    return finding


def scalars(finding):
    return {each["name"]: each["value"] for each in finding["counterexample"]["arguments"]}


@pytest.fixture
def corpus_pair(corpus):
    def read(name):
        return [
            (corpus / "concat" / f"{name}.{side}.mlir").read_text() for side in ("before", "after")
        ]

    return read


def test_a_refutation_has_arguments_element_values_and_the_fill_at_fault(
    layoutcheck, verify, corpus
):
    files = [corpus / "concat" / f"fill-after-copy-bad.{side}.mlir" for side in ("before", "after")]
    options = ["--before", files[0], "--after", files[1]]
    finding = only_finding(verify(*options))
    fills = [
        n for n, line in enumerate(files[1].read_text().split("\n"), 1) if "linalg.fill" in line
    ]
    assert finding["line"] == fills[1]
    assert (scalars(finding)["%arg5"], scalars(finding)["%arg9"]) == (1, 0)
    output = finding["counterexample"]["output"]
    assert (output["element"], output["after"]) == ("%arg4[0]", "1.5")
    assert output["before"] != "1.5"
    rows = [" ".join(line.split()) for line in layoutcheck("verify", *options).stdout.split("\n")]
    assert "0 [P] P P P P P C C C C C C C C C C" in rows
    assert "1 p p p p p p p p p p p p p p p p" in rows


def test_a_guard_that_wraps_is_named_with_the_arguments_that_wrap_it(verify_pair, corpus_pair):
    before, after = corpus_pair("guarded-fill-bad")
    finding = only_finding(verify_pair(before, after))
    assert (scalars(finding)["%arg9"] + 1) % 2**28 == 0
    assert "linalg.fill" in after.split("\n")[finding["line"] - 1]


def test_a_short_copy_is_the_one_that_is_blamed(verify_pair):
    kernel = Kernel()
    after = replace(kernel, source=Load("%a", 0, 1)).merged()
    finding = only_finding(verify_pair(kernel.unmerged(), after))
    assert finding["rule"] == "concat-copy-differs"
    assert "memref.copy %a_from" in after.split("\n")[finding["line"] - 1]


@pytest.mark.parametrize("loop", [None, "stores", "sums"])
@pytest.mark.parametrize(
    ("use", "verdict"),
    [
        ("row sums", "proved"),
        ("left factor", "proved"),
        ("squared", "proved"),
        ("column sums", "refuted"),
        ("right factor", "refuted"),
    ],
)
def test_padded_rows_matter_only_if_they_reach_stored_rows(verify_pair, use, loop, verdict):
    kernel = Kernel(use=use, loop=loop)
    report = verify_pair(kernel.unmerged(), kernel.merged(), "--certify")
    assert report["verdict"] == verdict
    assert [run for run in report["passes"] if not run.get("certified", True)] == []


def test_zero_times_poison_is_poison_but_zero_times_any_padding_is_zero(verify_pair):
    kernel = replace(STORES_ALL, use="times zero", dest=Load("%b", 2, 4, padding="%pad2"))
    finding = only_finding(verify_pair(kernel.unmerged(), kernel.merged()))
    assert finding["counterexample"]["output"]["after"] == "poison"
    assert verify_pair(kernel.unmerged(), filled_first(kernel))["verdict"] == "proved"


def test_a_sum_that_is_poison_already_may_change(verify_pair):
    kernel = Kernel(Load("%a", 0, 1, padding=None), use="row sums")
    after = replace(kernel, dest=Load("%b", 3, 4)).merged()
    (run,) = verify_pair(kernel.unmerged(), after, "--certify")["passes"]
    assert (run["values"], run["certified"]) == ("proved", True)


def test_a_buffer_outside_the_loop_keeps_what_an_earlier_iteration_wrote(verify_pair):
    loads = {"source": Load("%a", 0, 2, "%left_rows"), "dest": Load("%b", 2, 4, "%left_rows")}
    kernel = replace(STORES_ALL, loop="stores", **loads)
    fill, copies = kernel.source.fill(BOTH), [load.copy(BOTH) for load in loads.values()]
    shrinking = "step %c1 {\n%ahead = arith.minsi %i, %all : index\n%left_rows = arith.subi %all, %ahead : index"
    before, refilled, stale = (
        text.replace("step %c1 {", shrinking)
        for text in (
            kernel.unmerged(),
            kernel.merged(fill, *copies, hoists=True),
            kernel.merged(hoists=True),
        )
    )
    stale = stale.replace(
        "scf.for", "linalg.fill ins(%pad1 : i32) outs(%both : memref<3x4xi32>)\nscf.for"
    )
    assert verify_pair(before, refilled)["verdict"] == "proved"
    assert scalars(only_finding(verify_pair(before, stale)))["%m"] > 1


@pytest.mark.parametrize("use", ["plain", "row sums", "right factor"])
def test_a_tile_of_billions_of_elements_is_decided_and_drawn(verify_pair, use):
    half = 2**15
    kernel = Kernel(
        Load("%a", 0, half), Load("%b", half, 2 * half), half, "%all", use, shape=(2**16, 2 * half)
    )
    assert verify_pair(kernel.unmerged(), filled_first(kernel))["verdict"] == "proved"
    assert (
        only_finding(verify_pair(kernel.unmerged(), kernel.merged()))["rule"]
        == "concat-fill-dropped"
    )


def test_only_a_verdict_that_rests_on_the_snapshot_says_so(verify_pair, corpus_pair):
    assert "snapshot" in str(only_finding(verify_pair(*corpus_pair("early-snapshot-bad")))["notes"])
    kernel = Kernel()
    late_fill = "\nlinalg.fill ins(%pad2 : i32) outs(%both : memref<3x4xi32>)\n%used"
    report = verify_pair(kernel.unmerged(), kernel.merged().replace("\n%used", late_fill))
    assert report["verdict"] == "proved"
    assert "snapshot" in str(report)
    assert "snapshot" not in str(verify_pair(kernel.unmerged(), kernel.merged()))


@pytest.mark.parametrize(
    ("target", "warns"),
    [("Ascend910_9362", True), ("Ascend910_9589", False), ("Ascend950PR_9579", False)],
)
def test_a_merge_for_another_target_is_proved_with_a_warning(
    verify_pair, verify_text, corpus_pair, target, warns
):
    before, after = (
        text.replace("Ascend950PR_9579", target) for text in corpus_pair("fill-after-copy-ok")
    )
    for report in (verify_pair(before, after), verify_text(after)):
        assert report["verdict"] == "proved"
        assert [remark["rule"] for remark in report["remarks"]] == ["concat-target"] * warns
    assert not verify_pair(before, before)["remarks"]


@pytest.mark.parametrize(
    ("choice", "against"),
    [
        ("drop-fills", None),
        ("keep-one-fill", "concat-fill-dropped"),
        ("leave-alone", "concat-padding-differs"),
    ],
)
def test_advice_is_the_strongest_choice_with_a_witness_against_the_next(
    verify, corpus, choice, against
):
    report = verify(corpus / "concat" / f"advice-{choice}.mlir")
    (advice,) = report["remarks"]
    assert report["verdict"] == "proved"
    assert advice["counterexample"]["choice"] == choice
    assert advice["counterexample"].get("rule") == against
    assert ("output" in advice["counterexample"]) == bool(against)


def test_advice_moves_a_fill_up_if_only_that_serves(verify_text):
    def box(start, end):
        return [Interval(Entry(start), Entry(end - start))]

    source = Buffer(0, Fill(False, False, Entry(7), 1), [Copy(box(0, 2), 2)], 3)
    dest = Buffer(4, Fill(True, False, Entry(7), 5), [Copy(box(2, 3), 6)], 7)
    (advice,) = verify_text(concat_ir.unmerged(Concat([4], source, dest, box(0, 2), box(0, 4))))[
        "remarks"
    ]
    assert advice["counterexample"]["choice"] == "keep-one-fill"
    assert "right after the first alloc" in str(advice["excerpts"])


def test_real_kernels_come_through_the_real_pass(ascend_python, verify, verify_pair, tmp_path):
    script = TESTS / "kernels" / "ascend_kernels.py"
    subprocess.run([ascend_python, script, tmp_path], check=True, timeout=300)
    report = verify(tmp_path)
    values = {Path(run["file"]).stem: run["values"] for run in report["passes"]}
    assert not report["findings"]
    assert values.pop("two_paddings") == "unchanged"
    assert list(values.values()) == ["proved"] * 11

    def without_its_fill(kernel):
        dumps = (tmp_path / f"{kernel}.log").read_text().split("//----- //\n")
        before, after = dumps[1].partition("// -----//")[0], dumps[2].split("\n")
        return verify_pair(before, "\n".join(line for line in after if "outs(%alloc" not in line))

    found = {kernel: without_its_fill(kernel)["verdict"] for kernel in values}
    assert found == {
        **dict.fromkeys(["masked_store", "softmax", "early_return"], "proved"),
        **dict.fromkeys(
            [
                "gram_matrix",
                "total",
                "loaded_bound",
                "while_loop",
                "best_column",
                "moving_pointers",
            ],
            "refuted",
        ),
        **dict.fromkeys(["running_sum", "atomic"], "unknown"),
    }


@pytest.mark.parametrize(
    ("case", "verdict"), [("reduction-ok", "proved"), ("loop-sum-bad", "refuted")]
)
def test_generic_form_gives_the_same_verdict(
    ascend_python, verify_pair, corpus_pair, case, verdict
):
    parsable = [
        re.sub(r"(to_tensor .*: memref(<\w+>))$", r"\1 to tensor\2", text, flags=re.M)
        for text in corpus_pair(case)
    ]
    generic = triton_opt(ascend_python, parsable, "--mlir-print-op-generic")
    assert '"memref.copy"' in generic[0]
    assert verify_pair(*generic)["verdict"] == verdict


@pytest.mark.parametrize("extreme", ["maxsi", "minsi"])
def test_a_shifted_copy_is_seen_through_an_extreme(verify_pair, extreme):
    kernel = Kernel(Load("%a", 0, 8), Load("%b", 8, 32), 8, use="row sums", shape=(4, 32))
    start = {"maxsi": "dense<-999>", "minsi": "dense<999>"}[extreme]
    before, after = (
        text.replace("addi %in", f"{extreme} %in").replace(
            "dense<0> : tensor<4xi32>", f"{start} : tensor<4xi32>"
        )
        for text in (kernel.unmerged(), kernel.merged())
    )
    after = after.replace("%b to offset: [%i]", "%b to offset: [1]")
    assert only_finding(verify_pair(before, after))["rule"] == "concat-copy-differs"


def test_a_loop_that_skips_iterations_is_refuted_with_a_second_one(verify_pair):
    kernel = Kernel(loop="stores")
    after = kernel.merged().replace("%c1 = arith.constant 1", "%c1 = arith.constant 2")
    assert scalars(only_finding(verify_pair(kernel.unmerged(), after)))["%m"] == 2


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("offset: 8>", "offset: 7>"),
        ("[32, 1], offset: 8", "[64, 1], offset: 8"),
        ("[24, 1], offset: ?", "[24, 1]"),
        ("strided<[24, 1]", "strided<[25, 1]"),
    ],
)
def test_a_view_whose_type_belies_its_box_is_not_proved(
    verify_pair, corpus_pair, pattern, replacement
):
    before, after = corpus_pair("reduction-ok")
    assert verify_pair(before, after)["verdict"] == "proved"
    assert verify_pair(before, after.replace(pattern, replacement))["verdict"] == "unknown"
