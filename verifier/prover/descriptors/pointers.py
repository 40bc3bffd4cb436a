"""A module whose descriptors or block pointers are plain pointers, as a pass on TTIR leaves them.

Each such value becomes its fields: a base, sizes and strides, and then a block pointer's offsets,
or a descriptor's two flags, to pad with NaN and to round to tf32. For an argument of a kernel the
launcher passes those fields. Early releases pass fewer flags, and the others are assumed false.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.caches import remembered
from verifier.ir.attributes import NO_ENTRIES, Named
from verifier.ir.module import Form, Module, Op, Value
from verifier.ir.types import (
    I1,
    I64,
    DescriptorType,
    FunctionType,
    PointerType,
    ScalarType,
    TensorType,
    Type,
    shape_of,
)
from verifier.ops.attributes import significant
from verifier.ops.builder import rewritten
from verifier.ops.families.descriptors import columns_count_bytes
from verifier.ops.families.memory import ADVANCE, MAKE_BLOCK_POINTER
from verifier.ops.functions import entry_functions
from verifier.ops.meanings import control_flow, on_memory, on_tensors
from verifier.ops.meanings.on_memory import DescriptorBlock, Pointers
from verifier.ops.tiles import AddressedBlock, TileBuilder

_FLAGS = 2


class _NoPointersError(Exception):
    """An op has no form on pointers."""


def _block_of(type_: Type) -> DescriptorType | TensorType | None:
    """The type that gives the block of a descriptor or of a block pointer."""
    if isinstance(type_, PointerType) and isinstance(type_.pointee, TensorType):
        return type_.pointee
    return type_ if isinstance(type_, DescriptorType) else None


@remembered(50_000)
def _kinds_in(form: Form) -> frozenset[type[Type]]:
    signature = form.attributes.get("function_type")
    types = (*form.operand_types, *form.result_types, *getattr(signature, "inputs", ()))
    return frozenset(type(type_) for type_ in types if _block_of(type_))


@remembered(2)
def _kinds(module: Module) -> frozenset[type[Type]]:
    return frozenset().union(*map(_kinds_in, module.forms))


class PointerForm(NamedTuple):
    """A module that does the same as the one it comes from, under these assumptions."""

    module: Module
    assumptions: tuple[Assumption, ...] = ()


def with_pointers(before: Module, after: Module) -> PointerForm:
    """The before without its descriptors, or its block pointers, if the after has none."""
    if not (gone := _kinds(before) - _kinds(after)):
        return PointerForm(before)
    fewest_flags = _FLAGS if columns_count_bytes(before) else 0  # the spelling tells the release
    for flags in reversed(range(fewest_flags, _FLAGS + 1)):
        try:
            module = rewritten(before, _Rewriter(before, gone, flags).rewrite)
        except (_NoPointersError, LookupError, ValueError):  # the last two if it is ill-formed
            break
        olds, news = _arguments(module), _arguments(after)
        if len(olds) == len(news):
            for old, new in zip(olds, news, strict=True):
                if old not in before.definitions:  # a field, which a witness must be able to name
                    old.name = new.name
            return PointerForm(module, (Assumption.PLAIN_DESCRIPTORS,) * (flags < _FLAGS))
    return PointerForm(before)


def _arguments(module: Module) -> list[Value]:
    entries = (module.functions[name] for name in sorted(entry_functions(module)))
    return [argument for entry in entries for argument in entry.regions[0][0].arguments]


class _Rewriter:
    def __init__(self, module: Module, kinds: frozenset[type[Type]], flags: int) -> None:
        self._entries, self._kinds, self._flags = entry_functions(module), kinds, flags
        self._fields: dict[Value, list[Value]] = {}

    def _is_split(self, type_: Type) -> bool:
        return type(type_) in self._kinds and _block_of(type_) is not None

    def _types(self, type_: Type) -> list[Type]:
        if not (self._is_split(type_) and (block := _block_of(type_))):
            return [type_]
        name, numbers = str(block.element), [I64] * len(block.shape)
        signless = ScalarType(name[1:]) if name.startswith(("si", "ui")) else block.element
        rest = [I1] * _FLAGS if isinstance(type_, DescriptorType) else numbers
        return [PointerType(signless, getattr(type_, "space", None)), *numbers, *numbers, *rest]

    def _split(self, values: Sequence[Value]) -> list[Value]:
        for value in values:
            if self._is_split(value.type) and value not in self._fields:
                types = enumerate(self._types(value.type))
                self._fields[value] = [Value(f"{value.name}.{n}", t, value.line) for n, t in types]
        return [field for value in values for field in self._fields.get(value, [value])]

    def rewrite(self, op: Op) -> Sequence[Op]:
        out, meaning = TileBuilder(op.line), op.form.meaning
        if self._kinds.isdisjoint(_kinds_in(op.form)):
            if any(self._is_split(value.type) for value in op.operands):
                raise _NoPointersError
            return [op]
        if isinstance(meaning, control_flow.Function):
            self._function(out, op)
        elif isinstance(meaning, control_flow.Forwarding) and not isinstance(
            meaning, control_flow.Identity
        ):
            self._forward(out, op, dict(op.form.attributes))
        elif isinstance(meaning, on_memory.Read | on_memory.Write | on_memory.Update):
            self._access(out, op, meaning.place)
        elif not op.results or op.results[0] in self._fields:
            raise _NoPointersError
        else:
            self._fields[op.results[0]] = self._made(out, op)
        return out.ops

    def _forward(self, out: TileBuilder, op: Op, attributes: dict[str, object]) -> Op:
        operands = {role: self._split(op.operands_in(role)) for role in op.form.roles}
        new = out.add(op.name, operands, self._split(op.results), attributes)
        new.successors = op.successors
        new.regions = op.regions
        for block in new.blocks:
            block.arguments = self._split(block.arguments)
        return new

    def _function(self, out: TileBuilder, op: Op) -> None:
        attributes = dict(op.form.attributes)
        signature, is_entry = attributes["function_type"], attributes["sym_name"] in self._entries
        old, none = attributes.pop("arg_attrs", ()), Named("", (), NO_ENTRIES)
        entries, is_passed = [], []
        for position, type_ in enumerate(signature.inputs):
            count = len(self._types(type_))
            absent = (_FLAGS - self._flags) * (is_entry and isinstance(type_, DescriptorType))
            absent *= count > 1
            entries += [old[position] if count == 1 and position < len(old) else none] * count
            is_passed += [True] * (count - absent) + [False] * absent
        inputs, results = (
            [field for type_ in types for field in self._types(type_)]
            for types in (signature.inputs, signature.results)
        )
        attributes["function_type"] = FunctionType((*compress(inputs, is_passed),), (*results,))
        attributes["arg_attrs"] = tuple(compress(entries, is_passed))
        block, flags = self._forward(out, op, attributes).regions[0][0], TileBuilder(op.line)
        for argument in compress(block.arguments, [not each for each in is_passed]):
            flags.integer(0, I1)
            flags.ops[-1].results = [argument]
        block.arguments, block.ops = [*compress(block.arguments, is_passed)], flags.ops + block.ops

    def _made(self, out: TileBuilder, op: Op) -> list[Value]:
        """The fields of the op's result."""
        meaning, type_ = op.form.meaning, op.results[0].type
        if significant(op.form, "padding", "order"):
            raise _NoPointersError
        if isinstance(meaning, on_tensors.Poison):
            return [out.poison(field) for field in self._types(type_)]
        if isinstance(meaning, on_tensors.Select):
            arms = zip(self._split(op.operands[1:2]), self._split(op.operands[2:]), strict=True)
            return [out.select(op.operands[0], *pair) for pair in arms]
        if op.form.spec is ADVANCE:
            fields, steps = self._split(op.operands[:1]), op.operands[1:]
            moved = zip(fields[-len(steps) :], map(out.widened, steps), strict=True)
            return [*fields[: -len(steps)], *[out.sum(*pair) for pair in moved]]
        fields = [*op.operands[:1], *map(out.widened, op.operands[1:])]
        if isinstance(meaning, on_memory.MakeDescriptor):
            fields += [out.integer(flag, I1) for flag in (meaning.pads_with_nan, False)]
        elif op.form.spec is not MAKE_BLOCK_POINTER:
            raise _NoPointersError
        if [field.type for field in fields] != self._types(type_):
            raise _NoPointersError
        return fields

    def _access(self, out: TileBuilder, op: Op, place: on_memory.Place) -> None:
        handle = op.operands[0]
        data = op.operand("value") or op.results[0]
        base, *fields = self._split([handle])
        shape, block = shape_of(data.type), _block_of(handle.type)
        rank = len(shape)
        sizes, strides, rest = fields[:rank], fields[rank : 2 * rank], fields[2 * rank :]
        if not block or not isinstance(data.type, TensorType) or len(block.shape) != rank:
            raise _NoPointersError
        if isinstance(place, Pointers) and place.mask is None and shape == block.shape:
            out.block_pointer_access(op, AddressedBlock(base, sizes, strides, rest, shape))
        elif isinstance(place, DescriptorBlock) and block.shape == (
            shape if place.rows is None else (1, *shape[1:])
        ):
            starts = [op.operands[n] for n in (place.rows, *place.indices) if n is not None]
            out.descriptor_access(op, AddressedBlock(base, sizes, strides, starts, shape), *rest)
        else:
            raise _NoPointersError
