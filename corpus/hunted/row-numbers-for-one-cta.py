# hip:gfx1250 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, y_i32, out_fp32):
    r = tl.arange(0, 32)
    rows = tl.make_tensor_descriptor(x_fp32, [64, 64], [64, 1], [1, 32])
    tile = rows.gather(tl.load(y_i32 + r) & 15, 0)
    tl.store(out_fp32 + r[:, None] * 32 + r[None, :], tile)
