"""Turns the text of a lowered module into statements.

Most lines take a struct apart or build one, and repeat its long type. Those are read by a short
pattern. Of any other line the value names are cut out, and what is left is decoded once.
"""

from __future__ import annotations

import re
from itertools import count

from verifier.core.errors import InputError
from verifier.core.source import STRING, Source
from verifier.grammar.lowered.code import NO_VALUE, LoweredFunction, LoweredModule, LoweredStatement
from verifier.grammar.lowered.idioms import with_idioms
from verifier.ops.instructions import (
    VOID,
    Access,
    Alias,
    Compute,
    GetField,
    Immediate,
    Instruction,
    Label,
    LlvmType,
    MoveLanes,
    Pack,
    SetField,
)
from verifier.targets.instructions.llvm import (
    ASSEMBLY,
    FUNCTION,
    GET_FIELD,
    LAUNCH_SIZED,
    SET_FIELD,
    SHARED_MEMORY,
    decode,
)
from verifier.targets.instructions.spelling import Spelling, type_named, unknown_attributes

_NAME = r"%[\w.$#-]+"
_VALUE = re.compile(_NAME)
_HEAD = re.compile(
    rf" *(?:({_NAME})(?::(\d{{1,4}}))? = "
    rf"(?:{re.escape(GET_FIELD)} ({_NAME})\[(\d{{1,6}})\]"
    rf"|{re.escape(SET_FIELD)} ({_NAME}), ({_NAME})\[(\d{{1,6}})\] : )?)?"
)
_FUNCTION = re.compile(rf' *{re.escape(FUNCTION)} [\w ]*@(?:"([^"]*)"|([\w.$-]+))\(')
_ARGUMENT = re.compile(rf"({_NAME}): (.*?)(?= \{{| loc\(|, %|\):|\) [-an{{]|\)$)")
_ASSEMBLY_TEXT = re.compile(rf"[^\"]*{STRING}")
_SIZE = re.compile(r'([\w.-]+)"? = (\d{1,18}) : i')
_THREADS = re.compile(r"reqntid = array<i32: (\d{1,9})>")
_UNDEFINED, _POISON = Immediate(VOID, None), Immediate(VOID, None, is_poison=True)


def read_lowered(source: Source) -> LoweredModule:
    """Raises `InputError` if a function is cut off or uses a value that it does not define."""
    functions, lines, number = {}, source.lines, 0
    sizes: dict[str, int] = {}
    alignment, is_launch_sized = None, True
    while number < len(lines):
        line = lines[number].rstrip()
        if line.endswith("{") and (found := _FUNCTION.match(line)):
            reader = _FunctionReader(source, found[1] or found[2])
            number = reader.read(number)
            functions[reader.function.name] = reader.function
        elif line.lstrip().startswith("module "):
            sizes = {name: int(size) for name, size in _SIZE.findall(line)}
        elif f" {SHARED_MEMORY}(" in line:
            alignment = Spelling(line).number("alignment") or 1
            is_launch_sized = bool(LAUNCH_SIZED.search(line))
        elif line.startswith("}"):
            break
        number += 1
    return LoweredModule(source, functions, sizes, alignment, is_launch_sized)


def names_in(line: str) -> tuple[list[str], list[str]]:
    """The names of the values that a line defines, and of those that it uses."""
    names = [name.partition("#")[0] for name in _VALUE.findall(re.sub(STRING, "", line))]
    start = line.lstrip()[:1]
    count = len(names) if start == "^" else int(start == "%")
    return names[:count], names[count:]


