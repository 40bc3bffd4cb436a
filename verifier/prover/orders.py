"""The orders of `allow_reorder` reshapes and `tt.cat`: which are free, and what they really are.

The after always runs in the order that its encodings give. An op of the user's program may take
any order in the before, but its clones share one. An op that a pass inserted is never free.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeAlias

from verifier.core.caches import remembered
from verifier.encodings import reorder_map
from verifier.ir.module import Form, Module, Op
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_tensors import may_reorder
from verifier.prover.kernel.heads import UnsetOrder

Order: TypeAlias = Hashable  # an IndexMap, or a name for an order that is not one
# The free ops, each with the number of its group of clones. A group with a negative number only
# looks like the user's: a witness must allow for any order of it, but a proof may not pick one.
Freedom: TypeAlias = dict[Op, int]


@remembered(2)
def reorders(module: Module) -> list[Op]:
    forms = set(filter(may_reorder, module.forms))
    return [op for op in module.ops if op.form in forms] if forms else []


@remembered(4096)
def real_order(form: Form) -> Order:
    source, result = form.operand_types[0], form.result_types[0]
    if not any(getattr(type_, "encoding", None) for type_ in (source, result)):
        return UnsetOrder(source, result)
    columns = reorder_map(source, result)
    if columns is None:
        return f"the order of {source} -> {result}"
    if sorted(columns) != [1 << bit for bit in range(len(columns))]:
        return f"the order {columns}"
    return tuple(columns.index(1 << bit) for bit in range(len(columns)))


def real_orders(module: Module) -> dict[Op, Order]:
    return {op: real_order(op.form) for op in reorders(module)}


def all_free(module: Module) -> Freedom:
    return {op: group for group, op in enumerate(reorders(module))}


def confirmed(freedom: Freedom) -> Freedom:
    return {op: group for op, group in freedom.items() if group >= 0}


def unconfirmed(freedom: Freedom) -> Freedom:
    return {op: min(group, ~group) for op, group in freedom.items()}


def unchanged_order(op: Op) -> Order:
    return tuple(range(getattr(op.results[0].type, "size", 1).bit_length() - 1))


def reordered_by(op: Op, module: Module) -> Op | None:
    """The reordering op whose result this one reorders again, conversions aside."""
    source = module.definitions.get(op.operands[0]) if len(op.operands) == 1 else None
    while source and isinstance(source.form.meaning, Identity) and source.line < op.line:
        op, source = source, module.definitions.get(source.operands[0])
    return source if source and source.line < op.line and may_reorder(source.form) else None


def whole_order(op: Op, module: Module) -> Order:
    """The order of a chain of reordering ops, such as a conversion folded into a reshape makes."""
    order, earlier = real_order(op.form), reordered_by(op, module)
    first = whole_order(earlier, module) if earlier else None
    if isinstance(first, tuple) and isinstance(order, tuple) and len(first) == len(order):
        return tuple(order[wire] for wire in first)
    return order
