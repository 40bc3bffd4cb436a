"""Which float additions are part of a sum that a pass may regroup.

Reductions, scans and dots have no fixed order, and nor has what adds up their results or runs
through a loop. Any other addition gives just what IEEE 754 says, as `(x + 2^23) - 2^23` relies on.
"""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op, Value
from verifier.ops import scalars
from verifier.ops.attributes import unread
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_memory import LocalBuffer, Read
from verifier.ops.meanings.on_tensors import Constant, Map, Range, Reindex, Select, scalar_of

_ADDITIONS = (scalars.ADD_FLOAT, scalars.SCALARS["subf"])


@remembered(4)
def fixed_additions(module: Module) -> frozenset[Op]:
    """The float additions and subtractions that are in no such sum."""
    plain: set[Value] = set()  # computed from arguments and loads, with no region or dot between
    for function in module.functions.values():
        plain.update(value for block in function.regions[0][:1] for value in block.arguments)
    for op in module.ops:
        if _is_source(op) or (_keeps_plain(op) and plain.issuperset(op.operands)):
            plain.update(op.results)
    return frozenset(
        op
        for op in module.ops
        if scalar_of(op.form) in _ADDITIONS and op.results[0] in plain and not unread(op.form)
    )


def _is_source(op: Op) -> bool:
    meaning = op.form.meaning
    return isinstance(meaning, Read) and not isinstance(meaning.place, LocalBuffer)


def _keeps_plain(op: Op) -> bool:
    return isinstance(op.form.meaning, Constant | Identity | Map | Range | Reindex | Select)
