# cuda:100
# to avoid it: warp_specialize=True -> warp_specialize=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp16, out_fp32, n):
    a, columns = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [128, 64]), tl.arange(0, 32)
    for i in tl.range(n, warp_specialize=True):
        b = tl.load(y_fp16 + i + tl.arange(0, 64)[:, None] * 32 + columns[None, :])
        tile = i * 4096 + tl.arange(0, 128)[:, None] * 32 + columns[None, :]
        tl.store(out_fp32 + tile, tl.dot(a.load([i * 128, 0]), b))
