"""What can go wrong in a function even where no stored or returned value depends on it."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from verifier.prover.kernel.terms import Term


class Risk(Enum):
    """Each value says what an after does whose hazard the before does not have."""

    FAULT = "it may read memory that the before does not read"
    DIVISION = "it may divide by zero where the before does not"
    HANG = "one of its loops could not be shown to end"
    PROMISE = "it assumes something new"
    UNDEFINED = "it may be undefined"
    OVERRUN = "it may write past the slots of a buffer"
    BACKWARD = "it may have a stride below 1, which is not modelled"
    HINT = "it has a new divisibility, contiguity, constancy or fast-math hint"

    __hash__ = object.__hash__


class Hazard(NamedTuple):
    """It arises where `guard` holds, in each iteration of the levels in the mask `loops`.

    `controls` has each such level, with its counter, its condition to go on, or its region's op.
    """

    risk: Risk
    term: Term
    guard: Term
    loops: int
    controls: tuple[tuple[int, Term], ...] = ()

    def within(self, level: int, control: Term) -> Hazard:
        controls = (*self.controls, (level, control))
        return Hazard(self.risk, self.term, self.guard, self.loops | control.loops, controls)
