"""The rules of the simplifier. `layoutcheck prove` has Z3 prove each of them, poison included.

    "select(b, x, x) => x"

`a = b` says that the two sides are equal, and poison together. `a => b` says that b refines a: it
drops a variable, and so may have a value where a is poison. The simplifier applies such a rule only
if what it drops is never poison; otherwise only the before may be rewritten by it.

`c` and `d` stand for constants, and any other letter for any term. `identity` is the neutral
operand of the op that it stands in. No rule matches an op that has a flag.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from verifier.ir.types import Type
from verifier.ops.scalars import FLOAT_PREDICATES, SCALARS
from verifier.prover.kernel.floats import is_understood
from verifier.prover.kernel.terms import width_of


class Rewrite(NamedTuple):
    """One rule of the simplifier.

    `when` takes the type of the result and that of `x`, and says whether the rule applies.
    """

    family: str
    text: str
    when: Callable[[Type | None, Type | None], bool] | None = None


def _same(result: Type | None, x: Type | None) -> bool:
    return result is x


def _wider(result: Type | None, x: Type | None) -> bool:
    return width_of(result) > width_of(x)


def _narrower(result: Type | None, x: Type | None) -> bool:
    return width_of(result) < width_of(x)


def _from_small(result: Type | None, x: Type | None) -> bool:
    """Z3 takes a minute to prove a conversion to floats at all widths."""
    return width_of(x) in (1, 8, 16) and is_understood(result)


def _between_floats(compare: Callable[[Type | None, Type | None], bool]) -> Callable[..., bool]:
    return lambda result, x: is_understood(result) and is_understood(x) and compare(result, x)


def _each(family: str, text: str, ops: str) -> Iterator[Rewrite]:
    return (Rewrite(family, text.replace("op", op)) for op in ops.split())


_WITH_IDENTITY = " ".join(name for name, op in SCALARS.items() if op.identity)
_IDEMPOTENT = " ".join(name for name, op in SCALARS.items() if op.idempotent)
_ASSOCIATIVE = " ".join(name for name, op in SCALARS.items() if op.identity and op.domain == "int")
_TRUE_OF_NAN = " ".join(op.name for name, op in FLOAT_PREDICATES.items() if name[0] in "ut")
_FALSE_OF_NAN = " ".join(op.name for name, op in FLOAT_PREDICATES.items() if name[0] in "of")

REWRITES: tuple[Rewrite, ...] = (
    *_each("identity", "op(x, identity) = x", _WITH_IDENTITY),
    *_each("identity", "op(x, 0) = x", "subi shli shrsi shrui addptr"),
    *_each("identity", "op(x, 1) = x", "divsi divui ceildivsi ceildivui floordivsi"),
    Rewrite("identity", "subf(x, 0.0) = x"),
    Rewrite("identity", "divf(x, 1.0) = x"),
    *_each("identity", "op(x, x) = x", _IDEMPOTENT),
    # Constants gather in the last operand.
    Rewrite("constants", "subi(x, c) = addi(x, muli(c, -1))"),
    *_each("constants", "op(op(x, c), d) = op(x, op(c, d))", _ASSOCIATIVE),
    # Every comparison of integers becomes "less than" or "equal".
    *(Rewrite("comparison", f"{s}gt(x, y) = {s}lt(y, x)") for s in "su"),
    *(Rewrite("comparison", f"{s}le(x, y) = xori({s}lt(y, x), true)") for s in "su"),
    *(Rewrite("comparison", f"{s}ge(x, y) = xori({s}lt(x, y), true)") for s in "su"),
    Rewrite("comparison", "ne(x, y) = xori(eq(x, y), true)"),
    Rewrite("cancellation", "muli(x, 0) => 0"),
    Rewrite("cancellation", "andi(x, 0) => 0"),
    Rewrite("cancellation", "ori(x, -1) => -1"),
    *_each("cancellation", "op(x, 1) => 0", "remsi remui"),
    *_each("cancellation", "op(x, x) => 0", "subi xori slt ult"),
    Rewrite("cancellation", "eq(x, x) => true"),
    Rewrite("cancellation", "subi(addi(x, y), y) => x"),
    Rewrite("cancellation", "xori(xori(x, y), y) => x"),
    *_each("cancellation", "op(x, nan) => true", _TRUE_OF_NAN),
    *_each("cancellation", "op(nan, x) => true", _TRUE_OF_NAN),
    *_each("cancellation", "op(x, nan) => false", _FALSE_OF_NAN),
    *_each("cancellation", "op(nan, x) => false", _FALSE_OF_NAN),
    Rewrite("negation", "negf(negf(x)) = x"),
    *_each("negation", "op(negf(x), negf(y)) = op(x, y)", "mulf divf"),
    Rewrite("negation", "addf(x, negf(y)) = subf(x, y)"),
    Rewrite("negation", "subf(x, negf(y)) = addf(x, y)"),
    *(Rewrite("cast", f"{op}(x) = x", _same) for op in ("extsi", "extui", "bitcast")),
    # An `index_cast` is read as an extension, even where it narrows.
    *(Rewrite("cast", f"{op}(x) = trunci(x)", _narrower) for op in ("extsi", "extui")),
    *_each("cast", "op(op(x)) = op(x)", "extsi extui trunci bitcast extf"),
    *(Rewrite("cast", f"trunci({op}(x)) = x", _same) for op in ("extsi", "extui")),
    *(Rewrite("cast", f"trunci({op}(x)) = {op}(x)", _wider) for op in ("extsi", "extui")),
    *(Rewrite("cast", f"trunci({op}(x)) = trunci(x)", _narrower) for op in ("extsi", "extui")),
    Rewrite("cast", "sitofp(extsi(x)) = sitofp(x)", _from_small),
    *(Rewrite("cast", f"{s}itofp(extui(x)) = uitofp(x)", _from_small) for s in "su"),
    Rewrite("cast", "truncf(extf(x)) = x", _same),
    Rewrite("cast", "truncf(extf(x)) = extf(x)", _between_floats(_wider)),
    Rewrite("cast", "truncf(extf(x)) = truncf(x)", _between_floats(_narrower)),
    Rewrite("select", "select(true, x, y) = x"),
    Rewrite("select", "select(false, x, y) = y"),
    Rewrite("select", "select(b, x, x) => x"),
    Rewrite("select", "select(xori(b, true), x, y) = select(b, y, x)"),
    Rewrite("select", "select(b, select(b, x, y), z) = select(b, x, z)"),
    Rewrite("select", "select(b, x, select(b, y, z)) = select(b, x, z)"),
    Rewrite("select", "select(b, true, false) = b"),
    Rewrite("select", "select(b, false, true) = xori(b, true)"),
)
