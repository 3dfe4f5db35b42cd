"""What a caller without a token is told of a failure: a webhook's sender, or the holder of a link."""

from ..core.errors import MulliganError, RefusedError
from ..nodes.interface import NodeError
from .answers import ProblemError, problem_for

_OF_THE_REQUEST = ("not-found", "too-large", "bad-choice")


def for_outsiders(error: Exception) -> ProblemError:
    """What is wrong with the request, and nothing of a run or of what stands behind the server."""
    code = error.code if isinstance(error, RefusedError) else None
    if isinstance(error, NodeError) or code == "bad-input":
        return ProblemError(400, "malformed", str(error))
    if isinstance(error, MulliganError | OSError) and code not in _OF_THE_REQUEST:
        return ProblemError(503, "unavailable", "The request cannot be taken now. Try again.")
    return problem_for(error)
