"""What one run of an op moves between threads: counted in its lowered code, or estimated."""

from __future__ import annotations

from collections import Counter, defaultdict
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from verifier.core.caches import remembered
from verifier.core.source import Source
from verifier.encodings import NoLayoutError, Shared, encoding_of, layout_of, padded_offset
from verifier.encodings.gf2 import log2
from verifier.encodings.layout import unflatten
from verifier.grammar.lowered.locations import Locations
from verifier.ir.module import Form, Module, Op
from verifier.ir.types import MemDescType, TensorType, shape_of
from verifier.ops.instructions import Access, Instruction, MoveLanes
from verifier.ops.meanings.on_memory import Allocate, Read, Write
from verifier.rules.lowering.buffers import SIZE, is_shared_buffer
from verifier.rules.lowering.comparing import checked_segments
from verifier.rules.lowering.segments import Segment
from verifier.rules.lowering.shared_memory import Touch
from verifier.rules.lowering.threads import Threads, size_of, table_of
from verifier.targets.target import Banks, banks_of
from verifier.tools.explain.banks import WIDEST, WORD, Accesses, Transfer, served
from verifier.tools.explain.costs import Cost, cost_of

_MOST_ESTIMATED = 2**20  # registers, of all threads together


class Basis(StrEnum):
    """Where numbers come from."""

    LOWERED_CODE = "lowered-code"
    ESTIMATE = "estimate"


class Traffic(NamedTuple):
    """What one run of an op moves through shared memory and shuffles.

    `barriers` stand between the op's own accesses. Each warp runs the `shuffles`.
    """

    basis: Basis
    shared_bytes: int
    barriers: int = 0
    warp_barriers: int = 0
    shuffles: int = 0
    stores: Accesses | None = None
    loads: Accesses | None = None

    @property
    def rounds(self) -> int:
        return sum(each.rounds for each in (self.stores, self.loads) if each)

    @property
    def ways(self) -> int:
        return max((each.ways for each in (self.stores, self.loads) if each), default=1)


class BufferAccess(NamedTuple):
    """What an op moves between registers and a buffer in shared memory."""

    tensor: TensorType
    buffer: MemDescType
    is_load: bool


def buffer_access(form: Form) -> BufferAccess | None:
    """What a shared load, a shared store or an allocation with a value moves; otherwise None."""
    if not isinstance(form.meaning, Read | Write | Allocate):
        return None
    types = (*form.operand_types, *form.result_types)
    match [type_ for type_ in types if isinstance(type_, TensorType) or is_shared_buffer(type_)]:
        case [TensorType() as tensor, MemDescType() as buffer]:
            return BufferAccess(tensor, buffer, False)
        case [MemDescType() as buffer, TensorType() as tensor]:
            return BufferAccess(tensor, buffer, True)
    return None


def traffic_in(
    module: Module, ops: list[Op], last: Module, lowered: Source | None
) -> dict[Op, Traffic]:
    """The traffic of each of `ops` that moves data, counted if possible and otherwise estimated.

    `last` is the later snapshot from which `lowered` was made. An op is known again there by its
    types and its location, and among its likes by their order.
    """
    segments = checked_segments(last, lowered) if lowered and ops else []
    runs, banks = {segment.op: segment for segment in segments}, banks_of(last)

    def traffic_of(op: Op) -> Traffic | None:
        return _counted(runs[op], banks) if op in runs else _estimated(op.form, banks)

    numbers: dict[str, int] = {}
    names = {op.name for op in ops}
    later = _alike(last, [op for op in last.ops if op.name in names], numbers)
    found: dict[Op, Traffic | None] = {}
    for key, earlier in _alike(module, ops, numbers).items():
        counts = list(map(traffic_of, later[key]))
        if len(counts) != len(earlier):  # some were merged or cloned since
            is_alike = len(set(counts)) == 1
            counts = [counts[0] if is_alike else traffic_of(op) for op in earlier]
        found.update(zip(earlier, counts, strict=True))
    return {op: traffic for op, traffic in found.items() if traffic}


def _alike(module: Module, ops: list[Op], numbers: dict[str, int]) -> dict[object, list[Op]]:
    locations, groups = Locations(module.source, numbers), defaultdict[object, list[Op]](list)
    for op in ops:
        location = locations[module.source.location_text(op.line)[:-1]]
        shaped = [t for t in (*op.form.operand_types, *op.form.result_types) if shape_of(t)]
        groups[op.name, location, *shaped].append(op)
    return groups


