"""Work is pending until a wait covers it, and the search tries the trip counts that show it."""

import pytest
from replay_samples import lanes, module, none, output, reason, witness

from verifier.replay.trip_counts import loop_arguments

ARGUMENTS = "%x: *i32, %y: *i32, %n: i32"
ROW, POINTERS, RING, SLOT = "[32xi32]", "[32x*i32]", "{2x32xi32}", "{32xi32}"
START = f"""{lanes("p", "%x", 32, "i32")}{lanes("q", "%y", 32, "i32")}
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c100 = arith.constant 100 : i32
  %zero = arith.constant dense<0> : {ROW}"""
END = f"tt.store %q, %sum : {POINTERS}"


def row(name, number):
    return f"""%{name}_by = tt.splat {number} : i32 -> {ROW}
      %{name} = tt.addptr %p, %{name}_by : {POINTERS}, {ROW}"""


def summed(body, before="", after=""):
    """A loop that adds up `%v`."""
    return f"""{START}
      {before}
      %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> ({ROW}) : i32 {{
        {body}
        %next = arith.addi %acc, %v : {ROW}
        scf.yield %next : {ROW}
      }}
      {after}
      {END}"""


def fetch(name, number):
    return f"""{row(name, number)}
      %{name}_in = arith.cmpi slt, {number}, %n : i32
      %{name}_mask = tt.splat %{name}_in : i1 -> [32xi1]
      %{name}_at = arith.remsi {number}, %c2 : i32
      %{name}_slot = ttg.memdesc_index %ring[%{name}_at] : {RING} -> {SLOT}
      %{name}_t = ttg.async_copy_global_to_local %{name}, %{name}_slot mask %{name}_mask : {POINTERS} -> {SLOT}
      %{name}_g = ttg.async_commit_group tokens %{name}_t"""


PLAIN = summed(f"{row('now', '%i')}\n%v = tt.load %now : {POINTERS}")
DRAIN = "%all = ttg.async_wait {num = 0 : i32}"
PIPELINED = summed(
    f"""%j = arith.addi %i, %c1 : i32
      {fetch("ahead", "%j")}
      %ready = ttg.async_wait {{num = 1 : i32}}
      %at = arith.remsi %i, %c2 : i32
      %slot = ttg.memdesc_index %ring[%at] : {RING} -> {SLOT}
      %v = ttg.local_load %slot : {SLOT} -> {ROW}""",
    f"%ring = ttg.local_alloc : () -> {RING}\n{fetch('first', '%c0')}",
    f"{DRAIN}\nttg.local_dealloc %ring : {RING}",
)


def edited(text, old, new):
    assert old in text
    terms = {"may_overlap": False, "may_overflow": False}
    return witness(ARGUMENTS, PLAIN, text.replace(old, new), **terms)


def trips(found):
    return found.counterexample["arguments"][2]["value"]


def test_a_right_pipeline_has_no_witness():
    assert none(edited(PIPELINED, "", "")).startswith("no difference shows")


def test_a_read_of_a_pending_copy_is_poison():
    found = edited(PIPELINED, "num = 1", "num = 2")
    assert (output(found)[2], trips(found)) == ("poison", 1)
    assert reason(found) == (
        "ttg.local_load may read before ttg.async_copy_global_to_local has finished"
    )


def test_a_free_under_a_pending_copy_is_a_fault():
    assert "frees a buffer" in reason(edited(PIPELINED, DRAIN, ""))


def test_two_pending_copies_may_not_share_a_slot():
    twice = f"{fetch('first', '%c0')}\n{fetch('again', '%c0')}"
    found = edited(PIPELINED, fetch("first", "%c0"), twice)
    assert "may write a buffer that" in reason(found)


def test_a_slot_outside_its_ring_may_be_taken_but_not_used():
    outside = f"%outside = ttg.memdesc_index %ring[%c2] : {RING} -> {SLOT}\n"
    none(edited(PIPELINED, DRAIN, outside + DRAIN))
    read = f"{outside}%unused = ttg.local_load %outside : {SLOT} -> {ROW}\n"
    assert reason(edited(PIPELINED, DRAIN, read + DRAIN)).endswith("a slot outside its buffer")


def test_a_constant_suggests_the_trips_that_show_its_fault():
    wrapped = "%wrapped = arith.remsi %j, %c100 : i32\n%ahead_by = tt.splat %wrapped"
    assert trips(edited(PIPELINED, "%ahead_by = tt.splat %j", wrapped)) > 100


