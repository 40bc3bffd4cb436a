"""Wrong rewrites that hide in a region, a callee, a loop's edge or the number of a warp."""

import pytest
from short_kernels import ONE, module


def reduced(result, source, left, right, added, first=""):
    """A reduction that adds `added` to a sum, which makes its combiner opaque."""
    return f"""{result} = "tt.reduce"({source}) <{{axis = 0 : i32}}> ({{
^bb0({result}_a: i32, {result}_b: i32):; {first}
{result}_sum = arith.addi {left}, {right} : i32; {result}_more = arith.addi {result}_sum, {added} : i32
tt.reduce.return {result}_more : i32; }}) : ($I) -> i32; """


def inner(of):
    return reduced("%in", "%x", f"{of}_a", f"{of}_b", "%c1")


def outer(first=""):
    return reduced("%r", "%i", "%r_a", "%r_b", "%in", first) + STORE


def loop(body, upper="%m"):
    return f"scf.for %k = %c0 to {upper} step %c1 : i32 {{; {body}; }}; "


def branches(name, body=""):
    return f"""cf.br ^h{name}(%c4 : i32); ^h{name}(%k{name}: i32):
%g{name} = arith.cmpi slt, %k{name}, %n : i32; cf.cond_br %g{name}, ^b{name}, ^e{name}
^b{name}:; {body}; %j{name} = arith.addi %k{name}, %m overflow<nsw> : i32
cf.br ^h{name}(%j{name} : i32); ^e{name}:; """


def wide_loop(type_, trips):
    bounds = (("%a", 0), ("%b", trips), ("%s", 1))
    constants = "".join(f"{name} = arith.constant {n} : {type_}; " for name, n in bounds)
    return f"{constants}scf.for %k = %a to %b step %s : {type_} {{; tt.store %p, %n : $G; }}"


def moved(element, offset):
    pointer = f"!tt.ptr<{element}>"
    return f"""%k = arith.constant {offset} : i32; %a = tt.bitcast %p : $G -> {pointer}
%b = tt.addptr %a, %k : {pointer}, i32; %e = tt.bitcast %b : {pointer} -> $G; tt.store %e, %n : $G"""


def callee(body, call):
    return f"tt.func private @callee(%p: $G, %g: i1, %x: $I) {{; %z = arith.constant 0 : i32; {body}; tt.return; }} | {call}"


def called(pointer, flag="%c", attributes="{odd}"):
    return f"tt.call @callee({pointer}, {flag}, %x) {attributes} : ($G, i1, $I) -> (); "


def widened(body):
    """The body on `%i` and `%qs` in another layout."""
    start = "%j = tt.make_range {start = 0 : i32, end = 512 : i32} : $J; %jb = tt.splat %q : $G -> $Q; %js = tt.addptr %jb, %j : $Q, $J; "
    for old, new in (("%i", "%j"), ("%qs", "%js"), ("$I", "$J"), ("$P", "$Q")):
        body = body.replace(old, new)
    return start + body


def reordered(result, source="%x"):
    return f"{result} = tt.reshape {source} allow_reorder : $I -> $I; "


STORE, STORES = "tt.store %q, %r : $G; ", "tt.store %qs, %i : $P; "
DEAD = "%idle = arith.constant 9 : i32; "
RECURSIVE = f"""tt.func private @a(%g: i1, %p: $G) {{; scf.if %g {{; tt.call @b(%p) : ($G) -> (); }}
%v = tt.load %p : $G; %w = arith.addi %v, %v : i32; tt.store %p, %w : $G; tt.return; }}
tt.func private @b(%p: $G) {{; %no = arith.constant false; tt.call @a(%no, %p) : (i1, $G) -> (); tt.return; }}
| %no = arith.constant false; {loop("tt.call @a(%no, %p) : (i1, $G) -> ()")}"""
BUFFERED = (
    "%s = ttg.local_alloc : () -> $S; ttg.local_store %x, %s : $I -> $S; %v = tt.load %p : $G"
)
ON_POISON = "%u = ub.poison : i1; " + called("%p", "%u")
CANCELS = "%e = arith.extui %g : i1 to i32; %y = arith.subi %e, %e : i32; tt.store %p, %y : $G"
LIBRARY = (
    '%r = tt.extern_elementwise %n {libname = "", libpath = "", pure = true, symbol = "__nv_abs"} : (i32) -> i32; '
    + STORE
)
DEFINED = "tt.func private @__nv_abs(%a: i32) -> i32 {; tt.return %a : i32; } | "
DECLARED = "tt.func private @__nv_abs(i32) -> i32 | "
ASSERTS = branches(1, '%ok = arith.cmpi sgt, %k1, %c0 : i32; tt.assert %ok, "ok" : i1')
UNSIGNED = "scf.for unsigned %k = %c0 to %c4 step %m : i32 {; tt.store %p, %n : $G; }; "
FROZEN = "%o = arith.constant dense<7> : $O; %s = ttg.local_alloc %o : ($O) -> $M; "
READ, INIT = "%l = ttg.local_load %s : $M -> $O; ", "ttng.init_barrier %s, 1 : $M; "
PRINT = 'tt.print "l" {hex = false, isSigned = array<i32: 0>} : %l : $O'
DOUBLES = """%z = arith.constant 0 : i72; %a = arith.extsi %n : i32 to i72
%s = scf.for %k = %c0 to %m step %c1 iter_args(%v = %a) -> (i72) : i32 {
%w = arith.addi %v, %v : i72; scf.yield %w : i72; }
%g = arith.cmpi slt, %s, %z : i72; %r = arith.extui %g : i1 to i32; """
STEPS_IF_ENTERED = """%u = ub.poison : i32; %runs = arith.cmpi slt, %c4, %n : i32
%by = arith.select %runs, %c1, %u : i32; cf.br ^h(%c4, %m : i32, i32); ^h(%k: i32, %a: i32):
%g = arith.cmpi slt, %k, %n : i32; cf.cond_br %g, ^b, ^e; ^b:; %more = arith.muli %a, %k : i32
%j = arith.addi %k, %by overflow<nsw> : i32; cf.br ^h(%j, %more : i32, i32); ^e:; """
PLUS_NOTHING = "%d = arith.subi %by, %by : i32; %r = arith.addi %a, %d : i32; "
LOW_BITS = "%k = arith.constant dense<255> : $I; %r = arith.andi %i, %k : $I; "
TILE = "128x128xf16, #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>, #ttg.shared_memory, mutable>"
TOTAL = "!ttg.memdesc<128x128xf32, #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>, #ttng.tensor_memory, mutable>"


