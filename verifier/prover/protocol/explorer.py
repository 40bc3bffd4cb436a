"""Runs a control skeleton on every path, until each loop's head sees no new state.

A question that a path's facts leave open goes both ways. So the paths cover all arguments and all
trip counts, and some that no input has.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any, TypeVar

from verifier.ir.module import Module, Op, Value
from verifier.ops.functions import called_functions
from verifier.ops.meanings.asynchronous import Await, AwaitPhase, Queue
from verifier.ops.meanings.control_flow import For
from verifier.ops.meetings import exchanges_between_warps
from verifier.prover.protocol import steps
from verifier.prover.protocol.footprints import may_stop, orders_all_memory
from verifier.prover.protocol.heads import Head, Precision
from verifier.prover.protocol.lifetimes import Lifetimes
from verifier.prover.protocol.numbers import Facts, Number, OpenQuestionError, plus
from verifier.prover.protocol.program import (
    Choice,
    Compound,
    Loop,
    Node,
    Partitions,
    Step,
    UndecidedError,
    WhileLoop,
)
from verifier.prover.protocol.rings import View
from verifier.prover.protocol.skeleton import Skeleton
from verifier.prover.protocol.stepper import ANY_ARGUMENT, GLOBAL, BlockedError, State, Stepper
from verifier.prover.protocol.stretches import Stretch, only_computes, postponed
from verifier.prover.protocol.violations import Actor, Extent, Fault, Violation

LEAVES_ARRIVAL = "may leave an arrival at a barrier pending"
_MOST_STEPS = 150_000
_Answer = TypeVar("_Answer")
_Move = Callable[[list[State]], list[State]]
# For each way that a stretch may go, its results, and the facts afterwards if it asked for any
_Ways = list[tuple[dict[Value, Any], Facts | None]]


class ViolatedError(Exception):
    """Some path has a violation. `blocked` is the op that cannot run, if a wait before it hangs."""

    def __init__(self, violation: Violation, blocked: Op | None = None) -> None:
        self.violation, self.blocked = violation, blocked


class Explorer:
    """With `most_trips` it stops each loop early, and shows nothing unless it raises.

    global_race: an unordered pair of accesses through one argument, if there is any
    skewed_exchange: an op that needs its warps in step, and runs while some are a barrier behind
    leaves_arrival: the kernel may end before an arrival at one of its barriers
    """

    def __init__(
        self, module: Module, skeleton: Skeleton, precision: Precision, most_trips: float = inf
    ) -> None:
        self.run = Stepper(module, skeleton, precision.first_trips)
        self.global_race: Violation | None = None
        self.skewed_exchange: Op | None = None
        self.needs_distinct_arguments = self.needs_disjoint_stores = self.leaves_arrival = False
        name = skeleton.program.function.form.attributes.get("sym_name")
        self._is_called = name in called_functions(module)
        self._skeleton, self._precision, self._most_trips = skeleton, precision, most_trips
        self._heads: dict[Compound, tuple[int, Head]] = {}
        self._plans: dict[int, list[tuple[_Move, int]]] = {}
        self._bounds: set[Number] = set()
        self._strides: dict[Node, list[Value]] = {}
        self._steps = 0

    @property
    def needs_no_overflow(self) -> bool:
        """Whether a sum of unknowns decided something, which a wrap would make wrong."""
        is_bound = not self.run.sums.isdisjoint(self._bounds)
        is_read = self.run.has_read_size or is_bound or self._skeleton.divides
        return bool(self.run.sums) and is_read

    @property
    def needs_no_skipped_copies(self) -> bool:
        """Whether a wait leaves instructions pending, of which a warp may have skipped some."""
        waits = (op.form.meaning for op in self._skeleton.kept)
        return self.run.counts_masked_copy and any(
            isinstance(wait, Await) and wait.queue is Queue.COPIES and wait.instructions
            for wait in waits
        )

    def explore(self, body: list[Node]) -> None:
        """`body` has its partitions merged. Raises `ViolatedError` or `UndecidedError`."""
        nodes, function = postponed(self._skeleton.pruned(body)), self._skeleton.program.function
        self._note_strides(nodes)
        start = self.run.start()
        arguments = [v for v in function.regions[0][0].arguments if v in self._skeleton.needed]
        start.values |= {value: self.run.number(start, value) for value in arguments}
        for loop, span in Lifetimes(self._skeleton, nodes, arguments).spans.items():
            self._heads[loop] = span.bit, Head(loop, span, self.run, self._precision)
        try:
            ends = self._block(nodes, [start])
        finally:
            self._plans.clear()  # they point back here, and would keep every state alive
        for state in ends:
            _check_none_waits(state)
            if state.machine.skew:
                raise UndecidedError(
                    state.machine.skew.test, "picks warps that stay a barrier behind"
                )
            self.leaves_arrival |= state.machine.has_pending_arrival(0)
            for allocation in state.rows:
                state.machine.free(Actor(0, body[-1].op), allocation, Fault.ENDS_PENDING)
            if self._is_called:  # its caller may go on to access anything
                state.machine.access(Actor(0, body[-1].op), (), [Extent(GLOBAL)])
            self._judge(state)
        if self.leaves_arrival and self._is_called:
            raise UndecidedError(body[-1].op, LEAVES_ARRIVAL)

    def _block(self, nodes: Sequence[Node], states: list[State]) -> list[State]:
        if (plan := self._plans.get(id(nodes))) is None:
            plan = self._plans[id(nodes)] = list(self._plan(nodes))
        for move, steps_in_it in plan:
            self._steps += len(states) * steps_in_it
            if self._steps > _MOST_STEPS:
                raise UndecidedError(self._skeleton.program.function, "has too many states")
            states = move(states)
        return states

    def _plan(self, nodes: Sequence[Node]) -> Iterator[tuple[_Move, int]]:
        """The moves that run a block, each with the number of its nodes."""
        row: list[Step] = []
        for node in (*nodes, None):
            strides = self._strides.get(node) if node else None
            step = node if isinstance(node, Step) and only_computes(node.op.form) else None
            if row and (strides or not step):
                yield partial(self._stretch, Stretch.of(row), {}), len(row)
                row = []
            if strides:
                yield partial(self._with_positive, strides), 0
            if step:
                row.append(step)
            elif isinstance(node, Step):
                yield partial(_each_state, self._runner(node)), 1
            elif node:
                yield partial(self._compound, node), 1

    def _with_positive(self, strides: list[Value], states: list[State]) -> list[State]:
        number = self.run.number
        return [s for s in states if all(s.facts.assume(number(s, x), 1, inf) for x in strides)]

    def _note_strides(self, nodes: Sequence[Node]) -> bool:
        """Notes where each loop's step is first sure to be positive. Says whether a node may stop.

        A loop is undefined otherwise, so that holds as soon as the run is bound to come to it.
        """
        ahead, stops = list[Value](), False
        for position, node in reversed(list(enumerate(nodes))):
            if isinstance(node, Step):
                results = node.op.results
                may_end = may_stop(node.op.form) or node.op in self._skeleton.with_accesses
            else:
                results, may_end = node.results, any([*map(self._note_strides, node.blocks)])
            if first := [value for value in ahead if may_end or value in results]:
                self._strides[nodes[position + 1]] = first
            ahead = [value for value in ahead if value not in first]
            ahead += node.op.operands[2:3] if isinstance(node, Loop) else []
            stops |= may_end
        self._strides |= dict.fromkeys(nodes[:1], ahead)
        return stops

    def _compound(self, node: Compound, states: list[State]) -> list[State]:
        if isinstance(node, Choice):
            return self._choice(node, states)
        if isinstance(node, Partitions):
            return self._partitions(node, states)
        outer, (self.run.loop, head) = self.run.loop, self._heads[node]
        if isinstance(node, Loop):
            states = self._loop(node, head, states)
        elif isinstance(node, WhileLoop):
            states = self._while(node, head, states)
        self.run.loop = outer
        return states

    def _stretch(
        self, stretch: Stretch, known: dict[Hashable, _Ways], states: list[State]
    ) -> list[State]:
        """A stretch goes the ways that it went before on the same inputs."""
        done = []
        for state in states:
            given = tuple(map(state.values.get, stretch.inputs))
            ways = known.get(given) or known.get((given, *state.facts.items()))
            if not ways:
                done += self._learn(stretch, known, given, state)
                continue
            for way in ways:
                branch, (results, facts) = state if way is ways[-1] else state.copy(), way
                branch.values.update(results)
                if facts is not None:
                    branch.facts = Facts(facts)
                done.append(branch)
        return done

    def _learn(
        self, stretch: Stretch, known: dict[Hashable, _Ways], given: tuple[Any, ...], state: State
    ) -> list[State]:
        key, states = (given, *state.facts.items()), [state]
        for step in stretch.steps:
            states = _each_state(partial(steps.run, self.run, step=step), states)
        results = [{value: s.values.get(value) for value in stretch.results} for s in states]
        met = (*given, *(each for found in results for each in found.values()))
        if len(states) == 1 and all(isinstance(each, int | View) for each in met):
            known[given] = [(results[0], None)]
        else:
            known[key] = [(found, Facts(s.facts)) for found, s in zip(results, states, strict=True)]
        return states

    def _runner(self, step: Step) -> Callable[[State], None]:
        """What runs the step on a state, with all that is the same each time looked up once."""
        run, form, actor = self.run, step.op.form, self.run.actor(step)
        handler, meaning = steps.handler(run, step), form.meaning
        has_effect = bool(form.spec.effect)
        must_have_passed = has_effect and not isinstance(meaning, AwaitPhase)
        orders_all = orders_all_memory(form) or step.op in self._skeleton.with_accesses
        ends = self._skeleton.deadlines.get(step.op, ())

        def run_step(state: State) -> None:
            machine = state.machine
            for waiter in state.waiters if must_have_passed else ():
                if waiter.actor.agent == step.agent:
                    raise ViolatedError(Violation(Fault.HANGS, waiter.actor), step.op)
            try:
                handler(run, state, step, meaning)
            except BlockedError:
                raise ViolatedError(Violation(Fault.HANGS, actor), step.op) from None
            if machine.skew and exchanges_between_warps(form):
                self.skewed_exchange = step.op
            if orders_all:
                machine.access(actor, (), [Extent(GLOBAL)])
            if state.waiters and has_effect:
                state.release_waiters()
            for end in ends:
                barrier = state.values[end.operands[0]].extent
                machine.check_all_arrived(Actor(step.agent, end), barrier)
            if machine.violations:
                self._judge(state)

        return run_step

    def _judge(self, state: State) -> None:
        for violation in state.machine.violations:
            memory = violation.extent.allocation if violation.extent else None
            is_harmless = steps.is_harmless(violation)
            if is_harmless and violation.fault is Fault.OVERWRITES_PENDING:
                self.needs_disjoint_stores = True
            elif is_harmless and not self._is_called and steps.buffers.is_provisional(violation):
                self.run.awaits_pipeliner = True
            elif memory is ANY_ARGUMENT and not self._is_called:
                self.needs_distinct_arguments = True
            # A called function may be given one pointer twice. Work that nothing waits for may
            # outlive its buffer, whose memory another program then has, or else the caller.
            elif (is_harmless and not self._is_called) or memory in (GLOBAL, ANY_ARGUMENT):
                self.global_race = self.global_race or violation
            else:
                raise ViolatedError(violation)
        state.machine.violations.clear()

    def _agreed(self, node: Compound, conditions: Sequence[Value], state: State) -> bool:
        self.run.note_poison(state, node.op, conditions)
        outcomes = {self.run.is_true(state, condition) for condition in conditions}
        if len(outcomes) > 1:
            raise UndecidedError(node.op, "has a condition that may differ between partitions")
        return outcomes.pop()

    def _choice(self, node: Choice, states: list[State]) -> list[State]:
        conditions, ends = [op.operands[0] for op in node.ops], []
        decided = _each_way(states, partial(self._agreed, node, conditions))
        for number, block in enumerate(node.blocks):
            taken, yielded = (
                [s for s, is_true in decided if is_true != number],
                node.yielded(number),
            )
            for state in self._block(block, taken) if taken else ():
                self.run.hand_on(state, node.results, yielded)
                ends.append(state)
        return ends

    def _partitions(self, node: Partitions, states: list[State]) -> list[State]:
        (body,), captures = node.blocks, dict(node.captures)
        products = self._skeleton.products and self._skeleton.products & node.outer_values
        for state in states:
            _check_none_waits(state)
            taken = filter(None, map(state.values.get, products))
            if any(state.machine.age(product.token) is not None for product in taken):
                raise UndecidedError(node.op, "captures a product that may be pending")
            self.run.hand_on(state, list(captures), list(captures.values()))
            state.machine.fork(node.agent, node.children)
        for state in (states := self._block(body, states)):
            _check_none_waits(state)
            self.run.hand_on(state, node.results, node.yielded(0))
            state.machine.join(node.agent, node.children)
        return states

    def _while(self, node: WhileLoop, head: Head, states: list[State]) -> list[State]:
        exits: list[State] = []
        sources, trips = node.inits, 0
        while (states := head.reached_by(states, sources)) and trips <= self._most_trips:
            tested = self._block(node.blocks[0], states)
            states, sources, trips = [], node.yielded(1), trips + 1
            for state, goes_on in _each_way(tested, partial(self._agreed, node, node.conditions)):
                targets = node.arguments(1) if goes_on else node.results
                self.run.hand_on(state, targets, node.yielded(0))
                (states if goes_on else exits).append(state)
            states = self._block(node.blocks[1], states)
        return exits

    def _loop(self, node: Loop, head: Head, states: list[State]) -> list[State]:
        if any(op.form.meaning.is_unsigned for op in node.ops if isinstance(op.form.meaning, For)):
            raise UndecidedError(node.op, "has unsigned bounds, which are not modelled")
        for state in states:
            bounds = {tuple(self.run.number(state, v) for v in op.operands[:3]) for op in node.ops}
            self.run.note_poison(state, node.op, [v for op in node.ops for v in op.operands[:3]])
            first, *others = bounds
            if others:
                raise UndecidedError(node.op, "has bounds that may differ between partitions")
            self._bounds.update(first)
            state.values[node] = -1
        exits: list[State] = []
        # Only the finer run looks for a doubt that the coarser has met, and that is mostly there.
        # So it goes deep first, where a loop within makes the states of one trip many.
        goes_deep = self._precision.first_trips and head.has_inner_loop
        pending, yielded = [(head.reached_by(states, node.inits), 0)], node.yielded(0)
        while pending:
            states, trips = pending.pop()
            if not states or trips > self._most_trips:
                continue
            if goes_deep:
                pending.append((states[1:], trips))
                states = states[:1]
            tested, states = _each_way(states, partial(self._has_trip, node)), []
            for state, has_trip in tested:
                if not has_trip:
                    self.run.hand_on(state, node.results, node.carried)
                (states if has_trip else exits).append(state)
            states = self._block(node.blocks[0], states)
            pending.append((head.reached_by(states, yielded), trips + 1))
        return exits

    def _has_trip(self, node: Loop, state: State) -> bool:
        upper = self.run.number(state, node.op.operands[1])
        return not state.facts.is_nonnegative(plus(state.values[node.counters[0]], upper, -1))


def _each_state(run: Callable[[State], None], states: list[State]) -> list[State]:
    """`_each_way` for a step, which seldom has a question."""
    for position, state in enumerate(states):
        try:
            run(state)
        except OpenQuestionError:
            return states[:position] + [each for each, _ in _each_way(states[position:], run)]
    return states


def _each_way(states: list[State], ask: Callable[[State], _Answer]) -> list[tuple[State, _Answer]]:
    """Runs `ask` on each state, and on both of its halves where that has an open question."""
    pending, done = states[::-1], []
    while pending:
        state = pending.pop()
        try:
            done.append((state, ask(state)))
        except OpenQuestionError as question:
            halves = zip((state.copy(), state), (False, True), strict=True)
            pending += [half for half, answer in halves if half.facts.answer(question, answer)]
    return done


def _check_none_waits(state: State) -> None:
    if state.waiters:
        raise ViolatedError(Violation(Fault.HANGS, state.waiters[0].actor))
