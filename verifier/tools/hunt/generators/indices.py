"""Integer expressions, signed ones too, and the conditions and masks made from them."""

from __future__ import annotations

from verifier.tools.hunt.generators.writer import I32, SCALAR, Type, Writer

_COMPARISONS = ("<", "<", "<=", ">", ">=", "==", "!=")
_CONSTANTS = (1, 2, 2, 3, 4, 4, 4, 7, 8, 8, 16, 16, 16, 32, 64)


def scalar(w: Writer) -> str:
    """A scalar that is not known at compile time."""
    return w.rng.choice([w.count(), w.count(), f"{w.lang}.program_id(0)", *w.counters * 3])


def expression(w: Writer, type_: Type, depth: int) -> str:
    """An `int32` that broadcasts to the type. No divisor is 0, and no shift is out of range."""
    rng = w.rng
    if depth == 0:
        return w.axis(type_, rng.randrange(len(type_.shape))) if type_.shape else scalar(w)
    first, constant = expression(w, type_, depth - 1), rng.choice(_CONSTANTS)
    kind = rng.choice(["constant"] * 5 + ["scalar"] * 2 + ["pair", "pair", "call", "where", "cast"])
    if kind == "constant":
        if (
            operator := rng.choice(
                ["+", "-", "-", "*", "//", "//", "%", "%", "&", "|", "^", "<<", ">>", "from"]
            )
        ) == "from":
            return f"({constant} - {first})"
        constant = rng.randint(1, 3) if operator in ("<<", ">>") else constant
        is_negated = operator in ["*", "//", "%", "&"] and w.chance(0.15)
        return f"({first} {operator} {-constant if is_negated else constant})"
    if kind == "scalar":
        return f"({first} {rng.choice('++-*')} {scalar(w)}{f' * {constant}' * w.chance(0.6)})"
    if kind == "cast":
        through = rng.choice(["int8", "uint8", "int16", "int64", "uint32"])
        return f"({first}.to({w.lang}.{through}) + {constant}).to({w.lang}.int32)"
    second = expression(w, type_, rng.randrange(depth))
    if kind == "pair":
        operator = rng.choice(["+", "+", "-", "*", "&", "|", "^", "//", "%"])
        divides = operator in ("//", "%")
        return f"({first} {operator} {f'(({second} & 7) + 1)' if divides else second})"
    second = rng.choice([second, str(constant)])
    if kind == "call":
        return f"{w.lang}.{rng.choice(['minimum', 'maximum'])}({first}, {second})"
    return f"{w.lang}.where({comparison(w, type_)}, {first}, {second})"


def comparison(w: Writer, type_: Type) -> str:
    """A mask that broadcasts to the type, computed from indices alone."""
    first = expression(w, type_, w.rng.choice([0, 0, 1, 1, 2]))
    bounds = [w.count(), f"{w.count()} * 16", w.rng.choice([0, *_CONSTANTS])]
    second = w.rng.choice([*bounds, expression(w, type_, 0)])
    return f"({first} {w.rng.choice(_COMPARISONS)} {second})"


def condition(w: Writer, type_: Type = SCALAR) -> str:
    """A mask that broadcasts to the type, which may depend on data."""
    if w.chance(0.25):
        return f"({w.value(type_.of(I32))} {w.rng.choice(_COMPARISONS)} {w.rng.randint(0, 2)})"
    if w.chance(0.2):
        return f"({comparison(w, type_)} {w.rng.choice('&&|')} {comparison(w, type_)})"
    return comparison(w, type_)


def index_arithmetic(w: Writer, type_: Type) -> str | None:
    if type_.element.bits < 32 and type_.element.is_float and w.chance(0.8):
        return None
    terms = [expression(w, type_, depth) for depth in (w.rng.randint(1, 4), 1)]
    texts = [
        f"({w.full(type_.of(I32), 0)} + {term}).to({w.dtype(type_.element)})" for term in terms
    ]
    return w.define(type_, *texts)
