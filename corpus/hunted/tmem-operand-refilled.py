# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_bf16, y_u8, out_fp32, n):
    r = tl.arange(0, 64)[:, None]
    tile, total = r * 64 + r.T, tl.zeros((64, 64), tl.float32)
    tiles = tl.make_tensor_descriptor(x_bf16, [4096, 64], [64, 1], [64, 64])
    for i in tl.range(n, warp_specialize=True):
        total = tl.dot(tiles.load([i * 64, 0]), tl.load(x_bf16 + tile), total)
        a, scales = tl.load(y_u8 + tile), tl.load(y_u8 + r * 2 + tl.arange(0, 2)[None, :])
        total = tl.dot_scaled(a, scales, "e5m2", tl.load(x_bf16 + 4096 + tile), None, "bf16", total)
    tl.store(out_fp32 + tile, total)
