"""Edits of real lowered code that look like the original to a reader who skips a detail.

`test_lowerings` proves each log as it was recorded.
"""

import re

import pytest
from lowered_samples import AT, V, constant, edited

STEP, RESULTS, BYTES = "one_step-3.9.0", "two_results-3.9.0", "byte_minimum-3.9.0"
SLOTS, CALLS, INTEGERS = "any_slot-3.8.0", "calls-fp32-80-3.8.0", "integers-3.9.0"
BUFFERS, SATURATED = "arith-fp32-gfx942-3.9.0", "saturated-3.9.0"
PRODUCTS, REMAINDERS = "random_scan-3.9.0", "vector-45eeed"
STEP_OF = "(!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8"
SPLAT = rf"%49 = llvm\.bitcast %48 : i8 to i8 {AT}"
ABS = rf'"llvm\.intr\.abs"\(({V})\).* -> i32'
FLOOR = rf"llvm\.call @__nv_floorf\(({V})\) : .* -> f32"
FUNCTION_ATTRIBUTES = r"attributes \{(?=.*nvvm\.kernel)"


def detour(distance, first="inbounds", second=""):
    """Takes the address of a store to shared memory `distance` bytes away and back."""
    return (
        rf"%134( = llvm\.getelementptr .*){AT}",
        constant("there", distance)
        + constant("back", -distance)
        + rf"%at\1\2\n%far = llvm.getelementptr {first} %at[%there] : {STEP_OF} \2\n"
        + rf"%134 = llvm.getelementptr {second} %far[%back] : {STEP_OF} \2",
    )


def in_callee(distance):
    """Places a callee in the last 16 of 32 bytes. It takes its base `distance` away and back."""
    return (
        (
            r"%([15]) = (llvm\.mlir\.addressof.*)",
            r"%t\1 = \2\n%\1 = llvm.getelementptr %t\1[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8",
            0,
        ),
        (
            rf"(%s_157 = llvm\.getelementptr inbounds )%s_116(.*){AT}",
            constant("there", distance)
            + constant("back", -distance)
            + rf"%far = llvm.getelementptr inbounds %s_116[%there] : {STEP_OF} \3\n"
            + rf"%near = llvm.getelementptr %far[%back] : {STEP_OF} \3\n\1%near\2\3",
        ),
    )


def through_a_pair(filler):
    """Takes a byte through the low half of 16 bits, whose high half is `filler`."""
    return (
        SPLAT,
        constant("i", 0) + rf"%v = llvm.mlir.{filler} : vector<2xi8>\n"
        r"%w = llvm.insertelement %48, %v[%i : i32] : vector<2xi8> \1\n"
        r"%both = llvm.bitcast %w : vector<2xi8> to i16 \1\n"
        r"%49 = llvm.trunc %both : i16 to i8 \1",
    )


def beside(instruction):
    """Takes a byte through a vector, whose other lane is an instruction on that byte."""
    return (
        SPLAT,
        constant("i", 0) + constant("j", 1) + rf"%other = llvm.{instruction} : i8 \1\n"
        r"%v = llvm.mlir.undef : vector<2xi8>\n"
        r"%w = llvm.insertelement %48, %v[%i : i32] : vector<2xi8> \1\n"
        r"%x = llvm.insertelement %other, %w[%j : i32] : vector<2xi8> \1\n"
        r"%both = llvm.bitcast %x : vector<2xi8> to i16 \1\n"
        r"%49 = llvm.trunc %both : i16 to i8 \1",
    )


def chosen_if_equal(value):
    """Of a byte and `value` in either order, takes the one that is not `value`."""
    return (
        SPLAT,
        r"%is = llvm.trunc %3 : i32 to i1\n%junk = llvm.mlir.undef : i8\n"
        rf"%p = llvm.select %is, {value}, %48 : i1, i8 \1\n"
        rf"%q = llvm.select %is, %48, {value} : i1, i8 \1\n"
        rf'%same = llvm.icmp "eq" %p, {value} : i8 \1\n%49 = llvm.select %same, %q, %p : i1, i8 \1',
    )


