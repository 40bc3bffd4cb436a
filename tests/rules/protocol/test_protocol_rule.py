"""The rule on waits and barriers, on single modules."""

from itertools import product

import pytest
from protocol_programs import (
    BARRIER,
    DESCRIPTOR,
    POINTERS,
    SLOT,
    TILE,
    copy_ring,
    kernel,
    log,
    specialised,
)
from scheduled_rewrites import forked, module

from verifier import api

RULE = "async-protocol"


def outcome(text):
    """The rule's fault, or `sound`, or `open`."""
    report = api.verify_text(text, api.Options(rules=api.Selection(only=(RULE,))))
    faults = [finding.counterexample["fault"] for finding in report.findings]
    return faults[0] if faults else "sound" if report.proved[RULE] else "open"


@pytest.mark.parametrize(("slots", "ahead"), [(1, 1), (2, 1), (2, 2), (3, 2), (3, 3), (5, 4)])
def test_a_wait_must_leave_only_later_tiles_pending(slots, ahead):
    assert outcome(copy_ring(slots, ahead, ahead - 1)) == "sound"
    assert outcome(copy_ring(slots, ahead, 0)) == "sound"
    assert outcome(copy_ring(slots, ahead, ahead)) == "reads-pending"


@pytest.mark.parametrize(("slots", "ahead"), [(1, 2), (2, 3), (3, 4)])
def test_a_ring_that_is_too_small_is_refuted(slots, ahead):
    assert outcome(copy_ring(slots, ahead, ahead - 1)) == "reads-pending"


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_partitions_that_take_turns_are_sound(slots):
    assert outcome(specialised(slots)) == "sound"


@pytest.mark.parametrize(
    ("slots", "change"),
    list(product([1, 2, 3], [{"size": 8192}, {"size": 2048}, {"first_parity": 0}])),
)
def test_a_wait_that_cannot_pass_is_a_hang(slots, change):
    assert outcome(specialised(slots, **change)) == "hangs"


@pytest.mark.parametrize("change", [{"waits_for_room": False}, {"releases_early": True}])
def test_a_producer_that_runs_over_its_consumer_is_refuted(change):
    assert outcome(specialised(**change)) not in ("sound", "open")


def test_a_buffer_that_is_freed_under_a_copy_is_refuted():
    text = copy_ring(2, 2, 1).replace(
        "%all = ttg.async_wait {num = 0", "%all = ttg.async_wait {num = 1"
    )
    assert outcome(text) == "frees-pending"


def test_a_read_of_a_pending_slot_that_nothing_uses_is_no_fault():
    text = copy_ring(2, 2, 2).replace("arith.addf %sum, %tile", "arith.addf %sum, %sum")
    assert outcome(text) == "open"


@pytest.mark.parametrize(("mask", "expected"), [("true", "reads-pending"), ("false", "open")])
def test_a_pending_read_is_a_fault_only_if_its_store_has_a_lane(mask, expected):
    masks = TILE.replace("f32", "i1")
    store = f"%mask = arith.constant dense<{mask}> : {masks}\ntt.store %out, %loop#0, %mask"
    assert outcome(copy_ring(2, 2, 2).replace("tt.store %out, %loop#0", store)) == expected


def test_the_finding_names_the_copy_the_wait_the_slot_and_the_trips(verify_text, layoutcheck):
    text = copy_ring(3, 2, 2)
    (finding,) = verify_text(text)["findings"]
    found, lines = finding["counterexample"], ["", *text.splitlines()]
    assert "ttg.local_load" in lines[finding["line"]]
    assert "%first0.copy =" in lines[found["pending_line"]]
    assert "%done =" in lines[found["wait_line"]]
    assert (found["buffer"], found["slot"], found["trips"], found["trip"]) == ("%ring", 0, [1], 0)
    ring = [(each["trip"], each["slot"], each["access"]) for each in found["ring"]]
    assert ring == [(None, 0, "write"), (None, 1, "write"), (0, 0, "read")]
    shown = " ".join(layoutcheck("verify", "-", stdin=text).stdout.split())
    assert "%ring outside loops trip 0 slot 0 write READ (fault) slot 1 write" in shown


RING = "!ttg.memdesc<2x32x32xf32, #shared, #smem, mutable>"
BARRIERS = "!ttg.memdesc<2x1xi64, #flat, #smem, mutable>"


