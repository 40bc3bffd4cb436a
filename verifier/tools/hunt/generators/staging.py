"""What only Gluon can say: conversions, and trips through shared memory and its views."""

from __future__ import annotations

from math import prod

from verifier.tools.hunt.generators import gluon_layouts
from verifier.tools.hunt.generators.indices import scalar
from verifier.tools.hunt.generators.shapes import factors
from verifier.tools.hunt.generators.writer import I32, MOST_ELEMENTS, Type, Writer


def conversion(w: Writer, type_: Type) -> str | None:
    if not type_.layout:
        return None
    return w.define(type_, w.operand(type_.shape, type_.element), converts=True)


def _allocation(w: Writer, type_: Type, slots: int = 0) -> str:
    shape, element = type_.shape, type_.element
    layout = w.constant(gluon_layouts.shared(w.rng, shape, element.bits, w.threads))
    whole = [slots, *shape] if slots else list(shape)
    return f"gl.allocate_shared_memory({w.dtype(element)}, {whole}, {layout})"


def staged(w: Writer, type_: Type) -> str | None:
    """A tile is written to shared memory, and a view of it is read."""
    if not type_.layout:
        return None
    shape, views = list(type_.shape), ""
    for _ in range(w.rng.choice([0, 1, 1, 2])):
        kind, rank = w.rng.random(), len(shape)
        if kind < 0.5 and 2 * prod(shape) <= MOST_ELEMENTS:
            dim = w.rng.randrange(rank)
            views = f".slice({shape[dim] * w.rng.randrange(2)}, {shape[dim]}, {dim}){views}"
            shape[dim] *= 2
        elif kind < 0.8:
            order = w.rng.sample(range(rank), rank)
            shape, views = [shape[order.index(d)] for d in range(rank)], f".permute({order}){views}"
        else:
            shape, views = (
                factors(w.rng, prod(shape), w.rng.randint(1, 3)),
                f".reshape({shape}){views}",
            )
    source = w.type(shape, type_.element)
    operand, buffer, name = w.value(source), w.name("buffer"), w.name()
    slots = w.rng.choice([0, 0, 2, 3])
    slot = f".index({scalar(w)} % {slots})" if slots else ""
    steps = [f"{buffer} = {_allocation(w, source, slots)}{slot}", f"{buffer}.store({operand})"]
    if w.chance(0.2):
        steps.append(f"{name} = {buffer}{views}.load({w.type(*type_[:2]).layout})")
        steps.append(f"{buffer}{views}.store({name} + 1)")
    steps.append(f"{name} = {buffer}{views}.load({type_.layout})")
    return w.define_by(type_, name, _ordered(w, steps))


def _ordered(w: Writer, steps: list[str]) -> list[str]:
    """Gluon orders a CTA's own accesses to a buffer, and leaves those of a cluster to the user."""
    barriers = [w.features.cluster_barrier] * bool(
        w.threads.ctas > 1 and w.features.cluster_barrier
    )
    return [steps[0], *(line for step in steps[1:] for line in (step, *barriers))]


def staged_gather(w: Writer, type_: Type) -> str | None:
    if not type_.layout:
        return None
    operand, places = w.operand(type_.shape, type_.element), w.value(type_.of(I32))
    buffer, name, dim = w.name("buffer"), w.name(), w.rng.randrange(len(type_.shape))
    steps = [
        f"{buffer} = {_allocation(w, type_)}",
        f"{buffer}.store({operand})",
        f"{name} = {buffer}.gather({places} & {type_.shape[dim] - 1}, {dim})",
    ]
    return w.define_by(type_, name, _ordered(w, steps))


def copied(w: Writer, type_: Type) -> str | None:
    """An asynchronous copy of rows to shared memory, 16 bytes to a thread."""
    shape, vector, (lanes, warps, ctas) = type_.shape, 128 // type_.element.bits, w.threads
    if not (type_.layout and w.features.async_copy and len(shape) == 2 and ctas == 1):
        return None
    if shape[1] < vector or prod(shape) < vector * lanes:
        return None
    across = min(shape[1] // vector, lanes)
    layout = f"gl.BlockedLayout([1, {vector}], {[lanes // across, across]}, [{warps}, 1], [1, 0])"
    offsets = w.offsets(type_._replace(layout=w.constant(layout)))
    swizzle = f"{vector}, {1 << w.rng.randint(0, 2)}, {1 << w.rng.randint(0, 3)}"
    shared = w.constant(f"gl.SwizzledSharedLayout({swizzle}, [1, 0])")
    buffer, name = w.name("buffer"), w.name()
    pointers = f"{w.input(type_.element, is_aligned=True)} + ({offsets})"
    steps = [
        f"{buffer} = gl.allocate_shared_memory({w.dtype(type_.element)}, {list(shape)}, {shared})",
        *(step.format(buffer=buffer, pointers=pointers) for step in w.features.async_copy),
        f"{name} = {buffer}.load({type_.layout})",
    ]
    return w.define_by(type_, name, steps)
