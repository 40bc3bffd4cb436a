"""Descriptor encodings on both back ends, and the real compiler's word on them."""

import os
import random
import re

import pytest
from descriptor_samples import (
    BITS,
    CUDA,
    HIP,
    access,
    ask_triton,
    blocked,
    findings_of,
    memdesc,
    module,
    nvmma,
    padded,
    random_access,
    rules_of,
    swizzled,
)
from hypothesis import given
from hypothesis import strategies as st

from verifier.encodings import byte_address
from verifier.grammar import parse_type

CASES = int(os.environ.get("LAYOUTCHECK_ORACLE_CASES", "300"))
SQUARE, ROW = [64, 64], [1, 64]
ROWS = {"tile": [32, 64]}
AMD = {"target": HIP}
HALVES = [[1, 0]]

ILLEGAL = [
    ("needs #ttg.nvmma_shared", ("load", SQUARE, "f16", swizzled([1, 0])), {}),
    ("needs #ttg.nvmma_shared", ("load", SQUARE, "f16", blocked(2)), {}),
    ("cannot transpose", ("load", SQUARE, "f16", nvmma(128, 16, transposed=True)), {}),
    ("must be 0 or 32", ("load", SQUARE, "f16", nvmma(16, 16)), {}),
    ("row of 64 bytes", ("load", SQUARE, "i8", nvmma(128, 8)), {}),
    ("row of 64 bytes", ("load", SQUARE, "f16", nvmma(128, 16, cga=[[0, 1]])), {"cga": HALVES}),
    ("tile has 1", ("load", ROW, "f16", nvmma(128, 16)), {}),
    ("tile has 1", ("load", [64], "f16", nvmma(128, 16, rank=1)), {}),
    ("tile has 4", ("load", [8, 64], "f16", nvmma(128, 16, cga=HALVES)), {"cga": HALVES}),
    ("box 64 bytes wide", ("load", SQUARE, "f16", nvmma(128, 32)), {}),
    ("128-byte swizzle, and", ("load", SQUARE, "i8", nvmma(64, 8, fp4=True)), {}),
    ("only a plain load", ("gather", ROW, "i8", nvmma(128, 8, fp4=True)), ROWS),
    ("module has 2", ("load", SQUARE, "f16", nvmma(128, 16)), {"cga": HALVES}),
    ("has rank 2", ("load", [2, 8, 64], "f16", nvmma(128, 16)), {}),
    ("needs #ttg.padded_shared", ("load", SQUARE, "f16", nvmma(128, 16)), AMD),
    ("cannot swizzle", ("load", SQUARE, "f16", swizzled([1, 0], phases=2)), AMD),
    ("order [0, 1]", ("load", SQUARE, "f16", swizzled([0, 1])), AMD),
    ("not row-major", ("load", SQUARE, "f16", padded([(64, 8)], SQUARE, [0, 1])), AMD),
    ("one interval", ("load", SQUARE, "f16", padded([(64, 8), (128, 8)], SQUARE)), AMD),
    ("1024 bytes, not 4", ("load", SQUARE, "f16", padded([(2, 8)], SQUARE)), AMD),
    ("1024 bytes, not 2048", ("load", SQUARE, "f16", padded([(1024, 8)], SQUARE)), AMD),
    ("512 bytes, not 2", ("load", SQUARE, "f16", padded([(64, 1)], SQUARE)), AMD),
    ("a store pads", ("store", SQUARE, "f16", padded([(32, 8)], SQUARE)), AMD),
    ("a scatter pads", ("scatter", ROW, "f16", padded([(128, 8)], ROW)), AMD | ROWS),
    ("divides its row", ("gather", ROW, "f16", padded([(128, 8)], ROW)), AMD | ROWS),
    ("has rank 2", ("load", [2, 8, 64], "f16", swizzled([1, 0])), AMD),
    ("for shape 32x64", ("load", SQUARE, "f16", padded([(64, 8)], [32, 64])), AMD),
]


@pytest.mark.parametrize(("reason", "arguments", "options"), ILLEGAL)
def test_an_illegal_encoding_is_refuted_and_its_fallback_is_proved(reason, arguments, options):
    (finding,) = findings_of(access(*arguments, **options))
    assert (finding.rule, finding.verdict) == ("descriptor-encoding", "refuted")
    assert reason in finding.message
    fallback = finding.help.partition(", ")[2]
    assert rules_of(access(*arguments[:3], fallback, **options)) == set()


