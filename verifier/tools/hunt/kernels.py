"""A generated kernel: its statements, how it is compiled, and its text as Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

NAME = "kernel"
_WORD = re.compile(r"\b[A-Za-z_]\w*")
_IMPORTS = {
    False: "import triton\nimport triton.language as tl\n",
    True: "import triton\nfrom triton.experimental import gluon\n"
    "from triton.experimental.gluon import language as gl\n",
}


class Statement(NamedTuple):
    """Lines, or the header of a block. One with a `target` can go if that variable is not used.

    Each of the `simpler` lines may stand in its place, and leaves the kernel well defined.
    `probe` is a store of the target, which may stand in for all that follows.
    """

    text: str
    target: str = ""
    simpler: tuple[str, ...] = ()
    body: tuple[Statement, ...] = ()
    orelse: tuple[Statement, ...] = ()
    probe: str = ""

    def walk(self) -> Iterator[Statement]:
        yield self
        for inner in (*self.body, *self.orelse):
            yield from inner.walk()

    def lines(self, indent: str) -> Iterator[str]:
        yield from (indent + line for line in self.text.split("\n"))
        if self.text.endswith(":"):
            yield from _block(self.body, indent + "    ")
        if self.orelse:
            yield f"{indent}else:"
            yield from _block(self.orelse, indent + "    ")


class Parameter(NamedTuple):
    """`type` is as in Triton's signatures, such as `*fp32`. `hints` are those of a launch."""

    name: str
    type: str
    hints: tuple[tuple[str, int], ...] = ()


class Kernel(NamedTuple):
    """`definitions` are the constants and functions above the kernel, by name.

    Parameters and definitions that the body does not use are left out of the text.
    `traits` names the generator's choices, by which a hunt is steered.
    """

    target: str
    lanes: int
    is_gluon: bool
    body: tuple[Statement, ...]
    declared: tuple[Parameter, ...]
    options: tuple[tuple[str, int], ...]
    definitions: tuple[tuple[str, str], ...] = ()
    traits: frozenset[str] = frozenset()

    @property
    def parameters(self) -> list[Parameter]:
        used = words_in(_block(self.body, ""))
        return [parameter for parameter in self.declared if parameter.name in used]

    @property
    def source(self) -> str:
        body = list(_block(self.body, "    "))
        used, definitions = words_in(body), list[str]()
        for name, text in reversed(self.definitions):
            if name in used:
                used |= words_in([text])
                definitions.insert(0, text + "\n")
        names = ", ".join(parameter.name for parameter in self.parameters)
        head = [f"@{'gluon' if self.is_gluon else 'triton'}.jit", f"def {NAME}({names}):"]
        above = "\n".join([_IMPORTS[self.is_gluon], "".join(definitions)]).rstrip("\n")
        return "\n".join([above, "", "", *head, *body, ""])


def words_in(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in _WORD.findall(line)}


def _block(statements: tuple[Statement, ...], indent: str) -> Iterator[str]:
    for statement in statements or (Statement("pass"),):
        yield from statement.lines(indent)
