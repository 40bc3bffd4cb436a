"""The kinds of order between accesses to shared and tensor memory: the ops and passes of each."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module
from verifier.ops.conduct import Agent, Cluster, Conduct, Orders, conduct_of
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope
from verifier.rules.registry import Context
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.rule import (
    CLUSTER,
    CLUSTER_PROXY,
    OFFSETS,
    PROXY,
    RACE,
    SHARED_BYTES,
    TENSOR_COLUMNS,
    TENSOR_WAIT,
)
from verifier.targets import NO_ROLE, Role, roles_of

_FORKS = Fork | ForkInScope
_SIZED_BY = {SHARED_BYTES: Role.PLACES_SHARED_MEMORY, TENSOR_COLUMNS: Role.PLACES_TENSOR_MEMORY}


class Order(NamedTuple):
    """One kind of order: the ops that give it, and the pass that must add it wherever it is needed.

    In releases that lack the pass `added_by`, the pass `also_added_by` does that work.
    """

    name: str
    is_fence: Callable[[Form, Conduct], bool]
    added_by: Role
    also_added_by: Role = NO_ROLE


def _may_hide_a_fence(form: Form, conduct: Conduct) -> bool:
    """Whether the op has an effect that is not modelled."""
    is_opaque = conduct.may_order and bool(form.effect) and not conduct.hands_over
    return is_opaque or conduct.shifts_warps


def _is_barrier(form: Form, conduct: Conduct) -> bool:
    """Whether the op is a barrier or holds one. No access can cross those of a fork."""
    holds_one = bool(conduct.before or conduct.after) and not isinstance(form.meaning, _FORKS)
    return holds_one or is_arrival(form, conduct) or _may_hide_a_fence(form, conduct)


def is_arrival(_: Form, conduct: Conduct) -> bool:
    """Whether the op signals an mbarrier for all threads: each arrives, or they meet first."""
    signals = (use for use in conduct.uses if use.is_mbarrier and use.writes)
    return any(conduct.before or use.agent is Agent.EVERY_THREAD for use in signals)


def _is_proxy_fence(form: Form, conduct: Conduct) -> bool:
    return conduct.fences_proxy or _may_hide_a_fence(form, conduct)


_BARRIERS = Order(RACE, _is_barrier, Role.INSERTS_BARRIERS, Role.LOWERING)
ORDERS = (
    _BARRIERS,
    Order(PROXY, _is_proxy_fence, Role.INSERTS_PROXY_FENCES),
    Order(CLUSTER, lambda _, conduct: Cluster.WAITS in conduct.cluster, Role.INSERTS_BARRIERS),
    Order(CLUSTER_PROXY, lambda _, conduct: conduct.fences_other_ctas, NO_ROLE),
    Order(TENSOR_WAIT, lambda _, x: x.completes is not None, Role.INSERTS_TENSOR_WAITS),
)


def orders_at_stake(before: Module, context: Context) -> list[Order]:
    """The orders that the before may rely on, and that no other rule checks in the after."""
    forms = list(filter(_may_order, before.forms))
    names = {name for form in forms for name in _orders_given_by(form)}
    callees = (before.functions.get(f.meaning.callee) for f in forms if type(f.meaning) is Call)
    if not all(callee and callee.regions[0] for callee in callees):
        names |= {RACE, PROXY}
    if may_be_finished(context):  # its barriers may all lie inside other ops
        names |= {RACE, PROXY}
    if before.attributes.get("ttg.num-ctas", 1) == 1:
        names -= {CLUSTER_PROXY}
    elif may_be_finished(context) or any(is_arrival(f, conduct_of(f)) for f in forms):
        names |= {CLUSTER}
    orders = [x for x in ORDERS if x.name in names and not x.added_by & context.established]
    if may_be_finished(context) or any(map(_is_only_a_barrier, forms)):
        return orders
    # No run shows the loss of a barrier inside another op, so a later pass answers for all of them.
    return [x for x in orders if x.name not in (RACE, CLUSTER) or not is_added_later(x, context)]


@remembered(50_000)
def _may_order(form: Form) -> bool:
    return type(form.meaning) is Call or bool(_orders_given_by(form)) or _is_only_a_barrier(form)


@remembered(50_000)
def _is_only_a_barrier(form: Form) -> bool:
    conduct = conduct_of(form)
    return conduct.joins_groups or bool(conduct.before and not form.operand_types)


@remembered(50_000)
def _orders_given_by(form: Form) -> list[str]:
    conduct = conduct_of(form)
    if conduct.joins_groups:  # only a walk knows how many warps run it
        conduct = conduct._replace(after=Orders.LOCAL)
    return [order.name for order in ORDERS if order.is_fence(form, conduct)]


@remembered(2)
def placed_memories(module: Module) -> set[Memory]:
    sizes, memories = (SHARED_BYTES, TENSOR_COLUMNS), (Memory.SHARED, Memory.TENSOR)
    return {
        memory
        for memory, size, offset in zip(memories, sizes, OFFSETS, strict=True)
        if size in module.attributes or any(offset in form.attributes for form in module.forms)
    }


def has_order(module: Module, name: str) -> bool:
    """Whether an op of the module gives this order."""
    return any(name in _orders_given_by(form) for form in module.forms)


def is_added_later(order: Order, context: Context) -> bool:
    """Whether a later pass of the log must add this order, and is checked for that."""
    adders = order.added_by if may_be_finished(context) else order.added_by | order.also_added_by
    return bool(context.upcoming & adders)


def are_barriers_checked(context: Context) -> bool:
    """Whether all barriers are checked in the after, or in a later snapshot of the log."""
    return bool(_BARRIERS.added_by & context.established) or is_added_later(_BARRIERS, context)


def may_be_finished(context: Context) -> bool:
    """Whether no later pass may be counted on to order the before's accesses.

    That is so once it states its memory's size, unless the log shows the pass that placed it.
    """
    earlier = context.established & ~roles_of(context.pass_name or "")
    attributes = context.before.attributes if context.before else {}
    return any(size in attributes and role not in earlier for size, role in _SIZED_BY.items())
