"""Wrong rewrites whose fault lies behind an assert, a region, a twin op or a counter that wraps."""

import re

import pytest
from claim_programs import buffer_load, kernel, pointer_load

ONE, FOUR = (
    f"#ttg.blocked<{{sizePerThread = [{n}], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>"
    for n in (1, 4)
)
THIN, WIDE = f"tensor<512xf32, {ONE}>", f"tensor<512xf32, {FOUR}>"
LAUNCH = '"ttg.num-warps" = 4 : i32, "ttg.num-ctas" = 1 : i32, "ttg.threads-per-warp" = 32 : i32'
CONVERT = f"%v = ttg.convert_layout %t : {THIN} -> {WIDE}"
MARK = "tt.store %p, %n : !tt.ptr<i32>"


def module(*lines):
    body = "\n".join(lines)
    return f"""module attributes {{{LAUNCH}}} {{
tt.func private @check(%ok: i1) {{
{'tt.assert %ok, "ok" : i1' * ("@check" in body)}
tt.return
}}
tt.func public @f(%p: !tt.ptr<i32> {{tt.divisibility = 16 : i32}},
%q: !tt.ptr<f32>, %n: i32, %c: i1, %t: {THIN}, %u: {WIDE}) {{
%c1 = arith.constant 1 : i32
%c16 = arith.constant 16 : i32
%zero = arith.constant 0.0 : f32
{body}
tt.return
}}
}}
"""


def when(condition, *lines, attributes=""):
    return "\n".join([f"scf.if {condition} {{", *lines, f"}} {attributes}"])


def reduced(result, source, type_, combiner="addf"):
    return f"""{result} = "tt.reduce"({source}) <{{axis = 0 : i32}}> ({{
^bb0(%left: f32, %right: f32):
%both = arith.{combiner} %left, %right : f32
tt.reduce.return %both : f32
}}) : ({type_}) -> f32"""


def kept(value):
    return f"tt.store %q, {value} : !tt.ptr<f32>"


SOME_WARPS = f"%w = ttg.warp_id\n%some = arith.cmpi slt, %w, %n : i32\n{when('%some', MARK)}"
SUM, ASSERT = reduced("%r", "%t", THIN), 'tt.assert %c, "c" : i1'
SUM_IN_SOME = (
    f"%e = scf.if %some -> f32 {{\n{SUM}\nscf.yield %r : f32\n}} else {{\nscf.yield %zero : f32\n}}"
)


def _hoisted_hint(stop):
    test = "%low = arith.remsi %n, %c16 : i32\n%ok = arith.cmpi slt, %low, %c1 : i32"
    plain = "%y = arith.addi %n, %c16 : i32"
    hinted = "%z = arith.addi %n, %c16 {tt.divisibility = dense<16> : tensor<1xi32>} : i32"
    y, z = (f"tt.store %p, {value} : !tt.ptr<i32>" for value in ("%y", "%z"))
    return (
        module(test, when("%c", plain, y, stop, hinted, z)),
        module(test, hinted, when("%c", z, stop, z)),
        module(test, plain, when("%c", y, stop, hinted, z)),
    )


def _claimed_early(op, claim, *above):
    """The op, an assert in a branch, an assume, and the op with a claim that those make true."""
    test = "%ok = arith.cmpi eq, %n, %c16 : i32"
    stop = when("%c", 'tt.assert %ok, "ok" : i1'), "llvm.intr.assume %ok : i1"
    plain, claimed = (when("%c", op.replace("CLAIM", each)) for each in ("", claim))
    return (
        module(test, *above, plain, *stop, claimed),
        module(test, *above, claimed, *stop, claimed),
        module(*above, test, plain, *stop, claimed),
    )


_INTS, _POINTERS = (f"tensor<512x{element}, {FOUR}>" for element in ("i32", "!tt.ptr<i32>"))
_SHARED = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
_BUFFER = f"!ttg.memdesc<512xi32, {_SHARED}, #ttg.shared_memory, mutable>"
_ADDRESSES = f"""%range = tt.make_range {{start = 0 : i32, end = 512 : i32}} : {_INTS}
%ns = tt.splat %n : i32 -> {_INTS}
%offsets = arith.addi %ns, %range : {_INTS}
%ps = tt.splat %p : !tt.ptr<i32> -> {_POINTERS}
%at = tt.addptr %ps, %offsets : {_POINTERS}, {_INTS}
%buffer = ttg.local_alloc : () -> {_BUFFER}"""
_COPY = f"""%copy = ttg.async_copy_global_to_local %at, %buffer CLAIM : {_POINTERS} -> {_BUFFER}
%group = ttg.async_commit_group
%done = ttg.async_wait {{num = 0 : i32}}"""


