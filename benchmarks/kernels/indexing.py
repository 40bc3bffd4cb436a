"""Gathers, scatters, atomics and locks."""

import triton
import triton.language as tl
from catalogue import launch


@launch("*bf16 *i64 *fp32 ~i32 i32")
@triton.jit
def embedding_backward(
    gradients, ids, table, n, width, r: tl.constexpr = 16, c: tl.constexpr = 128
):
    rows, columns = tl.program_id(0) * r + tl.arange(0, r), tl.program_id(1) * c + tl.arange(0, c)
    token = tl.load(ids + rows, rows < n, -1)
    inside = (token >= 0)[:, None] & (columns < width)[None, :]
    tile = tl.load(gradients + rows[:, None] * width + columns[None, :], inside)
    tl.atomic_add(table + token[:, None] * width + columns[None, :], tile.to(tl.float32), inside)


@launch("*fp32 *fp32 *i32 i32", num_warps=2)
@triton.jit
def locked_accumulate(x, sums, locks, pitch, r: tl.constexpr = 16, c: tl.constexpr = 128):
    columns, group = tl.arange(0, c), tl.program_id(0) % 8
    rows = tl.program_id(0) * r + tl.arange(0, r)
    part = tl.sum(tl.load(x + rows[:, None] * pitch + columns[None, :]), 0)
    while tl.atomic_cas(locks + group, 0, 1) == 1:
        pass
    if tl.load(locks + 8 + group, volatile=True) == 0:
        tl.atomic_xchg(locks + 8 + group, 1)
    else:
        part += tl.load(sums + group * c + columns)
    tl.store(sums + group * c + columns, part)
    tl.debug_barrier()
    tl.atomic_xchg(locks + group, 0)


@launch("*fp32 *i32 *fp32 *i32 *i32 ~i32")
@triton.jit
def scatter_max(x, bins, highs, counts, ranks, n, c: tl.constexpr = 256):
    at = tl.program_id(0) * c + tl.arange(0, c)
    place = tl.load(bins + at, at < n)
    tl.atomic_max(highs + place, tl.load(x + at, at < n), at < n)
    rank = tl.atomic_add(counts + place, 1, at < n, scope="gpu")
    tl.store(ranks + place * n + rank, at, at < n)


@launch("*i32 *i32 ~i32", num_warps=1)
@triton.jit
def hash_insert(keys, table, size, c: tl.constexpr = 64):
    key = tl.load(keys + tl.program_id(0) * c + tl.arange(0, c))
    slot = tl.umulhi(key.to(tl.uint32), 2654435761).to(tl.int32) % size
    waiting = key != 0
    while tl.max(waiting.to(tl.int32)) > 0:
        found = tl.atomic_cas(table + slot, tl.zeros_like(key), key)
        waiting &= (found != 0) & (found != key)
        slot = tl.where(waiting, (slot + 1) % size, slot)


@launch("*fp16 *i32 *fp16 i32", variant="rows", constants={"axis": 0}, num_warps=2)
@launch("*fp32 *i64 *fp32 i32")
@triton.jit
def take_along_axis(x, indices, out, pitch, axis: tl.constexpr = 1, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    tile = tl.load(x + rows * pitch + columns)
    taken = tl.gather(tile, tl.load(indices + columns * pitch + rows).to(tl.int32), axis)
    tl.store(out + rows * pitch + columns, taken - tl.max(taken, axis, keep_dims=True))


@launch("*u32 *i32 ~i32 ~i32", num_warps=8)
@triton.jit
def radix_offsets(keys, offsets, n, shift, c: tl.constexpr = 1024):
    counts = tl.zeros([256], tl.int32)
    for start in range(0, n, c):
        at = start + tl.arange(0, c)
        digits = (tl.load(keys + at, at < n) >> shift) & 255
        counts += tl.histogram(digits.to(tl.int32), 256, mask=at < n)
    tl.store(offsets + tl.arange(0, 256), tl.cumsum(counts) - counts)


@launch("*i64 *i32 *fp32 *fp32 *fp32 i32")
@triton.jit
def sparse_rows(starts, indices, values, dense, out, width, b: tl.constexpr = 16):
    row, columns = tl.program_id(0), tl.arange(0, 64)
    end, total = tl.load(starts + row + 1), tl.zeros([64], tl.float32)
    for start in tl.range(tl.load(starts + row), end, b, num_stages=2):
        at = start + tl.arange(0, b)
        index = tl.load(indices + at, at < end, 0)
        picked = tl.load(dense + index[:, None] * width + columns[None, :])
        total += tl.sum(picked * tl.load(values + at, at < end, 0.0)[:, None], 0)
    tl.store(out + row * width + columns, total)


@launch("*fp32 *fp32 *i32 i32 i32", targets="cuda:1", releases=r"3\.[5-9]\.")
@triton.jit
def descriptor_scatter_add(x, out, indices, n, width, t: tl.constexpr = 32):
    source = tl.make_tensor_descriptor(x, [n, width], [width, 1], [t, t])
    sums = tl.make_tensor_descriptor(out, [n, width], [width, 1], [t, t])
    rows = tl.make_tensor_descriptor(out, [n, width], [width, 1], [1, t])
    first = tl.program_id(0) * t
    tile = source.load([first, 0])
    sums.atomic_add([0, first], tile.T)
    rows.scatter(tile, tl.load(indices + first + tl.arange(0, t)), t)
