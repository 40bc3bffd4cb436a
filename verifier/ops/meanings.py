"""The primitives in which an op's definition says what the op does.

A definition turns a `Form` into one `Meaning`, with every attribute decoded and every default
filled in. A TMA load, for example, is

    Issue(Write(LocalBuffer(buffer), Read(DescriptorBlock(descriptor, ...))), predicate)

A *machine* gives the primitives their effect and knows no op. The prover's machine builds terms
(`prover/symbolic`), and the replay's computes numbers (`replay/handlers`). Each looks at a form
once. A machine need not implement every primitive: the prover then takes the op to equal only
itself, and the replay takes its results for unknown, or stops.

A primitive with no `Operand` field takes all of the op's operands, in order. Result types and
regions are the op's own. The primitives of memrefs are in `memref_meanings`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from verifier.ir.attributes import Attribute
from verifier.ir.module import Form
from verifier.ir.types import Shape
from verifier.ops.attributes import Attributes
from verifier.ops.index_maps import IndexMap
from verifier.ops.scalars import ScalarOp
from verifier.ops.signature import Operand
from verifier.ops.spec import Meaning


@dataclass(eq=False)
class Unmodelled(Meaning):
    """A variant of a known op that no primitive describes. `what` names it in a diagnostic."""

    what: str


# Values that depend on no operand


@dataclass(eq=False)
class Constant(Meaning):
    """One literal for all elements, nested tuples of literals, or their bytes in hexadecimal."""

    value: Attribute | None


class Poison(Meaning):
    """Every element is undefined."""


@dataclass(eq=False)
class Range(Meaning):
    """Consecutive integers. `start` is None if the op's bounds do not fit its result."""

    start: int | None


@dataclass(eq=False)
class Grid(Meaning):
    """The program's id along one axis of the launch grid, or the grid's size along it."""

    axis: int
    is_size: bool


class ThreadId(Meaning):
    """The number of the thread. It differs between the threads that run one op."""


# Maps: each element comes from the same element of each operand


Rounding: TypeAlias = Literal["nearest even", "nearest away", "toward zero", "down", "up"]


class Flags(NamedTuple):
    """How a scalar op rounds, and what it promises. A broken promise makes the result poison."""

    rounding: Rounding = "nearest even"
    no_nans: bool = False
    no_infinities: bool = False
    no_signed_wrap: bool = False
    no_unsigned_wrap: bool = False
    is_exact: bool = False
    is_nonnegative: bool = False


@dataclass(eq=False)
class Map(Meaning):
    """A scalar op on each element."""

    op: ScalarOp
    flags: Flags


class Select(Meaning):
    """The second operand where the first is true, and the third elsewhere."""


class AddPointer(Meaning):
    """Pointers plus signed offsets, which count elements."""


@dataclass(eq=False)
class MapRegion(Meaning):
    """The op's region on each element. If `is_packed`, it takes several, and which is not said."""

    regions = 1
    is_packed: bool


@dataclass(eq=False)
class ExternalMap(Meaning):
    """Code outside the IR, whose name tells what it computes.

    No proof may rest on that, but for "round to tf32", which is one instruction of PTX.
    """

    computes: ScalarOp | Literal["isnan", "isinf", "isfinite", "round to tf32"]


@dataclass(eq=False)
class UnpackFp4(Meaning):
    """Each byte becomes two neighbours along `axis`: first the fp4 number in its low half."""

    axis: int


@dataclass(eq=False)
class ScaledUpcast(Meaning):
    """The first operand times the power of two whose exponent the second holds, in 16 bits.

    With a `packed_axis`, it is unpacked first, as by `UnpackFp4`. One scale may serve a group of
    neighbours. A scale that is NaN gives any value.
    """

    packed_axis: int | None


# Reindexing: elements move, and nothing is computed


@dataclass(eq=False)
class Reindex(Meaning):
    """A view of a tensor or buffer, with a map for each result; None if the shapes do not fit."""

    maps: list[IndexMap] | None


@dataclass(eq=False)
class Stack(Meaning):
    """Two tensors along a new axis of size 2, which is the first (0) or the last (-1)."""

    axis: Literal[0, -1]


@dataclass(eq=False)
class Reorder(Meaning):
    """The elements of `source`, in the order that the op's encodings give."""

    source: Operand | Stack


@dataclass(eq=False)
class Gather(Meaning):
    """The elements of the first operand, at the indices along `axis` that the second holds."""

    axis: int


