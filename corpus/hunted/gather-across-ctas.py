# cuda:90 num_ctas=2
# to avoid it: num_ctas=2 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_i32, y_i32, out_i32):
    table, r = tl.load(x_i32 + tl.arange(0, 32)), tl.arange(0, 256)
    tl.store(out_i32 + r, tl.gather(table, tl.load(y_i32 + r) * 5 & 31, 0))
