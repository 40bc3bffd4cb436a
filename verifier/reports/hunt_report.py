"""The files in the folder of one fault that a hunt found."""

from __future__ import annotations

from contextlib import suppress

from verifier.core.errors import InputError
from verifier.core.findings import Finding
from verifier.driver.options import Options
from verifier.grammar.logs.marks import ENDED
from verifier.reports.bug_report import REPORT, TO_REPRODUCE, WHAT_GOES_WRONG, bundle
from verifier.reports.diagnostic import plain_diagnostic
from verifier.reports.markdown_report import code_block, code_span
from verifier.reports.witness_script import script_for_kernel
from verifier.tools.hunt.session import KERNEL, Specimen
from verifier.tools.hunt.trials import LOG, cause_of
from verifier.tools.reduce.faults import FaultToReduce, fault_in_log
from verifier.tools.reduce.launches import launch_of
from verifier.tools.reduce.reduction import reduce


def write_up(specimen: Specimen, options: Options) -> dict[str, str]:
    """What `reduce` writes, with the kernel added to its report; the kernel; and its log."""
    kernel, cause, log = specimen

    def is_wanted(finding: Finding) -> bool:
        return cause_of(finding)._replace(kind=cause.kind).key == cause.key

    fault = fault_in_log(log, LOG, is_wanted, options)
    files = _reduced(fault, options) or {REPORT: _plain_report(fault.finding)}
    # A refuted pass may be followed by one that fails, and then there is nothing to launch.
    fails = fault.is_crash or f"\n{ENDED}" in log
    witness = None if fails else launch_of(fault.finding, fault.modules[0])
    outcome = "launches it, and compares" if witness else "needs no GPU"
    settings = ", ".join(f"{name}={value}" for name, value in kernel.options)
    steps = [
        f"This kernel is compiled for {code_span(kernel.target)}"
        + (f" with {code_span(settings)}" if settings else "")
        + f". `{KERNEL}` has its signature, and `{LOG}` is its pass log.\n",
        code_block(kernel.source, "python"),
        code_block(
            f"python {KERNEL}  # {outcome}{', and does not compile' * fails}\n"
            f"layoutcheck verify {LOG}",
            "sh",
        ),
    ]
    files[REPORT] = files[REPORT].replace(TO_REPRODUCE, "\n".join([TO_REPRODUCE, *steps]), 1)
    return {KERNEL: script_for_kernel(kernel, witness), LOG: log, **files}


def _reduced(fault: FaultToReduce, options: Options) -> dict[str, str]:
    """Nothing for a crash outside any pass, or a fault that needs more of its log than one pass."""
    with suppress(InputError):
        if fault.modules:
            reduction = reduce(fault, None, options)
            if reduction.was_interrupted:
                raise KeyboardInterrupt  # `reduce` took it for its own, but the hunt must end
            return bundle(reduction)
    return {}


def _plain_report(finding: Finding) -> str:
    after = f" after {code_span(finding.pass_name)}" if finding.pass_name else ""
    title, diagnostic = f"# {code_span(finding.rule)}{after}\n", plain_diagnostic(finding)
    return "\n".join([title, WHAT_GOES_WRONG, code_block(diagnostic), TO_REPRODUCE])
