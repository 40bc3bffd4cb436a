"""The two sides of a rewrite in their synchronous forms, which the prover can compare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.ir.module import Module
from verifier.ops.meanings import Fence, Padding, Read, Write, WriteTensorMap, work_of
from verifier.prover import orders
from verifier.prover.protocol.footprints import footprint, has_protocol


class SynchronousPair(NamedTuple):
    """`freedom` is that of this `before`. The forms are right only under the `assumptions`."""

    before: Module
    after: Module
    freedom: orders.Freedom
    assumptions: frozenset[Assumption]


def _fences(module: Module) -> Counter[Hashable]:
    """Each fence, with the accesses to buffers on either side. A synchronous form loses those."""
    found: Counter[Hashable] = Counter()
    previous, fences = None, list[str]()
    for op in module.ops:
        effects = footprint(op.form)
        if isinstance(op.form.meaning, Fence):
            fences.append(op.name)
        elif effects and (effects.reads or effects.write is not None):
            found.update((previous, fence, op.name) for fence in fences)
            previous, fences = op.name, []
    return found + Counter((previous, fence, None) for fence in fences)


def _fills(module: Module) -> set[bool]:
    """For the copies whose masked lanes depend on the target, whether each has an `other`."""
    reads = (work.value for form in module.forms if isinstance(work := work_of(form), Write))
    padded = (read for read in reads if isinstance(read, Read) and read.is_padded_by_target)
    return {not isinstance(read.other, Padding) for read in padded}


def synchronous_pair(
    before: Module, after: Module, freedom: orders.Freedom, granted: frozenset[Assumption]
) -> SynchronousPair | str | None:
    """The pair, or why there is none. None if both sides are synchronous already."""
    has_maps = any(isinstance(f.meaning, WriteTensorMap) for f in (*before.forms, *after.forms))
    if not (has_protocol(before) or has_protocol(after) or has_maps):
        return None
    if _fences(before) - _fences(after):
        return "a fence is dropped or moved"
    if _fills(before) == {False} and True in _fills(after):
        return "a copy gains an `other`, which not every target heeds"
    from verifier.prover.protocol.analysis import Doubt
    from verifier.prover.protocol.synchronous import synchronous

    forms, needed = [], frozenset[Assumption]()
    for module in (after, before):
        if isinstance(form := synchronous(module), Doubt):
            return form.spelt(module)
        forms.append(form.module)
        needed |= form.assumptions
    if lacking := sorted(needed - granted):
        return f"its waits suffice only under the assumption {lacking[0]}"
    if has_maps:
        from verifier.prover.descriptors.tensor_maps import without_tensor_maps

        plain = [without_tensor_maps(*each) for each in zip((after, before), forms, strict=True)]
        modules = [module for module in plain if isinstance(module, Module)]
        forms = modules if len(modules) == len(forms) else forms
        if isinstance(plain[0], Doubt) and isinstance(plain[1], Module):
            return plain[0].spelt(after)
    groups = {op.results[0]: group for op, group in freedom.items()}
    free = {
        op: groups[op.results[0]] for op in orders.reorders(forms[1]) if op.results[0] in groups
    }
    return SynchronousPair(forms[1], forms[0], free, needed)
