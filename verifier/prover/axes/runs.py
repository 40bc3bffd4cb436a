"""Runs the integer and pointer ops of a function on one input, without the solver.

Floats, and whatever else the nodes do not describe, are not known. Nor is anything that depends on
them, so a run may leave out a branch or the rest of a loop. What it does know is exact.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from verifier.ir.module import Op, Region, Value
from verifier.ir.types import PointerType
from verifier.ops import scalars
from verifier.ops.meanings import asynchronous, control_flow, on_memory, on_tensors
from verifier.ops.spec import Effect
from verifier.prover.axes import nodes
from verifier.prover.axes.arrays import (
    KNOWN,
    MOST_BITS,
    NOT_KNOWN,
    Array,
    Numbers,
    WrongElements,
    computed,
    exclusion,
    known,
    violation,
    wrapped,
)
from verifier.prover.axes.forms import unit_of
from verifier.prover.axes.inference import Inference
from verifier.prover.axes.inputs import BUFFER_BITS, Inputs, address_of, parameters_in
from verifier.prover.axes.nodes import Node, postorder, unhinted
from verifier.prover.axes.requirements import Requirement, hint_requirements

_MOST_OPS = 6000
_DEEPEST_CALL = 16
_WRITERS = (on_memory.Write, on_memory.Update, on_memory.Exchange, control_flow.Call)


class EndError(Exception):
    """The run cannot go on."""


class IntegerRun:
    """One execution of a function's integer and pointer ops.

    `visit` is called after each op, but before one that has regions or calls a function. Unless the
    run `is_long`, it leaves each loop early, so as to reach what follows.

    is_defined:  no assume was false, and nothing was divided by zero
    keeps_hints: no hint was broken
    is_complete: no op that accesses memory was left out
    iterations:  the number of the current iteration of each open loop, by the loop's line
    """

    most_iterations = 40

    def __init__(
        self,
        inference: Inference,
        inputs: Inputs,
        visit: Callable[[IntegerRun, Op], None],
        is_long: bool = False,
    ) -> None:
        self._most_iterations = _MOST_OPS if is_long else self.most_iterations
        self.graph, self.inputs = inference.graph, inputs
        self.is_defined = self.keeps_hints = self.is_complete = True
        self.iterations: dict[int, int] = {}
        self._inference, self._visit = inference, visit
        self._values: dict[Node, Numbers] = {}
        self._written: set[int] | None = set()  # the buffers whose contents are no longer known
        self._fuel, self._depth = _MOST_OPS, 0

    def start(self, function: str) -> IntegerRun:
        for node, parameter in parameters_in(self.graph, function).items():
            is_pointer = isinstance(parameter.type.scalar, PointerType)
            given = self.inputs.arguments.get(node, 0)
            data = np.array([address_of(node, self.inputs) if is_pointer else given])
            if 0 < node.bits <= MOST_BITS:
                spread = self.inputs.spread * unit_of(parameter.type)
                data = data + np.arange(1 << node.bits) % 7 * spread
            if not parameter.type.scalar.is_float and node.width <= nodes.ADDRESS_WIDTH:
                self._values[node] = known(wrapped(data, node.width))
        body = self.graph.module.functions[function].regions[0]
        try:
            self._update(body[0].arguments)
            self._region(body)
        except EndError:
            self.is_complete = False
        return self

    def __getitem__(self, node: Node) -> Numbers:
        """A node that is no value of the module, such as a buffer op's addresses, is made anew."""
        return self._values[node] if node in self._values else self._made(node)

    def breaks(self, requirement: Requirement) -> WrongElements | None:
        mask = self[requirement.mask] if requirement.mask else None
        return violation(requirement, self[requirement.node], mask)

    def excludes(self, requirement: Requirement) -> WrongElements | None:
        """The first element of the requirement that comes from a step that breaks a premise."""
        mask = self[requirement.mask] if requirement.mask else None
        return exclusion(requirement, self[requirement.node], mask)

    def _made(self, root: Node) -> Numbers:
        values, made = self._values, dict[Node, Numbers]()
        for node in postorder([root], lambda node: [n for n in node.operands if n not in values]):
            operands = [values[each] if each in values else made[each] for each in node.operands]
            made[node] = computed(node, operands, self._inference.premises)
        return made[root]

    def _of(self, value: Value) -> Numbers:
        return self[self.graph.nodes[value]] if value in self.graph.nodes else NOT_KNOWN

    def _update(self, values: Sequence[Value]) -> None:
        """Compute the values that an op or a block has just defined."""
        for value in values:
            node = self.graph.nodes.get(value)
            if node is None or (node in self._values and not node.varies):
                continue
            inner = unhinted(node)
            if isinstance(inner.kind, nodes.Loaded):
                self._values[inner] = self._loaded(inner, value)
            elif isinstance(inner.kind, nodes.GridValue):
                grid = self.inputs.programs if inner.kind.is_size else self.inputs.program
                self._values[inner] = known([grid[inner.kind.axis]])
            elif not isinstance(inner.kind, nodes.Argument | nodes.Counter | nodes.Opaque):
                self._values[inner] = self._made(inner)
            if isinstance(node.kind, nodes.Hinted):
                self._values[node] = self[inner]
                groups = self._inference.groups_of(inner, node.kind)
                promises = hint_requirements(inner, node.kind, groups, is_promise=True)
                self.keeps_hints &= not any(map(self.breaks, promises))

    def _loaded(self, node: Node, value: Value) -> Numbers:
        addresses, *rest = (self[operand] for operand in node.operands)
        if (
            value.type.scalar.is_float
            or isinstance(value.type.scalar, PointerType)
            or node.width > 64
        ):
            return NOT_KNOWN
        if self._written is None or not self._written.isdisjoint(_buffers(addresses.data)):
            return NOT_KNOWN
        positions = addresses.data % (1 << BUFFER_BITS - 1) // max(node.width // 8, 1)
        data = wrapped(self.inputs.memory + positions % 7 * self.inputs.spread, node.width)
        is_negative = self._inference.premises.nonnegative and node.width > 1 and data.min() < 0
        loaded = NOT_KNOWN if is_negative else Numbers(data, addresses.states)
        if not rest:
            return loaded
        return loaded.where(rest[0], [*rest, NOT_KNOWN][1])

    def _bind(self, targets: Sequence[Value], values: Sequence[Numbers]) -> None:
        for position, target in enumerate(targets):
            node = unhinted(self.graph.nodes[target]) if target in self.graph.nodes else None
            if node and isinstance(node.kind, nodes.Merge | nodes.Counter):
                self._values[node] = values[position] if position < len(values) else NOT_KNOWN
        self._update(targets)

    def _region(self, region: Region) -> list[Numbers]:
        """Returns what the region yields."""
        blocks, visits = {block.label: block for block in region}, dict.fromkeys(region, 0)
        block = region[0] if region else None
        while block and block.ops:
            for op in block.ops:
                self._op(op)
            end, branch = block.ops[-1], block.ops[-1].form.meaning
            if not isinstance(branch, control_flow.Branch):
                return list(map(self._of, end.operands)) if not end.successors else self._end()
            test = (
                1 if branch.condition is None else self._of(end.operands[branch.condition]).scalar
            )
            if test is None or len(end.successors) <= (test == 0):
                return self._end()
            block = blocks[end.successors[test == 0]]
            if block.arguments:
                self.iterations[block.arguments[0].line] = visits[block]
            visits[block] += 1
            self._bind(
                block.arguments, [self._of(end.operands[n]) for n in branch.arguments[test == 0]]
            )
        return []

    def _end(self) -> list[Numbers]:
        raise EndError

    def _op(self, op: Op) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise EndError
        meaning = op.form.meaning
        if op.regions or isinstance(meaning, control_flow.Call):
            self._visit(self, op)
            self._bind(op.results, self._control(op))
            return
        self._update(op.results)
        self._visit(self, op)
        if isinstance(meaning, control_flow.Assume | control_flow.Assert):
            truth = self._of(op.operands[0])
            if not (truth.data.all() and (truth.states == KNOWN).all()):
                self.is_defined &= isinstance(meaning, control_flow.Assert)
                raise EndError
        elif on_tensors.scalar_of(op.form) in scalars.DIVISIONS:
            divisor = self._of(op.operands[1])
            if ((divisor.data == 0) & (divisor.states == KNOWN)).any():
                self.is_defined = False
                raise EndError
        elif _may_write(op) and self._written is not None:
            access = self.graph.access_of(op)
            addresses = self[access.addresses] if access else NOT_KNOWN
            is_known = (addresses.states == KNOWN).all()
            self._written = self._written | _buffers(addresses.data) if is_known else None

    def _control(self, op: Op) -> list[Numbers]:
        meaning, operands = op.form.meaning, list(map(self._of, op.operands))
        if isinstance(meaning, control_flow.If) and operands[0].scalar is not None:
            arms = op.regions[operands[0].scalar == 0 :]
            return self._region(arms[0]) if arms else []
        if isinstance(meaning, control_flow.For) and op.regions[0]:
            return self._for(op, meaning, operands)
        if isinstance(meaning, control_flow.While) and len(op.regions) == 2 and all(op.regions):
            return self._while(op, operands)
        if isinstance(meaning, control_flow.Fork | control_flow.Inline):
            self._written = None if len(op.regions) > 1 else self._written
            results, *_ = [self._region(region) for region in op.regions]
            return results
        callee = isinstance(meaning, control_flow.Call) and self.graph.module.functions.get(
            meaning.callee
        )
        if (
            callee
            and isinstance(meaning, control_flow.Call)
            and callee.regions
            and callee.regions[0]
        ):
            if meaning.callee in self.graph.entries or self._depth >= _DEEPEST_CALL:
                return self._left_out(op)
            self._depth += 1
            self._bind(callee.regions[0][0].arguments, operands)
            results = self._region(callee.regions[0])
            self._depth -= 1
            return results
        return self._left_out(op)

    def _for(self, op: Op, loop: control_flow.For, operands: list[Numbers]) -> list[Numbers]:
        lower, upper, step = (each.scalar for each in operands[:3])
        if lower is None or upper is None or step is None:
            return self._left_out(op)
        if step <= 0:
            self.is_defined = False
            raise EndError
        if loop.is_unsigned and min(lower, upper) < 0:
            return self._left_out(op)
        carried, counters, history = operands[3:], range(lower, upper, step), []
        for iteration, counter in enumerate(counters):
            history.append(carried)
            if iteration == self._most_iterations:
                carried = self._skip(op, counters, history)
                break
            self.iterations[op.line] = iteration
            self._bind(op.regions[0][0].arguments, [known([counter]), *carried])
            carried = self._region(op.regions[0])
        self.iterations.pop(op.line, None)
        return carried

    def _skip(self, op: Op, counters: range, history: Sequence[list[Numbers]]) -> list[Numbers]:
        """The results of a loop that is left early. `history` has each trip's carried values."""
        return self._left_out(op)

    def _while(self, op: Op, carried: list[Numbers]) -> list[Numbers]:
        for iteration in range(self._most_iterations):
            self.iterations[op.line] = iteration
            self._bind(op.regions[0][0].arguments, carried)
            test, *carried = self._region(op.regions[0]) or [NOT_KNOWN]
            if not test.scalar:
                break
            self._bind(op.regions[1][0].arguments, carried)
            carried = self._region(op.regions[1])
        del self.iterations[op.line]
        return carried if test.scalar == 0 else self._left_out(op)

    def _left_out(self, op: Op) -> list[Numbers]:
        self.is_complete &= not any(inner.form.spec.effect for inner in op.walk())
        if any(map(_may_write, op.walk())):
            self._written = None
        return []


def _may_write(op: Op) -> bool:
    """Whether the op itself may change global memory."""
    work = asynchronous.work_of(op.form)
    effect = op.form.effect
    return bool(effect & Effect.WRITES_GLOBAL) and (work is None or isinstance(work, _WRITERS))


def _buffers(addresses: Array) -> set[int]:
    return set(np.unique(addresses >> BUFFER_BITS).tolist())
