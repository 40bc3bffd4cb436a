"""Reductions and scans: each result combines exactly the elements that it should."""

from __future__ import annotations

from math import prod

import numpy as np

from verifier.core.assumptions import Assumption
from verifier.ir.types import shape_of
from verifier.ops.meanings.on_tensors import Reduce, Scan
from verifier.rules.lowering.checks.combiners import Combiner, sum_in_parts
from verifier.rules.lowering.checks.spans import JUNK, NEUTRAL, UNMATCHED, Positions, Spans
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.labels import bytes_in, symbol_numbers, threads_in
from verifier.rules.lowering.segments import Segment, first_true
from verifier.rules.lowering.threads import bits_of, size_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Array,
    Computed,
    Content,
    Register,
    Symbol,
    UncheckedError,
    WarpWide,
)
from verifier.targets.instructions.llvm import INSTRUCTION_OF

_LONGEST_AXIS = 1 << 17
_SIGNED_FOLDS = ("smin", "smax")


class _Fold:
    """The span of every value of a segment, for each operand that it may stand for."""

    def __init__(self, segment: Segment, meaning: Reduce | Scan) -> None:
        self._segment, self._labels = segment, segment.machine.labels
        self._threads = segment.machine.threads
        self.shape, self.axis = shape_of(segment.op.operands[0].type), meaning.axis
        if self.axis >= len(self.shape) or self.shape[self.axis] > _LONGEST_AXIS:
            raise UncheckedError("its axis is missing or too long")
        self.size, self._stride = self.shape[self.axis], prod(self.shape[self.axis + 1 :])
        self.combiner = Combiner(segment)
        plain = self.combiner.plain
        self.spans = Spans(
            self.size,
            may_repeat=all(scalar and scalar.idempotent for scalar in plain),
            order_matters=isinstance(meaning, Scan) and not all(plain),
            is_reversed=isinstance(meaning, Scan) and meaning.is_reversed,
        )
        self._known: list[dict[Symbol, Array]] = []
        for n in range(self.combiner.count):
            rows, positions = self.split(segment.operand_holdings(n).elements)
            self._known.append(
                dict(zip(segment.bound(n).registers, rows << 32 | positions, strict=True))
            )
        self._done = 0

    def catch_up(self) -> None:
        """Find the spans of new symbols in their order, so that no recursion follows a chain."""
        computed = self._segment.machine.computed
        news, self._done = computed[self._done :], len(computed)
        for symbol in news:
            for n, known in enumerate(self._known):
                if (spans := self._combined(n, symbol)) is not None and spans.max() > UNMATCHED:
                    known[symbol] = spans

    def split(self, indices: Array) -> tuple[Array, Array]:
        """The row and the position of each row-major index. A row's number is its result's."""
        outer, inner = np.divmod(indices, self._stride)
        return outer // self.size * self._stride + inner, outer % self.size

    def _combined(self, n: int, symbol: Computed) -> Array | None:
        if symbol.name == "trunc" and type(symbol.arguments[0]) is WarpWide:
            is_whole = symbol.bits == bits_of(self._segment.op.operands[n].type)
            return self._warp_wide(n, symbol.arguments[0]) if is_whole else None
        if symbol.bits == 64 and (whole := sum_in_parts(symbol, self._labels)):
            return self._warp_wide(n, whole)
        sides = self.combiner.sides(n, symbol)
        if sides is None:
            return None
        halves = []
        for side in sides:
            first, *others = (self.of(k, argument) for k, argument in side)
            for other in others:
                first = np.where(first == other, first, np.minimum(np.minimum(first, other), JUNK))
            halves.append(first)
        return self.spans.combine(*halves)

    def _warp_wide(self, n: int, symbol: WarpWide) -> Array:
        threads, scalar = self._threads, self.combiner.plain[n]
        type_ = self._segment.op.operands[n].type
        is_narrow = bits_of(type_) < symbol.bits
        is_fitting = scalar and INSTRUCTION_OF.get(scalar.name) == symbol.name
        is_fitting = is_fitting and scalar and not (is_narrow and scalar.domain == "float")
        if not is_fitting or bits_of(type_) > symbol.bits or isinstance(symbol.members, Symbol):
            return np.full(threads.count, UNMATCHED)
        own = self._widened(n, symbol) if is_narrow else self.of(n, symbol.argument)
        members = np.broadcast_to(np.asarray(symbol.members, np.int64), (threads.count,))
        result = np.full(threads.count, JUNK)
        for mask in np.unique(members).tolist():
            is_member = mask >> threads.lanes & 1 == 1
            spans = np.where(is_member, np.where(members == mask, own, JUNK), NEUTRAL)
            for bit in range(threads.warp_size.bit_length() - 1):
                spans = self.spans.combine(spans, spans[threads.ids ^ 1 << bit])
            result = np.where(is_member & (members == mask), spans, result)
        if is_narrow and symbol.name in _SIGNED_FOLDS:
            # Their identity on 32 bits is cut to -1 or 0, which is no identity.
            result[result == NEUTRAL] = UNMATCHED
        return result

    def _widened(self, n: int, fold: WarpWide) -> Array:
        """The spans of narrow integers that were extended for an instruction on 32 bits."""
        type_ = self._segment.op.operands[n].type
        labels = self._labels.of(fold.argument, fold.bits // 8)
        is_neutral = self._are_neutral(n, labels, fold.bits)
        # A signed order survives only a signed extension, and any order only one for all lanes.
        for extension in ("sext",) if fold.name in _SIGNED_FOLDS else ("zext", "sext"):
            spans = np.full(len(labels), UNMATCHED)
            for symbol in self._segment.machine.computed:
                is_wide = symbol.name == extension and symbol.bits == fold.bits
                if is_wide and symbol.arguments[0].bits == bits_of(type_):
                    is_this = (self._labels.of(symbol, fold.bits // 8) == labels).all(axis=-1)
                    spans[is_this] = self.of(n, symbol.arguments[0])[is_this]
            if (spans[~is_neutral] != UNMATCHED).any():
                break
        return np.where(is_neutral, NEUTRAL, spans)

    def _are_neutral(self, n: int, labels: Array, width: int) -> Array:
        is_neutral = ((labels >= 0) & (labels < 256)).all(axis=-1)
        for row in np.unique(labels[is_neutral], axis=0) if is_neutral.any() else ():
            if not self.combiner.is_neutral(
                n, int.from_bytes(bytes(row.tolist()), "little"), width
            ):
                is_neutral &= (labels != row).any(axis=-1)
        return np.asarray(is_neutral)

    def of(self, n: int, value: Content) -> Array:
        """The span of a value in each thread, taken as a partial result for operand `n`."""
        known = self._known[n]
        if isinstance(value, Symbol) and value in known:
            return known[value]
        type_ = self._segment.op.operands[n].type
        if type(value) is tuple or (
            isinstance(value, Symbol) and value.bits not in (0, bits_of(type_))
        ):
            return np.full(self._threads.count, UNMATCHED)
        labels = self._labels.of(value, size_of(type_))
        is_whole = self._labels.are_whole(labels)
        spans = self._at(n, labels[:, 0])
        if not is_whole.all():
            spans = np.where(is_whole, spans, np.minimum(self._at(n, labels).min(axis=-1), JUNK))
            spans[self._are_neutral(n, labels, bits_of(type_))] = NEUTRAL
        if isinstance(value, Symbol) and value is not UNDEFINED:
            known[value] = spans
        return spans

    def _at(self, n: int, labels: Array) -> Array:
        """The span of the value that each label is a byte of."""
        numbers, known = symbol_numbers(labels), self._known[n]
        spans = np.full(labels.shape, JUNK)
        for number in np.flatnonzero(np.bincount(numbers.ravel())).tolist():
            symbol, is_its = self._labels.symbols[number], numbers == number
            if type(symbol) is WarpWide and symbol not in known:
                known[symbol] = self._warp_wide(n, symbol)
            if symbol in known:
                spans[is_its] = known[symbol][threads_in(labels[is_its])]
            elif symbol is not UNDEFINED and type(symbol) is not Register:
                is_other = any(symbol in other for other in self._known)
                spans[is_its] = JUNK if is_other else UNMATCHED
        return spans

    def are_copies(self, a: Array, b: Array) -> Array:
        found = [(self._at(n, a), self._at(n, b)) for n in range(self.combiner.count)]
        are_same = np.any([(x == y) & (x >= 0) for x, y in found], axis=0) & (
            bytes_in(a) == bytes_in(b)
        )
        is_unmatched = np.any([np.minimum(x, y) == UNMATCHED for x, y in found], axis=0)
        if (is_unmatched & ~are_same & (a != b)).any():
            raise UncheckedError("its code does not look like its combiner")
        return np.asarray((a == b) | are_same)

    def name(self, span: int) -> str:
        if span < 0:
            return "the combiner's identity" if span == NEUTRAL else "data from outside its row"
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        row = [str(n) for n in np.unravel_index(span >> 32, others)] if others else []
        row.insert(self.axis, ":")
        return f"{self.spans.positions(span)} of row [{', '.join(row)}]"


def check_fold(segment: Segment) -> Fault | None:
    meaning = segment.op.form.meaning
    assert isinstance(meaning, Reduce | Scan)
    if not segment.memo:
        segment.memo.append(_Fold(segment, meaning))
    fold = segment.memo[0]
    assert isinstance(fold, _Fold)
    fold.catch_up()
    segment.are_copies, everything = fold.are_copies, (1 << fold.size) - 1
    if not all(fold.combiner.plain):
        segment.assumed.append(Assumption.ASSOCIATIVE_COMBINERS)
    for n, content in enumerate(segment.results):
        if content is None:
            continue
        registers, holdings = segment.result_registers(n)
        if isinstance(meaning, Reduce):
            expected = holdings.elements << 32 | fold.spans.number_of(Positions(everything))
        else:
            rows, positions = fold.split(holdings.elements)
            masks = (
                everything >> p << p if meaning.is_reversed else (2 << p) - 1
                for p in range(fold.size)
            )
            expected = (
                rows << 32
                | np.array([fold.spans.number_of(Positions(m)) for m in masks])[positions]
            )
        got = np.stack([fold.of(n, register) for register in registers])
        if (got == expected).all():
            continue
        if (got == UNMATCHED).any():
            raise UncheckedError("its code does not look like its combiner")
        register, thread = first_true(got != expected)
        span, wanted = int(got[register, thread]), int(expected[register, thread])
        is_whole = span >> 32 == wanted >> 32 and fold.spans.positions(span).mask == everything
        scalar = fold.combiner.plain[n]
        if is_whole and isinstance(meaning, Reduce) and (not scalar or scalar.idempotent):
            raise UncheckedError("its code combines an element twice, which may do no harm")
        return segment.wrong_element(n, register, thread, fold.name(span), fold.name(wanted))
    return None
