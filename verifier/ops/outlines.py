"""What can be told of an op in triton-ascend's buffer IR together with its regions."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Block, Form, Op, Value
from verifier.ir.types import shape_of
from verifier.ops.attributes import significant, unread
from verifier.ops.dialects import ARITHMETIC
from verifier.ops.meanings.control_flow import For, If, While
from verifier.ops.meanings.on_memrefs import (
    Contraction,
    Generic,
    Get,
    Matmul,
    MemrefMeaning,
    Position,
)
from verifier.ops.meanings.on_tensors import Constant


class Outline(NamedTuple):
    """Two ops of one `key` compute the same from the same `inputs`, which come from outside."""

    key: Hashable
    inputs: list[Value]


def outline(op: Op) -> Outline:
    """The op and its regions without value names.

    MLIR's greedy driver hoists and shares constants, so they count as inputs wherever they are.
    """
    numbers: dict[Value, int] = {}
    inputs: list[Value] = []
    key: list[Hashable] = []
    ops = [each for each in op.walk() if each is op or not isinstance(each.form.meaning, Constant)]
    for each in ops:
        for value in (
            *each.results,
            *(value for block in each.blocks for value in block.arguments),
        ):
            numbers[value] = len(numbers)
    counted = set(ops)
    for each in ops:
        inputs += [value for value in each.operands if value not in numbers]
        blocks_of = tuple(tuple(_head_of(b, counted) for b in region) for region in each.regions)
        form, wiring = each.form, tuple(map(numbers.get, each.operands))
        types = form.operand_types, form.result_types
        key.append((form.name, significant(form), types, wiring, blocks_of, each.successors))
    return Outline(tuple(key), inputs)


def _head_of(block: Block, counted: set[Op]) -> Hashable:
    """The count of ops tells where the block ends. An unknown op may print no terminator."""
    types = (value.type for value in block.arguments)
    return block.label, len(counted.intersection(block.ops)), *types


@remembered()
def is_pointwise(form: Form) -> bool:
    """Whether the op is of `arith`, `math` or `ub`, and computes each element by itself."""
    is_arithmetic = form.spec.known and form.name.startswith((*ARITHMETIC, "ub."))
    return is_arithmetic and len(form.result_types) == 1


def modelled_as(op: Op) -> MemrefMeaning | None:
    """The meaning of a buffer op whose region, if it has one, only computes a scalar."""
    meaning = op.form.meaning
    if not isinstance(meaning, MemrefMeaning):
        return None
    if op.regions and not isinstance(meaning, Generic | Contraction | Matmul):
        return meaning if _yields_its_input(op) else None
    reads = (Position, Get) if isinstance(meaning, Generic) else ()
    for inner in list(op.walk())[1:] if op.regions else ():
        form = inner.form
        computes = is_pointwise(form) or isinstance(form.meaning, reads)
        if not (computes or form.name == "linalg.yield") or any(map(shape_of, form.result_types)):
            return None
    return meaning


def _yields_its_input(op: Op) -> bool:
    """Generic text shows the region of a fill or a transposition, and the lowering runs that."""
    shapes = [(len(block.ops), len(block.arguments)) for block in op.blocks]
    return shapes == [(1, 2)] and op.blocks[0].ops[0].operands == op.blocks[0].arguments[:1]


def is_structured(op: Op) -> bool:
    """Whether the op is a branch or a loop with no unknown attribute, and one block to a region."""
    is_plain = not unread(op.form)
    is_control = isinstance(op.form.meaning, If | For | While)
    return is_control and is_plain and all(len(region) <= 1 for region in op.regions)
