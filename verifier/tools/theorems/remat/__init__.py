"""Backward rematerialisation: an accepted slice is rewritten to well-typed IR.

The first claim is about the slice itself: it holds for any ops and encodings, given that each op's
backward inference is right. The second assumes nothing of the kind. Its ops and encodings are real
ones, their inference is that of `explain`, and their typing is that of `verify`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import z3

from verifier.core.solver import Formula, Outcome
from verifier.tools.theorems.remat import real_ops
from verifier.tools.theorems.remat.graphs import SLOTS, Graph, Recording, Vertex
from verifier.tools.theorems.remat.real_ops import is_a
from verifier.tools.theorems.theorem import Bound, Bounds, Example, Proposition, Theorem, Variant

_STOPS = ("load", "side effect")
_PLAIN = ("range", "elementwise", "trans", "reshape", "expand_dims", "reduce", "join", "split")


def _claims(bounds: Bounds) -> Iterator[Proposition]:
    yield _for_any_ops(bounds["values"])
    graph = Graph(bounds["values"], real_ops.BITS)
    whole = _for_real_ops(graph)
    # Z3 is many times faster on one clone at a time.
    for n, demand in enumerate(whole.conclusion.children()):
        situations = {} if n else _situations(graph)
        name = f"value {n} of {whole.name}"
        yield replace(whole, name=name, conclusion=demand, situations=situations)


def _faulty(records: Recording, bounds: Bounds) -> Iterator[Proposition]:
    """The smallest graphs first, of ops that every release of Triton slices alike."""
    for size in range(2, bounds["values"] + 1):
        graph = Graph(size, real_ops.BITS, records)
        claim = _for_real_ops(graph)
        are_plain = [is_a(v, *_PLAIN, "histogram") for v in graph.vertices]
        yield replace(claim, premises=[*claim.premises, *are_plain])


def _for_any_ops(size: int) -> Proposition:
    # Encodings are only compared, so it is enough that all that a graph mentions can differ.
    graph = Graph(size, (4 * size).bit_length())
    number = graph.target.sort()
    typed = z3.Function("accepts", *[number] * 4, z3.BoolSort())

    def accepts(v: Vertex, inputs: list[Formula]) -> Formula:
        return typed(v.op, *inputs, v.layout)

    premises = list(graph.is_accepted())
    for v in graph.vertices:
        inputs = [graph.supplied(number) for number in v.inputs]
        as_asked = [z3.Implies(v.asks[slot], inputs[slot] == v.wanted[slot]) for slot in SLOTS]
        premises.append(z3.Implies(z3.And(v.clonable, *as_asked), accepts(v, inputs)))
    first, last = graph.nodes[0], graph.nodes[-1]
    situations = {
        "a slice of every value": z3.And([node.is_cloned for node in graph.nodes]),
        "a slice that reuses a copy": first.is_replaced & first.has_copy & last.is_cloned,
        "a slice that keeps a value": first.recorded & ~first.is_replaced & last.is_cloned,
    }
    return Proposition(
        "any ops and encodings", premises, z3.And(graph.demands(accepts)), situations
    )


def _for_real_ops(graph: Graph) -> Proposition:
    return Proposition(
        "real ops and encodings",
        [*graph.is_accepted(), *real_ops.is_program(graph)],
        z3.And(graph.demands(lambda v, inputs: real_ops.accepts(v, inputs, v.layout))),
        example=partial(_example, graph),
        logic="QF_BV",
    )


def _situations(graph: Graph) -> dict[str, Formula]:
    vertices = list(zip(graph.vertices, graph.nodes, strict=True))
    situations = {
        f"a cloned {kind}": z3.Or([is_a(v, kind) & node.is_cloned for v, node in vertices])
        for kind in real_ops.KINDS
        if kind not in _STOPS
    }
    stops = [is_a(v, *_STOPS) & v.recorded & (graph.root != n) for n, (v, _) in enumerate(vertices)]
    return situations | {"a slice that ends at an op that may not be cloned": z3.Or(stops)}


def _example(graph: Graph, outcome: Outcome) -> Example:
    before, after = real_ops.programs(graph, outcome)
    kinds = [line.template.kind for line in before.live().values()]
    summary = f"the slice of {', '.join(kinds)} is accepted, and a clone gets a wrong encoding"
    return Example(summary, after.text(), before.text())


def _before_pr_9953(v: Vertex, slot: int) -> Formula:
    # Only the step to an ordinary op's operands had the shortcut.
    return ~is_a(v, *_PLAIN) | (v.wanted[slot] != v.sources[slot])


def _as_in_3_9(v: Vertex, slot: int) -> Formula:
    return ~is_a(v, "histogram")


theorem = Theorem(
    "remat",
    "When a backward slice is accepted, each clone gets its operands in the encodings it needs.",
    "every dataflow graph of up to {values} values; with real ops, on 5 shapes and 15 encodings",
    [Bound("values", 6, 5, 32)],
    _claims,
    [
        Variant(
            "before-pr-9953",
            "an operand that has the wanted encoding already is not recorded (Triton up to 3.7.1)",
            partial(_faulty, _before_pr_9953),
        ),
        Variant(
            "masked-histogram",
            "nothing is recorded for the keys and the mask of a histogram (Triton 3.9.0)",
            partial(_faulty, _as_in_3_9),
        ),
    ],
)
