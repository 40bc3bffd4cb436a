"""What a symbolic run of one function leaves for the comparison with another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from verifier.ir.module import Op
from verifier.ir.types import DYNAMIC, I64, INDEX, MemRefType, Type, contents_of, shape_of
from verifier.prover.kernel.terms import Term
from verifier.prover.memrefs import views
from verifier.prover.memrefs.space import Name, Tile, View, index


class UndecidedError(Exception):
    """`str(error)` is the reason, and `op` its place, on the side that `is_after` says."""

    def __init__(self, reason: str, op: Op, is_after: bool = True) -> None:
        super().__init__(reason)
        self.op = op
        self.is_after = is_after


class Event(NamedTuple):
    """A step that both sides must take in the same order, with the same `key` and `parts`.

    A store has a `target` and one part, which is what it stores.
    """

    op: Op
    key: Hashable
    guard: Term
    parts: Sequence[Tile]
    target: View | None = None


class Requirement(NamedTuple):
    """Unless `condition` holds, `op` is undefined; or with `is_limit`, outside the model."""

    op: Op
    condition: Term
    is_limit: bool = False


class Carried(NamedTuple):
    initial: Tile
    following: Tile


class Loop(NamedTuple):
    """`counters` end with the loop's own. `running` says that the iteration goes on to its end.

    `current` has each carried part as the iteration starts.
    """

    op: Op
    counters: tuple[Term, ...]
    entered: Term
    running: Term
    is_first: Term
    is_last: Term
    carried: dict[int, Carried]
    current: dict[int, Term]


class Fold(NamedTuple):
    """A reduction or a matmul. Its `inputs` are over `rank` axes of the result, then `extents`."""

    key: Hashable
    rank: int
    extents: tuple[Term, ...]
    inputs: tuple[Term, ...]
    counters: tuple[Term, ...]


class Epoch(NamedTuple):
    """A state of memory: a function of `counters`, a buffer and an offset."""

    name: Name
    counters: tuple[Term, ...]


class Trace:
    """`loops` go by the number of their first event, and `folds` are numbers in `Setting.folds`.

    `epochs` has those before and after each store. `reads_stale` says that a buffer is written
    after a `to_tensor` of it, and `is_approximate` that an exact reading would know more.
    """

    def __init__(self, function: Op) -> None:
        self.function = function
        self.arguments: list[Tile | View] = []
        self.events: list[Event] = []
        self.requirements: list[Requirement] = []
        self.copied_sizes: list[Term] = []
        self.epochs: dict[Name, tuple[Epoch, Epoch]] = {}
        self.folds: list[int] = []
        self.loops: dict[int, Loop] = {}
        self.reads_stale = False
        self.is_approximate = False


def identity_of(view: View) -> Term:
    if not isinstance(view.buffer, Term):
        raise TypeError("a private alloc is never passed on")
    return view.buffer


def parts_of(value: Tile | View) -> list[Tile]:
    """Two values of one type are equal if their parts are."""
    sizes = [Tile((), size) for size in value.shape]
    if isinstance(value, Tile):
        return [*sizes, value]
    numbers = [identity_of(value), *value.origin, *(axis.stride for axis in value.axes)]
    return [*sizes, *(Tile((), number) for number in numbers)]


def from_parts(type_: Type, part: Callable[[int, Type, int], Term]) -> Tile | View:
    """`part` is given the position, the type and the rank of each that the type leaves open."""
    sizes = shape_of(type_)
    rank = len(sizes)
    shape = tuple(part(d, INDEX, 0) if n == DYNAMIC else index(n) for d, n in enumerate(sizes))
    if not isinstance(type_, MemRefType):
        return Tile(shape, part(rank, contents_of(type_), rank))
    offset, *strides = [part(rank + 1 + n, INDEX, 0) for n in range(rank + 1)]
    return views.flat(part(rank, I64, 0), offset, strides, shape, type_.element)


def all_parts(values: Iterable[Tile | View]) -> list[Tile]:
    return [part for value in values for part in parts_of(value)]
