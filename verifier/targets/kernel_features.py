"""What a generated kernel may use on each GPU, as Triton and Gluon spell it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

HUNTED = ("cuda:80", "cuda:90", "cuda:100", "hip:gfx942", "hip:gfx950", "hip:gfx1250")


class Features(NamedTuple):
    """`matrix_layouts` are templates of Gluon layouts. `matrix_product` multiplies in the first.

    `async_copy` has the templates that issue a copy to shared memory, commit it, and wait for it.
    `options` gives the values of each compile option, the default first.
    """

    matrix_layouts: tuple[str, ...]
    matrix_product: str
    k_widths: tuple[int, ...]
    precisions: tuple[str, ...]
    async_copy: tuple[str, ...] = ()
    options: Mapping[str, tuple[int, ...]] = {}
    matrix_encoding: str = "amd_mfma"  # the one that random TTGIR may use
    most_ctas: int = 1
    cluster_barrier: str = ""  # only where a CTA can reach the shared memory of another
    specializes_warps: bool = False
    has_fp8: bool = True
    gathers_rows: bool = True  # through a descriptor
    has_pointer_range: bool = False
    buffer_access: str = ""  # the Gluon module with `buffer_load` and `buffer_store`


def features_of(target: str) -> Features:
    vendor, chip = target.split(":")
    return _nvidia(int(chip)) if vendor == "cuda" else _amd(chip)


def _nvidia(capability: int) -> Features:
    copies = "gl.nvidia.ampere.async_copy"
    return Features(
        matrix_layouts=(
            "gl.NVMMADistributedLayout([2, 0], {warps}, [16, 8])",
            *["gl.NVMMADistributedLayout([3, 0], {warps}, [16, 16, 16])"] * (capability == 90),
        ),
        matrix_product="gl.nvidia.ampere.mma_v2",
        k_widths=(2, 2, 4, 8),
        precisions=("tf32", "ieee", "tf32x3"),
        async_copy=_copy_steps(copies, "async_copy_global_to_shared") * (capability >= 80),
        matrix_encoding="nvidia_mma",
        most_ctas=4 if 90 <= capability < 120 else 1,
        cluster_barrier="gl.barrier(cluster=True)",
        specializes_warps=capability >= 90,
        has_fp8=capability >= 89,
        gathers_rows=not 90 <= capability < 100,
    )


def _amd(chip: str) -> Features:
    if not chip.startswith("gfx9"):
        is_newest = chip == "gfx1250"
        version, depth, family = (3, 32, "gfx1250") if is_newest else (2, 16, "rdna4")
        version, family = (1, "rdna3") if chip.startswith("gfx11") else (version, family)
        layout = f"{version}, {{flag}}, {{warp_bases}}, instr_shape=[16, 16, {depth}]"
        return Features(
            matrix_layouts=(f"gl.amd.AMDWMMALayout({layout})",),
            matrix_product=f"gl.amd.{family}.wmma",
            k_widths=(16,) if version == 1 else (8,),
            precisions=("ieee", "bf16x3"),
            most_ctas=4 if is_newest else 1,
            has_pointer_range=True,
        )
    version = {"gfx90a": 2, "gfx942": 3}.get(chip, 4)
    copies = _copy_steps("gl.amd.cdna4.async_copy", "global_load_to_shared")
    return Features(
        matrix_layouts=tuple(
            f"gl.amd.AMDMFMALayout({version}, {shape}, {{flag}}, {{warps}})"
            for shape in ([16, 16, 16], [32, 32, 8])
        ),
        matrix_product="gl.amd.cdna3.mfma",
        k_widths=(4, 8),
        precisions=("ieee", "bf16x3"),
        async_copy=copies * (version == 4),
        options={"matrix_instr_nonkdim": (0, 16, 32), **({"kpack": (1, 2)} if version < 4 else {})},
        has_pointer_range=True,
        buffer_access="gl.amd.cdna3",
    )


def _copy_steps(module: str, copy: str) -> tuple[str, ...]:
    issue = f"{module}.{copy}({{buffer}}, {{pointers}})"
    return issue, f"{module}.commit_group()", f"{module}.wait_group(0)"
