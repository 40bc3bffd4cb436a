"""The node of each value of a module, and the conditions under which each op runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import Shape, shape_of
from verifier.ops import scalars
from verifier.ops.functions import entry_functions
from verifier.ops.meanings import asynchronous
from verifier.prover.axes import nodes
from verifier.prover.axes.forms import (
    unit_of,
)
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Node, moved, node_of, postorder

Conditions = tuple[Node, ...]
_pointers_of = remembered()(asynchronous.pointers_of)


class PointerAccess(NamedTuple):
    """The elements that an op reads or writes. A buffer op has `offsets` from a scalar `base`."""

    addresses: Node
    mask: Node | None
    size: int
    base: Node
    offsets: Node | None
    shape: Shape


class Graph:
    """A module's values as nodes, and the conditions of its ops.

    nodes:      for the values that are numbers, pointers or tensors of those
    incoming:   the values that each `Merge` may take; a carried value's first comes first
    guards:     the branches, loops and asserts that must let an op run
    conditions: those, and the assumes that are then true
    loops:      the counter of the loop that carries a `Merge`, or that gives it as a result
    calls:      the calls of functions that have a body
    functions:  the name of the function that holds each op
    makers:     the op that gives or holds each load and opaque value, and its place in that op
    """

    def __init__(self, module: Module) -> None:
        self.module, self.entries = module, entry_functions(module)
        self.nodes: dict[Value, Node] = {}
        self.incoming: dict[Node, list[Node]] = defaultdict(list)
        self.conditions: dict[Op, Conditions] = {}
        self.guards: dict[Op, Conditions] = {}
        self.loops: dict[Node, Node] = {}
        self.functions: dict[Op, str] = {}
        self.calls: list[Op] = []
        self.makers: dict[Node, tuple[Op, object]] = {}

    def below(self, node: Node) -> Sequence[Node]:
        """The nodes from which a node's value comes."""
        return self.incoming[node] if isinstance(node.kind, nodes.Merge) else node.operands

    def slice_of(self, roots: Iterable[Node]) -> list[Node]:
        return postorder(roots, self.below)

    def entries_reaching(self, op: Op) -> list[str]:
        """The entry functions that may run the op."""
        return [self.functions[op]] if self.functions[op] in self.entries else self.entries

    def name_of(self, node: Node) -> str:
        named = (value for value, held in self.nodes.items() if nodes.unhinted(held) is node)
        return next((value.name for value in named), "a value")

    def access_of(self, op: Op) -> PointerAccess | None:
        """The op's access through pointers; None if it has none, or its operands have no nodes."""
        place = _pointers_of(op.form)
        if place is None or any(op.operands[n] not in self.nodes for n in place if n is not None):
            return None
        base, size = self.nodes[op.operands[place.base]], unit_of(op.operands[place.base].type)
        offsets, mask = (None if n is None else self.nodes[op.operands[n]] for n in place[1:])
        addresses = base
        if offsets is not None:
            operands = moved(base, (), offsets.bits), offsets
            addresses = node_of(nodes.Advance(size), operands, ADDRESS_WIDTH, offsets.bits)
        if (mask and mask.bits != addresses.bits) or (offsets and base.bits):
            return None
        shape = shape_of(op.operands[place.base if place.offsets is None else place.offsets].type)
        return PointerAccess(addresses, mask, size, base, offsets, shape)

    @cached_property
    def accesses(self) -> dict[Op, PointerAccess]:
        ops = [op for op in self.conditions if _pointers_of(op.form)]
        return {op: access for op in ops if (access := self.access_of(op))}


def is_entered(counter: Node) -> Node:
    """The condition that the counter's loop runs at least once."""
    assert isinstance(counter.kind, nodes.Counter)
    below = scalars.INTEGER_PREDICATES["ult" if counter.kind.is_unsigned else "slt"]
    return node_of(nodes.Apply(below), counter.operands[:2], 1)
