"""Views of buffers, and the age at which each op finds its slot's contents.

A ring is to become a row of values that shifts on each write, whether the write is turned off or
not. `Row` runs that row beside the real ring. The age of a read is a place in the row that holds
the slot's contents every time that the read runs.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

from verifier.core.caches import remembered
from verifier.ir.module import Form, Op, Value
from verifier.ir.types import Type, contents_of, shape_of
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Reindex
from verifier.prover.protocol.footprints import gist
from verifier.prover.protocol.program import UndecidedError
from verifier.prover.protocol.violations import Extent

_POISON, _STALE = -1, -2
_OLDEST = 12
# In place of an operand's position: the old contents that a masked copy leaves in its buffer.
UNDER = -1

ViewStep = tuple[Op, tuple[int, ...]]  # a view op, and the values of its indices


@remembered(5000)
def bits_of(buffer: Type) -> int:
    width: int = getattr(contents_of(buffer), "width", 64)
    return prod(shape_of(buffer)) * width


@dataclass(eq=False, frozen=True, slots=True)
class View:
    """A slot of an allocation, or all of it if `slot` is None, seen through the ops of `chain`.

    `axes` has the allocation's axis for each of the view's. It is None after a reshape, and the
    `extent` of a part is then that of the whole, so that it is not `exact`.
    """

    allocation: Value
    slot: int | None
    slot_type: Type
    chain: tuple[ViewStep, ...]
    extent: Extent
    axes: tuple[int, ...] | None
    is_part: bool = False
    is_exact: bool = True

    @staticmethod
    def of(allocation: Value) -> View:
        box = tuple((0, size) for size in shape_of(allocation.type))
        extent = Extent(allocation, box)
        return View(allocation, None, allocation.type, (), extent, tuple(range(len(box))))

    def at(self, op: Op, slot: int, type_: Type) -> View:
        """One slot of a whole allocation."""
        box = self.extent.box
        if self.chain or self.slot is not None or not box or not 0 <= slot < box[0][1]:
            raise UndecidedError(op, f"takes slot {slot}, which its buffer does not have")
        extent = Extent(self.allocation, ((slot, slot + 1), *box[1:]))
        return View(self.allocation, slot, type_, (), extent, tuple(range(1, len(box))) or (0,))

    def through(self, op: Op, indices: tuple[int, ...]) -> View:
        form, chain = op.form, (*self.chain, (op, indices))
        source, result = shape_of(form.operand_types[0]), shape_of(form.result_types[0])
        if not isinstance(form.meaning, Slice):
            if not isinstance(form.meaning, Reindex) and self._may_leave_extent(form):
                raise UndecidedError(op, "may reach beyond the view that it takes")
            order = form.attributes.get("order", ())
            is_order = (
                self.axes and isinstance(order, tuple) and set(order) == {*range(len(source))}
            )
            axes = tuple(self.axes[n] for n in order) if self.axes and is_order else None
            return self._with(chain, self.extent, axes, self.is_part, self.is_exact)
        is_whole = not self.chain and self.slot is None
        if indices and is_whole and not any(indices[1:]) and result == (source[1:] or (1,)):
            return self.at(op, indices[0], form.result_types[0])
        starts = (*(indices or form.meaning.offsets), *[0] * len(source))
        sizes = (*[1] * (len(source) - len(result)), *result)
        if any(not 0 <= n <= whole - size for n, size, whole in zip(starts, sizes, source)):  # noqa: B905
            raise UndecidedError(op, "reaches past its buffer")
        if self.axes is None or not len(self.axes) == len(sizes) == len(source):
            return self._with(chain, self.extent, None, True, False)
        box = list(self.extent.box)
        for axis, start, size in zip(self.axes, starts, sizes, strict=False):
            box[axis] = box[axis][0] + start, box[axis][0] + start + size
        extent, axes = Extent(self.allocation, tuple(box)), self.axes[len(source) - len(result) :]
        return self._with(chain, extent, axes, self.is_part or sizes != source, self.is_exact)

    def translated(self, twins: Mapping[Any, Any]) -> View:
        """The same view in another function, which has `twins` for this one's ops and values."""
        allocation, chain = twins[self.allocation], [(twins[op], n) for op, n in self.chain]
        extent = Extent(allocation, self.extent.box)
        return replace(self, allocation=allocation, chain=tuple(chain), extent=extent)

    def _may_leave_extent(self, reinterpretation: Form) -> bool:
        """It takes the bytes from the view's start on. A box in shared memory has gaps."""
        source, result = reinterpretation.operand_types[0], reinterpretation.result_types[0]
        has_gaps = self.is_part and "tensor_memory" not in str(getattr(source, "space", ""))
        return has_gaps or bits_of(result) > bits_of(source)

    def _with(
        self,
        chain: tuple[ViewStep, ...],
        extent: Extent,
        axes: tuple[int, ...] | None,
        is_part: bool,
        is_exact: bool,
    ) -> View:
        slot = self.allocation, self.slot, self.slot_type
        return View(*slot, chain, extent, axes, is_part, is_exact)


class Row(NamedTuple):
    """The slot whose contents each place holds, newest first. `filled` has a bit for each slot.

    A write that is turned off shifts poison into `dropping`, and the slot's old contents into
    `keeping`.
    """

    filled: int
    dropping: tuple[int, ...]
    keeping: tuple[int, ...]

    @staticmethod
    def empty(slots: int) -> Row:
        places = (_POISON,) * (1 if slots == 1 else min(slots + 2, _OLDEST))
        return Row(0, places, places)

    def _contents(self, slot: int) -> int:
        return slot if self.filled >> slot & 1 else _POISON

    @remembered(5000)
    def ages(self, slot: int) -> tuple[int, int]:
        """The places of `dropping` and of `keeping` that hold the slot's contents, as bits."""
        contents = self._contents(slot)
        return _places(self.dropping, contents), _places(self.keeping, contents)

    @remembered(5000)
    def shared_with(self, other: Row) -> Row:
        """The places that hold the same in both rows, which have the same slots filled."""
        pairs = zip(self[1:], other[1:], strict=True)
        dropping, keeping = (
            tuple([mine if mine == theirs else _STALE for mine, theirs in zip(*rows, strict=True)])
            for rows in pairs
        )
        return Row(self.filled, dropping, keeping)

    @remembered(5000)
    def written(self, slot: int) -> Row:
        rows = ([_STALE if held == slot else held for held in row[:-1]] for row in self[1:])
        dropping, keeping = rows
        return Row(self.filled | 1 << slot, (slot, *dropping), (slot, *keeping))

    @remembered(5000)
    def skipped(self, slot: int) -> Row:
        keeping = (self._contents(slot), *self.keeping[:-1])
        return Row(self.filled, (_POISON, *self.dropping[:-1]), keeping)


def _places(row: Sequence[int], contents: int) -> int:
    return sum([1 << age for age, held in enumerate(row) if held == contents])


@dataclass(eq=False, slots=True)
class Site:
    """What one operand of one op names in all of its runs.

    `dropping` and `keeping` have a bit for each age that fits in that row. With all bits, the op
    never needs the contents.
    """

    view: View
    dropping: int = -1
    keeping: int = -1
    varies: bool = False

    def visit(self, view: View) -> None:
        if view is not (first := self.view):
            same_chain = view.chain == first.chain or _gists(view) == _gists(first)
            same_buffer = view.allocation is first.allocation and same_chain
            self.varies |= not same_buffer or (view.slot is None) != (first.slot is None)


def _gists(view: View) -> list[Hashable]:
    return [(gist(op.form), indices) for op, indices in view.chain]
