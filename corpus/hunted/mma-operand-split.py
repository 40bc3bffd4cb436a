# cuda:100 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_fp32):
    tile = tl.arange(0, 128)[:, None] * 32 + tl.arange(0, 32)[None, :]
    b = tl.load(x_fp32 + tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :])
    tl.store(out_fp32 + tile, tl.dot(tl.load(x_fp32 + tile), b, input_precision="tf32x3"))
