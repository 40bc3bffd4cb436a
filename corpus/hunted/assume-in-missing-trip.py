# hip:gfx942
# to avoid it: tl.assume(n > 0) -> pass
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in range(n):
        tl.assume(n > 0)
        total = tl.dot(tl.load(x_fp16 + i * 4096 + tile), tl.load(x_fp16 + tile), total)
    tl.store(out_fp32 + tile, total)
