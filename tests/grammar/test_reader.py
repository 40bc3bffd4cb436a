"""The reader takes what Triton prints and what people write, and refuses the rest by line."""

import gzip
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.core.errors import InputError
from verifier.grammar import parse_attribute, parse_modules, parse_type
from verifier.ir.types import UNPRINTED

CUSTOM = """
#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-warps" = 1 : i32} {
  tt.func public @f(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %z = arith.constant dense<0xFF800000> : tensor<32xf32, #b>
    %s = tt.splat %p : !tt.ptr<f32> -> tensor<32x!tt.ptr<f32>, #b>
    %r:2 = scf.for %i = %c0 to %n step %n iter_args(%a = %z, %k = %n) -> (tensor<32xf32, #b>, i32) : i32 {
      %m = arith.cmpf olt, %a, %z : tensor<32xf32, #b>
      %x = tt.load %s, %m : tensor<32x!tt.ptr<f32>, #b>
      %j = arith.addi %k, %i overflow<nsw> : i32
      scf.yield %x, %j : tensor<32xf32, #b>, i32
    } {tt.flatten}
    tt.store %s, %r#0 : tensor<32x!tt.ptr<f32>, #b>
    tt.return
  }
}
"""
GENERIC = """
#e = #ttg.blocked<{order = [0], sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1]}>
!t = tensor<32xf32, #e>
!p = tensor<32x!tt.ptr<f32, 1>, #e>
"builtin.module"() ({
  "tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {}], function_type = (!tt.ptr<f32>, i32) -> (), sym_name = "f", sym_visibility = "public"}> ({
  ^bb0(%arg0: !tt.ptr<f32>, %arg1: i32):
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = dense<0xFF800000> : !t}> : () -> !t
    %2 = "tt.splat"(%arg0) : (!tt.ptr<f32>) -> !p
    %3:2 = "scf.for"(%0, %arg1, %arg1, %1, %arg1) ({
    ^bb0(%arg2: i32, %arg3: !t, %arg4: i32):
      %4 = "arith.cmpf"(%arg3, %1) <{fastmath = #arith.fastmath<none>, predicate = 4 : i64}> : (!t, !t) -> tensor<32xi1, #e>
      %5 = "tt.load"(%2, %4) <{isVolatile = false, operandSegmentSizes = array<i32: 1, 1, 0>}> : (!p, tensor<32xi1, #e>) -> !t
      %6 = "arith.addi"(%arg4, %arg2) <{overflowFlags = #arith.overflow<nsw>}> : (i32, i32) -> i32
      "scf.yield"(%5, %6) : (!t, i32) -> ()
    }) {tt.flatten} : (i32, i32, i32, !t, i32) -> (!t, i32)
    "tt.store"(%2, %3) : (!p, !t) -> ()
    "tt.return"() : () -> ()
  }) : () -> ()
}) {"ttg.num-warps" = 1 : i32} : () -> ()
"""


def structure(text):
    """All that the IR says, without names or lines."""
    (module,) = parse_modules(text)
    number = {value: n for n, value in enumerate(module.definitions)}
    return [
        (
            op.name,
            dict(op.form.attributes),
            op.form.operand_types,
            op.form.result_types,
            [number[v] for v in op.operands],
        )
        for op in module.ops
    ]


def function(*lines):
    return "tt.func @f(%x: i32) {\n" + "\n".join(lines) + "\ntt.return\n}\n"


def test_custom_and_generic_text_give_the_same_ir():
    assert structure(CUSTOM) == structure(GENERIC)


@pytest.mark.parametrize("text", [CUSTOM, GENERIC], ids=["custom", "generic"])
@given(random=st.randoms(use_true_random=False))
@settings(max_examples=40)
def test_line_breaks_within_a_module_mean_nothing(text, random):
    start = re.search(r"module.*\{\n", text).end()
    end = text.rindex("\n}")
    body = re.sub(r"\s+", lambda _: random.choice([" ", " ", "\n", "\t\n  "]), text[start:end])
    assert structure(text[:start] + body + text[end:]) == structure(text)


