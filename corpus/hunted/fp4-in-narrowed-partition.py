# cuda:100 num_warps=8 num_stages=1
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_bf16, y_u8, out_fp32, n):
    r, total = tl.arange(0, 64)[:, None], tl.zeros((64, 64), tl.float32)
    tiles = tl.make_tensor_descriptor(x_bf16, [4096, 64], [64, 1], [64, 64])
    for i in tl.range(n, warp_specialize=True):
        a = tl.load(y_u8 + r * 32 + tl.arange(0, 32)[None, :])
        total = tl.dot_scaled(a, None, "e2m1", tiles.load([i * 64, 0]), None, "bf16", total)
    tl.store(out_fp32 + r * 64 + r.T, total)
