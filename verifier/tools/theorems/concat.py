"""Wherever merge-concat-load-buffer merges two buffers, each element that is read keeps its value.

Shapes, boxes and the times of the ops are unbounded integers, so one query covers every size and
every order. The value of an element is the name of the write that it comes from.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import z3

from verifier.core.solver import Formula, Outcome
from verifier.targets.ascend import MERGE_CONCAT
from verifier.tools.theorems import concat_ir
from verifier.tools.theorems.concat_rule import (
    Box,
    Buffer,
    Concat,
    Copy,
    Entry,
    Fill,
    Interval,
    Safeguard,
    decide,
)
from verifier.tools.theorems.theorem import Bound, Bounds, Example, Proposition, Theorem, Variant

# Paddings are positive, and what a copy brings is negative.
_POISON = 0


class _Write(NamedTuple):
    reaches_element: Formula
    time: Formula
    value: Formula


def claims(bounds: Bounds, without: Sequence[Safeguard] = ()) -> Iterator[Proposition]:
    for rank in range(1, bounds["rank"] + 1):
        for counts in product(range(1, bounds["copies"] + 1), repeat=2):
            yield from _claims_on(_any_concat(rank, *counts), without)


def _claims_on(concat: Concat, without: Sequence[Safeguard]) -> Iterator[Proposition]:
    source, dest = concat.source, concat.dest
    element = z3.Ints([f"element{dim}" for dim in range(len(concat.shape))])
    copies = [
        _Write(_holds(copy.box, element), copy.time, z3.IntVal(-number))
        for number, copy in enumerate(concat.copies, 1)
    ]
    source_fill, dest_fill = _fill_write("source", source.fill), _fill_write("dest", dest.fill)
    before = z3.If(
        _holds(concat.box, element),
        _content([source_fill, *copies[: len(source.copies)]], source.to_tensor_time),
        _content([dest_fill, *copies[len(source.copies) :]], dest.to_tensor_time),
    )
    kept = _Write(*map(partial(z3.If, concat.source_survives), source_fill, dest_fill))
    decision = decide(concat, without)
    size = f"rank {len(concat.shape)}, {len(source.copies)}+{len(dest.copies)} copies"
    is_observed = [*_well_formed(concat), _holds(concat.read, element), before != _POISON]
    for keeps_fill, is_allowed in ((True, decision.may_keep_one), (False, decision.may_drop_fills)):
        after = _content([*copies, *[kept] * keeps_fill], dest.to_tensor_time)
        fills = z3.And(source.fill.is_present, dest.fill.is_present)
        yield Proposition(
            f"{'one fill kept' if keeps_fill else 'no fill kept'}, {size}",
            [*is_observed, is_allowed],
            after == before,
            situations={
                "padding is read" if keeps_fill else "two fills are dropped": (
                    before > 0 if keeps_fill else fills
                ),
                "a size is known only at run time": concat.read[0].size.symbol != 0,
                "the dest's alloc survives": ~concat.source_survives,
            },
            example=partial(_example, concat, keeps_fill, element),
            niceties=_niceties(concat),
        )


def _any_concat(rank: int, source_copies: int, dest_copies: int) -> Concat:
    def entry(name: str) -> Entry:
        return Entry(z3.Int(name), z3.Int(f"{name}.symbol"))

    def box(name: str) -> Box:
        return [Interval(entry(f"{name}.offset{d}"), entry(f"{name}.size{d}")) for d in range(rank)]

    def buffer(name: str, count: int) -> Buffer:
        flags = z3.Bool(f"{name}.filled"), z3.Bool(f"{name}.guarded")
        fill = Fill(*flags, entry(f"{name}.padding"), z3.Int(f"{name}.fill"))
        copies = [Copy(box(f"{name}.copy{n}"), z3.Int(f"{name}.copy{n}")) for n in range(count)]
        return Buffer(z3.Int(f"{name}.alloc"), fill, copies, z3.Int(f"{name}.to_tensor"))

    shape = [z3.Int(f"extent{dim}") for dim in range(rank)]
    buffers = buffer("source", source_copies), buffer("dest", dest_copies)
    return Concat(shape, *buffers, box("insert"), box("read"))


def _boxes(concat: Concat) -> list[Box]:
    return [concat.box, concat.read, *(copy.box for copy in concat.copies)]


def _entries(concat: Concat) -> list[Entry]:
    paddings = [concat.source.fill.padding, concat.dest.fill.padding]
    return paddings + [entry for box in _boxes(concat) for span in box for entry in span]


def _well_formed(concat: Concat) -> Iterator[Formula]:
    """Boxes lie in the tile, and the ops stand in any order in which an alloc precedes its uses."""
    yield from (z3.And(entry.value >= 0, entry.symbol >= 0) for entry in _entries(concat))
    for box in _boxes(concat):
        yield from (span.end <= extent for span, extent in zip(box, concat.shape, strict=True))
    times = []
    for buffer in (concat.source, concat.dest):
        uses = [buffer.fill.time, buffer.to_tensor_time, *(copy.time for copy in buffer.copies)]
        yield z3.And(buffer.alloc_time >= 0, buffer.fill.padding.value > _POISON)
        yield from (buffer.alloc_time < time for time in uses)
        times += [buffer.alloc_time, *uses]
    yield z3.Distinct(times)


def _holds(box: Box, element: Sequence[Formula]) -> Formula:
    pairs = zip(box, element, strict=True)
    return z3.And([z3.And(span.offset.value <= at, at < span.end) for span, at in pairs])


def _fill_write(name: str, fill: Fill) -> _Write:
    runs = z3.And(fill.is_present, z3.Implies(fill.is_guarded, z3.Bool(f"{name}.guard")))
    return _Write(runs, fill.time, fill.padding.value)


def _content(writes: Sequence[_Write], time: Formula) -> Formula:
    """What the last of the writes before `time` left in the element."""
    value, latest = z3.IntVal(_POISON), z3.IntVal(-1)
    for write in writes:
        wins = z3.And(write.reaches_element, latest < write.time, write.time < time)
        value, latest = z3.If(wins, write.value, value), z3.If(wins, write.time, latest)
    return value


def _niceties(concat: Concat) -> list[Formula]:
    """Towards the IR that a lowered kernel has: small, static, and each fill before its copies."""
    buffers = concat.source, concat.dest
    return [
        z3.And([extent <= 8 for extent in concat.shape]),
        z3.And([z3.And(entry.symbol == 0, entry.value <= 8) for entry in _entries(concat)]),
        z3.And([span.size.value > 0 for box in _boxes(concat) for span in box]),
        z3.And([z3.And(b.fill.is_present, ~b.fill.is_guarded) for b in buffers]),
        z3.And([b.fill.time < copy.time for b in buffers for copy in b.copies]),
        concat.source.to_tensor_time < concat.dest.alloc_time,
    ]


def _example(
    concat: Concat, keeps_fill: bool, element: Sequence[Formula], outcome: Outcome
) -> Example:
    def plain(part: Any) -> Any:
        if isinstance(part, list):
            return [plain(each) for each in part]
        return type(part)(*map(plain, part)) if isinstance(part, tuple) else outcome.value(part)

    found = plain(concat)
    fills = "one fill" if keeps_fill else "no fill"
    summary = f"merged with {fills}, element {plain(element)} of the tile changes"
    return Example(summary, concat_ir.merged(found, keeps_fill), concat_ir.unmerged(found), "mlir")


def _without(condition: Safeguard, fault: str) -> Variant:
    name = "no-" + condition.name.lower().replace("_", "-")
    return Variant(name, fault, partial(claims, without=[condition]))


theorem = Theorem(
    "concat",
    f"Where the conditions of {MERGE_CONCAT} hold, with the source's to_tensor after the"
    " source's copies, the merge keeps every value that is read.",
    scope="rank up to {rank}, up to {copies} copies into each buffer, any sizes, any order of ops",
    bounds=[Bound("rank", 3, 1, 8), Bound("copies", 3, 1, 6)],
    claims=claims,
    variants=[
        _without(Safeguard.CONTAINMENT, "a source copy may reach outside the insert's box"),
        _without(Safeguard.DISJOINTNESS, "a dest copy may reach into the insert's box"),
        _without(Safeguard.COVERAGE, "the fills are dropped whatever is read"),
        _without(Safeguard.EQUAL_PADDING, "one fill serves for two padding values"),
        _without(Safeguard.FILL_BEFORE_COPIES, "a fill may run after a copy"),
    ],
)
