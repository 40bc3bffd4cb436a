"""Matrix products, and the conversions of their packed and scaled factors."""

from __future__ import annotations

from verifier.encodings import UnknownEncodingError, layout_of
from verifier.encodings.builders import doubled_encoding
from verifier.encodings.gf2 import is_power_of_two, log2
from verifier.encodings.layout import LinearLayout
from verifier.encodings.obligations import Obligation
from verifier.encodings.views import Pairing, SameThread, Side
from verifier.ir.attributes import Attribute, Named
from verifier.ir.module import Form
from verifier.ir.types import MemDescType, Shape, TensorType, shape_of
from verifier.ops.attributes import is_left_to_pipeliner, significant
from verifier.ops.families.syntax import ARROW
from verifier.ops.index_maps import IndexMap, index_width
from verifier.ops.meanings.asynchronous import Arrive, Issue, Queue
from verifier.ops.meanings.on_tensors import (
    Factor,
    MatrixProduct,
    Overflow,
    Scale,
    ScaledUpcast,
    UnpackFp4,
)
from verifier.ops.register_view import RegisterView
from verifier.ops.signature import operand, operands, optional
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, by_integer, keywords, op

_PRECISIONS = {"inputPrecision": keywords("tf32 tf32x3 ieee bf16x3 bf16x6")}
_DEFAULTS = {"inputPrecision": "ieee", "maxNumImpreciseAcc": 0}
_SCALED_TYPES = keywords("e4m3 e5m2 e2m3 e3m2 e2m1 bf16 fp16")
_SCALED_ENUMS = {"lhs": _SCALED_TYPES, "rhs": _SCALED_TYPES}
_FORMATS = {"e4m3": "f8E4M3FN", "e5m2": "f8E5M2", "e2m1": "f4E2M1FN", "bf16": "bf16", "fp16": "f16"}
# These change how a product rounds or where it runs, and not what it multiplies.
_ROUNDING_AND_PLACEMENT = ("inputPrecision", "maxNumImpreciseAcc", "two_ctas", "fastMath")
_CHUNK_ROWS = 128


def _chunked_scales(form: Form, role: str) -> tuple[IndexMap, tuple[int, int]] | None:
    """How an MMA reads a buffer of scales that is not a matrix, and the shape of that matrix.

    Triton 3.4 hands it the scales as `(rows / 128, depth / 4, 32, 4, 4)` in memory order, which it
    transposes by `(0, 3, 2, 1, 4)`. Later releases write these views out.
    """
    scales, product = form.type_of(role), shape_of(form.type_of("c"))
    if not isinstance(scales, MemDescType) or len(product) != 2:
        return None
    rows, width = product[role == "b_scale"], index_width(scales)
    if width is None or (len(scales.shape) == 2 and scales.shape[0] * _CHUNK_ROWS != rows):
        return None
    depth = width - log2(rows)
    if rows < _CHUNK_ROWS or not is_power_of_two(rows) or depth < 2:
        return None
    within = (0, 1, depth + 5, depth + 6, *range(depth, depth + 5))
    return (*within, *range(2, depth), *range(depth + 7, width)), (rows, 1 << depth)


def _factor(form: Form, role: str, format_key: str, depth_axis: int) -> Factor:
    named, scale = form.attributes.get(format_key), optional(form, f"{role}_scale")
    packed_axis, other_axis = None, -3 - depth_axis
    if named == "e2m1":
        # An MMA op has no flag for this. If the other axis is too short, that is the packed one.
        own, product = (shape_of(form.type_of(each))[other_axis:][:1] for each in (role, "c"))
        packed_axis = depth_axis if own == product else other_axis
    return Factor(
        operand(form, role),
        None if named is None else _FORMATS.get(named, str(named)),
        packed_axis,
        bool(form.attributes.get("is_unsigned")),
        None if scale is None else Scale(scale, _chunked_scales(form, f"{role}_scale")),
    )


def _said_by(form: Form, factor: Factor, side: str, depth_axis: int) -> tuple[str, ...]:
    """The attributes of one side that say no more than its `Factor` does."""
    flag, is_across = f"{side}_k_pack", factor.packed_axis not in (None, depth_axis)
    return (side, flag) if is_across and form.attributes.get(flag) is False else (side,)


def _overflow(form: Form) -> Overflow:
    """Triton emits `mma.sync` with `.satfinite`, and no other matrix instruction."""
    encoding = getattr(form.type_of("c"), "encoding", None)
    if not isinstance(encoding, Named) or encoding.name == "#ttg.blocked":
        return "open"
    is_mma_sync = encoding.name == "#ttg.nvidia_mma" and encoding.fields.get("versionMajor") == 2
    return "saturates" if is_mma_sync else "wraps"