def shuffled(size):
    """The digest of a branch says nothing of its size."""
    type_ = f"tensor<{size}xi32{ONE}>"
    arm = f"{{; %t = tt.make_range {{start = 0 : i32, end = {size} : i32}} : {type_}; scf.yield %t : {type_}; }}"
    return f"%s = scf.if %c -> {type_} {arm} else {arm}; %o = tt.reshape %s allow_reorder : {type_} -> {type_}; "


def multiplied(predicate):
    ring, tile = f"!ttg.memdesc<2x{TILE}", f"!ttg.memdesc<{TILE}"
    return f"""%t = arith.constant true; %ring = ttg.local_alloc : () -> {ring}
%a = ttg.memdesc_index %ring[%n] : {ring} -> {tile}; %d = ttng.tmem_alloc : () -> {TOTAL}
ttng.tc_gen5_mma %a, %a, %d, %t, {predicate} : {tile}, {tile}, {TOTAL}"""


def changed(before, wrong):
    return before, f"{before}; {DEAD}", wrong


# Each has a before, an after that refines it, and an after that does not.
CASES = {
    "a region takes the parameters of one around it": changed(inner("%in") + outer(), outer(inner("%r"))),
    "a recursive call writes": changed(RECURSIVE, RECURSIVE + loop("tt.call @b(%p) : ($G) -> ()")),
    "an opaque call writes only a private buffer": changed(*(callee(BUFFERED, called("%p", attributes="") + called(x)) for x in ("%p", "%q"))),
    "an opaque call passes poison": changed(callee("tt.store %p, %z : $G", ON_POISON), callee(CANCELS, ON_POISON)),
    "a named function goes": changed(DEFINED + LIBRARY, LIBRARY),
    "a named function gains a body": changed(DECLARED + LIBRARY, DEFINED + LIBRARY),
    "more trips than a count holds": changed(wide_loop("i128", 2**72), ""),
    "an assert ends a loop that would hang": changed(ASSERTS, branches(0) + ASSERTS),
    "an unsigned step has its top bit set": changed(UNSIGNED + "tt.store %q, %m : $G", UNSIGNED + "%r = arith.maxsi %m, %c0 : i32; " + STORE),
    "a barrier is set up in an immutable buffer": changed(FROZEN + READ + INIT + PRINT, FROZEN + INIT + READ + PRINT),
    "an element is padded": (moved("i24", 4), moved("i8", 16), moved("i8", 12)),
    "a number is as wide as a count": changed(DOUBLES + STORE, "tt.store %q, %c0 : $G"),
    "a loop that is not entered has no step": changed(STEPS_IF_ENTERED + "tt.store %q, %a : $G", STEPS_IF_ENTERED + PLUS_NOTHING + STORE),
    "an order is of another size": changed(shuffled(512) + "tt.store %qs, %o : $P", shuffled(256) + LOW_BITS + "tt.store %qs, %r : $P"),
    "an MMA that is off reads no slot": changed(multiplied("%c"), multiplied("%t")),
}  # fmt: skip


@pytest.fixture
def is_proved(verify_pair):
    def check(before, after, has_layouts=True):
        (run,) = verify_pair(module(before, has_layouts), module(after, has_layouts))["passes"]
        return run["values"] == "proved"

    return check


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(is_proved, case):
    before, right, wrong = CASES[case]
    assert is_proved(before, right)
    assert not is_proved(before, wrong)


