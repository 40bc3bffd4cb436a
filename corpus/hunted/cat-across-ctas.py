# cuda:90 num_ctas=2
# to avoid it: can_reorder=True -> can_reorder=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_fp32):
    x = tl.load(x_fp32 + tl.arange(0, 1))
    tl.store(out_fp32 + tl.arange(0, 2), tl.cat(x, x + 1, can_reorder=True))
