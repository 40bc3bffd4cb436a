"""Types as people paste them: among alias definitions and comments, and wrapped anyhow."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from verifier.core.errors import InputError
from verifier.encodings import encoding_of, full_spelling
from verifier.grammar import Aliases, parse_attribute, parse_type
from verifier.grammar.gluon import GLUON_START, from_gluon
from verifier.grammar.logs.inputs import read_blocks
from verifier.grammar.outline import without_comments
from verifier.grammar.short_form import from_short_form, short_start
from verifier.ir.types import Type

Parsed = TypeVar("Parsed")

_NAME = r"[#!][\w$-]+"
_ELEMENT = r"[a-z]\w*|!tt\.ptr<[^<>]*>"
_SHAPE_IN = rf"(?:tensor<)?(\d+(?:x\d+)*)(?:x({_ELEMENT}))?>? in "
_TYPE_START = r"tensor<|!ttg\.memdesc<|!tt\.tensordesc<|!ttng\.tensordesc_im2col<|\d\S* in "
_ENCODING_START = f"{short_start()}|{GLUON_START}"
# Such as `E1 =` before a short spelling, or `mma: gl.constexpr =` before one of Gluon's.
_BARE_NAME = rf"([A-Za-z_]\w*)(?: ?: ?[\w.]+)? ?= ?(?={_ENCODING_START})"
_BARE_USE = re.compile(r"(?<![\w.#!$-])[A-Za-z_]\w*(?![\w.<(]| ?=)")
_DEFINITION = re.compile(rf"\s*(?:({_NAME})\s*=|{_BARE_NAME})(.*)")
_NEW_PIECE = re.compile(
    rf"(?<!=) (?=%|{_NAME} ?=|{_TYPE_START}|![\w$-]+$)"
    rf"|(?<=[>)]) (?={_BARE_NAME.replace('(', '(?:', 1)})"
)
_AFTER_TYPE = re.compile(r"(?<=>)(?: loc\(.*| ->| to|,)$")
_STARTS_PIECE = re.compile(rf"\s*(?:{_NAME}\s*=|{_TYPE_START})")
_SPACES = {"shared-memory": "#ttg.shared_memory", "tensor-memory": "#ttng.tensor_memory"}


def lines_of(path: str) -> Iterator[str]:
    for block in read_blocks(path):
        if block:
            yield from without_comments(block).removesuffix("\n").split("\n")


def pieces_of(argument: str) -> list[str]:
    """A shell may have joined the lines, so an argument is cut by what its parts look like.

    Of an op such as `%y = tt.trans %x : T -> U`, the types are kept.
    """
    pieces = _NEW_PIECE.split(" ".join(without_comments(argument).split()))
    return [_AFTER_TYPE.sub("", piece) for piece in pieces if not piece.startswith("%")]


class Paste:
    """The aliases in force. An unreadable definition is a fault of the types that use it."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._aliases = Aliases()
        self._texts: dict[str, str] = {}
        self._faults: dict[str, str] = {}

    @staticmethod
    def agreed(tables: list[tuple[int, Paste]], path: str) -> Paste:
        """The aliases of several modules of a file, each of which is given with its line."""
        if len(tables) == 1:
            return tables[0][1]
        meanings: dict[str, dict[str, int]] = defaultdict(dict)
        agreed = Paste()
        for line, table in tables:
            agreed._faults |= table._faults
            for name in table._texts.keys() - table._faults.keys():
                meanings[name].setdefault(full_spelling(table.read(parse_attribute, name)), line)
        for name, lines in meanings.items():
            agreed.define(name, next(iter(lines)))
            if len(lines) > 1:
                first, second, *_ = lines.values()
                agreed._faults[name] = (
                    f"{name} differs between the modules on lines {first} and {second}:"
                    f" choose one, as in --aliases {path}:{first}"
                )
        return agreed

    def types(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        """Each type's line and text, given while its aliases are in force."""
        for line, name, text in statements(lines):
            if not name:
                yield line, text
                continue
            if self.differs_on(name, text):
                self._forget()  # this is another dump, in which no name need mean the same
            self.define(name, text)

    def differs_on(self, name: str, text: str) -> bool:
        """Whether this definition cannot belong with those in force. `explain` repeats its own."""
        is_repeat = name[0] not in "#!" and self._texts.get(name) == text
        return name in self._texts and not is_repeat

    def define(self, name: str, text: str) -> None:
        if self._texts.get(name) == text:
            return
        try:
            self.read(lambda text, aliases: aliases.define(_as_alias(name), text), text)
        except InputError as fault:
            self._faults[name] = f"in the definition of {name}: {fault}"[:500]
        self._texts[name] = text

    def read(self, parse: Callable[[str, Aliases], Parsed], text: str) -> Parsed:
        """`text` may spell an encoding in short, as Gluon does, or by a bare name."""
        if re.search(_ENCODING_START, text):
            text = from_short_form(from_gluon(text))
        for name in re.findall(f"{_NAME}|{_BARE_USE.pattern}", text) if self._faults else ():
            if name in self._faults:
                raise InputError(self._faults[name])
        text = _BARE_USE.sub(lambda use: "#" * (use[0] in self._texts) + use[0], text)
        return parse(text, self._aliases)

    def read_type(self, text: str) -> Type:
        """A type in MLIR, or `16x16`, `16x16xf16` or `tensor<16x16xf16>`, and ` in ENCODING`."""
        if re.match(rf"\s*(?:{_ENCODING_START}|#)", text):
            raise InputError("expected a type, not an encoding", help="write 16x16 in ENCODING")
        found = re.match(rf"\s*{_SHAPE_IN}(.*)", text)
        if not found:
            return self.read(parse_type, text)
        shape, element, written = found.groups()
        space = _SPACES.get(encoding_of(self.read(parse_attribute, written)).kind)
        body = f"{shape}x{element or 'f32'}, {written}"
        return self.read(
            parse_type, f"!ttg.memdesc<{body}, {space}>" if space else f"tensor<{body}>"
        )


def _as_alias(name: str) -> str:
    return name if name[0] in "#!" else f"#{name}"


def statements(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """The line, the name if it is a definition, and the text. Only definitions may wrap."""
    name, parts, depth = "", [""], 0
    for number, line in enumerate(lines, 1):
        if name and _STARTS_PIECE.match(line):
            yield number, name, " ".join(parts)
            name = ""
        if not name and (definition := _DEFINITION.match(line)):
            name, line, parts, depth = definition[1] or definition[2], definition[3], [], 0
        if name:
            parts.append(line)
            depth += sum(map(line.count, "<(")) - sum(map(line.count, ">)"))
            if line.lstrip().startswith("loc("):
                name = ""
            elif depth <= 0 and line.strip():
                yield number, name, " ".join(" ".join(parts).split())
                name = ""
        elif line.strip():
            yield number, "", line
