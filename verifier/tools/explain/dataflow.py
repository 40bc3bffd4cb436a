"""Where each value of a module comes from and goes to, through loops and ifs."""

from __future__ import annotations

from collections import defaultdict
from functools import cache, cached_property
from typing import NamedTuple

from verifier.ir.cfg import Dominators
from verifier.ir.module import Block, Module, Op, Region, Value
from verifier.ops.families.control import FOR
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.meanings.control_flow import For, Fork, If, While


class Use(NamedTuple):
    """One operand of an op."""

    op: Op
    position: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.position]


class Definition(NamedTuple):
    """The op that gives a value, and the uses through which its inputs reach it.

    `siblings` are the op's other results, which a clone re-encodes too. A `refusal` says why
    Triton's backward slice stops at the value.
    """

    op: Op
    inputs: tuple[Use, ...] = ()
    siblings: tuple[Value, ...] = ()
    refusal: str | None = None


class _Place(NamedTuple):
    holder: Op
    region: Region
    block: Block


class Dataflow:
    """The definitions, the uses and the dominance of a module's values."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.definition = cache(self._definition)
        self._dominators = cache(lambda block: Dominators(self._places[block.ops[0]].region))

    @cached_property
    def uses(self) -> dict[Value, list[Use]]:
        found = defaultdict(list)
        for op in self.module.ops:
            for position, value in enumerate(op.operands):
                found[value].append(Use(op, position))
        return found

    @cached_property
    def conversions(self) -> dict[Value, list[Op]]:
        """The conversions of each value, in the order of the text."""
        found = defaultdict(list)
        for op in self.module.ops:
            if op.form.spec is CONVERT_LAYOUT:
                found[op.operands[0]].append(op)
        return found

    @cached_property
    def order(self) -> dict[Op, int]:
        return {op: position for position, op in enumerate(self.module.ops)}

    @cached_property
    def _places(self) -> dict[Op, _Place]:
        return {
            op: _Place(holder, region, block)
            for holder in self.module.region_ops
            for region in holder.regions
            for block in region
            for op in block.ops
        }

    def dominates(self, first: Op, second: Op) -> bool:
        home = self._places[first]
        while (place := self._places.get(second)) and place.region is not home.region:
            second = place.holder
        if place is None or place.block is home.block:
            return place is not None and self.order[first] < self.order[second]
        entry = next(block for block in home.region if block.ops)
        return bool(self._dominators(entry).dominates(home.block, place.block))

    def loop_result(self, value: Value) -> Value | None:
        """What a loop's argument becomes when the loop ends."""
        definition = self.definition(value)
        if not isinstance(definition.op.form.meaning, For) or definition.refusal:
            return None
        return definition.op.results[definition.inputs[1].position]

    def _definition(self, value: Value) -> Definition:
        op = self.module.definitions[value]
        if value not in op.results:
            return _argument(op, value)
        if isinstance(op.form.meaning, If):
            return _merged(op, _yields(op, op.results.index(value)))
        if isinstance(op.form.meaning, For | While | Fork):
            return Definition(op, refusal="the slice does not enter an op's body from its result")
        inputs = tuple(Use(op, position) for position in range(len(op.operands)))
        return Definition(op, inputs, tuple(result for result in op.results if result is not value))


def _argument(op: Op, value: Value) -> Definition:
    if not isinstance(op.form.meaning, For):
        refusal = f"of block arguments, only those of {FOR.name} are re-encoded"
        return Definition(op, refusal=refusal)
    carried = [argument for block in op.regions[0][:1] for argument in block.arguments[1:]]
    inits = op.form.roles["inits"]
    if value not in carried or not len(carried) == len(inits) == len(op.results):
        return _merged(op, [])
    position = carried.index(value)
    return _merged(op, [Use(op, inits[position]), *_yields(op, position)])


def _yields(op: Op, position: int) -> list[Use]:
    exits = [last for block in op.blocks for last in block.ops[-1:]]
    return [Use(last, position) for last in exits if position < len(last.operands)]


def _merged(op: Op, inputs: list[Use]) -> Definition:
    if len(inputs) != 2:
        return Definition(op, refusal="the op is ill-formed: its regions do not yield this value")
    return Definition(op, tuple(inputs))
