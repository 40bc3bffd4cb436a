"""Whether a module can be replayed, answered without importing numpy."""

from __future__ import annotations

from functools import cache

from verifier.ir.module import Form, Module
from verifier.ir.types import PointerType, ScalarType
from verifier.ops.spec import Effect

# Ops that have no meaning for the prover. Waits do nothing in a replay; the others run by name.
WAITS = [
    "ttg.async_commit_group",
    "ttg.async_wait",
    "amdg.async_wait",
    "amdg.async_tdm_wait",
    "amdg.async_tdm_intrinsic_wait",
    "amdg.tdm_prefetch",
    "ttng.cluster_barrier",
    "ttng.cluster_arrive",
    "ttng.cluster_wait",
    "ttng.fence_mbarrier_init_release_cluster",
    "ttng.async_tma_store_wait",
    "ttng.inval_barrier",
    "ttng.tensormap_fenceproxy_acquire",
    "tt.grid_dependency_wait",
    "tt.grid_dependency_launch",
]
NAMED = frozenset(
    [
        "builtin.module",
        "tt.assert",
        "tt.print",
        "ttg.global_scratch_alloc",
        "ttng.warp_group_dot_wait",
        "ttng.init_barrier",
        "ttng.arrive_barrier",
        "ttng.barrier_expect",
        "ttng.wait_barrier",
        "ttng.tc_gen5_commit",
        "ttng.tensormap_create",
        "ttng.reinterpret_tensor_descriptor",
        "ttng.async_tma_copy_global_to_local",
        "ttng.async_tma_copy_local_to_global",
        "ttng.async_tma_gather",
        "ttng.async_tma_scatter",
        "ttng.async_tma_reduce",
        "amdg.update_tensor_descriptor",
        "amdg.async_tdm_copy_global_to_local",
        "amdg.async_tdm_copy_local_to_global",
        "amdg.async_tdm_gather",
        "amdg.async_tdm_scatter",
    ]
).union(WAITS)


def is_opaque(form: Form) -> bool:
    """A pure op on numbers. If it is not modelled, its results are simply not known."""
    is_pure = form.spec.effect_given(form.attributes) is Effect.PURE
    scalars = [type_.scalar for type_ in form.result_types]
    are_numbers = all(isinstance(scalar, ScalarType | PointerType) for scalar in scalars)
    return is_pure and bool(scalars) and are_numbers


@cache
def _can_run(form: Form) -> bool:
    return form.spec.meaning is not None or form.name in NAMED or is_opaque(form)


def unsupported(module: Module) -> str | None:
    """The name of an op that the replay cannot run, if there is one."""
    return next((form.name for form in module.forms if not _can_run(form)), None)
