# cuda:90 num_ctas=2
# to avoid it: num_ctas=2 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32):
    r = tl.arange(0, 128)
    x = tl.load(x_fp16 + tl.arange(0, 32)[:, None] * 128 + r[None, :])
    tl.store(out_fp32 + r[:, None] * 128 + r[None, :], tl.dot(x.T, x))
