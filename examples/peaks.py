"""An autotuned kernel that Triton 3.4 to 3.9 miscompiles in some configs. It needs no PyTorch."""
# ruff: noqa: N803

import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": block}) for block in (8, 64, 256)], key=[])
@triton.jit
def peaks(tiles, totals, count, BLOCK: tl.constexpr):
    rows, columns = tl.arange(0, 16), tl.arange(0, BLOCK)
    total = tl.zeros((16,), tl.float32)
    for n in range(count):
        tile = tl.load(tiles + (n * 16 + rows[:, None]) * BLOCK + columns[None, :])
        total += tl.max(tile, axis=1)
    tl.store(totals + rows, total)


class Buffer:
    """All that a launch asks of a tensor."""

    dtype = tl.float32

    def data_ptr(self):
        return 0


if __name__ == "__main__":
    peaks[(1,)](Buffer(), Buffer(), 3)
