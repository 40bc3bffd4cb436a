"""Compiles a kernel in Inductor's pool of workers, as `torch.compile` does, but with no GPU."""

from functools import partial

from torch._inductor import async_compile
from torch._inductor.codecache import _load_triton_kernel_from_source
from torch._inductor.runtime.compile_tasks import _worker_compile_triton

SOURCE = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

triton_helpers.set_driver_to_gpu = lambda: None

@triton_heuristics.pointwise(
    size_hints={"x": 128},
    filename=__file__,
    triton_meta={
        "signature": {"out": "*fp32", "xnumel": "i32", "XBLOCK": "constexpr"},
        "device": DeviceProperties("cuda", 0, 108, 80, 8, 65536, 2048, 1024, 32),
        "constants": {},
        "configs": [{}],
    },
    inductor_meta={"grid_type": "Grid1D", "kernel_name": "doubled", "autotune_pointwise": False},
)
@triton.jit
def doubled(out, xnumel, XBLOCK: tl.constexpr):
    i = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(out + i, tl.load(out + i, i < xnumel) * 2, i < xnumel)
"""

if __name__ == "__main__":
    load = partial(_load_triton_kernel_from_source, "doubled", SOURCE)
    async_compile.AsyncCompile.process_pool().submit(_worker_compile_triton, load, {}, {}).result()
