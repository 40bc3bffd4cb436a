"""`arith`, `math` and `ub`."""

from verifier.ops import scalars
from verifier.ops.meanings import Meaning
from verifier.ops.spec import by_attribute, keywords, op


def elementwise(names: str, typing: str, *printed: str) -> None:
    """Ops that compute the scalar op of their own name."""
    dialect, _, rest = names.partition(".")
    for name in rest.split():
        meaning = {"meaning": Meaning.ELEMENTWISE, "detail": scalars.SCALARS[name]}
        op(f"{dialect}.{name}", typing, *printed, alike="*", **meaning)


UNARY = ("x:T -> T", "$x : T")
BINARY = ("lhs:T rhs:T -> T", "$lhs $rhs : T")
CAST = ("source:T -> R", "$source : T to R")
_COMPARISON = ("lhs:T rhs:T -> bool(T)", "@predicate $lhs $rhs : T")

op("arith.constant", "-> T", "@value : T", "@value T=i1", meaning=Meaning.CONSTANT)
op("ub.poison", "-> T", ": T", meaning=Meaning.POISON)
elementwise(
    "arith.addi subi muli andi ori xori maxsi minsi maxui minui divsi divui remsi remui ceildivsi"
    " ceildivui floordivsi shli shrsi shrui addf subf mulf divf remf maximumf minimumf maxnumf"
    " minnumf",
    *BINARY,
)
elementwise("arith.negf", *UNARY)
elementwise("arith.extsi extui trunci extf sitofp uitofp fptosi fptoui bitcast", *CAST)
elementwise("arith.truncf", CAST[0], "$source @roundingmode? : T to R")
op("arith.index_cast", *CAST, alike="*", meaning=Meaning.ELEMENTWISE, detail=scalars.SIGN_EXTEND)
op("arith.index_castui", *CAST, alike="*", meaning=Meaning.ELEMENTWISE, detail=scalars.ZERO_EXTEND)
op(
    "arith.cmpi",
    *_COMPARISON,
    meaning=Meaning.ELEMENTWISE,
    detail=by_attribute("predicate", scalars.INTEGER_PREDICATES),
    enums={"predicate": keywords("eq ne slt sle sgt sge ult ule ugt uge")},
)
op(
    "arith.cmpf",
    *_COMPARISON,
    meaning=Meaning.ELEMENTWISE,
    detail=by_attribute("predicate", scalars.FLOAT_PREDICATES),
    enums={
        "predicate": keywords("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")
    },
)
op(
    "arith.select",
    "condition:C then:T otherwise:T -> T",
    "$condition $then $otherwise : C T",
    "$condition $then $otherwise : T C=i1",
    alike="*",
    meaning=Meaning.SELECT,
)
op("arith.mului_extended mulsi_extended", "lhs:T rhs:T -> T T", BINARY[1])

elementwise(f"math.absi absf rsqrt erf {scalars.NUMPY_FUNCTIONS}", *UNARY)
elementwise("math.powf copysign", *BINARY)
elementwise("math.fma", "a:T b:T c:T -> T", "$a $b $c : T")
op("math.acos asin atan cbrt cosh sinh erfc round roundeven ctlz cttz ctpop", *UNARY)
