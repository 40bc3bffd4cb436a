"""Values that are reduced into a loop's accumulator, which optimize-thread-locality rewrites."""

import triton
import triton.language as tl
from catalogue import launch

FLOATS = "*fp32 *fp32 ~i32 i32"


@triton.jit
def _block(x, block, pitch):
    return tl.load(x + tl.arange(0, 16)[:, None] * pitch + block * 128 + tl.arange(0, 128)[None, :])


@triton.jit
def _maximum_or_nan(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@launch(FLOATS, variant="remainder", constants={"kind": "remainder"})
@launch(FLOATS, variant="peak", constants={"kind": "peak"})
@launch(FLOATS, variant="minimax", constants={"kind": "minimax"})
@launch(FLOATS, variant="product", constants={"kind": "product"})
@launch(FLOATS, variant="decayed", constants={"kind": "decayed"})
@launch(FLOATS, variant="nan", constants={"kind": "nan"})
@launch(FLOATS, variant="either_nan", constants={"kind": "either nan"})
@launch(FLOATS, variant="last", constants={"kind": "last"})
@triton.jit
def accumulate(x, out, blocks, pitch, kind: tl.constexpr = "last"):
    total = tl.full([16], 2.0, tl.float32)
    for block in range(blocks):
        tile = _block(x, block, pitch)
        if kind == "remainder":
            total -= tl.sum(tile, 1)
        elif kind == "peak":
            total = tl.maximum(total, tl.sum(tile, 1))
        elif kind == "minimax":
            total = tl.minimum(total, tl.max(tile, 1))
        elif kind == "product":
            total *= tl.sum(tile, 1)
        elif kind == "decayed":
            total = total * 0.5 + tl.sum(tile, 1)
        elif kind == "nan":
            total = _maximum_or_nan(total, tl.reduce(tile, 1, _maximum_or_nan))
        elif kind == "either nan":
            total = _maximum_or_nan(total, tl.max(tile, 1))
        else:
            total = tl.sum(tile, 1) + 1.0
    tl.store(out + tl.arange(0, 16), total)


@launch(FLOATS, variant="before", constants={"inclusive": False})
@launch(FLOATS)
@triton.jit
def running_totals(x, out, blocks, pitch, inclusive: tl.constexpr = True):
    total = tl.zeros([16], tl.float32)
    for block in range(blocks):
        if not inclusive:
            tl.store(out + block * 16 + tl.arange(0, 16), total)
        total += tl.sum(_block(x, block, pitch), 1)
        if inclusive:
            tl.store(out + block * 16 + tl.arange(0, 16), total)
    tl.store(out + blocks * 16 + tl.arange(0, 16), total)


@launch("*fp32 *fp32 *fp32 ~i32 i32")
@triton.jit
def two_totals(x, y, out, blocks, pitch):
    total, high = tl.zeros([16], tl.float32), tl.full([16], float("-inf"), tl.float32)
    for block in range(blocks):
        total += tl.sum(_block(x, block, pitch), 1)
        high = tl.maximum(high, tl.max(_block(y, block, pitch), 1))
    tl.store(out + tl.arange(0, 16), total / high)


@launch("*fp32 *fp32 ~i32 ~i32 i32")
@triton.jit
def nested_total(x, out, groups, blocks, pitch):
    total = tl.zeros([16], tl.float32)
    for group in range(groups):
        for block in range(blocks):
            total += tl.sum(_block(x, group * blocks + block, pitch), 1)
    tl.store(out + tl.arange(0, 16), total)


@launch("*fp16 *fp16 ~i32", variant="f16", num_warps=2)
@launch("*fp64 *fp64 ~i32")
@triton.jit
def pooled_planes(x, out, blocks):
    cells = tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :]
    total = tl.zeros([4, 8], out.dtype.element_ty)
    for block in range(blocks):
        at = (block * 32 + cells[:, :, None]) * 64 + tl.arange(0, 64)[None, None, :]
        total += tl.sum(tl.load(x + at), 2)
    tl.store(out + cells, total)
