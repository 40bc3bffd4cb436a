# cuda:100
# to avoid it: flatten=True -> flatten=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for i in tl.range(n, flatten=True, num_stages=1):
        ahead, total = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
        for j in tl.range(n, num_stages=1):
            x, y = tl.load(x_fp16 + j * 4096 + tile), tl.load(x_fp16 + tile)
            ahead, total = tl.dot(x, x, total), tl.dot(x, y, total)
        tl.store(out_fp32 + i * 4096 + tile, ahead + total)
