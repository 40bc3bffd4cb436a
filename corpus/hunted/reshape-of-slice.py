# cuda:90
# to avoid it: .slice(0, 16, 0).reshape([512]) -> .reshape([1024]).slice(0, 512, 0)
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

ROWS = gl.constexpr(gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0]))
FLAT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))
SHARED = gl.constexpr(gl.PaddedSharedLayout.with_identity_for([[32, 4]], [32, 32], [1, 0]))


@gluon.jit
def kernel(out_i32):
    buffer = gl.allocate_shared_memory(gl.int32, [32, 32], SHARED)
    buffer.store(gl.full([32, 32], 1, gl.int32, ROWS))
    half = buffer.slice(0, 16, 0).reshape([512])
    gl.store(out_i32 + gl.arange(0, 512, FLAT), half.load(FLAT))
