import json
import random

import numpy as np
import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.encodings import (
    IllegalEncodingError,
    NoLayoutError,
    UnassignedError,
    UnknownEncodingError,
    byte_address,
    encoding_of,
    full_spelling,
    gf2,
    layout_of,
    ownership_grid,
    short_spelling,
)
from verifier.encodings.layout import flatten
from verifier.grammar import parse_attribute, parse_type
from verifier.ir.attributes import Dictionary, Named, Word
from verifier.tools.hunt.generators.ttgir.layouts import distributed, shared

ROW = "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>"
SMEM = "#ttg.shared_memory"
PADDED = "#ttg.padded_shared<[4:+1, 8:+2] {order = [1, 0], shape = [4, 4]}>"
NVMMA = "#ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = false, elementBitWidth = 16}>"
MMA = "#ttg.nvidia_mma<{versionMajor = 2, warpsPerCTA = [2, 4], instrShape = [16, 8]}>"


def with_keys(encoding, keys):
    return f"{encoding.removesuffix('}>')}, {keys}}}>"


@pytest.fixture(scope="module")
def measured(corpus):
    """Types with the bases that the release in `triton` gave them."""
    return [json.loads(line) for line in (corpus / "views/layouts.jsonl").read_text().splitlines()]


def test_bases_are_the_measured_ones(measured):
    def used(bases):
        kept = {
            name: [list(v) for v in vs if any(v) or name != "register"]
            for name, vs in bases.items()
        }
        return {name: vectors for name, vectors in kept.items() if vectors}

    for row in measured:
        assert used(layout_of(parse_type(row["type"])).coordinate_bases()) == used(row["bases"]), (
            row
        )


@pytest.mark.parametrize(
    ("shape", "parent", "registers"),
    [
        (
            "2x32x16",
            "versionMajor = 3, versionMinor = 0, warpsPerCTA = [1, 1, 1]",
            [(1, 0, 0), (0, 16, 0)],
        ),
        ("2x32x16", "version = 3, warpsPerCTA = [1, 1, 1]", [(0, 16, 0), (1, 0, 0)]),
        ("64x16", "version = 3, warpsPerCTA = [2, 1], tilesPerWarp = [1, 2]", [(16, 0)]),
    ],
    ids=["3.4 repeats the batch first", "3.5 does not", "3.5 takes tilesPerWarp from K"],
)
def test_mfma_operands_of_old_releases(shape, parent, registers):
    parent = f"#ttg.amd_mfma<{{{parent}, instrShape = [16, 16], isTransposed = true}}>"
    layout = layout_of(
        parse_type(
            f"tensor<{shape}xf16, #ttg.dot_op<{{opIdx = 0, parent = {parent}, kWidth = 4}}>>"
        )
    )
    assert list(layout.coordinate_bases()["register"][2:]) == registers


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (MMA, with_keys(MMA, "versionMinor = 0"), True),
        (MMA, with_keys(MMA, "versionMinor = 1"), False),
        (NVMMA, with_keys(NVMMA, "fp4Padded = false, rank = 2"), True),
        (NVMMA, with_keys(NVMMA, "rank = 3"), False),
        (ROW, with_keys(ROW, "CTAsPerCGA = [1], CTASplitNum = [1], CTAOrder = [0]"), True),
        (
            with_keys(ROW, "CGALayout = [[1], [0]]"),
            with_keys(ROW, "CTAsPerCGA = [4], CTASplitNum = [2], CTAOrder = [0]"),
            True,
        ),
        (
            PADDED,
            "#ttg.padded_shared<[4:+1, 8:+2] {offset = [[0, 1], [0, 2], [1, 0], [2, 0]], block = []}>",
            True,
        ),
        (PADDED, PADDED.replace("8:+2", "8:+4"), False),
        (
            ROW,
            "#ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16]], warp = [[32], [64]], block = []}>",
            False,
        ),
    ],
)
def test_encodings_are_equal_when_triton_takes_them_as_one(first, second, same):
    assert (encoding_of(parse_attribute(first)) == encoding_of(parse_attribute(second))) == same


def test_an_encoding_implies_its_counts():
    rng = random.Random(3)
    for draw in (distributed(rng) for _ in range(200)):
        found = encoding_of(parse_attribute(draw.encoding))
        assert [found.rank, found.lanes, found.warps, found.ctas] == [len(draw.shape), *draw.sizes]


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("tensor<8xf32>", UnassignedError, "no encoding"),
        (
            "tensor<8xf32, #ttg.slice<{dim = 0, parent = #gluon.auto_encoding}>>",
            UnassignedError,
            "not resolved",
        ),
        (f"!tt.tensordesc<1x64xf16, {NVMMA}>", UnassignedError, "its buffer"),
        ("tensor<8xf32, #acme.tiled<{width = 8}>>", UnknownEncodingError, "#acme.tiled"),
        (f"tensor<8xf32, {with_keys(ROW, 'twist = 2')}>", UnknownEncodingError, "twist"),
        (f"!ttg.memdesc<1x32xf16, {NVMMA}, {SMEM}>", UnknownEncodingError, "too small"),
        (f"!ttg.memdesc<8x16xf16, {NVMMA}, {SMEM}>", IllegalEncodingError, "shorter than 64"),
        (f"tensor<f32, #ttg.slice<{{dim = 0, parent = {ROW}}}>>", IllegalEncodingError, "rank 1"),
        (f"tensor<8x8xf32, {ROW}>", IllegalEncodingError, "has rank 1"),
        (f"tensor<24xf32, {ROW}>", IllegalEncodingError, "powers of two"),
        (f"tensor<8xf32, {ROW.replace('[4]', '[3]')}>", IllegalEncodingError, "warpsPerCTA"),
        (f"tensor<8xf32, {ROW.replace('[4]', f'[{2**200}]')}>", IllegalEncodingError, "2\\^32"),
        (f"tensor<8xf32, {ROW.replace(', order = [0]', '')}>", IllegalEncodingError, "needs order"),
        (f"tensor<8x64xf16, {NVMMA}>", IllegalEncodingError, "a tensor cannot"),
        (
            "tensor<4xf32, #ttg.linear<{register = [[2]], lane = [], warp = [], block = []}>>",
            IllegalEncodingError,
            "miss elements",
        ),
    ],
)
def test_a_type_without_a_layout_says_why(text, error, words):
    with pytest.raises(error, match=words):
        layout_of(parse_type(text))


