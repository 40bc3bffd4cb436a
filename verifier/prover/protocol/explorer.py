"""Runs a control skeleton on every path, until the state at each loop's head repeats.

The state is finite because a loop's head forgets: the counter becomes an unknown of which only the
distance to the bound is kept, and a carried integer becomes an unknown unless it picks a slot or a
parity. A question that the facts leave open goes both ways, and the answer is kept for as long as a
value can ask it again. So the paths cover all arguments and all trip counts.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import inf, lcm
from typing import Any, NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ops.meanings import For, Issue, Queue
from verifier.ops.spec import Effect
from verifier.prover.protocol.footprints import footprint
from verifier.prover.protocol.machine import Protocol, Token
from verifier.prover.protocol.numbers import (
    Facts,
    Number,
    OpenQuestionError,
    Sum,
    Unknown,
    plus,
    terms_of,
)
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
from verifier.prover.protocol.rings import Row, View
from verifier.prover.protocol.skeleton import Skeleton, is_integer
from verifier.prover.protocol.steps import (
    ANY_ARGUMENT,
    GLOBAL,
    BlockedError,
    Product,
    State,
    Stepper,
)
from verifier.prover.protocol.violations import Actor, Fault, Violation

_MOST_STEPS = 120_000
_DEEPEST_STAGE = 8


class Precision(NamedTuple):
    """How many first trips of a loop are kept apart, and how many last ones."""

    first_trips: int
    last_trips: int


class ViolatedError(Exception):
    """Some path has a violation. The path may be one that no input takes."""

    def __init__(self, violation: Violation) -> None:
        self.violation = violation


class _Head:
    """A loop's head: its bit and those of the loops within, what lives there, and what was seen."""

    def __init__(self, bit: int, within: int, live: list[Any], allocated: set[Value]) -> None:
        self.bit, self.within, self.live, self.allocated = bit, within, live, allocated
        self.seen: dict[Hashable, tuple[Protocol, dict[Value, Row]]] = {}


