# hip:gfx1250 num_ctas=4
# to avoid it: num_ctas=4 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_i32, out_i32):
    tile = tl.make_tensor_descriptor(x_i32, [64], [1], [4]).load([0])
    tl.store(out_i32 + tl.arange(0, 4), tile)
