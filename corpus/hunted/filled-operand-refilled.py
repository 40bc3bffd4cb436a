# cuda:100
# to avoid it: other=1.0 -> other=0.0
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in range(n):
        a = tl.load(x_fp16 + i * 8192 + tile, mask=tile < n * 64, other=1.0)
        total = tl.dot(a, tl.load(x_fp16 + i * 8192 + 4096 + tile), total)
    tl.store(out_fp32 + tile, total)
