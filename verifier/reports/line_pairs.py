"""Lines up two sequences, each of whose items has several keys, the most telling first."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

Keys = Sequence[Sequence[Hashable]]
Pair = tuple[int, int]
_Find = Callable[[list[Hashable], list[Hashable]], Iterable[Pair]]

# difflib's time grows with the pairs of equal keys, times the number of blocks that it finds.
_MOST_EQUAL_PAIRS = 50_000
_RUN = 8


def paired(first: Keys, second: Keys) -> list[Pair]:
    """Positions that belong together, rising on both sides.

    Items are paired on their first keys, those between two pairs on their second keys, and so on.
    """
    if not first or not second:
        return []
    pairs: list[Pair] = []
    for level in range(len(first[0])):
        left, right = ([keys[level] for keys in side] for side in (first, second))
        pairs = _filled(pairs, left, right, _common)
    return pairs


def _filled(
    pairs: list[Pair], left: list[Hashable], right: list[Hashable], find: _Find
) -> list[Pair]:
    """`pairs`, and those that `find` gives in each gap between them."""
    found = list(pairs)
    for (a, b), (a_end, b_end) in pairwise([(-1, -1), *pairs, (len(left), len(right))]):
        if a + 1 < a_end and b + 1 < b_end:
            within = find(left[a + 1 : a_end], right[b + 1 : b_end])
            found += [(a + 1 + x, b + 1 + y) for x, y in within]
    return sorted(found)


def _common(left: list[Hashable], right: list[Hashable]) -> Iterable[Pair]:
    counts = Counter(right)
    if sum(counts[key] for key in left) <= _MOST_EQUAL_PAIRS:
        blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
        return [(x + n, y + n) for x, y, size in blocks for n in range(size)]
    # Keys that recur are told apart by those that follow them.
    runs: list[list[Hashable]] = [
        [tuple(side[at : at + _RUN]) for at in range(len(side))] for side in (left, right)
    ]
    anchors = sorted(_in_order_of_occurrence(*runs))
    return _filled(anchors, left, right, _in_order_of_occurrence)


def _in_order_of_occurrence(left: list[Hashable], right: list[Hashable]) -> Iterator[Pair]:
    """Equal ends; and between them each key's n-th occurrences, as far as those keep in order."""
    shortest = min(len(left), len(right))
    head = next((n for n in range(shortest) if left[n] != right[n]), shortest)
    tail = next((n for n in range(shortest - head) if left[~n] != right[~n]), shortest - head)
    yield from ((n, n) for n in range(head))
    yield from ((len(left) + ~n, len(right) + ~n) for n in range(tail))
    waiting: dict[Hashable, list[int]] = {}
    for y in reversed(range(head, len(right) - tail)):
        waiting.setdefault(right[y], []).append(y)
    # The longest rising run, by patience sorting. `ends[n]` ends the best run of n + 1 pairs.
    ends: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for x in range(head, len(left) - tail):
        if waiting.get(left[x]):
            pair = x, waiting[left[x]].pop()
            at = bisect_left(ends, pair[1], key=lambda end: end[1])
            previous[pair] = ends[at - 1] if at else None
            ends[at : at + 1] = [pair]
    last = ends[-1] if ends else None
    while last:
        yield last
        last = previous[last]
