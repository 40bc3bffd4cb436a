"""Each kernel has a known bug of Triton 3.9.0, and with AVOID takes that bug's workaround."""
# ruff: noqa: E741, N803

import triton
import triton.language as tl


@triton.jit
def sum_of_maxima(X, O, P, n, m, AVOID: tl.constexpr):
    r = tl.arange(0, 16)
    acc = tl.zeros((16,), tl.float32)
    for i in range(n):
        tile = tl.load(X + i * 4096 + r[:, None] * 256 + tl.arange(0, 256)[None, :])
        acc += tl.max(tile + 0.0 if AVOID else tile, axis=1)
    tl.store(O + r, acc)


@triton.jit
def two_orders(X, O, P, n, m, AVOID: tl.constexpr):
    tile = tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :]
    flat, i = tl.reshape(tile, (512,), can_reorder=not AVOID), tl.arange(0, 512)
    tl.store(O + i, flat)
    tl.store(P + i * 2, flat)


@triton.jit
def volatile_twice(X, O, P, n, m, AVOID: tl.constexpr):
    r = tl.arange(0, 16)
    x = tl.atomic_add(X + r, 0) if AVOID else tl.load(X + r, volatile=True)
    tl.store(O + r, x)
    tl.store(P + r[:, None] * 32 + tl.arange(0, 32)[None, :], x[:, None])


@triton.jit
def histogram_mask(X, O, P, n, m, AVOID: tl.constexpr):
    i = tl.arange(0, 512)
    key = (i * n) & 511
    if AVOID:
        counts = tl.histogram(tl.where(i < m, key, 511), 512)
    else:
        counts = tl.histogram(key, 512, mask=i < m)
    tl.store(O + i, counts + key)


@triton.jit
def hoisted_into_if(X, O, P, n, m, AVOID: tl.constexpr):
    r, c = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    for i in range(n):
        x = tl.load(X + i * 1024 + r * 32 + c)
        if AVOID:
            q = tl.where(i > 2, tl.where(i < m, r * i + c, x) + 2, x)
        else:
            p = x
            if i < m:
                p = r * i + c
            q = x
            if i > 2:
                q = p + 2
        tl.store(O + i * 1024 + r + c * 32, q)


@triton.jit
def negative_quotient(X, O, P, n, m, AVOID: tl.constexpr):
    i = tl.arange(0, 512)
    tl.store(O + i, i // 16 - 16 if AVOID else (i - 256) // 16)


@triton.jit
def prefetch_past_store(X, O, P, n, m, AVOID: tl.constexpr):
    i = tl.arange(0, 512)
    for row in tl.range(n, num_stages=1 if AVOID else 3):
        tl.store(X + (row + 1) * 512 + i, tl.load(X + row * 512 + i) + 1)


class Buffer:
    def __init__(self, dtype):
        self.dtype = dtype

    def data_ptr(self):
        return 0


KERNELS = [value for value in list(globals().values()) if isinstance(value, triton.JITFunction)]
for kernel in KERNELS:
    buffer = Buffer(tl.float32 if kernel is sum_of_maxima else tl.int32)
    tuned = triton.autotune([triton.Config({"AVOID": avoid}) for avoid in (False, True)], [])
    tuned(kernel)[(1,)](buffer, buffer, buffer, 3, 3)
