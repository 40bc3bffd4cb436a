"""Pairs the runs of the reordering ops that have no encodings yet.

Each such run of the after has an order of its own, so two clones do not agree. A run of the before
may take any order, and so any pairing is sound.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache

from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term


def partners(olds: Sequence[Term], news: Sequence[Term]) -> tuple[int, ...]:
    """For each `Permuted` of the before, the number of the after's that it looks like.

    Empty if each keeps its own number.
    """
    if max(len(olds), len(news)) < 2 or not (olds and news):
        return ()
    outline, found = _outliner(), dict[int, int]()
    for trait in (outline, _order_of):
        unclaimed = defaultdict[Hashable, deque[int]](deque)
        for number in sorted(set(range(len(news))).difference(found.values())):
            unclaimed[trait(news[number])].append(number)
        latest: dict[int, int] = {}
        for number, old in enumerate(olds):
            if number not in found and unclaimed[trait(old)]:
                found[number] = latest[outline(old)] = unclaimed[trait(old)].popleft()
            elif outline(old) in latest:  # the pass may have merged the two
                found.setdefault(number, latest[outline(old)])
    chosen = tuple(found.get(number, number) for number in range(len(olds)))
    return () if chosen == tuple(range(len(olds))) else chosen


def _order_of(term: Term) -> Hashable:
    return term.head.order if isinstance(term.head, heads.Permuted) else term.head


def _outliner() -> Callable[[Term], int]:
    """Gives one number to terms that are alike but for their loops' steps and their orders."""
    numbers: dict[Hashable, int] = {}

    @cache
    def outline(term: Term) -> int:
        args = term.args[:1] if isinstance(term.head, heads.Carried) else term.args
        return numbers.setdefault((_order_of(term), *sorted(map(outline, args))), len(numbers))

    return outline
