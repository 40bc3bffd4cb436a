"""A promise holds only of its own value, in its own function and under its own guards."""

import pytest
from claim_programs import (
    ALIGNED,
    SMALL,
    V4,
    WIDE,
    buffer_load,
    kernel,
    log,
    outcome,
    pointer_load,
)

MUST = '{"ttg.must-execute"}'
FIRST = "%first = arith.cmpi eq, %pid, %c0 : i32\n"
GUARDS = {
    "two ways in": FIRST
    + """%fifth = arith.cmpi eq, %pid, %c4 : i32
        cf.cond_br %first, ^yes, ^maybe
        ^maybe:
        cf.cond_br %fifth, ^yes, ^rest
        ^yes:
        GUARDED
        cf.br ^rest
        ^rest:
        """,
    "a switch": """%case = arith.index_cast %pid : i32 to index
        scf.index_switch %case
        case 0 {
          GUARDED
          scf.yield
        }
        default {
          scf.yield
        }
        """,
    "a mask": FIRST
    + '"ttg.mask"(%first) ({\nGUARDED\n"ttg.mask.return"() : () -> ()\n}) : (i1) -> ()\n',
}
FROM_A_FLOAT = "%float = tt.load %x : !tt.ptr<f32>\n%any = arith.fptosi %float : f32 to i32\n"


def hint(number, name="divisibility"):
    return f"{{tt.{name} = dense<{number}> : tensor<1xi32>}}"


def clear(offset, name="p"):
    return f"""%{name} = tt.addptr %o, {offset} : !tt.ptr<f32>, i32
        %{name}0 = arith.constant 0.0 : f32
        tt.store %{name}, %{name}0 : !tt.ptr<f32>
        """


def loop(bound, mark="GAINED"):
    return f"scf.for %k = %c0 to {bound} step %c1 : i32 {{\n{clear('%k')}}} {mark}\n"


def reduction(name, op, attributes=""):
    return f"""%{name} = "tt.reduce"(%ns) <{{axis = 0 : i32}}> ({{
        ^bb0(%a: i32, %b: i32):
          %c = arith.{op} %a, %b : i32
          tt.reduce.return %c : i32
        }}) {attributes} : (INTS) -> i32
        """


def callee(name, attributes):
    header = f"tt.func private @{name}(%o: !tt.ptr<f32>, %by: i32 {attributes})"
    return f"{header} {{\n{clear('%by')}tt.return\n}}\n"


def call(name, argument):
    return f"tt.call @{name}(%o, {argument}) : (!tt.ptr<f32>, i32) -> ()\n"


@pytest.fixture
def gaining(verify_pair):
    def check(attributes, body, others=""):
        module = kernel(body, callee=others)
        return outcome(verify_pair(*(module.replace("GAINED", each) for each in ("", attributes))))

    return check


@pytest.mark.parametrize("guard", GUARDS)
def test_a_loop_must_run_only_under_the_guard_of_the_marked_one(gaining, guard):
    marked = loop("%n", MUST)
    within = gaining(MUST, GUARDS[guard].replace("GUARDED", marked + loop("%n")))
    assert within == ("proved",)
    found = gaining(MUST, GUARDS[guard].replace("GUARDED", marked) + loop("%n"))
    assert found == ("unknown", "loop-may-not-run")


def test_a_marked_loop_says_nothing_of_another_kernel(gaining):
    other = f"""tt.func public @other(%o: !tt.ptr<f32>) {{
        %pid = tt.get_program_id x : i32
        %c0 = arith.constant 0 : i32
        %c1 = arith.constant 1 : i32
        {loop("%pid", MUST)}
        tt.return
        }}"""
    assert gaining(MUST, loop("%pid", MUST) + loop("%pid")) == ("proved",)
    assert gaining(MUST, loop("%pid"), other) == ("unknown", "loop-may-not-run")


def test_a_hint_that_leaves_a_block_with_two_ways_in_loses_its_guard(verify_pair):
    def module(outside, inside, later):
        return kernel(f"""{outside}
            %plain = arith.addi %n, %c256 : i32
            %go = arith.cmpi eq, %m, %c0 : i32
            cf.cond_br %go, ^on, ^off
            ^off:
            tt.return
            ^on:
            {GUARDS["two ways in"].replace("GUARDED", inside + clear("%at"))}
            {clear(later, "q")}""")

    hinted = f"%at = arith.addi %n, %c256 {hint(16)} : i32\n"
    before = module("", hinted, "%plain")
    assert outcome(verify_pair(before, module(hinted, "", "%plain"))) == ("proved",)
    assert outcome(verify_pair(before, module(hinted, "", "%at"))) == ("refuted", "hint-untrue")


