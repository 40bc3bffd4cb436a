"""What can go wrong in a function even where no stored or returned value depends on it."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from verifier.ir.module import Op
from verifier.prover.kernel.terms import Term


class Risk(Enum):
    """Each value says what an after does whose hazard the before does not have."""

    FAULT = "it may read memory that the before does not read"
    DIVISION = "it may divide by zero where the before does not"
    GATHER = "it may gather at an index out of range where the before does not"
    HANG = "one of its loops could not be shown to end"
    DIVERGENCE = "it has a barrier that not all threads may come to"
    PROMISE = "it assumes something new"
    UNDEFINED = "it may be undefined"
    OVERRUN = "it may go past the slots of a buffer"
    BACKWARD = "it may have a stride below 1, which is not modelled"
    HINT = "it has a new divisibility, contiguity, constancy, fast-math or synced hint"

    __hash__ = object.__hash__


class Hazard(NamedTuple):
    """The function is undefined unless `condition` is true wherever `guard` is.

    `term` says just that. The guard has every branch, loop and assert on the way to the op.
    """

    risk: Risk
    term: Term
    guard: Term
    condition: Term
    op: Op
