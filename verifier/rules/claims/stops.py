"""The ops that may end the program. What the IR promises after one holds only where it passed.

The guards of a graph miss an assert on a tensor, in a region or in a callee, and any unknown op.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module, Op
from verifier.ops.attributes import significant
from verifier.ops.meanings.control_flow import Call
from verifier.ops.meetings import run_by
from verifier.ops.spec import Effect
from verifier.prover.axes.graph import Graph


@remembered(4)
def stops_in(module: Module) -> frozenset[Op]:
    forms = {form for form in module.forms if _may_stop(form, module)}
    return frozenset(op for op in module.ops if op.form in forms) if forms else frozenset()


def _may_stop(form: Form, module: Module) -> bool:
    if isinstance(form.meaning, Call):
        callee = module.functions.get(form.meaning.callee)
        return not (callee and callee.regions[0])
    return form.spec.may_stop or (form.spec.may_be_pure and form.effect != Effect.PURE)


def keeps_stops(before: Graph, old: Op, after: Graph, new: Op) -> bool:
    """Whether no stop that is above `old` in its function may be below `new`.

    A pass may rewrite, add or drop the stops on one side of the op, but not on both.
    """
    if not stops_in(before.module):
        return True
    (was_above, was_below), (above, below) = _around(before, old), _around(after, new)
    return was_above <= above or below <= was_below


def _around(graph: Graph, op: Op) -> tuple[Counter[Hashable], Counter[Hashable]]:
    """The stops above the op and below it, each known by what it tests and by its guards."""
    places, stops = _ordered(graph)
    above, below = Counter[Hashable](), Counter[Hashable]()
    for stop in stops:
        if graph.functions[stop] == graph.functions[op]:
            operands = tuple(map(graph.nodes.get, stop.operands))
            side = above if places[stop] < places[op] else below
            side[stop.name, significant(stop.form), operands, graph.guards[stop]] += 1
    return above, below


@remembered(4)
def _ordered(graph: Graph) -> tuple[dict[Op, int], list[Op]]:
    """The place of each op as the graph reads them, and the stops, with the calls that run one."""
    stops = stops_in(graph.module)
    calls = {call for call in graph.calls if stops & run_by([call], graph.module)}
    places = {op: place for place, op in enumerate(graph.guards)}
    return places, [op for op in places if op in stops or op in calls]
