"""Loops that are read in another shape than they are written, and what a scope must not leak."""

import pytest
from value_samples import KEPT, LOOP, TYPES, kernel

FROZEN = TYPES["S"].replace(", mutable", "")
RING = TYPES["S"].replace("<8x", "<2x8x")
STORE = "tt.store %p, %m : !tt.ptr<i32>\n"
DIVIDE = "%r = arith.divsi %x, %ms : $I\n"
UNROLL, FUSE, PIPELINE = "triton-loop-unroll", "tritongpu-fuse-nested-loops", "tritongpu-pipeline"
DECLARED = """tt.func private @outside(i32)
tt.func private @fill(%a: $I) -> $S {
%s = ttg.local_alloc %a : ($I) -> $S  "x.look"(%s) : ($S) -> ()  tt.return %s : $S }
tt.func public""".replace("$I", TYPES["I"]).replace("$S", TYPES["S"])


def step(counter, value, result):
    """An update whose result depends on the order of the iterations."""
    return (
        f"{result}_k = tt.splat {counter} : i32 -> $I  {result}_sq = arith.muli {value}, {value} : $I\n"
        f"{result} = arith.addi {result}_sq, {result}_k : $I\n"
    )


ROLLED = f"%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ {step('%k', '%a', '%b')} scf.yield %b : $I }} {{tt.loop_unroll_factor = 2 : i32}}"
UNROLLED = f"""%c2 = arith.constant 2 : i32  %rest = arith.remsi %m, %c2 : i32  %end = arith.subi %m, %rest : i32
%e = scf.for %k = %c0 to %end step %c2 iter_args(%a = %x) -> ($I) : i32 {{ %l = arith.addi %k, %c1 : i32
{step("%k", "%a", "%b")}{step("%l", "%b", "%d")} scf.yield %d : $I }}
%r = scf.for %k = %end to %m step %c1 iter_args(%a = %e) -> ($I) : i32 {{ {step("%k", "%a", "%b")} scf.yield %b : $I }}"""
SIZE = "%size = arith.maxsi %n, %c1 : i32\n"
NEST = f"""{SIZE}%r = {LOOP} iter_args(%a = %x) -> ($I) : i32 {{ tt.store %ps, %a : $P
%e = scf.for %j = %c0 to %size step %c1 iter_args(%d = %a) -> ($I) : i32 {{ %b = arith.muli %d, %d : $I  scf.yield %b : $I }}
tt.store %qs, %e : $P  scf.yield %e : $I }}"""
FUSED = f"""{SIZE}%last = arith.subi %size, %c1 : i32  %all = arith.muli %m, %size : i32
%o, %r = scf.for %k = %c0 to %all step %c1 iter_args(%t = %c0, %a = %x) -> (i32, $I) : i32 {{
%starts = arith.cmpi eq, %t, %c0 : i32  scf.if %starts {{ tt.store %ps, %a : $P }}
%above = arith.cmpi sge, %t, %c0 : i32  %below = arith.cmpi slt, %t, %size : i32  %runs = arith.andi %above, %below : i1
%e = scf.if %runs -> ($I) {{ %b = arith.muli %a, %a : $I  scf.yield %b : $I }} else {{ scf.yield %a : $I }}
%ends = arith.cmpi eq, %t, %last : i32  scf.if %ends {{ tt.store %qs, %e : $P }}
%up = arith.addi %t, %c1 : i32  %next = arith.select %ends, %c0, %up : i32
scf.yield %next, %e : i32, $I }}"""
MISFUSED = (
    ("eq, %t, %last", "eq, %t, %size"),
    ("%k = %c0 to", "%k = %c1 to"),
    ("sge, %t, %c0", "sge, %t, %c1"),
    ("slt, %t, %size", "slt, %t, %last"),
    ("if %ends", "if %starts"),
    ("%m, %size", "%m, %last"),
    ("%qs, %e", "%qs, %a"),
    ("%next, %e", "%next, %a"),
    ("scf.yield %a : $I }", "scf.yield %a : $I } {tt.divisibility = dense<4> : tensor<1xi32>}"),
)

