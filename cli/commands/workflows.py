"""The commands for deployed workflows."""

import shlex
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Option

from ...core.errors import RefusedError
from ...operations.answers.validation import ConnectionRevision
from ...operations.definitions import Text
from ...operations.nouns import Operations
from ...operations.wording.narration import counted
from ...operations.workflows import Workflow
from ...operations.workflows.naming import Recorded, meant_by
from ...operations.workflows.previews import RECENT_RUNS, DryRun
from ..options import Reason
from ..tables import Listing, Row, print_one, status
from ..terminal import messages, out, suggest
from ..verdicts import verdicts_on
from ..views.dry_runs import print_dry_run
from ..views.fields import SHORT_ID, moment, short
from ..views.refusals import refusal_line

Name = Annotated[str, Argument(metavar="NAME", help="A deployed workflow.")]
Deployables = Annotated[
    list[str],
    Argument(
        metavar="FILE|FOLDER|NAME@REVISION", help="Files of workflows or connections, or earlier revisions."
    ),
]


async def deploy(
    client: Operations,
    files: Deployables,
    reason: Reason = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what would change, and change nothing.")
    ] = False,
    runs: Annotated[
        int | None, Option(metavar="N", help=f"In a dry run, replay so many runs; by default {RECENT_RUNS}.")
    ] = None,
    assume_same_answers: Annotated[
        bool, Option("--assume-same-answers", help="In a dry run, give a changed request the old answer.")
    ] = False,
    seen: Annotated[
        list[str] | None, Option(metavar="NAME@SEQ", help="Refuse if it has been deployed since the dry run.")
    ] = None,
) -> None:
    """Make each file the revision of its workflow, or of its connections. NAME@REVISION goes back to one.

    If any file has an error, or the server lacks a webhook's secret, none is deployed. Runs in flight keep
    their workflow's revision, and use a connection's new one from their next attempt.
    """
    if not dry_run and (runs is not None or assume_same_answers):
        raise RefusedError("--runs and --assume-same-answers go with --dry-run. Nothing has been deployed.")
    if dry_run and seen:
        raise RefusedError("--seen goes with the deployment that follows a dry run, not with --dry-run.")
    given = await checked_all(client, files)
    if dry_run:
        runs = RECENT_RUNS if runs is None else runs
        found = await client.workflows.dry_run(given, runs=runs, assume_same_answers=assume_same_answers)
        print_one(found, print_dry_run)
        _after_dry_run(found, [*files, *(["--reason", reason] if reason else [])])
        return
    answer = await client.workflows.deploy(given, reason=reason, seen=seen or ())
    deployed = [cast(Workflow, each) for each in answer if "active" in each]
    connections = [cast(ConnectionRevision, each) for each in answer if "farSide" in each]
    if deployed:
        _print_workflows(deployed)
    if connections:
        _CONNECTIONS.print(connections)
    for each in deployed:
        if not each["active"]:
            suggest(f"{each['name']} stays inactive. Switch it on", f"activate {each['name']}")
    if any(each["triggers"] for each in deployed) and not await client.system.served():
        messages.line("Triggers fire only while `mulligan serve` runs.")


def _after_dry_run(found: DryRun, arguments: list[str]) -> None:
    for each in found["workflows"]:
        for secret in each["uncheckedSecrets"]:
            messages.line(
                f"Not checked: whether the server has the secret {secret}, which {each['name']} needs."
            )
    messages.line("This was a dry run: nothing has changed.")
    changing = [
        each for each in found["workflows"] if not (each["same"] and each["sameText"] and each["deployed"])
    ]
    if changing and not out.as_json:
        pins = (f"--seen={each['name']}@{each['seq']}" for each in changing)
        suggest("To deploy it, unless someone else does first", shlex.join(["deploy", *arguments, *pins]))


async def checked_all(client: Operations, files: list[str]) -> list[Text | Recorded]:
    """The definitions, with their doubtful settings pointed out. If one has an error, all are refused."""
    from ...compiler.problems import DefinitionError, Problem

    named = meant_by(files)
    verdicts, texts = await verdicts_on(client, [str(each) for each in named if isinstance(each, Path)])
    problems: list[Problem] = []
    for found in verdicts:
        own = [Problem(**each) for each in found["problems"]]
        if found["valid"]:
            messages.lines([(str(warning), "yellow")] for warning in own)
        else:
            problems += own
    if problems:
        raise DefinitionError(list(dict.fromkeys(problems)))
    return [*texts, *(each for each in named if isinstance(each, Recorded))]


async def workflows(client: Operations) -> None:
    """List the deployed workflows, with their triggers and their count of errors in a row."""
    _print_workflows(await client.workflows.list())


async def activate(client: Operations, name: Name, reason: Reason = None) -> None:
    """Let a workflow's triggers start runs again. What it has missed stays in `mulligan missed`."""
    _print_workflows([await client.workflows.activate(name, reason=reason)])


async def deactivate(client: Operations, name: Name, reason: Reason = None) -> None:
    """Record a workflow's firings as missed runs from now on. Runs in flight go on."""
    _print_workflows([await client.workflows.deactivate(name, reason=reason)])


async def undeploy(client: Operations, name: Name, reason: Reason = None) -> None:
    """End a workflow's triggers, and let it take no new work.

    Its history and state stay. Runs in flight finish, and what is open can be resumed, retried or started.
    """
    found = await client.workflows.undeploy(name, reason=reason)
    _print_workflows([found])
    nouns = {"runs": "unfinished run", "records": "incomplete execution", "missed": "missed run"}
    if kept := [counted(cast(int, count), nouns[key]) for key, count in found["open"].items() if count]:
        messages.line(f"It keeps its open work: {', '.join(kept)}.")
    for caller in found["callers"]:
        messages.line((f"{caller} calls it, and that step now fails with NOT_DEPLOYED.", "yellow"))
    suggest("To bring it back", f"deploy {found['name']}@{found['revision'][:SHORT_ID]}")


def _workflow_row(workflow: Workflow) -> Row:
    triggers = []
    for trigger in workflow["triggers"]:
        coming = [
            f"{'next' if workflow['active'] else 'will miss'} {moment(firing)}"
            for firing in trigger.get("nextFirings", [])[:1]
        ]
        facts = [trigger["type"], trigger.get("path"), *coming]
        triggers.append(f"{trigger['id']} ({', '.join(filter(None, facts))})")
    return (
        workflow["name"],
        short(workflow["revision"]),
        status("active" if workflow["active"] else "undeployed" if workflow["undeployment"] else "inactive"),
        str(workflow["consecutiveErrors"]),
        ", ".join(triggers),
    )


def _print_workflows(found: list[Workflow]) -> None:
    headers = ("workflow", "revision", "status", "errors", "triggers")
    Listing(headers, _workflow_row, "No workflow is deployed.").print(found)
    for each in found:
        for refusal in each["refusals"]:
            messages.line(refusal_line(each["name"], refusal))
        for secret in each.get("uncheckedSecrets", ()):
            messages.line(
                f"Not checked: no server that takes webhooks could be asked if it has the secret {secret}. "
                f"Where it is not set, the webhook of {each['name']} answers 503."
            )


_CONNECTIONS = Listing[ConnectionRevision](
    ("connection", "revision", "far side"),
    lambda each: (each["name"], short(each["revision"]), each["farSide"]),
    "No connection is deployed.",
)
