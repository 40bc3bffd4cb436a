"""Where a tensor map and a buffer come from, which their types do not say."""

import pytest

HEAD = """#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#s = #ttg.nvmma_shared<{swizzlingByteWidth = SWIZZLE, transposed = false, elementBitWidth = 16}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
tt.func public @kernel(ARGUMENTS) {
%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%c4 = arith.constant 4 : i32
"""
MAPS = "%map: !tt.ptr<i8>, %other: !tt.ptr<i8>, %base: !tt.ptr<f16>, %pitch: i64, %out: tensor<32x64x!tt.ptr<f16>, #b>"
LOAD = """%d = ttng.reinterpret_tensor_descriptor %map : !tt.ptr<i8> to !tt.tensordesc<32x64xf16, #s>
%v = tt.descriptor_load %d[%c0, %c0] : !tt.tensordesc<32x64xf16, #s> -> tensor<32x64xf16, #b>
tt.store %out, %v : tensor<32x64x!tt.ptr<f16>, #b>"""
WRITE = """%c32 = arith.constant 32 : i32
%c64 = arith.constant 64 : i32
ttng.tensormap_create %map, %base, [%c64, %c32], [%c64, %c64], [%pitch], [%c1, %c1] {elem_type = 6 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 3 : i32} : (!tt.ptr<i8>, !tt.ptr<f16>, i32, i32, i32, i32, i64, i32, i32) -> ()
ttng.tensormap_fenceproxy_acquire %map : !tt.ptr<i8>
%alias = tt.addptr %map, %c0 : !tt.ptr<i8>, i32
"""


def kernel(arguments, body, swizzle):
    head = HEAD.replace("SWIZZLE", str(swizzle)).replace("ARGUMENTS", arguments)
    return f"{head}{body}\ntt.return\n}}\n}}\n"


def rules(report):
    return {finding["rule"] for finding in report["findings"]}


@pytest.mark.parametrize("old", [LOAD, LOAD.replace(", #s>", ">")], ids=["assigned", "fallback"])
@pytest.mark.parametrize(("swizzle", "found"), [(128, set()), (64, {"tensormap-mismatch"})])
def test_a_map_that_the_host_built_keeps_its_encoding(verify_pair, old, swizzle, found):
    after = kernel(MAPS, f"%unused = arith.addi %c0, %c1 : i32\n{LOAD}", swizzle)
    report = verify_pair(kernel(MAPS, old, 128), after)
    assert (rules(report), report["verdict"]) == (found, "unknown" if found else "proved")


@pytest.mark.parametrize(
    ("pointer", "swizzle", "verdict"),
    [("%alias", 128, "proved"), ("%alias", 64, "unknown"), ("%other", 64, "proved")],
)
def test_a_map_may_be_read_through_another_value(verify_text, pointer, swizzle, verdict):
    text = kernel(MAPS, WRITE + LOAD.replace("%map", pointer), swizzle)
    assert verify_text(text)["verdict"] == verdict


@pytest.mark.parametrize("is_chosen", [False, True])
@pytest.mark.parametrize(
    ("rows", "slot", "is_aligned"),
    [(2, "%c0", True), (2, "%c4", True), (8, "%n", True), (2, "%c1", False), (2, "%n", False)],
)
def test_tma_needs_a_slot_at_a_multiple_of_128_bytes(
    verify_text, rows, slot, is_aligned, is_chosen
):
    descriptor = f"!tt.tensordesc<{rows}x8xf16, #s>"
    ring, part = (f"!ttg.memdesc<{n}{rows}x8xf16, #s, #smem, mutable>" for n in ("8x", ""))
    body = f"""%ring = ttg.local_alloc : () -> {ring}
%slot = ttg.memdesc_index %ring[{slot}] : {ring} -> {part}
%chosen = arith.select %flag, %slot, %slot : {part}
ttng.async_tma_copy_local_to_global %d[%c0, %c0] {"%chosen" if is_chosen else "%slot"} : {descriptor}, {part}
ttng.async_tma_store_wait {{pendings = 0 : i32}}"""
    report = verify_text(kernel(f"%d: {descriptor}, %n: i32, %flag: i1", body, 0))
    assert ("descriptor-buffer" not in rules(report)) == is_aligned
    assert report["proved"].get("descriptor-buffer", 0) == is_aligned