TEST = "^h(%k: i32, %r: $I):\n%g = arith.cmpi sgt, %m, %k : i32  cf.cond_br %g, ^b, ^e\n^b:\n%j = arith.addi %k, %c1 : i32\n"
TWO_TAILS = f"""cf.cond_br %c, ^pre, ^h(%c0, %i : i32, $I)
^pre:\n%y = arith.addi %x, %i : $I  tt.store %ps, %y : $P  cf.br ^h(%c0, %y : i32, $I)
{TEST}%s = arith.addi %r, %i : $I  tt.store %ps, %s : $P  cf.br ^h(%j, %s : i32, $I)\n^e:"""
ONE_TAIL = f"""cf.cond_br %c, ^pre, ^h(%c0, %i : i32, $I)
^pre:\ncf.br ^t(%c0, %x : i32, $I)
{TEST}cf.br ^t(%j, %r : i32, $I)
^t(%l: i32, %a: $I):\n%s = arith.addi %a, %i : $I  tt.store %ps, %s : $P  cf.br ^h(%l, %s : i32, $I)\n^e:"""


def flagged(update, used="%f"):
    """A loop that carries a scalar `%f`, which starts at zero."""
    return (
        f"%o, %r = {LOOP} iter_args(%f = %c0, %a = %x) -> (i32, $I) : i32 {{ {update}\n"
        f"%t = tt.splat {used} : i32 -> $I  %b = arith.addi %a, %t : $I  scf.yield %g, %b : i32, $I }}"
    )


UNFLAGGED = flagged("%g = arith.addi %c0, %c0 : i32", "%c0")
INNER = "%g = scf.for %j = %c0 to %n step %c1 iter_args(%h = %f) -> (i32) : i32 { %y = arith.muli %h, %c4 : i32  scf.yield %y : i32 }"
ONE_SLOT = """%up = arith.addi %f, %c1 : i32  %full = arith.cmpi eq, %up, %c1 : i32  %next = arith.select %full, %c0, %up : i32
%some = tt.load %q : !tt.ptr<i32>  %may = arith.addi %some, %k overflow<nsw> : i32  %moves = arith.cmpi eq, %may, %n : i32
%g = arith.select %moves, %next, %f : i32"""
CALLS = "%s = tt.call @fill(%x) : ($I) -> $S  %t = tt.call @fill(%i) : ($I) -> $S  %r = ttg.local_load %s : $S -> $I"
INLINED = """%s = ttg.local_alloc %x : ($I) -> $S  "x.look"(%s) : ($S) -> ()
%t = ttg.local_alloc %i : ($I) -> $S  "x.look"(%t) : ($S) -> ()  %r = ttg.local_load %s : $S -> $I"""


def counted(name, upper, body="", flags=""):
    return (
        f"cf.br ^h{name}(%n : i32)\n^h{name}(%k{name}: i32):\n%g{name} = arith.cmpi slt, %k{name}, {upper} : i32\n"
        f"cf.cond_br %g{name}, ^b{name}, ^e{name}\n^b{name}:\n{body}\n"
        f"%j{name} = arith.addi %k{name}, %c1 {flags} : i32\ncf.br ^h{name}(%j{name} : i32)\n^e{name}:\n"
    )


def after_a_loop(body=""):
    """A loop up to poison, which runs only under `%d`, and another with the same counter."""
    return f"%u = ub.poison : i32  %d = arith.cmpi slt, %m, %c4 : i32  cf.cond_br %d, ^one, ^e1\n^one:\n{counted(1, '%u')}{counted(2, '%m', body)}{KEPT}"


def last_slot(read):
    """A view that is made in one loop, and read in the next."""
    return f"""%ring = ttg.local_alloc : () -> {RING}
%first = ttg.memdesc_index %ring[%c0] : {RING} -> $S  ttg.local_store %x, %first : $I -> $S
%second = ttg.memdesc_index %ring[%c1] : {RING} -> $S  ttg.local_store %i, %second : $I -> $S
cf.br ^h(%c0 : i32)\n^h(%k: i32):
%o = arith.andi %k, %c1 : i32  %v = ttg.memdesc_index %ring[%o] : {RING} -> $S
%j = arith.addi %k, %c1 : i32  %g = arith.cmpi slt, %k, %m : i32  cf.cond_br %g, ^h(%j : i32), ^z\n^z:
scf.for %l = %c0 to %n step %c1 : i32 {{ %e = arith.andi %l, %c1 : i32
%w = ttg.memdesc_index %ring[%e] : {RING} -> $S  %y = ttg.local_load {read} : $S -> $I  tt.store %ps, %y : $P }}
{KEPT}"""


def each_trip(body, trips="%m"):
    return f"%many = arith.constant 100000 : i32\nscf.for %k = %c0 to {trips} step %c1 : i32 {{ {body}\ntt.store %p, %v : !tt.ptr<i32> }}\n{KEPT}"


