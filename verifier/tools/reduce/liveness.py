"""What an edit takes out of a module, and what the rest still needs."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from verifier.ir.module import Op, Value
from verifier.ops.attributes import is_volatile
from verifier.ops.meanings.control_flow import Container, For, Function, If
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.spec import Effect
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.signatures import can_prune

LOOP_BOUNDS = 3


class Action(Enum):
    DROP = auto()  # an effect or a function, unless something uses it
    CUT = auto()  # the result becomes the argument that `detail` numbers
    BYPASS = auto()  # the result is the operand at `detail`
    UNWRAP = auto()  # the region at `detail` runs once, in place of its loop or branch


class Change(NamedTuple):
    """One edit to one op. `file` and `origin` name the op."""

    file: str
    origin: int | None
    action: Action
    detail: int = 0


def is_effect(op: Op) -> bool:
    """Whether it matters even when nothing uses it. Terminators are not asked about."""
    spec = op.form.spec
    if isinstance(op.form.meaning, Allocate) or (op.regions and spec.known):
        return False
    writes = spec.effect & (Effect.WRITES_GLOBAL | Effect.WRITES_LOCAL)
    return bool(writes or not op.results or is_volatile(op.form))


def terminators(op: Op) -> list[Op]:
    if isinstance(op.form.meaning, Container):
        return []
    return [block.ops[-1] for block in op.blocks if block.ops]


def effects(draft: Draft) -> list[Op]:
    ends = {end for op in draft.module.region_ops for end in terminators(op)}
    return [op for op in draft.ops if is_effect(op) and op not in ends]


class Liveness:
    """The ops and values that a module still needs after some changes.

    `carried` gives the positions that each loop or branch keeps; `stand_ins` replace values.
    """

    def __init__(self, draft: Draft, changes: list[Change]) -> None:
        by_origin = {change.origin: change for change in changes if change.file == draft.file}
        self.changes = {
            op: by_origin[o] for op in draft.ops if (o := draft.origin(op)) in by_origin
        }
        self.ops: set[Op] = set()
        self.values: set[Value] = set()
        self.stand_ins: dict[Value, Value] = {}
        self.carried: dict[Op, set[int]] = {}
        self._draft, self._module = draft, draft.module
        self._effects = set(effects(draft))
        self._parents = {
            inner: op
            for op in self._module.region_ops
            for region in op.regions
            for block in region
            for inner in block.ops
        }
        for op, change in self.changes.items():
            self.stand_ins.update(_stand_ins(op, change))
        functions = self._module.functions.values()
        within = {op for function in functions for op in function.walk()}
        pending: list[Op | Value] = [
            *(op for op in self._module.ops if op not in within),
            *(op for op in functions if not self.has(op, Action.DROP)),
        ]
        while pending:
            item = pending.pop()
            pending += self._op_needs(item) if isinstance(item, Op) else self._value_needs(item)

    def has(self, op: Op, action: Action) -> bool:
        return op in self.changes and self.changes[op].action is action

    def resolve(self, value: Value) -> Value:
        for _ in self.stand_ins:  # bounded, since faulty IR may have a cycle
            if value not in self.stand_ins:
                break
            value = self.stand_ins[value]
        return value

    def _op_needs(self, op: Op) -> Iterator[Op | Value]:
        if op in self.ops:
            return
        self.ops.add(op)
        if op in self._parents:
            yield self._parents[op]
        if self.has(op, Action.CUT) or self.has(op, Action.UNWRAP):
            return
        if isinstance(op.form.meaning, Function):
            yield from self._roots(op)
        if callee := self._module.functions.get(op.form.attributes.get("callee", "")):
            yield callee
        if self._is_prunable(op):
            self.carried.setdefault(op, set())
            yield from op.operands[:LOOP_BOUNDS]
        else:
            yield from op.operands
            yield from terminators(op)

    def _value_needs(self, value: Value) -> Iterator[Op | Value]:
        value = self.resolve(value)
        op = self._module.definitions.get(value)
        if value in self.values or op is None:
            return
        self.values.add(value)
        yield op
        if self._is_prunable(op):
            arguments = op.regions[0][0].arguments[1:]
            if value in (values := op.results if value in op.results else arguments):
                position = values.index(value)
                self.carried.setdefault(op, set()).add(position)
                yield from op.operands[LOOP_BOUNDS + position :][:1]
                yield from (end.operands[position] for end in terminators(op))

    def _roots(self, function: Op) -> Iterator[Op]:
        pending = [function]
        while pending:
            op = pending.pop()
            if op in self._effects and not self.has(op, Action.DROP):
                yield op
            regions = op.regions
            if self.has(op, Action.UNWRAP):
                regions = (regions[self.changes[op].detail],)
            pending += [inner for region in regions for block in region for inner in block.ops]

    def _is_prunable(self, op: Op) -> bool:
        if not isinstance(op.form.meaning, For | If):
            return False
        lines, ends = self._draft.lines, terminators(op)
        is_well_formed = all(len(end.operands) == len(op.results) for end in ends)
        return is_well_formed and can_prune(lines[op.line].text, [lines[e.line].text for e in ends])


def _stand_ins(op: Op, change: Change) -> Iterator[tuple[Value, Value]]:
    if change.action is Action.BYPASS:
        yield op.results[0], op.operands[change.detail]
    elif change.action is Action.UNWRAP:
        block = op.regions[change.detail][0]
        yield from zip(block.arguments, [op.operands[0], *op.operands[LOOP_BOUNDS:]], strict=False)
        yield from zip(op.results, block.ops[-1].operands, strict=False)
