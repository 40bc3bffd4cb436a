"""All that the explorer reads of a function, without names, lines or the ops that it skips.

The explorer does the same on two functions with equal fingerprints, so one run serves both.
Whatever a step comes to read of its op or its module must be added here, or to `gist`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from verifier.ir.module import Module, Op, Value
from verifier.ir.types import MemDescType
from verifier.ops.functions import called_functions
from verifier.ops.meanings.asynchronous import CreateAref
from verifier.ops.meanings.control_flow import For
from verifier.prover.protocol.arefs import Aref
from verifier.prover.protocol.footprints import AREF_MEANINGS, footprint, gist
from verifier.prover.protocol.program import Compound, Loop, Node, Partitions, Step
from verifier.prover.protocol.skeleton import Skeleton, constant_of_form
from verifier.targets import target_of


class Fingerprint:
    """Ops and values stand in it by the order in which they are met."""

    def __init__(self, module: Module, skeleton: Skeleton) -> None:
        self.module, self.skeleton = module, skeleton
        program = skeleton.program
        self._numbers: dict[Op | Value, int] = {program.function: 0, program.body[-1].op: 1}
        self._roots: dict[Value, int] = {}
        self._captured: dict[Value, Value] = {}
        self._key = (
            self._values(self._needed(program.function.regions[0][0].arguments)),
            self._block(program.body),
            gist(program.body[-1].op.form),
            program.function.form.attributes.get("sym_name") in called_functions(module),
            module.attributes.get("ttg.num-ctas", 1),
            (target := target_of(module)) and target.name,
            skeleton.obeys_tokens,
            skeleton.divides,
            # Which warps a skew leaves behind rests on layouts and on ops outside the skeleton.
            skeleton if skeleton.has_skew else None,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprint) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def twins_in(self, other: Fingerprint) -> dict[Any, Any]:
        """For each op and value, the one in its place in an equal fingerprint."""
        return dict(zip(self._numbers, other._numbers, strict=True))

    def _block(self, nodes: Sequence[Node]) -> tuple[Hashable, ...]:
        keys: list[Hashable] = []
        for node in nodes:
            if isinstance(node, Step):
                keys += [self._step(node)] if node.op in self.skeleton.stepped else []
            elif isinstance(node, Partitions) or node.op in self.skeleton.kept:
                keys.append(self._compound(node))
            elif inner := sum(map(self._block, node.blocks), ()):
                # Its steps run as if it were not there, but no other partition comes between them.
                keys.append((self._number(node.op), inner))
        return tuple(keys)

    def _step(self, step: Step) -> Hashable:
        op, skeleton, effects = step.op, self.skeleton, footprint(step.op.form)
        used = skeleton.uses(op)
        address = None if effects is None else effects.address
        return (
            (self._number(op), step.agent, gist(op.form)),
            (op in skeleton.kept, op in skeleton.with_accesses),
            tuple([self._value(x) if x in used else None for x in op.operands]),
            self._values(op.results),
            tuple(map(self._number, skeleton.deadlines.get(op, ()))),
            self._sources(op.results),
            None if address is None else self._origin(op.operands[address]),
            self._aref(op) if isinstance(op.form.meaning, AREF_MEANINGS) else None,
        )

    def _aref(self, op: Op) -> Hashable:
        if isinstance(op.form.meaning, CreateAref):
            return Aref.made_by(op, self.module)[1:], self._origin(op.results[0])
        turn = op.operands_in("stage") + op.operands_in("phase")
        return tuple(map(self._constant, turn)), self._origin(op.operands[0])

    def _compound(self, node: Compound) -> Hashable:
        op, meaning = node.op, node.op.form.meaning
        regions = [n for n, region in enumerate(op.regions) if region]
        if isinstance(node, Partitions):
            self._captured |= dict(node.captures)
            used = {operand for x, operand in node.captures if x in self.skeleton.needed}
            operands, arguments, regions = [x for x in op.operands if x not in used], [], [0]
        else:
            operands, arguments = op.operands, [x for n in regions for x in node.arguments(n)]
        return (
            (
                self._number(op),
                type(node).__name__,
                node.agent,
                tuple(getattr(node, "children", ())),
            ),
            isinstance(meaning, For) and meaning.is_unsigned,
            self._values(node.counters if isinstance(node, Loop) else ()),
            self._values(self._needed(operands)),
            tuple([self._values(self._needed(node.arguments(n))) for n in regions if arguments]),
            tuple(map(self._block, node.blocks)),
            self._values(self.skeleton.uses(op)),
            tuple([self._values(self._needed(node.yielded(n))) for n in regions]),
            self._sources([*arguments, *node.results]),
        )

    def _sources(self, values: Iterable[Value]) -> Hashable:
        """What is handed on to each of the values."""
        sources = self.skeleton.program.sources
        return tuple([self._values([x, *sources[x]]) for x in self._needed(values) if x in sources])

    def _needed(self, values: Iterable[Value]) -> list[Value]:
        return [value for value in values if value in self.skeleton.needed]

    def _values(self, values: Iterable[Value]) -> Hashable:
        return tuple(map(self._value, values))

    def _value(self, value: Value) -> Hashable:
        """A constant stands by its number, and a partition's argument by what it captures."""
        skeleton, type_ = self.skeleton, value.type
        if not (type_.is_integer or value in skeleton.needed or isinstance(type_, MemDescType)):
            return None
        is_bit = type_.is_integer and skeleton.is_bit(value)
        while value in self._captured:
            value = self._captured[value]
        if (constant := self._constant(value)) is not None:
            return type_, constant
        if value in self._numbers:
            return self._numbers[value], is_bit
        is_buffer = isinstance(type_, MemDescType)
        return (
            (self._number(value), is_bit),
            (self._origin(value), skeleton.slots(value)) if is_buffer else type_.erased,
            (value in skeleton.needed, value in skeleton.products, value in skeleton.counts),
            skeleton.moduli.get(value),
        )

    def _constant(self, value: Value) -> int | None:
        op = self.skeleton.program.definitions.get(value)
        return constant_of_form(op.form) if op else None

    def _number(self, met: Op | Value) -> int:
        return self._numbers.setdefault(met, len(self._numbers))

    def _origin(self, value: Value) -> Hashable:
        origins = self.skeleton.origins
        number = self._roots.setdefault(origins.root(value), len(self._roots))
        return number, origins.is_known(value)
