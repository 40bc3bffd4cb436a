"""The barriers and the proxy fences between accesses."""

import pytest
from buffer_programs import (
    FENCES,
    MEMBAR,
    ONLY_THESE,
    allocate,
    dot_and_refill,
    kernel,
    load,
    log,
    log_of_membar,
    store,
)
from tiny_logs import blamed, runs, under

BARRIER, FENCE = "ttg.barrier local", "ttng.fence_async_shared {bCluster = false}"
LOOP = "scf.for %i = %c0 to %n step %c1 : i32 {"
ROW = allocate("%a", 0)
STAGE, FILL = allocate("%s", 0, "STAGE"), store("tile", "%s", "STAGE")
SEND = "ttng.async_tma_copy_local_to_global %descriptor[%c0, %c0] %s : DESCRIPTOR, STAGE"
SENT = "ttng.async_tma_store_wait {pendings = 0 : i32}"
MBARRIER = allocate("%m", 16384, "MBARRIER")
INIT, WAIT = "ttng.init_barrier %m, 1 : MBARRIER", "ttng.wait_barrier %m, %c0 : MBARRIER"
FETCH = "ttng.async_tma_copy_global_to_local %descriptor[%c0, %c0] %s, %m, %true : DESCRIPTOR, MBARRIER -> STAGE"
COPY = "%t = ttg.async_copy_global_to_local %pointers, %a : POINTERS -> ROW\n%g = ttg.async_commit_group tokens %t"
CONVERT = "%{} = ttg.convert_layout %one {{allocation.offset = 0 : i32, allocation.size = 2048 : i32}} : ONE -> FOUR".format


@pytest.fixture
def outcome(verify_text):
    """What becomes of a pass that leaves these lines as they were."""

    def run(*lines, name=MEMBAR, **module):
        report = verify_text(log(name, kernel("\n".join(lines), **module)), *ONLY_THESE)
        return runs(report)[0][1]

    return run


