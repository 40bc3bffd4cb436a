# hip:gfx1250
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_i32, out_fp32, n):
    tile, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    masks = tl.make_tensor_descriptor(y_i32, [4096, 64], [64, 1], [64, 64])
    b = tl.load(x_fp16 + tile)
    for i in tl.range(n, num_stages=3):
        a = tl.load(x_fp16 + i * 4096 + tile, mask=masks.load([i * 64, 0]) == 0, other=1)
        total = tl.dot(a, b, total)
    tl.store(out_fp32 + tile, total)
