"""The fact of each node. Those of loops and calls are found by iteration to a fixed point."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from typing import NamedTuple

from verifier.core.assumptions import NARROWEST_INDEX
from verifier.core.integers import signed_limits
from verifier.encodings.gf2 import identity
from verifier.ops import scalars
from verifier.prover.axes import nodes, transfer
from verifier.prover.axes.facts import Fact, either, fact_of, shared_zeros, table_fact, unknown_fact
from verifier.prover.axes.graph import Graph
from verifier.prover.axes.nodes import Node, postorder
from verifier.prover.axes.requirements import Requirement, first_bits

_CHANGES_BEFORE_WIDENING = 2
_MOST_CHANGES = 8


class KnownRange(NamedTuple):
    """What a guard or an assume says of a node that does not vary."""

    node: Node
    low: int
    high: int


class Premises(NamedTuple):
    """What may be taken for granted, besides the hints.

    no_overflow:  no integer op wraps, unless it is narrower than an index
    nonnegative:  no integer that the kernel is given is negative, nor any `grid_divisor`
    ignores_sign: see `transfer.IntegerOp`
    may_wrap:     the nodes that `no_overflow` does not cover
    """

    no_overflow: bool = False
    nonnegative: bool = False
    bounds: tuple[KnownRange, ...] = ()
    ignores_sign: bool = False
    may_wrap: frozenset[Node] = frozenset()

    def is_exact(self, node: Node) -> bool:
        is_covered = self.no_overflow and node not in self.may_wrap
        return is_covered and (node.width >= NARROWEST_INDEX or self.ignores_sign)


def is_given_integer(node: Node) -> bool:
    """Whether the node is an integer argument, or an integer in memory."""
    return isinstance(node.kind, nodes.Argument | nodes.Loaded) and node.kind.is_integer


def grid_divisor(node: Node) -> Node | None:
    """The divisor, if the node divides by a scalar that comes from the program's id.

    A grouped matmul divides by the number of tiles that are left in its group. That is negative
    only in a program beyond the grid for which the kernel is written, which the IR does not give.
    """
    is_division = isinstance(node.kind, nodes.Apply) and node.kind.op in transfer.SIGNED_DIVISIONS
    is_on_grid = is_division and not node.bits and node.operands[1].depends_on_program
    return node.operands[1] if is_on_grid else None


def bounds_in(conditions: Iterable[Node]) -> Iterator[KnownRange]:
    """What the conditions say by comparing a node with a constant."""
    for node in postorder(conditions, lambda n: n.operands if _op(n) is scalars.AND else ()):
        op, (least, most) = _op(node), signed_limits(node.operands[0].width if node.operands else 1)
        if op not in scalars.COMPARISONS or op is None or not op.signed or node.varies:
            continue
        for side, (subject, other) in enumerate((node.operands, node.operands[::-1])):
            if isinstance(other.kind, nodes.Literal):
                number = other.kind.numbers[0]
                pairs = [(number + offset, number)[:: -1 if side else 1] for offset in (-1, 0, 1)]
                below, at, above = (op.define(None, *pair) for pair in pairs)
                low = least if below else number + (not at)
                yield KnownRange(subject, low, most if above else number - (not at))


def _op(node: Node) -> scalars.ScalarOp | None:
    return node.kind.op if isinstance(node.kind, nodes.Apply) else None


class Inference:
    """The facts under one set of premises. A node that is always poison has None."""

    def __init__(self, graph: Graph, premises: Premises) -> None:
        self.graph, self.premises = graph, premises
        self._facts: dict[Node, Fact | None] = {}
        self._bounds: dict[Node, list[KnownRange]] = {}
        for bound in premises.bounds:
            self._bounds.setdefault(bound.node, []).append(bound)

    @cached_property
    def optimistic(self) -> Inference:
        """The facts with no regard to signs and overflow, as Triton's own analysis has none."""
        if self.premises.ignores_sign:
            return self
        return Inference(self.graph, Premises(True, ignores_sign=True))

    def __getitem__(self, node: Node) -> Fact | None:
        if node not in self._facts:
            self._solve(node)
        return self._facts[node]

    def proves(self, requirement: Requirement) -> bool:
        fact = self[requirement.node]
        if fact is None or requirement.follows_from(fact):
            return True
        mask = self[requirement.mask] if requirement.mask else None
        return mask is not None and mask.constant == 0

    def may_overflow(self, node: Node) -> bool:
        op = _op(node)
        if op is None or op not in transfer.WRAPPING:
            return False
        x, y = self[node.operands[0]], self[node.operands[-1]]
        if x is None or y is None:
            return False
        (low, high), (least, most) = transfer.exact_bounds(op, x, y), signed_limits(node.width)
        return low < least or high > most

    def may_poison_some(self, node: Node) -> bool:
        """Whether the node itself may make some elements poison, and leave others defined."""
        if isinstance(node.kind, nodes.Choice | nodes.Pair):
            return any(self[arm] is None for arm in node.operands[-2:])
        if not node.bits or isinstance(node.kind, nodes.Merge):
            return False
        if isinstance(node.kind, nodes.Loaded):
            return len(node.operands) == 2  # it has a mask and no fill
        if not isinstance(node.kind, nodes.Apply) or node.kind.has_other_flags:
            is_modelled = not isinstance(node.kind, nodes.Apply | nodes.Pointwise | nodes.Opaque)
            facts = map(self.__getitem__, node.operands or (node,))
            return not is_modelled and any(not fact or set(fact.steps) != {0} for fact in facts)
        if node.kind.op.defined and node.kind.op not in scalars.DIVISIONS:
            amount = self[node.operands[-1]]
            if amount is None or amount.low < 0 or amount.high >= node.width:
                return True
        return node.kind.cannot_wrap and self.may_overflow(node)

    def groups_of(self, node: Node, hint: nodes.Hinted) -> list[range]:
        """For each axis, the bits within the groups whose first elements `hint` says are divisible.

        Unless the hint gives their length, it is the contiguity that Triton infers. The contiguity
        that is inferred here with no regard to signs and overflow is no shorter.
        """
        if not node.bits or hint.axes[0].contiguity:
            return [first_bits(axis.bits, axis.contiguity or 1) for axis in hint.axes]
        fact = self.optimistic[node] or unknown_fact(node.width, node.bits)
        groups = []
        for bits in (axis.bits for axis in hint.axes):
            breaks = (n for n, bit in enumerate(bits) if fact.steps[bit] != hint.unit << n)
            groups.append(bits[: next(breaks, len(bits))])
        return groups

    def _solve(self, root: Node) -> None:
        facts = self._facts
        order = postorder([root], lambda node: [n for n in self._below(node) if n not in facts])
        facts.update(dict.fromkeys(order))
        users: dict[Node, list[Node]] = {node: [] for node in order}
        for node in order if any(isinstance(node.kind, nodes.Merge) for node in order) else ():
            for source in self._below(node):
                users.get(source, []).append(node)
        stale, changes = set(order), Counter[Node]()
        while stale:
            for node in filter(stale.__contains__, order):
                stale.remove(node)
                if isinstance(node.kind, nodes.Merge):
                    fact = self._merged(node, changes[node])
                else:
                    fact = self._computed(node)
                    for _, low, high in self._bounds.get(node, ()):
                        fact = fact and fact.within(low, high)
                if fact != facts[node]:
                    facts[node] = fact
                    changes[node] += 1
                    stale.update(users[node])

    def _below(self, node: Node) -> Iterable[Node]:
        """The nodes whose facts the node's fact is made from, those of `_running_sum` included."""
        below, counter = self.graph.below(node), self.graph.loops.get(node)
        return (*below, *counter.operands, *below[-1].operands) if counter else below

    def _merged(self, node: Node, changes: int) -> Fact | None:
        old = self._facts[node]
        held = [fact for source in self.graph.incoming[node] if (fact := self._facts[source])]
        if not held:
            return old
        new = reduce(either, [old, *held] if old else held)
        if old and changes < _MOST_CHANGES and (sums := self._running_sum(node)):
            return fact_of(*new._replace(low=min(sums[0], old.low), high=max(sums[1], old.high)))
        if old is None or changes < _CHANGES_BEFORE_WIDENING:
            return new
        least, most = signed_limits(node.width)
        low = new.low if new.low == old.low else 0 if new.low >= 0 else least
        return fact_of(*new._replace(low=low, high=new.high if new.high == old.high else most))

    def _running_sum(self, node: Node) -> tuple[int, int] | None:
        """The bounds of a value to which a counted loop adds, if they show that it cannot wrap."""
        counter, incoming = self.graph.loops.get(node), self.graph.incoming[node]
        if not counter or len(incoming) != 2 or _op(incoming[1]) is not scalars.ADD:
            return None
        # A loop's result comes from the same two values as the value that the loop carries.
        terms = incoming[1].operands
        added = [term for term in terms if self.graph.incoming.get(term) != incoming]
        if len(added) != 1 or not any(self.graph.loops.get(term) is counter for term in terms):
            return None
        first, more, lower, upper, step = map(
            self._facts.get, (incoming[0], *added, *counter.operands)
        )
        if not (first and more and lower and upper and step) or min(lower.low, upper.low) < 0:
            return None
        trips = max(-((lower.low - upper.high) // max(step.low, 1)), 0)
        low, high = first.low + trips * min(more.low, 0), first.high + trips * max(more.high, 0)
        least, most = signed_limits(node.width)
        return (low, high) if least <= low and high <= most else None

    def _computed(self, node: Node) -> Fact | None:
        width, bits, kind = node.width, node.bits, node.kind
        operands = [fact for operand in node.operands if (fact := self._facts[operand])]
        if len(operands) < len(node.operands):
            return self._of_poison(node)
        match kind:
            case nodes.Apply(op, cannot_wrap):
                if self.premises.nonnegative and grid_divisor(node):
                    operands[1] = operands[1].within(0, operands[1].high)
                cannot_wrap |= self.premises.is_exact(node)
                step = transfer.IntegerOp(op, width, cannot_wrap, self.premises.ignores_sign)
                return transfer.applied(step, *operands)
            case nodes.Move(wiring):
                return transfer.rewired(operands[0], wiring, bits)
            case nodes.Literal(numbers):
                return table_fact(numbers, width, bits)
            case nodes.Advance(size):
                return transfer.advanced(*operands, size)
            case nodes.Consecutive(start):
                last = start + (1 << bits) - 1
                return fact_of(width, identity(bits), width, start, start, last)
            case nodes.Choice():
                return transfer.chosen(*operands)
            case nodes.Pair(bit):
                return transfer.paired(operands[0], operands[1], bit)
            case nodes.Hinted():
                groups = self.groups_of(node.operands[0], kind)
                return transfer.hinted(operands[0], kind, groups, self.premises.is_exact(node))
            case nodes.Counter(is_unsigned):
                return transfer.counted(operands[0], operands[1], operands[2], is_unsigned)
            case nodes.GridValue(_, is_size):
                return fact_of(width, (), 0, 0, int(is_size), signed_limits(width)[1])
            case nodes.Undefined():
                return None
        fact = unknown_fact(width, bits)
        if isinstance(kind, nodes.Pointwise):
            fact = fact_of(width, shared_zeros(*operands) if operands else [0] * bits)
        if self.premises.nonnegative and is_given_integer(node):
            return fact.within(min([0, *(fill.low for fill in operands[2:])]), fact.high)
        return fact

    def _of_poison(self, node: Node) -> Fact | None:
        """The fact of a node with an operand that is always poison."""
        held = [self._facts[operand] for operand in node.operands]
        if isinstance(node.kind, nodes.Choice):
            return held[0] and (held[1] or held[2])
        is_partly_defined = isinstance(node.kind, nodes.Pair | nodes.Loaded | nodes.Ways)
        return unknown_fact(node.width, node.bits) if is_partly_defined else None
