"""Which attributes can change a value.

A *hint* only guides scheduling, caching or placement. A *claim* is something that the compiler
trusts, so an op that gains one may compute something else. Every attribute that is not a hint is
*significant*: two ops are equal only if they agree on it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from verifier.ir.attributes import Named, Phrase
from verifier.ir.module import Form

Attributes: TypeAlias = tuple[tuple[str, Any], ...]

_COMMON_HINTS = frozenset(
    """
    allocation.offset allocation.size async_task_id cache cacheModifier cachePolicy contiguity
    efficient_layout evict evictionPolicy loop.cluster loop.stage loop_annotation
    llvm.loop_annotation no_inline noinline warpGroupStartIds tt.constancy tt.contiguity
    tt.desired_encoding tt.disallow_acc_multi_buffer tt.divisibility tt.flatten tt.latency
    tt.loop_unroll_factor tt.num_stages tt.scheduled_max_stage tt.self_latency
    tt.warp_specialize tt.pointer_range tt.disable_licm ttg.always-fuse ttg.must-execute
    ttg.global_scratch_memory_offset ttg.global_scratch_memory_size
    ttg.global_scratch_memory_alignment ttg.profile_scratch_memory_size
    ttg.profile_scratch_memory_alignment ttg.partition ttg.partition.outputs
    ttg.partition.stages ttg.partition.types ttg.shared ttg.total-num-warps
    ttg.warp_specialize.tag
    """.split()  # noqa: SIM905
)
# Those that only NVIDIA's or AMD's passes set.
_VENDOR_HINTS = frozenset(
    """
    requestedRegisters actualRegisters tensor_memory_col_offset tensor_memory_row_offset
    ttg.amdg.syncedViaAsyncWait ttg.amdgpu.syncedViaAsyncWait ttg.maxnreg ttg.tensor_memory_size
    ttng.two-ctas OpIdx amd.pipeliner_part amdg.decomposed_dot_scaled_source
    """.split()  # noqa: SIM905
)
_HINTS = _COMMON_HINTS | _VENDOR_HINTS
_HINTS_ON_ARGUMENTS = ("tt.divisibility_arg", "tt.contiguity_arg", "tt.constancy_arg")
_GENERIC_CV = 7
_AXIS_CLAIMS = ("tt.divisibility", "tt.contiguity", "tt.constancy")
_CLAIMS = (*_AXIS_CLAIMS, "fastMath", "maxNumImpreciseAcc")


def claims(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, attributes[key]) for key in _CLAIMS if attributes.get(key)]


def claims_on_arguments(attributes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [item for item in attributes.items() if item[0].startswith(_HINTS_ON_ARGUMENTS)]


def significant(attributes: Mapping[str, Any], *understood: str) -> Attributes:
    """The attributes that are neither hints nor among the `understood`, sorted by name."""
    kept = [
        (key, value)
        for key, value in attributes.items()
        if key not in _HINTS and key not in understood and not key.startswith(_HINTS_ON_ARGUMENTS)
    ]
    if _is_refetched(attributes):
        kept.append(("refetched", True))
    return tuple(sorted(kept))


def unread(form: Form) -> Attributes:
    """The significant attributes that the op's meaning does not account for."""
    return significant(form.attributes, *form.spec.reads.split()) if form.attributes else ()


def is_volatile(form: Form) -> bool:
    """Whether each run of the op can be seen from outside, even if it only reads."""
    return bool(form.attributes.get("isVolatile"))


def has_axis_claims(attributes: Mapping[str, Any]) -> bool:
    return any(key in attributes for key in _AXIS_CLAIMS)


def axis_claims(attributes: Mapping[str, Any], rank: int) -> list[tuple[int, ...]]:
    """The divisibility, contiguity and constancy that are claimed of each axis of a value."""
    by_claim = [_by_axis(attributes.get(key, 1), rank) for key in _AXIS_CLAIMS]
    return list(zip(*by_claim, strict=True))


def _by_axis(claim: Any, rank: int) -> tuple[int, ...]:
    if isinstance(claim, Phrase):
        claim = claim.parts[0]
    if isinstance(claim, Named):
        claim = claim.params[0]
    return claim if isinstance(claim, tuple) else (claim,) * rank


def _is_refetched(attributes: Mapping[str, Any]) -> bool:
    """Whether a load is marked `.cv`, by which it sees other programs' stores, in any spelling."""
    policy = getattr(attributes.get("cachePolicy"), "fields", {})
    spellings = attributes.get("cacheModifier"), policy.get("cache_modifier")
    return "cv" in spellings or attributes.get("cache") == _GENERIC_CV


def unroll_factor(form: Form) -> int:
    """How many iterations of a loop the user asks to have unrolled into one."""
    factor = form.attributes.get("tt.loop_unroll_factor")
    return factor if isinstance(factor, int) else 1


def may_contract(form: Form) -> bool:
    """Whether the op's only fast-math flag lets it fuse into a multiply-add."""
    return form.attributes.get("fastmath") == ("contract",)
