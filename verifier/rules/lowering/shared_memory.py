"""Shared memory while one segment runs, and the record of who touched which byte."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from verifier.ops.instructions import Access, Barrier
from verifier.rules.lowering.faults import ADDRESS_RULE, Fault
from verifier.rules.lowering.threads import Threads
from verifier.rules.lowering.values import Array, Request, UncheckedError


@dataclass(eq=False)
class Touch:
    """One instruction's access: `addresses` has a row of bytes for each of `threads`.

    A store has the `labels` of what it writes, in the same shape.
    """

    kind: str
    line: int
    threads: Array
    addresses: Array
    alignment: int
    labels: Array | None = None


class SharedMemory:
    """Addresses count from the start of the function's own part. `trace` is in program order.

    Accesses take effect in that order, which is right for all runs only if no two of them race.
    """

    def __init__(self, threads: Threads) -> None:
        self.trace: list[Touch | Barrier] = []
        self.fault: Fault | None = None
        self._atomics: dict[Request, Touch] = {}
        self._threads = threads
        self._contents: Array | None = None

    @property
    def touches(self) -> list[Touch]:
        return [event for event in self.trace if isinstance(event, Touch)]

    def contents(self, addresses: Array) -> Array:
        if self._contents is None:
            return -1 - addresses
        return np.asarray(self._contents[addresses])

    def load(self, access: Access, pointers: Array, active: Array, line: int) -> Array:
        return self.contents(self.touch(access, pointers, active, line))

    def store(
        self, access: Access, pointers: Array, labels: Array, active: Array, line: int
    ) -> None:
        if pointers.ndim > 1 or labels.ndim > 2:
            raise UncheckedError("a store to shared memory depends on an index")
        if self._contents is None:
            self._contents = np.arange(-1, -1 - self._threads.shared_size, -1)
        addresses = self.touch(access, pointers, active, line, labels)
        self._contents[addresses[active]] = labels[active]

    def note_atomic(self, request: Request) -> None:
        """Keep an atomic's place in the trace. Its addresses may depend on data."""
        nothing = np.zeros((0, request.access.size), np.int64)
        self._atomics[request] = Touch(
            "atomic", request.line, nothing[:, 0], nothing, request.access.size
        )
        self.trace.append(self._atomics[request])

    def place_atomic(self, request: Request, threads: Array, starts: Array) -> None:
        """Record the addresses at which each thread may run an atomic."""
        touch, size = self._atomics[request], request.access.size
        touch.threads, touch.addresses = threads, starts[:, None] + np.arange(size)
        if (starts % size).any():
            at = (starts % size).argmax()
            why = f"which is not aligned to {size} bytes"
            self._refute(request.line, int(threads[at]), int(starts[at]), why)

    def touch(
        self, access: Access, pointers: Array, active: Array, line: int, labels: Array | None = None
    ) -> Array:
        """Record the access, and return the address of each byte of each thread."""
        threads = self._threads
        starts = pointers.astype(np.int64) + (access.offset - threads.shared_base)
        places = np.arange(access.size)
        if access.route:
            if starts.ndim > 1 or not active.all():
                raise UncheckedError("only some threads run a matrix access")
            lanes, offsets = access.route(threads.lanes[:, None], places)
            owners = threads.warp_starts[:, None] + lanes
            used = np.zeros(threads.count, bool)
            used[owners] = True
            addresses = starts[owners] + offsets
        else:
            used, addresses = active, starts[..., None] + places
        is_misaligned = used & (starts % access.alignment != 0)
        if is_misaligned.any():
            at = tuple(np.argwhere(is_misaligned)[0])
            why = f"which is not aligned to {access.alignment} bytes"
            self._refute(line, int(at[-1]), int(starts[at]), why)
        if addresses.ndim > 2:
            ids = np.broadcast_to(threads.ids[active], addresses[:, active].shape[:2]).ravel()
            touch = Touch(
                access.kind,
                line,
                ids,
                addresses[:, active].reshape(-1, access.size),
                access.alignment,
            )
        else:
            touch = Touch(
                access.kind, line, threads.ids[active], addresses[active], access.alignment
            )
            touch.labels = None if labels is None else labels[active]
        if len(touch.threads):
            self.trace.append(touch)
        if addresses.min() < 0 or addresses.max() >= threads.shared_size:
            size = threads.shared_size
            self.require_within(0, size, f"the {size} bytes that the kernel has", [touch])
            addresses = addresses % max(size, 1)
            touch.addresses = touch.addresses % max(size, 1)
        return np.asarray(addresses)

    def require_within(
        self, start: int, end: int, what: str, touches: list[Touch] | None = None
    ) -> None:
        """Find fault with any access outside the bytes from `start` to `end`, which are `what`."""
        for touch in self.touches if touches is None else touches:
            is_outside = (touch.addresses < start) | (touch.addresses >= end)
            if is_outside.any():
                row, byte = np.argwhere(is_outside)[0]
                address = int(touch.addresses[row, byte])
                self._refute(touch.line, int(touch.threads[row]), address, f"outside {what}")
                return

    def _refute(self, line: int, thread: int, address: int, why: str) -> None:
        message = f"thread {thread} accesses byte {address} of shared memory, {why}"
        facts = {"thread": thread, "byte": address}
        self.fault = self.fault or Fault(ADDRESS_RULE, message, ((line, "this access"),), facts)
