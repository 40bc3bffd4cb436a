"""Problems with an input, and the reasons for which a pass in it could not be judged."""

from dataclasses import replace

from verifier.core.errors import InputError
from verifier.core.findings import Finding, Verdict
from verifier.driver.problems import problem
from verifier.rules.comparison import VALUE_RULE

_OR_OVERRIDDEN = ": either {} is wrong, or the module was overridden after it"


@problem("unreadable-input")
def unreadable(file: str, fault: InputError) -> Finding:
    """Every input can be read to its end, and holds IR.

    A file that is missing, damaged, cut off or past a limit is an error. What could be read before
    and after the place is still checked. An empty log usually means that Triton served the kernel
    from its cache: set `TRITON_ALWAYS_COMPILE=1`.
    """
    return Finding(
        "unreadable-input",
        Verdict.ERROR,
        fault.message,
        help=fault.help,
        file=file,
        line=fault.line,
    )


COMPILE_FAILED = "compile-failed"


@problem(COMPILE_FAILED)
def compile_failed(
    file: str, line: int, pass_name: str | None, evidence: str, complaint: str = ""
) -> Finding:
    """A compile in a log ran to its end.

    A pass that fails or aborts leaves no output that could be proved, so the verdict is at least
    `unknown`. If it printed the IR that it left, the other rules check that IR.
    """
    # The line that shows the failure is often the same for every cause. The complaint is no
    # note, because the notes are part of a finding's entry in a baseline.
    is_told = complaint in evidence or "Assertion `" in evidence
    return Finding(
        COMPILE_FAILED,
        Verdict.UNKNOWN,
        "the compile failed" + (f" in {pass_name}" if pass_name else ""),
        notes=(evidence,) if evidence else (),
        help="see the compiler's own message in the log" + f": {complaint}" * (not is_told),
        counterexample={"complaint": complaint} if complaint else {},
        file=file,
        line=line,
        pass_name=pass_name,
    )


@problem("output-missing")
def output_missing(file: str, line: int, pass_name: str) -> Finding:
    """A log holds the output of every layout pass that it starts.

    Triton prints the IR before each pass, so a log always lacks the output of its last one. That is
    harmless unless the last one is a layout pass, which means that the compile was stopped.
    """
    return Finding(
        "output-missing",
        Verdict.UNKNOWN,
        f"the log lacks the output of {pass_name}",
        help="the compiler may have hung or been killed, or the log was cut; capture it again."
        " To triton-opt, also give -mlir-print-ir-after-all",
        file=file,
        line=line,
        pass_name=pass_name,
    )


@problem("input-missing")
def input_missing(file: str, line: int, pass_name: str) -> Finding:
    """A log holds the input of every layout pass whose output it holds.

    `-mlir-print-ir-after-all` never prints what the first pass was given, so that pass cannot be
    proved. Add `-mlir-print-ir-before-all`, or give the two files to `--before` and `--after`.
    """
    return Finding(
        "input-missing",
        Verdict.UNKNOWN,
        f"the log lacks the input of {pass_name}",
        help="add -mlir-print-ir-before-all -mlir-print-ir-module-scope -mlir-disable-threading",
        file=file,
        line=line,
        pass_name=pass_name,
    )


def not_compared(file: str, line: int, pass_name: str, reason: str) -> Finding:
    """Why the two sides of a pass run were never compared. Only `--strict` reports it."""
    return Finding(
        VALUE_RULE,
        Verdict.UNKNOWN,
        f"not checked: {reason}",
        help=f"--skip-pass {pass_name} leaves it out",
        file=file,
        line=line,
        pass_name=pass_name,
    )


def pass_or_override(refutation: Finding) -> Finding:
    """A refutation of a stage's last pass as `unknown`, since an override may be the cause."""
    return replace(
        refutation,
        verdict=Verdict.UNKNOWN,
        message=refutation.message + _OR_OVERRIDDEN.format(refutation.pass_name),
        help="without ir_override or TRITON_KERNEL_OVERRIDE this is a miscompile. The log does not"
        " show whether they were used; `layoutcheck run` does",
    )


def without_override(finding: Finding) -> Finding | None:
    """The refutation from which `pass_or_override` made `finding`, if it did."""
    message = finding.message.removesuffix(_OR_OVERRIDDEN.format(finding.pass_name))
    if message == finding.message:
        return None
    return replace(finding, verdict=Verdict.REFUTED, message=message)


def mentioning_overrides(refutation: Finding) -> Finding:
    """A refutation at a stage's end, with a hint that an override may be the cause."""
    hint = (
        "if ir_override or TRITON_KERNEL_OVERRIDE replaced this stage's output,"
        " the cause is the override and not the compiler"
    )
    own = refutation.help
    return replace(refutation, help=f"{own.rstrip('.')}; {hint}" if own else hint)


def pass_or_next_part(file: str, line: int, pass_name: str, values_differ: bool) -> Finding:
    """Why a run is not decided where the next snapshot may be another module."""
    outcome = "differ" if values_differ else "are not proved equal"
    return Finding(
        VALUE_RULE,
        Verdict.UNKNOWN,
        f"the values {outcome}, but the log may start another part of a -split-input-file, or"
        " another compile, here: -mlir-print-ir-before-all with -mlir-print-ir-after-all"
        " settles it",
        file=file,
        line=line,
        pass_name=pass_name,
    )


@problem("unknown-op-syntax")
def unknown_syntax(op_name: str) -> Finding:
    """An op that a rule checks is written in a form that layoutcheck knows.

    An op of a known name whose operands, types or keywords fit no known form is kept as opaque, so
    no rule sees it. Either the line is damaged, or it comes from a release that changed the op.
    """
    return Finding(
        "unknown-op-syntax",
        Verdict.UNKNOWN,
        f"this {op_name} fits no known form of that op, so it is not checked",
        help="if the compiler printed this line, please report it with the release",
    )


@problem("no-partner")
def no_partner(file: str, kernel: str, other_side: str) -> Finding:
    """Each kernel of `--before DIR` and `--after DIR` has a partner in the other folder.

    Partners have the same name, target, options, argument types and constexprs. A kernel without
    one is a warning, and in `--after` makes the run `partial`. If no kernel has a partner, nothing
    is compared, which is an error.
    """
    return Finding(
        "no-partner", Verdict.PROVED, f"{kernel} has no partner in {other_side}", file=file
    )


def nothing_paired(before: str, after: str) -> Finding:
    hint = "compile the same kernels for the same target on both sides"
    message = f"no kernel in {after} has a partner in {before}"
    return Finding("no-partner", Verdict.ERROR, message, help=hint, file=after)


@problem("internal-error")
def internal_error(file: str, line: int | None, fault: BaseException) -> Finding:
    """layoutcheck itself ran without a fault.

    This is a bug in layoutcheck, not in the input. The rest of the input is still checked.
    """
    return Finding(
        "internal-error",
        Verdict.ERROR,
        f"internal error: {type(fault).__name__}: {fault}"[:500],
        help="please report this with the input",
        file=file,
        line=line,
    )
