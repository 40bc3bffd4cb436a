"""A step that changes only a called function is proved from that function, or else checked whole."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.driver import log_checker

HEADER = "// -----// IR Dump Before CanonicalizerPass: canonicalize ('tt.func' operation: @f) //----- //\n"
PADDING = "".join(f"    %unused{n} = arith.muli %n, %n : i32\n" for n in range(40))
TWICE, SHIFTED = "%r = arith.addi %x, %x : i32", "%r = arith.muli %x, %two : i32"


def function(name, body, attributes=""):
    return f"""  tt.func private @{name}(%x: i32{attributes} loc("x"(#loc1))) -> i32 {{
    %zero = arith.constant 0 : i32
    %two = arith.constant 2 : i32
    {body}
    tt.return %r : i32
  }}
"""


def module(f, g=TWICE, given="arith.addi %n, %n : i32", attributes=""):
    return f"""module {{
  tt.func public @kernel(%out: !tt.ptr<i32>, %n: i32) {{
{PADDING}    %given = {given}
    %a = tt.call @f(%given) : (i32) -> i32
    %b = tt.call @g(%n) : (i32) -> i32
    %sum = arith.addi %a, %b : i32
    tt.store %out, %sum : !tt.ptr<i32>
    tt.return
  }}
{function("f", f, attributes)}{function("g", g)}}}
#loc1 = loc("k.py":1:1)
"""


def log(*modules):
    return "".join(HEADER + each for each in modules)


def values(report):
    return [run["values"] for run in report["passes"]]


@pytest.fixture
def whole_reads(monkeypatch):
    sections, real = [], log_checker.modules_of

    def counting(section, in_log):
        sections.append(section)
        return real(section, in_log)

    monkeypatch.setattr(log_checker, "modules_of", counting)
    return sections


@pytest.mark.parametrize("options", [(), ("--certify",)])
def test_only_the_first_snapshot_is_read_whole(verify_text, whole_reads, options):
    last = module(SHIFTED, SHIFTED)
    text = log(module(TWICE), module(SHIFTED).replace("#loc1", "#loc7"), last, last)
    report = verify_text(text, *options)
    assert values(report) == ["proved", "proved", "unchanged"]
    assert len(whole_reads) == 1
    assert [run.get("certified") for run in report["passes"][:2]] == [bool(options) or None] * 2


def test_a_wrong_callee_is_refuted_in_its_own_snapshot_after_right_ones(verify_text):
    wrong = "%r = arith.muli %x, %x : i32"
    text = log(module(TWICE), module(SHIFTED), module(SHIFTED, wrong), module(TWICE, wrong))
    report = verify_text(text)
    assert values(report) == ["proved", "refuted", "proved"]
    assert report["passes"][2]["line"] < report["findings"][0]["line"] <= 3 * text.count("\n") / 4


def test_a_callee_may_be_given_poison(verify_text):
    zero, product = "%r = arith.addi %zero, %zero : i32", "%r = arith.muli %x, %zero : i32"
    plain, spoilt = (module(f, given="ub.poison : i32") for f in (zero, product))
    assert values(verify_text(log(spoilt, plain))) == ["proved"]
    assert values(verify_text(log(plain, spoilt))) == ["refuted"]


def test_a_callee_is_compared_though_another_changed_callee_hides_it(verify_text):
    ignoring = "%unused = tt.call @g(%x) : (i32) -> i32\n    "
    before = module(ignoring + TWICE)
    after = module(ignoring + SHIFTED, "%r = arith.addi %x, %two : i32")
    assert values(verify_text(log(before, after))) == ["refuted"]


def test_a_change_that_is_right_only_for_the_callers_is_proved_whole(verify_text):
    folded = "%r = arith.addi %two, %two : i32"
    before, after = (module(f, given="arith.constant 2 : i32") for f in (TWICE, folded))
    assert values(verify_text(log(before, after))) == ["proved"]


def test_a_callee_may_not_gain_a_promise(verify_text):
    after = module(SHIFTED, attributes=" {tt.divisibility = 16 : i32}")
    assert values(verify_text(log(module(TWICE), after))) == ["refuted"]


def test_a_location_number_in_a_string_counts(verify_text):
    printing = 'tt.print "(#loc{})" {{hex = false, isSigned = array<i32>}}\n    '.format
    before, after = module(TWICE, printing(2) + TWICE), module(SHIFTED, printing(3) + TWICE)
    assert values(verify_text(log(before, after))) != ["proved"]


def test_a_damaged_callee_is_an_error_at_its_line(verify_text):
    damaged = "%r = arith.addi %x, %lost : i32"
    text = log(module(TWICE), module(SHIFTED), module(damaged))
    (finding,) = verify_text(text)["findings"]
    assert (finding["verdict"], finding["line"]) == (
        "error",
        text.split("\n").index(f"    {damaged}") + 1,
    )


BODIES = st.sampled_from(
    [TWICE, SHIFTED, "%r = arith.subi %x, %zero : i32", "%r = arith.divsi %two, %x : i32"]
)


@settings(max_examples=15)
@given(st.lists(st.tuples(BODIES, BODIES), min_size=2, max_size=4))
def test_each_verdict_is_that_of_the_whole_modules(verify_text, bodies):
    text = log(*(module(f, g) for f, g in bodies))
    unusual = text.replace("module {", "module  {")
    assert values(verify_text(text)) == values(verify_text(unusual))


def test_a_promise_of_a_parameter_does_not_rule_out_poison(verify_text):
    zero, rest = "%r = arith.addi %zero, %zero : i32", "%r = arith.remsi %x, %two : i32"
    even = " {tt.divisibility = 2 : i32}"
    plain, spoilt = (module(f, given="ub.poison : i32", attributes=even) for f in (zero, rest))
    assert values(verify_text(log(spoilt, plain))) == ["proved"]
    assert values(verify_text(log(plain, spoilt))) == ["refuted"]


def test_a_stray_brace_in_a_callee_cuts_off_the_functions_below(verify_text):
    after = module(SHIFTED)
    closed = after.replace("  tt.func private @g", " }\n other output\n  tt.func private @g")
    assert verify_text(log(module(TWICE), after))["verdict"] == "proved"
    assert verify_text(log(module(TWICE), closed))["verdict"] == "refuted"


def test_a_signature_counts_past_its_first_line(verify_text):
    def taking(body, encoding=""):
        call = "tt.call @f(%given, %t) : (i32, tensor<128xi32>)"
        text = module(body).replace("tt.call @f(%given) : (i32)", call)
        text = text.replace("%n: i32", "%n: i32, %t: tensor<128xi32>")
        return text.replace("(#loc1))", f"(#loc1)),\n %t: tensor<128xi32{encoding}>", 1)

    blocked = "sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]"
    encoded = taking(SHIFTED, f", #ttg.blocked<{{{blocked}}}>")
    assert values(verify_text(log(taking(TWICE), taking(SHIFTED)))) == ["proved"]
    assert values(verify_text(log(taking(TWICE), encoded))) == ["refuted"]


def test_an_internal_fault_on_an_excerpt_leaves_the_step_to_the_whole(verify_text, monkeypatch):
    monkeypatch.setattr("verifier.driver.callees.called_functions", lambda module: 1 / 0)
    assert values(verify_text(log(module(TWICE), module(SHIFTED)))) == ["proved"]


def test_an_assume_that_no_caller_keeps_proves_nothing(verify_text):
    assumed = '%is_two = arith.cmpi eq, %x, %two : i32\n    "llvm.intr.assume"(%is_two) <{op_bundle_sizes = array<i32>}> : (i1) -> ()\n    '
    bodies = [assumed + f"%r = arith.addi {x}, %two : i32" for x in ("%x", "%two")]

    def given(number):
        modules = (module(body, given=f"arith.constant {number} : i32") for body in bodies)
        return values(verify_text(log(*modules)))

    assert given(2) == ["proved"]
    assert given(3) == ["not-covered"]
