"""Ops that pick registers by the elements which they hold in the first thread."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import prod
from typing import NamedTuple

from verifier.core.findings import Finding, Verdict
from verifier.encodings import (
    NoLayoutError,
    UnknownEncodingError,
    describe_location,
    gf2,
    layout_of,
    short_spelling,
)
from verifier.encodings.layout import Coordinates, LinearLayout, flatten, unflatten
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType
from verifier.ops.families.dot import Fp4ToFp
from verifier.rules.registry import Context, form_rule
from verifier.rules.views.findings import ViewOp
from verifier.rules.views.registers import check_pair

_RULE = "tile-moves-element"
_MOST_SLOTS = 1 << 16


class _Picking(NamedTuple):
    """`source` gives the operand's tile and element for an element of the result."""

    operand: TensorType
    source: Callable[[Coordinates], tuple[Shape, Coordinates]]
    is_linear: bool = True


@form_rule(_RULE, lambda spec: spec.picks_registers)
def tile_moves_nothing(form: Form, context: Context) -> Finding | None:
    """A slice or a concatenation of registers finds each element in the thread that needs it.

    AMD's `extract_slice` and `concat` emit no code: each register of the result is the register of
    a source that holds the right element in thread 0. So every other thread must hold its element
    in that register too. The same goes for the scales of `scaled_upcast_fp4`, whose packed source
    has the rule `fp4-moves-element`.

    To fix it, give both sides the same lanes and warps, and cut only between whole CTA tiles.
    """
    result, noun = form.result_types[0], f"this {form.name.partition('.')[2]}"
    operands = [each for each in form.operand_types if isinstance(each, TensorType)]
    if (
        not operands
        or len(operands) < len(form.operand_types)
        or not isinstance(result, TensorType)
    ):
        return Finding(_RULE, Verdict.REFUTED, f"{noun} must go from tensors to a tensor")
    picking = _picking(form, operands, result)
    if picking is None:
        return Finding(_RULE, Verdict.REFUTED, f"the shapes of {noun} do not fit it")
    notes = (
        f"source: {short_spelling(picking.operand.encoding)}",
        f"result: {short_spelling(result.encoding)}",
    )
    try:
        fault = _misplaced(picking, layout_of(picking.operand), layout_of(result))
    except UnknownEncodingError as error:
        return Finding(_RULE, Verdict.UNKNOWN, f"{noun} could not be checked: {error}", notes=notes)
    except NoLayoutError:
        context.skipped["layouts of view ops that have no encodings yet"] += 1
        return None
    if fault is None:
        is_fp4 = form.spec.picks_registers == "scales"
        return check_pair(ViewOp(Fp4ToFp(form), operands[0], result), context) if is_fp4 else None
    location, wanted, held = fault
    story = f"At {describe_location(location)}, the result needs source element {list(wanted)}, "
    story += f"and gets {list(held)}." if held else "which no register of that thread holds."
    return Finding(
        _RULE,
        Verdict.REFUTED,
        f"{noun} needs an element from another thread",
        notes=(story, *notes),
        help="convert the source first, or give both sides the same lanes and warps",
        counterexample={"location": location, "needs": list(wanted), "gets": held and list(held)},
    )


def _picking(form: Form, operands: list[TensorType], result: TensorType) -> _Picking | None:
    """How the op picks its registers, or None if the shapes do not fit it."""
    kind, operand = form.spec.picks_registers, operands[-1]
    if len(operand.shape) != len(result.shape) or min(operand.shape + result.shape, default=0) < 1:
        return None
    sizes = list(zip(operand.shape, result.shape, strict=True))
    if kind == "slice":
        offsets = form.attributes.get("static_offsets")
        if not isinstance(offsets, tuple) or len(offsets) != len(sizes):
            return None
        boxes = list(zip(offsets, sizes, strict=True))
        if not all(isinstance(at, int) and 0 <= at <= old - new for at, (old, new) in boxes):
            return None
        is_aligned = all(at % new == 0 for at, (_, new) in boxes)
        return _Picking(operand, lambda at: ((), tuple(map(int.__add__, at, offsets))), is_aligned)
    counts = [new // old for old, new in sizes]
    if any(new % old for old, new in sizes):
        return None
    if kind == "scales":
        view = Fp4ToFp(form)
        fits = view.result_shape(operands[0].shape, result.shape) == result.shape
        return _Picking(operand, lambda at: ((), _divided(at, counts))) if fits else None
    if prod(counts) != len(operands) or len(set(operands)) > 1:
        return None
    shape = operand.shape
    return _Picking(operand, lambda at: (_divided(at, shape), tuple(map(int.__mod__, at, shape))))


def _divided(element: Coordinates, sizes: Iterable[int]) -> Coordinates:
    return tuple(map(int.__floordiv__, element, sizes))


def _misplaced(
    picking: _Picking, source: LinearLayout, result: LinearLayout
) -> tuple[dict[str, int], Coordinates, Coordinates | None] | None:
    """A location of the result, the element that it needs, and the one that it gets, if any."""
    count = 1 << len(result.matrix)
    if not picking.is_linear and count > _MOST_SLOTS:
        raise UnknownEncodingError("its offsets are no multiples of its sizes, and it is too large")
    registers = gf2.Span(source.bases["register"])
    for slot in (0, *gf2.identity(len(result.matrix))) if picking.is_linear else range(count):
        location = result.location(slot)
        tile, wanted = picking.source(result.element_at(location))
        picked, first = picking.source(result.element_at({"register": location["register"]}))
        if registers.solve(flatten(first, source.shape)) is None:
            return location, wanted, None
        thread = flatten(source.element_at(location | {"register": 0}), source.shape)
        held = unflatten(flatten(first, source.shape) ^ thread, source.shape)
        if (picked, held) != (tile, wanted):
            return location, wanted, held if picked == tile else None
    return None
