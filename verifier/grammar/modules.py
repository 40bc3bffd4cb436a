"""Finds the aliases and modules in a text, among whatever else a terminal or a person put there."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, compress, count, islice

from verifier.core import limits
from verifier.core.caches import remembered
from verifier.core.errors import InputError, LimitError
from verifier.core.source import Source
from verifier.grammar import crowded, resources
from verifier.grammar.builder import ModuleBuilder, Text, check_symbols
from verifier.grammar.outline import NAME, skeleton, without_comments, without_names
from verifier.grammar.statements import MiscountedNamesError, Statements
from verifier.grammar.values import Aliases
from verifier.ir.module import Block, Form, Module, Op
from verifier.ops.families.control import FUNC_FUNC, MODULE, TRITON_FUNC, WARP_GROUP, WARP_YIELD

_TRAILING_LOCATION = re.compile(r" loc\(#loc\d*\)\n")
_LOCATION_ALIASES = re.compile(r"(?>(?:\n(?:#loc.*)?)*)")
_ALIAS = re.compile(r"\s*([#!][\w$-]+)\s*=\s*(loc\()?")
_MODULE = re.compile(rf'\s*(?:module\s*(?:$|[{{@]|attributes\b)|"?{MODULE.regex}\b)')
_FUNCTION_NAME = f"(?:{TRITON_FUNC.regex}|{FUNC_FUNC.regex})"
_FUNCTION = re.compile(rf'\s*(?:{_FUNCTION_NAME} .*@|"{_FUNCTION_NAME}"\()')
_LOOSE_OP = re.compile(
    r'\s*(?:"?\w+\.func\b|%[\w.$-]+(?::\d+)?\s*=\s*"?\w+\.\w'
    r"|(?:tt|ttg|ttng|arith|scf)\.\w+ %|\}\s*(?:$|loc\())"
)
# Beside functions, a module that is only implied may hold any op that has or names a symbol.
_LOOSE_GLOBAL = re.compile(
    r'\s*(?:"\w+\.[\w.]++"\(|[a-z]\w*\.[\w.]++ (?:[\w"=<>()\[\],]*+ )*\[?@[\w"])'
)
_HIDDEN_FUNCTION = re.compile(
    rf'\b{TRITON_FUNC.regex} (?:\w+ )?@[^(@]*+\((?:%|\) .*\{{)|"{TRITON_FUNC.regex}"\(\) '
)
_PARTITION_ON_NEW_LINE = re.compile(r"\n[ \t]*+((?:default|partition\d+[( ].*) \{)(?=\n)")
_BRACE_ABOVE_PARTITION = re.compile(r"\}\n(?=[ \t]*+partition\d+[( ])")
_OLD_DIALECT = re.compile(
    r'triton_gpu\.(?:(?<=#triton_gpu\.)\w+<|num-warps"\s*=|(?<= triton_gpu\.)\w+ %)'
)
_LONGEST_ALIAS = 200  # lines
_IMPLIED_MODULE = Form(MODULE.name, MODULE, {}, (), (), {})


@remembered(1)
def essence(text: str) -> str:
    """The text without its comments and most of its locations, on the same lines."""
    end = text.find("\n", text.rfind("}"))
    if end > 0 and _LOCATION_ALIASES.fullmatch(text, end):
        text = text[: end + 1]
    return without_comments(_TRAILING_LOCATION.sub("\n", text))


@remembered(64)
def _statements_under(definitions: tuple[tuple[str, str], ...]) -> Statements:
    return _defining(Statements(Aliases()), definitions, 0)


def _defining(known: Statements, definitions: Sequence[tuple[str, str]], first: int) -> Statements:
    """Add the definitions from `first` on. An error's line is the number of its definition."""
    for number in range(first, len(definitions)):
        try:
            known.aliases.define(*definitions[number])
        except InputError as fault:
            fault.line = number
            raise
    return known


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        text = essence(source.text)
        if NAME in text:
            raise InputError("unexpected NUL character", text.count("\n", 0, text.index(NAME)))
        if old := _OLD_DIALECT.search(text):
            raise InputError(
                "this IR is too old: triton_gpu is the dialect of Triton 3.2 and before",
                text.count("\n", 0, old.start()),
                "compile with Triton 3.4 or later",
            )
        if WARP_YIELD.name in text or WARP_GROUP.name in text:
            text = _PARTITION_ON_NEW_LINE.sub(r" \1\n", _BRACE_ABOVE_PARTITION.sub("\n}", text))
        self.text = text
        nameless, self.names = without_names(text)
        self.nameless_lines = nameless.split("\n")
        self.definitions: list[tuple[str, str]] = []
        self.definition_lines: list[int] = []
        self._counted = 0, 0  # a line, and how many names stand above it
        self._known: Statements | None = None
        self._defined, self._owns_known = 0, False

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def modules(self, in_log: bool) -> Iterator[Module]:
        loose: list[Text] = []
        lines, index = self.nameless_lines, 0
        while index < len(lines):
            line = lines[index]
            if not line or (line.startswith("#loc") and _is_one_location(line)):
                index += 1
            elif line.lstrip().startswith("{-#"):
                index = self._after_metadata(index)
            elif (alias := _ALIAS.match(line)) and crowded.MORE.search(line, alias.end()):
                index, column = self._define_all(index)
                if column:
                    loose.append(self._reflowed(index, column))
                    index = loose[-1].lines[-1] + 1
                    if _MODULE.match(self.lines[loose[-1].lines[0]], column):
                        yield self._built(loose.pop())
                        if in_log:
                            return
            elif alias and not alias[2]:
                index = self._define(alias[1], index, alias.end())
            elif _MODULE.match(line):
                module, index = self._module_at(index)
                if in_log and self._goes_on_at(index):
                    raise InputError(
                        "IR follows the end of the module: a line above is lost", index
                    )
                yield module
                if in_log:
                    return
            elif (_FUNCTION if in_log and not loose else _LOOSE_OP).match(self.lines[index]) or (
                not in_log and _LOOSE_GLOBAL.match(line)
            ):
                loose.append(self._reflowed(index))
                index = loose[-1].lines[-1] + 1
                if in_log and not self._goes_on_at(index):
                    break
            elif not in_log and _HIDDEN_FUNCTION.search(self.lines[index]):
                hint = "put each alias and module at the start of a line"
                raise InputError("other text stands before this function", index, hint)
            else:
                index += 1
        if loose:
            statements, numbers, names = (list(chain(*parts)) for parts in zip(*loose, strict=True))
            yield self._built(Text(statements, numbers, names))

    def _goes_on_at(self, index: int) -> bool:
        return bool(_LOOSE_OP.match(self._next_text(index).replace(NAME, "%x")))

    def _next_text(self, index: int) -> str:
        """The first line from `index` on that is not blank."""
        lines = self.nameless_lines
        return next((lines[n] for n in range(index, len(lines)) if lines[n].strip()), "")

    def _after_metadata(self, index: int) -> int:
        for number in range(index, len(self.nameless_lines)):
            if "#-}" in self.nameless_lines[number]:
                return number + 1
            if _MODULE.match(self.nameless_lines[number]):
                break
        raise InputError("this '{-#' is never closed", index)

    def _define(self, name: str, index: int, start: int) -> int:
        self.definition_lines.append(index)
        text = self.nameless_lines[index][start:]
        end = index + 1
        if NAME in text or _left_open(text) > 0 or not text:
            text = self.lines[index][start:]
            while (_left_open(text) > 0 or not text.strip()) and end < min(
                index + _LONGEST_ALIAS, len(self.lines)
            ):
                text, end = f"{text} {self.lines[end]}", end + 1
            if _left_open(text) > 0 and end > index + 1:
                raise InputError(f"a bracket in alias {name} is never closed", index)
        self.definitions.append((name, text.strip()))
        return end

    def _define_all(self, index: int) -> tuple[int, int]:
        """Define the aliases that share a line. Gives the line and column at which IR goes on."""
        definitions, end = crowded.definitions(self.text, self._offsets[index])
        for name, text, offset in definitions:
            self.definitions.append((name, text))
            self.definition_lines.append(bisect_right(self._offsets, offset) - 1)
        index = bisect_right(self._offsets, end) - 1
        column = end - self._offsets[index]
        return (index, column) if column < len(self.lines[index]) else (index + 1, 0)

    def _statements(self) -> Statements:
        """A text's first aliases are shared with other texts. Later ones are added to a copy."""
        try:
            if self._known is None:
                self._known = _statements_under(tuple(self.definitions))
            elif self._defined < len(self.definitions):
                if not self._owns_known:
                    self._known, self._defined, self._owns_known = Statements(Aliases()), 0, True
                _defining(self._known, self.definitions, self._defined)
        except InputError as fault:
            fault.line = self.definition_lines[fault.line or 0]
            raise
        self._defined = len(self.definitions)
        return self._known

    def _module_at(self, start: int) -> tuple[Module, int]:
        """The module, and the line after it."""
        known = self._statements()
        try:
            try:
                text = self._printed(start, known)
            except MiscountedNamesError:
                text = self._printed(start, known, carefully=True)
            return self._built(text), text.lines[-1] + 1
        except LimitError:
            raise
        except InputError as fault:
            as_printed = fault
        try:
            text = self._reflowed(start)
            return self._built(text), text.lines[-1] + 1
        except LimitError:
            raise
        except InputError as fault:
            # The reading that got further has the better idea of what is wrong.
            raise as_printed if (as_printed.line or 0) >= (fault.line or 0) else fault from None

    def _printed(self, start: int, known: Statements, carefully: bool = False) -> Text:
        """One statement to a line, as the compiler prints them."""
        names: list[str] = []
        # In a log of many processes, nearly all lines are blank.
        numbers = list(compress(count(start), islice(self.nameless_lines, start, None)))
        lines: Iterator[str] = map(self.nameless_lines.__getitem__, numbers)
        if carefully:
            lines = (_cut_names(self.lines[n], names) for n in numbers)
        statements, depth = [], 0
        try:
            for line in lines:
                statement = known[line]
                statements.append(statement)
                if statement.depth_change:
                    depth += statement.depth_change
                    if depth <= 0:
                        break
        except InputError as fault:
            raise self._placed(fault, numbers[len(statements)]) from None
        del numbers[len(statements) :]
        end = numbers[-1] + 1
        if not carefully:
            first = self._names_above(start)
            names = self.names[
                first : self._names_above(end) if end + 2 < len(self.nameless_lines) else None
            ]
        return Text(statements, numbers, names)

    def _names_above(self, line: int) -> int:
        counted, names = self._counted
        self._counted = line, names + "".join(self.nameless_lines[counted:line]).count(NAME)
        return self._counted[1]

    def _reflowed(self, start: int, column: int = 0) -> Text:
        from verifier.grammar import reflow

        known, statements, numbers = self._statements(), [], []
        names: list[str] = []
        for text, offset in reflow.statements(self.text, self._offsets[start] + column):
            numbers.append(bisect_right(self._offsets, offset) - 1)
            try:
                statements.append(known[_cut_names(text, names)])
            except InputError as fault:
                raise self._placed(fault, numbers[-1]) from None
        return Text(statements, numbers, names)

    def _placed(self, fault: InputError, line: int) -> InputError:
        if type(fault) is InputError and not fault.help and not self._next_text(line + 1):
            return InputError("the text ends inside a module: it is cut off", line)
        fault.line = line
        return fault

    def _built(self, text: Text) -> Module:
        builder = ModuleBuilder(text)
        ops = builder.top_level()
        if len(ops) == 1 and ops[0].name == _IMPLIED_MODULE.name:
            return Module(ops[0], self.source, builder.ops, builder.early_uses)
        check_symbols(ops)
        root = Op(_IMPLIED_MODULE, [], [], text.lines[0], ([Block("", [], ops)],))
        return Module(root, self.source, [root, *builder.ops], builder.early_uses, is_implied=True)


