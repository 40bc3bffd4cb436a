"""`verify` leaves out what a lit file expects to be invalid, and nothing else."""

import pytest

EXPECT = "// expected-error{} {{{{is invalid}}}}".format


def function(name, above="", beside="", below=""):
    """It uses a value before its definition."""
    return f"""tt.func @{name}(%x: i32) -> i32 {{
  {above}
  %y = arith.addi %z, %x : i32 {beside}
  {below}
  %z = arith.addi %x, %x : i32
  tt.return %y : i32
}}
"""


@pytest.mark.parametrize(
    "invalid",
    [
        function("a", above=EXPECT(" @+1")),
        function("a", above=EXPECT("@below")),
        function("a", beside=EXPECT("")),
        function("a", below=EXPECT("-re @above")),
        f"{EXPECT(' @below')}\n// a remark\n{function('a')}",
    ],
)
def test_only_the_function_that_expects_an_error_is_left_out(verify_text, invalid):
    assert verify_text(invalid)["verdict"] == "proved"
    report = verify_text(function("b") + invalid + function("c") + "// -----\n" + function("a"))
    assert [finding["function"] for finding in report["findings"]] == ["b", "c", "a"]
    assert report["skipped"]["tests of invalid IR, which have an expected-error"] == 1


def test_text_that_does_not_parse_on_purpose_is_no_error(verify_text):
    text = f"{EXPECT(' @+1')}\ntt.func @a(%x: tensor<4x>) {{\n  tt.return\n}}\n"
    assert verify_text(text)["verdict"] == "proved"
    assert verify_text(text.replace("expected-error", "a remark"))["verdict"] == "error"


@pytest.mark.parametrize("comment", ["// expected-remark @+1 {{x}}", "// no expected-error here"])
def test_other_comments_excuse_nothing(verify_text, comment):
    assert verify_text(function("a", above=comment))["verdict"] == "refuted"
