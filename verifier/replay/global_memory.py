"""Global memory. It has no end, so only what was written is kept, over a repeating pattern.

Each pointer argument has a region of its own, far from the others, unless it is given an address
in another's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verifier.ir.types import Type
from verifier.replay.cells import Cells, Contents
from verifier.replay.number_formats import (
    Array,
    dtype_of,
    float_format,
    from_bits,
    size_of,
    to_bits,
)
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import InconclusiveError, UndefinedError
from verifier.replay.tensors import Tensor, distance, has_same_bits, unknown

REGION_BITS = 44
SMALL_BUFFER_BITS = 31
OUTSIDE_ITS_BUFFER = "an access lies outside its buffer"
_NO_BUFFER = "an address lies in no argument's buffer"
# A NaN's payload is not followed. The least doubt does no harm to a float, and hides its bits.
_PAYLOAD_DOUBT = 5e-324


_Share: TypeAlias = tuple[int, Array, Array | slice]


class ArgumentRegion(NamedTuple):
    """The memory that an argument points to. If `is_small`, it ends within 2 GiB.

    Element `i` from the base starts as `pattern[i % len(pattern)]`, for negative `i` too.
    """

    name: str
    element: Type
    pattern: Array
    is_small: bool


class StoreRecord(NamedTuple):
    """One execution of a store."""

    element: Type
    addresses: Array
    values: Tensor
    writer: ConcreteStep


def base_address(region: int) -> int:
    return (region + 1) << REGION_BITS


def region_of(address: Any) -> Any:
    return ((address >> REGION_BITS - 1) - 1) >> 1


class Memory:
    """One run's global memory. It is kept in cells of `unit` bytes, the smallest access."""

    def __init__(self, regions: Mapping[int, ArgumentRegion], unit: int) -> None:
        self.regions = regions
        self.writes: list[StoreRecord] = []
        self.is_bounded = True  # an access outside a small region is undefined
        self.ends: dict[int, tuple[int, int]] = {}  # of the bytes accessed in each region
        self._unit = unit
        self._cells = Cells()
        self._applied = 0  # most stores are never read, so each waits in `writes` until one is
        self._written: set[int] = set()  # regions
        self._writes_of: dict[Type, list[int]] = defaultdict(list)

    def cells_in(self, element: Type) -> int:
        return size_of(element) // self._unit

    def load(self, addresses: Array, element: Type) -> Tensor:
        size = size_of(element)
        owners = self._owners(addresses, size)
        initial = self._initial(owners, len(addresses), element)
        is_touched = any(number in self._written for number, _, _ in owners)
        written = self._current().read(self._cells_at(addresses, size)) if is_touched else None
        if written is None:
            return Tensor(initial)
        bits, poison, doubt, writes = written
        is_written = writes >= 0
        bits = np.where(is_written, bits, self._split(to_bits(initial, element), size))
        others = [own for type_, own in self._writes_of.items() if type_ is not element]
        is_own = ~np.isin(writes, np.concatenate(others)) if others else True
        is_whole = (is_own & is_written & (writes == writes[:, :1])).all(axis=1)
        doubt = np.where(is_written, doubt, 0.0).max(axis=1)
        data = np.where(is_written.any(axis=1), from_bits(self._join(bits), element), initial)
        is_poison = (poison & is_written).any(axis=1)
        return Tensor(data, is_poison, np.where(is_whole, doubt, unknown(doubt)))

    def store(self, addresses: Array, values: Tensor, element: Type, writer: ConcreteStep) -> None:
        """Write `values`. An address to which lanes write different values becomes unknown."""
        if len(addresses):
            self._written.update(number for number, *_ in self._owners(addresses, size_of(element)))
            self.writes.append(StoreRecord(element, addresses, values, writer))

    def has_same_stores(self, other: Memory) -> bool:
        """Whether both got the same stores in one order, but for values in place of our poison."""
        return len(self.writes) == len(other.writes) and all(
            own.element is its.element
            and np.array_equal(own.addresses, its.addresses)
            and _refines(own.values, its.values)
            for own, its in zip(self.writes, other.writes, strict=True)
        )

    def _current(self) -> Cells:
        for number in range(self._applied, len(self.writes)):
            element, addresses, values, _ = self.writes[number]
            size, values = size_of(element), _settled(addresses, values)
            if float_format(element):
                values = values.marked(doubt=np.isnan(values.data) * _PAYLOAD_DOUBT)
            data, poison, doubt = values.planes()
            planes = self._split(to_bits(data, element), size).ravel(), poison, doubt
            new = (_one_for_each(plane, len(planes[0])) for plane in (*planes, np.array([number])))
            self._writes_of[element].append(number)
            self._cells.write(self._cells_at(addresses, size).ravel(), Contents(*new))
        self._applied = len(self.writes)
        return self._cells

    def first_beyond(self, addresses: Array, ends: Mapping[int, tuple[int, int]]) -> int | None:
        """The first of these addresses that lies outside buffers with these `ends`."""
        if not len(addresses):
            return None
        first, last = int(addresses.min()), int(addresses.max())
        low, high = ends.get(number := region_of(first), (0, 0))
        if low <= first - base_address(number) and last - base_address(number) < high:
            return None
        is_inside = np.zeros(len(addresses), bool)
        for number, (low, high) in ends.items():
            base = base_address(number)
            is_inside |= (addresses >= base + low) & (addresses < base + high)
        return None if is_inside.all() else int(addresses[~is_inside][0])

    def place_of(self, address: int, element: Type | None = None) -> str:
        """The element at an address, as in `%x[3]`."""
        number = region_of(address)
        if number not in self.regions:
            raise InconclusiveError(_NO_BUFFER)
        name, own, *_ = self.regions[number]
        offset = address - base_address(number)
        if element in (own, None) and offset % size_of(own) == 0:
            return f"{name}[{offset // size_of(own)}]"
        return f"the {element or 'element'} at byte {offset} of {name}"

    def last_writes(self, addresses: Array, element: Type) -> Array:
        """A row for each address, with the index in `writes` of what each cell holds, or -1."""
        cells = self._cells_at(addresses, size_of(element))
        written = self._current().read(cells)
        return np.full(cells.shape, -1) if written is None else written.writes

    def _cells_at(self, addresses: Array, size: int) -> Array:
        if size == self._unit:
            return addresses[:, None]
        return addresses[:, None] + np.arange(0, size, self._unit)

    def _split(self, bits: Array, size: int) -> Array:
        parts = bits[:, None] >> np.arange(0, 8 * size, 8 * self._unit)
        return parts if self._unit == 8 else parts & (1 << 8 * self._unit) - 1

    def _join(self, parts: Array) -> Array:
        shifted = parts << np.arange(parts.shape[1]) * 8 * self._unit
        return np.asarray(np.bitwise_or.reduce(shifted, axis=1))

    def _owners(self, addresses: Array, size: int) -> list[_Share]:
        """Each region that `addresses` reach, with the offsets in it and their lanes."""
        if not len(addresses):
            return []
        if np.bitwise_or.reduce(addresses) & size - 1:
            raise UndefinedError("an access is misaligned")
        low, high = int(addresses.min()), int(addresses.max())
        if (number := region_of(low)) != region_of(high):
            numbers = region_of(addresses)
            shares = [numbers == number for number in np.unique(numbers)]
            return [(*self._owners(addresses[x], size)[0][:2], x) for x in shares]
        if number not in self.regions:
            raise InconclusiveError(_NO_BUFFER)
        base = base_address(number)
        low, high, known = low - base, high - base, self.ends.get(number, (0, low - base))
        self.ends[number] = min(known[0], low), max(known[1], high + size)
        if self.is_bounded and self.regions[number].is_small and (low | high) >> SMALL_BUFFER_BITS:
            raise UndefinedError(OUTSIDE_ITS_BUFFER)
        return [(number, addresses - base, slice(None))]

    def _initial(self, owners: list[_Share], count: int, element: Type) -> Array:
        size = size_of(element)
        data: Array = np.empty(count, dtype_of(element))
        for number, offsets, lanes in owners:
            region = self.regions[number]
            if region.element is element:
                places, period = offsets >> size.bit_length() - 1, len(region.pattern)
                data[lanes] = region.pattern.take(places - places // period * period)  # beats %
            else:
                bits = to_bits(region.pattern, region.element)
                cells = self._split(bits, size_of(region.element)).ravel()
                parts = cells[self._cells_at(offsets, size) // self._unit % len(cells)]
                data[lanes] = from_bits(self._join(parts), element)
        return data


def _refines(before: Tensor, after: Tensor) -> bool:
    is_same = has_same_bits(before, after)
    is_same = is_same if after.poison is None else is_same & ~after.poison
    return bool((is_same if before.poison is None else is_same | before.poison).all())


def _one_for_each(plane: Array, cells: int) -> Array:
    """Each element's entry, repeated for each of its cells. Equal entries take no memory."""
    if (plane == plane[0]).all():
        return np.broadcast_to(plane[0].copy(), cells)
    return plane.repeat(cells // len(plane))


def sharing(addresses: Array) -> tuple[Array, Array] | None:
    """If lanes share an address: the number of each lane's group, and each group's first lane."""
    if (np.diff(addresses) > 0).all():
        return None
    _, firsts, groups = np.unique(addresses, return_index=True, return_inverse=True)
    return None if len(firsts) == len(addresses) else (groups, firsts)


def _settled(addresses: Array, values: Tensor) -> Tensor:
    """The values of a store, unknown in the lanes that race with another."""
    shared = sharing(addresses)
    if shared is None:
        return values
    groups, firsts = shared
    data, poison, doubt = values.planes()
    first = data[firsts[groups]]
    is_odd = distance(data, first) > 0 if data.dtype == np.float64 else data != first
    worst = np.zeros(len(firsts))
    np.maximum.at(worst, groups, doubt + unknown(is_odd))
    return Tensor(data, np.bincount(groups, poison)[groups] > 0, worst[groups])
