"""Runs the statements of one segment for all threads at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verifier.grammar.lowered.code import LoweredFunction, LoweredStatement
from verifier.ops import instructions as code
from verifier.rules.lowering.arithmetic import ARITHMETIC, Arithmetic, Handler, Operands
from verifier.rules.lowering.integers import DIVISIONS
from verifier.rules.lowering.shared_memory import SharedMemory
from verifier.rules.lowering.threads import Threads
from verifier.rules.lowering.values import (
    UNDEFINED,
    Array,
    Content,
    Moved,
    Request,
    Symbol,
    Tally,
    UncheckedError,
    WarpWide,
    as_scalar,
    as_type,
    is_same,
    joined,
    lanes_of,
    piece,
    split_condition,
)

Path = tuple[tuple[Content, bool], ...]  # each branch's condition, and whether it held


class ForeignValueError(UncheckedError):
    """The segment reads a value that is not an operand of its op."""


class SideEffect(NamedTuple):
    """A call, an assume or an unknown instruction that has run."""

    instruction: code.Instruction
    operands: Operands
    result: Content
    line: int


class FixedValues(dict[int, Content]):
    """The values that follow from constants and thread ids, computed when first used."""

    def __init__(self, function: LoweredFunction, threads: Threads) -> None:
        self.threads = threads
        self.poisoned: set[int] = set()
        self._statements = function.fixed
        self._machine = Machine(self, {})

    def __missing__(self, value: int) -> Content:
        if value not in self._statements:
            raise ForeignValueError("its code reads a value that is not one of its operands")
        instruction, operands, _, line, _ = self._statements[value]
        arguments, machine = [self[operand] for operand in operands], self._machine
        machine.line, machine.has_poison = line, False
        result = machine.result_of(instruction, arguments)
        if type(result) is Moved and 0 <= result.labels.min() <= result.labels.max() < 256:
            weights = np.uint64(1) << np.arange(0, result.bits, 8, dtype=np.uint64)
            result = (result.labels.astype(np.uint64) * weights).sum(axis=-1)
        elif type(result) is Moved:
            result = machine.symbol("partly undefined", result.bits, ())
        if machine.has_poison or not self.poisoned.isdisjoint(operands):
            self.poisoned.add(value)
        self[value] = result
        return result

    def unsafe_divisions(self) -> Iterator[int]:
        """The line of each division that may be undefined. One that no op reads is never run."""
        for value, (op, _, _, line, _) in self._statements.items():
            if type(op) is code.Integer and op.name in DIVISIONS:
                is_known = not any(isinstance(lane, Symbol) for lane in lanes_of(self[value], 1))
                if not is_known or value in self.poisoned:
                    yield line


class _Values(dict[int, Content]):
    fixed: FixedValues

    def __missing__(self, value: int) -> Content:
        self[value] = self.fixed[value]
        return self[value]


class Machine(Arithmetic):
    """The registers and shared memory of one segment's run.

    `values` starts with the op's operands. No other value of the function can be read.

    Accesses to global memory, and atomics, are not run but listed in `requests`. Stores to shared
    memory run as if the data that they depend on, the `store_guards`, were true.
    """

    def __init__(
        self, fixed: FixedValues, operands: Mapping[int, Content], memory_has_booleans: bool = False
    ) -> None:
        super().__init__(fixed.threads, memory_has_booleans)
        self.values = _Values(operands)
        self.values.fixed = fixed
        self.requests: list[Request] = []
        self.effects: list[SideEffect] = []
        self.store_guards: set[Symbol] = set()
        self.uses_shared_memory = False
        self.never_branched = True
        self._path: Path = ()
        self._arrivals: dict[str, list[tuple[Path, Operands]]] = {}

    @cached_property
    def shared(self) -> SharedMemory:
        self.uses_shared_memory = True
        return SharedMemory(self.threads)

    @property
    def is_converged(self) -> bool:
        """Whether all threads have come to the latest statement."""
        return not self._path and not self._arrivals

    def is_poisoned(self, takes_poison: bool = False) -> bool:
        """An op that `takes_poison` as an operand may read that constant."""
        read = (self.values[v] for v in self.values.fixed.poisoned.intersection(self.values))
        return self.has_poison or any(not takes_poison or v is not UNDEFINED for v in read)

    def run(self, statement: LoweredStatement) -> None:
        instruction, operands, result, self.line, _ = statement
        values = self.values
        values[result] = self.result_of(instruction, [values[operand] for operand in operands])

    def result_of(self, instruction: code.Instruction, operands: Operands) -> Content:
        try:
            return _HANDLERS[type(instruction)](self, instruction, operands)
        except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
            # The reader checks no types, so ill-typed code first shows here.
            raise UncheckedError("an instruction's operands do not fit it") from error

    def seen(self, value: int) -> Content:
        """A value, or None if it is neither an operand nor made here."""
        try:
            return self.values[value]
        except ForeignValueError:
            return None

    def _whole_warps(self, members: Content = None) -> None:
        everyone = (1 << self.threads.warp_size) - 1
        if self._path or not (members is None or (type(members) is int and members == everyone)):
            raise UncheckedError("only some lanes run an instruction that takes the whole warp")

    def _move_lanes(self, op: code.MoveLanes, operands: Operands) -> Content:
        self._whole_warps(None if op.members is None else operands[op.members])
        threads, type_ = self.threads, op.result._replace(fields=0)
        if not type_.bits:
            raise UncheckedError("a shuffle has no type that is known")
        controls = [operands[n] for n in op.controls]
        if any(isinstance(control, Symbol) for control in controls):
            raise UncheckedError("the lane that a shuffle reads depends on data")
        data = [
            self.labels.of(as_scalar(operands[n], type_, self.line), type_.size) for n in op.data
        ]
        if any(labels.ndim > 2 for labels in data):
            raise UncheckedError("what a shuffle moves depends on an index")
        pool = np.stack([*data, np.zeros_like(data[0])])
        controls = [np.asarray(control, np.int64) for control in controls]
        results = []
        for operand, lanes in op.routes(threads.lanes, threads.warp_size, *controls):
            if lanes.min() < 0 or lanes.max() >= threads.warp_size:
                raise UncheckedError("a shuffle reads a lane that the warp does not have")
            labels = pool[operand, threads.warp_starts + lanes]
            results.append(
                as_type(Moved(type_.bits * (type_.lanes or 1), self.line, labels), type_)
            )
        return tuple(results) if op.result.fields else results[0]

    def _fold_lanes(self, op: code.FoldLanes, operands: Operands) -> Content:
        self._whole_warps()
        return WarpWide(op.result.bits, self.line, op.name, operands[0], operands[1])

    def _ballot(self, op: code.Ballot, operands: Operands) -> Content:
        self._whole_warps(None if op.members is None else operands[op.members])
        return WarpWide(op.result.bits, self.line, "ballot", operands[op.vote], None)

    def _barrier(self, op: code.Barrier, operands: Operands) -> None:
        self._whole_warps(operands[0] if operands else None)
        self.shared.trace.append(op)

    def _set_mode(self, op: code.SetMode, operands: Operands) -> None:
        if not is_same(tuple(operands), op.operands):
            raise UncheckedError("its code sets a mode that is not modelled")

    def _effect(self, op: code.Instruction, operands: Operands) -> Content:
        if self._path:
            raise UncheckedError("only some threads run a call or an unknown instruction")
        name = op.callee if isinstance(op, code.Invoke) else getattr(op, "name", "")
        self.effects.append(
            SideEffect(op, operands, self.opaque(name, op.result, operands), self.line)
        )
        return self.effects[-1].result

    def _condition(self, predicate: Content) -> tuple[Array, tuple[Symbol, ...]]:
        """The threads that can run an instruction with this predicate, and what else must hold."""
        active = self.threads.all
        guards: tuple[Symbol, ...] = ()
        for condition, holds in (*self._path, (predicate, True)):
            known, symbols = split_condition(condition)
            if symbols and not holds:
                raise UncheckedError("an access happens where a mask is false")
            if type(known) is not int or known != holds:
                active = active & ((known != 0) == holds)
            guards += symbols
        if active.ndim > 1:
            raise UncheckedError("whether an access happens depends on an index")
        return active, guards

    def _words(self, words: tuple[code.Word, ...], operands: Operands, size: int) -> Content:
        if not words:
            return UNDEFINED
        step = size // len(words)
        scalars = (
            word.constant
            if word.operand is None
            else as_scalar(operands[word.operand], word.type, self.line)
            for word in words
        )
        return joined([piece(scalar, 0, step) for scalar in scalars], step, self.line)

    def _access(self, op: code.Access, operands: Operands) -> Content:
        active, guards = self._condition(1 if op.predicate is None else operands[op.predicate])
        address, data = operands[op.address], self._words(op.words, operands, op.size)
        if op.scalar_offset is not None and not np.array_equal(operands[op.scalar_offset], 0):
            raise UncheckedError("a buffer access has a scalar offset")
        if op.is_shared and op.kind != "atomic":
            read = self._shared_access(op, address, data, active, guards)
        else:
            resource = None if op.resource is None else operands[op.resource]
            compared = op.compared and self._words((op.compared,), operands, op.size)
            read = Request(
                8 * op.size, self.line, op, address, resource, active, guards, data, compared
            )
            self.requests.append(read)
            if op.is_shared:
                self.shared.note_atomic(read)
        return self._as_result(read, op) if op.result.bits else None

    def _shared_access(
        self, op: code.Access, address: Content, data: Content, active: Array, guards: Operands
    ) -> Content:
        if isinstance(address, Symbol) or (guards and op.kind == "load"):
            raise UncheckedError("an access to shared memory depends on data")
        pointers = np.full(self.threads.count, address) if type(address) is int else address
        updates = tuple(request for request in self.requests if request.access.is_shared)
        if updates and (op.kind == "store" or op.route or not active.all()):
            raise UncheckedError("its atomics are followed by more than plain loads")
        if op.kind == "store":
            self.store_guards.update(guards)
            return self.shared.store(op, pointers, self.labels.of(data, op.size), active, self.line)
        labels = self.shared.load(op, pointers, active, self.line)
        if not active.all():
            labels = np.where(active[:, None], labels, self.labels.of(data, op.size))
        if updates:
            return Tally(8 * op.size, self.line, pointers + op.offset, labels, updates)
        return Moved(8 * op.size, self.line, labels)

    def _as_result(self, read: Content, op: code.Access) -> Content:
        type_ = op.result._replace(fields=0)
        if op.compared and op.result.fields:
            return as_type(read, type_), self.symbol("exchanged", 1, (read,))
        step = op.size // (op.result.fields or 1)
        words = [piece(read, offset, step) for offset in range(0, op.size, step)]
        if type_.size > step:
            words = [self.symbol("zext", 8 * type_.size, (word,)) for word in words]
        elif type_.bits == 1:
            words = [self.symbol("trunc", 1, (word,)) for word in words]
        results = tuple([as_type(word, type_) for word in words])
        return results if op.result.fields else results[0]

    def _jump(self, op: code.Jump, operands: Operands) -> None:
        """Both sides of a branch run, one after the other, each for its own threads."""
        start, self.never_branched = len(op.labels) - 1, False
        for n, (label, count) in enumerate(zip(op.labels, op.counts, strict=True)):
            path = (*self._path, (operands[0], n == 0)) if len(op.labels) == 2 else self._path
            self._arrivals.setdefault(label, []).append((path, operands[start : start + count]))
            start += count

    def _label(self, op: code.Label, _: Operands) -> None:
        match self._arrivals.pop(op.name, []):
            case [(path, passed)]:
                self._path = path
            case [(path, first), (other, second)] if are_opposite(path, other):
                self._path, (condition, holds) = path[:-1], path[-1]
                sides = (first, second) if holds else (second, first)
                passed = [
                    self.select(condition, a, b, type_)
                    for a, b, (_, type_) in zip(*sides, op.arguments, strict=True)
                ]
            case _:
                raise UncheckedError("its code has branches that are not nested")
        if op.moves_lanes:
            self._whole_warps()
        self.values.update(zip((value for value, _ in op.arguments), passed, strict=True))

    def _leave(self, op: code.Instruction, _: Operands) -> None:
        raise UncheckedError("its code leaves the function")


def are_opposite(a: Path, b: Path) -> bool:
    """Whether two paths part at their last branch."""
    if not a or len(a) != len(b) or any(x is not y for (x, _), (y, _) in zip(a, b, strict=True)):
        return False
    return [holds for _, holds in a] == [holds for _, holds in b[:-1]] + [not b[-1][1]]


_HANDLERS: dict[type[code.Instruction], Handler] = ARITHMETIC | {
    code.MoveLanes: Machine._move_lanes,
    code.FoldLanes: Machine._fold_lanes,
    code.Ballot: Machine._ballot,
    code.Access: Machine._access,
    code.Barrier: Machine._barrier,
    code.Hint: lambda machine, op, operands: None,
    code.SetMode: Machine._set_mode,
    code.Promise: Machine._effect,
    code.Invoke: Machine._effect,
    code.Unknown: Machine._effect,
    code.Arrive: Machine._effect,
    code.Await: Machine._effect,
    code.Stop: Machine._effect,
    code.StopIf: Machine._effect,
    code.Alias: Machine._effect,
    code.Jump: Machine._jump,
    code.Label: Machine._label,
    code.Leave: Machine._leave,
    code.Specialise: Machine._leave,
}