@pytest.mark.parametrize(
    "body",
    [
        f"%g = arith.cmpi eq, %w, %c0 : i32; scf.if %g {{; {STORES}}}",
        f"%g = arith.cmpi eq, %w, %c0 : i32; scf.if %g {{; {STORES}}} {{odd}}",
        loop(STORES, "%w"),
        f"""%t = arith.constant true; %o = scf.for %k = %c0 to %m step %c1 iter_args(%g = %t) -> (i1) : i32 {{
scf.if %g {{; {STORES}}}; %h = arith.cmpi eq, %w, %c0 : i32; scf.yield %h : i1; }}""",
        "%b = tt.addptr %q, %w : $G, i32; amdg.buffer_store %i, %b[%i] : $I",
        reduced("%r", "%i", "%r_a", "%r_b", "%w") + STORE,
    ],
    ids=["a branch", "an opaque branch", "a loop", "a carried flag", "a base", "a combiner"],
)
def test_a_layout_shows_where_an_op_depends_on_the_warp(is_proved, body):
    uniform, own = "%w = arith.andi %n, %c1 : i32; ", "%w = ttg.warp_id; "
    assert is_proved(uniform + body, uniform + widened(body))
    assert not is_proved(own + body, own + widened(body))


def test_clones_without_encodings_need_not_agree(is_proved):
    def stored(first, second):
        return f"tt.store %ps, {first} : $P; tt.store %qs, {second} : $P"

    one = reordered("%u") + stored("%u", "%u")
    two = reordered("%u") + reordered("%v") + stored("%u", "%v")
    assert is_proved(two, one, has_layouts=False)
    assert is_proved(reordered("%dead", "%i") + one, one, has_layouts=False)
    assert not is_proved(one, two, has_layouts=False)


@pytest.mark.parametrize(("least", "values"), [(2**20, "proved"), (2**30, "not-covered")])
def test_some_input_must_keep_the_assumes_and_not_overflow(verify_text, least, values):
    start = f"""%least = arith.constant {least} : i32; %g = arith.cmpi sgt, %m, %least : i32
llvm.intr.assume %g : i1; {loop("tt.store %p, %k : $G")}%d = arith.addi %m, %m : i32; """
    before, after = (
        f"// -----// IR Dump Before Pass ({name}) //----- //\n{module(start + rest + STORE)}"
        for name, rest in (
            ("tritongpu-pipeline", "%r = arith.maxsi %d, %c0 : i32; "),
            ("cse", "%r = arith.addi %d, %c0 : i32; "),
        )
    )
    assert [run["values"] for run in verify_text(before + after)["passes"]] == [values]


@pytest.mark.parametrize(("least", "values"), [(2**20, "proved"), (2**31 - 3, "not-covered")])
def test_some_input_must_keep_the_assumes_and_let_a_new_counter_fit(verify_text, least, values):
    start = f"""%least = arith.constant {least} : i32; %g = arith.cmpi sgt, %m, %least : i32
llvm.intr.assume %g : i1; """
    before, after = (
        f"// -----// IR Dump Before Pass ({name}) //----- //\n{module(start + rest)}"
        for name, rest in (
            ("triton-loop-unroll", ""),
            ("cse", "scf.for %k = %c0 to %m step %c4 : i32 {; }"),
        )
    )
    assert [run["values"] for run in verify_text(before + after)["passes"]] == [values]


def test_clones_that_are_not_understood_need_not_agree_either(is_proved):
    first, second = (reordered(x).replace(" : ", " {odd} : ") for x in ("%u", "%v"))
    one = first + "tt.store %ps, %u : $P; tt.store %qs, %u : $P"
    two = first + second + "tt.store %ps, %u : $P; tt.store %qs, %v : $P"
    assert is_proved(one, DEAD + one, has_layouts=False)
    assert not is_proved(one, two, has_layouts=False)


@pytest.mark.parametrize(("trips", "is_right"), [("%c4", True), ("%n", False)])
def test_the_seed_of_a_maximum_shows_if_its_loop_has_no_trip(is_proved, trips, is_right):
    def largest(seed):
        return f"""%s = arith.constant {seed} : f32; %f = arith.sitofp %x : $I to tensor<512xf32>
%top = scf.for %k = %c0 to {trips} step %c1 iter_args(%a = %s) -> (f32) : i32 {{
%own = "tt.reduce"(%f) <{{axis = 0 : i32}}> ({{; ^bb0(%u: f32, %v: f32):; %w = arith.maxnumf %u, %v : f32
tt.reduce.return %w : f32; }}) : (tensor<512xf32>) -> f32; %b = arith.maxnumf %a, %own : f32
scf.yield %b : f32; }}; %r = tt.bitcast %top : f32 -> i32; {STORE}"""

    assert is_proved(largest("0xFF800000"), largest("0x7FC00000"), has_layouts=False) == is_right
