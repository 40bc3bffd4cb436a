"""`--before DIR --after DIR`, and traces of tritonparse."""

import gzip
import json

import pytest


def module(name, step, op="arith.addi %x, %step", block=64):
    return f"""module {{
  tt.func @{name}(%x: tensor<{block}xi32>) -> tensor<{block}xi32> {{
    %step = arith.constant dense<{step}> : tensor<{block}xi32>
    %y = {op} : tensor<{block}xi32>
    tt.return %y : tensor<{block}xi32>
  }}
}}
"""


COMMUTED, WRONG = "arith.addi %step, %x", "arith.subi %x, %step"


def metadata(name, **options):
    return {"name": name, "target": {"backend": "cuda", "arch": 90}, "num_stages": 3} | options


@pytest.fixture
def store(tmp_path):
    def store(entry, name, ttir, ttgir, **options):
        (folder := tmp_path / entry).mkdir(parents=True)
        files = {"ttir": ttir, "ttgir": ttgir, "json": json.dumps(metadata(name, **options))}
        for suffix, text in files.items():
            (folder / f"{name}.{suffix}").write_text(text)

    return store


@pytest.fixture
def compare(verify, tmp_path):
    return lambda *more: verify("--before", tmp_path / "old", "--after", tmp_path / "new", *more)


def outcomes(report):
    return [(run["file"].split("/")[-2], run["values"]) for run in report["passes"]]


def test_specialisations_are_paired_by_their_code_and_not_their_order(store, compare):
    for old, new, step, op in (("A", "Z", 1, COMMUTED), ("B", "Y", 2, WRONG), ("C", "X", 3, None)):
        store(f"old/{old}", "k", module("k", step), module("k", step))
        store(f"new/{new}", "k", module("k", step), module("k", step, *[op] * bool(op)))
    report = compare("-j", "1")
    assert outcomes(report) == [("X", "unchanged"), ("Y", "refuted"), ("Z", "proved")]
    assert [f["config"]["target"] for f in report["findings"]] == ["cuda:90"]


def test_kernels_without_a_partner_are_named(store, compare):
    for entry, name, stages in (("old/A", "k", 3), ("new/B", "k", 3), ("new/C", "k", 2)):
        store(entry, name, module(name, 1), module(name, 1), num_stages=stages)
    store("old/D", "gone", module("gone", 1), module("gone", 1))
    report = compare()
    assert (report["verdict"], outcomes(report)) == (
        "partial",
        [("B", "unchanged"), ("C", "not-covered")],
    )
    lonely = [remark["message"].partition(" has no partner")[0] for remark in report["remarks"]]
    assert lonely == ["gone (cuda:90, num_stages=3)", "k (cuda:90, num_stages=2)"]
    assert compare("--strict")["verdict"] == "unknown"


def test_another_constexpr_is_no_miscompile(store, compare):
    store("old/A", "k", module("k", 1), module("k", 1))
    store("new/B", "k", module("k", 2), module("k", 2))
    (finding,) = compare()["findings"]
    assert finding["verdict"] == "unknown"
    assert "may have other constexprs" in finding["message"]


def test_sources_that_are_proved_equal_make_a_pair_sure(store, compare):
    store("old/A", "k", module("k", 1), module("k", 1))
    store("new/B", "k", module("k", 1, COMMUTED), module("k", 1, WRONG))
    assert compare()["verdict"] == "refuted"


def test_to_pair_nothing_is_an_error_and_a_bad_file_loses_no_pair(store, compare, tmp_path):
    store("old/A", "k", module("k", 1), module("k", 1))
    store("new/B", "k", module("k", 1, block=32), module("k", 1, block=32))
    assert [finding["rule"] for finding in compare()["findings"]] == ["no-partner"]
    store("new/C", "k", module("k", 1), module("k", 1, COMMUTED))
    store("new/D", "k", module("k", 1), module("k", 1)[:-20])
    report = compare()
    assert [(f["rule"], f["file"][-9:]) for f in report["findings"]] == [
        ("unreadable-input", "D/k.ttgir")
    ]
    assert ("C", "proved") in outcomes(report)


