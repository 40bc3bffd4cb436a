"""Loads, stores and atomics, through pointers and through descriptors.

No two threads race: inputs are only read, and each store has a buffer of its own, in which each
program has a tile. Offsets are not negative while the scalar arguments are from 0 to 16.
"""

from __future__ import annotations

from math import prod

from verifier.tools.hunt.generators.indices import condition, expression, scalar
from verifier.tools.hunt.generators.shapes import permutation
from verifier.tools.hunt.generators.writer import F16, F32, I32, I64, Type, Writer

_MARGIN = 4096  # elements below a buffer's origin, for the offsets that are signed


def offsets(w: Writer, type_: Type) -> str:
    """Dense or strided offsets, of which no two are equal."""
    rank = len(type_.shape)
    order = permutation(w.rng, rank)[::-1] if w.chance(0.6) else list(range(rank))
    return w.offsets(type_, order)


def read_offsets(w: Writer, type_: Type) -> str:
    kind, text = w.rng.random(), offsets(w, type_)
    if kind < 0.15 and len(type_.shape) == 2:
        stride, slow = w.parameter("stride", "i32", w.chance(0.9)), w.rng.randrange(2)
        rows = w.axis(type_, slow)
        rows = f"({rows} % ({w.count()} + 1))" if w.chance(0.2) else rows
        text = f"{rows} * {stride} + {w.axis(type_, 1 - slow)}"
    elif kind < 0.3:
        signed = expression(w, type_, w.rng.randint(1, 3))
        text = f"{w.full(type_.of(I32), _MARGIN)} + {signed} % {_MARGIN}"
    elif kind < 0.37 and w.fuel > 0:
        text += f" + ({w.value(type_.of(I32))} & 63){' * 16' * w.chance(0.5)}"
    for counter in w.counters:
        text += f" + {counter} * {max(prod(type_.shape), 16)}" * w.chance(0.85)
    if w.chance(0.05):
        w.do(f"{w.lang}.assume({w.count()} >= 0)")
    if w.chance(0.15):
        text += f" + {scalar(w)}{' * 64' * w.chance(0.7)}"
    return f"({text}){f'.to({w.lang}.int64)' * (w.chance(0.07) and text != '0')}"


def masking(w: Writer, type_: Type) -> str:
    """The arguments of a masked load."""
    return f", mask={condition(w, type_)}, other={w.rng.choice([0, 0, 1, -2])}"


def load(w: Writer, type_: Type) -> str:
    buffer, places = w.input(type_.element), read_offsets(w, type_)
    if w.chance(0.06):
        buffer = f"{w.lang}.where({condition(w)}, {buffer}, {w.input(type_.element)} + 16)"
    extra = masking(w, type_) if w.chance(0.3) and type_.element.name[:6] != "float8" else ""
    extra += ", volatile=True" * w.chance(0.01)
    text = f"{w.lang}.load({buffer} + {places}{extra})"
    module = w.features.buffer_access
    if w.is_gluon and module and type_.shape and w.chance(0.3) and "64)" not in places[-3:]:
        text = f"{module}.buffer_load({buffer}, {places}{extra.removesuffix(', volatile=True')})"
    return w.define(type_, text, f"{w.lang}.load({buffer} + {places})")


def descriptor(w: Writer, type_: Type, buffer: str) -> str | None:
    """A descriptor whose tiles are of this type, if the copy engines can have one."""
    shape = type_.shape
    if w.is_gluon or not shape or shape[-1] * type_.element.bits < 128 or max(shape) > 256:
        return None
    sizes = [w.rng.choice([str(4 * size), f"{w.count()} * 16 + 16"]) for size in shape]
    strides = [1024 * prod(4 * size for size in shape[d + 1 : -1]) for d in range(len(shape) - 1)]
    name, listed = w.name("d"), f"[{', '.join(sizes)}], {[*strides, 1]}, {list(shape)}"
    w.assign(name, f"tl.make_tensor_descriptor({buffer}, {listed})")
    return name


