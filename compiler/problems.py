"""What is wrong or doubtful in a workflow file, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..core.errors import RefusedError
from ..core.spelling import did_you_mean
from ..nodes.interface import Finding

Place = tuple[str | int, ...]
"""The keys and positions that lead to a value in the file."""
Severity = Literal["error", "warning"]

ERROR_LIMIT = 200
_CHOICES_NAMED = 20


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    line: int | None  # None if it is about the file as a whole
    severity: Severity
    message: str
    suggestion: str | None = None
    path: Sequence[str | int] = field(default=(), compare=False)  # a `Place`, which may not be in the file
    node: str | None = field(default=None, compare=False)  # that of an edge is its source

    def __str__(self) -> str:
        where = self.file if self.line is None else f"{self.file}:{self.line}"
        hint = f" ({self.suggestion})" if self.suggestion else ""
        return f"{where}: {self.severity}: {self.message}{hint}"


class DefinitionError(RefusedError):
    """A definition that cannot run. `problems` holds its errors and warnings, by line."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)), "bad-definition")
        self.problems = tuple(problems)


class Report:
    """Collects the problems of one file. A place is given as a line, or as a `Place` to look up."""

    listens = True

    def __init__(self, file: str) -> None:
        self.file = file
        self.lines: dict[Place, int] = {}
        self.owners: dict[Place, str] = {}  # by the place of a node or an edge, its node
        self.at_hand: Place = ()  # what is being read, and so the place of a problem that has only a line
        self.errors = 0
        self._problems: dict[Problem, None] = {}

    def error(self, place: Place | int | None, message: str, suggestion: str | None = None) -> None:
        if self.errors == ERROR_LIMIT:
            raise self.fatal(place, f"checking stopped here, after {ERROR_LIMIT} errors")
        self.errors += 1
        self._add(place, "error", message, suggestion)

    def warning(self, place: Place | int, message: str, suggestion: str | None = None) -> None:
        self._add(place, "warning", message, suggestion)

    def fatal(
        self, place: Place | int | None, message: str, suggestion: str | None = None
    ) -> DefinitionError:
        """The exception for an error past which nothing can be checked."""
        self._add(place, "error", message, suggestion)
        return DefinitionError(self.problems())

    def problems(self) -> tuple[Problem, ...]:
        found = (replace(each, node=self.owner(each.path)) for each in self._problems)
        return tuple(sorted(found, key=lambda problem: problem.line or 0))

    def owner(self, place: Sequence[str | int]) -> str | None:
        return self.owners.get(tuple(place[:2]))

    def line(self, place: Place) -> int:
        """The line of a place or, if it is not in the file, of the nearest that encloses it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def _add(self, place: Place | int | None, severity: Severity, message: str, hint: str | None) -> None:
        line, path = (self.line(place), place) if isinstance(place, tuple) else (place, self.at_hand)
        self._problems[Problem(self.file, line, severity, message, hint, path if line else ())] = None


class Unheard(Report):
    """For a second look at a file whose problems have been told. It keeps none, and so has no limit."""

    listens = False

    def error(self, place: Place | int | None, message: str, suggestion: str | None = None) -> None:
        self.errors += 1

    def warning(self, place: Place | int, message: str, suggestion: str | None = None) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Section:
    """A part of the file. The messages of its problems begin with its `subject`, such as "node 'fetch'"."""

    report: Report
    place: Place
    subject: str

    def at(self, *keys: str | int) -> "Section":
        return Section(self.report, (*self.place, *keys), self.subject)

    def error(self, message: str, suggestion: str | None = None) -> None:
        self.report.error(self.place, f"{self.subject}: {message}", suggestion)

    def warning(self, message: str, suggestion: str | None = None) -> None:
        self.report.warning(self.place, f"{self.subject}: {message}", suggestion)

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            part = self.at(*finding.path)
            (part.warning if finding.warning else part.error)(finding.message, finding.hint)


def suggest(word: object, choices: Iterable[str], noun: str) -> str | None:
    """The closest choice or, failing that, a short list of them."""
    known = list(choices)
    if not known:
        return None
    more = ", …" if len(known) > _CHOICES_NAMED else ""
    return did_you_mean(str(word), known) or f"{noun}: {', '.join(known[:_CHOICES_NAMED])}{more}"