def _counted(segment: Segment, banks: Banks) -> Traffic:
    threads, trace = segment.machine.threads, segment.trace
    code = {statement.line: statement.instruction for statement in segment.statements}
    shuffles = sum(isinstance(instruction, MoveLanes) for instruction in code.values())
    touches = {at: event for at, event in enumerate(trace) if isinstance(event, Touch)}
    if not touches:
        return Traffic(Basis.LOWERED_CODE, 0, shuffles=shuffles)
    # Up to Triton 3.8 the barrier that protects an op has its location too, but is not its own.
    between = trace[min(touches) : max(touches)]
    barriers = Counter(e.is_warp_only for e in between if not isinstance(e, Touch))
    touched = np.unique(np.concatenate([touch.addresses.ravel() for touch in touches.values()]))
    # The gaps in a buffer belong to other views of it. Those in scratch are padding.
    size = len(touched) if segment.buffer else int(touched[-1] - touched[0]) + 1
    stores, loads = (
        served(
            (_transfer(t, code[t.line], threads) for t in touches.values() if t.kind == kind),
            kind == "load",
            banks,
            threads.warp_size,
        )
        for kind in ("store", "load")
    )
    return Traffic(
        Basis.LOWERED_CODE, size, barriers[False], barriers[True], shuffles, stores, loads
    )


def _transfer(touch: Touch, access: Instruction, threads: Threads) -> Transfer:
    assert isinstance(access, Access)
    if access.route is None:
        return Transfer(touch.threads, touch.addresses[:, 0], access.size)
    lanes, offsets = access.route(threads.lanes[:, None], np.arange(access.size))
    owners, first = np.unique(threads.warp_starts[:, None] + lanes, return_index=True)
    starts = (touch.addresses - offsets).ravel()[first]
    return Transfer(owners, starts, int(offsets.max()) + 1, is_matrix=True)


@remembered()
def _estimated(form: Form, banks: Banks) -> Traffic | None:
    access = buffer_access(form)
    return _estimated_access(access, banks) if access else _estimated_conversion(form)


def _estimated_conversion(conversion: Form) -> Traffic | None:
    """A shuffle moves a word a lane. Shared memory takes the tensor in turns of its scratch's size.

    Each turn stores and then loads, with a barrier after all but the last access. Until a pass has
    sized the scratch, one turn is assumed.
    """
    cost, _ = cost_of(conversion)
    tensor = conversion.result_types[0]
    if cost is Cost.UNKNOWN or cost.stays_in_thread or not isinstance(tensor, TensorType):
        return None
    if cost is Cost.WARP_SHUFFLES:
        each = layout_of(tensor).distinct.count("register") * size_of(tensor)
        return Traffic(Basis.ESTIMATE, 0, shuffles=-(-each // WORD))
    whole = tensor.size * size_of(tensor) // _parts_among_ctas(tensor)
    size = conversion.attributes.get(SIZE)
    if type(size) is not int or not 0 < size < whole:
        return Traffic(Basis.ESTIMATE, whole, barriers=1)
    return Traffic(Basis.ESTIMATE, size, barriers=2 * (whole // size) - 1)


def _parts_among_ctas(tensor: TensorType) -> int:
    return 1 << sum(map(bool, layout_of(tensor).bases["block"]))


def _estimated_access(access: BufferAccess, banks: Banks) -> Traffic | None:
    """The traffic of plain accesses, as wide as the layouts allow; None if those do not fit."""
    tensor, buffer, is_load = access
    try:
        held, stored = layout_of(tensor).distinct, layout_of(buffer)
    except NoLayoutError:
        return None
    size, count = size_of(tensor), held.count("lane") * held.count("warp")
    fits = len(held.shape) == len(stored.shape) and all(map(int.__le__, held.shape, stored.shape))
    if not (fits and 0 < size <= WIDEST) or held.count("register") * count > _MOST_ESTIMATED:
        return None

    def offsets(*inputs: str) -> list[int]:
        elements = (unflatten(basis, held.shape) for name in inputs for basis in held.bases[name])
        return [(stored.holder(element) or {}).get("offset", 0) for element in elements]

    registers, threads = offsets("register"), offsets("lane", "warp")
    vector = _vector(registers, threads, buffer, WIDEST // size)
    firsts = table_of(tuple(basis for basis in registers if basis >= vector))
    starts = padded_offset(buffer, firsts[:, None] ^ table_of(tuple(threads))) * size
    transfers = (Transfer(np.arange(count), row, vector * size) for row in starts)
    accesses = served(transfers, is_load, banks, held.count("lane"))
    traffic = Traffic(Basis.ESTIMATE, len(np.unique(starts)) * vector * size)
    return traffic._replace(loads=accesses) if is_load else traffic._replace(stores=accesses)


def _vector(registers: list[int], threads: list[int], buffer: MemDescType, most: int) -> int:
    """The most elements that every thread has side by side in the buffer, in aligned runs."""
    encoding = encoding_of(buffer.encoding)
    padding = encoding.padding if isinstance(encoding, Shared) else ()
    vector = min([most, *(interval for interval, _ in padding)])
    while vector > 1:
        within = {1 << bit for bit in range(log2(vector))}
        others = [*(basis for basis in registers if basis not in within), *threads]
        if within <= set(registers) and not any(basis % vector for basis in others):
            break
        vector //= 2
    return vector