OLD_ROW = nvmma(0, 16, transposed=True).replace(
    "}>", ", CTAsPerCGA = [1], CTASplitNum = [1], CTAOrder = [0]}>"
)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (("load", SQUARE, "f16", None), {}),
        (("load", SQUARE, "f16", nvmma(32, 16)), {}),
        (("load", SQUARE, "f32", nvmma(0, 16)), {}),
        (("load", [512, 512], "f16", nvmma(128, 16)), {}),
        (("load", [2, 4, 64], "f16", nvmma(128, 16, rank=3)), {}),
        (("load", [1, 64, 64], "f16", nvmma(128, 16, rank=3)), {"tile": SQUARE}),
        (("load", [64], "f16", OLD_ROW), {}),
        (("load", [64], "f16", nvmma(0, 16, rank=1, transposed=True)), {}),
        (("store", [512], "f32", nvmma(0, 32, rank=1, transposed=True)), {}),
        (("gather", ROW, "f16", nvmma(128, 16)), ROWS),
        (("load", SQUARE, "f16", padded([(256, 8)], SQUARE)), AMD),
        (("gather", ROW, "f16", padded([(32, 8)], ROW)), AMD | ROWS),
        (("load", SQUARE, "f16", swizzled([1, 0], phases=2)), {"target": "xpu:pvc"}),
    ],
)
def test_what_the_pass_would_not_choose_is_still_proved(arguments, options):
    assert rules_of(access(*arguments, **options)) == set()


@pytest.mark.parametrize(
    ("encoding", "engine"), [(nvmma(128, 16), "TMA"), (padded([(2, 8)], ROW), "TDM")]
)
def test_without_a_target_the_encoding_chooses_the_back_end(encoding, engine):
    (finding,) = findings_of(access("load", ROW, "f16", encoding, target=None))
    assert finding.message.startswith(engine)


def test_without_a_target_an_explicit_op_chooses_the_back_end():
    buffer = memdesc(SQUARE, "f16", swizzled([1, 0]))
    text = access("store", SQUARE, "f16", swizzled([1, 0]), buffer=buffer, target=None)
    assert [finding.message[:3] for finding in findings_of(text)] == ["TMA"]


def test_an_unknown_encoding_is_not_decided():
    findings = findings_of(access("load", SQUARE, "f16", "#my.shared<{}>"))
    assert [finding.verdict for finding in findings] == ["unknown"]


def test_the_buffer_decides_where_an_amd_descriptor_has_no_encoding():
    def copy(pad):
        buffer = memdesc(SQUARE, "f16", padded([(64, pad)], SQUARE))
        return access("load", SQUARE, "f16", None, buffer=buffer, target=HIP)

    assert (rules_of(copy(8)), rules_of(copy(512))) == (set(), {"descriptor-encoding"})


@pytest.mark.parametrize(
    "text",
    [
        access("load", SQUARE, "f16", None, tile=[32, 64]),
        access("gather", [2, 64], "f16", None, **ROWS),
        access("gather", ROW, "f16", None, tile=[4, 64]),
        access("gather", ROW, "f16", None, tile=[32, 128]),
        access("load", SQUARE, "f16", None).replace(
            "tensordesc<64x64xf16", "tensordesc<64x64xbf16"
        ),
    ],
)
def test_the_tile_is_checked_before_there_are_encodings(text):
    assert "descriptor-tile" in rules_of(text)


def test_only_tma_fills_with_nan():
    def fill(encoding, target):
        text = access("load", SQUARE, "f16", encoding, target=target)
        return rules_of(text.replace("%one] :", "%one] {padding = 2 : i32} :"))

    assert fill(nvmma(128, 16), CUDA) == set()
    assert fill(swizzled([1, 0]), HIP) == {"descriptor-encoding"}


def test_a_signed_descriptor_moves_signless_tiles():
    text = access("load", SQUARE, "i8", nvmma(64, 8))
    assert rules_of(re.sub(r"(tensordesc<|, <)64x64xi8", r"\g<1>64x64xui8", text)) == set()


