"""Regions of several blocks. Each path's values are merged by its condition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from verifier.ir import cfg
from verifier.ir.module import Block, Region
from verifier.ops.meanings import Meaning
from verifier.semantics.loops import Loop
from verifier.semantics.state import Cell, NotModelledError, Run
from verifier.semantics.terms import TRUE, Term


class Edge(NamedTuple):
    condition: Term
    values: list[Term]
    memory: dict[Cell, Term]


Edges = defaultdict[Block | None, list[Edge]]  # by target; None leaves the region


def run_region(run: Run, region: Region, arguments: Sequence[Term]) -> list[Term]:
    """What the region yields."""
    if len(region) == 1 and not (region[0].ops and region[0].ops[-1].successors):
        return run.block(region[0], arguments)
    graph, guard = _Graph(run, region), run.guard
    edges = graph.follow(graph.order, Edge(TRUE, list(arguments), run.memory))
    if not edges[None]:
        raise NotModelledError("it never returns")
    _, results, run.memory = merged(run, edges[None])
    run.guard = guard
    return results


def merged(run: Run, edges: Sequence[Edge]) -> Edge:
    """Of edges of which at most one is taken."""
    terms, (condition, values, memory) = run.terms, edges[-1]
    for edge in edges[-2::-1]:
        condition = terms.either(edge.condition, condition)
        values = [
            terms.select(edge.condition, a, b) for a, b in zip(edge.values, values, strict=True)
        ]
        memory = {
            cell: terms.select(edge.condition, edge.memory[cell], term)
            for cell, term in memory.items()
            if cell in edge.memory
        }
    return Edge(condition, values, memory)


class _Graph:
    def __init__(self, run: Run, region: Region) -> None:
        self._run = run
        self.order = cfg.reverse_postorder(region)
        self._number = {block: n for n, block in enumerate(self.order)}
        self._targets, self._sources = cfg.successors(region), cfg.predecessors(region)
        self._dominators = cfg.Dominators(region)

    def follow(self, blocks: list[Block], entry: Edge) -> Edges:
        """Run `blocks` once from the first. Gives the edges that leave them or go back to it."""
        run, guard = self._run, self._run.guard
        edges: Edges = defaultdict(list, {blocks[0]: [entry]})
        for block in blocks:
            if block not in edges:
                continue  # it was part of an inner loop
            arrival = merged(run, edges.pop(block))
            run.guard, run.memory = run.terms.both(guard, arrival.condition), dict(arrival.memory)
            body = self._loop_of(block) if block is not blocks[0] else []
            for target, edge in (
                self._repeat(body, arrival) if body else self._leave(block, arrival)
            ):
                edges[target].append(
                    edge._replace(condition=run.terms.both(arrival.condition, edge.condition))
                )
        return edges

    def _leave(self, block: Block, arrival: Edge) -> list[tuple[Block | None, Edge]]:
        run = self._run
        values = run.block(block, arrival.values)
        last, targets = block.ops[-1], self._targets[block]
        if last.form.spec.meaning is not Meaning.BRANCH:
            return [(None, Edge(TRUE, values, run.memory))]
        condition = run.role(last, "condition")
        sides = zip(
            targets,
            (condition, run.terms.negation(condition)),
            ("taken", "not_taken"),
            strict=False,
        )
        return [
            (target, Edge(holds, [values[n] for n in last.form.roles[role]], run.memory))
            for target, holds, role in sides
        ]

    def _repeat(self, body: list[Block], arrival: Edge) -> list[tuple[Block | None, Edge]]:
        run, header = self._run, body[0]
        loop = Loop(run, run.memory)
        carried = [
            loop.carried(*pair) for pair in zip(arrival.values, header.arguments, strict=True)
        ]
        edges = self.follow(body, Edge(TRUE, carried, run.memory))
        again, following, run.memory = merged(run, edges.pop(header))
        loop.close(carried, following)
        run.loop_conditions.append(again)
        for block in body:
            for value in (*block.arguments, *(result for op in block.ops for result in op.results)):
                run.values[value] = loop.at_end(again, run.values[value])
        return [
            (
                target,
                Edge(
                    loop.at_end(again, condition),
                    [loop.at_end(again, v) for v in values],
                    loop.memory_at_end(again, memory),
                ),
            )
            for target, leaving in edges.items()
            for condition, values, memory in leaving
        ]

    def _loop_of(self, header: Block) -> list[Block]:
        """The blocks of the loop that starts at `header`, if there is one, in order."""
        pending = [
            s for s in self._sources[header] if self._number.get(s, -1) >= self._number[header]
        ]
        if not all(self._dominators.dominates(header, source) for source in pending):
            raise NotModelledError("one of its loops has two entries")
        body = {header} if pending else set()
        while pending:
            if (block := pending.pop()) not in body and block in self._number:
                body.add(block)
                pending += self._sources[block]
        return sorted(body, key=self._number.__getitem__)