def test_a_promise_does_not_pass_to_a_twin_that_takes_its_place(verify_pair):
    total, most = reduction("total", "addi"), reduction("most", "maxsi")
    before = total + most + loop("%total", MUST) + loop("%most", "")
    after = most + total + loop("%total", "") + loop("%most", MUST)
    assert outcome(verify_pair(kernel(before), kernel(after))) == ("unknown", "loop-may-not-run")

    def module(first, second):
        return kernel(f"""%ints = tt.bitcast %x : !tt.ptr<f32> -> !tt.ptr<i32>
            {first}
            tt.store %ints, %n : !tt.ptr<i32>
            %new = tt.load %ints : !tt.ptr<i32>
            %at = arith.addi %new, %c256 {second} : i32
            {clear("%at")}""")

    before = module(f"%old = tt.load %ints {hint(16)} : !tt.ptr<i32>", "")
    assert outcome(verify_pair(before, module("", ""))) == ("proved",)
    assert verify_pair(before, module("", hint(8)))["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("attributes", "verdict"),
    [
        (hint(16), "proved"),
        (hint(48), "unknown"),
        (hint(96), "refuted"),
        (hint(3, "contiguity"), "unknown"),
        ("{tt.divisibility = 32 : i32, tt.constancy = 0 : i32}", "unknown"),
    ],
)
def test_a_hint_is_proved_only_if_all_of_it_is(gaining, attributes, verdict):
    assert gaining(attributes, call("put", "%m"), callee("put", "GAINED"))[0] == verdict
    if "constancy" not in attributes:
        on_an_op = "%at = arith.addi %m, %c256 GAINED : i32\n" + clear("%at")
        assert gaining(attributes, on_an_op)[0] == verdict


def test_a_call_that_goes_to_a_hinted_twin_must_keep_the_hint(verify_pair):
    def module(second):
        calls = FROM_A_FLOAT + call("hinted", "%m") + call(second, "%any")
        return kernel(calls, callee=callee("hinted", ALIGNED) + callee("plain", ""))

    assert outcome(verify_pair(module("hinted"), module("plain"))) == ("proved",)
    assert outcome(verify_pair(module("plain"), module("hinted"))) == ("unknown", "hint-untrue")


ONLY_BY_OVERFLOW = """%scaled = arith.muli %n, %c256 : i32
%is_equal = arith.cmpi eq, %scaled, %c256 : i32
%is_large = arith.cmpi sgt, %n, %c256 : i32
%on = arith.andi %is_equal, %is_large : i1"""


@pytest.mark.parametrize(
    ("test", "is_masked", "verdict"),
    [
        ("%on = arith.cmpi eq, %n, %c256 : i32", False, "refuted"),
        ("%on = arith.cmpi eq, %pid, %c256 : i32", False, "refuted"),
        ("%on = arith.cmpi eq, %pid, %c256 : i32", True, "refuted"),
        (FROM_A_FLOAT + "%on = arith.cmpi eq, %any, %c256 : i32", False, "unknown"),
        (ONLY_BY_OVERFLOW, False, "unknown"),
        (ONLY_BY_OVERFLOW, True, "unknown"),
    ],
)
def test_an_input_that_skips_an_access_does_not_meet_its_range(
    verify_pair, test, is_masked, verdict
):
    def checked(shift):
        offsets = f"%by = arith.constant dense<{shift}> : INTS\n%at = arith.addi %ms, %by : INTS\n"
        offsets = offsets.replace("%ms", "%i") if shift < 0 else offsets
        shape = "%lanes = tt.splat %on : i1 -> BITS\n{}" if is_masked else "scf.if %on {{\n{}\n}}"
        loads = (load(offsets, ", %lanes" * is_masked) for load in (pointer_load, buffer_load))
        return outcome(verify_pair(*(kernel(f"{test}\n{shape.format(x)}", SMALL) for x in loads)))

    assert checked(1) == ("proved",)
    assert checked(-1) == (verdict, "offset-out-of-range")


@pytest.mark.parametrize(("predicate", "verdict"), [("ne", "proved"), ("slt", "refuted")])
def test_no_argument_is_taken_to_be_nonnegative_against_a_guard(gaining, predicate, verdict):
    offsets = """%row = arith.addi %i, %ms : INTS
        %by = arith.constant dense<16> : INTS
        %at = arith.remsi %row, %by : INTS"""
    access = buffer_load(offsets, "", "GAINED")
    body = f"%on = arith.cmpi {predicate}, %m, %c0 : i32\nscf.if %on {{\n{access}\n}}"
    assert gaining(WIDE, body)[0] == verdict


