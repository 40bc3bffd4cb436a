# hip:gfx1250 num_ctas=2
# to avoid it: cga_layout=[[1]] -> cga_layout=[[0]]
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

SPLIT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0], cga_layout=[[1]]))
COPIED = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0], cga_layout=[[0]]))


@gluon.jit
def kernel(x_i32, out_i32):
    keys = gl.load(x_i32 + gl.arange(0, 256, SPLIT)) & 3
    gl.store(out_i32 + gl.arange(0, 4, COPIED), gl.histogram(keys, 4, layout=COPIED))
