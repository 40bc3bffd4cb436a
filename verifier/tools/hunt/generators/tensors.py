"""Arithmetic, views, reductions and scans."""

from __future__ import annotations

from math import prod

from verifier.tools.hunt.generators.indices import condition
from verifier.tools.hunt.generators.shapes import factors
from verifier.tools.hunt.generators.writer import (
    BF16,
    ELEMENTS,
    F8,
    F16,
    F32,
    I16,
    I32,
    MOST_ELEMENTS,
    Type,
    Writer,
)

_SAME_WIDTH = {I32: F32, I16: F16}


def combined(w: Writer, type_: Type, first: str, second: str) -> str:
    """Two values under one of the operators of their type."""
    operators = ["+", "+", "+", "-", "*", "maximum", "minimum"]
    operator = w.rng.choice(operators + ["^", "&", "|"] * (not type_.element.is_float))
    if not operator.isalpha():
        return f"{first} {operator} {second}"
    cast = f".to({w.dtype(BF16)})" * (type_.element == BF16)  # which is compared as float32
    return f"{w.lang}.{operator}({first}, {second}){cast}"


def constant(w: Writer, type_: Type) -> str:
    return w.define(type_, w.full(type_, w.rng.choice([0, 0, 1, 2, -1])))


def binary(w: Writer, type_: Type) -> str:
    first, second = w.value(type_), w.value(type_)
    return w.define(type_, combined(w, type_, first, second), first, second)


def unary(w: Writer, type_: Type) -> str:
    operand, forms = w.value(type_), ["-{x}", "{lang}.abs({x})", "{x} * 2", "{x} + 1"]
    forms += ["{lang}.exp({x})"] * (type_.element == F32)
    forms += ["{x} // 4", "{x} % 8", "{x} >> 1", "~{x}"] * (not type_.element.is_float)
    return w.define(type_, w.rng.choice(forms).format(x=operand, lang=w.lang), operand)


def select(w: Writer, type_: Type) -> str:
    first, second = w.value(type_), w.value(type_)
    mask = condition(w, type_) if w.chance(0.7) else condition(w)
    return w.define(type_, f"{w.lang}.where({mask}, {first}, {second})", first, second)


def cast(w: Writer, type_: Type) -> str:
    """A float becomes an integer only by its bits or its sign, since it may be out of range."""
    source, options = w.rng.choice(ELEMENTS), ""
    if type_.element in _SAME_WIDTH and w.chance(0.15):
        source, options = _SAME_WIDTH[type_.element], ", bitcast=True"
    operand = w.value(type_.of(source))
    if source.is_float and type_.element.is_float and source.bits < 64 and w.chance(0.2):
        operand += f".to({w.dtype(F8)}).to({w.dtype(F16)})"
    if source.is_float and not type_.element.is_float and not options:
        operand = f"({operand} > 0)"
    return w.define(type_, f"{operand}.to({w.dtype(type_.element)}{options})")


def broadcast(w: Writer, type_: Type) -> str | None:
    if not type_.shape:
        return None
    dim = w.rng.randrange(len(type_.shape))
    shape = type_.shape[:dim] + type_.shape[dim + 1 :]
    layout = w.constant(f"gl.SliceLayout({dim}, {type_.layout}.value)") * bool(
        type_.layout and shape
    )
    thin, whole = w.value(Type(shape, type_.element, layout)), w.value(type_)
    thin = f"{w.lang}.expand_dims({thin}, {dim})" if shape else thin
    return w.define(type_, combined(w, type_, whole, thin), whole)


def transpose(w: Writer, type_: Type) -> str | None:
    if (rank := len(type_.shape)) < 2:
        return None
    order = [1, 0] if rank == 2 else w.rng.sample(range(rank), rank)
    operand = w.operand([type_.shape[order.index(d)] for d in range(rank)], type_.element)
    return w.define(type_, f"{w.lang}.permute({operand}, {order})", converts=True)


def reshape(w: Writer, type_: Type) -> str | None:
    if not type_.shape:
        return None
    operand = w.operand(factors(w.rng, prod(type_.shape), w.rng.randint(1, 3)), type_.element)
    start = f"{w.lang}.reshape({operand}, {list(type_.shape)}"
    if not w.is_gluon and w.chance(0.15):
        return w.define(type_, f"{start}, can_reorder=True)", f"{start})")
    return w.define(type_, f"{start})", converts=True)


def join(w: Writer, type_: Type) -> str | None:
    if not type_.shape or type_.shape[dim := w.rng.randrange(len(type_.shape))] == 1:
        return None
    half = w.type([size >> (d == dim) for d, size in enumerate(type_.shape)], type_.element)
    halves = f"{w.value(half)}, {w.value(half)}"
    if not w.is_gluon and w.chance(0.3):
        is_free = len(half.shape) == 1 and w.chance(0.5)
        return w.define(
            type_, f"tl.cat({halves}, {'can_reorder=True' if is_free else f'dim={dim}'})"
        )
    return w.define(type_, f"{w.lang}.join({halves}).reshape({list(type_.shape)})", converts=True)


