"""Triton's own dialect, and Gluon's one op."""

from verifier.ops import index_maps, scalars
from verifier.ops.arith import BINARY, UNARY, elementwise
from verifier.ops.control import CALL, FUNCTION, TERMINATOR
from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, by_attribute, keywords, op

ARROW = ("source:T -> R", "$source : T -> R")
RMW_KINDS = keywords("and or xor add fadd max min umax umin exch", 1)
ATOMIC_ENUMS = {
    "atomic_rmw_op": RMW_KINDS,
    "sem": keywords("relaxed acquire release acq_rel", 1),
    "scope": keywords("gpu cta sys", 1),
}
REDUCE_KINDS = {"kind": keywords("add min max inc dec and or xor", 1)}
PRECISIONS = {"inputPrecision": keywords("tf32 tf32x3 ieee bf16x3 bf16x6")}
DOT_DEFAULTS = {"inputPrecision": "ieee", "maxNumImpreciseAcc": 0}
_SCALED_TYPES = keywords("e4m3 e5m2 e2m3 e3m2 e2m1 bf16 fp16")
SCALED_ENUMS = {"lhs": _SCALED_TYPES, "rhs": _SCALED_TYPES}
_ACCESS_DEFAULTS = {"boundaryCheck": (), "isVolatile": False}

op("tt.func", "->", FUNCTION, isolated=0, meaning=Meaning.FUNCTION)
op("tt.call", *CALL, effect=Effect.ANY, meaning=Meaning.CALL)
op("tt.return reduce.return scan.return map_elementwise.return", *TERMINATOR, meaning=Meaning.YIELD)
op(
    "tt.get_program_id get_num_programs",
    "-> T",
    "@axis : T",
    meaning=Meaning.GRID,
    enums={"axis": keywords("x y z")},
)
op("tt.make_range", "-> T", ": T", meaning=Meaning.RANGE)

elementwise("tt.precise_divf approx_divf mulhiui", *BINARY)
elementwise("tt.precise_sqrt", *UNARY)
elementwise("tt.bitcast", *ARROW)
op(
    "tt.int_to_ptr ptr_to_int",
    *ARROW,
    alike="*",
    meaning=Meaning.ELEMENTWISE,
    detail=scalars.BITCAST,
)
op(
    "tt.fp_to_fp",
    *ARROW,
    alike="*",
    meaning=Meaning.ELEMENTWISE,
    detail=scalars.SCALARS["fp_to_fp"],
    enums={"rounding": keywords("rtz rtne")},
)
op(
    "tt.clampf",
    "x:T low:T high:T -> T",
    "$x $low $high : T",
    meaning=Meaning.ELEMENTWISE,
    detail=by_attribute("propagateNan", scalars.CLAMPS),
    enums={"propagateNan": {0: "none", 0xFFFF: "all"}},
)
op(
    "tt.addptr",
    "ptr:P offsets:O -> P",
    "$ptr $offsets : P O",
    alike="*",
    meaning=Meaning.ADD_POINTER,
)
op(
    "tt.extern_elementwise",
    "inputs*:_ -> _",
    "$inputs* : FUNCTION",
    alike="*",
    effect=Effect.GLOBAL,
    may_be_pure=True,
)
op(
    "tt.elementwise_inline_asm",
    "inputs*:T -> R*",
    "@asm_string < $inputs* : T* > -> R*",
    alike="*",
    effect=Effect.ANY,
    may_be_pure=True,
)
op("tt.map_elementwise", "inputs*:_ -> _*", alike="*", meaning=Meaning.MAP)

op("tt.splat", *ARROW, meaning=Meaning.VIEW, detail=index_maps.splat)
op(
    "tt.unsplat",
    "source:T -> elem(T)",
    "$source : T",
    meaning=Meaning.VIEW,
    detail=index_maps.same_order,
)
op("tt.reshape expand_dims", *ARROW, meaning=Meaning.VIEW, detail=index_maps.same_order)
op("tt.broadcast", *ARROW, meaning=Meaning.VIEW, detail=index_maps.broadcast)
op("tt.trans", *ARROW, meaning=Meaning.VIEW, detail=index_maps.transpose)
op("tt.split", "source:T -> R R", ARROW[1], meaning=Meaning.VIEW, detail=index_maps.split)
op("tt.join", "lhs:T rhs:T -> R", "$lhs $rhs : T -> R", meaning=Meaning.JOIN)
op("tt.cat", "lhs:T rhs:T -> R", "$lhs $rhs : T -> R", meaning=Meaning.CAT, placed=True)
op("gluon.set_auto_layout", *ARROW, meaning=Meaning.IDENTITY)

