# cuda:100 num_warps=8
# to avoid it: num_warps=8 -> num_warps=4
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_u8, out_fp32):
    r, columns = tl.arange(0, 64)[:, None], tl.arange(0, 16)[None, :]
    a = tl.load(x_fp16 + r * 64 + r.T)
    b = tl.load(y_u8 + tl.arange(0, 32)[:, None] * 16 + columns)
    tl.store(out_fp32 + r * 16 + columns, tl.dot_scaled(a, None, "fp16", b, None, "e2m1"))
