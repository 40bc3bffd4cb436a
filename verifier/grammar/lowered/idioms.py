"""Runs of statements that mean one thing, and are replaced by one statement."""

from __future__ import annotations

from verifier.grammar.lowered.code import LoweredStatement
from verifier.ops.instructions import VOID, Arrive, Await, Barrier, Jump, Label, Stop, StopIf


def with_idioms(statements: list[LoweredStatement]) -> list[LoweredStatement]:
    kept: list[LoweredStatement] = []
    for statement in statements:
        kind = type(statement.instruction)
        if kind is Await and type(kept[-1].instruction) is Arrive:
            kept[-1] = statement._replace(instruction=Barrier(VOID))
        elif kind is Label and (start := _start_of_failure(kept, statement)):
            kept[start:] = [kept[start]._replace(instruction=StopIf(VOID))]
        else:
            kept.append(statement)
    return kept


def _start_of_failure(above: list[LoweredStatement], label: LoweredStatement) -> int | None:
    """The position of a branch to `label`, if its other side lies between and stops the kernel.

    What else that block does cannot matter.
    """
    start, stops = len(above) - 1, False
    while start > 0 and type(above[start].instruction) is not Label:
        stops |= type(above[start].instruction) is Stop
        start -= 1
    if not stops or start < 2:
        return None
    match [s.instruction for s in (above[start - 1], above[start], above[-1], label)]:
        case [Jump(counts=(0, 0)) as branch, Label() as failing, Jump() as end, Label() as rest]:
            is_nested = branch.labels == (failing.name, rest.name) and end.labels == (rest.name,)
            return start - 1 if is_nested and not rest.arguments else None
    return None