numbers = st.sampled_from([-1, 0, 1, 2, 3, 4, 16, 64, 2**31, 2**70])
junk = st.recursive(
    numbers
    | st.sampled_from(
        [Word("x"), "text", Dictionary(()), parse_attribute(ROW), parse_attribute(NVMMA)]
    ),
    lambda inner: st.lists(inner, max_size=4).map(tuple),
    max_leaves=6,
)


def damaged(data, value):
    """`value` with one part, at any depth, replaced or left out."""
    if isinstance(value, Named) and value.fields:
        key = data.draw(st.sampled_from(sorted(value.fields)))
        fields = dict(value.fields)
        inner = fields.pop(key)
        if data.draw(st.integers(0, 5)):
            fields[key] = damaged(data, inner)
        return Named(
            value.name, value.params if "padded" in value.name else (), Dictionary.of(fields)
        )
    if isinstance(value, tuple) and value and data.draw(st.booleans()):
        at = data.draw(st.integers(0, len(value) - 1))
        return (*value[:at], damaged(data, value[at]), *value[at + 1 :])
    return data.draw(numbers | junk)


@settings(max_examples=600)
@given(data=st.data())
def test_a_damaged_type_has_a_layout_within_its_shape_or_a_reason(measured, data):
    type_ = parse_type(measured[data.draw(st.integers(0, len(measured) - 1))]["type"])
    type_ = type_.replace(encoding=damaged(data, type_.encoding))
    assert short_spelling(type_.encoding)
    try:
        layout = layout_of(type_)
    except NoLayoutError:
        return
    assert all(basis >> layout.element_bits == 0 for basis in layout.matrix)


def test_the_full_spelling_reads_back(measured):
    for encoding in (parse_type(row["type"]).encoding for row in measured):
        assert parse_attribute(full_spelling(encoding)) is encoding


@given(st.lists(st.integers(0, 31), max_size=7))
def test_elimination_agrees_with_enumeration(matrix):
    images = [gf2.apply(matrix, x) for x in range(1 << len(matrix))]
    span = gf2.Span(matrix)
    kernel = {gf2.apply(span.kernel, n) for n in range(1 << len(span.kernel))}
    assert kernel == {x for x, image in enumerate(images) if image == 0}
    assert [span.solve(v) for v in range(32)] == [
        images.index(v) if v in images else None for v in range(32)
    ]
    assert list(gf2.apply_wordwise(matrix, np.arange(len(images)))) == images


def test_the_z3_function_is_the_layout():
    rng = random.Random(4)
    for text in [distributed(rng).tensor for _ in range(40)] + [shared(rng)[0] for _ in range(10)]:
        layout = layout_of(parse_type(text))
        at = layout.location(rng.getrandbits(len(layout.matrix)))
        index = layout.formula({name: z3.BitVecVal(value, 32) for name, value in at.items()})
        assert z3.simplify(index).as_long() == flatten(layout.element_at(at), layout.shape)


def test_padding_shifts_addresses():
    buffers = parse_type(f"!ttg.memdesc<3x4x4xf16, {PADDED}, {SMEM}, mutable>")
    assert [byte_address(buffers, (row, 1)) for row in range(4)] == [2, 12, 26, 36]


def test_a_grid_is_a_window_round_the_marked_element():
    grid = ownership_grid(
        layout_of(parse_type(f"tensor<1024x1024xf32, {MMA}>")), "", (1000, 131), 16
    )
    assert (grid.origin, grid.marked, len(grid.rows), len(grid.rows[0])) == (
        (992, 128),
        (8, 3),
        16,
        16,
    )
    assert grid.rows[8][3].detail == "[1000, 131]: block 0, warp 0, lane 1, register 3987"


def tensor_memory(element, packing):
    encoding = f"#ttng.tensor_memory_encoding<blockM = 128, blockN = 4, {packing}>"
    return layout_of(parse_type(f"!ttg.memdesc<128x4x{element}, {encoding}, #ttng.tensor_memory>"))


@pytest.mark.parametrize(
    ("element", "unpacked", "stride"), [("f32", "true", 1), ("f16", "true", 2), ("f16", "false", 1)]
)
def test_unpacked_tensor_memory_gives_each_element_a_32_bit_column(element, unpacked, stride):
    layout = tensor_memory(element, f"unpacked = {unpacked}")
    assert layout is tensor_memory(element, f"colStride = {stride}")
    assert layout.holder((5, 3)) == {"row": 5, "col": 3 * stride, "block": 0}


def test_unpacked_tensor_memory_cannot_hold_elements_wider_than_a_column():
    with pytest.raises(IllegalEncodingError, match="64-bit"):
        tensor_memory("f64", "unpacked = true")
