"""What a state keeps at a loop's head. To forget the rest makes the states finite.

The counter becomes an unknown, of which only the distance to the bound is kept. A carried integer
becomes an unknown, unless it picks a slot or a parity. An answer is kept for as long as a value
that lives on can ask its question again.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from math import inf, lcm
from typing import NamedTuple

from verifier.ir.module import Value
from verifier.prover.protocol.lifetimes import Span
from verifier.prover.protocol.machine import Protocol, Token
from verifier.prover.protocol.numbers import Facts, Number, Sum, Unknown, plus, terms_of
from verifier.prover.protocol.program import Compound, Loop, UndecidedError
from verifier.prover.protocol.rings import Row, View
from verifier.prover.protocol.stepper import Product, State, Stepper

_DEEPEST_STAGE = 8
_QUEUED = Product, Token
_Learnt = list[tuple[Number, float, float]]  # numbers, each with its least and greatest value


class Precision(NamedTuple):
    """How many first trips of a loop are kept apart, and how many last ones.

    With no first trips, states that differ only in what is known complete become one.
    """

    first_trips: int
    last_trips: int


class Head:
    """The head of one loop, with the states that it has seen."""

    def __init__(self, node: Compound, span: Span, run: Stepper, precision: Precision) -> None:
        self._node, self._span, self._run, self._precision = node, span, run, precision
        carried = node.carried if isinstance(node, Loop) else node.arguments(0)
        self._all_carried, self.has_inner_loop = carried, span.loops != span.bit
        self._carried = [value for value in carried if value in run.skeleton.needed]
        counted = [node, node.counters[0]] if isinstance(node, Loop) else []
        counters = node.counters if isinstance(node, Loop) else []
        self._period = lcm(*(run.skeleton.moduli.get(counter, 1) for counter in counters))
        self._kept = [*span.live, *self._carried, *counted]
        self._seen: dict[Hashable, tuple[Protocol, dict[Value, Row]]] = {}

    def reached_by(self, states: list[State], sources: Sequence[Value]) -> list[State]:
        """Those of the states that are new here, once they carry `sources` and have forgotten."""
        pairs, new = zip(self._all_carried, sources, strict=True), {}
        given = [source for value, source in pairs if value in self._run.skeleton.needed]
        for state in states:
            self._run.hand_on(state, self._carried, given)  # a source may be the old counter
            learnt = self._step_counter(self._node, state) if isinstance(self._node, Loop) else []
            self._forget(state, learnt)
            if not all(state.facts.assume(*fact) for fact in learnt):
                continue
            if seen := self._seen.get(key := self._key(state)):
                machine, rows = seen
                if state.rows != rows:
                    state.rows = {name: x.shared_with(rows[name]) for name, x in state.rows.items()}
                if not state.machine.weaken(machine) and state.rows == rows:
                    continue
            if state.machine.is_overfull():
                raise UndecidedError(self._node.op, "may leave ever more work pending")
            self._seen[key], new[key] = (state.machine.copy(), state.rows.copy()), state
        return list(new.values())

    def _key(self, state: State) -> Hashable:
        machine = state.machine
        kept = map(state.values.get, self._kept)
        return (
            tuple([_age(machine, x) if isinstance(x, _QUEUED) else x for x in kept]),
            frozenset(state.facts.items()),
            machine.outline(),
            frozenset(machine.ignorance().items()) if self._precision.first_trips else None,
            frozenset([(buffer, row.filled) for buffer, row in state.rows.items()]),
            frozenset(state.holders.items()),
            state.waiters,
        )

    def _forget(self, state: State, learnt: _Learnt) -> None:
        values, skeleton = state.values, self._run.skeleton
        renamed: dict[Number, Sum] = {}
        for value in self._carried:
            if value.type.is_integer:
                values[value] = self._forgotten(state, value, renamed, learnt)
            elif isinstance(view := values[value], View) and view.allocation in self._span.defined:
                values[value] = None  # the next trip allocates that buffer anew
        counts = [values[value] for value in self._carried if value in skeleton.counts]
        if counts and not self._precision.first_trips and int not in map(type, counts):
            # What the first trips learnt of a count's limit is not asked again.
            spent = _unknowns_in([values.get(limit) for limit in skeleton.limits])
            facts = state.facts.items()
            state.facts = Facts({terms: b for terms, b in facts if not spent >= dict(terms).keys()})
        live = _unknowns_in(map(values.get, self._kept))

        def rename(unknown: Unknown) -> Unknown | None:
            if unknown.loops & self._span.loops:
                new = renamed.get(Sum(((unknown, 1),), 0))
                return new.terms[0][0] if new else None
            return unknown if _can_be_asked(unknown, live) else None

        state.facts = state.facts.renamed(rename)

    def _forgotten(
        self, state: State, value: Value, renamed: dict[Number, Sum], learnt: _Learnt
    ) -> Number:
        """What is kept of a carried integer. Equal numbers stay equal."""
        number: Number = state.values[value]
        modulus = self._run.skeleton.moduli.get(value, 0)
        if number is self._run.poison or (isinstance(number, int) and not 1 < modulus <= number):
            return number
        fresh = self._run.unknowns.named(value, self._span.bit)
        # Each stage that hands on a count would double the states, if its answers were kept. Only
        # partitions need them, to agree with one another.
        is_coarse = not (self._precision.first_trips or self._run.skeleton.has_partitions)
        if is_coarse and value in self._run.skeleton.counts:
            return fresh
        if 1 < modulus <= state.facts.range_of(number)[0]:
            remainder = state.facts.remainder(number, modulus)
            if remainder is not None:
                learnt.append((fresh, 1, inf))
                return plus(remainder, fresh, modulus)
        varies = modulus or any(unknown.loops & self._span.loops for unknown, _ in terms_of(number))
        return renamed.setdefault(number, fresh) if varies else number

    def _step_counter(self, loop: Loop, state: State) -> _Learnt:
        """Gives the counter its next value, and returns what is known of that from now on.

        `values[loop]` counts the trips up to the first that is forgotten, and then in a cycle.
        """
        run, values = self._run, state.values
        lower, upper, step = (run.number(state, value) for value in loop.op.operands[:3])
        trip = values[loop] + 1
        counter = exact = plus(values[loop.counters[0]], step) if trip else lower
        is_regular = isinstance(lower, int) and isinstance(step, int)
        period = self._period if is_regular else 1
        laps = -(-max(self._precision.first_trips, period > 1) // period)
        learnt: _Learnt = []
        if trip >= laps * period:
            counter = unknown = run.unknowns.named(loop, self._span.bit)
            if isinstance(lower, int) and isinstance(step, int):
                counter = plus(lower + step * (trip % period), unknown, step * period)
                learnt.append((unknown, laps, inf))
            else:
                learnt.append((plus(plus(counter, lower, -1), step, -laps), 0, inf))
            trip = laps * period + trip % period
            learnt += self._distances(
                state.facts, plus(upper, exact, -1), plus(upper, counter, -1), step
            )
        values |= dict.fromkeys(loop.counters, counter)
        values[loop] = trip
        return learnt

    def _distances(self, facts: Facts, old: Number, new: Number, step: Number) -> _Learnt:
        """What the facts on the `old` distance to the bound say of the `new` name for it."""
        if isinstance(step, int):
            (low, high), far = facts.range_of(old), self._precision.last_trips * step
            return [(new, min(low, far), inf if high > far else high)]
        learnt: _Learnt = []
        for stage in range(_DEEPEST_STAGE):
            low, high = facts.range_of(plus(old, step, -stage))
            learnt.append(
                (plus(new, step, -stage), 1 if low >= 1 else -inf, inf if high > 0 else 0)
            )
        return learnt


def _unknowns_in(values: Iterable[object]) -> set[Unknown]:
    return {unknown for value in values if isinstance(value, Sum) for unknown, _ in value.terms}


def _can_be_asked(unknown: Unknown, live: set[Unknown]) -> bool:
    parts = unknown.parts
    return unknown in live or (parts is not None and all(_can_be_asked(p, live) for p in parts))


def _age(machine: Protocol, value: Product | Token) -> Hashable:
    token = value.token if isinstance(value, Product) else value
    age = machine.age(token)
    return None if age is None else (token.agent, token.queue, age)
