"""Where the driver meets triton-ascend's buffer IR. The work is in `verifier.buffers`."""

from verifier.ir.module import Module
from verifier.rules.comparison import Comparison
from verifier.rules.registry import Context

_DIALECTS = ("memref.", "bufferization.", "linalg.", "tensor.")


def applies(module: Module) -> bool:
    return any(form.name.startswith(_DIALECTS) for form in module.forms)


def compare(before: Module, after: Module, context: Context) -> Comparison:
    from verifier.buffers.comparing import compare_modules

    return compare_modules(before, after, context.solver)
