"""Which values of a control skeleton live through each loop."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from verifier.ir.module import Value
from verifier.prover.protocol.program import Compound, Loop, Node, Step, WhileLoop
from verifier.prover.protocol.skeleton import Skeleton


class Span(NamedTuple):
    """A loop's `bit`, and in `loops` that and the bits of the loops within it.

    `live` is defined before the loop and used in or after it, and `defined` is defined in it.
    """

    bit: int
    loops: int
    live: list[Hashable]
    defined: set[Hashable]


class Lifetimes:
    """Numbers the definitions and uses in the order of the text."""

    def __init__(self, skeleton: Skeleton, nodes: Sequence[Node], arguments: Iterable[Hashable]):
        self._skeleton, self._now = skeleton, 0
        self._births = dict.fromkeys(arguments, 0)
        self._deaths: dict[Hashable, int] = {}
        self._loops: dict[Compound, tuple[int, int]] = {}
        self._block(nodes)

    @property
    def spans(self) -> dict[Compound, Span]:
        bits, spans = {loop: 1 << n for n, loop in enumerate(self._loops)}, {}
        for loop, (start, end) in self._loops.items():
            within = sum(
                bits[inner] for inner, (at, _) in self._loops.items() if start <= at <= end
            )
            born = self._births.items()
            live = [name for name, at in born if at < start <= self._deaths.get(name, 0)]
            spans[loop] = Span(
                bits[loop], within, live, {n for n, at in born if start <= at <= end}
            )
        return spans

    def _pass(self, used: Iterable[Hashable], defined: Iterable[Hashable] = ()) -> None:
        self._now += 1
        self._deaths |= dict.fromkeys(used, self._now)
        self._births |= dict.fromkeys(defined, self._now)

    def _needed(self, values: Iterable[Value]) -> list[Value]:
        return [value for value in values if value in self._skeleton.needed]

    def _block(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if isinstance(node, Step):
                results, sources = self._needed(node.op.results), self._skeleton.program.sources
                handed_on = self._needed(x for value in results for x in sources.get(value, ()))
                self._pass([*self._skeleton.uses(node.op), *handed_on], results)
            else:
                self._compound(node)

    def _compound(self, node: Compound) -> None:
        self._pass(self._needed([value for op in node.ops for value in op.operands]))
        regions, start = [n for n, region in enumerate(node.op.regions) if region], self._now + 1
        counted: list[Hashable] = [node, *node.counters] if isinstance(node, Loop) else []
        self._pass((), [*counted, *self._needed([v for n in regions for v in node.arguments(n)])])
        for block in node.blocks:
            self._block(block)
        tests = [value for op in node.ops for value in self._skeleton.uses(op)]
        ends = [value for n in range(len(node.blocks)) for value in node.yielded(n)]
        self._pass([*counted, *self._needed(ends), *tests * isinstance(node, Loop | WhileLoop)])
        if isinstance(node, Loop | WhileLoop):
            self._loops[node] = start, self._now
            # What one trip uses, the next may use again.
            born = self._births.items()
            self._pass([name for name, at in born if at < start <= self._deaths.get(name, 0)])
        self._pass((), self._needed(node.results))
