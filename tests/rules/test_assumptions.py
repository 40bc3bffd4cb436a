"""Assumptions are printed with their proofs, and can be granted and withdrawn."""

import claim_programs as claims
import concat_kernels
import pytest
from value_samples import KEPT, kernel, log

from verifier import api
from verifier.rules.values.allowances import GRANTED_TO, allowance_of

STORE = "tt.store %qs, %i : $P  "
LOAD_PAST_STORE = (STORE + KEPT, STORE + "%r = tt.load %ps : $P")
IN_ROWS = """%size = arith.constant dense<64> : INTS
%row = arith.addi %i, %ms : INTS
%at = arith.remsi %row, %size : INTS"""
WRAPPED_ROWS = claims.kernel(claims.buffer_load(IN_ROWS, "", claims.WIDE))
SCHEDULER = "tritongpu-reorder-instructions"


def restaged(body, old, new):
    """The log of a layout pass. An op that it only marks counts as one that it re-encodes."""
    assert old in body
    return log("tritongpu-coalesce", body, body.replace(old, new))


def reduced(combiner, element, result):
    return (
        f'%s = "tt.reduce"(%f) <{{axis = 0 : i32}}> ({{ ^bb0(%u: {element}, %v: {element}): '
        f"%w = arith.{combiner} %u, %v : {element}  tt.reduce.return %w : {element} }}) : "
        f"(tensor<8x{element}>) -> {element}\n{result}  %r = tt.splat %t : i32 -> $I"
    )


MARK = "}) :", "}) {loop.stage = 0 : i32} :"
FLOATS = "%f = arith.sitofp %x : $I to $F\n"
AS_INTEGER = "%t = arith.fptosi %s : f32 to i32"
ASSEMBLY = '%r = tt.elementwise_inline_asm "mov.u32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = true} %x : $I -> $I'
NARROWED = (
    "%a = arith.muli %i, %ms : $I  %b = tt.addptr %pb, %a : $P, $I  %d = tt.addptr %b, %ns : $P, $I  %r = tt.load %d : $P",
    "%a = arith.muli %i, %ms : $I  %b = arith.addi %a, %ns : $I  %d = tt.addptr %pb, %b : $P, $I  %r = tt.load %d : $P",
)
DIVIDED = KEPT, f"%unused = arith.divsi %n, %m : i32  {KEPT}"
QUOTIENT = (
    FLOATS + "%five = arith.constant dense<5.0> : $F  %g = arith.divf %f, %five : $F\n"
    "%r = arith.fptosi %g : $F to $I"
)
MAXIMUM = FLOATS.replace("arith.sitofp %x : $I to", "tt.bitcast %x : $I ->") + reduced(
    "maxnumf", "f32", AS_INTEGER
)
SEEDED = "%least = arith.constant 0xFF800000 : f32  %most = arith.maxnumf %s, %least : f32  %t = arith.fptosi %most"
MMA = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], instrShape = [16, 8]}>"
A, B = (
    f"tensor<{shape}xi8, #ttg.dot_op<{{opIdx = {n}, parent = {MMA}, kWidth = 4}}>>"
    for n, shape in enumerate(("16x32", "32x8"))
)
C = f"tensor<16x8xi32, {MMA}>"
INTEGER_DOT = f"""module attributes {{"ttg.num-warps" = 1 : i32}} {{
tt.func @f(%a: {A}, %b: {B}, %c: {C}) -> {C} {{
%d = tt.dot %a, %b, %c {{loop.stage = 0 : i32}} : {A} * {B} -> {C}
tt.return %d : {C}
}}
}}"""
CONCAT = concat_kernels.Kernel()
LATE_FILL = "\nlinalg.fill ins(%pad2 : i32) outs(%both : memref<3x4xi32>)\n%used"
LOGS = {
    "approximate-division": restaged(QUOTIENT, "arith.divf", "tt.approx_divf"),
    "folded-functions": restaged(
        "%a = arith.constant dense<1.0> : $F  %e = math.exp %a : $F  %r = tt.bitcast %e : $F -> $I",
        "math.exp %a",
        "arith.constant dense<2.71828175>",
    ),
    "some-number": restaged(MAXIMUM, "%t = arith.fptosi %s", SEEDED),
    "no-dot-overflow": claims.log(
        "cse", INTEGER_DOT.replace("stage = 0", "stage = 1"), INTEGER_DOT
    ),
    "snapshot-tensors": claims.log(
        "merge-concat-load-buffer", CONCAT.unmerged(), CONCAT.merged().replace("\n%used", LATE_FILL)
    ),
    "distinct-pointers": log(SCHEDULER, *LOAD_PAST_STORE),
    "no-index-overflow": log("tritonamdgpu-canonicalize-pointers", *NARROWED),
    "nonnegative-arguments": claims.log("cse", WRAPPED_ROWS.replace(claims.WIDE, ""), WRAPPED_ROWS),
    "harmless-division": log("tritongpu-pipeline", *DIVIDED),
    "regrouped-floats": restaged(FLOATS + reduced("addf", "f32", AS_INTEGER), *MARK),
    "associative-combiners": restaged(
        reduced("addi", "i32", "%t = arith.addi %s, %s : i32")
        .replace("(%f)", "(%x)")
        .replace("%u, %v :", "%u, %v overflow<nsw> :"),
        *MARK,
    ),
    "elementwise-code": restaged(ASSEMBLY, "pure = true", "pure = true, loop.stage = 0 : i32"),
}


def names_in(run):
    return {each.partition(":")[0] for each in run["assumptions"]}


