"""The integers that pick a buffer, a path or an address: their values, and those of the inputs.

A scalar is an `int`, read as signed, with true as -1. A tensor is a function from a row-major index
to such a number. Either is None where it is not known. A descriptor is its predicate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Any, NamedTuple, TypeAlias

from verifier.core.integers import signed
from verifier.ir.module import Form, Op
from verifier.ir.types import PointerType, ScalarType, TensorType, Type
from verifier.ops import scalars
from verifier.ops.index_maps import ONE
from verifier.ops.meanings import control_flow, on_memory, on_tensors
from verifier.ops.scalars import ScalarOp
from verifier.rules.shared_memory.extents import Allocation, element_bytes

REMAINDERS = (scalars.SCALARS["remsi"], scalars.SCALARS["remui"])
_KEEP_RESIDUES = (scalars.ADD, scalars.MULTIPLY, scalars.SIGN_EXTEND, scalars.ZERO_EXTEND)
_DEEPEST = 150
_ALIKE = (64, 1, 256, 0, 1024, 16, 4096)
_SMALL_OR_LARGE = (0, 64, 256, 1 << 15)
LARGE_RUN = len(_ALIKE) - 1


class Residue(NamedTuple):
    """A counter that is not negative, of which only the remainder by `modulus` is known."""

    remainder: int
    modulus: int


@dataclass(frozen=True, eq=False)
class TensorElements:
    """A tensor. `depth` counts the ops that `at` goes through."""

    at: Callable[[int], int | None]
    depth: int = 0


Number: TypeAlias = int | Residue | TensorElements | None


class Pointers(NamedTuple):
    """A pointer or a tensor of pointers, as byte offsets into an allocation."""

    allocation: Allocation
    offsets: Number


def width_of(type_: Type) -> int:
    return type_.scalar.width if isinstance(type_.scalar, ScalarType) else 64


def is_computed(form: Form) -> bool:
    """Whether `compute` gives the op's result from its operands."""
    meaning, results = form.meaning, form.result_types
    if isinstance(meaning, on_memory.MakeDescriptor | on_memory.MoveDescriptor):
        return True
    if len(results) != 1 or not (results[0].scalar.is_integer or _points(results[0])):
        return False
    if isinstance(meaning, on_tensors.Map):
        return meaning.op.domain == "int" or all(map(_points, (*form.operand_types, *results)))
    kinds = on_tensors.Constant | on_tensors.Range | on_tensors.Select | on_tensors.AddPointer
    return isinstance(meaning, kinds | control_flow.Identity | on_tensors.Reindex)


def _points(type_: Type) -> bool:
    return isinstance(type_.scalar, PointerType)


def compute(form: Form, operands: Sequence[Any]) -> Number | Pointers:
    meaning, type_ = form.meaning, form.result_types[0]
    if isinstance(meaning, on_tensors.Constant):
        return signed(meaning.value, width_of(type_)) if isinstance(meaning.value, int) else None
    if isinstance(meaning, on_memory.MakeDescriptor):
        return -1
    if isinstance(meaning, on_memory.MoveDescriptor):
        return operands[meaning.descriptor if meaning.predicate is None else meaning.predicate]  # type: ignore[no-any-return]
    if isinstance(meaning, on_tensors.Range):
        return None if meaning.start is None else TensorElements(meaning.start.__add__)
    if isinstance(meaning, on_tensors.Select):
        condition, then, otherwise = operands
        if isinstance(condition, int) or then == otherwise:
            return then if condition else otherwise  # type: ignore[no-any-return]
        return None if _points(type_) else _each(lambda c, a, b: a if c else b, operands)
    if _points(type_):
        if not isinstance(operands[0], Pointers):
            return None
        offsets = _moved(form, [operands[0].offsets, *operands[1:]])
        return Pointers(operands[0].allocation, offsets)
    if isinstance(meaning, on_tensors.Map):
        return _mapped(meaning.op, width_of(form.operand_types[0]), width_of(type_), operands)
    return _moved(form, operands)


def _moved(form: Form, operands: Sequence[Number]) -> Number:
    meaning, source, element = form.meaning, operands[0], form.result_types[0].scalar
    if isinstance(meaning, on_tensors.AddPointer) and isinstance(element, PointerType):
        return advanced(source, operands[1], element)
    if not isinstance(meaning, on_tensors.Reindex) or not isinstance(source, TensorElements):
        return source
    if not meaning.maps or source.depth > _DEEPEST:
        return None
    bits = list(enumerate(meaning.maps[0]))

    def at(index: int) -> int | None:
        return source.at(sum((index >> b & 1 if b >= 0 else b == ONE) << n for n, b in bits))

    return (
        TensorElements(at, source.depth + 1)
        if isinstance(form.result_types[0], TensorType)
        else at(0)
    )


