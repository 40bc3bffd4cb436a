"""Seeded runs of the real pipeliners, which need no GPU: `python pipelined_kernels.py SEED...`.

A seed picks the target, the kernel, the number of stages and the tiles. Each output line is one run
of a pass that rebuilt a loop, as JSON: `name`, `pass`, `before` and `after`.
"""
# ruff: noqa: E741, N803

import gzip
import json
import os
import re
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from random import Random

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

TARGETS = [
    GPUTarget("cuda", 80, 32),
    GPUTarget("cuda", 90, 32),
    GPUTarget("cuda", 100, 32),
    GPUTarget("hip", "gfx942", 64),
    GPUTarget("hip", "gfx950", 64),
    GPUTarget("hip", "gfx1250", 32),
]
PASSES = {"tritongpu-pipeline", "tritonamdgpu-pipeline", "tritongpu-fuse-nested-loops"}
DUMP = re.compile(r"IR Dump Before \S+ \(?([\w-]+).*\n((?s:.*))")


@triton.jit
def tile(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def matmul(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, b, total = A + tile(64, K), B + tile(K, N), tl.zeros((64, N), tl.float32)
    for _ in range(n):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a, b = a + 64 * K, b + K * N
    tl.store(O + tile(64, N), total)


@triton.jit
def described(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a = tl.make_tensor_descriptor(A, [64, 1024], [1024, 1], [64, K])
    b = tl.make_tensor_descriptor(B, [1024, N], [N, 1], [K, N])
    total = tl.zeros((64, N), tl.float32)
    for k in range(0, n, K):
        total = tl.dot(a.load([0, k]), b.load([k, 0]), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def streamed(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    for start in tl.range(m, n, 32 * N, num_stages=STAGES):
        at = tl.multiple_of(start, 16) + tl.arange(0, 32 * N)
        tl.store(O + at, tl.load(A + at, at < n, 1.0) + tl.load(B + at, at < n), at < n)


@triton.jit
def ragged(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    total, depth = tl.zeros((64, N), tl.float32), tl.arange(0, K)
    for k in range(tl.cdiv(n, K)):
        a = tl.load(A + k * 64 * K + tile(64, K), depth[None, :] < n - k * K, 0.0)
        b = tl.load(B + k * K * N + tile(K, N), depth[:, None] < n - k * K, 0.0)
        total = tl.dot(a, b, total)
    tl.store(O + tile(64, N), total)


@triton.jit
def paged(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, total = tl.load(A + tile(64, K)), tl.zeros((64, N), tl.float32)
    for k in range(n):
        page = tl.load(I + k) & 15
        total = tl.dot(a, tl.load(B + page * K * N + tile(K, N)), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def chained(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    query, total = tl.load(A + tile(64, K)), tl.zeros((64, K), tl.float32)
    for k in range(n):
        scores = tl.dot(query, tl.load(B + 2 * k * K * N + tile(K, N)))
        values = tl.load(B + (2 * k + 1) * K * N + tile(N, K))
        total = tl.dot(tl.maximum(scores, 0.0).to(tl.float16), values, total * 0.5)
    tl.store(O + tile(64, K), total)


@triton.jit
def persistent(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    for row in tl.range(m // 16, flatten=True):
        total = tl.zeros((64, N), tl.float32)
        for k in range(n):
            a = tl.load(A + (row + k) * 64 * K + tile(64, K))
            total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
        tl.store(O + row * 64 * N + tile(64, N), total)


@triton.jit
def either_load(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """The pipeliners turn off a peeled `if` by its condition, so that its `else` runs."""
    total = tl.zeros((64, N), tl.float32)
    for k in range(n):
        at = B + k * K * N + tile(K, N)
        if k == m:  # noqa: SIM108
            b = tl.load(at, tile(K, N) < m, 0.0)
        else:
            b = tl.load(at)
        total = tl.dot(tl.load(A + k * 64 * K + tile(64, K)), b, total)
    tl.store(O + tile(64, N), total)


@triton.jit
def strided(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    for row in tl.range(tl.program_id(0), n, tl.num_programs(0), num_stages=STAGES):
        at = row * 32 * N + tl.arange(0, 32 * N)
        tl.store(O + at, tl.load(A + at) * 2.0)


@triton.jit
def with_tail(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, b, total = tl.load(A + tile(64, K)), B + tile(K, N), tl.zeros((64, N), tl.float32)
    for _ in range(n):
        total = tl.dot(a, tl.load(b), total)
        b += K * N
    tl.store(O + tile(64, N), tl.dot(a, tl.load(b), total))


@triton.jit
def hinted(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, total = tl.load(A + tile(64, K)), tl.zeros((64, N), tl.float32)
    for k in range(n):
        start = tl.multiple_of(tl.where(k < n, k * K * N, 1), 16)
        total = tl.dot(a, tl.load(B + start + tile(K, N)), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def scattered(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a = tl.load(A + tile(64, K))
    for k in range(n):
        product = tl.dot(a, tl.load(B + k * K * N + tile(K, N)))
        tl.atomic_add(O + k * 64 * N + tile(64, N), product, sem="relaxed")


@triton.jit
def in_groups(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, total = tl.load(A + tile(64, K)), tl.zeros((64, N), tl.float32)
    for k in range(n):
        total = tl.dot(a, tl.load(B + (k // m & 15) * K * N + tile(K, N)), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def diagonal(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    a, total, first = tl.load(A + tile(64, K)), tl.zeros((64, N), tl.float32), m & 15
    for k in range(first, first + STAGES - 1):
        total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def listed(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """The counts come from the memory that the nest writes."""
    a, at = tl.load(A + tile(64, K)), 0
    for group in range(m):
        end, depth = tl.load(I + 2 * group) & 3, tl.load(I + 2 * group + 1) & 7
        while at < end:
            total = tl.zeros((64, N), tl.float32)
            for k in range(depth):
                total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
            tl.store(I + (at + 1) * 64 * N + tile(64, N), total.to(tl.int32))
            at += 1


@triton.jit
def stream_k(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """Each inner loop starts where the last one ended."""
    at = 0
    while at < n:
        end, total = tl.minimum(at + m - at % m, n), tl.zeros((64, N), tl.float32)
        for k in range(at, end):
            a = tl.load(A + k * 64 * K + tile(64, K))
            total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
        tl.store(O + at * 64 * N + tile(64, N), total)
        at = end


@triton.jit
def jagged(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """The middle loop has loaded bounds, and a step that is not known."""
    for group in range(m):
        first, end = tl.load(I + group) + tl.program_id(0) * 64, tl.load(I + group + 1)
        for row in range(first, end, tl.num_programs(0) * 64):
            total = tl.zeros((64, N), tl.float32)
            for k in range(n):
                a = tl.load(A + (row + k * 64) * K + tile(64, K))
                total = tl.dot(a, tl.load(B + k * K * N + tile(K, N)), total)
            tl.store(O + row * N + tile(64, N), total)


@triton.jit
def over_heads(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """The outer loop carries the accumulator of the pipelined one."""
    a, total = tl.load(A + tile(64, K)), tl.zeros((64, N), tl.float32)
    for head in range(m):
        for k in range(n):
            total = tl.dot(a, tl.load(B + (head + k) * K * N + tile(K, N)), total)
    tl.store(O + tile(64, N), total)


@triton.jit
def recurrent(A, B, I, O, n, m, N: tl.constexpr, K: tl.constexpr, STAGES: tl.constexpr):
    """Where the loop is empty, the epilogue narrows a state that is still its first constant."""
    state = tl.zeros((K, N), tl.float32)
    for k in range(n):
        product = tl.dot(tl.load(A + k * 64 * K + tile(64, K)), state.to(tl.float16))
        tl.store(O + k * 64 * N + tile(64, N), product)
        state += tl.load(B + k * K * N + tile(K, N))


KERNELS = [matmul, described, streamed, ragged, paged, chained, persistent, either_load]
KERNELS += [strided, with_tail, hinted, scattered, in_groups, diagonal, listed]
KERNELS += [stream_k, jagged, over_heads, recurrent]


def log_of(kernel, target, constants):
    """What the compiler prints on its way to TTGIR, and a context that can read it."""
    signature = {"A": "*fp16", "B": "*fp16", "I": "*i32", "O": "*fp32", "n": "i32", "m": "i32"}
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = "ABIOnm" if kernel in (streamed, ragged) else "ABIO"
    hints = {(at,): [["tt.divisibility", 16]] for at in range(len(aligned))}
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    backend, stages, context = triton.compiler.make_backend(target), {}, ir.context()
    options = backend.parse_options({"num_stages": constants["STAGES"], "num_warps": 4})
    backend.add_stages(stages, options, source.language)
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, functions, backend.get_module_map(), context)
    module = stages["ttir"](module, {})
    with tempfile.TemporaryFile("w+") as log:
        errors, os.environ["MLIR_ENABLE_DUMP"] = os.dup(2), "1"
        os.dup2(log.fileno(), 2)
        try:
            stages["ttgir"](module, {})
        finally:
            os.dup2(errors, 2)
            del os.environ["MLIR_ENABLE_DUMP"]
        log.seek(0)
        return log.read(), context


def without_locations(text, context):
    with tempfile.NamedTemporaryFile("w", suffix=".ttgir") as file:
        file.write(text)
        file.flush()
        return ir.parse_mlir_module(file.name, context).str_nodebug()


def record(kernel, target, stages, passes, folder):
    """Writes the kernel's run of one of the passes, as a log of two snapshots."""
    log, context = log_of(kernel, target, {"N": 32, "K": 32, "STAGES": stages})
    parts = [part for part in log.split("// -----// ") if DUMP.match(part)]
    (run,) = (pair for pair in pairwise(parts) if DUMP.match(pair[0])[1] in passes)
    text = "".join(
        f"// -----// {part.splitlines()[0]}\n{without_locations(DUMP.match(part)[2], context)}\n"
        for part in run
    )
    path = Path(folder) / f"{kernel.__name__}-{triton.__version__}.log.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def runs_of(seed):
    rng, (row, column) = Random(seed), divmod(seed, len(TARGETS))
    kernel, target = KERNELS[row % len(KERNELS)], TARGETS[column]
    constants = {"N": rng.choice([16, 32]), "K": rng.choice([16, 32]), "STAGES": rng.randint(2, 5)}
    log, context = log_of(kernel, target, constants)
    dumps = [found.groups() for part in log.split("// -----// ") if (found := DUMP.match(part))]
    for (name, old), (_, new) in pairwise(dumps):
        if name in PASSES:
            before, after = (without_locations(text, context) for text in (old, new))
            if before.count("\n") < after.count("\n"):
                label = f"{seed}-{kernel.__name__}-{target.arch}-{name.partition('-')[2]}"
                yield {"name": label, "pass": name, "before": before, "after": after}


if __name__ == "__main__":
    for seed in sys.argv[1:]:
        for run in runs_of(int(seed)):
            print(json.dumps(run), flush=True)
