"""A claim is not proved from a test that was not made, or from more than the report names."""

import pytest
from claim_programs import ALIGNED, V4, kernel, outcome

INT_POINTERS = f"tensor<256x!tt.ptr<i32>, {V4}>"
SCATTER = """%to = tt.addptr %os, %h : PTRS, INTS
    %v = tt.load %out : PTRS
    tt.store %to, %v : PTRS"""
CLEAR = """%to = tt.addptr %o, %h : !tt.ptr<f32>, i32
    %zero = arith.constant 0.0 : f32
    tt.store %to, %zero : !tt.ptr<f32>"""


def hint(number, name="divisibility"):
    return f"{{tt.{name} = dense<{number}> : tensor<1xi32>}}"


def splat(name, number):
    return f"%{name} = arith.constant dense<{number}> : INTS\n"


def either_way(first):
    """The division runs only if the first test fails."""
    return f"""%first = arith.cmpi {first} : i32
        cf.cond_br %first, ^yes, ^maybe
        ^maybe:
        %ratio = arith.divui %m, %n : i32
        %second = arith.cmpi sgt, %ratio, %c0 : i32
        cf.cond_br %second, ^yes, ^rest
        ^yes:
        %some = arith.cmpi ne, %n, %c0 : i32
        %count = arith.extui %some : i1 to i32
        scf.for %h = %c0 to %count step %c1 : i32 {{
        {CLEAR}
        }} GAINED
        cf.br ^rest
        ^rest:"""


def odd_lanes(other):
    return f"""%poison = ub.poison : INTS
        %odd = arith.trunci %i : INTS to BITS
        %h = arith.select %odd, %ns, {other} GAINED : BITS, INTS
        %from = tt.addptr %xs, %h : PTRS, INTS
        %v = tt.load %from, %odd : PTRS
        tt.store %out, %v, %odd : PTRS"""


def even_lanes_spoilt(making):
    """All elements of `%h` are equal, but for those in which `%a` is poison."""
    return f"""%odd = arith.trunci %i : INTS to BITS
        {splat("ones", 1)}%low = arith.andi %i, %ones : INTS
        %ps = tt.bitcast %out : PTRS -> {INT_POINTERS}
        %a = {making}
        %none = arith.subi %a, %a : INTS
        %h = arith.addi %none, %ns GAINED : INTS
        %from = tt.addptr %xs, %h : PTRS, INTS
        %v = tt.load %from, %odd : PTRS
        tt.store %out, %v, %odd : PTRS"""


def two_calls(pure):
    call = f'tt.extern_elementwise %f {{libname = "a", libpath = "a.bc", pure = {pure}, symbol = "__nv_sinf"}} : (f32) -> f32'
    calls = "".join(f"%{x} = {call}\n%{x}i = arith.bitcast %{x} : f32 to i32\n" for x in "ab")
    return (
        f"%f = arith.sitofp %n : i32 to f32\n{calls}%h = arith.subi %ai, %bi GAINED : i32\n{CLEAR}"
    )


def sum_with(lines):
    return f"{lines}\n%h = arith.addi %i, %z GAINED : INTS\n{SCATTER}"


def packed_atomic(start):
    halves = f"tensor<256xf16, {V4}>"
    return f"""{splat("start", start)}%at = arith.addi %i, %start : INTS
        %p = tt.bitcast %x : !tt.ptr<f32> -> !tt.ptr<f16>
        %ones = arith.constant dense<1.0> : {halves}
        %r = amdg.buffer_atomic_rmw fadd, relaxed, gpu, %ones, %p[%at] GAINED : !tt.ptr<f16> -> {halves}"""


# The attribute, a body on which it is false, and one on which it is true
GAINS = {
    "a test on the other way": ('{"ttg.must-execute"}', either_way("eq, %n, %c0"), either_way("eq, %n, %c4")),
    "a run that a remainder cuts": (
        hint(256),
        splat("z", 1001) + f"%h = arith.remsi %i, %z GAINED : INTS\n{SCATTER}",
        sum_with(splat("z", 1024)),
    ),
    "a constant that Triton does not see": (
        hint(16),
        sum_with("%z = arith.subi %i, %i : INTS"),
        sum_with("%z = arith.muli %ms, %ns : INTS"),
    ),
    "a group that starts with poison": (hint(2, "constancy"), odd_lanes("%poison"), odd_lanes("%ns")),
    "a group that starts with an unsigned overflow": (
        hint(2, "constancy"),
        *(even_lanes_spoilt(f"arith.subi %low, %ones {flag} : INTS") for flag in ("overflow<nuw>", "")),
    ),
    "a group that starts with a masked lane": (
        hint(2, "constancy"),
        *(even_lanes_spoilt(f"tt.load %ps, %odd{fill} : {INT_POINTERS}") for fill in ("", ", %ones")),
    ),
    "a packed atomic across two words": ("{contiguity = 2 : i32}", packed_atomic(1), packed_atomic(2)),
    "two calls that are not pure": (hint(2), two_calls("false"), two_calls("true")),
}  # fmt: skip


