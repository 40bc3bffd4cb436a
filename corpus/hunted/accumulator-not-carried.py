# cuda:80
# to avoid it: tl.load(x) -> tl.load(x) + 0.0
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_fp32, n):
    r, total = tl.arange(0, 256), tl.zeros((256,), tl.float32)
    for i in range(n):
        x = x_fp32 + i * 4096 + r[:, None] * 16 + tl.arange(0, 16)
        total = total * 0.5 + tl.sum(tl.load(x), 1)
    tl.store(out_fp32 + r, total)
