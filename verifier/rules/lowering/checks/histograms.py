"""Histograms, for keys that lie among the bins: each element counts once, in the bin that it names.

The code adds up terms that each depend on one key: an atomic increment at an address made from the
key, or one bit of a word made from ballots. So it is enough to try every key in every register.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verifier.ops.meanings.on_tensors import Histogram
from verifier.rules.lowering import integers
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault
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

_MOST_CASES = 1 << 24  # of a key, a thread and a symbol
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
            raise UncheckedError("it has too many pairs of an element and a bin to try")
        for position, column in ((meaning.keys, self.tried), (meaning.mask, self.is_on)):
            for register in () if position is None else segment.bound(position).registers:
                self[register] = _Table(column.astype(np.uint64)[:, None], register.index)

    def of(self, value: Content) -> _Table:
        return self[value] if isinstance(value, Symbol) else _Table(value)

    def __missing__(self, symbol: Symbol) -> _Table:
        if type(symbol) is WarpWide and symbol.name == "ballot":
            votes, register, is_ballot = self.of(symbol.argument)
            if is_ballot:
                raise UncheckedError(_NOT_A_SUM)
            bits = np.broadcast_to(votes, self.shape) << self._threads.lanes.astype(np.uint64)
            words = bits.reshape(len(bits), self._threads.warps, -1).sum(axis=-1)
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
            result = integers.wrapped(values[0] + values[1] * int(name.split()[1]), symbol.bits)
        else:
            result = integers.evaluate(name, bits, *values)
        return _Table(result, register, is_ballot)


def _terms(value: Content) -> Iterator[Content]:
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) is Computed and value.name == "add":
            pending += value.arguments
        elif type(value) is Computed and value.name in ("zext", "trunc") and value.bits >= 32:
            pending.append(value.arguments[0])
        elif not (type(value) is int and value == 0):
            yield value


def _increments(segment: Segment, tables: _Tables, update: Request) -> Iterator[tuple[Array, ...]]:
    """Each time that the atomic adds one: the case, the element that counts, and the address."""
    threads, meaning = segment.machine.threads, segment.op.form.meaning
    assert isinstance(meaning, Histogram)
    if update.access.operation != "add" or update.access.size != 4 or update.access.offset:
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
            word = tables.of(term.arguments[0])
            if not word.is_ballot:
                raise UncheckedError(_NOT_A_SUM)
            words = np.broadcast_to(word.values, tables.shape)
            cases, adders = np.nonzero(happens & (words != 0))
            bits = words[cases, adders, None] >> np.arange(term.bits, dtype=np.uint64) & np.uint64(
                1
            )
            rows, lanes = np.nonzero(bits)
            if lanes.max(initial=0) >= threads.warp_size:
                raise UncheckedError(_NOT_A_SUM)
            cases, adders = cases[rows], adders[rows]
            yield (
                cases,
                elements[word.register, threads.warp_starts[adders] + lanes],
                places[cases, adders],
            )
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


def check_histogram(segment: Segment) -> Fault | None:
    op, meaning, machine = segment.op, segment.op.form.meaning, segment.machine
    assert isinstance(meaning, Histogram)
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
        raise UncheckedError("it has too many pairs of an element and a bin to try")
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
    return Fault(
        ELEMENT_RULE, message, ((machine.requests[0].line, "counted here"),), facts, (note,)
    )
