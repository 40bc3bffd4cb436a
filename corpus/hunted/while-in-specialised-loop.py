# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    for i in tl.range(n, warp_specialize=True):
        product, j = tl.load(out_fp32 + tile), n * 0
        while j < n:
            a = tl.make_tensor_descriptor(x_fp16, [64, 64], [64, 1], [16, 16]).load([j * 16, 0])
            product, j = tl.dot(a, tl.load(x_fp16 + tile + i * 256)), j + 1
        tl.store(out_fp32 + 256 + tile, product)
