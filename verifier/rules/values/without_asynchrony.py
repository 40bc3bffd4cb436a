"""Compares the two sides of a rewrite as they are written, or in their synchronous forms."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from verifier.core.assumptions import Assumption
from verifier.core.findings import Trusted
from verifier.ir.module import Module
from verifier.ops.attributes import is_left_to_pipeliner
from verifier.ops.meanings.on_memory import WriteTensorMap
from verifier.ops.meanings.on_tensors import MatrixProduct
from verifier.prover import orders
from verifier.prover.protocol.footprints import has_protocol, is_rearranged, leaves_lanes
from verifier.rules.values.allowances import Allowance

if TYPE_CHECKING:
    from verifier.prover.refinement import Attempt, Prover, Rules


class SynchronousPair(NamedTuple):
    """A rewrite's two sides, each with its asynchronous work done at once.

    `freedom` is that of this `before`. The forms are right only under the `assumptions`.
    """

    before: Module
    after: Module
    freedom: orders.Freedom
    assumptions: frozenset[Assumption]


def attempt_proof(
    prover: Prover,
    before: Module,
    after: Module,
    freedom: orders.Freedom,
    rules: Rules,
    allowance: Allowance,
) -> Attempt:
    """As written, asynchronous ops match only themselves. Most passes leave them alone.

    The `allowance` has the assumptions under which the waits may be shown to suffice.
    """
    from verifier.prover.descriptors.pointers import with_pointers

    def as_written() -> Attempt:
        compared, needed = with_pointers(before, after)
        trusted = (Trusted.POINTER_FORMS,) * (compared is not before)
        return _resting_on(prover.prove(compared, after, freedom, rules), needed, trusted)

    first = None if is_rearranged(before, after) else as_written()
    if first and not first.doubt:
        return first
    pair = synchronous_pair(before, after, freedom, allowance)
    if not isinstance(pair, SynchronousPair):
        first = first or as_written()
        return first._replace(doubt=f"{first.doubt}, and {pair}") if pair and first.doubt else first
    attempt = prover.prove(pair.before, pair.after, pair.freedom, rules)
    if attempt.doubt:
        return first or attempt._replace(modules=None)
    return _resting_on(attempt, pair.assumptions, (Trusted.SYNCHRONOUS_FORMS,))


def _resting_on(
    attempt: Attempt, needed: Iterable[Assumption], trusted: tuple[Trusted, ...]
) -> Attempt:
    used = [(each, "") for each in sorted(needed)]
    return attempt._replace(assumptions=(*attempt.assumptions, *used), trusted=trusted)


def synchronous_pair(
    before: Module, after: Module, freedom: orders.Freedom, allowance: Allowance
) -> SynchronousPair | str | None:
    """The pair, or why there is none. None if both sides are synchronous already."""
    has_maps = any(isinstance(f.meaning, WriteTensorMap) for f in (*before.forms, *after.forms))
    if not (has_protocol(before) or has_protocol(after) or has_maps):
        return None
    from verifier.prover.protocol.analysis import Doubt
    from verifier.prover.protocol.synchronous import synchronous

    forms, needed, are_unfinished = [], frozenset[Assumption](), []
    keeps_lanes = any(leaves_lanes(form, before) for form in before.forms)
    for module in (after, before):
        if isinstance(form := synchronous(module, keeps_lanes), Doubt):
            return form.spelt(module)
        forms.append(form.module)
        needed |= form.assumptions
        are_unfinished.append(form.awaits_pipeliner)
    may_drop_wait = allowance.places_waits and _has_marked_dot(before)
    may_be_unfinished = not allowance.pipelines and (are_unfinished[1] or may_drop_wait)
    if are_unfinished[0] and not may_be_unfinished:
        return "it may overwrite an operand of an MMA that nothing has waited for"
    if lacking := sorted(needed - allowance.granted):
        return f"its waits suffice only under the assumption {lacking[0]}"
    if has_maps:
        from verifier.prover.descriptors.tensor_maps import without_tensor_maps

        plain = [without_tensor_maps(*each) for each in zip((after, before), forms, strict=True)]
        if isinstance(plain[0], Doubt):
            return plain[0].spelt(after)
        forms = [plain[0], plain[1]] if isinstance(plain[1], Module) else forms
    groups = {op.results[0]: group for op, group in freedom.items()}
    free = {
        op: groups[op.results[0]] for op in orders.reorders(forms[1]) if op.results[0] in groups
    }
    return SynchronousPair(forms[1], forms[0], free, needed)


def _has_marked_dot(module: Module) -> bool:
    """Whether a synchronous MMA is marked for the pipeliner, so that a pass may drop its wait."""
    return any(
        isinstance(form.meaning, MatrixProduct) and is_left_to_pipeliner(form)
        for form in module.forms
    )
