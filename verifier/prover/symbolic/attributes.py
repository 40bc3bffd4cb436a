"""Which attributes can change a value. One that is not listed here is taken to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_HINTS = frozenset(
    """
    allocation.offset allocation.size async_task_id cache cacheModifier cachePolicy contiguity
    efficient_layout evict evictionPolicy loop.cluster loop.stage loop_annotation
    llvm.loop_annotation no_inline noinline requestedRegisters actualRegisters warpGroupStartIds
    tensor_memory_col_offset tensor_memory_row_offset
    tt.constancy tt.contiguity tt.desired_encoding tt.disallow_acc_multi_buffer tt.divisibility
    tt.flatten tt.latency tt.loop_unroll_factor tt.num_stages tt.scheduled_max_stage
    tt.self_latency tt.warp_specialize tt.pointer_range tt.disable_licm
    ttg.amdg.syncedViaAsyncWait ttg.amdgpu.syncedViaAsyncWait ttg.always-fuse ttg.must-execute
    ttg.global_scratch_memory_offset ttg.global_scratch_memory_size
    ttg.global_scratch_memory_alignment ttg.profile_scratch_memory_size
    ttg.profile_scratch_memory_alignment ttg.maxnreg ttg.partition
    ttg.partition.outputs ttg.partition.stages ttg.partition.types ttg.shared
    ttg.tensor_memory_size ttg.total-num-warps ttg.warp_specialize.tag
    ttng.two-ctas OpIdx amd.pipeliner_part amdg.decomposed_dot_scaled_source
    """.split()  # noqa: SIM905
)
_HINTS_ON_ARGUMENTS = ("tt.divisibility_arg", "tt.contiguity_arg", "tt.constancy_arg")
_GENERIC_CV = 7
# The compiler trusts these, so an op that gains one may compute something else.
_CLAIMS = ("tt.divisibility", "tt.contiguity", "tt.constancy", "fastMath", "maxNumImpreciseAcc")


def claims(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, attributes[key]) for key in _CLAIMS if attributes.get(key)]


def claims_on_arguments(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [item for item in attributes.items() if item[0].startswith(_HINTS_ON_ARGUMENTS)]


def significant(attributes: Mapping[str, Any], *understood: str) -> tuple[tuple[str, Any], ...]:
    """What is left once scheduling, caching and placement hints, and the `understood`, are gone."""
    kept = [
        (key, value)
        for key, value in attributes.items()
        if key not in _HINTS and key not in understood and not key.startswith(_HINTS_ON_ARGUMENTS)
    ]
    if _is_refetched(attributes):
        kept.append(("refetched", True))
    return tuple(sorted(kept))


def _is_refetched(attributes: Mapping[str, Any]) -> bool:
    """`.cv` is no hint: it is how a load sees another program's store. Releases spell it apart."""
    policy = getattr(attributes.get("cachePolicy"), "fields", {})
    spellings = attributes.get("cacheModifier"), policy.get("cache_modifier")
    return "cv" in spellings or attributes.get("cache") == _GENERIC_CV
