"""Loops, branches and calls, with pointers and tensors carried through them."""

import triton
import triton.language as tl
from catalogue import launch


@launch("*fp32 *fp32 *i32 ~i32 ~i32", num_warps=2)
@triton.jit
def binary_search(edges, x, out, size, n, r: tl.constexpr = 8, c: tl.constexpr = 32):
    rows, columns = tl.program_id(0) * r + tl.arange(0, r)[:, None], tl.arange(0, c)[None, :]
    value = tl.load(x + rows * c + columns, rows < n)
    low, high, span = tl.zeros([r, c], tl.int32), tl.full([r, c], size, tl.int32), size + 1
    while span > 1:
        middle = (low + high) // 2
        above = (value >= tl.load(edges + middle, middle < size)) & (middle < size)
        low, high = tl.where(above, middle + 1, low), tl.where(above, high, middle)
        span = (span + 1) // 2
    tl.store(out + columns * n + rows, low, rows < n)


@launch("*fp32 *fp32 ~i32 i32")
@triton.jit
def jacobi_ping_pong(even, odd, sweeps, pitch, t: tl.constexpr = 32):
    at = (1 + tl.arange(0, t)[:, None]) * pitch + 1 + tl.arange(0, t)[None, :]
    source, target = even + at, odd + at
    for _ in range(sweeps):
        around = tl.load(source - 1) + tl.load(source + 1)
        around += tl.load(source - pitch) + tl.load(source + pitch)
        tl.store(target, around * 0.25)
        tl.debug_barrier()
        source, target = target, source


@launch("*fp16 *fp16 *fp16 *fp16 *i32 ~i32 i32")
@triton.jit
def choose_source(q, k, v, out, kinds, n, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    target = out + rows * pitch + columns
    for index in range(n):
        kind = tl.load(kinds + index)
        if kind == 0:
            source = q + rows * pitch + columns
        elif kind == 1:
            source = k + columns * pitch + rows
        else:
            source = tl.where(rows < columns, v, q) + rows * pitch + columns
        tile = tl.load(source + index * t)
        if kind >= 0:
            tl.store(target, tile)
            target += t


@triton.jit(noinline=True)
def _row_extent(row, n):
    columns = tl.arange(0, 256)
    values = tl.load(row + columns, columns < n, 0.0)
    return tl.min(values), tl.max(values)


@triton.jit(noinline=True)
def _rescale(row, n, low, high):
    if low == high:
        return
    columns = tl.arange(0, 256)
    tl.store(row + columns, (tl.load(row + columns, columns < n) - low) / (high - low), columns < n)


@launch("*fp32 ~i32 i32")
@triton.jit
def normalise_by_calls(x, rows, n):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        low, high = _row_extent(x + row * n, n)
        _rescale(x + row * n, n, low, high)


@launch("*fp32 *fp32 ~i32", num_warps=1)
@triton.jit
def invert_triangle(x, out, pitch, t: tl.constexpr = 16):
    steps = tl.arange(0, t)
    at = steps[:, None] * pitch + steps[None, :]
    inverse = -tl.where(steps[:, None] > steps[None, :], tl.load(x + at), 0.0)
    for i in range(1, t):
        row = -tl.load(x + i * pitch + steps)
        row += tl.sum(row[:, None] * inverse, 0)
        inverse = tl.where((steps == i)[:, None], row[None, :], inverse)
    tl.store(out + at, inverse + (steps[:, None] == steps[None, :]))


@launch("*fp16 *fp16 *fp32 ~i32 i32")
@triton.jit
def depthwise_unrolled(x, taps, out, n, width, t: tl.constexpr = 16, c: tl.constexpr = 64):
    channels = tl.program_id(0) * c + tl.arange(0, c)
    for start in tl.range(0, n, t, loop_unroll_factor=2):
        steps, total = start + tl.arange(0, t)[:, None], tl.zeros([t, c], tl.float32)
        for tap in tl.static_range(3):
            tile = tl.load(x + (steps - tap) * width + channels[None, :], steps >= tap, 0.0)
            total += tile * tl.load(taps + channels * 3 + tap)[None, :]
        tl.store(out + channels[None, :] * n + steps, total, steps < n)


@launch("*fp16 *fp16 *fp16 *i32 ~i32 i32")
@triton.jit
def work_stealing_matmul(a, b, c, counter, tiles, k, t: tl.constexpr = 64):
    steps, tile = tl.arange(0, t), tl.atomic_add(counter, 1)
    while tile < tiles:
        total = tl.zeros([t, t], tl.float32)
        for start in range(0, k, t):
            if tl.load(counter + 1 + start // t) != 0:
                x = tl.load(a + (tile * t + steps[:, None]) * k + start + steps[None, :])
                total = tl.dot(x, tl.load(b + (start + steps[:, None]) * t + steps[None, :]), total)
        tl.store(c + (tile * t + steps[:, None]) * t + steps[None, :], total)
        tile = tl.atomic_add(counter, 1)


@launch("*fp32 *fp32 fp32 i32", num_warps=2)
@triton.jit
def sinkhorn(x, out, tolerance, pitch, t: tl.constexpr = 16):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    plan, error, rounds = tl.exp(tl.load(x + rows * pitch + columns)), 1.0, 0
    while (error > tolerance) & (rounds < 20):
        if rounds % 2 == 0:
            plan /= tl.sum(plan, 1)[:, None]
        else:
            sums = tl.sum(plan, 0)
            plan, error = plan / sums[None, :], tl.max(tl.abs(sums - 1))
        rounds += 1
    tl.store(out + columns * pitch + rows, plan)
