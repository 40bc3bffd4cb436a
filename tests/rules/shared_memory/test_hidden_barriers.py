"""Rewrites that lose an order which no plain barrier gives, or that trade one race for another."""

import pytest
from buffer_programs import FENCES, MEMBAR, allocate, load, log, store
from test_unseen_orders import (
    ATOMIC,
    BARRIER,
    CLUSTER,
    DOT,
    FENCE,
    FENCED,
    FILL,
    GUARDED,
    IDLE,
    OUTPUT,
    READ,
    ROW,
    SEND,
    STAGE,
    STORED,
    fetching,
    idle_twins,
    module,
    on_two_ctas,
    round_a,
    scratch,
    show,
    trip,
    twins,
    values,  # noqa: F401
    when,
)
from tiny_logs import under

WIDE_FENCE = FENCE.replace("false", "true")
MBARRIER = f"%m = ttg.local_alloc : () -> MBARRIER\nttng.init_barrier %m, 1 : MBARRIER\n{BARRIER}"
ARRIVE, WAIT = "ttng.arrive_barrier %m, 1 : MBARRIER", "ttng.wait_barrier %m, %c0 : MBARRIER"
ALL_MEET = """%m = ttg.local_alloc : () -> MBARRIER\namdg.init_barrier %m, 4 : MBARRIER
%phase = amdg.arrive_barrier %m, 1 : MBARRIER -> i32\namdg.wait_barrier %m, %c0 : MBARRIER"""
PUT, SHOWN = store("one", "%a"), show("%x", "FOUR")
SUM = """%t = "tt.reduce"(%tile) <{{axis = 1 : i32}}> ({{\n^bb0(%u: f16, %w: f16):
%z = arith.addf %u, %w : f16\ntt.reduce.return %z : f16
}}) {} : (TILE) -> tensor<64xf16, #ttg.slice<{{dim = 1, parent = #rows}}>>""".format


def pair(before, wrong, *passes, make=module, **how):
    return twins(make(*before, **how), make(*wrong, **how), *passes)


def traded(first, second, *uses):
    """Two round trips of one shape. Only the first has a barrier."""
    doubled = "%other = arith.addf %one, %one : ONE"
    lines = *trip(first, "one", BARRIER), *trip(second, "one")
    other = "%y_buffer : ONE"
    lines = (line.replace(f"%one, {other}", f"%other, {other}") for line in lines)
    return module(doubled, *lines, *uses)


def trade(*uses, passes=()):
    return twins(traded("%x", "%y", *uses), traded("%y", "%x", *uses), *passes)


def read_twice(used):
    return module(ROW, PUT, READ, BARRIER, load("%y", "%a", "four"), show(used, "FOUR"))


def on_a_pair(above, below):
    """An MMA on two CTAs reads an operand that the threads of each have stored."""
    frozen = "!ttg.memdesc<64x64xf16, #tma, #smem>"
    text = on_two_ctas(
        "%sum = ttng.tmem_alloc : () -> TMEM",
        *(above, f"%s = ttg.local_alloc %tile : (TILE) -> {frozen}", below, CLUSTER),
        f"ttng.tc_gen5_mma %s, %s, %sum, %true, %true {{two_ctas}} : {frozen}, {frozen}, TMEM",
        CLUSTER,
    )
    return text.replace("cuda:90", "cuda:100")


def stored_remotely(fence):
    """Each CTA holds half of a tile, and stores it to both. A product then reads it."""
    text = on_two_ctas(STAGE, FILL, fence, CLUSTER, DOT, CLUSTER)
    text = text.replace(
        "order = [1, 0], CGALayout = [[0, 0]]", "order = [1, 0], CGALayout = [[1, 0]]"
    )
    return text.replace("[16, 64, 16]", "[16, 64, 16], CGALayout = [[0, 0]]")


