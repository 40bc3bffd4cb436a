"""The synchronous form of a module: the same stores, with no asynchronous op, ring or partition.

Each copy and dot happens where it is issued. Each buffer becomes a row of tensors that shifts on
each write, and that loops carry. Partitions become one program, in the order that was explored.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.ir.module import Block, Form, Module, Op, Value
from verifier.ir.types import I1, MemDescType, shape_of
from verifier.ops.attributes import claims, unread
from verifier.ops.builder import Builder, operands_by_role
from verifier.ops.conduct import Orders, conduct_of
from verifier.ops.functions import called_functions
from verifier.ops.meanings.asynchronous import Await, Fence, Issue
from verifier.ops.meanings.control_flow import Assert, Fork, ForkInScope, Print
from verifier.ops.meanings.on_memory import Allocate
from verifier.ops.meetings import counts_threads, may_name_thread, run_by, stranded_barriers
from verifier.ops.signature import TOKEN
from verifier.ops.spec import Effect
from verifier.prover.protocol.accesses import Accesses, Rows
from verifier.prover.protocol.ages import rings_of
from verifier.prover.protocol.analysis import Doubt, Sound, analyse
from verifier.prover.protocol.dead_code import without_dead_code
from verifier.prover.protocol.footprints import (
    footprint,
    is_asynchronous,
    is_in_protocol,
    is_thread_barrier,
    only_orders,
    picks_slot,
)
from verifier.prover.protocol.merging import merged
from verifier.prover.protocol.poison import unseen_poison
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
from verifier.prover.protocol.rings import UNDER


class Synchronous(NamedTuple):
    """A module that does the same as the one it comes from, under these assumptions."""

    module: Module
    assumptions: frozenset[Assumption] = frozenset()
    awaits_pipeliner: bool = False


@remembered(4)
def synchronous(module: Module, keeps_lanes: bool) -> Synchronous | Doubt:
    """A module with no asynchrony and no ring is its own synchronous form.

    Unless it `keeps_lanes`, the lanes that a copy skips are poison. That suits only an after.
    """
    forms = {form for form in module.forms if is_asynchronous(form) or picks_slot(form)}
    if not forms:
        return Synchronous(module)
    if stranded := stranded_barriers(module):
        return Doubt(min(stranded, key=lambda op: op.line), "may wait for warps that never come")
    rewritten: dict[Op, Op] = {}
    awaits_pipeliner = False
    assumptions: frozenset[Assumption] = frozenset()
    for function in module.functions.values():
        if forms.isdisjoint(op.form for op in function.walk()):
            continue
        if doubt := _tied_to_its_partition(function, module):
            return doubt
        if isinstance(sound := analyse(module, function), Doubt):
            return sound
        if sound.obstacle:
            return sound.obstacle
        try:
            rewritten[function] = _Rewriter(module, sound, keeps_lanes).function()
        except UndecidedError as error:
            return Doubt(error.op, error.reason)
        assumptions |= sound.assumptions
        awaits_pipeliner |= sound.awaits_pipeliner
    root = _with_functions(module.root, rewritten)
    form = Module(root, module.source, list(root.walk()), [], module.is_implied)
    return Synchronous(form, assumptions, awaits_pipeliner)


def _tied_to_its_partition(function: Op, module: Module) -> Doubt | None:
    """Why an op in a partition may act otherwise than it would in one program.

    A scalar op that is `placed` may read its warp's number, and has no layout that names its warps.
    """
    forks = [op for op in function.walk() if isinstance(op.form.meaning, Fork | ForkInScope)]
    for fork in forks:
        runs = (run_by((op for b in region for op in b.ops), module) for region in fork.regions)
        sides = [{op.form for op in ops} for ops in runs]
        if sum(any(isinstance(form.meaning, Print) for form in side) for side in sides) > 1:
            return Doubt(fork, "prints from several partitions, in an order that is not fixed")
        for one, other in permutations(sides, 2):
            if any(map(_is_global_barrier, one)) and _may_need_barrier(other):
                return Doubt(fork, "has a barrier in one partition that another's stores may need")
    for op in sorted(run_by(forks, module), key=lambda op: op.line):
        form = op.form
        is_scalar = not any(map(shape_of, form.operand_types + form.result_types))
        if form.spec.known and form.spec.placed and not form.spec.effect and is_scalar:
            return Doubt(op, "may depend on which warps run its partition")
        if counts_threads(form):
            return Doubt(op, "has its effect once for each thread of its partition")
        if isinstance(form.meaning, Assert):
            return Doubt(op, "does not stop the other partitions in time")
    return None


def _is_global_barrier(form: Form) -> bool:
    return isinstance(form.meaning, Fence) and not _orders_only_buffers(form)


def _may_need_barrier(forms: Iterable[Form]) -> bool:
    """Whether the ops write global memory, and not only a copy engine accesses it."""
    accesses = [each for each in map(footprint, forms) if each and each.on_global]
    writes = any(each.on_global is Effect.WRITES_GLOBAL for each in accesses)
    return writes and any(each.descriptor is None for each in accesses)


def _with_functions(op: Op, functions: dict[Op, Op]) -> Op:
    if op in functions or "function_type" in op.form.attributes:
        return functions.get(op, op)
    regions = tuple(
        [
            replace(block, ops=[_with_functions(inner, functions) for inner in block.ops])
            for block in region
        ]
        for region in op.regions
    )
    return replace(op, regions=regions)


def _stays(value: Value) -> bool:
    return value.type is not TOKEN and not isinstance(value.type, MemDescType)


def _staying(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if _stays(value)]


def _orders_only_buffers(form: Form) -> bool:
    is_fence = isinstance(form.meaning, Fence)
    is_local = not form.spec.effect & Effect.GLOBAL or conduct_of(form).before is Orders.LOCAL
    return is_fence and is_local


def _check_nothing_is_lost(node: Node) -> None:
    """The attributes of ops that the rewrite drops or builds anew must all be understood."""
    if isinstance(node, Step):
        form = node.op.form
        ops = [node.op] * (is_in_protocol(form) and not footprint(form))
    else:
        ends = [block.ops[-1] for op in node.ops for block in op.blocks]
        ops = [*node.ops[not isinstance(node, Partitions) :], *ends]
    for op in ops:
        hints = claims(op.form.attributes) if _staying(op.results) else []
        if attributes := [*unread(op.form), *hints]:
            raise UndecidedError(op, f"has the attribute {attributes[0][0]}, which is not modelled")


class _Rewriter:
    def __init__(self, module: Module, sound: Sound, keeps_lanes: bool) -> None:
        skeleton = sound.skeleton
        self._function = skeleton.program.function
        self._body = merged(skeleton.program.body, sound.delays)
        self._module = module
        self._sites = {at: x for at, x in sound.sites.items() if keeps_lanes or at[1] != UNDER}
        name = self._function.form.attributes.get("sym_name")
        self._unsure = unseen_poison(skeleton, name in called_functions(module))
        self._skeleton = skeleton
        # The new branches and loops of which the explorer has shown that no poison decides them
        self._explored: set[Op] = set()
        self._rings = rings_of(self._sites, skeleton.program.definitions)
        self._accesses = Accesses(skeleton, self._sites, self._rings, module)
        self._aliases: dict[Value, Value] = {}
        self._keeps_barriers = False

    def function(self) -> Op:
        """Barriers for buffers go too, unless one may stand where not all threads come."""
        if any(map(may_name_thread, self._module.forms)):
            function = self._rewritten(keeps_barriers=True)
            if called_functions(self._module) or any(
                may_name_thread(op.form) for op in function.walk()
            ):
                return function
        return self._rewritten(keeps_barriers=False)

    def _rewritten(self, keeps_barriers: bool) -> Op:
        self._keeps_barriers = keeps_barriers
        (block,) = self._function.regions[0]
        if not all(map(_stays, block.ops[-1].operands)):
            raise UndecidedError(block.ops[-1], "returns a buffer or a token")
        out = Builder(self._function.line)
        rows = {
            buffer: [out.poison(ring.type)] * ring.length for buffer, ring in self._rings.items()
        }
        self._block(self._body, out, rows)
        body = without_dead_code(replace(block, ops=out.ops), self._aliases, self._explored)
        return replace(self._function, regions=([body],))

    def _block(self, nodes: Sequence[Node], out: Builder, rows: Rows) -> None:
        for node in nodes:
            out.line = node.op.line
            _check_nothing_is_lost(node)
            if isinstance(node, Step):
                self._step(node.op, out, rows)
            elif isinstance(node, Partitions):
                self._aliases |= dict(node.captures)
                self._aliases |= dict(zip(node.results, node.yielded(0), strict=True))
                self._block(node.blocks[0], out, rows)
            else:
                self._compound(node, out, rows)

    def _step(self, op: Op, out: Builder, rows: Rows) -> None:
        meaning, effects = op.form.meaning, footprint(op.form)
        if self._unsure and is_in_protocol(op.form):
            self._keep_poison(self._steering(op), out)
        if isinstance(meaning, Allocate):
            if ring := self._rings.get(op.results[0]):
                row = rows[op.results[0]] = [out.poison(ring.type)] * ring.length
                if meaning.value is not None:
                    row[0] = out.convert(op.operands[meaning.value], out.value(ring.type))
        elif isinstance(meaning, Await) and meaning.gives_operands:
            self._aliases |= dict(zip(op.results, op.operands, strict=True))
        elif is_in_protocol(op.form):
            if effects:
                self._accesses.rewrite(op, effects, out, rows)
        elif all(map(_stays, op.operands + op.results)):
            is_kept = self._keeps_barriers and is_thread_barrier(op.form)
            out.ops += [op] * (is_kept or not _orders_only_buffers(op.form))
        elif op.form.spec.effect or _staying(op.results):
            raise UndecidedError(op, "has a token, and is not modelled")

    def _steering(self, op: Op) -> list[Value]:
        """The operands on whose poison the op is undefined, though its rewrite may not use them."""
        meaning, effects = op.form.meaning, footprint(op.form)
        if only_orders(op.form):
            return op.operands
        is_view = any(isinstance(value.type, MemDescType) for value in op.results)
        if is_view and not self._unsure.isdisjoint(self._skeleton.uses(op)):
            raise UndecidedError(op, "takes a slot that may be poison")
        if not (effects and isinstance(meaning, Issue)):
            return []
        predicates = effects.predicate, *(arrival.predicate for arrival in meaning.arrivals)
        return [op.operands[n] for n in predicates if n is not None]

    def _keep_poison(self, dropped: Iterable[Value], out: Builder) -> None:
        """An empty branch on each stays, and is undefined on poison as the dropped op was."""
        for value in filter(self._unsure.__contains__, dropped):
            condition = value if value.type is I1 else out.is_nonzero(value)
            out.choice(condition, [], *(Builder(out.line).block([], []) for _ in range(2)))

    def _written_in(self, node: Compound) -> list[Value]:
        """The buffers whose rows the node may change, in the order of their allocations."""
        written = set()
        for step in walk([node]):
            effects = footprint(step.op.form) if isinstance(step, Step) else None
            if effects and effects.write is not None and (step.op, effects.write) in self._sites:
                written.add(self._sites[step.op, effects.write].view.allocation)
            written.update(step.op.results[:1])
        return sorted(written & self._rings.keys(), key=lambda buffer: buffer.line)

    def _compound(self, node: Compound, out: Builder, rows: Rows) -> None:
        buffers, op = self._written_in(node), node.op
        # Only the first of merged ops gives the new one its condition or its bounds.
        dropped = [value for other in node.ops[1:] for value in self._skeleton.uses(other)]
        self._keep_poison(() if isinstance(node, WhileLoop) else dropped, out)

        def flat(rows: Rows) -> list[Value]:
            return [value for buffer in buffers for value in rows[buffer]]

        def renewed() -> Rows:
            return rows | {b: [out.value(value.type, b.name) for value in rows[b]] for b in buffers}

        def block(number: int, arguments: Sequence[Value] | None) -> Block:
            inner, builder = dict(rows) if arguments is None else renewed(), Builder(op.line)
            arguments = [] if arguments is None else [*_staying(arguments), *flat(inner)]
            self._block(node.blocks[number], builder, inner)
            yielded, builder.line = [*_staying(node.yielded(number)), *flat(inner)], op.line
            if not isinstance(node, WhileLoop) or number:
                return builder.block(arguments, yielded)
            test = op.regions[0][0].ops[-1]
            self._keep_poison(dropped, builder)
            builder.add(test.name, {"condition": node.conditions[:1], "values": yielded})
            return Block("", arguments, builder.ops)

        operands = operands_by_role(op)
        if isinstance(node, Choice):
            blocks = [block(0, None), block(1, None)]
        elif isinstance(node, Loop):
            self._aliases |= dict.fromkeys(node.counters[1:], node.counters[0])
            blocks = [block(0, [node.counters[0], *node.carried])]
        else:
            blocks = [block(number, node.arguments(number)) for number in (0, 1)]
        if isinstance(node, Loop | WhileLoop):
            operands["inits"] = [*_staying(node.inits), *flat(rows)]
        rows |= renewed()
        new = out.add(
            op.name, operands, [*_staying(node.results), *flat(rows)], op.form.attributes, blocks
        )
        if op in self._skeleton.kept and self._unsure.isdisjoint(self._skeleton.uses(op)):
            self._explored.add(new)
