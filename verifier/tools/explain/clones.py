"""What the clone of an op needs of its inputs, if its result is to have another encoding."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from verifier.encodings import NoLayoutError, encoding_of, layout_of, reorder_map
from verifier.encodings.distributed import Blocked
from verifier.encodings.inference import infer_reshape
from verifier.ir.attributes import Attribute
from verifier.ir.module import Form, Op
from verifier.ir.types import TensorType
from verifier.ops.meanings import MatrixProduct, Scan, work_of
from verifier.ops.spec import Effect
from verifier.rules.views.shapes import shape_fault
from verifier.tools.explain import backward
from verifier.tools.explain.costs import cost_of


class Needs(NamedTuple):
    """An encoding for each input, or None for one that may have any.

    The inputs of a loop's argument or an if's result are the two values that flow into it. With a
    `refusal` there can be no clone; with a `doubt`, it is not known whether there can.
    """

    inputs: tuple[Attribute | None, ...] = ()
    refusal: str | None = None
    doubt: str | None = None


_NOT_MODELLED = Needs(doubt="what a clone of this op needs is not modelled")
_TAKE_ANY_ENCODING = ("arith.constant", "ub.poison", "tt.make_range", "tt.splat", "ttg.local_load")
_VIEWS = {
    "tt.trans": (backward.before_trans, ""),
    "tt.expand_dims": (backward.before_expand_dims, ""),
    "tt.split": (backward.before_split, ""),
    "tt.join": (backward.before_join, "a join's pairs must lie in the registers of one thread"),
    "tt.reduce": (backward.before_reduce, "a reduction gives only a slice along its axis"),
}


@cache
def needs_of(form: Form, result: TensorType) -> Needs:
    """`result` is the type that the clone is to give."""
    if not form.spec.known:
        return _NOT_MODELLED
    if (form.name in _VIEWS or form.name == "tt.reshape") and (fault := shape_fault(form)):
        return Needs(doubt=f"the types do not fit {form.name}: {fault}")
    try:
        layout_of(result)
        return Needs(refusal=why) if (why := _refusal(form, result)) else _needs(form, result)
    except NoLayoutError as error:
        return Needs(doubt=str(error))


def _refusal(form: Form, result: TensorType) -> str | None:
    layout, meaning = layout_of(result), work_of(form)
    if isinstance(meaning, MatrixProduct) or form.name == "ttng.warp_group_dot_wait":
        return "a dot fixes its own encoding"
    if form.attributes.get("efficient_layout"):
        return "it is marked efficient_layout, so its encoding was chosen on purpose"
    if isinstance(meaning, Scan) and not isinstance(encoding_of(result.encoding), Blocked):
        return "a scan takes only blocked encodings"
    if form.name == "tt.load":
        is_large = result.size >= layout.count("lane") * layout.count("warp")
        return "it loads at least one element for each thread" if is_large else None
    is_pure = form.spec.effect_given(form.attributes) is Effect.PURE
    if is_pure or form.name in _TAKE_ANY_ENCODING:
        return None
    return "it accesses memory or has a side effect"


def _needs(form: Form, result: TensorType) -> Needs:
    operands, wanted = form.operand_types, result.encoding
    if form.name in _TAKE_ANY_ENCODING:
        return Needs()
    if form.name in _VIEWS:
        infer, refusal = _VIEWS[form.name]
        source = infer(form, result)
        return Needs((source,) * len(operands)) if source else Needs(refusal=refusal)
    match form.name, operands:
        case "scf.for" | "scf.if", _:
            return Needs((wanted, wanted))
        case "tt.reshape", [TensorType(shape, _, own)]:
            reorders = bool(form.attributes.get("allow_reorder"))
            return Needs((infer_reshape(result, shape, own, reorders),))
        case "tt.broadcast", [TensorType() as small]:
            fits = layout_of(small.replace(encoding=wanted)).distinct is layout_of(small).distinct
            return Needs((small.encoding if fits else wanted,))
        case "ttg.convert_layout", _:
            is_for_mma = encoding_of(wanted).name == "#ttg.nvidia_mma"
            return Needs((wanted,) if is_for_mma or cost_of(form)[0].stays_in_thread else ())
        case "tt.histogram", [TensorType() as keys, TensorType() as mask]:
            # Triton 3.9 records nothing here, so another path can re-encode one of the two alone.
            return Needs((keys.encoding, mask.encoding))
        case "tt.histogram", _:
            return Needs()
        case "tt.cat", [TensorType() as half, _]:
            if reorder_map(half, result) is None:
                return Needs(refusal="a cat cannot give that encoding from its operands' own")
            return Needs((half.encoding, half.encoding))
        case "tt.gather", _:
            return Needs((None, wanted))
    is_alike = form.spec.alike == "*" or form.name in ("tt.load", "tt.clampf")
    if is_alike or form.name.startswith(("arith.", "math.")):
        return Needs((wanted,) * len(operands))
    return _NOT_MODELLED


def duplication_hazard(op: Op) -> str | None:
    """Why the op may be re-encoded, but not run beside its original."""
    attributes = op.form.attributes
    if attributes.get("isVolatile"):
        return "a volatile load would run twice"
    if attributes.get("allow_reorder") or op.name == "tt.cat":
        return "two copies of an op that may reorder could give two orders"
    if op.name == "tt.reduce" and isinstance(source := op.form.operand_types[0], TensorType):
        rounds = any(inner.name in ("arith.addf", "arith.mulf") for inner in op.walk())
        if rounds and source.shape[attributes["axis"]] > 2:
            return "two copies of a float reduction could round differently"
    return None
