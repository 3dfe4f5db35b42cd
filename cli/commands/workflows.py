"""The commands for deployed workflows."""

from typing import Annotated

from typer import Argument

from ...core.errors import RefusedError
from ...operations.nouns import Operations
from ...operations.workflows import Workflow
from ..options import Files, Reason
from ..tables import Listing, Row, status
from ..terminal import messages, suggest
from ..views.fields import moment, short
from .execution import checked

Name = Annotated[str, Argument(metavar="NAME", help="A deployed workflow.")]


async def deploy(client: Operations, files: Files, reason: Reason = None) -> None:
    """Make each file its workflow's revision, for triggers, new runs and resumes.

    If any file has an error, or the server lacks a webhook's secret, none is deployed. Runs in flight keep
    their revision.
    """
    definitions, faults = [], []
    for file in files:
        try:
            definitions.append(await checked(client, file))
        except RefusedError as error:
            faults.append(str(error))
    if faults:
        raise RefusedError("\n".join(dict.fromkeys(faults)), "bad-definition")
    deployed = await client.workflows.deploy(definitions, reason=reason)
    _print_workflows(deployed)
    for each in deployed:
        if not each["active"]:
            suggest(f"{each['name']} stays inactive. Switch it on", f"activate {each['name']}")
    if any(each["triggers"] for each in deployed) and not await client.system.served():
        messages.line("Triggers fire only while `mulligan serve` runs.")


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
        for secret in each.get("uncheckedSecrets", ()):
            messages.line(
                f"Not checked: no server that takes webhooks could be asked if it has the secret {secret}. "
                f"Where it is not set, the webhook of {each['name']} answers 503."
            )
