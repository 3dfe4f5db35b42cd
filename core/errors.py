"""The errors that are meant for people. Front ends show their message and never a traceback."""


class MulliganError(Exception):
    """Something that a user can understand and act on."""


class RefusedError(MulliganError):
    """Bad input, or a request that cannot be granted. Nothing has changed."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code


class UnreachableError(MulliganError):
    """A service did not answer in time: the broker, the database, the payload store or an engine."""


class CorruptLogError(MulliganError):
    """The log or a stored value cannot be read, or is not what was written."""
