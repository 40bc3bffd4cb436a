"""Runs a function's scalars and its protocol on concrete arguments. No tensor is computed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings.control_flow import Assert, Assume, For
from verifier.ops.meanings.on_memory import Free
from verifier.prover.protocol import steps
from verifier.prover.protocol.footprints import is_asynchronous, is_in_protocol
from verifier.prover.protocol.numbers import OpenQuestionError
from verifier.prover.protocol.program import (
    Choice,
    Compound,
    Loop,
    Node,
    Partitions,
    Step,
    UndecidedError,
    WhileLoop,
    walk,
)
from verifier.prover.protocol.rings import View
from verifier.prover.protocol.skeleton import Skeleton
from verifier.prover.protocol.stepper import BlockedError, Stepper, forget_results
from verifier.prover.protocol.violations import Actor, Agent, Fault, Violation
from verifier.rules.protocol.dependences import Dependences

_LONGEST_RUN = 5000
# What a partition yields to the scheduler: the wait that blocks it.
_Turns = Iterator[Step]


class ProtocolEvent(NamedTuple):
    """A step of the protocol, in the `trip` of its partition's `loop`. Its index is its tag."""

    op: Op
    agent: Agent
    loop: Op | None
    trip: int
    touched: Sequence[tuple[View, bool]]


class _StopError(Exception):
    """The run cannot go on. What it has shown so far stands."""


