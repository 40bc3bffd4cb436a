# hip:gfx950
# to avoid it: tl.where(r < n, x_i32 + (i * 256 + r), pointers) -> pointers + (r < n) * 256
import triton
import triton.language as tl


@triton.jit
def kernel(x_i32, out_i32, n):
    r = tl.arange(0, 256)
    pointers = x_i32 + r
    for i in range(n):
        tl.store(out_i32 + i * 256 + r, tl.load(pointers))
        pointers = tl.where(r < n, x_i32 + (i * 256 + r), pointers)
