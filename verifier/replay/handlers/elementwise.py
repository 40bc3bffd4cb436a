"""Ops that compute each element from the same element of their operands."""

from __future__ import annotations

import re

import numpy as np

from verifier.ir.types import PointerType, Type
from verifier.ops import scalars
from verifier.ops.meanings import Meaning
from verifier.replay.arithmetic import TO_INTEGER, apply
from verifier.replay.formats import FloatFormat, as_number, float_format, size_of, width_of
from verifier.replay.interpreter import Step, junk, opaque, runs
from verifier.replay.rounding import of_rounding
from verifier.replay.stops import NotModelledError
from verifier.replay.tensors import Tensor, chosen, distance, either, unknown

_LIBRARY_SYMBOL = r"__nv_(?:fast_)?(\w+?)f?|__ocml_(\w+)_f\d+"
_LIBRARY_NAMES = {"fabs": "absf", "pow": "powf", "fmod": "remf", "er": "erf"}
_LIBRARY_TESTS = {
    **dict.fromkeys(("isnan", "isnand"), np.isnan),
    **dict.fromkeys(("isinf", "isinfd"), np.isinf),
    **dict.fromkeys(("finite", "isfinite", "isfinited"), np.isfinite),
}
_TF32 = FloatFormat(8, 10, 127)


@runs(Meaning.ELEMENTWISE)
def _elementwise(step: Step) -> list[Tensor]:
    detail = step.op.form.spec.detail
    op = detail if isinstance(detail, scalars.ScalarOp) else detail(step.attributes)
    if "predicate" in step.attributes:
        step.run.comparisons.append(step)
    return _applied(step, op)


def _applied(step: Step, op: scalars.ScalarOp) -> list[Tensor]:
    source, target = step.op.form.operand_types[0].scalar, step.result_type.scalar
    return [apply(step.run, op, step.operands, source, target, step.attributes)]


@runs("tt.extern_elementwise")
def _library_call(step: Step) -> list[Tensor]:
    """The device libraries' functions that the op table has too."""
    found = re.fullmatch(_LIBRARY_SYMBOL, step.attributes["symbol"])
    name = (found[1] or found[2]) if found else ""
    if name in _LIBRARY_TESTS:
        (source,) = step.operands
        found_in = _LIBRARY_TESTS[name](source.data).astype(junk(step.result_type.scalar).dtype)
        doubt = None if source.doubt is None else unknown(np.isinf(source.doubt))
        return [Tensor(found_in, source.poison, doubt)]
    op = scalars.SCALARS.get(_LIBRARY_NAMES.get(name, name))
    types = step.op.form.operand_types + step.op.form.result_types
    if op and op.domain == "float" and all(float_format(type_.scalar) for type_ in types):
        return _applied(step, op)
    return opaque(step)


@runs("tt.elementwise_inline_asm")
def _inline_assembly(step: Step) -> list[Tensor]:
    """Only the rounding that Triton itself inserts for a `tf32x3` dot."""
    if step.attributes["asm_string"] != "cvt.rna.tf32.f32 $0, $1;":
        return opaque(step)
    (source,) = step.operands
    rounded = _TF32.round(source.data, TO_INTEGER["to_nearest_away"])
    moved = None if source.doubt is None else (source.doubt > 0) * of_rounding(rounded, _TF32)
    return [Tensor(rounded, source.poison, either(source.doubt, moved))]


@runs(Meaning.SELECT)
def _select(step: Step) -> list[Tensor]:
    condition, then, otherwise = step.operands
    if not isinstance(then, Tensor) or not isinstance(otherwise, Tensor):
        return [then if step.run.number(condition) else otherwise]
    result = chosen(condition.data, then, otherwise)
    if condition.doubt is None:
        return [result.marked(condition.poison)]
    # Either operand may be taken, so the result is known as well as they agree.
    if then.data.dtype == float:
        gap = distance(then.data, otherwise.data)
    else:
        gap = unknown(then.data != otherwise.data)
    doubt = either(gap, then.doubt, otherwise.doubt, unknown(either(then.poison, otherwise.poison)))
    return [result.marked(condition.poison, np.where(condition.doubt, doubt, 0.0))]


@runs(Meaning.ADD_POINTER)
def _add_pointer(step: Step) -> list[Tensor]:
    return [offset_pointers(step)]


def offset_pointers(step: Step) -> Tensor:
    """`ptr` plus `offsets`, which count elements."""
    pointers, offsets, form = step["ptr"], step["offsets"], step.op.form
    counts = as_number(offsets.data, width_of(form.type_of("offsets").scalar), signed=True)
    return Tensor(
        pointers.data + counts * size_of(pointee(step)),
        either(pointers.poison, offsets.poison),
        either(pointers.doubt, offsets.doubt),
    )


def pointee(step: Step) -> Type:
    """By the pointer's definition, since older releases print no type for a buffer op's."""
    pointer = step.op.operands_in("ptr")[0].type.scalar
    if not isinstance(pointer, PointerType):
        raise NotModelledError(f"{step.op.name} is ill-formed")
    return pointer.pointee


@runs(Meaning.MAP)
def _map(step: Step) -> list[Tensor]:
    """With `pack`, the region takes that many elements of each input; which ones is not said."""
    if step.attributes.get("pack", 1) != 1:
        return opaque(step)
    return step.run.lanewise(step.op.regions[0], step.operands)
