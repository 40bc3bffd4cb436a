"""The limits of the copy engines refute only what Triton rejects or lowers wrongly."""

import random
import re

import pytest
from descriptor_samples import (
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
    swizzled,
)

SQUARE, ROW, ROWS = [64, 64], [1, 64], [32, 64]
COPIES, COLUMNS = [[0, 0]], [[0, 1]]


def tdm(kind, encoding, buffer=None, block=SQUARE, tile=None, cga=()):
    held = memdesc(tile or block, "f16", buffer or encoding)
    return access(kind, block, "f16", encoding, tile, held, HIP, cga)


def padded_copy(kind, pair=(64, 8), own=None, block=SQUARE):
    """`own` is the shape of the descriptor's encoding."""
    block, tile = (ROW, ROWS) if kind in ("gather", "scatter") else (block, block)
    return tdm(kind, padded([pair], own or block), padded([pair], tile), block, tile)


def tma(descriptor_cga, buffer_cga):
    buffer = memdesc(SQUARE, "f16", nvmma(128, 16, cga=buffer_cga))
    return access(
        "load", SQUARE, "f16", nvmma(128, 16, cga=descriptor_cga), None, buffer, cga=COPIES
    )


def split_gather(cga, interval=64):
    own, held = padded([(interval, 8)], [1, 128], cga=cga), [32, 128]
    return tdm("gather", own, padded([(interval, 8)], held, cga=COLUMNS), [1, 128], held, COLUMNS)


# Each odd copy with the usual one that lowers to the same code.
TWINS = {
    "load of more rows": (padded_copy("load", own=[128, 64]), padded_copy("load")),
    "store of another shape": (padded_copy("store", own=[32, 128]), padded_copy("store")),
    "gather of another shape": (padded_copy("gather", own=[1, 32]), padded_copy("gather")),
    "scatter of another shape": (padded_copy("scatter", own=[1, 128]), padded_copy("scatter")),
    "one column-major row": tuple(tdm("load", swizzled(o), block=ROW) for o in ([0, 1], [1, 0])),
    "descriptor for one CTA": (tma([], COPIES), tma(COPIES, COPIES)),
    "gather split by its buffer": (split_gather(COPIES), split_gather(COLUMNS)),
}
WIDENED = {
    "pad of 2 bytes": padded_copy("store", (64, 1)),
    "pad of 1024 bytes": padded_copy("store", (64, 512)),
    "scatter's pad of 1024 bytes": padded_copy("scatter", (64, 512)),
    "interval of 4 bytes": padded_copy("store", (2, 8), block=[8, 2]),
}
REFUTED = {
    "for shape 64x128": padded_copy("load", own=[64, 128]),
    "for shape 32x64": padded_copy("load", own=ROWS),
    "for shape 128x64": tdm("load", padded([(64, 8)], [128, 64], cga=[[1, 0]]), cga=[[1, 0]]),
    "512 bytes, not 2": padded_copy("gather", (64, 1)),
    "512 bytes, not 1024": padded_copy("gather", (64, 512)),
    "1024 bytes, not 4": padded_copy("gather", (2, 8)),
    "1024 bytes, not 2048": padded_copy("store", (1024, 8), block=[8, 1024]),
    "have 65600 elements": padded_copy("store", (64, 65536)),
    "has order [0, 1]": tdm("gather", swizzled([0, 1]), block=ROW, tile=ROWS),
    "several CTAs": tdm("scatter", swizzled([1, 0], COPIES), None, ROW, ROWS, COPIES),
    "scatter from several": tdm(
        "scatter", padded([(64, 8)], ROWS), padded([(64, 8)], ROWS, cga=COPIES), ROW, ROWS, COPIES
    ),
    "their split": tdm("load", swizzled([1, 0]), swizzled([1, 0], COPIES), cga=COPIES),
    "a CTA's row of 64": split_gather(COPIES, interval=128),
    "room for 32x64": tma([], [[1, 0]]),
    "module has 2": tma([], []),
}


@pytest.mark.parametrize("name", TWINS | WIDENED)
def test_an_odd_copy_that_lowers_rightly_is_proved(verify_text, name):
    assert verify_text(WIDENED.get(name) or TWINS[name][0])["verdict"] == "proved"


def test_an_odd_copy_lowers_to_the_code_of_its_twin(triton_python):
    odd, usual = (
        ask_triton(triton_python, side, "code") for side in zip(*TWINS.values(), strict=True)
    )
    for name, *codes in zip(TWINS, odd, usual, strict=True):
        first, second = (code.partition("llvm.func")[2].partition("\n")[2] for code in codes)
        assert first == second != "", name


def test_a_store_lowers_with_any_pad(triton_python):
    assert set(ask_triton(triton_python, list(WIDENED.values()))) == {"lowers"}


@pytest.mark.parametrize("reason", REFUTED)
def test_its_nearest_wrong_copy_is_refuted(verify_text, reason):
    report = verify_text(REFUTED[reason])
    assert report["verdict"] == "refuted"
    assert any(reason in finding["message"] for finding in report["findings"])


@pytest.mark.parametrize(
    ("kind", "block", "tile", "verdict"),
    [
        ("load", ROWS, SQUARE, "unknown"),
        ("gather", [1, 128], ROWS, "unknown"),
        ("load", SQUARE, ROWS, "refuted"),
        ("load", SQUARE, [64, 128], "refuted"),
    ],
)
def test_a_copy_of_another_size_is_unknown_if_it_fits(verify_text, kind, block, tile, verdict):
    (finding,) = verify_text(tdm(kind, swizzled([1, 0]), block=block, tile=tile))["findings"]
    assert (finding["rule"], finding["verdict"]) == ("descriptor-tile", verdict)


@pytest.mark.parametrize("transposed", [False, True])
def test_at_rank_1_descriptor_and_buffer_may_differ_in_transposed(verify_text, transposed):
    own, held = (nvmma(0, 16, 1, transposed=flag) for flag in (transposed, not transposed))
    text = access("load", [64], "f16", own, buffer=memdesc([64], "f16", held))
    assert verify_text(text)["verdict"] == "proved"


def test_picking_among_registers_needs_no_count_of_warps(verify_text):
    whole, part = (f"tensor<{n}xi32, {blocked(1).replace('[4]', '[2]')}>" for n in (128, 64))
    body = f"""%b = amdg.extract_slice %a [0] : {whole} to {part}
    %c = amdg.concat %b, %b : {part}, {part} -> {whole}"""
    assert verify_text(module(f"%a: {whole}", body, HIP))["verdict"] == "proved"
    used = f"{body}\n    %d = ttg.convert_layout %c : {whole} -> {whole}"
    (finding,) = verify_text(module(f"%a: {whole}", used, HIP))["findings"]
    assert finding["rule"] == "layout-thread-count"


SILENT_FAULTS = re.compile(
    "disagree on where|elementBitWidth is|box is|has order|a pad of|1024 bytes, not 4$|CTA.s., and"
    "|shorter than 16"
)


def test_what_is_refuted_does_not_lower_or_is_a_known_silent_fault(triton_python):
    rng = random.Random(2)
    texts = [access(**random_access(rng)) for _ in range(300)]
    messages = {text: findings[0].message for text in texts if (findings := findings_of(text))}
    loud = [text for text, message in messages.items() if not SILENT_FAULTS.search(message)]
    assert len(loud) > 100
    answers = zip(loud, ask_triton(triton_python, loud), strict=True)
    assert [messages[text] for text, answer in answers if answer == "lowers"] == []
