# cuda:100
# to avoid it: flatten=True -> flatten=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for i in tl.range(n, flatten=True):
        total = tl.full((64, 64), 1, tl.float32)
        for j in tl.range(n, warp_specialize=True):
            total = tl.dot(tl.load(x_fp16 + j * 4096 + tile), tl.load(x_fp16 + tile), total)
        tl.store(out_fp32 + i * 4096 + tile, total)