def extended_by_lane(odd):
    return (
        rf"%46 = llvm\.zext %44 : i8 to i32 {AT}",
        rf"%even = llvm.zext %44 : i8 to i32 \1\n%odd = llvm.{odd} %44 : i8 to i32 \1\n"
        r"%is = llvm.trunc %3 : i32 to i1\n%46 = llvm.select %is, %odd, %even : i1, i32 \1",
    )


def first_lane(where):
    """Adds the id of the first lane, read `where` only odd lanes run or after that, to a range."""
    read = r"%first = rocdl.readfirstlane %id : i32\n"
    return (
        rf"({V})( = llvm\.add {V}, ){V}( : i32 ){AT}",
        constant("none", 0) + r"%id = rocdl.workitem.id.x : i32\n"
        r"%odd = llvm.trunc %id : i32 to i1\n"
        + read * (where == "before")
        + r"llvm.cond_br %odd, ^odd, ^all(%none : i32) \4\n^odd:\n"
        + read * (where == "inside")
        + r"llvm.br ^all(%first : i32) \4\n^all(%more: i32):\n\1\2%more\3\4",
    )


def low_byte(type_):
    """Loads the low byte of a word from shared memory again, and takes it for zero-extended."""
    return (
        rf"%202( = llvm\.extractvalue .*){AT}",
        constant("high", -256) + r"%word\1\2\n%top = llvm.and %word, %high : i32 \2\n"
        r"%own = llvm.getelementptr %157[%160] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32 \2\n"
        rf'%low = llvm.inline_asm has_side_effects "ld.shared.{type_} $0, [ $1 + 0 ];", "=r,r"'
        r" %own : (!llvm.ptr<3>) -> i32 \2\n%202 = llvm.or %top, %low : i32 \2",
    )


def past_the_address(offset):
    return (
        rf"%134( = llvm\.getelementptr .*){AT}((?s:.*)st\.shared.* \$0 \+ )0",
        constant("back", -16)
        + rf"%at\1\2\n%134 = llvm.getelementptr %at[%back] : {STEP_OF} \2\g<3>{offset}",
    )


def for_zero(code):
    """Replaces the constant 0 that starts a range by `code`."""
    return (r"%2 = llvm\.mlir\.constant.*", code)


def unused(code):
    """Adds to a sum of floats a value that nothing reads. `%n` is data, `%id` the thread's id."""
    start = r"%n = llvm.bitcast %92 : f32 to i32", "%id = nvvm.read.ptx.sreg.tid.x : i32"
    lines = "".join(rf"{line} \1\n" for line in (*start, f"%unused = llvm.{code} : i32"))
    return rf"%97 = llvm\.fadd .* {AT}", constant("two", 2) + lines + r"\g<0>"


def unused_remainder(operands):
    """Adds a remainder that nothing reads to the code of one of `a` by `b`."""
    return (
        rf"({V}) = llvm\.srem (?P<a>{V}), (?P<b>{V}) : i32 (?P<at>{AT})",
        rf"%unused = llvm.srem {operands} : i32 \g<at>\n\g<0>",
    )


def half_of_product(lane):
    """Takes a `bf16` product from one half of the rounded `f32`, by way of a vector."""
    return (
        rf"%1125 = llvm\.trunc .*{AT}",
        constant("lane", lane) + r"%halves = llvm.bitcast %1123 : i32 to vector<2xi16> \1\n"
        r"%1125 = llvm.extractelement %halves[%lane : i32] : vector<2xi16> \1",
    )


