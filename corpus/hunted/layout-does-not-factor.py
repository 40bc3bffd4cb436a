# cuda:90 num_ctas=2
# to avoid it: [[0, 1]] -> [[1, 0]]
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

ROWS = gl.constexpr(gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0], [[0, 1]]))
FLAT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0], [[1]]))
SHARED = gl.constexpr(gl.PaddedSharedLayout.with_identity_for([[8, 4]], [8, 32], [1, 0], [[0, 1]]))


@gluon.jit
def kernel(out_i32):
    buffer = gl.allocate_shared_memory(gl.int32, [8, 32], SHARED)
    buffer.store(gl.full([8, 32], 1, gl.int32, ROWS))
    gl.barrier(cluster=True)
    gl.store(out_i32 + gl.arange(0, 256, FLAT), buffer.reshape([256]).load(FLAT))
