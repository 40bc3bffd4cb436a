"""The order in which an `allow_reorder` reshape or a `tt.cat` gives its elements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping

from verifier.core.caches import remembered
from verifier.encodings import reorder_map
from verifier.encodings.gf2 import Matrix, identity, log2
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import Type
from verifier.ops.meanings.on_tensors import may_reorder


@remembered()
def real_order(form: Form) -> Matrix | None:
    """The map from the result's flat index to the source's, if the encodings give one."""
    return reorder_map(form.operand_types[0], form.result_types[0])


def orders_like(after: Module, free_orders: Mapping[Op, Hashable]) -> dict[Op, Matrix]:
    """For each free op of the before, the order of the op of the after that likely stands for it.

    A wrong guess costs only time: a difference counts once it is shown for every order.
    """
    candidates: dict[Hashable, list[Form]] = defaultdict(list)
    for op in after.ops if free_orders else ():
        if may_reorder(op.form):
            candidates[_kind(op.form)].append(op.form)
    by_key: dict[Hashable, Matrix] = {}
    for op in sorted(free_orders, key=lambda op: op.line):
        if free_orders[op] not in by_key:
            forms = candidates[_kind(op.form)] or [op.form]
            form = forms.pop(0) if len(forms) > 1 else forms[0]
            row_major = identity(log2(getattr(form.result_types[0], "size", 1)))
            by_key[free_orders[op]] = real_order(form) or row_major
    return {op: by_key[key] for op, key in free_orders.items()}


def _kind(form: Form) -> tuple[Type, ...]:
    return tuple(type_.erased for type_ in form.operand_types + form.result_types)
