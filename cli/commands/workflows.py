"""The commands for deployed workflows."""

from pathlib import Path
from typing import Annotated, cast

from typer import Argument

from ...operations.answers.validation import ConnectionRevision
from ...operations.definitions import Text, text_of
from ...operations.nouns import Operations
from ...operations.workflows import Workflow
from ..options import Files, Reason
from ..tables import Listing, Row, status
from ..terminal import messages, suggest
from ..views.fields import moment, short
from ..views.refusals import refusal_line

Name = Annotated[str, Argument(metavar="NAME", help="A deployed workflow.")]


async def deploy(client: Operations, files: Files, reason: Reason = None) -> None:
    """Make each file the revision of its workflow, or of its connections.

    If any file has an error, or the server lacks a webhook's secret, none is deployed. Runs in flight keep
    their workflow's revision, and use a connection's new one from their next attempt.
    """
    answer = await client.workflows.deploy(await _checked(client, files), reason=reason)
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


async def _checked(client: Operations, files: list[str]) -> list[Text]:
    """The definitions, with their doubtful settings pointed out. If one has an error, all are refused."""
    from ...compiler.problems import DefinitionError, Problem

    texts: list[Text] = []
    problems: list[Problem] = []
    for file in files:
        try:
            texts.append(text_of(Path(file)))
        except DefinitionError as error:
            problems += error.problems
    verdicts = [await client.validate(text) for text in texts]
    if beside := [each["name"] for found in verdicts for each in found.get("connections", ())]:
        verdicts = [
            found if found["valid"] else await client.validate(text, connections=beside)
            for text, found in zip(texts, verdicts, strict=True)
        ]
    for found in verdicts:
        own = [Problem(**each) for each in found["problems"]]
        if found["valid"]:
            messages.lines([(str(warning), "yellow")] for warning in own)
        else:
            problems += own
    if problems:
        raise DefinitionError(list(dict.fromkeys(problems)))
    return texts


async def workflows(client: Operations) -> None:
    """List the deployed workflows, with their triggers and their count of errors in a row."""
    _print_workflows(await client.workflows.list())


async def activate(client: Operations, name: Name, reason: Reason = None) -> None:
    """Let a workflow's triggers start runs again. What it has missed stays in `mulligan missed`."""
    _print_workflows([await client.workflows.activate(name, reason=reason)])


async def deactivate(client: Operations, name: Name, reason: Reason = None) -> None:
    """Record a workflow's firings as missed runs from now on. Runs in flight go on."""
    _print_workflows([await client.workflows.deactivate(name, reason=reason)])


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
        status("active" if workflow["active"] else "inactive"),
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