def _up_to(bound, header=""):
    return module(f"""%w = ttg.warp_id
cf.br ^test(%c1 : i32)
^test(%i: i32):
{header}
%goes_on = arith.cmpi slt, %i, {bound} : i32
cf.cond_br %goes_on, ^body, ^exit
^body:
{MARK}
%next = arith.addi %i, %c1 : i32
cf.br ^test(%next : i32)
^exit:""")


def _counting(end, step, flags=""):
    return module(f"""\
%first = arith.constant 0 : i8
%end = arith.constant {end} : i8
%step = arith.constant {step} : i8
cf.br ^test(%first : i8)
^test(%i: i8):
%goes_on = arith.cmpi slt, %i, %end : i8
cf.cond_br %goes_on, ^body, ^exit
^body:
%old = tt.atomic_rmw add, relaxed, gpu, %p, %c1 : (!tt.ptr<i32>, i32) -> i32
%next = arith.addi %i, %step {flags} : i8
cf.br ^test(%next : i8)
^exit:""")


def _widened(to):
    small, wide, sums = (f"tensor<32x32x{element}>" for element in ("f8E8M0FNU", to, "f32"))
    return f"""module {{
tt.func public @f(%a: {small}, %c: {sums}) -> {sums} {{
%x = arith.extf %a : {small} to {wide}
%r = tt.dot %x, %x, %c : {wide} * {wide} -> {sums}
tt.return %r : {sums}
}}
}}
"""


_OK, _CHECKED = "%ok = arith.cmpi eq, %n, %c16 : i32", when("%c", 'tt.assert %ok, "ok" : i1')
_LOOP = f"scf.for %i = %c1 to %n step %c1 : i32 {{\n{MARK}\n}} CLAIM"
_MUST_RUN, _BY_FOUR = '{"ttg.must-execute"}', "{contiguity = 4 : i32}"
_COPY_AT_N = f"{_ADDRESSES}\n{_COPY}"
_CALL = "tt.call @g(%p, %n) : (!tt.ptr<i32>, i32) -> ()"
_ALIGNED = "{tt.divisibility = 16 : i32}"


def _with_callee(body, sides, on_number=""):
    callee = f"""tt.func private @g(%p: !tt.ptr<i32> {_ALIGNED}, %n: i32 {on_number}) {{
%c1 = arith.constant 1 : i32
{body}
tt.return
}}
"""
    return [module(*side).replace("tt.func public", callee + "tt.func public") for side in sides]


def _passes_a_stop(stop, *inserted):
    plain, claimed = (when("%c", _LOOP.replace("CLAIM", each)) for each in ("", _MUST_RUN))
    return (
        module(_OK, plain, stop, claimed),
        module(_OK, *inserted, claimed, stop, claimed),
        module(*inserted, _OK, plain, stop, claimed),
    )


def _called_early(op, claim):
    """The callee has the op with a claim, which the guard of its call makes true."""
    plain, start = op.replace("CLAIM", ""), (_OK, "%idle = arith.addi %n, %n : i32")
    sides = (
        (_OK, plain, when("%ok", _CALL)),
        (_OK, _CALL, when("%ok", plain)),
        (*start, plain, when("%ok", _CALL)),
    )
    return _with_callee(op.replace("CLAIM", claim), sides)


def _on_twin_loads(plain, claimed):
    """Only the second load of an address has the claim. A dead load makes the first the second."""
    x, y, dead = (f"%{name} = tt.load %p : !tt.ptr<i32>" for name in ("x", "y", "dead"))
    (plain_x, claimed_x), (plain_y, claimed_y) = (
        [when("%c", re.sub(r"%n\b", name, op)) for op in (plain, claimed)] for name in ("%x", "%y")
    )
    between = MARK, y, "%is = arith.cmpi eq, %y, %c16 : i32", "llvm.intr.assume %is : i1"
    before = x, plain_x, *between, claimed_y
    return before, (dead, x, claimed_x, *between, plain_y), (_OK, *before)


def _passes_an_unknown_number(*number):
    """No rule can tell whether %m, which `number` computes anew, is aligned."""
    first, mark, call = "%m = math.ctpop %n : i32", *(x.replace("%n", "%m") for x in (MARK, _CALL))
    number, last = number or (first,), when("%ok", call)
    sides = (_OK, first, mark, last), (_OK, *number, call, last), (*number, _OK, mark, last)
    return _with_callee(MARK, sides, _ALIGNED)


