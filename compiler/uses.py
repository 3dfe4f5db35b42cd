"""Where a workflow names connections. Only a store can tell whether they exist."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..core.spelling import did_you_mean, quoted
from .actions import Draft
from .problems import Place, Problem, Report, suggest


@dataclass(frozen=True, slots=True)
class Use:
    connection: str
    file: str
    line: int
    subject: str
    path: Place
    node: str | None

    @classmethod
    def at(cls, place: Place, connection: str, subject: str, report: Report) -> "Use":
        path = (*place, "connection")
        return cls(connection, report.file, report.line(path), subject, path, report.owner(path))


def uses_of(drafts: Iterable[Draft]) -> tuple[Use, ...]:
    return tuple(
        Use.at(each.place, name, each.subject, each.report)
        for draft in drafts
        for each in draft.actions
        if (name := each.action.connection)
    )


def unknown_connections(uses: Iterable[Use], known: Collection[str]) -> list[Problem]:
    return [_unknown(use, sorted(known)) for use in uses if use.connection not in known]


def _unknown(use: Use, known: list[str]) -> Problem:
    hints = ["deploy the file that defines it", suggest(use.connection, known, "connections")]
    hint = did_you_mean(use.connection, known) or "; ".join(filter(None, hints))
    message = f"{use.subject}: no connection {quoted(use.connection)} is deployed"
    return Problem(use.file, use.line, "error", message, hint, use.path, use.node)