@pytest.mark.parametrize(("index", "verdict"), [("%c4", "proved"), ("%n", "refuted")])
def test_a_scalar_load_that_becomes_a_buffer_op_needs_its_range(verify_pair, index, verdict):
    def module(load):
        return kernel(f"""%row = amdg.buffer_load %x[%i] : !tt.ptr<f32> -> DATA
            {load}
            %sum = arith.addf %row, %all : DATA
            tt.store %out, %sum : PTRS""")

    before = module(f"""%p = tt.addptr %x, {index} : !tt.ptr<f32>, i32
        %one = tt.load %p : !tt.ptr<f32>
        %all = tt.splat %one : f32 -> DATA""")
    after = module(f"""%at = tt.splat {index} : i32 -> INTS
        %all = amdg.buffer_load %x[%at] : !tt.ptr<f32> -> DATA""")
    assert verify_pair(before, after)["verdict"] == verdict


@pytest.mark.parametrize(("stride", "is_proved"), [(4096, True), (2**25, False)])
def test_an_offset_that_overflows_wherever_it_is_used_is_not_excused(
    verify_text, stride, is_proved
):
    def module(offsets):
        return kernel(f"""%stride = arith.constant {stride} : i32
            %on = arith.cmpi sge, %n, %stride : i32
            scf.if %on {{
              %wide = arith.extsi %i : INTS to WIDE
              %by = arith.extsi %ns : INTS to WIDE
              %far = arith.muli %wide, %by : WIDE
              {offsets}
              %v = tt.load %from : PTRS
              tt.store %out, %v : PTRS
            }}""")

    before = module("%from = tt.addptr %xs, %far : PTRS, WIDE")
    after = module("""%near = arith.trunci %far : WIDE to INTS
        %from = tt.addptr %xs, %near : PTRS, INTS""")
    report = verify_text(log("tritonamdgpu-canonicalize-pointers", before, after), "--strict")
    assert outcome(report) == (("proved",) if is_proved else ("refuted", "offset-out-of-range"))


def test_an_address_of_a_scalar_load_gives_a_buffer_op_no_range(verify_pair):
    def module(lines):
        return kernel(f"""%back = arith.constant -1 : i32
            %p = tt.addptr %x, %back : !tt.ptr<f32>, i32
            %s = tt.load %p : !tt.ptr<f32>
            %w = amdg.buffer_load %x[%i] : !tt.ptr<f32> -> DATA
            {lines}
            %sum = arith.addf %v, %w : DATA
            tt.store %out, %sum : PTRS""")

    before = module("%v = tt.splat %s : f32 -> DATA")
    after = module(
        "%at = tt.splat %back : i32 -> INTS\n%v = amdg.buffer_load %x[%at] : !tt.ptr<f32> -> DATA"
    )
    assert outcome(verify_pair(before, after)) == ("refuted", "offset-out-of-range")
    ahead = (text.replace("constant -1", "constant 1") for text in (before, after))
    assert outcome(verify_pair(*ahead)) == ("proved",)


RUNS = {
    "%at = arith.addi %ms, %i @@ : INTS": "proved",
    "%zero = arith.subi %ms, %ms : INTS\n%at = arith.subi %i, %zero @@ : INTS": "proved",
    "%twice = arith.addi %i, %i : INTS\n%at = arith.subi %twice, %i @@ : INTS": "unknown",
    f"%at = arith.constant @@ dense<{list(range(256))}> : INTS": "unknown",
}


@pytest.mark.parametrize("offsets", RUNS, ids=range(len(RUNS)))
def test_a_divisibility_hint_skips_only_the_runs_that_triton_sees(verify_pair, offsets):
    plain, hinted = (
        kernel(pointer_load(offsets.replace("@@", attributes)))
        for attributes in ("", "{tt.divisibility = dense<16> : tensor<1xi32>}")
    )
    assert verify_pair(plain, hinted)["verdict"] == RUNS[offsets]