def _calls_a_clone(old, new):
    (before,) = _with_callee(MARK, [[_CALL]])
    return before, *(x.replace("@g", "@h") for x in (before.replace(old, new, 1), before))


def _hoists_a_hinted_loop():
    plain = """%r = scf.for %i = %c1 to %c16 step %c1 iter_args(%s = %n) -> (i32) : i32 {
%twice = arith.addi %s, %s : i32
scf.yield %twice : i32
}"""
    hinted = plain + " {tt.divisibility_arg1 = dense<16> : tensor<1xi32>}"
    use = MARK.replace("%n", "%r")
    before = when("%ok", hinted, use), when("%c", plain, use)
    wrong = hinted, when("%ok", use), when("%c", use)
    return module(_OK, *before), module(_OK, *wrong), module(_OK, when("%c"), *before)


_FLAGS = f"tensor<512xi1, {ONE}>"
# The before, a wrong after and a right one.
REWRITES = {
    "a divergent reduction passes an assert": (
        module(SOME_WARPS, ASSERT, SUM_IN_SOME, kept("%e")),
        module(SOME_WARPS, SUM_IN_SOME, ASSERT, kept("%e")),
        module(SOME_WARPS, ASSERT, SUM, "%e = arith.select %some, %r, %zero : f32", kept("%e")),
    ),
    "a reduction enters a divergent opaque region": (
        module(SOME_WARPS, SUM, when("%some", kept("%r"), attributes="{x.y}")),
        module(SOME_WARPS, when("%some", SUM, kept("%r"), attributes="{x.y}")),
        module(SUM, SOME_WARPS, when("%some", kept("%r"), attributes="{x.y}")),
    ),
    "a dead conversion is divergent": (
        module(SOME_WARPS, when("%some", MARK)),
        module(SOME_WARPS, when("%some", CONVERT, MARK)),
        module(SOME_WARPS, CONVERT, when("%some", MARK)),
    ),
    "a hint passes an assert in a region": _hoisted_hint(when("%c", 'tt.assert %ok, "ok" : i1')),
    "a hint passes an assert in a callee": _hoisted_hint("tt.call @check(%ok) : (i1) -> ()"),
    "a hint passes an assert on a tensor": _hoisted_hint(
        f'%all = tt.splat %ok : i1 -> {_FLAGS}\ntt.assert %all, "ok" : {_FLAGS}'
    ),
    "a loop must execute above an assert": _claimed_early(
        f"scf.for %i = %c1 to %n step %c1 : i32 {{\n{MARK}\n}} CLAIM", '{"ttg.must-execute"}'
    ),
    "a copy is contiguous above an assert": _claimed_early(
        _COPY, "{contiguity = 4 : i32}", _ADDRESSES
    ),
    "a claim passes one assert and gains another": _passes_a_stop(
        _CHECKED, "%no = arith.constant false", when("%no", 'tt.assert %c, "ok" : i1')
    ),
    "a claim passes a call that asserts": _passes_a_stop(
        when("%c", "tt.call @check(%ok) : (i1) -> ()")
    ),
    "a call of a loop that must execute leaves its guard": _called_early(_LOOP, _MUST_RUN),
    "a call of a contiguous copy leaves its guard": _called_early(_COPY_AT_N, _BY_FOUR),
    "a contiguity goes to a twin load": [
        module(*side)
        for side in _on_twin_loads(*(_COPY_AT_N.replace("CLAIM", x) for x in ("", _BY_FOUR)))
    ],
    "a hinted parameter is given a twin load": _with_callee(
        MARK, _on_twin_loads(MARK, _CALL), _ALIGNED
    ),
    "a call with an undecided hint leaves its guard": _passes_an_unknown_number(),
    "a call with a rewritten operand leaves its guard": _passes_an_unknown_number(
        "%odd = arith.xori %n, %c1 : i32",
        "%same = arith.xori %odd, %c1 : i32",
        "%m = math.ctpop %same : i32",
    ),
    "a clone expects a small buffer": _calls_a_clone(_ALIGNED, "{tt.pointer_range = 32 : i32}"),
    "a clone takes a tensor map": _calls_a_clone(_ALIGNED, "{tt.nv_tma_desc = 1 : i32}"),
    "a clone has fewer warps": _calls_a_clone(
        "i32 ) {", 'i32) attributes {"ttg.num-warps" = 1 : i32} {'
    ),
    "a loop with a hinted argument leaves its guard": _hoists_a_hinted_loop(),
    "a public function that must loop gains a call": [
        text.replace("private @g", "public @g")
        for text in _with_callee(
            _LOOP.replace("CLAIM", _MUST_RUN),
            [[_LOOP.replace("CLAIM", "")], [_CALL], [_OK, _LOOP.replace("CLAIM", "")]],
        )
    ],
    "a wider type has less range": (_widened("bf16"), _widened("f16"), _widened("f32")),
}


