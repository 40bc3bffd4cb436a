"""Matrix products, alone and in the loops that the pipeliners and warp specialisation work on."""

from __future__ import annotations

from verifier.tools.hunt.generators import gluon_layouts, memory
from verifier.tools.hunt.generators.control import carried, maybe_store, write_loop
from verifier.tools.hunt.generators.indices import condition
from verifier.tools.hunt.generators.tensors import combined
from verifier.tools.hunt.generators.writer import (
    BF16,
    F8,
    F16,
    F32,
    I8,
    I32,
    U8,
    Element,
    Type,
    Writer,
)
from verifier.tools.hunt.kernels import Statement


def _fits(type_: Type) -> bool:
    return len(type_.shape) in (2, 3) and type_.element in (F32, I32) and min(type_.shape[-2:]) >= 4


def _factor(w: Writer, type_: Type, uses_descriptors: bool) -> str:
    """An operand of a product: mostly a tile as it lies in memory, or its transpose."""
    if type_.element != F8 and w.chance(0.2):
        return w.value(type_)
    if type_.element in (F16, BF16) and _fits(type_.of(F32)) and w.fuel > 0 and w.chance(0.12):
        w.fuel -= 1
        inner = w.define(type_.of(F32), _product(w, type_.of(F32), "None", uses_descriptors))
        return f"{inner}.to({w.dtype(type_.element)})"
    is_transposed = len(type_.shape) == 2 and w.chance(0.25)
    stored = type_._replace(shape=type_.shape[::-1]) if is_transposed else type_
    if type_.element in (F16, BF16) and w.chance(0.1):
        stored = stored.of(w.rng.choice([I8, F32]))
    scope = dict(w.scope)
    tile = (uses_descriptors and memory.descriptor_load(w, stored)) or memory.load(w, stored)
    w.scope = scope if type_.element == F8 else w.scope  # no arithmetic takes 8-bit floats
    cast = f".to({w.dtype(type_.element)})" * (stored.element != type_.element)
    return tile + cast + ".T" * is_transposed


def _elements(w: Writer, type_: Type) -> Element:
    floats = [F16, F16, F16, F16, BF16, F32] + [F8] * w.features.has_fp8
    return I8 if type_.element == I32 else w.rng.choice(floats)


def _product(w: Writer, type_: Type, addend: str, uses_descriptors: bool) -> str:
    """The text of a product that is added to `addend`, which may be `None`."""
    *batch, rows, columns = type_.shape
    element = _elements(w, type_)
    depth = w.rng.choice([32, 64] if element.bits == 8 else [16, 32, 32, 64])
    if element != I8 and not batch and min(rows, columns) >= 16 and w.chance(0.08):
        return _scaled_product(w, type_, addend)
    left = _factor(w, Type((*batch, rows, depth), element), uses_descriptors)
    right = _factor(w, Type((*batch, depth, columns), element), uses_descriptors)
    precision = f", input_precision='{w.rng.choice(w.features.precisions)}'" * (element == F32)
    precision += ", out_dtype=tl.int32" * (element == I8)
    return f"tl.dot({left}, {right}, {addend}{precision})"


