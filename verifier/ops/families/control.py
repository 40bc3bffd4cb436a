"""Modules, functions, control flow, warp specialisation, asserts and prints."""

from typing import Any

from verifier.ir.module import Form
from verifier.ops.families.syntax import TERMINATOR
from verifier.ops.meanings.control_flow import (
    Assert,
    Assume,
    Branch,
    Call,
    Condition,
    Container,
    For,
    Fork,
    ForkInScope,
    Function,
    If,
    Inline,
    Print,
    While,
    Yield,
)
from verifier.ops.signature import operands, optional
from verifier.ops.spec import AS_IF_UNKNOWN, Effect, op

_FUNCTION = "@sym_visibility? @sym_name:symbol ( PARAMETERS ) < -> RETURNS > < {} >"
_BODY: dict[str, Any] = {
    "meaning": Function(),
    "isolated": 0,
    "ends_in": ("tt.return func.return llvm.return",),
}
_CALL = ("arguments*:_ -> _*", "@callee:symbol ( $arguments* ) : FUNCTION")


def _call(form: Form) -> Call:
    return Call(form.attributes.get("callee", ""))


def _branch(form: Form) -> Branch:
    arguments = operands(form, "taken"), operands(form, "not_taken")
    return Branch(optional(form, "condition"), arguments)


MODULE = op("builtin.module", "->", "@sym_name:symbol? {}", meaning=Container(), isolated=0)
FUNC_FUNC = op("func.func", "->", _FUNCTION, **_BODY)
TRITON_FUNC = op("tt.func", "->", _FUNCTION, **_BODY)
LLVM_FUNC = op("llvm.func", "->", f"FLAGS {_FUNCTION}", **_BODY)
op("func.call", *_CALL, meaning=_call, reads="callee", effect=Effect.ANY)
op("tt.call", *_CALL, meaning=_call, reads="callee", effect=Effect.ANY)
op("func.return", *TERMINATOR, meaning=Yield())
op("llvm.return", *TERMINATOR, meaning=Yield())
TRITON_RETURN = op(
    "tt.return reduce.return scan.return map_elementwise.return", *TERMINATOR, meaning=Yield()
)

YIELD = op("scf.yield", *TERMINATOR, meaning=Yield())
_YIELDS = (YIELD.name,)
CONDITION = op(
    "scf.condition",
    "condition:i1 values*:T ->",
    "( $condition ) < $values* : T* >",
    meaning=Condition(),
)
_LOOP = (
    "@unsignedCmp:unsigned? ^I = $lower to $upper step $step < iter_args ( ^T=$inits ) -> (T*) >"
)
FOR = op(
    "scf.for",
    "lower:I upper:I step:I inits*:T -> T*",
    f"{_LOOP} : I {{}}",
    f"{_LOOP} I=index {{}}",
    meaning=lambda form: For(is_unsigned="unsignedCmp" in form.attributes),
    reads="unsignedCmp",
    ends_in=_YIELDS,
)
IF = op(
    "scf.if",
    "condition:i1 -> T*",
    "$condition < -> (T*) > {} < else {} >",
    meaning=If(),
    reads="hivm.unlikely_condition",
    ends_in=_YIELDS,
)
WHILE = op(
    "scf.while",
    "inits*:T -> R*",
    "< ( ^T=$inits ) > : ( T* ) -> (R*) {} do {}",
    meaning=While(),
    ends_in=(CONDITION.name, YIELD.name),
)
op(
    "scf.execute_region",
    "-> T*",
    "< -> (T*) > @no_inline:no_inline? {}",
    meaning=Inline(),
    ends_in=_YIELDS,
)
op("cf.br", "taken*:T ->", "SUCCESSOR < ( $taken* : T* ) >", meaning=_branch)
op(
    "cf.cond_br",
    "condition:i1 taken*:T not_taken*:U ->",
    "$condition SUCCESSOR < ( $taken* : T* ) > SUCCESSOR < ( $not_taken* : U* ) >",
    meaning=_branch,
)
op("ttg.mask", "condition:i1 -> T*", **AS_IF_UNKNOWN)

WARP_SPECIALIZE = op(
    "ttg.warp_specialize",
    "captures*:T -> R*",
    "( $captures* ) default {} < partition ( PARAMETERS ) num_warps ( @partitionNumWarps* ) {} >*"
    " : ( T* ) -> (R*)",
    meaning=lambda form: Fork(form.attributes.get("partitionNumWarps")),
    reads="partitionNumWarps",
    isolated=1,
    ends_in=("ttg.warp_yield", "ttg.warp_return"),
    effect=Effect.ANY,
)
PARTITIONS = op("ttg.warp_specialize.partitions", "captures*:_ ->", isolated=0)
WARP_YIELD = op("ttg.warp_yield warp_return mask.return", *TERMINATOR, meaning=Yield())
# Triton 3.5 does not print the types of its results.
WARP_GROUP = op(
    "nvws.warp_group",
    "-> _*",
    "< partition num_warps ( @numWarps* ) {} >* < -> (OUTPUTS*) >",
    meaning=ForkInScope(),
    reads="numWarps",
    effect=Effect.ANY,
)
op("nvws.warp_group.yield warp_group.return", *TERMINATOR, meaning=Yield())

op(
    "llvm.intr.assume",
    "condition:i1 ->",
    "$condition : T",
    meaning=Assume(),
    defaults={"op_bundle_sizes": (), "op_bundle_tags": ()},
)
op(
    "tt.assert",
    "condition:T ->",
    "$condition @message : T",
    meaning=lambda form: Assert(str(form.attributes.get("message"))),
    may_stop=True,
    effect=Effect.WRITES_GLOBAL,
)
op(
    "tt.print",
    "values*:T ->",
    "@prefix < : $values* : T* >",
    meaning=lambda form: Print(str(form.attributes.get("prefix"))),
    effect=Effect.WRITES_GLOBAL,
)