def in_an_unknown_loop(outside, inside):
    return f"""{outside}\n"x.loop"() ({{ {inside}
%y = ttg.local_load %s : $S -> $I  tt.store %ps, %y : $P  ttg.local_store %x, %s : $I -> $S
"x.end"() : () -> () }}) : () -> ()\n{KEPT}"""


def forked(outside, inside, stored):
    return f"""{outside}\nttg.warp_specialize(%p, %w)
default {{\nttg.warp_yield\n}}
partition0(%a: !tt.ptr<i32>, %b: i32) num_warps(1) {{\n{inside}\ntt.store %a, {stored} : !tt.ptr<i32>\nttg.warp_return
}} : (!tt.ptr<i32>, i32) -> ()\n{KEPT}"""


def out_of_order(first, later):
    """The block with `later` is printed above the one with `first`."""
    return f"cf.br ^first\n^later:\n{later}\ncf.br ^end\n^first:\n{first}\ncf.br ^later\n^end:\n"


def chosen_of_two(other):
    stores = "ttg.local_store %x, %s : $I -> $S  ttg.local_store %i, %t : $I -> $S\n"
    choices = f"%u = arith.select %c, %s, {other} : $S  %v = arith.select %c, %t, %s : $S\n"
    buffers = "%s = ttg.local_alloc : () -> $S  %t = ttg.local_alloc : () -> $S"
    return out_of_order(buffers, f"{stores}{choices}%r = ttg.local_load %u : $S -> $I")


ALLOC, FILLED = "%s = ttg.local_alloc : () -> $S\n", "%s = ttg.local_alloc %x : ($I) -> $S\n"
LOAD = "%r = ttg.local_load %s : $S -> $I\n"
FREEZE = f"%s = ttg.local_alloc %x : ($I) -> {FROZEN}\n"
THAW = f"%r = ttg.local_load %s : {FROZEN} -> $I\n"
WRITTEN_LATER = FILLED + out_of_order(
    "%v = ttg.memdesc_reshape %s : $S -> $S", '"x.write"(%v) : ($S) -> ()'
)
WARP = "%w = ttg.warp_id\n"
FIRST_WARP = f"{WARP}%g = arith.cmpi slt, %w, %c1 : i32\n"
DEAD = "%idle = arith.addi %n, %m : i32\n"
CLUSTER = "ttng.cluster_barrier\n"
SCALED = "%h = arith.muli %k, %many : i32  %v = arith.maxsi %h, %c0 : i32"
NARROWED = "%t = arith.trunci %k : i32 to i8  %v = arith.extsi %t : i8 to i32"


def edits(name, before, right, *changes, by=None):
    return {f"{name}: {new}": (before, right, right.replace(old, new), by) for old, new in changes}


def added(name, ops, start=""):
    return {name: (start + KEPT, start + DEAD + KEPT, f"{start}{ops}\n{KEPT}", None)}


def exchanged(name, first, second, start="", end=""):
    first, second = f"{first}\n", f"{second}\n"
    kept = start + first + second + end
    return {name: (kept, DEAD + kept, start + second + first + end, None)}


def changed(name, before, wrong, by=None):
    return {name: (before, DEAD + before, wrong, by)}


