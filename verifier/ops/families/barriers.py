"""Barriers and fences between threads, between the CTAs of a cluster, and between kernels."""

from collections.abc import Callable
from typing import Any

from verifier.ir.module import Form
from verifier.ops.conduct import (
    BARRIER,
    Cluster,
    Conduct,
    Orders,
)
from verifier.ops.families.syntax import BARE
from verifier.ops.meanings.asynchronous import (
    Await,
    Fence,
    Signal,
)
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, integer, op

_LOCAL_BIT, _GLOBAL_BITS = 1, 6
_SHIFTS_WARPS = Conduct(shifts_warps=True)
_MAY_ORDER = Conduct(may_order=True)  # a bare barrier orders what a wait above it has completed
_ARRIVES = Cluster.RELEASES | Cluster.ARRIVES


def _of_address_spaces(form: Form) -> Conduct:
    """A barrier orders the address spaces that it names. Generic text gives them as bits."""
    words = str(form.attributes.get("syntax") or "") or "local"
    bits = integer(form, "addrSpace")
    if bits is None:
        named = ("local" in words) * _LOCAL_BIT | ("global" in words) * _GLOBAL_BITS
        bits = -1 if words == "all" else named
    local = Orders.LOCAL if bits & _LOCAL_BIT else Orders.NOTHING
    return Conduct(before=local | (Orders.GLOBAL if bits & _GLOBAL_BITS else Orders.NOTHING))


def _proxy_fence(form: Form) -> Conduct:
    return Conduct(fences_proxy=True, fences_other_ctas=bool(form.attributes.get("bCluster")))


def _in_cluster(part: Cluster) -> Callable[[Form], Conduct]:
    def conduct(form: Form) -> Conduct:
        own = part & ~Cluster.RELEASES if form.attributes.get("relaxed") else part
        return Conduct(before=Orders.ALL if Cluster.WAITS in own else Orders.NOTHING, cluster=own)

    return conduct


op("gpu.barrier", meaning=Fence(), effect=Effect.ANY, conduct=BARRIER)
op("ttg.barrier local_barrier", meaning=Fence(), effect=Effect.ANY, conduct=_of_address_spaces)
op(
    "ttng.fence_async_shared",
    *BARE,
    meaning=Fence(),
    effect=Effect.LOCAL,
    conduct=_proxy_fence,
)
op(
    "ttng.tmem_wait",
    "->",
    "@kind",
    meaning=Fence(),
    effect=Effect.LOCAL,
    conduct=lambda form: Conduct(completes=str(form.attributes.get("kind"))),
)
op("rocdl.sched.barrier s.setprio", meaning=Fence(), effect=Effect.LOCAL)
op("rocdl.s.barrier", meaning=Fence(joins_threads=True), conduct=_MAY_ORDER, **AS_IF_UNKNOWN)
op("rocdl.sched.group.barrier", meaning=Fence(), **AS_IF_UNKNOWN)
op("amdg.cond_barrier", meaning=Await(), reads="syntax", conduct=_SHIFTS_WARPS, **AS_IF_UNKNOWN)
op("amdgpu.cond_barrier", meaning=Await(), reads="syntax", conduct=_SHIFTS_WARPS, **AS_IF_UNKNOWN)

# Between the programs of a cluster, and between kernels
_CLUSTER: dict[str, Any] = {"effect": Effect.ANY, "defaults": {"relaxed": False}}
op("ttng.cluster_arrive", *BARE, meaning=Signal(), conduct=_in_cluster(_ARRIVES), **_CLUSTER)
op("ttng.cluster_wait", *BARE, meaning=Await(), conduct=_in_cluster(Cluster.WAITS), **_CLUSTER)
# The CTAs of a cluster have one program id, so all of them come to a barrier or none does.
op(
    "ttng.cluster_barrier",
    *BARE,
    meaning=Fence(),
    conduct=_in_cluster(_ARRIVES | Cluster.WAITS),
    **_CLUSTER,
)
op(
    "ttng.fence_mbarrier_init_release_cluster",
    *BARE,
    meaning=Fence(),
    effect=Effect.ANY,
    conduct=_in_cluster(Cluster.RELEASES_INITS),
)
op("amdg.cluster_barrier_arrive", meaning=Signal(), conduct=_MAY_ORDER, **AS_IF_UNKNOWN)
op("amdg.cluster_barrier_wait", meaning=Await(), conduct=_MAY_ORDER, **AS_IF_UNKNOWN)
op("tt.grid_dependency_launch_dependents", meaning=Signal(), **AS_IF_UNKNOWN)
op("tt.grid_dependency_wait", meaning=Await(), effect=Effect.GLOBAL)
