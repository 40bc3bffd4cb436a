"""Checks that the offsets of the buffer ops which a pass makes or changes are in range.

The prover takes a buffer op for an access at its base plus its offsets, and shows that each
address is one that the before accesses. The before's own buffer ops are taken to be in range.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Verdict
from verifier.ir.module import Module, Op
from verifier.ops import scalars
from verifier.prover.axes import nodes
from verifier.prover.axes.decisions import PROVED, Decision, undecided
from verifier.prover.axes.graph import Graph, PointerAccess
from verifier.prover.axes.inference import Premises
from verifier.prover.axes.inputs import parameters_in
from verifier.prover.axes.nodes import ADDRESS_WIDTH, Node, literal, moved, node_of, postorder
from verifier.prover.axes.requirements import Bounded, Question, all_elements
from verifier.rules.claims.checker import ClaimChecker, checkers
from verifier.rules.claims.rules import OFFSET_RULE, Carries, forms_that
from verifier.rules.registry import Context

SMALL_BUFFER = 2**31  # bytes
_CLAIM = "the offsets of this buffer op are in range"
_PASSES_ON = (nodes.Move, nodes.Hinted, nodes.Pair, nodes.Merge)


def check_buffer_offsets(module: Module, context: Context) -> Iterator[Finding]:
    for checker in checkers(OFFSET_RULE, module, context):
        forms, offsets = forms_that(Carries.BUFFER_OFFSETS, checker.module), _Offsets(checker)
        ops = [op for op in checker.new.conditions if op.form in forms]
        decisions = {op: decision for op in ops if (decision := offsets.decide(op))}
        promised = [
            question
            for question in offsets.promised
            if decisions[question.op].verdict is Verdict.PROVED
        ]
        for question, found in zip(
            promised, checker.analysis.some_input_meets(promised), strict=True
        ):
            decisions[question.op] = found._replace(assumed=decisions[question.op].assumed)
        for op, decision in decisions.items():
            yield from checker.report(op, _CLAIM, decision)


def origins_of(graph: Graph, pointer: Node) -> set[Node]:
    """The arguments and other values to which offsets are added to make a pointer."""

    def sources(node: Node) -> list[Node]:
        if isinstance(node.kind, nodes.Advance | nodes.Choice):
            return [each for each in node.operands[:1] if each.width > 1] or [*node.operands[1:]]
        return list(graph.below(node)) if isinstance(node.kind, _PASSES_ON) else []

    leaves = (node for node in postorder([pointer], sources) if not sources(node))
    # An offset may itself be made of addresses, as in `p + (q - p)`.
    numbers = postorder(
        [pointer],
        lambda n: () if n.width == 1 or isinstance(n.kind, nodes.Loaded) else graph.below(n),
    )
    given = {n for n in numbers if isinstance(n.kind, nodes.Argument) and not n.kind.is_integer}
    found = {node for node in leaves if not isinstance(node.kind, nodes.Undefined)}
    return found | {node for node in given if node.width == ADDRESS_WIDTH}


def small_buffers(graph: Graph) -> set[Node]:
    """The arguments that promise that each access through them lies in the next 2 GiB."""
    parameters = (item for name in graph.entries for item in parameters_in(graph, name).items())
    return {node for node, parameter in parameters if parameter.has_small_buffer}


class _Offsets:
    """`promised` gathers the ranges that a proof takes for granted, which some input must meet."""

    def __init__(self, checker: ClaimChecker) -> None:
        self._checker, self._analysis = checker, checker.analysis
        self.promised: list[Question] = []

    @cached_property
    def _old_ops(self) -> dict[PointerAccess, list[Op]]:
        found: dict[PointerAccess, list[Op]] = {}
        for op, access in self._checker.old.accesses.items():
            found.setdefault(access, []).append(op)
        return found

    @cached_property
    def _old_bases(self) -> dict[Node | None, set[Node | None]]:
        """The bases of the accesses through each argument; None stands for pointers.

        What goes through a pointer of unknown origin is listed under None.
        """
        found: dict[Node | None, set[Node | None]] = {}
        for access in self._checker.old.accesses.values():
            for origin in origins_of(self._checker.old, access.base):
                key = origin if isinstance(origin.kind, nodes.Argument) else None
                bases = found.setdefault(key, set())
                bases.add(access.base if access.offsets else None)
        return found

    @cached_property
    def _old_ranges(self) -> tuple[tuple[Op, Bounded], ...]:
        accesses = self._checker.old.accesses.items()
        return tuple((op, _in_range(each, each.offsets)) for op, each in accesses if each.offsets)

    @cached_property
    def _small_buffers(self) -> set[Node]:
        return small_buffers(self._checker.old)

    def decide(self, op: Op) -> Decision | None:
        """Whether the op's offsets are in range; None if a buffer op of the before has them."""
        access = self._checker.new.accesses.get(op)
        if access is None or access.offsets is None:
            return undecided("its operands are not understood")
        if self._is_kept(op, access):
            return None
        ways = [access.base], _alternatives(self._checker.new, access.base)
        if any(all(self._keeps_base(base) for base in way) for way in ways):
            return None
        bounded = _in_range(access, access.offsets)
        whole = Question(op, (bounded,), access.shape)
        if self._analysis.inference(op, Premises()).proves(bounded):
            return PROVED
        origins = origins_of(self._checker.new, access.base)
        is_small = len(origins) == 1 and origins <= self._small_buffers
        if is_small and nodes.unhinted(access.base) in origins:
            self.promised.append(whole)
            return PROVED
        if is_small:
            bounded = replace(bounded, mask=_within_buffer(access, *origins))
        may_assume = self._checker.context.assumptions.allows(Assumption.NO_INDEX_OVERFLOW)
        if may_assume:
            bounded = replace(bounded, high=1 << bounded.node.width, fault="an offset is negative")
        question = Question(op, (bounded,), access.shape, met_before=self._old_ranges)
        decision = self._analysis.decide(question)
        if not may_assume:
            return decision
        self.promised.append(whole)
        return decision._replace(assumed=((Assumption.NO_INDEX_OVERFLOW, ""),))

    def _is_kept(self, op: Op, access: PointerAccess) -> bool:
        roots = [*filter(None, (access.addresses, access.mask))]
        return any(self._checker.covers(old, roots, op) for old in self._old_ops.get(access, ()))

    def _keeps_base(self, base: Node) -> bool:
        """Whether each access of the before that may have an address from `base` has that base."""
        origins = origins_of(self._checker.new, base)
        is_known = all(isinstance(origin.kind, nodes.Argument) for origin in origins)
        bases = {
            old
            for origin, each in self._old_bases.items()
            if origin is None or origin in origins or not is_known
            for old in each
        }
        return bases == {base} and self._checker.means_the_same([base])


