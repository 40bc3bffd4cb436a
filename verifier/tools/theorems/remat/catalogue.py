"""Real ops and real encodings, with what `explain` and `verify` say of each combination."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import permutations

from verifier.encodings import layout_of
from verifier.encodings.builders import linear_encoding
from verifier.encodings.spelling import attribute
from verifier.grammar import parse_modules
from verifier.ir.attributes import Attribute
from verifier.ir.module import Form
from verifier.ir.types import I1, I32, PointerType, Shape, TensorType
from verifier.rules import load_rules
from verifier.rules.registry import FORM_RULES, Context
from verifier.rules.structure.conflict_ops import unmet_demand
from verifier.tools.explain.clones import Needs, needs_of
from verifier.tools.theorems.remat.programs import LOOP_ARGUMENT, Template, module_text

_SHAPES: list[Shape] = [(32,), (64,), (32, 1), (32, 2), (2, 32)]
_ARROW = "{a} : {A} -> {R}"
_ASSEMBLY = '"mov.b32 $0, $1;" {{constraints = "=r,r", packed_element = 1 : i32, pure = false}}'
_REDUCE = """\
{r} = "tt.reduce"({a}) <{{axis = AXIS : i32}}> ({{
^bb0(%x: i32, %y: i32):
  %sum = arith.addi %x, %y : i32
  tt.reduce.return %sum : i32
}}) : ({A}) -> {R}"""
_IF = """\
{r} = scf.if %flag -> ({R}) {{
  scf.yield {a} : {A}
}} else {{
  scf.yield {b} : {B}
}}"""
# Only the form of this one is used: a program prints all its loop arguments as one loop.
_FOR = """\
{r} = scf.for %i = %n to %n step %n iter_args(%x = {a}) -> ({R}) : i32 {{
  scf.yield {b} : {B}
}}"""


def _templates() -> Iterator[Template]:
    tensors = vector, long, column, pairs, rows = [TensorType(s, I32, None) for s in _SHAPES]
    mask = vector.with_scalar(I1)
    assert isinstance(mask, TensorType)
    for each in (vector, long):
        text = "{r} = tt.make_range {{start = {start} : i32, end = {end} : i32}} : {R}"
        yield Template("range", text, (), each)
    for each in tensors:
        text = "{r}_at = tt.splat %pointer : !tt.ptr<i32> -> {P}\n{r} = tt.load {r}_at : {P}"
        yield Template("load", text, (), each)
        yield Template("splat", "{r} = tt.splat %n : i32 -> {R}", (), each)
        text = f"{{r}} = tt.elementwise_inline_asm {_ASSEMBLY} {_ARROW}"
        yield Template("side effect", text, (each,), each)
        yield Template("elementwise", "{r} = arith.muli {a}, {b} : {R}", (each, each), each)
        yield Template("conversion", f"{{r}} = ttg.convert_layout {_ARROW}", (each,), each)
        yield Template(LOOP_ARGUMENT, _FOR, (each, each), each)
        yield Template("if", _IF, (each, each), each)
    yield Template("elementwise", "{r} = arith.trunci {a} : {A} to {R}", (vector,), mask)
    yield Template("elementwise", "{r} = arith.extui {a} : {A} to {R}", (mask,), vector)
    yield Template("histogram", "{r} = tt.histogram {a}, {b} : {A} -> {R}", (vector, mask), vector)
    yield Template("broadcast", f"{{r}} = tt.broadcast {_ARROW}", (column,), pairs)
    text = "{r} = tt.expand_dims {a} {{axis = 1 : i32}} : {A} -> {R}"
    yield Template("expand_dims", text, (vector,), column)
    yield Template("join", "{r} = tt.join {a}, {b} : {A} -> {R}", (vector, vector), pairs)
    yield Template("split", f"{{r}}, {{twin}} = tt.split {_ARROW}", (pairs,), vector)
    for axis, source in enumerate((rows, pairs)):
        yield Template("reduce", _REDUCE.replace("AXIS", str(axis)), (source,), vector)
    for source, result in permutations((pairs, rows)):
        text = "{r} = tt.trans {a} {{order = array<i32: 1, 0>}} : {A} -> {R}"
        yield Template("trans", text, (source,), result)
    for source, result in (*permutations((vector, column)), *permutations((long, pairs, rows), 2)):
        yield Template("reshape", f"{{r}} = tt.reshape {_ARROW}", (source,), result)
    text = "{r} = tt.reshape {a} allow_reorder : {A} -> {R}"
    yield Template("reordering reshape", text, (pairs,), long)


def _blocked(per_thread: Shape, per_warp: Shape, order: Shape) -> Attribute:
    sizes = {"sizePerThread": per_thread, "threadsPerWarp": per_warp}
    return attribute("#ttg.blocked", **sizes, warpsPerCTA=(1,) * len(order), order=order)


def _encodings() -> dict[int, list[Attribute]]:
    """The encodings by rank. Some spell one layout in several ways, which the slice must mind."""
    tall, wide = _blocked((1, 2), (32, 1), (1, 0)), _blocked((2, 1), (1, 32), (0, 1))
    planes = [tall, wide, _blocked((1, 1), (16, 2), (1, 0)), _blocked((1, 1), (2, 16), (0, 1))]
    for shape, encoding in (((32, 2), tall), ((2, 32), wide)):
        planes.append(linear_encoding(layout_of(TensorType(shape, I32, encoding))))
    lines = [_blocked((size,), (32,), (0,)) for size in (1, 2)]
    lines.append(linear_encoding(layout_of(TensorType((32,), I32, lines[0]))))
    lines += [attribute("#ttg.slice", dim=1, parent=planes[n]) for n in (0, 2, 4)]
    lines += [attribute("#ttg.slice", dim=0, parent=planes[n]) for n in (1, 3, 5)]
    return {1: lines, 2: planes}


TEMPLATES = list(_templates())
_BY_RANK = _encodings()
ENCODINGS = [encoding for same_rank in _BY_RANK.values() for encoding in same_rank]


def encodings_for(tensor: TensorType) -> list[Attribute]:
    return _BY_RANK[len(tensor.shape)]


@cache
def typings(template: Template) -> list[tuple[Attribute | None, Attribute]]:
    """The encodings of the first input and of the result with which `verify` accepts the op.

    A second input needs the first one's encoding.
    """
    results = encodings_for(template.result)
    if not template.inputs:
        return [(None, result) for result in results]
    if template.kind in (LOOP_ARGUMENT, "if"):
        return [(result, result) for result in results]
    pairs = [(source, result) for source in encodings_for(template.inputs[0]) for result in results]
    return [pair for pair in pairs if _is_accepted(_form(template, *pair))]


def needs(template: Template, source: Attribute | None, own: Attribute, new: Attribute) -> Needs:
    """What the op's clone needs, if it gives `new` where the original gives `own`."""
    return needs_of(_form(template, source, own), template.result.replace(encoding=new))


def _is_accepted(form: Form) -> bool:
    load_rules()
    rules = FORM_RULES.get(form.name, [])
    return not unmet_demand(form) and not any(check(form, Context()) for _, check in rules)


@cache
def _form(template: Template, source: Attribute | None, result: Attribute) -> Form:
    bare = _bare_form(template)
    inputs = [
        t.replace(encoding=source or result) if isinstance(t, TensorType) else t
        for t in bare.operand_types
    ]
    results = [t.replace(encoding=result) for t in bare.result_types]
    return replace(bare, operand_types=tuple(inputs), result_types=tuple(results))


@cache
def _bare_form(template: Template) -> Form:
    types = dict(zip("AB", template.inputs, strict=False))
    pointers = template.result.with_scalar(PointerType(I32, None))
    names = {name: f"%{name}" for name in ("a", "b", "r", "twin")}
    body = template.text.format(
        **names, **types, R=template.result, P=pointers, start=0, end=template.result.size
    )
    (module,) = parse_modules(module_text(body, [f"%{n.lower()}: {t}" for n, t in types.items()]))
    return next(op.form for value, op in module.definitions.items() if value.name == "%r")
