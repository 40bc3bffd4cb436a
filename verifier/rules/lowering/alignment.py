"""Guesses which statements each op became.

The lowering keeps the order of the ops, and gives their code their locations. Where neighbours
share a location, a search tries the cuts between them. Nothing rests on the guess: each op's check
sees only its own segment, and the segments cover all code.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from verifier.rules.lowering.matches import FAULTY, LOST, Match, Matcher
from verifier.rules.lowering.plans import Plan

_HORIZON = 32  # ops that one search looks at; it decides the first half
_TRIES_PER_OP = 60


def groups_of(plans: list[Plan]) -> Iterator[list[Plan]]:
    """Runs of ops whose last is an anchor, so that the place where a run's code ends is known."""
    start = 0
    for end, plan in enumerate(plans, 1):
        if plan.is_anchor or end == len(plans):
            yield plans[start:end]
            start = end


def align(matcher: Matcher, plans: list[Plan], start: int) -> list[Match]:
    """The best reading of the code from `start` on as these ops. It binds their results."""
    matches: list[Match] = []
    while len(matches) < len(plans):
        ahead = plans[len(matches) : len(matches) + _HORIZON]
        found = _Search(matcher, ahead).best(matches[-1].end if matches else start)
        for match in found if len(matches) + len(ahead) == len(plans) else found[: _HORIZON // 2]:
            _bind(matcher, match)
            matches.append(match)
    return matches


def _bind(matcher: Matcher, match: Match) -> None:
    for result, bound in zip(match.plan.op.results, match.results, strict=False):
        if bound is None:
            matcher.bound.pop(result, None)
        else:
            matcher.bound[result] = bound


class _Search:
    """Depth first, cut off where a reading already costs as much as the best.

    It first allows no fault, then no op that it gives up on, and then anything.
    """

    def __init__(self, matcher: Matcher, plans: list[Plan]) -> None:
        self._matcher, self._plans = matcher, plans
        self._best: list[Match] = []
        self._least = inf
        self._tries = 0
        self._seen: dict[tuple[int | None, ...], float] = {}

    def best(self, start: int) -> list[Match]:
        for self._least in (FAULTY, LOST, inf):
            self._tries, self._seen = _TRIES_PER_OP * len(self._plans), {}
            self._extend([], start, 0)
            if self._best:
                break
        if self._tries > 0 and self._least < LOST:
            return self._best
        # With a neighbour's code unexplained, a fault may only be a wrong guess.
        doubt = "its code looks wrong, but the code around it was not understood"
        return [
            replace(m, fault=None, segment=None, reason=doubt) if m.fault else m for m in self._best
        ]

    def _extend(self, path: list[Match], start: int, cost: float) -> None:
        if len(path) == len(self._plans):
            self._best, self._least = path, cost
            return
        for match in self._matcher.matches(self._plans[len(path)], start):
            self._tries -= 1
            # A wrong value spoils its user too, so of two equal readings the earlier fault wins.
            total = cost + match.cost + (len(path) / 1000 if match.cost == FAULTY else 0)
            if self._tries <= 0 and self._least < inf:
                return
            key = (
                len(path),
                match.end,
                *(bound.value if bound else None for bound in match.results),
            )
            if total < min(self._least, self._seen.get(key, inf)):
                self._seen[key] = total
                _bind(self._matcher, match)
                self._extend([*path, match], match.end, total)
            if cost >= self._least or match.cost >= self._least:
                return
