"""NVIDIA's back end, in Triton 3.4 to 3.9."""

from __future__ import annotations

from typing import TYPE_CHECKING

from verifier.targets.target import Gpu, Role, Target, register

if TYPE_CHECKING:
    from collections.abc import Callable

    from verifier.ops.instructions import Instruction
    from verifier.targets.copy_engines.engine import CopyEngine
    from verifier.targets.instructions.spelling import Spelling

_LLIR_OPENING = ("tritongpu-combine-tensor-select-and-if", "tritongpu-allocate-warp-groups")


def _tma() -> CopyEngine:
    from verifier.targets.copy_engines.tma import TMA

    return TMA


def _instructions() -> Callable[[Spelling], Instruction | None]:
    from verifier.targets.instructions.nvvm import decode_nvvm

    return decode_nvvm


NVIDIA = register(
    Target(
        name="nvidia",
        passes={
            "*plan-cta": Role.LAYOUT,
            "*assign-cga-layouts": Role.LAYOUT,
            "*optimize-cta-locality": Role.LAYOUT,
            "*warp-specialization": Role.SCHEDULER,
            "*partition-loops": Role.SCHEDULER,
            "nvws-*": Role.PLACES_WAITS,
            "*tma-lowering": Role.PLACES_WAITS,
            "*mma-lowering": Role.PLACES_WAITS,
            "*optimize-tmem-layouts": Role.PLACES_WAITS,
            "*hoist-tmem-alloc": Role.PLACES_WAITS,
            "*interleave-tmem": Role.PLACES_WAITS,
            "*lower-aref": Role.SCHEDULER,
            "tritongpu-optimize-dot-operands": Role.NESTS_CLEANUP,
            "tritongpu-optimize-partition-warps": Role.DUMPS_PARTITIONS,
            "*tensor-memory-allocation": Role.PLACES_TENSOR_MEMORY,
            "*proxy-fence-insertion": Role.INSERTS_PROXY_FENCES,
            "triton-nvidia-gpu-membar": Role.INSERTS_BARRIERS,
            "*tmem-wait-insertion": Role.INSERTS_TENSOR_WAITS,
            "convert-triton-gpu-to-llvm": Role.LOWERING,
        },
        stage_openings=(
            _LLIR_OPENING,
            ("triton-nvidia-mma-lowering", *_LLIR_OPENING),
            ("tritoninstrument-global-sanitizer", *_LLIR_OPENING),
        ),
        stage_closings=(
            ("sccp", "canonicalize"),
            ("sccp", "cse", "canonicalize"),
            ("symbol-dce", "triton-nvidia-check-matmul-two-cta"),
        ),
        prefix="cuda:",
        dialects=("ttng.", "nvws."),
        cache_products=(".ptx", ".cubin", ".sass"),
        errors_outside_passes=("errors.PTXASError",),
        copies_pad_with_zero=True,
        instructions=_instructions,
        copy_engine=_tma,
        gpus={
            "75": Gpu("Tesla T4", (7, 5), 32, 64, 40),
            "80": Gpu("NVIDIA A100", (8, 0), 32, 163, 108),
            "86": Gpu("NVIDIA A10", (8, 6), 32, 99, 72),
            "89": Gpu("NVIDIA L40S", (8, 9), 32, 99, 142),
            "90": Gpu("NVIDIA H100", (9, 0), 32, 227, 132),
            "100": Gpu("NVIDIA B200", (10, 0), 32, 227, 148),
            "103": Gpu("NVIDIA B300", (10, 3), 32, 227, 148),
            "120": Gpu("NVIDIA GeForce RTX 5090", (12, 0), 32, 99, 170),
            "121": Gpu("NVIDIA GB10", (12, 1), 32, 99, 48),
        },
        torch_versions={"cuda": "12.8", "hip": None},
        blas_handle="nvidia.cublas.CublasLt",
    )
)
