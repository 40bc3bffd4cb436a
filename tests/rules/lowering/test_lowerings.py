"""Real lowerings are proved, real bugs and edits are refuted, and the rest is named."""

import gzip
import random
import re

import pytest
from lowered_samples import CORPUS, RECORDED, log_of, with_edit

LOWERING = re.compile("convert-triton-(amd)?gpu-to-llvm")
ELEMENT, VECTOR = "lowering-wrong-element", "lowering-vector-width"
ADDRESS, RACE = "lowering-bad-address", "lowering-race"
BUGS = {
    "atomic_copies-3.7.1": (ELEMENT, "amdg.buffer_atomic_rmw"),
    "centred_buckets-3.9.0": (ELEMENT, "arith.divsi"),
    "clamp_rows-3.4.0": (VECTOR, "tt.load"),
    "count_row_peaks-3.4.0": (ELEMENT, "tt.histogram"),
    "keep_over_call-3.8.0": (ADDRESS, "tt.call"),
    "narrow_view-3.4.0": (ELEMENT, "ttg.local_load"),
    "negative_padding-3.6.0": (ELEMENT, "tt.load"),
    "padded_rows-3.9.0": (ADDRESS, "ttg.local_alloc"),
    "paired_atomic-3.6.0": (VECTOR, "tt.atomic_rmw"),
    "prefix_columns-3.8.0": (ELEMENT, "tt.scan"),
    "rem_by_range-3.4.0": (VECTOR, "tt.load"),
    "repeated_atomic-3.6.0": (ELEMENT, "tt.atomic_rmw"),
    "shared_old_values-3.6.0": (ELEMENT, "tt.atomic_rmw"),
    "short_prefix-3.6.0": (ELEMENT, "tt.scan"),
    "split_lanes_sum-3.7.1": (ELEMENT, "tt.reduce"),
}


def lowering_in(report):
    (run,) = (run for run in report["passes"] if LOWERING.fullmatch(run["name"]))
    return run


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_lowering_gets_its_verdict(verify_text, name):
    report = verify_text(log_of(name))
    assert report["verdict"] == RECORDED[name]["verdict"], RECORDED[name]["why"]
    assert all(finding["pass"] == lowering_in(report)["name"] for finding in report["findings"])


@pytest.mark.parametrize("log", sorted(CORPUS.glob("*.log.gz")), ids=lambda path: path.name)
def test_a_release_with_a_bug_is_refuted_and_one_without_is_proved(verify, log):
    report, bug = verify(log), BUGS.get(log.name.removesuffix(".log.gz"))
    found = [(f["rule"], f["counterexample"]["op"]) for f in report["findings"][:1]]
    assert (report["verdict"], found) == (("refuted", [bug]) if bug else ("proved", []))


def test_a_vector_that_needs_no_negative_argument_names_the_assumption(verify):
    log = CORPUS / "signed_bucket-3.9.0.log.gz"
    assert any("%start" in text for text in lowering_in(verify(log))["assumptions"])
    (finding,) = verify("--no-assume", "nonnegative-arguments", log)["findings"]
    facts = finding["counterexample"]
    assert (finding["rule"], facts["width"]) == (VECTOR, 4)
    assert facts["inputs"]["%start"] < 0
    assert facts["thread"] == 32 * facts["location"]["warp"] + facts["location"]["lane"]


def test_a_wrong_element_has_its_thread_its_register_and_its_instruction(verify):
    log = CORPUS / "centred_buckets-3.9.0.log.gz"
    (finding,) = verify(log)["findings"]
    facts, lines = finding["counterexample"], gzip.decompress(log.read_bytes()).decode().split("\n")
    assert (facts["thread"], facts["register"], facts["element"]) == (0, 1, [1])
    assert "element [0]" in facts["got"]
    assert "element [1]" in facts["expected"]
    assert "arith.divsi" in lines[finding["line"] - 1]
    assert facts["instruction"] in lines[facts["instruction_line"] - 1]
    assert "llvm.sdiv" in facts["instruction"]
    assert "wrongly_lowered.py" in str(finding)


@pytest.mark.parametrize("name", ["barrier-e13942", "barrier-cea71b", "barrier-cc455c"])
def test_a_race_has_both_threads_and_the_byte(verify_text, name):
    log = with_edit(log_of(name), r" *(nvvm|rocdl\.s)\.barrier.*\n", "", count=0)
    facts = next(f for f in verify_text(log)["findings"] if f["rule"] == RACE)["counterexample"]
    first, second = facts["threads"]
    assert first != second
    assert "store" in facts["accesses"]
    assert 0 <= facts["byte"] < int(re.search(r"ttg.shared = (\d+)", log)[1])


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "words"),
    [
        ("vector-45eeed", r".*st\.global.*\n", "", "stores nothing"),
        ("vector-d46f66", r"llvm.fadd (%\w+), %\w+", r"llvm.fadd \1, \1", "twice"),
        ("random_scan-3.9.0", 'icmp "sge"', 'icmp "sgt"', "should get positions"),
    ],
)
def test_an_edit_is_refuted(verify_text, name, pattern, replacement, words):
    report = verify_text(with_edit(log_of(name), pattern, replacement, count=0))
    assert report["verdict"] == "refuted"
    assert words in report["findings"][0]["message"]


