"""The bits of literals, as the formats' specifications give them."""

import pytest

from verifier.ir.types import ScalarType
from verifier.ops.literals import literal_bits


@pytest.mark.parametrize(
    ("text", "element", "bits"),
    [
        ("-1", "i8", 0xFF),
        ("true", "i1", 1),
        ("1.000000e+00", "bf16", 0x3F80),
        ("0x7C00", "f16", 0x7C00),
        ("4.480000e+02", "f8E4M3FN", 0x7E),
        ("1.953130e-03", "f8E4M3FN", 0x01),
        ("-1.500000e+00", "f8E5M2", 0xBE),
        ("1.000000e+00", "f8E4M3FNUZ", 0x40),
        ("-0.0", "f8E5M2", 0x80),
        ("-0.0", "f8E5M2FNUZ", 0x00),  # there is no negative zero, and 0x80 is NaN
        ("inf", "f8E4M3FN", None),
        ("1.0", "f4E2M1FN", None),
        ("one", "f32", None),
    ],
)
def test_a_literal_has_its_bits(text, element, bits):
    assert literal_bits(text, ScalarType(element)) == bits
