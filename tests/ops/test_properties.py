"""An attribute that has the name of another op's property means nothing, as in MLIR."""

import pytest

TALL, SQUARE, SUM = "tensor<64x32xi8>", "tensor<32x32xi8>", "tensor<64x32xi32>"
MEMORY = "!ttg.memdesc<64x32xi32, #ttng.tensor_memory_encoding<blockM = 64, blockN = 32, colStride = 1>, #ttng.tensor_memory, mutable>"
SHARED = "#ttg.nvmma_shared<{swizzlingByteWidth = 32, transposed = false, elementBitWidth = 8}>"
LEFT, RIGHT = (f"!ttg.memdesc<{n}x32xi8, {SHARED}, #ttg.shared_memory>" for n in (64, 32))


def function(parameters, result, body):
    return f"module {{\ntt.func public @f({parameters}) -> {result} {{\n{body}\ntt.return %r : {result}\n}}\n}}\n"


def test_an_overflow_flag_is_no_promise_on_an_op_that_lacks_it(verify_pair):
    flagged = "%x = math.absi %a {overflowFlags = #arith.overflow<nsw>} : i8"
    test = "%zero = arith.constant 0 : i8\n%r = arith.cmpi sge, %x, %zero : i8"
    before, wrong, right = (
        function("%a: i8", "i1", body)
        for body in (
            f"{flagged}\n{test}",
            "%r = arith.constant true",
            f"{flagged}\n{test.replace('sge, %x, %zero', 'sle, %zero, %x')}",
        )
    )
    assert verify_pair(before, right)["verdict"] == "proved"
    assert verify_pair(before, wrong)["verdict"] in ("unknown", "refuted")


@pytest.mark.parametrize(("attributes", "is_right"), [("", True), ("{is_unsigned}", False)])
def test_only_an_mma_can_be_unsigned(verify_pair, attributes, is_right):
    dot = f"%r = tt.dot %a, %b, %c {attributes} : {TALL} * {SQUARE} -> {SUM}"
    mma = f"""%true = arith.constant true
        %x = ttg.local_alloc %a : ({TALL}) -> {LEFT}
        %y = ttg.local_alloc %b : ({SQUARE}) -> {RIGHT}
        %s = ttng.tmem_alloc %c : ({SUM}) -> {MEMORY}
        ttng.tc_gen5_mma %x, %y, %s, %true, %true {attributes} : {LEFT}, {RIGHT}, {MEMORY}
        %r = ttng.tmem_load %s : {MEMORY} -> {SUM}"""
    sides = (function(f"%a: {TALL}, %b: {SQUARE}, %c: {SUM}", SUM, body) for body in (dot, mma))
    assert (verify_pair(*sides)["verdict"] == "proved") == is_right


def test_a_newer_property_in_plain_braces_is_not_read(verify_pair):
    """A release that has `unsignedCmp` prints a keyword. Triton 3.4 runs the marked loop signed."""

    def summing(keyword, attributes=""):
        body = f"""%zero = arith.constant 0 : i8\n%two = arith.constant 2 : i8
            %r = scf.for {keyword} %k = %zero to %a step %two iter_args(%s = %zero) -> (i8) : i8 {{
            %t = arith.addi %s, %k : i8\nscf.yield %t : i8\n}} {attributes}"""
        return function("%a: i8", "i8", body)

    staged = summing("unsigned", "{tt.num_stages = 2 : i32}")
    assert verify_pair(summing("unsigned"), staged)["verdict"] == "proved"
    assert verify_pair(summing("unsigned"), summing("", "{unsignedCmp}"))["verdict"] != "proved"
