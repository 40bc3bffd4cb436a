"""Makes a kernel of a few ops of a lowering's input, and finds the lowered code that goes with it.

The ops stand in one block, in their old order. What they take from other ops becomes an argument.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from verifier.core.source import STRING, Source
from verifier.grammar.lowered.code import LoweredModule
from verifier.grammar.lowered.reader import names_in, read_lowered
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemDescType, PointerType, TensorType
from verifier.ops.families.control import TRITON_FUNC, TRITON_RETURN
from verifier.ops.meanings.control_flow import Call
from verifier.rules.lowering.comparing import walks_of
from verifier.rules.lowering.functions import Walk
from verifier.rules.lowering.matches import is_token
from verifier.targets.instructions.llvm import FUNCTION, RETURN
from verifier.tools.reduce.draft import Draft, Line, renamed
from verifier.tools.reduce.signatures import arguments_in

_LOCATION = re.compile(rf' loc\((?:{STRING}|[^()"]|\((?:{STRING}|[^()"])*\))*\)')
_ATTRIBUTE_ALIAS = re.compile(r"#(?!loc\d* )[\w$-]+ = ")


class NoExtractError(Exception):
    """These ops make no kernel of their own."""


class Extractor:
    """Cuts a few ops out of a function, and their lowered code out of its lowering.

    `draft` is the whole of `module`, and `name` the function from which ops are taken.
    """

    def __init__(self, module: Module, draft: Draft, lowered: Source, name: str) -> None:
        self._module, self._draft, self._source, self._name = module, draft, lowered, name
        self._function = module.functions[name]
        self._first_line = module.source.first_line
        self._lines: dict[int | None, list[Line]] = {}
        for number, owner in draft.owners():
            self._lines.setdefault(draft.origin(owner), []).append(draft.lines[number])

    @cached_property
    def _first_views(self) -> dict[Value, Value]:
        """For each buffer that a block takes, the view that first reaches it."""
        region, views = self._function.regions[0], dict[Value, Value]()
        blocks = {block.label: block for block in region}
        for branch in (block.ops[-1] for block in region):
            groups = getattr(branch.form.meaning, "arguments", ())
            for label, positions in zip(branch.successors, groups, strict=False):
                for argument, n in zip(blocks[label].arguments, positions, strict=False):
                    if isinstance(argument.type, MemDescType):
                        views.setdefault(
                            argument, views.get(branch.operands[n], branch.operands[n])
                        )
        return views

    def inputs(self, ops: Collection[Op]) -> list[Value]:
        """What `ops` use and do not define."""
        within = [inner for op in ops for inner in op.walk()]
        used = dict.fromkeys(self._first_views.get(v, v) for op in within for v in op.operands)
        return [value for value in used if self._module.definitions.get(value) not in within]

    def kernel(self, ops: Sequence[Op]) -> Draft:
        (head, end), inputs = self._own_lines(self._module.root), self.inputs(ops)
        own = self._function.regions[0][0].arguments
        written = arguments_in(self._own_lines(self._function)[0].text)
        if len(written) != len(own) or self._module.is_implied:
            raise NoExtractError
        if any(isinstance(value.type, MemDescType) for value in inputs):
            raise NoExtractError
        taken = {value.name for value in self._module.definitions}
        fresh = (name for n in range(len(inputs) + len(taken)) if (name := f"%in{n}") not in taken)
        names = {v.name.removesuffix("#0"): next(fresh) for v in inputs if v not in own}
        names |= {argument.name: view.name for argument, view in self._first_views.items()}
        arguments = [
            written[own.index(v)]
            if v in own
            else f"{names[v.name.removesuffix('#0')]}: {self._draft.spell(v.type)}"
            for v in inputs
        ]
        body = [
            head,
            Line(f"{TRITON_FUNC.name} public @{self._name}({', '.join(arguments)}) {{"),
            *(Line(renamed(text, names), origin) for op in ops for text, origin in self._of(op)),
            Line(TRITON_RETURN.name),
            Line("}"),
            *(
                line
                for name in self._callees(ops)
                for line in self._of(self._module.functions[name])
            ),
            end,
        ]
        return Draft(self._draft.file, self._draft.aliases, body)

    def _own_lines(self, op: Op) -> tuple[Line, Line]:
        lines = self._lines.get(self._first_line + op.line)
        if not lines:
            raise NoExtractError
        return lines[0], lines[-1]

    def _of(self, op: Op) -> list[Line]:
        """The lines of an op, with those of its regions."""
        numbers = {
            id(line) for inner in op.walk() for line in self._lines.get(self._origin(inner), ())
        }
        return [line for line in self._draft.lines if id(line) in numbers]

    def _origin(self, op: Op) -> int:
        return self._first_line + op.line

    def _callees(self, ops: Collection[Op]) -> list[str]:
        pending, found = list(ops), dict[str, None]()
        for op in pending:
            name = op.form.meaning.callee if isinstance(op.form.meaning, Call) else None
            if name in self._module.functions and name not in found:
                found[name] = None
                pending += self._module.functions[name].walk()
        return list(found)

    @cached_property
    def _lowered(self) -> LoweredModule:
        return read_lowered(self._source)

    @cached_property
    def _walks(self) -> dict[str, Walk]:
        return walks_of(self._module, self._lowered)

    def code(self, ops: Sequence[Op], file: str) -> Draft:
        """The segments of `ops`, with the constants and thread ids that they use."""
        lines, function = self._source.lines, self._lowered.functions[self._name]
        walk, start = self._walks[self._name], function.statements[0].line
        inputs = self.inputs(ops)
        if not all(value in walk.bound or is_token(value) for value in inputs):
            raise NoExtractError
        first_names = {number: name for name, number in reversed(function.numbers.items())}
        views = {
            first_names[walk.bound[argument].value]: first_names[walk.bound[view].value]
            for argument, view in self._first_views.items()
            if view in walk.bound and walk.bound[view].value in first_names
        }
        if views:
            lines = [_with_names(line, views) for line in lines]
        arguments = []
        for n, value in enumerate(inputs):
            if is_token(value):
                arguments.append(f"%token.{n}: i32")
            elif (bound := walk.bound[value]).value in first_names:
                type_ = _lowered_type(value, len(bound.registers))
                arguments.append(f"{first_names.pop(bound.value)}: {type_}")
            else:
                raise NoExtractError
        own = len(self._function.regions[0][0].arguments)
        arguments += arguments_in(_LOCATION.sub("", lines[start]))[own:]
        roots = {
            statement.line
            for match in walk.matches
            if match.plan.op in ops
            for statement in function.statements[match.start : match.end]
        }
        given = {argument.partition(":")[0] for argument in arguments}
        numbers = _with_definitions(lines, range(start + 1, function.last_line), roots, given)
        callees = [self._lowered.functions[name] for name in self._callees(ops)]
        texts = [
            *self._preamble(),
            f"{FUNCTION} @{self._name}({', '.join(arguments)}) {{",
            *(lines[number] for number in numbers),
            RETURN,
            "}",
            *(text for f in callees for text in lines[f.statements[0].line : f.last_line + 1]),
            "}",
        ]
        return as_draft(file, (_LOCATION.sub("", text) for text in texts))

    def _preamble(self) -> Iterator[str]:
        """The aliases, the module's head and its declarations."""
        first = min(function.statements[0].line for function in self._lowered.functions.values())
        for text in self._source.lines[:first]:
            if not text.startswith(("#", "//")) or _ATTRIBUTE_ALIAS.match(text):
                yield text