AREFS = summed(
    f"""{row("now", "%i")}
      %loaded = tt.load %now : {POINTERS}
      %free, %put = nvws.aref.put.enter %aref : <[{RING}]> -> {SLOT}, !ttg.async.token
      ttg.local_store %loaded, %free : {ROW} -> {SLOT}
      nvws.aref.put.exit %aref, %put [#nvws.async_op<none>] : <[{RING}]>, !ttg.async.token
      %full, %got = nvws.aref.get.enter %aref : <[{RING}]> -> {SLOT}, !ttg.async.token
      %v = ttg.local_load %full : {SLOT} -> {ROW}
      nvws.aref.get.exit %aref, %got [#nvws.async_op<none>] : <[{RING}]>, !ttg.async.token""",
    f"""%ring = ttg.local_alloc : () -> {RING}
      %first = ttg.memdesc_index %ring[%c0] : {RING} -> {SLOT}
      %aref = nvws.aref.create %ring : <[{RING}]>""",
)


def test_an_aref_hands_out_its_slots_in_turn():
    none(edited(AREFS, "", ""))
    assert trips(edited(AREFS, "local_load %full", "local_load %first")) == 2


def test_a_wait_that_cannot_pass_is_a_hang():
    found = edited(AREFS, "nvws.aref.get.exit", "// ")
    assert (reason(found), trips(found)) == ("nvws.aref.put.enter never returns", 3)


GROUP = """
  %c0 = arith.constant 0 : i32
  %full = ttg.local_alloc : () -> {1xi64}
  %buffer = ttg.local_alloc : () -> {1xi32}
  ttng.init_barrier %full, 1 : {1xi64}
  nvws.warp_group
  partition0 num_warps(1) {
    ttng.wait_barrier %full, %c0 : {1xi64}
    %v = ttg.local_load %buffer : {1xi32} -> [1xi32]
    %at = tt.splat %x : *i32 -> [1x*i32]
    tt.store %at, %v : [1x*i32]
    nvws.warp_group.return
  }
  partition1 num_warps(1) {
    %seven = arith.constant dense<7> : [1xi32]
    FIRST
    SECOND
    nvws.warp_group.return
  }"""


def test_an_arrival_publishes_only_what_came_before_it():
    write = "ttg.local_store %seven, %buffer : [1xi32] -> {1xi32}"
    arrive = "ttng.arrive_barrier %full, 1 : {1xi64}"
    before = "%seven = arith.constant 7 : i32\ntt.store %x, %seven : *i32"
    none(witness("%x: *i32", before, GROUP.replace("FIRST", write).replace("SECOND", arrive)))
    found = witness("%x: *i32", before, GROUP.replace("FIRST", arrive).replace("SECOND", write))
    assert output(found) == ("%x[0]", "7", "poison")


@pytest.mark.parametrize(("pendings", "is_right"), [(0, True), (1, False)])
def test_a_dot_has_no_result_until_a_wait_covers_it(pendings, is_right):
    def body(pendings):
        return f"""%zero = arith.constant dense<0.0> : [8x8xf32]
          %d = ttng.warp_group_dot %a, %a, %zero {{isAsync = true}} : {{8x8xf16}} * {{8x8xf16}} -> [8x8xf32]
          %e = ttng.warp_group_dot %a, %a, %d {{isAsync = true}} : {{8x8xf16}} * {{8x8xf16}} -> [8x8xf32]
          %w = ttng.warp_group_dot_wait %e {{pendings = {pendings} : i32}} : [8x8xf32]
          %r = arith.negf %w : [8x8xf32]
          tt.return %r : [8x8xf32]"""

    found = witness("%a: {8x8xf16}", body(0), body(pendings))
    assert none(found) if is_right else reason(found).endswith("before its wait")


def test_the_argument_that_ends_a_partitions_loop_is_found():
    program = module(
        "%x: *i32, %n: i32",
        """%c8 = arith.constant 8 : i32
        ttg.warp_specialize(%n, %c8)
        default { ttg.warp_yield }
        partition0(%end: i32, %step: i32) num_warps(1) {
          scf.for %i = %step to %end step %step : i32 { }
          ttg.warp_return
        } : (i32, i32) -> ()""",
    )
    assert loop_arguments(program, program.functions["f"]).ends == {1: 8}


def test_a_store_to_the_source_of_a_copy_must_follow_its_wait():
    clear = f"tt.store %p, %zero : {POINTERS}"

    def copied(*steps):
        return f"""{START}
          %slot = ttg.local_alloc : () -> {SLOT}
          %copy = ttg.async_copy_global_to_local %p, %slot : {POINTERS} -> {SLOT}
          %group = ttg.async_commit_group tokens %copy
          {steps[0]}
          {steps[1]}
          %sum = ttg.local_load %slot : {SLOT} -> {ROW}
          {END}"""

    before = f"{START}\n%sum = tt.load %p : {POINTERS}\n{clear}\n{END}"
    none(witness(ARGUMENTS, before, copied(DRAIN, clear)))
    assert reason(witness(ARGUMENTS, before, copied(clear, DRAIN))).endswith("still reads")