def test_each_assumption_has_a_statement_and_holders():
    assert set(GRANTED_TO) == set(api.Assumption)
    assert all(each.statement for each in api.Assumption)


@pytest.mark.parametrize(
    "name", ["cse", "triton-licm", "tritongpu-remove-layout-conversions", None]
)
def test_only_schedulers_take_pointers_to_be_distinct(name):
    assert api.Assumption.DISTINCT_POINTERS not in allowance_of(name).granted


@pytest.mark.parametrize("name", LOGS)
def test_a_proof_prints_its_assumption_and_goes_with_it(layoutcheck, verify_text, name):
    (run,) = verify_text(LOGS[name])["passes"]
    assert (run["values"], names_in(run)) == ("proved", {name})
    assert f"{name}: " in layoutcheck("verify", "-", stdin=LOGS[name]).stdout
    assert verify_text(LOGS[name], "--no-assume", name)["verdict"] != "proved"
    others = ",".join(each for each in api.Assumption if each != name)
    assert verify_text(LOGS[name], "--no-assume", others)["verdict"] == "proved"


def test_strict_does_not_turn_a_harmless_division_into_a_fault(verify_text):
    unproved = KEPT.replace("%zeros", "%zeros {made.up}")
    text = log("tritongpu-pipeline", KEPT, DIVIDED[1].replace(KEPT, unproved))
    assert verify_text(text, "--strict")["verdict"] == "unknown"
    assert verify_text(text, "--no-assume", "harmless-division")["verdict"] == "refuted"


def test_a_pair_has_an_assumption_only_if_it_is_granted(verify_pair):
    sides = list(map(kernel, LOAD_PAST_STORE))
    assert verify_pair(*sides)["verdict"] == "refuted"
    (run,) = verify_pair(*sides, "--assume", "distinct-pointers")["passes"]
    assert (run["values"], names_in(run)) == ("proved", {"distinct-pointers"})


def test_a_module_on_its_own_names_its_assumptions(verify_text):
    report = verify_text(WRAPPED_ROWS)
    assert report["module_assumptions"] == {
        "nonnegative-arguments: %m is not negative": 1,
        "nonnegative-arguments: no signed arithmetic on an index overflows": 1,
    }
    assert "well formed, under 1 assumption" in report["summary"]


def assume(predicate, number):
    return (
        f"%bound = arith.constant {number} : i32\n"
        f"%holds = arith.cmpi {predicate}, %m, %bound : i32\nllvm.intr.assume %holds : i1\n"
    )


@pytest.mark.parametrize(("predicate", "is_proved"), [("sgt", True), ("slt", False)])
def test_arguments_that_the_kernel_assumes_negative_are_not_assumed_otherwise(
    verify_text, predicate, is_proved
):
    text = claims.kernel(claims.buffer_load(assume(predicate, -16) + IN_ROWS, "", claims.WIDE))
    assert (verify_text(text)["verdict"] == "proved") == is_proved


@pytest.mark.parametrize(("least", "is_proved"), [(2**20, True), (2**30, False)])
def test_offsets_that_overflow_wherever_the_assumes_hold_are_not_excused(
    verify_text, least, is_proved
):
    sides = (assume("sgt", least) + each for each in NARROWED)
    report = verify_text(log("tritonamdgpu-canonicalize-pointers", *sides))
    assert (report["verdict"] == "proved") == is_proved


def test_an_option_wins_over_the_configuration(verify_text, tmp_path):
    config, text = tmp_path / "pyproject.toml", LOGS["distinct-pointers"]
    config.write_text('[tool.layoutcheck]\nno-assume = ["distinct-pointers"]\n')
    assert verify_text(text, "--config", config)["verdict"] == "refuted"
    assert (
        verify_text(text, "--config", config, "--assume", "distinct-pointers")["verdict"]
        == "proved"
    )
    config.write_text('[tool.layoutcheck]\nassume = ["distinct-pointers"]\n')
    text = log("triton-licm", *LOAD_PAST_STORE)
    assert verify_text(text, "--config", config)["verdict"] == "proved"
    assert (
        verify_text(text, "--config", config, "--no-assume", "distinct-pointers")["verdict"]
        == "refuted"
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--assume", "distinct"), "did you mean distinct-pointers?"),
        (("--no-assume", "zzz"), "the assumptions are distinct-pointers, "),
        (("--assume", "some-number", "--no-assume", "some-number"), "both assumed and not"),
    ],
)
def test_a_wrong_choice_is_an_error(verify_text, options, words):
    (finding,) = verify_text(kernel(KEPT), *options)["findings"]
    assert finding["verdict"] == "error"
    assert words in f"{finding['message']} {finding['help']}"


def test_a_misspelt_name_in_the_configuration_is_an_error(verify_text, tmp_path):
    config = tmp_path / "pyproject.toml"
    config.write_text('[tool.layoutcheck]\nassume = ["distinct-pointer"]\n')
    (finding,) = verify_text(kernel(KEPT), "--config", config)["findings"]
    assert (finding["verdict"], finding["file"]) == ("error", str(config))
    assert "no assumption is named" in finding["message"]


def test_the_api_grants_and_withdraws():
    chosen = frozenset({api.Assumption.DISTINCT_POINTERS})
    granted = api.verify_text(log("triton-licm", *LOAD_PAST_STORE), api.Options(assume=chosen))
    assert granted.verdict is api.Verdict.PROVED
    withdrawn = api.verify_text(LOGS["distinct-pointers"], api.Options(no_assume=chosen))
    assert withdrawn.verdict is api.Verdict.REFUTED
