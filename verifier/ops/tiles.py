"""A block of a descriptor or of a block pointer, as the ops that give its pointers and its mask."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from verifier.ir.module import Op, Value
from verifier.ir.types import F32, I1, I32, I64, Shape, TensorType, Type, shape_of
from verifier.ops.attributes import significant
from verifier.ops.builder import Builder
from verifier.ops.meanings.on_memory import Read, Update

_QUIET_NANS = {
    "f16": 0x7E00,
    "bf16": 0x7FC0,
    "f32": 0x7FC0_0000,
    "f64": 0x7FF8_0000_0000_0000,
    "f8E5M2": 0x7E,
    "f8E4M3FN": 0x7F,
    "f8E5M2FNUZ": 0x80,
    "f8E4M3FNUZ": 0x80,
}
_EXPONENT, _DROPPED_BITS = 0x7F80_0000, 13  # of an f32, and by tf32
_BLOCK_PADDINGS: dict[object, bool] = {1: False, "zero": False, 2: True, "nan": True}


class AddressedBlock(NamedTuple):
    """The `block` at `starts` in the tensor at `base`. Sizes and strides are 64 bits wide.

    A start that is a tensor has a coordinate for each row.
    """

    base: Value
    sizes: Sequence[Value]
    strides: Sequence[Value]
    starts: Sequence[Value]
    block: Shape


class TileBuilder(Builder):
    def widened(self, number: Value) -> Value:
        wide = number.type.with_scalar(I64)
        return number if number.type is wide else self.apply("arith.extsi", wide, number)

    def _splat(self, scalar: Value, shape: Shape) -> Value:
        return self.apply("tt.splat", TensorType(shape, scalar.type, None), scalar)

    def _full(self, bits: int, element: Type, shape: Shape) -> Value:
        return self._splat(self.integer(bits, element), shape)

    def _like(self, tensor: Value, other: Value | int) -> Value:
        other = self.integer(other, tensor.type.scalar) if isinstance(other, int) else other
        return other if shape_of(other.type) else self._splat(other, shape_of(tensor.type))

    def _binary(self, name: str, left: Value, right: Value | int) -> Value:
        return self.apply(f"arith.{name}", left.type, left, self._like(left, right))

    def _compare(self, predicate: str, left: Value, right: Value | int) -> Value:
        type_ = left.type.with_scalar(I1)
        return self.apply("arith.cmpi", type_, left, self._like(left, right), predicate=predicate)

    def _spread(self, row: Value, axis: int, block: Shape) -> Value:
        along = tuple(size if n == axis else 1 for n, size in enumerate(block))
        row = self.apply("tt.reshape", TensorType(along, row.type.scalar, None), row)
        return self.apply("tt.broadcast", TensorType(block, row.type.scalar, None), row)

    def addressed(self, tile: AddressedBlock, checked: Collection[int]) -> list[Value]:
        """The pointers; and unless no axis is `checked`, the mask of those within the tensor."""
        pointers, masks = self._splat(tile.base, tile.block), {}
        for axis, (start, size) in enumerate(zip(tile.starts, tile.block, strict=True)):
            row = self.widened(start)
            if not shape_of(row.type):
                steps = self.apply(
                    "tt.make_range", TensorType((size,), I32, None), start=0, end=size
                )
                row = self._binary("addi", self.widened(steps), row)
            offsets = self._spread(self._binary("muli", row, tile.strides[axis]), axis, tile.block)
            pointers = self.apply("tt.addptr", pointers.type, pointers, offsets)
            lower, upper = self._compare("sge", row, 0), self._compare("slt", row, tile.sizes[axis])
            masks[axis] = self._spread(self._binary("andi", lower, upper), axis, tile.block)
        mask: list[Value] = []
        for axis in checked:
            mask = [self._binary("andi", mask[0], masks[axis]) if mask else masks[axis]]
        return [pointers, *mask]

    def padding(self, is_nan: Value, type_: Type) -> Value:
        element, shape = type_.scalar, shape_of(type_)
        zeros = self._full(0, element, shape)
        if not element.is_float:
            return zeros
        return self.select(is_nan, self._full(_QUIET_NANS[str(element)], element, shape), zeros)

    def rounded_to_tf32(self, numbers: Value) -> Value:
        """To the nearest, ties to even, as a descriptor that the host made may ask."""
        bits = self.apply("tt.bitcast", numbers.type.with_scalar(I32), numbers)
        is_special = self._compare("eq", self._binary("andi", bits, _EXPONENT), _EXPONENT)
        is_odd = self._binary("andi", self._binary("shrui", bits, _DROPPED_BITS), 1)
        raised = self._binary(
            "addi", bits, self._binary("addi", is_odd, (1 << _DROPPED_BITS - 1) - 1)
        )
        rounded = self._binary("andi", raised, -1 << _DROPPED_BITS)
        return self.apply("tt.bitcast", numbers.type, self.select(is_special, bits, rounded))

    def descriptor_access(
        self, op: Op, tile: AddressedBlock, pads_with_nan: Value, rounds: Value
    ) -> None:
        """The op, on pointers. A descriptor checks every axis."""
        meaning, attributes = op.form.meaning, dict(significant(op.form, "kind"))
        pointers, mask = self.addressed(tile, range(len(tile.block)))
        operands = {"ptr": [pointers], "mask": [mask], "value": op.operands_in("value")}
        if isinstance(meaning, Update):
            value = operands["value"][0].type
            kind = f"f{meaning.kind}" if value.scalar.is_float else meaning.kind
            attributes |= {"atomic_rmw_op": kind, "sem": "release", "scope": "gpu"}
            self.add("tt.atomic_rmw", operands, [self.value(value)], attributes)
        elif not isinstance(meaning, Read):
            self.add("tt.store", operands, (), attributes)
        else:
            type_ = op.results[0].type
            other = self.padding(pads_with_nan, type_)
            loaded = self.apply("tt.load", type_, pointers, mask, other, **attributes)
            then, otherwise = TileBuilder(self.line), Builder(self.line)
            rounded = then.rounded_to_tf32(loaded) if type_.scalar is F32 else loaded
            self.choice(
                rounds, op.results, then.block([], [rounded]), otherwise.block([], [loaded])
            )

    def block_pointer_access(self, op: Op, tile: AddressedBlock) -> None:
        """The op, on pointers. It checks and pads as its attributes say."""
        attributes = dict(op.form.attributes)
        checked, padding = attributes.pop("boundaryCheck", ()), attributes.pop("padding", None)
        pointers, *mask = self.addressed(tile, checked)
        operands = {"ptr": [pointers], "mask": mask, "value": op.operands_in("value")}
        if mask and padding is not None:
            is_nan = self.integer(_BLOCK_PADDINGS[padding], I1)
            operands["other"] = [self.padding(is_nan, op.results[0].type)]
        self.add(op.name, operands, op.results, attributes)
