"""Ops, regions and modules.

A log repeats a few hundred op forms thousands of times, so all that does not depend on an op's
place stands in a shared `Form`, and can be checked once. Nothing points back up the tree, so a
snapshot is freed as soon as it is dropped.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from verifier.core.findings import Excerpt
from verifier.core.source import Source
from verifier.ir.types import FunctionType, Type

if TYPE_CHECKING:
    from verifier.ops.spec import Effect, Meaning, OpSpec


@dataclass(eq=False)
class Form:
    """An op without its value names and location; the same for custom and generic text.

    `operand_types` are the types that the text gives the uses, which a faulty module's definitions
    may not have. `roles` gives the positions of each named operand of the op's signature.
    """

    name: str
    spec: OpSpec
    attributes: Mapping[str, Any]
    operand_types: tuple[Type, ...]
    result_types: tuple[Type, ...]
    roles: Mapping[str, range]

    @cached_property
    def meaning(self) -> Meaning | None:
        """What the op does, or None if it is not modelled."""
        return self.spec.meaning_of(self)

    @cached_property
    def effect(self) -> Effect:
        """The memory that the op may touch: that of its definition, unless it is marked pure."""
        return self.spec.effect_given(self.attributes)

    @property
    def all_types(self) -> tuple[Type, ...]:
        """The types of its operands and its results, and for a function those of its signature."""
        declared = self.attributes.get("function_type")
        signature = declared.inputs + declared.results if isinstance(declared, FunctionType) else ()
        return self.operand_types + self.result_types + signature

    def type_of(self, role: str) -> Type:
        return self.operand_types[self.roles[role][0]]


@dataclass(eq=False, slots=True)
class Value:
    """An op's result or a block's argument; `line` is that of its definition."""

    name: str
    type: Type
    line: int


@dataclass(eq=False, slots=True)
class Block:
    """A list of ops that run in order. An entry block's label may be empty."""

    label: str
    arguments: list[Value]
    ops: list[Op]

    @property
    def values(self) -> list[Value]:
        """Its arguments and the results of its own ops."""
        return self.arguments + [value for op in self.ops for value in op.results]


Region: TypeAlias = list[Block]


@dataclass(eq=False, slots=True)
class Op:
    """One op at its place in a module. `successors` are labels of blocks in the op's own region."""

    form: Form
    operands: list[Value]
    results: list[Value]
    line: int
    regions: tuple[Region, ...] = ()
    successors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.form.name

    @property
    def blocks(self) -> list[Block]:
        """The blocks of all its regions, in the order of the text."""
        return [block for region in self.regions for block in region]

    def operand(self, role: str) -> Value | None:
        positions = self.form.roles.get(role)
        return self.operands[positions[0]] if positions else None

    def operands_in(self, role: str) -> list[Value]:
        return [self.operands[position] for position in self.form.roles.get(role, ())]

    def walk(self) -> Iterator[Op]:
        """This op and all within it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in reversed(op.regions):
                for block in reversed(region):
                    pending += reversed(block.ops)


@dataclass(frozen=True)
class EarlyUse:
    """A use that stands before its definition, or outside the region that holds it."""

    op: Op
    position: int


@dataclass(eq=False)
class Module:
    """A whole module, with the text that it was read from.

    `root` is a `builtin.module`, which `is_implied` if the text has none. `ops` is every op.
    If it `is_excerpt`, its functions have callers that are left out.
    """

    root: Op
    source: Source
    ops: list[Op]
    early_uses: list[EarlyUse] = field(default_factory=list)
    is_implied: bool = False
    is_excerpt: bool = False

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.root.form.attributes

    @cached_property
    def forms(self) -> dict[Form, Op]:
        """Each distinct form, with the first op that has it."""
        return {op.form: op for op in reversed(self.ops)}

    @cached_property
    def region_ops(self) -> list[Op]:
        return [op for op in self.ops if op.regions]

    @cached_property
    def functions(self) -> dict[str, Op]:
        """The functions by name. A declaration has one region with no blocks."""
        return {
            op.form.attributes["sym_name"]: op
            for op in self.region_ops
            if "function_type" in op.form.attributes and "sym_name" in op.form.attributes
        }

    @cached_property
    def parts(self) -> list[Module]:
        """The modules that this one holds, if it holds nothing else."""
        held = [op for block in self.root.blocks for op in block.ops]
        if not held or any(op.name != self.root.name for op in held):
            return []
        return [Module(op, self.source, list(op.walk())) for op in held]

    @cached_property
    def definitions(self) -> dict[Value, Op]:
        """The op that gives each value: for a block's argument, the op that holds the block."""
        found = {value: op for op in self.ops for value in op.results}
        for op in self.region_ops:
            found |= {value: op for block in op.blocks for value in block.arguments}
        return found

    @cached_property
    def _function_lines(self) -> list[tuple[int, str]]:
        return sorted((function.line, name) for name, function in self.functions.items())

    def excerpt(self, subject: Op | Value, label: str = "") -> Excerpt:
        """The line of an op or of a value's definition, with its name underlined."""
        return Excerpt.of(self.source, subject.line, label, subject.name)

    def function_at(self, line: int) -> str | None:
        above = bisect_right(self._function_lines, line, key=lambda start: start[0])
        return self._function_lines[above - 1][1] if above else None
