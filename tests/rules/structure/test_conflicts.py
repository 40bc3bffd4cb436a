"""Encoding conflicts, other ill-typed uses, and encodings that cannot stand where they do."""

import random
from unittest.mock import Mock

import pytest
from descriptor_samples import ask_triton, blocked, findings_of, memdesc, module, rules_of, swizzled
from hypothesis import given
from hypothesis import strategies as st
from mutations import mutant

from verifier.driver import recognition

ONE = blocked(1)
TWO = ONE.replace("sizePerThread = [1]", "sizePerThread = [2]")
A, B = f"tensor<256xi32, {ONE}>", f"tensor<256xi32, {TWO}>"


def generic(name, inputs, outputs, rest=""):
    parameters = ", ".join(f"%x{n}: {type_}" for n, type_ in enumerate(inputs))
    operands = ", ".join(f"%x{n}" for n in range(len(inputs)))
    op = f'"{name}"({operands}) {rest} : ({", ".join(inputs)}) -> ({", ".join(outputs)})'
    return module(parameters, op)


def of(element, tensor):
    return tensor.replace("i32", element, 1)


def combiner(name, arguments, result="%a : i32"):
    return f"({{\n^bb0({arguments}):\n{name}.return {result}\n}}) {{axis = 0 : i32}}"