def test_a_race_gives_both_threads_and_the_byte(verify_text):
    module = kernel("\n".join((ROW, store("one", "%a"), load("%x", "%a", "four"))))
    (finding,) = verify_text(log(MEMBAR, module))["findings"]
    assert (finding["rule"], finding["pass"]) == ("shared-memory-race", MEMBAR)
    witness = finding["counterexample"]
    element = witness["byte"] // 4
    threads = [32 * witness[key]["warp"] + witness[key]["lane"] for key in ("first", "second")]
    assert threads == [element % 128, element // 4]
    assert witness["first"]["warp"] != witness["second"]["warp"]


NEED_A_BARRIER = {
    "read after write": ([ROW, store("one", "%a")], [load("%x", "%a", "four")]),
    "write after read": ([ROW, load("%x", "%a", "four")], [store("one", "%a")]),
    "write after write": ([ROW, store("four", "%a")], [store("one", "%a")]),
    "scratch": ([CONVERT("x")], [CONVERT("y")]),
    "next iteration": ([LOOP], [CONVERT("x"), "}"]),
    "start of a copy": ([ROW, load("%x", "%a", "one")], [COPY]),
    "end of a copy": (
        [ROW, COPY, BARRIER, "%w = ttg.async_wait {num = 0 : i32}"],
        [load("%x", "%a", "one")],
    ),
    "start of a TMA store": ([STAGE, FILL, FENCE], [SEND]),
    "end of a TMA store": ([STAGE, SEND, SENT], [FILL]),
    "new mbarrier": ([MBARRIER, INIT], [WAIT]),
    "old mbarrier": ([MBARRIER, WAIT], ["ttng.inval_barrier %m : MBARRIER"]),
}


@pytest.mark.parametrize(("first", "second"), NEED_A_BARRIER.values(), ids=NEED_A_BARRIER)
def test_a_barrier_is_needed_and_is_enough(outcome, first, second):
    assert outcome(*first, *second) == "refuted"
    assert outcome(*first, BARRIER, *second) == "unchanged"
    assert outcome(*first, *second, name="cse") == "unchanged"


def test_a_thread_may_read_what_it_wrote(outcome):
    assert outcome(ROW, store("one", "%a"), load("%x", "%a", "one")) == "unchanged"


@pytest.mark.parametrize(("start", "values"), [(0, "refuted"), (256, "unchanged")])
def test_slices_race_only_where_they_meet(outcome, start, values):
    view = "%{} = ttg.memdesc_subslice %a[{}] : ROW -> PART".format
    wide = "%x = ttg.local_load %v : PART -> tensor<256xf32, #two>"
    assert outcome(ROW, view("u", 0), view("v", start), store("half", "%u", "PART"), wide) == values


@pytest.mark.parametrize(("ahead", "values"), [(1, "proved"), (3, "refuted")])
def test_slots_of_a_ring_are_told_apart(verify_text, ahead, values):
    body = f"""
    %j = arith.addi %i, %c{ahead} : i32
    %next = arith.remsi %j, %c3 : i32
    %this = arith.remsi %i, %c3 : i32
    %u = ttg.memdesc_index %r[%next] : RING -> ROW
    %v = ttg.memdesc_index %r[%this] : RING -> ROW
    """
    accesses = BARRIER, store("one", "%u"), load("%x", "%v", "four")
    module = kernel("\n".join((allocate("%r", 0, "RING"), LOOP, body, *accesses, "}")))
    assert runs(verify_text(log_of_membar(module))) == [(MEMBAR, values)]


def test_a_callee_races_with_its_caller(outcome):
    callee = f"\n  tt.func private @inner(%one: ONE) {{\n{CONVERT('y')}\ntt.return\n}}"
    call = "tt.call @inner(%one) {{allocation.offset = {} : i32}} : (ONE) -> ()".format
    assert outcome(CONVERT("x"), call(0), functions=callee) == "refuted"
    assert outcome(CONVERT("x"), call(2048), functions=callee) == "unchanged"


def test_what_cannot_be_decided_is_not_covered(verify_text):
    module = kernel(
        "\n".join((ROW, store("one", "%a"), '"made.up"() : () -> ()', load("%x", "%a", "four")))
    )
    report = verify_text(log(MEMBAR, module))
    assert (report["verdict"], runs(report)) == ("partial", [(MEMBAR, "not-covered")])
    assert verify_text(log(MEMBAR, module), "--strict")["verdict"] == "unknown"


def test_a_later_pass_that_drops_a_barrier_is_blamed_once(verify_text):
    right = kernel("\n".join((CONVERT("x"), BARRIER, CONVERT("y"))))
    wrong = right.replace(BARRIER, "")
    dumps = zip(
        (MEMBAR, "cse", "sccp", "inline"),
        (right, right, wrong, wrong.replace("%y", "%z")),
        strict=True,
    )
    report = verify_text("".join(under("Before", name, text) for name, text in dumps))
    assert blamed(report) == [("refuted", "cse")]


@pytest.mark.parametrize(
    ("first", "second"),
    [([STAGE, FILL], [SEND]), ([STAGE, MBARRIER, load("%x", "%s", "tile", "STAGE")], [FETCH])],
)
def test_a_proxy_fence_is_needed_and_a_barrier_is_not_enough(outcome, first, second):
    assert outcome(*first, BARRIER, *second, name=FENCES) == "refuted"
    assert outcome(FENCE, *first, *second, name=FENCES) == "refuted"
    assert outcome(*first, FENCE, *second, name=FENCES) == "unchanged"


@pytest.mark.parametrize(
    ("first", "fence", "second"),
    [
        (f"{ROW}\n{store('one', '%a')}", BARRIER, load("%x", "%a", "four")),
        (CONVERT("x"), BARRIER, CONVERT("y")),
        (f"{STAGE}\n{FILL}", FENCE, f"{SEND}\n{SENT}"),
    ],
)
def test_a_rewrite_keeps_a_fence_between_what_it_orders(verify_pair, first, fence, second):
    before = kernel(f"{first}\n{fence}\n{second}")
    for moved in (
        f"{first}\n{second}\n{fence}",
        f"{fence}\n{first}\n{second}",
        f"{first}\n{second}",
    ):
        findings = verify_pair(before, kernel(moved))["findings"]
        assert [(f["rule"], f["verdict"]) for f in findings] == [("ordering-lost", "refuted")]


def test_a_barrier_that_orders_nothing_may_move(verify_pair):
    lines = ROW, store("one", "%a"), load("%x", "%a", "one")
    before, after = (kernel("\n".join((*lines[:n], BARRIER, *lines[n:]))) for n in (2, 3))
    assert verify_pair(before, after, *ONLY_THESE)["findings"] == []


def test_a_scheduler_is_not_refuted_for_the_order_of_buffers(verify_text):
    before = kernel("\n".join((STAGE, FILL, FENCE, SEND)))
    text = log("tritongpu-pipeline", before.replace(FENCE, ""), before)
    assert verify_text(text, *ONLY_THESE)["findings"] == []


def test_a_wait_does_not_end_a_copy_that_is_in_no_group(outcome):
    copy, commit = COPY.split("\n")
    wait = "%{} = ttg.async_wait {{num = 0 : i32}}".format
    lines, read = (ROW, copy, wait("v"), BARRIER, commit, wait("w")), load("%x", "%a", "one")
    assert outcome(*lines, read) == "refuted"
    assert outcome(*lines, BARRIER, read) == "unchanged"


TILE_POINTERS = "tensor<64x64x!tt.ptr<f16>, #rows>"
COPY_TILE = f"%p = ub.poison : {TILE_POINTERS}\n" + COPY.replace(
    "%pointers, %a : POINTERS -> ROW", f"%p, %s : {TILE_POINTERS} -> STAGE"
)
COPIED = "%w = ttg.async_wait {num = 0 : i32}"


def test_a_proxy_fence_does_not_order_a_copy_that_is_still_pending(outcome):
    assert outcome(STAGE, COPY_TILE, FENCE, COPIED, SEND, name=FENCES) != "unchanged"
    assert outcome(STAGE, COPY_TILE, COPIED, FENCE, SEND, name=FENCES) == "unchanged"


def test_a_write_that_a_copy_has_replaced_is_not_blamed_for_the_fence_of_the_copy(outcome):
    assert outcome(STAGE, FILL, BARRIER, COPY_TILE, COPIED, SEND, name=FENCES) == "not-covered"
    assert outcome(STAGE, COPY_TILE, COPIED, BARRIER, FILL, SEND, name=FENCES) == "refuted"


def test_a_write_needs_its_proxy_fence_even_if_a_third_partition_passes_it_on(outcome):
    def relay(fence):
        taken = "%s: STAGE, %m: MBARRIER, %k: MBARRIER, %descriptor: DESCRIPTOR, %c0: i32"
        start, end = f"({taken}) num_warps(4) {{", "ttg.warp_return\n}"
        arrive = "ttng.arrive_barrier {}, 1 : MBARRIER".format
        partitions = (
            f"partition0{start}\n{WAIT}\n{arrive('%k')}\n{end}\n"
            f"partition1{start}\n{WAIT.replace('%m', '%k')}\n{SEND}\n{end}"
        )
        return outcome(
            *(STAGE, MBARRIER, allocate("%k", 16392, "MBARRIER")),
            "ttg.warp_specialize(%s, %m, %k, %descriptor, %c0)\ndefault {",
            *(FILL, *fence, arrive("%m"), "ttg.warp_yield\n}"),
            partitions.replace("%", "%own_")
            + " : (STAGE, MBARRIER, MBARRIER, DESCRIPTOR, i32) -> ()",
            name=FENCES,
        )

    assert (relay([]), relay([FENCE])) == ("refuted", "unchanged")


@pytest.mark.parametrize(
    ("warps", "barrier", "verdict"), [(4, "", "proved"), (8, "", "refuted"), (8, BARRIER, "proved")]
)
def test_a_wait_for_one_warp_group_may_need_a_barrier(
    verify_text, verify_pair, warps, barrier, verdict
):
    before, after = dot_and_refill(warps), dot_and_refill(warps, ", warpGroupLocal", barrier)
    assert verify_pair(before, after)["verdict"] == verdict
    assert verify_text(log(MEMBAR, after, before))["verdict"] == verdict


CLUSTER, RELAXED = "ttng.cluster_barrier", "ttng.cluster_barrier {relaxed = true}"
RELEASE, ARRIVE = "ttng.fence_mbarrier_init_release_cluster", "ttng.cluster_arrive"
REUSE = allocate("%t", 0, "STAGE") + "\n" + store("tile", "%t", "STAGE")
MULTICAST = FETCH.replace("%true :", "%true {multicast} :")
IN_A_CLUSTER = {
    "right": ([INIT, RELEASE, RELAXED, MULTICAST, WAIT, CLUSTER, REUSE], True),
    "a full barrier": ([INIT, CLUSTER, MULTICAST, WAIT, CLUSTER], True),
    "in two halves": ([INIT, ARRIVE, "ttng.cluster_wait", MULTICAST, WAIT, CLUSTER], True),
    "no copy to others": ([INIT, BARRIER, FETCH, WAIT, REUSE], True),
    "only arrives": ([INIT, ARRIVE, BARRIER, MULTICAST, WAIT, CLUSTER], False),
    "set-up not released": ([INIT, RELAXED, MULTICAST, WAIT, CLUSTER], False),
    "set-up after its fence": ([RELEASE, INIT, RELAXED, MULTICAST, WAIT, CLUSTER], False),
    "set-up not awaited": ([INIT, RELEASE, BARRIER, MULTICAST, WAIT, CLUSTER], False),
    "reused early": ([INIT, CLUSTER, MULTICAST, WAIT, BARRIER, REUSE, CLUSTER], False),
    "barrier before the wait": ([INIT, CLUSTER, MULTICAST, CLUSTER, WAIT, REUSE, CLUSTER], False),
    "reused after a relaxed one": (
        [INIT, CLUSTER, MULTICAST, WAIT, RELAXED, REUSE, CLUSTER],
        False,
    ),
    "overwrites earlier data": ([INIT, CLUSTER, REUSE, BARRIER, MULTICAST, WAIT, CLUSTER], False),
    "ends early": ([INIT, CLUSTER, MULTICAST, WAIT], False),
}


@pytest.mark.parametrize(("lines", "is_right"), IN_A_CLUSTER.values(), ids=IN_A_CLUSTER)
def test_accesses_between_ctas_need_cluster_barriers(verify_text, lines, is_right):
    module = (
        kernel("\n".join((STAGE, MBARRIER, *lines)))
        .replace('"ttg.num-ctas" = 1', '"ttg.num-ctas" = 2')
        .replace("order = [1, 0]}", "order = [1, 0], CGALayout = [[0, 0]]}")
        .replace("elementBitWidth = 16}", "elementBitWidth = 16, CGALayout = [[0, 0]]}")
        .replace("order = [0]}", "order = [0], CGALayout = [[1]]}")
        .replace("1xi64", "2xi64")
    )
    (run,) = verify_text(log_of_membar(module))["passes"]
    assert run["values"] == ("proved" if is_right else "not-covered")
    assert is_right or "no cluster barrier" in run["reason"]
