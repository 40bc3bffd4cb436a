"""Whether a module can be replayed, answered without importing numpy."""

from __future__ import annotations

from verifier.core.caches import remembered
from verifier.ir.module import Form, Module
from verifier.ir.types import PointerType, ScalarType
from verifier.ops.meanings.on_memrefs import MemrefMeaning
from verifier.ops.spec import Effect


def is_opaque(form: Form) -> bool:
    """Whether the op is pure and gives numbers, so that a run can go on without knowing them."""
    is_pure = form.effect is Effect.PURE
    scalars = [type_.scalar for type_ in form.result_types]
    are_numbers = all(isinstance(scalar, ScalarType | PointerType) for scalar in scalars)
    return is_pure and bool(scalars) and are_numbers


@remembered()
def _can_run(form: Form) -> bool:
    # The search makes no memref arguments: those come from the models of the concat rule.
    is_modelled = form.meaning is not None and not isinstance(form.meaning, MemrefMeaning)
    return is_modelled or is_opaque(form)


def unsupported(module: Module) -> str | None:
    """The name of an op that the replay cannot run, if there is one."""
    return next((form.name for form in module.forms if not _can_run(form)), None)
