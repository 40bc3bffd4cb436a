# hip:gfx942
# to avoid it: tl.load(x_i32 + r, volatile=True) -> tl.atomic_add(x_i32 + r, 0)
import triton
import triton.language as tl


@triton.jit
def kernel(x_i32, out_i32):
    r = tl.arange(0, 256)
    tl.store(out_i32 + r, tl.load(x_i32 + r, volatile=True))
