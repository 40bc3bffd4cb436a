"""Runs some statements as the code of one op, and holds them to the op's check."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial

from verifier.grammar.lowered.code import NO_VALUE, LoweredStatement
from verifier.ir.module import Value
from verifier.ir.types import MemDescType, TensorType, shape_of
from verifier.ops.meanings.on_memory import Allocate
from verifier.rules.lowering.buffers import (
    OFFSET,
    SIZE,
    BufferOrigin,
    BufferState,
    ViewStep,
    index_choices,
)
from verifier.rules.lowering.checks import table
from verifier.rules.lowering.checks.gathers import every_index, require_short
from verifier.rules.lowering.checks.op_instructions import may_give_poison
from verifier.rules.lowering.faults import Fault
from verifier.rules.lowering.machine import FixedValues, Machine
from verifier.rules.lowering.phases import rival_writers
from verifier.rules.lowering.plans import Plan
from verifier.rules.lowering.segments import Bound, Segment
from verifier.rules.lowering.threads import bits_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Content,
    Symbol,
    UncheckedError,
    constant_of,
    lanes_of,
)
from verifier.targets.instructions.spelling import unqualified


class Trial:
    """One run of an op's code. An op on a buffer runs on one `state` of it, and with `indices`."""

    def __init__(
        self,
        plan: Plan,
        operands: list[Bound | None],
        fixed: FixedValues,
        bound: Mapping[Value, Bound],
        used: Container[Value],
        state: BufferState | None = None,
        indices: tuple[int, ...] | None = None,
    ) -> None:
        assert plan.check is not None
        self.statements: list[LoweredStatement] = []
        self._plan, self._check, self._op, self._operands = plan, plan.check, plan.op, operands
        self._fixed, self._bound, self._used = fixed, bound, used
        self._memo: list[object] = []
        contents = {b.value: b.content for b in operands if b}
        for inner in plan.op.walk() if plan.op.regions else ():
            contents |= {b.value: b.content for v in inner.operands if (b := bound.get(v))}
        self.state = state
        if buffer := self.buffer:
            if buffer.origin is None:
                raise UncheckedError("its buffer comes from an argument or from an unchecked op")
            self.state = state or buffer.origin.first_state()
            contents[buffer.value] = self.state.struct
        if plan.check is table.BUFFER_VIEW:
            given = zip(operands[1:], indices or next(self._index_choices()), strict=True)
            contents |= {b.value: index for b, index in given if b}
        elif plan.check is table.GATHER:
            contents |= every_index(plan.op, operands, fixed.threads)
        contents.pop(NO_VALUE, None)
        has_booleans = bool(buffer and plan.op.results) and bits_of(plan.op.results[0].type) == 1
        self._machine = Machine(fixed, contents, has_booleans)

    @property
    def buffer(self) -> Bound | None:
        """The operand that the op accesses or views."""
        if self._check.shared != "buffer" and self._check is not table.BUFFER_VIEW:
            return None
        pairs = zip(self._operands, self._op.operands, strict=True)
        return next((bound for bound, value in pairs if isinstance(value.type, MemDescType)), None)

    def _index_choices(self) -> Iterator[tuple[int, ...]]:
        return index_choices(
            self._op, [constant_of(b.content) if b else None for b in self._operands[1:]]
        )

    def run(self, statements: Sequence[LoweredStatement]) -> None:
        machine, check = self._machine, self._check
        if check is table.GATHER:
            require_short(self._op, machine.threads, len(self.statements) + len(statements))
        for statement in statements:
            machine.run(statement)
        self.statements += statements
        if machine.effects and not check.may_call:
            name, _ = unqualified(
                getattr(machine.effects[0].instruction, "name", "a call or an assume")
            )
            raise UncheckedError(f"its code has {name}, which is not modelled")
        if machine.requests and not check.may_request:
            raise UncheckedError("its code accesses global memory, or has an atomic")
        if check.shared == "none" and machine.uses_shared_memory and machine.shared.touches:
            raise UncheckedError("its code accesses shared memory")

    def judge(self, values: list[int | None]) -> tuple[Segment, Fault | None]:
        """Check the statements that have run, if these LLVM values are the op's results."""
        op, machine = self._op, self._machine
        if not machine.is_converged:
            raise UncheckedError("its code has branches that do not join")
        results = [None if value is None else machine.seen(value) for value in values]
        if set(values) == {None} and self._check.may_be_empty:
            results = [machine.seen(b.value) for b in self._operands[: len(values)] if b]
        for result, content in zip(op.results, results, strict=True):
            is_struct = isinstance(result.type, TensorType)
            if content is None and result in self._used:
                raise UncheckedError("its code leaves no value for a result")
            if (
                content is not None
                and bits_of(result.type)
                and is_struct != (type(content) is tuple)
            ):
                raise UncheckedError("its code leaves a value of another type")
            if is_struct and type(content) is tuple and tuple in map(type, content):
                raise UncheckedError("its code leaves a value of another type")
            widths = {r.bits for r in lanes_of(content, 1) if isinstance(r, Symbol)}
            is_typed = bits_of(result.type) and self._check is not table.CALL
            if is_typed and not widths <= {0, bits_of(result.type)}:
                raise UncheckedError("its code gives a value of another width")
        line = self.statements[-1].line if self.statements else 0
        segment = Segment(
            op, machine, self._operands, list(self.statements), values, results, line,
            self._bound, self._used, self._memo, self.state,
        )  # fmt: skip
        try:
            fault = self._check.run(segment)
        except RecursionError:
            raise UncheckedError("its code has too long a chain of instructions") from None
        if machine.uses_shared_memory:
            fault = self._judge_shared_memory(segment, fault)
        if not fault:
            self._require_no_poison()
        return segment, fault

    def _require_no_poison(self) -> None:
        machine = self._machine
        if machine.is_poisoned(any(b and b.content is UNDEFINED for b in self._operands)):
            raise UncheckedError("a value in its code is poison in some thread")
        names = {symbol.name for symbol in machine.partial}
        strays = {name for name in names if not may_give_poison(self._op, name)}
        if not all(machine.labels.is_exact_cut(s) for s in machine.partial if s.name in strays):
            raise UncheckedError("a value in its code is poison for some data")

    def _judge_shared_memory(self, segment: Segment, fault: Fault | None) -> Fault | None:
        op, shared = self._op, segment.machine.shared
        segment.trace = list(shared.trace)
        # A scalar atomic that is masked off gives nothing, so it need not hand its result on.
        is_scalar_atomic = self._check.may_request and not shape_of(op.operands[-1].type)
        masks = {g for request in segment.machine.requests for g in request.guards}
        if not segment.machine.store_guards <= (masks if is_scalar_atomic else set()):
            raise UncheckedError("whether it writes shared memory depends on data")
        if self._check.shared == "scratch" and shared.touches:
            start, size = op.form.attributes.get(OFFSET), op.form.attributes.get(SIZE)
            if not isinstance(start, int):
                raise UncheckedError("its code accesses shared memory, and it has no scratch")
            end = start + size if isinstance(size, int) else segment.machine.threads.shared_size
            last = f"to {end - 1}" if isinstance(size, int) else "on"
            shared.require_within(start, end, f"the op's scratch, from byte {start} {last}")
        keeps_bytes = self._check.shared == "buffer"
        return (
            shared.fault or fault or rival_writers(segment.trace, segment.are_copies, keeps_bytes)
        )

    def bind(self, segment: Segment) -> list[Bound | None]:
        """What stands for each result in the ops that follow."""
        results: list[Bound | None] = []
        columns = zip(self._op.results, segment.result_values, segment.results, strict=True)
        for n, (result, value, content) in enumerate(columns):
            if content is None or (value is None and self._check is not table.BUFFER_VIEW):
                results.append(None if content is None else self._operands[n])
                continue
            registers = content if type(content) is tuple else (content,)
            constants = {constant_of(register) for register in registers}
            constant = constants.pop() if len(constants) == 1 and bits_of(result.type) else None
            value = segment.bound(0).value if value is None else value
            bound = Bound.fresh(value, result.type, len(registers), constant)
            if isinstance(result.type, MemDescType):
                bound.origin = self._origin(segment, value)
            results.append(bound)
        return results

    def _origin(self, segment: Segment, value: int) -> BufferOrigin:
        if isinstance(self._op.form.meaning, Allocate):
            return BufferOrigin(root=segment.buffer)
        pairs = zip(self._operands, self._op.operands, strict=True)
        origin = BufferOrigin(
            sources=[b.origin if b else None for b, v in pairs if isinstance(v.type, MemDescType)]
        )
        if self._check is table.BUFFER_VIEW:
            origin.derive = partial(self._views, segment.statements, value)
        return origin

    def _views(
        self, statements: list[LoweredStatement], value: int, state: BufferState
    ) -> Iterator[BufferState]:
        for indices in self._index_choices():
            trial = self.again(statements, state, indices)
            struct: Content = trial._machine.seen(value)
            is_fixed = type(struct) is tuple and all(type(field) is int for field in struct)
            if not is_fixed or trial._machine.is_poisoned() or trial._machine.partial:
                raise UncheckedError("a view of its buffer has no fixed address")
            yield BufferState(state.allocation, (*state.steps, ViewStep(self._op, indices)), struct)

    def again(
        self,
        statements: list[LoweredStatement],
        state: BufferState,
        indices: tuple[int, ...] | None = None,
    ) -> Trial:
        """A run of the same statements on another state of the buffer."""
        trial = Trial(
            self._plan, self._operands, self._fixed, self._bound, self._used, state, indices
        )
        trial.run(statements)
        return trial
