"""Faults of the input, as opposed to faults of the compiler that wrote it."""


class InputError(Exception):
    """The input cannot be read. `line` counts from the top of the file, where it is known."""

    def __init__(self, message: str, line: int | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.help = help

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.message, self.line, self.help)


class LimitError(InputError):
    """The input is past one of the limits in `verifier.core.limits`."""
