"""Whole kernels. Each uses a random few of the makers, so that rare pairs of them meet often."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from random import Random

from verifier.targets.kernel_features import features_of
from verifier.tools.capture.stand_ins import known_stand_ins
from verifier.tools.hunt.generators import control, indices, memory, products, staging, tensors
from verifier.tools.hunt.generators.gluon_layouts import Threads
from verifier.tools.hunt.generators.writer import (
    ELEMENTS,
    F32,
    I32,
    MOST_ELEMENTS,
    Maker,
    Type,
    Writer,
)
from verifier.tools.hunt.kernels import Kernel

_ALWAYS = (
    Maker(memory.load, 2.0, is_leaf=True),
    Maker(indices.index_arithmetic, 0.6, is_leaf=True),
    Maker(tensors.constant, 0.1, is_leaf=True),
    Maker(tensors.binary, 2.0),
)
_SOMETIMES = (
    Maker(memory.descriptor_load, 1.0, is_leaf=True),
    Maker(memory.descriptor_gather, 0.5),
    Maker(memory.atomic, 1.0),
    Maker(memory.through_memory, 0.7),
    Maker(tensors.unary, 1.0),
    Maker(tensors.select, 2.0),
    Maker(tensors.cast, 2.0),
    Maker(tensors.broadcast, 3.0),
    Maker(tensors.transpose, 3.0),
    Maker(tensors.reshape, 3.0),
    Maker(tensors.join, 2.0),
    Maker(tensors.split, 2.0),
    Maker(tensors.reduction, 3.0),
    Maker(tensors.scan, 1.5),
    Maker(tensors.pair_fold, 1.0),
    Maker(tensors.flags, 0.7),
    Maker(tensors.gather, 1.5),
    Maker(tensors.histogram, 2.0),
    Maker(tensors.flip, 0.5),
    Maker(control.loop, 4.0),
    Maker(control.branch, 4.0),
    Maker(control.moving_pointers, 1.5),
    Maker(control.call, 2.0),
    Maker(products.dot, 2.0),
    Maker(products.dot_loop, 1.0),
)
_GLUON = (
    Maker(staging.conversion, 3.0),
    Maker(staging.staged, 4.0),
    Maker(staging.staged_gather, 0.7),
    Maker(staging.copied, 1.0),
)
MAKERS = (*_ALWAYS, *_SOMETIMES, *_GLUON)


def _store_some(w: Writer) -> None:
    """A few stores, the later of which tend to use what the earlier computed."""
    if w.chance(0.05):
        control.early_return(w)
    for _ in range(w.rng.choice([1, 1, 2, 2, 3])):
        w.fuel = w.rng.randint(2, 6)
        element = w.rng.choice([*ELEMENTS, *[known.element for known in w.scope.values()] * 3])
        type_ = w.type(w.some_shape(), element)
        memory.store(w, type_, w.value(type_))
    # A value that is wanted in two layouts is what makes the layout passes clone and hoist.
    for name in w.rng.sample(list(w.scope), min(w.rng.choice([0, 1, 2]), len(w.scope))):
        memory.store(w, w.scope[name], name)


def tiles(w: Writer) -> None:
    _store_some(w)


def gluon(w: Writer) -> None:
    _store_some(w)


def loops(w: Writer) -> None:
    w.fuel = w.rng.randint(2, 7)
    type_ = w.type(w.some_shape(), w.rng.choice(ELEMENTS))
    memory.store(w, type_, control.loop(w, type_) or w.value(type_))


def addresses(w: Writer) -> None:
    """Index arithmetic, as data and as the offsets and masks of loads."""
    vector = 4 * w.threads.lanes * w.threads.warps * w.threads.ctas
    for _ in range(5):
        shape = (min(vector, MOST_ELEMENTS),) if w.chance(0.6) else w.some_shape()
        type_ = w.type(shape, w.rng.choice([I32, I32, w.rng.choice(ELEMENTS)]))
        maker = w.rng.choice(
            [*[indices.index_arithmetic] * 2, memory.load, control.moving_pointers]
        )
        memory.store(w, type_, maker(w, type_) or w.value(type_))


def matmul(w: Writer) -> None:
    """One tile of a product and its epilogue, or a loop over such tiles."""
    shape = (w.rng.choice([16, 32, 64, 64, 128, 128]), w.rng.choice([16, 32, 64, 64, 128]))
    shape = (256, 128) if w.threads.warps == 8 and w.chance(0.15) else shape
    type_ = Type(shape, I32 if w.chance(0.1) else F32)

    def write_tile() -> None:
        w.fuel = w.rng.randint(0, 3)
        total = products.dot_loop(w, type_) or w.value(type_)
        if w.chance(0.5):
            w.fuel = w.rng.randint(1, 3)
            total = w.define(type_, tensors.combined(w, type_, total, w.value(type_)), total)
        products.epilogue(w, type_, total)

    if w.chance(0.3):
        settings = products.specializing(w, 0.3) + ["flatten=True"] * w.chance(0.5)
        control.write_loop(w, write_tile, settings)
    else:
        write_tile()


FAMILIES: dict[Callable[[Writer], None], float] = {
    tiles: 3.0,
    loops: 2.0,
    addresses: 1.0,
    matmul: 2.0,
    gluon: 2.5,
}


def generate(rng: Random, target: str, steering: Mapping[str, float]) -> Kernel:
    """`steering` scales the chance of each family and each maker, by name."""
    weights = [weight * steering.get(each.__name__, 1.0) for each, weight in FAMILIES.items()]
    (family,) = rng.choices(list(FAMILIES), weights)
    features, is_gluon = features_of(target), family is gluon
    warps = rng.choice([4, 4, 4, 8] if family is matmul else [1, 2, 4, 4, 4, 8])
    ctas = min(features.most_ctas, rng.choice([1] * 9 + [2, 2, 4]))
    threads = Threads(known_stand_ins()[target].description["warp_size"], warps, ctas)
    optional = (*_SOMETIMES, *_GLUON * is_gluon)
    chosen = [m for m in optional if rng.random() < 0.35 * steering.get(m.name, 1.0)]
    w = Writer(rng, features, threads, is_gluon, {m: m.weight for m in (*_ALWAYS, *chosen)})
    family(w)
    options = {"num_warps": warps, "num_ctas": ctas, "num_stages": rng.choice([1, 2, 2, 3, 3, 4])}
    options |= {
        name: rng.choice(values) for name, values in features.options.items() if w.chance(0.3)
    }
    return Kernel(
        target,
        threads.lanes,
        is_gluon,
        tuple(w.block),
        tuple(sorted(w.parameters.values(), key=lambda each: ("*" not in each.type, each.name))),
        tuple((name, value) for name, value in options.items() if (name, value) != ("num_ctas", 1)),
        tuple(w.definitions.items()),
        frozenset({family.__name__, *w.traits}),
    )
