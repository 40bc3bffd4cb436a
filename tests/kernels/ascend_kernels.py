"""Lowers Triton kernels with triton-ascend and logs each run of merge-concat-load-buffer.

Run it with an interpreter that has triton-ascend: `python ascend_kernels.py FOLDER`.
"""

import subprocess
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton._C.libtriton import ascend, ir
from triton.backends.ascend.compiler import AscendBackend, make_ttir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGET = "Ascend950PR_9579"
ON_95 = "compile-on-910-95=true"
MODE = f"compile-mode=simd_simt_template {ON_95}"
PIPELINE = (
    f"builtin.module(triton-control-flow-opt,triton-to-structured{{{ON_95}}},"
    f"discrete-mask-access-conversion{{{MODE}}},triton-to-annotation,"
    f"triton-to-unstructure{{{MODE}}},triton-to-hivm,triton-to-hfusion,triton-to-llvm,"
    f"bubble-up-operation{{{ON_95}}},triton-to-structured{{{ON_95}}},mark-redundant-reduce-index,"
    f"triton-to-linalg{{{MODE} enable-select-analysis=true global-kernel=false named-ops=true}},"
    "merge-concat-load-buffer)"
)


@triton.jit
def concat(a, b, first, n, left_pad: tl.constexpr = 1.5):
    r = (first + tl.arange(0, 16))[:, None]
    c = tl.arange(0, 16)[None, :]
    x = tl.load(a + r * 6 + c, mask=(r < n) & (c < 6), other=left_pad)
    y = tl.load(b + r * 10 + (c - 6), mask=(r < n) & (c >= 6), other=1.5)
    return tl.where(c < 6, x, y)


@triton.jit
def store(out, first, n, tile):
    r = (first + tl.arange(0, 16))[:, None]
    tl.store(out + r * 16 + tl.arange(0, 16)[None, :], tile, mask=r < n)


@triton.jit
def masked_store(a, b, out, n):
    first = tl.program_id(0) * 16
    store(out, first, n, concat(a, b, first, n))


@triton.jit
def two_paddings(a, b, out, n):
    store(out, 0, 16, concat(a, b, 0, n, 2.0))


@triton.jit
def softmax(a, b, out, n):
    tile = concat(a, b, 0, n)
    weights = tl.exp(tile - tl.max(tile, 1)[:, None])
    store(out, 0, n, weights / tl.sum(weights, 1)[:, None])


@triton.jit
def gram_matrix(a, b, out, n):
    total = tl.zeros((16, 16), tl.float32)
    for first in range(0, n, 16):
        tile = concat(a, b, first, n)
        total = tl.dot(tl.trans(tile), tile, total)
    store(out, 0, 16, total)


@triton.jit
def total(a, b, out, n):
    tl.store(out, tl.sum(concat(a, b, 0, n)))


@triton.jit
def loaded_bound(a, b, out, n):
    rows = tl.load(a + n).to(tl.int32)
    store(out, 0, 16, concat(a, b, 0, rows))


@triton.jit
def while_loop(a, b, out, n):
    first = 0
    while first < n:
        store(out, first, n + 1, concat(a, b, first, n))
        first += 16


@triton.jit
def early_return(a, b, out, n):
    first = tl.program_id(0) * 16
    if first >= n:
        return
    store(out, first, n, concat(a, b, first, n) * tl.arange(0, 16)[None, :])


@triton.jit
def best_column(a, b, out, n):
    tl.store(out + tl.arange(0, 16), tl.argmax(concat(a, b, 0, n), 1).to(tl.float32))


@triton.jit
def running_sum(a, b, out, n):
    store(out, 0, n, tl.cumsum(concat(a, b, 0, n), 1))


@triton.jit
def atomic(a, b, out, n):
    tl.atomic_add(out + tl.arange(0, 256), tl.reshape(concat(a, b, 0, n), (256,)))


@triton.jit
def moving_pointers(a, b, out, n):
    r = tl.arange(0, 16)[:, None]
    c = tl.arange(0, 16)[None, :]
    left, right = a + r * 6 + c, b + r * 10 + (c - 6)
    total = tl.zeros((16, 16), tl.float32)
    for first in range(0, n, 16):
        x = tl.load(left, mask=(r < n - first) & (c < 6))
        y = tl.load(right, mask=(r < n - first) & (c >= 6))
        total += tl.where(c < 6, x, y)
        left += 96
        right += 160
    store(out, 0, 16, total)


def ttir(kernel):
    target = GPUTarget("npu", TARGET, 32)
    backend = AscendBackend(target)
    options = backend.parse_options({"block_compile_context": (TARGET, 32, (False, 32, 64), None)})
    context = ir.context()
    ir.load_dialects(context)
    ascend.load_dialects(context)
    source = ASTSource(kernel, {"a": "*fp32", "b": "*fp32", "out": "*fp32", "n": "i32"})
    codegen = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, codegen, backend.get_module_map(), context)
    return str(make_ttir(module, {"hash": "0"}, options))


def log_of(kernel):
    opt = Path(triton.__file__).parent / "_C" / "triton-opt"
    dumps = [f"--mlir-print-ir-{when}=merge-concat-load-buffer" for when in ("before", "after")]
    command = [opt, f"--pass-pipeline={PIPELINE}", *dumps]
    run = subprocess.run(command, input=ttir(kernel), text=True, capture_output=True, timeout=60)
    run.check_returncode()
    return run.stderr


KERNELS = (
    masked_store,
    two_paddings,
    softmax,
    gram_matrix,
    total,
    loaded_bound,
    while_loop,
    early_return,
    best_column,
    running_sum,
    atomic,
    moving_pointers,
)

if __name__ == "__main__":
    for kernel in KERNELS:
        (Path(sys.argv[1]) / f"{kernel.__name__}.log").write_text(log_of(kernel))
