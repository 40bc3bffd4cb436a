"""Norms, losses, running statistics and scans."""

import triton
import triton.language as tl
from catalogue import launch


@launch("*fp32 *fp32 ~i32 i32", variant="max_f32", constants={"kind": "max"})
@launch("*fp16 *fp32 ~i32 i32", variant="min_f16", constants={"kind": "min"}, num_warps=8)
@launch("*bf16 *fp32 ~i32 i32", variant="sum_bf16", num_warps=2)
@launch("*i32 *i32 ~i32 i32", variant="max_i32", constants={"kind": "max"})
@launch("*u32 *u32 ~i32 i32", variant="min_u32", constants={"kind": "min"})
@launch("*i64 *i64 ~i32 i32", variant="sum_i64", num_warps=1)
@launch("*fp32 *fp32 ~i32 i32", variant="sum_of_max", constants={"kind": "sum of max"})
@triton.jit
def row_fold(
    x, out, blocks, pitch, kind: tl.constexpr = "sum", r: tl.constexpr = 16, c: tl.constexpr = 128
):
    rows = tl.program_id(0) * r + tl.arange(0, r)
    total = tl.full([r], 7, out.dtype.element_ty)
    for block in range(blocks):
        tile = tl.load(x + rows[:, None] * pitch + block * c + tl.arange(0, c)[None, :])
        if kind == "max":
            total = tl.maximum(total, tl.max(tile, 1))
        elif kind == "min":
            total = tl.minimum(total, tl.min(tile, 1))
        elif kind == "sum":
            total += tl.sum(tile.to(total.dtype), 1)
        else:
            total += tl.max(tile, 1)
    tl.store(out + rows, total)


@triton.jit
def _multiply(a, b):
    return a * b


@launch("*fp32 *fp32 *fp32 *fp32 ~i32 i32")
@triton.jit
def row_statistics(
    x, sums, ranges, products, blocks, pitch, r: tl.constexpr = 32, c: tl.constexpr = 64
):
    rows = tl.program_id(0) * r + tl.arange(0, r)
    at = x + rows[:, None] * pitch + tl.arange(0, c)[None, :]
    total, product = tl.zeros([r], tl.float32), tl.full([r], 1.0, tl.float32)
    low, high = tl.full([r], float("inf"), tl.float32), tl.full([r], float("-inf"), tl.float32)
    for _ in range(blocks):
        tile = tl.load(at)
        total += tl.sum(tile, 1)
        low = tl.minimum(low, tl.min(tile, 1))
        high = tl.maximum(tl.max(tile, 1), high)
        product *= tl.reduce(tile, 1, _multiply)
        at += c
    tl.store(sums + rows, total)
    tl.store(ranges + rows, high - low)
    tl.store(products + rows, product)


@launch("*fp32 *fp32 ~i32 ~i32 i32", num_warps=8)
@triton.jit
def pooled_sums(x, out, images, blocks, pitch, r: tl.constexpr = 8, c: tl.constexpr = 256):
    rows = tl.arange(0, r)
    for image in range(tl.program_id(0), images, tl.num_programs(0)):
        total = tl.load(out + image * r + rows)
        for block in range(blocks):
            columns = block * c + tl.arange(0, c)
            at = x + (image * r + rows[:, None]) * pitch + columns[None, :]
            total += tl.sum(tl.load(at, columns[None, :] < pitch, 0.0), 1)
        tl.store(out + image * r + rows, total / pitch)


@launch("*bf16 *bf16 i32 ~i32", num_warps=16)
@triton.jit
def online_softmax(x, out, pitch, n, r: tl.constexpr = 4, c: tl.constexpr = 1024):
    rows = (tl.program_id(0) * r + tl.arange(0, r)).to(tl.int64)[:, None] * pitch
    high, total = tl.full([r], float("-inf"), tl.float32), tl.zeros([r], tl.float32)
    for start in range(0, n, c):
        columns = start + tl.arange(0, c)[None, :]
        tile = tl.load(x + rows + columns, columns < n, float("-inf")).to(tl.float32)
        higher = tl.maximum(high, tl.max(tile, 1))
        total = total * tl.exp(high - higher) + tl.sum(tl.exp(tile - higher[:, None]), 1)
        high = higher
    for start in range(0, n, c):
        columns = start + tl.arange(0, c)[None, :]
        tile = tl.load(x + rows + columns, columns < n, eviction_policy="evict_first")
        tl.store(out + rows + columns, tl.exp(tile - high[:, None]) / total[:, None], columns < n)


@launch("*fp16 *fp16 *fp16 *fp8e5 *fp32 i32 fp32", num_warps=8)
@triton.jit
def rms_norm_quantise(x, residual, weight, out, scales, n, eps, c: tl.constexpr = 4096):
    columns = tl.arange(0, c)
    at, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + at, inside, 0.0).to(tl.float32) + tl.load(residual + at, inside, 0.0)
    tl.store(residual + at, row, inside)
    row *= tl.rsqrt(tl.sum(row * row) / n + eps) * tl.load(weight + columns, inside, 0.0)
    scale = tl.maximum(tl.max(tl.abs(row)), 1e-10) / 448.0
    tl.store(scales + tl.program_id(0), scale)
    tl.store(out + at, tl.clamp(row / scale, -448.0, 448.0).to(tl.float8e5), inside)


