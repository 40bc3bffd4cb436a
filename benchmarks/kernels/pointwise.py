"""Elementwise kernels: random numbers, device libraries, assembly and debugging aids."""

import triton
import triton.language as tl
from catalogue import launch
from triton.language.extra import libdevice


@launch("*fp16 *fp16 *i1 *i64 fp32 i32")
@triton.jit
def dropout(x, out, kept, seed, p, n, c: tl.constexpr = 1024):
    at = tl.program_id(0) * c + tl.arange(0, c)
    keep = tl.rand(tl.load(seed), at) > p
    tl.store(kept + at, keep, at < n)
    tl.store(out + at, tl.where(keep, tl.load(x + at, at < n) / (1 - p), 0.0), at < n)


@launch("*fp32 *fp32 ~i32 i32", num_warps=2)
@triton.jit
def add_noise(x, out, seed, pitch, r: tl.constexpr = 16, c: tl.constexpr = 16):
    rows = tl.program_id(0) * r + tl.arange(0, r)[:, None]
    first, second, third, fourth = tl.randn4x(seed, rows * c + tl.arange(0, c)[None, :], 4)
    noise = tl.interleave(tl.interleave(first, third), tl.interleave(second, fourth))
    columns = tl.arange(0, 4 * c)[None, :]
    tl.store(out + columns * pitch + rows, tl.load(x + rows * pitch + columns) + noise)


@launch("*fp32 *bf16 *fp32 *fp64 *i8 fp32 ~i32 i64", num_warps=8)
@triton.jit
def adam_step(weights, gradients, first, second, rounded, rate, step, n, c: tl.constexpr = 2048):
    at = tl.program_id(0).to(tl.int64) * c + tl.arange(0, c)
    gradient = tl.load(gradients + at, at < n, cache_modifier=".cg").to(tl.float32)
    gradient = tl.where(libdevice.isnan(gradient), 0.0, libdevice.tanh(gradient / 30.0) * 30.0)
    mean = tl.fma(tl.load(first + at, at < n), 0.9, 0.1 * gradient)
    square = tl.load(second + at, at < n) * 0.999 + 0.001 * gradient * gradient
    rate /= 1 - libdevice.pow(0.9, step.to(tl.float32))
    weight = tl.load(weights + at, at < n) - rate * mean / (tl.sqrt(square).to(tl.float32) + 1e-8)
    tl.store(first + at, mean, at < n)
    tl.store(second + at, square, at < n)
    tl.store(weights + at, weight, at < n, cache_modifier=".cs")
    tl.store(rounded + at, tl.floor(weight * 127 + 0.5).to(tl.int8), at < n)


@launch("*u8 *fp16 *fp16 *i64 i32", targets="cuda")
@triton.jit
def unpack_with_assembly(packed, scales, out, clocks, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    low, high = tl.inline_asm_elementwise(
        "and.b32 $0, $2, 0x0f0f0f0f; shr.b32 $1, $2, 4; and.b32 $1, $1, 0x0f0f0f0f;",
        "=&r,=&r,r",
        [tl.load(packed + rows * pitch + columns)],
        (tl.uint8, tl.uint8),
        True,
        4,
    )
    both = tl.interleave(low, high).to(tl.float32) * tl.load(scales + rows)
    both = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [both], tl.float32, True, 1)
    tl.store(out + rows + tl.arange(0, 2 * t)[None, :] * pitch, both)
    now = tl.inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", [], tl.int64, False, 1)
    tl.store(clocks + tl.program_id(0), now)


@launch("*fp32 *i64 *fp32 ~i32 ~i32", debug=True, num_warps=1)
@triton.jit
def checked_lookup(table, indices, out, n, size, r: tl.constexpr = 16, c: tl.constexpr = 8):
    rows = tl.program_id(0) * r + tl.arange(0, r)[:, None]
    index = tl.load(indices + rows, rows < n, 0)
    index = tl.where(index < 0, index + size, index)
    tl.device_assert((index >= 0) & (index < size), 'index out of bounds: 0 <= i < {size} // "i"')
    found = tl.load(table + index * c + tl.arange(0, c)[None, :])
    if tl.program_id(0) == 0:
        tl.device_print("loc(%0) = {", found, index)
    tl.store(out + rows * c + tl.arange(0, c)[None, :], found, rows < n)


@triton.jit
def _huber(error, delta):
    if tl.abs(error) < delta:
        return 0.5 * error * error
    return delta * (tl.abs(error) - 0.5 * delta)


@launch("*fp32 *fp32 *fp32 fp32 i32", releases=r"3\.[5-9]\.")
@triton.jit
def huber_loss(x, y, out, delta, pitch, t: tl.constexpr = 32):
    rows, columns = tl.arange(0, t)[:, None], tl.arange(0, t)[None, :]
    error = tl.load(x + rows * pitch + columns) - tl.load(y + columns * pitch + rows)
    tl.store(out + rows * pitch + columns, tl.map_elementwise(_huber, error, delta))