def handed_over(fence, signal, wait):
    """One partition fills %s, and the other sends it."""
    taken = "%s: STAGE, %m: MBARRIER, %descriptor: DESCRIPTOR, %p: !tt.ptr<i32>, %c0: i32"
    sender = f"partition0({taken}) num_warps(4) {{\n{wait}\n{SEND}".replace("%", "%own_")
    return module(
        *(allocate("%s", 0, "STAGE"), allocate("%m", 8192, "MBARRIER")),
        "ttng.init_barrier %m, 1 : MBARRIER\n%at = arith.extsi %n : i32 to i64",
        "%p = tt.int_to_ptr %at : i64 -> !tt.ptr<i32>",
        "ttg.warp_specialize(%s, %m, %descriptor, %p, %c0)\ndefault {",
        *(FILL, fence, signal, f"ttg.warp_yield\n}}\n{sender}\nttg.warp_return"),
        "} : (STAGE, MBARRIER, DESCRIPTOR, !tt.ptr<i32>, i32) -> ()",
    )


def copied(above, below):
    """An mbarrier reports the end of a copy through pointers, whose buffer TMA then reads."""
    pointers = "tensor<64x64x!tt.ptr<f16>, #rows>"
    return module(
        *(allocate("%s", 0, "STAGE"), allocate("%m", 8192, "MBARRIER")),
        "ttng.init_barrier %m, 1 : MBARRIER\n%at = arith.extsi %n : i32 to i64",
        f"%p = tt.int_to_ptr %at : i64 -> !tt.ptr<f16>\n%q = tt.splat %p : !tt.ptr<f16> -> {pointers}",
        f"%t = ttg.async_copy_global_to_local %q, %s : {pointers} -> STAGE",
        *("ttng.async_copy_mbarrier_arrive %m : MBARRIER", above, WAIT, below, SEND),
    )


def reused_after(offset):
    """The wait has the wrong phase, so the multicast may still land once %s is used again."""
    lines = [x.replace("%m, %c0", "%m, %c1") for x in fetching(8192, FENCE, "{multicast}")]
    reuse = allocate("%b", offset), store("two", "%b"), BARRIER, load("%y", "%b", "two")
    return on_two_ctas(*lines, CLUSTER, *reuse, show("%y", "TWO"), CLUSTER)


def shifted(*lines):
    shift = "amdg.cond_barrier %flag"
    callee = f"\ntt.func private @sync() {{\n{BARRIER}\ntt.return\n}}"
    return module(ROW, shift, *lines, READ, shift, SHOWN, functions=callee, target="hip:gfx942")


def racing_twice(*lines):
    """A race for most arguments, and perhaps another for one."""
    late = allocate("%b", 2048), *lines, load("%y", "%b", "four"), show("%y", "FOUR")
    return module(when("%some", *STORED, READ, SHOWN), when("%rare", *late))


CALL = "tt.call @sync() : () -> ()"
CHOSEN = "%r = arith.select %some, %x, %y : FOUR", show("%r", "FOUR")
SPLIT = "ttng.cluster_arrive", "ttng.cluster_wait"
HALF = store("two", "%a"), load("%x", "%a", "one"), show("%x", "ONE")
SENT_AGAIN = [line.replace("%s", "%t") for line in (STAGE, FILL, FENCE, SEND)]
SOMETIMES = when("%some", ARRIVE), FENCE, SEND, when("%some", WAIT)
REMOTE = MBARRIER, ROW, PUT, ARRIVE

