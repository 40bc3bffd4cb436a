"""The primitives that compute each element from the same element of their operands."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from verifier.core.caches import remembered
from verifier.ir.module import Form
from verifier.ir.types import PointerType, Type, shape_of
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    ExternalMap,
    Flags,
    Map,
    MapRegion,
    Select,
    scalar_of,
)
from verifier.ops.scalars import COMPARISONS, ScalarOp
from verifier.ops.signature import Operand
from verifier.replay.arithmetic import TO_INTEGER, apply
from verifier.replay.interpreter import opaque, runs
from verifier.replay.number_formats import (
    FloatFormat,
    as_number,
    dtype_of,
    float_format,
    size_of,
    width_of,
)
from verifier.replay.rounding import of_rounding
from verifier.replay.steps import ConcreteStep
from verifier.replay.stops import NotModelledError
from verifier.replay.sums import fixed_additions
from verifier.replay.tensors import Tensor, chosen, distance, either, unknown

_TESTS = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
_MOST_SCALAR_RESULTS = 4096
_TF32 = FloatFormat("float32", mantissa=10)


@runs(Map)
def _map(step: ConcreteStep, map_: Map) -> list[Tensor]:
    if map_.op in COMPARISONS:
        step.run.comparisons.append(step)
    form, operands = step.op.form, step.operands
    known = _scalar_results(form)
    key = None
    if known is not None and all(x.is_plain and not x.data.ndim for x in operands):
        key = tuple([operand.data.item() for operand in operands])
        if key in known and not step.run.keeps_trace:  # a trace tells values apart by identity
            return [known[key]]
    source, target = form.operand_types[0].scalar, step.result_type.scalar
    is_fixed = step.run.rival is not None and step.op in fixed_additions(step.run.module)
    result = apply(step.run, map_.op, operands, source, target, map_.flags, is_fixed)
    if known is not None and key and result.is_plain and len(known) < _MOST_SCALAR_RESULTS:
        known[key] = result
    return [result]


@remembered(1024)
def _scalar_results(form: Form) -> dict[tuple[int, ...], Tensor] | None:
    """What an op on integer scalars gave so far. Counters and indices make up most of a run."""
    scalar = scalar_of(form)
    return {} if scalar and scalar.domain == "int" and not shape_of(form.result_types[0]) else None


@runs(ExternalMap)
def _external(step: ConcreteStep, external: ExternalMap) -> Sequence[Tensor]:
    function = external.computes
    if isinstance(function, ScalarOp):
        types = step.op.form.operand_types + step.op.form.result_types
        are_floats = all(float_format(type_.scalar) for type_ in types)
        return _map(step, Map(function, Flags())) if are_floats else opaque(step)
    (source,) = step.operands
    if function == "round to tf32":
        rounded = _TF32.round(source.data, TO_INTEGER["nearest away"])
        moved = None if source.doubt is None else (source.doubt > 0) * of_rounding(rounded, _TF32)
        return [Tensor(rounded, source.poison, either(source.doubt, moved))]
    found_in = _TESTS[function](source.data).astype(dtype_of(step.result_type.scalar))
    doubt = None if source.doubt is None else unknown(np.isinf(source.doubt))
    return [Tensor(found_in, source.poison, doubt)]


@runs(Select)
def _select(step: ConcreteStep, _: Select) -> list[Tensor]:
    condition, then, otherwise = step.operands
    if not isinstance(then, Tensor) or not isinstance(otherwise, Tensor):
        return [then if step.run.number(condition) else otherwise]
    if condition.is_plain and not (
        condition.data.ndim or step.run.lane_count or step.run.keeps_trace
    ):
        return [then if condition.data else otherwise]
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


@runs(AddPointer)
def _add_pointer(step: ConcreteStep, _: AddPointer) -> list[Tensor]:
    return [offset_pointers(step, Operand(0), Operand(1))]


def offset_pointers(step: ConcreteStep, base: Operand, offsets: Operand) -> Tensor:
    """`base` plus `offsets`, which count elements."""
    pointers, steps = step[base], step[offsets]
    counts = as_number(steps.data, width_of(step.type_of(offsets).scalar), signed=True)
    return Tensor(
        pointers.data + counts * size_of(pointee(step, base)),
        either(pointers.poison, steps.poison),
        either(pointers.doubt, steps.doubt),
    )


def pointee(step: ConcreteStep, pointers: Operand) -> Type:
    """The type pointed to, by the value's definition: older releases print none for a buffer op."""
    pointer = step.op.operands[pointers].type.scalar
    if not isinstance(pointer, PointerType):
        raise NotModelledError(f"{step.op.name} is ill-formed")
    return pointer.pointee


@runs(MapRegion)
def _map_region(step: ConcreteStep, map_: MapRegion) -> list[Tensor]:
    return opaque(step) if map_.is_packed else step.run.lanewise(step.op.regions[0], step.operands)
