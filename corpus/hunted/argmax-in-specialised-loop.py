# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_i32, n):
    r = tl.arange(0, 64)
    for i in tl.range(n, warp_specialize=True):
        x = tl.load(x_fp32 + i * 4096 + r[:, None] * 64 + r[None, :])
        tl.store(out_i32 + i * 64 + r, tl.argmax(x, 1))