class _FunctionReader(dict[str, int]):
    """From the name of a value to its number."""

    def __init__(self, source: Source, name: str) -> None:
        self.function = LoweredFunction(name)
        self._source = source
        self._numbers = count()
        self._line = 0
        self._known: dict[tuple[Instruction, tuple[int, ...]], int] = {}
        self._undefined, self._poison = self._fix(_UNDEFINED, ()), self._fix(_POISON, ())
        self._block = Label(VOID, "", ())
        self._getters: dict[str, GetField] = {}
        # The structs that are being filled field by field, by the name of their latest state.
        self._partial: dict[str, tuple[LlvmType, dict[int, int], str]] = {}
        self._early: dict[str, int] = {}
        self._sizes: dict[int, int] = {}
        # The struct and the index that a value was read from.
        self._fields: dict[int, tuple[int, int]] = {}

    def __missing__(self, name: str) -> int:
        if name in self._partial:
            return self._pack(name, *self._partial[name])
        # A block may stand above one that dominates it. Nothing is known of such a value.
        self._early[name] = self._line
        self[name] = next(self._numbers)
        return self[name]

    def read(self, start: int) -> int:
        """Read the function that starts on this line, and return its last line."""
        lines, depth = self._source.lines, 1
        self._line = start
        self._label("", lines[start])
        self.function.promises = sorted(unknown_attributes(lines[start]))
        if found := _THREADS.search(lines[start]):
            self.function.threads = int(found[1])
        for self._line in range(start + 1, len(lines)):
            line = lines[self._line]
            head = _HEAD.match(line)
            assert head is not None
            name, results, struct, read, field, partial, written = head.groups()
            end = line.rfind(" loc(")
            end, location = (end, line[end + 5 :].rstrip()[:-1]) if end > 0 else (len(line), "")
            if struct:
                getter = self._getters.get(read) or GetField(VOID, int(read))
                self._getters[read] = getter
                self[name] = value = self._add(getter, (whole := self[struct],), location)
                self._fields[value] = whole, getter.index
                continue
            text = line[head.end() : end].rstrip()
            if field:
                self._set_field(name, self[field], partial, int(written), text, location)
            elif name or (text[:1] not in "^}/" and not line.rstrip().endswith("{")):
                self._statement(name, int(results or 0), text, location)
            elif text[:1] == "^":
                self._label(re.split(r"[(:]", text, maxsplit=1)[0], line)
            elif text[:1] == "}":
                depth -= 1
                if not depth:
                    self._check_definitions(start)
                    self._finish()
                    return self._line
            elif text[:1] not in "/":
                depth += 1
                self._label("", line)
        raise InputError("the text ends inside a function", self._source.first_line + self._line)

    def _check_definitions(self, start: int) -> None:
        if not self._early:
            return
        text = "\n".join(self._source.lines[start : self._line])
        defined = set(re.findall(rf"({_NAME})(?: =|:)", text))
        for name, line in self._early.items():
            if name.partition("#")[0] not in defined:
                raise InputError(f"{name} is never defined", self._source.first_line + line)

    def _add(self, instruction: Instruction, operands: tuple[int, ...], location: str) -> int:
        result = next(self._numbers)
        self.function.statements.append(
            LoweredStatement(instruction, operands, result, self._line, location)
        )
        # The struct of an instruction's words is no tensor, even if it has the same fields.
        if instruction.result.fields and type(instruction) not in (Access, Compute, MoveLanes):
            self._sizes[result] = instruction.result.fields
        return result

    def _finish(self) -> None:
        """Drop the reads of fields that nothing uses, and find each value's last use."""
        function = self.function
        used = {value for statement in function.statements for value in statement.operands}
        function.statements = [
            s
            for s in with_idioms(function.statements)
            if type(s.instruction) is not GetField or s.result in used
        ]
        function.numbers, function.last_line = dict(self), self._line
        function.last_use = {v: n for n, s in enumerate(function.statements) for v in s.operands}

    def _fix(self, instruction: Instruction, operands: tuple[int, ...]) -> int:
        value = self._known.get((instruction, operands))
        if value is None:
            value = self._known[instruction, operands] = next(self._numbers)
            self.function.fixed[value] = LoweredStatement(
                instruction, operands, value, self._line, ""
            )
        return value

    def _label(self, name: str, line: str) -> None:
        arguments = []
        for argument, type_ in _ARGUMENT.findall(line):
            self[argument] = next(self._numbers)
            arguments.append((self[argument], type_named(type_)))
            self._sizes[self[argument]] = type_named(type_).fields
        self._block = Label(VOID, name, tuple(arguments))
        self.function.statements.append(LoweredStatement(self._block, (), NO_VALUE, self._line, ""))

    def _statement(self, name: str | None, results: int, text: str, location: str) -> None:
        operands: tuple[int, ...] = ()
        if "%" in text:
            # PTX has names that start with `%` too.
            code = _ASSEMBLY_TEXT.match(text) if text.startswith(ASSEMBLY) else None
            start = code.end() if code else 0
            operands = tuple([self[operand] for operand in _VALUE.findall(text, start)])
            text = text[:start] + _VALUE.sub("%", text[start:])
        instruction, fixed = decode(text), self.function.fixed
        if instruction.folds and all(operand in fixed for operand in operands):
            if isinstance(instruction, Immediate) and instruction.bits is None:
                instruction = _POISON if instruction.is_poison else _UNDEFINED
            self._block.moves_lanes |= type(instruction) is MoveLanes
            value = self._fix(instruction, operands)
        elif isinstance(instruction, Alias) and not results:
            value = operands[0]
        else:
            value = self._add(instruction, operands, location)
        if name:
            self[name] = value
            self.update((f"{name}#{n}", next(self._numbers)) for n in range(results))

    def _set_field(
        self, name: str, value: int, struct: str, index: int, type_: str, location: str
    ) -> None:
        self.pop(name, None)  # sibling regions reuse names
        if struct in self._partial:
            whole, fields, _ = self._partial.pop(struct)
        elif self[struct] in (self._undefined, self._poison):
            whole, fields = type_named(type_), {}
        else:
            self[name] = self._add(
                SetField(type_named(type_), index), (value, self[struct]), location
            )
            return
        fields[index] = value
        self._partial[name] = whole, fields, location
        if len(fields) >= whole.fields:
            self._pack(name, whole, fields, location)

    def _pack(self, name: str, whole: LlvmType, fields: dict[int, int], location: str) -> int:
        del self._partial[name]
        operands = tuple([fields.get(index, self._undefined) for index in range(whole.fields)])
        source, _ = self._fields.get(operands[0] if operands else NO_VALUE, (NO_VALUE, 0))
        # A struct that is rebuilt as it was is the same value, so no op need claim the copy.
        is_copy = self._sizes.get(source) == whole.fields and all(
            self._fields.get(operand) == (source, index) for index, operand in enumerate(operands)
        )
        self[name] = source if is_copy else self._add(Pack(whole), operands, location)
        return self[name]
