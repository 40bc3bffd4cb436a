"""Loops, branches and calls. Every loop ends, and no counter is negative."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from verifier.tools.hunt.generators import memory
from verifier.tools.hunt.generators.indices import condition
from verifier.tools.hunt.generators.tensors import combined, reduction
from verifier.tools.hunt.generators.writer import ELEMENTS, Type, Writer
from verifier.tools.hunt.kernels import Statement

_DEEPEST = 2


def write_loop(w: Writer, write_body: Callable[[], None], settings: Sequence[str] = ()) -> None:
    """`settings` are arguments of `tl.range`, to which some are added by chance."""
    counter, limit = w.name("i"), w.count()
    bounds = [limit] * 5 + [f"{w.count()}, {limit}", f"0, {limit}, 2", f"{limit}, 0, -1", "4", "2"]
    bounds += [f"{w.count()}, 0, -2", f"1, {limit} * 2, {w.count()} + 1", f"{limit} // 2"]
    bound = w.rng.choice(bounds + [f"{outer} + 1" for outer in w.counters] + w.counters)
    chosen = {setting.partition("=")[0]: setting for setting in (*_settings(w), *settings)}
    with w.nested(counter) as body:
        write_body()
    plain = f"for {counter} in range({limit}):"
    if not chosen and w.chance(0.12):
        w.assign(counter, f"{limit} * 0")
        step = Statement(f"{counter} += 1")
        w.block.append(Statement(f"while {counter} < {limit}:", body=(*body, step)))
        return
    headers = [
        f"for {counter} in {'tl.' * bool(kept)}range({', '.join([bound, *kept])}):"
        for left_out in (None, *chosen)
        if (kept := [text for name, text in chosen.items() if name != left_out]) is not None
    ]
    w.block.append(Statement(headers[0], simpler=(plain, *headers[1:]), body=tuple(body)))


def _settings(w: Writer) -> list[str]:
    chances = {
        f"num_stages={w.rng.randint(2, 4)}": 0.35,
        f"loop_unroll_factor={w.rng.randint(2, 3)}": 0.07,
        "flatten=True": 0.15 * (not w.counters),
        "disable_licm=True": 0.03,
        "warp_specialize=True": 0.1 * (w.features.specializes_warps and w.threads.warps >= 4),
    }
    return [text for text, chance in chances.items() if not w.is_gluon and w.chance(chance)]


def carried(w: Writer, type_: Type) -> str:
    """A variable that a loop or a branch may assign."""
    start = w.full(type_, w.rng.choice([0, 0, 0, 1])) if w.chance(0.6) else w.value(type_)
    return w.define(type_, start)


def maybe_store(w: Writer, probability: float) -> None:
    if w.scope and w.chance(probability):
        name = w.rng.choice(list(w.scope)[-4:])
        memory.store(w, w.scope[name], name)


def loop(w: Writer, type_: Type) -> str | None:
    if len(w.counters) >= _DEEPEST:
        return None
    other = type_ if w.chance(0.5) else w.type(w.some_shape(), w.rng.choice(ELEMENTS))
    variables = {carried(w, each): each for each in [type_, other][: w.rng.choice([1, 1, 2])]}

    def write_body() -> None:
        values = {name: _next_value(w, name, each) for name, each in variables.items()}
        maybe_store(w, 0.2)
        for name, texts in values.items():
            w.assign(name, *texts)

    write_loop(w, write_body)
    first, *others = variables
    for name in others:
        memory.store(w, other, name)
    return first


def _next_value(w: Writer, name: str, type_: Type) -> list[str]:
    """The text of a carried variable's next value, and simpler ones."""
    new = (reduction(w, type_) if w.chance(0.25) else None) or w.value(type_)
    operands = (name, new) if w.chance(0.8) else (new, name)
    return [combined(w, type_, *operands), new] if w.chance(0.8) else [new]


def branch(w: Writer, type_: Type) -> str:
    test, name = condition(w), carried(w, type_)
    blocks = []
    for _ in range(w.rng.choice([1, 2, 2])):
        with w.nested() as block:
            texts = _next_value(w, name, type_) if w.chance(0.4) else [w.value(type_)]
            maybe_store(w, 0.15)
            w.assign(name, *texts)
        blocks.append(tuple(block))
    simpler, (body, *orelse) = (f"if {w.count()} > 0:",), blocks
    w.block.append(Statement(f"if {test}:", "", simpler, body, orelse[0] if orelse else ()))
    return name


def moving_pointers(w: Writer, type_: Type) -> str | None:
    """Loads through pointers that a loop carries, or a branch chooses."""
    pointers, element = w.name("p"), type_.element
    start = f"{w.input(element)} + {memory.read_offsets(w, type_)}"
    w.assign(pointers, start, f"{w.input(element)} + ({w.offsets(type_)})")

    def move() -> None:
        step = w.rng.choice(["64", "64", "1", f"{w.count()} * 16", memory.read_offsets(w, type_)])
        elsewhere = f"{w.input(element)} + {memory.read_offsets(w, type_)}"
        text = elsewhere if w.chance(0.2) else f"{pointers} + {step}"
        if w.chance(0.15):
            text = f"{w.lang}.where({condition(w, type_)}, {text}, {pointers})"
        w.assign(pointers, text, f"{pointers} + 64")

    def move_by_chance() -> None:
        test = condition(w)
        with w.nested() as block:
            move()
        w.block.append(Statement(f"if {test}:", body=tuple(block)))

    def read() -> str:
        mask = memory.masking(w, type_) if w.chance(0.3) else ""
        return w.define(type_, f"{w.lang}.load({pointers}{mask})", f"{w.lang}.load({pointers})")

    if len(w.counters) >= _DEEPEST or w.chance(0.3):
        move_by_chance()
        return read()
    total = carried(w, type_)

    def write_body() -> None:
        w.assign(total, combined(w, type_, total, read()))
        move_by_chance() if w.chance(0.3) else move()

    write_loop(w, write_body)
    return total


def early_return(w: Writer) -> None:
    w.block.append(Statement(f"if {condition(w)}:", body=(Statement("return"),)))


def call(w: Writer, type_: Type) -> str | None:
    """A scalar from a function that is not inlined, and that reduces a tile."""
    if type_.shape or w.is_gluon:
        return None
    name, size = w.name("helper"), 1 << w.rng.randint(4, 9)
    fold = w.rng.choice(["sum", "max"])
    w.definitions[name] = (
        f"\n@triton.jit(noinline=True)\ndef {name}(pointer, start):\n"
        f"    return tl.{fold}(tl.load(pointer + start + tl.arange(0, {size})), 0)"
    )
    start = w.rng.choice([w.count(), *w.counters]) + w.rng.choice(["", " * 16"])
    text = f"{name}({w.input(type_.element)}, {start}).to({w.dtype(type_.element)})"
    return w.define(type_, text)
