"""What the editor's dialog sends with each call, and how a part of it is answered."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from ...compiler.problems import DefinitionError, Problem
from ...core.errors import RefusedError
from ...operations.arguments.filters import check_cause
from ...operations.definitions import Text
from ...operations.runs.lists import Run
from .changes import Version
from .rendering import render
from .requests import PageRequest, status_of

_MERGE_MARKS = ("<<<<<<< your draft", ">>>>>>> deployed")  # as editor/src/document/merge.ts writes them


@dataclass(frozen=True, slots=True)
class Draft:
    """A valid text. The editor began with the revision `base` of the workflow `origin`, at its `seq`."""

    version: Version
    warnings: list[Problem]
    origin: str | None
    base: str | None
    seq: int

    @property
    def name(self) -> str:
        return self.version.workflow

    @property
    def text(self) -> Text:
        return Text(self.version.source, "draft")

    @property
    def renamed_from(self) -> str | None:
        return self.origin if self.origin != self.name else None


@dataclass(frozen=True, slots=True)
class Occasion:
    """The failure that the editor was opened for."""

    run: Run | None = None
    cause: str | None = None


async def draft_of(request: PageRequest) -> Draft:
    source = request.fields.get("text", "")
    _require_merged(source)
    found = await request.client.validate(Text(source, "draft"))
    problems = [Problem(**each) for each in found["problems"]]
    if not found["valid"]:
        raise DefinitionError(problems)
    if not (found["workflow"] and found["revision"]):
        raise RefusedError("The draft defines connections, and no workflow. Use `mulligan deploy` for those.")
    version = Version(found["workflow"], found["revision"], source, recorded=False)
    return Draft(
        version, problems, request.text("workflow"), request.text("base"), request.number("seq") or 0
    )


def _require_merged(source: str) -> None:
    """Between brackets or quotes, the marks of the editor's merge would pass for a value."""
    message = "choose between your lines and theirs, and remove the marks <<<<<<<, ======= and >>>>>>>"
    for number, line in enumerate(source.split("\n"), 1):
        if line.startswith(_MERGE_MARKS):
            raise DefinitionError([Problem("draft", number, "error", message)])


async def occasion_of(request: PageRequest, workflow: str) -> Occasion:
    """It only decides what comes first, so what names nothing of this workflow is passed over."""
    client, run_id, cause, run = request.client, request.text("run"), request.text("cause"), None
    with suppress(RefusedError):
        if record_id := request.text("record"):
            record = await client.incomplete.show(record_id, whole=False)
            run_id, cause = run_id or record["run"], cause or record["cause"]
    with suppress(RefusedError):
        run = await client.runs.show(run_id, whole=False) if run_id else None
    try:
        if cause:
            check_cause(cause)
    except RefusedError:
        cause = None
    return Occasion(run if run and run["workflow"] == workflow else None, cause)


def fragment(request: PageRequest, template: str, **context: Any) -> Response:
    """With no frame, and with the status of the request's refusal."""
    return render(
        template, status_of(request.refusal) if request.refusal else 200, request=request, **context
    )
