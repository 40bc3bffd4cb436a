"""Dots that Triton takes apart: split precisions, and scaled dots. Each run is the compiler's own."""

import pytest
from edited_runs import edited_run, outcome

EXACT = ["tf32x3", "bf16x3", "bf16x6", "scale-of-one", "tensor-memory"]
IN_16_BITS = ["fp8-by-fp4", "f16-by-fp4", "nan-mask-3.4.0", "fast-math", "packed-across", "fp8-scales", "upcast-gfx950", "upcast-gfx1250"]  # fmt: skip

# The replay shows these to be wrong.
WRONG = {
    "the accumulator is subtracted": ("tf32x3", r"arith.addf", "arith.subf"),
    "the factors change places": ("tf32x3", r"= tt.dot %32, %34,", "= tt.dot %32, %35,"),
    "the scale is shifted short": ("fp8-by-fp4", r"dense<7>", "dense<6>"),
    "the scale is added": ("fp8-by-fp4", r"arith.mulf", "arith.addf"),
    "the scale divides": ("fp8-scales", r"arith.mulf", "arith.divf"),
    "the wrong shift for f32": ("f16-by-fp4", r"dense<23>", "dense<22>"),
    "the NaN mask is inverted": ("nan-mask-3.4.0", r"cmpi eq", "cmpi ne"),
    "an upcast gets another scale": ("upcast-gfx950", r"dense<64>", "dense<16384>"),
    "an upcast is masked elsewhere": ("upcast-gfx1250", r"dense<-1>", "dense<127>"),
    "a missing scale becomes two": ("scale-of-one", r"dense<127>", "dense<128>"),
}
# These differ by a rounding, or only on numbers at which the replay allows any result.
SUBTLE = {
    "a correction is left out": ("tf32x3", r"%35, %36,", "%35, %cst,"),
    "a part counts twice": ("bf16x3", r"arith.subf", "arith.addf"),
    "NaNs reach the result": ("tf32x3", r"%34, %39,", "%34, %37,"),
    "another rounding": ("tf32x3", r"cvt.rna", "cvt.rz"),
    "other constraints": ("tf32x3", r"=r,r", "=r,0"),
    "another pair of parts": ("bf16x6", r"tt.dot %38, %39", "tt.dot %38, %42"),
    "the scale is sign-extended": ("f16-by-fp4", r"arith.extui", "arith.extsi"),
    "a NaN scale gives an infinity": ("fp8-by-fp4", r"math.fma (%\w+), %\w+, %\w+", r"arith.maximumf \1, \1"),
    "another byte is NaN": ("nan-mask-3.4.0", r"dense<-1>", "dense<-2>"),
    "a masked upcast gives zero": ("upcast-gfx950", r"0x7FC0", "0.0"),
    "the least scale is too large": ("fast-math", r"dense<64>", "dense<128>"),
    "a dot becomes fast": ("scale-of-one", r"fastMath = false", "fastMath = true"),
}  # fmt: skip


@pytest.mark.parametrize("name", EXACT + IN_16_BITS)
def test_the_compilers_output_is_proved(verify_text, corpus, name):
    report = verify_text(edited_run(corpus / "dots" / name))
    assert outcome(report) == "proved"
    assert ("scaled-in-16-bits" in str(report["passes"][0]["assumptions"])) == (name in IN_16_BITS)


def test_a_plain_dot_of_scaled_factors_needs_its_assumption(verify_text, corpus):
    log = edited_run(corpus / "dots" / "fp8-by-fp4")
    assert outcome(verify_text(log, "--no-assume", "scaled-in-16-bits")) != "proved"


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_twin_is_refuted(verify_text, corpus, name):
    run, *edit = WRONG[name]
    assert outcome(verify_text(edited_run(corpus / "dots" / run, edit))) == "refuted"


@pytest.mark.parametrize("name", SUBTLE)
def test_a_subtle_twin_is_not_proved(verify_text, corpus, name):
    run, *edit = SUBTLE[name]
    assert outcome(verify_text(edited_run(corpus / "dots" / run, edit))) != "proved"


def test_amd_drops_the_scale_of_a_16_bit_factor(verify_text, corpus):
    assert outcome(verify_text(edited_run(corpus / "dots" / "scale-dropped-bad"))) == "refuted"
