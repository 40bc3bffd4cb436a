# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp32, out_fp32, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for _ in tl.range(n, warp_specialize=True):
        first, second = tl.load(y_fp32 + tile), tl.load(y_fp32 + tile)
        for _ in range(n):
            a, b = tl.load(x_fp16 + tile), tl.load(x_fp16 + 4096 + tile)
            first = tl.dot(a, b, tl.minimum(first, tl.load(y_fp32 + tile)))
            second = tl.dot(a, b, second)
        tl.make_tensor_descriptor(out_fp32, [64, 64], [64, 1], [64, 64]).store([0, 0], first)
        tl.store(out_fp32 + 4096 + tile, second)