# Folds: each element comes from many


@dataclass(eq=False)
class Reduce(Meaning):
    """The operands combined along `axis` by the op's region, in any grouping."""

    regions = 1
    axis: int


@dataclass(eq=False)
class Scan(Meaning):
    """As `Reduce`, for each prefix of `axis`, or each suffix if `is_reversed`."""

    regions = 1
    axis: int
    is_reversed: bool


@dataclass(eq=False)
class Histogram(Meaning):
    """How often each index of the result occurs among the `keys` that `mask` lets through."""

    keys: Operand
    mask: Operand | None


Overflow: TypeAlias = Literal["wraps", "saturates", "open"]


class Scale(NamedTuple):
    """A factor's scales. If they are not stored as a matrix, `as_matrix` is the view that is."""

    operand: Operand
    as_matrix: tuple[IndexMap, Shape] | None


class Factor(NamedTuple):
    """One side of a matrix product, in a tensor or a buffer.

    format:      the float type that its bits are read as, which only a scaled product names
    packed_axis: the axis along which each byte holds two fp4 numbers
    """

    operand: Operand
    format: str | None
    packed_axis: int | None
    is_unsigned: bool
    scale: Scale | None


@dataclass(eq=False)
class MatrixProduct(Meaning):
    """`a @ b + c`, without `c` if `use_c` is false. A `c` in a buffer is updated in place.

    precision: how f32 factors are rounded, such as "ieee" or "tf32", or split, such as "tf32x3"
    variant:   the other attributes in which two equal products must agree
    overflow:  what becomes of an integer sum that does not fit. It is "open" until the result's
               encoding has chosen the instruction
    is_fast:   a scale that is NaN need not make its products NaN
    """

    a: Factor
    b: Factor
    c: Operand
    use_c: Operand | None
    predicate: Operand | None
    precision: str
    variant: Attributes
    overflow: Overflow
    is_fast: bool


# Memory: three kinds of place, and what can be done to each


class Pointers(NamedTuple):
    """Global memory at `base` plus `offsets` elements, in the lanes that `mask` lets through."""

    base: Operand
    offsets: Operand | None
    mask: Operand | None


class DescriptorBlock(NamedTuple):
    """The part of a descriptor's block that lies within its tensor.

    The block starts at `indices`. With `rows` it has those rows, and `indices` is the column. If
    `has_unknown_unit`, the IR does not say whether the column counts bytes or half-bytes.
    """

    descriptor: Operand
    indices: tuple[Operand, ...]
    rows: Operand | None
    has_unknown_unit: bool = False


class LocalBuffer(NamedTuple):
    """All of a view of shared or tensor memory."""

    buffer: Operand


Place: TypeAlias = Pointers | DescriptorBlock | LocalBuffer


class Padding(Enum):
    """What a read gives in the lanes that its mask turns off."""

    POISON = auto()
    ZERO = auto()
    USUALLY_ZERO = auto()  # passes rely on it, but not every target gives it, so no proof may


@dataclass(eq=False)
class Read(Meaning):
    """The contents of a place. `other` fills masked lanes; a descriptor has its own padding.

    If `also_reduces`, the op has one more result, of which nothing is known. If
    `is_padded_by_target`, masked lanes get what `Target.copies_pad_with_zero` says.
    """

    place: Place
    other: Operand | Padding = Padding.POISON
    is_volatile: bool = False
    also_reduces: bool = False
    is_padded_by_target: bool = False


@dataclass(eq=False)
class Write(Meaning):
    """Puts `value` in a place, unless `predicate` is false."""

    place: Place
    value: Operand | Read
    predicate: Operand | None = None


@dataclass(eq=False)
class Update(Meaning):
    """Atomically combines a place with `value`, and gives its old contents.

    `kind` is the IR's name for the `combiner`, which is None if it is not modelled.
    """

    place: Pointers | DescriptorBlock
    value: Operand | Read
    kind: str
    combiner: ScalarOp | None


@dataclass(eq=False)
class Exchange(Meaning):
    """Atomically writes `value`, and gives the old contents.

    With `expected`, it writes only where the old contents equal that.
    """

    place: Pointers
    value: Operand
    expected: Operand | None


@dataclass(eq=False)
class Allocate(Meaning):
    """A new local buffer, which holds `value` or else poison."""

    value: Operand | None


