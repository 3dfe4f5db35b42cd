"""The errors that are meant for people. Front ends show their message and never a traceback."""

from dataclasses import dataclass
from typing import Literal

RemedyKind = Literal["force", "from-node", "from-earlier", "choice", "filter", "limit"]


@dataclass(frozen=True, slots=True)
class Remedy:
    """What would get an order past its refusal. Each front end says that in its own words."""

    kind: RemedyKind
    """Force, a resume from a given or earlier node, commit or rollback, a filter for ids, or a limit."""
    detail: str = ""
    """What force or a limit would do, or where to resume from."""


class MulliganError(Exception):
    """Something that a user can understand and act on."""


class RefusedError(MulliganError):
    """Bad input, or a request that cannot be granted. Nothing has changed."""

    def __init__(self, message: str, code: str = "refused", remedy: Remedy | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.remedy = remedy


class UnreachableError(MulliganError):
    """A service did not answer in time: the broker, the database, the payload store or an engine."""


class CorruptLogError(MulliganError):
    """The log or a stored value cannot be read, or is not what was written."""
