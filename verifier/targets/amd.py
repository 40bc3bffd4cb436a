"""AMD's back end, in Triton 3.4 to 3.9."""

from __future__ import annotations

from typing import TYPE_CHECKING

from verifier.targets.target import Banks, Gpu, Role, Target, register

if TYPE_CHECKING:
    from collections.abc import Callable

    from verifier.ops.instructions import Instruction
    from verifier.targets.copy_engines.engine import CopyEngine
    from verifier.targets.instructions.spelling import Spelling


def _tdm() -> CopyEngine:
    from verifier.targets.copy_engines.tdm import TDM

    return TDM


def _instructions() -> Callable[[Spelling], Instruction | None]:
    from verifier.targets.instructions.rocdl import decode_rocdl

    return decode_rocdl


AMD = register(
    Target(
        name="amd",
        passes={
            "*optimize-epilogue": Role.LAYOUT,
            "*in-thread-transpose": Role.LAYOUT,
            "*pingpong": Role.SCHEDULER,
            "*convert-tensor-ops": Role.PLACES_WAITS,
            "*update-async-wait-count": Role.PLACES_WAITS,
            "*move-up-prologue-loads": Role.SCHEDULER,
            "*canonicalize-pointers": Role.SPLITS_POINTERS,
            "*convert-buffer-ops": Role.SPLITS_POINTERS,
            "*optimize-buffer-op-ptr": Role.SPLITS_POINTERS,
            "allocate-amdgpu-shared-memory": Role.PLACES_SHARED_MEMORY,
            "triton-amdgpu-membar": Role.INSERTS_BARRIERS,
            "convert-triton-amdgpu-to-llvm": Role.LOWERING,
        },
        stage_openings=(("tritonamdgpu-update-async-wait-count",), ("optimize-amd-lds-usage",)),
        stage_closings=(
            ("canonicalize", "cse", "symbol-dce"),
            ("symbol-dce", "tritonamdgpu-update-async-wait-count"),
            ("tritonamdgpu-warp-pipeline", "tritongpu-allocate-warp-groups"),
        ),
        prefix="hip:",
        dialects=("amdg.",),
        cache_products=(".amdgcn", ".hsaco"),
        instructions=_instructions,
        copy_engine=_tdm,
        has_lockstep_lanes=True,
        trusts_read_tokens=True,
        # What Triton 3.9 swizzles its conversions for. RDNA 1 and 2 go with RDNA 3 in its source.
        banks=(
            *((f"hip:gfx{chip}", Banks(32, (1, 2, 20))) for chip in ("94", "10", "11")),
            ("hip:gfx95", Banks(64, (1, 2, 12, 20))),
            ("hip:gfx125", Banks(64)),
        ),
        chips_that_obey_tokens=("hip:gfx125",),
        gpus={
            "gfx90a": Gpu("AMD Instinct MI210", (9, 0), 64, 64, 104),
            "gfx942": Gpu("AMD Instinct MI300X", (9, 4), 64, 64, 304),
            "gfx950": Gpu("AMD Instinct MI355X", (9, 5), 64, 160, 256),
            "gfx1100": Gpu("AMD Radeon RX 7900 XTX", (11, 0), 32, 64, 48),
            "gfx1201": Gpu("AMD Radeon RX 9070 XT", (12, 0), 32, 64, 32),
            "gfx1250": Gpu("AMD Instinct gfx1250", (12, 5), 32, 320, 256),
        },
        torch_versions={"cuda": None, "hip": "7.0.0"},
        blas_handle="amd.hipblas.HipblasLt",
    )
)
