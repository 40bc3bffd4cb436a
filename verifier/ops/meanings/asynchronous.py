"""The primitives of asynchronous work and of synchronisation."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from verifier.ir.module import Form
from verifier.ops.meanings.on_memory import Pointers, Update, Write
from verifier.ops.meanings.on_tensors import MatrixProduct
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning


class Queue(Enum):
    """Where a warp group's issued work waits. Work in one queue becomes known complete in order."""

    COPIES = auto()  # through pointers; a `CommitGroup` closes each group
    DOTS = auto()  # into registers; one group each
    STORES = auto()  # TMA's; one group each
    TRANSFERS = auto()  # TDM's loads and stores; one group each
    TENSOR_CORE = auto()  # into tensor memory; it runs in order, and only an `Arrive` reports it


@dataclass(eq=False)
class InitBarrier(Meaning):
    """Sets how many arrivals complete each phase of the barrier in the op's operand."""

    count: int


class InvalidateBarrier(Meaning):
    """Ends the life of the barrier in the op's operand."""


@dataclass(eq=False)
class Arrive(Meaning):
    """Arrives `count` times at a barrier, unless `predicate` is false.

    The phase then also waits for `expected_bytes`. With `after`, the arrival follows when all that
    is in that queue is complete.
    """

    barrier: Operand
    count: int
    predicate: Operand | None
    expected_bytes: int = 0
    after: Queue | None = None


@dataclass(eq=False)
class CopyScales(Meaning):
    """Fills `buffer` with the elements of the buffer `source`, in an order that is not modelled."""

    source: Operand
    buffer: Operand


@dataclass(eq=False)
class Issue(Meaning):
    """Starts `work` unless `predicate` is false. The `arrivals` follow when it is complete.

    The work joins `queue`, or else takes the bytes that it writes off `barrier`. With neither, how
    it completes is not modelled. If it `awaits_pipeliner`, that pass is still to add its wait and
    to give its operands slots.
    """

    work: Write | Update | MatrixProduct | CopyScales
    predicate: Operand | None = None
    arrivals: tuple[Arrive, ...] = ()
    queue: Queue | None = None
    barrier: Operand | None = None
    awaits_pipeliner: bool = False


class CommitGroup(Meaning):
    """Closes a group of `Queue.COPIES`, even an empty one. Its token names that group."""


@dataclass(eq=False)
class Await(Meaning):
    """Waits for issued work or for other warps. The results are the operands, or else tokens.

    queue:        what it waits for; None if that is no work of this kernel
    pending:      how many of the newest groups may stay pending; None if it counts no groups
    instructions: how many machine instructions may stay pending, if it counts those
    obeys_tokens: any operands count instead, and it waits for the groups up to the newest that they
                  name. `Target.chips_that_obey_tokens` says where all waits do so
    only_reads:   the sources are free afterwards, but the writes may still be pending
    """

    gives_operands: bool = False
    queue: Queue | None = None
    pending: int | None = None
    obeys_tokens: bool = False
    only_reads: bool = False
    instructions: int | None = None


@dataclass(eq=False)
class AwaitPhase(Meaning):
    """Waits until a barrier has completed a phase of this parity, unless `predicate` is false."""

    barrier: Operand
    phase: Operand
    predicate: Operand | None


class CreateAref(Meaning):
    """An aref: a queue of slots, which lie along the first axis of the operands."""


@dataclass(eq=False)
class EnterAref(Meaning):
    """Waits for the next free slot if `is_put`, and else for the `partition`'s next full slot.

    The first operand is the aref. The results are the slot's buffers, and a token that names it.
    """

    is_put: bool
    partition: int | None


@dataclass(eq=False)
class ViewAref(Meaning):
    """The buffers of the slot that `token` names."""

    token: Operand


@dataclass(eq=False)
class ExitAref(Meaning):
    """Hands over the slot that `token` names, once all in the queues `after` is complete."""

    is_put: bool
    partition: int | None
    token: Operand
    after: tuple[Queue, ...]


class Signal(Meaning):
    """Tells the hardware or another program something, and changes no value."""


@dataclass(eq=False)
class Fence(Meaning):
    """Orders accesses and changes no value. A pass may add a fence, but not drop one.

    If it `joins_threads`, they wait for each other there even if it orders no memory.
    """

    joins_threads: bool = False


def work_of(form: Form) -> Meaning | None:
    """What the op does, whether at once or asynchronously."""
    return form.meaning.work if isinstance(form.meaning, Issue) else form.meaning


def pointers_of(form: Form) -> Pointers | None:
    """The operands through which an op reads or writes global memory, at once or later."""
    work = work_of(form)
    for part in (work, getattr(work, "value", None)):
        if isinstance(place := getattr(part, "place", None), Pointers):
            return place
    return None