STRAY = r'llvm.call @stray() : () -> () loc("elsewhere")\n\g<0>'


@pytest.mark.parametrize(
    ("name", "pattern", "replacement"),
    [
        ("vector-d46f66", r"llvm\.return", STRAY),
        ("vector-d46f66", r"%\w+ = llvm\.fadd", STRAY),
        ("vector-45eeed", r"st\.global(.*) loc\(.*", r'multimem.st\1 loc("elsewhere")'),
        ("asserts-fp32-90-3.9.0", r'icmp "eq"', 'icmp "ne"'),
        ("asserts-fp32-90-3.9.0", r".*call @__assertfail.*\n", ""),
        ("random_conversion-3.7.1", r".*barrier\.signal.*\n", ""),
        ("random_scan-3.8.0", r"intr\.minnum", "intr.maxnum"),
    ],
)
def test_code_that_no_op_accounts_for_is_not_covered(verify_text, name, pattern, replacement):
    report = verify_text(with_edit(log_of(name), pattern, replacement))
    assert lowering_in(report)["values"] == "not-covered"


def test_the_ops_that_are_not_checked_are_named(verify_text):
    run = lowering_in(verify_text(log_of("local-709680")))
    assert (run["values"], run["reason"]) == ("not-covered", "not checked: tt.dot")
    assert verify_text(log_of("local-709680"), "--strict")["verdict"] == "unknown"
    run = lowering_in(verify_text(log_of("prints-fp32-gfx950-3.6.0")))
    assert run["reason"] == "not checked: tt.print"


def test_a_slot_that_the_index_never_picks_is_no_fault_of_the_lowering(verify):
    """The kernel reads two slots as one tile, starting at one of the first three of four."""
    run = lowering_in(verify(CORPUS / "open" / "wide_slot-3.7.1.log.gz"))
    assert run["values"] == "not-covered"
    assert "may reach outside its buffer" in run["reason"]


def open_log(name):
    return gzip.decompress((CORPUS / "open" / f"{name}-3.9.0.log.gz").read_bytes()).decode()


def test_a_cluster_barrier_orders_the_threads_of_its_cta(verify_text):
    log = open_log("cluster_atomics")
    assert lowering_in(verify_text(log))["reason"] == "not checked: all CTAs but the first"
    report = verify_text(with_edit(log, r" *nvvm\.cluster\.(arrive|wait).*\n", "", count=0))
    assert RACE in [finding["rule"] for finding in report["findings"]]


@pytest.mark.parametrize("name", ["cluster_atomics", "cluster_conversion"])
def test_code_that_is_counted_to_the_wrong_op_makes_no_fault(verify_text, name):
    """An unknown barrier puts the search for each op's code off its track."""
    log = with_edit(open_log(name), r"nvvm\.cluster\.", "nvvm.unknown.", count=0)
    assert lowering_in(verify_text(log))["values"] == "not-covered"


@pytest.mark.parametrize("name", ["cluster_flip", "specialised_cluster_minimum"])
def test_a_reduction_across_ctas_makes_no_fault(verify_text, name):
    """The flip's reductions share a location. The minimum's code has a fork in its middle."""
    run = lowering_in(verify_text(open_log(name)))
    assert run["values"] == "not-covered"
    assert "tt.reduce" in run["reason"]


def test_a_vector_in_shared_memory_needs_no_more_than_16_bytes_of_alignment(verify_text):
    log = open_log("staged_descriptor_store")
    assert "{alignment = 32 : i64} : vector<8xf32>, !llvm.ptr<3>" in log
    assert "local_" not in lowering_in(verify_text(log))["reason"].replace("copy_local_", "")


def test_an_access_whose_mask_is_always_false_must_still_obey_it(verify_text):
    log = open_log("masked_off")
    assert verify_text(log)["verdict"] == "proved"
    unmasked = with_edit(log, r"(buffer\.store %113, %100), %117", r"\1, %116")
    assert "its mask is always false" in lowering_in(verify_text(unmasked))["reason"]


def test_a_reduction_whose_first_result_is_unused_is_held_to_its_second(verify_text):
    log = open_log("narrow_argmin")
    assert verify_text(log)["verdict"] == "proved"
    mixed = with_edit(log, r"insertvalue %index_ret_405", "insertvalue %index_ret_390")
    assert [f["rule"] for f in verify_text(mixed)["findings"]] == [ELEMENT]


def test_damaged_code_gives_a_report_and_no_internal_fault(verify_text):
    rng = random.Random(0)
    small = [row["log"].split("\n") for row in RECORDED.values() if row["log"].count("\n") < 500]
    for _ in range(60):
        lines = list(rng.choice(small))
        start = next(n for n, line in enumerate(lines) if "llvm.func" in line)
        n, other = (rng.randrange(start + 1, len(lines)) for _ in range(2))
        words = lines[n].split(" ")
        words[rng.randrange(len(words))] = rng.choice(lines[other].split(" "))
        lines[n] = rng.choice(["", lines[other], " ".join(words), lines[n][: len(lines[n]) // 2]])
        findings = verify_text("\n".join(lines))["findings"]
        assert [f["message"] for f in findings if f["rule"] == "internal-error"] == []
