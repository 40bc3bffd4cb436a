# cuda:100
# to avoid it: num_stages=2 -> num_stages=1
import triton
import triton.language as tl


@triton.jit
def kernel(q_bf16, k_bf16, v_bf16, out_fp32, n):
    tile, state = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, num_stages=2):
        q, k = tl.load(q_bf16 + i * 4096 + tile), tl.load(k_bf16 + i * 4096 + tile)
        v = tl.load(v_bf16 + i * 4096 + tile)
        tl.store(out_fp32 + 4096 + i * 4096 + tile, tl.dot(tl.dot(q, k).to(q.dtype), v))
        if i < n - 1:
            state += tl.dot(k, v)
    tl.store(out_fp32 + tile, state)
