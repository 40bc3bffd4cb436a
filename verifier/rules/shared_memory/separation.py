"""The check that finds the pairs of accesses with a fence between them on some path."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

from verifier.rules.shared_memory.events import Check, Conflict, Event, Fact, Facts
from verifier.rules.shared_memory.extents import Memory, common_address


class _State(Enum):
    ABOVE = auto()
    FENCED = auto()


class Separations(Check):
    """Each pair that has an address in common, and that an event which `is_fence` may order.

    A pair may also be unordered on another path, which need not be one that any input takes. If it
    `pairs_with_end`, a fenced access is also paired with itself, which stands for all that follows.
    """

    def __init__(self, is_fence: Callable[[Event], bool], pairs_with_end: bool) -> None:
        super().__init__()
        self._is_fence, self._pairs_with_end = is_fence, pairs_with_end

    def step(self, facts: Facts, event: Event) -> Facts:
        if self._is_fence(event):
            facts = frozenset(Fact(_State.FENCED, fact.access) for fact in facts)
            self._pair_with_end(facts)
        for access in event.accesses:
            for first in (fact.access for fact in facts if fact.state is _State.FENCED):
                if (address := common_address(first.view, access.view)) is not None:
                    self.conflicts.add(Conflict(first, access, address, is_sure=False))
            if access.view.allocation.memory is not Memory.GLOBAL:
                # What follows is unordered with this run of the access, whatever the last one was.
                facts = facts.difference([Fact(_State.FENCED, access)] * access.is_exact)
                facts |= {Fact(_State.ABOVE, access)}
        return facts

    def _pair_with_end(self, facts: Facts) -> None:
        for access in (fact.access for fact in facts if self._pairs_with_end):
            self.conflicts.add(Conflict(access, access, access.view.start, is_sure=False))
