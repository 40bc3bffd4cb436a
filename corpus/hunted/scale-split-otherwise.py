# hip:gfx1250 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_u8, y_u8, out_fp32):
    r = tl.arange(0, 128)[:, None]
    tile, scales = r * 128 + r.T, y_u8 + r * 4 + tl.arange(0, 4)[None, :]
    a, b = tl.load(x_u8 + tile), tl.load(x_u8 + 16384 + tile)
    product = tl.dot_scaled(a, tl.load(scales), "e5m2", b, tl.load(scales + 512), "e5m2")
    tl.store(out_fp32 + tile, product)
