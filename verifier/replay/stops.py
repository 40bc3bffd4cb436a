"""Why a run ends without a result. `str(error)` is a clause fit for a diagnostic."""


class StopError(Exception):
    pass


class UndefinedError(StopError):
    """The input breaks a precondition, or the program's behaviour on it is undefined."""


class InconclusiveError(StopError):
    """The run is too long, or its course rests on a value that is not known."""


class NotModelledError(StopError):
    """No input can do better."""