class Free(Meaning):
    """Ends the lifetime of a local buffer."""


@dataclass(eq=False)
class Slice(Meaning):
    """A box of a local buffer, with the result's shape on the trailing axes.

    It starts at the constant `offsets` or at `indices`, and at 0 on each axis after those.
    """

    offsets: tuple[int, ...]
    indices: tuple[Operand, ...]


# Descriptors


@dataclass(eq=False)
class MakeDescriptor(Meaning):
    """A descriptor of the tensor at `base`. `strides` count elements."""

    base: Operand
    shape: tuple[Operand, ...]
    strides: tuple[Operand, ...]
    pads_with_nan: bool


@dataclass(eq=False)
class MoveDescriptor(Meaning):
    """The descriptor with `offsets` added to every later block, and turned off by `predicate`."""

    descriptor: Operand
    offsets: tuple[Operand, ...]
    predicate: Operand | None


@dataclass(eq=False)
class AllocateScratch(Meaning):
    """The address of global memory, in which tensor maps can be kept. An op has one address."""

    size: int
    alignment: int


@dataclass(eq=False)
class WriteTensorMap(Meaning):
    """Keeps a descriptor at `address`. `strides` count bytes, and leave out the last axis."""

    address: Operand
    base: Operand
    shape: tuple[Operand, ...]
    strides: tuple[Operand, ...]
    element_strides: tuple[Operand, ...]
    pads_with_nan: bool


@dataclass(eq=False)
class ReadTensorMap(Meaning):
    """The descriptor kept at the operand's address. A map of fp4 counts half-bytes in a row."""

    counts_half_bytes: bool


# Asynchronous work and synchronisation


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


class Fence(Meaning):
    """Orders accesses and changes no value. A pass may add a fence, but not drop one."""


# What a program says of itself


class Assume(Meaning):
    """The program is undefined unless the operand is true."""


@dataclass(eq=False)
class Assert(Meaning):
    """Stops the program with `message` unless every element of the operand is true."""

    message: str


@dataclass(eq=False)
class Print(Meaning):
    """Prints the operands after `prefix`."""

    prefix: str


# Control flow


class Container(Meaning):
    """A module: it holds functions, and never runs."""

    regions = None


class Function(Meaning):
    """A function, whose region is empty if it is only declared."""

    regions = 1


class Forwarding(Meaning):
    """Hands its operands on, to a region or as results, and reads none of their elements."""


class Identity(Forwarding):
    """The result is the operand, in another encoding at most."""


@dataclass(eq=False)
class Call(Forwarding):
    """Runs a function on the operands."""

    callee: str


@dataclass(eq=False)
class For(Forwarding):
    """A counted loop. The operands are the two bounds, the step and the first carried values."""

    regions = 1
    is_unsigned: bool


class While(Forwarding):
    """Runs the first region, and then the second and the first again until a `Condition` fails."""

    regions = 2


class If(Forwarding):
    """Runs the first region if the operand is true, and else the second, which may be empty."""

    regions = 2


class Inline(Forwarding):
    """Runs its region once."""

    regions = 1


@dataclass(eq=False)
class Fork(Forwarding):
    """Runs its regions side by side. The first gives the results.

    The others take the operands, and each runs on its number of `warps`.
    """

    regions = None
    warps: Attribute | None


class ForkInScope(Forwarding):
    """As `Fork`, but the regions take no operands and see the values around the op."""

    regions = None


class Yield(Forwarding):
    """Leaves a region or a function with the operands."""


class Condition(Yield):
    """Leaves the first region of a `While`. The first operand says whether the loop goes on."""


@dataclass(eq=False)
class Branch(Forwarding):
    """Goes to the first successor, or the second if `condition` is false, with its `arguments`."""

    condition: Operand | None
    arguments: tuple[tuple[Operand, ...], ...]


def reindex(maps: Callable[[Form], list[IndexMap] | None]) -> Callable[[Form], Reindex]:
    """The meaning of a view op, from a function like those of `index_maps`."""
    return lambda form: Reindex(maps(form))


def scalar_of(form: Form) -> ScalarOp | None:
    """The scalar op that the op maps over its operands, if it is a `Map`."""
    return form.meaning.op if isinstance(form.meaning, Map) else None


def may_reorder(form: Form) -> bool:
    """Whether the order of the result's elements depends on the op's encodings."""
    return isinstance(form.meaning, Reorder)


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
