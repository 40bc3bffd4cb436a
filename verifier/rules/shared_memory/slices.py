"""Which ops of a module a walk must run, and which of their operands it must know."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op, Region, Value
from verifier.ir.types import DescriptorType, MemDescType, PointerType
from verifier.ops.conduct import INERT, conduct_of
from verifier.ops.meanings import control_flow, on_memory, on_tensors
from verifier.ops.meetings import run_by
from verifier.ops.spec import Effect
from verifier.rules.shared_memory import numbers
from verifier.rules.shared_memory.allocations import has_scratch
from verifier.rules.shared_memory.control import ControlGraph, counter_of, slice_graph
from verifier.rules.shared_memory.emitter import pointers_of


class Depth(Enum):
    """Which integers a walk follows."""

    CONSTANTS = auto()
    INDICES = auto()  # those that pick a buffer of a ring
    RUN = auto()  # those too that decide a branch, a predicate or an address


class Treatment(Enum):
    """What a walk does with an op."""

    EVENT = auto()
    VIEW = auto()
    CHOOSE = auto()  # between two buffers
    CALL = auto()
    FORK = auto()
    COMPUTE = auto()
    PROMISE = auto()
    GLOBAL = auto()  # an access through pointers
    OPAQUE = auto()


_ALWAYS = (Treatment.EVENT, Treatment.CALL, Treatment.FORK)
_ENTERED = control_flow.Forwarding | control_flow.Function | control_flow.Container
_ON_BUFFERS = (*_ALWAYS, Treatment.VIEW, Treatment.CHOOSE)


@remembered()
def step_of(form: Form) -> Treatment:
    meaning = form.meaning
    gives_buffer = any(isinstance(type_, MemDescType) for type_ in form.result_types)
    if isinstance(meaning, control_flow.Call):
        return Treatment.CALL
    if isinstance(meaning, control_flow.Fork | control_flow.ForkInScope):
        return Treatment.FORK
    if gives_buffer and form.spec.effect is Effect.PURE and len(form.result_types) == 1:
        if isinstance(meaning, on_tensors.Select):
            return Treatment.CHOOSE
        if form.operand_types and isinstance(form.operand_types[0], MemDescType):
            return Treatment.VIEW
    if conduct_of(form) is not INERT or has_scratch(form) or isinstance(meaning, on_memory.Free):
        return Treatment.EVENT
    if isinstance(meaning, control_flow.Assume | control_flow.Assert):
        return Treatment.PROMISE
    if pointers_of(form):
        return Treatment.GLOBAL
    return Treatment.COMPUTE if numbers.is_computed(form) else Treatment.OPAQUE


@remembered()
def _may_matter(form: Form, depth: Depth, with_global: bool) -> bool:
    """Whether a walk over all runs may need the op. Where it leaves one out, it knows no result."""
    step = step_of(form)
    if step is not Treatment.COMPUTE:
        return step in _ON_BUFFERS or (with_global and step is Treatment.GLOBAL)
    result = form.result_types[0]
    if isinstance(result.scalar, PointerType):
        return with_global
    is_followed = depth is Depth.INDICES or isinstance(form.meaning, on_tensors.Constant)
    return is_followed and result.is_integer


@remembered(4)
def unwalked_region(module: Module) -> Op | None:
    """An op that uses a buffer or scratch, or orders accesses, in a region which no walk enters."""
    for op in module.region_ops:
        if not isinstance(op.form.meaning, _ENTERED):
            inner = run_by((each for block in op.blocks for each in block.ops), module)
            if any(_uses_memory(each.form) for each in inner):
                return op
    return None


@remembered()
def _uses_memory(form: Form) -> bool:
    is_lifetime = isinstance(form.meaning, on_memory.Allocate | on_memory.Free)
    return is_lifetime or has_scratch(form) or conduct_of(form)._replace(may_order=False) != INERT


class Slicer:
    """The graphs of a module's regions at one depth, with global accesses if `with_global`.

    `moduli` has the constants by which the graphs take remainders.
    """

    def __init__(self, module: Module, depth: Depth, with_global: bool = False) -> None:
        self.module, self.depth, self.with_global = module, depth, with_global
        self.moduli: set[int] = set()
        self._graphs: dict[int, ControlGraph] = {}

    def graph(self, region: Region) -> ControlGraph:
        if id(region) not in self._graphs:
            graph = self._graphs[id(region)] = ControlGraph(region, self._is_kept)
            slice_graph(graph, self._needs, self._tested, self._is_followed)
        return self._graphs[id(region)]

    def _is_kept(self, op: Op) -> bool:
        return self.depth is Depth.RUN or _may_matter(op.form, self.depth, self.with_global)

    def _is_followed(self, value: Value) -> bool:
        type_ = value.type
        if isinstance(type_.scalar, PointerType):
            return self.with_global
        if isinstance(type_, MemDescType):
            return True
        if self.depth is Depth.RUN:
            return isinstance(type_, DescriptorType) or type_.scalar.is_integer
        return type_.is_integer and (self.depth is Depth.INDICES or self._is_constant(value))

    def _is_constant(self, value: Value) -> bool:
        definition = self.module.definitions.get(value)
        return definition is not None and isinstance(definition.form.meaning, on_tensors.Constant)

    def _needs(self, op: Op, live: set[Value]) -> list[Value] | None:
        step, operands = step_of(op.form), op.operands
        is_run = self.depth is Depth.RUN
        if step is Treatment.FORK:
            # The first region also sees the values outside it.
            graphs = [self.graph(region) for region in op.regions if region]
            operands = [*operands, *(value for graph in graphs for value in graph.nodes[0].live)]
        elif step in (Treatment.EVENT, Treatment.GLOBAL) and (
            step is Treatment.EVENT or self.with_global
        ):
            return self._accessed(op)
        elif step is Treatment.PROMISE:
            return operands if is_run and operands[0].type.is_integer else None
        elif step is not Treatment.CALL and live.isdisjoint(op.results):
            return None
        elif step in (Treatment.OPAQUE, Treatment.GLOBAL):
            return []
        elif isinstance(op.form.meaning, on_tensors.Map) and self._is_constant(operands[-1]):
            last = numbers.compute(self.module.definitions[operands[-1]].form, ())
            self.moduli.add(numbers.modulus_of(op.form.meaning.op, last) or 1)
        return [value for value in operands if self._is_followed(value)]

    def _accessed(self, op: Op) -> list[Value]:
        is_run = self.depth is Depth.RUN
        needed = [value for value in op.operands if isinstance(value.type, MemDescType)]
        predicates = [use.predicate for use in conduct_of(op.form).uses]
        for predicate in (op.operands[n] for n in predicates if n is not None):
            if is_run or self._is_constant(predicate):
                needed.append(predicate)
        if self.with_global and (place := pointers_of(op.form)):
            needed += [op.operands[n] for n in (place if is_run else place[:1]) if n is not None]
        return needed

    def _tested(self, guard: Value | Op, anywhere: set[Value]) -> Iterable[Value]:
        if isinstance(guard, Op):
            return (counter_of(guard), guard.operands[1]) if self.depth is Depth.RUN else ()
        if self.depth is Depth.RUN or self._is_constant(guard):
            return (guard,)
        # A branch may wrap an index round, so its test is followed if that needs nothing new.
        definition = self.module.definitions.get(guard)
        if self.depth is Depth.CONSTANTS or definition is None:
            return ()
        is_free = all(
            value in anywhere or self._is_constant(value) for value in definition.operands
        )
        return (guard,) if is_free and step_of(definition.form) is Treatment.COMPUTE else ()
