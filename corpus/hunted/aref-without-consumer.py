# cuda:100
# to avoid it: flatten=True, warp_specialize=True -> flatten=False
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_i32, out_fp32, n):
    r, k = tl.arange(0, 64), tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.load(out_fp32 + r[:, None] * 64 + r[None, :])
    for i in tl.range(n, num_stages=2, flatten=True, warp_specialize=True):
        a = tl.make_tensor_descriptor(x_fp16, [256, 64], [64, 1], [64, 16]).load([0, i * 16])
        keys = tl.load(y_i32 + k)
        for _ in range(n):
            keys = tl.load(y_i32 + k)
        total = tl.dot(a, tl.load(x_fp16 + k + i * 1024, mask=keys == 1, other=0), total)
    tl.store(out_fp32 + r[:, None] * 64 + r[None, :], total)
