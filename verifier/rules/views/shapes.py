"""Whether the types of a view op fit it at all."""

from __future__ import annotations

from math import prod

from verifier.core.findings import Finding, Verdict
from verifier.ir.attributes import spell
from verifier.ir.module import Form
from verifier.ir.types import Shape, TensorType, Type
from verifier.rules.registry import Context, form_rule

_VIEW_OPS = (
    *("tt.reshape", "tt.trans", "tt.split", "tt.join", "tt.cat"),
    *("tt.expand_dims", "tt.broadcast", "tt.reduce", "ttg.fp4_to_fp"),
)
_COUNTS = {"tt.split": (1, 2), "tt.join": (2, 1), "tt.cat": (2, 1)}
_GROWTH = {"tt.reshape": 1, "tt.cat": 2}


def operand_result_pairs(form: Form) -> list[tuple[Type, Type]]:
    """Each distinct operand type with a result type that is made from it."""
    if form.name == "tt.reduce":
        return list(dict.fromkeys(zip(form.operand_types, form.result_types, strict=True)))
    return list(dict.fromkeys((a, b) for a in form.operand_types for b in form.result_types))


@form_rule("view-shape", *_VIEW_OPS)
def view_shape(form: Form, context: Context) -> Finding | None:
    """The result of a view op has the shape and the element type that the op gives it.

    A reshape keeps the number of elements, a transpose permutes the sizes, a split takes a last
    dimension of 2, and so on. This is checked whether or not the tensors have encodings yet. Triton
    rejects such an op, so look for the pass that built the type by hand instead of inferring it.
    """
    if reason := shape_fault(form):
        return Finding("view-shape", Verdict.REFUTED, f"the types do not fit {form.name}: {reason}")
    return None


def shape_fault(form: Form) -> str | None:
    counts = len(form.operand_types), len(form.result_types)
    wanted = (counts[0] or 1,) * 2 if form.name == "tt.reduce" else _COUNTS.get(form.name, (1, 1))
    if counts != wanted:
        return "it needs {} operand(s) and {} result(s), and has {} and {}".format(*wanted, *counts)
    faults = (_pair_fault(form, *pair) for pair in operand_result_pairs(form))
    return next(filter(None, faults), None)


def _pair_fault(form: Form, source: Type, result: Type) -> str | None:
    if not isinstance(source, TensorType):
        return f"its operand is {source.erased}, which is not a tensor"
    if form.name != "ttg.fp4_to_fp" and source.element != result.scalar:
        return f"it cannot turn {source.element} elements into {result.scalar}"
    gives_scalar = form.name == "tt.reduce" and len(source.shape) == 1
    if isinstance(result, TensorType) == gives_scalar:
        return (
            f"its result must be {'a scalar' if gives_scalar else 'a tensor'}, not {result.erased}"
        )
    shape = result.shape if isinstance(result, TensorType) else ()
    if form.name in _GROWTH:
        size = source.size * _GROWTH[form.name]
        return None if size == prod(shape) else f"it cannot turn {size} elements into {prod(shape)}"
    wanted = _result_shape(form, source.shape, shape)
    if isinstance(wanted, str):
        return wanted
    return None if shape == wanted else f"it gives shape {list(wanted)}, not {list(shape)}"


def _result_shape(form: Form, source: Shape, written: Shape) -> Shape | str:
    """The shape that the op gives, or why it gives none."""
    match form.name:
        case "tt.join":
            return (*source, 2)
        case "tt.split":
            return source[:-1] if source[-1:] == (2,) else "its last dimension must have size 2"
        case "tt.broadcast":
            if len(source) != len(written):
                return f"it cannot turn rank {len(source)} into rank {len(written)}"
            return tuple(new if old == 1 else old for old, new in zip(source, written, strict=True))
        case "tt.trans":
            order = form.attributes.get("order", ())
            is_list = isinstance(order, tuple) and all(isinstance(dim, int) for dim in order)
            if not is_list or sorted(order) != list(range(len(source))):
                return f"order {spell(order)[:60]} is no permutation of {len(source)} dimensions"
            return tuple(source[dim] for dim in order)
    axis, axes = form.attributes.get("axis"), len(source) + (form.name == "tt.expand_dims")
    if not isinstance(axis, int) or not 0 <= axis < axes:
        return f"it needs an axis from 0 to {axes - 1}"
    if form.name == "tt.expand_dims":
        return (*source[:axis], 1, *source[axis:])
    kept = () if form.name == "tt.reduce" else (2 * source[axis],)
    return (*source[:axis], *kept, *source[axis + 1 :])
