# cuda:90
# to avoid it: out.atomic_add -> out.store
import triton
import triton.language as tl


@triton.jit
def kernel(x_fp16, out_fp32, n):
    tiles = tl.make_tensor_descriptor(x_fp16, [4096, 64], [64, 1], [64, 64])
    out = tl.make_tensor_descriptor(out_fp32, [64, 64], [64, 1], [64, 64])
    total = tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, warp_specialize=True):
        total = tl.dot(tiles.load([i * 64, 0]), tiles.load([0, 0]), total)
    out.atomic_add([0, 0], total)
