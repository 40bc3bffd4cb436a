# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for i in tl.range(n, warp_specialize=True):
        product = tl.dot(tiles.load([i * 64, 0]), tiles.load([0, 0]))
        tl.store(out_fp32 + i * 4096 + tile, tl.cumsum(product, 1))
