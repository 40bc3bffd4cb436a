"""Orders and placements that rest on what the lowering and the hardware make of an op."""

import re

import pytest
from buffer_programs import ALLOCATE, MEMBAR, allocate, load, log_of_membar, store
from test_hidden_barriers import ARRIVE, MBARRIER, SHOWN, WAIT
from test_premises import EARLY, LEFT, MULTIPLY, REUSE, copy
from test_unseen_orders import (
    BARRIER,
    DOT,
    OUTPUT,
    READ,
    ROW,
    SEND,
    STAGE,
    STORED,
    idle_twins,
    module,
    scratch,
    show,
    values,  # noqa: F401
    when,
)
from tiny_logs import under

LOOP = "scf.for %i = %c0 to %n step %c1 : i32 {"
COLUMN = "{{tensor_memory_col_offset = {} : i32, tensor_memory_row_offset = 0 : i32}}".format
SUMS = "%y = ttng.tmem_load %sum : TMEM -> SUMS", show("%y", "SUMS")
ISSUE, SENT = SEND.split("\n")
SCRATCH = scratch(2048, 4096)
IDLE_WAIT = f"{allocate('%k', 49152, 'MBARRIER')}\nttng.init_barrier %k, 1 : MBARRIER\n{EARLY.replace('%m', '%k')}"


def placed(right, wrong):
    """Two placements of one kernel."""
    before = re.sub(r"\{allocation.offset = \d+ : i32\}|, ttg.shared = \d+ : i32", "", right)
    return before, right, wrong, (ALLOCATE,)


def ordered(right, wrong):
    """The membar pass gives one of these for the wrong one without its barriers."""
    return wrong.replace(BARRIER, ""), right, wrong, (MEMBAR,)


def on_gfx1250(*lines):
    text = module(*lines, target="hip:gfx1250")
    return text.replace("Warp = [64]", "Warp = [32]").replace('warp" = 64', 'warp" = 32')


def fork(default="", partition="", attributes=""):
    first = f"ttg.warp_specialize() {attributes}\ndefault {{\n{default}\nttg.warp_yield\n}}"
    return f"{first}\npartition0() num_warps(4) {{\n{partition}\nttg.warp_return\n}} : () -> ()"


def multiplying(*lines, **how):
    return module(
        *(allocate("%m", 24576, "MBARRIER"), "ttng.init_barrier %m, 1 : MBARRIER"),
        *(f"%sum = ttng.tmem_alloc {COLUMN(0)} : () -> TMEM", *lines, *SUMS),
        target="cuda:100",
        attributes=", ttg.tensor_memory_size = 128 : i32",
        **how,
    )


def reused_at(offset):
    return allocate("%s", 0, LEFT), REUSE.replace("16384", str(offset))


def waits_in_a_call(offset):
    left, reuse = reused_at(offset)
    lines = left, allocate("%t", 16384, "STAGE"), MULTIPLY, EARLY, reuse
    call = "tt.call @wait(%m) : (MBARRIER) -> ()"
    return multiplying(*lines, call, functions="\ntt.func private @wait(MBARRIER)")


def waits_in_the_next_trip(offset, made="", is_made_late=False):
    left, reuse = reused_at(offset)
    phase = "%j = arith.addi %i, %c1 : i32\n%odd = arith.andi %j, %c1 : i32"
    refill = WAIT.replace("%c0", "%odd"), store("tile", "%t", "STAGE"), MULTIPLY
    made = made or allocate("%t", 16384, "STAGE")
    start = (IDLE_WAIT, reuse, made) if is_made_late else (made, reuse)
    loop = LOOP, *start, phase, *refill, "}"
    last = "%all = arith.maxsi %n, %c0 : i32\n%next = arith.addi %all, %c1 : i32\n%last = arith.andi %next, %c1 : i32"
    return multiplying(left, *loop, last, WAIT.replace("%c0", "%last"))