def tile_origin(w: Writer, type_: Type) -> str:
    places = [w.rng.choice(["0", f"{scalar(w)} * {size}"]) for size in type_.shape]
    return f"[{', '.join(places)}]"


def descriptor_load(w: Writer, type_: Type) -> str | None:
    if not (made := descriptor(w, type_, w.input(type_.element, is_aligned=True))):
        return None
    return w.define(type_, f"{made}.load({tile_origin(w, type_)})")


def descriptor_gather(w: Writer, type_: Type) -> str | None:
    rows, *columns = type_.shape or [0]
    if not w.features.gathers_rows or len(columns) != 1 or rows < 8:
        return None
    row = type_._replace(shape=(1, *columns))
    buffer = w.input(type_.element, is_aligned=True)
    if columns[0] * type_.element.bits < 256 or not (made := descriptor(w, row, buffer)):
        return None
    return w.define(type_, f"{made}.gather({w.operand([rows], I32)} & 15, 0)")


def own_tile(w: Writer, type_: Type) -> str:
    """Pointers that no other statement or program has."""
    spacing = 2 if w.chance(0.15) else 1
    start = f"{w.lang}.program_id(0) * {spacing * prod(type_.shape)}"
    return f"{w.output(type_.element)} + {start} + ({offsets(w, type_)}){' * 2' * (spacing > 1)}"


def store(w: Writer, type_: Type, value: str) -> None:
    if w.chance(0.12) and (made := descriptor(w, type_, w.output(type_.element))):
        origin = [f"tl.program_id(0) * {type_.shape[0]}", *"0" * (len(type_.shape) - 1)]
        verb = "atomic_add" if type_.element in (F32, F16, I32) and w.chance(0.2) else "store"
        w.do(f"{made}.{verb}([{', '.join(origin)}], {value})")
        return
    start = f"{w.lang}.store({own_tile(w, type_)}, {value}"
    if w.chance(0.25):
        w.do(f"{start}, mask={condition(w, type_)})", f"{start})")
    else:
        w.do(f"{start})")


def atomic(w: Writer, type_: Type) -> str | None:
    """The old values. Those of masked lanes are undefined, and are replaced."""
    if type_.element not in (I32, I64, F32, F16):
        return None
    kinds = ["add"] if type_.element.is_float else ["add", "max", "min", "xor", "or", "xchg"]
    operand, kind = w.value(type_), w.rng.choice(kinds + ["max"] * (type_.element == F32))
    if type_.element in (I32, I64) and w.chance(0.15):
        swap = f"{w.lang}.atomic_cas({own_tile(w, type_)}, {w.value(type_)}, {operand})"
        return w.define(type_, swap, operand)
    start = f"{w.lang}.atomic_{kind}({own_tile(w, type_)}, {operand}"
    if w.chance(0.6):
        return w.define(type_, f"{start}, sem='relaxed')", operand)
    mask = condition(w, type_)
    return w.define(type_, f"{w.lang}.where({mask}, {start}, {mask}), {operand})", operand)


def through_memory(w: Writer, type_: Type) -> str | None:
    """A value that is stored, and read back after a barrier. A second keeps the next store away."""
    if w.threads.ctas > 1:  # a barrier joins the threads of one CTA only
        return None
    operand, buffer = w.value(type_), w.output(type_.element)
    start = f"{buffer} + {w.lang}.program_id(0) * {prod(type_.shape)}"
    barrier, name = "gl.barrier()" if w.is_gluon else "tl.debug_barrier()", w.name()
    steps = [
        f"{w.lang}.store({start} + ({offsets(w, type_)}), {operand})",
        barrier,
        f"{name} = {w.lang}.load({start} + ({offsets(w, type_)}))",
        barrier,
    ]
    return w.define_by(type_, name, steps, operand)