def _is_one_location(line: str) -> bool:
    return line[-1] == ")" and "{" not in line and line.count("=") == 1


def _cut_names(statement: str, names: list[str]) -> str:
    text, found = skeleton(statement, NAME)
    names += found
    return text


@remembered(4096)
def _left_open(text: str) -> int:
    """How many more brackets the text opens than it closes."""
    others = text.count("->") + text.count(" >=") - text.count(" <=")
    return sum(map(text.count, "<[{(")) - sum(map(text.count, ">]})")) + others


def read_modules(source: Source, in_log: bool = False) -> Iterator[Module]:
    """Each module in the text. Functions outside any module come last, as one.

    A log's section holds one module or function, and whatever follows it is other output.
    """
    try:
        if len(source.text) > limits.SNAPSHOT_CHARACTERS:
            message = f"a module is past the limit of {limits.SNAPSHOT_CHARACTERS:,} characters"
            raise LimitError(message, 0)
        for module in _Reader(source).modules(in_log):
            if resources.KEYWORD in source.text:
                resources.load_resources(module, source.text, in_log)
            yield module
    except InputError as fault:
        fault.line = source.first_line + (fault.line or 0)
        raise
    except RecursionError:
        message = "regions and brackets together nest, or an op repeats a part, past the limit"
        raise LimitError(message, source.first_line) from None


def enclosing(siblings: Sequence[Module]) -> Module:
    """The module that MLIR puts round the modules of one text."""
    roots = [module.root for module in siblings]
    root = Op(_IMPLIED_MODULE, [], [], roots[0].line, ([Block("", [], roots)],))
    ops = [root, *(op for module in siblings for op in module.ops)]
    early_uses = [use for module in siblings for use in module.early_uses]
    return Module(root, siblings[0].source, ops, early_uses)
