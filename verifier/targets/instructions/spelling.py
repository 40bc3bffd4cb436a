"""The text of one LLVM-dialect op, and the types in it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

from verifier.core.caches import remembered
from verifier.core.source import STRING, unescape
from verifier.ops.instructions import SHARED_SPACE, VOID, LlvmType

_NARROW_SPACES = (SHARED_SPACE, 5, 6)
_STRUCT = re.compile(r"(?:!llvm\.)?struct<(?:packed )?\((.*)\)>")
_SHORT_STRUCT = re.compile(r"!llvm\.struct<\((\d{1,7}) x (.*)\)>")  # see `with_short_structs`
_VECTOR = re.compile(r"(?:vector|!llvm\.vec)<(\d{1,4}) ?x ?(.*)>")
_POINTER = re.compile(r"(?:!llvm\.)?ptr(?:<(\d{1,4})>)?|<(\d{1,4})>")
_SCALAR = re.compile(r"(?:i|b?f)(\d{1,4})\w*")
_BRACKETS = re.compile(r"[<(\[{]|(?<!-)[>)\]}]|,")
_PROMISE = re.compile(
    r"\b(?:nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign|nnan|ninf|nsz|fast|range|weak"
    r"|invariant\w*|dereferenceable)\b"
)
# The attributes that a decoder reads or that change no value. LLVM ignores those of other dialects.
_UNDERSTOOD = re.compile(
    r"(?!llvm\.|nvvm\.|rocdl\.)[\w-]+\..*"
    r"|(?:alignment|fastmathFlags|nontemporal|llvm\.mmra|omitUniformHint|async_task_id|bit|nan|abs"
    r"|aligned|kind|space"
    r"|eltType|layout|num|shape|trans|bit_width|noinline|sym_visibility|ws_num_warps|llvm\.inreg"
    r"|nvvm\.(?:kernel|maxnreg|cluster_dim))(?: = .*)?"
    r"|nvvm\.reqntid = array<i32: \d+>|is_\w+_poison = false"
    r"|passthrough = \[(?:(?:noinline|cold|convergent|nounwind)(?:, )?)*\]"
)
_ATTRIBUTES = re.compile(r"\{([^{}]*)\}")
_TENSOR_MAP = "tt.nv_tma_desc"  # its other attributes say how it is passed
_QUOTED = re.compile(rf"{STRING}|[@^][\w.$-]+")
_ASSEMBLY = re.compile(r'"((?:[^"\\]|\\.)*)", "([^"]*)"')
HALF_FLOATS = frozenset(("f16", "bf16"))


def qualified(name: str, qualifiers: Iterable[str]) -> str:
    """An instruction's name with what sets it apart from the plain one, which it then is not."""
    return "\n".join((name, *sorted(qualifiers)))


def unqualified(name: str) -> tuple[str, set[str]]:
    plain, *qualifiers = name.split("\n")
    return plain, set(qualifiers)


def split_list(text: str) -> list[str]:
    """The items between the commas that stand outside all brackets."""
    items, depth, start = [], 0, 0
    for mark in _BRACKETS.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "<([{" else -1
        elif not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text.strip() else []


def unknown_attributes(text: str) -> set[str]:
    """The names of an op's or a function's attributes from which LLVM may conclude anything."""
    if "{" not in text:
        return set()
    text = re.sub(STRING, lambda found: re.sub(r"[^\w.-]", "", found[0]), text)
    lists = (found for found in _ATTRIBUTES.findall(text) if _TENSOR_MAP not in found)
    items = (item for found in lists for item in split_list(found))
    return {item.partition(" ")[0] for item in items if not _UNDERSTOOD.fullmatch(item)}


@remembered(4096)
def type_named(text: str) -> LlvmType:
    """`VOID` for any type that holds no scalars."""
    text = text.strip()
    if found := _SHORT_STRUCT.fullmatch(text):
        return type_named(found[2])._replace(fields=int(found[1]))
    if found := _STRUCT.fullmatch(text):
        fields = split_list(found[1]) if "(" in found[1] else found[1].split(", ")
        first, *others = dict.fromkeys(map(type_named, dict.fromkeys(fields)))
        return first._replace(fields=len(fields), is_mixed=bool(others)) if found[1] else VOID
    if found := _VECTOR.fullmatch(text):
        return type_named(found[2])._replace(lanes=int(found[1]))
    if found := _POINTER.fullmatch(text):
        space = int(found[1] or found[2] or 0)
        return LlvmType(32 if space in _NARROW_SPACES else 64, space=space)
    found = _SCALAR.fullmatch(text)
    return LlvmType(int(found[1])) if found else VOID


class Spelling:
    """An op without its result and location, and with a bare `%` for each operand."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.name = re.split(r"[ (]", text, maxsplit=1)[0].strip('"')

    @cached_property
    def _types(self) -> tuple[str, str]:
        """What stands before and after the arrow, if there is one, in the op's list of types."""
        types = self.text.rpartition(" : ")[2]
        before, arrow, after = types.rpartition(" -> " if " -> " in types else " to ")
        return (before, after) if arrow else (types, "")

    @cached_property
    def listed(self) -> list[LlvmType]:
        """The types in front of the arrow, which are those of the operands for most ops."""
        text = self._types[0].strip()
        return [type_named(item) for item in split_list(text[1:-1] if text[:1] == "(" else text)]

    @cached_property
    def result(self) -> LlvmType:
        """The type after the arrow, or else the last that is listed."""
        before, after = self._types
        return type_named(after or "".join(split_list(before)[-1:]))

    @cached_property
    def symbol(self) -> str:
        """The function or the intrinsic that a call names."""
        found = re.match(r'\S+ (?:\w+ )?(?:@([\w.$-]+)|@?"([^"]*)")\(', self.text)
        return found[1] or found[2] if found else ""

    @cached_property
    def assembly(self) -> tuple[str, str, bool] | None:
        """The code and the constraints of inline assembly, and whether it has side effects."""
        found = _ASSEMBLY.search(self.text)
        if not found:
            return None
        return unescape(found[1]), found[2], " has_side_effects " in self.text[: found.start()]

    @cached_property
    def promises(self) -> set[str]:
        """The flags and attributes that make the op undefined, or another op, on some operands."""
        flags = _PROMISE.findall(_QUOTED.sub("", self.text.removeprefix(self.name)))
        is_for_llvm = self.name.startswith(("llvm.", "nvvm.", "rocdl.", "arith.", "math."))
        return set(flags) | (unknown_attributes(self.text) if is_for_llvm else set())

    @property
    def qualifiers(self) -> set[str]:
        """Its promises, and the float formats that the widths of its types do not tell."""
        return self.promises | HALF_FLOATS.intersection(re.findall(r"b?f16", self.text))

    @property
    def element(self) -> str:
        """The last scalar type that the op names."""
        return str(re.findall(r"(?:i|b?f)\d+", self.text.rpartition(" : ")[2])[-1])

    @property
    def has_pointer(self) -> bool:
        """A math function that takes a pointer writes through it."""
        return any(type_.space is not None for type_ in self.listed)

    def number(self, key: str) -> int | None:
        found = re.search(rf"\b{key} = (\d{{1,9}})", self.text)
        return int(found[1]) if found else None
