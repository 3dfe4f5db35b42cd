"""A refused request: what its sender is told, and the cause under which it is counted."""

from ...core.errors import MulliganError
from ...projections.webhooks import Cause
from ...triggers.signatures import UnprovenError
from ..answers import ProblemError
from ..auth import CHALLENGE
from ..outsiders import for_outsiders

_BY_STATUS: dict[int, Cause] = {
    400: "malformed",
    404: "no-such-webhook",
    405: "wrong-method",
    408: "too-slow",
    413: "too-large",
    415: "malformed",
    429: "overloaded",
}


class SecretError(MulliganError):
    """Not 401: the fault is ours, and a sender tries again after a 503."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


def refusal_for(error: Exception) -> tuple[ProblemError, Cause]:
    if isinstance(error, UnprovenError):
        return ProblemError(401, "unauthorized", str(error), CHALLENGE), error.fault
    problem = for_outsiders(error)
    if isinstance(error, SecretError):
        return problem, error.cause
    return problem, _BY_STATUS.get(problem.status, "unavailable")