def narrowing(opening, factor, step=""):
    """A log that narrows `%i * factor` to 32 bits, in the region that `opening` starts."""

    def module(offsets):
        return kernel(f"""{opening}
              %wide = arith.extsi %i : INTS to WIDE
              %each = tt.splat {factor} : i32 -> INTS
              %by = arith.extsi %each : INTS to WIDE
              %far = arith.muli %wide, %by : WIDE
              {offsets}
              %v = tt.load %from : PTRS
              tt.store %out, %v : PTRS
              {step}
            }}""")

    before = module("%from = tt.addptr %xs, %far : PTRS, WIDE")
    after = module("""%near = arith.trunci %far : WIDE to INTS
        %from = tt.addptr %xs, %near : PTRS, INTS""")
    return log("tritonamdgpu-canonicalize-pointers", before, after)


def test_an_access_is_not_accepted_because_the_solver_gives_up(verify_text):
    def verdict(remainder, least):
        guard = f"""%least = arith.constant {least} : i32
            %square = arith.muli %n, %n : i32
            %cube = arith.muli %square, %n : i32
            %share = arith.remui %cube, %m : i32
            %wanted = arith.constant {remainder} : i32
            %on = arith.cmpi eq, %share, %wanted : i32
            %is_large = arith.cmpi sge, %n, %least : i32
            %both = arith.andi %on, %is_large : i1
            scf.if %both {{"""
        return verify_text(narrowing(guard, "%n"))["verdict"]

    assert verdict(0, 4) == "proved"
    assert verdict(123457, 2**25) != "proved"


@pytest.mark.parametrize(("trips", "is_proved"), [(100, True), (200, False)])
@pytest.mark.parametrize("is_carried", [False, True])
def test_an_offset_may_not_overflow_late_in_a_fixed_loop(verify_text, trips, is_proved, is_carried):
    bounds = f"""%step = arith.constant 65536 : i32
        %end = arith.constant {trips * 65536} : i32
        """
    loop = "scf.for %k = %c0 to %end step %step"
    text = narrowing(f"{bounds}{loop} : i32 {{", "%k")
    if is_carried:
        opening = f"{bounds}%last = {loop} iter_args(%at = %c0) -> (i32) : i32 {{"
        text = narrowing(opening, "%at", "%on = arith.addi %at, %step : i32\nscf.yield %on : i32")
    assert (verify_text(text)["verdict"] == "proved") == is_proved


HUGE = "%huge = arith.constant 33554432 : i32\n"


@pytest.mark.parametrize(("least", "is_proved"), [("%c4", True), ("%huge", False)])
def test_an_unknown_base_does_not_hide_an_overflow(verify_text, least, is_proved):
    opening = f"""{FROM_A_FLOAT}{HUGE}%base = tt.addptr %x, %any : !tt.ptr<f32>, i32
        %bases = tt.splat %base : !tt.ptr<f32> -> PTRS
        %on = arith.cmpi sge, %n, {least} : i32
        scf.if %on {{"""
    text = narrowing(opening, "%n").replace("tt.addptr %xs", "tt.addptr %bases")
    assert (verify_text(text)["verdict"] == "proved") == is_proved


@pytest.mark.parametrize(("trips", "is_proved"), [(100, True), (200, False)])
def test_an_offset_may_not_overflow_after_a_fixed_loop(verify_text, trips, is_proved):
    opening = f"""%step = arith.constant 65536 : i32
        %end = arith.constant {trips} : i32
        %last = scf.for %k = %c0 to %end step %c1 iter_args(%at = %c0) -> (i32) : i32 {{
          %on = arith.addi %at, %step : i32
          scf.yield %on : i32
        }}
        scf.execute_region {{"""
    text = narrowing(opening, "%last", "scf.yield")
    assert (verify_text(text)["verdict"] == "proved") == is_proved


def counting(name, limit):
    return f"""%{name} = scf.while (%a = %c0) : (i32) -> i32 {{
        %goes_on = arith.cmpi slt, %a, {limit} : i32
        scf.condition(%goes_on) %a : i32
        }} do {{
        ^bb0(%b: i32):
        %next = arith.addi %b, %c1 : i32
        scf.yield %next : i32
        }}
        """


def branching(name, tested):
    return f"""%{name}.test = arith.cmpi eq, {tested}, %c0 : i32
        cf.cond_br %{name}.test, ^{name}.yes, ^{name}.no
        ^{name}.yes:
        cf.br ^{name}.end(%c0 : i32)
        ^{name}.no:
        cf.br ^{name}.end(%c4 : i32)
        ^{name}.end(%{name}: i32):
        """


