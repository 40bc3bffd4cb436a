"""Walks a function's blocks and its lowered code side by side."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from verifier.core.source import Source
from verifier.grammar.lowered.code import LoweredFunction
from verifier.grammar.lowered.locations import Locations
from verifier.ir.module import Block, Op, Region, Value
from verifier.ir.types import MemDescType, PointerType, TensorType, Type
from verifier.ops import instructions as code
from verifier.ops.functions import is_private
from verifier.ops.meanings.asynchronous import Issue
from verifier.ops.meanings.control_flow import Branch, Call, Fork
from verifier.ops.meanings.on_memory import Allocate
from verifier.rules.lowering.alignment import align, groups_of
from verifier.rules.lowering.buffers import BufferOrigin
from verifier.rules.lowering.checks import table
from verifier.rules.lowering.cuts import FLOATING, Cutter
from verifier.rules.lowering.machine import FixedValues
from verifier.rules.lowering.matches import ASTRAY, Match, Matcher, is_token
from verifier.rules.lowering.phases import Phase, phases_of
from verifier.rules.lowering.plans import plan_block
from verifier.rules.lowering.races import CallSite, Event, Flow, LifeStart, Unseen
from verifier.rules.lowering.segments import Bound, Segment
from verifier.rules.lowering.threads import Threads, bits_of
from verifier.rules.lowering.trials import Trial
from verifier.rules.lowering.values import Symbol, UncheckedError
from verifier.targets.instructions.llvm import GLOBAL_SPACES

# A callee is checked at an address that `@global_smem` does not have, so that it must use its own.
_CALLEE_BASE = 1 << 20


@dataclass
class Walk:
    """What was found of one function. Its own `flow` is None if the walk was given up.

    `gaps` says why the matches do not cover it all. The regions of a specialised kernel have flows
    of their own, in `partitions`. `bound` has what stands for each value. A callee `takes_base`
    if its first added argument is its part of shared memory.
    """

    matches: list[Match] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    flow: Flow | None = None
    partitions: list[Flow] = field(default_factory=list)
    bound: dict[Value, Bound] = field(default_factory=dict)
    takes_base: bool = False


class FunctionWalker:
    def __init__(
        self,
        lowered: LoweredFunction,
        source: Source,
        locations: tuple[Locations, Locations],
        used: Container[Value],
    ) -> None:
        self._lowered, self._source, self._used = lowered, source, used
        self._locations, self._cutter = locations[0], Cutter(lowered, locations[1])
        self._statements = lowered.statements
        self._position = 0
        self._bound: dict[Value, Bound] = {}
        self._walk = Walk(bound=self._bound)
        self._regions: list[tuple[Flow, list[list[Match]], Matcher]] = []

    def walk(self, function: Op, threads: Threads) -> Walk:
        label, region = self._statements[0].instruction, function.regions[0]
        assert isinstance(label, code.Label)
        added = label.arguments[len(region[0].arguments) :]
        if added and added[0][1].space == code.SHARED_SPACE and is_private(function):
            threads, self._walk.takes_base = replace(threads, shared_base=_CALLEE_BASE), True
        fixed = FixedValues(self._lowered, threads)
        for n, (value, type_) in enumerate(added):
            fixed[value] = (
                _CALLEE_BASE if self._walk.takes_base and not n else Symbol(type_.bits, 0)
            )
        self._walk.gaps += [f"{name} on @{self._lowered.name}" for name in self._lowered.promises]
        try:
            flow = self._region(region, fixed)
            if self._position < len(self._statements):
                raise UncheckedError("the lowered function has more blocks")
        except UncheckedError as error:
            line = self._statements[min(self._position, len(self._statements) - 1)].line
            self._walk.gaps.append(
                f"the code of @{self._lowered.name} from line {{{line}}} on: {error}"
            )
            return self._walk
        # Only now is it known which views can reach a buffer round a loop.
        for region_flow, blocks, matcher in self._regions:
            region_flow.events = [
                [e for match in block for e in self._events(match, matcher)] for block in blocks
            ]
        self._walk.flow = flow
        return self._walk

    def _region(
        self, region: Region, fixed: FixedValues, passed: list[Value] | None = None
    ) -> Flow:
        matcher = Matcher(self._cutter, fixed, self._bound, self._used)
        origins = {
            a: BufferOrigin()
            for block in region
            for a in block.arguments
            if isinstance(a.type, MemDescType)
        }
        for n, argument in enumerate(region[0].arguments):
            if argument in origins:
                origins[argument].sources.append(self._origin_of(passed[n]) if passed else None)
        labels, blocks, numbers = [], [], {block.label: n for n, block in enumerate(region)}
        for block in region:
            labels.append(self._enter(block, origins, is_first=block is region[0]))
            blocks.append(self._block(block, matcher))
            last = block.ops[-1]
            if isinstance(last.form.meaning, Branch):
                for successor, positions in zip(
                    last.successors, last.form.meaning.arguments, strict=False
                ):
                    for argument, n in zip(
                        region[numbers[successor]].arguments, positions, strict=False
                    ):
                        if argument in origins:
                            is_passed = blocks[-1][-1].segment is not None
                            origins[argument].sources.append(
                                self._origin_of(last.operands[n]) if is_passed else None
                            )
        flow = Flow(successors=[[numbers[s] for s in block.ops[-1].successors] for block in region])
        for matches, successors in zip(blocks, flow.successors, strict=True):
            jump = self._statements[matches[-1].end - 1].instruction
            if getattr(jump, "labels", ()) != tuple(labels[n] for n in successors):
                self._position = matches[-1].end - 1
                raise UncheckedError("a branch goes to other blocks than its op")
        for line in fixed.unsafe_divisions():
            gap = f"the division on line {{{line}}}, which may be undefined"
            self._walk.gaps += [gap] * (gap not in self._walk.gaps)
        self._regions.append((flow, blocks, matcher))
        return flow

    def _origin_of(self, value: Value) -> BufferOrigin | None:
        return self._bound[value].origin if value in self._bound else None

    def _enter(self, block: Block, origins: dict[Value, BufferOrigin], is_first: bool) -> str:
        """Bind a block's arguments, and return the name of its label."""
        label = (
            self._statements[self._position].instruction
            if self._position < len(self._statements)
            else None
        )
        if not isinstance(label, code.Label) or is_first == bool(label.name):
            raise UncheckedError("no block starts where one should")
        extra = len(label.arguments) - len(block.arguments)
        if extra < 0 or (extra and self._position):
            raise UncheckedError("a block has other arguments than its TTGIR")
        for argument, (value, type_) in zip(block.arguments, label.arguments, strict=False):
            if not _is_lowered_to(argument.type, type_):
                raise UncheckedError("an argument has another type than in the TTGIR")
            if not is_token(argument) and (
                type_.fields or not isinstance(argument.type, TensorType)
            ):
                self._bound[argument] = Bound.fresh(value, argument.type, type_.fields)
                self._bound[argument].origin = origins.get(argument)
        self._position += 1
        return label.name

    def _block(self, block: Block, matcher: Matcher) -> list[Match]:
        plans = plan_block(block, self._source, self._locations)
        matches: list[Match] = []
        if not plans or plans[-1].check is not table.TERMINATOR:
            raise UncheckedError("a block does not end in a branch or a return")
        last_with = {location: n for n, plan in enumerate(plans) for location in plan.locations}
        for group in groups_of(plans):
            self._skip_strays(last_with, len(matches))
            found = align(matcher, group, self._position)
            self._position = found[-1].end
            matches += found
            self._walk.matches += found
            if found[-1].cost >= ASTRAY:
                raise UncheckedError("it does not match the ops")
            if isinstance(group[-1].op.form.meaning, Fork):
                self._fork(group[-1].op, matcher.fixed)
        return matches

    def _skip_strays(self, last_with: dict[int, int], done: int) -> None:
        """Step over code whose location none of the remaining ops has."""
        start = self._position
        for position in range(start, len(self._statements)):
            statement = self._statements[position]
            if isinstance(statement.instruction, FLOATING):
                continue
            is_control = isinstance(
                statement.instruction, code.Label | code.Jump | code.Leave | code.Specialise
            )
            if is_control or last_with.get(self._cutter.locations[position], -1) >= done:
                return
            if self._position == start:
                self._walk.gaps.append(f"the code on line {{{statement.line}}}, which no op made")
            self._position = position + 1

    def _fork(self, op: Op, fixed: FixedValues) -> None:
        assert isinstance(op.form.meaning, Fork)
        fork = self._statements[self._position - 1].instruction
        written = op.form.meaning.warps if isinstance(op.form.meaning.warps, tuple) else ()
        warps = [count for count in written if isinstance(count, int) and 0 < count <= 32]
        if (
            not isinstance(fork, code.Specialise)
            or not len(fork.first_warps) == len(warps) == len(op.regions) - 1
        ):
            raise UncheckedError("its warps are not specialised as in the TTGIR")
        self._walk.partitions.append(self._region(op.regions[0], fixed))
        for region, count, first in zip(op.regions[1:], warps, fork.first_warps, strict=True):
            own = FixedValues(self._lowered, replace(fixed.threads, warps=count, first_warp=first))
            self._walk.partitions.append(self._region(region, own, op.operands))

    def _events(self, match: Match, matcher: Matcher) -> Iterator[Event]:
        op, segment, meaning = match.plan.op, match.segment, match.plan.op.form.meaning
        if isinstance(meaning, Allocate):
            yield LifeStart(op)
        if segment and match.plan.check is table.CALL:
            yield from self._call_events(match)
        elif segment and not match.fault:
            views = [segment, *(self._on_other_views(match, matcher) if segment.buffer else ())]
            yield from _in_step(views, is_certain=len(views) == 1 and match.reason is None)
        elif match.fault or match.reason is not None:
            instructions = [s.instruction for s in self._statements[match.start : match.end]]
            yield from (
                instruction for instruction in instructions if isinstance(instruction, code.Barrier)
            )
            opaque = [i for i in instructions if isinstance(i, code.Unknown | code.Invoke)]
            # Among unchecked ops, a pure one may have been given the code of its neighbour.
            has_effect = any(op.form.spec.effect or i.result == code.VOID for i in opaque)
            if isinstance(meaning, Fork) or (has_effect and not isinstance(meaning, Issue)):
                yield Unseen.ORDERS_THREADS
            if any(isinstance(operand.type, MemDescType) for operand in op.operands):
                yield Unseen.WRITES_BUFFERS

    def _on_other_views(self, match: Match, matcher: Matcher) -> list[Segment]:
        """Check an access on each other view that its buffer can be, and return those runs."""
        segment, others = match.segment, []
        assert segment is not None
        trial = Trial(match.plan, segment.operands, matcher.fixed, self._bound, self._used)
        try:
            for state in (
                trial.buffer.origin.all_states() if trial.buffer and trial.buffer.origin else ()
            ):
                if state != segment.buffer and not match.fault:
                    other, match.fault = trial.again(segment.statements, state).judge(
                        segment.result_values
                    )
                    others.append(other)
        except UncheckedError as error:
            match.reason = str(error)
        return others

    def _call_events(self, match: Match) -> Iterator[Event]:
        op, segment = match.plan.op, match.segment
        assert segment is not None
        assert isinstance(op.form.meaning, Call)
        call = segment.machine.effects[0]
        base = next(iter(call.operands[len(op.operands) :]), None)
        for instruction, *_ in segment.statements:
            if isinstance(instruction, code.Barrier):
                yield instruction
            elif isinstance(instruction, code.Invoke) and type(base) is int:
                shift = base - segment.machine.threads.shared_base
                yield CallSite(op, op.form.meaning.callee, shift, call.line)
            elif isinstance(instruction, code.Invoke):
                match.reason = "its callee gets no fixed part of shared memory"
                yield Unseen.ORDERS_THREADS


def _is_lowered_to(type_: Type, lowered: code.LlvmType) -> bool:
    is_global = isinstance(type_.scalar, PointerType) and type_.scalar.space is None
    if is_global and lowered.space not in GLOBAL_SPACES:
        return False
    is_plain = not lowered.lanes and not lowered.is_mixed
    return not bits_of(type_) or (is_plain and bits_of(type_) == lowered.bits)


def _in_step(views: list[Segment], is_certain: bool) -> Iterator[Phase | code.Barrier]:
    """The accesses of one op's code on all its `views`, each on its own side of every barrier."""
    barriers = [event for event in views[0].trace if isinstance(event, code.Barrier)]
    stretches: list[list[Phase]] = [[] for _ in range(len(barriers) + 1)]
    for view in views:
        passed = 0
        for event in phases_of(view.trace):
            if isinstance(event, Phase):
                allocation = view.buffer and view.buffer.allocation
                stretches[passed].append(Phase(event.touches, view.op, allocation, is_certain))
            else:
                passed += 1
    for n, phases in enumerate(stretches):
        yield from phases
        yield from barriers[n : n + 1]
