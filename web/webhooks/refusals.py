"""A refused request: what its sender is told, and the cause under which it is counted."""

from ...core.errors import MulliganError, RefusedError
from ...nodes.interface import NodeError
from ...projections.webhooks import Cause
from ...triggers.signatures import UnprovenError
from ..answers import ProblemError, problem_for
from ..auth import CHALLENGE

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
    problem = _for_outsiders(error)
    if isinstance(error, SecretError):
        return problem, error.cause
    return problem, _BY_STATUS.get(problem.status, "unavailable")


def _for_outsiders(error: Exception) -> ProblemError:
    """A sender learns what is wrong with its request, and nothing of what stands behind the server."""
    if isinstance(error, NodeError) or (isinstance(error, RefusedError) and error.code == "bad-input"):
        return ProblemError(400, "malformed", str(error))
    if isinstance(error, RefusedError) and error.code in ("not-found", "too-large"):
        return problem_for(error)
    if isinstance(error, MulliganError | OSError):
        return ProblemError(503, "unavailable", "The request cannot be taken now. Try again.")
    return problem_for(error)
