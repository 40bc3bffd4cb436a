"""Views of shared memory and accesses of tensor memory, against enumeration and against Triton."""

import itertools
import random
import re
from math import prod

import pytest
from descriptor_samples import (
    ask_triton,
    findings_of,
    memdesc,
    module,
    nvmma,
    padded,
    rules_of,
    swizzled,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.encodings import byte_address
from verifier.grammar import parse_type

RULE = "buffer-view-moves-element"


def view(op, source, result):
    return module(f"%m: {source}, %i: i32", f"%v = ttg.memdesc_{op} : {source} -> {result}")


def random_encoding(rng, shape):
    order = rng.sample(range(len(shape)), len(shape))
    choices = [
        swizzled(order, phases=rng.choice([1, 1, 4])),
        padded([(rng.choice([16, 32]), 8)], shape, order),
    ]
    if len(shape) == 2 and min(shape) >= 16:
        choices.append(nvmma(32, 16, transposed=order == [0, 1]))
    return rng.choice(choices)


def elements(shape):
    return list(itertools.product(*map(range, shape)))


def random_view(rng):
    """The text, the two types, and each source element with what it is in the result."""
    shape = [rng.choice([2, 16, 32]), rng.choice([2, 16])]
    kind = rng.choice(["trans", "reshape", "index", "subslice"])
    whole, new, allocation = shape, shape, None
    pairs = [(element, element) for element in elements(shape)]
    if kind == "trans":
        op, new = "trans %m {order = array<i32: 1, 0>}", shape[::-1]
        pairs = [(element, element[::-1]) for element in elements(shape)]
    elif kind == "reshape":
        op, new = (
            "reshape %m",
            rng.choice([[prod(shape)], shape[::-1], [2, shape[0] // 2, shape[1]]]),
        )
        pairs = list(zip(elements(shape), elements(new), strict=True))
    elif kind == "index":
        op, whole = "index %m[%i]", [3, *shape]
    else:
        op, new, allocation = f"subslice %m[{shape[0] // 2}, 0]", [shape[0] // 2, shape[1]], shape
    source = memdesc(whole, "f16", random_encoding(rng, shape))
    result = memdesc(new, "f16", random_encoding(rng, allocation or new), allocation)
    return view(op, source, result), parse_type(source), parse_type(result), pairs


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_a_view_is_proved_exactly_if_every_address_stays(rng):
    text, source, result, pairs = random_view(rng)
    moved = {a: b for a, b in pairs if byte_address(source, a) != byte_address(result, b)}
    findings = findings_of(text)
    if "index" in text and source.encoding != result.encoding and not moved:
        return  # paddings that agree within one buffer can differ in the next
    assert [finding.rule for finding in findings] == [RULE] * bool(moved)
    if moved and "index" not in text:
        first, second = findings[0].counterexample["places"]
        assert moved[tuple(first["element"])] == tuple(second["element"])
        assert first["byte_offset"] == byte_address(source, first["element"])
        assert second["byte_offset"] == byte_address(result, second["element"])


def plain(shape, allocation=None, order=None, element="f16"):
    return memdesc(shape, element, swizzled(order or [1, 0]), allocation)


@pytest.mark.parametrize(
    ("op", "source", "result", "is_right"),
    [
        ("index %m[%i]", plain([2, 8, 8], order=[2, 1, 0]), plain([8, 8]), True),
        ("index %m[%i]", plain([2, 8, 8], order=[0, 2, 1]), plain([8, 8]), False),
        ("index %m[%i]", plain([3, 8, 8]), plain([8, 8], [3, 8, 8]), True),
        ("index %m[%i]", plain([3, 8, 8]), plain([4, 8]), False),
        ("index %m[%i]", plain([3, 8, 8]), plain([8, 8], element="f32"), False),
        ("subslice %m[1, 0, 0]", plain([5, 8, 8]), plain([3, 8, 8], [5, 8, 8]), True),
        ("subslice %m[0, 4]", plain([8, 8]), plain([8, 4], [8, 8]), True),
        ("subslice %m[0, 4]", plain([8, 8]), plain([8, 4]), False),
        ("subslice %m[0, 8]", plain([8, 8]), plain([8, 4], [8, 8]), False),
        ("reshape %m", plain([4, 8], [8, 8]), plain([2, 16]), True),
        ("reshape %m", plain([8, 4], [8, 8]), plain([2, 16]), False),
        ("subview %m[%i, %i, %i]", plain([3, 8, 8]), plain([8, 8], [3, 8, 8]), True),
        ("subview %m[%i, %i, %i]", plain([3, 8, 8]), plain([8, 8], order=[0, 1]), False),
    ],
)
def test_views_of_several_buffers_and_of_slices(op, source, result, is_right):
    assert rules_of(view(op, source, result)) == (set() if is_right else {RULE})


@pytest.mark.parametrize(
    ("op", "source", "result", "verdict"),
    [
        ("reshape %m", plain([3, 8, 8]), plain([3, 4, 16]), "proved"),
        ("reshape %m", plain([3, 8, 8]), plain([3, 4, 16], order=[0, 1]), "refuted"),
        ("reshape %m", plain([6, 8, 8]), plain([3, 8, 16]), "unknown"),
        ("subview %m[%i, %i]", plain([8, 8]), plain([8, 4], [8, 8]), "proved"),
        ("subview %m[%i, %i]", plain([8, 8]), plain([8, 4]), "refuted"),
        ("subview %m[%i, %i]", plain([8, 8]), plain([4, 8]), "unknown"),
    ],
)
def test_no_view_of_shared_memory_goes_unchecked(verify_text, op, source, result, verdict):
    assert verify_text(view(op, source, result))["verdict"] == verdict


UPRIGHT, TURNED = (nvmma(0, 16, transposed=flag) for flag in (False, True))


@pytest.mark.parametrize(
    ("op", "encoding", "result", "releases"),
    [
        ("reshape %m", TURNED, memdesc([256], "f16", swizzled([0])), ["3.7 or older"]),
        ("reshape %m", UPRIGHT, memdesc([256], "f16", swizzled([0])), []),
        (
            "trans %m {order = array<i32: 1, 0>}",
            UPRIGHT,
            memdesc([32, 8], "f16", TURNED),
            ["3.8 or newer"],
        ),
        ("subslice %m[0, 0]", TURNED, memdesc([8, 16], "f16", TURNED, [8, 32]), []),
    ],
)
def test_a_view_that_depends_on_the_release_says_so(verify_text, op, encoding, result, releases):
    report = verify_text(view(op, memdesc([8, 32], "f16", encoding), result))
    assert report["verdict"] == "proved"
    assert re.findall(r"assuming that Triton (.*?) wrote", str(report["remarks"])) == releases


def test_a_reshape_that_is_wrong_in_every_release_is_refuted():
    source, result = memdesc([8, 32], "f16", TURNED), memdesc([16, 16], "f16", swizzled([0, 1]))
    assert rules_of(view("reshape %m", source, result)) == {RULE}


def test_a_view_that_triton_accepts_is_proved(triton_python):
    rng = random.Random(1)
    texts = sorted({random_view(rng)[0] for _ in range(400)})
    answers = ask_triton(triton_python, texts, "verify")
    accepted = [text for text, answer in zip(texts, answers, strict=True) if answer == "accepted"]
    assert len(accepted) > 20
    assert [text for text in accepted if findings_of(text)] == []


def random_tensor_memory_load(rng):
    """The layout that fits, with some bases exchanged."""
    rows, columns = rng.choice([64, 128]), rng.choice([16, 64])
    height = rng.choice([rows, 128, 256])
    encoding = f"#ttng.tensor_memory_encoding<blockM = {rows}, blockN = {columns}, colStride = 1>"
    buffer = f"!ttg.memdesc<{height}x{columns}xf32, {encoding}, #ttng.tensor_memory, mutable>"
    down = [[1 << bit, 0] for bit in range(height.bit_length() - 1)]
    across = [[0, 1 << bit] for bit in range(columns.bit_length() - 1)]
    if rows == 64:
        down.insert(4, down.pop(6) if height > 64 else across.pop())
    bases = down + across
    for _ in range(rng.randint(0, 1)):
        first, second = rng.sample(range(len(bases)), 2)
        bases[first], bases[second] = bases[second], bases[first]
    fields = f"register = {bases[7:]}, lane = {bases[:5]}, warp = {bases[5:7]}, block = []"
    tensor = f"tensor<{height}x{columns}xf32, #ttg.linear<{{{fields}}}>>"
    return module(f"%m: {buffer}", f"%x = ttng.tmem_load %m : {buffer} -> {tensor}")


def test_a_load_that_is_out_of_reach_is_one_that_triton_rejects(triton_python):
    rng = random.Random(1)
    texts = sorted({random_tensor_memory_load(rng) for _ in range(200)})
    answers = dict(zip(texts, ask_triton(triton_python, texts, "verify"), strict=True))
    assert {answers[text] for text in texts if findings_of(text)} == {"rejected"}
    assert "accepted" in answers.values()
