"""Whether two accesses that nothing orders have an address in different threads."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from verifier.core.caches import remembered
from verifier.encodings import NoLayoutError, gf2, layout_of
from verifier.ir.types import PointerType, TensorType, Type
from verifier.ops.conduct import Agent
from verifier.rules.shared_memory.allocations import has_barrier_inside
from verifier.rules.shared_memory.events import Access, Conflict
from verifier.rules.shared_memory.extents import (
    Memory,
    element_addresses,
    element_bytes,
    images,
    unit_of,
)
from verifier.rules.shared_memory.numbers import element

_LANE_BITS = 8  # a thread is `warp << _LANE_BITS | lane`
_MOST_POINTERS = 1 << 14
_PICKED = (Agent.SOME_THREADS, Agent.ENGINE)


class _Owners(NamedTuple):
    """A thread for each bit of an element's index. XORing in `copies` gives its other holders."""

    steps: tuple[int, ...]
    copies: tuple[int, ...]


class _Holders(NamedTuple):
    """A thread for each address."""

    threads: dict[int, int]
    copies: tuple[int, ...]


def race(first: Access, second: Access, address: int, has_lockstep_lanes: bool) -> Conflict | None:
    """The race between two accesses that may share `address`, or None if they have none."""
    accesses = first, second
    agents = {access.use.agent for access in accesses}
    if agents == {Agent.LEADER} or (first.warps == 1 and has_lockstep_lanes):
        return None
    is_sure = first.is_sure and second.is_sure
    holders = None if agents.intersection(_PICKED) else _common_holders(first, second)
    if holders is None:
        is_sure &= bool(agents.intersection(_PICKED)) or not (first.is_exact and second.is_exact)
        is_sure &= agents != {Agent.ENGINE} and first.warps > 1
        return Conflict(first, second, address, is_sure and not all(map(_stays_in_warp, accesses)))
    # Threads that hold copies all store them, so each may read its own. Of those that would copy
    # from global memory or store to it, only one does.
    memory = first.view.allocation.memory
    reads_own = memory is not Memory.GLOBAL and not (second.use.writes or first.use.queue)
    # The lanes of a warp reach tensor memory together.
    for shift in (
        (_LANE_BITS,) if has_lockstep_lanes or memory is Memory.TENSOR else (_LANE_BITS, 0)
    ):
        if found := _in_two_threads(*holders, shift, reads_own):
            # Lanes are often in step for other reasons, which only the lowering shows.
            threads = _warp_and_lane(found[1]), _warp_and_lane(found[2])
            return Conflict(first, second, found[0], is_sure and shift > 0, threads)
    return None


def thread_at(access: Access, address: int) -> tuple[int, int] | None:
    """The warp and the lane that access `address`, if the layouts say."""
    holders = _holders(access, 1, is_sample=False)
    thread = holders.threads.get(address) if holders else None
    return None if thread is None else _warp_and_lane(thread)


def _stays_in_warp(access: Access) -> bool:
    """Whether each warp has its own part of an op's scratch, or only one warp uses it."""
    return access.view.allocation.is_scratch and not has_barrier_inside(access.op.form)


def _warp_and_lane(thread: int) -> tuple[int, int]:
    return divmod(thread, 1 << _LANE_BITS)


def _common_holders(first: Access, second: Access) -> tuple[_Holders, _Holders] | None:
    """Who has each address. Where both number one box alike, its bases stand for all elements."""
    unit = gcd(_unit(first), _unit(second))
    if first.view.allocation.memory is not Memory.GLOBAL:
        one, other = (_holders(access, unit, is_sample=True) for access in (first, second))
        if one is None or other is None:
            return None
        is_one_range = (first.view.start, first.view.end) == (second.view.start, second.view.end)
        if is_one_range and one.threads.keys() == other.threads.keys():
            return one, other
    one, other = (_holders(access, unit, is_sample=False) for access in (first, second))
    return None if one is None or other is None else (one, other)


def _in_two_threads(
    one: _Holders, other: _Holders, shift: int, reads_own: bool
) -> tuple[int, int, int] | None:
    """An address, and a thread of each access that has it. They differ above `shift` bits."""
    excused = gf2.Span(copy >> shift for copy in one.copies if reads_own)
    changes = [(0, 0), *((0, copy) for copy in other.copies), *((copy, 0) for copy in one.copies)]
    tried: set[int] = set()
    for address in sorted(one.threads.keys() & other.threads.keys()):
        first, second = one.threads[address], other.threads[address]
        if (first ^ second) >> shift in tried:
            continue
        tried.add((first ^ second) >> shift)
        for this, that in changes:
            if excused.solve((first ^ this ^ second ^ that) >> shift) is None:
                return address, first ^ this, second ^ that
    return None


def _unit(access: Access) -> int:
    if access.view.frame is not None:
        return unit_of(access.view.frame)
    if access.view.allocation.memory is not Memory.GLOBAL:
        return 1
    pointer = access.op.form.operand_types[access.use.position].scalar
    return element_bytes(pointer.pointee) if isinstance(pointer, PointerType) else 1


def _holders(access: Access, unit: int, is_sample: bool) -> _Holders | None:
    """Who has each `unit` of the access, or None if the layouts do not say.

    A sample has only the first element, and those whose index is a power of two.
    """
    view, agent, tensor = access.view, access.use.agent, access.use.tensor
    everyone = (1, *(warp << _LANE_BITS for warp in gf2.identity(gf2.log2(access.warps))))
    if agent in (Agent.LEADER, Agent.EVERY_THREAD) and view.base is not None:
        copies = everyone if agent is Agent.EVERY_THREAD else ()
        return _Holders(dict.fromkeys(range(view.start, view.end, unit), 0), copies)
    if agent is not Agent.OWNERS or tensor is None:
        return None
    owners = _owners(tensor) if isinstance(tensor, TensorType) else _Owners((), everyone)
    addresses = owners and _addresses(access, 1 << len(owners.steps), is_sample)
    if not owners or not addresses:
        return None
    threads = [0, *owners.steps] if is_sample else images(0, owners.steps)
    if len(addresses) != len(threads):
        return None
    pairs = [(at, thread) for at, thread in zip(addresses, threads, strict=True) if at is not None]
    is_one_store = view.allocation.memory is Memory.GLOBAL and access.use.writes
    held = {at + step: thread for step in range(0, _unit(access), unit) for at, thread in pairs}
    return _Holders(held, () if is_one_store else owners.copies)


@remembered()
def _owners(tensor: Type) -> _Owners | None:
    try:
        layout = layout_of(tensor)
    except NoLayoutError:
        return None

    def thread(slot: int | None) -> int:
        location = layout.location(slot or 0)
        return location["warp"] << _LANE_BITS | location["lane"]

    if not layout.is_surjective or layout.count("block") > 1:
        return None
    steps = (thread(layout.span.solve(bit)) for bit in gf2.identity(layout.element_bits))
    return _Owners(tuple(steps), tuple(filter(None, map(thread, layout.span.kernel))))


def _addresses(access: Access, count: int, is_sample: bool) -> Sequence[int | None] | None:
    if access.view.allocation.memory is not Memory.GLOBAL:
        return element_addresses(access.view, is_sample)
    if access.offsets is None or access.mask is None or count > _MOST_POINTERS:
        return None
    return [element(access.offsets, n) if element(access.mask, n) else None for n in range(count)]
