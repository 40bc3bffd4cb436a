"""Problems with how layoutcheck was run, as opposed to what it read."""

from verifier.core.errors import InputError
from verifier.core.findings import Finding, Verdict
from verifier.driver.problems import problem


class SettingsError(InputError):
    """An option, the configuration or the baseline is wrong. `file` is empty for an option."""

    def __init__(
        self, message: str, file: str = "", line: int | None = None, help: str | None = None
    ) -> None:
        super().__init__(message, line, help)
        self.file = file


@problem("invalid-settings")
def invalid_settings(fault: SettingsError, verdict: Verdict = Verdict.ERROR) -> Finding:
    """The options, the configuration and the baseline can be read, and name things that exist.

    A misspelt rule, pass or key would otherwise check less than you asked for, and pass. A pattern
    given to `--pass` must match a pass in the logs of the run. One given to `--skip-pass` that
    matches none is only a warning, since it leaves more checked.
    """
    return Finding(
        "invalid-settings",
        verdict,
        fault.message,
        help=fault.help,
        file=fault.file,
        line=fault.line,
    )


@problem("interrupted")
def interrupted() -> Finding:
    """The run was not stopped by Ctrl-C or SIGTERM.

    The report of a run that was stopped holds what was finished by then, and its verdict is never
    `proved`.
    """
    return Finding("interrupted", Verdict.ERROR, "interrupted before every input was checked")


@problem("output-failed")
def output_failed(file: str, fault: OSError) -> Finding:
    """Every file that was asked for is written.

    A file is replaced in one step, so one that cannot be written, on a full disk for instance, is
    left as it was. The other outputs are still written, and they include this error.
    """
    message = f"cannot write the file: {fault.strerror}"
    return Finding("output-failed", Verdict.ERROR, message, file=file)
