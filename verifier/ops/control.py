"""Modules, functions and control flow: `builtin`, `func`, `scf` and `cf`."""

from verifier.ops.meanings import Meaning
from verifier.ops.spec import Effect, op

TERMINATOR = ("values*:T ->", "< $values* : T* >")
FUNCTION = "@sym_visibility? @sym_name:symbol ( PARAMETERS ) < -> RETURNS > < {} >"
CALL = ("arguments*:_ -> _*", "@callee:symbol ( $arguments* ) : FUNCTION")

op("builtin.module", "->", "@sym_name:symbol? {}", isolated=0)
op("func.func", "->", FUNCTION, isolated=0, meaning=Meaning.FUNCTION)
op("llvm.func", "->", f"FLAGS {FUNCTION}", isolated=0, meaning=Meaning.FUNCTION)
op("func.return", *TERMINATOR, meaning=Meaning.YIELD)
op("llvm.return", *TERMINATOR, meaning=Meaning.YIELD)
op("func.call", *CALL, effect=Effect.ANY, meaning=Meaning.CALL)
op("builtin.unrealized_conversion_cast", "inputs*:T -> R*", "< $inputs* : T* > to R*", placed=True)
op("llvm.intr.assume", "condition:i1 ->", "$condition : T", meaning=Meaning.ASSUME)
op("gpu.barrier", effect=Effect.ANY, meaning=Meaning.FENCE)

op("scf.yield", *TERMINATOR, meaning=Meaning.YIELD)
op(
    "scf.condition",
    "condition:i1 values*:T ->",
    "( $condition ) < $values* : T* >",
    meaning=Meaning.CONDITION,
)
_LOOP = (
    "@unsignedCmp:unsigned? ^I = $lower to $upper step $step < iter_args ( ^T=$inits ) -> (T*) >"
)
op(
    "scf.for",
    "lower:I upper:I step:I inits*:T -> T*",
    f"{_LOOP} : I {{}}",
    f"{_LOOP} I=index {{}}",
    meaning=Meaning.FOR,
)
op(
    "scf.if",
    "condition:i1 -> T*",
    "$condition < -> (T*) > {} < else {} >",
    meaning=Meaning.IF,
)
op(
    "scf.while",
    "inits*:T -> R*",
    "< ( ^T=$inits ) > : ( T* ) -> (R*) {} do {}",
    meaning=Meaning.WHILE,
)
op(
    "scf.execute_region",
    "-> T*",
    "< -> (T*) > @no_inline:no_inline? {}",
    meaning=Meaning.INLINE_REGION,
)

op("cf.br", "taken*:T ->", "SUCCESSOR < ( $taken* : T* ) >", meaning=Meaning.BRANCH)
op(
    "cf.cond_br",
    "condition:i1 taken*:T not_taken*:U ->",
    "$condition SUCCESSOR < ( $taken* : T* ) > SUCCESSOR < ( $not_taken* : U* ) >",
    meaning=Meaning.BRANCH,
)
