# cuda:90
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp16, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, num_stages=3):
        a = tl.load(x_fp16 + i * 4096 + tile)
        total = tl.dot(a, tl.load(y_fp16 + i * 4096 + tile), total)
        tl.store(out_fp32 + 4096 + i * 4096 + tile, a)
    tl.store(out_fp32 + tile, total)
