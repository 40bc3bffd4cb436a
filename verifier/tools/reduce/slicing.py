"""Reduces a case without the compiler, by taking the same parts out of every side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from verifier.driver.baseline.fingerprints import value_digests
from verifier.driver.options import Options
from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.on_memory import LocalBuffer, Read
from verifier.tools.reduce.cases import Case, Group, Reducer, cases_like, changes_to
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.editing import can_cut
from verifier.tools.reduce.liveness import Action, effects


class Slicer:
    """Cuts both sides down to what the fault depends on, with no compiler.

    `originals` are the modules that the sides were drafted from, with their locations.
    """

    def __init__(self, case: Case, originals: Sequence[Module], options: Options) -> None:
        self._first, self._options = case, options
        self._sources = {s.file: m.source for s, m in zip(case.sides, originals, strict=True)}
        self._effects = self._counterparts(effects)
        # These show the fault, so they must not end up as dead code.
        paired = {(side.file, side.origin(op)) for group in self._effects for side, op in group}
        lone = {(s.file, s.origin(op)) for s in case.sides for op in effects(s)} - paired
        self._in_use = _in_use(case) & (lone | set(_places(case)))
        self.reducer = Reducer(case, options, self._is_same)

    def run(self) -> None:
        self.reducer.run(self._slice)

    def _slice(self) -> None:
        reducer, first = self.reducer, self._first
        reducer.attempt([])
        functions: dict[str, Group] = defaultdict(tuple)
        for side in first.sides:
            for name, function in side.module.functions.items():
                functions[name] += ((side, function),)
        reducer.attempt_drops([*functions.values(), *self._effects])
        taken = {value.name for side in first.sides for value in side.module.definitions}
        number = 0
        for group in reversed(self._cuts()):
            while f"%in{number}" in taken:
                number += 1
            number += reducer.attempt(changes_to(group, Action.CUT, number))

    def _cuts(self) -> list[Group]:
        """The values that an argument may stand for, without making the sides differ anew."""
        case = self.reducer.case
        equal = self._equal_values()
        if cases_like(case.finding, case.sides[-1:], self._options):
            return equal  # the fault is in the after alone, so values do not matter
        # A pass may rely on how a value was computed, unless it is loaded or only stored.
        marked = set(_places(case))
        users: dict[Value, list[Op]] = defaultdict(list)
        for side in case.sides:
            sinks = {op for op in effects(side) if (side.file, side.origin(op)) not in marked}
            for op in (op for op in side.ops if op not in sinks):
                for value in op.operands:
                    users[value].append(op)
        stored = [
            group
            for group in equal
            if {user for _, op in group for user in users[op.results[0]]} <= {op for _, op in group}
        ]
        return [*self._counterparts(_loads, unique=True), *stored]

    def _is_same(self, case: Case) -> bool:
        return (
            _places(case) == _places(self._first)
            and self._in_use <= _in_use(case)
            and _argument_surplus(case) == _argument_surplus(self._first)
        )

    def _counterparts(
        self, ops_of: Callable[[Draft], Iterable[Op]], unique: bool = False
    ) -> list[Group]:
        """Ops of one kind and source line are matched in order, if every side has as many."""
        sides = self._first.sides
        found: dict[Hashable, list[list[tuple[Draft, Op]]]] = defaultdict(
            lambda: [[] for _ in sides]
        )
        for position, side in enumerate(sides):
            source = self._sources[side.file]
            for op in ops_of(side):
                python = source.python_line((side.origin(op) or 0) - source.first_line)
                types = [type_.erased for type_ in (*op.form.operand_types, *op.form.result_types)]
                key = side.module.function_at(op.line), op.name, python, *types
                found[key][position].append((side, op))
        return [
            group
            for lists in found.values()
            if len(set(map(len, lists))) == 1 and not (unique and len(lists[0]) > 1)
            for group in zip(*lists, strict=True)
        ]

    def _equal_values(self) -> list[Group]:
        """Ops that give one value, in whichever layout, and that every side has."""
        sides = self.reducer.case.sides
        found: dict[Hashable, list[tuple[Draft, Op]]] = defaultdict(list)
        for side in sides:
            digests = value_digests(side.module)
            for op in filter(can_cut, side.ops):
                found[side.module.function_at(op.line), digests[op.results[0]]].append((side, op))
        return [tuple(ops) for ops in found.values() if len({s for s, _ in ops}) == len(sides)]


def _loads(side: Draft) -> list[Op]:
    reads = ((op, op.form.meaning.place) for op in side.ops if isinstance(op.form.meaning, Read))
    return [op for op, place in reads if not isinstance(place, LocalBuffer) and can_cut(op)]


def _places(case: Case) -> list[tuple[str, int | None]]:
    return [(side.file, side.lines[line].origin) for side, line in case.marked]


def _in_use(case: Case) -> set[tuple[str, int | None]]:
    return {
        (side.file, side.origin(side.module.definitions[value]))
        for side in case.sides
        for op in side.ops
        for value in op.operands
        if value in side.module.definitions
    }


def _argument_surplus(case: Case) -> int:
    """How many more arguments the faulty function has after than before."""
    functions = [side.module.functions.get(case.finding.function or "") for side in case.sides]
    counts = [len(f.form.attributes["function_type"].inputs) if f else 0 for f in functions]
    return counts[-1] - counts[0]