def copy_to(slot, name="%copy"):
    return f"    {name} = ttg.async_copy_global_to_local %out, {slot} : {POINTERS} -> {SLOT}"


def test_a_refill_between_the_wait_and_the_read_is_not_blamed_on_the_wait_alone(verify_text):
    def help_on(text):
        (finding,) = verify_text(text)["findings"]
        return finding["help"]

    late = copy_ring(2, 2, 2)
    assert help_on(late).startswith("add a wait")
    (read,) = (line for line in late.splitlines() if "ttg.local_load" in line)
    refill = copy_to(read.split("ttg.local_load ")[1].split()[0], "%refill")
    assert "refill the slot later" in help_on(copy_ring(2, 2, 1).replace(read, f"{refill}\n{read}"))


@pytest.mark.parametrize(("left", "is_sound"), [(0, True), (1, True), (2, False)])
def test_a_copy_is_pending_until_its_last_instruction_is_complete(left, is_sound):
    """Each of the 128 threads needs two instructions of 16 bytes for the first copy."""
    half = "!ttg.memdesc<32x32xf16, #shared, #smem, mutable>"
    pointers = POINTERS.replace("f32", "f16")
    body = f"""
    %slot = ttg.local_alloc : () -> {SLOT}
    %other = ttg.local_alloc : () -> {half}
    %at = tt.splat %source : !tt.ptr<f16> -> {pointers}
{copy_to("%slot")}
    %later = ttg.async_copy_global_to_local %at, %other : {pointers} -> {half}
    %done = amdg.async_wait {{num_inst = {left} : i32}}
    %total = ttg.local_load %slot : {SLOT} -> {TILE}"""
    assert (outcome(kernel(body, "hip:gfx950", "!tt.ptr<f16>")) == "sound") is is_sound


@pytest.mark.parametrize(("rows", "is_sound"), [(16, True), (2, False)])
def test_a_small_copy_has_an_instruction_only_if_no_warp_skips_it(rows, is_sound):
    small = f"!ttg.memdesc<{rows}x32xf16, #shared, #smem, mutable>"
    pointers = POINTERS.replace("f32", "f16").replace("32x32", f"{rows}x32")
    body = f"""
    %slot = ttg.local_alloc : () -> {SLOT}
    %other = ttg.local_alloc : () -> {small}
    %at = tt.splat %source : !tt.ptr<f16> -> {pointers}
{copy_to("%slot")}
    %later = ttg.async_copy_global_to_local %at, %other : {pointers} -> {small}
    %done = amdg.async_wait {{num_inst = 1 : i32}}
    %total = ttg.local_load %slot : {SLOT} -> {TILE}"""
    assert (outcome(kernel(body, "hip:gfx950", "!tt.ptr<f16>")) == "sound") is is_sound


@pytest.mark.parametrize(("test", "expected"), [("ne", "sound"), ("eq", "reads-pending")])
def test_a_carried_counter_is_that_of_the_trip_before(test, expected):
    body = f"""
    %slot = ttg.local_alloc : () -> {SLOT}
    %loop:2 = scf.for %k = %c0 to %c2 step %c1 iter_args(%sum = %zero, %last = %c{int(test == "ne")}) -> ({TILE}, i32) : i32 {{
{copy_to("%slot")}
    %group = ttg.async_commit_group tokens %copy
    %waits = arith.cmpi {test}, %last, %k : i32
    scf.if %waits {{
    %done = ttg.async_wait {{num = 0 : i32}}
    }}
    %tile = ttg.local_load %slot : {SLOT} -> {TILE}
    scf.yield %tile, %k : {TILE}, i32
    }}"""
    assert outcome(kernel(body).replace("%total", "%loop#0")) == expected


@pytest.mark.parametrize(("rows", "is_sound"), [(32, True), (64, False)])
def test_a_reinterpreted_slot_may_reach_into_the_next(rows, is_sound):
    wide = SLOT.replace("32x32", f"{rows}x32")
    body = f"""
    %ring = ttg.local_alloc : () -> {RING}
    %first = ttg.memdesc_index %ring[%c0] : {RING} -> {SLOT}
    %second = ttg.memdesc_index %ring[%c1] : {RING} -> {SLOT}
{copy_to("%second")}
    %wide = ttg.memdesc_reinterpret %first : {SLOT} -> {wide}
    %read = ttg.local_load %wide : {wide} -> {TILE.replace("32x32", f"{rows}x32")}"""
    assert (outcome(kernel(body).replace("%total", "%zero")) == "sound") is is_sound


