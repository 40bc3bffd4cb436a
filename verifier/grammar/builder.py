"""Builds ops and regions from statements, and ties each use to its definition."""

from __future__ import annotations

from collections.abc import Sequence

from verifier import limits
from verifier.errors import InputError, LimitError
from verifier.grammar.forms import Layout
from verifier.grammar.patterns import parameters
from verifier.grammar.statements import Piece, Statement, named_results, whole_layout
from verifier.grammar.tokens import Tokens
from verifier.ir.module import Block, EarlyUse, Form, Op, Region, Value
from verifier.ir.types import UNPRINTED, Type
from verifier.ops import spec_of
from verifier.ops.meanings import Meaning

_YIELD = Form("scf.yield", spec_of("scf.yield"), {}, (), (), {"values": range(0)})
_REGION_COUNTS = {
    Meaning.FOR: 1,
    Meaning.IF: 2,
    Meaning.WHILE: 2,
    Meaning.FUNCTION: 1,
    Meaning.REDUCE: 1,
    Meaning.SCAN: 1,
    Meaning.MAP: 1,
}


class Builder:
    """`lines[n]` is where `statements[n]` stands. An error's line counts from 0, as an op's does."""

    def __init__(self, statements: Sequence[Statement], lines: Sequence[int]) -> None:
        self.ops: list[Op] = []
        self.early_uses: list[EarlyUse] = []
        self._statements = statements
        self._lines = lines
        self._closers = self._match_braces()
        self._scope: dict[str, Value] = {}
        self._out_of_scope: dict[str, Value] = {}
        self._waiting: list[EarlyUse] = []

    def top_level(self) -> list[Op]:
        blocks = self._region(0, len(self._statements), [], "")
        if self._waiting:
            self._resolve(self._out_of_scope, 0, is_last_chance=True)
        return [op for block in blocks for op in block.ops]

    def _match_braces(self) -> dict[int, int]:
        closers, opened = {}, []
        for index in [n for n, statement in enumerate(self._statements) if statement.form is None]:
            piece = self._statements[index].piece
            if piece.kind == "closing":
                if not opened:
                    raise InputError("this '}' closes nothing", self._lines[index])
                closers[opened.pop()] = index
            if piece.opens:
                opened.append(index)
                if len(opened) > limits.REGION_NESTING:
                    message = f"regions nest past the limit of {limits.REGION_NESTING}"
                    raise LimitError(message, self._lines[index])
        if opened:
            raise InputError("the text ends inside a module: it is cut off", self._lines[-1])
        return closers

    def _region(self, index: int, end: int, arguments: list[Value], label: str) -> Region:
        statements, lines, scope, all_ops = self._statements, self._lines, self._scope, self.ops
        outer_names, outer_waiting = len(scope), len(self._waiting)
        self._define(arguments)
        ops: list[Op] = []
        blocks = [Block(label, arguments, ops)]
        while index < end:
            statement = statements[index]
            form = statement.form
            if form is not None:
                # Nearly every line of every snapshot comes this way.
                line = lines[index]
                op = Op(form, [], [], line)
                for name in statement.operands:
                    op.operands.append(scope.get(name) or self._wait_for(name, op))
                for name, type_ in statement.results:
                    value = Value(name, type_, line)
                    if scope.setdefault(name, value) is not value and name:
                        raise InputError(f"{name} is defined twice", line)
                    op.results.append(value)
                ops.append(op)
                all_ops.append(op)
            elif statement.piece.kind == "op":
                op, index = self._compound(index)
                ops.append(op)
            elif statement.piece.kind == "label":
                ops = []
                if not (blocks[0].label or blocks[0].ops or blocks[0].arguments):
                    blocks.pop()
                blocks.append(Block(statement.piece.head, self._label_arguments(index), ops))
            index += 1
        if len(self._waiting) > outer_waiting:
            self._resolve(scope, outer_waiting)
        for _ in range(len(scope) - outer_names):
            name, value = scope.popitem()
            self._out_of_scope[name] = value
        if len(blocks) > 1 or (ops and ops[-1].successors):
            _check_labels(blocks)
        return blocks if blocks[0].label or blocks[0].ops or blocks[0].arguments else []

    def _compound(self, index: int) -> tuple[Op, int]:
        """An op with regions or successors, and the index of its last statement."""
        line, parts = self._lines[index], [index]
        while parts[-1] in self._closers:
            parts.append(self._closers[parts[-1]])
        names = [name for part in parts for name in self._statements[part].names]
        pieces = tuple([self._statements[part].piece for part in parts])
        layout = _layout_at(pieces, line)
        form = layout.form
        op = Op(form, [], [], line, (), layout.successors)
        for position in layout.operands:
            op.operands.append(
                self._scope.get(names[position]) or self._wait_for(names[position], op)
            )
        self.ops.append(op)
        regions = []
        for number, typed_names in enumerate(layout.arguments):
            start = parts[number]
            arguments = [Value(names[n], type_, self._lines[start]) for n, type_ in typed_names]
            is_isolated = form.spec.isolated is not None and number >= form.spec.isolated
            read = self._isolated_region if is_isolated else self._region
            regions.append(read(start + 1, parts[number + 1], arguments, ""))
        op.regions = tuple(regions)
        self._complete(op, self._lines[parts[-1]])
        op.results = [Value(*typed, line) for typed in named_results(pieces[0], names, form)]
        self._define(op.results)
        return op, parts[-1]

    def _isolated_region(self, start: int, end: int, arguments: list[Value], label: str) -> Region:
        outer = self._scope, self._out_of_scope, len(self._waiting)
        self._scope, self._out_of_scope = {}, {}
        region = self._region(start, end, arguments, label)
        if len(self._waiting) > outer[2]:
            self._resolve(self._out_of_scope, outer[2])
        if len(self._waiting) > outer[2]:
            self._resolve(outer[0], outer[2], is_last_chance=True)
        self._scope, self._out_of_scope, _ = outer
        return region

    def _complete(self, op: Op, last_line: int) -> None:
        """Supply what custom text leaves out, and flatten what generic text nests."""
        meaning = op.form.spec.meaning
        if meaning in (Meaning.IF, Meaning.FUNCTION):
            op.regions += ([],) * (_REGION_COUNTS[meaning] - len(op.regions))
        if meaning and len(op.regions) != _REGION_COUNTS.get(meaning, len(op.regions)):
            raise InputError(f"this {op.name} has {len(op.regions)} regions", op.line)
        if meaning in (Meaning.FOR, Meaning.IF):
            if not op.regions[0]:
                op.regions[0].append(Block("", [], []))
            for block in (block for region in op.regions for block in region):
                if not block.ops or block.ops[-1].name != _YIELD.name:
                    block.ops.append(Op(_YIELD, [], [], last_line))
                    self.ops.append(block.ops[-1])
        elif meaning is Meaning.WARP_SPECIALIZE and len(op.regions) == 2 and op.regions[1]:
            holder = next(iter(op.regions[1][0].ops), op)
            if holder.name == "ttg.warp_specialize.partitions":
                self.ops.remove(holder)
                op.regions = (op.regions[0], *holder.regions)
                op.operands += holder.operands
                inputs = op.form.operand_types + holder.form.operand_types
                roles = {"captures": range(len(inputs))}
                op.form = Form(
                    op.name, op.form.spec, op.form.attributes, inputs, op.form.result_types, roles
                )

    def _label_arguments(self, index: int) -> list[Value]:
        statement, text = self._statements[index], Tokens()
        text.add_clause(statement.piece.clause)
        types: list[Type] = [parameter.type for parameter in parameters(text.tokens)]
        if len(types) != len(statement.names):
            raise InputError("each argument of a block needs a type", self._lines[index])
        arguments = [
            Value(*typed, self._lines[index]) for typed in zip(statement.names, types, strict=True)
        ]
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


def _layout_at(pieces: tuple[Piece, ...], line: int) -> Layout:
    try:
        return whole_layout(pieces)
    except InputError as fault:
        raise type(fault)(fault.message, line, fault.help) from None


def _check_labels(blocks: Region) -> None:
    labels = {block.label for block in blocks}
    for op in (op for block in blocks for op in block.ops):
        if missing := set(op.successors) - labels:
            raise InputError(f"block {min(missing)} is never defined", op.line)
