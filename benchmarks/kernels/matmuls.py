"""Matrix products: grouped, persistent, quantised and convolutions."""

import triton
import triton.language as tl
from catalogue import launch


@triton.jit
def _tile(base, rows, columns, pitch):
    return base + rows[:, None] * pitch + columns[None, :]


@launch("*fp16 *fp16 *fp16 i32 i32 i32", num_warps=8, num_stages=2)
@launch("*fp16 *fp16 *fp16 i32 i32 i32", variant="2cta", targets="cuda:(90|100)", num_ctas=2)
@launch("*fp32 *fp32 *fp32 ~i32 ~i32 ~i32", variant="f32", constants={"t": 32}, num_warps=1)
@launch("*i8 *i8 *i32 i32 i32 i32", variant="i8")
@triton.jit
def matmul_swizzled(a, b, c, m, n, k, t: tl.constexpr = 128, bk: tl.constexpr = 64):
    tiles_m, tiles_n = tl.cdiv(m, t), tl.cdiv(n, t)
    i, j = tl.swizzle2d(
        tl.program_id(0) // tiles_n, tl.program_id(0) % tiles_n, tiles_m, tiles_n, 8
    )
    tl.assume(i >= 0)
    tl.assume(j >= 0)
    tl.assume(k > 0)
    tl.assume(n > 0)
    rows, columns, inner = i * t + tl.arange(0, t), j * t + tl.arange(0, t), tl.arange(0, bk)
    left = _tile(a, tl.max_contiguous(tl.multiple_of(rows % m, t), t), inner, k)
    right = _tile(b, inner, columns % n, n)
    total = tl.zeros([t, t], tl.int32 if c.dtype.element_ty == tl.int32 else tl.float32)
    for step in range(tl.cdiv(k, bk)):
        x = tl.load(left, inner[None, :] < k - step * bk, 0)
        y = tl.load(right, inner[:, None] < k - step * bk, 0)
        total = tl.dot(x, y, total, out_dtype=total.dtype)
        left += bk
        right += bk * n
    tl.store(_tile(c, rows, columns, n), total, (rows[:, None] < m) & (columns[None, :] < n))


