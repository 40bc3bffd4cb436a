"""Checks that each use of a descriptor finds its tensor map written, acquired and not overwritten.

A loop writes its maps to the same slot of scratch memory, or to a ring of slots. So the function is
run on all paths, with only what picks a slot known, until no new state turns up.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from verifier.ir.module import Op, Value
from verifier.ir.types import DescriptorType, MemDescType, PointerType, ScalarType
from verifier.ops.attributes import unread
from verifier.ops.families.descriptors import TENSORMAP_ACQUIRE
from verifier.ops.meanings import asynchronous, control_flow, on_memory, on_tensors
from verifier.ops.meanings.asynchronous import Queue, work_of
from verifier.prover.protocol.arithmetic import folder
from verifier.prover.protocol.program import (
    Choice,
    Loop,
    Node,
    Partitions,
    Program,
    Step,
    UndecidedError,
    WhileLoop,
    walk,
)
from verifier.prover.protocol.skeleton import constant_of_form

_MAP_BYTES = 128  # also its alignment
_MOST_STEPS = 400_000
_MOVES = control_flow.Identity | on_tensors.Reindex | on_tensors.Stack


class _Slot(NamedTuple):
    allocation: Op
    offset: int


class _Key(Enum):
    STORING = auto()  # the slots that a store in flight may still read
    PINNED = auto()  # those that went to an op whose end is not known


class _Map(NamedTuple):
    """What a slot holds, until it is read as a descriptor."""

    creation: Op | None
    is_acquired: bool = False


# A descriptor, or a tensor that is being loaded, has the slots that it needs. None is a lost one.
_Needs: TypeAlias = frozenset[_Slot | None]
_State: TypeAlias = dict[Value | _Slot | _Key, int | _Slot | _Map | _Needs]
_LOST: _Needs = frozenset([None])


class MapLifetimes:
    """Follows the tensor maps of one function through their slots.

    `creations` has the write that each reader must find.

    If `loads_are_late`, a load may read its map at any time until its tensor is used. `slice` has
    the ops that the address of a map is computed by.
    """

    def __init__(self, function: Op, creations: Mapping[Op, Op], loads_are_late: bool) -> None:
        self._program, self._creations = Program(function), creations
        self._loads_are_late, self._steps = loads_are_late, 0
        self._has_partitions = any(isinstance(n, Partitions) for n in walk(self._program.body))
        ops = (step.op for step in self._program.steps)
        pending = [op.operands[0] for op in ops if _names_a_slot(op)]
        self._followed: set[Value] = set()
        self.slice: set[Op] = set()
        while pending:
            if (value := pending.pop()) not in self._followed:
                self._followed.add(value)
                pending += self._program.sources.get(value, ())
                if op := self._program.definitions.get(value):
                    self.slice.add(op)
                    pending += op.operands

    def check(self) -> None:
        """Raises `UndecidedError` at the first op that may go wrong."""
        self._block(self._program.body, [{}])

    def _block(self, nodes: Sequence[Node], states: list[_State]) -> list[_State]:
        for node in nodes:
            self._steps += len(states)
            if self._steps > _MOST_STEPS:
                raise UndecidedError(node.op, "is reached with too many states of its tensor maps")
            if isinstance(node, Step):
                states = [after for state in states for after in self._step(node.op, state)]
            else:
                states = _distinct(end for state in states for end in self._compound(node, state))
        return states

    def _region(
        self,
        node: Choice | Loop | WhileLoop | Partitions,
        number: int,
        state: _State,
        targets: Sequence[Value],
    ) -> list[_State]:
        """The states after a region, in which `targets` have what it yields."""
        ends = self._block(node.blocks[number], [dict(state)])
        own = [value for block in node.op.regions[number] for value in block.values]
        return [self._bound(end, targets, node.yielded(number), own) for end in ends]

    def _bound(
        self,
        state: _State,
        targets: Sequence[Value],
        sources: Sequence[Value],
        dropped: Iterable[Value] = (),
    ) -> _State:
        gone = {*targets, *dropped}
        bound = {key: known for key, known in state.items() if key not in gone}
        for target, source in zip(targets, sources, strict=False):
            if source in state and (target in self._followed or type(state[source]) is not int):
                bound[target] = state[source]
        return bound

    def _compound(self, node: Node, state: _State) -> list[_State]:
        if isinstance(node, Choice):
            return self._choice(node, state)
        if isinstance(node, Partitions):
            states = [state]
            for number in reversed(range(len(node.blocks))):
                arguments = [a for a, _ in node.captures], [b for _, b in node.captures]
                starts = (self._bound(each, *arguments) for each in states)
                results = [] if number else node.results
                states = [e for s in starts for e in self._region(node, number, s, results)]
            return states
        assert isinstance(node, Loop | WhileLoop)
        carried = node.carried if isinstance(node, Loop) else node.arguments(0)
        pending, ends, seen = [self._bound(state, carried, node.inits)], [], set()
        while pending:
            if (key := frozenset((start := pending.pop()).items())) in seen:
                continue
            seen.add(key)
            if isinstance(node, Loop):
                ends.append(self._bound(start, node.results, carried, carried))
                pending += self._region(node, 0, start, carried)
                continue
            for tested in self._region(node, 0, start, passed := node.arguments(1)):
                ends.append(self._bound(tested, node.results, passed, passed))
                pending += self._region(node, 1, tested, carried)
        return ends

    def _choice(self, node: Choice, state: _State) -> list[_State]:
        condition = node.op.operands[0]
        cases = self._cases(condition, state)
        ends = [self._region(node, 1 - holds, case, node.results) for holds, case in cases]
        plain = [[self._bound(end, (), (), [condition]) for end in each] for each in ends]
        # Remembering each condition that makes no difference would double the states.
        is_idle = len(plain) == 2 and plain[0] == plain[1]
        return plain[0] if is_idle else [end for each in ends for end in each]

    def _cases(self, condition: Value, state: _State) -> list[tuple[int, _State]]:
        """Each value that the condition may have, with a state that remembers it."""
        definition = self._program.definitions.get(condition)
        known = state.get(condition, definition and constant_of_form(definition.form))
        if isinstance(known, int):
            return [(known, state)]
        return [(holds, state | {condition: holds}) for holds in (1, 0)]

    def _step(self, op: Op, state: _State) -> list[_State]:
        meaning, given = op.form.meaning, [state.get(value) for value in op.operands]
        if isinstance(meaning, on_tensors.Select) and isinstance(op.operands[0].type, ScalarType):
            if op in self.slice or any(isinstance(each, _Slot | frozenset) for each in given):
                cases = self._cases(op.operands[0], state)
                return [self._bound(case, op.results, [op.operands[2 - n]]) for n, case in cases]
        elif _names_a_slot(op) or isinstance(meaning, on_memory.ReadTensorMap):
            self._access(op, given[0], state)
        elif isinstance(meaning, on_memory.AllocateScratch):
            state |= {op.results[0]: _Slot(op, 0)} if op in self.slice else {}
        elif any(isinstance(each, _Slot) for each in given):
            state[op.results[0]] = _moved(op, given)
        elif isinstance(meaning, asynchronous.Await) and meaning.queue is Queue.STORES:
            if meaning.pending == 0:
                state.pop(_Key.STORING, None)
        elif needs := frozenset().union(*[x for x in given if isinstance(x, frozenset)]):
            self._use(op, needs, state)
        elif op in self.slice and (number := _computed(op, given)) is not None:
            state[op.results[0]] = number
        if op.regions and any(_may_touch_a_map(inner, state) for inner in op.walk()):
            raise UndecidedError(op, "has a tensor map in a region that is not modelled")
        return [state]

    def _access(self, op: Op, slot: object, state: _State) -> None:
        """A write, an acquire or a read of a map."""
        if not isinstance(slot, _Slot):
            if _names_a_slot(op):
                raise UndecidedError(op, "names a tensor map that is not in scratch memory")
            return  # the host made it
        held = state.get(slot)
        if isinstance(op.form.meaning, on_memory.WriteTensorMap):
            self._overwrite(op, slot, state)
        elif _names_a_slot(op):
            state |= {slot: held._replace(is_acquired=True)} if isinstance(held, _Map) else {}
        elif op not in self._creations:
            raise UndecidedError(op, "reads a tensor map that its own block does not write")
        else:
            is_ready = held == _Map(self._creations[op], is_acquired=True)
            state[op.results[0]] = frozenset([slot]) if is_ready else _LOST
            state |= {slot: _Map(None)} if held else {}

    def _overwrite(self, op: Op, slot: _Slot, state: _State) -> None:
        room = slot.allocation.form.meaning
        assert isinstance(room, on_memory.AllocateScratch)
        is_aligned = not (slot.offset % _MAP_BYTES or room.alignment % _MAP_BYTES)
        if not (is_aligned and 0 <= slot.offset <= room.size - _MAP_BYTES):
            raise UndecidedError(op, "may write a tensor map that is misaligned or out of bounds")
        if slot in state and self._has_partitions:
            raise UndecidedError(op, "overwrites a tensor map that another partition may use")
        for key, known in state.items():
            if isinstance(known, frozenset) and slot in known:
                if isinstance(key, _Key):
                    raise UndecidedError(op, "may overwrite the tensor map of a copy in flight")
                state[key] = _LOST
        state[slot] = _Map(op)

    def _use(self, op: Op, needs: _Needs, state: _State) -> None:
        meaning, work = op.form.meaning, work_of(op.form)
        if isinstance(meaning, _MOVES):
            state |= dict.fromkeys(op.results, needs)
            return
        if isinstance(meaning, asynchronous.Issue) and meaning.predicate is not None:
            runs = [holds for holds, _ in self._cases(op.operands[meaning.predicate], state)]
            if not any(runs):
                return
        if None in needs:
            raise UndecidedError(op, "may need a tensor map that is overwritten or not acquired")
        place = getattr(getattr(work, "value", None), "place", None)
        if isinstance(meaning, asynchronous.Issue) and meaning.queue is Queue.STORES:
            _hold(state, _Key.STORING, needs)
        elif isinstance(getattr(meaning, "place", place), on_memory.DescriptorBlock):
            state |= dict.fromkeys(op.results if self._loads_are_late else (), needs)
        elif any(isinstance(x.type, DescriptorType) for x in op.operands) or _fills_a_buffer(op):
            _hold(state, _Key.PINNED, needs)


def _names_a_slot(op: Op) -> bool:
    return (
        isinstance(op.form.meaning, on_memory.WriteTensorMap) or op.form.spec is TENSORMAP_ACQUIRE
    )


def _may_touch_a_map(op: Op, state: _State) -> bool:
    is_known = any(isinstance(state.get(value), _Slot | frozenset) for value in op.operands)
    return _names_a_slot(op) or (is_known and not op.regions)


def _fills_a_buffer(op: Op) -> bool:
    """A synchronous form does this at the start of a load into a view, and so before its end."""
    types = op.form.operand_types + op.form.result_types
    is_mutable = any(isinstance(t, MemDescType) and t.mutable for t in types)
    return is_mutable and isinstance(op.form.meaning, on_memory.Write | on_memory.Allocate)


def _hold(state: _State, key: _Key, needs: _Needs) -> None:
    held = state.get(key)
    state[key] = needs | held if isinstance(held, frozenset) else needs


def _moved(op: Op, given: Sequence[object]) -> _Slot:
    slot, offset, pointer = given[0], given[-1], op.operands[0].type
    is_sum = isinstance(op.form.meaning, on_tensors.AddPointer) and isinstance(pointer, PointerType)
    if not (is_sum and isinstance(slot, _Slot) and isinstance(offset, int)):
        raise UndecidedError(op, "takes the address of a tensor map")
    size = getattr(getattr(pointer, "pointee", None), "width", 8) // 8
    return slot._replace(offset=slot.offset + offset * size)


def _computed(op: Op, given: Sequence[object]) -> int | None:
    scalar, types = on_tensors.scalar_of(op.form), (*op.form.operand_types, *op.form.result_types)
    numbers = [each for each in given if isinstance(each, int)]
    if not scalar or scalar.domain != "int" or len(numbers) < len(given) or unread(op.form):
        return constant_of_form(op.form)
    source, result = types[0], types[-1]
    are_scalars = isinstance(source, ScalarType) and isinstance(result, ScalarType)
    return folder(scalar, source, result)(*numbers) if are_scalars else None


def _distinct(states: Iterable[_State]) -> list[_State]:
    return list({frozenset(state.items()): state for state in states}.values())
