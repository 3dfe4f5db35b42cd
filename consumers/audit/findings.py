"""What an audit finds wrong, kept in the order of the log and bounded in number."""

from dataclasses import dataclass
from typing import Literal

LISTED = 20

Kind = Literal[
    "undecodable",
    "altered",
    "missing",
    "reordered",
    "repeated",
    "impossible",
    "payload",
    "checkpoint",
    "projection",
]


@dataclass(frozen=True, slots=True)
class Finding:
    """A missing event has the offset that the projections recall, or else that of the event after it."""

    kind: Kind
    message: str
    stream: str | None = None
    seq: int | None = None
    partition: int | None = None
    offset: int | None = None

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Events come before all that could only be a consequence of them."""
        return self.seq is None, self.partition or 0, self.offset or 0


class Findings:
    """The earliest findings, one for each stream, since all after a stream's first is in doubt anyway."""

    def __init__(self) -> None:
        self._kept: dict[object, Finding] = {}
        self.more = False

    def __bool__(self) -> bool:
        return bool(self._kept)

    def of(self, stream: str) -> Finding | None:
        return self._kept.get(stream)

    def add(self, finding: Finding, *, better: bool = False) -> None:
        """One that is `better` takes the place of its stream's."""
        key = finding.stream or finding
        if better or key not in self._kept:
            self._kept[key] = finding
        if len(self._kept) > LISTED:
            self.more = True
            del self._kept[max(reversed(self._kept), key=lambda each: self._kept[each].rank)]

    def listed(self) -> list[Finding]:
        return sorted(self._kept.values(), key=lambda finding: finding.rank)
