# cuda:80
# to avoid it: num_stages=3 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(x_i32, out_i32, n):
    r = tl.arange(0, 512)
    for _ in tl.range(n, num_stages=3):
        tl.atomic_add(out_i32 + r, tl.load(x_i32 + r, volatile=True))
