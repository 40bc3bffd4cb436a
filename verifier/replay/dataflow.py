"""What a value is computed from, and what a function's arguments are used for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.control_flow import Fork, Identity
from verifier.ops.meanings.on_memory import MakeDescriptor
from verifier.ops.meanings.on_tensors import Map, Reindex, scalar_of
from verifier.ops.scalars import COMPARISONS


def outside(module: Module, value: Value) -> Value:
    """The value, or for an argument of a partition, the operand that it stands for."""
    return _captures(module).get(value, value)


@remembered(4)
def _captures(module: Module) -> dict[Value, Value]:
    forks = [op for op in module.region_ops if isinstance(op.form.meaning, Fork)]
    return {
        argument: operand
        for op in forks
        for region in op.regions[1:]
        for block in region[:1]
        for argument, operand in zip(block.arguments, op.operands, strict=False)
    }


def sources(
    module: Module, values: Iterable[Value], follows: Callable[[Value], bool] = lambda value: True
) -> set[Value]:
    """`values` and all that they are computed from, as far as `follows` allows."""
    found: set[Value] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if value not in found and follows(value):
            found.add(value)
            pending += op.operands if (op := module.definitions.get(value)) else []
    return found


class ArgumentUses(NamedTuple):
    """The positions of the arguments that are used as they are, or through casts and splats.

    sizes:        compared with something, or a size of a descriptor
    strides:      a descriptor's stride, which must be a multiple of 16 bytes
    unit_strides: a descriptor's last stride, which must be 1
    """

    sizes: set[int]
    strides: set[int]
    unit_strides: set[int]


def argument_uses(module: Module, function: Op) -> ArgumentUses:
    positions = {value: at for at, value in enumerate(function.regions[0][0].arguments)}

    def behind(op: Op, operands: Iterable[int]) -> Iterator[int]:
        for value in map(op.operands.__getitem__, operands):
            while (source := module.definitions.get(value)) and _only_copies(source, value):
                value = source.operands[0]
            if (value := outside(module, value)) in positions:
                yield positions[value]

    uses = ArgumentUses(set(), set(), set())
    for op in module.ops:
        if isinstance(make := op.form.meaning, MakeDescriptor):
            uses.sizes.update(behind(op, make.shape))
            uses.strides.update(behind(op, make.strides[:-1]))
            uses.unit_strides.update(behind(op, make.strides[-1:]))
        elif scalar_of(op.form) in COMPARISONS:
            uses.sizes.update(behind(op, (0, 1)))
    return uses


def _only_copies(op: Op, result: Value) -> bool:
    is_copy = isinstance(op.form.meaning, Identity | Map | Reindex) and len(op.operands) == 1
    return is_copy and op.operands[0].line < result.line
