"""The control skeleton of a function: the ops and values on which its protocol depends."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from math import lcm

from verifier.core.caches import remembered
from verifier.ir.attributes import Phrase
from verifier.ir.module import Form, Op, Value
from verifier.ir.types import I1, ScalarType, TensorType, shape_of
from verifier.ops import scalars
from verifier.ops.meanings.asynchronous import (
    Arrive,
    Await,
    AwaitPhase,
    CreateAref,
    ExitAref,
    InvalidateBarrier,
    Issue,
    Queue,
    ViewAref,
)
from verifier.ops.meanings.on_memory import MoveDescriptor, Read, Slice
from verifier.ops.meanings.on_tensors import Constant, Map, Select, scalar_of
from verifier.ops.meetings import exchanges_between_warps, is_thread_number
from verifier.prover.protocol.arithmetic import CASTS, EQUALITIES, division, wrapped
from verifier.prover.protocol.footprints import (
    AREF_MEANINGS,
    buffers_of,
    footprint,
    is_in_protocol,
    is_thread_barrier,
    mask_of_poison,
    may_stop,
    orders_all_memory,
    picks_slot,
    shifts_warps,
)
from verifier.prover.protocol.invalidations import timely_waits
from verifier.prover.protocol.origins import Origins
from verifier.prover.protocol.program import (
    Choice,
    Compound,
    Loop,
    Node,
    Partitions,
    Program,
    Step,
    UndecidedError,
    WhileLoop,
    walk,
)

_LARGEST_MODULUS = 64


@remembered(50_000)
def constant_of_form(form: Form) -> int | None:
    """The value of an integer constant."""
    value = form.meaning.value if isinstance(form.meaning, Constant) else None
    value = value.parts[0] if isinstance(value, Phrase) else value
    type_ = form.result_types[0] if form.result_types else None
    if isinstance(value, int) and isinstance(type_, ScalarType) and not type_.is_float:
        return wrapped(int(value), type_.width)
    return None


@remembered(50_000)
def followed_operands(form: Form, obeys_tokens: bool) -> tuple[int, ...]:
    """The operands whose values a run of the skeleton needs, to run the op."""
    meaning, types = form.meaning, form.operand_types
    wanted: list[int | None] = list(buffers_of(form))
    match meaning:
        case Map() if all(each.is_integer for each in types + form.result_types):
            return tuple(range(len(types)))
        case Select() if types[0] is I1:
            return (0,) if isinstance(types[-1], TensorType) else (0, 1, 2)
        case Await(gives_operands=False, queue=Queue()):
            wanted = list(range(len(types))) if obeys_tokens or meaning.obeys_tokens else []
        case Await():
            wanted = []
        case AwaitPhase():
            wanted = [meaning.barrier, meaning.phase, meaning.predicate]
        case Arrive():
            wanted = [meaning.barrier, meaning.predicate]
        case Slice():
            wanted += meaning.indices
        case Read():
            wanted.append(mask_of_poison(form))
        case MoveDescriptor():
            wanted = [meaning.descriptor, meaning.predicate]
        case ExitAref() | ViewAref():
            wanted = [0, meaning.token]
        case Issue():
            wanted += [arrival.predicate for arrival in meaning.arrivals]
    if isinstance(meaning, AREF_MEANINGS):
        wanted.append(0)
    if effects := footprint(form):
        wanted += [effects.predicate, effects.use]
        if isinstance(meaning, Issue) and meaning.queue is Queue.TRANSFERS:
            wanted.append(effects.descriptor)
    return tuple(dict.fromkeys(n for n in wanted if n is not None and n < len(types)))


@remembered(50_000)
def _reaches_outside(form: Form) -> bool:
    return footprint(form) is not None or orders_all_memory(form) or may_stop(form)


class Skeleton:
    """The part of a function that its protocol depends on.

    `needed` are the values that a run follows, and `kept` the ops that it runs.

    products: the values that may be the result of a dot that is still pending
    with_accesses: the steps whose regions may access any global memory, or end the program
    counted_in_instructions: the queues on which some wait counts machine instructions
    """

    def __init__(self, function: Op, obeys_tokens: bool) -> None:
        self.program = program = Program(function)
        self.obeys_tokens = obeys_tokens
        self.origins = Origins(program)
        self.needed: set[Value] = set()
        self.kept: set[Op] = set()
        self._uses: dict[Op, list[Value]] = {}
        self._owners: dict[Value | Op, Compound] = {}
        self._compounds = [node for node in walk(program.body) if isinstance(node, Compound)]
        for node in self._compounds:
            arguments = [v for region in node.op.regions if region for v in region[0].arguments]
            inner = [each.op for block in node.blocks for each in block]
            self._owners |= dict.fromkeys((*arguments, *node.results, *inner), node)
        self.has_partitions = any(isinstance(node, Partitions) for node in self._compounds)
        self.products = self._pending_products()
        self.has_skew = any(shifts_warps(step.op.form) for step in program.steps)
        self.with_accesses: set[Op] = set()
        for node in self._compounds:
            if isinstance(node, Partitions) and not self.products.isdisjoint(node.op.operands):
                raise UndecidedError(node.op, "captures a product that may be pending")
        wanted: list[Value] = []
        for step in program.steps:
            op = step.op
            if op.regions:
                self._enter(op)
            is_barrier = self.has_skew and is_thread_barrier(op.form)
            if is_in_protocol(op.form) or is_barrier or not self.products.isdisjoint(op.operands):
                self._keep(op, wanted)
        self._follow(wanted)
        waits = {op.form.meaning for op in self.kept}
        self.counted_in_instructions = {
            w.queue for w in waits if isinstance(w, Await) and w.instructions is not None
        }

    def _enter(self, op: Op) -> None:
        """Takes note of what the regions of a step hold, since no run enters them."""
        for inner in op.walk():
            is_captured = inner is not op and not self.products.isdisjoint(inner.operands)
            if is_captured or is_in_protocol(inner.form):
                raise UndecidedError(op, "has a region that is not modelled")
            if _reaches_outside(inner.form):
                self.with_accesses.add(op)

    def _pending_products(self) -> set[Value]:
        program, found = self.program, set()
        for value, op in program.definitions.items():
            if isinstance(op.form.meaning, Issue) and op.form.meaning.queue is Queue.DOTS:
                found.add(value)
        selects = {
            v: op for v, op in program.definitions.items() if isinstance(op.form.meaning, Select)
        }
        return self._downstream(found, [op for op in selects.values() if op.operands[0].type is I1])

    def _downstream(self, found: set[Value], through: Iterable[Op] = ()) -> set[Value]:
        """The values, and those to which they may be handed on, or go `through` these ops."""
        if not found:
            return found
        flows = self._flows(through)
        while more := {v for v, sources in flows if v not in found and found.intersection(sources)}:
            found |= more
        return found

    def _upstream(self, values: set[Value], through: Iterable[Op]) -> set[Value]:
        """The values, and those that may be handed on to them, or go `through` these ops."""
        found, flows = set(values), self._flows(through)
        while more := {v for target, sources in flows if target in found for v in sources} - found:
            found |= more
        return found

    def _flows(self, through: Iterable[Op]) -> list[tuple[Value, list[Value]]]:
        return [*self.program.sources.items(), *((op.results[0], op.operands) for op in through)]

    def _keep(self, op: Op, wanted: list[Value]) -> None:
        if op in self.kept:
            return
        self.kept.add(op)
        wanted += self.uses(op)
        if owner := self._owners.get(op):
            self._keep(owner.op, wanted)

    def uses(self, op: Op) -> list[Value]:
        """The values that a run needs, to run a step or to decide where a compound goes."""
        if op not in self._uses:
            self._uses[op] = self._used_by(op)
        return self._uses[op]

    def _used_by(self, op: Op) -> list[Value]:
        if op.regions and (node := self._node_of.get(op)):
            if isinstance(node, WhileLoop):
                return node.conditions
            return op.operands[: 3 if isinstance(node, Loop) else isinstance(node, Choice)]
        followed = [op.operands[n] for n in followed_operands(op.form, self.obeys_tokens)]
        return followed + [value for value in op.operands if value in self.products]

    @cached_property
    def _node_of(self) -> dict[Op, Compound]:
        return {node.op: node for node in self._compounds}

    def _follow(self, wanted: list[Value]) -> None:
        program = self.program
        while wanted:
            if (value := wanted.pop()) in self.needed:
                continue
            self.needed.add(value)
            sources = program.sources.get(value, [])
            is_product = isinstance(value.type, TensorType)
            wanted += [source for source in sources if not is_product or source in self.products]
            if op := program.definitions.get(value):
                if is_thread_number(op.form):
                    raise UndecidedError(op, "makes the threads take different ways")
                if constant_of_form(op.form) is None:
                    self._keep(op, wanted)
            elif owner := self._owners.get(value):
                self._keep(owner.op, wanted)

    @cached_property
    def stepped(self) -> set[Op]:
        """The ops of a run. Accesses to global memory count as if they always ran."""
        ops, has_skew = (step.op for step in self.program.steps), self.has_skew
        seen = (
            op
            for op in ops
            if _reaches_outside(op.form) or (has_skew and exchanges_between_warps(op.form))
        )
        return {*self.kept, *self.with_accesses, *seen}

    def pruned(self, nodes: Iterable[Node]) -> list[Node]:
        """The nodes that a run needs."""
        kept: list[Node] = []
        for node in nodes:
            if isinstance(node, Step):
                kept += [node] * (node.op in self.stepped)
            elif isinstance(node, Partitions) or not self.kept.isdisjoint(node.ops):
                kept.append(replace(node, blocks=[self.pruned(block) for block in node.blocks]))
            else:
                kept += [inner for block in node.blocks for inner in self.pruned(block)]
        return kept

    @cached_property
    def deadlines(self) -> dict[Op, list[Op]]:
        """For an op, the invalidations whose last arrivals must be known once it has run."""
        found: dict[Op, list[Op]] = {}
        if any(isinstance(op.form.meaning, InvalidateBarrier) for op in self.kept):
            owners = self.program.function, *(node.op for node in self._compounds)
            for end, waits in timely_waits(owners).items():
                found.setdefault((end, *waits)[-1], []).append(end)
        return found

    def slots(self, buffer: Value) -> int:
        """How many slots an allocation has."""
        return (*shape_of(buffer.type), 1)[0] if self.origins.root(buffer) in self._rings else 1

    @cached_property
    def _rings(self) -> set[Value]:
        ops = (op for op in self.kept if op.operands)
        cut = (op for op in ops if picks_slot(op.form) or isinstance(op.form.meaning, CreateAref))
        return {self.origins.root(op.operands[0]) for op in cut}

    def constant(self, value: Value) -> int | None:
        """The value, if it is an integer constant or a cast of one."""
        while len(sources := self.program.sources.get(value, [])) == 1:
            value = sources[0]
        op = self.program.definitions.get(value)
        if op and scalar_of(op.form) in CASTS:
            known = self.constant(op.operands[0])
            return known if known and 0 < known <= _LARGEST_MODULUS else None
        return constant_of_form(op.form) if op else None

    def is_bit(self, value: Value) -> bool:
        """Whether the value is a boolean, or the lowest bit of an integer."""
        op = None if value.type is I1 else self.program.definitions.get(value)
        is_masked = (
            op and scalar_of(op.form) is scalars.AND and 1 in map(self.constant, op.operands)
        )
        return value.type is I1 or bool(is_masked)

    @cached_property
    def moduli(self) -> dict[Value, int]:
        """The integers that slots and parities are computed from, other than by a comparison.

        Each has the number modulo which it counts, or 1 if it is not divided on the way.
        """
        found: dict[Value, int] = {}
        wanted: list[tuple[Value, int]] = []
        for op in [step.op for step in self.program.steps if step.op in self.kept]:
            match op.form.meaning:
                case Slice(indices=indices):
                    wanted += [(op.operands[index], 1) for index in indices]
                case AwaitPhase(phase=phase):
                    wanted.append((op.operands[phase], 1))
        while wanted:
            value, modulus = wanted.pop()
            modulus = lcm(modulus, found.get(value, 1))
            if modulus != found.get(value) and modulus <= _LARGEST_MODULUS:
                found[value] = modulus
                wanted += self._operands_modulo(value, modulus)
        return found

    @property
    def divides(self) -> bool:
        """Whether a slot or a parity comes from a division."""
        return any(modulus > 1 for modulus in self.moduli.values())

    def _operands_modulo(self, value: Value, modulus: int) -> list[tuple[Value, int]]:
        op, sources = self.program.definitions.get(value), self.program.sources.get(value, [])
        if op and isinstance(op.form.meaning, Select):
            sources = op.operands[1:]
        elif op and (scalar := scalar_of(op.form)) and scalar not in scalars.COMPARISONS:
            sources = op.operands
            if divided := division(scalar, self.constant(op.operands[-1]) or 0):
                modulus = divided[0] * (1 if divided[1] else modulus)
            elif scalar is scalars.TRUNCATE and value.type is I1:
                modulus = 2
        return [(source, modulus) for source in sources]

    @cached_property
    def counts(self) -> set[Value]:
        """The integers computed from a carried value that is only compared, as a fused loop's."""
        carried = {
            value
            for node in self._compounds
            if isinstance(node, Loop | WhileLoop)
            for value in (node.carried if isinstance(node, Loop) else node.arguments(0))
            if value in self.needed and value.type.is_integer and value.type is not I1
        }
        results = self.program.definitions.items()
        arithmetic = [op for value, op in results if value in self.needed and value.type is not I1]
        found = self._downstream(carried - self.moduli.keys(), arithmetic)
        computed = (found & self.program.definitions.keys()) - self.moduli.keys()
        # What no loop carries cannot grow, as the bounds of an inner loop that starts at a count.
        return self._downstream(computed & self._upstream(carried, arithmetic)) - self.moduli.keys()

    @cached_property
    def limits(self) -> list[Value]:
        """The values that `counts` are tested to equal."""
        tests = [op for op in self.kept if scalar_of(op.form) in EQUALITIES]
        tests = [op for op in tests if not self.counts.isdisjoint(op.operands)]
        return [value for op in tests for value in op.operands if value not in self.counts]
