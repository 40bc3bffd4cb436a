"""`canonicalize` converts an integer to a float without widening it first."""

import pytest


def storing(*lines):
    body = "\n".join(lines)
    return f"""module {{
tt.func public @f(%out: !tt.ptr<f32>, %x: i8) {{
{body}
tt.store %out, %y : !tt.ptr<f32>
tt.return
}}
}}
"""


@pytest.mark.parametrize("direct", ["sitofp", "uitofp"])
@pytest.mark.parametrize(
    ("extension", "conversion", "right"),
    [
        ("extsi", "sitofp", "sitofp"),
        ("extui", "sitofp", "uitofp"),
        ("extui", "uitofp", "uitofp"),
        ("extsi", "uitofp", None),
    ],
)
def test_only_the_extensions_own_sign_is_kept(verify_pair, extension, conversion, right, direct):
    before = storing(
        f"%wide = arith.{extension} %x : i8 to i32", f"%y = arith.{conversion} %wide : i32 to f32"
    )
    report = verify_pair(before, storing(f"%y = arith.{direct} %x : i8 to f32"))
    assert report["verdict"] == ("proved" if direct == right else "refuted")
