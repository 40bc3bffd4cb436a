"""Kernels for which passes derive claims: `python claim_kernels.py TARGET [NAME...]`.

TARGET is such as `gfx942` or `90`. With `gfx942-large`, no buffer is promised to be under 2 GiB.
"""
# ruff: noqa: E741, N803, SIM108

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def late_remainder(X, O, I, n, m):
    """Unlike the others, it gets a false claim: from trip 41 on, a dividend is negative."""
    columns, total = tl.arange(0, 2048), tl.zeros([2048], tl.float32)
    for i in range(n):
        total += tl.load(X + 4096 + (columns + 320 - i * 8) % 4096)
    tl.store(O + columns, total)


@triton.jit
def strided_rows(X, O, I, n, m):
    rows, columns = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, 64)
    mask = (rows[:, None] < m) & (columns[None, :] < n)
    at = rows[:, None] * n + columns[None, :]
    tl.store(O + at, tl.load(X + at, mask, 0.0), mask)


@triton.jit
def assumed_positive(X, O, I, n, m):
    tl.assume(n > 0)
    tl.assume(n < 4096)
    row = tl.program_id(0)
    tl.assume(row < 1024)
    at = row * n + tl.arange(0, 1024)
    tl.store(O + at, tl.load(X + at) * 2)


@triton.jit
def looked_up(X, O, I, n, m):
    rows, columns = tl.load(I + tl.arange(0, 16)), tl.arange(0, 64)
    x = tl.load(X + rows[:, None] * n + columns[None, :])
    tl.store(O + tl.arange(0, 16)[:, None] * 64 + columns[None, :], x)


@triton.jit
def ragged(X, O, I, n, m):
    start = tl.multiple_of(tl.load(I + tl.program_id(0)), 8)
    end = tl.multiple_of(tl.load(I + tl.program_id(0) + 1), 8)
    for first in range(start, end, 1024):
        at = first + tl.arange(0, 1024)
        tl.store(O + at, tl.load(X + at, at < end), at < end)


@triton.jit
def halo(X, O, I, n, m):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    left = tl.load(X + at - 16, at >= 16, 0.0)
    tl.store(O + at, left + tl.load(X + at + 1, at + 1 < n, 0.0), at < n)


@triton.jit
def backwards(X, O, I, n, m):
    pointers, total = X + (m - 1) * n + tl.arange(0, 512), tl.zeros((512,), tl.float16)
    for _ in range(m):
        total += tl.load(pointers)
        pointers -= n
    tl.store(O + tl.arange(0, 512), total)


@triton.jit
def unflattened(X, O, I, n, m):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(O + at, tl.load(X + at // n * (2 * n) + at % n, at < n * m), at < n * m)


@triton.jit
def wide_index(X, O, I, n, m):
    at = tl.program_id(0).to(tl.int64) * n + tl.arange(0, 1024)
    tl.atomic_add(O + at, tl.load(X + at), sem="relaxed")


@triton.jit
def guarded_hint(X, O, I, n, m):
    at = tl.arange(0, 1024)
    for i in range(n):
        if m % 8 == 0:
            x = tl.load(X + tl.multiple_of(m * 3, 8) + at)
        else:
            x = tl.load(X + m * 3 + at)
        tl.store(O + i * 1024 + at, x)


@triton.jit
def invariant_hint(X, O, I, n, m):
    for i in range(n):
        at = tl.max_contiguous(tl.multiple_of((m + tl.arange(0, 512)) % n, 16), 16)
        tl.store(O + i * 512 + tl.arange(0, 512), tl.load(X + at))


@triton.jit
def either_source(X, O, I, n, m):
    source = X + n if m > 0 else O + 2 * n
    tl.store(O + tl.arange(0, 1024), tl.load(source + tl.arange(0, 1024)))


@triton.jit(noinline=True)
def copy_row(X, O, at):
    tl.store(O + at + tl.arange(0, 512), tl.load(X + at + tl.arange(0, 512)))


@triton.jit
def calling(X, O, I, n, m):
    for i in range(m):
        copy_row(X + n, O, i * n)
    copy_row(X + 8, O, n // 2)


@triton.jit
def wrapped_matmul(X, O, I, n, m):
    tile, r = tl.program_id(0), tl.arange(0, 32)
    rows, columns = (tile // m * 32 + r) % n, (tile % m * 32 + r) % n
    a, b = X + rows[:, None] * n + r[None, :], X + r[:, None] * n + columns[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for k in range(tl.cdiv(n, 32)):
        left = n - k * 32
        total = tl.dot(
            tl.load(a, r[None, :] < left, 0.0), tl.load(b, r[:, None] < left, 0.0), total
        )
        a, b = a + 32, b + 32 * n
    tl.store(O + rows[:, None] * n + columns[None, :], total.to(tl.float16))


@triton.jit
def paged_dot(X, O, I, n, m):
    r = tl.arange(0, 32)
    tile = r[:, None] * 32 + r[None, :]
    q, total = tl.load(O + tile), tl.zeros((32, 32), tl.float32)
    for k in range(m):
        total = tl.dot(q, tl.load(X + tl.load(I + k) * n + tile), total)
    tl.store(O + tile, total.to(tl.float16))


@triton.jit
def flattened(X, O, I, n, m):
    r = tl.arange(0, 32)
    tile = r[:, None] * n + r[None, :]
    for i in tl.range(tl.program_id(0), m, 8, flatten=True):
        total = tl.zeros((32, 32), tl.float32)
        for k in range(0, n, 32):
            total = tl.dot(tl.load(X + i * 32 * n + tile + k), tl.load(X + tile + k * n), total)
        tl.store(O + i * 32 * n + tile, total.to(tl.float16))


def build(kernel, target):
    chip, _, size = target.partition("-")
    is_amd = chip.startswith("gfx")
    pointer = [["tt.divisibility", 16], *[["tt.pointer_range", 32]] * (is_amd and not size)]
    hints = {(0,): pointer, (1,): pointer, (2,): pointer, (3,): [["tt.divisibility", 16]]}
    signature = {"X": "*fp16", "O": "*fp16", "I": "*i32", "n": "i32", "m": "i32"}
    gpu = GPUTarget("hip", chip, 64) if is_amd else GPUTarget("cuda", int(chip), 32)
    triton.compile(triton.compiler.ASTSource(kernel, signature, {}, hints), target=gpu)


if __name__ == "__main__":
    kernels = {k: v for k, v in globals().items() if getattr(v, "arg_names", [""])[-1] == "m"}
    for name in sys.argv[2:] or kernels:
        build(kernels[name], sys.argv[1])
