# hip:gfx942
# to avoid it: num_stages=4 -> num_stages=3
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp32, out_fp32, n):
    tile = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    for i in tl.range(n, num_stages=4):
        x, y = x_fp16 + tile + i * 4096, tl.load(y_fp32 + i * 1024 + tl.arange(0, 1024))
        first = tl.dot(tl.load(x), tl.load(x + 1024), y.reshape(32, 32) * tl.load(y_fp32 + tile))
        tl.store(out_fp32 + tile, tl.dot(tl.load(x + 2048), tl.load(x + 3072), first))
