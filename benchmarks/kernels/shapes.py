"""Sorting networks, permutations, and reshapes that may reorder."""

import triton
import triton.language as tl
from catalogue import launch


@launch("*fp32 *fp32 fp32", num_warps=2)
@launch("*fp32 *fp32 fp32", variant="4cta", targets="cuda:90", constants={"r": 1}, num_ctas=4)
@triton.jit
def nucleus_filter(probabilities, out, p, r: tl.constexpr = 4, c: tl.constexpr = 32):
    at = (tl.program_id(0) * r + tl.arange(0, r)[:, None]) * c + tl.arange(0, c)[None, :]
    ordered = tl.sort(tl.load(probabilities + at), descending=True)
    tl.store(out + at, tl.flip(tl.where(tl.cumsum(ordered, 1) < p, ordered, 0.0), 1))


@launch("*fp16 *i16 ~i32 i32")
@triton.jit
def streaming_topk(scores, chosen, blocks, pitch, r: tl.constexpr = 32, k: tl.constexpr = 4):
    rows, best = tl.arange(0, r)[:, None], tl.zeros([r, k], tl.uint32)
    for block in range(blocks):
        columns = block * 16 + tl.arange(0, 16)[None, :]
        bits = tl.load(scores + rows * pitch + columns).to(tl.uint16, bitcast=True)
        keyed = (bits.to(tl.uint32) << 16) | columns
        best = tl.maximum(tl.bitonic_merge(best), tl.topk(keyed, k))
    tl.store(chosen + rows * k + tl.arange(0, k)[None, :], best.to(tl.int16))


@launch("*bf16 *bf16", num_warps=2)
@triton.jit
def hadamard(x, out, r: tl.constexpr = 16):
    at = (tl.program_id(0) * r + tl.arange(0, r)[:, None]) * 32 + tl.arange(0, 32)[None, :]
    tile = tl.load(x + at).to(tl.float32)
    for _ in tl.static_range(5):
        even, odd = tile.reshape(r, 16, 2).split()
        tile = tl.join(even + odd, even - odd).permute(0, 2, 1).reshape(r, 32)
    tl.store(out + at, tile)


@launch("*bf16 *u8 *u8 i32")
@launch("*bf16 *u8 *u8 i32", variant="2cta", targets="cuda:(90|100)", num_ctas=2)
@triton.jit
def quantise_groups(x, packed, scales, pitch, r: tl.constexpr = 32):
    rows = tl.program_id(0) * r + tl.arange(0, r)[:, None]
    groups = tl.load(x + rows * pitch + tl.arange(0, 128)[None, :]).to(tl.float32).reshape(r, 4, 32)
    exponent = tl.max(tl.abs(groups), 2, keep_dims=True).to(tl.uint32, bitcast=True) >> 23
    scaled = groups * ((256 - exponent) << 23).to(tl.float32, bitcast=True)
    low, high = (scaled.to(tl.int8) & 15).reshape(r, 64, 2).split()
    tl.store(packed + rows * 64 + tl.arange(0, 64)[None, :], low | (high << 4))
    tl.store(scales + rows + tl.arange(0, 4)[None, :] * pitch, exponent.reshape(r, 4))


@launch("*fp32 *fp16 *fp32 *i32 ~i32 i32")
@triton.jit
def gradient_norm(x, y, norms, counts, blocks, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    total, bins = 0.0, tl.zeros([32], tl.int32)
    for block in range(blocks):
        first = tl.load(x + (block * t + rows) * pitch + columns)
        second = tl.load(y + columns * pitch + block * t + rows).to(tl.float32)
        flat = tl.cat(
            first.reshape(t * t, can_reorder=True),
            second.reshape(t * t, can_reorder=True),
            can_reorder=True,
        )
        total += tl.sum(flat * flat)
        bins += tl.histogram(flat.to(tl.int32) & 31, 32)
    tl.store(norms, tl.sqrt(total))
    tl.store(counts + tl.arange(0, 32), bins)


@launch("*fp16 *fp16 *fp32 i32", num_warps=16)
@triton.jit
def window_partition(x, out, means, pitch, w: tl.constexpr = 4, c: tl.constexpr = 32):
    rows, columns = tl.arange(0, 4 * w)[:, None, None], tl.arange(0, 4 * w)[None, :, None]
    image = tl.load(x + rows * pitch + columns * c + tl.arange(0, c)[None, None, :])
    windows = image.reshape(4, w, 4, w, c).permute(0, 2, 4, 1, 3).reshape(16 * c, w * w)
    tl.store(means + tl.arange(0, 16 * c), tl.sum(windows.to(tl.float32), 1) / (w * w))
    tl.store(out + tl.arange(0, 16 * c * w * w), windows.reshape(16 * c * w * w))


@launch("*fp32 i32")
@triton.jit
def transpose_in_place(x, pitch, t: tl.constexpr = 32):
    rows = tl.program_id(0) * t + tl.arange(0, t)[:, None]
    columns = tl.program_id(1) * t + tl.arange(0, t)[None, :]
    if tl.program_id(0) <= tl.program_id(1):
        upper, lower = tl.load(x + rows * pitch + columns), tl.load(x + columns * pitch + rows)
        tl.store(x + rows * pitch + columns, lower)
        tl.store(x + columns * pitch + rows, upper)


@launch("*fp32 *fp32 *fp32 fp32 i32")
@triton.jit
def update_row_scales(x, scales, out, rate, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t), tl.arange(0, 2 * t)
    old = tl.load(scales + rows)
    tile = tl.load(x + rows[:, None] * pitch + columns[None, :])
    tl.store(scales + rows, old + rate * (tl.max(tl.abs(tile), 1) - old))
    tl.store(out + rows[:, None] + columns[None, :] * pitch, tile / old[:, None])


@launch("*fp32 *i32 *fp32 *i32 i32")
@triton.jit
def flatten_pairs(x, ids, out, out_ids, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    flat = tl.ravel(tl.load(x + rows * pitch + columns), can_reorder=True)
    tl.store(out + tl.arange(0, t * t), flat)
    tl.store(out + t * t + 3 * tl.arange(0, t * t), flat * flat)
    order = tl.ravel(rows * t + columns, can_reorder=True)
    tl.store(out_ids + tl.arange(0, t * t), tl.load(ids + order) + order)
