"""Small programs that end in one conversion, and their text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import NamedTuple

from verifier.encodings import full_spelling
from verifier.ir.attributes import Attribute, Word
from verifier.ir.types import TensorType

LOOP_ARGUMENT = "loop argument"
_MODULE = """\
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, \
ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @kernel(%pointer: !tt.ptr<i32>, %n: i32, %flag: i1{arguments}) {{
{body}
    tt.return
  }}
}}
"""
_LOOP = """\
%zero = arith.constant 0 : i32
%one = arith.constant 1 : i32
%loop:{count} = scf.for %i = %zero to %n step %one iter_args({inits}) -> ({types}) : i32 {{
{body}
  scf.yield {yields} : {types}
}}"""
_SINK = 'tt.print "result" {{hex = false, isSigned = array<i32: 1>}} : {} : {}'


class Template(NamedTuple):
    """An op with its shapes, and without encodings.

    In `text`, {r} is the result, {a} and {b} are the inputs, and their capitals are their types.
    """

    kind: str
    text: str
    inputs: tuple[TensorType, ...]
    result: TensorType


class Line(NamedTuple):
    """One value, named %v0, %v1 and so on. A split's two results name each other as `twin`."""

    template: Template
    encoding: Attribute
    inputs: tuple[str, ...] = ()
    twin: str | None = None


class Program(NamedTuple):
    """Prints `root`, converted to `target` if there is one.

    The values from the first loop argument on are in the one loop.
    """

    lines: Mapping[str, Line]
    root: str
    target: Attribute | None

    def rematerialised(self, layouts: Mapping[str, Attribute]) -> Program:
        """Triton's rewrite: each clone stands before its original, and all use one map."""
        mapped = {name: f"{name}_new" for name in layouts}
        lines = {}
        for name, line in self.lines.items():
            if name in mapped:
                inputs = tuple(mapped.get(each, each) for each in line.inputs)
                twin = mapped.get(line.twin or "")
                lines[mapped[name]] = Line(line.template, layouts[name], inputs, twin)
            lines[name] = line
        return Program(lines, mapped.get(self.root, self.root), None)

    def live(self) -> dict[str, Line]:
        found, pending = set(), [self.root]
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.lines[name].inputs
        return {name: line for name, line in self.lines.items() if name in found}

    def text(self) -> str:
        return _Printer(self).text()


def module_text(body: str, arguments: Sequence[str] = ()) -> str:
    return _MODULE.format(body=indent(body, "    "), arguments="".join(f", {a}" for a in arguments))


class _Printer:
    def __init__(self, program: Program) -> None:
        self._program, self._lines = program, program.live()
        self._aliases: dict[Attribute, Word] = {}

    def text(self) -> str:
        names, root = list(self._lines), self._program.root
        carried = [name for name in names if self._lines[name].template.kind == LOOP_ARGUMENT]
        start = names.index(carried[0]) if carried else len(names)
        outside = [op for name in names[:start] for op in self._op(name)]
        inside = [op for name in names[start:] if name not in carried for op in self._op(name)]
        if (target := self._program.target) is None:
            inside.append(_SINK.format(root, self._type(root)))
        else:
            converted = self._type(root, target)
            inside.append(
                f"%result = ttg.convert_layout {root} : {self._type(root)} -> {converted}"
            )
            inside.append(_SINK.format("%result", converted))
        if carried:
            loop = _LOOP.format(
                count=len(carried),
                inits=", ".join(f"{name} = {self._lines[name].inputs[0]}" for name in carried),
                yields=", ".join(self._lines[name].inputs[1] for name in carried),
                types=", ".join(str(self._type(name)) for name in carried),
                body=indent("\n".join(inside), "  "),
            )
            inside = [loop]
        aliases = [f"{alias} = {full_spelling(each)}\n" for each, alias in self._aliases.items()]
        return "".join(aliases) + module_text("\n".join(outside + inside))

    def _op(self, name: str) -> list[str]:
        """Nothing for the second result of a split."""
        line, position = self._lines[name], list(self._lines).index
        if line.twin in self._lines and position(line.twin) < position(name):
            return []
        fields: dict[str, object] = {"r": name, "R": self._type(name)}
        for letter, value in zip("ab", line.inputs, strict=False):
            fields |= {letter: value, letter.upper(): self._type(value)}
        # Each range has a start of its own, so that no two are one value.
        start = int(name.removeprefix("%v").removesuffix("_new"))
        pointers = str(self._type(name)).replace("xi32", "x!tt.ptr<i32>")
        fields |= {"twin": line.twin or f"{name}_other", "P": pointers}
        fields |= {"start": start, "end": start + line.template.result.size}
        return [line.template.text.format(**fields)]

    def _type(self, name: str, encoding: Attribute | None = None) -> TensorType:
        line = self._lines[name]
        alias = self._aliases.setdefault(encoding or line.encoding, Word(f"#e{len(self._aliases)}"))
        return line.template.result.replace(encoding=alias)
