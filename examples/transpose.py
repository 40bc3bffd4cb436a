"""A Gluon kernel that sums tiles and transposes the sum, wastefully.

Running this file compiles it, and needs no GPU.
"""

import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource

ROWS = gl.constexpr(gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0]))
PAIRS = gl.constexpr(gl.BlockedLayout([1, 2], [4, 8], [4, 1], [1, 0]))
COLUMNS = gl.constexpr(gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1]))
PLAIN = gl.constexpr(gl.SwizzledSharedLayout(vec=1, per_phase=1, max_phase=1, order=[1, 0]))


@gluon.jit
def offsets(layout: gl.constexpr):
    rows = gl.arange(0, 32, gl.SliceLayout(1, layout))[:, None]
    return rows * 32 + gl.arange(0, 32, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def transpose(source, target, tiles):
    buffer = gl.allocate_shared_memory(gl.float32, [32, 32], PLAIN)
    total = gl.zeros([32, 32], gl.float32, COLUMNS)
    for tile in range(tiles):
        loaded = gl.load(source + tile * 1024 + offsets(ROWS))
        buffer.store(gl.convert_layout(loaded, PAIRS))
        total += buffer.load(COLUMNS)
    gl.store(target + offsets(ROWS), gl.convert_layout(total.permute(1, 0), ROWS))


signature = {"source": "*fp32", "target": "*fp32", "tiles": "i32"}
triton.compile(GluonASTSource(transpose, signature), target=GPUTarget("cuda", 80, 32))
