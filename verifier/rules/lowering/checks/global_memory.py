"""Loads, stores and atomics: each vector goes from the right registers to the right address.

A vector uses the pointer and the mask of its first register. That its other registers agree is a
claim about the TTGIR, which is left to the analysis of axes.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from verifier.ops.meanings.on_memory import Exchange, Padding, Pointers, Read, Update, Write
from verifier.rules.lowering.faults import ELEMENT_RULE, Fault, missing_stores
from verifier.rules.lowering.labels import are_consecutive, bytes_in, symbol_numbers, threads_in
from verifier.rules.lowering.segments import (
    EqualityClaim,
    Segment,
    VectorClaim,
    element_name,
    first_true,
)
from verifier.rules.lowering.threads import size_of
from verifier.rules.lowering.values import (
    UNDEFINED,
    Array,
    Computed,
    Content,
    Moved,
    Piece,
    Register,
    Request,
    Symbol,
    UncheckedError,
    constant_of,
    piece,
    split_condition,
)
from verifier.targets.instructions.llvm import EXCHANGE, INSTRUCTION_OF, atomic_operation
from verifier.targets.instructions.rocdl import CACHE_SWIZZLE, buffer_flags

_PAST_THE_BUFFER = 1 << 31


class _Vector(NamedTuple):
    """An access to `width` registers from `first` on, by the `active` threads."""

    first: int
    width: int
    active: Array


class _Read(NamedTuple):
    """Bytes from `offset` of what `request` reads, or `fallback` unless all `guards` hold."""

    request: Request
    offset: int
    guards: tuple[Symbol, ...]
    fallback: Content


class _WiringError(Exception):
    def __init__(self, message: str, line: int, register: int, thread: int = 0) -> None:
        facts = {"thread": thread, "register": register}
        self.fault = Fault(ELEMENT_RULE, message, ((line, "this access"),), facts)


def _choice(value: Content) -> tuple[Content, ...] | None:
    """The condition and both operands, if the value is a select."""
    if type(value) is Computed and value.name == "select":
        return value.arguments
    return value.choice if type(value) is Moved else None


def _swizzles(stride: Content) -> bool:
    """Whether a buffer's stride may change addresses. One that only guides the cache does not."""
    match stride:
        case int():
            return stride != 0 and stride // CACHE_SWIZZLE != 1
        case Computed(name="or", arguments=(int(on), Computed(name="and", arguments=(_, int(n))))):
            return on != CACHE_SWIZZLE or n >= CACHE_SWIZZLE
    return True


def _trace(value: Content, offset: int, size: int) -> _Read | None:
    """Where some bytes of a value were read, if they were."""
    value = piece(value, offset, size)
    value, offset = (value.whole, value.offset) if type(value) is Piece else (value, 0)
    if type(value) is Request:
        fallback = 0 if value.access.resource is not None else piece(value.data, offset, size)
        return _Read(value, offset, (), fallback)
    if type(value) is Computed and value.name in ("trunc", "zext"):
        is_within = offset + size <= value.arguments[0].bits // 8
        return _trace(value.arguments[0], offset, size) if is_within else None
    if type(value) is not Computed or not (choice := _choice(value)):
        return None
    read = _trace(choice[1], offset, size)
    guards = split_condition(choice[0])[1]
    return read and read._replace(
        guards=read.guards + guards, fallback=piece(choice[2], offset, size)
    )


