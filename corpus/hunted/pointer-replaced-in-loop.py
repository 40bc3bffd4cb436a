# cuda:80
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, y_fp32, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    pointers, total = x_fp32 + tile, tl.zeros((64, 64), tl.float32)
    for _ in tl.range(n, num_stages=3):
        total, pointers = total + tl.load(pointers), y_fp32 + tile
    tl.store(out_fp32 + tile, total)
