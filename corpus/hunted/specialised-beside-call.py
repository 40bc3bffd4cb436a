# cuda:90
# to avoid it: noinline=True -> noinline=False
import triton
import triton.language as tl


@triton.jit(noinline=True)
def first(pointer):
    return tl.load(pointer)


@triton.jit
def kernel(x_fp32, out_fp32, n):
    total = first(x_fp32)
    for _ in tl.range(n, warp_specialize=True):
        total *= total
    tl.store(out_fp32, total)
