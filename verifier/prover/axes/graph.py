"""The node of each value of a module, and the conditions under which each op runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.cfg import immediate_dominators, predecessors
from verifier.ir.module import Block, Module, Op, Region, Value
from verifier.ir.types import Shape, shape_of
from verifier.ops import meanings, scalars
from verifier.ops.attributes import has_axis_claims
from verifier.ops.functions import argument_attributes, entry_functions
from verifier.prover.axes import nodes
from verifier.prover.axes.forms import (
    extent_of,
    hint_of,
    is_integer,
    kind_of,
    reordering_of,
    unit_of,
)
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Node, literal, moved, node_of, postorder

Conditions = tuple[Node, ...]


class _Path(NamedTuple):
    """What is true at a point of a function. The `guards` are the part that leads there."""

    conditions: Conditions = ()
    guards: Conditions = ()

    def under(self, guards: Conditions) -> _Path:
        return _Path(self.conditions + guards, self.guards + guards)


class Access(NamedTuple):
    """The elements that an op reads or writes. A buffer op has `offsets` from a scalar `base`."""

    addresses: Node
    mask: Node | None
    size: int
    base: Node
    offsets: Node | None
    shape: Shape


class Graph:
    """
    nodes:      for the values that are numbers, pointers or tensors of those
    incoming:   the values that each `Merge` may take; a carried value's first comes first
    guards:     the branches, loops and asserts that must let an op run
    conditions: those, and the assumes that are then true
    loops:      the counter of the loop that carries a `Merge`, or that gives it as a result
    calls:      the calls of functions that have a body
    functions:  the name of the function that holds each op
    """

    def __init__(self, module: Module) -> None:
        self.module, self.entries = module, entry_functions(module)
        self.nodes: dict[Value, Node] = {}
        self.incoming: dict[Node, list[Node]] = defaultdict(list)
        self.conditions: dict[Op, Conditions] = {}
        self.guards: dict[Op, Conditions] = {}
        self.loops: dict[Node, Node] = {}
        self.functions: dict[Op, str] = {}
        self._ordinals: Counter[object] = Counter()
        self.calls: list[Op] = []
        self._function, self._is_repeated = "", False
        returns = {name: self._read_function(name, op) for name, op in module.functions.items()}
        for call in self.calls:
            assert isinstance(call.form.meaning, meanings.Call)
            name = call.form.meaning.callee
            if name not in self.entries:
                self._flow(call.operands, module.functions[name].regions[0][0].arguments)
            for exit_ in returns[name]:
                self._flow(exit_.operands, call.results)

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

    def access_of(self, op: Op) -> Access | None:
        """None if the op has no such access, or has operands that are not understood."""
        place = meanings.pointers_of(op.form)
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
        return Access(addresses, mask, size, base, offsets, shape)

    @cached_property
    def accesses(self) -> dict[Op, Access]:
        forms = set(filter(meanings.pointers_of, self.module.forms))
        ops = (op for op in self.conditions if op.form in forms)
        return {op: access for op in ops if (access := self.access_of(op))}

    def _read_function(self, name: str, function: Op) -> list[Op]:
        if not (function.regions and function.regions[0]):
            return []
        self._function, self._is_repeated = name, name not in self.entries
        for position, value in enumerate(function.regions[0][0].arguments):
            if name not in self.entries:
                self._leaf(value, nodes.Merge, f"parameter {position}")
            elif extent := extent_of(value.type):
                kind = nodes.Argument(name, position, is_integer(value.type))
                self.nodes[value] = node_of(kind, (), *extent)
            self._hint(value, hint_of(argument_attributes(function, position), value.type))
        return self._read_region(function.regions[0], _Path())

    def _read_region(self, region: Region, path: _Path) -> list[Op]:
        """Returns the ops that leave the region. The arguments of its entry are already read."""
        if len(region) == 1:
            self._read_block(region[0], path)
        elif region:
            self._read_blocks(region, path)
        ends = [op for block in region for op in block.ops[-1:] if op in self.conditions]
        return [op for op in ends if isinstance(op.form.meaning, meanings.Yield)]

    def _read_blocks(self, region: Region, path: _Path) -> None:
        sources, by_label = predecessors(region), {block.label: block for block in region}
        at_end: dict[Block, _Path] = {}
        was_repeated = self._is_repeated
        for block, dominator in immediate_dominators(region).items():
            if block is not region[0]:
                self._is_repeated = True
                path = at_end[dominator]
                if sources[block] == [dominator]:
                    path = path.under(self._edge_condition(dominator.ops[-1], block))
                ends = [source.ops[-1].form.meaning for source in sources[block]]
                is_plain = all(isinstance(end, meanings.Branch) for end in ends)
                for value in block.arguments:
                    self._leaf(value, nodes.Merge if is_plain else nodes.Opaque, "block argument")
            at_end[block] = self._read_block(block, path)
        self._is_repeated = was_repeated
        for end in (op for block in at_end for op in block.ops[-1:]):
            if isinstance(end.form.meaning, meanings.Branch):
                for label, passed in zip(end.successors, end.form.meaning.arguments, strict=False):
                    self._flow([end.operands[n] for n in passed], by_label[label].arguments)

    def _edge_condition(self, end: Op, target: Block) -> Conditions:
        branch = end.form.meaning
        if not isinstance(branch, meanings.Branch) or branch.condition is None:
            return ()
        return self._truth(end.operands[branch.condition], end.successors[0] == target.label)

    def _truth(self, value: Value, holds: bool = True) -> Conditions:
        node = self.nodes.get(value)
        if node is None or (node.width, node.bits) != (1, 0):
            return ()
        return (node if holds else node_of(nodes.Apply(scalars.XOR), (node, literal(1, 1)), 1),)

    def _read_block(self, block: Block, path: _Path) -> _Path:
        for op in block.ops:
            self.conditions[op], self.guards[op] = path
            self.functions[op] = self._function
            if op.regions:
                self._read_control(op, path)
            elif op.results or isinstance(op.form.meaning, meanings.Call):
                self._read_op(op)
            elif isinstance(op.form.meaning, meanings.Assume):
                path = path._replace(conditions=path.conditions + self._truth(op.operands[0]))
            elif isinstance(op.form.meaning, meanings.Assert):
                path = path.under(self._truth(op.operands[0]))
            for result in op.results:
                if result not in self.nodes and extent_of(result.type):
                    self._leaf(result, nodes.Opaque, op.name, op.operands)
            if op.form.attributes and has_axis_claims(op.form.attributes):
                for result in op.results:
                    self._hint(result, hint_of(op.form.attributes, result.type))
        return path

    def _read_op(self, op: Op) -> None:
        meaning, known = op.form.meaning, self.nodes
        if isinstance(meaning, meanings.Call):
            callee = self.module.functions.get(meaning.callee)
            if callee and callee.regions and callee.regions[0]:
                self.calls.append(op)
                for result in op.results:
                    self._leaf(result, nodes.Merge, f"result of {meaning.callee}", op.operands)
        elif isinstance(meaning, meanings.Identity) or getattr(meaning, "gives_operands", False):
            self._alias(op.operands, op.results)
        elif not self._is_well_typed(op) or not (extent := extent_of(op.results[0].type)):
            return
        elif kind := kind_of(op.form):
            operands = tuple([known[value] for value in op.operands])
            if isinstance(kind, nodes.Choice) and operands[0].bits != extent.bits:
                operands = (moved(operands[0], (), extent.bits), *operands[1:])
            is_copy = isinstance(kind, nodes.Apply) and kind.op is scalars.BITCAST
            known[op.results[0]] = operands[0] if is_copy else node_of(kind, operands, *extent)
        elif isinstance(meaning, meanings.Reindex) and meaning.maps:
            for result, wiring in zip(op.results, meaning.maps, strict=False):
                if known[op.operands[0]].width == extent.width:
                    known[result] = moved(known[op.operands[0]], wiring, extent.bits)
        elif isinstance(meaning, meanings.Reorder) and (wiring := reordering_of(op.form)):
            source, *others = (known[value] for value in op.operands)
            if others:
                source = node_of(nodes.Pair(source.bits), (source, *others), *extent)
            known[op.results[0]] = moved(source, wiring, extent.bits)
        elif isinstance(meaning, meanings.Read) and not meaning.is_volatile:
            self._read_load(op, meaning)

    def _is_well_typed(self, op: Op) -> bool:
        """Whether each operand has a node of the type that the op says. Faulty IR may not."""
        for value, type_ in zip(op.operands, op.form.operand_types, strict=False):
            node = self.nodes.get(value)
            if node is None or (node.width, node.bits) != extent_of(type_):
                return False
        return True

    def _read_load(self, op: Op, read: meanings.Read) -> None:
        access, extent = self.access_of(op), extent_of(op.results[0].type)
        if access and extent and extent.bits == access.addresses.bits:
            fill = [self.nodes[op.operands[read.other]]] if isinstance(read.other, int) else []
            operands = (access.addresses, *([access.mask, *fill] if access.mask else ()))
            kind = nodes.Loaded(self._ordinal(operands), is_integer(op.results[0].type))
            self.nodes[op.results[0]] = node_of(kind, operands, *extent, self._is_repeated)

    def _read_control(self, op: Op, path: _Path) -> None:
        meaning, was_repeated = op.form.meaning, self._is_repeated
        entries = [region[0].arguments if region else [] for region in op.regions]
        if isinstance(meaning, meanings.If) and len(op.operands) == 1:
            self._read_if(op, path)
            return
        if isinstance(meaning, meanings.Fork):
            for arguments in entries[1:]:
                self._alias(op.operands, arguments)
        elif not isinstance(meaning, meanings.Inline):
            self._is_repeated = True
        if isinstance(meaning, meanings.For) and self._is_well_formed_loop(op):
            self._read_for(op, meaning, path)
        elif isinstance(meaning, meanings.While) and len(op.regions) == 2 and all(op.regions):
            self._read_while(op, path)
        else:
            for value in (value for arguments in entries for value in arguments):
                if value not in self.nodes:
                    self._leaf(value, nodes.Opaque, f"argument of {op.name}")
            exits = [self._read_region(region, path) for region in op.regions]
            if isinstance(meaning, meanings.Fork | meanings.Inline) and len(exits[0]) == 1:
                self._alias(exits[0][0].operands, op.results)
        self._is_repeated = was_repeated

    def _read_if(self, op: Op, path: _Path) -> None:
        arms = [
            self._read_region(region, path.under(self._truth(op.operands[0], is_then)))
            for region, is_then in zip(op.regions, (True, False), strict=False)
        ]
        truth = self._truth(op.operands[0])
        if truth and [len(exits) for exits in arms] == [1, 1]:
            yielded = zip(op.results, arms[0][0].operands, arms[1][0].operands, strict=False)
            for result, *values in yielded:
                held, extent = (
                    [n for v in values if (n := self.nodes.get(v))],
                    extent_of(result.type),
                )
                if extent and [(node.width, node.bits) for node in held] == [extent] * 2:
                    operands = (moved(truth[0], (), extent.bits), *held)
                    self.nodes[result] = node_of(nodes.Choice(), operands, *extent)

    def _is_well_formed_loop(self, op: Op) -> bool:
        arguments = op.regions[0][0].arguments if op.regions[0] else []
        bounds = [self.nodes.get(value) for value in op.operands[:3]]
        extent = extent_of(arguments[0].type) if arguments else None
        return bool(extent) and [n and (n.width, n.bits) for n in bounds] == [extent] * 3

    def _read_for(self, op: Op, loop: meanings.For, path: _Path) -> None:
        bounds = tuple(self.nodes[value] for value in op.operands[:3])
        kind = nodes.Counter(loop.is_unsigned, self._ordinal(bounds))
        index, *carried = op.regions[0][0].arguments
        counter = self.nodes[index] = node_of(kind, bounds, bounds[0].width, 0, True)
        for role, values in (("carried", carried), ("loop result", op.results)):
            for value, first in zip(values, op.operands[3:], strict=False):
                if node := self._leaf(value, nodes.Merge, role, [index, first]):
                    self.loops[node] = counter
            self._flow(op.operands[3:], values)
        for exit_ in self._read_region(op.regions[0], path.under((is_entered(counter),))):
            self._flow(exit_.operands, carried)
            self._flow(exit_.operands, op.results)

    def _read_while(self, op: Op, path: _Path) -> None:
        tested, carried = (region[0].arguments for region in op.regions)
        for role, values in (("tested", tested), ("carried", carried), ("result", op.results)):
            for value in values:
                self._leaf(value, nodes.Merge, role, op.operands)
        self._flow(op.operands, tested)
        tests = self._read_region(op.regions[0], path)
        for test in tests:
            self._flow(test.operands[1:], op.results)
            self._flow(test.operands[1:], carried)
        if len(tests) == 1 and tests[0].operands:
            path = path.under(self._truth(tests[0].operands[0]))
            self._alias(tests[0].operands[1:], carried)
        for exit_ in self._read_region(op.regions[1], path):
            self._flow(exit_.operands, tested)

    def _ordinal(self, key: object) -> tuple[str, int]:
        """Tells apart the leaves that would otherwise be one node."""
        self._ordinals[self._function, key] += 1
        return self._function, self._ordinals[self._function, key]

    def _leaf(
        self, value: Value, kind: type[nodes.Opaque], role: str, sources: Sequence[Value] = ()
    ) -> Node | None:
        extent = extent_of(value.type)
        if extent is None:
            return None
        held = tuple([self.nodes[source] for source in sources if source in self.nodes])
        leaf = kind(role, held, self._ordinal((role, held, extent)))
        self.nodes[value] = node_of(leaf, (), *extent, self._is_repeated)
        return self.nodes[value]

    def _hint(self, value: Value, hint: nodes.Hinted | None) -> None:
        if hint and (node := self.nodes.get(value)):
            self.nodes[value] = node_of(hint, (node,), node.width, node.bits)

    def _alias(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source, target in zip(sources, targets, strict=False):
            node = self.nodes.get(source)
            if node and (node.width, node.bits) == extent_of(target.type):
                self.nodes[target] = node

    def _flow(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for position, target in enumerate(targets):
            merge = nodes.unhinted(self.nodes[target]) if target in self.nodes else None
            if merge is None or not isinstance(merge.kind, nodes.Merge):
                continue
            node = self.nodes.get(sources[position]) if position < len(sources) else None
            if node is None or (node.width, node.bits) != (merge.width, merge.bits):
                misfit = nodes.Opaque("misfit", (merge,), ("", 0))
                node = node_of(misfit, (), merge.width, merge.bits, True)
            self.incoming[merge].append(node)


def is_entered(counter: Node) -> Node:
    """The condition that the counter's loop runs at least once."""
    assert isinstance(counter.kind, nodes.Counter)
    below = scalars.INTEGER_PREDICATES["ult" if counter.kind.is_unsigned else "slt"]
    return node_of(nodes.Apply(below), counter.operands[:2], 1)


@remembered(4)
def graph_of(module: Module) -> Graph:
    """A snapshot's graph serves as one pass's after and the next one's before."""
    return Graph(module)
