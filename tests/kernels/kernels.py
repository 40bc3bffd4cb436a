"""Kernels for the real compiler, which needs no GPU: `python kernels.py NAME...` compiles them."""
# ruff: noqa: E741, N803

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def sum_of_peaks(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r = tl.arange(0, A)
    acc = tl.zeros((A,), tl.float32)
    for i in range(n):
        acc += tl.max(tl.load(X + i * A * B + r[:, None] * B + tl.arange(0, B)[None, :]), axis=1)
    tl.store(O + r, acc)


@triton.jit
def poll(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r = tl.arange(0, A)
    x = tl.load(X + r, volatile=True)
    tl.store(O + r, x)
    tl.store(P + r[:, None] * B + tl.arange(0, B)[None, :], x[:, None] + tl.zeros((A, B), tl.int32))


@triton.jit
def flatten_iota(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r = tl.reshape(
        tl.arange(0, A)[:, None] * B + tl.arange(0, B)[None, :], (A * B,), can_reorder=True
    )
    i = tl.arange(0, A * B)
    tl.store(O + i, r)
    tl.store(P + i * 2, r)


@triton.jit
def patch_rows(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r, c = tl.arange(0, A)[:, None], tl.arange(0, B)[None, :]
    for i in range(n):
        x = tl.load(X + i * A * B + r * B + c)
        p = x
        if i < m:
            p = r * i + c
        q = x
        if i > 2:
            q = p + 2
        tl.store(O + i * A * B + r + c * A, q)


@triton.jit
def count_keys(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    i = tl.arange(0, A)
    key = (i * n) & (A - 1)
    tl.store(O + i, tl.histogram(key, A, mask=i < m) + key)


@triton.jit
def add(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    i = tl.program_id(0) * A + tl.arange(0, A)
    tl.store(O + i, tl.load(X + i, mask=i < n) + tl.load(P + i, mask=i < n), mask=i < n)


@triton.jit
def transpose(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r, c = tl.arange(0, A), tl.arange(0, B)
    x = tl.load(X + r[:, None] * B + c[None, :])
    tl.store(O + c[:, None] * A + r[None, :], tl.trans(x))


@triton.jit
def softmax(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    i = tl.arange(0, A)[:, None] * B + tl.arange(0, B)[None, :]
    x = tl.load(X + i)
    e = tl.exp(x - tl.max(x, axis=1)[:, None])
    tl.store(O + i, e / tl.sum(e, axis=1)[:, None])


@triton.jit
def matmul(X, O, P, n, m, A: tl.constexpr, B: tl.constexpr):
    r, k = tl.arange(0, A), tl.arange(0, B)
    acc = tl.zeros((A, A), tl.float32)
    for i in range(n):
        a = tl.load(X + i * A * B + r[:, None] * B + k[None, :])
        b = tl.load(P + i * A * B + k[:, None] * A + r[None, :])
        acc = tl.dot(a, b, acc)
    tl.store(O + r[:, None] * A + r[None, :], acc.to(tl.float16))


# The element type and the sizes A and B. Triton 3.9.0 miscompiles the first five.
KERNELS = {
    "count_keys": ("i32", 512, 1),
    "flatten_iota": ("i32", 16, 32),
    "patch_rows": ("i32", 32, 32),
    "poll": ("i32", 16, 32),
    "sum_of_peaks": ("fp32", 16, 256),
    "add": ("fp32", 256, 1),
    "transpose": ("fp16", 32, 64),
    "softmax": ("fp32", 8, 128),
    "matmul": ("fp16", 64, 32),
}


def compiled(name, **options):
    element, a, b = KERNELS[name]
    signature = dict.fromkeys("XOP", f"*{element}") | {"n": "i32", "m": "i32"}
    signature |= dict.fromkeys("AB", "constexpr")
    hints = {(i,): [["tt.divisibility", 16]] for i in range(3)}
    source = triton.compiler.ASTSource(globals()[name], signature, {"A": a, "B": b}, hints)
    target = GPUTarget("cuda", 80, 32)
    return triton.compile(source, target=target, options={"num_warps": 4} | options)


def build(name, **options):
    compiled(name, **options)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        build(name)
