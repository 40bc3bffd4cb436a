"""Views of an allocation in shared or tensor memory, such as the slots of a pipeliner's ring.

An allocation is one tensor, a function from its flat index to a value or poison. A view rewires the
bits of that index. For `memdesc_index %ring[%i]` of a 3x8 ring, the three low bits are the view's
own, and the two above them must be `%i`.
"""

from __future__ import annotations

from typing import NamedTuple

from verifier.ir.module import Form, Op, Value
from verifier.ir.types import I1, MemDescType, Shape, contents_of, shape_of
from verifier.ops.attributes import unread
from verifier.ops.index_maps import ONE, ZERO, IndexMap, axis_bits, index_width
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Reindex
from verifier.ops.scalars import SCALARS
from verifier.prover.kernel import heads
from verifier.prover.kernel.algebra import Terms
from verifier.prover.kernel.heads import head_of
from verifier.prover.kernel.terms import Term, constant, poison

_MOST_SLOTS = 16


class LocalView(NamedTuple):
    """A view of one allocation.

    `wiring` takes the low bits of the allocation's index from the view's; None for all of it.

    With a `slot`, the bits above them are the allocation's first axis, at that index.
    """

    alloc: Value
    wiring: IndexMap | None = None
    slot: Value | None = None

    @property
    def slots(self) -> int:
        return shape_of(self.alloc.type)[0]


def view_made_by(op: Op, source: LocalView) -> LocalView | None:
    """The op's result, if it shows elements of `source` once each, in a way that wires can say."""
    form, meaning = op.form, op.form.meaning
    if not isinstance(meaning, Slice | Reindex) or len(op.results) != 1 or unread(form):
        return None
    whole, part = form.operand_types[0], form.result_types[0]
    width = index_width(part)
    if width is None or contents_of(whole) is not contents_of(part):
        return None
    if may_move_elements(form):
        return None
    if isinstance(meaning, Slice) and meaning.indices:
        is_slot = len(meaning.indices) == 1 and shape_of(whole)[1:] == shape_of(part)
        if source.wiring is not None or meaning.offsets or not is_slot:
            return None
        view = LocalView(source.alloc, tuple(range(width)), op.operands[meaning.indices[0]])
        return view if view.slots <= _MOST_SLOTS else None
    if isinstance(meaning, Slice):
        wiring = _box(axis_bits(whole), shape_of(part), meaning.offsets)
    else:
        wiring = meaning.maps[0] if meaning.maps else None
    if wiring is None or sorted(wire for wire in wiring if wire >= 0) != list(range(width)):
        return None
    outer = range(len(wiring)) if source.wiring is None else source.wiring
    return source._replace(wiring=tuple(wire if wire < 0 else wiring[wire] for wire in outer))


def may_move_elements(form: Form) -> bool:
    """Whether the op is a view whose two types may give one element different addresses.

    A rule checks that of each view of shared memory, but none does in tensor memory.
    """
    if not (isinstance(form.meaning, Slice | Reindex) and form.result_types):
        return False
    whole, part = form.operand_types[0], form.result_types[0]
    if not isinstance(whole, MemDescType) or str(whole.space) != "#ttng.tensor_memory":
        return False
    if not (isinstance(form.meaning, Slice) and isinstance(part, MemDescType)):
        return True
    return whole.encoding != part.encoding or whole.alloc_shape[-2:] != part.alloc_shape[-2:]


def _box(axes: list[range] | None, sizes: Shape, offsets: Shape) -> IndexMap | None:
    """The wiring of a box that lies within the axes, and starts at a multiple of its size."""
    if axes is None or not len(axes) == len(sizes) == len(offsets):
        return None
    wires: list[int] = []
    for axis, size, offset in reversed(list(zip(axes, sizes, offsets, strict=True))):
        if offset % size or not 0 <= offset <= (1 << len(axis)) - size:
            return None
        own, first = size.bit_length() - 1, max([-1, *wires]) + 1
        wires += [*range(first, first + own), *_fixed(offset >> own, len(axis) - own)]
    return tuple(wires)


def _fixed(number: int, width: int) -> IndexMap:
    return tuple(ONE if number >> bit & 1 else ZERO for bit in range(width))


def _equals(terms: Terms, first: Term, second: Term) -> Term:
    return terms.scalar(SCALARS["eq"], first, second)


def read(terms: Terms, contents: Term, view: LocalView, slot: Term | None) -> Term:
    """What the view shows of the allocation's `contents`. `slot` is the term of the view's slot."""
    if view.wiring is None:
        return contents
    if slot is None:
        return terms.view(contents, view.wiring)
    found = poison(contents.head.type)
    for number in reversed(range(view.slots)):
        there = terms.view(contents, view.wiring + _fixed(number, view.slots.bit_length()))
        found = terms.select(_equals(terms, slot, constant(number, slot.head.type)), there, found)
    return found


def written(terms: Terms, contents: Term, view: LocalView, slot: Term | None, value: Term) -> Term:
    """The allocation's `contents` once the view holds `value`."""
    if view.wiring is None:
        return value
    wiring, lowest_bit = view.wiring, terms.make(head_of(heads.Index, I1, 1), (), 1)
    value = terms.view(value, tuple(map(wiring.index, range(max([-1, *wiring]) + 1))))
    for bit, wire in enumerate(wiring):
        if wire < 0:
            arms = (value, contents) if wire == ONE else (contents, value)
            value = terms.select(terms.view(lowest_bit, (bit,)), *arms)
    if slot is None:
        return value
    width = (view.slots - 1).bit_length()
    number = constant(0, slot.head.type)
    if width:
        number = terms.make(head_of(heads.Index, slot.head.type, width), (), (1 << width) - 1)
        number = terms.view(number, tuple(range(len(wiring), len(wiring) + width)))
    return terms.select(_equals(terms, slot, number), value, contents)
