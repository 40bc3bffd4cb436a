"""The state of one path through a control skeleton, and what the paths of a run share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemDescType
from verifier.prover.protocol.arefs import Aref
from verifier.prover.protocol.footprints import Footprint
from verifier.prover.protocol.machine import Protocol, Token
from verifier.prover.protocol.numbers import Facts, Number, Unknowns
from verifier.prover.protocol.program import Step, UndecidedError
from verifier.prover.protocol.rings import Row, Site, View
from verifier.prover.protocol.skeleton import Skeleton, constant_of_form
from verifier.prover.protocol.violations import Actor, Extent

GLOBAL = "global memory, by argument"
ANY_ARGUMENT = "global memory, if arguments overlap"


class BlockedError(Exception):
    """The step is a wait that cannot return yet."""


class Held(NamedTuple):
    """An aref with its buffers, or with `slot` the token of one of its slots."""

    aref: Aref
    buffers: tuple[View, ...]
    slot: int | None = None


class Waiter(NamedTuple):
    """A warp group that stands at a barrier. Until it passes, it runs only its pure ops."""

    actor: Actor
    barrier: Extent
    parity: int


@dataclass(eq=False, slots=True)
class State:
    """One path. `holders` counts who has entered each slot of an aref's buffer, and not left."""

    values: dict[Any, Any]
    facts: Facts = field(default_factory=Facts)
    machine: Protocol = field(default_factory=Protocol)
    rows: dict[Value, Row] = field(default_factory=dict)
    holders: dict[tuple[Value, int | None], int] = field(default_factory=dict)
    waiters: tuple[Waiter, ...] = ()

    def copy(self) -> State:
        values, facts, machine = self.values.copy(), Facts(self.facts), self.machine.copy()
        return State(values, facts, machine, self.rows.copy(), self.holders.copy(), self.waiters)

    def release_waiters(self) -> None:
        """Lets each pass that can, in the order in which its warp group came to them."""
        left: list[Waiter] = []
        for waiter in self.waiters:
            is_next = not left or all(other.actor.agent != waiter.actor.agent for other in left)
            if is_next and self.machine.can_pass(waiter.barrier, waiter.parity):
                self.machine.pass_barrier(waiter.actor, waiter.barrier)
            else:
                left.append(waiter)
        self.waiters = tuple(left)


