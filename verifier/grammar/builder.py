"""Builds ops and regions from statements, and ties each use to its definition."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.core.errors import InputError, LimitError
from verifier.grammar.forms import OpReading
from verifier.grammar.patterns import parameters
from verifier.grammar.statements import Statement, whole_reading
from verifier.grammar.tokens import Tokens
from verifier.ir.module import Block, EarlyUse, Form, Op, Region, Value
from verifier.ir.types import UNPRINTED, Type
from verifier.ops.families.control import PARTITIONS, YIELD
from verifier.ops.meanings.control_flow import Container, For, Fork, Function, If

_YIELD = Form(YIELD.name, YIELD, {}, (), (), {"values": range(0)})
_NAME_COUNT = attrgetter("names")


class Text(NamedTuple):
    """Statements, the line of each, and all their value names in order."""

    statements: list[Statement]
    lines: Sequence[int]
    names: list[str]


class ModuleBuilder:
    """Puts the statements of a module together into ops, blocks and regions.

    An error's line counts from 0, as an op's does.
    """

    def __init__(self, text: Text) -> None:
        self.ops: list[Op] = []
        self.early_uses: list[EarlyUse] = []
        self._statements, self._lines, self._names = text
        self._first_names = list(accumulate(map(_NAME_COUNT, self._statements), initial=0))
        self._closers = self._match_braces()
        self._scope: dict[str, Value] = {}
        self._out_of_scope: dict[str, Value] = {}
        self._waiting: list[EarlyUse] = []

    def top_level(self) -> list[Op]:
        blocks = self._region(0, len(self._statements), [])
        if self._waiting:
            self._resolve(self._out_of_scope, 0, is_last_chance=True)
        return [op for block in blocks for op in block.ops]

    def _match_braces(self) -> dict[int, int]:
        closers = {}
        opened: list[int] = []
        for index in [n for n, statement in enumerate(self._statements) if statement.form is None]:
            statement = self._statements[index]
            if statement.kind == "closing":
                if not opened:
                    raise InputError("this '}' closes nothing", self._lines[index])
                closers[opened.pop()] = index
            if statement.opens:
                opened.append(index)
                if len(opened) > limits.REGION_NESTING:
                    message = f"regions nest past the limit of {limits.REGION_NESTING}"
                    raise LimitError(message, self._lines[index])
        if opened:
            raise InputError("the text ends inside a module: it is cut off", self._lines[-1])
        return closers

    def _region(
        self, index: int, end: int, arguments: list[Value], is_outermost: bool = False
    ) -> Region:
        statements, lines, scope, all_ops = self._statements, self._lines, self._scope, self.ops
        names, first_names = self._names, self._first_names
        outer_names, outer_waiting = len(scope), len(self._waiting)
        self._define(arguments)
        ops: list[Op] = []
        blocks, branches = [Block("", arguments, ops)], False
        while index < end:
            statement = statements[index]
            if statement.form is not None:
                # Nearly every line of every snapshot comes this way.
                line, first, type_ = lines[index], first_names[index], statement.result_type
                op = Op(statement.form, operands := [], [], line)
                for name in names[first + (type_ is not None) : first + statement.names]:
                    operands.append(scope.get(name) or self._wait_for(name, op))
                if type_ is not None:
                    name = names[first]
                    if name in scope:
                        raise InputError(f"{name} is defined twice", line)
                    scope[name] = value = Value(name, type_, line)
                    op.results.append(value)
                ops.append(op)
                all_ops.append(op)
            elif statement.kind == "op":
                op, index = self._compound(index)
                branches |= bool(op.successors)
                ops.append(op)
            elif statement.kind == "label":
                ops = []
                if not (blocks[0].label or blocks[0].ops or blocks[0].arguments):
                    blocks.pop()
                blocks.append(Block(statement.head, self._label_arguments(index), ops))
            index += 1
        if len(self._waiting) > outer_waiting:
            self._resolve(scope, outer_waiting)
        if not is_outermost:
            self._out_of_scope.update([scope.popitem() for _ in range(len(scope) - outer_names)])
        if branches or len(blocks) > 1:
            _check_labels(blocks)
        return blocks if blocks[0].label or blocks[0].ops or blocks[0].arguments else []

    def _compound(self, index: int) -> tuple[Op, int]:
        """An op that is not plain, and the index of its last statement."""
        line, parts = self._lines[index], [index]
        while parts[-1] in self._closers:
            parts.append(self._closers[parts[-1]])
        names = [name for part in parts for name in self._names_in(part)]
        head = self._statements[index]
        reading = head.reading or _reading_at(
            tuple([self._statements[part] for part in parts]), line
        )
        form = reading.form
        op = Op(form, [], [], line, (), reading.successors)
        for position in reading.operands:
            op.operands.append(
                self._scope.get(names[position]) or self._wait_for(names[position], op)
            )
        self.ops.append(op)
        regions = []
        for number, typed_names in enumerate(reading.arguments):
            start = parts[number]
            arguments = [Value(names[n], type_, self._lines[start]) for n, type_ in typed_names]
            is_isolated = form.spec.isolated is not None and number >= form.spec.isolated
            read = self._isolated_region if is_isolated else self._region
            regions.append(read(start + 1, parts[number + 1], arguments))
        op.regions = tuple(regions)
        if form.meaning or form.spec.has_regions:
            self._complete(op, self._lines[parts[-1]])
        op.results = [Value(*typed, line) for typed in _named_results(head, names, form)]
        self._define(op.results)
        return op, parts[-1]

    def _isolated_region(self, start: int, end: int, arguments: list[Value]) -> Region:
        outer = self._scope, self._out_of_scope, len(self._waiting)
        self._scope, self._out_of_scope = {}, {}
        region = self._region(start, end, arguments, is_outermost=True)
        if len(self._waiting) > outer[2]:
            self._resolve(self._out_of_scope, outer[2])
        if len(self._waiting) > outer[2]:
            self._resolve(outer[0], outer[2])
        self._scope, self._out_of_scope, _ = outer
        return region

    def _complete(self, op: Op, last_line: int) -> None:
        """Supply what custom text leaves out, and flatten what generic text nests."""
        meaning = op.form.meaning
        if isinstance(meaning, If | Function):
            op.regions += ([],) * (meaning.regions - len(op.regions))
        # A meaning runs only the regions that it expects, so any other would go unchecked.
        if meaning and meaning.regions not in (None, len(op.regions)):
            raise InputError(f"this {op.name} has {len(op.regions)} regions", op.line)
        if isinstance(meaning, For | If):
            if not op.regions[0]:
                op.regions[0].append(Block("", [], []))
            for block in op.blocks:
                if not block.ops or block.ops[-1].name != _YIELD.name:
                    block.ops.append(Op(_YIELD, [], [], last_line))
                    self.ops.append(block.ops[-1])
        elif isinstance(meaning, Container):
            check_symbols([inner for b in op.blocks for inner in b.ops])
        elif isinstance(meaning, Fork) and len(op.regions) == 2 and op.regions[1]:
            holder = next(iter(op.regions[1][0].ops), op)
            if holder.name == PARTITIONS.name:
                self.ops.remove(holder)
                for uses in (self._waiting, self.early_uses):
                    uses[:] = [
                        EarlyUse(op, len(op.operands) + u.position) if u.op is holder else u
                        for u in uses
                    ]
                op.regions = (op.regions[0], *holder.regions)
                op.operands += holder.operands
                inputs = op.form.operand_types + holder.form.operand_types
                roles = {"captures": range(len(inputs))}
                op.form = Form(
                    op.name, op.form.spec, op.form.attributes, inputs, op.form.result_types, roles
                )

    def _names_in(self, index: int) -> list[str]:
        return self._names[self._first_names[index] : self._first_names[index + 1]]

    def _label_arguments(self, index: int) -> list[Value]:
        names, types = self._names_in(index), _argument_types(self._statements[index])
        if len(types) != len(names):
            raise InputError("each argument of a block needs a type", self._lines[index])
        arguments = [Value(*typed, self._lines[index]) for typed in zip(names, types, strict=True)]
        self._define(arguments)
        return arguments

    def _define(self, values: list[Value]) -> None:
        for value in values:
            if self._scope.setdefault(value.name, value) is not value and value.name:
                raise InputError(f"{value.name} is defined twice", value.line)

    def _wait_for(self, name: str, op: Op) -> Value:
        self._waiting.append(EarlyUse(op, len(op.operands)))
        return Value(name, UNPRINTED, op.line)

    def _resolve(self, names: dict[str, Value], first: int, is_last_chance: bool = False) -> None:
        waiting = self._waiting[first:]
        del self._waiting[first:]
        for use in waiting:
            stand_in = use.op.operands[use.position]
            if stand_in.name in names or stand_in.name.startswith("<<"):
                use.op.operands[use.position] = names.get(stand_in.name, stand_in)
                self.early_uses.append(use)
            elif is_last_chance:
                raise InputError(f"{stand_in.name} is used but never defined", use.op.line)
            else:
                self._waiting.append(use)


@remembered(4096)
def _argument_types(label: Statement) -> list[Type]:
    text = Tokens()
    text.add_clause(label.clause)
    return [parameter.type for parameter in parameters(text.tokens)]


def _named_results(head: Statement, names: list[str], form: Form) -> Iterable[tuple[str, Type]]:
    """Unnamed results get the empty name, which nothing can use."""
    groups = zip(names, head.results, strict=False)
    spelt = [f"{name}#{n}" if n else name for name, size in groups for n in range(size)]
    return zip(spelt or [""] * len(form.result_types), form.result_types, strict=True)


def _reading_at(statements: tuple[Statement, ...], line: int) -> OpReading:
    try:
        return whole_reading(statements)
    except InputError as fault:
        raise type(fault)(fault.message, line, fault.help) from None


def check_symbols(ops: list[Op]) -> None:
    """Refuse two functions of one name, since only one of them would be compared."""
    names = set()
    for op in ops:
        if (name := op.form.attributes.get("sym_name")) in names:
            raise InputError(f"@{name} is defined twice", op.line)
        if name is not None:
            names.add(name)


def _check_labels(blocks: Region) -> None:
    labels: set[str] = set()
    for block in blocks:
        if block.label in labels and block.ops:
            raise InputError(f"block {block.label} is defined twice", block.ops[0].line - 1)
        labels.add(block.label)
    for op in (op for block in blocks for op in block.ops):
        if missing := set(op.successors) - labels:
            raise InputError(f"block {min(missing)} is never defined", op.line)