class _Accesses:
    def __init__(self, segment: Segment, place: Pointers, kind: str) -> None:
        self._segment, self._place = segment, place
        self._addresses = place.base if place.offsets is None else place.offsets
        self.holdings = segment.operand_holdings(self._addresses)
        pointee = getattr(segment.op.operands[place.base].type.scalar, "pointee", None)
        self.size, self.element = size_of(pointee) if pointee else 0, str(pointee)
        requests = segment.machine.requests
        if (
            not self.size
            or not requests
            or any(r.access.kind != kind or r.access.is_shared for r in requests)
        ):
            raise UncheckedError(f"its code is not made of global {kind}s")
        self._borrowed_masks: dict[tuple[int, int], int] = {}
        self._runs: dict[int, int] = {}
        self.vectors = {request: self._vector(request) for request in requests}

    def register_in(self, value: Content, position: int) -> int:
        """Which register of an operand the value is."""
        bound = self._segment.bound(position)
        if type(value) is Register and value.source == bound.value:
            return value.index
        if type(value) is int and value == constant_of(bound.registers[0]):
            return 0
        raise UncheckedError("an access does not take its operands from those of its op")

    def _vector(self, request: Request) -> _Vector:
        address, active, guards = request.address, request.active, request.guards
        if (request.resource is None) != (self._place.offsets is None):
            raise UncheckedError("an access does not take its address from its op")
        if request.resource is not None:
            address, known, more = self._buffer_offset(request)
            active, guards = active & (known != 0), guards + more
        if request.access.alignment > request.access.size:
            raise UncheckedError("an access is said to be aligned to more than its size")
        first, (width, rest) = (
            self.register_in(address, self._addresses),
            divmod(request.access.size, self.size),
        )
        skipped, odd = divmod(request.access.offset, self.size)
        if rest or odd or width & (width - 1):
            raise UncheckedError("an access does not take a whole number of elements")
        if skipped:
            run = 1 << (skipped + width - 1).bit_length()
            if first % run:
                raise UncheckedError("an access is some way past the address in an odd register")
            self._runs[run], first = request.line, first + skipped
        if first % width or first + width > len(self.holdings.own):
            message = f"a vector of {width} elements starts at the address in register {first}"
            raise _WiringError(message, request.line, first)
        vector = _Vector(first, width, active)
        self.require_mask(guards, vector, request.line)
        if self._place.mask is not None and not guards and self.mask_constant != 1 and active.any():
            message = f"the access to register {first} happens whatever its mask says"
            raise _WiringError(message, request.line, first)
        return vector

    @property
    def mask_constant(self) -> int | None:
        mask = self._place.mask
        return 1 if mask is None else constant_of(self._segment.bound(mask).registers[0])

    def _buffer_offset(self, request: Request) -> tuple[Content, Content, tuple[Symbol, ...]]:
        """A buffer access is masked by an offset past the buffer's end, and counts bytes."""
        resource, offset, condition = request.resource, request.address, 1
        if type(resource) is not Computed or resource.name != "resource":
            raise UncheckedError("a buffer access has a resource of unknown origin")
        self.register_in(resource.arguments[0], self._place.base)
        if constant_of(resource.arguments[2]) not in range(
            _PAST_THE_BUFFER - 2, _PAST_THE_BUFFER + 1
        ):
            raise UncheckedError("a buffer does not have the usual size")
        flags = buffer_flags(self._segment.machine.threads.target)
        if constant_of(resource.arguments[3]) not in flags or _swizzles(resource.arguments[1]):
            raise UncheckedError("a buffer does not have the usual flags")
        if (choice := _choice(offset)) and constant_of(choice[2]) == _PAST_THE_BUFFER:
            condition, offset = choice[:2]
        if type(offset) is not Computed or offset.name != "mul":
            raise UncheckedError("an access does not take its address from its op")
        scale, index = sorted(offset.arguments, key=lambda argument: type(argument) is not int)
        if type(scale) is int and scale != self.size:
            message = f"offsets are scaled by {scale} bytes, and an element has {self.size}"
            raise _WiringError(message, offset.line, self.register_in(index, self._addresses))
        if type(scale) is not int:
            raise UncheckedError("an access does not take its address from its op")
        return index, *split_condition(condition)

    def require_mask(self, guards: tuple[Symbol, ...], vector: _Vector, line: int) -> None:
        own = self.holdings.own
        for guard in guards:
            if self._place.mask is None:
                raise UncheckedError("an access has a mask that its op does not have")
            register = self.register_in(guard, self._place.mask)
            is_own = own[register] in own[vector.first : vector.first + vector.width]
            if not is_own and self.mask_constant is None:
                self._borrowed_masks[vector.first, register] = line

    def add_claims(self) -> None:
        segment, layout = self._segment, self.holdings.layout
        widths = {vector.width: request.line for request, vector in reversed(self.vectors.items())}
        segment.claims += [VectorClaim(layout, w, line) for w, line in widths.items() if w > 1]
        if self._runs:
            run = max(self._runs)
            segment.claims.append(VectorClaim(layout, run, self._runs[run], is_only_spacing=True))
        if self._borrowed_masks and self._place.mask is not None:
            (first, register), line = next(iter(self._borrowed_masks.items()))
            message = f"the access to register {first} has the mask of register {register}"
            fault, mask = (
                _WiringError(message, line, first).fault,
                segment.op.operands[self._place.mask],
            )
            segment.claims.append(
                EqualityClaim(mask, layout, tuple(self._borrowed_masks), fault, True)
            )

    def address_name(self, index: int) -> str:
        name = element_name(self._segment.op.operands[self._addresses], self.holdings, index)
        return (
            name if self.holdings.layout.shape else self._segment.op.operands[self._addresses].name
        )

    def require_data(self, data: Content, position: int, register: int, line: int) -> None:
        """`data` must be what the operand at `position` has in this register."""
        segment, own = self._segment, self.holdings.own
        expected = segment.bound(position).registers[register]
        if data is expected or (
            constant_of(data) is not None and constant_of(data) == constant_of(expected)
        ):
            return
        is_its_own = type(data) is Register and data.source == segment.bound(position).value
        if is_its_own and own[data.index] == own[register]:
            return
        got = segment.describe(segment.labels_of((data,), self.size)[0, 0])
        wanted = segment.name_of(expected, 0) if type(expected) is Register else f"{expected:#x}"
        raise _WiringError(f"thread 0 uses {got} for {wanted}", line, register)

    def require_coverage(self, is_once: bool) -> None:
        elements = self.holdings.elements
        hit = [
            elements[v.first : v.first + v.width, v.active].ravel() for v in self.vectors.values()
        ]
        counts = np.bincount(np.concatenate(hit), minlength=prod(self.holdings.layout.shape))[
            elements
        ]
        is_wrong = (counts == 0) | (counts > 1) & is_once
        if is_wrong.any():
            register, thread = first_true(is_wrong)
            count, name = counts[register, thread], self.address_name(elements[register, thread])
            how = f"accessed {count} times" if count else "never accessed"
            line = next(reversed(self.vectors)).line
            raise _WiringError(f"{name} is {how}", line, register, thread)


