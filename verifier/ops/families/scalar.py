"""Constants, and ops that compute each element from the same element of their operands."""

import re
from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from verifier.ir.attributes import Named, Resource
from verifier.ir.module import Form
from verifier.ir.types import I1, shape_of
from verifier.ops import scalars
from verifier.ops.attributes import significant
from verifier.ops.families.syntax import ARROW, BINARY, CAST, UNARY
from verifier.ops.meanings.on_tensors import (
    AddPointer,
    Constant,
    ExternalMap,
    Flags,
    Grid,
    Map,
    MapRegion,
    Poison,
    Range,
    Rounding,
    Select,
    ThreadId,
)
from verifier.ops.scalars import ScalarOp
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, integer, keywords, op

_COMPARISON = ("lhs:T rhs:T -> bool(T)", "@predicate $lhs $rhs : T")
_ROUNDINGS: dict[object, Rounding] = {
    "rtz": "toward zero",
    "toward_zero": "toward zero",
    "downward": "down",
    "upward": "up",
    "to_nearest_away": "nearest away",
}


def _constant(form: Form) -> Constant:
    value = form.attributes.get("value")
    if isinstance(value, Named) and value.name == "dense" and len(value.params) == 1:
        return Constant(value.params[0])
    # A resource has a byte for each `i1`, where hexadecimal text has a bit.
    if isinstance(value, Resource) and value.data and form.result_types[0].scalar is not I1:
        return Constant(value.data)
    return Constant(value)


def _range(form: Form) -> Range:
    start, shape = integer(form, "start"), shape_of(form.result_types[0])
    fits = start is not None and integer(form, "end") == start + prod(shape)
    return Range(start if fits else None)


def _grid(is_size: bool) -> Callable[[Form], Grid | None]:
    axes = {name: Grid(axis, is_size) for axis, name in enumerate("xyz")}
    return lambda form: axes.get(form.attributes.get("axis", ""))


_GRID: dict[str, Any] = {"enums": {"axis": keywords("x y z")}, "reads": "axis"}
op("arith.constant", "-> T", "@value : T", "@value T=i1", meaning=_constant, reads="value")
op("ub.poison", "-> T", ": T", meaning=Poison())
op("tt.make_range", "-> T", ": T", meaning=_range, reads="start end")
op("tt.get_program_id", "-> T", "@axis : T", meaning=_grid(is_size=False), **_GRID)
op("tt.get_num_programs", "-> T", "@axis : T", meaning=_grid(is_size=True), **_GRID)
op("rocdl.workitem.id.x", meaning=ThreadId(), **AS_IF_UNKNOWN)
op("ttg.warp_id", "-> i32", "", placed=True)
op(
    "ttg.predicate_stage",
    "i:T upper:T step:T -> R",
    "$i $upper $step maxStage @maxStage stage @stage : T -> R",
)


def _flags(attributes: Mapping[str, Any]) -> Flags:
    overflow, fastmath = attributes.get("overflow"), attributes.get("fastmath")
    wraps = overflow if isinstance(overflow, tuple) else ()
    fast = fastmath if isinstance(fastmath, tuple) else ()
    rounding = attributes.get("rounding", attributes.get("roundingmode"))
    return Flags(
        _ROUNDINGS.get(rounding, "nearest even"),
        no_nans="nnan" in fast or "fast" in fast,
        no_infinities="ninf" in fast or "fast" in fast,
        no_signed_wrap="nsw" in wraps,
        no_unsigned_wrap="nuw" in wraps,
        is_exact=bool(attributes.get("exact") or attributes.get("isExact")),
        is_nonnegative=bool(attributes.get("nneg") or attributes.get("nonNeg")),
    )


def _map(scalar: ScalarOp) -> Callable[[Form], Map]:
    return lambda form: Map(scalar, _flags(form.attributes))


def _map_by(key: str, choices: Mapping[str, ScalarOp]) -> Callable[[Form], Map | None]:
    """The meaning of an op whose attribute `key` chooses the scalar op."""

    def meaning(form: Form) -> Map | None:
        scalar = choices.get(form.attributes.get(key, ""))
        return Map(scalar, _flags(form.attributes)) if scalar else None

    return meaning


def _extension(form: Form) -> Map:
    """An extension is exact, but f16 lacks the range of a bare exponent."""
    narrow, wide = (str(t.scalar) for t in (*form.operand_types, *form.result_types))
    is_exact = "E8M0" not in narrow or wide != "f16"
    return _map(scalars.EXTEND_FLOAT if is_exact else scalars.CONVERT_FLOAT)(form)


def _index_cast(extension: ScalarOp) -> Callable[[Form], Map]:
    """A cast to a narrower type truncates."""

    def meaning(form: Form) -> Map:
        types = (*form.operand_types, *form.result_types)
        source, result = (getattr(type_.scalar, "width", 0) for type_ in types)
        return _map(scalars.TRUNCATE if result < source else extension)(form)

    return meaning


def elementwise(names: str, typing: str, *printed: str) -> None:
    """Define ops that compute the scalar op of their own name."""
    dialect, _, rest = names.partition(".")
    for name in rest.split():
        op(f"{dialect}.{name}", typing, *printed, alike="*", meaning=_map(scalars.SCALARS[name]))


