# cuda:90
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, num_stages=3):
        x = x_fp16 + i * 16384 + tile
        total = tl.dot(tl.load(x), tl.load(x + 4096), total)
        total = tl.dot(tl.load(x + 8192), tl.load(x + 12288), total)
        if i % 4 == 3:
            tl.store(out_fp32 + i * 4096 + tile, total)
            total = tl.zeros((64, 64), tl.float32)
