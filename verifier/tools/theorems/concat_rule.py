"""The conditions of triton-ascend's merge-concat-load-buffer, over plain values or Z3 terms.

The pass starts from `insert_slice(extract_slice(to_tensor source), to_tensor dest)`. An op's `time`
is its place in the block.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import reduce
from itertools import combinations
from typing import NamedTuple, TypeAlias

from verifier.encodings.either import (
    Number,
    Truth,
    all_of,
    any_of,
    choose,
    implies,
    least,
    negation,
)


class Entry(NamedTuple):
    """An offset, a size or a padding: a constant if `symbol` is 0, or else that SSA value."""

    value: Number
    symbol: Number = 0

    @property
    def is_constant(self) -> Truth:
        return self.symbol == 0

    def same(self, other: Entry) -> Truth:
        return all_of([self.symbol == other.symbol, self.value == other.value])


class Interval(NamedTuple):
    """One dimension of a box."""

    offset: Entry
    size: Entry

    @property
    def end(self) -> Number:
        return self.offset.value + self.size.value

    @property
    def is_constant(self) -> Truth:
        return all_of([self.offset.is_constant, self.size.is_constant])

    def same(self, other: Interval) -> Truth:
        return all_of([self.offset.same(other.offset), self.size.same(other.size)])

    def ends_before(self, other: Interval) -> Truth:
        return all_of([self.is_constant, other.offset.is_constant, self.end <= other.offset.value])

    def misses(self, other: Interval) -> Truth:
        return any_of([self.ends_before(other), other.ends_before(self)])

    def contains(self, inner: Interval, extent: Number) -> Truth:
        fits = [self.offset.value <= inner.offset.value, inner.end <= self.end]
        is_whole = [self.same(Interval(Entry(0), Entry(extent))), inner.offset.same(Entry(0))]
        by_number = all_of([self.is_constant, inner.is_constant, *fits])
        return any_of([self.same(inner), by_number, all_of(is_whole)])


Box: TypeAlias = Sequence[Interval]


class Copy(NamedTuple):
    """A copy into a box of a buffer, and when it runs."""

    box: Box
    time: Number


class Fill(NamedTuple):
    """Of the whole buffer. A guarded one stands alone in an `scf.if`."""

    is_present: Truth
    is_guarded: Truth
    padding: Entry
    time: Number


class Buffer(NamedTuple):
    """All that happens to one of a concat's two buffers."""

    alloc_time: Number
    fill: Fill
    copies: Sequence[Copy]
    to_tensor_time: Number


class Concat(NamedTuple):
    """A box of one buffer's tensor, inserted into the other's.

    `box` is that of the extract and the insert; `read` is what a user takes of the result.
    """

    shape: Sequence[Number]
    source: Buffer
    dest: Buffer
    box: Box
    read: Box

    @property
    def copies(self) -> list[Copy]:
        return [*self.source.copies, *self.dest.copies]

    @property
    def source_survives(self) -> Truth:
        return self.source.alloc_time < self.dest.alloc_time

    @property
    def kept_fill_time(self) -> Number:
        return choose(self.source_survives, self.source.fill.time, self.dest.fill.time)


class Safeguard(Enum):
    """What a faulty variant may leave out."""

    CONTAINMENT = auto()
    DISJOINTNESS = auto()
    COVERAGE = auto()
    EQUAL_PADDING = auto()
    FILL_BEFORE_COPIES = auto()
    SOURCE_SNAPSHOT = auto()  # the released pass lacks this one


class MergeDecision(NamedTuple):
    """The pass drops both fills if it may, else keeps one if it may, else leaves all alone."""

    may_drop_fills: Truth
    may_keep_one: Truth


def decide(concat: Concat, without: Collection[Safeguard] = ()) -> MergeDecision:
    def asked(condition: Safeguard, parts: Sequence[Truth]) -> Truth:
        return condition in without or all_of(parts)

    shape, source, dest, box, _ = concat
    own_fill_is_first = [
        implies(buffer.fill.is_present, buffer.fill.time < copy.time)
        for buffer in (source, dest)
        for copy in buffer.copies
    ]
    may_merge = [
        asked(Safeguard.FILL_BEFORE_COPIES, own_fill_is_first),
        asked(Safeguard.CONTAINMENT, [_contains(box, c.box, shape) for c in source.copies]),
        asked(
            Safeguard.DISJOINTNESS, [any_of(map(Interval.misses, box, c.box)) for c in dest.copies]
        ),
        asked(Safeguard.SOURCE_SNAPSHOT, [c.time < source.to_tensor_time for c in source.copies]),
        *(copy.time < dest.to_tensor_time for copy in concat.copies),
    ]
    fills = (source.fill, dest.fill)
    has_no_fill = all_of(negation(fill.is_present) for fill in fills)
    are_dead = asked(Safeguard.COVERAGE, [_copies_cover_read(concat)])
    one_serves = [
        *(all_of([fill.is_present, negation(fill.is_guarded)]) for fill in fills),
        asked(Safeguard.EQUAL_PADDING, [source.fill.padding.same(dest.fill.padding)]),
        asked(
            Safeguard.FILL_BEFORE_COPIES, [concat.kept_fill_time < c.time for c in concat.copies]
        ),
    ]
    return MergeDecision(
        all_of([*may_merge, any_of([has_no_fill, are_dead])]), all_of([*may_merge, *one_serves])
    )


def _contains(outer: Box, inner: Box, shape: Sequence[Number]) -> Truth:
    return all_of(map(Interval.contains, outer, inner, shape))


def _copies_cover_read(concat: Concat) -> Truth:
    """The copies lie end to end along one dimension, and their union contains the read."""
    boxes = [copy.box for copy in concat.copies]
    along = []
    for dim in range(len(concat.shape)):
        spans = [box[dim] for box in boxes]
        start = reduce(least, (span.offset.value for span in spans))
        length = sum(span.size.value for span in spans)
        union = [*boxes[0][:dim], Interval(Entry(start), Entry(length)), *boxes[0][dim + 1 :]]
        others = [n for n in range(len(concat.shape)) if n != dim]
        conditions = [
            *(box[n].same(boxes[0][n]) for box in boxes[1:] for n in others),
            *(all_of([span.is_constant, span.end <= start + length]) for span in spans),
            *(one.misses(other) for one, other in combinations(spans, 2)),
            _contains(union, concat.read, concat.shape),
        ]
        along.append(all_of(conditions))
    return any_of(along)
