"""Compiles a kernel in each kind of Inductor's pool of workers, as `torch.compile` does."""

import os
from functools import partial

from torch._inductor import async_compile, config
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


def compile_in_pool(name, start):
    config.worker_start_method = start
    load = partial(_load_triton_kernel_from_source, name, SOURCE.replace("doubled", name))
    async_compile.AsyncCompile.process_pool().submit(_worker_compile_triton, load, {}, {}).result()
    async_compile.shutdown_compile_workers()


if __name__ == "__main__":
    compile_in_pool("custom_path", "subprocess")
    del os.environ["TORCH_CUSTOM_PYTHONPATH"]
    for start in ("subprocess", "spawn", "fork"):
        compile_in_pool(start, start)
