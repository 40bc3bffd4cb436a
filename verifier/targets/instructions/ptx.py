"""The PTX that Triton writes as inline assembly: loads, stores, atomics and plain arithmetic."""

from __future__ import annotations

import re
from dataclasses import replace

from verifier.ops.instructions import (
    SHARED_SPACE,
    VOID,
    Access,
    Barrier,
    Bitcast,
    Compute,
    GridValue,
    Instruction,
    LlvmType,
    Word,
)
from verifier.targets.instructions.llvm import assembly_name, atomic_operation
from verifier.targets.instructions.spelling import Spelling

_MOVE = re.compile(r"mov\.[ub]\d+ \$(\d+), (\$\d+|0x[0-9a-f]+)")
_ACCESS = re.compile(
    r"(?:@\$(?P<predicate>\d+) )?(?P<kind>ld|st|atom|red)(?P<qualifiers>\.[\w.:]+) "
    r"(?P<first>[^\[]*)\[ ?\$(?P<address>\d+)(?: \+ (?P<offset>0|[1-9]\d*))? ?\](?P<rest>.*)"
)
# What an access may say besides its type: its space, width and operation, and order and caching.
_QUALIFIER = re.compile(
    r"|global|shared(?:::cta)?|v\d|add|and|or|xor|min|max|exch|cas|noftz|weak|volatile|relaxed"
    r"|acquire|release|acq_rel|cta|cluster|gpu|sys|c[agsv]|lu|w[bt]|L[12]::\w+"
)
_DESTINATION = re.compile(r"[{} ]*(?:@\S+ )?[\w.:]+ ?(\{[^}]*|[^,]*)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_GRID = re.compile(r"mov\.u32 \$0, %(n?)(?:ctaid|clusterid)\.([xyz])")
# Whatever reads or writes anything but the thread's own registers.
_REACHES_OUT = re.compile(
    r"[%\[]|\b(?:shfl|vote|match|redux|elect|bar|barrier|fence|membar|w?g?mma|movmatrix|tcgen05"
    r"|activemask|trap|exit|ret|call|bra|brx|cp|cluster\w*|griddepcontrol|setmaxnreg|nanosleep|brkpt)\b"
    r"|\b[sv]_|\b(?:ds|global|buffer|flat)_"
)


def _statements(code: str) -> list[str]:
    return [" ".join(part.split()) for part in code.split(";") if part.strip()]


def is_copy(code: str) -> bool:
    return _statements(code) == ["mov.b32 $0, $1"]


def _writes_an_input(code: str, constraints: str) -> bool:
    """LLVM takes the register of an input to be unchanged."""
    destinations = map(_DESTINATION.match, _statements(_COMMENT.sub("", code)))
    written = re.findall(r"\$\{?(\d+)", " ".join(found[1] for found in destinations if found))
    return any(int(number) >= constraints.count("=") for number in written)


def decode_assembly(op: Spelling) -> Instruction | None:
    if not op.assembly:
        return None
    code, constraints, has_effects = op.assembly
    statements = _statements(code)
    if len(statements) == 1 and (found := _GRID.fullmatch(statements[0])):
        return GridValue(op.result, "xyz".index(found[2]), is_size=bool(found[1]))
    if is_copy(code) and op.result.size <= 4 and op.result.space == op.listed[0].space:
        return Bitcast(op.result, op.listed[0])
    if not _REACHES_OUT.search(code):
        is_pure = not _writes_an_input(code, constraints)
        return Compute(op.result, assembly_name(*op.assembly)) if is_pure else None
    if not has_effects:  # LLVM may drop it, or move it past any other
        return None
    if statements == ["bar.sync 0"]:
        return Barrier(VOID)
    return _Operands(op, constraints.split(",")).access(statements)


class _Operands:
    """Relates `$n` in the assembly, which counts outputs first, to the op's operands."""

    def __init__(self, op: Spelling, constraints: list[str]) -> None:
        self._op, self._constraints = op, constraints
        self._outputs = sum("=" in constraint for constraint in constraints)
        # An input with a number for its constraint starts out in that output's register.
        self._initial = {
            int(constraint): Word(n - self._outputs, op.listed[n - self._outputs])
            for n, constraint in enumerate(constraints)
            if constraint.isdigit()
        }

    def _position(self, number: str) -> int:
        position = int(number.lstrip("$")) - self._outputs
        # An input that shares an output's register may have been overwritten.
        is_input = 0 <= position < len(self._op.listed)
        if not is_input or self._constraints[position + self._outputs].isdigit():
            raise ValueError(number)
        return position

    def _word(self, text: str) -> Word:
        if not text.startswith("$"):
            return Word(None, LlvmType(64), int(text, 0))
        return Word(self._position(text), self._op.listed[self._position(text)])

    def access(self, statements: list[str]) -> Instruction | None:
        *moves, last = statements
        found = _ACCESS.fullmatch(last)
        for move in map(_MOVE.fullmatch, moves):
            if not move or int(move[1]) >= self._outputs:
                return None
            self._initial[int(move[1])] = self._word(move[2])
        if not found:
            return None
        qualifiers = found["qualifiers"].split(".")
        is_shared = "shared" in qualifiers or "shared::cta" in qualifiers
        width = re.fullmatch(r"(?:b?f|[bus])(\d+)(x2)?", qualifiers[-1])
        if not width or not (is_shared or "global" in qualifiers):
            return None
        address = self._position(found["address"])
        is_cut = not is_shared and self._constraints[int(found["address"])] != "l"
        if is_cut or not all(map(_QUALIFIER.fullmatch, qualifiers[:-1])):
            return None
        is_signed_load = found["kind"] == "ld" and qualifiers[-1][0] == "s"
        if is_signed_load or is_shared != (self._op.listed[address].space == SHARED_SPACE):
            return None
        count = next((int(q[1:]) for q in qualifiers if re.fullmatch(r"v\d", q)), 1)
        size = count * int(width[1]) // 8 * (2 if width[2] else 1)
        access = Access(
            self._op.result,
            "load",
            is_shared,
            address,
            size,
            alignment=size,
            predicate=self._position(found["predicate"]) if found["predicate"] else None,
            offset=int(found["offset"] or 0),
        )
        outputs = re.findall(r"\$(\d+)", found["first"])
        if outputs != [str(n) for n in range(count if found["kind"] in ("ld", "atom") else 0)]:
            return None
        if found["kind"] == "ld":
            initial = (self._initial[n] for n in range(count) if n in self._initial)
            return (
                replace(access, words=tuple(initial)) if len(self._initial) in (0, count) else None
            )
        # A cache policy may follow the data.
        words = tuple(map(self._word, re.findall(r"[^\s,{}]+", found["rest"])))
        if "cas" in qualifiers:
            return replace(access, kind="atomic", compared=words[0], words=(words[1],))
        if len(words) < count:
            return None
        if found["kind"] == "st":
            return replace(access, kind="store", words=words[:count])
        return replace(access, kind="atomic", words=words[:count], operation=_operation(qualifiers))


def _operation(qualifiers: list[str]) -> str:
    """PTX tells float and unsigned atomics by their type, which is the last qualifier."""
    (name,) = set(qualifiers) & {"add", "and", "or", "xor", "min", "max", "exch"}
    type_ = qualifiers[-1].removesuffix("x2")
    if "f" in type_ and name != "exch":
        return atomic_operation(f"f{name}", type_)
    is_unsigned = type_[0] == "u" and name in ("min", "max")
    return atomic_operation(f"u{name}" if is_unsigned else name, f"i{type_[1:]}")