class ProtocolRun:
    """One program of a launch, which is the only one.

    trips:     the most trips that each loop with a protocol made
    is_defined: false if the arguments break an assume or an assert
    """

    def __init__(
        self, module: Module, skeleton: Skeleton, arguments: Mapping[Value, int], is_reversed: bool
    ) -> None:
        self.arguments, self.is_defined, self.steps = arguments, True, 0
        self.events: list[ProtocolEvent] = []
        self.violations: list[Violation] = []
        self.trips: dict[Op, int] = {}
        self.needed = skeleton.needed
        self._skeleton, self._is_reversed = skeleton, is_reversed
        self._stepper = Stepper(module, skeleton, exact_up_to=inf)
        self._state = state = self._stepper.start()
        self._places: dict[Agent, tuple[Op | None, int]] = {}
        self.dependences = Dependences(state.values)
        state.values |= arguments
        state.values |= {(axis, size): int(size) for axis in range(3) for size in (False, True)}
        try:
            self._to_the_end(skeleton.program.body)
        except _StopError:
            return

    def _to_the_end(self, body: list[Node]) -> None:
        machine = self._state.machine
        if blocked := next(self._block(body), None):
            hang = Violation(Fault.HANGS, Actor(blocked.agent, blocked.op, len(self.events)))
            self._note(blocked, [])
            self.violations.append(hang)
            return
        for allocation in self._state.rows:
            machine.free(Actor(0, body[-1].op, len(self.events)), allocation, Fault.ENDS_PENDING)
        self._note(Step(body[-1].op, 0), [])
        self.violations += machine.violations

    def _note(self, step: Step, touched: Sequence[tuple[View, bool]]) -> None:
        place = self._places.get(step.agent, (None, 0))
        self.events.append(ProtocolEvent(step.op, step.agent, *place, touched))

    def _block(self, nodes: Sequence[Node]) -> _Turns:
        for node in nodes:
            self.steps += 1
            if self.steps > _LONGEST_RUN:
                raise _StopError
            if isinstance(node, Step):
                while not self._step(node):
                    yield node
            elif isinstance(node, Partitions):
                yield from self._partitions(node)
            else:
                yield from self._compound(node)

    def _step(self, step: Step) -> bool:
        """Runs the step, unless it is blocked."""
        op, run, state = step.op, self._stepper, self._state
        run.touched, run.tag, run.loop = [], len(self.events), self.steps
        if op in self._skeleton.kept or (op.results and op.results[0].type.is_integer):
            try:
                steps.run(run, state, step)
            except BlockedError:
                return False
            except (OpenQuestionError, UndecidedError):
                if is_in_protocol(op.form):
                    raise _StopError from None
                forget_results(run, state, op)
        elif isinstance(op.form.meaning, Assume | Assert) and state.values.get(op.operands[0]) == 0:
            self.is_defined = False
            raise _StopError
        event = None
        if (
            run.touched
            or state.machine.violations
            or is_asynchronous(op.form)
            or isinstance(op.form.meaning, Free)
        ):
            event = len(self.events)
            self._note(step, run.touched)
        self.violations += state.machine.violations
        state.machine.violations.clear()
        self.dependences.follow(op, event, run.touched)
        return True

    def _hand_on(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        self._stepper.hand_on(self._state, targets, sources)
        self.dependences.hand_on(targets, sources)

    def _known(self, value: Value) -> int | None:
        number = self._state.values.get(value)
        return number if isinstance(number, int) else None

    def _compound(self, node: Compound) -> _Turns:
        op, tests = node.op, self._skeleton.uses(node.op)
        if not isinstance(node, WhileLoop) and None in map(self._known, tests):
            self._skip(node)
        elif isinstance(node, Choice):
            number = 0 if self._known(op.operands[0]) else 1
            yield from self._block(node.blocks[number])
            self._hand_on(node.results, node.yielded(number))
        elif isinstance(node, Loop):
            yield from self._loop(node, *[self._known(value) or 0 for value in tests])
        elif isinstance(node, WhileLoop):
            yield from self._while(node)

    def _skip(self, node: Compound) -> None:
        """Where the node goes depends on a tensor or on memory."""
        if any(is_in_protocol(inner.op.form) for inner in walk([node])):
            raise _StopError
        forget_results(self._stepper, self._state, node.op)
        self.dependences.forget(node.results)

    def _begin_trip(self, node: Compound, trip: int) -> None:
        if node.op in self._skeleton.kept:
            self._places[node.agent] = node.op, trip
            self.trips[node.op] = max(self.trips.get(node.op, 0), trip + 1)

    def _loop(self, node: Loop, lower: int, upper: int, step: int) -> _Turns:
        meaning, outer = node.op.form.meaning, self._places.get(node.agent, (None, 0))
        if step <= 0 or (
            isinstance(meaning, For) and meaning.is_unsigned and min(lower, upper) < 0
        ):
            self.is_defined = False
            raise _StopError
        self._hand_on(node.carried, node.inits)
        yielded, self.steps = node.yielded(0), self.steps + 1
        if node.op in self._skeleton.kept:
            self.trips.setdefault(node.op, 0)
        for trip, counter in enumerate(range(lower, upper, step)[:_LONGEST_RUN]):
            self._state.values[node.counters[0]] = counter
            self._begin_trip(node, trip)
            yield from self._block(node.blocks[0])
            self._hand_on(node.carried, yielded)
            self.steps += 1
        if self.steps > _LONGEST_RUN:
            raise _StopError
        self._hand_on(node.results, node.carried)
        self._places[node.agent] = outer

    def _while(self, node: WhileLoop) -> _Turns:
        outer = self._places.get(node.agent, (None, 0))
        self._hand_on(node.arguments(0), node.inits)
        for trip in range(_LONGEST_RUN):
            yield from self._block(node.blocks[0])
            if (goes_on := self._known(node.conditions[0])) is None:
                raise _StopError
            self._hand_on(node.arguments(1) if goes_on else node.results, node.yielded(0))
            if not goes_on:
                self._places[node.agent] = outer
                return
            self._begin_trip(node, trip)
            yield from self._block(node.blocks[1])
            self._hand_on(node.arguments(0), node.yielded(1))
        raise _StopError

    def _partitions(self, node: Partitions) -> _Turns:
        """Each partition runs until it must wait. If all wait, the last of them hangs."""
        self._hand_on([pair[0] for pair in node.captures], [pair[1] for pair in node.captures])
        self._state.machine.fork(node.agent, node.children)
        running = [self._block(block) for block in node.blocks][:: -1 if self._is_reversed else 1]
        while running:
            events, waits = len(self.events), {turns: next(turns, None) for turns in running}
            running = [turns for turns in running if waits[turns]]
            if events == len(self.events) and (blocked := [w for w in waits.values() if w]):
                yield blocked[-1]
        self._state.machine.join(node.agent, node.children)
        self._hand_on(node.results, node.yielded(0))
