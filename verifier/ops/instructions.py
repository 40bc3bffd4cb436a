"""The primitives in which a target says what an instruction of the lowered code does.

`targets/instructions` turns the text of an LLVM-dialect op into one `Instruction`, and the machine
in `rules/lowering` runs it for all threads. An `int` field that names an operand is its position
among the op's operands.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias


class LlvmType(NamedTuple):
    """A scalar of `bits` bits, a vector of `lanes` such scalars, or a struct of `fields` values.

    Of a struct, the rest describes its first field, and it `is_mixed` if another field differs.
    `space` is the address space of a pointer.
    """

    bits: int
    lanes: int = 0
    fields: int = 0
    space: int | None = None
    is_mixed: bool = False

    @property
    def size(self) -> int:
        """The bytes of a scalar or a vector. An `i1` counts as one."""
        return (self.bits + 7) // 8 * (self.lanes or 1)

    @property
    def is_unpadded(self) -> bool:
        """Whether it is a scalar or a vector that takes just `size` bytes of memory."""
        has_whole_lanes = self.bits % 8 == 0 or self.lanes < 2
        return has_whole_lanes and not self.fields and self.size.bit_count() == 1


SHARED_SPACE = 3
VOID = LlvmType(0)


@dataclass(eq=False)
class Instruction:
    """What one op does. If it `folds`, it has no effect and known operands give a known result."""

    folds: ClassVar[bool] = False
    result: LlvmType


# Values that every run of the kernel gives a thread alike


@dataclass(eq=False)
class Immediate(Instruction):
    """A constant, as its bits or those of each lane; None if it is undefined or poison."""

    folds = True
    bits: int | tuple[int, ...] | None
    is_poison: bool = False


@dataclass(eq=False)
class Position(Instruction):
    """The id of the thread or of its warp, or the address at which shared memory starts."""

    folds = True
    of: Literal["thread", "warp", "shared memory"]


# Work within a thread


class Alias(Instruction):
    """The operand under another type, which the conversion has yet to remove."""


@dataclass(eq=False)
class Integer(Instruction):
    """An integer op or comparison by LLVM's name, on operands of `bits` bits, lane by lane."""

    folds = True
    name: str
    bits: int
    is_disjoint: bool = False


@dataclass(eq=False)
class Resize(Instruction):
    """Truncates or extends an integer or a pointer, lane by lane."""

    folds = True
    source: LlvmType
    is_signed: bool


@dataclass(eq=False)
class Bitcast(Instruction):
    folds = True
    source: LlvmType


class Choose(Instruction):
    """The second operand where the first is true, and the third elsewhere."""

    folds = True


@dataclass(eq=False)
class Advance(Instruction):
    """A pointer plus `scale` bytes times the `constant`, or else the signed second operand."""

    folds = True
    scale: int
    constant: int | None
    index_bits: int
    is_in_bounds: bool = False


@dataclass(eq=False)
class GetField(Instruction):
    index: int


@dataclass(eq=False)
class SetField(Instruction):
    """The struct that is the second operand, with the first in field `index`."""

    index: int


class Pack(Instruction):
    """The struct of the operands. It stands for a whole chain of `SetField`."""


class GetLane(Instruction):
    folds = True


class SetLane(Instruction):
    """The vector that is the second operand, with the first in the lane that the third names."""

    folds = True


@dataclass(eq=False)
class PickLanes(Instruction):
    """The vector of these `lanes` of the two operands, laid end to end; -1 is poison."""

    folds = True
    operand_lanes: int
    lanes: tuple[int, ...]


@dataclass(eq=False)
class PickBytes(Instruction):
    """Four of the eight bytes of the operands `low` and `high`, as the third operand selects.

    `sources` gives the byte, from 0 to 7, for a selector and a place in the result, and 8 for zero.
    Any greater number stands for a mode that is not modelled.
    """

    low: int
    high: int
    sources: Callable[[Any, int], Any]


@dataclass(eq=False)
class Compute(Instruction):
    """Arithmetic that is not interpreted. If `is_lanewise`, a lane depends on that lane alone."""

    name: str
    is_lanewise: bool = False
    has_promises: bool = False


