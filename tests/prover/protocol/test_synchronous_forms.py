"""Passes that make a loop asynchronous are proved through its synchronous form."""

import pytest
from protocol_programs import TILE, copy_ring, descriptor_loop, log, plain_loop, specialised

PIPELINER, AMD = "tritongpu-pipeline", "hip:gfx950"


@pytest.fixture
def values(verify_text):
    def run(name, before, after, *options):
        (only,) = verify_text(log(name, before, after), *options)["passes"]
        return only["values"]

    return run


@pytest.mark.parametrize(("slots", "ahead"), [(1, 1), (2, 1), (2, 2), (3, 2), (5, 4)])
def test_a_pipeline_is_proved_without_z3(values, monkeypatch, slots, ahead):
    monkeypatch.setattr("verifier.prover.kernel.solving.Solving.solved", None)
    assert values(PIPELINER, plain_loop(), copy_ring(slots, ahead, ahead - 1)) == "proved"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%early = arith.addi %k, %c2", "%early = arith.addi %k, %c3"),
        ("%get = %c0", "%get = %c1"),
        ("arith.cmpi slt, %early, %n", "arith.cmpi sle, %early, %n"),
        ("arith.cmpi slt, %c1, %n", "arith.cmpi slt, %c2, %n"),
        ("%get1.up, %c3", "%get1.up, %c2"),
    ],
)
def test_a_pipeline_that_loads_or_takes_the_wrong_tile_is_refuted(values, old, new):
    after = copy_ring(3, 2, 0)
    assert old in after
    assert values(PIPELINER, plain_loop(), after.replace(old, new)) == "refuted"


@pytest.mark.parametrize("slots", [1, 2, 3])
def test_partitions_are_proved_to_be_the_loop_that_they_come_from(values, slots):
    assert values("nvgpu-warp-specialization", descriptor_loop(), specialised(slots)) == "proved"


def test_a_partition_with_another_trip_count_is_not_proved(values):
    after = specialised().replace("to %n.p step", "to %p.c3 step")
    assert values("nvgpu-warp-specialization", descriptor_loop(), after) != "proved"


SKEW = """\
    ttg.barrier local
    %thread = rocdl.workitem.id.x : i32
    %half = arith.divsi %thread, %c32 : i32
    %leads = arith.cmpi eq, %half, %c0 : i32
    %trails = arith.cmpi ne, %half, %c0 : i32
    amdg.cond_barrier %trails"""
MEET, CATCH_UP = "    ttg.barrier local", "    amdg.cond_barrier %leads"


def ping_pong(barriers, closing=CATCH_UP):
    """With these many barriers between a wait and its read, and between that read and the refill."""
    text = copy_ring(2, 2, 1, AMD, SKEW, closing, ("\n".join([MEET] * barriers[1]), ""))
    return text.replace("    %slot =", f"{MEET}\n" * barriers[0] + "    %slot =")


@pytest.mark.parametrize(
    ("after", "is_proved"),
    [
        (ping_pong((2, 2)), True),
        (ping_pong((1, 2)), False),
        (ping_pong((2, 1)), False),
        (ping_pong((2, 2), closing=""), False),
        (ping_pong((2, 2), closing="    amdg.cond_barrier %trails"), False),
    ],
    ids=["right", "reads early", "refills early", "stays behind", "falls further behind"],
)
def test_warps_that_run_a_barrier_behind_need_two_barriers(values, after, is_proved):
    found = values("tritonamdgpu-block-pingpong", copy_ring(2, 2, 1, AMD), after)
    assert found == ("proved" if is_proved else "not-covered")


@pytest.mark.parametrize(
    ("name", "expected"), [(PIPELINER, True), ("triton-nvidia-mma-lowering", False)]
)
def test_only_a_scheduler_may_move_a_load_past_a_store(values, name, expected):
    load = "    %tile = tt.load %source : !tt.ptr<f32>\n"
    store = "    tt.store %other, %one : !tt.ptr<f32>\n"

    def module(middle):
        return f"""module {{
  tt.func public @k(%source: !tt.ptr<f32>, %other: !tt.ptr<f32>, %out: !tt.ptr<f32>, %one: f32) {{
{middle}    tt.store %out, %tile : !tt.ptr<f32>
    tt.return
  }}
}}
"""

    assert (values(name, module(store + load), module(load + store)) == "proved") is expected


def test_a_lowering_that_drops_a_barrier_is_not_proved(values):
    """The synchronous form has no barriers, so another rule must miss this one."""
    columns = TILE.replace(
        "#rows",
        "#ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], order = [0, 1]}>",
    )
    read = f"""    %turned = ttg.local_load %slot : !ttg.memdesc<32x32xf32, #shared, #smem, mutable> -> {columns}
    %tile = ttg.convert_layout %turned : {columns} -> {TILE}
    %unused ="""
    after = copy_ring(2, 2, 1).replace("    %tile =", read)
    before = after.replace("    %slot =", f"{MEET}\n    %slot =")
    assert values("triton-nvidia-tma-lowering", before, after) != "proved"
