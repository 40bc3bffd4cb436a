"""Applies changes to the sides of a case, and prints what is still needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from verifier.ir.module import Op, Value
from verifier.ir.types import PointerType, ScalarType
from verifier.ops.families.view import CONVERT_LAYOUT
from verifier.ops.meanings.control_flow import For, Function, If, While
from verifier.tools.reduce.draft import Draft, Line, renamed
from verifier.tools.reduce.liveness import Action, Change, Liveness, is_effect, terminators
from verifier.tools.reduce.signatures import pruned_head, pruned_yield, with_arguments

Sides = tuple[Draft, ...]


def edited(sides: Sides, changes: Sequence[Change]) -> Sides:
    """Dead code goes too, and so do arguments that no side uses."""
    printers = [_Printer(side, list(changes)) for side in sides]
    used: dict[str, set[int]] = {}
    for printer in printers:
        for name, positions in printer.used_arguments():
            used.setdefault(name, set()).update(positions)
    return tuple(printer.draft(used) for printer in printers)


def can_cut(op: Op) -> bool:
    """Whether an argument can stand for it: `Draft.spell` writes only some types."""
    is_control = isinstance(op.form.meaning, For | If | While)
    if len(op.results) != 1 or not op.operands or is_control or is_effect(op):
        return False
    return isinstance(op.results[0].type.scalar, ScalarType | PointerType)


class _Printer:
    def __init__(self, draft: Draft, changes: list[Change]) -> None:
        self._draft, self._module = draft, draft.module
        self._live = live = Liveness(draft, changes)
        self._names: dict[Value, str] = {}
        self._inputs: dict[str | None, dict[int, Value]] = {}
        self._yields = {end: op for op in live.carried for end in terminators(op)}
        for op, kept in live.carried.items():
            for new, old in enumerate(sorted(kept)):
                self._names[op.results[old]] = op.results[0].name + f"#{new}" * (len(kept) > 1)
        for op, change in live.changes.items():
            if change.action is Action.CUT and op in live.ops:
                inputs = self._inputs.setdefault(self._module.function_at(op.line), {})
                result = op.results[0]
                argument = inputs.setdefault(
                    change.detail, Value(f"%in{change.detail}", result.type, 0)
                )
                if argument.type is result.type:
                    self._names[result] = argument.name

    def used_arguments(self) -> Iterator[tuple[str, set[int]]]:
        called = {op.form.attributes.get("callee") for op in self._live.ops}
        for name, function in self._module.functions.items():
            arguments = function.regions[0][0].arguments if function.regions[0] else []
            needed = (
                n for n, a in enumerate(arguments) if a in self._live.values or name in called
            )
            yield name, set(needed)

    def draft(self, used: dict[str, set[int]]) -> Draft:
        body = [
            line for number, op in self._draft.owners() for line in self._lines(number, op, used)
        ]
        return Draft(self._draft.file, self._draft.aliases, body)

    def _lines(self, number: int, op: Op, used: dict[str, set[int]]) -> Iterator[Line]:
        live, (text, origin) = self._live, self._draft.lines[number]
        if op in self._yields:
            if kept := live.carried[self._yields[op]]:
                yield Line(pruned_yield(self._with_names(text, op), kept), origin)
        elif op not in live.ops or live.has(op, Action.UNWRAP):
            return
        elif live.has(op, Action.CUT):
            if number == op.line and op.results[0] not in self._names:
                yield Line(self._conversion(op))
        elif op in live.carried and number == op.line:
            head = self._with_names(text, op)
            yield Line(pruned_head(head, op.results[0].name, live.carried[op]), origin)
        elif isinstance(op.form.meaning, Function) and self._lists_arguments(number, op):
            name = op.form.attributes["sym_name"]
            inputs = sorted(self._inputs.get(name, {}).items(), key=lambda item: item[0])
            added = [(value.name, self._draft.spell(value.type)) for _, value in inputs]
            yield Line(with_arguments(text, used[name], added), origin)
        else:
            yield Line(self._with_names(text, op), origin)

    def _lists_arguments(self, number: int, function: Op) -> bool:
        is_first_label = number == function.line + 1 and self._draft.lines[number].text[0] == "^"
        return bool(function.regions[0]) and (number == function.line or is_first_label)

    def _conversion(self, op: Op) -> str:
        result, spell = op.results[0], self._draft.spell
        source = self._inputs[self._module.function_at(op.line)][self._live.changes[op].detail]
        types = f"{spell(source.type)} -> {spell(result.type)}"
        return f"{result.name} = {CONVERT_LAYOUT.name} {source.name} : {types}"

    def _with_names(self, text: str, op: Op) -> str:
        names = {}
        for value in op.operands:
            stand_in = self._live.resolve(value)
            if stand_in is not value or value in self._names:
                names[value.name] = self._names.get(stand_in, stand_in.name)
        return renamed(text, names) if names else text
