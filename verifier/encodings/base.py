"""What every encoding has, and how an attribute becomes one."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Self, TypeVar

from verifier.core.caches import remembered
from verifier.encodings.errors import (
    IllegalEncodingError,
    UnassignedError,
    UnknownEncodingError,
)
from verifier.encodings.fields import Fields
from verifier.encodings.layout import LinearLayout
from verifier.encodings.tile import Bases
from verifier.ir.attributes import Attribute, Named, spell
from verifier.ir.interned import Interned
from verifier.ir.types import Shape

_LEFT_TO_THE_COMPILER = ("#gluon.auto_encoding", "#gluon.coalesced_encoding")


class Encoding(Interned):
    """Defaults are filled in, so two spellings of one attribute give the same object.

    `cga` has the bases of the `block` input, in units of one CTA's share.
    """

    name: ClassVar[str]
    kind: ClassVar[str]
    rank: int
    cga: Bases

    @classmethod
    def read(cls, fields: Fields) -> Self:
        raise NotImplementedError

    @property
    def hides_rank(self) -> bool:
        """Whether the same text also stands for an encoding of the next rank."""
        parent = getattr(self, "parent", None)
        return isinstance(parent, Encoding) and parent.hides_rank

    def layout(self, shape: Shape) -> LinearLayout:
        """`shape` has the encoding's rank, and its sizes are powers of two."""
        raise NotImplementedError

    @property
    def ctas(self) -> int:
        return 1 << len(self.cga)

    def as_in_37(self) -> Self:
        """What the same text meant up to Triton 3.7, where that puts elements elsewhere."""
        return self

    def holding(self, bits: int) -> Self:
        """The encoding for elements of this width, where its text leaves a parameter to them."""
        return self

    def __str__(self) -> str:
        return self.name + str([getattr(self, field) for field in self.__match_args__])


class Distributed(Encoding):
    """The encoding of a tensor, which lives in the registers of many threads."""

    kind = "register"

    @property
    def lanes(self) -> int:
        return self._one_element.count("lane")

    @property
    def warps(self) -> int:
        return self._one_element.count("warp")

    @property
    def ctas(self) -> int:
        return self._one_element.count("block")

    @property
    def _one_element(self) -> LinearLayout:
        return layout_for(self, (1,) * self.rank)


class Shared(Encoding):
    """The encoding of a buffer in shared memory. `padding` has (interval, pad) pairs."""

    kind = "shared-memory"
    padding: tuple[tuple[int, int], ...] = ()


class TensorMemory(Encoding):
    kind = "tensor-memory"
    rank = 2


ENCODINGS: dict[str, type[Encoding]] = {}
Kind = TypeVar("Kind", bound=Encoding)


def encoding(name: str) -> Callable[[type[Kind]], type[Kind]]:
    def register(definition: type[Kind]) -> type[Kind]:
        definition.name = name
        ENCODINGS[name] = definition
        return definition

    return register


@remembered()
def encoding_of(attribute: Attribute | None) -> Encoding:
    """Raises one of the errors of `verifier.encodings.errors`."""
    if attribute is None:
        raise UnassignedError("the type has no encoding")
    if not isinstance(attribute, Named):
        raise UnknownEncodingError(f"{spell(attribute)[:60]} is not a known encoding")
    if attribute.name in _LEFT_TO_THE_COMPILER:
        raise UnassignedError(f"{attribute.name} is not resolved yet")
    if attribute.name not in ENCODINGS:
        raise UnknownEncodingError(f"{attribute.name} is not a known encoding")
    fields = Fields(attribute.name, attribute.fields, attribute.params)
    found = ENCODINGS[attribute.name].read(fields)
    fields.close()
    return found


def inner_encoding(fields: Fields, key: str, kind: type[Kind]) -> Kind:
    inner = encoding_of(fields.take(key))
    if not isinstance(inner, kind):
        raise IllegalEncodingError(f"{inner.name} cannot be the {key} of {fields.owner}")
    return inner


@remembered()
def layout_for(encoding: Encoding, shape: Shape) -> LinearLayout:
    return encoding.layout(shape)
