# cuda:90
# to avoid it: range(9, n, 2, -> range(9, max(n, 9), 2,
import triton
import triton.language as tl


@triton.jit
def kernel(out_i32, n):
    for k in tl.range(9, n, 2, loop_unroll_factor=2):
        tl.store(out_i32 + k, 1)
