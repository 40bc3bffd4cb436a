"""The state of a symbolic run, and the step that it takes for each form of op."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum, auto
from types import NoneType
from typing import Any, TypeAlias, TypeVar

from verifier.core.caches import remembered
from verifier.ir.module import Block, Form, Module, Op, Value
from verifier.ir.types import I1, MemDescType, MemRefType, TensorType, Type
from verifier.ops.attributes import promises_of, significant
from verifier.ops.signature import Operand
from verifier.ops.spec import Effect, Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import TRUE, Term, is_integer
from verifier.prover.symbolic.buffer_views import LocalView
from verifier.prover.symbolic.elements import bits_of, element_of
from verifier.prover.symbolic.hazards import Hazard, Risk

GLOBAL, LOCAL = "global", "local"
ALIVE = "alive"  # the condition that no op so far, such as an assert, has ended the program
Cell: TypeAlias = str | Value  # one of those, or a private buffer
Step: TypeAlias = Callable[["Run", Op], None]
_Primitive = TypeVar("_Primitive", bound=Meaning | None)
Planner: TypeAlias = Callable[[Form, _Primitive], Step | None]
_MOST_OPS = 2_000_000
_RERUNS = 8
WRITES = Effect.WRITES_GLOBAL | Effect.WRITES_LOCAL

PLANNERS: dict[type, Planner[Any]] = {}


def shape_of(cell: Cell) -> Value | None:
    """A value of the type of the cell's contents. A whole memory has none."""
    if isinstance(cell, Value) and isinstance(cell.type, MemDescType | MemRefType):
        return Value(cell.name, TensorType(cell.type.shape, cell.type.element, None), cell.line)
    return None


class Grouping(Enum):
    """How the iterations of counted loops are grouped: see `counted_loops`."""

    WRITTEN = auto()
    UNROLLED = auto()
    NESTED = auto()


class NotModelledError(Exception):
    """The function has no term. The message says why, and `op` where, if that is known."""

    def __init__(self, reason: str, op: Op | None = None) -> None:
        super().__init__(reason)
        self.op = op


def plans(*kinds: type[_Primitive]) -> Callable[[Planner[_Primitive]], Planner[_Primitive]]:
    """Register the planner of these primitives. It does once what all ops of a form share.

    Where there is no planner, or it gives no step, the op is opaque.
    """

    def register(planner: Planner[_Primitive]) -> Planner[_Primitive]:
        PLANNERS.update(dict.fromkeys(kinds, planner))
        return planner

    return register


@remembered(50_000)
def step_of(form: Form) -> Step:
    planner = PLANNERS.get(type(form.meaning))
    step = (planner and planner(form, form.meaning)) or PLANNERS[NoneType](form, None)
    assert step is not None
    hints = promises_of(form)

    def hinted(run: Run, op: Op) -> None:
        step(run, op)
        for result in op.results:
            shape, value = getattr(result.type, "shape", ()), run.values[result]
            for hint in hints:
                holds = run.permitted((hint, shape), value)
                if run.hints_spoil and is_integer(value.head.type):
                    noise = run.terms.input("junk", *run.typed(result.type))
                    unknown = head_of(heads.Function, value.head.type, hint)
                    junk = run.terms.make(unknown, (value, noise))
                    run.values[result] = run.terms.select(holds, run.values[result], junk)
                else:
                    run.require(holds, risk=Risk.HINT)

    whole = hinted if hints else step

    def writing(run: Run, op: Op) -> None:
        whole(run, op)
        for state in run.memory.values():
            run.sites.setdefault(state, op)

    return writing if form.spec.effect & WRITES or form.spec.has_regions else whole