class Stepper:
    """What the paths of one run share.

    exact_up_to: an integer that is only compared is forgotten when it grows beyond this
    loop:        the bit of the loop that is running
    poison:      the number that stands for poison. An op that it steers is undefined
    misread:     an op that may act otherwise than the run takes it to, and why
    sums:        the numbers that were computed as if nothing overflowed
    has_read_size: a sum was compared, divided or cast, so that an overflow would show
    awaits_pipeliner: a race was excused, since that pass is still to give a buffer slots
    counts_masked_copy: an instruction was counted that a warp skips if its lanes are all off
    touched:     the views that the last access read or wrote, each with whether it wrote
    """

    def __init__(self, module: Module, skeleton: Skeleton, exact_up_to: float) -> None:
        self.module, self.skeleton, self.exact_up_to = module, skeleton, exact_up_to
        self.is_concrete = exact_up_to == inf
        # A witness may not rest on a skew, since a later pass may add a barrier.
        self.follows_skew = skeleton.has_skew and not self.is_concrete
        self.unknowns = Unknowns()
        self.poison = self.unknowns.named("poison", of=())
        self.misread: tuple[Op, str] | None = None
        self.sites: dict[tuple[Op, int], Site] = {}
        self.exits: dict[tuple[Value, int | None], Actor] = {}
        self.loop = 0
        self.tag: object = None
        self.touched: list[tuple[View, bool]] = []
        self.sums: set[Number] = set()
        self.has_read_size = False
        self.barriers: set[Extent] = set()
        self.awaits_pipeliner = self.counts_masked_copy = False
        self._is_cluster = module.attributes.get("ttg.num-ctas", 1) != 1
        self._made: dict[Hashable, Any] = {}

    def start(self) -> State:
        definitions = self.skeleton.program.definitions.items()
        known = {value: constant_of_form(op.form) for value, op in definitions}
        state = State({value: number for value, number in known.items() if number is not None})
        for value in self.skeleton.program.function.regions[0][0].arguments:
            if isinstance(value.type, MemDescType):
                state.values[value], state.rows[value] = View.of(value), Row.empty(1)
        return state

    def hand_on(self, state: State, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """Gives each of the targets that the run needs the value of its source, all at once."""
        needed, values = self.skeleton.needed, state.values
        values |= {
            target: self.number(state, source) if target.type.is_integer else values.get(source)
            for target, source in zip(targets, sources, strict=True)
            if target in needed or self.is_concrete
        }

    def made(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def actor(self, step: Step) -> Actor:
        return Actor(step.agent, step.op, self.tag)

    def number(self, state: State, value: Value) -> Number:
        number: Number | None = state.values.get(value)
        return self.unknowns.named(value, of=()) if number is None else number

    def note_poison(self, state: State, op: Op, values: Iterable[Value]) -> None:
        """The values decide what the op does."""
        for value in values:
            if state.values.get(value) is self.poison:
                self.misread = op, "may be steered by poison"

    def is_true(self, state: State, value: Value) -> bool:
        number = self.number(state, value)
        self.has_read_size |= number in self.sums
        return bool(number) if isinstance(number, int) else not state.facts.is_zero(number)

    def is_on(self, state: State, op: Op, predicate: int | None) -> bool:
        if predicate is None:
            return True
        if (known := state.values.get(value := op.operands[predicate])) in (0, 1):
            self.has_read_size |= known in self.sums
            return bool(known)
        self.note_poison(state, op, [value])
        is_on = self.is_true(state, value)
        # TDM gets the number itself, as the first word of its descriptor.
        if not (self.skeleton.is_bit(value) or self.number(state, value) in (0, 1)):
            self.misread = op, "has a predicate that may be neither 0 nor 1"
        return is_on

    def known(self, state: State, op: Op, operand: int) -> int:
        if isinstance(number := state.values.get(op.operands[operand]), int):
            return number
        self.note_poison(state, op, [op.operands[operand]])
        low, high = state.facts.range_of(self.number(state, op.operands[operand]))
        if low != high:
            raise UndecidedError(op, "takes a slot or a parity that is not known")
        return int(low)

    def view(self, state: State, op: Op, operand: int) -> View:
        view = state.values.get(op.operands[operand])
        if not isinstance(view, View) or view.allocation not in state.rows:
            raise UndecidedError(op, "takes a buffer that is not known, or was freed")
        return view

    def barrier(self, state: State, op: Op, operand: int) -> Extent:
        if self._is_cluster:
            raise UndecidedError(op, "uses a barrier in a cluster, which is not modelled")
        if not (view := self.view(state, op, operand)).is_exact:
            raise UndecidedError(op, "takes a barrier whose place in its buffer is not known")
        if view.extent not in self.barriers:
            if any(map(view.extent.overlaps, self.barriers)):
                raise UndecidedError(op, "takes a barrier that may be one of another view")
            self.barriers.add(view.extent)
        return view.extent

    def visit(self, state: State, step: Step, operand: int) -> tuple[View, Site]:
        view = self.view(state, step.op, operand)
        if (site := self.sites.get(name := (step.op, operand))) is None:
            site = self.sites[name] = Site(view)
        site.visit(view)
        return view, site

    def global_extents(self, op: Op, effects: Footprint) -> list[Extent]:
        origins = self.skeleton.origins
        if effects.address is None or not origins.is_known(op.operands[effects.address]):
            return [Extent(GLOBAL), Extent(ANY_ARGUMENT)]
        root = origins.root(op.operands[effects.address])
        number = self.made(root, lambda: len(self._made))
        return [Extent(GLOBAL, ((number, number + 1),)), Extent(ANY_ARGUMENT)]


class Product(NamedTuple):
    """The result of an asynchronous dot."""

    token: Token
    issuer: Actor


Handler = Callable[[Stepper, State, Step, Any], None]
STEPS: dict[type, Handler] = {}


def runs(*kinds: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        STEPS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def forget_results(run: Stepper, state: State, op: Op) -> None:
    for value in op.results:
        is_number = value.type.is_integer
        state.values[value] = run.unknowns.named(value, run.loop) if is_number else None
