"""Whether a module can be replayed, answered without importing numpy."""

from __future__ import annotations

from functools import cache

from verifier.ir.module import Form, Module
from verifier.ir.types import PointerType, ScalarType
from verifier.ops.spec import Effect

# Ops that have no meaning for the prover, and that the replay runs by name.
NAMED = frozenset(
    """builtin.module tt.assert tt.print ttg.async_commit_group ttg.async_wait amdg.async_wait
    ttng.warp_group_dot_wait""".split()
)


def is_opaque(form: Form) -> bool:
    """A pure op on numbers. If it is not modelled, its results are simply not known."""
    is_pure = form.spec.effect is Effect.PURE or form.attributes.get("pure") is True
    scalars = [type_.scalar for type_ in form.result_types]
    return is_pure and all(isinstance(scalar, ScalarType | PointerType) for scalar in scalars)


@cache
def _can_run(form: Form) -> bool:
    return form.spec.meaning is not None or form.name in NAMED or is_opaque(form)


def unsupported(module: Module) -> str | None:
    """The name of an op that the replay cannot run, if there is one."""
    return next((form.name for form in module.forms if not _can_run(form)), None)
