"""Rings and slices of shared memory are views of one allocation."""

from itertools import product

import pytest
from value_samples import LOOP, kernel

SHARED = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable"
RING, WIDE = f"!ttg.memdesc<3x8xi32, {SHARED}>", f"!ttg.memdesc<16xi32, {SHARED}>"
HALF = f"!ttg.memdesc<8xi32, {SHARED}, 16>"
SETUP = f"""%c2 = arith.constant 2 : i32  %c3 = arith.constant 3 : i32
%ring = ttg.local_alloc : () -> {RING}  %wide = ttg.local_alloc : () -> {WIDE}
%now = arith.minui %m, %c2 : i32  %up = arith.addi %now, %c1 : i32
%wraps = arith.cmpi sge, %up, %c3 : i32  %next = arith.select %wraps, %c0, %up : i32
%any = arith.minui %n, %c2 : i32  %far = arith.minui %m, %c3 : i32
"""
PLAIN = "%r = arith.addi %x, %zeros : $I"
FREE = f"ttg.local_dealloc %ring : {RING}\n"
SEEN = f'"x.look"(%ring) : ({RING}) -> ()\n{PLAIN}'


def put(value, slot):
    view = f"%to_{value[1:]}_{slot[1:]}"
    return f"{view} = ttg.memdesc_index %ring[{slot}] : {RING} -> $S\nttg.local_store {value}, {view} : $I -> $S\n"


def get(slot, result="%r"):
    return f"%from = ttg.memdesc_index %ring[{slot}] : {RING} -> $S\n{result} = ttg.local_load %from : $S -> $I\n"


def halves(first, second, read):
    def half(name, offset):
        return f"{name} = ttg.memdesc_subslice %wide[{offset}] : {WIDE} -> {HALF}\n"

    return (
        f"{half('%a', first)}{half('%b', second)}{half('%d', read)}"
        f"ttg.local_store %x, %a : $I -> {HALF}\nttg.local_store %ones, %b : $I -> {HALF}\n"
        f"%r = ttg.local_load %d : {HALF} -> $I"
    )


def summing(body):
    return (
        f"%r = {LOOP} iter_args(%a = %zeros) -> ($I) : i32 {{ %slot = arith.remui %k, %c3 : i32\n"
        f"%z = arith.addi %a, %x : $I\n{body}\nscf.yield %y : $I }}"
    )


