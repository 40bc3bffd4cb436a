"""Passes that make a loop asynchronous are proved through its synchronous form."""

import re

import pytest
from protocol_programs import (
    DESCRIPTOR,
    SLOT,
    TILE,
    copy_ring,
    descriptor_loop,
    kernel,
    log,
    plain_loop,
    specialised,
)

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


def transfers(wait, hint="", opening="", meeting="", closing="", rows=32):
    """A loop that carries a descriptor, and moves it by `rows` on each trip."""
    body = f"""
    %slot = ttg.local_alloc {{allocation.offset = 0 : i32}} : () -> {SLOT}
{opening}
    %loop:2 = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zero, %at = %source) -> ({TILE}, {DESCRIPTOR}) : i32 {{
    %on = amdg.update_tensor_descriptor %at pred = %c1 : {DESCRIPTOR}
    %copy = amdg.async_tdm_copy_global_to_local %on into %slot {hint} : {DESCRIPTOR} -> {SLOT}
    %done = {wait}
{meeting}
    %tile = ttg.local_load %slot : {SLOT} -> {TILE}
{meeting}
{meeting}
    %next = amdg.update_tensor_descriptor %at add_offsets = [%c{rows}, %c0] : {DESCRIPTOR}
    %more = arith.addf %sum, %tile : {TILE}
    scf.yield %more, %next : {TILE}, {DESCRIPTOR}
    }}
{closing}"""
    text = kernel(body, "hip:gfx1250", DESCRIPTOR).replace("%total", "%loop#0")
    plain = "#ttg.padded_shared<[32:+4] {order = [1, 0], shape = [32, 32]}>"
    return re.sub("#ttg.nvmma_shared<.*>", plain, text)


IN_OPS, IN_INSTRUCTIONS = (
    "amdg.async_tdm_wait {num = 0 : i32}",
    "amdg.async_tdm_intrinsic_wait {count = 0 : i32}",
)


@pytest.mark.parametrize(("rows", "is_proved"), [(32, True), (4, False)])
def test_a_loop_may_carry_a_moved_descriptor(values, rows, is_proved):
    before, after = transfers(IN_OPS), transfers(IN_INSTRUCTIONS, rows=rows)
    assert (values("tritonamdgpu-update-async-wait-count", before, after) == "proved") is is_proved


@pytest.mark.parametrize(("warps", "is_proved"), [(1, True), (2, False), (3, False), (0, False)])
def test_a_copy_by_the_leading_warps_needs_one_barrier(values, warps, is_proved):
    hint = f"{{warp_used_hint = {warps} : i32}}" * bool(warps)
    before = transfers(IN_INSTRUCTIONS, hint)
    after = transfers(IN_INSTRUCTIONS, hint, SKEW, MEET, CATCH_UP)
    assert (values("convert-warp-pipeline", before, after) == "proved") is is_proved
    assert (values("triton-amdgpu-membar", after, after) == "unchanged") is is_proved


@pytest.mark.parametrize(("offset", "expected"), [(64, "proved"), (0, "refuted")])
def test_a_load_of_tensor_memory_may_become_a_load_of_a_slice(values, offset, expected):
    lanes = "#ttg.blocked<{{sizePerThread = [{}], threadsPerWarp = [{}], warpsPerCTA = [{}], order = [{}]}}>".format
    half = f"tensor<128x64xf32, {lanes('1, 64', '32, 1', '4, 1', '0, 1')}>"
    whole = f"tensor<128x128xf32, {lanes('1, 128', '32, 1', '4, 1', '0, 1')}>"
    cut = f"tensor<128x2x64xf32, {lanes('1, 2, 64', '32, 1, 1', '4, 1, 1', '0, 2, 1')}>"
    turned = f"tensor<128x64x2xf32, {lanes('1, 64, 2', '32, 1, 1', '4, 1, 1', '0, 1, 2')}>"
    memory = "!ttg.memdesc<{}xf32, #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>, #ttng.tensor_memory, mutable{}>".format
    ring, slot, part = memory("2x128x128", ""), memory("128x128", ""), memory("128x64", ", 128x128")
    pointers = half.replace("f32", "!tt.ptr<f32>")

    def module(load):
        body = f"""
    %true = arith.constant true
    %ring = ttng.tmem_alloc : () -> {ring}
    %slot = ttg.memdesc_index %ring[%c1] : {ring} -> {slot}
    %all = tt.load %source : {whole.replace("f32", "!tt.ptr<f32>")}
    ttng.tmem_store %all, %slot, %true : {whole} -> {slot}
{load}
    ttng.async_tma_store_wait {{pendings = 0 : i32}}
    tt.store %halves, %right : {pointers}"""
        source = whole.replace("f32", "!tt.ptr<f32>") + f", %halves: {pointers}"
        return kernel(body, "cuda:100", source).replace("%total", "%zero")

    before = module(f"""\
    %whole = ttng.tmem_load %slot : {slot} -> {whole}
    %cut = tt.reshape %whole : {whole} -> {cut}
    %turned = tt.trans %cut {{order = array<i32: 0, 2, 1>}} : {cut} -> {turned}
    %left, %right = tt.split %turned : {turned} -> {half}""")
    after = module(f"""\
    %part = ttng.tmem_subslice %slot {{offset = {offset} : i32}} : {slot} -> {part}
    ttng.async_tma_store_wait {{pendings = 0 : i32}}
    %right = ttng.tmem_load %part : {part} -> {half}""")
    assert values("triton-nvidia-optimize-tmem-layouts", before, after) == expected


@pytest.mark.parametrize(("is_recent", "expected"), [(True, "proved"), (False, "not-covered")])
def test_a_column_of_fp4_is_known_to_count_bytes_from_3_8_on(values, is_recent, expected):
    def in_fp4(text):
        text = text.replace("elementBitWidth = 32", "elementBitWidth = 8, fp4Padded = true")
        text = text.replace("32x32xf32", "64x64xi8").replace(
            "32x32x!tt.ptr<f32>", "64x64x!tt.ptr<i8>"
        )
        text = text.replace("addf", "addi").replace("0.000000e+00", "0")
        old = text.replace("tensordesc<64x64xi8, #shared>", "tensordesc<tensor<64x64xi8, #shared>>")
        return text if is_recent else old

    before, after = in_fp4(descriptor_loop()), in_fp4(specialised())
    assert values("nvgpu-warp-specialization", before, after) == expected