# Each has a before, an after that refines it, an after that does not, and the pass that ran.
CASES = {
    **edits("unrolled", ROLLED, UNROLLED, ("to %end", "to %m"), ("%k = %end", "%k = %m"), by=UNROLL),
    **edits("fused", NEST, FUSED, *MISFUSED, by=FUSE),
    **edits("merged tails", TWO_TAILS, ONE_TAIL, ("^t(%c0, %x", "^t(%c1, %x"), ("^t(%j, %r", "^t(%j, %x")),
    **edits("stuck", UNFLAGGED, flagged("%g = arith.muli %f, %c4 : i32"), ("muli %f, %c4", "ori %f, %k")),
    **edits("stuck in a nest", UNFLAGGED, flagged(INNER), ("%h = %f", "%h = %c1"), ("muli %h, %c4", "addi %h, %j")),
    "a ring of one slot": (flagged(ONE_SLOT), UNFLAGGED, flagged("%g = arith.addi %c0, %c1 : i32"), None),
    **edits("inlined", CALLS, INLINED, ("load %s", "load %t"), ('look"(%t)', 'look"(%s)')),
    **edits("counter", counted(1, "%m") + KEPT, counted(1, "%m", flags="overflow<nsw>") + KEPT, ("nsw", "nuw")),
    **edits("cluster barrier", STORE + CLUSTER + KEPT, CLUSTER + STORE + CLUSTER + KEPT, (STORE + CLUSTER, STORE), (CLUSTER, "ttng.cluster_barrier {relaxed = true}\n")),
    **edits("new barrier", FIRST_WARP + KEPT, f"{FIRST_WARP}scf.if %c {{\nttg.barrier local\n}}\n{KEPT}", ("if %c", "if %g")),
    **changed("an earlier loop's test", after_a_loop(), after_a_loop("%t = arith.cmpi slt, %k2, %u : i32  cf.cond_br %t, ^y, ^z\n^y:\ncf.br ^z\n^z:")),
    **changed("an earlier loop's slot", last_slot("%v"), last_slot("%w")),
    **changed("a narrowed counter", each_trip(NARROWED), each_trip("%v = arith.addi %k, %c0 : i32"), PIPELINE),
    **changed("an overflow on every input", each_trip(SCALED, "%many"), each_trip("%v = arith.muli %k, %many : i32", "%many"), PIPELINE),
    **changed("a buffer for each trip", in_an_unknown_loop(ALLOC, ""), in_an_unknown_loop("", ALLOC)),
    **changed("another partition's warp", forked(WARP, "%own = ttg.warp_id", "%own"), forked(WARP, "", "%b")),
    **changed("a free that is printed late", out_of_order(FILLED, LOAD), out_of_order(FILLED + "ttg.local_dealloc %s : $S", LOAD)),
    **changed("a view that is printed late", WRITTEN_LATER + LOAD, WRITTEN_LATER + KEPT),
    **changed("two buffers on one line", chosen_of_two("%t"), chosen_of_two("%s")),
    **changed("a float that may not fit", KEPT, "%f = arith.bitcast %x : $I to $F  %y = arith.fptosi %f : $F to $I  %z = arith.subi %y, %y : $I  %r = arith.addi %x, %z : $I"),
    **added("an opaque loop that hangs", "scf.while : () -> () { scf.condition(%c) } do { scf.yield } attributes {odd}"),
    **added("an opaque loop with any step", "scf.for %k = %c0 to %m step %n : i32 { } {odd}"),
    **added("an opaque branch on poison", "%u = ub.poison : i1  scf.if %u { } {odd}"),
    **added("an opaque assume", '"llvm.intr.assume"(%c) {odd} : (i1) -> ()'),
    **added("a generic assume", '"llvm.intr.assume"(%c) <{op_bundle_sizes = array<i32>, op_bundle_tags = []}> : (i1) -> ()'),
    **exchanged("a call that may exit", "tt.call @outside(%m) : (i32) -> ()", DIVIDE),
    **exchanged("assembly that may trap", '%y = tt.elementwise_inline_asm "trap;" {constraints = "=r,r", packed_element = 1 : i32, pure = false} %x : $I -> $I', DIVIDE),
    **exchanged("a store to an immutable buffer", THAW, f"ttg.local_store %i, %s : $I -> {FROZEN}", FREEZE),
    **exchanged("an unknown op on an immutable buffer", THAW, f'"x.write"(%s) : ({FROZEN}) -> ()', FREEZE),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(verify_pair, verify_text, case):
    *bodies, pass_name = CASES[case]
    before, right, wrong = (kernel(body).replace("tt.func public", DECLARED) for body in bodies)

    def values(after):
        header = "// -----// IR Dump Before Pass ({}) //----- //"
        log = header.format(pass_name) + before + header.format("cse") + after
        (run,) = (verify_text(log) if pass_name else verify_pair(before, after))["passes"]
        return run["values"]

    assert values(right) == "proved"
    assert values(wrong) in ("refuted", "unknown", "not-covered")


@pytest.mark.parametrize(
    "claim", ["tt.divisibility = 16 : i32", "llvm.range = #llvm.constant_range<i32, 0, 4>"]
)
def test_a_function_gains_no_attribute_on_its_result(verify_pair, claim):
    plain = kernel("%r = tt.call @twice(%x) : ($I) -> $I")
    result = f"-> {TYPES['I']} {{ %b"
    claimed = plain.replace(result, f"-> ({TYPES['I']} {{{claim}}}) {{ %b")
    assert verify_pair(claimed, claimed.replace("%b", "%sum"))["verdict"] == "proved"
    assert verify_pair(plain, claimed)["verdict"] == "unknown"
