# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=True, disallow_acc_multi_buffer=True
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, m, n):
    tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for i in tl.range(m, warp_specialize=True):
        total = tl.zeros((64, 64), tl.float32)
        for j in range(n):
            total = tl.dot(tiles.load([i * 64, 0]), tiles.load([j * 64, 0]), total)
        tl.store(out_fp32 + i * 4096 + tile, total)
