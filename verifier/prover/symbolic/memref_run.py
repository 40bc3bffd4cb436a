"""The symbolic run of a function on memrefs, whose tensors are indexed by coordinates.

A private alloc is a cell that holds a tensor, so its writes are followed exactly. All other
allocations lie in global memory, which each store and each unknown op turns into a new state.
The cell `LOCAL` holds the last op that may have freed a buffer, which ends what was readable.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias, TypeVar

from verifier.ir.attributes import spell
from verifier.ir.module import Block, Module, Op, Value
from verifier.ir.types import I1, UNPRINTED, MemRefType, ScalarType, TensorType, Type
from verifier.ops.attributes import unread
from verifier.ops.functions import called_functions
from verifier.ops.meanings.control_flow import Assume, Call, For, If, Yield
from verifier.ops.meanings.on_memrefs import Alloc, OnBox, Reinterpret, Snapshot
from verifier.ops.meanings.on_tensors import Constant, Map
from verifier.ops.outlines import is_pointwise, is_structured, modelled_as, outline
from verifier.ops.spec import Meaning
from verifier.prover.kernel import heads
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.space import Space
from verifier.prover.kernel.terms import TRUE, Term, poison
from verifier.prover.symbolic import boxes
from verifier.prover.symbolic.allocs import other_readers, private_views, written_view
from verifier.prover.symbolic.hazards import Risk
from verifier.prover.symbolic.state import (
    ALIVE,
    GLOBAL,
    LOCAL,
    Cell,
    NotModelledError,
    Run,
    shape_of,
    step_of,
)
from verifier.prover.symbolic.tiles import Memref, Tile, packed, unpacked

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


class MemrefReading(NamedTuple):
    """The choices in reading a function.

    is_alias: read a `to_tensor` where it is used, and not as a snapshot
    is_exact: tell Z3 what products and quotients of integer tensors are, which it is slow to use
    spoils:   a `writable` tensor leaves poison in its buffer, which is sound only for an after
    """

    is_alias: bool = False
    is_exact: bool = False
    spoils: bool = False


class CountedLoop(NamedTuple):
    counter: Term
    lower: Term
    upper: Term
    step: Term


class MemrefRun(Run):
    """A run on terms with coordinates.

    allocs:         each view of a private alloc, with that alloc's result
    snapshots:      the memref that each `to_tensor` reads
    reads:          the view of global memory that each `Risk.FAULT` reads; `stores` are written
    copied_sizes:   the sizes of copies that are known only at run time
    reads_stale:    a buffer is written after a `to_tensor` of it
    spreads_alias:  another tensor may share the buffer of a `to_tensor`, which `is_alias` misses
    is_approximate: an exact reading would know more
    """

    def __init__(self, function: Op, module: Module, space: Space, reading: MemrefReading) -> None:
        super().__init__(module, space, {})
        self.function, self.reading, self.space = function, reading, space
        self.allocs = private_views(function)
        self.snapshots: dict[Value, Memref] = {}
        self.reads: dict[Term, Memref] = {}
        self.stores: list[Memref] = []
        self.loops: list[CountedLoop] = []
        self.copied_sizes: list[Term] = []
        self.reads_stale = self.spreads_alias = self.is_approximate = False
        self._private_views: dict[Value, Memref] = {}
        self._frees = any(map(_may_free, list(function.walk())[1:]))
        self._none_freed = self.memory[LOCAL]
        self.step_of = lambda _: _step

    def typed(self, type_: Type) -> tuple[Type, int]:
        return type_, 0

    def _written_by(self, op: Op) -> dict[Cell, None]:
        if is_structured(op):
            if op not in self.written:
                inner = (each for block in op.blocks for each in block.ops)
                self.written[op] = {cell: None for x in inner for cell in self._written_by(x)}
            return self.written[op]
        meaning = modelled_as(op)
        if isinstance(meaning, Alloc):
            return {} if op.results[0] in self.allocs else {GLOBAL: None}
        if meaning and (target := written_view(op)):
            return {self.allocs.get(target, GLOBAL): None}
        if isinstance(meaning, Snapshot):
            return self._written_by_snapshot(op, meaning)
        if isinstance(meaning, OnBox) and not isinstance(meaning, Reinterpret):
            return {ALIVE: None} if op.operands_in("strides") else {}
        if meaning or is_pointwise(op.form) or isinstance(op.form.meaning, Yield) or _assumes(op):
            return {}
        return dict.fromkeys([GLOBAL, *[ALIVE, *[LOCAL] * self._frees] * _may_stop(op)])

    def _written_by_snapshot(self, op: Op, snapshot: Snapshot) -> dict[Cell, None]:
        if (alloc := self.allocs.get(op.operands[0])) is None:
            return {GLOBAL: None}
        is_shared = snapshot.is_writable and any(other_readers(self.function, op, self.allocs))
        return {alloc: None} if is_shared else {}

    def block(self, block: Block, arguments: Sequence[Term]) -> list[Term]:
        if not isinstance((last := block.ops[-1]).form.meaning, Yield):
            raise NotModelledError(f"{last.name} is not modelled", last)
        return super().block(block, arguments)

    def step(self, op: Op) -> None:
        try:
            for operand, printed in zip(op.operands, op.form.operand_types, strict=True):
                self._prepare(operand, printed)
            if is_structured(op):
                cells = self._written_by(op)  # a loop finds in `written` which cells it carries
                step_of(op.form)(self, op)
                if not isinstance(op.form.meaning, If) and _passes_on_tensor(op):
                    self._note_writes(*cells)  # the next iteration makes them again
                if isinstance(op.form.meaning, For):
                    bounds = self.operands(op)[:3]
                    counter = self.values.get(op.regions[0][0].arguments[0], bounds[0])
                    self.loops.append(CountedLoop(counter, *bounds))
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
        self.spreads_alias |= operand in self.snapshots and _passes_on_tensor(self.op)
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
        elif _assumes(op) or modelled_as(op):
            case = CASES[type(meaning)]
        else:
            self._run_unknown(op)
            return
        results = case(self, op, [self.value(operand) for operand in op.operands], meaning)
        for result, value in zip(op.results, results, strict=True):
            self._define(result, value)

    def _run_unknown(self, op: Op) -> None:
        key, inputs = outline(op)
        self._note_writes(GLOBAL)
        for captured in inputs[len(op.operands) :]:
            self._prepare(captured, UNPRINTED)
        event = self.event(head_of(heads.Event, None, key), *(self.values[x] for x in inputs))
        self.define(op, [self.opaque(n, [event], result) for n, result in enumerate(op.results)])
        # Code that was given a memref may have kept it, for other code to free.
        if _may_free(op) or (_may_stop(op) and self.memory[LOCAL] is not self._none_freed):
            self.memory[LOCAL] = event
        if _may_stop(op):
            passed = self.terms.make(head_of(heads.Passed, I1), (event,))
            self.memory[ALIVE] = self.terms.within(self.memory[ALIVE], passed)

    def _define(self, result: Value, value: Tile | Memref) -> None:
        if isinstance(value, Memref) and isinstance(value.buffer, Value):
            self._private_views[result], self.values[result] = value, TRUE
        else:
            self.values[result] = packed(self.space, value, result.type)

    def value(self, operand: Value) -> Tile | Memref:
        return self._private_views.get(operand) or unpacked(self.space, self.values[operand])

    @contextmanager
    def over(self, shape: Sequence[Term]) -> Iterator[None]:
        """What is required meanwhile is required of each element of the shape."""
        guard = self.guard
        self.guard = self.space.within(guard, self.space.inside(shape))
        yield
        self.guard = guard

    def require_equal(self, shape: Sequence[Term], other: Sequence[Term]) -> None:
        pairs = zip(shape, other, strict=True)
        self.require(*(self.space.compute("eq", a, b) for a, b in pairs if a is not b))

    def event(self, head: heads.Event | heads.Scatter, *args: Term) -> Term:
        """The next state of global memory."""
        guard = self.terms.within(self.memory[ALIVE], self.guard)
        state = self.terms.make(head, (self.memory[GLOBAL], guard, *args), 0)
        self.memory[GLOBAL] = state
        self.sites.setdefault(state, self.op)
        return state

    def read(self, source: Tile | Memref) -> Tile:
        if isinstance(source, Tile):
            return source
        space, place = self.space, boxes.place_in_buffer(self.space, source)
        if isinstance(source.buffer, Value):
            return Tile(
                source.shape, space.placed(space.element(self.memory[source.buffer]), place)
            )
        address = source.buffer, *place
        since = (self.memory[LOCAL],) if self._frees else ()
        with self.over(source.shape):
            self.require(space.make(head_of(heads.Readable, I1), address + since), risk=Risk.FAULT)
        self.reads[self.hazards[-1].term] = source
        head = head_of(heads.Stored, source.element_type)
        return Tile(source.shape, space.apply(head, (self.memory[GLOBAL], *address)))

    def write(self, target: Memref, element: Term) -> None:
        space, alloc = self.space, _alloc_of(target)
        self._note_writes(alloc or GLOBAL)
        if alloc is not None:
            old = self.read(self._private_views[alloc])
            self.fill(alloc, boxes.written(space, old, target, element))
        elif boxes.ZERO not in target.shape:
            (offset,), shape = boxes.place_in_buffer(space, target), target.shape
            arrays = (boxes.array(space, Tile(shape, each)) for each in (offset, element))
            head = head_of(heads.Scatter, None, len(shape), target.element_type)
            self.event(head, target.identity, *arrays)
            self.stores.append(target)

    def _note_writes(self, *cells: Cell) -> None:
        self.reads_stale |= any((_alloc_of(x) or GLOBAL) in cells for x in self.snapshots.values())

    def write_off(self, view: Memref) -> None:
        """Make all of a private alloc poison."""
        assert isinstance(view.buffer, Value)
        shape = self._private_views[view.buffer].shape
        self.fill(view.buffer, Tile(shape, poison(view.element_type)))

    def overwrite(self, alloc: Value) -> None:
        """Make what a private alloc holds an unknown function of what it held."""
        held = self.read(self._private_views[alloc])
        left = self.opaque("overwritten", [self.memory[alloc]], shape_of(alloc))
        self.fill(alloc, held._replace(element=self.space.element(left)))

    def fill(self, alloc: Value, contents: Tile) -> None:
        """Replace all that a private alloc holds."""
        type_: Any = alloc.type
        tensor = TensorType(type_.shape, type_.element, None)
        self.memory[alloc] = packed(self.space, contents, tensor)


def _step(run: Run, op: Op) -> None:
    assert isinstance(run, MemrefRun)
    run.step(op)


def may_be_called(module: Module, name: str) -> bool:
    """Whether an op of the module calls the function, or names it and so may take its address."""
    symbol = re.compile(rf"(?<![\w$.]){re.escape(name)}(?![\w$.])")
    forms = (form for form in module.forms if not form.spec.known)
    texts = (spell(value) for form in forms for value in form.attributes.values())
    return name in called_functions(module) or any(map(symbol.search, texts))


def _passes_on_tensor(op: Op) -> bool:
    """Whether the op may give a tensor that shares the buffer of one that it takes."""
    if isinstance(op.form.meaning, Yield):
        return bool(op.operands)
    is_computed = isinstance(op.form.meaning, Map)
    return not is_computed and any(not isinstance(x.type, ScalarType) for x in op.results)


def _assumes(op: Op) -> bool:
    return isinstance(op.form.meaning, Assume) and not unread(op.form)


def _may_stop(op: Op) -> bool:
    """Whether an op that is not run may end the program: by itself, in a region or in a callee."""
    return any(
        form.spec.may_stop
        or isinstance(form.meaning, Call)
        or (form.spec.may_be_pure and form.effect)
        for form in (inner.form for inner in op.walk())
    )


def _may_free(op: Op) -> bool:
    """Whether the op is, or holds, code that is not modelled and is given a memref."""
    return any(
        _may_stop(inner) and (isinstance(value.type, MemRefType) or value.type is UNPRINTED)
        for inner in op.walk()
        for value in inner.operands
    )


def _alloc_of(view: Memref) -> Value | None:
    return view.buffer if isinstance(view.buffer, Value) else None
