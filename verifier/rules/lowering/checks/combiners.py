"""Recognises a reduction's or a scan's region in the lowered code, backwards from each result."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from verifier.ir.module import Value
from verifier.ir.types import ScalarType
from verifier.ops.literals import literal_bits
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.ops.scalars import ScalarOp
from verifier.rules.lowering.checks.regions import ScalarRegion
from verifier.rules.lowering.labels import Labeller
from verifier.rules.lowering.segments import Segment
from verifier.rules.lowering.values import (
    Computed,
    Content,
    Moved,
    UncheckedError,
    WarpWide,
)


class Combiner:
    """A region with a first and a second argument for each of its `count` results."""

    def __init__(self, segment: Segment) -> None:
        op = segment.op
        if len(op.regions[0]) != 1:
            raise UncheckedError("its combiner branches")
        self._region, self.count = ScalarRegion(segment, "combiner"), len(op.operands)
        self._arguments, self._results = self._region.arguments, op.regions[0][0].ops[-1].operands
        self._definitions = self._region.definitions
        if not len(self._arguments) == 2 * len(self._results) == 2 * self.count:
            raise UncheckedError("its combiner does not fit its operands")
        if not all(map(self._combines, self._results)):
            raise UncheckedError("a result of its combiner does not take from both sides")
        self.plain = [self._plain(n) for n in range(self.count)]

    def _combines(self, result: Value) -> bool:
        """Whether a result depends on both sides. Otherwise no code may show that it was made."""
        sources = [result]
        for value in sources:
            op = self._definitions.get(value)
            sources += [operand for operand in op.operands if operand not in sources] if op else []
        halves = self._arguments[: self.count], self._arguments[self.count :]
        return all(set(half) & set(sources) for half in halves)

    def _plain(self, n: int) -> ScalarOp | None:
        """The associative op that gives result `n` from its own two arguments, if one does."""
        op = self._definitions.get(self._results[n])
        scalar = scalar_of(op.form) if op else None
        own = {self._arguments[n], self._arguments[n + self.count]}
        return scalar if op and scalar and scalar.identity and set(op.operands) == own else None

    def is_neutral(self, n: int, bits: int, width: int) -> bool:
        """Whether a constant of `width` bits leaves result `n` as it is."""
        scalar, type_ = self.plain[n], self._results[n].type
        if not scalar or not scalar.identity or not isinstance(type_, ScalarType):
            return False
        identity = scalar.identity(width)
        if not type_.is_float:
            return bits == int(identity) % (1 << width)
        return bits == literal_bits(str(identity), type_)

    def sides(self, n: int, value: Computed) -> list[list[tuple[int, Content]]] | None:
        """If `value` is result `n` of the combiner: its first and its second arguments.

        Each comes with the number of the operand that it stands for.
        """
        bindings = self._region.match(n, value, {})
        if bindings is None:
            return None
        halves = self._arguments[: self.count], self._arguments[self.count :]
        sides = [[(k, bindings[a]) for k, a in enumerate(half) if a in bindings] for half in halves]
        return sides if all(sides) else None


def sum_in_parts(value: Computed, labels: Labeller) -> WarpWide | None:
    """The warp's sum of 64 bits that `value` puts together from sums of 32, if it does.

    Each sum takes some bytes of the addend. It must have room for its carries, or be the highest.
    """
    terms, parts = [value], {}
    for term in terms:
        if type(term) is Computed and term.name == "add" and len(terms) < 8:
            terms += term.arguments
            continue
        is_shifted = type(term) is Computed and term.name == "shl"
        term, shift = term.arguments if is_shifted else (term, 0)
        fold = term.arguments[0] if type(term) is Computed and term.name == "zext" else None
        if type(fold) is not WarpWide or fold.name != "add" or type(shift) is not int:
            return None
        if shift % 8 or shift >= 64 or shift // 8 in parts or type(fold.members) is not int:
            return None
        parts[shift // 8] = fold
    starts, pieces = sorted(parts), []
    for start, end in pairwise([*starts, 8]):
        found = labels.of(parts[start].argument, 4)
        if (end - start > 3 and (start, end) != (4, 8)) or found[:, end - start :].any():
            return None
        pieces.append(found[:, : end - start])
    if starts[0] or len({fold.members for fold in parts.values()}) > 1:
        return None
    return WarpWide(
        64, value.line, "add", Moved(64, value.line, np.hstack(pieces)), parts[0].members
    )
