"""Nodes and requirements as Z3 formulas, at one symbolic element. Importing this imports Z3."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import z3

from verifier.core.integers import signed_limits
from verifier.core.solver import Formula
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.prover.axes import nodes
from verifier.prover.axes.facts import Fact
from verifier.prover.axes.inference import Inference, grid_divisor, is_given_integer
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Node
from verifier.prover.axes.requirements import (
    Bounded,
    IndexSet,
    Multiple,
    Promise,
    Requirement,
    Spaced,
)
from verifier.prover.axes.transfer import WRAPPING
from verifier.prover.kernel.bitvectors import BitVectors, resized

# Each bit of an index is an XOR of free bits, given as a set. Bit 0 of the set stands for 1.
Index = tuple[int, ...]


class ElementFormulas(NamedTuple):
    """One element of a node, as formulas.

    `is_valid` is false where the element is poison, or breaks a promise or a premise.
    """

    value: Formula
    is_valid: Formula


def applied(
    op: scalars.ScalarOp, operands: list[Formula], width: int, cannot_wrap: bool
) -> ElementFormulas:
    """Z3's operators are signed: a spare bit keeps unsigned operands and the width positive."""
    machine = BitVectors(operands[0].size())
    room = max(machine.width * (1 + op.wide) + (not op.signed or bool(op.defined)), width)
    numbers = [resized(operand, room, op.signed) for operand in operands]
    value = resized(op.define(machine, *numbers), width, op.signed)
    is_valid = [op.defined(machine, *numbers)] if op.defined else []
    if cannot_wrap and op in WRAPPING:
        room = machine.width + 1 if op in (scalars.ADD, scalars.SUBTRACT) else 2 * machine.width
        exact = op.define(machine, *[resized(operand, room) for operand in operands])
        is_valid.append(exact == resized(value, room))
    return ElementFormulas(value, z3.And(is_valid))


def meets(fact: Fact, value: Formula, rest: Formula, bits: Callable[[int], Formula]) -> Formula:
    """That an element is `rest` plus the known steps of the index `bits` that are set, and so on.

    `rest` is the element whose index has the bits with known steps clear.
    """
    room = fact.width + len(fact.steps) + 1 if fact.is_exact and any(fact.steps) else fact.width
    total = resized(rest, room)
    for bit, step in enumerate(fact.steps):
        if step:
            total += z3.If(bits(bit), z3.BitVecVal(step, room), z3.BitVecVal(0, room))
    parts = [resized(value, room) == total, value >= fact.low, value <= fact.high]
    if fact.zeros:
        parts.append(z3.Extract(fact.zeros - 1, 0, rest) == fact.residue)
    return z3.And(parts)