def check_global_access(segment: Segment) -> Fault | None:
    meaning = segment.op.form.meaning
    assert isinstance(meaning, Read | Write | Update | Exchange)
    assert isinstance(meaning.place, Pointers)
    mask = meaning.place.mask
    is_off = mask is not None and constant_of(segment.bound(mask).registers[0]) == 0
    fault = _check_wiring(segment, meaning, meaning.place, is_off)
    if fault and is_off:  # code that never runs may be left out, or be wired in any way
        raise UncheckedError("its mask is always false")
    return fault


def _check_wiring(
    segment: Segment, meaning: Read | Write | Update | Exchange, place: Pointers, is_off: bool
) -> Fault | None:
    kind = {Read: "load", Write: "store"}.get(type(meaning), "atomic")
    if kind == "store" and not segment.machine.requests:
        return missing_stores()
    try:
        accesses = _Accesses(segment, place, kind)
        if isinstance(meaning, Read):
            fault = _check_load(segment, accesses, meaning)
        else:
            _check_writes(accesses, meaning)
            is_used = bool(segment.results) and segment.is_used(0)
            fault = _check_old_values(segment, accesses) if is_used else None
    except _WiringError as error:
        return error.fault
    if not is_off:
        accesses.add_claims()
    return fault


def _check_load(segment: Segment, accesses: _Accesses, meaning: Read) -> Fault | None:
    if segment.results[0] is None:
        return None
    registers, holdings = segment.result_registers(0)
    own, size = holdings.own, accesses.size
    if own != accesses.holdings.own:
        raise UncheckedError("its operands have other registers than its result")
    for index, register in enumerate(registers):
        read = _trace(register, 0, size)
        if read is None or read.offset % size:
            raise UncheckedError("a register of its result is not what an access gave")
        vector = accesses.vectors[read.request]
        source = vector.first + read.offset // size
        if own[source] != own[index]:
            got, wanted = (f"what is at {accesses.address_name(own[n])}" for n in (source, index))
            return segment.wrong_element(0, index, 0, got, wanted)
        accesses.require_mask(read.guards, vector, read.request.line)
        is_masked = accesses.mask_constant != 1
        if is_masked and not isinstance(meaning.other, Padding):
            accesses.require_data(read.fallback, meaning.other, index, read.request.line)
        elif is_masked and meaning.other is Padding.ZERO and constant_of(read.fallback) != 0:
            raise UncheckedError("masked elements may not be zero")
        if not vector.active.all():
            thread = first_true(~vector.active)[0]
            wanted = f"what is at {accesses.address_name(holdings.elements[index, thread])}"
            return segment.wrong_element(0, index, thread, "nothing from memory", wanted)
    return None


