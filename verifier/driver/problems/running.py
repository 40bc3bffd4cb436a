"""Problems with the processes of a run: layoutcheck's workers, and the command that it wraps."""

from verifier.core.findings import Finding, Verdict
from verifier.core.wording import first_few
from verifier.driver.problems import problem

# A reason in `Report.skipped`, which the summary's last line repeats. The target follows it.
STOPPED_EARLY = "the rest of tests that stopped early, as nothing is computed"


@problem("worker-died")
def worker_died(file: str, line: int | None, why: str) -> Finding:
    """Every worker process hands back its result.

    What a dead worker held is not checked; the rest of the input is. The usual cause is a machine
    that ran out of memory: try fewer `--jobs`.
    """
    return Finding(
        "worker-died",
        Verdict.ERROR,
        f"this {'compile' if line else 'file'} was not checked: its worker {why}",
        help="check it again; if memory ran out, with fewer --jobs",
        file=file,
        line=line,
    )


@problem("command-failed")
def command_failed(command: str, how: str) -> Finding:
    """The command given to `layoutcheck run` exits with status 0.

    A command that fails may not have compiled all of its kernels. Those that it did are checked.
    Under `--target` nothing is computed, so a failure that wrong results may cause is no error.
    """
    return Finding("command-failed", Verdict.ERROR, f"the command {how}", file=command)


@problem("nothing-compiled")
def nothing_compiled(command: str, target: str | None = None) -> Finding:
    """The command given to `layoutcheck run` compiles at least one kernel.

    A gate that checks nothing must not pass. Tests that skip themselves without a GPU compile
    nothing without `--target`, and neither does `TRITON_INTERPRET=1`. Triton's cache is never the
    cause. Of the calls of `triton-opt`, only those that run a pass on TTIR or TTGIR count.
    """
    return Finding(
        "nothing-compiled",
        Verdict.ERROR,
        "the command compiled no Triton kernel" + (f" for {target}" if target else ""),
        help="see that its tests were not skipped and that TRITON_INTERPRET is unset; a container,"
        " tox or sudo drops the environment, so start layoutcheck inside it",
        file=command,
    )


@problem("compile-not-captured")
def not_captured(file: str, kernels: list[str], why: str, help: str) -> Finding:
    """`layoutcheck run` gets the whole log of every compile that its command makes.

    The log is missing if the disk is full, or if Python did not load layoutcheck's hook: it was
    started with `-I`, `-E` or `-S`, or with `PYTHONPATH` replaced. Extend the variable instead, as
    in `PYTHONPATH=src:$PYTHONPATH`, or set it before `layoutcheck run`.
    """
    message = f"the compile of {first_few(kernels, 5)} was not captured: {why}"
    return Finding("compile-not-captured", Verdict.ERROR, message, help=help, file=file)
