"""The two sides of a rewrite in their synchronous forms, which the prover can compare."""

from __future__ import annotations

from typing import NamedTuple

from verifier.core.assumptions import Assumption
from verifier.ir.module import Module
from verifier.ops.meanings.on_memory import WriteTensorMap
from verifier.prover import orders
from verifier.prover.protocol.footprints import has_protocol


class SynchronousPair(NamedTuple):
    """`freedom` is that of this `before`. The forms are right only under the `assumptions`."""

    before: Module
    after: Module
    freedom: orders.Freedom
    assumptions: frozenset[Assumption]


def synchronous_pair(
    before: Module, after: Module, freedom: orders.Freedom, granted: frozenset[Assumption]
) -> SynchronousPair | str | None:
    """The pair, or why there is none. None if both sides are synchronous already."""
    has_maps = any(isinstance(f.meaning, WriteTensorMap) for f in (*before.forms, *after.forms))
    if not (has_protocol(before) or has_protocol(after) or has_maps):
        return None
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
