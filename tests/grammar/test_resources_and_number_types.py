"""What the reader must keep for two modules to be told apart."""

import pytest

from verifier.grammar import parse_modules


def table(value, blob=None):
    section = f'{{-#\n  dialect_resources: {{\n    builtin: {{\n      blob: "0x04000000{blob}"\n    }}\n  }}\n#-}}\n'
    return (
        "module {\n  tt.func public @f(%p: tensor<2x!tt.ptr<i32>>) {\n"
        f"    %c = arith.constant {value} : tensor<2xi32>\n"
        "    tt.store %p, %c : tensor<2x!tt.ptr<i32>>\n    tt.return\n  }\n}\n"
    ) + (section if blob else "")


BLOB = "dense_resource<blob>"


def test_a_constant_is_the_data_of_its_resource(verify_pair):
    before = table(BLOB, "0100000002000000")
    assert verify_pair(before, before.replace("%c", "%d"))["verdict"] == "proved"
    assert verify_pair(before, table(BLOB, "0100000003000000"))["verdict"] == "refuted"
    assert verify_pair(before, table("dense<[1, 3]>"))["verdict"] == "refuted"
    assert verify_pair(before, table("dense<[1, 2]>"))["verdict"] != "refuted"


@pytest.mark.parametrize("value", [BLOB, "dense_resource<__elided__>"])
def test_a_resource_without_its_blob_equals_no_other(verify_pair, value):
    assert verify_pair(table(value), table(value).replace("%c", "%d"))["verdict"] == "unknown"
    assert verify_pair(table(BLOB, "0100000002000000"), table(value))["verdict"] == "unknown"


OPS = (
    '%x = "made.up"() {{mode = {}}} : () -> i32',
    '%x = "made.up"() <{{mode = {{inner = [{}]}}}}> : () -> i32',
    '%x = "made.up"() ({{\n    "made.end"() : () -> ()\n    }}) {{mode = {}}} : () -> i32',
    "%x = made.up {{mode = {}}} : i32",
)


def with_op(op, value):
    return f"module {{\n  tt.func public @f() -> i32 {{\n    {op.format(value)}\n    tt.return %x : i32\n  }}\n}}\n"


@pytest.mark.parametrize("op", OPS)
def test_numbers_of_different_types_differ_on_an_unknown_op(op):
    def attributes(value):
        return parse_modules(with_op(op, value))[0].ops[2].form.attributes["mode"]

    values = ["1 : i32", "1 : i64", "true", "1 : i1", "array<i32: 1>", "array<i64: 1>", "[1]"]
    assert len({attributes(value) for value in values}) == len(values)
    assert attributes("1 : i64") == attributes("1")


def test_a_pair_that_changes_only_such_a_type_is_not_proved(verify_pair):
    before = with_op(OPS[0], "1 : i32")
    assert verify_pair(before, before.replace("%x", "%y"))["verdict"] == "proved"
    assert verify_pair(before, with_op(OPS[0], "1 : i64"))["verdict"] == "unknown"
    assert verify_pair(before, with_op(OPS[0], "true"))["verdict"] == "unknown"
