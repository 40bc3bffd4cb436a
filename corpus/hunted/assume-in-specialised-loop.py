# cuda:90
# to avoid it: tl.assume(n >= 0) -> pass
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    a = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [128, 64])
    b = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
    total = tl.zeros((128, 64), tl.float32)
    for i in tl.range(n, warp_specialize=True):
        tl.assume(n >= 0)
        total = tl.dot(a.load([i * 128, 0]), b.load([i * 64, 0]), total)
    tl.store(out_fp32 + tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :], total)
