"""A function's `cf` blocks as nested `scf.while`s and `scf.if`s, where they came from such ops."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from verifier.ir.cfg import Dominators, predecessors, successors
from verifier.ir.module import Block, Op, Region, Value
from verifier.ops.builder import Builder
from verifier.ops.families.control import CONDITION, WHILE
from verifier.ops.meanings.control_flow import Branch, Yield

_MOST_BLOCKS = 200  # each may nest a call


class UnstructuredError(Exception):
    """Some branch is neither an if's nor a loop's."""


class _Jump(NamedTuple):
    """Goes to a block with these arguments, or with no `target` out of the region."""

    target: Block | None
    values: list[Value]


def restructured(op: Op, names: dict[Value, Value]) -> Op:
    """A copy whose regions are one block each. Its ops keep their results, which tell them apart.

    `names` has the values that now go by another.
    """
    operands = [names.get(value, value) for value in op.operands]
    regions = tuple([_Nester(region, names).block()] if region else [] for region in op.regions)
    return replace(op, operands=operands, regions=regions)


class _Nester:
    """Writes out each block of a region once, within the loops and branches that lead to it."""

    def __init__(self, region: Region, names: dict[Value, Value]) -> None:
        if len(region) > _MOST_BLOCKS or not all(block.ops for block in region):
            raise UnstructuredError
        self._region, self._names = region, names
        self._targets, self._sources = successors(region), predecessors(region)
        self._dominators = Dominators(region)
        self._written: set[Block] = set()
        self._ends: list[Op] = []

    def block(self) -> Block:
        entry, out = self._region[0], Builder()
        values = self._until(None, _Jump(entry, entry.arguments), out)
        return Block("", entry.arguments, [*out.ops, replace(self._ends[0], operands=values)])

    def _until(self, stop: Block | None, jump: _Jump, out: Builder) -> list[Value]:
        """Writes what runs from the jump on. Each path must hand its values to `stop`."""
        while (block := jump.target) is not stop:
            if block is None or block in self._written:
                raise UnstructuredError
            self._written.add(block)
            if any(self._dominators.dominates(block, each) for each in self._reached_from(block)):
                jump = self._loop(block, jump.values, out)
                continue
            self._names.update(zip(block.arguments, jump.values, strict=True))
            condition, jumps = self._write(block, out)
            jump = self._choice(block, condition, jumps, stop, out) if condition else jumps[0]
        return jump.values

    def _reached_from(self, block: Block) -> list[Block]:
        return [each for each in self._sources[block] if self._dominators.is_reachable(each)]

    def _write(self, block: Block, out: Builder) -> tuple[Value | None, list[_Jump]]:
        """Writes all of its ops but the last. Returns the condition and the jumps of that."""
        *ops, last = (restructured(op, self._names) for op in block.ops)
        out.ops += ops
        out.line, branch = last.line, last.form.meaning
        if not last.successors and (isinstance(branch, Yield) or len(self._region) == 1):
            self._ends.append(last)
            return None, [_Jump(None, last.operands)]
        if not isinstance(branch, Branch):
            raise UnstructuredError
        edges = zip(self._targets[block], branch.arguments, strict=False)
        jumps = [_Jump(target, [last.operands[n] for n in passed]) for target, passed in edges]
        return None if branch.condition is None else last.operands[branch.condition], jumps

    def _choice(
        self, block: Block, condition: Value, jumps: list[_Jump], stop: Block | None, out: Builder
    ) -> _Jump:
        below = (each for each, above in self._dominators.immediate.items() if above is block)
        join = next((each for each in below if self._is_join(each)), stop)
        branches = [Builder(out.line) for _ in jumps]
        given = [self._until(join, *each) for each in zip(jumps, branches, strict=True)]
        results = [out.value(value.type) for value in given[0]]
        blocks = (branch.block([], values) for branch, values in zip(branches, given, strict=True))
        out.choice(condition, results, *blocks)
        return _Jump(join, results)

    def _is_join(self, block: Block) -> bool:
        dominates = self._dominators.dominates
        return sum(not dominates(block, each) for each in self._sources[block]) > 1

    def _loop(self, head: Block, inits: list[Value], out: Builder) -> _Jump:
        """The head is the test. It hands all of its values on, to the body or else the exit."""
        test, body = Builder(), Builder(head.ops[-1].line)
        condition, jumps = self._write(head, test)
        if condition is None:
            raise UnstructuredError
        own = head.values
        test.add(CONDITION.name, {"condition": [condition], "values": own})

        def taken(jump: _Jump) -> tuple[list[Value], _Jump]:
            fresh = {value: out.value(value.type, value.name) for value in own}
            self._names.update(fresh)
            return [*fresh.values()], jump._replace(values=[fresh.get(x, x) for x in jump.values])

        arguments, onward = taken(jumps[0])
        blocks = (
            Block("", head.arguments, test.ops),
            body.block(arguments, self._until(head, onward, body)),
        )
        results, exit_ = taken(jumps[1])
        out.add(WHILE.name, {"inits": inits}, results, None, blocks)
        return exit_
