"""Rewrites one op that accesses buffers into ops on the values that stand for them.

Where an op needs a buffer, as a dot or a view does, it gets a new one that holds the value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence

from verifier.ir.attributes import spell
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import I1, I32, MemDescType, TensorType, Type, contents_of, shape_of
from verifier.ops.attributes import promises_of, significant, unread
from verifier.ops.builder import Builder, operands_by_role
from verifier.ops.families.descriptors import columns_count_bytes
from verifier.ops.meanings import Unmodelled
from verifier.ops.meanings.asynchronous import CopyScales, work_of
from verifier.ops.meanings.control_flow import Identity
from verifier.ops.meanings.on_memory import (
    DescriptorBlock,
    LocalBuffer,
    MoveDescriptor,
    Pointers,
    Read,
    Update,
    Write,
)
from verifier.ops.meanings.on_tensors import Constant, MatrixProduct, Reindex
from verifier.ops.signature import TOKEN
from verifier.prover.protocol.ages import Ring
from verifier.prover.protocol.footprints import Footprint
from verifier.prover.protocol.program import UndecidedError
from verifier.prover.protocol.rings import UNDER, Site, bits_of
from verifier.prover.protocol.skeleton import Skeleton, constant_of_form
from verifier.targets import target_of

Rows = dict[Value, list[Value]]  # by allocation, newest first
_DROPPED_ROLES = ("token", "barrier", "barriers", "barrier_predicates")


def _tensor_of(buffer: Type) -> TensorType:
    return TensorType(shape_of(buffer), contents_of(buffer), None)


def _private(type_: Type, is_mutable: bool) -> Type:
    assert isinstance(type_, MemDescType)
    within_slot = type_.alloc_shape[len(type_.alloc_shape) - len(type_.shape) :]
    return type_.replace(mutable=is_mutable, alloc_shape=within_slot)


class Accesses:
    """Rewrites the accesses of one function of `module`."""

    def __init__(
        self,
        skeleton: Skeleton,
        sites: Mapping[tuple[Op, int], Site],
        rings: Mapping[Value, Ring],
        module: Module,
    ) -> None:
        self._program, self._sites, self._rings = skeleton.program, sites, rings
        target = target_of(module)
        self._pads_with_zero = target.copies_pad_with_zero if target else None
        self._counts_bytes = columns_count_bytes(module)

    def rewrite(self, op: Op, effects: Footprint, out: Builder, rows: Rows) -> None:
        work, results = work_of(op.form), [v for v in op.results if v.type is not TOKEN]
        named = (*effects.reads, *[effects.write] * (effects.write is not None))
        if any((op, operand) not in self._sites for operand in named):
            self._never_runs(op, effects, out, rows, results)
            return
        operands = {r: v for r, v in operands_by_role(op).items() if r not in _DROPPED_ROLES}
        predicate = self._predicate(op, effects, operands, out)
        match work:
            case CopyScales():
                raise UndecidedError(op, "copies scales in an order that is not modelled")
            case Write(LocalBuffer(), Read(LocalBuffer(source))) if not unread(op.form):
                self._put(op, effects, out, rows, self._value(op, source, out, rows), None)
            case Write(LocalBuffer(buffer), Read(Pointers() | DescriptorBlock()) as read):
                size = bits_of(op.form.operand_types[buffer]) // 8
                if op.form.attributes.get("txCount", size) != size:
                    raise UndecidedError(op, f"does not expect the {size} bytes that it copies")
                type_ = _tensor_of(op.form.operand_types[buffer])
                if (op, UNDER) in self._sites:
                    operands["other"] = [self._value(op, UNDER, out, rows)]
                loaded = self._load(op, read, operands, type_, predicate, out)
                is_padded = not self._rings[self._sites[op, buffer].view.allocation].keeps
                self._put(op, effects, out, rows, loaded, predicate, is_padded)
            case Write(LocalBuffer(), int(value)) if not unread(op.form):
                self._put(op, effects, out, rows, op.operands[value], predicate)
            case (
                Write(Pointers() | DescriptorBlock(), Read(LocalBuffer(source)))
                | Update(value=Read(LocalBuffer(source)))
            ):
                operands["value"] = [self._value(op, source, out, rows)]
                _guarded(out, predicate, None, lambda inner: inner.at_once(op, operands, []))
            case Read(LocalBuffer(source), also_reduces=False) if not unread(op.form):
                out.convert(
                    self._value(op, source, out, rows), results[0], dict(promises_of(op.form))
                )
            case _:
                self._on_new_buffers(op, effects, operands, predicate, out, rows)

    def _never_runs(
        self, op: Op, effects: Footprint, out: Builder, rows: Rows, results: list[Value]
    ) -> None:
        """No path reaches the op, or none has it turned on."""
        if effects.write is not None and (site := self._sites.get((op, effects.write))):
            self._shift(rows, site, self._fallback(site, out, rows))
        for result in results:
            out.convert(out.poison(result.type), result)

    def _predicate(
        self, op: Op, effects: Footprint, operands: dict[str, Sequence[Value]], out: Builder
    ) -> Value | None:
        """The op's predicate, or None if it always holds. Moves of a descriptor join `operands`."""
        predicate = None if effects.predicate is None else op.operands[effects.predicate]
        if effects.descriptor is not None:
            if operands.get("offsets"):
                raise UndecidedError(op, "copies in a mode that is not modelled")
            of_descriptor = self._unmove(op, operands, out)
            if predicate and of_descriptor:
                raise UndecidedError(op, "has two predicates")
            predicate = predicate or of_descriptor
        definition = self._program.definitions.get(predicate) if predicate else None
        if predicate is None or (definition and constant_of_form(definition.form)):
            return None
        return predicate if predicate.type is I1 else out.is_nonzero(predicate)

    def _unmove(self, op: Op, operands: dict[str, Sequence[Value]], out: Builder) -> Value | None:
        """Replaces a moved descriptor by the one that it comes from. Returns its predicate."""
        (descriptor,), predicate, program = operands["descriptor"], None, self._program
        role = "column" if "rows" in operands else "indices"
        while (move := program.definitions.get(descriptor)) and isinstance(
            meaning := move.form.meaning, MoveDescriptor
        ):
            if significant(move.form, "clamp_bounds"):
                raise UndecidedError(move, "has an attribute that is not modelled")
            if predicate is None and meaning.predicate is not None:
                predicate = move.operands[meaning.predicate]
            offsets = [move.operands[n] for n in meaning.offsets]
            if role == "column" and offsets:
                row = program.definitions.get(offsets.pop(0))
                if row is None or constant_of_form(row.form) != 0:
                    raise UndecidedError(op, "takes rows of a descriptor that was moved")
            if any(self._both_move(*pair) for pair in zip(operands[role], offsets, strict=False)):
                raise UndecidedError(move, "moves a descriptor that is moved again")
            if offsets and operands[role]:
                offsets = [out.sum(*pair) for pair in zip(operands[role], offsets, strict=False)]
            operands[role], descriptor = offsets or operands[role], move.operands[0]
        # A move that stays in the descriptor, as one that a loop carries does, may turn it off.
        makers = () if predicate else self._makers(descriptor)
        if any(isinstance(each.form.meaning, MoveDescriptor | Unmodelled) for each in makers):
            raise UndecidedError(op, "takes a descriptor whose moves are not known")
        rank = 1 if role == "column" else len(shape_of(descriptor.type))
        operands[role] = operands[role] or [out.integer(0, I32)] * rank
        operands["descriptor"] = [descriptor]
        return predicate

    def _both_move(self, *offsets: Value) -> bool:
        """Moves do not add up: a negative one puts all of the block out of bounds for good."""
        makers = map(self._program.definitions.get, offsets)
        return all(op is None or constant_of_form(op.form) != 0 for op in makers)

    def _makers(self, value: Value) -> list[Op]:
        """The ops whose result a descriptor may be."""
        program, pending, seen = self._program, [value], {value}
        for each in pending:
            op = program.definitions.get(each)
            given = program.sources.get(each, op.operands if op else [])
            more = [v for v in given if v not in seen and v.type.erased is value.type.erased]
            seen.update(more)
            pending += more
        return [program.definitions[each] for each in pending if each in program.definitions]

    def _load(
        self,
        op: Op,
        read: Read,
        operands: dict[str, Sequence[Value]],
        type_: TensorType,
        predicate: Value | None,
        out: Builder,
    ) -> Value:
        if read.is_padded_by_target and operands["mask"]:
            if self._pads_with_zero is None:
                raise UndecidedError(op, "pads in a way that depends on the target")
            if self._pads_with_zero:
                # The op says `other` and the hardware gives zero. Poison would not do for the
                # padding where they differ, since anything may replace poison in a before.
                agree = all(map(self._is_zero, operands["other"]))
                operands["other"] = [
                    out.zeros(type_) if agree else out.unknown_function(*operands["other"])
                ]
        loaded = out.value(type_)
        return _guarded(
            out,
            predicate,
            loaded,
            lambda inner: inner.at_once(op, operands, [loaded], self._counts_bytes),
        )

    def _is_zero(self, value: Value) -> bool:
        op = self._program.definitions.get(value)
        if op and isinstance(op.form.meaning, Identity | Reindex):
            return self._is_zero(op.operands[0])
        literal = op.form.meaning.value if op and isinstance(op.form.meaning, Constant) else None
        return (
            re.fullmatch(r"(dense<)?(0|0\.0*(e\+0+)?|false)>?( : .*)?", spell(literal)) is not None
        )

    def _on_new_buffers(
        self,
        op: Op,
        effects: Footprint,
        operands: dict[str, Sequence[Value]],
        predicate: Value | None,
        out: Builder,
        rows: Rows,
    ) -> None:
        if effects.write is not None and not isinstance(work_of(op.form), MatrixProduct):
            raise UndecidedError(op, "has an attribute that is not modelled")
        views: dict[int, Value] = {
            n: self._buffer(self._sites[op, n], out, rows, False)[1] for n in effects.reads
        }
        if effects.write is not None:
            site = self._sites[op, effects.write]
            buffer, views[effects.write] = self._buffer(site, out, rows, is_mutable=True)
            operands["predicate"] = [out.integer(1, I1)]
        for role, positions in op.form.roles.items():
            if role in operands and positions and positions[0] in views:
                operands[role] = [views[position] for position in positions]
        out.at_once(op, operands, [value for value in op.results if value.type is not TOKEN])
        if effects.write is not None:
            ring = self._rings[site.view.allocation]
            self._write(site, out, rows, out.load(ring.allocation, buffer, ring.type), predicate)

    def _contents(self, site: Site, out: Builder, rows: Rows) -> Value:
        ring = self._rings[site.view.allocation]
        age = ring.age(site)
        return out.poison(ring.type) if age is None else rows[site.view.allocation][age]

    def _buffer(
        self, site: Site, out: Builder, rows: Rows, is_mutable: bool
    ) -> tuple[Value, Value]:
        """A new buffer with the slot's contents, and the site's view of it."""
        like, type_ = self._rings[site.view.allocation].allocation, site.view.slot_type
        view = buffer = out.allocate(
            like, _private(type_, is_mutable), self._contents(site, out, rows)
        )
        for form, indices in ((op.form, indices) for op, indices in site.view.chain):
            operands = {"source": [view], "indices": [out.integer(n, I32) for n in indices]}
            view = out.value(_private(form.result_types[0], is_mutable))
            out.add(form.name, operands, [view], form.attributes)
        return buffer, view

    def _value(self, op: Op, operand: int, out: Builder, rows: Rows) -> Value:
        site = self._sites[op, operand]
        if not site.view.chain:
            return self._contents(site, out, rows)
        like, view = (
            self._rings[site.view.allocation].allocation,
            self._buffer(site, out, rows, False)[1],
        )
        return out.load(like, view, _tensor_of(view.type))

    def _put(
        self,
        op: Op,
        effects: Footprint,
        out: Builder,
        rows: Rows,
        value: Value,
        predicate: Value | None,
        is_padded: bool = False,
    ) -> None:
        """If it `is_padded`, the value is poison already where the predicate fails."""
        assert effects.write is not None
        site = self._sites[op, effects.write]
        ring = self._rings[site.view.allocation]
        if site.view.chain:
            buffer, view = self._buffer(site, out, rows, is_mutable=True)
            out.store(ring.allocation, view, value)
            value, is_padded = out.load(ring.allocation, buffer, ring.type), False
        elif value.type is not ring.type:
            value = out.convert(value, out.value(ring.type))
        self._write(site, out, rows, value, None if is_padded else predicate)

    def _write(
        self, site: Site, out: Builder, rows: Rows, value: Value, predicate: Value | None
    ) -> None:
        if predicate:
            value = out.select(predicate, value, self._fallback(site, out, rows))
        self._shift(rows, site, value)

    def _fallback(self, site: Site, out: Builder, rows: Rows) -> Value:
        ring = self._rings[site.view.allocation]
        return self._contents(site, out, rows) if ring.keeps else out.poison(ring.type)

    def _shift(self, rows: Rows, site: Site, value: Value) -> None:
        rows[site.view.allocation] = [value, *rows[site.view.allocation][:-1]]


def _guarded(
    out: Builder, predicate: Value | None, given: Value | None, emit: Callable[[Builder], None]
) -> Value:
    """Emits ops under a predicate. Returns the value that they have `given`, or else poison."""
    result = out.value(given.type if given else I1)
    if predicate is None:
        emit(out)
        return given or result
    then, otherwise = Builder(out.line), Builder(out.line)
    emit(then)
    ends = ([given], [otherwise.poison(given.type)]) if given else ([], [])
    out.choice(
        predicate, [result] * bool(given), then.block([], ends[0]), otherwise.block([], ends[1])
    )
    return result
