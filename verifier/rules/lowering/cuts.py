"""The places at which an op's code can end."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from verifier.grammar.lowered.code import LoweredFunction, LoweredStatement
from verifier.grammar.lowered.locations import Locations
from verifier.ops import instructions as code
from verifier.rules.lowering.plans import ANY_ASSERT, ANY_ATOMIC, Plan

# They may stand anywhere, whatever their location: each only adds order.
FLOATING = (code.Barrier, code.Hint)
_STRUCT_MAKERS = (code.Pack, code.Choose, code.Invoke, code.SetField)


class Cut(NamedTuple):
    """Code that ends before the statement at `end`, with all its branches joined.

    `live` has the statements whose values later code uses, and `structs` those that made a whole
    struct. A cut `is_last` if the op's locations end there.
    """

    end: int
    live: list[LoweredStatement]
    structs: list[LoweredStatement]
    is_last: bool


class Cutter:
    def __init__(self, function: LoweredFunction, locations: Locations) -> None:
        self.statements, self._last_use = function.statements, function.last_use
        self.locations = [locations[statement.location] for statement in self.statements]
        for position, statement in enumerate(self.statements):
            if type(statement.instruction) is code.Jump and (size := self._atomic_at(position)):
                self.locations[position : position + size] = [ANY_ATOMIC] * size
            elif type(statement.instruction) is code.StopIf:
                self.locations[position] = ANY_ASSERT

    def _atomic_at(self, position: int) -> int:
        """How many statements a branch to an atomic has, with its block; 0 for any other branch."""
        match [statement.instruction for statement in self.statements[position : position + 5]]:
            case [code.Jump(counts=(0, 1)), code.Label(), code.Access() as access, *rest] if (
                access.kind == "atomic" and not access.is_shared and access.predicate is None
            ):
                # A scalar's result is stored for the other threads.
                kinds = [type(instruction) for instruction in rest]
                return 5 if kinds == [code.Access, code.Jump] else 4 * (kinds[:1] == [code.Jump])
        return 0

    def window(self, plan: Plan, start: int) -> Iterator[int]:
        """The position after each statement from `start` on that can belong to the op."""
        targets: set[str] = set()
        for position in range(start, len(self.statements)):
            instruction = self.statements[position].instruction
            if type(instruction) is code.Label:
                if instruction.name not in targets:
                    return
            elif self.locations[position] not in plan.locations:
                if isinstance(instruction, FLOATING):
                    continue
                return
            elif type(instruction) is code.Jump:
                targets.update(instruction.labels)
            elif isinstance(instruction, code.Leave | code.Specialise):
                return
            yield position + 1

    def is_interrupted(self, plan: Plan, start: int) -> bool:
        """Whether the op's code goes on in a fork, as it does to bring all warps to a barrier."""
        end = max(self.window(plan, start), default=start)
        match [statement.instruction for statement in self.statements[end : end + 3]]:
            case [code.Specialise(), code.Label(), first] if isinstance(first, FLOATING):
                return self.locations[end + 2] in plan.locations
        return False

    def cuts(self, plan: Plan, start: int) -> Iterator[Cut]:
        """Each cut after which no more values are live than the op has results, and the last."""
        if plan.stands_alone:
            end = max(self.window(plan, start), default=start)
            made = list(self._definitions(start, end))
            live = [s for s in made if self._last_use.get(s.result, 0) >= end]
            yield Cut(end, live, [s for s in made if _makes_struct(s)], True)
            return
        alive: dict[int, LoweredStatement] = {}
        structs: list[LoweredStatement] = []
        targets: set[str] = set()
        last_use, most, position = self._last_use, len(plan.op.results), start
        for end in self.window(plan, start):
            if position > start and len(alive) <= most and not targets:
                yield Cut(position, list(alive.values()), structs[-most - 1 :], False)
            statement, position = self.statements[end - 1], end
            for operand in statement.operands:
                if last_use[operand] < end:
                    alive.pop(operand, None)
            if type(statement.instruction) is code.Jump:
                targets.update(statement.instruction.labels)
            elif type(statement.instruction) is code.Label:
                targets.discard(statement.instruction.name)
            alive |= {s.result: s for s in self._definitions(end - 1, end) if s.result in last_use}
            if _makes_struct(statement):
                structs.append(statement)
        if not targets:
            yield Cut(position, list(alive.values()), structs, True)

    def _definitions(self, start: int, end: int) -> Iterator[LoweredStatement]:
        """A statement for each value that is defined there, the arguments of blocks included."""
        for statement in self.statements[start:end]:
            if type(label := statement.instruction) is code.Label:
                for value, type_ in label.arguments:
                    yield statement._replace(instruction=code.Instruction(type_), result=value)
            else:
                yield statement


def _makes_struct(statement: LoweredStatement) -> bool:
    return bool(statement.instruction.result.fields) and isinstance(
        statement.instruction, _STRUCT_MAKERS
    )
