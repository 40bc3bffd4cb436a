# cuda:90 num_ctas=2
# to avoid it: [0], [[0]])) -> [0], [[1]]))
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

SPLIT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0], cga_layout=[[1]]))
COPIED = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0], cga_layout=[[0]]))
SHARED = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [0], [[0]]))


@gluon.jit
def kernel(x_i32, out_i32):
    r = gl.arange(0, 256, SPLIT)
    buffer = gl.allocate_shared_memory(gl.int32, [256], SHARED, gl.load(x_i32 + r))
    gl.barrier(cluster=True)
    gl.store(out_i32 + gl.arange(0, 256, COPIED), buffer.load(COPIED))
