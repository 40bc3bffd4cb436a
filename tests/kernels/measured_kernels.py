"""Runs kernels on fixed inputs, and prints their IR and what they store, as JSON.

`TRITON_INTERPRET=1 python measured_kernels.py interpreter` gives what Triton's interpreter stores, and
`ir` the IR for NVIDIA and AMD. `gpu` gives both from an H100, through torch. Each buffer starts as a
repeating pattern, like those of a witness. The first 1,024 elements of `O` are printed.
"""
# ruff: noqa: E741, N803

import json
import re
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

LENGTH = 2**15


@triton.jit
def put(O, row: tl.constexpr, value):
    flat = tl.reshape(value, (value.numel,))
    tl.store(O + 64 * row + tl.arange(0, value.numel), flat)


def integers(X, Y, O, n):
    r = tl.arange(0, 64)
    x, y = tl.load(X + r), tl.load(Y + r)
    u, v = x.to(tl.uint32), y.to(tl.uint32)
    put(O, 0, x // y + x % y * 1000)
    put(O, 1, u // v + u % v)
    put(O, 2, (x >> (r & 31)) ^ (x << (r & 7)))
    put(O, 3, u >> (r & 31).to(tl.uint32))
    put(O, 4, tl.umulhi(u, v))
    put(O, 5, tl.abs(x) * y - tl.maximum(x, y) + tl.minimum(x, n))
    put(O, 6, tl.maximum(u, v) | (u < v).to(tl.uint32))
    put(O, 7, x.to(tl.int8).to(tl.int32) + x.to(tl.uint16).to(tl.int32))
    put(O, 8, (x.to(tl.int64) * y >> 20).to(tl.int32))


def floats(X, Y, O, n):
    r = tl.arange(0, 64)
    x, y = tl.load(X + r), tl.load(Y + r)
    put(O, 0, tl.exp(x) + tl.exp2(y))
    put(O, 1, tl.log(tl.abs(x) + 2) + tl.log2(tl.abs(y) + 2))
    put(O, 2, tl.sqrt(tl.abs(x)) + tl.rsqrt(tl.abs(y)))
    put(O, 3, tl.fma(x, y, x / y))
    put(O, 4, tl.floor(x) * 16 + tl.ceil(y))
    put(O, 5, tl.erf(x) + tl.sin(x) + tl.cos(y))
    put(O, 6, tl.clamp(x, -1.0, 0.5) + tl.where(x > y, x, -y))
    put(O, 7, tl.div_rn(x, y) + x % y)
    holes = tl.where(r % 3 == 0, float("nan"), x)
    put(O, 8, tl.maximum(holes, y))
    put(O, 9, tl.minimum(holes, y, propagate_nan=tl.PropagateNan.ALL))
    put(O, 10, (holes >= y).to(tl.float32))


def casts(X, Y, O, n):
    r = tl.arange(0, 64)
    x = tl.load(X + r) * 37.7
    put(O, 0, x.to(tl.float16).to(tl.int16, bitcast=True))
    put(O, 1, x.to(tl.int32))
    put(O, 2, (r * 1234567 + n).to(tl.float32).to(tl.int32, bitcast=True))
    put(O, 3, x.to(tl.bfloat16, fp_downcast_rounding="rtz").to(tl.int16, bitcast=True))


def narrow_casts(X, Y, O, n):
    x = tl.load(X + tl.arange(0, 64)) * 37.7
    put(O, 0, x.to(tl.bfloat16).to(tl.int16, bitcast=True))
    put(O, 1, x.to(tl.float16, fp_downcast_rounding="rtz").to(tl.int16, bitcast=True))
    put(O, 2, x.to(tl.float8e5).to(tl.int8, bitcast=True))
    put(O, 3, x.to(tl.float8e4nv).to(tl.int8, bitcast=True))


def control(X, Y, O, n):
    r = tl.arange(0, 64)
    total = tl.zeros((64,), tl.int32)
    for i in range(n, 0, -7):
        part = tl.load(X + i + r, mask=r < i, other=-5)
        total += part if i % 2 == 0 else -part
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    tl.store(O + r, total + steps, mask=r % 5 != 0)


def views(X, Y, O, n):
    r = tl.arange(0, 64)
    x = tl.load(X + r)
    put(O, 0, tl.trans(tl.reshape(x, (4, 16))))
    put(O, 1, tl.permute(tl.reshape(x, (2, 4, 8)), (2, 0, 1)))
    low, high = tl.split(tl.reshape(x, (32, 2)))
    put(O, 2, tl.join(high, low * 2))
    put(O, 3, tl.arange(0, 8)[:, None] * 100 + tl.load(Y + tl.arange(0, 8))[None, :])
    put(O, 4, tl.gather(x, r * 5 % 64, 0))


def folds(X, Y, O, n):
    r = tl.arange(0, 64)
    x = tl.load(X + r)
    square = tl.reshape(x, (8, 8))
    put(O, 0, tl.sum(square, 0) + tl.max(square, 1))
    put(O, 1, tl.argmax(square % 3, 1) * 8 + tl.argmin(square % 3, 0))
    put(O, 2, tl.cumsum(square, 0) + tl.cumsum(square, 1, reverse=True))
    put(O, 3, tl.histogram(x & 31, 32))
    put(O, 4, tl.sort(x))


def atomics(X, Y, O, n):
    r = tl.arange(0, 64)
    x = tl.load(X + r)
    tl.atomic_add(O + r % 5, x, mask=r < n)
    put(O, 2, tl.atomic_max(O + 64 + r, x))
    tl.atomic_xor(O + 192 + r, x)
    put(O, 5, tl.atomic_xchg(O + 256 + r, x))
    tl.atomic_cas(O + 384 + r, r % 2 * 9, x)


def pipelined_product(X, Y, O, n):
    rows, depth, columns = tl.arange(0, 64), tl.arange(0, 32), tl.arange(0, 16)
    total = tl.zeros((64, 16), tl.float32)
    for k in tl.range(0, n, 32, num_stages=3):
        at = k + depth
        a = tl.load(X + rows[:, None] * 256 + at[None, :], mask=at[None, :] < n, other=0.0)
        b = tl.load(Y + at[:, None] * 16 + columns[None, :], mask=at[:, None] < n, other=1.0)
        total = tl.dot(a, b, total)
    put(O, 0, total)


def descriptors(X, Y, O, n):
    source = tl.make_tensor_descriptor(X, [n, 40], [48, 1], [8, 32])
    target = tl.make_tensor_descriptor(O, [20, 24], [32, 1], [8, 32])
    for i in tl.range(0, 3, num_stages=3):
        target.store([8 * i, 0], source.load([8 * i + 4, 16]) + i)


@triton.jit
def byte_product(X, Y, O, start, ROWS: tl.constexpr):
    rows, depth, columns = tl.arange(0, ROWS), tl.arange(0, 32), tl.arange(0, 16)
    a = tl.load(X + rows[:, None] * 32 + depth[None, :])
    b = tl.load(Y + depth[:, None] * 16 + columns[None, :])
    put(O, 0, tl.dot(a, b, tl.full((ROWS, 16), 0, tl.int32) + start, out_dtype=tl.int32))


def thin_bytes(X, Y, O, n):
    byte_product(X, Y, O, n, 16)


def wide_bytes(X, Y, O, n):
    byte_product(X, Y, O, n, 64)


def approximate_division(X, Y, O, n):
    r = tl.arange(0, 64)
    operands = [tl.load(X + r), tl.load(Y + r)]
    text: tl.constexpr = "div.approx.f32 $0, $1, $2;"
    put(O, 0, tl.inline_asm_elementwise(text, "=r,r,r", operands, tl.float32, True, 1))


# No pass makes this copy without a select behind it. The buffer holds 5.0 at first.
MASKED_COPY = """
#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @masked_copy(%X: !tt.ptr<f32>, %Y: !tt.ptr<f32>, %O: !tt.ptr<f32>, %n: i32) {
    %r = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32, #b>
    %ns = tt.splat %n : i32 -> tensor<128xi32, #b>
    %mask = arith.cmpi slt, %r, %ns : tensor<128xi32, #b>
    %x = tt.splat %X : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #b>
    %xs = tt.addptr %x, %r : tensor<128x!tt.ptr<f32>, #b>, tensor<128xi32, #b>
    %o = tt.splat %O : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #b>
    %os = tt.addptr %o, %r : tensor<128x!tt.ptr<f32>, #b>, tensor<128xi32, #b>
    %five = arith.constant dense<5.0> : tensor<128xf32, #b>
    %seven = arith.constant dense<7.0> : tensor<128xf32, #b>
    %buffer = ttg.local_alloc %five : (tensor<128xf32, #b>) -> !ttg.memdesc<128xf32, #s, #ttg.shared_memory, mutable>
    %copy = ttg.async_copy_global_to_local %xs, %buffer mask %mask OTHER : tensor<128x!tt.ptr<f32>, #b> -> <128xf32, #s, #ttg.shared_memory, mutable>
    %group = ttg.async_commit_group tokens %copy
    %done = ttg.async_wait %group {num = 0 : i32}
    %y = ttg.local_load %buffer token %done : !ttg.memdesc<128xf32, #s, #ttg.shared_memory, mutable> -> tensor<128xf32, #b>
    tt.store %os, %y : tensor<128x!tt.ptr<f32>, #b>
    tt.return
  }
}
"""

WORDS = np.int32([(-3) ** n % 2**31 * (-1) ** (n // 2) >> n % 29 for n in range(1, 62)])
DIVISORS = np.int32([3, -7, 100, -2, 65537, 1, -(2**30)])
SMALL = np.int32([n * 37 % 101 - 50 for n in range(67)])
REALS, OTHERS = np.float32(SMALL / 16.3), np.float32([0.7, -1.3, 2.9, 0.11, -4.5])
HALVES, BYTES = np.float16(SMALL / 16), np.int8(abs(SMALL) + 70)
HUGE = np.float32([2.0**125, 2.0**126, 1.0000001 * 2.0**126, -(2.0**127), 3.0, np.inf, 3e38])
ALMOST_FULL = 2**31 - 280_000
# By name: the kernel, the patterns of X and Y, the element type of O, and n.
EVERYWHERE = {
    "integers": (integers, WORDS, DIVISORS, np.int32, 37),
    "floats": (floats, REALS, OTHERS, np.float32, 37),
    "casts": (casts, REALS, OTHERS, np.int32, 37),
    "control": (control, SMALL, SMALL, np.int32, 37),
    "views": (views, SMALL, DIVISORS, np.int32, 37),
    "folds": (folds, SMALL, SMALL, np.int32, 37),
    "atomics": (atomics, SMALL, SMALL, np.int32, 37),
    "pipelined product": (pipelined_product, HALVES, HALVES[:31], np.float32, 208),
    "descriptors": (descriptors, REALS, REALS, np.float32, 22),
    "bytes": (thin_bytes, np.int8(SMALL), np.int8(SMALL[:31]), np.int32, 2**24 + 1),
}
# The interpreter does not round narrow floats as the hardware does, and knows no instruction.
ON_A_GPU = {
    "narrow casts": (narrow_casts, REALS, OTHERS, np.int32, 37),
    "mma.sync overflows": (thin_bytes, BYTES, BYTES[:31], np.int32, ALMOST_FULL),
    "wgmma overflows": (wide_bytes, BYTES, BYTES[:31], np.int32, ALMOST_FULL),
    "div.approx": (approximate_division, np.float32([2.0**127, -3e37]), HUGE, np.float32, 37),
    "cp.async": (MASKED_COPY.replace("OTHER", ""), REALS, REALS, np.float32, 37),
    "cp.async with other": (MASKED_COPY.replace("OTHER", "other %seven"), REALS, REALS, np.float32, 37),
}  # fmt: skip
TYPES = {"int8": "i8", "int32": "i32", "float16": "fp16", "float32": "fp32"}
TARGETS = GPUTarget("cuda", 90, 32), GPUTarget("hip", "gfx942", 64)


def compiled(kernel, buffers, n, target):
    if isinstance(kernel, str):
        with tempfile.NamedTemporaryFile("w", suffix=".ttgir") as file:
            file.write(kernel)
            file.flush()
            return triton.compile(file.name, target=target)
    types = ["*" + TYPES[buffer.dtype.name] for buffer in buffers] + ["i32"]
    hints = {(at,): [["tt.divisibility", 16]] for at in range(3 + (n % 16 == 0))}
    signature = dict(zip("XYOn", types, strict=True))
    source = triton.compiler.ASTSource(triton.jit(kernel), signature, {}, hints)
    return triton.compile(source, target=target)


def without_locations(text):
    inner = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    return re.sub(rf"(?m)^#loc.*\n?| loc{inner}", "", text)


def on_the_interpreter(kernel, buffers, n):
    """The interpreter wants torch's tensors only to copy them to the host, where these are."""
    from triton.runtime import interpreter

    interpreter.GridExecutor._init_args_hst = lambda self, given, named: (given, named)
    interpreter.GridExecutor._restore_args_dev = lambda *_: None
    pointers = [
        SimpleNamespace(data_ptr=lambda x=x: x.ctypes.data, dtype=tl.dtype(TYPES[x.dtype.name].replace("i", "int")))
        for x in buffers
    ]  # fmt: skip
    interpreter.InterpretedFunction(kernel)[(1,)](*pointers, n)
    return buffers[-1]


def on_the_gpu(binary, buffers, n):
    import torch

    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    tensors = [torch.from_numpy(buffer).cuda() for buffer in buffers]
    binary[(1, 1, 1)](*tensors, n)
    return tensors[-1].cpu().numpy()


def measure(mode, kernel, x, y, element, n):
    patterns = [x, y, element([9, 0, -9])]
    buffers = [np.resize(pattern, LENGTH) for pattern in patterns]
    record = {"numbers": [*(pattern.tolist() for pattern in patterns), [n]]}
    if mode == "interpreter":
        return record | {"stored": on_the_interpreter(kernel, buffers, n)[:1024].tolist()}
    binaries = [compiled(kernel, buffers, n, target) for target in TARGETS[: 1 + (mode == "ir")]]
    texts = [binary.asm["ttgir"] for binary in binaries]
    if mode == "ir":
        return {"ir": list(map(without_locations, [binaries[0].asm["ttir"], *texts]))}
    stored = on_the_gpu(binaries[0], buffers, n)[:1024].tolist()
    return record | {"ir": [without_locations(texts[0])], "stored": stored}


if __name__ == "__main__":
    cases = EVERYWHERE | ON_A_GPU if sys.argv[1] == "gpu" else EVERYWHERE
    json.dump({name: measure(sys.argv[1], *case) for name, case in cases.items()}, sys.stdout)
