"""One side of a rewrite rule as a kernel that stores its value."""

from __future__ import annotations

from collections.abc import Mapping

from verifier.ir.types import ScalarType
from verifier.ops import scalars
from verifier.prover.kernel import heads
from verifier.prover.kernel.terms import Term, is_integer, width_of


def kernel_storing(root: Term, values: Mapping[Term, int | None]) -> str:
    """`values` has the bits of each variable, or None for poison."""
    lines: list[str] = []

    def name_of(term: Term) -> str:
        text = _op(term, values, [name_of(arg) for arg in term.args])
        lines.append(f"    %{len(lines)} = {text}\n")
        return f"%{len(lines) - 1}"

    result, type_ = name_of(root), root.head.type
    if not is_integer(type_):  # `verify` takes the two zeros for equal floats, but not their bits
        lines.append(f"    %bits = arith.bitcast {result} : {type_} to i{width_of(type_)}\n")
        result, type_ = "%bits", ScalarType(f"i{width_of(type_)}")
    pointer = f"!tt.ptr<{type_}>"
    return (
        f"module {{\n  tt.func public @rule(%out: {pointer}) {{\n{''.join(lines)}"
        f"    tt.store %out, {result} : {pointer}\n    tt.return\n  }}\n}}\n"
    )


def _op(term: Term, values: Mapping[Term, int | None], operands: list[str]) -> str:
    head, type_, listed = term.head, term.head.type, ", ".join(operands)
    if isinstance(head, heads.Scalar):
        source = term.args[0].head.type
        if head.op in scalars.INTEGER_PREDICATES.values():
            return f"arith.cmpi {head.op.name}, {listed} : {source}"
        typing = type_ if source is type_ else f"{source} to {type_}"
        return f"arith.{head.op.name} {listed} : {typing}"
    if isinstance(head, heads.Select):
        return f"arith.select {listed} : {type_}"
    bits = head.bits if isinstance(head, heads.Constant) else values[term]
    if bits is None:
        return f"ub.poison : {type_}"
    if width_of(type_) == 1:
        return f"arith.constant {'true' if bits else 'false'}"
    return f"arith.constant {bits if is_integer(type_) else f'0x{bits:X}'} : {type_}"
