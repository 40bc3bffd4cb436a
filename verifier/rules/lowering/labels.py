"""Names each byte of data, so that it can be followed from thread to thread.

A label is an `int64`. One below 256 is that constant byte, and `-1 - a` is what address `a` of
shared memory held before the segment. Any other packs three numbers:

    symbol << 20 | thread << 8 | byte        that byte of what the symbol is in that thread

The labels of a value are an array whose last two axes are the thread and the byte.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from verifier.rules.lowering.values import (
    UNDEFINED,
    Array,
    Computed,
    Content,
    Joined,
    Moved,
    Piece,
    Register,
    Symbol,
)
from verifier.targets.instructions.spelling import unqualified

MOST_THREADS = 1 << 12
_SPREAD = 128  # as a byte of an `i1`: all ones if it is true
_PACKING = ("zext", "shl")


def symbol_numbers(labels: Array) -> Array:
    """0 for constants and for the first contents of memory."""
    return np.maximum(labels, 0) >> 20


def threads_in(labels: Array) -> Array:
    return labels >> 8 & MOST_THREADS - 1


def bytes_in(labels: Array) -> Array:
    return labels & 255


def are_consecutive(labels: Array) -> Array:
    """For each thread, whether its bytes are neighbours in one symbol."""
    steps = labels - labels[..., :1] == np.arange(labels.shape[-1])
    return np.asarray(steps.all(axis=-1) & (labels[..., 0] >= 256))


class Labeller:
    """The labels of one segment. `symbols` lists the symbols by their numbers."""

    def __init__(self, threads: int, memory_has_booleans: bool) -> None:
        self.symbols: list[Symbol] = [UNDEFINED, UNDEFINED]
        self._threads, self._memory_has_booleans = threads, memory_has_booleans
        self._places = np.arange(threads)[:, None] << 8
        self._known: dict[Symbol, Array] = {}
        self._exact_cuts: set[Symbol] = set()

    def of(self, value: Content, size: int) -> Array:
        """The labels of a scalar of `size` bytes."""
        if type(value) is Moved:
            return value.labels
        if value is UNDEFINED:
            return np.full((self._threads, size), 1 << 20)
        if type(value) is int:
            row = np.frombuffer(value.to_bytes(size, "little"), np.uint8).astype(np.int64)
            return np.broadcast_to(row, (self._threads, size))
        if not isinstance(value, Symbol):
            shifts = np.arange(0, 8 * size, 8, dtype=np.uint64)
            return np.asarray(value[..., None] >> shifts & np.uint64(255), np.int64)
        labels = self._known.get(value)
        if labels is None:
            labels = self._known[value] = self._of_symbol(value, size)
        return labels

    def is_exact_cut(self, value: Computed) -> bool:
        """Whether `value` is a truncation whose promise holds in every thread."""
        self.of(value, (value.bits + 7) // 8)
        return value in self._exact_cuts

    def are_whole(self, labels: Array) -> Array:
        """For each thread, whether it has one element. A bf16 is the upper half of an f32."""
        firsts, size = labels[:, 0], labels.shape[-1]
        numbers, starts = symbol_numbers(firsts), np.zeros_like(firsts)
        for number in set(numbers.tolist()):
            if type(symbol := self.symbols[number]) is Computed and symbol.bits > 8 * size:
                starts[numbers == number] = symbol.bits // 8 - size
        return np.asarray(are_consecutive(labels) & (bytes_in(firsts) == starts))

    def _of_symbol(self, value: Symbol, size: int) -> Array:
        if type(value) is Joined:
            parts = [self.of(part, size // len(value.parts)) for part in value.parts]
            is_ragged = any(part.ndim > 2 for part in parts)
            return np.concatenate(np.broadcast_arrays(*parts) if is_ragged else parts, axis=-1)
        if type(value) is Piece:
            whole = self.of(value.whole, value.whole.bits // 8)
            return whole[..., value.offset : value.offset + size]
        own = self._places + (np.arange(size) + (len(self.symbols) << 20))
        self.symbols.append(value)
        return self._seen_through(value, own) if type(value) is Computed else own

    def _seen_through(self, value: Computed, own: Array) -> Array:
        """The labels of an instruction that only moves whole bytes, and else its `own`."""
        (name, promises), size = unqualified(value.name), own.shape[-1]
        if not value.arguments or not isinstance(first := value.arguments[0], Symbol):
            return own
        last = value.arguments[-1]
        if first is UNDEFINED or (first.bits % 8 and first.bits > 1):
            return own
        if promises:
            is_cut = name == "trunc" and promises in ({"nuw"}, {"nsw"})
            return self._cut_exactly(value, "nsw" in promises, own) if is_cut else own
        if value.bits == 1 and (
            name == "trunc" or (name == "ne" and type(last) is int and not last)
        ):
            return self._as_boolean(self.of(first, (first.bits + 7) // 8), name, own)
        if value.bits % 8:
            return own
        if name in ("zext", "sext", "trunc"):
            low = self.of(first, (first.bits + 7) // 8)[..., :size]
            if name == "sext" and first.bits == 1:
                return np.where(low >= 256, low | _SPREAD, np.where(low >= 0, low * 255, own))
            labels = np.zeros((*low.shape[:-1], size), np.int64) + (own if name == "sext" else 0)
            labels[..., : low.shape[-1]] = low
            return labels
        if name in ("shl", "lshr") and type(last) is int and last % 8 == 0 and last < value.bits:
            source = np.arange(size) + (last // 8 if name == "lshr" else -last // 8)
            return np.where(
                (source >= 0) & (source < size), self.of(first, size)[..., source % size], 0
            )
        if name == "and" and type(last) is int:
            mask = self.of(last, size)
            return np.where(mask == 255, self.of(first, size), np.where(mask == 0, 0, own))
        if name == "or" and any(type(a) is Computed and a.name in _PACKING for a in (first, last)):
            a, b = self.of(first, size), self.of(last, size)
            return np.where(a == 0, b, np.where(b == 0, a, own))
        return own

    def _cut_exactly(self, value: Computed, is_signed: bool, own: Array) -> Array:
        """A truncation that is poison unless it drops only zeros, or only copies of the sign."""
        word, size = value.arguments[0], own.shape[-1]
        labels = self.of(word, (word.bits + 7) // 8)
        if is_signed:
            fits = self._is_sign_extended(labels, value.bits)
        else:
            fits = (labels[..., size:] == 0).all(axis=-1, keepdims=True)
            if value.bits == 1:
                fits &= labels[..., :1] & _SPREAD == 0
        if fits.all():
            self._exact_cuts.add(value)
        # Some input breaks the promise if the dropped bytes are the data of an operand.
        is_data = np.array(
            [type(s) is Register and s.bits > 1 and s.constant is None for s in self.symbols]
        )
        breaks = is_data[symbol_numbers(labels[..., size:])].any(axis=-1, keepdims=True)
        kept = self._seen_through(replace(value, name="trunc"), own)
        return np.where(fits, kept, np.where(breaks, self.of(UNDEFINED, size), own))

    def _is_sign_extended(self, labels: Array, bits: int) -> Array:
        """For each thread, whether its bytes are a number of at most `bits` bits, and its sign."""
        top, size = labels[..., -1:], labels.shape[-1]
        is_spread = (top == 0) | (top & _SPREAD != 0) & self._is_boolean(top) & (top > 0)
        found = (labels == top).all(axis=-1, keepdims=True) & is_spread
        for number in np.unique(symbol_numbers(top)).tolist():
            match self.symbols[number]:
                case Computed(name="sext", arguments=(narrow,)) as wide if (
                    wide.bits == 8 * size and narrow.bits <= bits
                ):
                    extended = self.of(wide, size)[threads_in(top[..., 0]) % self._threads]
                    found |= (labels == extended).all(axis=-1, keepdims=True)
        return np.asarray(found)

    def _is_boolean(self, low: Array) -> Array:
        is_boolean = np.array([symbol.bits == 1 for symbol in self.symbols])[symbol_numbers(low)]
        return np.asarray(
            is_boolean | (low == 0) | (low == 1) | (low < 0) & self._memory_has_booleans
        )

    def _as_boolean(self, labels: Array, name: str, own: Array) -> Array:
        """An `i1` is stored and shuffled as a wider integer, which this undoes."""
        low = labels[..., :1]
        is_boolean = self._is_boolean(low)
        if name == "ne":
            is_boolean &= (labels[..., 1:] == 0).all(axis=-1, keepdims=True)
        return np.where(is_boolean, np.where(low >= 256, low & ~_SPREAD, low), own)
