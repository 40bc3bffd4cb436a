"""Where values are handed over: into and out of regions, along branches, and to functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from verifier.ir.module import Block, Op, Region, Value
from verifier.ir.types import FunctionType, Type
from verifier.ops.meanings.control_flow import (
    Branch,
    For,
    Fork,
    ForkInScope,
    Function,
    If,
    Inline,
    While,
    Yield,
)
from verifier.ops.meanings.on_tensors import MapRegion, Reduce, Scan

# Values that pass into or out of a region or a function: the op that passes them, the values, their
# written types, the types that the receiver needs, a phrase for the receiver with `{}` for the
# position, and the receiver's line. A plain tuple for speed, since every loop has several.
Handover: TypeAlias = tuple[Op, Sequence[Value], tuple[Type, ...], tuple[Type, ...], str, int]


def region_handovers(op: Op) -> Iterator[Handover]:
    form, regions = op.form, op.regions
    match form.meaning:
        case Function() if isinstance(
            declared := form.attributes.get("function_type"), FunctionType
        ):
            yield from _arguments(op, regions[0], declared.inputs, "parameter")
            yield from _exits(op, regions[0], declared.results, "result")
        case For():
            yield from _entry(op, [0, *form.roles["inits"]], regions[0], "argument")
            yield _operands(op, form.roles["inits"], form.result_types, "result", op)
            yield from _exits(op, regions[0], form.result_types, "carried value")
        case While():
            yield from _entry(op, form.roles["inits"], regions[0], "argument")
            yield from _exits(op, regions[0], form.result_types, "result")
            yield from _arguments(op, regions[1], form.result_types, "result")
            yield from _exits(op, regions[1], form.operand_types, "initial value")
        case If() | Inline():
            for region in regions:
                yield from _arguments(op, region, (), "argument")
                yield from _exits(op, region, form.result_types, "result")
                if not region:
                    yield op, (), (), form.result_types, "result", op.line
        case Reduce() | Scan():
            elements = tuple([type_.scalar for type_ in form.operand_types])
            yield from _arguments(op, regions[0], elements * 2, "combined element")
            yield from _exits(op, regions[0], elements, "combined element")
        case MapRegion():
            inputs, outputs = _packed(op, form.operand_types), _packed(op, form.result_types)
            yield from _arguments(op, regions[0], inputs, "input element")
            yield from _exits(op, regions[0], outputs, "result element")
        case Fork() if regions:
            yield from _exits(op, regions[0], form.result_types, "result")
            for number, region in enumerate(regions[1:]):
                yield from _entry(op, form.roles["captures"], region, f"partition{number} argument")
        case ForkInScope() if regions:
            yield from _exits(op, regions[0], form.result_types, "result")
    for region in regions:
        if region and (len(region) > 1 or region[0].label):
            yield from _branches(region)


def call_handovers(call: Op, functions: Mapping[str, Op]) -> Iterator[Handover]:
    """The arguments and results of a call, or nothing if the callee is not in the module."""
    callee = functions.get(call.form.attributes.get("callee", ""))
    if callee and isinstance(declared := callee.form.attributes["function_type"], FunctionType):
        yield _operands(call, range(len(call.operands)), declared.inputs, "parameter", callee)
        becomes = f"result {{}} of the {callee.name}"
        yield call, call.results, call.form.result_types, declared.results, becomes, callee.line


def _types(values: Sequence[Value]) -> tuple[Type, ...]:
    return tuple([value.type for value in values])


def _operands(
    op: Op, places: Sequence[int], wanted: tuple[Type, ...], noun: str, owner: Op
) -> Handover:
    values = [op.operands[place] for place in places]
    given = tuple([op.form.operand_types[place] for place in places])
    return op, values, given, wanted, f"{noun} {{}} of the {owner.form.name}", owner.line


def _entry(op: Op, places: Sequence[int], region: Region, noun: str) -> Iterator[Handover]:
    for block in region[:1]:
        yield (*_operands(op, places, _types(block.arguments), noun, op)[:5], _line(block, op))


def _arguments(op: Op, region: Region, wanted: tuple[Type, ...], noun: str) -> Iterator[Handover]:
    if region and (given := _types(region[0].arguments)) != wanted:
        yield op, region[0].arguments, given, wanted, f"{noun} {{}} of the {op.name}", op.line


def _exits(op: Op, region: Region, wanted: tuple[Type, ...], noun: str) -> Iterator[Handover]:
    for block in region:
        for last in block.ops[-1:]:
            places = last.form.roles.get("values")
            differs = places is not None and last.form.operand_types[places.start :] != wanted
            if differs and isinstance(last.form.meaning, Yield):
                yield _operands(last, last.form.roles["values"], wanted, noun, op)


def _branches(region: Region) -> Iterator[Handover]:
    blocks = {block.label: block for block in region}
    for op in (op for block in region for op in block.ops[-1:]):
        if isinstance(op.form.meaning, Branch):
            for label, role in zip(op.successors, ("taken", "not_taken"), strict=False):
                target = blocks[label]
                sent = _operands(op, op.form.roles.get(role, ()), _types(target.arguments), "", op)
                yield (*sent[:4], "argument {} of the block it goes to", _line(target, op))


def _line(block: Block, default: Op) -> int:
    return block.arguments[0].line if block.arguments else default.line


def _packed(op: Op, types: Sequence[Type]) -> tuple[Type, ...]:
    """`tt.map_elementwise` takes `pack` neighbouring elements of each tensor at a time."""
    pack = op.form.attributes.get("pack", 1)
    most = 1 + sum(len(block.arguments) for block in op.regions[0])
    count = min(pack, most) if isinstance(pack, int) else 1
    return tuple(type_.scalar for type_ in types for _ in range(count))
