"""What can go wrong with an expression, when it is compiled and when it is evaluated."""

from ..core.errors import MulliganError


class ExpressionError(MulliganError):
    """An expression that no data could make work."""

    def __init__(self, message: str, suggestion: str | None = None) -> None:
        super().__init__(message)
        self.suggestion = suggestion


class EvaluationError(MulliganError):
    """An expression that does not work on this data."""

    def __init__(self, message: str, code: str = "BAD_VALUE") -> None:
        super().__init__(message)
        self.code = code


class MissingError(EvaluationError):
    """The one error that `default` and `is defined` answer."""

    def __init__(self, message: str, key: object = "", where: str = "") -> None:
        super().__init__(message, "MISSING_FIELD")
        self.key = str(key)
        self.where = where


class AmbiguityError(EvaluationError):
    """Data that could be meant in two ways, which give two results."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "AMBIGUOUS_VALUE")


class LongEvaluationError(Exception):
    """A quick evaluation needs more work, or I/O, than an event loop can spare."""