@pytest.mark.parametrize("name", REWRITES)
def test_only_the_right_twin_is_proved(verify_pair, name):
    before, wrong, right = REWRITES[name]
    assert verify_pair(before, right)["verdict"] == "proved"
    assert verify_pair(before, wrong)["verdict"] in ("refuted", "unknown")


def test_a_callee_gains_no_hint_from_a_call_below_an_assert(verify_pair):
    callees = "".join(
        f"tt.func private @{head} {{\ntt.return\n}}\n"
        for head in ("g(%x: i32)", "g_hinted(%x: i32 {tt.divisibility = 16 : i32})")
    )
    before, wrong, right = (
        text.replace("tt.func public", callees + "tt.func public")
        for text in _claimed_early("tt.call @gCLAIM(%n) : (i32) -> ()", "_hinted")
    )
    assert verify_pair(before, right)["verdict"] == "proved"
    assert verify_pair(before, wrong)["verdict"] in ("refuted", "unknown")


def test_an_offset_is_not_in_range_for_a_buffer_op_below_an_assert(verify_pair):
    test = "%ok = arith.cmpi eq, %n, %c4 : i32\n%c = arith.cmpi eq, %pid, %c0 : i32"
    stop, offsets = when("%c", 'tt.assert %ok, "ok" : i1'), "%at = arith.addi %ns, %i : INTS"
    plain, buffered = (when("%c", load(offsets)) for load in (pointer_load, buffer_load))
    before, wrong, right = (
        kernel("\n".join([test, *above, stop, buffered]))
        for above in ([plain], [buffered], [plain, when("%c")])
    )
    assert verify_pair(before, right)["verdict"] == "proved"
    assert verify_pair(before, wrong)["verdict"] in ("refuted", "unknown")


def test_all_warps_must_come_to_a_barrier_in_the_header_of_a_loop(verify_pair):
    barrier = "ttg.barrier local"
    assert verify_pair(_up_to("%n"), _up_to("%n", barrier))["verdict"] == "proved"
    assert verify_pair(_up_to("%w"), _up_to("%w", barrier))["verdict"] in ("refuted", "unknown")


def test_a_loop_of_branches_goes_on_after_its_counter_wraps(verify_pair):
    assert verify_pair(_counting(127, 3), _counting(43, 1))["verdict"] in ("refuted", "unknown")
    assert verify_pair(_counting(126, 3, "overflow<nsw>"), _counting(42, 1))["verdict"] == "proved"
    assert verify_pair(_counting(124, 4), _counting(31, 1))["verdict"] == "proved"


def test_an_op_that_takes_the_encoding_of_another_needs_its_assumption(verify_pair):
    other = reduced("%s", "%u", WIDE, "maxnumf"), kept("%s")
    before = module(*other, reduced("%r", "%t", THIN, "subf"), kept("%r"))
    after = module(*other, CONVERT, reduced("%r", "%v", WIDE, "subf"), kept("%r"))
    (finding,) = verify_pair(before, after)["findings"]
    assert "needs associative-combiners" in finding["message"]


def _splat_of(scalar, is_converted):
    thin, wide = (type_.replace("f32", "i32") for type_ in (THIN, WIDE))
    converted = (
        f"%s = tt.splat {scalar} : i32 -> {thin}\n%v = ttg.convert_layout %s : {thin} -> {wide}"
    )
    return module(
        "%w = ttg.warp_id",
        "%carried = scf.for %i = %c1 to %n step %c1 iter_args(%x = %n) -> (i32) : i32 {",
        converted if is_converted else f"%v = tt.splat {scalar} : i32 -> {wide}",
        f'tt.print "v" {{hex = false, isSigned = array<i32: 1>}} : %v : {wide}',
        "scf.yield %w : i32\n}",
    )


@pytest.mark.parametrize("scalar", ["%n", "%w", "%x"])
def test_a_splat_of_a_warps_number_depends_on_its_layout(verify_pair, scalar):
    report = verify_pair(_splat_of(scalar, True), _splat_of(scalar, False))
    assert (report["verdict"] == "proved") == (scalar == "%n")