def as_draft(file: str, texts: Iterable[str]) -> Draft:
    """Lines as they are, locations included."""
    return Draft(file, {}, [Line(text.strip()) for text in texts if text.strip()])


def _with_names(line: str, names: Mapping[str, str]) -> str:
    is_label = line.lstrip().startswith("^")
    return line if is_label else re.sub(r"%[\w.$-]+", lambda old: names.get(old[0], old[0]), line)


def _with_definitions(
    lines: Sequence[str], body: range, roots: set[int], given: set[str]
) -> list[int]:
    """The `roots` and each line of the `body` that defines a value which they need."""
    kept, needed = [], set[str]()
    for number in reversed(body):
        defined, used = names_in(lines[number])
        if number in roots or needed.intersection(defined):
            if number not in roots and lines[number].lstrip().startswith("^"):
                raise NoExtractError
            kept.append(number)
            needed = needed.union(used).difference(defined, given)
    if needed:
        raise NoExtractError
    return kept[::-1]


def _lowered_type(value: Value, registers: int) -> str:
    element = value.type.scalar
    scalar = (
        "!llvm.ptr<1>" if isinstance(element, PointerType) else re.sub("^f8.*", "i8", str(element))
    )
    if not isinstance(value.type, TensorType):
        return scalar
    return f"!llvm.struct<({', '.join([scalar] * registers)})>"