def _in_range(access: PointerAccess, offsets: Node) -> Bounded:
    last, fault = SMALL_BUFFER // access.size - 1, "an offset is negative or beyond 2 GiB"
    return Bounded(offsets, all_elements(offsets), access.mask, fault, 0, last)


def _alternatives(graph: Graph, base: Node) -> list[Node]:
    """The pointers between which selects and branches choose, if each has one value in a run."""

    def choices(node: Node) -> Sequence[Node]:
        if isinstance(node.kind, nodes.Choice):
            return node.operands[1:]
        return graph.below(node) if isinstance(node.kind, nodes.Merge) else ()

    found = [node for node in postorder([base], choices) if not choices(node)]
    return found if found and not any(node.varies for node in found) else [base]


def _within_buffer(access: PointerAccess, argument: Node) -> Node:
    """The lanes of the mask whose addresses keep the argument's promise of a small buffer."""
    bits, start = access.addresses.bits, moved(argument, (), access.addresses.bits)
    distance = node_of(
        nodes.Apply(scalars.SUBTRACT), (access.addresses, start), ADDRESS_WIDTH, bits
    )
    below = nodes.Apply(scalars.INTEGER_PREDICATES["ult"])
    inside = node_of(below, (distance, literal(SMALL_BUFFER, ADDRESS_WIDTH, bits)), 1, bits)
    return (
        node_of(nodes.Apply(scalars.AND), (access.mask, inside), 1, bits) if access.mask else inside
    )
