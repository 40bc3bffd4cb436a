"""A function as a tree of steps, loops, choices and partitions, and how values flow in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from verifier.ir.module import Op, Region, Value
from verifier.ops.meanings.asynchronous import Await
from verifier.ops.meanings.control_flow import (
    Condition,
    For,
    Fork,
    ForkInScope,
    If,
    Inline,
    While,
    Yield,
)
from verifier.prover.protocol.violations import Agent


class UndecidedError(Exception):
    """Why a protocol cannot be followed at `op`. `reason` is a clause whose subject is that op."""

    def __init__(self, op: Op, reason: str) -> None:
        self.op, self.reason = op, reason


@dataclass(eq=False, slots=True)
class Step:
    """An op that is a leaf of the tree."""

    op: Op
    agent: Agent


@dataclass(eq=False)
class Compound:
    """Ops with regions. There are several `ops` if partitions that run in step were merged."""

    ops: list[Op]
    agent: Agent
    blocks: list[list[Node]]

    @property
    def op(self) -> Op:
        return self.ops[0]

    @cached_property
    def results(self) -> list[Value]:
        return [value for op in self.ops for value in op.results]

    def arguments(self, region: int) -> list[Value]:
        return [value for op in self.ops for value in op.regions[region][0].arguments]

    def yielded(self, region: int) -> list[Value]:
        return [value for op in self.ops for value in _yielded(op.regions[region])]


class Loop(Compound):
    """A counted loop. Its block is the body."""

    @cached_property
    def counters(self) -> list[Value]:
        return [op.regions[0][0].arguments[0] for op in self.ops]

    @cached_property
    def carried(self) -> list[Value]:
        return [value for op in self.ops for value in op.regions[0][0].arguments[1:]]

    @cached_property
    def inits(self) -> list[Value]:
        return [value for op in self.ops for value in op.operands[3:]]


class WhileLoop(Compound):
    """Its blocks are the test and the body."""

    @cached_property
    def conditions(self) -> list[Value]:
        return [op.regions[0][0].ops[-1].operands[0] for op in self.ops]

    @cached_property
    def inits(self) -> list[Value]:
        return [value for op in self.ops for value in op.operands]


class Choice(Compound):
    """Its blocks are the two branches."""


@dataclass(eq=False)
class Partitions(Compound):
    """Blocks that run side by side, or one block once they are merged. `agent` runs the first."""

    children: Sequence[Agent] = ()

    @property
    def captures(self) -> list[tuple[Value, Value]]:
        """Each argument of a partition, with the operand that it stands for."""
        blocks = [region[0] for region in self.op.regions[1:] if region]
        return [pair for b in blocks for pair in zip(b.arguments, self.op.operands, strict=False)]

    @cached_property
    def outer_values(self) -> set[Value]:
        """What the partitions other than the first take from around the op, in whichever way."""
        blocks = [block for region in self.op.regions[1:] for block in region]
        ops = [inner for block in blocks for op in block.ops for inner in op.walk()]
        blocks += (block for op in ops for block in op.blocks)
        own = {x for op in ops for x in op.results} | {x for b in blocks for x in b.arguments}
        return {x for op in (self.op, *ops) for x in op.operands} - own


Node: TypeAlias = Step | Compound


def _yielded(region: Region) -> list[Value]:
    last = region[0].ops[-1] if region else None
    return last.operands[isinstance(last.form.meaning, Condition) :] if last else []


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if not isinstance(node, Step):
            for block in node.blocks:
                yield from walk(block)


class Program:
    """The tree of one function.

    `sources` has, for each value that is only handed on, the values that it may be.
    """

    def __init__(self, function: Op) -> None:
        self.function = function
        self.sources: dict[Value, list[Value]] = {}
        self.definitions: dict[Value, Op] = {}
        self._agents = 1
        self.body = self._block(function, function.regions[0], 0)
        self.body += [Step(block.ops[-1], 0) for block in function.regions[0]]
        self.steps = [node for node in walk(self.body) if isinstance(node, Step)]

    def _block(self, owner: Op, region: Region, agent: Agent) -> list[Node]:
        if not region:
            return []
        ops = region[0].ops
        if len(region) > 1 or not ops or not isinstance(ops[-1].form.meaning, Yield):
            raise UndecidedError(owner, "has branches that are not structured")
        return [self._node(op, agent) for op in ops[:-1]]

    def _node(self, op: Op, agent: Agent) -> Node:
        meaning = op.form.meaning
        if not op.regions or not isinstance(
            meaning, For | While | If | Fork | ForkInScope | Inline
        ):
            for result in op.results:
                self.definitions[result] = op
            if isinstance(meaning, Await) and meaning.gives_operands:
                self._flow(op, op.results, op.operands)
            return Step(op, agent)
        if isinstance(meaning, Fork | ForkInScope | Inline):
            children = range(self._agents, self._agents + len(op.regions) - 1)
            self._agents += len(children)
            agents = zip(op.regions, (agent, *children), strict=True)
            fork = Partitions([op], agent, [self._block(op, *each) for each in agents], children)
            self.sources |= {argument: [operand] for argument, operand in fork.captures}
            self._flow(op, op.results, fork.yielded(0))
            return fork
        blocks = [self._block(op, region, agent) for region in op.regions]
        if isinstance(meaning, If):
            choice = Choice([op], agent, blocks)
            self._flow(op, op.results, choice.yielded(0), choice.yielded(1))
            return choice
        if not all(op.regions) or not (op.regions[0][0].arguments or isinstance(meaning, While)):
            raise UndecidedError(op, "has no body")
        if isinstance(meaning, For):
            loop = Loop([op], agent, blocks)
            self._flow(op, loop.carried, loop.inits, loop.yielded(0))
            self._flow(op, op.results, loop.carried)
            return loop
        repeat = WhileLoop([op], agent, blocks)
        self._flow(op, repeat.arguments(0), op.operands, repeat.yielded(1))
        self._flow(op, repeat.arguments(1), repeat.yielded(0))
        self._flow(op, op.results, repeat.yielded(0))
        return repeat

    def _flow(self, op: Op, targets: list[Value], *given: list[Value]) -> None:
        if any(len(values) != len(targets) for values in given):
            raise UndecidedError(op, "hands on too few or too many values")
        for position, target in enumerate(targets):
            self.sources[target] = [values[position] for values in given]