@dataclass(eq=False)
class GridValue(Instruction):
    """The program's id along an axis of the grid, or the grid's size along it.

    If `axis` is None, the operand names it.
    """

    axis: int | None
    is_size: bool


class BufferResource(Instruction):
    """What a buffer access names its base by. The operands are base, stride, bytes and flags."""


# Work between the lanes of a warp

# For each result: which data operand each lane gets, and of which lane. An operand past the last
# one stands for zero.
LaneRoutes: TypeAlias = tuple[tuple[Any, Any], ...]


@dataclass(eq=False)
class MoveLanes(Instruction):
    """Values from other lanes. `routes` takes the lanes, the warp size and the `controls`.

    The `members` operand must name every lane.
    """

    folds = True
    data: tuple[int, ...]
    controls: tuple[int, ...]
    routes: Callable[..., LaneRoutes]
    members: int | None = None


@dataclass(eq=False)
class FoldLanes(Instruction):
    """Combines the first operand over the lanes in the second, with the LLVM op `name`."""

    name: str


@dataclass(eq=False)
class Ballot(Instruction):
    """A word in which bit `l` is the `vote` of lane `l`."""

    vote: int
    members: int | None = None


# Memory


class Word(NamedTuple):
    """An operand of this type, or else a constant, of which an access uses the low bytes."""

    operand: int | None
    type: LlvmType
    constant: int = 0


@dataclass(eq=False)
class Access(Instruction):
    """Moves `size` bytes for each thread in which `predicate` holds.

    words:     what a store or an atomic writes; of a load, what it gives if the predicate fails
    compared:  what a compare-and-swap expects
    resource:  the `BufferResource` into which `address` is an offset in bytes
    offset:    bytes added to the address
    route:     for a matrix access, takes lanes and the bytes of a lane's data, and gives the lane
               whose address each byte uses and the offset from it
    operation: the instruction by which an atomic combines, such as `smax`, or else `xchg`
    """

    kind: Literal["load", "store", "atomic"]
    is_shared: bool
    address: int
    size: int
    alignment: int
    predicate: int | None = None
    words: tuple[Word, ...] = ()
    compared: Word | None = None
    resource: int | None = None
    scalar_offset: int | None = None
    offset: int = 0
    route: Callable[[Any, Any], tuple[Any, Any]] | None = None
    operation: str = ""


@dataclass(eq=False)
class Barrier(Instruction):
    """Orders the accesses to shared memory of all threads, or only of those in one warp."""

    is_warp_only: bool = False


class Hint(Instruction):
    """A memory fence, a wait or advice to the scheduler. It changes no value."""


@dataclass(eq=False)
class SetMode(Hint):
    """Writes a hardware register. These `operands` make fp8 and f16 saturate."""

    operands: tuple[int, ...]


class Promise(Instruction):
    """Tells LLVM that the operand is true."""


@dataclass(eq=False)
class Unknown(Instruction):
    """An instruction that may do anything. It `is_foreign` if it is assembly or a library call."""

    name: str
    is_foreign: bool = False


class Arrive(Unknown):
    """The first half of a `Barrier`. It is understood only if an `Await` follows at once."""


class Await(Unknown):
    """The second half of a `Barrier`."""


class Stop(Unknown):
    """Ends the kernel with an error."""


# Control flow


class StopIf(Instruction):
    """Ends the kernel where the operand is true. It stands for a branch round a `Stop`."""


@dataclass(eq=False)
class Invoke(Instruction):
    callee: str


@dataclass(eq=False)
class Jump(Instruction):
    """Goes to a label, each with a number of the operands. Of two, the first operand chooses."""

    labels: tuple[str, ...]
    counts: tuple[int, ...]


class Leave(Instruction):
    """Returns the operands from a function or a region."""


@dataclass(eq=False)
class Label(Instruction):
    """Starts a block, whose arguments are defined here. The first block of a region has no name.

    The block `moves_lanes` if it has a `MoveLanes` that is kept among the fixed values.
    """

    name: str
    arguments: tuple[tuple[int, LlvmType], ...]
    moves_lanes: bool = False


@dataclass(eq=False)
class Specialise(Instruction):
    """Runs the regions that follow side by side. All but the first start at their `first_warps`."""

    first_warps: tuple[int, ...]
