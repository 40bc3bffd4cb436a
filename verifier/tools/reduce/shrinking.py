"""Reduces the input of a pass, with the real pass making the output at each step."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count

from verifier.driver.options import Options
from verifier.ir.module import Op
from verifier.ops.meanings.control_flow import For, If
from verifier.tools.reduce.cases import Case, Reducer, cases_like
from verifier.tools.reduce.compilers import Compiler
from verifier.tools.reduce.draft import Draft
from verifier.tools.reduce.editing import Sides, can_cut, edited
from verifier.tools.reduce.liveness import Action, Change, effects, is_effect


class Shrinker:
    """Removes ops from the before while the real pass still goes wrong.

    `case` must be one that `real_case` gave.
    """

    def __init__(self, case: Case, compiler: Compiler, options: Options) -> None:
        self._first, self._options = case, options
        self.reducer = Reducer(case, options, self._is_same, partial(_with_output, compiler, case))

    def run(self) -> None:
        self.reducer.run(partial(shrink_input, self.reducer))
        # Passes leave what they replace for a later one to delete.
        case = self.reducer.case
        sides = edited(case.sides, [])
        if sides[0].text == case.sides[0].text:
            cases = cases_like(case.finding, sides, self._options)
            self.reducer.case = next(filter(self._is_same, cases), case)

    def _is_same(self, case: Case) -> bool:
        return _marked_ops(case) == _marked_ops(self._first)


def shrink_input(reducer: Reducer) -> None:
    """Shrink until no single change keeps the fault. Each leaves less, so this ends."""
    previous = None
    while previous is not reducer.case:
        previous = reducer.case
        _drop_effects(reducer)
        _remove_ops(reducer)


def _drop_effects(reducer: Reducer) -> None:
    reducer.attempt([])
    before = reducer.case.sides[0]
    roots = [*before.module.functions.values(), *effects(before)]
    reducer.attempt_drops([((before, op),) for op in roots])


def _remove_ops(reducer: Reducer) -> None:
    before = reducer.case.sides[0]
    for origin in [before.origin(op) for op in reversed(before.ops)]:
        before = reducer.case.sides[0]
        op = next((op for op in before.ops if before.origin(op) == origin), None)
        for way in _ways(op, before) if op else ():
            if reducer.attempt([Change(before.file, origin, *way)]):
                break


def real_case(case: Case, compiler: Compiler, options: Options) -> Case | None:
    """The case with the after that this compiler makes, if that has the same fault."""
    sides = _with_output(compiler, case, case.sides)
    cases = cases_like(case.finding, sides, options) if sides else []
    return next((real for real in cases if _marked_ops(real) == _marked_ops(case)), None)


def _with_output(compiler: Compiler, case: Case, sides: Sides) -> Sides | None:
    output = compiler.run(sides[0].text)
    return (sides[0], Draft.of(output, case.sides[1].file)) if output else None


def _ways(op: Op, before: Draft) -> Iterator[tuple[Action, int]]:
    """The edits that would do without `op`."""
    if isinstance(op.form.meaning, For | If):
        yield from ((Action.UNWRAP, n) for n, region in enumerate(op.regions) if len(region) == 1)
    elif len(op.results) == 1 and not is_effect(op):
        result_type = op.results[0].type
        yield from ((Action.BYPASS, n) for n, v in enumerate(op.operands) if v.type is result_type)
    if can_cut(op):
        taken = {value.name for value in before.module.definitions}
        yield Action.CUT, next(n for n in count() if f"%in{n}" not in taken)


def _marked_ops(case: Case) -> list[tuple[str, str | None]]:
    names = {(side.file, op.line): op.name for side in case.sides for op in side.ops}
    return [(side.file, names.get((side.file, line))) for side, line in case.marked]