def split(w: Writer, type_: Type) -> str | None:
    if not type_.shape or 2 * prod(type_.shape) > MOST_ELEMENTS:
        return None
    shape, rank = list(type_.shape), len(type_.shape)
    if w.is_gluon:  # where a thread must hold both halves
        pairs = f"gl.join({w.value(type_)}, {w.value(type_)})"
    elif w.chance(0.5):
        pairs = f"{w.operand([*shape[:-1], 2 * shape[-1]], type_.element)}.reshape({[*shape, 2]})"
    else:
        whole = w.operand([*shape[:-1], 2 * shape[-1]], type_.element)
        order = [*range(rank - 1), rank, rank - 1]
        pairs = f"{whole}.reshape({[*shape[:-1], 2, shape[-1]]}).permute({order})"
    halves = w.name("halves")
    w.assign(halves, f"{w.lang}.split({pairs})")
    names = [w.define(type_, f"{halves}[{n}]", converts=True) for n in range(2)]
    return w.define(type_, combined(w, type_, *names), *names)


def reduction(w: Writer, type_: Type) -> str | None:
    room = MOST_ELEMENTS // prod(type_.shape)
    if room < 2 or len(type_.shape) > 2:
        return None
    dim = w.rng.choice([len(type_.shape), w.rng.randint(0, len(type_.shape))])
    size = min(room, 1 << w.rng.randint(1, 8))
    kinds, source = ["sum", "sum", "max", "min"], type_.element
    kinds += ["xor_sum"] * (not source.is_float)
    kind = w.rng.choice(kinds + ["argmax", "argmin"] * (source == I32 and not w.is_gluon))
    source = w.rng.choice([F32, I32]) if kind.startswith("arg") else source
    operand = w.operand([*type_.shape[:dim], size, *type_.shape[dim:]], source)
    text = f"{w.lang}.{kind}({operand}, {dim}).to({w.dtype(type_.element)})"
    return w.define(type_, text, converts=True)


def scan(w: Writer, type_: Type) -> str | None:
    if not type_.shape:
        return None
    operand = w.operand(type_.shape, type_.element, is_blocked=True)  # no other is lowered
    dim, kind = w.rng.randrange(len(type_.shape)), w.rng.choice(["cumsum", "cumsum", "cumprod"])
    text = f"{w.lang}.{kind}({operand}, {dim}, {w.chance(0.3)}).to({w.dtype(type_.element)})"
    return w.define(type_, text, operand, converts=True)


def gather(w: Writer, type_: Type) -> str | None:
    if not type_.shape:
        return None
    dim, size = w.rng.randrange(len(type_.shape)), 1 << w.rng.randint(1, 5)
    shape = [size if d == dim else other for d, other in enumerate(type_.shape)]
    if prod(shape) > MOST_ELEMENTS:
        return None
    source, places = w.operand(shape, type_.element), w.value(type_.of(I32))
    return w.define(type_, f"{w.lang}.gather({source}, {places} & {size - 1}, {dim})")


def histogram(w: Writer, type_: Type) -> str | None:
    if len(type_.shape) != 1 or not 2 <= (bins := type_.shape[0]) <= 256:
        return None
    keys = w.type([1 << w.rng.randint(3, 9)], I32)
    start = f"{w.lang}.histogram({w.value(keys)} & {bins - 1}, {bins}"
    end = f"{f', layout={type_.layout}' * w.is_gluon}).to({w.dtype(type_.element)})"
    mask = f", mask={condition(w, keys)}" if w.chance(0.5) else ""
    return w.define(type_, start + mask + end, start + end)


def pair_fold(w: Writer, type_: Type) -> str | None:
    """A scan of two operands by a combiner that does not commute, or a reduction of two."""
    if not type_.shape or type_.element not in (I32, F32) or prod(type_.shape) > 1024:
        return None
    name, decorator = w.name("combine"), "gluon" if w.is_gluon else "triton"
    is_scan, dim = len(type_.shape) == 3 or w.chance(0.6), w.rng.randrange(len(type_.shape))
    results = "a * c, b * c + d" if is_scan else f"{w.lang}.maximum(a, c), b + d"
    w.definitions[name] = f"\n@{decorator}.jit\ndef {name}(a, b, c, d):\n    return {results}"
    shape = type_.shape if is_scan else (*type_.shape[:dim], 4, *type_.shape[dim:])
    source = w.type(shape, type_.element, is_blocked=is_scan)
    fold = "associative_scan" if is_scan else "reduce"
    text = f"{w.lang}.{fold}(({w.value(source)}, {w.value(source)}), {dim}, {name})"
    return w.define(type_, f"{text}[{w.rng.randrange(2)}]", converts=True)


def flags(w: Writer, type_: Type) -> str | None:
    """Booleans that are computed in one shape, and used in another."""
    if not type_.shape:
        return None
    source = w.type(factors(w.rng, prod(type_.shape), w.rng.randint(1, 3)), type_.element)
    mask = f"({w.value(source)} > 0).reshape({list(type_.shape)})"
    mask = f"gl.convert_layout({mask}, {type_.layout})" if w.is_gluon else mask
    first, second = w.value(type_), w.value(type_)
    return w.define(type_, f"{w.lang}.where({mask}, {first}, {second})", first, second)


def flip(w: Writer, type_: Type) -> str | None:
    if w.is_gluon or not type_.shape or not 2 <= type_.shape[-1] <= 8:
        return None
    operand, last = w.value(type_), len(type_.shape) - 1
    return w.define(type_, f"tl.{w.rng.choice(['flip', 'sort'])}({operand}, {last})", operand)
