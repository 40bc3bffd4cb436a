"""Types. They are interned: two are the same type when they are the same object."""

from __future__ import annotations

import re
from functools import cached_property
from math import prod
from typing import TypeAlias

from verifier.core.wording import spell_shape
from verifier.ir.attributes import Attribute, Named, spell
from verifier.ir.interned import Interned

Shape: TypeAlias = tuple[int, ...]
DYNAMIC = -1


class Type(Interned):
    @cached_property
    def is_float(self) -> bool:
        """Whether it is a float. A tensor of floats is none: ask its `scalar`."""
        return False

    @cached_property
    def is_integer(self) -> bool:
        """Whether it is an integer of any width, `i1` and `index` included."""
        return isinstance(self, ScalarType) and not self.is_float

    @cached_property
    def scalar(self) -> Type:
        """The type of one element of a tensor; any other type is its own."""
        return self

    @cached_property
    def erased(self) -> Type:
        """The type without its encodings: what it says of values, and nothing of placement."""
        return self

    def with_scalar(self, scalar: Type) -> Type:
        return scalar


class ScalarType(Type):
    """`i32`, `ui8`, `index`, `f16`, `f8E4M3FN` and so on."""

    __match_args__ = ("name",)
    name: str

    @cached_property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf", "tf"))

    @cached_property
    def width(self) -> int:
        digits = re.search(r"\d+", self.name)
        return int(digits[0]) if digits else 64

    def __str__(self) -> str:
        return self.name


class PointerType(Type):
    """A `!tt.ptr`. `space` is None for global memory, however that was spelt."""

    __match_args__ = ("pointee", "space")
    pointee: Type
    space: int | str | None

    @cached_property
    def erased(self) -> Type:
        return PointerType(self.pointee.erased, self.space)

    def __str__(self) -> str:
        return f"!tt.ptr<{_commas(self.pointee, self.space)}>"


class ShapedType(Type):
    shape: Shape
    element: Type
    encoding: Attribute | None

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @cached_property
    def erased(self) -> Type:
        return self.replace(element=self.element.erased, encoding=None)

    def _body(self, *rest: object) -> str:
        sizes = "".join("?x" if size == DYNAMIC else f"{size}x" for size in self.shape)
        return sizes + _commas(self.element, self.encoding, *rest)


class TensorType(ShapedType):
    __match_args__ = ("shape", "element", "encoding")

    @cached_property
    def scalar(self) -> Type:
        return self.element

    def with_scalar(self, scalar: Type) -> Type:
        return TensorType(self.shape, scalar, self.encoding)

    def __str__(self) -> str:
        return f"tensor<{self._body()}>"


class MemDescType(ShapedType):
    """A view of shared or tensor memory. `alloc_shape` is `shape` where none was written."""

    __match_args__ = ("shape", "element", "encoding", "space", "mutable", "alloc_shape")
    space: Attribute | None
    mutable: bool
    alloc_shape: Shape

    @cached_property
    def erased(self) -> Type:
        return self.replace(element=self.element.erased, encoding=None, alloc_shape=self.shape)

    def __str__(self) -> str:
        words = ["mutable"] if self.mutable else []
        if self.alloc_shape != self.shape:
            words.append(spell_shape(self.alloc_shape))
        return f"!ttg.memdesc<{', '.join([self._body(self.space), *words])}>"


class DescriptorType(ShapedType):
    """A tensor descriptor, in the spelling of any release. `shape` is its block's."""

    __match_args__ = ("shape", "element", "encoding", "im2col")
    im2col: bool

    def __str__(self) -> str:
        return f"{'!ttng.tensordesc_im2col' if self.im2col else '!tt.tensordesc'}<{self._body()}>"


class MemRefType(ShapedType):
    """A buffer of triton-ascend's IR.

    `encoding` is the layout, such as `strided<[16, 1], offset: 6>`.
    """

    __match_args__ = ("shape", "element", "encoding", "space")
    space: Attribute | None

    @cached_property
    def erased(self) -> Type:
        return self

    def __str__(self) -> str:
        return f"memref<{self._body(self.space)}>"


class FunctionType(Type):
    __match_args__ = ("inputs", "results")
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({_commas(*self.inputs)}) -> ({_commas(*self.results)})"


class OpaqueType(Type):
    """A type that is only compared, such as `!ttg.async.token`."""

    __match_args__ = ("spelling",)
    spelling: Named

    def __str__(self) -> str:
        return str(self.spelling)


class UnprintedType(Type):
    """Stands where the custom form of an op that is not in the op table hides a type."""

    def __str__(self) -> str:
        return "?"


def shape_of(type_: Type) -> Shape:
    """A scalar has no axes."""
    return type_.shape if isinstance(type_, ShapedType) else ()


def contents_of(type_: Type) -> Type:
    """The element of a tensor, a buffer or a descriptor; any other type is its own."""
    return type_.element if isinstance(type_, ShapedType) else type_


def _commas(*parts: object) -> str:
    return ", ".join(spell(part) for part in parts if part is not None)


UNPRINTED = UnprintedType()
I1, I32, I64, INDEX = map(ScalarType, ("i1", "i32", "i64", "index"))
F16, BF16, F32 = map(ScalarType, ("f16", "bf16", "f32"))
