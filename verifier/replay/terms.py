"""What a witness may assume, and how hard to look for one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from verifier.ir.module import Op


class ReplayTerms(NamedTuple):
    """
    may_overlap: pointer arguments may alias; else each has its own buffer, of under 2 GiB
    free_orders: the before's reshapes and cats that may take any order; one key is one order
    hints:       scalar arguments by position, to try first; a float is given by its bits
    thorough:    search widely; else make one small run
    function:    the function to run; all public ones if it is None or private
    """

    may_overlap: bool = True
    free_orders: Mapping[Op, Hashable] = MappingProxyType({})
    hints: Sequence[Mapping[int, int]] = ()
    thorough: bool = True
    function: str | None = None
