"""What is known of each op of a block before any of its code is looked at."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.source import Source
from verifier.grammar.lowered.locations import Locations
from verifier.ir.module import Block, Op
from verifier.ir.types import TensorType
from verifier.ops.meanings import control_flow, on_memory, on_tensors
from verifier.rules.lowering.checks import table
from verifier.rules.lowering.checks.table import Check, check_for

# Stands for the location of an atomic in a branch of its own, which on AMD is that of its pointer.
ANY_ATOMIC = -1
# Stands for the location of an assert's branch, which is only a part of the assert's own.
ANY_ASSERT = -2


class Plan(NamedTuple):
    """An op's code has one of its `locations`: the op's own, or that of an op in its regions.

    The op `stands_alone` if the code that follows its own cannot have one of those. It
    `is_anchor` if it also must have code, so that a wrong guess for the ops above it shows.
    `next_differs` says that the very next op has none of its locations.
    """

    op: Op
    check: Check | None
    locations: frozenset[int]
    stands_alone: bool = False
    is_anchor: bool = False
    next_differs: bool = False


def has_no_code(op: Op, check: Check | None) -> bool:
    """A scalar constant has code, but it is kept among the fixed values."""
    is_scalar = check is table.CONSTANT and not isinstance(op.results[0].type, TensorType)
    return is_scalar or check is table.NO_CODE


def _must_have_code(op: Op, check: Check | None) -> bool:
    if check is table.ELEMENTWISE:
        scalar = on_tensors.scalar_of(op.form)
        return not (scalar and scalar.domain == "bits")
    return check not in (None, table.MOVE, table.BUFFER_VIEW, table.BARRIER)


def plan_block(block: Block, source: Source, locations: Locations) -> list[Plan]:
    plans: list[Plan] = []
    following = latest = frozenset[int]()
    for op in reversed(block.ops):
        check = check_for(op)
        if has_no_code(op, check):
            plans.append(Plan(op, check, frozenset()))
            continue
        is_fork = isinstance(op.form.meaning, control_flow.Fork)
        within = () if is_fork else op.walk()
        own = frozenset(locations[source.location_text(inner.line)[:-1]] for inner in within)
        if isinstance(op.form.meaning, on_memory.Update | on_memory.Exchange):
            own |= {ANY_ATOMIC}
        elif isinstance(op.form.meaning, control_flow.Assert):
            own |= {ANY_ASSERT}
        elif isinstance(op.form.meaning, control_flow.Print):
            own |= {locations["unknown"]}
        has_code, is_alone = is_fork or _must_have_code(op, check), own.isdisjoint(following)
        plans.append(Plan(op, check, own, is_alone, is_alone and has_code, own.isdisjoint(latest)))
        following, latest = own if has_code else following | own, own
    return plans[::-1]
