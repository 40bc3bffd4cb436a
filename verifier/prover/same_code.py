"""Compares two modules op by op, which proves a rewrite that changed nothing but dead code.

It needs no terms, so it also serves for code that has none, such as a loop with two entries.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ops.attributes import claims, unread
from verifier.ops.meanings.control_flow import Assume, Identity
from verifier.ops.meanings.on_tensors import Constant, Grid, Poison, Range
from verifier.ops.meetings import exchanges_between_warps, is_thread_number

# Unused, these do nothing at all. A division or a load may still fault.
_HARMLESS = (Constant, Poison, Range, Grid, Identity)


class SameCode(NamedTuple):
    """Two modules that `is_same_code` holds of."""

    before: Module
    after: Module


class Outline(NamedTuple):
    """An op: its operands by number, and all else that it is."""

    operands: list[int | Value]
    identity: tuple[object, ...]


def is_same_code(before: Module, after: Module) -> bool:
    """False for code with an assume or an unknown op.

    Without terms, nothing shows that any input meets the assume. And the reader drops the types of
    integer attributes, which only a known op's definition fixes.
    """
    if any(isinstance(form.meaning, Assume) or not form.spec.known for form in before.forms):
        return False
    return list(outlines(before)) == list(outlines(after))


def outlines(module: Module) -> Iterator[Outline]:
    """Each op that matters, with its operands and successors given by number."""
    dead = _dead_ops(module)
    ops = [op for op in module.ops if op not in dead]
    numbers: dict[Value, int] = {}
    labels: dict[Op, list[str]] = {}
    for op in ops:
        arguments = [value for b in op.blocks for value in b.arguments]
        numbers |= {value: n for n, value in enumerate(op.results + arguments, len(numbers))}
        for region in op.regions:
            names = [block.label for block in region]
            labels |= {inner: names for b in region for inner in b.ops if inner.successors}
    for op in ops:
        form = op.form
        signature = form.name, form.operand_types, form.result_types, tuple(form.roles.items())
        targets = [labels[op].index(x) if x in labels[op] else object() for x in op.successors]
        blocks = [
            [([v.type for v in b.arguments], len(set(b.ops) - dead)) for b in region]
            for region in op.regions
        ]
        operands = [numbers.get(operand, operand) for operand in op.operands]
        # Hints count too, since nothing here checks them.
        yield Outline(operands, (signature, form.attributes, targets, blocks))


def _dead_ops(module: Module) -> set[Op]:
    used = {operand for op in module.ops for operand in op.operands}
    may_diverge = any(map(is_thread_number, module.forms))
    return {
        op
        for op in module.ops
        if isinstance(op.form.meaning, _HARMLESS)
        and used.isdisjoint(op.results)
        and not (op.regions or claims(op.form.attributes))
        and not unread(op.form)
        and not (may_diverge and exchanges_between_warps(op.form))
    }
