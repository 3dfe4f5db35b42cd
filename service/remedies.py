"""What would help with a refusal, in words. The core gives it as data, and each front end has its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..core.errors import RefusedError, Remedy, RemedyKind

if TYPE_CHECKING:  # `mulligan --help` loads this module, and the events are slow to import
    from ..core.events import CommandRejected

Wording = Mapping[RemedyKind, str]
"""Each has room for the remedy's `detail`."""

_FOR_PROGRAMS: Wording = {
    "force": "use `force` to {}",
    "from-node": "resume from the node '{}'",
    "from-earlier": "resume from {}",
    "choice": "give the `choice` commit or rollback",
    "filter": "choose them by a filter",
    "limit": "give a `limit` to {}",
}


def worded(message: str, remedy: Remedy | None, wording: Wording = _FOR_PROGRAMS) -> str:
    """A refusal ends in the words for Python and the API, until a front end puts its own in their place."""
    if remedy is None:
        return message
    usual, own = (f"; {each[remedy.kind].format(remedy.detail)}" for each in (_FOR_PROGRAMS, wording))
    return message.removesuffix(usual) + own


def explained(message: object, wording: Wording) -> str:
    """The text of an error or a sentence, which may have a `remedy`."""
    return worded(str(message), getattr(message, "remedy", None), wording)


def refusal_of(answer: "CommandRejected") -> RefusedError:
    return RefusedError(worded(answer.message, answer.remedy), answer.code, answer.remedy)