def waits_below_another_slot(offset, *lines, **how):
    """The next trip stores to the other slot of its new ring before it waits."""
    ring = "!ttg.memdesc<2x64x64xf16, #tma, #smem, mutable>"
    slots = (f"{name} = ttg.memdesc_index %r[%c{n}] : {ring} -> STAGE" for n, name in enumerate(("%t", "%u")))  # fmt: skip
    made = "\n".join((allocate("%r", 16384, ring), *slots, store("tile", "%u", "STAGE"), *lines))
    text = waits_in_the_next_trip(offset, made, **how)
    return text.replace("24576", "32768").replace("shared = 32768", "shared = 65536")


def left_factor_at(column):
    half, left = "tensor<128x64xf16, #lanes>", "!ttg.memdesc<128x64xf16, #tmem, #ttng.tensor_memory, mutable>"  # fmt: skip
    return multiplying(
        f"{allocate('%t', 0, 'STAGE')}\n%h = arith.truncf %sums : SUMS to {half}",
        f"%s = ttng.tmem_alloc %h {COLUMN(column)} : ({half}) -> {left}",
        *(MULTIPLY.replace(LEFT, left).replace("%sum, %true", "%sum, %no"), WAIT),
    )


def sent_before_a_fork(offset):
    fill = "%v = arith.constant dense<1.0> : FOUR\nttg.local_store %v, %a : FOUR -> ROW"
    own = "\n".join((SENT, allocate("%a", offset), fill, READ, SHOWN))
    return module(allocate("%s", 0, "STAGE"), store("tile", "%s", "STAGE"), ISSUE, fork(SENT, own))


def refilled(mask):
    """%b takes the bytes of %a, which a copy then fills again."""
    first = allocate("%a", 0), store("four", "%a"), allocate("%b", 0), store("one", "%b")
    again = copy("%w").replace("%a :", f"%a {mask} :")
    lanes = "%lanes = tt.splat %flag : i1 -> tensor<512xi1, #four>"
    return module(*first, lanes, again, READ, SHOWN, target="hip:gfx950")


def with_state_at(offset):
    text = module(fork(), allocate("%a", 0), store("four", "%a"), READ, OUTPUT)
    return text.replace("%n: i32) {", f"%n: i32) attributes {scratch(4, offset)} {{")


def starting_at(warp):
    starts = f"attributes {{warpGroupStartIds = array<i32: {warp}>}}"
    return module(fork("", f"{STAGE}\n{DOT}", starts), attributes=', "ttg.total-num-warps" = 12 : i32')  # fmt: skip


def histogram(attributes):
    keys = "tensor<512xi32, #one>"
    count = f"%h = arith.constant dense<1> : {keys}\n%t = tt.histogram %h {attributes} : {keys} -> {keys}"
    return module(*STORED, count, show("%t", keys))


def waits_by_tokens(barrier):
    """The first wait ends only the older copy, whatever its number says."""
    older, newer = (copy(f"%{x}").replace("%a :", f"%{x}_row :").rpartition("\n") for x in "uv")
    rows = allocate("%u_row", 0), allocate("%v_row", 2048)
    read = load("%x", "%v_row", "one"), show("%x", "ONE")
    return on_gfx1250(*rows, older[0], newer[0], older[2], BARRIER, newer[2], barrier, *read)


def doubled(value, type_):
    return f"%used = arith.addf {value}, {value} : {type_}\n{show('%used', type_)}"


def overwritten_once(used):
    buffers = allocate("%a", 0), allocate("%b", 0), store("four", "%a")
    spoilt = when("%rare", store("one", "%b")), load("%y", "%a", "four")
    return module(*buffers, READ, *spoilt, doubled(used, "FOUR"))


def synced_once(used):
    plain = load("%y", "%a", "one"), "%late = ttg.async_wait {num = 0 : i32}"
    synced = load("%x", "%a token %w", "one"), copy("%v")
    return module(ROW, copy("%w"), *plain, *synced, doubled(used, "ONE"), target="hip:gfx950")


def refilled_by_tdm(token, between=""):
    fetch = "%f = amdg.async_tdm_copy_global_to_local %descriptor into %a, barrier = %m : !tt.tensordesc<512xf32, #plain>, MBARRIER -> ROW"
    text = on_gfx1250(
        "%m = ttg.local_alloc : () -> MBARRIER\namdg.init_barrier %m, 4 : MBARRIER",
        *(ROW, copy("%w"), load("%x", f"%a {token}", "one"), between, fetch),
        *("amdg.wait_barrier %m, %c0 : MBARRIER", show("%x", "ONE")),
    )
    return text.replace("64x64xf16, #tma", "512xf32, #plain")


