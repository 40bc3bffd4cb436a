"""The only attributes in which two equal ops may differ, each with the ground for that.

An `InertAttribute` changes no value. The compiler relies on a `TrustedAttribute`, so the named
rules check it. On any other op than the declared ones, and on every unknown op, the same name is
significant. docs/reference/attributes.md is generated from this table.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

from verifier.ops.spec import Effect, OpSpec

# Where a declaration holds: patterns of op names, or an effect that the op must have a part of.
Scope = str | Effect
KNOWN_OPS = "*"
_MODULE, _FUNCTIONS, _FORK = "builtin.module", "*.func", "ttg.warp_specialize"
_OWNERS = f"{_MODULE} {_FUNCTIONS}"
# On a read of shared memory, these let Triton leave out the barrier between it and any copy.
SYNCED = "ttg.amdg.syncedViaAsyncWait", "ttg.amdgpu.syncedViaAsyncWait"
PROFILE_SCRATCH = "ttg.profile_scratch_memory_size", "ttg.profile_scratch_memory_alignment"


class InertAttribute(NamedTuple):
    """Attributes that change no value on the ops of a scope, and the reason."""

    names: str
    on: Scope
    reason: str


class TrustedAttribute(NamedTuple):
    """Attributes that the compiler trusts on the ops of a scope, and the rules that check them.

    If no rule proves an attribute that `is_promise`, the prover must find it in the before.
    """

    names: str
    on: Scope
    rules: str
    is_promise: bool = False


INERT = (
    InertAttribute(
        "loop.cluster loop.stage tt.latency tt.self_latency tt.scheduled_max_stage tt.num_stages"
        " tt.disallow_acc_multi_buffer tt.flatten ttg.always-fuse tt.loop_unroll_factor"
        " amd.pipeliner_part OpIdx triton.warp_pipeline.border triton.warp_pipeline.priority"
        " triton.warp_pipeline.stage triton.warp_pipeline.pipelined_for",
        KNOWN_OPS,
        "Steers a later pass on loops, whose output is checked",
    ),
    InertAttribute(
        "tt.warp_specialize ttg.partition ttg.partition.outputs ttg.partition.stages"
        " ttg.partition.types ttg.warp_specialize.tag async_task_id",
        KNOWN_OPS,
        "Steers warp specialisation, whose output is checked. Where an aref is entered or left,"
        " `ttg.partition` picks the slot, and is significant",
    ),
    InertAttribute(
        "tt.desired_encoding amdg.decomposed_dot_scaled_source",
        KNOWN_OPS,
        "Steers a later choice of layouts",
    ),
    InertAttribute(
        "efficient_layout", "tt.reshape tt.gather", "Asks later passes to keep the layouts"
    ),
    InertAttribute(
        "cache cacheModifier cachePolicy evict evictionPolicy",
        Effect.GLOBAL,
        "Chooses a cache. `.cv` and `.wt`, which pass values between programs, are significant",
    ),
    InertAttribute(
        "llvm.loop_annotation loop_annotation",
        "scf.* cf.*",
        "Steers LLVM's unrolling and hoisting. With any other field it is significant",
    ),
    InertAttribute(
        "noinline no_inline", f"{_FUNCTIONS} *.call scf.execute_region", "Stops inlining"
    ),
    InertAttribute("tt.pointer_range", KNOWN_OPS, "Triton reads it only on a function's argument"),
    InertAttribute(
        "requestedRegisters", _FORK, "An estimate, from which `actualRegisters` is derived"
    ),
    InertAttribute(
        " ".join(PROFILE_SCRATCH),
        _OWNERS,
        "Sizes the scratch of a `third_party_allocation`, and may change only if there is none",
    ),
)

CLAIMS = (
    TrustedAttribute(
        "tt.divisibility tt.contiguity tt.constancy", KNOWN_OPS, "hint-untrue", is_promise=True
    ),
    TrustedAttribute(
        "tt.divisibility_argN tt.contiguity_argN tt.constancy_argN", "scf.*", "hint-untrue"
    ),
    TrustedAttribute(" ".join(SYNCED), KNOWN_OPS, "value-changed", is_promise=True),
    TrustedAttribute("contiguity", Effect.GLOBAL, "contiguity-untrue"),
    TrustedAttribute("ttg.must-execute", "scf.for", "loop-may-not-run"),
    TrustedAttribute(
        "allocation.offset allocation.size", KNOWN_OPS, "buffers-overlap buffer-misplaced"
    ),
    TrustedAttribute(
        "tensor_memory_col_offset tensor_memory_row_offset",
        "ttng.tmem_alloc",
        "buffers-overlap buffer-misplaced",
    ),
    TrustedAttribute("ttg.shared ttg.tensor_memory_size", _MODULE, "buffer-misplaced"),
    TrustedAttribute(
        "ttg.global_scratch_memory_size ttg.global_scratch_memory_alignment",
        _OWNERS,
        "buffer-misplaced",
    ),
    TrustedAttribute(
        "ttg.global_scratch_memory_offset", "ttg.global_scratch_alloc *.call", "buffer-misplaced"
    ),
    TrustedAttribute(
        "warpGroupLocal", "ttng.warp_group_dot_wait", "shared-memory-race ordering-lost"
    ),
    TrustedAttribute("warpGroupStartIds", _FORK, "partition-warps-overlap"),
    TrustedAttribute("ttg.warp-id-offset", _FUNCTIONS, "partition-warps-overlap"),
    TrustedAttribute("ttg.total-num-warps", _MODULE, "partition-warps-overlap launch-mismatch"),
    TrustedAttribute("actualRegisters", _FORK, "launch-mismatch"),
    TrustedAttribute("ttg.maxnreg ttng.two-ctas", _MODULE, "launch-mismatch"),
)

# What a caller promises of an argument. A pass may drop these, and no other of its attributes.
ARGUMENT_PROMISES = ("tt.divisibility", "tt.contiguity", "tt.constancy", "tt.pointer_range")

_BY_NAME: dict[str, InertAttribute | TrustedAttribute] = {
    name: entry for entry in (*INERT, *CLAIMS) for name in entry.names.split()
}


def declaration_of(key: str, spec: OpSpec) -> InertAttribute | TrustedAttribute | None:
    """What is declared of the attribute `key` on this op. None if it is significant."""
    stem = key.rstrip("0123456789")
    entry = _BY_NAME.get(f"{stem}N" if stem != key and stem.endswith("_arg") else key)
    is_declared = entry and spec.known and _covers(entry.on, spec)
    return entry if is_declared and key not in spec.reads.split() else None


def is_dialect_attribute(key: str) -> bool:
    """Whether `key` is a declared name whose dialect fixes its type, on whichever op it stands."""
    return "." in key and key in _BY_NAME


def _covers(scope: Scope, spec: OpSpec) -> bool:
    if isinstance(scope, Effect):
        return bool(spec.effect & scope)
    return scope == KNOWN_OPS or any(fnmatchcase(spec.name, name) for name in scope.split())