def test_a_real_snapshot_reads_the_same_on_one_line(corpus):
    log = gzip.decompress((corpus / "logs/row_sum.log.gz").read_bytes()).decode()
    snapshot = log.split("//----- //\n")[-1]
    start, end = snapshot.index("\nmodule"), snapshot.rindex("\n}")
    joined = snapshot[: start + 1] + snapshot[start + 1 : end].replace("\n", " ") + snapshot[end:]
    assert structure(joined) == structure(snapshot)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("!tt.tensordesc<tensor<8x8xf16>>", "!tt.tensordesc<8x8xf16>"),
        ("!tt<ptr<f32>>", "!tt.ptr<f32>"),
        ("!tt.ptr<i8, 0>", '!tt.ptr<i8, "descriptor">'),
        ("tensor<4 x 8 x f16>", "tensor<4x8xf16>"),
        (
            "<8x8xf16, #ttg.a, #ttg.shared_memory, mutable, 8x8>",
            "!ttg.memdesc<8x8xf16, #ttg.a, #ttg.shared_memory, mutable>",
        ),
    ],
)
def test_spellings_of_one_type(old, new):
    assert parse_type(old) is parse_type(new)


def test_lexical_traps():
    assert parse_type("tensor<1x0xf32>").shape == (1, 0)
    assert parse_attribute("dense<-0.0>") is not parse_attribute("dense<0.0>")
    assert parse_attribute("array<i32>") == ()
    assert parse_attribute("affine_set<(d0) : (d0 >= 0)>").name == "affine_set"


@pytest.mark.parametrize("wrap", ["{}", "module {{\n{}}}\n"])
def test_strings_keep_what_looks_like_names_comments_and_braces(wrap):
    (module,) = parse_modules(
        wrap.format(function(r'tt.print "%d // } loc(x) \"\0A" {hex = false} : %x : i32'))
    )
    printed = module.ops[2]
    assert printed.form.attributes["prefix"] == '%d // } loc(x) "\n'
    assert [value.name for value in printed.operands] == ["%x"]


def test_unknown_ops_are_kept():
    (module,) = parse_modules(
        function("%a, %b = new.op %x fast {n = 2} : i32 -> i32", '"use"(%b) : (i32) -> ()')
    )
    new, use = module.ops[2:4]
    assert (new.form.spec.known, new.form.attributes["n"]) == (False, 2)
    assert use.operands == [new.results[1]]
    assert new.results[1].type is UNPRINTED


def test_a_declaration_and_a_body_on_one_line_are_told_apart():
    (module,) = parse_modules(
        "module {\nfunc.func private @g(memref<*xf32>) -> i32\ntt.func @f() { tt.return }\n}"
    )
    assert [bool(f.regions[0]) for f in module.functions.values()] == [False, True]


