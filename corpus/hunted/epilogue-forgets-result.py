# hip:gfx942
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_fp32, n):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    total, has_run = tl.zeros((32, 32), tl.float32), 0.0
    for i in tl.range(n, num_stages=3):
        total, has_run = total + tl.load(x_fp32 + i * 1024 + tile), 1.0
    tl.store(out_fp32 + tile, total + has_run)
