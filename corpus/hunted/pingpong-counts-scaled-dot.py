# hip:gfx950 num_stages=4
# to avoid it: num_stages=4 -> num_stages=3
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_u8, out_fp32, n):
    r = tl.arange(0, 64)[:, None]
    tile, total = r * 64 + r.T, tl.zeros((64, 64), tl.float32)
    for i in range(n):
        x, y = tl.load(x_fp16 + tile + i * 4096), tl.load(y_u8 + tile + i * 4096)
        scales = tl.load(y_u8 + r * 2 + tl.arange(0, 2)[None, :])
        total = tl.dot_scaled(y, scales, "e4m3", y, scales, "e4m3", tl.dot(x, x, total))
    tl.store(out_fp32 + tile, total)