@pytest.mark.parametrize("making", [counting, branching])
def test_a_promise_does_not_pass_to_a_value_that_other_tests_choose(verify_pair, making):
    one, other = making("one", "%m"), making("other", "%n")
    before = kernel(one + other + loop("%one", MUST) + loop("%one", "") + loop("%other", ""))
    right = one + other + loop("%one", MUST) + loop("%one", MUST) + loop("%other", "")
    wrong = other + one + loop("%one", "") + loop("%one", "") + loop("%other", MUST)
    assert outcome(verify_pair(before, kernel(right))) == ("proved",)
    assert outcome(verify_pair(before, kernel(wrong))) == ("unknown", "loop-may-not-run")


_POINTERS = """%ints = tt.bitcast %x : !tt.ptr<f32> -> !tt.ptr<i32>
    %same = tt.addptr %ints, %c0 : !tt.ptr<i32>, i32
    %no = arith.constant dense<0> : INTS
    %same_ns = arith.addi %ns, %no : INTS
    """
_STORE = "tt.store %ints, %n : !tt.ptr<i32>\n"
# A hinted `%old`, and a `%new` that is made otherwise, with an operand and that operand respelt
UNLIKE = {
    "a later load": (
        f"%old = tt.load %ints {hint(16)} : !tt.ptr<i32>\n",
        _STORE + "%new = tt.load %ints : !tt.ptr<i32>\n",
        ("load %ints", "load %same"),
    ),
    "another combiner": (
        reduction("old", "addi", hint(16)),
        reduction("new", "maxsi"),
        ("%ns", "%same_ns"),
    ),
}


@pytest.mark.parametrize("case", UNLIKE)
def test_a_promise_does_not_pass_to_an_op_that_only_has_its_operands(verify_pair, case):
    def module(lines, used, attributes=""):
        last = f"%at = arith.addi {used}, %c256 {attributes} : i32\n"
        return kernel(_POINTERS + lines + last + clear("%at"))

    old, new, respelling = UNLIKE[case]
    both = old + new.replace(*respelling)
    assert outcome(verify_pair(module(both, "%old"), module(both, "%old", hint(8)))) == ("proved",)
    assert verify_pair(module(both, "%new"), module(new, "%new", hint(8)))["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("%run = arith.addi %i, %ms : INTS", "%run = arith.addi %ms, %i : INTS", "proved"),
        (
            f"%run = arith.xori %i, %ms {hint(16, 'contiguity')} : INTS",
            "%run = arith.xori %i, %ms : INTS",
            "refuted",
        ),
        (
            "%run = arith.addi %i, %ms : INTS",
            "%less = arith.subi %ms, %i : INTS\n%two = arith.addi %i, %i : INTS\n"
            "%run = arith.addi %less, %two : INTS",
            "unknown",
        ),
    ],
)
def test_a_divisibility_hint_may_not_lose_its_run(verify_pair, before, after, verdict):
    last = f"\n%at = arith.addi %run, %ms {hint(16)} : INTS"
    sides = (kernel(pointer_load(lines + last)) for lines in (before, after))
    assert verify_pair(*sides)["verdict"] == verdict


@pytest.mark.parametrize(("at", "verdict"), [("%i", "proved"), ("%back", "refuted")])
def test_a_pointer_that_is_made_from_another_gives_a_buffer_op_no_range(verify_pair, at, verdict):
    pointers, data = (f"tensor<256x{element}, {V4}>" for element in ("!tt.ptr<i8>", "i8"))

    def module(load):
        return kernel(f"""%x8 = tt.bitcast %x : !tt.ptr<f32> -> !tt.ptr<i8>
            %w = amdg.buffer_load %x8[%i] : !tt.ptr<i8> -> {data}
            %back = arith.subi %i, %ns : INTS
            {load}
            %sum = arith.addi %v, %w : {data}
            %f = arith.sitofp %sum : {data} to DATA
            tt.store %out, %f : PTRS""")

    before = module(f"""%o8 = tt.bitcast %o : !tt.ptr<f32> -> !tt.ptr<i8>
        %xi = tt.ptr_to_int %x : !tt.ptr<f32> -> i64
        %oi = tt.ptr_to_int %o : !tt.ptr<f32> -> i64
        %gap = arith.subi %xi, %oi : i64
        %base = tt.addptr %o8, %gap : !tt.ptr<i8>, i64
        %bases = tt.splat %base : !tt.ptr<i8> -> {pointers}
        %from = tt.addptr %bases, {at} : {pointers}, INTS
        %v = tt.load %from : {pointers}""")
    after = module(f"%v = amdg.buffer_load %x8[{at}] : !tt.ptr<i8> -> {data}")
    assert verify_pair(before, after)["verdict"] == verdict
