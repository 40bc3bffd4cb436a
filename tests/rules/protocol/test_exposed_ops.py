"""Ops that terms give no place, and ops whose effect depends on the partition that runs them."""

import pytest
from buffer_programs import kernel
from protocol_programs import log
from tiny_logs import runs, under

MMA = "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>"
PRODUCT, ROWS = f"tensor<64x64xf32, {MMA}>", "tensor<64x64xf32, #rows>"
FROZEN = "!ttg.memdesc<64x64xf16, #tma, #smem>"
INPUTS, OUTPUTS = (f"tensor<64x64x!tt.ptr<{each}>, #rows>" for each in ("f16", "f32"))
IDLE = "%idle = arith.constant 7 : i32"
FILL = f"%s = ttg.local_alloc %x : (TILE) -> {FROZEN}"
WAIT = "{} = ttng.warp_group_dot_wait {} {{pendings = 0 : i32}} : {}".format


def convert(result, source):
    return f"{result} = ttg.convert_layout {source} : {PRODUCT} -> {ROWS}"


AWAITED = WAIT("%w", "%sum", PRODUCT)
LAST = WAIT("%l", "%r", PRODUCT), convert("%o", "%l")
ASSEMBLY = '%o = tt.elementwise_inline_asm "red.global.add.u32 [0], 1; mov.u32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, pure = false} %k : i32 -> i32'
PRINT = 'tt.print "{}" {{hex = false, isSigned = array<i32: 1>}} : {} : i32'.format


def products(first=(AWAITED, FILL), last=LAST):
    text = f"""%z = arith.constant dense<0.000000e+00> : {PRODUCT}
%r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %z) -> ({PRODUCT}) : i32 {{
%at = tt.addptr %in, %i : !tt.ptr<f16>, i32\n%all = tt.splat %at : !tt.ptr<f16> -> {INPUTS}
%x = tt.load %all : {INPUTS}\n{first[0]}\n{first[1]}
%d = ttng.warp_group_dot %s, %s, %w {{isAsync = true}} : {FROZEN} * {FROZEN} -> {PRODUCT}
scf.yield %d : {PRODUCT}\n}}\n{last[0]}\n{last[1]}
%to = tt.splat %out : !tt.ptr<f32> -> {OUTPUTS}\ntt.store %to, %o : {OUTPUTS}"""
    return kernel(text).replace("@kernel(", "@kernel(%in: !tt.ptr<f16>, %out: !tt.ptr<f32>, ")


EARLY = convert("%e", "%r"), WAIT("%o", "%e", ROWS)


def in_a_callee(*lines):
    text = products(last=(f"%o = tt.call @f(%r) : ({PRODUCT}) -> {ROWS}", ""))
    body = "\n".join((*lines, f"tt.return %o : {ROWS}"))
    return text.replace(
        "  }\n}", f"  }}\ntt.func private @f(%r: {PRODUCT}) -> {ROWS} {{\n{body}\n}}\n}}"
    )


def in_blocks(entry, after_wait, after_fill):
    """The blocks are printed in one order, whichever they run in."""
    start = "%x = tt.load %all : " + INPUTS
    return kernel(
        f"""%z = arith.constant dense<0.000000e+00> : {PRODUCT}\ncf.br ^head(%c0, %z : i32, {PRODUCT})
^head(%i: i32, %sum: {PRODUCT}):\n%more = arith.cmpi slt, %i, %n : i32\ncf.cond_br %more, ^load, ^end
^load:\n%at = tt.addptr %in, %i : !tt.ptr<f16>, i32\n%all = tt.splat %at : !tt.ptr<f16> -> {INPUTS}
{start}\ncf.br {entry}\n^wait:\n{AWAITED}\ncf.br {after_wait}\n^fill:\n{FILL}\ncf.br {after_fill}
^dot:\n%d = ttng.warp_group_dot %s, %s, %w {{isAsync = true}} : {FROZEN} * {FROZEN} -> {PRODUCT}
%next = arith.addi %i, %c1 : i32\ncf.br ^head(%next, %d : i32, {PRODUCT})
^end:\n{WAIT("%l", "%sum", PRODUCT)}\n{convert("%o", "%l")}
%to = tt.splat %out : !tt.ptr<f32> -> {OUTPUTS}\ntt.store %to, %o : {OUTPUTS}"""
    ).replace("@kernel(", "@kernel(%in: !tt.ptr<f16>, %out: !tt.ptr<f32>, ")


def branching(result, condition, lines, yielded, otherwise):
    arms = (f"{{\n{each} : {PRODUCT}\n}}" for each in (f"{lines}\nscf.yield {yielded}", f"scf.yield {otherwise}"))  # fmt: skip
    return f"{result} = scf.if {condition} -> ({PRODUCT}) " + " else ".join(arms)


