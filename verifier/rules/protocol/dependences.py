"""Which events of a run its outputs depend on. A fault in any other event does no harm."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from verifier.ir.module import Op, Value
from verifier.ir.types import I1
from verifier.ops import scalars
from verifier.ops.meanings.asynchronous import Await, work_of
from verifier.ops.meanings.control_flow import Identity, Yield
from verifier.ops.meanings.on_tensors import Constant, MatrixProduct, Reindex, Select, scalar_of
from verifier.ops.signature import TOKEN
from verifier.ops.spec import Effect
from verifier.prover.protocol.footprints import footprint
from verifier.prover.protocol.rings import View
from verifier.prover.protocol.violations import Extent


class Dependences:
    """Each value has a bit for each event that it comes from, and so have the `outputs`.

    `numbers` are the run's scalars. A tensor of booleans that are all alike joins them.
    """

    def __init__(self, numbers: dict[Any, Any]) -> None:
        self.outputs = 0
        self._numbers = numbers
        self._of: dict[Value, int] = {}
        self._held: dict[object, Mapping[Extent, int]] = {}

    def hand_on(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        self._of |= {t: self._of.get(s, 0) for t, s in zip(targets, sources, strict=True)}

    def forget(self, values: Sequence[Value]) -> None:
        self._of |= dict.fromkeys(values, 0)

    def follow(self, op: Op, event: int | None, touched: Sequence[tuple[View, bool]]) -> None:
        meaning, effects = op.form.meaning, footprint(op.form)
        if isinstance(meaning, Await) and meaning.gives_operands:
            return self.hand_on(op.results, op.operands)
        if op.results and op.results[0].type.scalar is I1 and op.results[0].type is not I1:
            self._numbers[op.results[0]] = self._uniform(op)
        events = 0 if event is None else 1 << event
        for value in self._used(op):
            events |= self._of.get(value, 0)
        for view, writes in touched:
            held = self._held.get(view.allocation, {})
            if writes:
                rest = {old: bits for old, bits in held.items() if not view.extent.covers(old)}
                self._held[view.allocation] = rest | {view.extent: events}
            for old, bits in () if writes else held.items():
                events |= bits * view.extent.overlaps(old)
        self._of |= {value: events for value in op.results if value.type is not TOKEN}
        stores = effects and effects.on_global is Effect.WRITES_GLOBAL and op.form.spec.known
        if isinstance(meaning, Yield) or (stores and not self._is_false(op.operand("mask"))):
            self.outputs |= events
        return None

    def _is_false(self, value: Value | None) -> bool:
        return self._numbers.get(value) == 0

    def _used(self, op: Op) -> Sequence[Value]:
        work = work_of(op.form)
        if isinstance(work, Select) and (chosen := self._numbers.get(op.operands[0])) in (0, 1):
            return [op.operands[0], op.operands[2 - chosen]]
        if isinstance(work, MatrixProduct) and work.use_c is not None:
            is_unused = self._is_false(op.operands[work.use_c])
            return [value for n, value in enumerate(op.operands) if n != work.c or not is_unused]
        return op.operands

    def _uniform(self, op: Op) -> int | None:
        meaning, known = op.form.meaning, [self._numbers.get(value) for value in op.operands]
        if isinstance(meaning, Constant):
            return meaning.value & 1 if isinstance(meaning.value, int) else None
        if isinstance(meaning, Identity | Reindex):
            return known[0] if known[0] in (0, 1) else None
        for scalar, absorbing in ((scalars.AND, 0), (scalars.OR, 1)):
            if scalar_of(op.form) is scalar and (
                absorbing in known or set(known) == {1 - absorbing}
            ):
                return absorbing if absorbing in known else 1 - absorbing
        return None
