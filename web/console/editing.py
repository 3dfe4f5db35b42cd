"""What the editor opens with: the deployed text, the failure to fix, past runs, and the schemas of forms."""

from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Any

from ...client.filters import IncompleteFilter, RunFilter
from ...core.errors import RefusedError
from ...operations.answers.failures import Failure, first_cause
from ...operations.runs.lists import Run
from ...operations.wording.phrases import answer_of
from .formats import clipped
from .pages.runs import deployed
from .requests import PageRequest
from .states import look

_RUNS = 20
_OF_A_TYPE = ("slug", "summary", "aliasOf", "plain", "schema")


async def opening(request: PageRequest, name: str | None) -> dict[str, Any]:
    """As `editor/src/page.ts` reads it. With no name, it is for a new workflow."""
    client = request.client
    about = {key: text for key in ("node", "run", "record", "cause") if (text := request.text(key))}
    runs = await _runs(request, RunFilter(workflow=name)) if name else []
    failure = await _failure(request, name) if name else None
    if failure:
        about.setdefault("node", failure["node"])
        own = await _runs(request, RunFilter(ids=(failure["run"],)))
        runs = own + [run for run in runs if run["id"] != failure["run"]]
    elif name and request.text("run"):
        runs.sort(key=lambda run: not run["id"].startswith(about["run"]))
    schema = await client.schema()
    return {
        "user": request.session.token.name,
        "csrf": request.session.csrf,
        "isOperator": request.may("deploy"),
        "base": await _base(request, name, runs),
        "about": about,
        "failure": failure,
        "runs": [{"id": run["id"], "words": _words(run)} for run in runs if not run["erased"]],
        "connections": [each["name"] for each in await client.connections.list() if each["revision"]],
        "catalog": [{key: each[key] for key in _OF_A_TYPE} for each in await client.nodes()],
        # The rest of the schema is about configs, which the catalog has in a plainer form.
        "schema": {
            "properties": schema["properties"],
            "$defs": {key: part for key, part in schema["$defs"].items() if key.endswith("Shape")},
        },
        "vocabulary": await client.drafts.vocabulary(),
        "examples": [] if name else _examples(),
    }


async def _runs(request: PageRequest, only: RunFilter) -> list[Run]:
    return (await request.client.runs.list(only, limit=_RUNS, brief=True))["items"]


async def _base(request: PageRequest, name: str | None, runs: list[Run]) -> dict[str, Any]:
    if name is None:
        return {"workflow": "", "revision": "", "seq": 0, "source": ""}
    if workflow := await deployed(request.client, name):
        revision, seq, source = workflow["revision"], workflow["seq"], workflow["source"]
    elif runs:
        revision, seq = runs[0]["revision"], 0
        source = (await request.client.workflows.revision(revision))["source"]
    else:
        raise RefusedError(f"No workflow {name[:200]!r} is deployed or has a run.", "not-found")
    return {"workflow": name, "revision": revision, "seq": seq, "source": source}


async def _failure(request: PageRequest, name: str) -> dict[str, Any] | None:
    """The one that the address names, by a record, a cause or a run."""
    record, cause, run = map(request.text, ("record", "cause", "run"))
    if not (record or cause or run):
        return None
    only = IncompleteFilter(workflow=name, ids=(record,) if record else None, cause=cause, run=run)
    for parked in (await request.client.incomplete.list(only, limit=1))["items"]:
        return _described(parked["run"], parked["node"], parked["error"]) | {"record": parked["id"]}
    for failed in await _runs(request, RunFilter(workflow=name, search=run, cause=cause)):
        if reason := failed["reason"]:
            first = first_cause(reason)
            shown = first if first["node"] == request.text("node") else reason
            return _described(failed["id"], shown["node"], shown) | {"record": ""}
    return None


def _described(run: str, node: str | None, error: Failure) -> dict[str, Any]:
    words = f"{error['message']} “{answer}”" if (answer := answer_of(error)) else error["message"]
    return {"run": run, "node": node, "words": clipped(words, 400)}


def _words(run: Run) -> str:
    return " · ".join(
        filter(None, (run["id"][:8], look(run["status"]).word, clipped(run["label"] or "", 60)))
    )


@cache
def _examples() -> list[dict[str, str]]:
    """Each begins with a comment, whose first paragraph says what it does."""
    found = []
    for file in sorted(files("mulligan.examples").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".yaml"):
            text = file.read_text(encoding="utf-8")
            comment = takewhile(lambda line: line.startswith("# "), text.splitlines())
            summary = " ".join(line[2:] for line in comment)
            found.append({"name": file.name.removesuffix(".yaml"), "summary": summary, "text": text})
    return found