def waiting_on_odd_trips(*guards):
    """The product is under all the guards, and the filling of its operand under those before None."""
    text, value = products(first=("%odd = arith.trunci %i : i32 to i1", "@@")), "%e"
    dot = text[text.index("%d = ") : text.index("scf.yield %d")]
    lines = dot.replace("%d", value)
    for number, guard in enumerate(reversed(guards)):
        if guard is None:
            lines = f"{FILL.replace('TILE', INPUTS.replace('!tt.ptr<f16>', 'f16'))}\n{lines}"
        else:
            lines, value = branching(f"%d{number}", guard, lines, value, "%w"), f"%d{number}"
    wait = branching("%w", "%odd", WAIT("%ww", "%sum", PRODUCT), "%ww", "%sum")
    body = f"%late = arith.cmpi sgt, %i, %c1 : i32\n{wait}\n{lines}\nscf.yield {value}"
    return text[: text.index("@@")] + body + text.partition("scf.yield %d")[2]


def forked(default, partition, warps=4):
    return kernel(
        f"ttg.warp_specialize(%n)\ndefault {{\n{default}\nttg.warp_yield\n}}\n"
        f"partition0(%k: i32) num_warps({warps}) {{\n{partition}\nttg.warp_return\n}} : (i32) -> ()"
    )


def arriving(warps):
    return kernel(
        f"""%m = ttg.local_alloc : () -> MBARRIER\nttng.init_barrier %m, 128 : MBARRIER
ttg.warp_specialize(%m)\ndefault {{\nttng.wait_barrier %m, %c0 : MBARRIER\nttg.warp_yield\n}}
partition0(%k: MBARRIER) num_warps({warps}) {{
ttng.async_copy_mbarrier_arrive %k {{noIncrement}} : MBARRIER\nttg.warp_return\n}} : (MBARRIER) -> ()"""
    )


def twins(before, wrong):
    return before, before.replace("    tt.return", f"    {IDLE}\n    tt.return"), wrong


BOTH = f"{PRINT('a', '%n')}\n{PRINT('b', '%n')}"
CASES = {
    "a conversion rises above its wait": twins(products(), products(last=EARLY)),
    "a dead conversion above the wait is used": (products(last=(f"{EARLY[0]}\n{LAST[0]}", LAST[1])), products(), products(last=EARLY)),
    "blocks run in another order": twins(in_blocks("^wait", "^fill", "^dot"), in_blocks("^fill", "^dot", "^wait")),
    "an operand is refilled above the wait": twins(products(), products(first=(FILL, AWAITED))),
    "an operand is refilled outside the wait's guard": twins(waiting_on_odd_trips("%odd", None), waiting_on_odd_trips(None, "%odd")),
    "an operand is refilled under another guard": twins(waiting_on_odd_trips("%odd", None, "%late"), waiting_on_odd_trips("%late", None, "%odd")),
    "fewer threads arrive": twins(arriving(4), arriving(1)),
    "fewer threads run assembly": twins(forked("", ASSEMBLY), forked("", ASSEMBLY, 1)),
    "assembly enters a partition": twins(kernel(ASSEMBLY.replace("%k", "%n")), forked("", ASSEMBLY, 1)),
    "prints go to two partitions": (kernel(BOTH), forked("", BOTH.replace("%n", "%k")), forked(PRINT("a", "%n"), PRINT("b", "%k"))),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved_in_a_log(verify_text, case):
    before, right, wrong = CASES[case]

    def values(after):
        log = under("Before", "tritongpu-reorder-instructions", before)
        return runs(verify_text(log + under("Before", "cse", after)))[0][1]

    assert values(right) == "proved"
    assert values(wrong) in ("refuted", "not-covered")


def test_a_product_is_followed_into_a_callee(verify_text):
    log = under("Before", "cse", in_a_callee(*LAST)) + under("Before", "cse", in_a_callee(*EARLY))
    assert runs(verify_text(log))[0][1] == "not-covered"


@pytest.mark.parametrize(("test", "verdict"), [("%n, %n", "proved"), ("%up, %n", "partial")])
def test_a_pass_that_exposes_a_product_is_not_granted_what_its_wait_assumes(
    verify_text, test, verdict
):
    wait = f"""%up = arith.addi %n, %c1 : i32\n%grew = arith.cmpi sge, {test} : i32
scf.if %grew {{\n{WAIT("%u", "%z", PRODUCT)}\n}}"""
    before, after = (products(last=(f"{wait}\n{first}", last)) for first, last in (LAST, EARLY))
    assert verify_text(log("canonicalize", before, after))["verdict"] == verdict


def test_a_pending_product_is_followed_through_a_select(verify_text):
    pick = f"%odd = arith.trunci %n : i32 to i1\n%p = arith.select %odd, %r, %z : {PRODUCT}"
    late, early = ((f"{pick}\n{x.replace('%r ', '%p ')}", last) for x, last in (LAST, EARLY))
    before, idle = products(last=late), products(last=(f"{IDLE}\n{late[0]}", late[1]))
    assert verify_text(log("canonicalize", before, idle))["verdict"] == "proved"
    assert verify_text(log("canonicalize", before, products(last=early)))["verdict"] == "refuted"
