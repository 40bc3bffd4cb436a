"""Loops for the pipeliners and for warp specialisation, each with 2 to 5 stages."""

import triton
import triton.language as tl
from catalogue import launch

DESCRIPTORS = "cuda:(90|1)|gfx1250"


def staged(types, *, variant="", **rest):
    def register(function):
        for stages in range(2, 6):
            launch(types, variant=f"{variant}{stages}s", num_stages=stages, **rest)(function)
        return function

    return register


@triton.jit
def _tile(base, rows, columns, pitch):
    return base + rows[:, None] * pitch + columns[None, :]


@staged("*fp16 *fp16 *fp16 i32 i32 i32")
@staged("*fp16 *fp16 *fp16 i32 i32 i32", variant="wide", constants={"t": 256}, num_warps=8)
@triton.jit
def staged_matmul(a, b, c, m, n, k, t: tl.constexpr = 64):
    rows, columns = tl.program_id(0) * t + tl.arange(0, t), tl.program_id(1) * t + tl.arange(0, t)
    inner, total = tl.arange(0, 64), tl.zeros([t, t], tl.float32)
    left, right = _tile(a, rows % m, inner, k), _tile(b, inner, columns % n, n)
    for step in range(tl.cdiv(k, 64)):
        x = tl.load(left, inner[None, :] < k - step * 64, 0.0)
        y = tl.load(right, inner[:, None] < k - step * 64, 0.0)
        total = tl.dot(x, y, total)
        left += 64
        right += 64 * n
    tl.store(_tile(c, rows, columns, n), total, (rows[:, None] < m) & (columns[None, :] < n))


@staged("*fp16 *fp16 *fp16 i32 i32 i32")
@triton.jit
def staged_persistent(a, b, c, m, n, k, t: tl.constexpr = 64):
    across = tl.cdiv(n, t)
    for tile in tl.range(tl.program_id(0), tl.cdiv(m, t) * across, 132, flatten=True):
        rows, columns = tile // across * t + tl.arange(0, t), tile % across * t + tl.arange(0, t)
        total = tl.zeros([t, t], tl.float32)
        for step in range(tl.cdiv(k, 32)):
            inner = step * 32 + tl.arange(0, 32)
            x = tl.load(_tile(a, rows, inner, k), inner[None, :] < k, 0.0)
            y = tl.load(_tile(b, inner, columns, n), inner[:, None] < k, 0.0)
            total = tl.dot(x, y, total)
        tl.store(_tile(c, rows, columns, n), total, rows[:, None] < m)


@staged("*fp16 *fp16 *fp16 *fp16 i32")
@triton.jit
def staged_attention(q, k, v, out, n, t: tl.constexpr = 64):
    rows, dims = tl.program_id(0) * t + tl.arange(0, t), tl.arange(0, 64)
    query, total = tl.load(_tile(q, rows, dims, 64)), tl.zeros([t, 64], tl.float32)
    peak, mass = tl.full([t], -1e30, tl.float32), tl.zeros([t], tl.float32)
    for start in range(0, tl.minimum(n, (tl.program_id(0) + 1) * t), t):
        keys = start + tl.arange(0, t)
        scores = tl.dot(query, tl.load(_tile(k, keys, dims, 64), keys[:, None] < n, 0.0).T)
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        values = tl.load(_tile(v, keys, dims, 64), keys[:, None] < n, 0.0)
        total = tl.dot(weights.to(tl.float16), values, total * decay[:, None])
        peak, mass = higher, mass * decay + tl.sum(weights, 1)
    tl.store(_tile(out, rows, dims, 64), total / mass[:, None])


@staged("*fp16 *fp16 *i32 *fp32 i32 i32")
@triton.jit
def staged_paged(a, b, pages, c, first, last, t: tl.constexpr = 64):
    steps, total = tl.arange(0, t), tl.zeros([t, t], tl.float32)
    for step in range(first, last):
        page = tl.load(pages + step)
        x = tl.load(_tile(a, step * t + steps, steps, t))
        total = tl.dot(x, tl.load(_tile(b, page * t + steps, steps, t)), total)
    tl.store(_tile(c, steps, steps, t), total)


