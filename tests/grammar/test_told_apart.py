"""Texts that MLIR reads as two different modules, and that the reader could take for one."""

import pytest
from value_samples import KEPT, kernel

COMPARE = '%t = "arith.cmpi"(%x, %i) <{predicate = @@ : i64}> {predicate = 2 : i64} : ($I, $I) -> $B\n%r = arith.extui %t : $B to $I'
GENERIC = '"made.up"() {a = @@} : () -> ()'
CASES = {
    "bytes that are not UTF-8": ('tt.assert %c, "@@" : i1', "\\E9", "\\E8"),
    "a keyword that stands twice": ("made.up %n low = @@ %m low = 3 : i32", "1", "2"),
    "a key in two dictionaries": ("made.up %n {a = @@}, %m {a = 2} : i32", "1", "3"),
    "the operand that a dictionary follows": ("made.up @@ : i32", "%n {neg}, %m", "%n, %m {neg}"),
    "a comma": ("made.up [@@] : i32", "%n, -1", "%n -1"),
    "a symbol and a string": (GENERIC, "@g", '"@g"'),
    "a keyword and a string": (GENERIC, "#made.attr<b>", '#made.attr<"b">'),
    "a float's bits and an integer": (GENERIC, "0x7FF0000000000000 : f64", "9218868437227405312 : i64"),
    "a parameter that stands twice": (GENERIC, "#made.attr<x = 1, x = 2>", "#made.attr<x = 3, x = 2>"),
    "the order of parameters": (GENERIC, "#made.attr<b, k = 1, c>", "#made.attr<b, c, k = 1>"),
    "the key of a set of flags": ('"made.up"() {@@ = #arith.fastmath<fast>} : () -> ()', "a", "b"),
    "groups of results": ('%u:2 = "made.up"() {resultSegmentSizes = array<i32: @@>} : () -> (i32, i32)', "2, 0", "1, 1"),
    "the type of a block's argument": ('"made.up"() ({\n^bb0(%z: @@):\n"made.end"() : () -> ()\n}) : () -> ()', "i32", "i64"),
    "a property and an attribute of its name": (COMPARE, "2", "4"),
    "an attribute that is named as a flag": ("%r = arith.divsi %x, %ms @@ : $I", "{exact}", "exact"),
    "an index that may be out of bounds": ("%j = arith.index_cast @@ : i32 to index\n%e = tensor.extract %x[%j] : $I", "%c0", "%n"),
}  # fmt: skip


def check(verify_pair, text, old, new):
    before, after = text.replace("@@", old), text.replace("@@", new)
    assert verify_pair(before, before.replace("%p", "%renamed"))["verdict"] == "proved"
    assert verify_pair(before, after)["verdict"] in ("unknown", "refuted")


@pytest.mark.parametrize("case", CASES)
def test_only_the_same_op_is_proved(verify_pair, case):
    body, old, new = CASES[case]
    check(verify_pair, kernel(body if "%r =" in body else f"{body}\n{KEPT}"), old, new)


def test_a_successor_after_a_keyword_is_followed(verify_pair):
    text = kernel("made.br to = ^a\n^a:\n%r = arith.addi %x, @@ : $I")
    assert verify_pair(*(text.replace("@@", x) for x in ("%i", "%ones")))["verdict"] == "unknown"


READS_GLOBAL = """func.func @f(%p: memref<8xi32>) {
%g = memref.get_global @g : memref<8xi32>
memref.copy %g, %p : memref<8xi32> to memref<8xi32>
return
}
"""
GLOBALS = (
    'memref.global "private" constant @g : memref<8xi32> = dense<@@>\n',
    '"memref.global"() <{sym_name = "g", type = memref<8xi32>, initial_value = dense<@@> : tensor<8xi32>}> : () -> ()\n',
)


@pytest.mark.parametrize("definition", GLOBALS)
def test_a_global_counts_in_a_module_that_is_only_implied(verify_pair, definition):
    check(verify_pair, definition + READS_GLOBAL, "1", "2")
    check(verify_pair, READS_GLOBAL + definition, "1", "2")


def test_an_unknown_rank_is_not_rank_one(verify_pair):
    text = """func.func @f(%p: memref<@@xf32>, %x: f32) {
%v = memref.reinterpret_cast %p to offset: [0], sizes: [4], strides: [1] : memref<@@xf32> to memref<4xf32>
linalg.fill ins(%x : f32) outs(%v : memref<4xf32>)
return
}"""
    check(verify_pair, text, "*", "?")


OTHER_BLOB = 'blob: "0x040000000100000002000000"'


@pytest.mark.parametrize(
    "ending",
    [f"// {OTHER_BLOB}\n}} }}", f"}} }}, external_resources: {{ tool: {{ {OTHER_BLOB} }} }}"],
)
def test_only_a_builtin_blob_gives_a_constant_its_data(verify_pair, ending):
    text = """module {
tt.func public @f(%p: tensor<2x!tt.ptr<i32>>) {
%c = arith.constant dense_resource<blob> : tensor<2xi32>
tt.store %p, %c : tensor<2x!tt.ptr<i32>>
tt.return
}
}
{-#
dialect_resources: { builtin: { blob: "0x04000000@@00000002000000"
"""
    check(verify_pair, f"{text}{ending}\n#-}}\n", "01", "05")


@pytest.mark.parametrize(
    ("op", "same", "other"),
    [
        ("%t = arith.cmpi slt, %x, %i @@ : $I\n%r = arith.extui %t : $B to $I", "", "{predicate = 4 : i64}"),
        ("%r = arith.addi %x, %i overflow<nsw> @@ : $I", "", "{overflowFlags = #arith.overflow<none>}"),
    ],
)  # fmt: skip
def test_an_attribute_that_overrides_a_keyword_is_refused(verify_text, op, same, other):
    verdicts = (verify_text(kernel(op.replace("@@", x)))["verdict"] for x in (same, other))
    assert list(verdicts) == ["proved", "error"]


def test_promises_among_a_function_s_attributes_are_not_dropped(verify_pair):
    text = "tt.func @f(%p: !tt.ptr<i32>) @@ {\ntt.return\n}\n"
    promise = "attributes {arg_attrs = [{tt.divisibility = 16 : i32}]}"
    before = text.replace("@@", "")
    reports = (verify_pair(before, text.replace("@@", x)) for x in ("", promise))
    assert [report["verdict"] for report in reports] == ["proved", "error"]


def test_raw_bytes_in_a_string_count(verify, tmp_path):
    def verdict(*messages):
        for name, message in zip("ab", messages, strict=True):
            text = kernel(f'tt.assert %c, "@@" : i1\n{KEPT}').encode()
            (tmp_path / name).write_bytes(text.replace(b"@@", message))
        return verify("--before", tmp_path / "a", "--after", tmp_path / "b")["verdict"]

    assert verdict(b"\xc2\xa0", b"\\C2\\A0") == "proved"
    assert verdict(b"\xc2\xa0", b" ") in ("unknown", "refuted")
    assert verdict(b"\xe9", b"\xe8") == "error"
