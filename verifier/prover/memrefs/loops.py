"""A loop's body runs once, on carried values that are functions of the iteration.

The after reads the before's function for each carried part, which the comparison must then justify
by induction. Where it cannot, it sets that part `apart` and runs the after again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from verifier.ir.module import Op, Region
from verifier.ir.types import INDEX, TensorType, Type
from verifier.prover.kernel.terms import FALSE, TRUE, Term, constant
from verifier.prover.memrefs.outline import may_write_outside, written_allocs
from verifier.prover.memrefs.space import Name, Tile, View
from verifier.prover.memrefs.state import State
from verifier.prover.memrefs.trace import Carried, Loop, all_parts, from_parts, parts_of
from verifier.prover.memrefs.views import ZERO

RunRegion: TypeAlias = Callable[[Region, Sequence[Tile | View]], list[Any]]


class _Carrier:
    """What one loop carries: its values, and then the outer allocs that it writes."""

    def __init__(self, state: State, op: Op, number: int, inits: Sequence[Tile | View]) -> None:
        self._state, self._op, self._number = state, op, number
        written = written_allocs(op.walk(), state.private)
        self._allocs = [alloc for alloc in written if alloc in state.contents]
        self._inits = [*inits, *(state.contents[alloc] for alloc in self._allocs)]
        buffers: Sequence[Any] = [alloc.type for alloc in self._allocs]
        self._types = [
            *(op.form.operand_types[position] for position in op.form.roles["inits"]),
            *(TensorType(type_.shape, type_.element, None) for type_ in buffers),
        ]
        self._initial = all_parts(self._inits)
        self._current: dict[int, Term] = {}
        self._outer = state.counters
        self._entered = state.guard

    def at(self, counter: Term, is_first: Term) -> list[Tile | View]:
        """The values as that iteration starts. The allocs get their contents."""
        values, first = [], 0
        for type_, init in zip(self._types, self._inits, strict=True):
            values.append(from_parts(type_, partial(self._part, counter, is_first, first)))
            first += len(parts_of(init))
        count = len(values) - len(self._allocs)
        state = self._state
        for alloc, old, new in zip(self._allocs, self._inits[count:], values[count:], strict=True):
            elements = state.read(new).element, state.read(old).element
            state.contents[alloc] = Tile(old.shape, state.space.select(self._entered, *elements))
        return values[:count]

    def _part(
        self, counter: Term, is_first: Term, first: int, position: int, type_: Type, rank: int
    ) -> Term:
        space, setting, slot = self._state.space, self._state.setting, first + position
        is_apart = (self._number, slot) in setting.apart
        name = Name("carried", (self._number, slot, is_apart and setting.is_after))
        term = space.value_or_poison(name, type_, [*self._outer, counter, *space.axes(rank)])
        term = space.select(is_first, self._initial[slot].element, term) if is_apart else term
        self._current.setdefault(slot, term)
        return term

    def close(self, yielded: Sequence[Tile | View], is_first: Term, is_last: Term) -> None:
        state = self._state
        following = all_parts([*yielded, *(state.contents[alloc] for alloc in self._allocs)])
        pairs = list(map(Carried, self._initial, following))
        if len(following) != len(self._initial):
            raise state.refuse(f"this {self._op.name} yields other values than it takes", self._op)
        carried = {slot: pairs[slot] for slot in sorted(self._current)}
        state.trace.loops[self._number] = Loop(
            self._op,
            state.counters,
            self._entered,
            state.guard,
            is_first,
            is_last,
            carried,
            self._current,
        )


def run_for(state: State, op: Op, run: RunRegion) -> list[Tile | View]:
    space, operands = state.space, state.operands(op)
    lower, upper, step = (bound.element for bound in operands[:3])
    zero, sign = constant(0, lower.head.type), "u" if op.form.attributes.get("unsignedCmp") else "s"
    is_forward = space.compute(f"{sign}lt", zero, step)
    state.require(op, is_forward, space.is_defined(lower), space.is_defined(upper))
    number = state.event(op, ("for", sign), operands[:3])
    carrier = _Carrier(state, op, number, operands[3:])
    counter = space.terms.input(("counter", number), lower.head.type)
    rest = space.compute("remui", space.compute("subi", counter, lower), step)
    in_range = [
        space.compute(f"{sign}le", lower, counter),
        space.compute(f"{sign}lt", counter, upper),
        space.compute("eq", rest, zero),
    ]
    is_first = space.compute("eq", counter, lower)
    is_last = space.compute("ule", space.compute("subi", upper, counter), step)
    with state.under(space.all_of(in_range), counter):
        _forget_memory(state, op)
        yielded = run(op.regions[0], [Tile((), counter), *carrier.at(counter, is_first)])
        carrier.close(yielded, is_first, is_last)
    _leave(state, op)
    # No iteration has the upper bound for its counter, so that can name the values at the end.
    never_ran = space.select(state.guard, space.compute(f"{sign}le", upper, lower), TRUE)
    return carrier.at(upper, never_ran)


def run_while(state: State, op: Op, run: RunRegion) -> list[Tile | View]:
    """Past the last iteration, the carried values are taken to stay as they were in it."""
    space, number = state.space, state.event(op, "while")
    carrier = _Carrier(state, op, number, state.operands(op))
    counter = space.terms.input(("counter", number), INDEX)
    is_first = space.compute("eq", counter, ZERO)
    with state.under(TRUE, counter):
        _forget_memory(state, op)
        goes_on, *forwarded = run(op.regions[0], carrier.at(counter, is_first))
        state.require(op, space.is_defined(goes_on.element))
        state.event(op, "condition", [goes_on])
        contents = dict(state.contents)
        with state.under(goes_on.element):
            carrier.close(run(op.regions[1], forwarded), is_first, FALSE)
    _leave(state, op)
    last = {counter: space.function(Name("last", number), INDEX, state.counters)}
    for alloc, tile in contents.items():
        state.contents[alloc] = tile._replace(element=space.substituted(tile.element, last))

    def in_last(parts: Sequence[Tile], position: int, *_: object) -> Term:
        return space.substituted(parts[position].element, last)

    results = zip(op.form.result_types, forwarded, strict=True)
    return [from_parts(type_, partial(in_last, parts_of(value))) for type_, value in results]


def _leave(state: State, op: Op) -> None:
    state.event(op, "end")
    _forget_memory(state, op)


def _forget_memory(state: State, op: Op) -> None:
    if may_write_outside(op, state.private):
        state.next_epoch()
