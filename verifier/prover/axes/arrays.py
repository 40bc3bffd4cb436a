"""Nodes and requirements on plain numbers, for whole tensors. Importing this imports numpy."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verifier.core.integers import signed
from verifier.encodings import gf2
from verifier.ops import scalars
from verifier.ops.array_integers import ArrayIntegers
from verifier.ops.index_maps import ONE
from verifier.prover.axes import nodes
from verifier.prover.axes.inference import Premises, grid_divisor
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Node
from verifier.prover.axes.requirements import Bounded, IndexSet, Multiple, Requirement, Spaced
from verifier.prover.axes.transfer import WRAPPING

Array: TypeAlias = "np.ndarray[Any, Any]"
# An element's state. One that is `EXCLUDED` comes from a step that breaks a premise, whatever
# else goes into it.
KNOWN, UNKNOWN, EXCLUDED = 0, 1, 2
MOST_BITS = 20
_GIVEN = (nodes.Argument, nodes.GridValue, nodes.Loaded, nodes.Counter, nodes.Merge)
_GUESSES = (0, 1, 2, 3, 7, 256, 1024, 4096)


class Numbers(NamedTuple):
    """A tensor's signed numbers and their states, in row-major order. A splat has one of each."""

    data: Array
    states: Array

    def at(self, indices: Array) -> Numbers:
        return Numbers(*(each[indices] if len(each) > 1 else each for each in self))

    def where(self, condition: Numbers, otherwise: Numbers) -> Numbers:
        pairs = zip(self, otherwise, strict=True)
        data, states = (np.where(condition.data != 0, a, b) for a, b in pairs)
        return Numbers(data, np.where(condition.states == KNOWN, states, condition.states))

    def marked(self, elements: Array, state: int) -> Numbers:
        """Gives the state to those of the elements that are known."""
        return Numbers(self.data, np.where(elements & (self.states == KNOWN), state, self.states))

    @property
    def scalar(self) -> int | None:
        return int(self.data[0]) if self.states[0] == KNOWN else None


def known(data: Sequence[int] | Array) -> Numbers:
    return Numbers(np.asarray(data, np.int64), np.zeros(1, np.int8))


NOT_KNOWN = Numbers(np.zeros(1, np.int64), np.full(1, UNKNOWN, np.int8))


def wrapped(data: Array, width: int) -> Array:
    if data.dtype == object:
        half = 1 << width - 1
        return np.asarray((data + half) % (2 * half) - half, np.int64)
    return data.astype(np.int64) << 64 - width >> 64 - width


def computed(node: Node, operands: list[Numbers], premises: Premises) -> Numbers:
    """The value of a node that depends on nothing but its operands."""
    if node.bits > MOST_BITS or node.width > ADDRESS_WIDTH:
        return NOT_KNOWN
    match node.kind:
        case nodes.Literal(numbers):
            return known(numbers)
        case nodes.Consecutive(start):
            return known(wrapped(np.arange(1 << node.bits) + start, node.width))
        case nodes.Apply():
            return _applied(node, node.kind, operands, premises)
        case nodes.Advance(size):
            pointers, offsets = operands
            states = np.maximum(pointers.states, offsets.states)
            return Numbers(pointers.data + offsets.data * size, states)
        case nodes.Choice():
            condition, then, otherwise = operands
            return then.where(condition, otherwise)
        case nodes.Move(wiring) if wiring:
            matrix = [
                sum(1 << n for n, w in enumerate(wiring) if w == bit) for bit in range(node.bits)
            ]
            origin = sum(1 << n for n, wire in enumerate(wiring) if wire == ONE)
            return operands[0].at(gf2.apply_wordwise(matrix, np.arange(1 << node.bits)) | origin)
        case nodes.Move() | nodes.Hinted():
            return operands[0]
        case nodes.Pair(bit):
            index = np.arange(1 << node.bits)
            inner = index >> bit + 1 << bit | index & (1 << bit) - 1
            return operands[1].at(inner).where(known(index >> bit & 1), operands[0].at(inner))
    return NOT_KNOWN


