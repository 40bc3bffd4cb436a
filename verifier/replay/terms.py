"""What a witness may assume."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from verifier.ir.module import Op


class ReplayTerms(NamedTuple):
    """The inputs and the orders that a witness may use.

    may_overlap:  pointer arguments may alias; else each has its own buffer
    free_orders:  the before's reshapes and cats that may take any order; one key is one order
    hints:        scalar arguments by position, to try first; a float is given by its bits
    may_overflow: scalars and offsets may be huge; else each buffer is under 2 GiB
    function:     the function to run; all public ones if it is None or private
    may_speculate: the after may run a pure op where the before does not, on any operands
    may_be_negative: a vector access, and a loop that the pass rebuilds, may meet negative arguments
    may_be_all_nan: a maximum or a minimum may be taken over NaNs alone
    is_thorough:  the rewrite must be decided, so the search draws ten times as many inputs
    """

    may_overlap: bool = True
    free_orders: Mapping[Op, Hashable] = MappingProxyType({})
    hints: Sequence[Mapping[int, int]] = ()
    may_overflow: bool = True
    function: str | None = None
    may_speculate: bool = False
    may_be_negative: bool = False
    may_be_all_nan: bool = True
    is_thorough: bool = True
