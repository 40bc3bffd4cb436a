"""Regions of several blocks. They get the terms of the `scf` ops that they were lowered from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from verifier.ir import cfg
from verifier.ir.module import Block, Op, Region, Value
from verifier.ops import scalars
from verifier.ops.attributes import unread
from verifier.ops.meanings.asynchronous import Fence
from verifier.ops.meanings.control_flow import Branch
from verifier.ops.meanings.on_tensors import scalar_of
from verifier.prover.kernel.algebra import LESS
from verifier.prover.kernel.terms import TRUE, Term, are_constants, constant, signed_value
from verifier.prover.symbolic.effects import written_by
from verifier.prover.symbolic.loops import Loop, counter_at, trips_of
from verifier.prover.symbolic.merged_tails import without_merged_tails
from verifier.prover.symbolic.paths import Edge, condition_of, merged
from verifier.prover.symbolic.state import ALIVE, Cell, NotModelledError, Run

Edges = defaultdict[Block | None, list[Edge]]  # by target; None leaves the region
_COUNTER_FLAGS = ((), (("overflow", ("nsw",)),))


def run_region(run: Run, region: Region, arguments: Sequence[Term]) -> list[Term]:
    """What the region yields."""
    # Triton's front end puts a block that nothing reaches after each function's return.
    entry = region[0]
    runs_alone = not entry.ops[-1].successors if entry.ops else len(region) == 1
    if runs_alone:
        return run.block(entry, arguments)
    graph, guard = _Graph(run, region), run.guard
    if graph.has_two_entries():
        graph = _Graph(run, without_merged_tails(region))
    edges = graph.follow(graph.order, Edge((), list(arguments), run.memory))
    if not edges[None]:
        raise NotModelledError("it never returns")
    _, results, run.memory = merged(run.terms, edges[None])
    run.guard = guard
    return results


def _hangs_if_it_wraps(step: Term) -> bool:
    """Steps of a power of two bring a counter that wraps back to its first value."""
    return are_constants(step) and signed_value(step) > 0 and signed_value(step).bit_count() == 1


class _Graph:
    def __init__(self, run: Run, region: Region) -> None:
        self._run = run
        self.order = cfg.reverse_postorder(region)
        self._number = {block: n for n, block in enumerate(self.order)}
        self._targets, self._sources = cfg.successors(region), cfg.predecessors(region)
        self._dominators = cfg.Dominators(region)
        self._counted_tests: dict[Term, Term] = {}

    def has_two_entries(self) -> bool:
        """Whether an edge goes back to a block that does not dominate its source."""
        return any(
            self._number[target] <= number and not self._dominators.dominates(target, source)
            for source, number in self._number.items()
            for target in self._targets[source]
        )

    def follow(self, blocks: list[Block], entry: Edge) -> Edges:
        """Run `blocks` once from the first. Gives the edges that leave them or go back to it."""
        run, guard = self._run, self._run.guard
        edges: Edges = defaultdict(list, {blocks[0]: [entry]})
        for block in blocks:
            if block not in edges:
                continue  # it was part of an inner loop
            arrival = merged(run.terms, edges.pop(block))
            known = [self._counted_tests.get(holds, holds) for holds in arrival.path]
            run.guard, run.memory = condition_of(run.terms, known, guard), dict(arrival.memory)
            body = self._loop_of(block) if block is not blocks[0] else []
            for target, edge in (
                self._repeat(body, arrival) if body else self._leave(block, arrival)
            ):
                edges[target].append(edge._replace(path=arrival.path + edge.path))
        return edges

    def _leave(self, block: Block, arrival: Edge) -> list[tuple[Block | None, Edge]]:
        run = self._run
        values = run.block(block, arrival.values)
        last, targets = block.ops[-1], self._targets[block]
        if not isinstance(branch := last.form.meaning, Branch):
            return [(None, Edge((), values, run.memory))]
        paths: list[tuple[Term, ...]] = [()]
        if len(targets) > 1:
            paths = [(values[0],), (run.terms.negation(values[0]),)]
            run.branch_on(*values[:1] * (values[0] not in self._counted_tests))
        return [
            (target, Edge(path, [values[n] for n in arguments], run.memory))
            for target, path, arguments in zip(targets, paths, branch.arguments, strict=False)
        ]

    def _repeat(
        self, body: list[Block], arrival: Edge, constant: Collection[int] = ()
    ) -> list[tuple[Block | None, Edge]]:
        run, header, terms = self._run, body[0], self._run.terms
        bounds = [run.values[bound] for bound in self._counting(body) or ()]
        trips = None
        if bounds:  # unlike an `scf.for`, it may have any step where it is not entered
            is_entered = terms.scalar(LESS, arrival.values[0], bounds[0])
            trips = trips_of(run, arrival.values[0], bounds[0], bounds[1], False, is_entered)
        loop = Loop(run, self._written(body))
        starts = enumerate(zip(arrival.values, header.arguments, strict=True))
        carried = [first if n in constant else loop.carried(first, of) for n, (first, of) in starts]
        is_reached, outer_tests = TRUE if trips else loop.carried(TRUE), self._counted_tests
        if trips:
            carried[0] = counter_at(
                terms, arrival.values[0], bounds[1], terms.iteration(loop.level)
            )
            test = terms.scalar(LESS, carried[0], bounds[0])
            self._counted_tests = outer_tests | {test: loop.is_running(trips)}
            # The header runs once more than the body, so its barriers depend on the count too.
            running = terms.within(run.guard, loop.is_running(trips))
            run.meetings += [
                (x, running, run.memory[ALIVE]) for x in header.ops if x in run.left_out
            ]
        run.guard = terms.within(run.guard, is_reached)
        edges = self.follow(body, Edge((), carried, run.memory))
        self._counted_tests = outer_tests  # the next loop may have the same term for its counter
        path, following, run.memory = merged(terms, edges.pop(header))
        again = condition_of(terms, path)
        loop.close([is_reached, *carried], [terms.within(is_reached, again), *following])
        if (stuck := loop.stuck(carried)) and run.may_run_again():
            loop.forget()
            return self._repeat(body, arrival, {*stuck, *constant})
        control = trips or loop.until(again)
        for value in self._used_after(body):
            run.values[value] = loop.at_end(control, run.values[value])
        exits = [(target, edge) for target, leaving in edges.items() for edge in leaving]
        return [
            (
                target,
                Edge(
                    (loop.at_end(control, condition_of(terms, path)),) if len(exits) > 1 else (),
                    [loop.at_end(control, value) for value in values],
                    loop.memory_at_end(control, memory),
                ),
            )
            for target, (path, values, memory) in exits
        ]

    def _used_after(self, body: list[Block]) -> list[Value]:
        """The values of a loop that other blocks use, directly or as the slot of a view."""
        others = (op for block in self.order if block not in body for op in block.ops)
        used = {operand for op in others for inner in op.walk() for operand in inner.operands}
        used |= {view.slot for x, view in self._run.private.items() if view.slot and x in used}
        defined = [[*b.arguments, *(value for op in b.ops for value in op.results)] for b in body]
        return [value for values in defined for value in values if value in used]

    def _counting(self, body: list[Block]) -> tuple[Value, Value] | None:
        """The bound and the step, if the loop is just `for (i = ...; i < bound; i += step)`."""
        header, inside = body[0], set(body)
        latches = [block for block in self._sources[header] if block in inside]
        exits = [block for block in body for target in self._targets[block] if target not in inside]
        ops = [op for op in header.ops if not isinstance(op.form.meaning, Fence)]
        if len(ops) != 2 or len(latches) != 1 or exits != [header] or not header.arguments:
            return None
        (test, branch), counter, back = ops, header.arguments[0], latches[0].ops[-1]
        defined: dict[Value, Op | None] = {v: op for b in body for op in b.ops for v in op.results}
        defined |= dict.fromkeys(argument for block in body for argument in block.arguments)
        always_returns = (
            isinstance(back.form.meaning, Branch) and back.form.meaning.condition is None
        )
        increment = defined.get(back.operands[0]) if always_returns else None
        if increment is None or scalar_of(increment.form) is not scalars.ADD:
            return None
        if unread(increment.form) not in _COUNTER_FLAGS:
            return None
        is_less = scalar_of(test.form) is scalars.SCALARS["slt"] and not unread(test.form)
        is_tested = is_less and branch.operands[:1] == test.results
        if not (is_tested and self._targets[header][0] in inside):
            return None
        (tested, bound), (stepped, step) = test.operands, increment.operands
        is_fixed = bound not in defined and step not in defined
        if not (tested is stepped is counter and is_fixed):
            return None
        # A counted loop is undefined if its counter wraps, which a plain sum is free to do. And an
        # assert may end the run before a counter wraps, or while it goes the wrong way.
        stride = self._run.values[step]
        must_not_wrap = unread(increment.form) or _hangs_if_it_wraps(stride)
        if ALIVE in self._written(body):
            must_not_wrap = stride is constant(1, stride.head.type)
        return (bound, step) if must_not_wrap or self._run.counts_all else None

    def _written(self, body: list[Block]) -> dict[Cell, None]:
        return {cell: None for b in body for op in b.ops for cell in written_by(self._run, op)}

    def _loop_of(self, header: Block) -> list[Block]:
        """The blocks of the loop that starts at `header`, if there is one, in order."""
        first = self._number[header]
        pending = [
            source for source in self._sources[header] if self._number.get(source, -1) >= first
        ]
        if not all(self._dominators.dominates(header, source) for source in pending):
            raise NotModelledError("one of its loops has two entries")
        body = {header} if pending else set()
        while pending:
            if (block := pending.pop()) not in body and block in self._number:
                body.add(block)
                pending += self._sources[block]
        return sorted(body, key=self._number.__getitem__)