def _applied(node: Node, kind: nodes.Apply, operands: list[Numbers], premises: Premises) -> Numbers:
    op, machine = kind.op, ArrayIntegers(node.operands[0].width)
    numbers = [operand.data for operand in operands]
    states = np.maximum(operands[0].states, operands[-1].states)
    # A left shift gives the same bits either way, and overflows as a signed product does.
    is_unsigned = not op.signed and op is not scalars.SHIFT_LEFT
    is_small = all(
        each.min() >= -(2**31) * (not is_unsigned) and each.max() < 2**31 for each in numbers
    )
    if not is_small or (machine.width > 32 and op is scalars.SHIFT_LEFT):
        numbers = [each.astype(object) for each in numbers]
        numbers = [each % (1 << machine.width) if is_unsigned else each for each in numbers]
    if op.defined:
        is_defined = np.asarray(op.defined(machine, *numbers), bool)
        states = np.maximum(states, ~is_defined * UNKNOWN)
        numbers[1] = np.where(is_defined, numbers[1], 1)
    exact = np.asarray(op.define(machine, *numbers))
    result = Numbers(wrapped(exact, node.width), states)
    if op in WRAPPING and (kind.cannot_wrap or premises.is_exact(node)):
        result = result.marked(result.data != exact, UNKNOWN if kind.cannot_wrap else EXCLUDED)
    if premises.nonnegative and grid_divisor(node):
        result = result.marked(operands[1].data < 0, EXCLUDED)
    return result


def hold_by_chance(conditions: Sequence[Node]) -> bool:
    """Whether scalar conditions are all true for some random numbers in place of what they read."""

    def operands(node: Node) -> Sequence[Node]:
        return () if isinstance(node.kind, _GIVEN) else node.operands

    random, values = Random(0), dict[Node, Numbers]()
    for node in nodes.postorder(conditions, operands):
        if node.bits:
            values[node] = NOT_KNOWN
        elif isinstance(node.kind, _GIVEN):
            values[node] = known(wrapped(np.array(random.choices(_GUESSES, k=32)), node.width))
        else:
            values[node] = computed(node, [values[each] for each in node.operands], Premises())
    holds = np.ones(1, bool)
    for data, states in map(values.__getitem__, conditions):
        holds = holds & (data != 0) & (states == KNOWN)
    return bool(holds.any())


class WrongElements(NamedTuple):
    """The indices of the one or two elements that break a requirement, and what they hold."""

    indices: tuple[int, ...]
    values: tuple[int, ...]


def indices_of(elements: IndexSet) -> Array:
    indices = np.array([elements.origin])
    for basis in elements.bases:
        if not (indices == elements.origin ^ basis).any():
            indices = np.concatenate([indices, indices ^ basis])
    return np.sort(indices)


def is_on(mask: Numbers | None, indices: Array) -> Array:
    """Which of these elements are known to be let through."""
    data, states = mask.at(indices) if mask else known([1])
    return np.broadcast_to((data != 0) & (states == KNOWN), indices.shape)


def violation(
    requirement: Requirement, value: Numbers, mask: Numbers | None
) -> WrongElements | None:
    """The first elements that are known to break the requirement."""
    if requirement.node.bits > MOST_BITS:
        return None
    indices = [indices_of(requirement.elements)]
    if isinstance(requirement, Spaced):
        indices.append(indices[0] ^ requirement.flip)
    parts = [value.at(each) for each in indices]
    data = [np.broadcast_to(part.data, indices[0].shape) for part in parts]
    if isinstance(requirement, Spaced):
        distance = signed(requirement.distance, requirement.node.width)
        is_wrong = wrapped(data[1] - data[0], min(requirement.node.width, 64)) != distance
    elif isinstance(requirement, Multiple):
        is_wrong = wrapped(data[0], min(requirement.zeros, 64)) != 0
    else:
        assert isinstance(requirement, Bounded)
        is_wrong = (data[0] < requirement.low) | (data[0] > requirement.high)
    is_wrong &= is_on(mask, indices[0]) & (np.maximum(parts[0].states, parts[-1].states) == KNOWN)
    if not is_wrong.any():
        return None
    first = is_wrong.argmax()
    return WrongElements(*(tuple(int(each[first]) for each in side) for side in (indices, data)))


def exclusion(
    requirement: Requirement, value: Numbers, mask: Numbers | None
) -> WrongElements | None:
    """The first element of the requirement that is `EXCLUDED`."""
    if not (value.states == EXCLUDED).any():
        return None
    indices = indices_of(requirement.elements)
    found = indices[is_on(mask, indices) & (value.at(indices).states == EXCLUDED)][:1]
    return WrongElements((int(found[0]),), (int(value.at(found).data[0]),)) if len(found) else None
