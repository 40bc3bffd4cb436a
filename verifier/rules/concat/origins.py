"""Follows an output that differs back, on both sides at once, to the writes that it comes from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from verifier.ir.module import Op
from verifier.ops.meanings.on_memrefs import Copy, MemrefMeaning, Set
from verifier.replay.allocations import Allocation
from verifier.replay.lazy import Computed, Gathered, LazyTensor, Overlaid, layers, writes
from verifier.replay.number_formats import Array
from verifier.rules.concat.witness import SMALL, ChangedOutput, diverges

_REACH = 16
_MOST_READS = 16 * SMALL


class Cursor(NamedTuple):
    """The element at `position` of a tensor, and the positions that are read along with it."""

    lazy: LazyTensor
    position: int
    reads: Array

    def into(self, lazy: LazyTensor, position: Array, reads: Array) -> Cursor:
        return Cursor(lazy, int(position[0]), reads)

    @property
    def point(self) -> Array:
        return np.array([self.position])


class ElementOrigin(NamedTuple):
    """Where an element was last moved from.

    tile:   the element in the contents of an alloc, if it comes out of one
    write:  the last fill or copy of that element
    rest:   what lies behind the write, or behind the moves
    """

    rest: Cursor
    alloc: Op | None = None
    tile: Cursor | None = None
    write: Overlaid | None = None

    @property
    def meaning(self) -> type[MemrefMeaning] | None:
        """`Fill` or `Copy`; `Alloc` for an element that was never written."""
        op = self.write.op if self.write else self.alloc
        meaning = op.form.meaning if op else None
        if isinstance(meaning, Set):
            return Copy
        return type(meaning) if isinstance(meaning, MemrefMeaning) else None

    def overwritten(self) -> list[Op]:
        """The earlier writes of the element, the last one first."""
        if self.write is None or self.tile is None:
            return []
        return [w.op for w in writes(self.write.base) if w.box.inner(self.tile.point)[0][0]]

    def source(self) -> tuple[int, int] | None:
        """The argument and the offset that a copy read the element from, if it read an argument."""
        lazy = self.rest.lazy
        if isinstance(lazy, Gathered) and lazy.allocation and not lazy.allocation.alloc:
            return lazy.allocation.argument, int(lazy.box.outer(self.rest.point)[0])
        return None


class Cause(NamedTuple):
    """The wrong element's origin on each side, and the after's ops from there to the output."""

    before: ElementOrigin
    after: ElementOrigin
    through: list[Op]


def last_write(contents: LazyTensor, position: int) -> Overlaid | None:
    top = next(layers(contents, np.array([position])))[0]
    return top if isinstance(top, Overlaid) else None


def cause_of(output: ChangedOutput, position: int) -> Cause:
    old, new = (_origin(_start(lazy, output, position)) for lazy in (output.before, output.after))
    cause, through = Cause(old, new, []), []
    while True:
        if old.meaning is new.meaning is Copy and old.source() == new.source():
            behind = _origin(old.rest), _origin(new.rest)
            if not all(each.alloc or isinstance(each.rest.lazy, Computed) for each in behind):
                return cause  # one side reads memory that the other has not written yet
        elif inputs := _differing_inputs(old.rest, new.rest):
            through.append(inputs[0])
            behind = _origin(inputs[1]), _origin(inputs[2])
        else:
            return cause
        old, new = behind
        if old.alloc or new.alloc:
            cause = Cause(old, new, through[::-1])


def _start(lazy: LazyTensor, output: ChangedOutput, position: int) -> Cursor:
    """A cursor at the output in the tensor that was stored or returned, with its neighbours."""
    if output.kind == "argument":
        write = last_write(lazy, position)
        if write is None:
            return Cursor(lazy, position, np.array([position]))
        lazy, position = write.top, int(write.box.inner(np.array([position]))[1][0])
    if not lazy.shape:
        return Cursor(lazy, position, np.array([position]))
    place = [int(at) for at in np.unravel_index(position, lazy.shape)]
    reaches = ([0] * len(place) + [2 * _REACH] * 2)[-len(place) :]
    ranges = [
        np.arange(max(at - reach, 0), min(at + reach + 1, size))
        for at, reach, size in zip(place, reaches, lazy.shape, strict=True)
    ]
    return Cursor(lazy, position, np.ravel(np.ravel_multi_index(np.ix_(*ranges), lazy.shape)))


def _origin(cursor: Cursor) -> ElementOrigin:
    allocation: Allocation | None = None
    tile = None
    while isinstance(lazy := cursor.lazy, Gathered | Overlaid):
        if isinstance(lazy, Gathered):
            outer = lazy.box.outer
            cursor = cursor.into(lazy.source, outer(cursor.point), outer(cursor.reads))
            allocation = lazy.allocation
            tile = cursor if allocation and allocation.alloc else None
            continue
        (is_hit, inner), (are_hit, reads) = map(lazy.box.inner, (cursor.point, cursor.reads))
        if not is_hit[0]:
            cursor = cursor.into(lazy.base, cursor.point, cursor.reads[~are_hit])
            continue
        cursor = cursor.into(lazy.top, inner, reads[are_hit])
        if allocation and tile:
            return ElementOrigin(cursor, allocation.alloc, tile, lazy)
    return (
        ElementOrigin(cursor, allocation.alloc, tile)
        if allocation and tile
        else ElementOrigin(cursor)
    )


def _differing_inputs(old: Cursor, new: Cursor) -> tuple[Op, Cursor, Cursor] | None:
    """If both elements are computed in the same way: the after's op, and inputs that differ."""
    was, now = old.lazy, new.lazy
    if not (isinstance(was, Computed) and isinstance(now, Computed)):
        return None
    if (was.op.name, was.op.form.operand_types) != (now.op.name, now.op.form.operand_types):
        return None
    needs = zip(was.recipe(old.point)[0], now.recipe(new.point)[0], strict=True)
    for number, (olds, news) in enumerate(needs):
        first, second = was.inputs[number], now.inputs[number]
        if len(olds) != len(news):
            return None
        wrong = diverges(first.at(olds), second.at(news))
        if wrong.any():
            return (
                now.op,
                old.into(first, olds[wrong], _needed(was, old, number, len(olds))),
                new.into(second, news[wrong], _needed(now, new, number, len(news))),
            )
    return None


def _needed(computed: Computed, cursor: Cursor, number: int, depth: int) -> Array:
    """What the cursor's reads take from one input, which gives `depth` elements to each."""
    reads = np.unique(cursor.reads)
    return computed.recipe(reads if len(reads) * depth <= _MOST_READS else cursor.point)[0][number]