elementwise(
    "arith.addi subi muli andi ori xori maxsi minsi maxui minui divsi divui remsi remui ceildivsi"
    " ceildivui floordivsi shli shrsi shrui addf subf mulf divf remf maximumf minimumf maxnumf"
    " minnumf",
    *BINARY,
)
elementwise("arith.negf", *UNARY)
elementwise("arith.extsi extui trunci sitofp uitofp fptosi fptoui bitcast", *CAST)
op("arith.extf", *CAST, meaning=_extension, alike="*")
elementwise("arith.truncf", CAST[0], "$source @roundingmode? : T to R")
op("arith.index_cast", *CAST, meaning=_index_cast(scalars.SIGN_EXTEND), alike="*")
op("arith.index_castui", *CAST, meaning=_index_cast(scalars.ZERO_EXTEND), alike="*")
op(
    "arith.cmpi",
    *_COMPARISON,
    meaning=_map_by("predicate", scalars.INTEGER_PREDICATES),
    reads="predicate",
    enums={"predicate": keywords("eq ne slt sle sgt sge ult ule ugt uge")},
)
op(
    "arith.cmpf",
    *_COMPARISON,
    meaning=_map_by("predicate", scalars.FLOAT_PREDICATES),
    reads="predicate",
    enums={
        "predicate": keywords("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")
    },
)
op(
    "arith.select",
    "condition:C then:T otherwise:T -> T",
    "$condition $then $otherwise : C T",
    "$condition $then $otherwise : T C=i1",
    meaning=Select(),
    alike="*",
)
op("arith.mului_extended mulsi_extended", "lhs:T rhs:T -> T T", BINARY[1])

elementwise(f"math.absi absf rsqrt erf {scalars.NUMPY_FUNCTIONS}", *UNARY)
elementwise("math.powf copysign", *BINARY)
elementwise("math.fma", "a:T b:T c:T -> T", "$a $b $c : T")
op("math.acos asin atan cbrt cosh sinh erfc round roundeven ctlz cttz ctpop", *UNARY)

elementwise("tt.precise_divf approx_divf mulhiui", *BINARY)
elementwise("tt.precise_sqrt", *UNARY)
elementwise("tt.bitcast", *ARROW)
op("tt.int_to_ptr ptr_to_int", *ARROW, meaning=_map(scalars.BITCAST), alike="*")
op(
    "tt.fp_to_fp",
    *ARROW,
    meaning=_map(scalars.CONVERT_FLOAT),
    alike="*",
    enums={"rounding": keywords("rtz rtne")},
)
op(
    "tt.clampf",
    "x:T low:T high:T -> T",
    "$x $low $high : T",
    meaning=_map_by("propagateNan", scalars.CLAMPS),
    reads="propagateNan",
    enums={"propagateNan": {0: "none", 0xFFFF: "all"}},
)
op("tt.addptr", "ptr:P offsets:O -> P", "$ptr $offsets : P O", meaning=AddPointer(), alike="*")
op(
    "tt.map_elementwise",
    "inputs*:_ -> _*",
    meaning=lambda form: MapRegion(is_packed=form.attributes.get("pack", 1) != 1),
    ends_in=("tt.map_elementwise.return",),
    alike="*",
)
op(
    "ttng.packed_arith",
    "inputs*:_ -> _",
    "@op_kind $inputs* : FUNCTION",
    placed=True,
    enums={"op_kind": keywords("add sub mul fma min max")},
)
op("builtin.unrealized_conversion_cast", "inputs*:T -> R*", "< $inputs* : T* > to R*", placed=True)

_LIBRARY_SYMBOL = r"__nv_(?:fast_)?(\w+?)f?|__ocml_(\w+)_f\d+"
_LIBRARY_NAMES = {"fabs": "absf", "pow": "powf", "fmod": "remf", "er": "erf"}
_LIBRARY_TESTS = {
    **dict.fromkeys(("isnan", "isnand"), ExternalMap("isnan")),
    **dict.fromkeys(("isinf", "isinfd"), ExternalMap("isinf")),
    **dict.fromkeys(("finite", "isfinite", "isfinited"), ExternalMap("isfinite")),
}
_TF32_ROUNDING = {
    "asm_string": "cvt.rna.tf32.f32 $0, $1;",
    "constraints": "=r,r",
    "packed_element": 1,
    "pure": True,
}


def _library_call(form: Form) -> ExternalMap | None:
    """The functions of NVIDIA's and AMD's device libraries that are scalar ops too."""
    found = re.fullmatch(_LIBRARY_SYMBOL, str(form.attributes.get("symbol")))
    name = (found[1] or found[2]) if found else ""
    scalar = scalars.SCALARS.get(_LIBRARY_NAMES.get(name, name))
    return ExternalMap(scalar) if scalar and scalar.domain == "float" else _LIBRARY_TESTS.get(name)


def _inline_assembly(form: Form) -> ExternalMap | None:
    """Only the rounding that Triton itself inserts for a `tf32x3` dot is known."""
    types = [str(type_.scalar) for type_ in form.operand_types + form.result_types]
    is_rounding = dict(significant(form)) == _TF32_ROUNDING and types == ["f32"] * 2
    return ExternalMap("round to tf32") if is_rounding else None


EXTERNAL_CALL = op(
    "tt.extern_elementwise",
    "inputs*:_ -> _",
    "$inputs* : FUNCTION",
    meaning=_library_call,
    alike="*",
    effect=Effect.GLOBAL,
    may_be_pure=True,
)
ELEMENTWISE_ASSEMBLY = op(
    "tt.elementwise_inline_asm",
    "inputs*:T -> R*",
    "@asm_string < $inputs* : T* > -> R*",
    meaning=_inline_assembly,
    alike="*",
    effect=Effect.ANY,
    may_be_pure=True,
)
op("ttg.inline_asm", may_stop=True, **AS_IF_UNKNOWN)
