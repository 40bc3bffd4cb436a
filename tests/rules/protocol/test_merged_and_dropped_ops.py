"""What a synchronous form could lose when it merges partitions, or drops waits and dead code."""

import pytest
from protocol_programs import BARRIER, POINTERS, SLOT, TILE, log
from scheduled_rewrites import (
    COPIED,
    LOAD,
    PIPELINER,
    READ,
    SPECIALISER,
    WAIT,
    copy,
    forked,
    module,
    when,
)

from verifier import api

EXTRA_WAIT = WAIT.replace("%done", "%early")


def grouped(*groups):
    group = "partition{} num_warps({}) {{\n{}\nnvws.warp_group.return\n}}".format
    return "\n".join(["nvws.warp_group", *(group(n, *each) for n, each in enumerate(groups))])


def waiting_in_a_group(warps):
    return module(copy(), grouped((warps, WAIT)), READ)


STORE, MEET = f"tt.store %out, %zero : {POINTERS}", "ttg.barrier all"
RELOAD = "%word = tt.load %flag : !tt.ptr<i32>\ntt.store %flag, %word : !tt.ptr<i32>"


def meeting(in_default, in_partition):
    start = f"%bar = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %bar, 1 : {BARRIER}"
    default = f"{STORE}\n{in_default}\nttng.wait_barrier %bar, %c0 : {BARRIER}\n{RELOAD}"
    partition = f"{in_partition}\nttng.arrive_barrier %bar.p, 1 : {BARRIER}"
    return module(start, forked(default, partition, [("%bar", BARRIER)]))


def steered(*lines):
    return module(*lines, copy(), when("%p", EXTRA_WAIT), WAIT, READ)


def steered_by_a_byte(byte, flags):
    test = "%p = arith.cmpi eq, %byte, %small : i8"
    return steered("%big = arith.constant 300 : i32", f"%byte = {byte.format(flags)}", test)


def passing_poison(*lines):
    head = f"tt.func private @take(%at: {POINTERS}, %p: i1) -> {TILE} attributes {{noinline = true}} {{"
    return module(
        "%word = tt.load %flag, %c : !tt.ptr<i32>\n%p = arith.cmpi eq, %word, %c0 : i32",
        f"%total = tt.call @take(%at, %p) : ({POINTERS}, i1) -> {TILE}",
        callee="\n".join((head, *lines, f"tt.return %total : {TILE}\n}}")),
    )


BYTES = {
    "sum": "arith.addi %small, %small {} : i8",
    "truncation": "arith.trunci %big {} : i32 to i8",
}
REWRITES = {
    "other warps wait for a copy": (SPECIALISER, module(LOAD), waiting_in_a_group(8), waiting_in_a_group(4)),
    "a barrier goes to another partition": (SPECIALISER, module(STORE, MEET, RELOAD), meeting("", MEET), meeting(MEET, "")),
    "a caller's poison steers a wait": (
        PIPELINER,
        passing_poison(LOAD),
        passing_poison(copy(), when("%p", EXTRA_WAIT), WAIT, READ),
        passing_poison(copy(), EXTRA_WAIT, WAIT, READ),
    ),
    **{
        f"a narrow {name} that overflows steers a wait": (
            PIPELINER, module(LOAD), steered_by_a_byte(byte, "overflow<nsw>"), steered_by_a_byte(byte, "")
        )
        for name, byte in BYTES.items()
    },
}  # fmt: skip


def run_of(name, before, after):
    (run,) = api.verify_text(log(name, before, after)).passes
    return run


def assumed(after):
    run = run_of(PIPELINER, module(LOAD), after)
    assert run.values == "proved"
    return [each.partition(":")[0] for each in run.assumptions]


@pytest.mark.parametrize(("name", "before", "wrong", "right"), REWRITES.values(), ids=REWRITES)
def test_only_the_right_rewrite_is_proved(name, before, wrong, right):
    assert run_of(name, before, right).values == "proved"
    assert run_of(name, before, wrong).values in ("refuted", "not-covered")


@pytest.mark.parametrize("flags", ["", "overflow<nsw>"])
def test_the_lowest_bit_of_a_flagged_product_needs_it_not_to_overflow(flags):
    after = steered(f"%s = arith.muli %n, %n {flags} : i32", "%p = arith.trunci %s : i32 to i1")
    assert assumed(after) == ["no-index-overflow"] * bool(flags)


def test_a_dead_gather_keeps_its_hazard():
    words = TILE.replace("f32", "i32")
    spread = f"%ns = tt.splat %n : i32 -> {words}"
    gather = f"%dead = tt.gather %total[%ns] {{axis = 0 : i32}} : ({TILE}, {words}) -> {TILE}"
    assert assumed(module(COPIED, spread)) == []
    assert assumed(module(COPIED, spread, gather)) == ["harmless-gather"]


@pytest.mark.parametrize("is_apart", [True, False])
def test_a_product_is_ready_only_for_the_group_that_waits_for_it(is_apart):
    start = f"""%slot = ttg.local_alloc %zero : ({TILE}) -> {SLOT}
%d = ttng.warp_group_dot %slot, %slot, %zero {{isAsync = true}} : {SLOT} * {SLOT} -> {TILE}"""
    wait = f"%w = ttng.warp_group_dot_wait %d {{pendings = 0 : i32}} : {TILE}"
    use = f"tt.store %at, %d : {POINTERS}"
    groups = (wait, use) if is_apart else (f"{wait}\n{use}", "")
    text = module(start, grouped(*((4, each) for each in groups)))
    report = api.verify_text(text, api.Options(rules=api.Selection(only=("async-protocol",))))
    assert report.verdict == ("partial" if is_apart else "proved")
