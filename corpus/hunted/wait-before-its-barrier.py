# cuda:100
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, num_stages=3):
        if i % 4 == 3:
            tl.make_tensor_descriptor(out_fp32, [64, 64], [64, 1], [64, 64]).store([0, 0], total)
        total = tl.dot(tl.load(x_fp16 + i * 4096 + tile), tl.load(x_fp16 + tile), total)