def test_barriers_in_a_reinterpreted_buffer_are_not_taken_for_one():
    row = "!ttg.memdesc<2xi64, #flat, #smem, mutable>"
    body = f"""
    %true = arith.constant true
    %slot = ttg.local_alloc : () -> {SLOT}
    %row = ttg.local_alloc : () -> {row}
    %both = ttg.memdesc_reinterpret %row : {row} -> {BARRIERS}
    %first = ttg.memdesc_index %both[%c0] : {BARRIERS} -> {BARRIER}
    %second = ttg.memdesc_index %both[%c1] : {BARRIERS} -> {BARRIER}
    ttng.init_barrier %first, 1 : {BARRIER}
    ttng.init_barrier %second, 1 : {BARRIER}
    ttng.barrier_expect %first, 4096, %true : {BARRIER}
    ttng.async_tma_copy_global_to_local %source[%c0, %c0] %slot, %first, %true : {DESCRIPTOR}, {BARRIER} -> {SLOT}
    ttng.wait_barrier %second, %c0 : {BARRIER}
    %total = ttg.local_load %slot : {SLOT} -> {TILE}"""
    assert outcome(kernel(body, source=DESCRIPTOR)) != "sound"


WAIT, ARRIVE = "ttng.wait_barrier %b, %c1", "ttng.arrive_barrier %b, 1"


@pytest.mark.parametrize("use", [WAIT, ARRIVE])
@pytest.mark.parametrize("end", ["ttng.inval_barrier %b", "ttng.init_barrier %b, 2"])
@pytest.mark.parametrize("is_joined", [True, False])
def test_a_barrier_may_not_end_while_another_partition_uses_it(use, end, is_joined):
    ending = f"    {end} : {BARRIER}\n"
    body = f"""
    %b = ttg.local_alloc : () -> {BARRIER}
    ttng.init_barrier %b, 2 : {BARRIER}
    ttg.warp_specialize(%b)
    default {{
    {use} : {BARRIER}
    ttg.warp_yield
    }}
    partition0(%same: {BARRIER}) num_warps(1) {{
{ending.replace("%b", "%same") * (not is_joined)}    ttg.warp_return
    }} : ({BARRIER}) -> ()
{ending * is_joined}"""
    assert (outcome(kernel(body).replace("%total", "%zero")) == "sound") is is_joined


_OTHER = "tensor<32x32xf32, #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>>"
_END = f"ttng.inval_barrier %first : {BARRIER}\nttg.local_dealloc %first : {BARRIER}"
_COVER = f"ttng.wait_barrier %last, %c0 : {BARRIER}"
_SUM = f"%twice = arith.addf %zero, %zero : {TILE}"
REUSES = {
    "scratch": f"%turned = ttg.convert_layout %zero : {TILE} -> {_OTHER}",
    "a buffer": f"%new = ttg.local_alloc %zero : ({TILE}) -> {SLOT}",
    "a barrier": f"%new = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %new, 1 : {BARRIER}",
}


def committing_twice(*lines):
    """A wait on %last also covers the commit to %first."""
    start = (
        f"%{name} = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %{name}, 1 : {BARRIER}\n"
        f"ttng.tc_gen5_commit %{name} : {BARRIER}"
        for name in ("first", "last")
    )
    return kernel("\n".join((*start, *lines)), "cuda:100").replace("%total", "%zero")


@pytest.mark.parametrize("reuse", REUSES.values(), ids=REUSES)
def test_a_commit_to_an_invalidated_barrier_is_awaited_before_its_bytes_are_reused(reuse):
    assert outcome(committing_twice(_COVER, _END, reuse)) == "sound"
    assert outcome(committing_twice(_END, _SUM, _COVER, reuse)) == "sound"
    assert outcome(committing_twice(_END, reuse, _COVER)) == "open"


