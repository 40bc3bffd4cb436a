"""The three reasons why a type has no layout. `str(error)` is a clause fit for a diagnostic."""


class NoLayoutError(Exception):
    pass


class UnassignedError(NoLayoutError):
    """There is no encoding yet, so no layout rule applies."""


class UnknownEncodingError(NoLayoutError):
    """The encoding is not modelled. It may well be legal."""


class IllegalEncodingError(NoLayoutError):
    """Triton would refuse the encoding, or this use of it."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise IllegalEncodingError(reason)