# Each has a before, an after that refines it, and an after that does not.
CASES = {
    "a fixed slot": (PLAIN, put("%x", "%c2") + put("%ones", "%c1") + get("%c2"), put("%x", "%c2") + put("%ones", "%c1") + get("%c1")),
    "a slot that is never written": (PLAIN, put("%x", "%c0") + get("%c0"), put("%x", "%c0") + get("%c2")),
    "a computed slot": (PLAIN, put("%x", "%now") + get("%now"), put("%x", "%now") + get("%next")),
    "the next slot is another": (PLAIN, put("%x", "%now") + put("%ones", "%next") + get("%now"), put("%x", "%now") + put("%ones", "%any") + get("%now")),
    "a store past the ring": (PLAIN, put("%ones", "%now") + PLAIN, put("%ones", "%far") + PLAIN),
    "a load excuses no store past the ring": (get("%m", "%dead") + PLAIN, put("%ones", "%now") + get("%m", "%dead") + PLAIN, put("%ones", "%m") + PLAIN),
    "a load past the ring": (PLAIN, put("%x", "%c2") + get("%c2"), put("%x", "%c2") + get("%c3")),
    "stores change places": (put("%x", "%now") + put("%ones", "%next") + get("%any"), put("%ones", "%next") + put("%x", "%now") + get("%any"), put("%ones", "%now") + put("%x", "%next") + get("%any")),
    "the ring is freed": (PLAIN, put("%x", "%c0") + get("%c0") + FREE, FREE + put("%x", "%c0") + get("%c0")),
    "a barrier moves": (put("%x", "%c0") + "gpu.barrier\n" + get("%c0"), put("%x", "%c0") + "gpu.barrier\n%y = arith.addi %x, %x : $I\n" + get("%c0"), "gpu.barrier\n" + put("%x", "%c0") + get("%c0")),
    "another op sees a slot": (put("%x", "%c0") + SEEN, put("%x", "%c0") + SEEN + "\n%y = arith.addi %x, %x : $I", put("%ones", "%c0") + SEEN),
    "halves": (PLAIN, halves(8, 0, 8), halves(8, 0, 0)),
    "one half twice": (PLAIN, halves(0, 8, 0), halves(0, 0, 0)),
    "a ring in a loop": (summing("%y = arith.addi %z, %zeros : $I"), summing(put("%z", "%slot") + get("%slot", "%y")), summing(put("%z", "%slot") + get("%c0", "%y"))),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_twin_is_proved(verify_pair, case):
    before, right, wrong = (kernel(SETUP + body) for body in CASES[case])
    assert verify_pair(before, right)["verdict"] == "proved"
    assert verify_pair(before, wrong)["verdict"] in ("refuted", "unknown")


@pytest.mark.parametrize(("row", "column"), list(product((0, 4), (0, 2))))
def test_a_transposed_quarter_is_found_where_it_was_put(verify_pair, row, column):
    def buffer(shape, order="1, 0", whole=""):
        return f"!ttg.memdesc<{shape}xi32, {SHARED.replace('[0]', f'[{order}]')}{whole}>"

    tall, flat = buffer("8x4"), buffer("4x8", "0, 1")
    tall_part, flat_part = buffer("4x2", whole=", 8x4"), buffer("2x4", "0, 1", ", 4x8")
    start = "%v = tt.reshape %x : $I -> $Q\n"
    end = "\n%r = tt.reshape %t : tensor<2x4xi32> -> $I"
    before = f"{start}%t = tt.trans %v {{order = array<i32: 1, 0>}} : $Q -> tensor<2x4xi32>{end}"
    after = f"""{start}%all = ttg.local_alloc : () -> {tall}
%to = ttg.memdesc_subslice %all[{row}, {column}] : {tall} -> {tall_part}
ttg.local_store %v, %to : $Q -> {tall_part}
%turned = ttg.memdesc_trans %all {{order = array<i32: 1, 0>}} : {tall} -> {flat}
%from = ttg.memdesc_subslice %turned[2, 0] : {flat} -> {flat_part}
%t = ttg.local_load %from : {flat_part} -> tensor<2x4xi32>{end}"""
    is_proved = verify_pair(kernel(before), kernel(after))["verdict"] == "proved"
    assert is_proved == ((row, column) == (0, 2))


def tensor_memory(shape, stride=1):
    encoding = f"#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = {stride}>"
    whole = ", 128x128" if shape == "half" else ""
    return f"!ttg.memdesc<{'128x64' if whole else shape}xf16, {encoding}, #ttng.tensor_memory, mutable{whole}>"


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("view", "whole", "part"),
    [
        ("ttg.memdesc_index %all[%c1]", "2x128x64", "128x64"),
        ("ttng.tmem_subslice %all {N = 64 : i32}", "128x128", "half"),
    ],
)
def test_a_view_of_tensor_memory_must_keep_its_encoding(verify_pair, view, whole, part, stride):
    tile, pointers = "tensor<128x64xf16, #b>", "tensor<128x64x!tt.ptr<f16>, #b>"

    def copying(body, result):
        return f"""#b = #ttg.blocked<{{sizePerThread = [1, 64], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}}>
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"}} {{
tt.func public @f(%p: {pointers}, %q: {pointers}) {{
%c1 = arith.constant 1 : i32  %true = arith.constant true
%x = tt.load %p : {pointers}
{body}
tt.store %q, {result} : {pointers}
tt.return
}}
}}"""

    whole, stored, loaded = tensor_memory(whole), tensor_memory(part), tensor_memory(part, stride)
    detour = f"""%all = ttng.tmem_alloc : () -> {whole}
%to = {view} : {whole} -> {stored}
%from = {view} : {whole} -> {loaded}
ttng.tmem_store %x, %to, %true : {tile} -> {stored}
%r = ttng.tmem_load %from : {loaded} -> {tile}"""
    verdict = verify_pair(copying("", "%x"), copying(detour, "%r"))["verdict"]
    assert verdict == ("proved" if stride == 1 else "unknown")
    alike = detour.replace(loaded, stored) + "\n%idle = arith.constant 7 : i32"
    assert verify_pair(copying(alike, "%r"), copying(detour, "%r"))["verdict"] == verdict
