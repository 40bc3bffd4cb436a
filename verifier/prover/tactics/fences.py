"""Guesses which fences a pass has added, so that the after can be read without them."""

from __future__ import annotations

from verifier.ir.module import Module, Op
from verifier.ops.functions import is_private
from verifier.ops.meanings.asynchronous import Fence

_MOST_OPS = 100_000


def added_fences(before: Module, after: Module) -> frozenset[Op]:
    """The fences of the after that have no partner among the before's ops with an effect."""
    forms = {form for form in after.forms if isinstance(form.meaning, Fence)}
    if not forms:
        return frozenset()
    olds, news = _effects(before), _effects(after)
    spare = sum(op.form in forms for op in news) - sum(
        isinstance(x.form.meaning, Fence) for x in olds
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


def _effects(module: Module) -> list[Op]:
    """The ops with an effect that the entry points run, in order, with calls expanded."""
    found: list[Op] = []
    for function in module.functions.values():
        if not is_private(function):
            _add_effects(found, module, (function,))
    return found


def _add_effects(found: list[Op], module: Module, calls: tuple[Op, ...]) -> None:
    for op in calls[-1].walk():
        callee = module.functions.get(getattr(op.form.meaning, "callee", ""))
        if callee and callee not in calls and len(found) < _MOST_OPS:
            _add_effects(found, module, (*calls, callee))
        elif op.form.spec.effect and not op.regions:
            found.append(op)
