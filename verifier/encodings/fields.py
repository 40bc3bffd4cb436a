"""Reading an encoding's parameters, which in a faulty module can be anything at all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from verifier.core import limits
from verifier.encodings.errors import IllegalEncodingError, UnknownEncodingError
from verifier.encodings.gf2 import Span, is_power_of_two, log2
from verifier.encodings.layout import flatten
from verifier.encodings.tile import Bases, LayoutDraft, extent
from verifier.ir.attributes import Attribute, Dictionary, spell
from verifier.ir.types import Shape

_PARAMETER_LIMIT = 2**32  # Triton keeps them in `unsigned`
_BASES_LIMIT = 64


class Fields:
    """Each method takes one key. The first list that is read fixes `rank` for the others."""

    def __init__(
        self, owner: str, values: Mapping[str, Any], unkeyed: tuple[Attribute, ...] = ()
    ) -> None:
        self.owner = owner
        self.unkeyed = unkeyed
        self._left = dict(values)
        self._rank: int | None = None

    def __contains__(self, key: str) -> bool:
        return key in self._left

    def close(self) -> None:
        """A key that nothing read may be of a later release, and change the meaning."""
        if self._left:
            raise UnknownEncodingError(f"{self.owner} has an unknown parameter, {min(self._left)}")

    def take(self, key: str, default: object = None) -> Any:
        value = self._left.pop(key, default)
        if value is None:
            raise IllegalEncodingError(f"{self.owner} needs {key}")
        return value

    def ignore(self, key: str) -> None:
        """Pass over a key that Triton accepts and does not read."""
        self._left.pop(key, None)

    def check(self, condition: object, key: str, demand: str, value: object) -> None:
        if not condition:
            raise IllegalEncodingError(
                f"{key} of {self.owner} must be {demand}, not {spell(value)[:80]}"
            )

    def fix_rank(self, rank: int, key: str) -> None:
        self.check(rank <= limits.RANK, f"the rank in {key}", f"at most {limits.RANK}", rank)
        if self._rank is None:
            self._rank = rank
        self.check(rank == self._rank, f"the rank in {key}", str(self._rank), rank)

    def rank(self, default: int | None = None) -> int:
        """That of the lists read so far."""
        if self._rank is None:
            if default is None:
                raise IllegalEncodingError(f"{self.owner} has no bases, and so no rank")
            self._rank = default
        return self._rank

    def written_rank(self) -> None:
        if "rank" in self:
            self.fix_rank(self.number("rank"), "rank")

    def number(self, key: str, default: int | None = None, among: tuple[int, ...] = ()) -> int:
        value = self.take(key, default)
        self.check(_is_number(value), key, "a number from 0 to 2^32", value)
        self.check(not among or value in among, key, " or ".join(map(str, among)), value)
        return int(value)

    def size(self, key: str, default: int | None = None) -> int:
        value = self.number(key, default)
        self.check(is_power_of_two(value), key, "a power of two", value)
        return value

    def flag(self, key: str) -> bool:
        value = self.take(key, False)
        self.check(value in (False, True), key, "true or false", value)
        return bool(value)

    def numbers(self, key: str, default: Shape | None = None) -> Shape:
        value = self.take(key, default)
        self.check(_is_vector(value), key, "a list of numbers from 0 to 2^32", value)
        return tuple(map(int, value))

    def sizes(self, key: str, default: Shape | None = None) -> Shape:
        """A power of two for each dimension."""
        value = self.numbers(key, default)
        self.fix_rank(len(value), key)
        self.check(all(map(is_power_of_two, value)), key, "powers of two", value)
        return value

    def order(self, key: str = "order") -> Shape:
        value = self.numbers(key)
        self.fix_rank(len(value), key)
        self.check(sorted(value) == list(range(len(value))), key, "a permutation", value)
        return value

    def bases(self, key: str, default: Bases | None = None) -> Bases:
        value = self.take(key, default)
        fits = isinstance(value, tuple) and len(value) <= _BASES_LIMIT
        self.check(fits and all(map(_is_vector, value)), key, "a short list of bases", value)
        for basis in value:
            self.fix_rank(len(basis), key)
        return tuple(tuple(map(int, basis)) for basis in value)

    def nested(self, key: str) -> Fields:
        value = self.take(key)
        self.check(isinstance(value, Dictionary), key, "a dictionary", value)
        return Fields(f"{key} of {self.owner}", value.fields)

    def cga(self) -> Bases:
        """How CTAs share the tensor: `CGALayout`, or the three lists of releases up to 3.5."""
        if "CTAsPerCGA" not in self:
            bases = self.bases("CGALayout", ())
            if bases:
                self.check_cover(bases)
            return bases
        ctas, splits = self.sizes("CTAsPerCGA"), self.sizes("CTASplitNum")
        tile = LayoutDraft(splits)
        for dim in self.order("CTAOrder"):
            self.check(splits[dim] <= ctas[dim], "CTASplitNum", "within CTAsPerCGA", splits)
            tile.step("block", dim, splits[dim])
            tile.zero("block", ctas[dim] // splits[dim])
        return tile.written("block")

    def check_cover(self, bases: Bases) -> None:
        """Triton takes the shape of written bases from their extent, which they must fill."""
        shape = extent(bases, self.rank())
        if Span(flatten(basis, shape) for basis in bases).rank < sum(map(log2, shape)):
            raise IllegalEncodingError(
                f"the bases of {self.owner} miss elements of their extent, {list(shape)}"
            )


def _is_number(value: object) -> bool:
    return isinstance(value, int) and 0 <= value < _PARAMETER_LIMIT


def _is_vector(value: object) -> bool:
    return isinstance(value, tuple) and all(map(_is_number, value))
