# cuda:90 num_ctas=2
# to avoid it: num_ctas=2 -> num_ctas=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, y_i32, out_fp16):
    columns = tl.arange(0, 64)[None, :]
    table = tl.load(x_fp16 + tl.arange(0, 32)[:, None] * 64 + columns)
    tile = tl.arange(0, 4)[:, None] * 64 + columns
    tl.store(out_fp16 + tile, tl.gather(table, tl.load(y_i32 + tile) & 31, 0))