class Explorer:
    """`global_race` is an unordered pair of accesses through one argument, if there is any."""

    def __init__(self, module: Module, skeleton: Skeleton, precision: Precision) -> None:
        self.run = Stepper(module, skeleton, precision.first_trips)
        self.global_race: Violation | None = None
        self.needs_distinct_arguments = False
        self._skeleton, self._precision = skeleton, precision
        self._heads: dict[Compound, _Head] = {}
        self._distances: set[Number] = set()
        self._steps = self._loops = 0

    @property
    def needs_no_overflow(self) -> bool:
        """Whether a sum of unknowns was related to another, which a wrap would make wrong."""
        related = len({terms_of(distance) for distance in self._distances}) < len(self._distances)
        counts = any(modulus > 1 for modulus in self._skeleton.moduli.values())
        return self.run.has_summed and (self.run.has_compared or related or counts)

    def explore(self, body: list[Node]) -> None:
        """`body` has its partitions merged. Raises `ViolatedError` or `UndecidedError`."""
        nodes, start = self._skeleton.pruned(body), self.run.start()
        self._constants = set(start.values)
        self._find_heads(nodes, set())
        end = Actor(0, body[-1].op)
        for state in self._block(nodes, [start]):
            for allocation in state.rows:
                state.machine.free(end, allocation, Fault.ENDS_PENDING)
            self._judge(state)

    def _find_heads(self, nodes: Sequence[Node], live: set[Any]) -> set[Any]:
        """Returns what is live before the nodes, given what is after them."""
        skeleton = self._skeleton
        for node in reversed(nodes):
            live = live - set(node.op.results if isinstance(node, Step) else node.results)
            if isinstance(node, Step):
                live.update(skeleton.uses(node.op))
                continue
            inner = [each for block in node.blocks for each in walk(block)]
            tests = {value for op in node.ops for value in skeleton.uses(op)}
            regions = range(len(node.op.regions))
            if isinstance(node, Loop | WhileLoop):
                ops = [*node.ops, *(op for n in inner for op in getattr(n, "ops", [n.op]))]
                used = {value for op in ops for value in self._mentioned(op)}
                defined = {value for op in ops for value in _defined(op)}
                live |= (used - defined - set(node.inits)) | (tests - defined)
                live |= {
                    value for op in ops[len(node.ops) :] for value in op.operands
                } & used - defined
                live |= {v for n in regions for v in node.yielded(n)} & skeleton.needed - defined
                first, self._loops = self._loops, self._loops + 1
            after = live | tests | {v for n in regions for v in node.yielded(n)} & skeleton.needed
            if isinstance(node, Loop):
                after |= {node, *node.counters}
            before = set().union(*(self._find_heads(block, set(after)) for block in node.blocks))
            if isinstance(node, Loop | WhileLoop):
                kept = [value for value in live if value not in self._constants]
                within = (1 << self._loops) - (1 << first)
                self._heads[node] = _Head(1 << first, within, kept, defined)
                live = live | set(node.inits) & skeleton.needed
            else:
                live = before | tests | set(node.op.operands) & skeleton.needed
        return live

    def _mentioned(self, op: Op) -> list[Value]:
        ends = [value for region in op.regions if region for value in region[0].ops[-1].operands]
        return [value for value in (*op.operands, *ends) if value in self._skeleton.needed]

    def _block(self, nodes: Sequence[Node], states: list[State]) -> list[State]:
        steps = [n.op.operands[2] for n in nodes if isinstance(n, Loop)]
        steps = [step for step in steps if step not in self._constants]
        for node in nodes:
            if steps:
                states, steps = self._with_positive(steps, nodes[nodes.index(node) :], states)
            if isinstance(node, Step):
                states = [state for state, _ in self._each_way(states, partial(self._step, node))]
            elif isinstance(node, Choice):
                states = self._choice(node, states)
            elif isinstance(node, Partitions):
                states = self._partitions(node, states)
            else:
                outer, self.run.loop = self.run.loop, self._heads[node].bit
                states = (self._loop if isinstance(node, Loop) else self._while)(node, states)
                self.run.loop = outer
        return states

    def _with_positive(
        self, steps: list[Value], rest: Sequence[Node], states: list[State]
    ) -> tuple[list[State], list[Value]]:
        """A loop that is to come is undefined unless its step is positive. Returns those left."""
        later = {
            value
            for n in rest
            for value in (n.results if isinstance(n, Compound) else n.op.results)
        }
        for step in steps:
            if step not in later:
                states = [s for s in states if s.facts.assume(self.run.number(s, step), 1, inf)]
        return states, [step for step in steps if step in later]

    def _each_way(
        self, states: list[State], ask: Callable[[State], Any]
    ) -> list[tuple[State, Any]]:
        """Runs `ask` on each state, and on both of its halves where that has an open question."""
        pending, done = states[::-1], []
        while pending:
            state = pending.pop()
            try:
                done.append((state, ask(state)))
            except OpenQuestionError as question:
                halves = zip((state.copy(), state), (False, True), strict=True)
                pending += [half for half, answer in halves if half.facts.answer(question, answer)]
        self._steps += len(done)
        if self._steps > _MOST_STEPS:
            raise UndecidedError(self._skeleton.program.function, "has too many protocol states")
        return done

    def _step(self, step: Step, state: State) -> None:
        try:
            self.run.run(state, step)
        except BlockedError:
            raise ViolatedError(Violation(Fault.HANGS, self.run.actor(step))) from None
        if state.machine.violations:
            self._judge(state)

    def _judge(self, state: State) -> None:
        for violation in state.machine.violations:
            memory = violation.extent.allocation if violation.extent else None
            if is_harmless(violation):
                continue
            if memory is ANY_ARGUMENT:
                self.needs_distinct_arguments = True
            elif memory is GLOBAL:
                self.global_race = self.global_race or violation
            else:
                raise ViolatedError(violation)
        state.machine.violations.clear()

    def _agreed(self, node: Compound, conditions: Sequence[Value], state: State) -> bool:
        outcomes = {self.run.is_true(state, condition) for condition in conditions}
        if len(outcomes) > 1:
            raise UndecidedError(node.op, "has a condition that may differ between partitions")
        return outcomes.pop()

    def _hand_on(self, state: State, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        needed, values = self._skeleton.needed, state.values
        values |= {
            target: self.run.number(state, source)
            if is_integer(target.type)
            else values.get(source)
            for target, source in zip(targets, sources, strict=True)
            if target in needed
        }

    def _choice(self, node: Choice, states: list[State]) -> list[State]:
        ask = partial(self._agreed, node, [op.operands[0] for op in node.ops])
        decided, ends = self._each_way(states, ask), []
        for number, block in enumerate(node.blocks):
            taken = [state for state, is_true in decided if is_true != number]
            for state in self._block(block, taken) if taken else ():
                self._hand_on(state, node.results, node.yielded(number))
                ends.append(state)
        return ends

    def _partitions(self, node: Partitions, states: list[State]) -> list[State]:
        (body,) = node.blocks
        for state in states:
            self._hand_on(state, [c[0] for c in node.captures], [c[1] for c in node.captures])
            state.machine.fork(node.agent, node.children)
        for state in (states := self._block(body, states)):
            self._hand_on(state, node.results, node.yielded(0))
            state.machine.join(node.agent, node.children)
        return states

    def _while(self, node: Compound, states: list[State]) -> list[State]:
        assert isinstance(node, WhileLoop)
        exits: list[State] = []
        sources = node.inits
        while states := self._new_at_head(node, states, node.arguments(0), sources):
            tested = self._block(node.blocks[0], states)
            states, sources = [], node.yielded(1)
            for state, goes_on in self._each_way(
                tested, partial(self._agreed, node, node.conditions)
            ):
                self._hand_on(
                    state, node.arguments(1) if goes_on else node.results, node.yielded(0)
                )
                (states if goes_on else exits).append(state)
            states = self._block(node.blocks[1], states)
        return exits

    def _loop(self, node: Compound, states: list[State]) -> list[State]:
        assert isinstance(node, Loop)
        exits: list[State] = []
        for state in states:
            bounds = {tuple(self.run.number(state, v) for v in op.operands[:3]) for op in node.ops}
            if len(bounds) > 1 or any(
                isinstance(m := op.form.meaning, For) and m.is_unsigned for op in node.ops
            ):
                raise UndecidedError(
                    node.op, "has bounds that are unsigned, or differ between partitions"
                )
            lower, upper, _ = bounds.pop()
            self._distances.add(plus(upper, lower, -1))
            state.values[node] = -1
        sources, yielded = node.inits, node.yielded(0)
        while states := self._new_at_head(node, states, node.carried, sources):
            tested = self._each_way(states, partial(self._has_trip, node))
            states, sources = [], yielded
            for state, has_trip in tested:
                if not has_trip:
                    self._hand_on(state, node.results, node.carried)
                (states if has_trip else exits).append(state)
            states = self._block(node.blocks[0], states)
        return exits

    def _has_trip(self, node: Loop, state: State) -> bool:
        upper = self.run.number(state, node.op.operands[1])
        return not state.facts.is_nonnegative(plus(state.values[node.counters[0]], upper, -1))

    def _to_head(
        self, node: Compound, state: State, carried: list[Value], sources: list[Value]
    ) -> Hashable | None:
        """Takes the state to the loop's head and forgets. Returns its key, unless it cannot be."""
        head, values = self._heads[node], state.values
        learnt = self._next_counter(node, state) if isinstance(node, Loop) else []
        self._hand_on(state, carried, sources)
        carried = [value for value in carried if value in self._skeleton.needed]
        renamed: dict[Hashable, Sum] = {}
        for value in carried:
            old = values[value]
            if isinstance(old, View) and old.allocation in head.allocated:
                values[value] = None
            elif isinstance(old, int | Sum) and is_integer(value.type):
                values[value] = self._forgotten(head, state, value, renamed, learnt)
        names = [
            *head.live,
            *carried,
            *([node, node.counters[0]] if isinstance(node, Loop) else []),
        ]
        kept = [values.get(name) for name in names]
        live = {
            unknown for number in kept if isinstance(number, Sum) for unknown, _ in number.terms
        }
        counts = [values[value] for value in carried if value in self._skeleton.counts]
        if counts and not self._precision.first_trips and int not in map(type, counts):
            # What the first trips learnt of a count's limit is not asked again.
            limits = [values.get(value, 0) for value in self._skeleton.limits]
            spent = {unknown for limit in limits for unknown, _ in terms_of(limit)}
            kept_facts = state.facts.items()
            state.facts = Facts({t: b for t, b in kept_facts if not spent.issuperset(dict(t))})

        def rename(unknown: Unknown) -> Unknown | None:
            if unknown.loops & head.within:
                new = renamed.get(Sum(((unknown, 1),), 0))
                return new.terms[0][0] if new else None
            return unknown if _can_be_asked(unknown, live) else None

        state.facts = state.facts.renamed(rename)
        if not all(state.facts.assume(*fact) for fact in learnt):
            return None
        return (
            tuple([_comparable(state, value) for value in kept]),
            frozenset(state.facts.items()),
            state.machine.outline(),
            frozenset([(buffer, row.filled) for buffer, row in state.rows.items()]),
            frozenset(state.holders.items()),
        )

    def _new_at_head(
        self, node: Compound, states: list[State], carried: list[Value], sources: list[Value]
    ) -> list[State]:
        """The states that the head has not seen. Those that differ only in knowledge become one."""
        seen, new = self._heads[node].seen, {}
        for state in states:
            if (key := self._to_head(node, state, carried, sources)) is None:
                continue
            if self._precision.first_trips:
                key = key, frozenset(state.machine.ignorance().items())
            if key in seen:
                machine, rows = seen[key]
                state.rows = {b: row.shared_with(rows[b]) for b, row in state.rows.items()}
                if not state.machine.weaken(machine) and state.rows == rows:
                    continue
            seen[key], new[key] = (state.machine.copy(), state.rows.copy()), state
        return list(new.values())

    def _forgotten(
        self,
        head: _Head,
        state: State,
        value: Value,
        renamed: dict[Hashable, Sum],
        learnt: list[tuple[Number, float, float]],
    ) -> Number:
        """What the head keeps of a carried integer. Equal numbers stay equal."""
        number: Number = state.values[value]
        fresh, modulus = self.run.unknowns.named(value, head.bit), self._skeleton.moduli.get(value)
        is_count = modulus and modulus > 1 and state.facts.range_of(number)[0] >= modulus
        remainder = state.facts.remainder(number, modulus) if modulus and is_count else None
        if modulus and remainder is not None:
            learnt.append((fresh, 1, inf))
            return plus(remainder, fresh, modulus)
        varies = any(modulus or unknown.loops & head.within for unknown, _ in terms_of(number))
        return renamed.setdefault(number, fresh) if varies else number

    def _next_counter(self, node: Loop, state: State) -> list[tuple[Number, float, float]]:
        """Steps the counter, and returns what is known of it from now on."""
        lower, upper, step = (self.run.number(state, value) for value in node.op.operands[:3])
        trip, facts = state.values[node] + 1, state.facts
        exact = plus(state.values[node.counters[0]], step) if trip else lower
        is_regular = isinstance(lower, int) and isinstance(step, int)
        period = lcm(*(self._skeleton.moduli.get(c, 1) for c in node.counters)) if is_regular else 1
        first = -(-max(self._precision.first_trips, period > 1) // period) * period
        counter = exact
        learnt: list[tuple[Number, float, float]] = []
        if trip >= first:
            trip = first + (trip - first) % period
            unknown = self.run.unknowns.named(node, self._heads[node].bit)
            if isinstance(lower, int) and isinstance(step, int):
                counter = plus(lower + step * (trip - first), unknown, step * period)
                learnt.append((unknown, first // period, inf))
            else:
                counter = unknown
                learnt.append((plus(plus(counter, lower, -1), step, -first), 0.0, inf))
            for stage in range(1 if isinstance(step, int) else _DEEPEST_STAGE):
                end = plus(upper, step, -stage)
                low, high = facts.range_of(plus(end, exact, -1))
                far = self._precision.last_trips * step if isinstance(step, int) else 1
                low, high = min(low, far), inf if high > far else high
                if not isinstance(step, int):
                    low, high = (1 if low >= 1 else -inf), (0 if high <= 0 else inf)
                learnt.append((plus(end, counter, -1), low, high))
        state.values |= dict.fromkeys(node.counters, counter)
        state.values[node] = trip
        return learnt


def is_harmless(violation: Violation) -> bool:
    """Whether it is work left pending at the end that stores nothing, or stores that overlap.

    Triton takes the stores of one queue to reach global memory in order.
    """
    fault, actor, earlier, _ = violation
    effects = footprint(earlier.op.form) if earlier else None
    if earlier is None or effects is None:
        return False
    if fault is Fault.ENDS_PENDING:
        return effects.on_global is not Effect.WRITES_GLOBAL
    queues = {_queue_of(actor.op), _queue_of(earlier.op)}
    is_one_queue = actor.agent == earlier.agent and len(queues) == 1 and None not in queues
    is_global = violation.extent is not None and violation.extent.allocation in (
        GLOBAL,
        ANY_ARGUMENT,
    )
    return fault is Fault.OVERWRITES_PENDING and is_global and is_one_queue


def _queue_of(op: Op) -> Queue | None:
    return op.form.meaning.queue if isinstance(op.form.meaning, Issue) else None


def _defined(op: Op) -> list[Value]:
    return [*op.results, *(v for region in op.regions if region for v in region[0].arguments)]


def _can_be_asked(unknown: Unknown, live: set[Unknown]) -> bool:
    parts = unknown.parts
    return unknown in live or (parts is not None and all(_can_be_asked(p, live) for p in parts))


def _comparable(state: State, value: object) -> object:
    token = value.token if isinstance(value, Product) else value
    if isinstance(token, Token):
        age = state.machine.age(token)
        return None if age is None else (token.agent, token.queue, age)
    return value