class NodeTranslator:
    """Turns nodes into Z3's formulas.

    Loops, calls and hints enter through their facts, so a model need not be a real run.
    """

    def __init__(self, inference: Inference) -> None:
        self._inference, self._premises = inference, inference.premises
        self._done: dict[tuple[Node, Index], ElementFormulas] = {}
        self._names: dict[Node, str] = {}
        self.inputs: dict[Node, Formula] = {}

    def inputs_within(self, low: int, high: int) -> list[z3.BoolRef]:
        """That the inputs which were translated so far, and can exceed `high`, are in the range."""
        wide = (value for value in self.inputs.values() if 1 << value.size() - 1 > high)
        return [z3.And(value >= low, value <= high) for value in wide]

    def holds(self, conditions: Iterable[Node]) -> list[Formula]:
        return [_is_true(self.at(condition, ())) for condition in conditions]

    def violates(self, requirement: Requirement) -> Formula:
        index = index_of(requirement.elements, requirement.node.bits)
        return z3.And(self.is_on(requirement, index), self.violates_at(requirement, index))

    def keeps(self, promise: Promise) -> Formula:
        """That a promise holds at its first element, and at the one that `violates` would pick."""
        requirement = promise.requirement
        is_made = [self.at(condition, ()).value == 1 for condition in promise.conditions]
        first = replace(requirement, elements=IndexSet((), requirement.elements.origin))
        return z3.Not(z3.And(*is_made, z3.Or(self.violates(requirement), self.violates(first))))

    def is_on(self, requirement: Requirement, index: Index) -> Formula:
        return _is_true(self.at(requirement.mask, index)) if requirement.mask else z3.BoolVal(True)

    def is_used(self, requirement: Requirement) -> Formula:
        """That the mask lets through the element that `violates` would pick."""
        return self.is_on(requirement, index_of(requirement.elements, requirement.node.bits))

    def is_met(self, requirement: Requirement, index: Index) -> Formula:
        is_valid = self.at(requirement.node, index).is_valid
        return z3.And(is_valid, z3.Not(self.violates_at(requirement, index)))

    def violates_at(self, requirement: Requirement, index: Index) -> Formula:
        node = requirement.node
        value, is_valid = self.at(node, index)
        if isinstance(requirement, Spaced):
            flipped = tuple(each ^ (requirement.flip >> bit & 1) for bit, each in enumerate(index))
            other = self.at(node, flipped)
            return z3.And(is_valid, other.is_valid, other.value != value + requirement.distance)
        if isinstance(requirement, Multiple):
            zeros = min(requirement.zeros, node.width)
            return z3.And(is_valid, z3.Extract(zeros - 1, 0, value) != 0)
        assert isinstance(requirement, Bounded)
        least, most = signed_limits(node.width)
        low, high = max(requirement.low, least), min(requirement.high, most)
        return z3.And(is_valid, z3.Or(value < low, value > high))

    def at(self, node: Node, index: Index) -> ElementFormulas:
        pending = [(node, index)]
        while pending:
            key = pending[-1]
            needed = [] if key in self._done else _operands_at(*key)
            if missing := [each for each in needed if each not in self._done]:
                pending += missing
            elif pending.pop() not in self._done:
                self._done[key] = self._translated(*key, [self._done[each] for each in needed])
        return self._done[node, index]

    def _translated(
        self, node: Node, index: Index, operands: list[ElementFormulas]
    ) -> ElementFormulas:
        width, values = node.width, [operand.value for operand in operands]
        valid = [operand.is_valid for operand in operands]
        match node.kind:
            case nodes.Move():
                return operands[0]
            case nodes.Undefined():
                return ElementFormulas(z3.BitVecVal(0, width), z3.BoolVal(False))
            case nodes.Choice():
                choice = _chosen(values[0] == 1, operands[1], operands[2])
                return ElementFormulas(choice.value, z3.And(valid[0], choice.is_valid))
            case nodes.Pair(bit):
                return _chosen(_bit(index[bit]), operands[1], operands[0])
            case nodes.Literal(numbers):
                table = [z3.BitVecVal(number, width) for number in numbers]
                for bit in map(_bit, index if len(table) > 1 else ()):
                    pairs = zip(table[::2], table[1::2], strict=True)
                    table = [z3.If(bit, odd, even) for even, odd in pairs]
                return ElementFormulas(table[0], z3.BoolVal(True))
            case nodes.Consecutive(start):
                return ElementFormulas(_number(index, width) + start, z3.BoolVal(True))
            case nodes.Advance(size):
                value = values[0] + resized(values[1], ADDRESS_WIDTH) * size
            case nodes.Ways(op):
                join = z3.And if op is scalars.AND else z3.Or
                is_taken = join([_is_true(operand) for operand in operands])
                return ElementFormulas(resized(is_taken, 1), z3.BoolVal(True))
            case nodes.Apply(op, cannot_wrap):
                value, fits = applied(
                    op, values, width, cannot_wrap or self._premises.is_exact(node)
                )
                valid.append(fits)
                if self._premises.nonnegative and grid_divisor(node):
                    valid.append(values[1] >= 0)
                if op in scalars.DIVISIONS or op is scalars.MULTIPLY:
                    valid.append(self._fact(node, index, value))  # spares Z3 the hardest part
            case nodes.Hinted():
                value = values[0]
                valid.append(self._fact(node, index, value))
            case nodes.Pointwise():
                return self._pointwise(node, operands)
            case _:
                value = self._variable(node, "", index)
                valid.append(self._fact(node, index, value))
                if isinstance(node.kind, nodes.Argument | nodes.GridValue):
                    self.inputs[node] = value
                elif isinstance(node.kind, nodes.Counter) and not node.kind.is_unsigned:
                    valid += [values[0] <= value, value < values[1]]
        return ElementFormulas(value, z3.And(valid))

    def _pointwise(self, node: Node, operands: list[ElementFormulas]) -> ElementFormulas:
        values = [operand.value for operand in operands]
        sorts = [*(value.sort() for value in values), z3.BitVecSort(node.width)]
        value = z3.Function(self._name(node), *sorts)(*values)
        if not isinstance(node.kind, nodes.Loaded):
            return ElementFormulas(value, z3.And([operand.is_valid for operand in operands]))
        self.inputs[node] = value
        is_given = self._premises.nonnegative and is_given_integer(node)
        loaded = ElementFormulas(value, value >= 0 if is_given else z3.BoolVal(True))
        return _chosen(values[1] == 1, loaded, operands[2]) if len(operands) == 3 else loaded

    def _fact(self, node: Node, index: Index, value: Formula) -> Formula:
        fact = self._inference[node]
        if fact is None:
            return z3.BoolVal(False)
        first = tuple(0 if s is not None else i for i, s in zip(index, fact.steps, strict=True))
        return meets(fact, value, self._variable(node, "rest", first), lambda n: _bit(index[n]))

    def _name(self, node: Node) -> str:
        return self._names.setdefault(node, f"{type(node.kind).__name__.lower()}{len(self._names)}")

    def _variable(self, node: Node, suffix: str, index: Index) -> Formula:
        return z3.BitVec("_".join([self._name(node) + suffix, *map(str, index)]), node.width)


def index_of(elements: IndexSet, bits: int) -> Index:
    """Any one of the elements."""
    columns = (elements.origin, *elements.bases)
    return tuple(
        sum((column >> bit & 1) << n for n, column in enumerate(columns)) for bit in range(bits)
    )


def _operands_at(node: Node, index: Index) -> list[tuple[Node, Index]]:
    if isinstance(node.kind, nodes.Move):
        index = tuple(index[wire] if wire >= 0 else int(wire == ONE) for wire in node.kind.wiring)
    elif isinstance(node.kind, nodes.Pair):
        index = index[: node.kind.bit] + index[node.kind.bit + 1 :]
    return [(operand, index) for operand in node.operands]


def _bit(terms: int) -> Formula:
    free = [z3.Bool(f"slot{n - 1}") for n in range(1, terms.bit_length()) if terms >> n & 1]
    total = reduce(z3.Xor, free) if free else z3.BoolVal(False)
    return z3.Not(total) if terms & 1 else total


def _number(index: Index, width: int) -> Formula:
    bits = [resized(_bit(terms), 1) for terms in reversed(index)]
    return resized(z3.Concat(z3.BitVecVal(0, 1), *bits), width) if bits else z3.BitVecVal(0, width)


def _is_true(element: ElementFormulas) -> Formula:
    return z3.And(element.is_valid, element.value == 1)


def _chosen(
    condition: Formula, then: ElementFormulas, otherwise: ElementFormulas
) -> ElementFormulas:
    return ElementFormulas(*(z3.If(condition, a, b) for a, b in zip(then, otherwise, strict=True)))
