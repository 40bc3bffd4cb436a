"""Finds which sorts of access a module's fences may order at all."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from verifier.ir.module import Form
from verifier.ops.conduct import Conduct
from verifier.rules.shared_memory.events import (
    Check,
    Conflict,
    Event,
    Fact,
    Facts,
    Stage,
    events_of,
)
from verifier.rules.shared_memory.extents import common_address

_IsFence = Callable[[Form, Conduct], bool]


class Sort(Enum):
    """What a pair of accesses is to. No rewrite that keeps the values changes that."""

    DATA = auto()
    MBARRIER = auto()


def sort_of(pair: Conflict) -> Sort:
    is_on_mbarrier = pair.first.use.is_mbarrier and pair.second.use.is_mbarrier
    return Sort.MBARRIER if is_on_mbarrier else Sort.DATA


def fenced_sorts(stages: list[Stage], is_fence: _IsFence) -> set[Sort]:
    """The sorts of the pairs of accesses that a fence may order."""
    if any(
        event.partition and is_fence(event.op.form, event.conduct) for event in events_of(stages)
    ):
        return set(Sort)  # the pair's other access may be in another partition
    return set(map(sort_of, Separations(is_fence).run(stages)))


class _State(Enum):
    ABOVE = auto()
    FENCED = auto()


class Separations(Check):
    """Each pair that has an address in common, and a fence between on some path."""

    def __init__(self, is_fence: _IsFence) -> None:
        super().__init__()
        self._is_fence = is_fence

    def step(self, facts: Facts, event: Event) -> Facts:
        if self._is_fence(event.op.form, event.conduct):
            facts = frozenset(Fact(_State.FENCED, fact.access) for fact in facts)
        for access in event.accesses:
            for first in (fact.access for fact in facts if fact.state is _State.FENCED):
                if (address := common_address(first.view, access.view)) is not None:
                    self.conflicts.add(Conflict(first, access, address, is_sure=False))
        return facts.union(Fact(_State.ABOVE, access) for access in event.accesses)