def _scaled_product(w: Writer, type_: Type, addend: str) -> str:
    depth, scope, sides = w.rng.choice([64, 128]), dict(w.scope), []
    for side, size in enumerate(type_.shape):
        kind = w.rng.choice(["e2m1", "e4m3", "e5m2", "bf16"][: 3 + side])
        shape = (size, depth // 2 if kind == "e2m1" else depth)
        tile = memory.load(w, Type(shape[::-1] if side else shape, BF16 if kind == "bf16" else U8))
        scale = "None" if kind == "bf16" else memory.load(w, Type((size, depth // 32), U8))
        sides.append(f"{tile}, {scale}, '{kind}'")
    w.scope = scope
    return f"tl.dot_scaled({', '.join(sides)}, {addend})"


def dot(w: Writer, type_: Type) -> str | None:
    if not _fits(type_):
        return None
    if w.is_gluon:
        return _gluon_dot(w, type_)
    addend = w.value(type_) if w.chance(0.4) else "None"
    return w.define(type_, _product(w, type_, addend, w.chance(0.2)))


def _gluon_dot(w: Writer, type_: Type) -> str | None:
    if len(type_.shape) != 2 or type_.element != F32 or w.threads.ctas > 1:
        return None
    (rows, columns), depth = type_.shape, w.rng.choice([32, 64])
    parent = w.constant(gluon_layouts.matrix(w.rng, w.features.matrix_layouts[0], w.threads))
    width = w.rng.choice(w.features.k_widths)
    operands = [
        w.value(Type(shape, F16, w.constant(f"gl.DotOperandLayout({n}, {parent}.value, {width})")))
        for n, shape in enumerate([(rows, depth), (depth, columns)])
    ]
    addend = w.value(type_._replace(layout=parent))
    text = f"{w.features.matrix_product}({', '.join(operands)}, {addend})"
    return w.define(type_, text, converts=True)


def dot_loop(w: Writer, type_: Type) -> str | None:
    """A loop that adds up products, with what kernels do around them: scales, resets and peeks."""
    if w.is_gluon or not _fits(type_) or len(w.counters) > 1:
        return None
    totals = [carried(w, type_) for _ in range(w.rng.choice([1, 1, 1, 2]))]
    uses_descriptors = w.chance(0.4)

    def add_to(total: str) -> None:
        if w.chance(0.15):
            scaled = combined(w, type_, total, w.value(type_))
            reset = f"tl.where({condition(w)}, {total}, {w.full(type_, 0)})"
            w.assign(total, w.rng.choice([scaled, reset, f"{total} * 2"]), total)
        if w.chance(0.8):
            w.assign(
                total, _product(w, type_, w.rng.choice([total] * 5 + totals), uses_descriptors)
            )
        else:
            product = w.define(type_, _product(w, type_, "None", uses_descriptors))
            w.assign(total, combined(w, type_, total, product), product)

    def guarded(total: str) -> None:
        test = condition(w)
        with w.nested() as block:
            if w.chance(0.4):
                add_to(total)
            else:
                memory.store(w, type_, total)
                w.assign(total, w.rng.choice([w.full(type_, 0), total]))
        w.block.append(Statement(f"if {test}:", body=tuple(block)))

    def write_body() -> None:
        steps = [(add_to, total) for total in totals + totals[:1] * w.chance(0.15)]
        for step, total in w.rng.sample(
            steps := steps + [(guarded, totals[0])] * w.chance(0.2), len(steps)
        ):
            step(total)
        maybe_store(w, 0.1)

    settings = specializing(w, 0.55 if uses_descriptors else 0.1)
    write_loop(w, write_body, settings + ["disallow_acc_multi_buffer=True"] * w.chance(0.05))
    for total in totals[1:]:
        memory.store(w, type_, total)
    return totals[0]


def epilogue(w: Writer, type_: Type, total: str) -> None:
    """Stores a product's tile: whole, in halves, transposed, or reduced."""
    (rows, columns), element = type_.shape, type_.element
    stored = F16 if element == F32 and w.chance(0.4) else element
    halves = f"{total}.reshape({rows}, 2, {columns // 2}).permute(0, 2, 1).split()"
    dim, fold = w.rng.randrange(2), w.rng.choice(["max", "min", "sum"])
    whole: tuple[tuple[int, ...], str] = ((rows, columns), total)
    choices: list[list[tuple[tuple[int, ...], str]]] = [
        *[[whole]] * 4,
        [((rows, columns // 2), f"{halves}[{n}]") for n in range(2)],
        [((columns, rows), f"{total}.T")],
        [((type_.shape[1 - dim],), f"tl.{fold}({total}, {dim})"), *[whole] * w.chance(0.5)],
        [((rows, columns), f"({total} - tl.{fold}({total}, {dim}, keep_dims=True))")],
    ]
    for shape, text in w.rng.choice(choices):
        part = Type(shape, stored)
        memory.store(w, part, w.define(part, f"{text}.to({w.dtype(stored)})"))


def specializing(w: Writer, probability: float) -> list[str]:
    """The setting of a loop that asks for warp specialisation, by chance."""
    is_possible = w.features.specializes_warps and w.threads.warps >= 4 and not w.counters
    return ["warp_specialize=True"] * (is_possible and w.chance(probability))
