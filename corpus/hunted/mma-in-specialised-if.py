# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, warp_specialize=True):
        if i % 2 == 0:
            total = tl.dot(tl.load(x_fp16 + tile), tiles.load([i * 64, 0]), total)
    tl.store(out_fp32 + tile, total)