@pytest.fixture
def gaining(verify_pair):
    def check(attributes, body, callee=""):
        module = kernel(body, callee=callee)
        return verify_pair(*(module.replace("GAINED", each) for each in ("", attributes)))

    return check


@pytest.mark.parametrize("name", GAINS)
def test_only_the_true_claim_is_proved(gaining, name):
    attributes, wrong, right = GAINS[name]
    assert outcome(gaining(attributes, right)) == ("proved",)
    assert gaining(attributes, wrong)["verdict"] in ("refuted", "unknown")


def test_a_hint_below_an_assert_says_nothing_of_a_call_above_it(gaining):
    callee = f"tt.func private @f(%o: !tt.ptr<f32>, %h: i32 GAINED) {{\n{CLEAR}\ntt.return\n}}"
    call = "tt.call @f(%o, %bit) : (!tt.ptr<f32>, i32) -> ()"
    body = f"""%rare = arith.constant 12345 : i32
        %is_rare = arith.cmpi eq, %n, %rare : i32
        %is_usual = arith.cmpi ne, %n, %rare : i32
        %all_usual = tt.splat %is_usual : i1 -> BITS
        %bit = arith.extui %is_rare : i1 to i32
        ABOVE
        tt.assert %all_usual, "usual" : BITS
        %h = arith.extui %is_rare {hint(16)} : i1 to i32
        {CLEAR}
        BELOW"""
    for above, below, verdict in (("", call, "proved"), (call, "", "refuted")):
        placed = body.replace("ABOVE", above).replace("BELOW", below)
        assert gaining(ALIGNED, placed, callee)["verdict"] == verdict


def test_a_mask_does_not_guard_a_hint_on_the_fill(verify_pair):
    pointers = INT_POINTERS
    hinted = f"%h = arith.muli %ns, %i {hint(4, 'constancy')} : INTS"

    def module(outside, inside, fill):
        return kernel(f"""%g = arith.cmpi eq, %n, %c0 : i32
            %gs = tt.splat %g : i1 -> BITS
            %p = tt.bitcast %out : PTRS -> {pointers}
            %plain = arith.muli %ns, %i : INTS
            {outside}
            scf.if %g {{
              {inside}
              tt.store %p, %h : {pointers}
            }}
            %v = tt.load %p, %gs, {fill} : {pointers}
            tt.store %p, %v : {pointers}""")

    before = module("", hinted, "%plain")
    assert outcome(verify_pair(before, module(hinted, "", "%plain"))) == ("proved",)
    assert outcome(verify_pair(before, module(hinted, "", "%h"))) == ("refuted", "hint-untrue")


@pytest.mark.parametrize("dividend", ["%i", "%moved"])
def test_each_argument_whose_sign_a_proof_needs_is_named(gaining, dividend):
    body = f"""{splat("top", 31)}{splat("size", 256)}%moved = arith.addi %i, %ms : INTS
        %wrapped = arith.remsi {dividend}, %size : INTS
        %sign = arith.shrsi %ns, %top : INTS
        %back = arith.muli %sign, %i : INTS
        %h = arith.addi %wrapped, %back GAINED : INTS
        {SCATTER}"""
    (run,) = gaining(hint(4, "contiguity"), body)["passes"]
    assert "nonnegative-arguments: %n is not negative" in run["assumptions"]


def test_a_hint_that_lost_its_guard_does_not_turn_off_its_own_use(verify_pair):
    def module(outside, inside, tested):
        return kernel(f"""%g = arith.cmpi eq, %m, %c0 : i32
            %plain = arith.addi %n, %c256 : i32
            {outside}
            scf.if %g {{
              {inside}
              {CLEAR}
            }}
            %top = arith.constant 31 : i32
            %low = arith.shli {tested}, %top : i32
            %odd = arith.cmpi ne, %low, %c0 : i32
            %one = arith.constant 1.0 : f32
            tt.store %x, %one, %odd : !tt.ptr<f32>""")

    hinted = f"%h = arith.addi %n, %c256 {hint(16)} : i32"
    before = module("", hinted, "%plain")
    assert outcome(verify_pair(before, module(hinted, "", "%plain"))) == ("proved",)
    assert outcome(verify_pair(before, module(hinted, "", "%h"))) == ("refuted", "hint-untrue")


def test_only_the_befores_arithmetic_is_taken_not_to_overflow(verify_pair):
    wraps = """%big = arith.constant 65536 : i32
        %high = arith.muli %n, %big : i32
        %nothing = arith.muli %high, %big : i32
        %h = arith.addi %n, %nothing GAINED : i32
        """
    after = kernel(wraps.replace("GAINED", hint(16)) + CLEAR)
    assert outcome(verify_pair(kernel(wraps.replace("GAINED", "") + CLEAR), after)) == ("proved",)
    assert verify_pair(kernel(CLEAR.replace("%h", "%n")), after)["verdict"] == "unknown"