def test_a_wait_that_passes_at_once_covers_no_commit_to_an_invalidated_barrier():
    idle = _COVER.replace("%c0", "%c0, %false")
    lines = "%false = arith.constant false", _END, idle, REUSES["scratch"], _COVER
    assert outcome(committing_twice(*lines)) == "open"


_IDLE = f"%false = arith.constant false\nttng.wait_barrier %last, %c0, %false : {BARRIER}"


@pytest.mark.parametrize(("erased", "kept"), [("", ""), (_IDLE, ""), ("", "cf.br ^next\n^next:")])
@pytest.mark.parametrize(("moved", "verdict"), [(_SUM, "proved"), (REUSES["scratch"], "partial")])
def test_a_pass_answers_for_what_it_moves_above_the_wait_for_such_a_commit(
    verify_text, moved, verdict, erased, kept
):
    before = committing_twice(erased, _END, kept, _COVER, moved)
    after = committing_twice(_END, moved, kept, _COVER)
    assert verify_text(log("canonicalize", before, after))["verdict"] == verdict


_IN_A_REGION = f"scf.execute_region {{\n{_COVER}\nscf.yield\n}}"


@pytest.mark.parametrize(("end", "wait"), [(_END, _IN_A_REGION), (_END.split("\n")[1], _COVER)])
@pytest.mark.parametrize(("moved", "verdict"), [(_SUM, "proved"), (REUSES["scratch"], "partial")])
def test_it_answers_for_that_even_if_the_end_was_undecided(verify_text, moved, verdict, end, wait):
    before, after = committing_twice(end, wait, moved), committing_twice(end, moved, wait)
    assert outcome(before) == "open"
    assert verify_text(log("canonicalize", before, after))["verdict"] == verdict


@pytest.mark.parametrize("is_joined", [True, False])
def test_a_barrier_may_not_end_before_the_arrival_that_completes_its_phase(is_joined):
    ending = f"ttng.inval_barrier %b : {BARRIER}"
    inside = "" if is_joined else ending.replace("%b", "%b.p")
    start = f"%b = ttg.local_alloc : () -> {BARRIER}\nttng.init_barrier %b, 1 : {BARRIER}"
    fork = forked(f"{ARRIVE} : {BARRIER}", inside, [("%b", BARRIER)])
    assert outcome(module(start, fork, ending * is_joined)) == ("sound" if is_joined else "open")


UNDECIDED = copy_ring(2, 2, 2).replace("arith.addf %sum, %tile", "arith.addf %sum, %sum")


def test_a_module_with_undecided_waits_is_not_proved(verify_text):
    report = verify_text(UNDECIDED)
    assert (report["verdict"], report["findings"]) == ("partial", [])
    assert [each["rule"] for each in report["open_rules"]] == [RULE]
    assert report["summary"].endswith(f"not decided: {RULE}")
    assert verify_text(UNDECIDED, "--skip-rule", RULE)["verdict"] == "proved"


@pytest.mark.parametrize("format_", ["text", "github", "sarif", "junit", "html", "markdown"])
def test_each_format_says_why_the_waits_are_undecided(layoutcheck, format_):
    done = layoutcheck("verify", "--format", format_, "-", stdin=UNDECIDED)
    assert done.exit_code == 0
    assert "could not be shown to suffice" in " ".join(done.output.split())


def test_strict_reports_waits_that_are_undecided(verify_text):
    (finding,) = verify_text(UNDECIDED, "--strict")["findings"]
    assert (finding["rule"], finding["verdict"]) == (RULE, "unknown")
    assert verify_text(copy_ring(2, 2, 1), "--strict")["verdict"] == "proved"


def test_a_function_that_takes_a_buffer_is_open_only_if_it_is_called(verify_text):
    callee = f"""tt.func private @wait(%b: {BARRIER}, %phase: i32) {{
    ttng.wait_barrier %b, %phase : {BARRIER}
    tt.return
    }}
"""
    call = f"%b = ttg.local_alloc : () -> {BARRIER}\n%phase = arith.constant 1 : i32\n"
    call += f"tt.call @wait(%b, %phase) : ({BARRIER}, i32) -> ()\n"
    for body, verdict in (("", "proved"), (call, "partial")):
        text = kernel(body).replace("%total", "%zero").replace("tt.func", callee + "tt.func", 1)
        assert verify_text(text)["verdict"] == verdict
