"""Nests that `flatten=True` fuses. Run with Triton's Python: `fused_kernels.py FOLDER`.

It writes the run of tritongpu-fuse-nested-loops on each kernel as a log of two snapshots.
"""
# ruff: noqa: E741, N803

import sys

import triton
import triton.language as tl
from pipelined_kernels import TARGETS, record, tile

PASS = "tritongpu-fuse-nested-loops"


@triton.jit
def uneven_rounds(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    for row in tl.range(m, flatten=True):
        total, tiles = tl.zeros((64, N), tl.float32), max(row % n, 1)
        tl.assume(tiles > 0)
        for k in range(tiles):
            a = tl.load(A + (row + k) * 64 * K + tile(64, K))
            total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
        tl.store(O + row * 64 * N + tile(64, N), total)


@triton.jit
def grouped_tiles(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    stored = tl.program_id(0) - 132
    for at in tl.range(tl.program_id(0), m * m, 132, flatten=True):
        row, total = at % min(m - at // m, 8), tl.zeros((64, N), tl.float32)
        for k in range(tl.cdiv(n, K)):
            a = tl.load(A + (row + k) * 64 * K + tile(64, K))
            total = tl.dot(a, tl.load(B + (at // m + k) * K * N + tile(K, N)), total)
        stored += 132
        tl.store(O + stored // m * 64 * N + tile(64, N), total)


@triton.jit
def fixed_lengths(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    total = tl.zeros((N,), tl.float32)
    for row in tl.range(7, flatten=True):
        for k in range(5):
            total += tl.load(A + (row + 2 * k) * N + tl.arange(0, N))
        total *= 0.5
    tl.store(O + tl.arange(0, N), total)


KERNELS = [uneven_rounds, grouped_tiles, fixed_lengths]

if __name__ == "__main__":
    for kernel in KERNELS:
        record(kernel, TARGETS[0], 2, [PASS], sys.argv[1])
