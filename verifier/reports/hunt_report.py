"""The files in the folder of one fault that a hunt found."""

from __future__ import annotations

from verifier.core.errors import InputError
from verifier.core.findings import Finding
from verifier.driver.options import Options
from verifier.reports.bug_report import REPORT, TO_REPRODUCE, WHAT_GOES_WRONG, bundle
from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.markdown_report import code_block, code_span
from verifier.reports.witness_script import script_for_kernel
from verifier.tools.hunt.session import KERNEL, Specimen
from verifier.tools.hunt.trials import LOG, cause_of
from verifier.tools.reduce.faults import fault_in_log
from verifier.tools.reduce.launches import launch_of
from verifier.tools.reduce.reduction import reduce


def write_up(specimen: Specimen, options: Options) -> dict[str, str]:
    """What `reduce` writes, with the kernel added to its report; the kernel; and its log."""
    kernel, cause, log = specimen

    def is_wanted(finding: Finding) -> bool:
        return cause_of(finding)._replace(kind=cause.kind).key == cause.key

    fault = fault_in_log(log, LOG, is_wanted, options)
    try:
        files = bundle(reduce(fault, None, options))
    except InputError:  # the fault needs more of its log than one pass
        title = f"# {code_span(cause.rule)} after {code_span(cause.pass_name)}\n"
        diagnostic = code_block(plain_diagnostic(fault.finding))
        files = {REPORT: "\n".join([title, WHAT_GOES_WRONG, diagnostic, TO_REPRODUCE])}
    witness = None if fault.is_crash else launch_of(fault.finding, fault.modules[0])
    settings = ", ".join(f"{name}={value}" for name, value in kernel.options)
    steps = [
        f"This kernel is compiled for {code_span(kernel.target)}"
        + (f" with {code_span(settings)}" if settings else "")
        + f". `{KERNEL}` has its signature, and `{LOG}` is its pass log.\n",
        code_block(kernel.source, "python"),
        code_block(
            f"python {KERNEL}  # {'launches it, and compares' if witness else 'needs no GPU'}\n"
            f"layoutcheck verify {LOG}",
            "sh",
        ),
    ]
    files[REPORT] = files[REPORT].replace(TO_REPRODUCE, "\n".join([TO_REPRODUCE, *steps]), 1)
    return {KERNEL: script_for_kernel(kernel, witness), LOG: log, **files}
