"""Where the driver meets triton-ascend's buffer IR. The work is in the other modules here."""

from collections.abc import Iterable

from verifier.core.assumptions import Assumption
from verifier.core.findings import Finding, Values
from verifier.ir.module import Module
from verifier.ops.dialects import BUFFER_IR
from verifier.ops.families.control import TRITON_FUNC
from verifier.rules.comparison import Comparison
from verifier.rules.concat.pages import ADVICE, TARGET, VALUES
from verifier.rules.registry import Context, module_rule
from verifier.targets.ascend import ASCEND


def applies(module: Module) -> bool:
    is_triton = any(function.form.spec is TRITON_FUNC for function in module.functions.values())
    return not is_triton and any(form.name.startswith(BUFFER_IR) for form in module.forms)


def compare(before: Module, after: Module, context: Context) -> Comparison:
    from verifier.rules.concat.comparing import compare_modules

    comparison = compare_modules(before, after, context.solver, context.certifies)
    if comparison.assumptions:
        context.assumptions.use(Assumption.SNAPSHOT_TENSORS)
    if comparison.values is Values.PROVED:
        context.proved[VALUES] += 1
    return comparison


@module_rule(ADVICE)
def most_that_may_be_done(module: Module, context: Context) -> Iterable[Finding]:
    """The most that may be done to each concat of a module that is given by itself.

    The choices, strongest first, are to merge its buffers and drop the fills, to merge them and
    keep one fill, and to leave it alone. Each is built and compared with the module, so the advice
    can be bolder than merge-concat-load-buffer. The finding has the witness against the next
    stronger choice.

    This is advice, and changes no verdict. A concat is a `tensor.insert_slice` whose operands are
    slices of the `to_tensor`s of several allocs.
    """
    if not (context.standalone and applies(module)):
        return ()
    from verifier.rules.concat.advice import advice_on

    return advice_on(module, context)


@module_rule(TARGET)
def merged_for_its_target(module: Module, context: Context) -> Iterable[Finding]:
    """Buffers are merged only for Ascend 910_95 and 950.

    On 910_9362 the generated code is reported to honour only the copy next to the `to_tensor`, so
    the rest of the tile reads back as padding although the IR is right. triton-ascend's pipeline
    leaves the pass out for other targets, but the pass itself does not look at `hacc.target`.

    This is a warning, and changes no verdict. A module that names no target gets none.
    """
    if not (context.standalone and ASCEND.attribute in module.attributes):
        return ()
    from verifier.rules.concat.targets import on_target

    return on_target(module)
