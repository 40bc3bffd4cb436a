"""Why a run ends without a result. `str(error)` is a clause fit for a diagnostic."""


class StopError(Exception):
    pass


class UndefinedError(StopError):
    """The input breaks a precondition, or the program's behaviour on it is undefined."""


class InconclusiveError(StopError):
    """The run cannot be finished, or its course rests on a value that is not known."""


class UnknownValueError(InconclusiveError):
    """An address, a mask or a condition is not known."""


class TooLongError(InconclusiveError):
    """The run is past its budget: `by_size` for its elements, or else for its number of ops."""

    def __init__(self, reason: str, by_size: bool) -> None:
        super().__init__(reason)
        self.by_size = by_size


class NotModelledError(StopError):
    """The run meets something that the replay cannot run, whatever the input."""
