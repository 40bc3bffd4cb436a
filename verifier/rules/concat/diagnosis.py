"""A witness as a finding: which kind of fault it is, and which fill or copy is to blame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from verifier.core.findings import Excerpt, Finding, Table, Verdict
from verifier.ir.module import Module, Op, Value
from verifier.ir.types import DYNAMIC, MemRefType, Type
from verifier.ops.meanings.on_memrefs import Alloc, Copy, Fill, MemrefMeaning
from verifier.prover.symbolic.allocs import private_views, written_view
from verifier.replay.element_text import spell_element, spell_index
from verifier.replay.lazy import LazyTensor, writes
from verifier.replay.steps import UndefinedStep
from verifier.replay.tensors import Tensor
from verifier.rules.concat import pages as rules
from verifier.rules.concat.origins import Cause, ElementOrigin, cause_of, last_write
from verifier.rules.concat.picture import tile_grid
from verifier.rules.concat.witness import BufferWitness, ChangedOutput

_MOST_STEPS_NAMED = 6


class _Blame(NamedTuple):
    """A kind of fault. `marks` are ops of the after with their labels, the op at fault first."""

    rule: str
    message: str
    help: str | None
    marks: list[tuple[Op | None, str]]


def finding_of(before: Module, after: Module, name: str, witness: BufferWitness) -> Finding:
    function, fault = before.functions[name], witness.fault
    parameters = function.regions[0][0].arguments
    if isinstance(fault, UndefinedStep):
        finding = Finding(
            rules.UNDEFINED,
            Verdict.REFUTED,
            "the after is undefined on an input on which the before is defined",
            (after.excerpt(fault.step.op, f"after: {fault.reason}"),),
            counterexample={"undefined": fault.reason},
        )
    elif fault.position is None:
        shapes = str(list(fault.before.shape)), str(list(fault.after.shape))
        finding = Finding(
            rules.VALUES,
            Verdict.REFUTED,
            "the rewrite changes the shape of what is returned",
            (after.excerpt(_return_of(after.functions[name]), "after: returned here"),),
        )
        finding = _with_output(finding, fault, f"the shape of result {fault.number}", *shapes)
    else:
        finding = _on_element(before, after, name, fault, fault.position)
    given = enumerate(zip(parameters, witness.arguments, strict=True))
    scalars = [(position, *pair) for position, pair in given if isinstance(pair[1], Tensor)]
    used = {value for op in function.walk() for value in op.operands}
    rows = [(p.name, str(p.type), spell_element(v, 0, p.type)) for _, p, v in scalars if p in used]
    inputs = [Table(("input", "type", "value"), tuple(rows))] if rows else []
    example = {"function": name, "arguments": [_entry(*scalar) for scalar in scalars]}
    return replace(
        finding,
        tables=(*inputs, *finding.tables),
        counterexample={**example, **finding.counterexample},
        function=name,
    )


def _on_element(
    before: Module, after: Module, name: str, output: ChangedOutput, position: int
) -> Finding:
    with np.errstate(all="ignore"):
        cause = cause_of(output, position)
    blame = _blame(after.functions[name], cause)
    origins = (("before", before, cause.before), ("after", after, cause.after))
    steps = ", ".join(list(dict.fromkeys(op.name for op in cause.through))[:_MOST_STEPS_NAMED])
    finding = Finding(
        blame.rule,
        Verdict.REFUTED,
        blame.message,
        excerpts=(
            *(after.excerpt(op, f"after: {label}") for op, label in blame.marks if op),
            *_ends(before, after, name, output, position, cause.before),
        ),
        grids=tuple(
            tile_grid(side, module.source, origin.alloc, origin.tile)
            for side, module, origin in origins
            if origin.alloc and origin.tile
        ),
        notes=(f"the marked element reaches the output through {steps}",) if steps else (),
        help=blame.help,
    )
    if output.kind == "argument":
        parameter = before.functions[name].regions[0][0].arguments[output.number]
        place = parameter.name + _index(position, parameter.type)
    else:
        shape = output.before.shape
        place = f"result {output.number}{spell_index(position, shape) if shape else ''}"
    values = (_spelt(lazy, position, output.element) for lazy in (output.before, output.after))
    return _with_output(finding, output, place, *values)


def _with_output(finding: Finding, output: ChangedOutput, *row: str) -> Finding:
    entry = dict(zip(("element", "before", "after"), row, strict=True))
    return replace(
        finding,
        tables=(Table(("output", "before", "after"), (row,)),),
        counterexample={"output": {**entry, output.kind: output.number, "offset": output.position}},
    )


def _return_of(function: Op) -> Op:
    return function.regions[0][-1].ops[-1]


def _entry(position: int, parameter: Value, value: Tensor) -> dict[str, Any]:
    number = value.data.item()
    shown = number if isfinite(number) else str(number)
    return {
        "name": parameter.name,
        "position": position,
        "type": str(parameter.type),
        "value": shown,
    }


def _index(offset: int, type_: Type) -> str:
    if isinstance(type_, MemRefType) and not type_.encoding:
        is_inside = DYNAMIC not in type_.shape and 0 <= offset < type_.size
        return spell_index(offset, type_.shape) if is_inside else f"[{offset}]"
    return f"[{offset}]"


def _spelt(lazy: LazyTensor, position: int, element: Type) -> str:
    with np.errstate(all="ignore"):
        return spell_element(lazy.at(np.array([position])), 0, element)


def _ends(
    before: Module,
    after: Module,
    name: str,
    output: ChangedOutput,
    position: int,
    expected: ElementOrigin,
) -> Iterator[Excerpt]:
    """Where the after gives the output, and where the before has its value from."""
    old, new = (
        last_write(lazy, position) if output.kind == "argument" else None
        for lazy in (output.before, output.after)
    )
    if new:
        yield after.excerpt(new.op, "after: the output is stored here")
    elif output.kind == "result":
        yield after.excerpt(_return_of(after.functions[name]), "after: returned here")
    else:
        yield after.excerpt(after.functions[name], "after: nothing stores the output")
    if expected.write:
        yield before.excerpt(expected.write.op, f"before: {_gives(expected)}")
    elif old:
        yield before.excerpt(old.op, "before: the output is stored here")


def _element(origin: ElementOrigin) -> str:
    tile = origin.tile
    return f"element {spell_index(tile.position, tile.lazy.shape)}" if tile else "the element"


def _gives(origin: ElementOrigin) -> str:
    assert origin.alloc is not None
    type_: Any = origin.alloc.form.result_types[0]
    value = _spelt(origin.rest.lazy, origin.rest.position, type_.element)
    if origin.meaning is Fill:
        return f"pads {_element(origin)} with {value}"
    source = origin.source()
    whence = f" from offset {source[1]} of argument {source[0]}" if source else ""
    return f"copies {value}{whence} into {_element(origin)}"


def _blame(function: Op, cause: Cause) -> _Blame:
    old, new = cause.before, cause.after
    element, writer = _element(new), new.write.op if new.write else None
    hidden = {type(op.form.meaning): op for op in reversed(new.overwritten())}
    if (old.meaning, new.meaning) == (Fill, Alloc):
        return _Blame(
            rules.FILL_DROPPED,
            "padding is read, but the fill that gave it is gone",
            "keep a fill that runs before the copies, whenever they do not cover what is read",
            [_missed(function, new, Fill), (new.alloc, f"{element} is never written")],
        )
    if new.meaning is Fill and old.meaning is Copy and Copy in hidden:
        return _Blame(
            rules.FILL_WIPES_COPY,
            "a fill runs after a copy into the same buffer, and wipes it",
            "fill a shared buffer before the first copy into it",
            [(writer, f"{_gives(new)}, over the copy"), (hidden[Copy], f"copies into {element}")],
        )
    if old.meaning is new.meaning is Fill:
        return _Blame(
            rules.PADDING_DIFFERS,
            "padding is read, and its value has changed",
            "share a fill only between buffers whose padding has the same bits",
            [(writer, _gives(new))],
        )
    if old.meaning is Copy and new.meaning in (Fill, Alloc):
        left = (writer, _gives(new)) if writer else (new.alloc, f"{element} is never written")
        message = "a copy no longer reaches an element that is read"
        return _Blame(rules.COPY_DIFFERS, message, None, [_missed(function, new, Copy), left])
    if old.meaning is Fill and new.meaning is Copy:
        message = "a copy shows where the before has padding"
        return _Blame(rules.COPY_DIFFERS, message, None, [(writer, _gives(new))])
    if old.meaning is new.meaning is Copy:
        message = "an element is copied from somewhere else"
        if old.source() == new.source():
            message = "a copy reads memory at another time, and finds another value"
        marks = [(writer, _gives(new)), (hidden.get(Copy), f"its {element} is overwritten")]
        return _Blame(rules.COPY_DIFFERS, message, None, marks)
    return _Blame(rules.VALUES, "the rewrite changes an observable value", None, [])


def _missed(
    function: Op, origin: ElementOrigin, meaning: type[MemrefMeaning]
) -> tuple[Op | None, str]:
    """The op that should have written the element: one that did not run, or the nearest."""
    assert origin.alloc is not None
    assert origin.tile is not None
    views, position = private_views(function), origin.tile.position
    ran = {write.op: write.box for write in writes(origin.tile.lazy)}
    ops = [
        op
        for op in function.walk()
        if isinstance(op.form.meaning, meaning)
        and (view := written_view(op))
        and views.get(view) is origin.alloc.results[0]
    ]
    if idle := [op for op in ops if op not in ran]:
        return idle[0], "has not run when the buffer is read"
    shape = origin.tile.lazy.shape

    def distance(op: Op) -> int:
        box = ran[op]
        ends = np.clip(box.outer(np.array([0, max(box.size - 1, 0)])), 0, np.prod(shape) - 1)
        low, high, at = (np.array(np.unravel_index(n, shape)) for n in (*ends, position))
        # A box that is one short misses by one, and so does its neighbour: prefer the earlier box.
        return int(3 * np.maximum(low - at, 0).sum() + 2 * np.maximum(at - high, 0).sum())

    return min(ops, key=distance, default=None), f"misses {_element(origin)}"
