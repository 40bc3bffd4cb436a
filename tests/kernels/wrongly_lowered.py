"""Kernels that some release lowers wrongly, each with a twin that it lowers rightly.

`python wrongly_lowered.py compile NAME bad|ok` needs no GPU. With `gpu` in place of `compile` it
runs the kernel through torch, and prints how many elements are wrong.
"""
# ruff: noqa: E741, N803

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource


@triton.jit
def centred_buckets(X, O, CENTRE: tl.constexpr):
    i = tl.arange(0, 512)
    tl.store(O + i, (i - CENTRE) // 16)


@triton.jit
def negative_padding(X, O, OTHER: tl.constexpr):
    i = tl.arange(0, 512)
    tl.store(O + i, tl.load(X + i, i < 256, other=OTHER))


@gluon.jit
def tile(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def padded_rows(X, O, PAD: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])
    shared: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[32, PAD]], [16, 32], [1, 0])
    i = tile(16, 32, layout)
    buffer = gl.allocate_shared_memory(gl.int32, [16, 32], shared, gl.load(X + i))
    gl.store(O + i, buffer.load(layout))


@gluon.jit
def repeated_atomic(X, O, REGISTERS: gl.constexpr):
    i = tile(1, 512, gl.BlockedLayout([REGISTERS, 1], [1, 32], [1, 4], [1, 0]))
    gl.atomic_add(O + i, gl.load(X + i), sem="relaxed")


@gluon.jit
def shared_old_values(X, O, ROWS: gl.constexpr):
    i = tile(32, 16, gl.BlockedLayout([ROWS, 2], [4, 8], [1, 4], [1, 0]))
    gl.store(O + i, gl.atomic_add(X + i, i * 0 + 1, sem="relaxed"))


# The type of the elements, the constant that shows the bug, one that does not, and what `O` should
# get where `X` has its own index modulo 100.
KERNELS = {
    "centred_buckets": ("i32", 256, 0, lambda i, centre: int((i - centre) / 16)),
    "negative_padding": ("i8", -2, 2, lambda i, other: i % 100 if i < 256 else other),
    "padded_rows": ("i32", 1, 4, lambda i, _: i % 100),
    "repeated_atomic": ("i32", 2, 1, lambda i, _: i % 100),
    "shared_old_values": ("i32", 2, 1, lambda i, _: i % 100),
}


def main(mode, name, twin):
    kernel, (element, bad, ok, expected) = globals()[name], KERNELS[name]
    constant, parameter = {"bad": bad, "ok": ok}[twin], kernel.arg_names[2]
    if mode == "compile":
        signature = {"X": f"*{element}", "O": f"*{element}", parameter: "constexpr"}
        hints = {(n,): [["tt.divisibility", 16]] for n in range(2)}
        source = GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
        target = GPUTarget("cuda", 90, 32)
        triton.compile(source(kernel, signature, {parameter: constant}, hints), target=target)
        return
    import torch

    x = (torch.arange(512, device="cuda") % 100).to(getattr(torch, f"int{element[1:]}"))
    kernel[(1,)](x, o := torch.zeros_like(x), constant)
    wrong = sum(got != expected(i, constant) for i, got in enumerate(o.tolist()))
    print(f"{name} {twin}: {wrong} of 512 wrong")


if __name__ == "__main__":
    main(*sys.argv[1:])
