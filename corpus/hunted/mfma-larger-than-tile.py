# hip:gfx942 matrix_instr_nonkdim=32
# to avoid it: matrix_instr_nonkdim=32 -> matrix_instr_nonkdim=16
import triton
import triton.language as tl


@triton.jit
def kernel(x_u8, y_bf16, out_fp32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    a, scales = tl.load(x_u8 + rows * 64 + columns), tl.load(x_u8 + rows * 4 + tl.arange(0, 4))
    b = tl.load(y_bf16 + tl.arange(0, 128)[:, None] * 64 + columns)
    tl.store(out_fp32 + rows * 64 + columns, tl.dot_scaled(a, scales, "e2m1", b, None, "bf16"))
