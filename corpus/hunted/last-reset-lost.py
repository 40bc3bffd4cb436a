# cuda:100
# to avoid it: total = tl.zeros((64, 64), tl.float32) -> total *= 0.0
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.load(out_fp32 + tile)
    for i in range(n):
        total = tl.dot(tl.load(x_fp16 + i * 4096 + tile), tl.load(x_fp16 + tile), total)
        if i % 4 == 3:
            total = tl.zeros((64, 64), tl.float32)
    tl.store(out_fp32 + tile, total)