CASES = {
    "a load passes an atomic": round_a(ATOMIC),
    "a load passes an arrival": pair((MBARRIER, ROW, PUT, ARRIVE, READ, WAIT, SHOWN), (MBARRIER, ROW, PUT, READ, ARRIVE, WAIT, SHOWN)),
    "a store sinks below an arrival": pair((MBARRIER, STAGE, FILL, ARRIVE, FENCE, SEND, WAIT), (MBARRIER, STAGE, ARRIVE, FILL, FENCE, SEND, WAIT), "cse"),
    "it sinks below one that may be skipped": pair((MBARRIER, STAGE, FILL, *SOMETIMES), (MBARRIER, STAGE, SOMETIMES[0], FILL, *SOMETIMES[1:])),
    "an arrival moves to another store": pair((MBARRIER, STAGE, FILL, ARRIVE, FENCE, SEND, *SENT_AGAIN, WAIT), (MBARRIER, STAGE, FILL, FENCE, SEND, *SENT_AGAIN[:2], ARRIVE, *SENT_AGAIN[2:], WAIT), "cse"),
    "a load passes an mbarrier of all threads": pair((ROW, PUT, ALL_MEET, READ, SHOWN), (ROW, PUT, READ, ALL_MEET, SHOWN)),
    "a remote load passes a wait": pair((*REMOTE, WAIT, READ, SHOWN), (*REMOTE, READ, WAIT, SHOWN), make=on_two_ctas),
    "a fence covers one CTA only": twins(*map(stored_remotely, (WIDE_FENCE, FENCE))),
    "a narrow fence takes the place of a wide one": twins(on_a_pair("", WIDE_FENCE), on_a_pair(WIDE_FENCE, FENCE)),
    "it does so after the fences are in": twins(*map(stored_remotely, (WIDE_FENCE, FENCE)), FENCES, "cse"),
    "new offsets trust a wait in a cluster": idle_twins(reused_after(24576), reused_after(0)),
    "they do so after the membar pass": idle_twins(reused_after(24576), reused_after(0), MEMBAR, "cse"),
    "two round trips trade places": trade(SHOWN, OUTPUT.replace("%x", "%y")),
    "they do so in a pass": trade(SHOWN, passes=("cse",)),
    "they do so above one store": trade(*CHOSEN),
    "a dead load that races comes alive": twins(read_twice("%y"), read_twice("%x")),
    "a store sinks below a cluster's arrival": pair((ROW, HALF[0], *SPLIT, *HALF[1:]), (ROW, SPLIT[0], HALF[0], SPLIT[1], *HALF[1:])),
    "a relaxed barrier is left": pair((ROW, PUT, BARRIER, f"{CLUSTER} {{relaxed = true}}", READ, SHOWN), (ROW, BARRIER, PUT, f"{CLUSTER} {{relaxed = true}}", READ, SHOWN)),
    "a sum within each warp gets scratch": pair((*STORED, BARRIER, SUM(""), READ, SHOWN), (BARRIER, *STORED, SUM(scratch(128, 4096)), READ, SHOWN)),
    "a callee's barrier is left between shifted warps": twins(shifted(PUT, BARRIER, CALL), shifted(BARRIER, PUT, CALL)),
    "a barrier goes where nothing has an offset": pair((ROW, PUT, BARRIER, READ, SHOWN), (ROW, BARRIER, PUT, READ, SHOWN), MEMBAR, "cse"),
    "an old race hides a new one": idle_twins(racing_twice(store("one", "%b"), BARRIER), racing_twice(BARRIER, store("one", "%b")), MEMBAR, "cse"),
    "a fence moves into the branch above": pair((STAGE, FILL, when("%some", IDLE.replace("idle", "i")), FENCE, DOT), (STAGE, FILL, when("%some", IDLE.replace("idle", "i"), FENCE), DOT)),
    "a barrier moves into the loop above": pair((ROW, PUT, "scf.for %i = %c0 to %n step %c1 : i32 {\n}", BARRIER, READ, SHOWN), (ROW, PUT, f"scf.for %i = %c0 to %n step %c1 : i32 {{\n{BARRIER}\n}}", READ, SHOWN)),
    "a barrier moves to the other arm": pair((ROW, PUT, when("%some", BARRIER, "} else {"), READ, SHOWN), (ROW, PUT, when("%some", "} else {", BARRIER), READ, SHOWN)),
    "a barrier orders global memory only": pair((ROW, PUT, BARRIER, READ, SHOWN), (ROW, PUT, "ttg.barrier global_read|global_write", READ, SHOWN)),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_right_twin_is_proved(values, case):  # noqa: F811
    before, right, _, passes = CASES[case]
    assert values(before, right, passes) == "proved"


@pytest.mark.parametrize("case", CASES)
def test_the_wrong_twin_is_not(values, case):  # noqa: F811
    before, _, wrong, passes = CASES[case]
    assert values(before, wrong, passes) in ("refuted", "unknown", "not-covered")


def test_a_race_on_an_mbarrier_excuses_another_only_for_the_inputs_that_have_it(values):  # noqa: F811
    def set_up(name):
        new = f"{name} = ttg.local_alloc : () -> MBARRIER\nttng.init_barrier {name}, 1 : MBARRIER"
        return new, f"ttng.wait_barrier {name}, %c1 : MBARRIER"

    def outcome(racing, ordered):
        (new, passes), race = set_up("%k"), when(racing, *set_up("%j"))
        places = (new, ARRIVE, passes), (new, passes, ARRIVE)
        return values(
            *(module(MBARRIER.replace(BARRIER, ""), race, when(ordered, *x)) for x in places)
        )

    assert (outcome("%some", "%some"), outcome("%many", "%some")) == ("proved", "unknown")


FLAG = "%o = tt.atomic_rmw add, {}, cta, %p, %c0 : (!tt.ptr<i32>, i32) -> i32".format
UNKNOWN_WAIT = f'%k = "made.up"(%c0) : (i32) -> MBARRIER\n{WAIT.replace("%m", "%k")}'
HAND_OVERS = {
    "atomics": [handed_over(x, FLAG("release"), FLAG("acquire")) for x in (FENCE, "")],
    "an mbarrier that is not known": [handed_over(x, ARRIVE, UNKNOWN_WAIT) for x in (FENCE, "")],
    "a multicast": [on_two_ctas(*fetching(None, x, "{multicast}")) for x in (WIDE_FENCE, FENCE)],
    "a store to another CTA": list(map(stored_remotely, (WIDE_FENCE, FENCE))),
    "a copy that an mbarrier reports": [copied("", FENCE), copied(FENCE, "")],
}


@pytest.mark.parametrize("case", HAND_OVERS)
def test_a_hand_over_needs_its_proxy_fence(verify_text, case):
    reports = (verify_text(log(FENCES, text), "--rule", "proxy-*") for text in HAND_OVERS[case])
    assert [report["passes"][0]["values"] for report in reports] == ["unchanged", "not-covered"]


SCHEDULER = "tritongpu-reorder-instructions"
LOST = GUARDED.replace("if %some", "if %many", 1)
MENDED = LOST.replace("    scf.if", f"{FENCE}\nscf.if", 1)


@pytest.mark.parametrize(
    ("options", "output", "outcome"),
    [
        ((), MENDED, "proved"),
        (("--pass", f"{SCHEDULER},{FENCES}"), MENDED, "proved"),
        (("--pass", SCHEDULER), LOST, "not-covered"),
        (("--skip-pass", FENCES), LOST, "not-covered"),
        (("--skip-rule", "proxy-fence-missing"), LOST, "not-covered"),
        ((), MENDED.replace("scf.if", "scf.if ((", 1), "not-covered"),
        ((), MENDED[: len(MENDED) // 2], "not-covered"),
    ],
)
def test_a_later_pass_answers_only_if_it_is_checked(verify_text, options, output, outcome):
    steps = (SCHEDULER, GUARDED), (FENCES, LOST), ("sccp", output)
    report = verify_text("".join(under("Before", *step) for step in steps), *options)
    assert report["passes"][0]["values"] == outcome


def test_a_later_pass_does_not_answer_across_an_override(verify_text):
    opening = "convert-triton-to-tritongpu"
    located = FENCED.replace("tt.return", 'tt.return loc("other.py":1:1)')
    steps = (SCHEDULER, GUARDED), ("sccp", LOST), (opening, located), (FENCES, located), ("cse", located)  # fmt: skip
    report = verify_text("".join(under("Before", *step) for step in steps))
    assert report["passes"][0]["values"] == "not-covered"