op("tt.reduce", "inputs*:_ -> _*", alike="inputs", meaning=Meaning.REDUCE)
op("tt.scan", "inputs*:T -> T*", alike="*", meaning=Meaning.SCAN, defaults={"reverse": False})
op(
    "tt.gather",
    "source:_ indices:_ -> _",
    "$source [ $indices ] : FUNCTION",
    alike="indices result",
    meaning=Meaning.GATHER,
)
op(
    "tt.histogram",
    "source:T mask?:bool(T) -> R",
    "$source $mask? : T -> R",
    meaning=Meaning.HISTOGRAM,
)
op(
    "tt.dot",
    "a:A b:B c:R -> R",
    "$a $b $c : A * B -> R",
    meaning=Meaning.DOT,
    enums=PRECISIONS,
    defaults=DOT_DEFAULTS,
)
op(
    "tt.dot_scaled",
    "a:A b:B c:R a_scale?:S b_scale?:U -> R",
    "$a < scale $a_scale > $b < scale $b_scale > $c : A S? * B U? -> R",
    meaning=Meaning.DOT,
    enums=SCALED_ENUMS,
    renamed={"a_elem_type": "lhs", "b_elem_type": "rhs"},
    defaults={"lhs_k_pack": True, "rhs_k_pack": True, "fastMath": False},
)

op(
    "tt.load",
    "ptr:P mask?:bool(P) other?:val(P) -> val(P)",
    "$ptr $mask? $other? : P",
    effect=Effect.READS_GLOBAL,
    meaning=Meaning.LOAD,
    defaults=_ACCESS_DEFAULTS,
)
_STORE = "ptr:P value:val(P) mask?:bool(P) ->"
op(
    "tt.store",
    _STORE,
    "$ptr $value $mask? : P",
    effect=Effect.WRITES_GLOBAL,
    meaning=Meaning.STORE,
    defaults=_ACCESS_DEFAULTS,
)
_ATOMIC = {"effect": Effect.GLOBAL, "alike": "*", "enums": ATOMIC_ENUMS}
op(
    "tt.atomic_rmw",
    "ptr:P value:val(P) mask?:bool(P) -> val(P)",
    "@atomic_rmw_op @sem @scope $ptr $value $mask? : FUNCTION",
    meaning=Meaning.ATOMIC_RMW,
    **_ATOMIC,
)
op(
    "tt.atomic_cas",
    "ptr:P expected:val(P) value:val(P) mask?:bool(P) -> val(P)",
    "@sem @scope $ptr $expected $value $mask? : FUNCTION",
    meaning=Meaning.ATOMIC_CAS,
    **_ATOMIC,
)
op(
    "tt.atomic_load",
    "ptr:P mask?:bool(P) -> val(P)",
    "@sem @scope $ptr $mask? : FUNCTION",
    **_ATOMIC,
)
op("tt.atomic_store", _STORE, "@sem @scope $ptr $value $mask? : P", **_ATOMIC)
op(
    "tt.atomic_poll",
    "ptr:P expected:T timeout?:i64 -> R",
    "@sem @scope $ptr $expected < timeout $timeout > : P T -> R",
    **_ATOMIC,
)
op("tt.assert", "condition:T ->", "$condition @message : T", effect=Effect.WRITES_GLOBAL)
op("tt.print", "values*:T ->", "@prefix < : $values* : T* >", effect=Effect.WRITES_GLOBAL)
op("tt.grid_dependency_wait grid_dependency_launch", effect=Effect.GLOBAL)
op(
    "tt.make_tensor_ptr",
    "base:_ shape*:i64 strides*:i64 offsets*:i32 -> P",
    "$base [ $shape* ] [ $strides* ] [ $offsets* ] : P:pointer",
    segments=lambda types: (1, *[len(types) // 3] * 3),
)
op("tt.advance", "ptr:P offsets*:i32 -> P", "$ptr [ $offsets* ] : P:pointer")

op(
    "tt.make_tensor_descriptor",
    "base:P shape*:i32 strides*:i64 -> D",
    "$base [ $shape* ] [ $strides* ] : P D",
    meaning=Meaning.MAKE_DESCRIPTOR,
    segments=lambda types: (1, len(types) // 2, len(types) // 2),
    enums={"padding": keywords("zero nan", 1)},
    defaults={"padding": "zero"},
)
op(
    "tt.descriptor_load",
    "descriptor:D indices*:i32 -> R",
    "$descriptor [ $indices* ] : D -> R",
    effect=Effect.READS_GLOBAL,
    meaning=Meaning.DESCRIPTOR_LOAD,
)
op(
    "tt.descriptor_gather",
    "descriptor:_ rows:_ column:i32 -> _",
    "$descriptor [ $rows $column ] : FUNCTION",
    effect=Effect.READS_GLOBAL,
    meaning=Meaning.DESCRIPTOR_LOAD,
)
op(
    "tt.descriptor_store descriptor_reduce",
    "descriptor:D value:T indices*:i32 ->",
    "@kind? $descriptor [ $indices* ] $value : D T",
    effect=Effect.GLOBAL,
    meaning=Meaning.DESCRIPTOR_STORE,
    enums=REDUCE_KINDS,
)
op(
    "tt.descriptor_scatter",
    "descriptor:D rows:X column:i32 value:T ->",
    "$descriptor [ $rows $column ] $value : D X I T",
    effect=Effect.GLOBAL,
    meaning=Meaning.DESCRIPTOR_STORE,
)
