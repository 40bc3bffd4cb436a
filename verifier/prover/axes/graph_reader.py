"""Reads a module into a `Graph`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.ir.cfg import Dominators, can_be_bypassed, immediate_dominators, predecessors
from verifier.ir.module import Block, Form, Module, Op, Region, Value
from verifier.ops import scalars
from verifier.ops.functions import argument_attributes
from verifier.ops.meanings import control_flow, on_memory, on_tensors
from verifier.prover.axes import nodes
from verifier.prover.axes.forms import (
    extent_of,
    hint_of,
    holds_integers,
    kind_of,
    reordering_of,
    result_hints,
)
from verifier.prover.axes.graph import Conditions, Graph, is_entered
from verifier.prover.axes.nodes import Node, literal, moved, node_of


class _Path(NamedTuple):
    """What is true at a point of a function. The `guards` are the part that leads there."""

    conditions: Conditions = ()
    guards: Conditions = ()

    def under(self, guards: Conditions) -> _Path:
        return _Path(self.conditions + guards, self.guards + guards)


@remembered()
def _results_of(form: Form) -> dict[tuple[Node | None, ...], Node]:
    """The result that a form has for the operands that it was given so far, if they decide it.

    Most ops of a snapshot are in the one before, and are read by one look-up here.
    """
    return {}


@remembered(2)
def _dominators_of(blocks: tuple[Block, ...]) -> Dominators:
    return Dominators(list(blocks))


def _combined(op: scalars.ScalarOp, first: Node, second: Node) -> Node:
    return node_of(nodes.Ways(op), (first, second), 1)


class _Reader:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._nodes = graph, graph.nodes
        self._ordinals: Counter[object] = Counter()
        self._maker: tuple[Op, object] | None = None  # of the leaves that are being read
        self._function, self._is_repeated = "", False

    def read(self) -> Graph:
        graph, functions = self._graph, self._graph.module.functions
        returns = {name: self._read_function(name, op) for name, op in functions.items()}
        for call in graph.calls:
            assert isinstance(call.form.meaning, control_flow.Call)
            name = call.form.meaning.callee
            if name not in graph.entries:
                self._flow(call.operands, functions[name].regions[0][0].arguments)
            for exit_ in returns[name]:
                self._flow(exit_.operands, call.results)
        return graph

    def _read_function(self, name: str, function: Op) -> list[Op]:
        if not (function.regions and function.regions[0]):
            return []
        self._function, self._is_repeated = name, name not in self._graph.entries
        self._maker = None
        for position, value in enumerate(function.regions[0][0].arguments):
            if name not in self._graph.entries:
                self._leaf(value, nodes.Merge, f"parameter {position}")
            elif extent := extent_of(value.type):
                kind = nodes.Argument(name, position, holds_integers(value.type))
                self._nodes[value] = node_of(kind, (), *extent)
            self._hint(value, hint_of(argument_attributes(function, position), value.type))
        return self._read_region(function, function.regions[0], _Path())

    def _read_region(self, holder: Op, region: Region, path: _Path) -> list[Op]:
        """Returns the ops that leave the region. The arguments of its entry are already read."""
        if len(region) == 1:
            self._read_block(region[0], path)
        elif region:
            self._read_blocks(holder, region, path)
        ends = [op for block in region for op in block.ops[-1:] if op in self._graph.conditions]
        return [op for op in ends if isinstance(op.form.meaning, control_flow.Yield)]

    def _read_blocks(self, holder: Op, region: Region, path: _Path) -> None:
        sources, by_label = predecessors(region), {block.label: block for block in region}
        at_end: dict[Block, _Path] = {}
        was_repeated = self._is_repeated
        for block, dominator in immediate_dominators(region).items():
            if block is not region[0]:
                self._is_repeated, self._maker = True, (holder, region.index(block))
                path = at_end[dominator]
                if sources[block] == [dominator]:
                    entered = self._first_test(region, sources[dominator], dominator, block)
                    path = path.under(entered + self._edge_condition(dominator.ops[-1], block))
                elif can_be_bypassed(region, dominator, block):
                    path = path.under(self._either_way(sources[block], block, at_end, path))
                ends = [source.ops[-1].form.meaning for source in sources[block]]
                is_plain = all(isinstance(end, control_flow.Branch) for end in ends)
                for value in block.arguments:
                    self._leaf(value, nodes.Merge if is_plain else nodes.Opaque, "block argument")
            at_end[block] = self._read_block(block, path)
        self._is_repeated = was_repeated
        for end in (op for block in at_end for op in block.ops[-1:]):
            if isinstance(end.form.meaning, control_flow.Branch):
                for label, passed in zip(end.successors, end.form.meaning.arguments, strict=False):
                    self._flow([end.operands[n] for n in passed], by_label[label].arguments)

    def _either_way(
        self, sources: list[Block], block: Block, at_end: dict[Block, _Path], common: _Path
    ) -> Conditions:
        """That the block is entered from one of its `sources`, beyond the guards in `common`."""
        if not all(source in at_end for source in sources):
            return self._unknown_guard("entry of a loop")
        ways = [
            at_end[each].guards[len(common.guards) :] + self._edge_condition(each.ops[-1], block)
            for each in sources
        ]
        if len(set(sources)) < len(sources) or not all(ways):
            return self._unknown_guard("branch")
        both, either = (partial(_combined, op) for op in (scalars.AND, scalars.OR))
        return (reduce(either, [reduce(both, way) for way in ways]),)

    def _unknown_guard(self, role: str) -> Conditions:
        """Stands for a condition that is not modelled, so that what it guards stays guarded."""
        return (self._made(node_of(nodes.Opaque(role, (), self._ordinal(role)), (), 1, 0, True)),)

    def _first_test(
        self, region: Region, sources: list[Block], head: Block, body: Block
    ) -> Conditions:
        """That a counted loop, as plain branches, runs at least once: the guard of its `scf.for`.

        Every back edge comes through the body, so the body first runs on the counter's first value.
        """
        if len(head.ops) != 2 or len(sources) != 2 or head.ops[1].successors[0] != body.label:
            return ()
        test, dominators = head.ops[0], _dominators_of(tuple(region))
        truth = self._edge_condition(head.ops[1], body)
        entries = [each.ops[-1] for each in sources if not dominators.dominates(body, each)]
        if len(entries) != 1 or len(test.operands) != 2 or test.results != head.ops[1].operands[:1]:
            return ()
        (counter, upper), jump = test.operands, entries[0]
        is_counted = head.arguments[:1] == [counter] and upper not in head.arguments
        if not (truth and is_counted and jump.operands and jump.successors == (head.label,)):
            return ()
        first, last, kind = (
            self._nodes.get(jump.operands[0]),
            self._nodes.get(upper),
            kind_of(test.form),
        )
        if not (first and last and isinstance(kind, nodes.Apply) and first.width == last.width):
            return ()
        return (node_of(kind, (first, last), 1),)

    def _edge_condition(self, end: Op, target: Block) -> Conditions:
        branch = end.form.meaning
        if not isinstance(branch, control_flow.Branch) or branch.condition is None:
            return ()
        return self._truth(end.operands[branch.condition], end.successors[0] == target.label)

    def _truth(self, value: Value, holds: bool = True) -> Conditions:
        node = self._nodes.get(value)
        if node is None or (node.width, node.bits) != (1, 0):
            return ()
        return (node if holds else node_of(nodes.Apply(scalars.XOR), (node, literal(1, 1)), 1),)

    def _read_block(self, block: Block, path: _Path) -> _Path:
        graph, known = self._graph, self._nodes
        for op in block.ops:
            graph.conditions[op], graph.guards[op] = path
            graph.functions[op] = self._function
            operands, results = tuple(map(known.get, op.operands)), _results_of(op.form)
            if operands in results:
                known[op.results[0]] = results[operands]
                continue
            self._maker = op, None
            is_pure = bool(op.results) and not op.regions and self._read_pure(op)
            if op.regions:
                self._read_control(op, path)
            elif not is_pure:
                path = self._read_effect(op, path)
            for result, hint in zip(op.results, result_hints(op.form), strict=True):
                if result not in known:
                    is_pure, self._maker = False, (op, op.results.index(result))
                    self._leaf(result, nodes.Opaque, op.name, op.operands)
                self._hint(result, hint)
            if is_pure and len(op.results) == 1:
                results[operands] = known[op.results[0]]
        return path

    def _read_pure(self, op: Op) -> bool:
        """Read an op whose results follow from its operands. False for any other."""
        meaning, known, extent = op.form.meaning, self._nodes, extent_of(op.results[0].type)
        if isinstance(meaning, control_flow.Identity) or getattr(meaning, "gives_operands", False):
            self._alias(op.operands, op.results)
            return True
        if extent is None or not self._is_well_typed(op):
            return False
        operands = tuple([known[value] for value in op.operands])
        if kind := kind_of(op.form):
            if isinstance(kind, nodes.Choice) and operands[0].bits != extent.bits:
                operands = (moved(operands[0], (), extent.bits), *operands[1:])
            is_copy = isinstance(kind, nodes.Apply) and kind.op is scalars.BITCAST
            known[op.results[0]] = operands[0] if is_copy else node_of(kind, operands, *extent)
        elif isinstance(meaning, on_tensors.Reindex) and operands[0].width == extent.width:
            for result, wiring in zip(op.results, meaning.maps or (), strict=False):
                if extent_of(result.type) == extent:
                    known[result] = moved(operands[0], wiring, extent.bits)
        elif isinstance(meaning, on_tensors.Reorder) and (order := reordering_of(op.form)):
            pair = nodes.Pair(operands[0].bits)
            source = node_of(pair, operands, *extent) if len(operands) == 2 else operands[0]
            known[op.results[0]] = moved(source, order, extent.bits)
        return op.results[0] in known

    def _read_effect(self, op: Op, path: _Path) -> _Path:
        """Read a load, a call, an assume or an assert. Returns what is true after it."""
        meaning = op.form.meaning
        if isinstance(meaning, control_flow.Assume):
            return path._replace(conditions=path.conditions + self._truth(op.operands[0]))
        if isinstance(meaning, control_flow.Assert):
            return path.under(self._truth(op.operands[0]))
        if isinstance(meaning, control_flow.Call):
            callee = self._graph.module.functions.get(meaning.callee)
            if callee and callee.regions and callee.regions[0]:
                self._graph.calls.append(op)
                for result in op.results:
                    self._leaf(result, nodes.Merge, f"result of {meaning.callee}", op.operands)
        elif isinstance(meaning, on_memory.Read) and not meaning.is_volatile and op.results:
            self._read_load(op, meaning)
        return path

    def _is_well_typed(self, op: Op) -> bool:
        """Whether each operand has a node of the type that the op says. Faulty IR may not."""
        for value, type_ in zip(op.operands, op.form.operand_types, strict=False):
            node = self._nodes.get(value)
            if node is None or (node.width, node.bits) != extent_of(type_):
                return False
        return True

    def _read_load(self, op: Op, read: on_memory.Read) -> None:
        access, extent = self._graph.access_of(op), extent_of(op.results[0].type)
        if access and extent and extent.bits == access.addresses.bits and self._is_well_typed(op):
            fill = [self._nodes[op.operands[read.other]]] if isinstance(read.other, int) else []
            operands = (access.addresses, *([access.mask, *fill] if access.mask else ()))
            kind = nodes.Loaded(self._ordinal(operands), holds_integers(op.results[0].type))
            loaded = node_of(kind, operands, *extent, self._is_repeated)
            self._nodes[op.results[0]] = self._made(loaded)

    def _read_control(self, op: Op, path: _Path) -> None:
        meaning, was_repeated = op.form.meaning, self._is_repeated
        entries = [region[0].arguments if region else [] for region in op.regions]
        if isinstance(meaning, control_flow.If) and len(op.operands) == 1:
            self._read_if(op, path)
            return
        if isinstance(meaning, control_flow.Fork):
            for arguments in entries[1:]:
                self._alias(op.operands, arguments)
        elif not isinstance(meaning, control_flow.Inline):
            self._is_repeated = True
        if isinstance(meaning, control_flow.For) and self._is_well_formed_loop(op):
            self._read_for(op, meaning, path)
        elif isinstance(meaning, control_flow.While) and len(op.regions) == 2 and all(op.regions):
            self._read_while(op, path)
        else:
            for value in (value for arguments in entries for value in arguments):
                if value not in self._nodes:
                    self._leaf(value, nodes.Opaque, f"argument of {op.name}")
            always_runs = isinstance(meaning, control_flow.Fork | control_flow.Inline)
            guards = [() if always_runs else self._unknown_guard(op.name) for _ in op.regions]
            exits = [
                self._read_region(op, region, path.under(guard))
                for region, guard in zip(op.regions, guards, strict=True)
            ]
            if always_runs and len(exits[0]) == 1:
                self._alias(exits[0][0].operands, op.results)
        self._is_repeated = was_repeated

    def _read_if(self, op: Op, path: _Path) -> None:
        arms = [
            self._read_region(op, region, path.under(self._truth(op.operands[0], is_then)))
            for region, is_then in zip(op.regions, (True, False), strict=False)
        ]
        truth = self._truth(op.operands[0])
        if truth and [len(exits) for exits in arms] == [1, 1]:
            yielded = zip(op.results, arms[0][0].operands, arms[1][0].operands, strict=False)
            for result, *values in yielded:
                held, extent = (
                    [n for v in values if (n := self._nodes.get(v))],
                    extent_of(result.type),
                )
                if extent and [(node.width, node.bits) for node in held] == [extent] * 2:
                    operands = (moved(truth[0], (), extent.bits), *held)
                    self._nodes[result] = node_of(nodes.Choice(), operands, *extent)

    def _is_well_formed_loop(self, op: Op) -> bool:
        arguments = op.regions[0][0].arguments if op.regions[0] else []
        bounds = [self._nodes.get(value) for value in op.operands[:3]]
        extent = extent_of(arguments[0].type) if arguments else None
        return bool(extent) and [n and (n.width, n.bits) for n in bounds] == [extent] * 3

    def _read_for(self, op: Op, loop: control_flow.For, path: _Path) -> None:
        bounds = tuple(self._nodes[value] for value in op.operands[:3])
        kind = nodes.Counter(loop.is_unsigned, self._ordinal(bounds))
        index, *carried = op.regions[0][0].arguments
        counter = self._nodes[index] = node_of(kind, bounds, bounds[0].width, 0, True)
        for role, values in (("carried", carried), ("loop result", op.results)):
            for value, first in zip(values, op.operands[3:], strict=False):
                if node := self._leaf(value, nodes.Merge, role, [index, first]):
                    self._graph.loops[node] = counter
            self._flow(op.operands[3:], values)
        for exit_ in self._read_region(op, op.regions[0], path.under((is_entered(counter),))):
            self._flow(exit_.operands, carried)
            self._flow(exit_.operands, op.results)

    def _read_while(self, op: Op, path: _Path) -> None:
        tested, carried = (region[0].arguments for region in op.regions)
        for role, values in (("tested", tested), ("carried", carried), ("result", op.results)):
            for value in values:
                self._leaf(value, nodes.Merge, role, op.operands)
        self._flow(op.operands, tested)
        tests = self._read_region(op, op.regions[0], path)
        for test in tests:
            self._flow(test.operands[1:], op.results)
            self._flow(test.operands[1:], carried)
        if len(tests) == 1 and tests[0].operands:
            path = path.under(self._truth(tests[0].operands[0]))
            self._alias(tests[0].operands[1:], carried)
        for exit_ in self._read_region(op, op.regions[1], path):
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
        held = tuple([self._nodes[source] for source in sources if source in self._nodes])
        leaf = kind(role, held, self._ordinal((role, held, extent)))
        self._nodes[value] = self._made(node_of(leaf, (), *extent, self._is_repeated))
        return self._nodes[value]

    def _made(self, leaf: Node) -> Node:
        if self._maker:
            self._graph.makers[leaf] = self._maker
        return leaf

    def _hint(self, value: Value, hint: nodes.Hinted | None) -> None:
        if hint and (node := self._nodes.get(value)):
            self._nodes[value] = node_of(hint, (node,), node.width, node.bits)

    def _alias(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source, target in zip(sources, targets, strict=False):
            node = self._nodes.get(source)
            if node and (node.width, node.bits) == extent_of(target.type):
                self._nodes[target] = node

    def _flow(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for position, target in enumerate(targets):
            merge = nodes.unhinted(self._nodes[target]) if target in self._nodes else None
            if merge is None or not isinstance(merge.kind, nodes.Merge):
                continue
            node = self._nodes.get(sources[position]) if position < len(sources) else None
            if node is None or (node.width, node.bits) != (merge.width, merge.bits):
                misfit = nodes.Opaque("misfit", (merge,), ("", 0))
                node = node_of(misfit, (), merge.width, merge.bits, True)
            self._graph.incoming[merge].append(node)


@remembered(4)
def graph_of(module: Module) -> Graph:
    """A snapshot's graph serves as one pass's after and the next one's before."""
    return _Reader(Graph(module)).read()
