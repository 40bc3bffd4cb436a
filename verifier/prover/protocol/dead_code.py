"""Drops the pure ops and the carried values that nothing needs, such as a ring's indices."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace

from verifier.ir.module import Block, Op, Value
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.ops.attributes import claims
from verifier.ops.builder import Builder, operands_by_role
from verifier.ops.meanings.control_flow import For, If, Yield
from verifier.ops.meanings.on_memory import Allocate, LocalBuffer, Read
from verifier.ops.meanings.on_tensors import Gather, ThreadId, scalar_of
from verifier.prover.protocol.arithmetic import CASTS
from verifier.prover.protocol.skeleton import constant_of_form


def without_dead_code(
    block: Block, aliases: Mapping[Value, Value], defined: Container[Op]
) -> Block:
    """A function's block. Each value in `aliases` is replaced by the one that it stands for.

    A branch or a loop on poison is undefined, so even an empty one stays unless it is known to be
    `defined`.
    """
    return _Liveness(block, aliases, defined).swept(block)


class _Liveness:
    def __init__(
        self, block: Block, aliases: Mapping[Value, Value], defined: Container[Op]
    ) -> None:
        self._aliases, self._defined = aliases, defined
        self._live: set[Value | Op] = set()
        self._needs: dict[Value | Op, list[Value | Op]] = {}
        self._definitions: dict[Value, Op] = {}
        pending: list[Value | Op] = [block.ops[-1], *block.ops[-1].operands]
        self._note(block, [], pending)
        while pending:
            item = pending.pop()
            item = self._resolved(item) if isinstance(item, Value) else item
            if item not in self._live:
                self._live.add(item)
                pending += self._needs.get(item, ())

    def _resolved(self, value: Value) -> Value:
        while value in self._aliases:
            value = self._aliases[value]
        return value

    def _note(self, block: Block, owner: list[Op], roots: list[Value | Op]) -> None:
        for op in block.ops[:-1]:
            meaning, blocks = op.form.meaning, op.blocks
            self._definitions |= dict.fromkeys(op.results, op)
            self._needs |= {result: [op] for result in op.results}
            if isinstance(meaning, For | If):
                fixed = 3 if isinstance(meaning, For) else 1
                self._needs[op] = [*op.operands[:fixed], *owner]
                for n, result in enumerate(op.results):
                    ends = [inner.ops[-1].operands[n] for inner in blocks]
                    if isinstance(meaning, For):
                        carried = blocks[0].arguments[n + 1]
                        self._needs[carried] = [op, result, op.operands[n + fixed], *ends]
                    self._needs[result] += [carried] if isinstance(meaning, For) else ends
                # Any longer step may carry the counter past the end of its type.
                may_not_end = isinstance(meaning, For) and self._positive(op.operands[2]) != 1
                roots += [op] * (may_not_end or op not in self._defined)
            else:
                ends = [value for inner in blocks for value in inner.ops[-1].operands]
                self._needs[op] = [*op.operands, *owner, *ends]
                roots += [op] * self._matters(op)
            for inner in blocks:
                self._note(inner, [op], roots)

    def _matters(self, op: Op) -> bool:
        """Whether the op has an effect or a hazard. Each buffer that is left has one user."""
        form = op.form
        if scalar_of(form) in scalars.DIVISIONS and not self._positive(op.operands[1]):
            return True
        if isinstance(form.meaning, Gather):
            return True
        is_local = isinstance(form.meaning, Allocate) or (
            isinstance(form.meaning, Read) and isinstance(form.meaning.place, LocalBuffer)
        )
        is_idle = is_local or isinstance(form.meaning, ThreadId)
        has_effect = form.effect and not is_idle
        return bool(has_effect or not op.results or op.regions or claims(form.attributes))

    def _positive(self, value: Value) -> int:
        """The value if it is a positive constant, and else 0."""
        op = self._definitions.get(self._resolved(value))
        if op and scalar_of(op.form) in CASTS and scalar_of(op.form) is not scalars.TRUNCATE:
            return 0 if op.operands[0].type is I1 else self._positive(op.operands[0])
        return max(constant_of_form(op.form) or 0, 0) if op else 0

    def swept(self, block: Block) -> Block:
        ops = [op for op in block.ops if op in self._live or isinstance(op.form.meaning, Yield)]
        return Block(block.label, block.arguments, [self._op(op) for op in ops])

    def _op(self, op: Op) -> Op:
        operands = [self._resolved(value) for value in op.operands]
        if not op.regions:
            return op if operands == op.operands else replace(op, operands=operands)
        regions = tuple([self.swept(block) for block in region] for region in op.regions)
        op = replace(op, operands=operands, regions=regions)
        if not isinstance(op.form.meaning, For | If):
            return op
        kept = [n for n, result in enumerate(op.results) if result in self._live]
        blocks, by_role = [], operands_by_role(op)
        for (block,) in regions:
            inner = Builder(block.ops[-1].line)
            inner.ops = block.ops[:-1]
            arguments = block.arguments[:1] + [
                block.arguments[n + 1] for n in kept if block.arguments
            ]
            blocks.append(inner.block(arguments, [block.ops[-1].operands[n] for n in kept]))
        by_role["inits"] = [by_role["inits"][n] for n in kept] if "inits" in by_role else []
        results = [op.results[n] for n in kept]
        return Builder(op.line).add(op.name, by_role, results, op.form.attributes, blocks)
