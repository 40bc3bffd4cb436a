"""Where the elements of each view of shared memory lie, and which struct the code has for it.

Releases split a view between the struct's pointer and its offsets in different ways. So a view's
code is only run, on each struct that can reach it. The loads and stores then show whether the
struct leads to the right addresses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, Shared, encoding_of, layout_of, padded_offset
from verifier.ir.module import Op
from verifier.ir.types import MemDescType, Type, shape_of
from verifier.ops.meanings.on_memory import Slice
from verifier.ops.meanings.on_tensors import Reindex
from verifier.rules.lowering.threads import size_of, table_of
from verifier.rules.lowering.values import Array, UncheckedError

OFFSET, SIZE = "allocation.offset", "allocation.size"
_MOST_STATES = 64
_MOST_ELEMENTS = 1 << 20


class ViewStep(NamedTuple):
    """A view op, with the values of its operands after the first."""

    op: Op
    indices: tuple[int, ...]


class BufferState(NamedTuple):
    """The view that `steps` make of an `allocation`, and the `struct` that stands for it."""

    allocation: Op
    steps: tuple[ViewStep, ...]
    struct: tuple[int, ...]

    @property
    def addresses(self) -> Array:
        """The first byte of each element, in the view's shape."""
        start, end = extent_of(self.allocation)
        addresses = _addresses_in(self.allocation.results[0].type) + start
        for step in self.steps:
            addresses = _viewed(addresses, step)
        # A slot that is reinterpreted as a larger tile can overrun its ring. That is the kernel's
        # own doing, and its index may never reach that slot.
        if self.steps and addresses.max() >= end:
            raise UncheckedError("a view may reach outside its buffer")
        return addresses


@dataclass(eq=False)
class BufferOrigin:
    """How a buffer's value comes about: as the state `root`, or from that of any of `sources`.

    `derive` gives the states that a view op makes of one state. A source is None if it is unknown.
    """

    root: BufferState | None = None
    sources: list[BufferOrigin | None] = field(default_factory=list)
    derive: Callable[[BufferState], Iterator[BufferState]] = lambda state: iter((state,))
    _first: BufferState | None = None

    def first_state(self) -> BufferState:
        """One state that the buffer can have, which needs no loop to have run."""
        chain: list[BufferOrigin] = []
        origin: BufferOrigin | None = self
        while origin and not (origin.root or origin._first) and origin not in chain:
            chain.append(origin)
            origin = next(filter(None, origin.sources), None)
        state = origin and (origin.root or origin._first)
        if not state:
            raise UncheckedError("its buffer comes from an argument or from an unchecked op")
        for link in reversed(chain):
            state = link._first = next(link.derive(state))
        return state

    def all_states(self) -> list[BufferState]:
        """Every state that the buffer can have, once all branches are known."""
        users: dict[BufferOrigin, list[BufferOrigin]] = {self: []}
        pending = [self]
        for origin in pending:
            for source in origin.sources:
                if source is None:
                    raise UncheckedError(
                        "its buffer comes from an argument or from an unchecked op"
                    )
                if source not in users:
                    pending.append(source)
                users.setdefault(source, []).append(origin)
        found: dict[BufferOrigin, dict[BufferState, None]] = {origin: {} for origin in users}
        news = [(origin, origin.root) for origin in users if origin.root]
        for origin, state in news:
            if state not in found[origin]:
                found[origin][state] = None
                if len(found[origin]) > _MOST_STATES:
                    raise UncheckedError(f"its buffer can be more than {_MOST_STATES} views")
                news += [(user, made) for user in users[origin] for made in user.derive(state)]
        return list(found[self])


def is_shared_buffer(type_: Type) -> bool:
    try:
        return isinstance(type_, MemDescType) and isinstance(encoding_of(type_.encoding), Shared)
    except NoLayoutError:
        return False


def index_choices(op: Op, known: list[int | None]) -> Iterator[tuple[int, ...]]:
    """Every value in range for the operands of a view op that are not `known` constants."""
    source, result = shape_of(op.operands[0].type), shape_of(op.results[0].type)
    sizes = (1,) * (len(source) - len(result)) + result
    ranges = [
        range(0, whole - size + 1, size) if value is None else (value,)
        for value, whole, size in zip(known, source, sizes, strict=False)
    ]
    if len(ranges) < len(known) or not all(ranges):
        raise UncheckedError("its shapes do not fit")
    return product(*ranges)


def extent_of(allocation: Op) -> tuple[int, int]:
    """The first byte of a buffer, and the one after its last."""
    attributes, type_ = allocation.form.attributes, allocation.results[0].type
    start, size = attributes.get(OFFSET), attributes.get(SIZE)
    if not isinstance(start, int):
        raise UncheckedError("its buffer has no single offset")
    if not isinstance(size, int):
        assert isinstance(type_, MemDescType)
        size = int(_addresses_in(type_).max()) + size_of(type_.element)
    return start, start + size


@remembered(32)
def _addresses_in(type_: MemDescType) -> Array:
    try:
        layout = layout_of(type_)
    except NoLayoutError as error:
        raise UncheckedError(str(error)) from None
    offsets = [layout.span.solve(1 << bit) for bit in range(layout.element_bits)]
    size, buffers = layout.count("offset"), type_.size // prod(layout.shape)
    if type_.shape != type_.alloc_shape or size * buffers > _MOST_ELEMENTS:
        raise UncheckedError("its buffer is not a whole allocation of a size that a GPU has")
    if any(offset is None or offset >= size for offset in offsets):
        raise UncheckedError("its buffer is spread over several CTAs or partitions")
    within = padded_offset(type_, table_of(tuple(offset or 0 for offset in offsets)))
    starts = padded_offset(type_, np.arange(buffers) * size)
    return np.asarray((starts[:, None] + within) * size_of(type_.element)).reshape(type_.shape)


def _viewed(addresses: Array, step: ViewStep) -> Array:
    form, type_ = step.op.form, step.op.results[0].type
    meaning, view = form.meaning, form.spec.buffer_view
    assert isinstance(type_, MemDescType)
    if isinstance(meaning, Slice):
        starts = (*(meaning.offsets or step.indices), *(0,) * addresses.ndim)
        sizes = (1,) * (addresses.ndim - len(type_.shape)) + type_.shape
        addresses = addresses[tuple(slice(s, s + n) for s, n in zip(starts, sizes, strict=False))]
    elif view and view.kind == "trans":
        order = form.attributes.get("order", ())
        if not view.fits(addresses.shape, type_.shape, order):
            raise UncheckedError("the shapes of a view do not fit")
        addresses = addresses.transpose(order)
    elif not isinstance(meaning, Reindex):
        addresses = _addresses_in(type_) + addresses.min()  # the same bytes under another type
    if addresses.size != type_.size:
        raise UncheckedError("a view reaches outside its buffer")
    return addresses.reshape(type_.shape)
