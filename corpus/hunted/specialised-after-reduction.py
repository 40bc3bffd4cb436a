# cuda:90
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp32, out_fp32, n):
    tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [128, 64])
    tile = tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)[None, :]
    total = tl.sum(tl.load(y_fp32 + tl.arange(0, 2)[:, None, None] * 16384 + tile[None, :, :]), 0)
    for i in tl.range(n, warp_specialize=True):
        total = tl.dot(tiles.load([i * 128, 0]), tiles.load([0, 0]).T, total)
    tl.store(out_fp32 + tile, total)