class Run:
    """One execution of a function, on terms.

    guard:       the condition under which the current op is reached, in the current iteration
    level:       how many loops are open; `nesting` counts open regions that are functions
    private:     the allocations that only plain accesses name, and their views; each is a cell
    immutable:   buffers that hold their first value for ever
    turns:       a number for each other allocation; `allocations` are those that have run
    names_in_order: those are numbered as they run instead, which inlining does not change
    uses_local:  some access to shared or tensor memory is to no private or immutable buffer
    orders:      the order of each `allow_reorder` reshape and `tt.cat`
    permuted:    the result of each run of those that have no encodings, and so no order yet
    partners:    the number of the order that each of these runs takes; if empty, its own
    partition:   the region of the fork that runs; 0 for the first, and outside any fork
    per_thread:  the scalars that may differ between threads, such as a warp's number, by their ops
    left_out:    fences that the run takes for no op, which can only make it less ordered
    meetings:    those, and the ops with a barrier inside, each with its guard and its `ALIVE`
    spread:      the scalars and guards of the ops on tensors, if threads may differ
    counts_all:  a loop of branches is counted even if it could end after its counter wraps
    hints_spoil: a false hint makes its op's result junk, and does not make the function undefined
    inexact:     the terms that apply an op of `folding.INEXACT` to constants
    unfolded:    if not None, all such terms but these are folded, as the compiler folds them
    counts:      the trips of each counted loop
    most_trips:  the largest count that is a constant
    unmodelled:  the opaque ops that may write or fault, by their heads
    sites:       the op that gave each state of memory and each hazard; `op` is the one that runs
    """

    def __init__(self, module: Module, terms: Terms, orders: Mapping[Op, Hashable]) -> None:
        self.module, self.terms, self.orders = module, terms, orders
        self.values: dict[Value, Term] = {}
        self.memory: dict[Cell, Term] = {cell: terms.input(cell, None) for cell in (GLOBAL, LOCAL)}
        self.memory[ALIVE] = TRUE
        self.guard, self.level, self.nesting = TRUE, 0, 0
        self.private: dict[Value, LocalView] = {}
        self.immutable: set[Value] = set()
        self.turns: Mapping[Value, int] = {}
        self.names_in_order, self.uses_local = False, True
        self.allocations: list[Op] = []
        self.permuted: list[Term] = []
        self.partners: tuple[int, ...] = ()
        self.left_out: frozenset[Op] = frozenset()
        self.meetings: list[tuple[Op, Term, Term]] = []
        self.spread: list[tuple[Op, Term]] = []
        self.counts_all = False
        self.partition, self.per_thread = 0, dict[Term, Form]()
        self.hazards: list[Hazard] = []
        self.grouping, self.hints_spoil = Grouping.WRITTEN, False
        self.inexact: set[Term] = set()
        self.unfolded: frozenset[Term] | None = None
        self.counts: dict[Term, None] = {}
        self.most_trips = 0
        self.calls: list[Op] = []
        self.written: dict[Op, dict[Cell, None]] = {}
        self.unmodelled: dict[heads.Head, Op] = {}
        self.sites: dict[Term, Op] = {}
        self.op = module.root
        self.step_of: Callable[[Form], Step] = step_of
        self._ops_run = 0

    def block(self, block: Block, arguments: Sequence[Term]) -> list[Term]:
        """Run a block, and give the operands of its last op."""
        self._ops_run += len(block.ops)
        if self._ops_run > _MOST_OPS:
            raise NotModelledError(f"its calls expand to more than {_MOST_OPS:,} ops")
        values, plan, owner = self.values, self.step_of, self.op
        values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            self.op = op
            plan(op.form)(self, op)
        self.op = owner
        if not block.ops:
            return []
        last = block.ops[-1]
        if last.form.attributes and (key := significant(last.form)):
            return [self.opaque(key, [values[value]], value) for value in last.operands]
        return [values[operand] for operand in last.operands]

    def step(self, op: Op) -> None:
        """Run one op out of its block."""
        owner, self.op = self.op, op
        self.step_of(op.form)(self, op)
        self.op = owner

    def typed(self, type_: Type) -> tuple[Type, int]:
        """The `Head.type` and the `Term.bits` of an unknown value of that type."""
        return element_of(type_), bits_of(type_)

    def require(self, *conditions: Term, risk: Risk = Risk.UNDEFINED) -> None:
        """The current op is undefined, or outside the model, unless these are true."""
        for condition in conditions:
            if condition is not TRUE:
                guard = self.terms.within(self.memory[ALIVE], self.guard)
                term = self.terms.select(guard, condition, TRUE)
                self.sites.setdefault(term, self.op)
                self.hazards.append(Hazard(risk, term, guard, condition, self.op))

    def meet(self, op: Op) -> None:
        """Note that all threads must come to the op."""
        self.meetings.append((op, self.guard, self.memory[ALIVE]))

    def branch_on(self, *values: Term) -> None:
        """The current op is undefined if one of these is poison."""
        self.require(*[self.terms.is_defined(value) for value in values if value.may_be_poison])

    def permitted(self, what: Hashable, *args: Term) -> Term:
        return self.terms.make(head_of(heads.Permitted, I1, what), args, 0)

    def may_run_again(self) -> bool:
        """Loops that are each run twice would take time exponential in their depth."""
        return self._ops_run < _RERUNS * len(self.module.ops)

    def operands(self, op: Op) -> list[Term]:
        return [self.values[operand] for operand in op.operands]

    def term(self, op: Op, operand: Operand | None, default: Term = TRUE) -> Term:
        return default if operand is None else self.values[op.operands[operand]]

    def define(self, op: Op, results: Sequence[Term]) -> None:
        self.values.update(zip(op.results, results, strict=True))

    def opaque(self, key: Hashable, args: Sequence[Term], of: Value | None = None) -> Term:
        """An uninterpreted function's value, shaped as `of`, or else a state of memory."""
        if of is None:
            return self.terms.make(head_of(heads.Opaque, None, key), tuple(args), 0)
        type_, bits = self.typed(of.type)
        head = head_of(heads.Opaque, type_, (key, bits))
        return self.terms.make(head, tuple(args), bits)

    def parameter(self, position: object, of: Value | None = None) -> Term:
        type_, bits = (element_of(of.type), bits_of(of.type)) if of else (None, 0)
        head = head_of(heads.Parameter, type_, (self.nesting, position), bits)
        return self.terms.make(head, (), bits)
