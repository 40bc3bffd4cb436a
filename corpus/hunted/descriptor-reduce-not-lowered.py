# hip:gfx1250
# to avoid it: .atomic_add( -> .store(
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp32, out_fp32):
    tile = tl.load(x_fp32 + tl.arange(0, 4)[:, None] * 16 + tl.arange(0, 16)[None, :])
    tl.make_tensor_descriptor(out_fp32, [64, 64], [64, 1], [4, 16]).atomic_add([0, 0], tile)