sizes = st.sampled_from([8, 16, 32])
paddings = st.tuples(st.sampled_from([8, 16, 32, 64]), st.sampled_from([2, 8]))


@given(sizes, sizes, paddings, paddings, st.permutations([0, 1]))
def test_the_witness_is_where_the_two_encodings_have_it(rows, columns, first, second, order):
    shape = [rows, columns]
    own, other = padded([first], shape), padded([second], shape, order)
    moved, read = (parse_type(memdesc(shape, "f16", encoding)) for encoding in (own, other))
    elements = [(row, column) for row in range(rows) for column in range(columns)]
    agree = all(byte_address(moved, e) == byte_address(read, e) for e in elements)
    findings = findings_of(access("load", shape, "f16", own, buffer=str(read), target=HIP))
    assert bool(findings) == (own != other)
    assert agree == all("places" not in finding.counterexample for finding in findings)
    if not agree:
        places = findings[0].counterexample["places"]
        addresses = [byte_address(type_, places[0]["element"]) for type_ in (moved, read)]
        assert [place["byte_offset"] for place in places] == addresses
        assert addresses[0] != addresses[1]


def test_z3_discharges_each_explicit_copy(verify, corpus, tmp_path):
    verify("--emit-smt", tmp_path, corpus / "descriptors/other-swizzle-ok.ttgir")
    (script,) = tmp_path.glob("descriptor-buffer-*.smt2")
    assert ":status unsat" in script.read_text()


@pytest.mark.parametrize(
    ("right", "wrong", "verdict"),
    [
        ("[%c64, %c32]", "[%c64, %c64]", "refuted"),
        ("[%c64, %c32]", "[%c32, %c64]", "refuted"),
        ("elem_type = 6", "elem_type = 7", "refuted"),
        ("[%c64, %c32]", "[%c64, %size]", "unknown"),
    ],
)
def test_a_tensor_map_has_the_box_and_the_element_of_its_type(corpus, right, wrong, verdict):
    text = (corpus / "descriptors/silent-tensormap-ok.ttgir").read_text()
    (finding,) = findings_of(text.replace(right, wrong))
    assert (finding.rule, finding.verdict) == ("tensormap-mismatch", verdict)


def test_only_the_last_write_of_a_tensor_map_counts(corpus):
    text = (corpus / "descriptors/silent-tensormap-ok.ttgir").read_text()
    right = re.search(r".*tensormap_create.*\n", text)[0]
    wrong = right.replace("swizzle_mode = 3", "swizzle_mode = 1")
    assert rules_of(text.replace(right, wrong + right)) == set()
    assert rules_of(text.replace(right, right + wrong)) == {"tensormap-mismatch"}


def log(*steps):
    header = "// -----// IR Dump Before Pass ({}) ('builtin.module' operation) //----- //\n"
    return "".join(header.format(name) + text + "\n" for name, text in steps)


BARE, ASSIGNED = (access("load", SQUARE, "f16", each) for each in (None, nvmma(128, 16)))
ASSIGNMENT = "triton-nvidia-optimize-descriptor-encoding"


@pytest.mark.parametrize(
    ("steps", "blamed"),
    [
        ([("cse", BARE), (ASSIGNMENT, BARE), ("cse", ASSIGNED)], []),
        ([("cse", BARE), (ASSIGNMENT, BARE), ("cse", BARE), ("sccp", BARE)], [ASSIGNMENT]),
        ([(ASSIGNMENT, BARE), ("sccp", ASSIGNED), ("cse", BARE)], ["sccp"]),
    ],
)
def test_a_missing_encoding_is_a_fault_from_the_assignment_on(steps, blamed):
    findings = [f for f in findings_of(log(*steps)) if f.rule == "descriptor-unassigned"]
    assert [finding.pass_name for finding in findings] == blamed


def test_a_pair_that_assigns_nothing_is_proved(verify_pair):
    assert verify_pair(BARE, BARE)["verdict"] == "proved"