@launch("*bf16 *bf16 *bf16 i32 i32 i32", num_warps=8)
@triton.jit
def matmul_persistent(a, b, c, m, n, k, t: tl.constexpr = 128, bk: tl.constexpr = 32):
    for tile in tl.range(tl.program_id(0), (m // t) * (n // t), 132, flatten=True):
        rows = tile // (n // t) * t + tl.arange(0, t)
        columns = tile % (n // t) * t + tl.arange(0, t)
        total = tl.zeros([t, t], tl.float32)
        for start in range(0, k, bk):
            inner = start + tl.arange(0, bk)
            x, y = tl.load(_tile(a, rows, inner, k)), tl.load(_tile(b, columns, inner, k))
            total = tl.dot(x, y.T, total)
        tl.store(_tile(c, rows, columns, n), total)


@launch("*i64 *i32 ~i32")
@triton.jit
def matmul_grouped(addresses, sizes, groups, t: tl.constexpr = 64):
    tile, done = tl.program_id(0), 0
    for group in range(groups):
        n, k = tl.load(sizes + 2 * group), tl.load(sizes + 2 * group + 1)
        while tile >= done and tile < done + n // t:
            a = tl.load(addresses + 3 * group).to(tl.pointer_type(tl.float16))
            b = tl.load(addresses + 3 * group + 1).to(tl.pointer_type(tl.float16))
            c = tl.load(addresses + 3 * group + 2).to(tl.pointer_type(tl.float16))
            rows, columns = tl.arange(0, t), (tile - done) * t + tl.arange(0, t)
            left, right = _tile(a, rows, rows, k), _tile(b, rows, columns, n)
            total = tl.zeros([t, t], tl.float32)
            for _ in range(k // t):
                x, y = tl.multiple_of(left, [16, 16]), tl.multiple_of(right, [16, 16])
                total += tl.dot(tl.load(x), tl.load(y))
                left += t
                right += t * n
            tl.store(_tile(c, rows, columns, n), total)
            tile += tl.num_programs(0)
        done += n // t


@launch("*fp8e5 *fp8e5 *fp32 *fp32 *bf16 i32 i32")
@triton.jit
def matmul_fp8_blockwise(a, b, a_scales, b_scales, c, n, k, t: tl.constexpr = 64):
    rows, columns = tl.program_id(0) * t + tl.arange(0, t), tl.program_id(1) * t + tl.arange(0, t)
    total = tl.zeros([t, t], tl.float32)
    for step in range(k // 128):
        inner = step * 128 + tl.arange(0, 128)
        product = tl.dot(tl.load(_tile(a, rows, inner, k)), tl.load(_tile(b, columns, inner, k)).T)
        row_scale = tl.load(a_scales + rows * (k // 128) + step)
        total += product * row_scale[:, None] * tl.load(b_scales + step)
    tl.store(_tile(c, rows, columns, n), total)


@launch("*fp16 *i32 *fp16 *i32 *fp16 i32 i32")
@triton.jit
def matmul_int4_weights(a, packed, scales, zeros, c, n, k, t: tl.constexpr = 64):
    rows, columns = tl.arange(0, 16), tl.program_id(0) * t + tl.arange(0, t)
    total = tl.zeros([16, t], tl.float32)
    for start in range(tl.program_id(1) * t, k, t * tl.num_programs(1)):
        inner = start + tl.arange(0, t)
        weights = (tl.load(_tile(packed, inner // 8, columns, n)) >> (inner % 8 * 4)[:, None]) & 15
        zero = (tl.load(zeros + start // 128 * (n // 8) + columns // 8) >> (columns % 8 * 4)) & 15
        scale = tl.load(scales + start // 128 * n + columns)
        weights = (weights - zero[None, :]).to(tl.float16) * scale[None, :]
        total += tl.dot(tl.load(_tile(a, rows, inner, k)), weights)
    tl.atomic_add(_tile(c, rows, columns, n), total.to(tl.float16), sem="relaxed")


@launch("*u8 *u8 *u8 *u8 *fp16 i32 i32", targets="cuda:1|gfx(950|1250)", num_stages=2)
@triton.jit
def matmul_mxfp4(a, b, a_scales, b_scales, c, n, k, t: tl.constexpr = 128):
    rows, columns = tl.program_id(0) * t + tl.arange(0, t), tl.program_id(1) * t + tl.arange(0, t)
    total = tl.zeros([t, t], tl.float32)
    for step in range(k // 256):
        inner, groups = step * 128 + tl.arange(0, 128), step * 8 + tl.arange(0, 8)
        x, y = tl.load(_tile(a, rows, inner, k)), tl.load(_tile(b, columns, inner, k))
        x_scale = tl.load(_tile(a_scales, rows, groups, k // 32))
        y_scale = tl.load(_tile(b_scales, columns, groups, k // 32))
        total = tl.dot_scaled(x, x_scale, "e2m1", y.T, y_scale, "e2m1", total)
    tl.store(_tile(c, rows, columns, n), total)


@launch("*bf16 *bf16 *bf16 *i32 *i32 *fp32 ~i32 i32 i32")
@triton.jit
def experts_swiglu(a, w, c, tokens, experts, gates, valid, n, k, t: tl.constexpr = 64):
    expert = tl.load(experts + tl.program_id(0)).to(tl.int64)
    if expert == -1:
        return
    rows = tl.load(tokens + tl.program_id(0) * t + tl.arange(0, t))
    columns = tl.program_id(1) * 2 * t + tl.arange(0, 2 * t)
    total = tl.zeros([t, 2 * t], tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        x = tl.load(_tile(a, rows // 2, inner, k), rows[:, None] < valid, 0.0)
        total = tl.dot(x, tl.load(_tile(w + expert * n * k, inner, columns, n)), total)
    gate, up = total.reshape(t, t, 2).split()
    out = gate * tl.sigmoid(gate) * up * tl.load(gates + rows, rows < valid, 0.0)[:, None]
    at = _tile(c, rows, tl.program_id(1) * t + tl.arange(0, t), n // 2)
    tl.store(at, out, rows[:, None] < valid)


@launch("*fp16 *fp16 *fp16 *fp16 ~i32 ~i32 i32 i32")
@triton.jit
def conv3x3(x, w, bias, out, height, width, inputs, outputs, t: tl.constexpr = 64):
    pixels, filters = tl.program_id(0) * t + tl.arange(0, t), tl.program_id(1) * t + tl.arange(0, t)
    total = tl.zeros([t, t], tl.float32)
    for tap in range(9):
        row, column = pixels // width + tap // 3 - 1, pixels % width + tap % 3 - 1
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        for start in range(0, inputs, 32):
            channels = start + tl.arange(0, 32)
            patch = tl.load(_tile(x, row * width + column, channels, inputs), inside[:, None], 0.0)
            total += tl.dot(patch, tl.load(_tile(w, tap * inputs + channels, filters, outputs)))
    total = tl.maximum(total + tl.load(bias + filters)[None, :], 0.0)
    tl.store(_tile(out, pixels, filters, outputs), total, pixels[:, None] < height * width)


HOST_DESCRIPTORS = (
    "tensordesc<bf16[128,64]> tensordesc<bf16[64,128]> tensordesc<bf16[128,64]> ~i32 i32"
)


@launch(HOST_DESCRIPTORS)
@launch(HOST_DESCRIPTORS, variant="2cta", targets="cuda:(90|100)", num_ctas=2)
@launch(HOST_DESCRIPTORS, variant="specialised", targets="cuda:1", constants={"specialise": True})
@triton.jit
def matmul_subtiled(a, b, c, tiles, k, specialise: tl.constexpr = False):
    for tile in tl.range(tl.program_id(0), tiles, 132, flatten=True, warp_specialize=specialise):
        row, column = tile // 8 * 128, tile % 8 * 128
        total = tl.zeros([128, 128], tl.float32)
        for start in range(0, k, 64):
            total = tl.dot(a.load([row, start]), b.load([start, column]), total)
        left, right = total.reshape(128, 2, 64).permute(0, 2, 1).split()
        c.store([row, column], left.to(tl.bfloat16))
        c.store([row, column + 64], right.to(tl.bfloat16))


@launch("*fp32 *fp32 *fp32 *i32 ~i32", num_warps=2)
@triton.jit
def nearest_centroid(points, centroids, norms, labels, n, t: tl.constexpr = 32):
    rows, dims = tl.program_id(0) * t + tl.arange(0, t), tl.arange(0, 16)
    x = tl.load(_tile(points, rows, dims, 16))
    best, label = tl.full([t], float("inf"), tl.float32), tl.zeros([t], tl.int32)
    for start in range(0, n, t):
        columns = start + tl.arange(0, t)
        products = tl.dot(x, tl.load(_tile(centroids, columns, dims, 16)).T, input_precision="ieee")
        low, index = tl.min(
            tl.load(norms + columns)[None, :] - 2 * products, 1, return_indices=True
        )
        label, best = tl.where(low < best, start + index, label), tl.minimum(best, low)
    tl.store(labels + rows, label)


@launch("*fp32 *fp32 *fp32 i32", variant="tf32x3", targets="cuda", constants={"how": "tf32x3"})
@launch(
    "*fp32 *fp32 *fp32 i32", variant="bf16x3", releases=r"3\.[6-9]\.", constants={"how": "bf16x3"}
)
@launch("*fp64 *fp64 *fp64 i32", releases=r"3\.[5-9]\.")
@triton.jit
def newton_schulz(x, gram, out, pitch, how: tl.constexpr = "ieee", t: tl.constexpr = 64):
    steps = tl.arange(0, t)
    tile = tl.load(_tile(x, steps, steps, pitch))
    square = tl.dot(tile, tile.T, input_precision=how, out_dtype=tile.dtype)
    tl.store(_tile(gram, steps, steps, pitch), square.T)
    cube = tl.dot(square, tile, input_precision=how, out_dtype=tile.dtype)
    tl.store(_tile(out, steps, steps, pitch), 1.5 * tile - 0.5 * cube)


@launch("*bf16 *u8 *u8 *fp32 i32 i32", num_stages=2)
@triton.jit
def matmul_mx_weights(a, b, scales, c, n, k, t: tl.constexpr = 128):
    rows, total = tl.arange(0, t), tl.zeros([t, t], tl.float32)
    for step in range(k // 64):
        x = tl.load(_tile(a, rows, step * 64 + tl.arange(0, 64), k))
        y = tl.load(_tile(b, step * 32 + tl.arange(0, 32), rows, n))
        scale = tl.load(_tile(scales, rows, step * 2 + tl.arange(0, 2), k // 32))
        total = tl.dot_scaled(x, None, "bf16", y, scale, "e2m1", total)
    tl.store(_tile(c, rows, rows, n), total)