def _product(form: Form) -> MatrixProduct | Issue:
    a, b = _factor(form, "a", "lhs", depth_axis=-1), _factor(form, "b", "rhs", depth_axis=-2)
    in_tensor_memory = isinstance(form.type_of("c"), MemDescType)
    redundant = _said_by(form, a, "lhs", -1) + _said_by(form, b, "rhs", -2)
    product = MatrixProduct(
        a,
        b,
        operand(form, "c"),
        optional(form, "use_c"),
        optional(form, "predicate"),
        "tf32" if in_tensor_memory else str(form.attributes.get("inputPrecision", "ieee")),
        significant(form, *_ROUNDING_AND_PLACEMENT, *redundant),
        _overflow(form),
        bool(form.attributes.get("fastMath")),
    )
    barriers = zip(operands(form, "barriers"), operands(form, "barrier_predicates"), strict=False)
    queue = Queue.TENSOR_CORE if in_tensor_memory else Queue.DOTS
    arrivals = tuple(Arrive(barrier, 1, predicate, after=queue) for barrier, predicate in barriers)
    if form.roles.get("barriers") or {"is_async", "isAsync"} & form.attributes.keys():
        is_provisional = is_left_to_pipeliner(form)
        return Issue(product, product.predicate, arrivals, queue, awaits_pipeliner=is_provisional)
    return product


op(
    "tt.dot",
    "a:A b:B c:R -> R",
    "$a $b $c : A * B -> R",
    meaning=_product,
    enums=_PRECISIONS,
    defaults=_DEFAULTS,
)
op(
    "tt.dot_scaled",
    "a:A b:B c:R a_scale?:S b_scale?:U -> R",
    "$a < scale $a_scale > $b < scale $b_scale > $c : A S? * B U? -> R",
    meaning=_product,
    enums=_SCALED_ENUMS,
    renamed={"a_elem_type": "lhs", "b_elem_type": "rhs"},
    defaults={"lhs_k_pack": True, "rhs_k_pack": True, "fastMath": False},
)
op(
    "ttng.warp_group_dot",
    "a:A b:B c:R use_c?:i1 -> R",
    "$a $b $c $use_c? : A * B -> R",
    meaning=_product,
    effect=Effect.READS_LOCAL,
    enums=_PRECISIONS,
    defaults={**_DEFAULTS, "isAsync": False},
)
_BARRIERS = "< $barriers [ $barrier_predicates ] >*"
_MMA = op(
    "ttng.tc_gen5_mma",
    "a:A b:B c:C token?:tok use_c:i1 predicate:i1 barriers*:M barrier_predicates*:i1 -> tok?",
    f"$a $b $c < [ $token? ] > $use_c $predicate {_BARRIERS} : A B C M*",
    meaning=_product,
    effect=Effect.LOCAL,
)
_SCALED_MMA = op(
    "ttng.tc_gen5_mma_scaled",
    "a:A b:B c:C token?:tok a_scale:S b_scale:U use_c:i1 predicate:i1 barriers*:M"
    " barrier_predicates*:i1 -> tok?",
    f"$a $b $c < [ $token? ] > $a_scale $b_scale $use_c $predicate {_BARRIERS} : A B C S U M*",
    meaning=_product,
    effect=Effect.LOCAL,
    enums=_SCALED_ENUMS,
    renamed={"a_type": "lhs", "b_type": "rhs"},
)
TENSOR_MEMORY_DOTS = (_MMA, _SCALED_MMA)


class Fp4ToFp(RegisterView):
    """The two values of each packed byte land in neighbouring registers of the byte's thread.

    The result's layout must be the source's, doubled along `axis`, with the step along `axis` as
    its first register basis. Every release of Triton accepts some `blocked` and `dot_op` pairs that
    break this, and compiles them to wrong code.

    To fix it, make `axis` the first entry of `order`, and double `sizePerThread` along it.
    """

    rule = "fp4-moves-element"
    keeps_element_type = False

    def result_shape(self, source: Shape, written: Shape) -> Shape | str:
        return self.axis_fault(len(source)) or tuple(
            2 * size if axis == self.axis else size for axis, size in enumerate(source)
        )

    def obligation(self, source: LinearLayout, result: LinearLayout) -> Obligation:
        names = "low nibble of source", "high nibble of source"
        nibbles = Side("source", source, pairing=Pairing(names, source.first_bit(self.axis), 0))
        return Obligation((SameThread(Side("result", result), nibbles),))

    def result_encoding(self, source: TensorType, shape: Shape) -> Attribute:
        packed = layout_of(source).distinct
        return doubled_encoding(packed, shape, packed.first_bit(self.axis), register_bit=0)

    def source_encoding(self, source: TensorType, result: TensorType) -> Attribute:
        raise UnknownEncodingError("what a clone of this op needs is not modelled")


op("ttg.fp4_to_fp", *ARROW, meaning=by_integer("axis", UnpackFp4), reads="axis", view=Fp4ToFp)
op("amdg.upcast_mxfp", "source:T scale:S -> R", "$source $scale : T S -> R", placed=True)
_UPCAST = ("source:T scale:S -> R", "$source scale $scale : T S -> R")
op(
    "amdg.scaled_upcast_fp4",
    *_UPCAST,
    meaning=by_integer("axis", ScaledUpcast),
    reads="axis",
    picks_registers="scales",
)
op("amdg.scaled_upcast_fp8", *_UPCAST, meaning=ScaledUpcast(None), alike="*")
op("amdg.scaled_downcast_fp4 scaled_downcast_fp8", **AS_IF_UNKNOWN)
