"""What can be asked of a value's elements. Facts, Z3 and concrete runs each check all of these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from verifier.core.integers import signed, signed_limits
from verifier.encodings.gf2 import Matrix, identity, log2
from verifier.encodings.layout import LinearLayout
from verifier.ir.module import Op
from verifier.ir.types import Shape
from verifier.prover.axes.facts import Fact, trailing_zeros
from verifier.prover.axes.nodes import Hinted, Node


class IndexSet(NamedTuple):
    """The indices that are `origin` XOR any choice of the `bases`."""

    bases: Matrix
    origin: int = 0

    @property
    def free_bits(self) -> int:
        return reduce(or_, self.bases, 0)


@dataclass(frozen=True)
class Requirement:
    """A claim on those `elements` of `node` that `mask` lets through. `fault` says it is false."""

    node: Node
    elements: IndexSet
    mask: Node | None
    fault: str

    @property
    def roots(self) -> tuple[Node, ...]:
        return (self.node, self.mask) if self.mask else (self.node,)

    def follows_from(self, fact: Fact) -> bool:
        raise NotImplementedError


@dataclass(frozen=True)
class Spaced(Requirement):
    """The element at each index XOR `flip` is the one at that index plus `distance`."""

    flip: int
    distance: int

    def follows_from(self, fact: Fact) -> bool:
        total, free, origin = 0, self.elements.free_bits, self.elements.origin
        for bit, step in enumerate(fact.steps):
            if self.flip >> bit & 1:
                if step is None or (step and free >> bit & 1):
                    return False
                total += -step if origin >> bit & 1 else step
        return signed(total - self.distance, fact.width) == 0


@dataclass(frozen=True)
class Multiple(Requirement):
    """Each element has `zeros` low bits that are zero."""

    zeros: int

    def follows_from(self, fact: Fact) -> bool:
        free, origin = self.elements.free_bits, self.elements.origin
        fixed = {bit for bit in range(len(fact.steps)) if not free >> bit & 1}
        fact = fact.with_steps_on(fixed)
        start = fact.residue + sum(fact.steps[bit] or 0 for bit in fixed if origin >> bit & 1)
        return min(fact.zeros, trailing_zeros(start, fact.width)) >= min(self.zeros, fact.width)


@dataclass(frozen=True)
class Bounded(Requirement):
    """Each element, read as signed, lies between `low` and `high`."""

    low: int
    high: int

    def follows_from(self, fact: Fact) -> bool:
        return self.low <= fact.low and fact.high <= self.high


class Promise(NamedTuple):
    """A requirement that is known to hold wherever the `conditions` do."""

    conditions: tuple[Node, ...]
    requirement: Requirement


class Question(NamedTuple):
    """Whether all the requirements hold each time that `op` runs.

    `shape` and `layout` serve to describe a witness. If the requirements are only a part of the
    claim, `left_out` says why, and they can refute it but not prove it. `met_before` has
    ops of the pass's before, each with a requirement that a witness must meet there.
    """

    op: Op
    requirements: tuple[Requirement, ...]
    shape: Shape = ()
    layout: LinearLayout | None = None
    promises: tuple[Promise, ...] = ()
    left_out: str = ""
    met_before: tuple[tuple[Op, Requirement], ...] = ()

    @property
    def roots(self) -> list[Node]:
        return list(dict.fromkeys(root for each in self.requirements for root in each.roots))


def all_elements(node: Node, but: Sequence[int] = ()) -> IndexSet:
    """The elements whose index has the bits of `but` clear."""
    return IndexSet(tuple(basis for basis in identity(node.bits) if log2(basis) not in but))


def anything(node: Node, mask: Node | None = None) -> Requirement:
    """A requirement that any value meets, for a question about premises alone."""
    return Bounded(node, all_elements(node), mask, "", *signed_limits(node.width))


def is_true(condition: Node, fault: str) -> Requirement:
    return Bounded(condition, all_elements(condition), None, fault, -1, -1)


def first_bits(bits: range, length: int) -> range:
    """The bits of the index that count within a group of `length` along an axis."""
    return bits[: trailing_zeros(length, len(bits))]


def hint_requirements(
    node: Node, hint: Hinted, groups: Sequence[range], is_promise: bool = False
) -> Iterator[Requirement]:
    """What a hint says of `node`. `groups` has the bits of a consecutive group along each axis.

    Triton reads divisibility as that of the first element of each group. Users give it for every
    axis of a tile whose rows are consecutive, where it can only hold at the start of a row. So a
    user's promise is read as one on the elements that start a group along all axes.
    """
    for axis, group in zip(hint.axes, groups, strict=True):
        for n, bit in enumerate(first_bits(axis.bits, axis.contiguity or 1)):
            fault = f"the elements are not consecutive in groups of {axis.contiguity}"
            yield Spaced(node, all_elements(node, [bit]), None, fault, 1 << bit, hint.unit << n)
        for bit in first_bits(axis.bits, axis.constancy):
            fault = f"the elements are not equal in groups of {axis.constancy}"
            yield Spaced(node, all_elements(node, [bit]), None, fault, 1 << bit, 0)
        if zeros := trailing_zeros(axis.divisibility, node.width):
            inner = [bit for each in groups for bit in each] if is_promise else group
            fault = f"the value is not a multiple of {1 << zeros}"
            yield Multiple(node, all_elements(node, inner), None, fault, zeros)
