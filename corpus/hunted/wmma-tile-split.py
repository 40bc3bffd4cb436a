# hip:gfx1250 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_bf16, out_fp32):
    tile = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(out_fp32 + tile, tl.dot(tl.load(x_bf16 + tile), tl.full((64, 64), 2, tl.bfloat16)))