CASES = {
    "an external call may be the wait": placed(*map(waits_in_a_call, (28672, 16384))),
    "the wait is in the next trip": placed(*map(waits_in_the_next_trip, (28672, 16384))),
    "it is below a store to another slot": placed(*map(waits_below_another_slot, (40960, 16384))),
    "an early wait stands there too": placed(*(waits_below_another_slot(at, IDLE_WAIT) for at in (40960, 16384))),
    "the ring is allocated below the reuse": placed(*(waits_below_another_slot(at, is_made_late=True) for at in (40960, 16384))),
    "an MMA writes over its own factor": tuple(map(left_factor_at, (64, 96, 0))),
    "the wait is by other warps": placed(*map(sent_before_a_fork, (8192, 0))),
    "the kernel's end writes its scratch": tuple(map(with_state_at, (4096, 8192, 1024))),
    "a partition splits a warp group": tuple(map(starting_at, (4, 8, 6))),
    "a histogram loses its scratch": (*map(histogram, (SCRATCH, scratch(2048, 8192), "")), (ALLOCATE, "cse")),
    "an overwritten load comes alive": idle_twins(overwritten_once("%x"), overwritten_once("%y")),
    "a synced read comes alive": idle_twins(synced_once("%y"), synced_once("%x")),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(values, case):  # noqa: F811
    before, right, wrong, *passes = CASES[case]
    assert values(before, right, *passes) == "proved"
    assert values(before, wrong, *passes) in ("refuted", "unknown", "not-covered")


def test_a_masked_copy_does_not_replace_what_was_overwritten(values):  # noqa: F811
    def outcome(mask):
        before, after, _, passes = placed(refilled(mask), None)
        return values(before, after, passes)

    assert (outcome(""), outcome("mask %lanes")) == ("proved", "not-covered")


def test_a_wait_that_obeys_its_tokens_may_leave_newer_copies(values):  # noqa: F811
    before, right, wrong, passes = ordered(waits_by_tokens(BARRIER), waits_by_tokens(""))
    assert [values(before, each, passes) for each in (right, wrong)] == ["proved", "not-covered"]


def test_a_copy_that_an_mbarrier_reports_is_a_refill_too(values):  # noqa: F811
    def outcome(between):
        return values(refilled_by_tdm("", between), refilled_by_tdm("token %w", between))

    assert (outcome("%late = ttg.async_wait {num = 0 : i32}"), outcome("")) == ("proved", "unknown")


def scan(axis):
    body = "^bb0(%u: f16, %w: f16):\n%z = arith.addf %u, %w : f16\ntt.scan.return %z : f16"
    return f'%t = "tt.scan"(%tile) <{{axis = {axis} : i32, reverse = false}}> ({{\n{body}\n}}) {SCRATCH} : (TILE) -> TILE'


def gather(axis):
    keys, attributes = "tensor<64x64xi32, #rows>", f"{SCRATCH[:-1]}, axis = {axis} : i32}}"
    return f"%h = arith.constant dense<1> : {keys}\n%t = tt.gather %tile[%h] {attributes} : (TILE, {keys}) -> TILE"


def conversion(size):
    one, two = (f"tensor<{size}xf32, #{name}>" for name in ("one", "two"))
    return f"%h = arith.constant dense<1.0> : {one}\n%t = ttg.convert_layout %h {SCRATCH} : {one} -> {two}"


# The lowering of the first has a barrier, and that of the second has none.
WITH_SCRATCH = {
    "scan": (scan(0), scan(1)),
    "gather": (gather(0), gather(1)),
    "conversion": (conversion(512), conversion(32)),
    "sum": (conversion(512), f"%t = arith.addf %one, %one {SCRATCH} : ONE"),
}


@pytest.mark.parametrize("case", WITH_SCRATCH)
def test_an_offset_gives_an_op_no_barrier(verify_text, case):
    logs = (log_of_membar(module(*STORED, op, READ, SHOWN)) for op in WITH_SCRATCH[case])
    right, wrong = (verify_text(log)["passes"][0]["values"] for log in logs)
    assert right == "proved"
    assert wrong in ("refuted", "not-covered")


def counting(type_):
    """A counter that steps by 3 picks slot 0 of the ring until it wraps, and slot 1 is read."""
    counter = f"%z = arith.constant 0 : {type_}\n%three = arith.constant 3 : {type_}"
    loop = f"%e = scf.for %i = %c0 to %n step %c1 iter_args(%k = %z) -> ({type_}) : i32 {{"
    slot = f"%left = arith.remui %k, %three : {type_}\n%slot = arith.extui %left : {type_} to i32"
    slot = slot if type_ != "i32" else "%slot = arith.remui %k, %three : i32"
    return module(
        *(allocate("%r", 0, "RING"), "%a = ttg.memdesc_index %r[%c1] : RING -> ROW", counter),
        *(loop, slot, "%b = ttg.memdesc_index %r[%slot] : RING -> ROW"),
        *(store("one", "%b"), READ, SHOWN, BARRIER),
        f"%next = arith.addi %k, %three : {type_}\nscf.yield %next : {type_}\n}}",
    )


def test_a_counter_is_assumed_not_to_wrap_only_if_it_is_wide_and_the_report_says_so(verify_text):
    def run(log, *options):
        return verify_text(log, *options)["passes"][0]

    wide = log_of_membar(counting("i32"))
    assert run(wide)["values"] == "proved"
    assert "no counter whose remainder picks a buffer overflows" in run(wide)["assumptions"][0]
    assert run(wide, "--no-assume", "nonnegative-arguments")["values"] == "not-covered"
    assert run(log_of_membar(counting("i8")))["values"] == "refuted"
    unchanged = "".join(under("Before", name, counting("i32")) for name in (MEMBAR, "cse"))
    assert run(unchanged)["values"] == "unchanged"
    assert run(unchanged)["assumptions"] == run(wide)["assumptions"]
    assert run(unchanged, "--no-assume", "nonnegative-arguments")["values"] == "not-covered"


def set_up(name):
    new = f"{name} = ttg.local_alloc : () -> MBARRIER\nttng.init_barrier {name}, 1 : MBARRIER"
    return new, f"ttng.wait_barrier {name}, %c1 : MBARRIER"


(NEW, PASSES), RACING = set_up("%k"), set_up("%j")
KEPT, LOST = (NEW, ARRIVE, PASSES), (NEW, PASSES, ARRIVE)
UNFENCED = MBARRIER.replace(BARRIER, "")


def test_a_race_that_a_run_may_not_reach_excuses_no_other(values):  # noqa: F811
    def outcome(body):
        callee = f"\ntt.func private @inner(%c: i1) {{\n{body}\ntt.return\n}}"
        call = "tt.call @inner(%rare) : (i1) -> ()"
        return values(*(module(UNFENCED, *x, call, *RACING, functions=callee) for x in (KEPT, LOST)))  # fmt: skip

    assert (outcome(""), outcome('tt.assert %c, "rare" : i1')) == ("proved", "unknown")


def test_a_loaded_guard_is_not_taken_for_another_once_a_dead_load_goes(values):  # noqa: F811
    test = "{0} = tt.load %p : !tt.ptr<i32>\n{0}_holds = arith.cmpi eq, {0}, %big : i32".format

    def guarded(dead, barrier, lines):
        pointer = "%at = arith.extsi %n : i32 to i64\n%p = tt.int_to_ptr %at : i64 -> !tt.ptr<i32>"
        loads = pointer, dead, test("%u"), "tt.store %p, %n : !tt.ptr<i32>", test("%v")
        first = when("%u_holds", RACING[0], barrier, RACING[1])
        return module(UNFENCED, *loads, first, when("%v_holds", *lines))

    before = guarded(test("%d"), "", KEPT)
    assert [values(before, guarded("", BARRIER, x)) for x in (KEPT, LOST)] == ["proved", "unknown"]