def advanced(offsets: Number, elements: Number, pointer: PointerType) -> Number:
    """Byte offsets, moved by so many elements."""
    size = element_bytes(pointer.pointee)
    return _each(lambda offset, count: offset + count * size, (offsets, elements))


def stepped(counter: Number, step: Number, type_: Type) -> Number:
    return _mapped(scalars.ADD, width_of(type_), width_of(type_), (counter, step))


def _mapped(op: ScalarOp, width: int, result_width: int, operands: Sequence[Number]) -> Number:
    machine, mask = scalars.PythonIntegers(width), -1 if op.signed else (1 << width) - 1

    def apply(*numbers: int) -> int | None:
        seen = [number & mask for number in numbers]
        if op.defined and not op.defined(machine, *seen):
            return None
        return signed(int(op.define(machine, *seen)), result_width)

    residue = next((each for each in operands if isinstance(each, Residue)), None)
    if residue is None:
        return _each(apply, operands)
    if any(isinstance(each, Residue) and each.modulus != residue.modulus for each in operands):
        return None
    numbers = [each.remainder if isinstance(each, Residue) else each for each in operands]
    known = [number for number in numbers if isinstance(number, int) and number >= 0]
    if len(known) < len(numbers) or (result := apply(*known)) is None:
        return None
    if op in _KEEP_RESIDUES:
        return Residue(result % residue.modulus, residue.modulus)
    divisor = modulus_of(op, operands[-1])
    return result if divisor and residue.modulus % divisor == 0 else None


def modulus_of(op: ScalarOp, last_operand: object) -> int | None:
    """What the op takes a remainder by, be it with a mask."""
    if not isinstance(last_operand, int) or last_operand < 1:
        return None
    if op is scalars.AND and not last_operand & last_operand + 1:
        return last_operand + 1
    return last_operand if op in REMAINDERS else None


def _each(function: Callable[..., int | None], operands: Sequence[Any]) -> Number:
    if all(isinstance(each, int) for each in operands):
        return function(*operands)
    if not all(isinstance(each, int | TensorElements) for each in operands):
        return None
    depth = 1 + max(each.depth for each in operands if isinstance(each, TensorElements))

    @cache
    def at(index: int) -> int | None:
        numbers = [element(each, index) for each in operands]
        return None if None in numbers else function(*numbers)

    return TensorElements(at, depth) if depth < _DEEPEST else None


def element(number: Number, index: int) -> int | None:
    if isinstance(number, TensorElements):
        return number.at(index)
    return number if isinstance(number, int) else None


@dataclass
class Inputs:
    """The choices of one run. The first runs give all arguments one value; later ones mix them.

    `chosen` names the arguments and program ids. `has_data` tells that the run also needed numbers
    which the kernel loads, or computes from tensors or floats.
    """

    number: int
    constants: Sequence[int]
    chosen: dict[str, int] = field(default_factory=dict)
    has_data: bool = False

    def __post_init__(self) -> None:
        self._random = Random(self.number)

    def argument(self, name: str, position: int, type_: Type, divisor: int) -> int:
        random = Random(f"{self.number} {position}")
        if self.number < len(_ALIKE):
            value = _ALIKE[self.number]
        else:  # a persistent kernel gets to its second tile soon only with small and large sizes
            value = random.choice(_SMALL_OR_LARGE) if self.number % 2 else self._any(random)
        width = width_of(type_)
        value = signed(-(-value // divisor) * divisor if width > 1 else value > 0, width)
        self.chosen[name] = abs(value) if width == 1 else value
        return value

    def result(self, op: Op, type_: Type) -> int:
        grid = op.form.meaning
        if not isinstance(grid, on_tensors.Grid):
            self.has_data = True
            return signed(self._any(self._random), width_of(type_))
        axis = "xyz"[grid.axis % 3]
        program = Random(f"{self.number} {axis}").randrange(4) * (self.number >= len(_ALIKE))
        name = f"number of programs along {axis}" if grid.is_size else f"program id {axis}"
        return self.chosen.setdefault(name, program + grid.is_size)

    def _any(self, random: Random) -> int:
        near = random.choice(self.constants or (1,)) * random.choice((1, 1, 2, 3, 5))
        return random.choice((0, 1, 2, near - 1, near, near, near + 1))
