"""The ways in which one op can have become the code that starts at some statement."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from verifier.grammar.lowered.code import LoweredStatement
from verifier.ir.module import Op, Value
from verifier.ir.types import MemDescType, OpaqueType, TensorType
from verifier.ops import instructions as code
from verifier.ops.meanings.control_flow import Fork
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Constant, Poison, Reduce
from verifier.rules.lowering.buffers import BufferOrigin, is_shared_buffer
from verifier.rules.lowering.checks import table
from verifier.rules.lowering.checks.constants import constant_bits
from verifier.rules.lowering.checks.elementwise import folded
from verifier.rules.lowering.cuts import FLOATING, Cut, Cutter
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.machine import FixedValues
from verifier.rules.lowering.plans import Plan, has_no_code
from verifier.rules.lowering.segments import Bound, Segment
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.trials import Trial
from verifier.rules.lowering.values import UNDEFINED, UncheckedError

# What a match costs the search, which takes the cheapest reading of the code.
GUESSED, FAULTY, LOST, ASTRAY = 0.25, 1, 100, 10_000
_MOST_FAULTY_CUTS = 24
_NO_MATCH = "its code was not found"


@dataclass(eq=False)
class Match:
    """An op and the statements from `start` to `end`, with what stands for each of its results.

    It has a `segment` if the op was checked, and else a `reason`, which is empty for a kind of op
    that is never checked.
    """

    plan: Plan
    start: int
    end: int
    results: list[Bound | None] = field(default_factory=list)
    segment: Segment | None = None
    fault: Fault | None = None
    reason: str | None = None
    cost: float = 0


def is_token(value: Value) -> bool:
    return isinstance(value.type, OpaqueType)


class Matcher:
    """Matches the ops that one group of threads runs. `bound` has the values matched so far."""

    def __init__(
        self, cutter: Cutter, fixed: FixedValues, bound: dict[Value, Bound], used: Container[Value]
    ) -> None:
        self.cutter, self.fixed, self.bound, self.used = cutter, fixed, bound, used

    def matches(self, plan: Plan, start: int) -> Iterator[Match]:
        """At least one match. Those that cost less come first."""
        op, check = plan.op, plan.check
        operands = [self.bound.get(operand) for operand in op.operands]
        if isinstance(op.form.meaning, Fork):
            yield self._fork(plan, start)
        elif check is None:
            yield from self._unchecked(plan, start, "", 0)
        elif has_no_code(op, check):
            yield self._without_code(plan, start)
        elif check is table.TERMINATOR:
            yield self._terminator(plan, start, operands)
        elif any(
            bound is None and (check is table.ELEMENTWISE or not is_token(value))
            for bound, value in zip(operands, op.operands, strict=True)
        ):
            yield from self._unchecked(plan, start, "an operand comes from an unchecked op", 0)
        else:
            yield from self._checked(plan, start, operands)

    def _without_code(self, plan: Plan, start: int) -> Match:
        match, meaning = Match(plan, start, start), plan.op.form.meaning
        if isinstance(meaning, Poison):
            match.results = [replace(Bound.fixed(UNDEFINED), origin=BufferOrigin())]
        elif isinstance(meaning, Constant):
            bits = constant_bits(plan.op)
            match.results = [None if bits is None else Bound.fixed(bits)]
            match.reason = "its bits are not known" if bits is None else None
        return match

    def _fork(self, plan: Plan, start: int) -> Match:
        """The op alone. Its regions follow."""
        for end in range(start, len(self.cutter.statements)):
            instruction = self.cutter.statements[end].instruction
            if isinstance(instruction, code.Specialise):
                return Match(plan, start, end + 1, reason="")
            if not isinstance(instruction, FLOATING):
                break
        return Match(plan, start, start, reason=_NO_MATCH, cost=ASTRAY)

    def _terminator(self, plan: Plan, start: int, operands: list[Bound | None]) -> Match:
        statements, end = self.cutter.statements, start
        for end in range(start, len(statements)):
            instruction = statements[end].instruction
            is_own = self.cutter.locations[end] in plan.locations
            if isinstance(instruction, code.Jump | code.Leave):
                break
            if type(instruction) is code.Label or not (is_own or isinstance(instruction, FLOATING)):
                return Match(plan, start, start, reason=_NO_MATCH, cost=ASTRAY)
        else:
            return Match(plan, start, start, reason=_NO_MATCH, cost=ASTRAY)
        try:
            trial = Trial(plan, operands, self.fixed, self.bound, self.used)
            trial.run(statements[start:end])
            trial.statements.append(statements[end])
            segment, fault = trial.judge([])
        except UncheckedError as error:
            return Match(plan, start, end + 1, reason=str(error), cost=LOST)
        return Match(plan, start, end + 1, [], segment, fault, cost=FAULTY if fault else 0)

    def _checked(self, plan: Plan, start: int, operands: list[Bound | None]) -> Iterator[Match]:
        faulty: list[Match] = []
        reason = _NO_MATCH
        if plan.check is table.ELEMENTWISE and (same := folded(plan.op, operands)):
            # A folded op leaves code of its location to the ops around it.
            alone = plan.stands_alone and next(self.cutter.window(plan, start), None)
            fold = Match(plan, start, start, [same], cost=GUESSED if alone else 0)
        else:
            fold = None
        try:
            trial = Trial(plan, operands, self.fixed, self.bound, self.used)
            for cut in self._cuts(plan, start):
                values = self._result_values(plan, start, cut)
                if values is None and not cut.is_last:
                    continue
                trial.run(self.cutter.statements[start + len(trial.statements) : cut.end])
                if values is None:
                    break
                try:
                    segment, fault = trial.judge(values)
                except UncheckedError as error:
                    reason = str(error)
                    continue
                results = trial.bind(segment)
                match = Match(
                    plan, start, cut.end, results, segment, fault, cost=FAULTY if fault else 0
                )
                if fault:
                    faulty = [*faulty[-_MOST_FAULTY_CUTS:], match]
                else:
                    yield match
        except UncheckedError as error:
            reason = str(error) if reason == _NO_MATCH or plan.stands_alone else reason
        if fold:
            yield fold
        if faulty and self.cutter.is_interrupted(plan, start):
            faulty, reason = [], "its code has a barrier for all specialised warps"
        yield from faulty
        if plan.check is table.BARRIER:
            yield Match(
                plan, start, start, reason="it has no barrier in the lowered code", cost=FAULTY
            )
        yield from self._unchecked(plan, start, reason, LOST)

    def _cuts(self, plan: Plan, start: int) -> Iterator[Cut]:
        assert plan.check is not None
        statements = self.cutter.statements
        if plan.check.may_be_empty and not plan.stands_alone:
            yield Cut(start, [], [], False)
        for cut in self.cutter.cuts(plan, start):
            if (
                plan.check is table.BARRIER
                and not plan.stands_alone
                and not all(
                    isinstance(s.instruction, FLOATING) for s in statements[start : cut.end]
                )
            ):
                return
            yield cut

    def _used_results(self, op: Op, cut: Cut) -> list[int | None] | None:
        """The live values in their order, if they are structs that fit the results in use."""
        live = dict(zip((r for r in op.results if r in self.used), cut.live, strict=True))
        if not all(struct in cut.structs and self._fits(r, struct) for r, struct in live.items()):
            return None
        return [live[result].result if result in live else None for result in op.results]

    def _result_values(self, plan: Plan, start: int, cut: Cut) -> list[int | None] | None:
        """The LLVM value of each result, if the op can end at this cut. A result may have none."""
        op, check, statements = plan.op, plan.check, self.cutter.statements
        assert check is not None
        live = [statement.result for statement in cut.live]
        used = [result in self.used for result in op.results]
        if not op.results or (check.may_request and not any(used) and not live):
            return None if live else [None] * len(used)
        if isinstance(op.results[0].type, TensorType | MemDescType) and cut.structs:
            structs = cut.structs[-len(used) :]
            is_at_end = cut.is_last or structs[-1] is statements[cut.end - 1]
            if (
                isinstance(op.form.meaning, Reduce)
                and len(live) == sum(used)
                and len(used) > 1
                and live
            ):
                # Structs of a reduction's own lie between its results, so only uses tell them.
                return self._used_results(op, cut) if is_at_end else None
            values = [statement.result for statement in structs]
            fits = len(structs) == len(used) and all(map(self._fits, op.results, structs))
            return list(values) if is_at_end and fits and set(live) <= set(values) else None
        if isinstance(op.results[0].type, TensorType | MemDescType):
            is_empty = check.may_be_empty and not isinstance(op.form.meaning, Slice)
            is_empty &= len(used) in (1, len(op.operands))
            return [None] * len(used) if is_empty and not live else None
        if len(used) == 1 and not live:
            # The code of a user may ignore the value, as it does with a stride.
            is_value = cut.end > start and not isinstance(
                statements[cut.end - 1].instruction, FLOATING
            )
            return [statements[cut.end - 1].result] if is_value else None
        if len(live) != sum(used):
            return None
        remaining = iter(live)
        return [next(remaining) if is_used else None for is_used in used]

    def _fits(self, result: Value, statement: LoweredStatement) -> bool:
        fields = statement.instruction.result.fields
        if isinstance(result.type, TensorType):
            type_ = statement.instruction.result
            is_as_wide = type_.bits == bits_of(result.type) and not type_.is_mixed
            return is_as_wide and self.fixed.threads.can_hold(result.type, fields)
        is_buffer = statement.instruction.result.space == code.SHARED_SPACE
        return is_buffer or not is_shared_buffer(result.type)

    def _unchecked(self, plan: Plan, start: int, reason: str, cost: float) -> Iterator[Match]:
        """Each stretch of code that leaves values of the right types for the op's results."""
        cuts = self.cutter.cuts(plan, start)
        if not plan.stands_alone:
            cuts = _with_empty(cuts, start)
        guesses = []
        for cut in reversed(list(cuts)) if plan.next_differs else cuts:
            results, is_complete = self._guessed_results(plan.op, cut)
            match = Match(plan, start, cut.end, results, reason=reason, cost=cost)
            if is_complete:
                yield match
            elif cut.is_last or cut.end == start:
                guesses.append(replace(match, cost=cost + GUESSED))
        yield from guesses or [
            Match(
                plan,
                start,
                start,
                [None] * len(plan.op.results),
                reason=reason,
                cost=cost + GUESSED,
            )
        ]

    def _guessed_results(self, op: Op, cut: Cut) -> tuple[list[Bound | None], bool]:
        """What stands for each result, and whether that accounts for all values in use."""
        live, is_complete = list(cut.live), True
        results: list[Bound | None] = []
        for position, result in enumerate(op.results):
            is_needed = result in self.used and not is_token(result)
            found = next((s for s in live if is_needed and self._fits(result, s)), None)
            if found:
                live.remove(found)
                results.append(
                    Bound.fresh(found.result, result.type, found.instruction.result.fields)
                )
                continue
            # A wait hands on the operands that it has no code for.
            same = op.operands[position] if position < len(op.operands) else None
            results.append(
                self.bound.get(same) if same and same.type is result.type and is_needed else None
            )
            is_complete &= not (is_needed and isinstance(result.type, TensorType))
        return results, is_complete and not live


def _with_empty(cuts: Iterator[Cut], start: int) -> Iterator[Cut]:
    yield Cut(start, [], [], False)
    yield from cuts
