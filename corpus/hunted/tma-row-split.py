# cuda:90 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_fp16, out_fp32):
    a = tl.load(x_fp16 + tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :])
    b = tl.make_tensor_descriptor(y_fp16, [256, 64], [64, 1], [64, 16]).load([0, 0])
    tl.store(out_fp32 + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :], tl.dot(a, b))
