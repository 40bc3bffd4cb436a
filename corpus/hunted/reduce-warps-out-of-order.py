# cuda:90
# to avoid it: [[2, 0], [1, 0]] -> [[1, 0], [2, 0]]
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

LANES = [[0, 1], [0, 2], [0, 0], [0, 0], [0, 0]]
L = gl.constexpr(gl.DistributedLinearLayout([], LANES, [[2, 0], [1, 0]], [], [4, 4]))


@gluon.jit
def kernel(x_fp32, out_fp32):
    rows, columns = gl.arange(0, 4, gl.SliceLayout(1, L)), gl.arange(0, 4, gl.SliceLayout(0, L))
    gl.store(out_fp32 + columns, gl.sum(gl.load(x_fp32 + rows[:, None] * 4 + columns[None, :]), 0))
