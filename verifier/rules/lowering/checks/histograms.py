"""Histograms, for keys that lie among the bins: each element counts once, in the bin that it names.

The code adds up terms that each depend on one key: an atomic increment at an address made from the
key, or one bit of a word made from ballots. So it is enough to try every key in every register.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from verifier.ops.meanings.on_tensors import Histogram
from verifier.rules.lowering import integers
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault
from verifier.rules.lowering.labels import (
    Labeller,
    are_consecutive,
    bytes_in,
    symbol_numbers,
    threads_in,
)
from verifier.rules.lowering.segments import Segment, element_name, first_true
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.values import (
    Array,
    Computed,
    Content,
    Request,
    Symbol,
    Tally,
    UncheckedError,
    WarpWide,
    constant_of,
)
from verifier.targets.instructions.llvm import atomic_operation

_MOST_CASES = 1 << 24  # of a key, a thread and a symbol
_COUNTING = atomic_operation("add", "i32")
_TOO_MANY = "it has too many pairs of an element and a bin to try"
_NOT_A_SUM = "its code is not a sum of terms that each depend on one key"


class _Table(NamedTuple):
    """A value in each case (a row) and thread, which depends on the key in `register` alone.

    That is the thread's own key, unless the value `is_ballot`: then bit `l` depends on lane `l`'s.
    """

    values: Content
    register: int | None = None
    is_ballot: bool = False


class _Tables(dict[Symbol, _Table]):
    """A case is a key and a mask. All keys come first with the mask on, and then with it off."""

    def __init__(self, segment: Segment, meaning: Histogram, bins: int) -> None:
        self._threads = segment.machine.threads
        count = min(bins, 1 << bits_of(segment.op.operands[meaning.keys].type) - 1)
        cases = np.arange(count if meaning.mask is None else 2 * count)
        self.tried, self.is_on = cases % count, cases < count
        self.shape = (len(cases), self._threads.count)
        if len(cases) * self._threads.count * len(segment.machine.computed) > 4 * _MOST_CASES:
            raise UncheckedError(_TOO_MANY)
        for position, column in ((meaning.keys, self.tried), (meaning.mask, self.is_on)):
            for register in () if position is None else segment.bound(position).registers:
                self[register] = _Table(column.astype(np.uint64)[:, None], register.index)

    def of(self, value: Content) -> _Table:
        return self[value] if isinstance(value, Symbol) else _Table(value)

    def votes(
        self, count: Computed, threads: Array, happens: Array | bool = True
    ) -> tuple[Array, Array, tuple[int | None, Array]]:
        """Each bit that a `ctpop` counts in one of `threads`.

        That is its case, the position among `threads`, and the register and thread of its key.
        """
        word = self.of(count.arguments[0])
        words = np.broadcast_to(word.values, self.shape)[:, threads]
        cases, places = np.nonzero(happens & (words != 0))
        bits = words[cases, places, None] >> np.arange(count.bits, dtype=np.uint64) & np.uint64(1)
        rows, lanes = np.nonzero(bits)
        if not word.is_ballot or lanes.max(initial=0) >= self._threads.warp_size:
            raise UncheckedError(_NOT_A_SUM)
        voters = self._threads.warp_starts[threads[places[rows]]] + lanes
        return cases[rows], places[rows], (word.register, voters)

    def __missing__(self, symbol: Symbol) -> _Table:
        if type(symbol) is WarpWide and symbol.name == "ballot":
            votes, register, is_ballot = self.of(symbol.argument)
            if is_ballot:
                raise UncheckedError(_NOT_A_SUM)
            votes = np.asarray(votes, np.uint64)
            bits = np.broadcast_to(votes, self.shape) << self._threads.lanes.astype(np.uint64)
            words = bits.reshape(len(bits), self._threads.warps, -1).sum(axis=-1)
            words = integers.wrapped(words, symbol.bits)
            table = _Table(words.repeat(self._threads.warp_size, axis=-1), register, True)
        elif type(symbol) is Computed:
            table = self._computed(symbol)
        else:
            raise UncheckedError(_NOT_A_SUM)
        self[symbol] = table
        return table

    def _computed(self, symbol: Computed) -> _Table:
        inputs = [self.of(argument) for argument in symbol.arguments]
        kinds = {table[1:] for table in inputs if table.register is not None}
        if len(kinds) != 1:
            raise UncheckedError(_NOT_A_SUM)
        (register, is_ballot), name = kinds.pop(), symbol.name
        if is_ballot and name not in ("and", "or", "xor", "zext", "trunc"):
            raise UncheckedError(_NOT_A_SUM)
        values = [table.values for table in inputs]
        bits = max(argument.bits for argument in symbol.arguments if isinstance(argument, Symbol))
        if name in ("zext", "sext", "trunc"):
            result = integers.resized(values[0], bits, symbol.bits, name == "sext")
        elif name == "select":
            result = np.where(values[0] != 0, *(np.asarray(v, np.uint64) for v in values[1:]))
        elif name.startswith("advance "):
            scale, index_bits = map(int, name.split()[1:])
            step = integers.wrapped(integers.signed(values[1], index_bits) * scale, symbol.bits)
            result = integers.wrapped(values[0] + step, symbol.bits)
        elif integers.is_poison(name, bits, False, *values[:2]):
            raise UncheckedError("an integer in its code is poison for some key")
        else:
            result = integers.evaluate(name, bits, *values)
        return _Table(result, register, is_ballot)


def _terms(value: Content) -> Iterator[Content]:
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) is Computed and value.name == "add" and value.bits >= 32:
            pending += value.arguments
        elif type(value) is Computed and value.name in ("zext", "trunc") and value.bits >= 32:
            pending.append(value.arguments[0])
        elif not (type(value) is int and value == 0):
            yield value


def _increments(segment: Segment, tables: _Tables, update: Request) -> Iterator[tuple[Array, ...]]:
    """Each time that the atomic adds one: the case, the element that counts, and the address."""
    threads, meaning = segment.machine.threads, segment.op.form.meaning
    assert isinstance(meaning, Histogram)
    if update.access.operation != _COUNTING or update.access.size != 4 or update.access.offset:
        raise UncheckedError(_NOT_A_SUM)
    address, guards = tables.of(update.address), [tables.of(guard) for guard in update.guards]
    happens = np.broadcast_to(update.active, tables.shape)
    for guard in guards:
        happens = happens & (guard.values != 0)
    places = np.broadcast_to(address.values, tables.shape).astype(np.int64) - threads.shared_base
    segment.machine.shared.place_atomic(update, np.nonzero(happens)[1], places[happens])
    elements = segment.operand_holdings(meaning.keys).elements
    kinds = {table[1:] for table in (address, *guards) if table.register is not None}
    for term in _terms(update.data):
        if type(term) is Computed and term.name == "ctpop" and not kinds:
            cases, adders, holders = tables.votes(term, threads.ids, happens)
            yield cases, elements[holders], places[cases, adders]
        elif constant_of(term) == 1 and len(kinds) == 1 and not min(kinds)[1]:
            cases, adders = np.nonzero(happens)
            yield cases, elements[min(kinds)[0], adders], places[happens]
        else:
            raise UncheckedError(_NOT_A_SUM)


def _tally_of(register: Content) -> tuple[Tally, int]:
    """The count that a register reads, and what it divides that by, since threads hold copies."""
    divisor, terms = 1, list(_terms(register))
    register = terms[0] if len(terms) == 1 else register
    if type(register) is Computed and register.name in ("sdiv", "udiv"):
        register, divisor = register.arguments[0], constant_of(register.arguments[1]) or 0
        terms = list(_terms(register))
        register = terms[0] if len(terms) == 1 else register
    if type(register) is not Tally or register.bits != 32 or not divisor:
        raise UncheckedError("a register of its result is not a count from shared memory")
    return register, divisor


def _counts_in(
    labels: Labeller, value: Content, threads: Array, readers: Array
) -> Iterator[tuple[Computed, Array, Array]]:
    """Each `ctpop` that `value` adds up in `threads`, with where it ran and for which `readers`."""
    for term in _terms(value):
        if type(term) is Computed and term.name == "ctpop":
            yield term, threads, readers
            continue
        found = labels.of(term, 4)[threads]
        is_whole = are_consecutive(found) & (bytes_in(found[:, 0]) == 0)
        if found.shape[-1] != 4 or not is_whole.all():
            raise UncheckedError(_NOT_A_SUM)
        numbers = symbol_numbers(found[:, 0])
        for number in np.unique(numbers).tolist():
            symbol, is_its = labels.symbols[number], numbers == number
            if symbol is term or symbol.bits != 32:
                raise UncheckedError(_NOT_A_SUM)
            yield from _counts_in(labels, symbol, threads_in(found[is_its, 0]), readers[is_its])


def _check_sums(segment: Segment, meaning: Histogram) -> Fault | None:
    """For few bins, each warp counts its ballots, and the counts are added up with no atomics."""
    (registers, holdings), machine = segment.result_registers(0), segment.machine
    keys, ids = segment.operand_holdings(meaning.keys), machine.threads.ids
    tables = _Tables(segment, meaning, holdings.layout.shape[0])
    shape = (*tables.shape, keys.layout.shape[0])
    if prod(shape) > _MOST_CASES:
        raise UncheckedError(_TOO_MANY)

    def counts_of(value: Content) -> Array:
        """How often each element counts, in each case and thread."""
        counts = np.zeros(shape, np.int32)
        for count, threads, readers in _counts_in(machine.labels, value, ids, ids):
            cases, places, holders = tables.votes(count, threads)
            np.add.at(counts, (cases, readers[places], keys.elements[holders]), 1)
        return counts

    def are_copies(a: Array, b: Array) -> Array:
        numbers = symbol_numbers(a)
        are_same = (numbers == symbol_numbers(b)) & (bytes_in(a) == bytes_in(b)) & (numbers > 0)
        for number in np.unique(numbers[are_same]).tolist():
            counts, is_its = counts_of(machine.labels.symbols[number]), numbers == number
            first, second = (counts[:, threads_in(labels[is_its])] for labels in (a, b))
            are_same[is_its] &= (first == second).all(axis=(0, 2))
        return np.asarray(are_same | (a == b))

    segment.are_copies = are_copies
    for register, bins in zip(registers, holdings.elements, strict=True):
        counts = counts_of(register)
        is_wrong = counts != (tables.is_on[:, None] & (tables.tried[:, None] == bins))[..., None]
        if is_wrong.any():
            case, thread, element = first_true(is_wrong)
            share = counts[case, thread, element]
            return _miscounted(segment, tables, case, element, int(bins[thread]), share)
    return None


def check_histogram(segment: Segment) -> Fault | None:
    meaning, machine = segment.op.form.meaning, segment.machine
    assert isinstance(meaning, Histogram)
    if not machine.requests:
        return _check_sums(segment, meaning)
    registers, holdings = segment.result_registers(0)
    tallies, divisors = zip(*map(_tally_of, registers), strict=True)
    keys = segment.operand_holdings(meaning.keys)
    if len(set(divisors)) > 1 or any(tally.updates != tuple(machine.requests) for tally in tallies):
        raise UncheckedError(_NOT_A_SUM)
    is_unset = np.stack([(tally.initial != 0).any(axis=-1) for tally in tallies])
    if is_unset.any():
        register, thread = first_true(is_unset)
        return segment.wrong_element(
            0, register, thread, "a count that did not start at 0", "one that did"
        )
    size, bins = keys.layout.shape[0], holdings.layout.shape[0]
    tables = _Tables(segment, meaning, bins)
    if len(keys.layout.shape) != 1 or size * len(tables.tried) > _MOST_CASES:
        raise UncheckedError(_TOO_MANY)
    found = [part for update in machine.requests for part in _increments(segment, tables, update)]
    if not found:
        raise UncheckedError(_NOT_A_SUM)
    cases, elements, places = (np.concatenate(column) for column in zip(*found, strict=True))
    read = (
        np.stack([tally.address.astype(np.int64) for tally in tallies])
        - machine.threads.shared_base
    )
    place_of = np.full(bins, -1)
    place_of[holdings.elements] = read
    if (place_of[holdings.elements] != read).any() or len(np.unique(place_of)) < bins:
        raise UncheckedError("its bins are not each read from one address")
    is_right = tables.is_on[cases] & (places == place_of[tables.tried[cases]])
    is_stray = ~is_right & np.isin(places, place_of)
    counts = np.bincount(
        cases[is_right] * size + elements[is_right], minlength=len(tables.tried) * size
    )
    is_miscounted = (counts.reshape(-1, size) != divisors[0]) & tables.is_on[:, None]
    if is_miscounted.any():
        case, element = first_true(is_miscounted)
        bin_, share = int(tables.tried[case]), counts[case * size + element] / divisors[0]
    elif is_stray.any():
        at = first_true(is_stray)[0]
        case, element, share = cases[at], elements[at], 1 / divisors[0]
        bin_ = first_true(place_of == places[at])[0]
    else:
        return None
    return _miscounted(segment, tables, case, element, bin_, share)


def _miscounted(
    segment: Segment, tables: _Tables, case: int, element: int, bin_: int, share: float
) -> Fault:
    op, meaning, requests = segment.op, segment.op.form.meaning, segment.machine.requests
    assert isinstance(meaning, Histogram)
    keys = segment.operand_holdings(meaning.keys)
    expected = int(tables.is_on[case] and tables.tried[case] == bin_)
    register, thread = first_true(keys.elements == element)
    name = element_name(op.operands[meaning.keys], keys, element)
    message = (
        f"if {name} is {tables.tried[case]}{'' if tables.is_on[case] else ' and masked'},"
        f" it adds {share:g} to bin {bin_}, and should add {expected}"
    )
    facts = {"thread": thread, "register": register, "element": [int(element)], "bin": bin_}
    facts |= {"key": int(tables.tried[case]), "got": f"{share:g}", "expected": str(expected)}
    note = f"that element is in register {register} of thread {thread}"
    line = requests[0].line if requests else segment.line
    return Fault(ELEMENT_RULE, message, ((line, "counted here"),), facts, (note,))
