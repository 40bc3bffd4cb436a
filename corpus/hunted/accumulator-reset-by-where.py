# cuda:100
# to avoid it: total = tl.where(i % 4 != 0, total, 0.0) -> total *= i % 4 != 0
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.load(out_fp32 + tile)
    for i in range(n):
        total = tl.where(i % 4 != 0, total, 0.0)
        total = tl.dot(tl.load(x_fp16 + i * 4096 + tile), tl.load(x_fp16 + tile), total)
    tl.store(out_fp32 + tile, total)