def with_fold_of_nothing(kind, identity):
    """A fold of bytes that also takes in what `redux` makes of its own identity in every lane."""
    sign = kind[0]
    log = edited(
        BYTES,
        (r"llvm\.zext %44", f"llvm.{'sext' if sign == 's' else 'zext'} %44"),
        (
            rf"umin (%46.*\n)\s*%48( = llvm\.trunc .*){AT}",
            rf"{kind.removeprefix('s')} \1%all\2\3\n"
            + constant("identity", identity)
            + rf"%wide = nvvm.redux.sync {kind.removeprefix('s')} %identity, %45 : i32 -> i32 \3\n"
            r"%none = llvm.trunc %wide : i32 to i8 \3\n"
            rf"%48 = llvm.intr.{kind}(%all, %none) : (i8, i8) -> i8 \3",
        ),
    )
    return log.replace("arith.minui", f"arith.{kind[1:]}{sign}i")


BASE = r"%base = llvm.mlir.addressof @global_smem : !llvm.ptr<3>\n"
WRONG = {
    # One instruction, or none
    "an absolute value left out": (STEP, (ABS, r"llvm.bitcast \1 : i32 to i32", 0)),
    "an absolute value that may be poison": (STEP, ("poison = false", "poison = true", 0)),
    "an absolute value by a mask": (STEP, (ABS, r"llvm.and \1, %26 : i32", 0)),
    "a sum with a constant for a floor": (
        STEP,
        ("%3 = ", constant("half", "5.000000e-01", "f32") + "%3 = "),
        (FLOOR, r"llvm.fadd \1, %half : f32", 0),
    ),
    "a float's absolute value by another mask": (
        "byte_sign-3.9.0",
        (r"constant\(127 : i8", "constant(63 : i8", 0),
    ),
    "a bitcast that swaps halves": (
        STEP,
        (
            rf"%(6[89]) = llvm\.bitcast ({V}) : i32 to f32 {AT}",
            r"%v\1 = llvm.bitcast \2 : i32 to vector<2xi16> \3\n"
            r"%w\1 = llvm.shufflevector %v\1, %v\1 [1, 0] : vector<2xi16> \3\n"
            r"%\1 = llvm.bitcast %w\1 : vector<2xi16> to f32 \3",
            0,
        ),
    ),
    "a saturating integer sum for floats": (
        STEP,
        (
            rf"%(9[67]) = llvm\.fadd ({V}), ({V}) : f32 {AT}",
            r"%a\1 = llvm.bitcast \2 : f32 to i32 \4\n%b\1 = llvm.bitcast \3 : f32 to i32 \4\n"
            r"%c\1 = llvm.intr.uadd.sat(%a\1, %b\1) : (i32, i32) -> i32 \4\n"
            r"%\1 = llvm.bitcast %c\1 : i32 to f32 \4",
            0,
        ),
    ),
    "rounding to nearest for towards zero": (
        STEP,
        (rf'llvm\.inline_asm .*cvt\.rz.*" ({V}) : .* -> f16', r"llvm.fptrunc \1 : f32 to f16", 0),
    ),
    "a region's cast to another width": ("narrowed-3.9.0", (r"\bi8\b", "i16", 0)),
    # The kernel's own code
    "the results of assembly swapped": (
        RESULTS,
        (r"(extractvalue %6[14])\[0\](.*\n.*)\[1\]", r"\1[1]\2[0]", 0),
    ),
    "another constant for packed assembly": (
        RESULTS,
        (
            r"%105 = llvm\.insertelement %96",
            constant("c", 4, "i16") + "%105 = llvm.insertelement %c",
        ),
    ),
    "a constant operand of packed assembly first": (RESULTS, ("%102, %107", "%107, %102")),
    "a function's argument cut short": (
        RESULTS,
        (
            rf"%(\d+) = (llvm\.call @__nv_popc)\(({V})\)(.*){AT}",
            r"%a\1 = llvm.trunc \3 : i32 to i8 \5\n%b\1 = llvm.zext %a\1 : i8 to i32 \5\n"
            r"%\1 = \2(%b\1)\4\5",
            0,
        ),
    ),
    # Poison that spreads over a word
    "a byte packed with poison": (BYTES, through_a_pair("poison")),
    "a byte packed with a sum that may overflow": (BYTES, beside("add %48, %48 overflow<nsw>")),
    "a byte packed with a cut that may drop bits": (
        BYTES,
        beside("trunc %wide overflow<nuw>"),
        (rf"(%other = .*) : i8 {AT}", r"%wide = llvm.sext %48 : i8 to i32 \2\n\1 : i32 to i8 \2"),
    ),
    "a byte packed with a shift by data": (BYTES, beside("shl %48, %48")),
    "a byte packed with a lane that no shuffle picks": (
        BYTES,
        through_a_pair("undef"),
        (
            rf"%both = llvm\.bitcast %w (.*){AT}",
            r"%x = llvm.shufflevector %w, %w [0, -1] : vector<2xi8> \2\n%both = llvm.bitcast %x \1\2",
        ),
    ),
    "an address in bounds by way of one past the end": (SLOTS, detour(4096)),
    "an address in bounds from one before the start": (SLOTS, detour(-4096, "", "inbounds")),
    "an undefined value that is taken to equal itself": (BYTES, chosen_if_equal("%junk")),
    # A division is undefined even if nothing reads it
    "an unused quotient by data in a sum of floats": (STEP, unused("sdiv %two, %n")),
    "an unused remainder by the thread's id": (STEP, unused("urem %two, %id")),
    "an unused remainder the other way round": (REMAINDERS, unused_remainder(r"\g<b>, \g<a>")),
    # A bf16 is the upper half of an f32
    "the low half of a product": (PRODUCTS, ("trunc %1124", "trunc %1123")),
    "the low lane of a product": (PRODUCTS, half_of_product(0)),
    "a factor in the low half": (PRODUCTS, ("bitcast %1105", "bitcast %1103")),
    # Types
    "a step by a vector of bits": (
        INTEGERS,
        (r"(-> !llvm\.ptr<1>, )i32", r"\1vector<4xi1>", 0),
    ),
    "a range with high bits in its second field": (
        "float_range-3.9.0",
        (r"(%(?:60 = llvm.mlir.undef|6[012]\[\d\]) : !llvm\.struct<\(i32, )i32", r"\1i64", 0),
        (
            r"%62 = llvm\.insertvalue %59",
            constant("high", 2**32, "i64") + r"%low = llvm.zext %59 : i32 to i64\n"
            r"%wide = llvm.or %low, %high : i64\n%62 = llvm.insertvalue %wide",
        ),
        ("%64 : i32 to f32", "%64 : i64 to f32"),
    ),
    "a ballot of half the wave": (
        "wave_votes-3.7.1",
        (
            rf"%53 = (rocdl\.ballot %52) : i64 {AT}",
            r"%half = \1 : i32 \2\n%53 = llvm.zext %half : i32 to i64 \2",
        ),
    ),
    "bytes extended in two ways for one minimum": (BYTES, extended_by_lane("sext")),
    "the address of shared memory as a number": (
        SLOTS,
        for_zero(
            BASE + '%2 = llvm.inline_asm "mov.b32 $0, $1;", "=r,r" %base : (!llvm.ptr<3>) -> i32'
        ),
    ),
    "an address that is taken to wrap round": (
        SLOTS,
        for_zero(
            BASE + constant("back", -4) + rf"%at = llvm.getelementptr %base[%back] : {STEP_OF}\n"
            r'%is = llvm.icmp "ult" %at, %base : !llvm.ptr<3>\n%2 = llvm.zext %is : i1 to i32'
        ),
    ),
    "a quotient that overflows": (
        SLOTS,
        for_zero(
            constant("least", -(2**31)) + constant("all", -1) + "%2 = llvm.srem %least, %all : i32"
        ),
    ),
    # Assembly
    "a pointer copied as 32 bits": (
        INTEGERS,
        (
            r"llvm\.bitcast %arg0 : (\S+) to",
            r'llvm.inline_asm "mov.b32 $0, $1;", "=r,r" %arg0 : (\1) ->',
        ),
    ),
    "a global address in 32 bits": (INTEGERS, ('"r,l,b"', '"r,r,b"')),
    "an operand that the result overwrites": (
        "atomics-i32-90-3.9.0",
        (r'(atom\.global.*)"=r,l,r(,b)?"', r'\1"=r,l,0\2"'),
    ),
    "assembly that overwrites its input": (
        BYTES,
        (
            SPLAT,
            r'%no = llvm.inline_asm has_side_effects "mov.b16 $0, 0;", "c" %48'
            r" : (i8) -> !llvm.void \1\n\g<0>",
        ),
    ),
    "an offset in octal": (SLOTS, past_the_address("016")),
    "a load past the coherent caches": (INTEGERS, (r"ld\.global", "ld.global.nc", 0)),
    # Attributes
    "a call that is said to have no effect": (
        CALLS,
        (
            r"(llvm\.call @.* \{allocation.offset = 0 : i32)",
            r"\1, memory_effects = #llvm.memory_effects<other = none, argMem = none,"
            r" inaccessibleMem = none, errnoMem = none, targetMem0 = none, targetMem1 = none>",
            0,
        ),
    ),
    "a store that is said not to alias its load": (
        "local-073564",
        (r"(llvm\.store .* \{)", r"\1alias_scopes = [SCOPE], ", 0),
        (
            rf"llvm\.load {V}(?= :)|ds\.read\.tr\S+ {V}(?= :)",
            r"\g<0> {noalias_scopes = [SCOPE]}",
            0,
        ),
        ("SCOPE", '#llvm.alias_scope<id = "a", domain = <id = "d">>', 0),
    ),
    "fewer threads than the kernel has": (SLOTS, ("array<i32: 64>", "array<i32: 32>")),
    "a function that is said not to return": (
        CALLS,
        (r'passthrough = \["noinline"', r'\g<0>, "noreturn"'),
    ),
    "a function that is said to see no NaN": (
        STEP,
        (FUNCTION_ATTRIBUTES, r'\g<0>passthrough = [["no-nans-fp-math", "true"]], '),
    ),
    "a pointer that is said to be aligned": (
        STEP,
        (r"%arg0: !llvm\.ptr<1> \{", r"\g<0>llvm.align = 1024 : i64, "),
    ),
    "a store that is said to be aligned": (
        "local-073564",
        (r"(llvm\.store .*alignment = )16", r"\g<1>4096", 0),
    ),
    "a buffer that adds the thread's id": (
        BUFFERS,
        (r"constant\(159744 ", f"constant({159744 | 1 << 23} ", 0),
        (r"constant\(0 : i16", "constant(4 : i16", 0),
    ),
    "a buffer that is swizzled": (BUFFERS, (r"constant\(0 : i16", "constant(-32764 : i16", 0)),
    "a stride that reaches the bit that swizzles": (
        "strided-3.4.0",
        (r"constant\(16383 ", "constant(-1 "),
    ),
    # State of the wave
    "another rounding mode": (SATURATED, (r"constant\(1473 ", "constant(2049 ")),
    "the first of the lanes that branch": ("wave_votes-3.7.1", first_lane("inside")),
    # Guards that only a wider access or a narrower sum meets
    "one compare-and-swap for two": (
        "swapped-3.9.0",
        (
            rf"(?s)%96 = llvm\.mlir\.undef : i32 {AT}.*?(%104 = )",
            constant("i", 0)
            + constant("j", 1)
            + r"%v = llvm.mlir.undef : vector<2xi32>\n"
            + "".join(
                rf"%{n}0 = llvm.insertelement %{a}, %v[%i : i32] : vector<2xi32> \1\n"
                rf"%{n}1 = llvm.insertelement %{a + 1}, %{n}0[%j : i32] : vector<2xi32> \1\n"
                rf"%{n} = llvm.bitcast %{n}1 : vector<2xi32> to i64 \1\n"
                for n, a in (("old", 85), ("new", 87))
            )
            + r"%97 = llvm.cmpxchg %83, %old, %new monotonic monotonic : !llvm.ptr<1>, i64 \1\n"
            r"%98 = llvm.extractvalue %97[0] : !llvm.struct<(i64, i1)> \1\n"
            r"%got = llvm.bitcast %98 : i64 to vector<2xi32> \1\n"
            r"%99 = llvm.extractelement %got[%i : i32] : vector<2xi32> \1\n"
            r"%103 = llvm.extractelement %got[%j : i32] : vector<2xi32> \1\n\2",
        ),
    ),
    "counts added up in 6 bits": (
        "two_bins-3.9.0",
        (
            rf"%76 = llvm\.add %62, %75 : i32 {AT}",
            r"%a = llvm.trunc %62 : i32 to i6 \1\n%b = llvm.trunc %75 : i32 to i6 \1\n"
            r"%c = llvm.add %a, %b : i6 \1\n%76 = llvm.zext %c : i6 to i32 \1",
        ),
    ),
    "a signed byte taken for an unsigned one": (SLOTS, low_byte("s8")),
}
RIGHT = {
    "an unused quotient by two in a sum of floats": (STEP, unused("sdiv %n, %two")),
    "an unused remainder of the thread's id": (STEP, unused("urem %id, %two")),
    "an unused copy of a remainder": (REMAINDERS, unused_remainder(r"\g<a>, \g<b>")),
    "the high lane of a product": (PRODUCTS, half_of_product(1)),
    "a byte packed with an undefined one": (BYTES, through_a_pair("undef")),
    "a byte packed with a sum that may wrap": (BYTES, beside("add %48, %48")),
    "an address by way of one past the end": (SLOTS, detour(4096, "")),
    "an address in bounds by way of another": (SLOTS, detour(-8, "inbounds", "inbounds")),
    "bytes extended twice in one way": (BYTES, extended_by_lane("zext")),
    "the first of all lanes": ("wave_votes-3.7.1", first_lane("before")),
    "a byte that equals itself": (BYTES, chosen_if_equal("%48")),
    "an unsigned byte": (SLOTS, low_byte("u8")),
    "an offset in decimal": (SLOTS, past_the_address("16")),
}


@pytest.mark.parametrize("what", WRONG)
def test_a_lookalike_is_not_proved(verify_text, what):
    assert verify_text(edited(*WRONG[what]))["verdict"] in ("partial", "refuted")


@pytest.mark.parametrize("what", RIGHT)
def test_its_right_twin_is_proved(verify_text, what):
    assert verify_text(edited(*RIGHT[what]))["verdict"] == "proved"


@pytest.mark.parametrize(("distance", "verdict"), [(0, "proved"), (24, "partial")])
def test_a_callee_stays_in_bounds_where_it_is_placed(verify_text, distance, verdict):
    log = re.sub(
        r"(call @.*allocation.offset = )0", r"\g<1>16", edited(CALLS, *in_callee(distance))
    )
    assert verify_text(log.replace("ttg.shared = 16", "ttg.shared = 32"))["verdict"] == verdict


@pytest.mark.parametrize(
    ("kind", "identity", "verdict"),
    [("umin", -1, "proved"), ("smin", 2**31 - 1, "partial"), ("smax", -(2**31), "partial")],
)
def test_a_signed_identity_does_not_survive_a_cut(verify_text, kind, identity, verdict):
    assert verify_text(with_fold_of_nothing(kind, identity))["verdict"] == verdict
