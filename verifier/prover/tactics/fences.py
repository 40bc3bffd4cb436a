"""Guesses which fences a pass has added, so that the after can be read without them."""

from __future__ import annotations

from verifier.ir.module import Module, Op
from verifier.ops.meanings import Fence


def added_fences(before: Module, after: Module) -> frozenset[Op]:
    """The fences of the after that have no partner among the before's ops with an effect."""
    forms = {form for form in after.forms if isinstance(form.meaning, Fence)}
    if not forms:
        return frozenset()
    olds, news = ([op for op in side.ops if op.form.spec.effect] for side in (before, after))
    spare = sum(op.form in forms for op in news) - sum(
        isinstance(op.form.meaning, Fence) for op in olds
    )
    added: list[Op] = []
    place = 0
    for op in news if spare > 0 else ():
        is_same = place < len(olds) and olds[place].name == op.name
        if op.form in forms and not (is_same and olds[place].form.attributes == op.form.attributes):
            added.append(op)
        elif op.form in forms or (
            place < len(olds) and not isinstance(olds[place].form.meaning, Fence)
        ):
            place += 1
    return frozenset(added)
