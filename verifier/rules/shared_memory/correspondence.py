"""Matches the accesses of two modules one to one, by their places in the same control flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op, Region, Value
from verifier.ir.types import MemDescType, TensorType
from verifier.ops.attributes import significant
from verifier.ops.conduct import INERT, conduct_of
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Call, Fork, ForkInScope, Identity
from verifier.ops.meanings.on_memory import Allocate, Read
from verifier.ops.signature import TOKEN
from verifier.rules.shared_memory.allocations import COLUMN, OFFSET, ROW, SIZE, has_scratch
from verifier.rules.shared_memory.control import ControlGraph, Edge
from verifier.rules.shared_memory.extents import Memory
from verifier.rules.shared_memory.orders import placed_memories
from verifier.rules.shared_memory.sameness import have_same_threads, identity_of

_PLACEMENT = {Memory.SHARED: (OFFSET, SIZE), Memory.TENSOR: (COLUMN, ROW)}
_ENTERS = Call | Fork | ForkInScope


@remembered(2)
def only_gains_fences(before: Module, after: Module, with_data: bool = False) -> bool:
    """Whether on every input the after makes the before's accesses and fences, in the same order.

    It may have more fences, and offsets in a memory in which the before has none. `with_data`,
    each access and each effect also gets the same tensors, so that no access takes another's work.
    """
    if not have_same_threads(before, after):
        return False
    match = _Match(before, after, with_data)
    try:
        for name, function in after.functions.items():
            _require(name in before.functions)
            match.pair_ops(before.functions[name], function)
        match.compare_values()
        match.compare_data()
    except _MismatchError:
        return False
    return True


def may_trade_work(before: Module, after: Module) -> bool:
    """Whether two modules that walk alike may send other data through some access."""
    return not only_gains_fences(before, after, True)


class _MismatchError(Exception):
    """The two modules differ by more than added fences."""


def _require(holds: bool) -> None:
    if not holds:
        raise _MismatchError


def _is_followed(value: Value) -> bool:
    return not isinstance(value.type, TensorType) and value.type is not TOKEN


def _computation(op: Op) -> list[object]:
    """What the op makes of its operands, in any layout."""
    return [
        (
            x.name,
            significant(x.form),
            [t.erased for t in x.form.operand_types + x.form.result_types],
        )
        for x in op.walk()
    ]


class _Match:
    """Pairs the two graphs node by node, and then compares the values that steer them."""

    def __init__(self, before: Module, after: Module, with_data: bool) -> None:
        self._with_data = with_data
        self._data: list[tuple[Value, Value]] = []
        self._definitions = before.definitions, after.definitions
        unplaced = _PLACEMENT.keys() - placed_memories(before)
        self._ignored = frozenset(key for memory in unplaced for key in _PLACEMENT[memory])
        self._paired: set[tuple[Op, Op]] = set()
        self._wanted: list[tuple[Value, Value]] = []
        self._equal: set[tuple[Value, Value]] = set()
        # For an argument or a result of control flow: what it gets along each edge
        self._sources = defaultdict[Value, dict[Hashable, Value]](dict)

    def pair_ops(self, old: Op, new: Op) -> None:
        _require(self._are_alike(old.form, new.form) and len(old.regions) == len(new.regions))
        self._paired.add((old, new))
        predicates = {use.predicate for use in conduct_of(new.form).uses}
        self._wanted += (
            pair
            for position, pair in enumerate(zip(old.operands, new.operands, strict=True))
            if isinstance(pair[1].type, MemDescType) or position in predicates
        )
        self._data += zip(old.operands, new.operands, strict=True)
        if isinstance(new.form.meaning, _ENTERS):
            self._want_all(old.operands, new.operands)
        for regions in zip(old.regions, new.regions, strict=True):
            _require(bool(regions[0]) == bool(regions[1]))
            if regions[0]:
                self._pair_regions(*regions)

    def _pair_regions(self, old: Region, new: Region) -> None:
        olds, news = (ControlGraph(region, self._is_kept).nodes for region in (old, new))
        _require(len(olds) == len(news) and len(old[0].arguments) == len(new[0].arguments))
        self._equal.update(zip(old[0].arguments, new[0].arguments, strict=True))
        partners = dict(zip(olds, news, strict=True))
        for first, second in partners.items():
            self._pair_in_order(first.ops, second.ops)
            _require((first.returned is None) == (second.returned is None))
            self._want_all(first.returned or (), second.returned or ())
            _require(len(first.edges) == len(second.edges))
            _require(len(first.edges) < 2 or all(edge.guard for edge in first.edges))
            for one, other in zip(first.edges, second.edges, strict=True):
                _require(partners[one.target] is other.target)
                self._pair_edges(one, other)

    def _pair_in_order(self, olds: list[Op], news: list[Op]) -> None:
        waiting = olds[::-1]
        for new in news:
            if waiting and self._are_alike(waiting[-1].form, new.form):
                self.pair_ops(waiting.pop(), new)
            else:
                _require(isinstance(new.form.meaning, Fence))
        _require(not waiting)

    def _pair_edges(self, old: Edge, new: Edge) -> None:
        _require(old.when == new.when and type(old.guard) is type(new.guard))
        _require((old.repeats is None) == (new.repeats is None))
        if isinstance(old.guard, Value) and isinstance(new.guard, Value):
            self._wanted.append((old.guard, new.guard))
        elif isinstance(old.guard, Op) and isinstance(new.guard, Op):
            signs = {
                getattr(loop.form.meaning, "is_unsigned", None) for loop in (old.guard, new.guard)
            }
            _require(len(signs) == 1)
            self._wanted += zip(old.guard.operands[:3], new.guard.operands[:3], strict=True)
        edge = object()
        for target, source in (*old.moves, *new.moves):
            self._sources[target][edge] = source

    def _want_all(self, olds: Iterable[Value], news: Iterable[Value]) -> None:
        olds, news = list(olds), list(news)
        _require(len(olds) == len(news))
        self._data += zip(olds, news, strict=True)
        self._wanted += (pair for pair in zip(olds, news, strict=True) if _is_followed(pair[1]))

    def compare_values(self) -> None:
        """Two values are equal if they come in the same way from equal values, also round loops."""
        while self._wanted:
            old, new = pair = self._wanted.pop()
            _require(old.type == new.type and _is_followed(new))
            if pair in self._equal:
                continue
            self._equal.add(pair)
            if old in self._sources or new in self._sources:
                olds, news = self._sources.get(old, {}), self._sources.get(new, {})
                _require(olds.keys() == news.keys())
                self._wanted += ((olds[edge], news[edge]) for edge in olds)
            else:
                self._compare_results(old, new)

    def _defining_ops(self, old: Value, new: Value) -> tuple[Op, Op]:
        first, second = self._definitions[0].get(old), self._definitions[1].get(new)
        if not (first and second and old in first.results and new in second.results):
            raise _MismatchError
        _require(first.results.index(old) == second.results.index(new))
        return first, second

    def _compare_results(self, old: Value, new: Value) -> None:
        first, second = self._defining_ops(old, new)
        is_paired = (first, second) in self._paired
        if not (is_paired and isinstance(first.form.meaning, _ENTERS | Allocate)):
            _require(is_paired or not first.form.effect)
            _require(self._are_alike(first.form, second.form) and not first.regions)
            self._wanted += zip(first.operands, second.operands, strict=True)

    def compare_data(self) -> None:
        """The same for the operands of all paired ops, whatever their layouts."""
        while self._with_data and self._data:
            old, new = pair = (
                self._origin(0, self._data[-1][0]),
                self._origin(1, self._data[-1][1]),
            )
            self._data.pop()
            if pair in self._equal or new.type is TOKEN:
                continue
            self._equal.add(pair)
            if old in self._sources or new in self._sources:
                olds, news = self._sources.get(old, {}), self._sources.get(new, {})
                _require(olds.keys() == news.keys())
                self._data += ((olds[edge], news[edge]) for edge in olds)
                continue
            first, second = self._defining_ops(old, new)
            if (first, second) not in self._paired:
                _require(not (self._is_kept(first) or self._is_kept(second)))
                _require(_computation(first) == _computation(second))
                self._data += zip(first.operands, second.operands, strict=True)

    def _origin(self, side: int, value: Value) -> Value:
        """The value, before any conversions that have no scratch."""
        while (op := self._definitions[side].get(value)) and type(op.form.meaning) is Identity:
            if self._is_kept(op):
                break
            value = op.operands[0]
        return value

    def _is_kept(self, op: Op) -> bool:
        """Whether the op's place matters. One with an effect may change a scalar that is loaded."""
        form = op.form
        if conduct_of(form) is not INERT or isinstance(form.meaning, _ENTERS):
            return True
        if has_scratch(form) and OFFSET not in self._ignored:
            return True
        if any(self._is_kept(inner) for block in op.blocks for inner in block.ops):
            return True
        loads_tensor = isinstance(form.meaning, Read) and not any(map(_is_followed, op.results))
        return bool(form.effect) and not (loads_tensor or isinstance(form.meaning, Fence))

    def _are_alike(self, old: Form, new: Form) -> bool:
        return identity_of(old, self._ignored) == identity_of(new, self._ignored)