def test_a_side_that_holds_only_logs_is_an_error(store, compare, tmp_path):
    store("old/A", "k", module("k", 1), module("k", 1))
    (tmp_path / "new").mkdir()
    header = "// -----// IR Dump Before CSE (cse) //----- //\n"
    (tmp_path / "new" / "k.log").write_text(header + module("k", 1))
    assert [(f["rule"], f["verdict"]) for f in compare()["findings"]] == [("no-partner", "error")]


def event(ttgir, **more):
    payload = {
        "metadata": metadata("k", src_constants={"(1,)": 64}),
        "python_source": {"code": "@triton.jit\ndef k(x, BLOCK: tl.constexpr): ..."},
        "file_content": {"k.ttgir": ttgir, "k.ttir": module("k", 1), "k.ptx": ""} | more,
    }
    return json.dumps({"event_type": "compilation", "payload": payload}) + "\n"


LAUNCH = '{"event_type": "launch", "name": "k"}\n'


def test_a_trace_is_read_past_damage_repeats_and_long_lines(verify, tmp_path):
    wrong = event(module("k", 1, WRONG), **{"k.llir": "x" * 5 * 2**20})
    lines = [LAUNCH, event(module("k", 1, COMMUTED)), wrong[:99] + "\n", wrong, wrong]
    # tritonparse compresses each line apart.
    (tmp_path / "t.bin.ndjson").write_bytes(b"".join(gzip.compress(x.encode()) for x in lines))
    damage, fault = verify(tmp_path)["findings"]
    assert (damage["rule"], damage["line"]) == ("unreadable-input", 3)
    assert (fault["verdict"], fault["file"]) == ("refuted", f"{tmp_path}/t.bin.ndjson#4/k.ttgir")
    assert fault["config"]["constexprs"] == {"BLOCK": "64"}


@pytest.mark.parametrize("cut", [1, 200, -3])
def test_a_trace_whose_start_is_cut_off_loses_one_event(verify, tmp_path, cut):
    (tmp_path / "t.ndjson").write_text(event(module("k", 1))[cut:] + event(module("k", 1, WRONG)))
    (tmp_path / "metrics.ndjson").write_text('{"loss": 1}\n')
    damage, fault = verify(tmp_path)["findings"]
    assert (damage["rule"], damage["line"]) == ("unreadable-input", 1)
    assert fault["verdict"] == "refuted"


def test_an_indented_trace_is_one_error_that_names_the_remedy(verify, tmp_path):
    (tmp_path / "t.ndjson").write_text(json.dumps(json.loads(event(module("k", 1))), indent=2))
    (finding,) = verify(tmp_path)["findings"]
    assert "jq -c" in finding["help"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LAUNCH, "no event of this trace holds IR"),
        ('{"event_type": "compilation", "payload": {"file_content": [3]}}', "no event"),
        (event("<file too large: 20000000 bytes>"), "the trace lacks this IR"),
    ],
    ids=["launches", "odd payload", "placeholder"],
)
def test_a_trace_without_its_ir_is_an_error(verify_text, text, words):
    (finding,) = verify_text(text)["findings"]
    assert finding["verdict"] == "error"
    assert words in finding["message"]


def test_a_trace_is_one_side_of_a_pair(store, verify, tmp_path):
    store("old/A", "k", module("k", 1), module("k", 1))
    (tmp_path / "t.ndjson").write_text(event(module("k", 1, WRONG)))
    assert (
        verify("--before", tmp_path / "old", "--after", tmp_path / "t.ndjson")["verdict"]
        == "refuted"
    )


@pytest.mark.parametrize(
    ("constant", "values"), [("dense<1>", "unchanged"), ("dense_resource<blob>", "unknown")]
)
def test_equal_texts_do_not_show_that_missing_blobs_are_equal(store, compare, constant, values):
    text = module("k", 1).replace("dense<1>", constant)
    for side in ("old", "new"):
        store(f"{side}/A", "k", text, text)
    assert outcomes(compare()) == [("A", values)]