@pytest.mark.parametrize(
    "op",
    [
        '"amdg.async_tdm_copy_global_to_local"(%d, %m, %b) : (D, M, B) -> !ttg.async.token',
        '"amdg.async_tdm_copy_local_to_global"(%d, %m, %b) : (D, M, B) -> !ttg.async.token',
        '"amdg.async_tdm_gather"(%d, %r, %m, %b) : (D, R, M, B) -> !ttg.async.token',
        '"amdg.async_tdm_scatter"(%d, %r, %i, %m, %b) : (D, R, i32, M, B) -> ()',
        '"amdg.async_tdm_fused_copy_global_to_local"(%d, %d, %m, %m) : (D, D, M, M) -> ()',
    ],
)
@pytest.mark.parametrize(("order", "rules"), [([1, 0], set()), ([0, 1], {"descriptor-buffer"})])
def test_generic_tdm_ops_of_each_release_find_their_buffer(op, order, rules):
    types = {
        "D": f"!tt.tensordesc<64x64xf16, {padded([(64, 8)], SQUARE)}>",
        "M": memdesc(SQUARE, "f16", padded([(64, 8)], SQUARE, order)),
        "B": memdesc([1], "i64", swizzled([0])),
        "R": "tensor<64xi32>",
    }
    text = module("%d: D, %m: M, %b: B, %r: R, %i: i32", op, HIP)
    assert rules_of(re.sub(r"\b[DMBR]\b", lambda name: types[name[0]], text)) == rules


@given(st.integers())
def test_every_fallback_that_is_offered_is_legal(seed):
    drawn = random_access(random.Random(seed)) | {"buffer": None}
    for finding in findings_of(access(**drawn)):
        assert finding.verdict == "refuted"
        if finding.rule == "descriptor-encoding" and finding.help:
            repaired = drawn | {"encoding": finding.help.partition(", ")[2]}
            assert "descriptor-encoding" not in rules_of(access(**repaired))


def test_what_is_proved_lowers(triton_python):
    rng = random.Random(1)
    draws = [random_access(rng) for _ in range(CASES)]
    # Triton 3.9.0 builds the row numbers of these for one CTA, whatever the descriptor is.
    draws = [
        d
        for d in draws
        if not (d["target"] == HIP and d["cga"] and d["block"][0] == 1 and not d["buffer"])
    ]
    # Triton 3.6 lowers a transposed encoding of rank 1, and 3.9.0 does not.
    draws = [d for d in draws if len(d["tile"]) > 1 or "transposed = true" not in str(d)]
    proved = [draw for draw in draws if not findings_of(access(**draw))]
    assert len(draws) / 4 < len(proved) < len(draws) * 3 / 4
    assert {(d["target"], d["element"]) for d in proved} == {
        (t, e) for t in (CUDA, HIP) for e in BITS
    }
    answers = ask_triton(triton_python, [access(**draw) for draw in proved])
    assert [draw for draw, answer in zip(proved, answers, strict=True) if answer != "lowers"] == []


def test_of_the_corpus_only_the_correct_and_the_silent_cases_lower(corpus, triton_python):
    cases = [c for c in sorted((corpus / "descriptors").glob("*.ttgir")) if ".before" not in c.name]
    answers = ask_triton(triton_python, [case.read_text() for case in cases])
    lowered = [case for case, answer in zip(cases, answers, strict=True) if answer == "lowers"]
    assert lowered == [c for c in cases if "-ok" in c.name or c.name.startswith("silent")]


def test_the_real_pass_has_the_defects_of_the_corpus(corpus, triton_python):
    cases = sorted((corpus / "descriptors").glob("defect-*-bad.before.ttgir"))
    outputs = ask_triton(triton_python, [case.read_text() for case in cases], "assign")
    assert len(cases) == 6
    for case, output in zip(cases, outputs, strict=True):
        written = case.with_name(case.name.replace(".before", ".after")).read_text()
        assert rules_of(output) == rules_of(written) != set(), case.name


@pytest.mark.parametrize(("elements", "rules"), [(4, {"descriptor-encoding"}), (8, set())])
def test_each_cta_moves_rows_of_at_least_16_bytes(elements, rules):
    """On an H100 the first faults with an illegal instruction, and the second runs rightly."""
    encoding = nvmma(0, 32, rank=1, cga=[[1]])
    assert set(rules_of(access("load", (elements,), "f32", encoding, cga=[[1]]))) == rules
