"""A lowered module: each function is one list of statements, and each value a number."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.core.source import Source
from verifier.ops.instructions import Instruction

NO_VALUE = -1


class LoweredStatement(NamedTuple):
    """An op of the lowered code. `location` is the text inside its `loc(...)`."""

    instruction: Instruction
    operands: tuple[int, ...]
    result: int
    line: int
    location: str


@dataclass(eq=False)
class LoweredFunction:
    """A function in the LLVM dialect, as a flat list of statements.

    `statements` starts with the label of the entry block.

    Values that follow from constants and thread ids alone are `fixed`. Their statements have no
    effect and belong to no op, so they are kept apart, and equal ones are kept once. `last_use` has
    the position of the last statement that uses each value. `numbers` has the value that each name
    stands for. `promises` has the attributes by which LLVM may assume things of the function.
    `threads` is the number of threads that it is compiled for, if it says so.
    """

    name: str
    statements: list[LoweredStatement] = field(default_factory=list)
    fixed: dict[int, LoweredStatement] = field(default_factory=dict)
    last_use: dict[int, int] = field(default_factory=dict)
    numbers: dict[str, int] = field(default_factory=dict)
    last_line: int = 0
    promises: list[str] = field(default_factory=list)
    threads: int | None = None


@dataclass(eq=False)
class LoweredModule:
    """The output of the lowering to LLVM. `sizes` has the integer attributes of the module.

    Shared memory starts at a multiple of `shared_alignment`, if the module declares it. It
    `is_launch_sized` unless that declaration fixes its size.
    """

    source: Source
    functions: dict[str, LoweredFunction]
    sizes: dict[str, int]
    shared_alignment: int | None
    is_launch_sized: bool