POINTERS = of("!tt.ptr<i32>", A)
PAIR = "%a: i32, %b: i32"
# Each op is right with `A` for `T`, and has a conflict with `B`.
CONFLICTS = {
    "arith.addi": lambda t: generic("arith.addi", [A, t], [A]),
    "arith.cmpi": lambda t: generic("arith.cmpi", [A, A], [of("i1", t)], "{predicate = 0}"),
    "arith.extsi": lambda t: generic("arith.extsi", [t], [of("i64", A)]),
    "arith.select": lambda t: generic("arith.select", [of("i1", t), A, A], [A]),
    "arith.constant": lambda t: generic("arith.constant", [], [A], f"{{value = dense<1> : {t}}}"),
    "tt.addptr": lambda t: generic("tt.addptr", [POINTERS, t], [POINTERS]),
    "tt.load": lambda t: generic("tt.load", [POINTERS], [t]),
    "tt.store": lambda t: generic("tt.store", [POINTERS, A, of("i1", t)], []),
    "tt.gather": lambda t: generic("tt.gather", [B, t], [A], "{axis = 0 : i32}"),
    "tt.scan": lambda t: generic("tt.scan", [t], [A], combiner("tt.scan", PAIR)),
    "amdg.buffer_load": lambda t: generic("amdg.buffer_load", ["!tt.ptr<i32>", t], [A]),
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_an_op_ties_the_encodings_of_its_tensors(name):
    assert rules_of(CONFLICTS[name](A)) == set()
    (finding,) = findings_of(CONFLICTS[name](B))
    assert finding.rule == "encoding-conflict"
    assert name in finding.message


BUFFER = memdesc([128], "i32", swizzled([0]))
SQUARE = "tensor<16x16xf32>"


@pytest.mark.parametrize(
    "text",
    [
        generic("ttg.convert_layout", [A], [of("f32", B)]),
        generic("ttg.convert_layout", [A], [B.replace("256", "128")]),
        generic("arith.extsi", ["i32"], [of("i64", A)]),
        generic("arith.select", ["i32", A, A], [A]),
        generic("tt.splat", ["f32"], [A]),
        generic("tt.make_range", [], [A], "{start = 0 : i32, end = 128 : i32}"),
        generic("ttg.local_load", [BUFFER], [A]),
        generic("ttg.local_store", [A, BUFFER], []),
        generic("tt.dot", ["tensor<16x32xf32>", SQUARE, SQUARE], [SQUARE]),
        generic("tt.reduce", [A], ["i32"], combiner("tt.reduce", "%a: i32, %b: f32")),
        generic("tt.reduce", [A], ["i32"], combiner("tt.reduce", "%a: i32")),
        generic("tt.reduce", [A], ["i32"], combiner("tt.reduce", PAIR, "%a, %b : i32, i32")),
        generic("tt.call", [], [], "{callee = @absent}"),
        generic("tt.call", [], ["i32"], "{callee = @kernel}"),
        module("%c: i1", "%r = scf.if %c -> (i1) {\nscf.yield %c : i1\n}"),
    ],
)
def test_shapes_elements_and_counts_must_fit_too(text):
    assert rules_of(text) == {"type-mismatch"}


def test_both_demands_on_the_value_are_shown(corpus):
    (finding,) = findings_of((corpus / "conflicts/join-operands-bad.ttgir").read_text())
    assert finding.counterexample["value"] == "%x"
    assert "tt.join" in finding.excerpts[0].text
    assert any("arith.addi takes it" in excerpt.label for excerpt in finding.excerpts)
    assert any("compares the attributes" in note for note in finding.notes)


def test_the_witness_is_an_element_that_the_two_place_differently():
    (finding,) = findings_of(CONFLICTS["arith.addi"](B))
    witness = finding.counterexample
    assert witness["element"] == [1]
    assert witness["has_at"] == {"register": 1, "lane": 0, "warp": 0, "block": 0}
    assert witness["needs_at"] == {"register": 0, "lane": 1, "warp": 0, "block": 0}
    assert len(finding.grids) == 2


def test_two_spellings_of_one_attribute_do_not_conflict():
    in_full = A.replace("}>", ", CTAsPerCGA = [1], CTASplitNum = [1], CTAOrder = [0]}>")
    assert rules_of(CONFLICTS["arith.addi"](in_full)) == set()


def test_an_unknown_encoding_equals_itself_and_may_equal_its_respelling():
    first, second, other = (f"tensor<256xi32, #my.{e}>" for e in ("a<{n = 1}>", "a<{}>", "b<{}>"))
    verdicts = [
        [finding.verdict for finding in findings_of(generic("arith.addi", [first, t], [first]))]
        for t in (first, second, other)
    ]
    assert verdicts == [[], ["unknown"], ["refuted"]]


def test_tritons_own_ops_let_a_tensor_without_an_encoding_pass():
    assert rules_of(generic("tt.bitcast", [A], ["tensor<256xf32>"])) == set()


def test_unknown_ops_are_counted_and_their_uses_still_checked(verify_text):
    report = verify_text(module(f"%x: {A}", f'"my.use"(%x) : ({A}) -> ()'))
    assert report["verdict"] == "proved"
    assert "my.use" in str(report["skipped"])
    assert rules_of(module(f"%x: {A}", f'"my.use"(%x) : ({B}) -> ()')) == {"encoding-conflict"}


@pytest.mark.parametrize(
    "type_",
    [
        f"tensor<16x16xi32, {ONE}>",
        f"tensor<256xi32, {swizzled([0])}>",
        memdesc([256], "i32", ONE),
        BUFFER.replace("#ttg.shared_memory", "#ttng.tensor_memory"),
    ],
)
def test_an_illegal_type_is_reported_once(type_):
    uses = f'"my.use"(%x) : ({type_}) -> ()\n"my.other_use"(%x) : ({type_}) -> ()'
    assert [finding.rule for finding in findings_of(module(f"%x: {type_}", uses))] == [
        "illegal-encoding"
    ]


RANGE = generic("tt.make_range", [], [A], "{start = 0 : i32, end = 256 : i32}")


@pytest.mark.parametrize(
    ("stated", "changed"),
    [
        ('"ttg.num-warps" = 4', '"ttg.num-warps" = 8'),
        ('"ttg.num-ctas" = 1', '"ttg.num-ctas" = 2'),
        ('"ttg.threads-per-warp" = 32', '"ttg.threads-per-warp" = 64'),
    ],
)
def test_a_layout_fits_the_counts_that_are_stated(stated, changed):
    assert rules_of(RANGE.replace(stated, changed)) == {"layout-thread-count"}
    assert rules_of(RANGE.replace(stated, "unrelated = 1")) == set()


@pytest.mark.parametrize(("warps", "rules"), [(4, set()), (8, {"layout-thread-count"})])
def test_a_function_overrides_the_warps_of_its_module(warps, rules):
    text = RANGE.replace('warps" = 4', 'warps" = 8')
    own = f'@kernel() attributes {{"ttg.num-warps" = {warps} : i32}}'
    assert rules_of(text.replace("@kernel()", own)) == rules


NAMES = """arith.addi arith.select arith.constant tt.dot tt.load tt.store tt.splat tt.make_range
    tt.histogram tt.call ttg.convert_layout ttg.local_alloc ttg.local_load ttg.local_store
    ttg.memdesc_index ttg.memdesc_trans ttg.memdesc_reshape ttg.memdesc_subslice ttng.tmem_load
    ttng.warp_group_dot tt.descriptor_load tt.descriptor_gather tt.make_tensor_descriptor
    ttng.async_tma_scatter ttng.reinterpret_tensor_descriptor amdg.async_tdm_gather
    amdg.async_tdm_copy_global_to_local""".split()  # noqa: SIM905
ODD_TYPES = [
    *("i32", "i1", "!tt.ptr<i32>", "tensor<f32>", "tensor<0x?xi32>", A, POINTERS, SQUARE, BUFFER),
    *(f"tensor<16x16xf32, {blocked(2)}>", "!tt.tensordesc<f32>", "!ttg.memdesc<i32, #a.b, #c.d>"),
    *(memdesc([3, 128], "i32", swizzled([0])), memdesc([256], "i32", swizzled([0]), [128])),
    *(f"!tt.tensordesc<{s}xi32, {e}>" for s in ("128", "3x0") for e in (swizzled([0]), ONE)),
]
ODD_ATTRIBUTES = ["", "{order = [0], offsets = [0]}", '{order = 1, offsets = ["a"], callee = [1]}']


@given(
    st.sampled_from(NAMES),
    st.lists(st.sampled_from(ODD_TYPES), max_size=4),
    st.lists(st.sampled_from(ODD_TYPES), max_size=1),
    st.sampled_from(ODD_ATTRIBUTES),
)
def test_no_types_crash_a_rule(name, inputs, outputs, attributes):
    assert "internal-error" not in rules_of(generic(name, inputs, outputs, attributes))


def test_the_corpus_agrees_with_tritons_verifier(corpus, triton_python):
    cases = sorted((corpus / "conflicts").glob("*.ttgir"))
    answers = ask_triton(triton_python, [case.read_text() for case in cases], "verify")
    assert answers == ["accepted" if case.stem.endswith("-ok") else "rejected" for case in cases]


def test_retyping_one_value_is_refuted_exactly_if_triton_rejects_it(corpus, triton_python):
    rng = random.Random(1)
    cases = sorted((corpus / "conflicts").glob("*-ok.ttgir"))
    texts = ask_triton(triton_python, [case.read_text() for case in cases], "generic")
    mutants = sorted({mutant(rng, text) for text in texts for _ in range(15)})
    answers = ask_triton(triton_python, mutants, "verify")
    assert set(answers) == {"accepted", "rejected"}
    for text, answer in zip(mutants, answers, strict=True):
        assert bool(findings_of(text)) == (answer == "rejected"), text


def test_a_long_line_is_not_quoted_or_read_anew_for_each_of_its_conflicts(verify_text, monkeypatch):
    readings = Mock(wraps=recognition.read_modules)
    monkeypatch.setattr(recognition, "read_modules", readings)

    def report(count):
        parameters = ", ".join(f"%q{n}: tensor<8xi32, #a>" for n in range(count))
        uses = "".join(f"%w{n} = arith.addi %q{n}, %q{n} : tensor<8xi32>\n" for n in range(count))
        fields = "sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]"
        function = f"tt.func @f({parameters}) {{\n{uses}tt.return\n}}\n"
        return verify_text(f"#a = #ttg.blocked<{{{fields}}}>\n{function}")["findings"]

    few, many = report(100), report(400)
    assert readings.call_count == 2
    assert len(str(many)) < 4.5 * len(str(few))
    assert "tt.func @f(" in many[-1]["excerpts"][1]["text"]
    assert "%q399: tensor<8xi32, #a>" in many[-1]["excerpts"][1]["text"]
