# hip:gfx950
# to avoid it: range(2) -> tl.static_range(2)
import triton
import triton.language as tl


@triton.jit
def kernel(out_i32):
    slot = 0
    for i in range(2):
        slot = tl.where(slot + 1 < 2, slot + 1, 0)
        tl.store(out_i32 + i, slot)
    tl.store(out_i32 + 2, tl.where(slot + 1 < 2, slot + 1, 0))
