"""Compiles that do not go straight from one stage to the next: `python stages.py FUNCTION ARG...`."""
# ruff: noqa: E741, N803

import inspect
import os
import re
import sys
from pathlib import Path

import kernels
import triton
import triton.language as tl
from triton._C.libtriton import passes
from triton.backends.compiler import GPUTarget


@triton.jit
def specialized(A, B, O, n):
    tiles = tl.make_tensor_descriptor(B, [4096, 64], [64, 1], [64, 64])
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, warp_specialize=True):
        total = tl.dot(tl.load(A + i * 4096 + at), tiles.load([i * 64, 0]), total)
    tl.store(O + at, total)


@triton.jit
def odd_range(X):
    """Triton's error quotes these lines, which look like IR:
    #offsets = <
    module {
    """
    tl.store(X + tl.arange(0, 3), 0.0)


def compile_(kernel, signature, capability):
    hints = {(i,): [["tt.divisibility", 16]] for i in range(len(signature))}
    source = triton.compiler.ASTSource(kernel, signature, {}, hints)
    triton.compile(source, target=GPUTarget("cuda", capability, 32))


def warp_specialize():
    compile_(specialized, {"A": "*fp16", "B": "*fp16", "O": "*fp32", "n": "i32"}, 100)


def fail_in_front_end():
    compile_(odd_range, {"X": "*fp32"}, 80)


def print_ptx(name, adds_unwatched_pass=""):
    """With the second argument, a pass is added below the lowering as a plugin would add it."""
    if adds_unwatched_pass:
        passes.common.add_symbol_dce = inspect.unwrap(passes.common.add_symbol_dce)
    print(kernels.compiled(name).asm["ptx"])


def fail_below_the_lowering(only_once=""):
    add_di_scope = passes.llvmir.add_di_scope

    def add_failing_pass(manager):
        passes.ttir.add_convert_to_ttgpuir(manager, "", 4, 32, 1)  # it lacks a target
        if only_once:
            passes.llvmir.add_di_scope = add_di_scope

    passes.llvmir.add_di_scope = add_failing_pass
    try:
        kernels.build("add")
    except RuntimeError as error:
        print("caught:", error)


def from_file(path):
    triton.compile(path, target=GPUTarget("cuda", 80, 32))


def write_override(stage, locations):
    """Dump `add` as Triton's documentation says to, and make it subtract."""
    os.environ.update(TRITON_KERNEL_DUMP="1", TRITON_DUMP_DIR="overrides")
    kernels.build("add")
    for file in Path("overrides").glob("*/*"):
        if file.suffix != f".{stage}":
            file.unlink()
            continue
        text = file.read_text().replace("arith.addf", "arith.subf")
        file.write_text(text if locations == "kept" else re.sub(r" loc\(#loc\d+\)", "", text))
        Path(f"edited.{stage}").write_text(file.read_text())


def override(how):
    """`how` is "folder", or the file for `ir_override`."""
    if how == "folder":
        os.environ.update(TRITON_KERNEL_OVERRIDE="1", TRITON_OVERRIDE_DIR="overrides")
    kernels.build("add", ir_override=None if how == "folder" else how)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