def _check_writes(accesses: _Accesses, meaning: Write | Update | Exchange) -> None:
    assert isinstance(meaning.value, int)
    size, expected = accesses.size, meaning.expected if isinstance(meaning, Exchange) else None
    operation = EXCHANGE if isinstance(meaning, Exchange) and expected is None else ""
    if isinstance(meaning, Update):
        keyword = INSTRUCTION_OF[meaning.combiner.name] if meaning.combiner else meaning.kind
        operation = atomic_operation(keyword, accesses.element)
    for request, vector in accesses.vectors.items():
        is_alike = (request.compared is None) == (expected is None)
        is_alike &= expected is None or vector.width == 1
        if not is_alike or request.access.operation != operation:
            raise UncheckedError("its code is another kind of atomic")
        for n in range(vector.width):
            data = piece(request.data, n * size, size)
            accesses.require_data(data, meaning.value, vector.first + n, request.line)
            if expected is not None:
                compared = piece(request.compared, n * size, size)
                accesses.require_data(compared, expected, vector.first + n, request.line)
    accesses.require_coverage(is_once=not isinstance(meaning, Write))


def _check_old_values(segment: Segment, accesses: _Accesses) -> Fault | None:
    """One thread runs an atomic for all that hold its element, and must hand them the result."""
    registers, holdings = segment.result_registers(0)
    size, labels = accesses.size, segment.labels_of(registers, accesses.size)
    first, got = labels[..., 0], np.full(holdings.elements.shape, -1)
    origins = np.where(are_consecutive(labels), symbol_numbers(first) << 8 | bytes_in(first), 0)
    for origin in np.unique(origins).tolist():
        symbol = segment.machine.labels.symbols[origin >> 8]
        read = None if symbol is UNDEFINED else _trace(symbol, origin & 255, size)
        if symbol is not UNDEFINED and (read is None or read.offset % size):
            raise UncheckedError("a register of its result is not what an access gave")
        if read:
            vector, threads = accesses.vectors[read.request], threads_in(first[origins == origin])
            accesses.require_mask(read.guards, vector, read.request.line)
            elements = accesses.holdings.elements[vector.first + read.offset // size, threads]
            got[origins == origin] = np.where(vector.active[threads], elements, -1)
    if (got == holdings.elements).all():
        return None
    register, thread = first_true(got != holdings.elements)
    names = [
        f"what was at {accesses.address_name(index)}" if index >= 0 else "no atomic's result"
        for index in (got[register, thread], holdings.elements[register, thread])
    ]
    return segment.wrong_element(0, register, thread, *names)