@staged("*fp16 *fp16 *fp16 i32")
@triton.jit
def staged_recurrence(k, v, states, chunks, t: tl.constexpr = 64):
    steps, state = tl.arange(0, t), tl.zeros([t, t], tl.float32)
    for chunk in range(chunks - 1, -1, -1):
        at = chunk * t + steps
        tl.store(_tile(states, at, steps, t), state)
        keys, values = tl.load(_tile(k, at, steps, t)), tl.load(_tile(v, at, steps, t))
        state = state * 0.5 + tl.dot(keys.T, values)


@launch("*fp32 *fp32 i32 i32")
@triton.jit
def staged_rows(x, out, rows, n):
    columns = tl.arange(0, 1024)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=4):
        values = tl.load(x + row * n + columns, columns < n, -float("inf"))
        weights = tl.exp(values - tl.max(values))
        tl.store(out + row * n + columns, weights / tl.sum(weights), columns < n)


BLOCKS = "tensordesc<fp16[128,64]> tensordesc<fp16[64,128]> tensordesc<fp16[128,128]> i32 i32"
SPECIALISED = {"variant": "specialised", "targets": "cuda:(90|1)", "constants": {"split": True}}


@staged(BLOCKS, targets=DESCRIPTORS)
@staged(BLOCKS, **SPECIALISED)
@triton.jit
def staged_blocks(a, b, c, n, k, split: tl.constexpr = False):
    row, column = tl.program_id(0) // n * 128, tl.program_id(0) % n * 128
    total = tl.zeros([128, 128], tl.float32)
    for step in tl.range(tl.cdiv(k, 64), warp_specialize=split):
        total = tl.dot(a.load([row, step * 64]), b.load([step * 64, column]), total)
    c.store([row, column], total.to(tl.float16))


@staged("*fp16 *fp16 *fp16 i32 i32 i32", targets=DESCRIPTORS)
@staged("*fp16 *fp16 *fp16 i32 i32 i32", **SPECIALISED)
@triton.jit
def staged_persistent_blocks(x, y, z, m, n, k, split: tl.constexpr = False):
    a = tl.make_tensor_descriptor(x, [m, k], [k, 1], [128, 64])
    b = tl.make_tensor_descriptor(y, [n, k], [k, 1], [128, 64])
    c = tl.make_tensor_descriptor(z, [m, n], [n, 1], [128, 128])
    across = tl.cdiv(n, 128)
    tiles = tl.cdiv(m, 128) * across
    for tile in tl.range(tl.program_id(0), tiles, 132, flatten=True, warp_specialize=split):
        row, column = tile // across * 128, tile % across * 128
        total = tl.zeros([128, 128], tl.float32)
        for step in range(tl.cdiv(k, 64)):
            total = tl.dot(a.load([row, step * 64]), b.load([column, step * 64]).T, total)
        c.store([row, column], total.to(tl.float16))


HEADS = " ".join(["tensordesc<fp16[128,64]>"] * 4) + " i32"


@staged(HEADS, targets=DESCRIPTORS)
@staged(HEADS, **SPECIALISED)
@triton.jit
def staged_block_attention(q, k, v, out, n, split: tl.constexpr = False):
    row = tl.program_id(0) * 128
    query, total = q.load([row, 0]), tl.zeros([128, 64], tl.float32)
    peak, mass = tl.full([128], -1e30, tl.float32), tl.zeros([128], tl.float32)
    for start in tl.range(0, n, 128, warp_specialize=split):
        scores = tl.dot(query, k.load([start, 0]).T)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        total = tl.dot(weights.to(tl.float16), v.load([start, 0]), total * decay[:, None])
        peak, mass = higher, mass * decay + tl.sum(weights, 1)
    out.store([row, 0], (total / mass[:, None]).to(tl.float16))
