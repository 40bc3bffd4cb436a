"""The symbolic run of a function on memrefs, whose tensors are indexed by coordinates.

A private alloc is a cell that holds a tensor, so its writes are followed exactly. All other
allocations lie in global memory, which each store and each unknown op turns into a new state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from verifier.ir.module import Block, Module, Op, Value
from verifier.ir.types import UNPRINTED, MemRefType, TensorType, Type
from verifier.ops.meanings import Assume, Constant, Yield
from verifier.ops.memref_meanings import Alloc
from verifier.ops.outlines import is_pointwise, is_structured, modelled_as, outline
from verifier.ops.spec import Meaning
from verifier.prover.kernel import boxes, heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import Memref, Space, Tile
from verifier.prover.kernel.terms import TRUE, Term, constant
from verifier.prover.symbolic.allocs import private_views, written_view
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import GLOBAL, Cell, NotModelledError, Run, step_of

_Primitive = TypeVar("_Primitive", bound=Meaning | None)
# Given the op, its operands as tiles and memrefs, and its meaning, a case gives its results.
Case: TypeAlias = Callable[["MemrefRun", Op, list[Any], _Primitive], Sequence[Tile | Memref]]
CASES: dict[type, Case[Any]] = {}


def runs(*kinds: type[_Primitive]) -> Callable[[Case[_Primitive]], Case[_Primitive]]:
    """Register what these primitives do to tiles and memrefs."""

    def register(case: Case[_Primitive]) -> Case[_Primitive]:
        CASES.update(dict.fromkeys(kinds, case))
        return case

    return register


class Reading(NamedTuple):
    """The choices in reading a function.

    is_alias: read a `to_tensor` where it is used, and not as a snapshot
    is_exact: tell Z3 what products and quotients of integer tensors are, which it is slow to use
    """

    is_alias: bool = False
    is_exact: bool = False


class MemrefRun(Run):
    """A run whose guards say exactly when an op runs, and which knows when an op is undefined.

    allocs:         each view of a private alloc, with that alloc's result
    snapshots:      the memref that each `to_tensor` reads
    copied_sizes:   the sizes of copies that are known only at run time
    reads_stale:    a buffer is written after a `to_tensor` of it
    is_approximate: an exact reading would know more
    """

    def __init__(self, function: Op, module: Module, terms: Terms, reading: Reading) -> None:
        super().__init__(module, terms, {})
        self.function, self.reading, self.space = function, reading, Space(terms)
        self.allocs = private_views(function)
        self.snapshots: dict[Value, Memref] = {}
        self.copied_sizes: list[Term] = []
        self.reads_stale = self.is_approximate = False
        self._private_views: dict[Value, Memref] = {}
        self.step_of = lambda _: _step

    def typed(self, type_: Type) -> tuple[Type, int]:
        return type_, 0

    def narrowed(self, guard: Term, condition: Term) -> Term:
        return self.space.within(guard, condition)

    def in_iteration(self, control: Term) -> Term:
        if not isinstance(control.head, heads.Counter):
            return self.narrowed(self.guard, control)
        compute, (lower, upper, step) = self.space.compute, control.args
        sign, rest = _sign(control.head.is_unsigned), compute("subi", control, lower)
        in_range = [
            compute(f"{sign}le", lower, control),
            compute(f"{sign}lt", control, upper),
            compute("eq", compute("remui", rest, step), constant(0, step.head.type)),
        ]
        return self.narrowed(self.guard, self.space.all_of(in_range))

    def branch_on(self, *values: Term) -> None:
        self.require(*map(self.space.is_defined, values))

    def count_by(self, step: Term, is_unsigned: bool) -> None:
        zero = constant(0, step.head.type)
        self.require(self.space.compute(f"{_sign(is_unsigned)}lt", zero, step))

    def _written_by(self, op: Op) -> dict[Cell, None]:
        if is_structured(op):
            if op not in self.written:
                inner = (each for region in op.regions for block in region for each in block.ops)
                self.written[op] = {cell: None for x in inner for cell in self._written_by(x)}
            return self.written[op]
        meaning = modelled_as(op)
        if isinstance(meaning, Alloc):
            return {} if op.results[0] in self.allocs else {GLOBAL: None}
        if meaning and (target := written_view(op)):
            return {self.allocs.get(target, GLOBAL): None}
        is_inert = meaning or is_pointwise(op.form) or isinstance(op.form.meaning, Yield | Assume)
        return {} if is_inert else {GLOBAL: None}

    def block(self, block: Block, arguments: Sequence[Term]) -> list[Term]:
        if not isinstance((last := block.ops[-1]).form.meaning, Yield):
            raise NotModelledError(f"{last.name} is not modelled", last)
        return super().block(block, arguments)

    def step(self, op: Op) -> None:
        try:
            for operand, printed in zip(op.operands, op.form.operand_types, strict=True):
                self._prepare(operand, printed)
            if is_structured(op):
                self._written_by(op)  # a loop finds in `written` which cells it carries
                step_of(op.form)(self, op)
            elif not isinstance(op.form.meaning, Yield):
                self._compute(op)
        except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise NotModelledError(f"this {op.name} is ill-formed", op) from error

    def _prepare(self, operand: Value, printed: Type) -> None:
        """Give the operand the term that it has at this use."""
        is_typed = UNPRINTED in (operand.type, printed) or printed is operand.type
        if operand not in self.values or not is_typed:
            raise NotModelledError(f"an operand of {self.op.name} is not defined with its type")
        term = self.values[operand]
        if term.head.type is UNPRINTED and printed is not UNPRINTED:
            # The result of an op that is not known has no type until a use gives it one.
            self.values[operand] = self.terms.make(head_of(heads.Opaque, printed, "typed"), (term,))
        elif self.reading.is_alias and operand in self.snapshots:
            self._define(operand, self.read(self.snapshots[operand]))

    def _compute(self, op: Op) -> None:
        for inner in op.walk() if op.regions else ():
            if isinstance(inner.form.meaning, Constant):
                self._compute(inner)  # an outline counts it as an input
        meaning = op.form.meaning
        if is_pointwise(op.form):
            case = CASES[Meaning]
        elif isinstance(meaning, Assume) or modelled_as(op):
            case = CASES[type(meaning)]
        else:
            self._run_unknown(op)
            return
        results = case(self, op, [self.value(operand) for operand in op.operands], meaning)
        for result, value in zip(op.results, results, strict=True):
            self._define(result, value)

    def _run_unknown(self, op: Op) -> None:
        key, inputs = outline(op)
        for captured in inputs[len(op.operands) :]:
            self._prepare(captured, UNPRINTED)
        event = self.event(head_of(heads.Event, None, key), *(self.values[x] for x in inputs))
        self.define(op, [self.opaque(n, [event], result) for n, result in enumerate(op.results)])

    def _define(self, result: Value, value: Tile | Memref) -> None:
        if isinstance(value, Memref) and isinstance(value.buffer, Value):
            self._private_views[result], self.values[result] = value, TRUE
        else:
            self.values[result] = self.space.packed(value, result.type)

    def value(self, operand: Value) -> Tile | Memref:
        return self._private_views.get(operand) or self.space.unpacked(self.values[operand])

    def require(self, *conditions: Term, risk: Risk = Risk.UNDEFINED) -> None:
        """The current op is undefined, or outside the model, unless these hold."""
        claim = self.space.select(self.guard, self.space.all_of(conditions), TRUE)
        if claim is not TRUE:
            self.risk(risk, claim)

    def require_equal(self, shape: Sequence[Term], other: Sequence[Term]) -> None:
        pairs = zip(shape, other, strict=True)
        self.require(*(self.space.compute("eq", a, b) for a, b in pairs if a is not b))

    def event(self, head: heads.Event | heads.Scatter, *args: Term) -> Term:
        """The next state of global memory."""
        state = self.terms.make(head, (self.memory[GLOBAL], self.guard, *args), 0)
        self.memory[GLOBAL] = state
        self.sites.setdefault(state, self.op)
        return state

    def read(self, source: Tile | Memref) -> Tile:
        if isinstance(source, Tile):
            return source
        place = boxes.place_in_buffer(self.space, source)
        if isinstance(source.buffer, Value):
            whole = self.memory[source.buffer]
        else:
            whole, place = self.memory[GLOBAL], [source.buffer, *place]
        return Tile(source.shape, self.space.element(whole, source.element_type, place))

    def write(self, target: Memref, element: Term) -> None:
        space, alloc = self.space, _alloc_of(target)
        self.reads_stale |= any(_alloc_of(view) is alloc for view in self.snapshots.values())
        if alloc is not None:
            old = self.read(self._private_views[alloc])
            self.fill(alloc, boxes.written(space, old, target, element))
        elif boxes.ZERO not in target.shape:
            shape, type_ = boxes.static_shape(target.shape), target.element_type
            self.event(
                head_of(heads.Scatter, None, len(shape), type_),
                space.packed(target, MemRefType(shape, type_, None, None)),
                space.packed(Tile(target.shape, element), TensorType(shape, type_, None)),
            )

    def fill(self, alloc: Value, contents: Tile) -> None:
        """Replace all that a private alloc holds."""
        type_: Any = alloc.type
        tensor = TensorType(type_.shape, type_.element, None)
        self.memory[alloc] = self.space.packed(contents, tensor)


def _step(run: Run, op: Op) -> None:
    assert isinstance(run, MemrefRun)
    run.step(op)


def _sign(is_unsigned: bool) -> str:
    return "u" if is_unsigned else "s"


def _alloc_of(view: Memref) -> Value | None:
    return view.buffer if isinstance(view.buffer, Value) else None