@triton.jit
def _welford(mean_a, m2_a, count_a, mean_b, m2_b, count_b):
    delta, count = mean_b - mean_a, count_a + count_b
    share = tl.where(count == 0.0, 0.0, count_b / count)
    return mean_a + delta * share, m2_a + m2_b + delta * delta * count_a * share, count


@launch("*fp16 *fp32 *fp32 ~i32 i32")
@triton.jit
def batch_norm_welford(x, means, variances, n, width, r: tl.constexpr = 64, c: tl.constexpr = 16):
    channels = tl.program_id(0) * c + tl.arange(0, c)[:, None]
    mean = tl.zeros([c, r], tl.float32)
    m2, count = tl.zeros_like(mean), tl.zeros_like(mean)
    for start in range(0, n, r):
        rows = start + tl.arange(0, r)[None, :]
        inside = (rows < n) & (channels < width)
        tile = tl.load(x + rows * width + channels, inside, 0.0).to(tl.float32)
        mean, m2, count = _welford(mean, m2, count, tile, 0.0, inside.to(tl.float32))
    mean, m2, count = tl.reduce((mean, m2, count), 1, _welford, keep_dims=True)
    tl.store(means + channels, mean, channels < width)
    tl.store(variances + channels, m2 / count, channels < width)


@launch("*bf16 *i64 *fp32 ~i32 i32", num_warps=2)
@triton.jit
def greedy_sample(logits, tokens, scores, n, pitch, r: tl.constexpr = 8, c: tl.constexpr = 256):
    rows = tl.program_id(0) * r + tl.arange(0, r)
    best, place = tl.full([r], float("-inf"), tl.float32), tl.zeros([r], tl.int32)
    for start in range(0, n, c):
        columns = start + tl.arange(0, c)[None, :]
        tile = tl.load(logits + rows[:, None] * pitch + columns, columns < n, float("-inf"))
        high, index = tl.max(tile.to(tl.float32), 1, return_indices=True)
        place = tl.where(high > best, start + index, place)
        best = tl.maximum(best, high)
    tl.store(tokens + rows, place)
    tl.store(scores + rows, best)


@launch("*bf16 *i64 *fp32 i64 ~i32 ~i32 fp32", num_warps=16)
@triton.jit
def cross_entropy(logits, labels, losses, pitch, n, ignored, smoothing, c: tl.constexpr = 2048):
    row = tl.program_id(0).to(tl.int64)
    logits += row * pitch
    label = tl.load(labels + row)
    if label == ignored:
        for start in range(0, n, c):
            columns = start + tl.arange(0, c)
            tl.store(logits + columns, 0.0, columns < n)
        return
    high, total = float("-inf"), 0.0
    chosen = tl.load(logits + label).to(tl.float32)
    for start in range(0, n, c):
        columns = start + tl.arange(0, c)
        tile = tl.load(logits + columns, columns < n, float("-inf")).to(tl.float32)
        higher = tl.maximum(high, tl.max(tile))
        total = total * tl.exp(high - higher) + tl.sum(tl.exp(tile - higher))
        high = higher
    for start in range(0, n, c):
        columns = start + tl.arange(0, c)
        tile = tl.load(logits + columns, columns < n, float("-inf")).to(tl.float32)
        gradient = tl.exp(tile - high) / total - smoothing / n
        tl.store(logits + columns, gradient - (columns == label) * (1 - smoothing), columns < n)
    tl.debug_barrier()
    tl.store(losses + row, high + tl.log(total) - chosen)


@launch("*fp32 *fp32 ~i32 i32", num_warps=2)
@triton.jit
def reverse_cumsum(x, out, n, width, t: tl.constexpr = 32, c: tl.constexpr = 32):
    columns = tl.program_id(0) * c + tl.arange(0, c)
    carry = tl.zeros([c], tl.float32)
    for chunk in range(tl.cdiv(n, t) - 1, -1, -1):
        steps = chunk * t + tl.arange(0, t)[:, None]
        tile = tl.load(x + steps * width + columns[None, :], steps < n, 0.0)
        sums = tl.cumsum(tile, 0, reverse=True) + carry[None, :]
        tl.store(out + steps * width + columns[None, :], sums, steps < n)
        carry += tl.sum(tile, 0)


@triton.jit
def _segment_sum(value_a, starts_a, value_b, starts_b):
    return tl.where(starts_b, value_b, value_a + value_b), starts_a | starts_b


@launch("*fp64 *i32 *fp64 ~i32")
@triton.jit
def segmented_sum(x, keys, out, n, c: tl.constexpr = 512):
    at = tl.program_id(0) * c + tl.arange(0, c)
    key = tl.load(keys + at, at < n, -1)
    starts = key != tl.load(keys + at - 1, (at > 0) & (at < n), -1)
    ends = (key != tl.load(keys + at + 1, at + 1 < n, -1)) | (at % c == c - 1)
    sums, _ = tl.associative_scan((tl.load(x + at, at < n, 0.0), starts), 0, _segment_sum)
    tl.atomic_add(out + key, sums, ends & (at < n), sem="relaxed")
