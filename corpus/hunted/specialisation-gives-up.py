# cuda:90
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp32, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    bias, total = tl.load(y_fp32 + tile), tl.zeros((64, 64), tl.float32)
    for _ in tl.range(n, warp_specialize=True):
        total = tl.dot(tl.load(x_fp16 + tile), tl.load(x_fp16 + 4096 + tile), bias)
    tl.store(out_fp32 + tile, total)
