"""Ties the ops and encodings of a symbolic graph to those of the catalogue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

import z3

from verifier.core.solver import Formula, Outcome
from verifier.ir.attributes import Attribute
from verifier.tools.explain.clones import Needs
from verifier.tools.theorems.remat.catalogue import (
    ENCODINGS,
    TEMPLATES,
    encodings_for,
    needs,
    typings,
)
from verifier.tools.theorems.remat.graphs import SLOTS, Graph, Vertex
from verifier.tools.theorems.remat.programs import LOOP_ARGUMENT, Line, Program, Template

BITS = max(len(TEMPLATES), len(ENCODINGS)).bit_length()
KINDS = list(dict.fromkeys(template.kind for template in TEMPLATES))
_ANY = Vertex("any", 1, BITS)  # tables are built once for this vertex, and copied to the others
Typing: TypeAlias = "tuple[Attribute | None, Attribute]"


def is_a(v: Vertex, *kinds: str) -> Formula:
    return z3.Or([v.op == n for n, template in enumerate(TEMPLATES) if template.kind in kinds])


def accepts(v: Vertex, inputs: Sequence[Formula], result: Formula) -> Formula:
    """Whether `verify` accepts the vertex's op with these encodings."""
    mine = (_ANY.op, *_ANY.sources, _ANY.own)
    return z3.substitute(_typing_table(), *zip(mine, (v.op, *inputs, result), strict=True))


def is_program(graph: Graph) -> Iterator[Formula]:
    """The graph is well-typed IR in the order of its vertices, with one loop at most."""
    vertices = graph.vertices
    tensors = list(dict.fromkeys(template.result for template in TEMPLATES))
    gives = [z3.BitVec(f"v{n}.tensor", BITS) for n in range(len(vertices))]
    in_loop = [
        z3.Or([is_a(v, LOOP_ARGUMENT) for v in vertices[: n + 1]]) for n in range(len(vertices))
    ]
    for n, v in enumerate(vertices):
        yield accepts(v, v.sources, v.own)
        yield z3.substitute(_clone_table(), *zip(_fields(_ANY), _fields(v), strict=True))
        yield ~v.has_copy
        given = [graph.pick(number, gives) for number in v.inputs]
        for op, template in enumerate(TEMPLATES):
            facts = [gives[n] == tensors.index(template.result)]
            for slot, tensor in enumerate(template.inputs):
                facts.append(given[slot] == tensors.index(tensor))
                if not (template.kind == LOOP_ARGUMENT and slot):
                    facts.append(z3.ULT(v.inputs[slot], n))
            facts += [v.inputs[slot] == n for slot in SLOTS[len(template.inputs) :]]
            yield z3.Implies(v.op == op, z3.And(facts))
        yield z3.Implies(is_a(v, LOOP_ARGUMENT), ~graph.pick(v.inputs[0], in_loop))
        for m, twin in enumerate(vertices):
            is_one_op = [twin.op == v.op, twin.own == v.own, twin.inputs[0] == v.inputs[0]]
            if m != n:
                yield z3.Implies(v.twin == m, z3.And(is_a(v, "split"), twin.twin == n, *is_one_op))


def _fields(v: Vertex) -> list[Formula]:
    return [v.op, v.own, v.layout, v.recorded, v.clonable, *v.sources, *v.wanted, *v.asks]


@cache
def _typing_table() -> Formula:
    cases = []
    for op, template in enumerate(TEMPLATES):
        are_alike = _ANY.sources[0] == _ANY.sources[1] if len(template.inputs) == 2 else True
        cases.append(z3.And(_ANY.op == op, are_alike, _is_among(typings(template))))
    return z3.Or(cases)


@cache
def _clone_table() -> Formula:
    """`needs_of` as a formula. A slice that leaves the catalogue's encodings is left out."""
    facts = []
    for op, template in enumerate(TEMPLATES):
        layouts = encodings_for(template.result)
        alike: dict[tuple[Needs, ...], list[Typing]] = defaultdict(list)
        for typing in typings(template):
            alike[tuple(needs(template, *typing, new) for new in layouts)].append(typing)
        for row, those in alike.items():
            cases = [
                _has("layout", new) & _is(template, n) for new, n in zip(layouts, row, strict=True)
            ]
            is_this = z3.And(_ANY.op == op, _is_among(those) if len(alike) > 1 else True)
            facts.append(z3.Implies(is_this, z3.Or(cases)))
    return z3.And(facts)


@cache
def _is(template: Template, needed: Needs) -> Formula:
    assert not needed.doubt
    facts = [_ANY.clonable == (not needed.refusal)]
    wanted = (*needed.inputs[: len(template.inputs)], None, None)
    for slot, encoding in zip(SLOTS, wanted, strict=False):
        facts.append(_ANY.asks[slot] == (encoding is not None))
        if encoding is None:
            continue
        if encoding in ENCODINGS:
            facts.append(_ANY.wanted[slot] == ENCODINGS.index(encoding))
        else:
            facts.append(~_ANY.recorded | (_ANY.layout == _ANY.own))
    return z3.And(facts)


def _is_among(pairs: Iterable[Typing]) -> Formula:
    return z3.Or([_has("source", source) & _has("own", result) for source, result in pairs])


@cache
def _has(field: str, encoding: Attribute | None) -> Formula:
    variable = _ANY.sources[0] if field == "source" else getattr(_ANY, field)
    return z3.BoolVal(True) if encoding is None else variable == ENCODINGS.index(encoding)


def programs(graph: Graph, outcome: Outcome) -> tuple[Program, Program]:
    """The graph of a model, before and after the rewrite."""
    lines, layouts = {}, {}
    for n, (v, node) in enumerate(zip(graph.vertices, graph.nodes, strict=True)):
        template, twin = TEMPLATES[outcome.value(v.op)], outcome.value(v.twin)
        inputs = tuple(f"%v{outcome.value(number)}" for number in v.inputs[: len(template.inputs)])
        own = ENCODINGS[outcome.value(v.own)]
        lines[f"%v{n}"] = Line(template, own, inputs, None if twin == n else f"%v{twin}")
        if outcome.value(node.is_cloned):
            layouts[f"%v{n}"] = ENCODINGS[outcome.value(v.layout)]
    before = Program(
        lines, f"%v{outcome.value(graph.root)}", ENCODINGS[outcome.value(graph.target)]
    )
    return before, before.rematerialised(layouts)