def test_a_use_before_its_definition_is_read_and_noted():
    (module,) = parse_modules(
        function("%a = arith.addi %b, %x : i32", "%b = arith.addi %x, %x : i32")
    )
    (use,) = module.early_uses
    assert use.op.operands[use.position] is module.ops[3].results[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%a = arith.addi %x, %nowhere : i32", "%nowhere is used but never defined"),
        ("%x = arith.addi %x, %x : i32", "%x is defined twice"),
        ("%a = arith.addi %x : i32", "do not fit"),
        ("%a:2 = arith.addi %x, %x : i32", "has 1 results, not 2"),
        ("%a = tt.splat %x : i32 -> tensor<4xi32, #gone>", "alias #gone is used but not defined"),
        ("%a = tt.splat %x : i32 -> tensor<4xi32", "never closed"),
        ("Segmentation fault", "expected an op"),
        ("cf.br ^away", "block ^away is never defined"),
        ("%a = arith.addi %, %x : i32", "does not start the name of a value"),
    ],
)
def test_damage_is_an_error_at_its_line(line, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        parse_modules("module {\n" + function("%ok = arith.muli %x, %x : i32", line) + "}\n")
    assert caught.value.line == 4


def test_an_unknown_op_does_not_swallow_the_next_on_its_line():
    body = function('ttg.barrier local tt.assert %x, "no" : i32')
    (module,) = parse_modules("module {\n" + body + "}\n")
    assert [op.name for op in module.ops[2:4]] == ["ttg.barrier", "tt.assert"]


@pytest.mark.parametrize(
    "text",
    [
        function() * 2,
        "module {\n" + function() * 2 + "}",
        function("cf.br ^a", "^a:", "cf.br ^a", "^a:"),
    ],
)
def test_a_name_that_is_given_twice_hides_nothing(text):
    with pytest.raises(InputError, match="defined twice"):
        parse_modules(text)


@pytest.mark.parametrize(("old", "new"), [("-> (), sym", "-> ()(), sym"), ("sym_name", "name")])
def test_a_generic_function_has_a_name_and_a_type(old, new):
    with pytest.raises(InputError, match="needs a sym_name, and a function_type"):
        parse_modules(GENERIC.replace(old, new))


def test_aliases_between_modules_do_not_leak_into_other_texts():
    first, uses = "#a = 1\nmodule {\n}\n", "module attributes {k = #b} {\n}\n"
    assert parse_modules(first + "#b = 2\n" + uses)[1].attributes == {"k": 2}
    with pytest.raises(InputError, match="#b is used but not defined"):
        parse_modules(first + uses)


def test_a_partitions_arguments_are_on_its_own_line():
    body = function(
        "ttg.warp_specialize(%x)",
        *["default {", "ttg.warp_yield", "}"],
        *["partition0(%a: i32) num_warps(1) {", "ttg.warp_return", "} : (i32) -> ()"],
    )
    (module,) = parse_modules("module {\n" + body + "}\n")
    assert [(v.line) for v in module.definitions if v.name == "%a"] == [6]
    assert [op.line for op in module.ops[2:5]] == [2, 4, 7]


def test_a_generic_capture_that_is_defined_later_is_an_early_use():
    body = function(
        *['"ttg.warp_specialize"() ({', '"ttg.warp_yield"() : () -> ()', "}, {"],
        *['"ttg.warp_specialize.partitions"(%late) ({', "^bb0(%a: i32):"],
        *['"ttg.warp_return"() : () -> ()', "}) : (i32) -> ()", "}) : () -> ()"],
        "%late = arith.addi %x, %x : i32",
    )
    (module,) = parse_modules(body)
    (use,) = module.early_uses
    assert (use.op.name, use.op.operands[use.position].line) == ("ttg.warp_specialize", 9)


CROWDED = [
    '#loc = loc("module {.py":1:1)',
    "#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>",
    "#smem = #ttg.shared_memory",
    '#loc1 = loc("#c = %d"(#loc))',
    "!t = tensor<32xf32, #b>",
    'module attributes {"ttg.num-warps" = 1 : i32} { tt.func @f(%x: !t) -> !t {'
    " %y = arith.addf %x, %x : !t loc(#loc1) tt.return %y : !t } }",
    '#loc2 = loc("k.py":2:1)',
]


@pytest.mark.parametrize("seed", range(20))
def test_aliases_and_modules_may_share_lines(verify_text, seed):
    rng = random.Random(seed)
    text = "".join(part + rng.choice([" ", " ", "\t", "\n"]) for part in CROWDED)
    report = verify_text(text)
    assert (report["verdict"], report["modules"]) == ("proved", 1)
    (finding,) = verify_text(text.replace("CTA = [1]", "CTA = [2]"))["findings"]
    assert finding["verdict"] == "refuted"
    assert finding["line"] == text.count("\n", 0, text.index("module attr")) + 1


@pytest.mark.parametrize("start", [1, 5])
def test_the_triton_gpu_dialect_is_too_old(verify_text, start):
    text = "\n".join(CROWDED[start:]).replace("ttg.", "triton_gpu.")
    (finding,) = verify_text(text)["findings"]
    assert (finding["verdict"], finding["line"]) == ("error", 1)
    assert "too old" in finding["message"]


def test_a_path_may_name_the_old_dialect(verify_text):
    text = "\n".join(CROWDED).replace("module {.py", "triton_gpu.py")
    assert verify_text(text)["verdict"] == "proved"


def test_a_stray_byte_differs_from_the_text_that_stands_for_it(verify_pair):
    def printing(text):
        op = f'tt.print "{text}" {{hex = false, isSigned = array<i32: 1>}} : %n : i32'
        return f"module {{\n  tt.func public @f(%n: i32) {{\n    {op}\n    tt.return\n  }}\n}}\n"

    byte, spelt = printing(r"\80"), printing(r"\EF\BF\BD80")
    assert verify_pair(byte, spelt)["verdict"] == "refuted"
    assert verify_pair(spelt, spelt)["verdict"] == "proved"
