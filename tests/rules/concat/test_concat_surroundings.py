"""What a function on memrefs shows or promises besides its stores: to callers, and to later passes."""

import pytest


def function(body, head="@f(%a: $M, %b: $M, %flag: i1)"):
    text = f"""func.func {head} {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%one = arith.constant 1 : i32
{body}
return
}}
"""
    return text.replace("$M", "memref<8xi32>").replace("$T", "tensor<8xi32>")


STORE = "\nmemref.store %x, %b[%c0] : $M"
TENSOR = "%t = bufferization.to_tensor %a restrict : $M\n"
WRITE = "\nbufferization.materialize_in_destination %u in writable %b : ($T, $M) -> ()"
FILL = '"linalg.fill"(%one, %b) <{operandSegmentSizes = array<i32: 1, 1>}> ({\n^bb0(%p: i32, %q: i32):\n"linalg.yield"(@@) : (i32) -> ()\n}) : (i32, $M) -> ()'
REDUCE = """%s = arith.constant dense<1> : tensor<i32>
%z = linalg.reduce ins(%t : $T) outs(%s : tensor<i32>) dimensions = [0]
(%p: i32, %q: i32) {
%d = arith.@@ %q, %p : i32
linalg.yield %d : i32
}"""
STRIDE = """%s = arith.constant @@ : index
%v = memref.subview %a[0] [1] [%s] : $M to memref<1xi32, strided<[?]>>
%base, %offset, %size, %stride = memref.extract_strided_metadata %v : memref<1xi32, strided<[?]>> -> memref<i32>, index, index, index
%x = arith.index_cast %stride : index to i32"""
TRANSPOSE = """%e = tensor.empty() : tensor<2x2xi32>
%s = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
%u = linalg.transpose ins(%s : tensor<2x2xi32>) outs(%e : tensor<2x2xi32>) permutation = [@@] {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>]}
%x = tensor.extract %u[%c0, %c1] : tensor<2x2xi32>"""
RANGE = """%e = tensor.empty() : $T
%u = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%e : $T) attrs = {tt.from_make_range, tt.make_range_offset = @@ : index} {
^bb0(%o: i32):
%j = linalg.index 0 : index
%w = arith.index_cast %j : index to i32
linalg.yield %w : i32
} -> $T"""
SQUARE = "%s = arith.muli %t, %t @@ : $T\n%u = arith.subi %s, %s : $T"
COPY = "memref.copy %a, %b : $M to $M"


def called(body):
    callee = function(body + STORE, "private @g(%a: $M, %b: $M, %poison: i32)")
    caller = """%all = memref.alloc() : memref<1xi32>
%a = memref.reinterpret_cast %all to offset: [0], sizes: [8], strides: [1] : memref<1xi32> to $M
%poison = ub.poison : i32
func.call @g(%a, %b, %poison) : ($M, $M, i32) -> ()"""
    return "module {\n" + callee + function(caller, "@f(%b: $M)") + "}"


def nested(*values):
    parts = (
        f"module @m{n} {{\n{function(FILL.replace('@@', x))}}}\n" for n, x in enumerate(values)
    )
    return "module {\n" + "".join(parts) + "}"


def edited(body, old, new):
    return function(body.replace("@@", old)), function(body.replace("@@", new))


def exchanged(first, second):
    return function(f"{first}\n{second}") + EXTERNAL, function(f"{second}\n{first}") + EXTERNAL


def with_dead_read(free, opening=""):
    body = f"{opening}{FIRST}{free}\n%x = memref.load %b[%c1] : $M{STORE}"
    return function(body) + EXTERNAL, function(body + "\n%z = memref.load %a[%c0] : $M") + EXTERNAL


EXTERNAL = "func.func private @external(memref<8xi32>)\n"
CALL = "func.call @external(%a) : ($M) -> ()"
DIVISION = "%d = arith.divui %flag, %flag : i1"
FIRST = "%y = memref.load %a[%c0] : $M\n"
ZERO = "%x = arith.constant 0 : i32"
CASES = {
    "the region of a fill": edited(FILL, "%p", "%q"),
    "a division in an unused reduction": edited(TENSOR + REDUCE, "addi", "divsi"),
    "the stride of one element": edited(STRIDE + STORE, "2097152", "2097153"),
    "maps on an op that has none": edited(TRANSPOSE + STORE, "0, 1", "1, 0"),
    "a claim to be a range": edited(RANGE + WRITE, "0", "4"),
    "a flag on a product of tensors": edited(TENSOR + SQUARE + WRITE, "", "overflow<nsw>"),
    "an argument gains an alignment": (function(COPY), function(COPY, "@f(%a: $M {tt.divisibility = 16 : i32}, %b: $M, %flag: i1)")),
    "a callee reads more": (called(FIRST + ZERO), called("%y = memref.load %a[%c1] : $M\n" + ZERO)),
    "a callee is passed poison": (called(ZERO), called("%x = arith.subi %poison, %poison : i32")),
    "a callee reads poison": (called(FIRST + ZERO), called(FIRST + "%x = arith.subi %y, %y : i32")),
    "a division passes a call that may end the program": exchanged(CALL, DIVISION),
    "a division passes an assert in a region": exchanged('scf.execute_region {\ncf.assert %flag, "no"\nscf.yield\n}', DIVISION),
    "a read follows a dealloc": with_dead_read("memref.dealloc %a : $M"),
    "a read follows a call that may free": with_dead_read(CALL),
    "a read follows code that may free what other code kept": with_dead_read('"test.release"() : () -> ()', CALL + "\n"),
    "a constant gains an attribute": edited("%x = arith.constant @@ 1 : i32" + STORE, "", "{x.negate}"),
    "a select gains an attribute": edited("%x = arith.select %flag, %one, %one @@ : i32" + STORE, "", "{x.negate}"),
    "functions change modules": (nested("%p", "%q", "%p"), nested("%q", "%p", "%p")),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(verify_pair, case):
    before, after = CASES[case]
    start, ending, rest = before.rpartition("return")
    unused = "%unused = arith.addi %c0, %c1 : index\n"
    twins = start + unused + ending + rest, before.replace("return", unused + "return", 1)
    for twin in twins[:1] if "module @" in before else twins:
        assert verify_pair(before, twin, "--certify")["verdict"] == "proved"
    assert verify_pair(before, after)["verdict"] in ("unknown", "refuted")


@pytest.mark.parametrize("body", [TENSOR + REDUCE.replace("@@", "divsi"), RANGE.replace("@@", "0")])
def test_a_hazard_that_the_before_has_too_costs_no_proof(verify_pair, body):
    assert verify_pair(function(body + "\n" + ZERO), function(body))["verdict"] == "proved"
